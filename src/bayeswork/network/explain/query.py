"""Named factors: the tables that a solution shows, and that claims look entries up in.

A question about a network, with the wording and the steps that all methods share.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice, product

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Name, State, listed
from bayeswork.core.numbers import as_fraction
from bayeswork.inference.elimination import Factor, Plan, Scope, check_memory, subscripts
from bayeswork.inference.execution import Run, load_leaves
from bayeswork.inference.semirings import FRACTIONS, LOGS, Arithmetic, aligned, logarithm
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence, read_evidence
from bayeswork.network.model import Model
from bayeswork.render.rounding import DECIMALS
from bayeswork.render.steps import Formula, Number, Step, Sub, Table

_ROWS_KEPT = 256
_MOST_TERMS_WRITTEN = 8
_MOST_TERMS_IN_A_VECTOR = 16
_LARGEST_FLOAT_LOG = 700


@dataclass(frozen=True, eq=False)
class Potential:
    """A table over some variables. `values` has an axis for each, and holds Fractions if `exact`, else logarithms."""

    model: Model
    exact: bool
    name: Formula
    scope: Scope
    values: np.ndarray

    def __repr__(self) -> str:
        return f"<Table over {listed(self.variables) or 'no variables'}>"

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.model.names[variable] for variable in self.scope)

    @property
    def arithmetic(self) -> Arithmetic:
        return FRACTIONS if self.exact else LOGS

    def entry(self, states: Mapping[Name, State]) -> Number:
        """The number at `{variable: state}`, which names each of the factor's variables and no others."""
        codes = read_evidence(self.model, states).hard
        if codes.keys() != set(self.scope):
            raise BayesworkError(f"An entry of this table names a state for each of: {listed(self.variables)}")
        return self._number(np.asarray(self.values)[tuple(codes[variable] for variable in self.scope)])

    def _number(self, value: float) -> Number:
        if self.exact:
            return value
        return Decimal(value).exp(DECIMALS) if _LARGEST_FLOAT_LOG < abs(value) < math.inf else math.exp(value)

    def _spread(self, other: "Potential") -> np.ndarray:
        """A factor over some of these variables, repeated to this one's shape."""
        own, others = subscripts((self.scope,), other.scope).split("->")
        view = aligned(other.values, others, own)
        return np.broadcast_to(view, np.shape(self.values))

    def named(self, *name: str | int | Sub | Formula) -> "Potential":
        return replace(self, name=Formula(*name))

    def called(self, *symbol: str | Sub) -> "Potential":
        """The same factor, named by a symbol and its variables."""
        arguments = f"({', '.join(map(str, self.variables))})" if self.scope else ""
        return self.named(*symbol, arguments)

    def onto(self, scope: Scope) -> "Potential":
        """The factor summed down to some of its variables, in their order."""
        return replace(
            self, scope=scope, values=self.arithmetic.contract(subscripts((self.scope,), scope), self.values)
        )

    def times(self, other: "Potential") -> "Potential":
        scope = tuple(dict.fromkeys(self.scope + other.scope))
        values = self.arithmetic.contract(subscripts((self.scope, other.scope), scope), self.values, other.values)
        return replace(self, scope=scope, values=values)

    def over(self, other: "Potential") -> "Potential":
        """The factor divided by one over some of its variables, where 0 ÷ 0 is 0."""
        zero, one = (0, 1) if self.exact else (-math.inf, 0)
        divisor = replace(other, values=np.where(other.values == zero, one, other.values))
        return replace(self, values=self.arithmetic.divide(self.values, self._spread(divisor)))

    def normalised(self) -> "Potential":
        return self.over(self.onto(()))

    # The first rows of the factor's table, a column at a time

    def numbers(self, of: "Potential | None" = None) -> list[Number]:
        """The entries, or those of a factor `of` some of these variables that go with them."""
        return list(map(self._number, self._spread(of or self).flat[:_ROWS_KEPT].tolist()))

    def vector(self) -> Formula:
        """The entries on one line, as ⟨0.2, 0.8⟩."""
        if not self.scope:
            return Formula(*self.numbers())
        terms: list[Number | str] = [*self.numbers()[:_MOST_TERMS_IN_A_VECTOR]]
        if more := np.size(self.values) - len(terms):
            terms[-1] = f"… ({more + 1:,} more)"
        return Formula("⟨", Formula.joining(", ", terms), "⟩")

    def products(self, factors: Sequence["Potential"]) -> list[Formula] | None:
        """Each entry written as a product of the factors' entries, if there is a product to write."""
        if len(factors) < 2:
            return None
        return [Formula.joining(" × ", terms) for terms in zip(*map(self.numbers, factors), strict=True)]

    def sums(self, whole: "Potential") -> list[Formula] | None:
        """Each entry written as a sum of the whole's entries, if there are a few of them."""
        n_terms = np.size(whole.values) // np.size(self.values)
        if not 1 < n_terms <= _MOST_TERMS_WRITTEN:
            return None
        axes = [whole.scope.index(variable) for variable in self.scope]
        terms = np.moveaxis(whole.values, axes, range(len(axes))).flat[: _ROWS_KEPT * n_terms].reshape(-1, n_terms)
        return [Formula.joining(" + ", map(self._number, row)) for row in terms.tolist()]

    def table(self, *before: tuple[str | Formula, Sequence[Formula | Number] | None]) -> Table:
        """A row for each combination of states: the states, any columns `before` that are not None, the entry."""
        columns = [(heading, cells) for heading, cells in (*before, (self.name, self.numbers())) if cells]
        states = [list(map(str, self.model.nodes[variable].states)) for variable in self.scope]
        numbers = zip(*(cells for _, cells in columns), strict=True)
        rows = [(*key, *row) for key, row in zip(islice(product(*states), _ROWS_KEPT), numbers, strict=True)]
        headings = [*map(str, self.variables), *(heading for heading, _ in columns)]
        return Table(headings, rows, omitted=np.size(self.values) - len(rows))


def product_of(factors: Sequence[Potential]) -> Formula:
    return Formula.joining(" × ", [factor.name for factor in factors])


MOST_EXACT_ENTRIES = 1_000_000
_LONGEST_EVIDENCE = 40  # characters; longer evidence is written as e


def in_prose(values: Iterable[object]) -> str:
    """The values as "A, B and C", cut short when there are many."""
    *others, last = [*map(str, values)] or [""]
    text = listed([*others, last])
    return f"{', '.join(others)} and {last}" if others and text.endswith(f", {last}") else text


def paragraph(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


class Question:
    """The targets and the evidence. Work is in Fractions or else in logarithms, so no entry underflows."""

    def __init__(self, engine: Engine, targets: Scope, evidence: Evidence, exact: bool, brief: bool = False):
        self.engine, self.model, self.targets, self.evidence = engine, engine.model, targets, evidence
        self.exact, self.brief = exact, brief
        self.findings = [*evidence.hard, *evidence.soft]
        written = ", ".join(evidence.describe(self.model))
        self.abbreviated = bool(evidence.soft) or (len(self.findings) > 1 and len(written) > _LONGEST_EVIDENCE)
        self.given = "e" if self.abbreviated else written
        self.asked = ", ".join(str(self.model.names[target]) for target in targets)
        self.name = f"P({self.asked} | {self.given})" if self.given else f"P({self.asked})"
        self.joint_name = f"P({self.asked}, {self.given})" if self.given else self.name

    def check_possible(self) -> None:
        self.engine.run("posterior", self.evidence, self.targets)

    def prose(self, *sentences: str) -> str:
        """What a full solution says, and a brief one leaves to the lecturer."""
        return "" if self.brief else paragraph(*sentences)

    def names(self, variables: Iterable[int]) -> str:
        return in_prose(self.model.names[variable] for variable in variables)

    def sum_over(self, variables: Sequence[int]) -> Formula:
        return Formula("Σ", Sub(listed(self.model.names[v] for v in variables)), " ") if variables else Formula()

    def check_size(self, entries: int, largest: int) -> None:
        """Refuse to keep this many table entries if they would not fit, or would take minutes in Fractions."""
        if self.exact and entries > MOST_EXACT_ENTRIES:
            raise TooLargeError(
                f"This solution has {Decimal(entries):.3g} table entries, and the limit in fractions is "
                f"{MOST_EXACT_ENTRIES:,}. Ask for it without `exact`."
            )
        check_memory(min((160 if self.exact else 8) * (entries + 3 * largest), 10**300), self.engine.memory_limit)

    def run(
        self, tables: Iterable[int], keep: Scope, evidence: Evidence, order: Scope = ()
    ) -> tuple[Plan, list[Potential]]:
        """A stepwise plan over these tables, and the factor that running it leaves in each slot."""
        tables = sorted(set(tables))
        factors = [Factor(self.model.families[variable], self._table(variable)) for variable in tables]
        weighted = evidence.soft.keys() & {*tables, *keep}
        mentioned = weighted.union(*(factor.scope for factor in factors))
        kept = tuple(variable for variable in keep if variable in mentioned)
        plan = Plan(factors, self.model.sizes, kept, set(evidence.hard), weighted, order=order, stepwise=True)
        self.check_size(sum(plan.entries), max(plan.entries))
        weights = {variable: self._weights(evidence, variable) for variable in plan.weighted}
        run = Run(plan, load_leaves(plan, evidence.hard, weights), FRACTIONS if self.exact else LOGS)
        names = [self._table_name(variable, evidence) for variable in tables]
        names += [self._weights_name(variable) for variable in plan.weighted]
        names += [Formula(1)] * (len(plan.scopes) - len(names))  # a leaf of ones, and results that are named later
        slots = zip(names, plan.scopes, run.values, strict=True)
        return plan, [Potential(self.model, self.exact, *slot) for slot in slots]

    def factor(self, name: Formula, scope: Scope, values: np.ndarray) -> Potential:
        return Potential(self.model, self.exact, name, scope, values if self.exact else logarithm(values))

    def ones(self, scope: Scope) -> Potential:
        shape = [self.model.sizes[variable] for variable in scope]
        return self.factor(Formula(1), scope, np.full(shape, as_fraction(1) if self.exact else 1.0))

    def table_factor(self, variable: int) -> Potential:
        """A variable's whole table."""
        name = self._table_name(variable, Evidence({}, {}))
        return self.factor(name, self.model.families[variable], self._table(variable))

    def finding_factor(self, variable: int) -> Potential:
        """A finding as an indicator, or as its likelihoods."""
        weights = self._weights(self.evidence.softened(self.model, [variable]), variable)
        return self.factor(self._weights_name(variable), (variable,), weights)

    def _table(self, variable: int) -> np.ndarray:
        if variable in self.model.sees:  # an option that is taken is certain
            self.model.require_decided([variable], self.evidence.hard)
            return self._weights(self.evidence.softened(self.model, [variable]), variable)
        return self.model.exact_table(variable) if self.exact else self.model.tables[variable]

    def _weights(self, evidence: Evidence, variable: int) -> np.ndarray:
        """Likelihoods as typed, unless one exceeds 1 and would make a "probability" do so too."""
        weights = np.array(list(map(as_fraction, evidence.soft[variable]))) if self.exact else evidence.soft[variable]
        return weights / max(1, weights.max())

    def _term(self, variable: int, evidence: Evidence) -> str:
        node = self.model.nodes[variable]
        return f"{node.name}={node.states[evidence.hard[variable]]}" if variable in evidence.hard else str(node.name)

    def _table_name(self, variable: int, evidence: Evidence) -> Formula:
        *parents, own = (self._term(member, evidence) for member in self.model.families[variable])
        return Formula(f"P({own} | {', '.join(parents)})" if parents else f"P({own})")

    def _weights_name(self, variable: int) -> Formula:
        return Formula(f"{'δ' if variable in self.evidence.hard else 'λ'}({self._term(variable, self.evidence)})")

    def about_weights(self, variables: Collection[int]) -> str:
        """What δ and λ mean, where the findings on these variables use them."""
        sentences = []
        if any(variable in self.evidence.hard for variable in variables):
            sentences.append("An indicator δ is 1 at the observed state and 0 elsewhere.")
        if any(variable not in self.evidence.hard for variable in variables):
            sentences.append("A factor λ holds the likelihoods of soft evidence.")
        return paragraph(*sentences)

    def about_evidence(self) -> str:
        """What e stands for, if the evidence is too long to repeat."""
        if not self.abbreviated:
            return ""
        text = f"Write e for the evidence: {in_prose(self.evidence.describe(self.model))}."
        if any(weights.max() > 1 for weights in self.evidence.soft.values()):
            text += " Only the ratios of likelihoods matter, so any that exceed 1 are scaled down to a largest of 1."
        return text

    def total(self, joint: Potential, is_joint: bool) -> Formula:
        """The sum of a factor over the targets. If `is_joint`, that is the probability of the evidence."""
        total = joint.onto(())
        [terms] = total.sums(joint) or [Formula(self.sum_over(self.targets), joint.name)]
        return Formula(f"P({self.given})" if is_joint else "Z", " = ", terms, " = ", *total.numbers())

    def quotients(self, joint: Potential) -> Table:
        """The answer: each entry of a factor over the targets, divided by their total."""
        [total] = joint.onto(()).numbers()
        quotients = [Formula(number, " ÷ ", total) for number in joint.numbers()]
        return joint.normalised().named(self.name).table(("Quotient", quotients))

    def normalising(self, joint: Potential, is_joint: bool) -> list[Step]:
        """The step from a factor over the targets to the answer, if there is evidence to call for one."""
        if not self.findings:
            return []
        text = self.prose(
            f"Divide each entry by their total, {'the probability of the evidence' if is_joint else 'Z'}."
        )
        return [Step("Normalise", text, [self.total(joint, is_joint)], [self.quotients(joint)])]

    def result(self, joint: Potential) -> pd.Series:
        """The answer as `query` gives it, or in Fractions from the solution's own last factor."""
        values = joint.normalised().values if self.exact else self.engine.posterior(self.targets, self.evidence)
        return self.model.distribution(self.targets, values)
