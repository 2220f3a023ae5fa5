"""Worked solutions for interventions, by Pearl's back-door and front-door adjustment formulas."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from bayeswork.core.labels import format_list
from bayeswork.inference.elimination import Scope
from bayeswork.network.causal import find_back_door_set, find_front_door_set, get_hidden_variables
from bayeswork.network.engine import Engine, find_requisite
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.methods import explain
from bayeswork.network.explain.query import format_conditional, note_empty_rows
from bayeswork.render.steps import Formula, Step, Sub, Table
from bayeswork.render.working import Working

_MAX_JOINT_ENTRIES = 4096  # every stratum is written out, so a higher limit gives an unreadable solution


def explain_adjustment(
    engine: Engine, targets: Scope, intervention: dict[int, int], evidence: Evidence, exact: bool = False
) -> Working | None:
    """Work out P(target | do(intervention), evidence) by adjustment, or return None if neither formula applies."""
    model = engine.model
    if len(targets) != 1 or len(intervention) != 1 or evidence.soft or model.decisions:
        return None
    [outcome], [(treatment, code)], hidden = targets, intervention.items(), get_hidden_variables(model)
    named = [outcome, treatment, *evidence.hard]
    if len(set(named)) < len(named) or not hidden.isdisjoint(named):
        return None
    if treatment not in model.ancestors([outcome]) or treatment in model.ancestors(evidence.hard):
        return None
    adjustment = _Adjustment(engine, treatment, code, outcome, evidence, exact)
    if (confounders := find_back_door_set(model, treatment, outcome, hidden, evidence.hard)) is not None:
        return adjustment.explain_back_door(confounders)
    if not evidence.hard and (mediators := find_front_door_set(model, treatment, outcome, hidden)):
        return adjustment.explain_front_door(mediators)
    return None


class _Adjustment:
    """One causal query. Each `explain_` method returns None if positivity fails, or there are too many strata."""

    def __init__(self, engine: Engine, treatment: int, code: int, outcome: int, evidence: Evidence, exact: bool):
        self._engine, self._model, self._evidence, self._exact = engine, engine.model, evidence, exact
        self._treatment, self._code, self._outcome = treatment, code, outcome
        self._intervention = self._format_states([treatment])[code]
        self._conditions = list(evidence.describe(self._model))
        self._name = format_conditional(self._format_names([outcome]), f"do({self._intervention})", *self._conditions)

    def explain_back_door(self, confounders: list[int]) -> Working | None:
        """Apply P(y | do(x), e) = Σ_z P(y | x, z, e) P(z | e)."""
        cause, effect = self._format_names([self._treatment]), self._format_names([self._outcome])
        joint = self._compute_joint(confounders)
        if joint is None:
            return None
        weights, treated = joint.sum(axis=(1, 2)), joint[:, self._code]
        positive = weights > 0
        if not treated[positive].sum(axis=1).all():
            return None
        weights, outcomes = weights[positive], _normalise(treated[positive])
        names = self._format_names(confounders)
        if not confounders:
            text = f"No back-door path joins {cause} to {effect}, so forcing it is the same as seeing it."
            rule = Formula(self._name, " = ", format_conditional(effect, self._intervention, *self._conditions))
            return self._conclude("back-door", [Step("Look for confounders", text, [rule])], weights, outcomes)
        text = (
            f"Adjust for {names}. That blocks every back-door path from {cause} to {effect}, "
            f"and holds no effect of {cause}."
        )
        weight_name = format_conditional(names, *self._conditions)
        conditions = (self._intervention, names, *self._conditions)
        rule = Formula(self._name, " = Σ", Sub(names), " ", format_conditional(effect, *conditions), " × ", weight_name)
        strata = itertools.compress(self._format_states(confounders), positive)
        rows = [[stratum, weight, *row] for stratum, weight, row in zip(strata, weights, outcomes, strict=True)]
        headings = [format_conditional(state, *conditions) for state in self._format_states([self._outcome])]
        table = Table(["Group", weight_name, *headings], rows)
        steps = [Step("Find a back-door set", text, [rule]), Step("Take each group by itself", tables=[table])]
        return self._conclude("back-door", steps, weights, outcomes)

    def explain_front_door(self, mediators: list[int]) -> Working | None:
        """Apply P(y | do(x)) = Σ_m P(m | x) Σ_x' P(y | m, x') P(x')."""
        cause, effect = self._format_names([self._treatment]), self._format_names([self._outcome])
        joint = self._compute_joint(mediators)
        if joint is None or not joint.sum(axis=2).all():
            return None
        treatment_prior, weights = joint.sum(axis=(0, 2)), _normalise(joint[:, self._code].sum(axis=1))
        conditionals = _normalise(joint)
        outcomes = (conditionals * treatment_prior[:, None]).sum(axis=1)
        names = self._format_names(mediators)
        strata, states = self._format_states(mediators), self._format_states([self._outcome])
        text = (
            f"No observed variables block the back-door paths from {cause} to {effect}. But the whole "
            f"effect passes through {names}, which nothing confounds with {cause}."
        )
        weight_name = format_conditional(names, self._intervention)
        mediator_effect = format_conditional(effect, f"do({names})")
        rule = Formula(self._name, " = Σ", Sub(names), " ", mediator_effect, " × ", weight_name)
        first_table = Table(["Group", weight_name], zip(strata, weights, strict=True))
        terms = format_conditional(effect, names, cause), " × ", format_conditional(cause)
        formulas = [Formula(mediator_effect, " = Σ", Sub(cause), " ", *terms)]
        for stratum, conditional, row in zip(strata, conditionals, outcomes, strict=True):
            for state, column, total in zip(states, conditional.T, row, strict=True):
                name = format_conditional(state, f"do({stratum})")
                formulas.append(_format_weighted_sum(name, column, treatment_prior, total))
        steps = [
            Step("Find a front-door set", text, [rule]),
            Step(f"The effect of {cause} on {names}", "It is as observed.", tables=[first_table]),
            Step(f"The effect of {names} on {effect}", f"Adjust for {cause}.", formulas),
        ]
        return self._conclude("front-door", steps, weights, outcomes)

    def _conclude(self, criterion: str, steps: list[Step], weights: np.ndarray, outcomes: np.ndarray) -> Working:
        """Add the last step, which averages the outcome's distribution over the strata."""
        totals, formulas = weights @ outcomes, []
        for state, column, total in zip(self._format_states([self._outcome]), outcomes.T, totals, strict=True):
            name = format_conditional(state, f"do({self._intervention})", *self._conditions)
            formulas.append(_format_weighted_sum(name, column, weights, total))
        observed = self._evidence.hard | {self._treatment: self._code}
        used = find_requisite(self._model, [self._outcome], observed.keys(), set()) - {self._treatment}
        last = Step("Weigh and add" if len(weights) > 1 else "Read it off", formulas=formulas)
        steps = [*note_empty_rows(self._model, used, observed), *steps, last]
        result = self._model.to_series([self._outcome], totals)
        return Working(f"{self._name} by {criterion} adjustment", steps, result)

    def _compute_joint(self, covariates: Sequence[int]) -> np.ndarray | None:
        """Return the observational joint, with one axis each for the covariates, the treatment and the outcome."""
        scope = (*covariates, self._treatment, self._outcome)
        if self._model.size(scope) > _MAX_JOINT_ENTRIES:
            return None
        if self._exact:
            entries = explain(self._engine, scope, self._evidence, exact=True).result.to_numpy()
        else:
            entries = self._engine.posterior(scope, self._evidence)
        return entries.reshape(-1, self._model.sizes[self._treatment], self._model.sizes[self._outcome])

    def _format_names(self, variables: Iterable[int]) -> str:
        return format_list(self._model.get_names(variables))

    def _format_states(self, variables: Iterable[int]) -> list[str]:
        """Write each joint state of the variables, as "A=yes, B=no"."""
        nodes = [self._model.nodes[variable] for variable in variables]
        assignments = [[f"{node.name}={state}" for state in node.states] for node in nodes]
        return [", ".join(combination) for combination in itertools.product(*assignments)]


def _normalise(joint: np.ndarray) -> np.ndarray:
    """Normalise along the last axis, preserving Fractions."""
    return joint / joint.sum(axis=-1, keepdims=True)


def _format_weighted_sum(name: str, values: np.ndarray, weights: np.ndarray, total: float) -> Formula:
    if len(values) == 1:
        return Formula(name, " = ", total)
    terms = [Formula(value, " × ", weight) for value, weight in zip(values, weights, strict=True)]
    return Formula(name, " = ", Formula.joining(" + ", terms), " = ", total)
