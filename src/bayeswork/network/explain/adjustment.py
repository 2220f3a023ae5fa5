"""The effect of an intervention, from what can be observed: the back-door and front-door formulas."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from bayeswork.core.labels import listed
from bayeswork.inference.elimination import Scope
from bayeswork.network.causal import hidden_variables
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.methods import explain
from bayeswork.render.steps import Formula, Step, Sub, Table
from bayeswork.render.working import Working

_MOST_ENTRIES = 4096


def worked_adjustment(
    engine: Engine, targets: Scope, forced: dict[int, int], evidence: Evidence, exact: bool = False
) -> Working | None:
    """P(target | do(forced), evidence) by adjustment, or None if neither formula applies."""
    model = engine.model
    if len(targets) != 1 or len(forced) != 1 or evidence.soft or model.decisions:
        return None
    [outcome], [(treatment, code)], hidden = targets, forced.items(), hidden_variables(model)
    named = [outcome, treatment, *evidence.hard]
    if len(set(named)) < len(named) or not hidden.isdisjoint(named):
        return None
    if treatment not in model.ancestors([outcome]) or treatment in model.ancestors(evidence.hard):
        return None
    from bayeswork.network.causal import back_door_set, front_door_set

    adjustment = _Adjustment(engine, treatment, code, outcome, evidence, exact)
    if (confounders := back_door_set(model, treatment, outcome, hidden, evidence.hard)) is not None:
        return adjustment.back_door(confounders)
    if not evidence.hard and (mediators := front_door_set(model, treatment, outcome, hidden)):
        return adjustment.front_door(mediators)
    return None


class _Adjustment:
    """One question. Its formulas give None where they would need a combination that never occurs, or too many."""

    def __init__(self, engine: Engine, treatment: int, code: int, outcome: int, evidence: Evidence, exact: bool):
        self._engine, self._model, self._evidence, self._exact = engine, engine.model, evidence, exact
        self._treatment, self._code, self._outcome = treatment, code, outcome
        self._cause, self._effect = self._names([treatment]), self._names([outcome])
        self._forced = self._strata([treatment])[code]
        self._findings = list(evidence.describe(self._model))
        self._name = _chance(self._effect, f"do({self._forced})", *self._findings)

    def back_door(self, confounders: list[int]) -> Working | None:
        joint = self._joint(confounders)
        if joint is None:
            return None
        shares, treated = joint.sum(axis=(1, 2)), joint[:, self._code]
        occurring = shares > 0
        if not treated[occurring].sum(axis=1).all():
            return None
        outcomes = _rescaled(treated[occurring])
        names = self._names(confounders)
        if not confounders:
            text = f"No back-door path joins {self._cause} to {self._effect}, so forcing it is the same as seeing it."
            rule = Formula(self._name, " = ", _chance(self._effect, self._forced, *self._findings))
            return self._working("back-door", [Step("Look for confounders", text, [rule])], shares[occurring], outcomes)
        text = (
            f"Adjust for {names}. That blocks every back-door path from {self._cause} to {self._effect}, "
            f"and holds no effect of {self._cause}."
        )
        weight, within = _chance(names, *self._findings), (self._forced, names, *self._findings)
        rule = Formula(self._name, " = Σ", Sub(names), " ", _chance(self._effect, *within), " × ", weight)
        strata = itertools.compress(self._strata(confounders), occurring)
        rows = [[stratum, share, *row] for stratum, share, row in zip(strata, shares[occurring], outcomes, strict=True)]
        table = Table(["Group", weight, *(_chance(state, *within) for state in self._strata([self._outcome]))], rows)
        steps = [Step("Find a back-door set", text, [rule]), Step("Take each group by itself", tables=[table])]
        return self._working("back-door", steps, shares[occurring], outcomes)

    def front_door(self, mediators: list[int]) -> Working | None:
        joint = self._joint(mediators)
        if joint is None or not joint.sum(axis=2).all():
            return None
        treatments, shares = joint.sum(axis=(0, 2)), _rescaled(joint[:, self._code].sum(axis=1))
        conditionals = _rescaled(joint)
        outcomes = (conditionals * treatments[:, None]).sum(axis=1)
        names, strata, states = self._names(mediators), self._strata(mediators), self._strata([self._outcome])
        text = (
            f"No observed variables block the back-door paths from {self._cause} to {self._effect}. But the whole "
            f"effect passes through {names}, which nothing confounds with {self._cause}."
        )
        weight, second_leg = _chance(names, self._forced), _chance(self._effect, f"do({names})")
        rule = Formula(self._name, " = Σ", Sub(names), " ", second_leg, " × ", weight)
        first_table = Table(["Group", weight], zip(strata, shares, strict=True))
        terms = _chance(self._effect, names, self._cause), " × ", _chance(self._cause)
        formulas = [Formula(second_leg, " = Σ", Sub(self._cause), " ", *terms)]
        for stratum, conditional, row in zip(strata, conditionals, outcomes, strict=True):
            for state, column, total in zip(states, conditional.T, row, strict=True):
                formulas.append(_weighted_sum(_chance(state, f"do({stratum})"), column, treatments, total))
        steps = [
            Step("Find a front-door set", text, [rule]),
            Step(f"The effect of {self._cause} on {names}", "It is as observed.", tables=[first_table]),
            Step(f"The effect of {names} on {self._effect}", f"Adjust for {self._cause}.", formulas),
        ]
        return self._working("front-door", steps, shares, outcomes)

    def _working(self, door: str, steps: list[Step], shares: np.ndarray, outcomes: np.ndarray) -> Working:
        totals, formulas = shares @ outcomes, []
        for state, column, total in zip(self._strata([self._outcome]), outcomes.T, totals, strict=True):
            name = _chance(state, f"do({self._forced})", *self._findings)
            formulas.append(_weighted_sum(name, column, shares, total))
        steps = [*steps, Step("Weigh and add" if len(shares) > 1 else "Read it off", formulas=formulas)]
        result = self._model.distribution([self._outcome], totals)
        return Working(f"{self._name} by {door} adjustment", steps, result)

    def _joint(self, group: Sequence[int]) -> np.ndarray | None:
        """The observed distribution, with an axis each for the group, the treatment and the outcome."""
        scope = (*group, self._treatment, self._outcome)
        if self._model.size(scope) > _MOST_ENTRIES:
            return None
        if self._exact:
            entries = explain(self._engine, scope, self._evidence, exact=True).result.to_numpy()
        else:
            entries = self._engine.posterior(scope, self._evidence)
        return entries.reshape(-1, self._model.sizes[self._treatment], self._model.sizes[self._outcome])

    def _names(self, variables: Iterable[int]) -> str:
        return listed(self._model.names[variable] for variable in variables)

    def _strata(self, variables: Iterable[int]) -> list[str]:
        """Each combination of the variables' states, as text."""
        nodes = [self._model.nodes[variable] for variable in variables]
        findings = [[f"{node.name}={state}" for state in node.states] for node in nodes]
        return [", ".join(combination) for combination in itertools.product(*findings)]


def _chance(event: str, *given: str) -> str:
    return f"P({event} | {', '.join(given)})" if given else f"P({event})"


def _rescaled(table: np.ndarray) -> np.ndarray:
    """The last axis made to sum to 1, with Fractions kept."""
    return table / table.sum(axis=-1, keepdims=True)


def _weighted_sum(name: str, values: np.ndarray, weights: np.ndarray, total: float) -> Formula:
    if len(values) == 1:
        return Formula(name, " = ", total)
    terms = [Formula(value, " × ", weight) for value, weight in zip(values, weights, strict=True)]
    return Formula(name, " = ", Formula.joining(" + ", terms), " = ", total)
