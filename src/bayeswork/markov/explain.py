"""Worked solutions on a Markov network, by variable elimination and by enumeration of the factors' product."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name
from bayeswork.core.numbers import as_fraction
from bayeswork.inference.elimination import Factor, Plan, Scope
from bayeswork.markov.model import FieldEngine, advise_approximation
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.elimination import EliminationTrace, check_enumerable
from bayeswork.network.explain.query import Potential, Query, format_product, join_sentences
from bayeswork.render.steps import Formula, Step, Sub
from bayeswork.render.working import Working

METHODS = Labels(["elimination", "enumeration"], "a method for a Markov network")


class _FieldQuery(Query):
    """A query whose factors are the field's, as given, and the CPTs of any logic gates."""

    engine: FieldEngine

    def eliminate(
        self, variables: Iterable[int], keep: Scope, evidence: Evidence, order: Scope = ()
    ) -> tuple[Plan, list[Potential]]:
        """Run variable elimination on all the factors. None sums to 1 by itself, so none can be left out."""
        field, model = self.engine.field, self.model
        factors, names = field.list_weights(object if self.exact else float), []
        if self.exact:
            factors = [Factor(scope, np.vectorize(as_fraction, otypes=[object])(table)) for scope, table in factors]
        for number, (scope, _) in enumerate(factors, 1):
            terms = ", ".join(self._format_term(variable, evidence) for variable in scope)
            names.append(Formula("φ", Sub(str(number)), f"({terms})"))
        for gate in range(len(field.model.nodes), len(model.nodes)):
            factors.append(Factor(model.families[gate], self._get_cpt(gate)))
            names.append(self._name_cpt(gate, evidence))
        plan = Plan(factors, model.sizes, keep, set(evidence.hard), evidence.soft, order=order, stepwise=True)
        return plan, self.execute(plan, names, evidence)


def explain_posterior(
    engine: FieldEngine,
    targets: Scope,
    evidence: Evidence,
    method: str = "elimination",
    order: Iterable[Name] | None = None,
    exact: bool = False,
    brief: bool = False,
    **unused: object,
) -> Working:
    """Work out the targets' posterior or, if there are no targets, the partition function."""
    if unused:
        raise BayesworkError(f"The option {min(unused)} has no effect on a Markov network")
    method, query = METHODS.match(method), _FieldQuery(engine, targets, evidence, exact, brief)
    first = tuple(v for v in engine.model.positions(() if order is None else order) if v not in targets)
    if targets:
        engine.run("posterior", evidence, targets)  # raises if the evidence is impossible
    with advise_approximation():
        work = _eliminate if method == "elimination" else _enumerate
        steps, product = work(query, evidence.soften(engine.model, [*targets, *first]), first)
    if not targets:
        [z] = product.numbers()  # a Decimal, if it is beyond the range of floats
        return Working(f"Z by {method}", steps, engine.compute_partition() if isinstance(z, float) else z)
    steps.append(_normalise(query, product))
    return Working(f"{query.name} by {method}", steps, query.compute_posterior(product))


def explain_event(engine: FieldEngine, event: dict[int, int], evidence: Evidence, **options: Any) -> Working:
    """Work out an event's probability, as one entry of its variables' posterior."""
    solution = explain_posterior(engine, tuple(event), evidence, **options)
    posterior = solution.result.to_numpy().reshape([engine.model.sizes[variable] for variable in event])
    return Working(solution.title, solution.steps, posterior.item(*event.values()))


def _state_sum(query: _FieldQuery, formula: Formula, plan: Plan, factors: list[Potential]) -> Step:
    how, field = "An assignment's weight is the product of one entry from each factor.", query.engine.field
    if len(set().union(*field.scopes)) < len(field.model.nodes):
        how += " A variable that is in no factor gets a factor of ones."
    text = query.unless_brief(how, query.describe_evidence_factors(plan.weighted))
    formula = Formula(f"{query.name} ∝ " if query.targets else "Z = ", formula)
    tables = [] if query.brief else [factor.table() for factor in factors]
    return Step("Write the sum", join_sentences(query.describe_abbreviation(), text), [formula], tables)


def _normalise(query: _FieldQuery, product: Potential) -> Step:
    symbol, meaning = "Z", "the partition function"
    if query.observed:
        symbol, meaning = f"Z({query.evidence_text})", "the weight of all that agrees with the evidence"
    text, total = query.unless_brief(f"Divide each entry by their total {symbol}, {meaning}."), product.onto(())
    [terms] = total.sums(product) or [Formula(query.format_sum(query.targets), product.name)]
    formula = Formula(symbol, " = ", terms, " = ", *total.numbers())
    return Step("Normalise", text, [formula], [query.tabulate_posterior(product)])


def _eliminate(query: _FieldQuery, evidence: Evidence, order: Scope) -> tuple[list[Step], Potential]:
    trace = EliminationTrace(query, (), evidence, count(1), order)
    steps = [_state_sum(query, trace.format_nested_sum(), trace.plan, trace.factors)]
    product = trace.product.called("weight" if query.targets else "Z")
    last = Formula(product.name, " = ", format_product(trace.remaining))
    if query.brief:
        lines = [*trace.iter_brief_lines(), Formula(last, " = ", product.vector())]
        steps.append(Step("Sum from the inside out", "", lines, unwritten=[*trace.iter_unwritten()]))
    else:
        table = product.table(("Product", product.products(trace.remaining)))
        steps += [*trace.explain_buckets(), Step("Join what is left", "", [last], [table])]
    return steps, product


def _enumerate(query: _FieldQuery, evidence: Evidence, order: Scope) -> tuple[list[Step], Potential]:
    model, targets = query.model, query.targets
    hidden = (*order, *sorted(set(range(len(model.nodes))).difference(targets, order, evidence.hard)))
    check_enumerable(model.size(targets + hidden))
    plan, slots = query.eliminate((), targets + hidden, evidence)
    factors, terms = slots[: plan.n_leaves], slots[-1].named("Weight")
    product = terms.onto(targets).called("weight" if targets else "Z")
    steps = [
        _state_sum(query, Formula(query.format_sum(hidden), format_product(factors)), plan, factors),
        Step("Weigh each assignment", tables=[terms.table(("Product", terms.products(factors)))]),
    ]
    if hidden:
        steps.append(Step("Add up the weights", tables=[product.table(("Sum", product.sums(terms)))]))
    return steps, product
