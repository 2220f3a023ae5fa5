"""A question about a network, with the wording and the steps that all methods share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd

from bayeswork.explain import Formula, Step, Sub
from bayeswork.explain.methods.factors import Factor
from bayeswork.inference.arithmetic import FRACTIONS, LOGS, logarithm
from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import Factor as PlainFactor
from bayeswork.inference.plan import Plan, Scope, check_memory
from bayeswork.inference.run import Run, load_leaves
from bayeswork.model.errors import TooLargeError
from bayeswork.model.evidence import Evidence
from bayeswork.model.labels import listed
from bayeswork.model.numbers import as_fraction

MOST_EXACT_ENTRIES = 1_000_000
_LONGEST_EVIDENCE = 40  # characters; longer evidence is written as e


def in_prose(values: Iterable[object]) -> str:
    """The values as "A, B and C", cut short when there are many."""
    *others, last = [*map(str, values)] or [""]
    text = listed([*others, last])
    return f"{', '.join(others)} and {last}" if others and text.endswith(f", {last}") else text


class Question:
    """The targets and the evidence. Work is in Fractions or else in logarithms, so no entry underflows."""

    def __init__(self, engine: Engine, targets: Scope, evidence: Evidence, exact: bool):
        self.engine, self.model, self.targets, self.evidence = engine, engine.model, targets, evidence
        self.exact = exact
        self.posterior = engine.posterior(targets, evidence)  # refuses impossible evidence
        self.findings = [*evidence.hard, *evidence.soft]
        written = ", ".join(evidence.describe(self.model))
        self.abbreviated = bool(evidence.soft) or (len(self.findings) > 1 and len(written) > _LONGEST_EVIDENCE)
        self.given = "e" if self.abbreviated else written
        self.asked = ", ".join(str(self.model.names[target]) for target in targets)
        self.name = f"P({self.asked} | {self.given})" if self.given else f"P({self.asked})"
        self.joint_name = f"P({self.asked}, {self.given})" if self.given else self.name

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
    ) -> tuple[Plan, list[Factor]]:
        """A stepwise plan over these tables, and the factor that running it leaves in each slot."""
        tables = sorted(set(tables))
        factors = [PlainFactor(self.model.families[variable], self._table(variable)) for variable in tables]
        weighted = evidence.soft.keys() & tables
        plan = Plan(factors, self.model.sizes, keep, set(evidence.hard), weighted, order=order, stepwise=True)
        self.check_size(sum(plan.entries), max(plan.entries))
        weights = {variable: self._weights(evidence, variable) for variable in plan.weighted}
        run = Run(plan, load_leaves(plan, evidence.hard, weights), FRACTIONS if self.exact else LOGS)
        names = [self._table_name(variable, evidence) for variable in tables]
        names += [self._weights_name(variable) for variable in plan.weighted] + [Formula()] * len(plan.steps)
        slots = zip(names, plan.scopes, run.values, strict=True)
        return plan, [Factor(self.model, self.exact, *slot) for slot in slots]

    def factor(self, name: Formula, scope: Scope, values: np.ndarray) -> Factor:
        return Factor(self.model, self.exact, name, scope, values if self.exact else logarithm(values))

    def ones(self, scope: Scope) -> Factor:
        shape = [self.model.sizes[variable] for variable in scope]
        return self.factor(Formula(1), scope, np.full(shape, as_fraction(1) if self.exact else 1.0))

    def table_factor(self, variable: int) -> Factor:
        """A variable's whole table."""
        name = self._table_name(variable, Evidence({}, {}))
        return self.factor(name, self.model.families[variable], self._table(variable))

    def finding_factor(self, variable: int) -> Factor:
        """A finding as an indicator, or as its likelihoods."""
        weights = self._weights(self.evidence.softened(self.model, [variable]), variable)
        return self.factor(self._weights_name(variable), (variable,), weights)

    def _table(self, variable: int) -> np.ndarray:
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

    def about_weights(self, variables: Iterable[int]) -> str:
        """What δ and λ mean, where the findings on these variables use them."""
        observed = {variable in self.evidence.hard for variable in variables}
        indicator = " An indicator δ is 1 at the observed state and 0 elsewhere." * (True in observed)
        return indicator + " A factor λ holds the likelihoods of soft evidence." * (False in observed)

    def opening(self) -> list[Step]:
        """A step that says what e stands for, if the evidence is too long to repeat."""
        text = f"Write e for the evidence: {in_prose(self.evidence.describe(self.model))}."
        if any(weights.max() > 1 for weights in self.evidence.soft.values()):
            text += " Only the ratios of likelihoods matter, so any that exceed 1 are scaled down to a largest of 1."
        return [Step("Name the evidence", text)] if self.abbreviated else []

    def normalising(self, joint: Factor, is_joint: bool) -> list[Step]:
        """The step from a factor over the targets to the answer. If `is_joint`, it sums to P(evidence)."""
        if not self.findings:
            return []
        total = joint.onto(())
        answer = replace(joint.over(total), name=Formula(self.name))
        [value], total_name = total.numbers(), f"P({self.given})" if is_joint else "Z"
        terms = total.sums(joint) or [Formula(self.sum_over(self.targets), joint.name)]
        quotients = [Formula(number, " ÷ ", value) for number in joint.numbers()]
        text = "Divide each entry by their total" + (", the probability of the evidence." if is_joint else ", Z.")
        formula = Formula(total_name, " = ", terms[0], " = ", value)
        return [Step("Normalise", text, [formula], [answer.table(("Quotient", quotients))])]

    def result(self, joint: Factor) -> pd.Series:
        """The answer as `query` gives it, or in Fractions from the solution's own last factor."""
        values = joint.over(joint.onto(())).values if self.exact else self.posterior
        return self.model.distribution(self.targets, values)
