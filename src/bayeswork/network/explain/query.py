"""Factors and queries, on which the worked solutions are built.

A `Potential` is a named factor, which can be multiplied, marginalised and printed with its arithmetic. A `Query`
holds the targets and the evidence, and supplies the factors, wording and steps that every method needs.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice, product

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Name, State, format_list
from bayeswork.core.numbers import as_fraction
from bayeswork.inference.elimination import Factor, Plan, Scope, build_subscripts, check_memory
from bayeswork.inference.execution import Execution, load_leaves
from bayeswork.inference.semirings import FRACTIONS, LOGS, Semiring, align_axes, logarithm
from bayeswork.network.engine import Engine, load_log_leaves
from bayeswork.network.evidence import Evidence, read_evidence
from bayeswork.network.model import Model
from bayeswork.network.typed_rows import count_cases
from bayeswork.render.rounding import DECIMAL_CONTEXT
from bayeswork.render.steps import Formula, Number, Step, Sub, Table

# Higher limits show more of the arithmetic, but make a solution longer to build and to read.
MAX_TABLE_ROWS = 256
_MAX_SUM_TERMS = 8
_MAX_VECTOR_ENTRIES = 16
_MAX_EMPTY_ROWS = 5
_MAX_EVIDENCE_LENGTH = 40  # in characters; longer evidence is abbreviated to e

_MAX_EXACT_ENTRIES = 1_000_000  # Fractions are slow, so a higher limit trades a refusal for a long wait
_MAX_FLOAT_LOG = 700  # exp leaves the range of floats at about ±709


@dataclass(frozen=True, eq=False)
class Potential:
    """A named factor, whose `values` have an axis for each variable: Fractions if `exact`, or else logarithms."""

    model: Model
    exact: bool
    name: Formula
    scope: Scope
    values: np.ndarray

    def __repr__(self) -> str:
        return f"<Table over {format_list(self.variables) or 'no variables'}>"

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.model.get_names(self.scope))

    @property
    def arithmetic(self) -> Semiring:
        return FRACTIONS if self.exact else LOGS

    def entry(self, states: Mapping[Name, State]) -> Number:
        """Return the entry at `{variable: state}`, which must name all the factor's variables and no others."""
        codes = read_evidence(self.model, states).hard
        if codes.keys() != set(self.scope):
            raise BayesworkError(f"An entry of this factor needs a state for each of: {format_list(self.variables)}")
        return self._decode(np.asarray(self.values)[tuple(codes[variable] for variable in self.scope)])

    def _decode(self, value: float) -> Number:
        if self.exact:
            return value
        return Decimal(value).exp(DECIMAL_CONTEXT) if _MAX_FLOAT_LOG < abs(value) < math.inf else math.exp(value)

    def _broadcast(self, other: "Potential") -> np.ndarray:
        """Return the values of a factor over part of this scope, broadcast to this factor's shape."""
        axes, other_axes = build_subscripts((self.scope,), other.scope).split("->")
        view = align_axes(other.values, other_axes, axes)
        return np.broadcast_to(view, np.shape(self.values))

    def named(self, *name: str | int | Sub | Formula) -> "Potential":
        """Return a copy with this name."""
        return replace(self, name=Formula(*name))

    def called(self, *symbol: str | Sub) -> "Potential":
        """Return a copy named as a function of its variables, such as f(Rain, Traffic)."""
        return self.named(*symbol, f"({join_names(self.model, self.scope)})" if self.scope else "")

    def onto(self, scope: Scope) -> "Potential":
        """Marginalise the factor onto `scope`, with the axes in that order."""
        values = self.arithmetic.contract(build_subscripts((self.scope,), scope), self.values)
        return replace(self, scope=scope, values=values)

    def times(self, other: "Potential") -> "Potential":
        """Return the pointwise product of two factors."""
        scope = tuple(dict.fromkeys(self.scope + other.scope))
        values = self.arithmetic.contract(build_subscripts((self.scope, other.scope), scope), self.values, other.values)
        return replace(self, scope=scope, values=values)

    def over(self, other: "Potential") -> "Potential":
        """Divide by a factor over part of this scope, taking 0 ÷ 0 as 0."""
        zero, one = (0, 1) if self.exact else (-math.inf, 0)
        divisor = replace(other, values=np.where(other.values == zero, one, other.values))
        return replace(self, values=self.arithmetic.divide(self.values, self._broadcast(divisor)))

    def normalised(self) -> "Potential":
        return self.over(self.onto(()))

    # The methods below are for display, and cover only the first MAX_TABLE_ROWS entries.

    def numbers(self, of: "Potential | None" = None) -> list[Number]:
        """Return the entries, or the entries that match them in `of`, a factor over part of this scope."""
        return list(map(self._decode, self._broadcast(of or self).flat[:MAX_TABLE_ROWS].tolist()))

    def vector(self) -> Formula:
        """Write the entries on one line, as ⟨0.2, 0.8⟩."""
        if not self.scope:
            return Formula(*self.numbers())
        terms: list[Number | str] = [*self.numbers()[:_MAX_VECTOR_ENTRIES]]
        if more := np.size(self.values) - len(terms):
            terms[-1] = f"… ({more + 1:,} more)"
        return Formula("⟨", Formula.joining(", ", terms), "⟩")

    def products(self, factors: Sequence["Potential"]) -> list[Formula] | None:
        """Write each entry as a product of the factors' entries. Return None for fewer than two factors."""
        if len(factors) < 2:
            return None
        return [Formula.joining(" × ", terms) for terms in zip(*map(self.numbers, factors), strict=True)]

    def sums(self, whole: "Potential") -> list[Formula] | None:
        """Write each entry as a sum of entries of `whole`. Return None if there is one term, or too many."""
        n_terms = np.size(whole.values) // np.size(self.values)
        if not 1 < n_terms <= _MAX_SUM_TERMS:
            return None
        axes = [whole.scope.index(variable) for variable in self.scope]
        terms = np.moveaxis(whole.values, axes, range(len(axes))).flat[: MAX_TABLE_ROWS * n_terms].reshape(-1, n_terms)
        return [Formula.joining(" + ", map(self._decode, row)) for row in terms.tolist()]

    def table(self, *before: tuple[str | Formula, Sequence[Formula | Number] | None]) -> Table:
        """Tabulate the states and entries, with the non-empty (heading, cells) columns of `before` between them."""
        columns = [(heading, cells) for heading, cells in (*before, (self.name, self.numbers())) if cells]
        states = [list(map(str, self.model.nodes[variable].states)) for variable in self.scope]
        numbers = zip(*(cells for _, cells in columns), strict=True)
        rows = [(*key, *row) for key, row in zip(islice(product(*states), MAX_TABLE_ROWS), numbers, strict=True)]
        headings = [*map(str, self.variables), *(heading for heading, _ in columns)]
        return Table(headings, rows, omitted=np.size(self.values) - len(rows))


def format_product(factors: Sequence[Potential]) -> Formula:
    return Formula.joining(" × ", [factor.name for factor in factors])


def format_conditional(event: str, *given: str) -> str:
    """Write "P(event | given)", or "P(event)" if nothing is given."""
    return f"P({event} | {', '.join(given)})" if given else f"P({event})"


def join_names(model: Model, variables: Iterable[int]) -> str:
    """Write the variables' names as "A, B, C", in full."""
    return ", ".join(map(str, model.get_names(variables)))


def join_with_and(values: Iterable[object]) -> str:
    """Write the values as "A, B and C", shortened if there are many."""
    *others, last = [*map(str, values)] or [""]
    text = format_list([*others, last])
    return f"{', '.join(others)} and {last}" if others and text.endswith(f", {last}") else text


def join_sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def note_empty_rows(model: Model, variables: Iterable[int], observed: Mapping[int, int]) -> list[Step]:
    """Return a step that lists the rows of these variables' CPTs which fit the evidence and had no cases, if any."""
    examples: list[str] = []
    n_rows = 0
    for variable in sorted(variables):
        node, parents = model.nodes[variable], model.parents[variable]
        cases = count_cases(node, model.cpts[variable])
        if cases is None or not cases.any():
            continue
        rows = np.argwhere((cases == 0) & (np.asarray(node.counts) > 0))  # a row that stayed as typed has no count
        for axis, parent in enumerate(parents):
            if parent in observed:
                rows = rows[rows[:, axis] == observed[parent]]
        n_rows += len(rows)
        examples += map(model.get_axes(variable).describe_row, rows[:_MAX_EMPTY_ROWS])
    if not n_rows:
        return []
    listed = "; ".join(examples[:_MAX_EMPTY_ROWS])
    if n_rows > _MAX_EMPTY_ROWS:
        listed += f"; and {n_rows - _MAX_EMPTY_ROWS:,} more"
    rows_used = "a row that had no cases, so its" if n_rows == 1 else f"{n_rows:,} rows that had no cases, so their"
    return [Step("Rows with no cases", f"This uses {rows_used} probabilities come from smoothing: {listed}.")]


class Query:
    """The query P(targets | evidence). Its factors hold Fractions if `exact`, or else logarithms, so none underflows.

    `observed` lists the variables with hard or soft evidence. `name` is the text "P(targets | evidence)", and
    `joint_name` is "P(targets, evidence)".
    """

    def __init__(self, engine: Engine, targets: Scope, evidence: Evidence, exact: bool, brief: bool = False):
        self.engine, self.model, self.targets, self.evidence = engine, engine.model, targets, evidence
        self.exact, self.brief = exact, brief
        self.observed = [*evidence.hard, *evidence.soft]
        text = ", ".join(evidence.describe(self.model))
        self._is_abbreviated = bool(evidence.soft) or (len(self.observed) > 1 and len(text) > _MAX_EVIDENCE_LENGTH)
        self.evidence_text = given = "e" if self._is_abbreviated else text
        self.target_names = names = join_names(self.model, targets)
        self.name = f"P({names} | {given})" if given else f"P({names})"
        self.joint_name = f"P({names}, {given})" if given else self.name

    def unless_brief(self, *sentences: str) -> str:
        """Join sentences of explanation, which a brief solution omits."""
        return "" if self.brief else join_sentences(*sentences)

    def format_names(self, variables: Iterable[int]) -> str:
        return join_with_and(self.model.get_names(variables))

    def format_sum(self, variables: Sequence[int]) -> Formula:
        return Formula("Σ", Sub(format_list(self.model.get_names(variables))), " ") if variables else Formula()

    def check_size(self, entries: int, largest: int) -> None:
        """Refuse a solution whose factors would not fit in memory, or would be too slow in Fractions."""
        if self.exact and entries > _MAX_EXACT_ENTRIES:
            raise TooLargeError(
                f"This solution has {Decimal(entries):.3g} factor entries, and the limit in fractions is "
                f"{_MAX_EXACT_ENTRIES:,}. Ask for it without `exact`."
            )
        # Allow 160 bytes for a Fraction and 8 for a float. The cap keeps the total within the range of floats.
        check_memory(min((160 if self.exact else 8) * (entries + 3 * largest), 10**300), self.engine.memory_limit)

    def eliminate(
        self, variables: Iterable[int], keep: Scope, evidence: Evidence, order: Scope = ()
    ) -> tuple[Plan, list[Potential]]:
        """Run variable elimination on the variables' CPTs. Return the plan and the factor in each of its slots."""
        variables = sorted(set(variables))
        factors = [Factor(self.model.families[variable], self._get_cpt(variable)) for variable in variables]
        weighted = evidence.soft.keys() & {*variables, *keep}
        mentioned = weighted.union(*(factor.scope for factor in factors))
        scope = tuple(variable for variable in keep if variable in mentioned)
        plan = Plan(factors, self.model.sizes, scope, set(evidence.hard), weighted, order=order, stepwise=True)
        return plan, self.execute(plan, [self._name_cpt(variable, evidence) for variable in variables], evidence)

    def execute(self, plan: Plan, names: list[Formula], evidence: Evidence) -> list[Potential]:
        """Execute a plan whose factors have these names, and return the factor in each of its slots."""
        self.check_size(sum(plan.factor_sizes), max(plan.factor_sizes))
        likelihoods = {variable: self._get_likelihoods(evidence, variable) for variable in plan.weighted}
        leaves = load_leaves(plan, evidence.hard, likelihoods)
        log_leaves = load_log_leaves(self.model, plan, evidence.hard)
        execution = Execution(plan, leaves, FRACTIONS if self.exact else LOGS, log_leaves)
        names = [*names, *(self._name_evidence_factor(variable) for variable in plan.weighted)]
        names += [Formula(1)] * (len(plan.scopes) - len(names))  # any unit factor, and results, named later
        slots = zip(names, plan.scopes, execution.values, strict=True)
        return [Potential(self.model, self.exact, *slot) for slot in slots]

    def make_factor(self, name: Formula, scope: Scope, values: np.ndarray) -> Potential:
        return Potential(self.model, self.exact, name, scope, values if self.exact else logarithm(values))

    def make_unit_factor(self, scope: Scope) -> Potential:
        shape = [self.model.sizes[variable] for variable in scope]
        return self.make_factor(Formula(1), scope, np.full(shape, as_fraction(1) if self.exact else 1.0))

    def make_cpt_factor(self, variable: int) -> Potential:
        """Return a variable's whole CPT, without applying the evidence."""
        name = self._name_cpt(variable, Evidence({}, {}))
        return self.make_factor(name, self.model.families[variable], self._get_cpt(variable))

    def make_evidence_factor(self, variable: int) -> Potential:
        """Return the indicator δ of a variable's hard evidence, or the likelihoods λ of its soft evidence."""
        likelihoods = self._get_likelihoods(self.evidence.soften(self.model, [variable]), variable)
        return self.make_factor(self._name_evidence_factor(variable), (variable,), likelihoods)

    def _get_cpt(self, variable: int) -> np.ndarray:
        if variable in self.model.sees:  # a decision's factor is the indicator of the option taken
            self.model.check_decided([variable], self.evidence.hard)
            return self._get_likelihoods(self.evidence.soften(self.model, [variable]), variable)
        return self.model.expand_exact_cpt(variable) if self.exact else self.model.cpts[variable]

    def _get_likelihoods(self, evidence: Evidence, variable: int) -> np.ndarray:
        """Return the likelihoods, scaled down if any exceeds 1, so that no joint probability can."""
        values = np.array(list(map(as_fraction, evidence.soft[variable]))) if self.exact else evidence.soft[variable]
        return values / max(1, values.max())

    def _format_term(self, variable: int, evidence: Evidence) -> str:
        node = self.model.nodes[variable]
        return f"{node.name}={node.states[evidence.hard[variable]]}" if variable in evidence.hard else str(node.name)

    def _name_cpt(self, variable: int, evidence: Evidence) -> Formula:
        *parents, child = (self._format_term(member, evidence) for member in self.model.families[variable])
        return Formula(format_conditional(child, *parents))

    def _name_evidence_factor(self, variable: int) -> Formula:
        symbol = "δ" if variable in self.evidence.hard else "λ"
        return Formula(f"{symbol}({self._format_term(variable, self.evidence)})")

    def describe_evidence_factors(self, variables: Collection[int]) -> str:
        """Explain whichever of δ and λ the evidence on these variables uses."""
        sentences = []
        if any(variable in self.evidence.hard for variable in variables):
            sentences.append("An indicator δ is 1 at the observed state and 0 elsewhere.")
        if any(variable not in self.evidence.hard for variable in variables):
            sentences.append("A factor λ holds the likelihoods of soft evidence.")
        return join_sentences(*sentences)

    def describe_abbreviation(self) -> str:
        """Say what e stands for, if the evidence is abbreviated."""
        if not self._is_abbreviated:
            return ""
        text = f"Write e for the evidence: {join_with_and(self.evidence.describe(self.model))}."
        if any(likelihoods.max() > 1 for likelihoods in self.evidence.soft.values()):
            text += " Only the ratios of likelihoods matter, so any that exceed 1 are scaled down to a largest of 1."
        return text

    def format_total(self, joint: Potential, is_joint: bool) -> Formula:
        """Write out the normalising constant of a factor over the targets: P(evidence) if `is_joint`, or else Z."""
        total = joint.onto(())
        [terms] = total.sums(joint) or [Formula(self.format_sum(self.targets), joint.name)]
        return Formula(f"P({self.evidence_text})" if is_joint else "Z", " = ", terms, " = ", *total.numbers())

    def tabulate_posterior(self, joint: Potential) -> Table:
        """Tabulate the posterior, as each entry of a factor over the targets divided by their total."""
        [total] = joint.onto(()).numbers()
        quotients = [Formula(number, " ÷ ", total) for number in joint.numbers()]
        return joint.normalised().named(self.name).table(("Quotient", quotients))

    def explain_normalisation(self, joint: Potential, is_joint: bool) -> list[Step]:
        """Return the step that normalises a factor over the targets, or no steps if there is no evidence."""
        if not self.observed:
            return []
        text = self.unless_brief(
            f"Divide each entry by their total, {'the probability of the evidence' if is_joint else 'Z'}."
        )
        return [Step("Normalise", text, [self.format_total(joint, is_joint)], [self.tabulate_posterior(joint)])]

    def compute_posterior(self, joint: Potential) -> pd.Series:
        """Return the posterior: in Fractions from `joint` if `exact`, or else the floats that `Network.query` gives."""
        values = joint.normalised().values if self.exact else self.engine.posterior(self.targets, self.evidence)
        return self.model.to_series(self.targets, values)
