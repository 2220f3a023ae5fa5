"""Worked solutions by variable elimination, by enumeration and by the chain rule.

Each executes an elimination plan and keeps every intermediate factor, so that what is shown is what was computed.
"""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import count
from typing import NamedTuple

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Name, format_list
from bayeswork.inference.elimination import Plan, Scope
from bayeswork.network.engine import Engine, find_requisite
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.query import Potential, Query, format_product, join_sentences, note_empty_rows
from bayeswork.render.steps import Formula, Step, Sub, Table
from bayeswork.render.working import Working

_MAX_ENUMERATION_TERMS = 1_000_000  # all are held at once, so a higher limit costs time and memory
_MAX_NESTED_FACTORS = 40  # a nested sum of more is unreadable, so it is written flat


class _Bucket(NamedTuple):
    """One variable's elimination: the factors that mention it, their product, its marginal, and the factors left."""

    factors: list[Potential]
    joined: Potential
    summed: Potential
    remaining: Formula


def _name_factor(factor: Potential, counter: Iterator[int]) -> Potential:
    return factor.called("f", Sub(str(next(counter))))


class EliminationTrace:
    """A trace of variable elimination from the CPTs of some `variables` down to the query's targets.

    `factors` are the initial factors, `buckets` records each elimination in order, and `remaining` are the factors left
    at the end, whose `product` is over the targets. New factors are numbered from `counter`.
    """

    def __init__(
        self, query: Query, variables: Iterable[int], evidence: Evidence, counter: Iterator[int], order: Scope = ()
    ):
        self._query = query
        self.plan, slots = query.eliminate(variables, query.targets, evidence, order)
        self.factors = slots[: self.plan.n_leaves]
        self.buckets: dict[int, _Bucket] = {}
        remaining = dict(enumerate(self.factors))
        # The plan multiplies two factors at a time, but a solution shows a whole bucket at once.
        sources = {slot: [slot] for slot in remaining}
        for slot, step in enumerate(self.plan.steps, self.plan.n_leaves):
            sources[slot] = [source for operand in step.inputs for source in sources.pop(operand)]
            if not step.summed:
                continue
            factors = [remaining.pop(source) for source in sorted(sources[slot])]
            joined = factors[0] if len(factors) == 1 else _sort_scope(slots[step.inputs[0]])
            if len(factors) > 1 and not query.brief:
                joined = _name_factor(joined, counter)
            remaining[slot], sources[slot] = _name_factor(_sort_scope(slots[slot]), counter), [slot]
            names = Formula.joining(", ", [factor.name for factor in remaining.values()])
            self.buckets[step.summed[0]] = _Bucket(factors, joined, remaining[slot], names)
        self.remaining = list(remaining.values())
        self.product = query.make_unit_factor(query.targets).times(slots[-1])

    def format_nested_sum(self) -> Formula:
        """Write the whole calculation, with each sum pushed as far in as it goes."""
        format_sum = self._query.format_sum
        if len(self.factors) > _MAX_NESTED_FACTORS:
            return Formula(format_sum(list(self.buckets)[::-1]), format_product(self.factors))
        sums: dict[Potential, Formula] = {}

        def format_terms(factors: list[Potential]) -> Formula:
            # A sum runs to the end of the line, so only the last can go without brackets.
            *others, last = factors
            terms = [Formula("[", sums[other], "]") if other in sums else other.name for other in others]
            return Formula.joining(" × ", [*terms, sums.get(last, last.name)])

        for variable, bucket in self.buckets.items():
            sums[bucket.summed] = Formula(format_sum([variable]), format_terms(bucket.factors))
        return format_terms(self.remaining)

    def explain_buckets(self) -> list[Step]:
        return [self._explain_bucket(variable, bucket) for variable, bucket in self.buckets.items()]

    def _explain_bucket(self, variable: int, bucket: _Bucket) -> Step:
        name, joined, summed = self._query.format_names([variable]), bucket.joined, bucket.summed
        text = f"Only one factor mentions {name}. Sum {name} out of it."
        formulas = [
            Formula(summed.name, " = ", self._query.format_sum([variable]), joined.name),
            Formula("Factors left: ", bucket.remaining),
        ]
        tables = [summed.table(("Sum", summed.sums(joined)))]
        if len(bucket.factors) > 1:
            text = f"Join the factors that mention {name}, then sum {name} out."
            formulas.insert(0, Formula(joined.name, " = ", format_product(bucket.factors)))
            tables.insert(0, joined.table(("Product", joined.products(bucket.factors))))
        return Step(f"Eliminate {name}", text, formulas, tables)

    def iter_brief_lines(self) -> Iterator[Formula]:
        """Yield one formula for each eliminated variable, for a brief solution."""
        for variable, (factors, _, summed, _) in self.buckets.items():
            sigma = self._query.format_sum([variable])
            yield Formula(summed.name, " = ", sigma, format_product(factors), " = ", summed.vector())

    def iter_unwritten(self) -> Iterator[Formula]:
        """Yield the calculation of each entry. A brief solution omits these, but prints enough digits for them."""
        for variable, bucket in self.buckets.items():
            n_states = self._query.model.sizes[variable]
            joined = bucket.joined.onto((*bucket.summed.scope, variable))
            terms = joined.products(bucket.factors) or joined.numbers()
            for start in range(0, len(terms), n_states):
                yield Formula.joining(" + ", terms[start : start + n_states])
        yield from self.product.products(self.remaining) or ()


def _sort_scope(factor: Potential) -> Potential:
    return factor.onto(tuple(sorted(factor.scope)))


class Elimination(Working):
    """A worked solution by variable elimination, whose intermediate factors can be looked up.

        working = net.explain("Late", order=["Rain", "Traffic"])
        working.joined("Rain").entry({"Rain": "yes", "Traffic": "no"})
        working.summed("Rain").entry({"Traffic": "no"})

    Attributes
    ----------
    order : list of names
        The elimination order.
    factors : list of Potential
        The initial factors, restricted to the evidence.
    product : Potential
        The final factor over the targets, before normalisation.
    """

    def __init__(self, query: Query, order: Scope):
        evidence = query.evidence.soften(query.model, [*query.targets, *order])
        pruned = _prune(query, order, evidence, only_requisite=True)
        counter = count(1)
        trace = EliminationTrace(query, pruned.variables, evidence, counter, order)
        self._query, self._trace, self.factors = query, trace, trace.factors
        self.order = query.model.get_names(trace.buckets)
        self.product = (
            trace.product.named(query.joint_name) if pruned.is_joint else _name_factor(trace.product, counter)
        )
        nested = Formula(query.name, " ∝ " if query.observed else " = ", trace.format_nested_sum())
        steps = [_explain_sum(query, "Write the nested sum", nested, pruned, trace.plan, trace.factors)]
        if _is_given(query, trace.factors):
            steps = [_explain_given(trace.factors[0])]
        elif query.brief:
            steps.append(self._explain_briefly())
        else:
            steps += trace.explain_buckets()
            if self.order:
                steps.append(_explain_cost(trace.plan))
            steps.append(self._explain_product())
        steps += query.explain_normalisation(self.product, pruned.is_joint)
        super().__init__(f"{query.name} by variable elimination", steps, query.compute_posterior(self.product))

    def joined(self, variable: Name) -> Potential:
        """Return the product of the factors that mentioned the variable when it was eliminated."""
        return self._find_bucket(variable).joined

    def summed(self, variable: Name) -> Potential:
        """Return the factor that resulted from summing the variable out."""
        return self._find_bucket(variable).summed

    def _find_bucket(self, name: Name) -> _Bucket:
        variable = self._query.model.variables.position(name)
        if variable not in self._trace.buckets:
            raise BayesworkError(f"{name} is not eliminated in this solution; name it in `order`")
        return self._trace.buckets[variable]

    def _explain_product(self) -> Step:
        factors, product = self._trace.remaining, self.product
        title = "Join what is left" if len(factors) > 1 else "Read the factor that is left"
        formulas = [Formula(product.name, " = ", format_product(factors))] if product.name != factors[0].name else []
        return Step(title, "", formulas, [product.table(("Product", product.products(factors)))])

    def _explain_briefly(self) -> Step:
        trace, product = self._trace, self.product
        title = "Sum from the inside out" if self.order else "Multiply"
        last = Formula(product.name, " = ", format_product(trace.remaining))
        tables = [product.table()]
        if self._query.observed:
            last, tables = Formula(last, " = ", product.vector()), []
        lines = [*trace.iter_brief_lines(), last]
        text = ""
        if any(len(bucket.summed.scope) > 1 for bucket in trace.buckets.values()):
            text = "Entries follow the order of the states, the last variable changing fastest."
        return Step(title, text, lines, tables, unwritten=[*trace.iter_unwritten()])


class _Pruned(NamedTuple):
    """The variables that remain, whether their CPTs give P(targets, evidence), and why the others were removed."""

    variables: set[int]
    is_joint: bool
    text: str


def _prune(query: Query, required: Scope, evidence: Evidence, only_requisite: bool) -> _Pruned:
    """Remove the barren variables, except the `required` ones and their ancestors.

    With `only_requisite`, also remove the CPTs that only scale the posterior. If the evidence reduces each of those to
    one number, they stay, as they do in textbooks.
    """
    model, needed = query.model, [*query.targets, *required]
    ancestors = model.ancestors([*needed, *query.observed])
    barren = sorted(set(range(len(model.nodes))) - ancestors)
    requisite = find_requisite(model, needed, set(evidence.hard), set(evidence.soft)) if only_requisite else ancestors
    irrelevant = ancestors - requisite
    if all(member in evidence.hard for variable in irrelevant for member in model.families[variable]):
        irrelevant = set()
    reasons = []
    if barren:
        reasons.append(
            f"Leave out {query.format_names(barren)}: a variable that is not asked about or observed, and has no "
            "descendant that is, sums to 1."
        )
    if irrelevant:
        noun = "tables" if len(irrelevant) > 1 else "table"
        reasons.append(
            f"Leave out the {noun} of {query.format_names(sorted(irrelevant))}: given the evidence, "
            "that part of the network scales every entry of the answer alike, and normalising cancels it."
        )
    if query.brief and reasons:
        reasons = [f"Tables not needed: {query.format_names(sorted([*barren, *irrelevant]))}."]
    return _Pruned(ancestors - irrelevant, irrelevant.isdisjoint(query.observed), join_sentences(*reasons))


def _is_given(query: Query, factors: list[Potential]) -> bool:
    """Test whether the query is the CPT of a root, so that there is nothing to work out."""
    return not query.observed and [factor.scope for factor in factors] == [query.targets]


def _explain_given(cpt: Potential) -> Step:
    return Step("Read the table", "The variable has no parents, so its own table is the answer.", (), [cpt.table()])


def _explain_sum(
    query: Query, title: str, formula: Formula, pruned: _Pruned, plan: Plan, factors: list[Potential]
) -> Step:
    """Return the step that states the sum and, unless the solution is brief, tabulates its factors."""
    how = "Each variable brings its table"
    how += ", of which only the rows that agree with the evidence are kept." if plan.reduced_leaves else "."
    legend = query.describe_evidence_factors(plan.weighted)
    text = join_sentences(query.describe_abbreviation(), pruned.text, query.unless_brief(how, legend))
    return Step(title, text, [formula], [] if query.brief else [factor.table() for factor in factors])


def _explain_cost(plan: Plan) -> Step:
    """Return the step that compares the operation counts of elimination and enumeration."""
    results = list(zip(plan.steps, plan.product_sizes, plan.factor_sizes[plan.n_leaves :], strict=True))
    multiplications = sum(product for step, product, _ in results if len(step.inputs) == 2)
    additions = sum(product - size for _, product, size in results)
    terms = math.prod(plan.sizes[variable] for variable in set().union(*plan.scopes))
    rows = [
        ["Elimination", multiplications, additions, max(plan.factor_sizes)],
        ["Enumeration", terms * (plan.n_leaves - 1), terms - plan.factor_sizes[-1], terms],
    ]
    table = Table(["Method", "Multiplications", "Additions", "Largest table"], rows)
    return Step("Count the cost", "Enumeration would join all the same factors before summing anything.", (), [table])


def explain_chain_rule(engine: Engine, event: dict[int, int], exact: bool) -> Working:
    """Work out, as one product, the probability of an event that includes the parents of all its variables."""
    evidence = Evidence(event, {})
    plan, slots = Query(engine, (), Evidence({}, {}), exact).eliminate(event, (), evidence)
    factors, [value] = slots[: plan.n_leaves], slots[-1].numbers()
    name = f"P({format_list(evidence.describe(engine.model))})"
    numbers = Formula.joining(" × ", [factor.numbers()[0] for factor in factors])
    text = "Take one entry from each variable's table, and multiply."
    step = Step("Multiply", text, [Formula(name, " = ", format_product(factors), " = ", numbers, " = ", value)])
    steps = [*note_empty_rows(engine.model, event, event), step]
    return Working(f"{name} by the chain rule", steps, value if exact else float(value))


def check_enumerable(n_terms: int) -> None:
    if n_terms > _MAX_ENUMERATION_TERMS:
        raise TooLargeError(
            f"Enumeration would add up {Decimal(n_terms):.3g} terms, and the limit is {_MAX_ENUMERATION_TERMS:,}. "
            "Use the method elimination."
        )


def explain_enumeration(query: Query, order: Scope) -> Working:
    """Work out the query term by term, with the hidden variables in `order` as the outermost sums."""
    model, targets = query.model, query.targets
    evidence = query.evidence.soften(model, [*targets, *order])
    pruned = _prune(query, order, evidence, only_requisite=False)
    hidden = (*order, *sorted(pruned.variables.difference(targets, order, evidence.hard)))
    check_enumerable(model.size(targets + hidden))
    plan, slots = query.eliminate(pruned.variables, targets + hidden, evidence)
    factors = slots[: plan.n_leaves]
    terms = slots[-1].named("Term" if hidden else query.joint_name)
    joint = terms.onto(targets).named(query.joint_name)
    formula = Formula(joint.name, " = ", query.format_sum(hidden), format_product(factors))
    steps = [_explain_sum(query, "Write the sum", formula, pruned, plan, factors)]
    if _is_given(query, factors):
        steps = [_explain_given(factors[0])]
    elif not (query.brief and hidden):
        steps.append(Step("Write out the terms", tables=[terms.table(("Product", terms.products(factors)))]))
    if hidden:
        steps.append(Step("Add up the terms", tables=[joint.table(("Sum", joint.sums(terms)))]))
    steps += query.explain_normalisation(joint, is_joint=True)
    return Working(f"{query.name} by enumeration", steps, query.compute_posterior(joint))
