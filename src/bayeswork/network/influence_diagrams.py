"""Influence diagrams: expected utility, optimal policies by backward induction, and the value of perfect information.

Decisions are totally ordered, and each remembers the earlier ones and all that they observed (no forgetting).
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, ModelError, TooLargeError
from bayeswork.core.labels import format_list
from bayeswork.core.numbers import as_fraction
from bayeswork.inference.elimination import Factor, Plan, Scope, check_memory
from bayeswork.inference.execution import Execution, execute_plan, load_leaves
from bayeswork.inference.semirings import FLOATS, FRACTIONS, ROUNDING_TOLERANCE, snap_to_zero
from bayeswork.network.engine import Engine, find_requisite, load_log_leaves, select_cpts
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model, find_reachable

_MAX_EXACT_WORK = 1_000_000  # products of Fractions; a higher limit admits larger diagrams, and longer waits
# For finding every value of information in one backward pass:
_STEP_OVERHEAD = 3000  # the entries that NumPy could process in the time that it takes to plan and start a step
_MAX_BATCH_BYTES = 200_000_000  # larger batches save calls, and cost memory
_MIN_LOG_LIKELIHOOD = -300  # below this, floats may underflow

ExtraObservations = Mapping[int, Scope]  # for some decisions, variables that they observe beyond their parents

_to_fractions = np.vectorize(as_fraction, otypes=[object])


class UtilityFactor(NamedTuple):
    """An additive term of the utility, with a value of either sign for each joint state of its scope."""

    name: str
    scope: Scope
    values: np.ndarray


@dataclass(frozen=True)
class ExpectedUtility:
    """A conditional expected utility. Each array has an axis for each variable of the scope."""

    scope: Scope
    utility: np.ndarray
    magnitude: np.ndarray  # Σ E|U| over the terms, which sets the scale of rounding error
    possible: np.ndarray  # whether the joint state has a positive probability

    def choose_options(self) -> np.ndarray:
        """Return the argmax along the last axis. Of options that tie up to rounding error, the first wins."""
        regret = self.utility.max(axis=-1, keepdims=True) - self.utility
        return (regret <= ROUNDING_TOLERANCE * self.magnitude.max(axis=-1, keepdims=True)).argmax(axis=-1)


@dataclass(frozen=True)
class ConditionedNetwork:
    """A network under evidence, for expectations given further `known` variables. `exact` computes in Fractions.

    Each result is a table over only those known variables that are relevant to it.
    """

    engine: Engine
    evidence: Evidence
    exact: bool = False

    def expected_utility(self, utilities: Sequence[UtilityFactor], known: Scope = ()) -> ExpectedUtility:
        """Return E[Σ utilities | known, evidence], from one run of variable elimination."""
        parents = [variable for utility in utilities for variable in utility.scope]
        if not parents:
            constants = np.array([utility.values.item() for utility in utilities])
            magnitude = np.asarray(abs(constants).sum())
            return ExpectedUtility((), snap_to_zero(constants.sum(), magnitude), magnitude, np.asarray(True))
        requisite, scope = self._find_relevant(parents, known)
        selector = len(self.engine.model.sizes)
        factors, scales = _encode_utilities(utilities, selector, self.engine.memory_limit)
        joint = self._marginalise(requisite, (*scope, selector), factors, [len(scales)])
        possible = np.asarray(joint[..., 0] > 0)
        expectations = joint / np.where(possible[..., None], joint[..., :1], 1)
        magnitude = np.asarray(expectations @ abs(scales))
        return ExpectedUtility(scope, snap_to_zero(expectations @ scales, magnitude), magnitude, possible)

    def conditional_distribution(self, targets: Scope, known: Scope) -> Factor:
        """Return P(targets | known, evidence), with the targets' axes last."""
        requisite, scope = self._find_relevant(targets, known)
        joint = self._marginalise(requisite, scope + targets)
        totals = joint.sum(axis=tuple(range(len(scope), joint.ndim)), keepdims=True)
        return Factor(scope + targets, joint / np.where(totals > 0, totals, 1))

    def _find_relevant(self, targets: Iterable[int], known: Scope) -> tuple[set[int], Scope]:
        """Return the variables whose CPTs are requisite for the targets, and the known variables that are relevant."""
        model, (hard, soft) = self.engine.model, self.evidence
        relevant, observed = set(targets), {*known, *hard}
        requisite = find_requisite(model, relevant - observed, observed, soft.keys())
        relevant.update(*[model.families[variable] for variable in requisite])
        return requisite, tuple([variable for variable in known if variable in relevant and variable not in hard])

    def _marginalise(
        self, variables: set[int], keep: Scope, extra: Sequence[Factor] = (), extra_sizes: Sequence[int] = ()
    ) -> np.ndarray:
        """Return the product of the variables' CPTs and the `extra` factors, summed onto `keep` and normalised."""
        model, (hard, soft), limit = self.engine.model, self.evidence, self.engine.memory_limit
        factors, sizes = [*select_cpts(model, variables), *extra], (*model.sizes, *extra_sizes)
        # The order of the nodes is often a good enough elimination order, and spares a search.
        plan = Plan(factors, sizes, keep, hard.keys(), soft.keys() & variables, ranks=range(len(sizes)))
        check_memory(plan.memory, limit)
        if not self.exact:
            likelihoods = {variable: soft[variable] / soft[variable].max() for variable in plan.weighted}
            leaves, log_leaves = load_leaves(plan, hard, likelihoods), load_log_leaves(model, plan, hard)
            return execute_plan(plan, leaves, limit, log_leaves).posterior()
        if sum(plan.product_sizes) > _MAX_EXACT_WORK:
            raise TooLargeError("This solution is too large to compute in fractions. Ask for it without `exact`.")
        tables = [*map(model.expand_exact_cpt, sorted(variables)), *(_to_fractions(factor.table) for factor in extra)]
        likelihoods = {variable: _to_fractions(soft[variable]) for variable in plan.weighted}
        return Execution(plan, load_leaves(plan, hard, likelihoods, tables=tables), FRACTIONS).posterior()


def _encode_utilities(
    utilities: Sequence[UtilityFactor], selector: int, memory_limit: float
) -> tuple[list[Factor], np.ndarray]:
    """Encode a sum of signed utilities as a product of factors between 0 and 1, over a new `selector` variable.

    A state of the selector picks the positive or the negative part of one utility, divided by its extreme value, which
    is returned as that state's scale. State 0 picks none, and so gives the probability to normalise by.
    """
    extremes = [[x for x in (values.max(initial=0), values.min(initial=0)) if x] for _, _, values in utilities]
    scales = [0, *[scale for pair in extremes for scale in pair]]
    check_memory(8 * len(scales) * sum([utility.values.size for utility in utilities]), memory_limit)
    factors, state = [], 0
    for (_, scope, values), pair in zip(utilities, extremes, strict=True):
        table = np.ones((*values.shape, len(scales)), values.dtype)
        for scale in pair:
            state += 1
            table[..., state] = np.maximum(values / scale, 0)
        factors.append(Factor((*scope, selector), table))
    return factors, np.array(scales)


@dataclass(frozen=True)
class Stage:
    """A step of backward induction: the expectation of some utilities given `known`, which ends in the decision."""

    utilities: list[UtilityFactor]
    known: Scope
    expected: ExpectedUtility


@dataclass(frozen=True)
class Solution:
    """A stage for each optimised decision, from last to first, and a `total` stage for the utilities that remain.

    In the `total` stage, `known` is empty unless the options of a decision were evaluated.
    """

    stages: dict[int, Stage]
    total: Stage

    @property
    def utility(self) -> float:
        return self.total.expected.utility.item()

    def tabulate_options(self, model: Model) -> pd.Series:
        """Return the expected utility of each option, for a solution from `evaluate_options`."""
        return pd.Series(self.total.expected.utility, model.make_index(self.total.known), name="expected utility")


class InfluenceDiagram:
    """An influence diagram under evidence that every decision knows. `exact` computes in Fractions.

    A decision is open unless the evidence gives its option.
    """

    def __init__(self, engine: Engine, evidence: Evidence, exact: bool = False):
        self.model = model = engine.model
        if not model.utilities:
            raise ModelError("The network needs utilities to compare options: add a Utility node")
        self.evidence, self.conditioned = evidence, ConditionedNetwork(engine, evidence, exact)
        self.open_decisions = [decision for decision in model.decisions if decision not in evidence.hard]
        self._descendants = {decision: model.descendants([decision]) for decision in self.open_decisions}
        self._successors = _list_successors(model)
        self.utilities = [
            UtilityFactor(str(node.name), parents, _to_fractions(values) if exact else values)
            for node, parents, values in model.utilities
        ]
        self._check_order()
        self._check_evidence()
        if evidence.hard or evidence.soft:
            engine.run("likelihood", evidence)  # raises if the evidence is impossible

    def solve(self, extra: ExtraObservations | None = None) -> Solution:
        """Optimise every open decision."""
        stages, utilities = self._induct_backwards(self.open_decisions, extra)
        return Solution(stages, Stage(utilities, (), self.conditioned.expected_utility(utilities)))

    def evaluate_options(self, decision: int) -> Solution:
        """Find the expected utility of each option of the first open decision, with the later decisions optimised."""
        self._check_open(decision)
        self.check_earlier_decided(decision)
        stages, utilities = self._induct_backwards(self.open_decisions[1:])
        return Solution(stages, self._evaluate_stage(utilities, (decision,)))

    def solve_observing(self, decision: int, variables: Scope) -> Solution:
        """Optimise every open decision, as if the variables were observed before this one."""
        self._check_open(decision)
        if late := find_reachable(self._successors, [decision]).intersection(variables):
            name = self.model.names[decision]
            raise BayesworkError(f"{self.model.format_names(late)} cannot be observed before {name}, which leads to it")
        return self.solve({decision: variables})

    def list_observable(self, decision: int) -> list[int]:
        """Return the unobserved chance variables that could be observed before the decision."""
        self._check_open(decision)
        excluded = {*find_reachable(self._successors, [decision]), *self.model.decisions, *self.evidence.hard}
        return [variable for variable in range(len(self.model.names)) if variable not in excluded]

    def list_history(self, decision: int, extra: ExtraObservations | None = None) -> Scope:
        """Return the observations and decisions in temporal order, ending with this decision."""
        history: list[int] = []
        for other in self.model.decisions[: self.model.decisions.index(decision) + 1]:
            history += [*self.model.sees[other], *(extra.get(other, ()) if extra else ()), other]
        return tuple(dict.fromkeys(history))

    def _induct_backwards(
        self, decisions: Sequence[int], extra: ExtraObservations | None = None
    ) -> tuple[dict[int, Stage], list[UtilityFactor]]:
        """Eliminate the decisions from last to first. Return each one's stage, and the utilities that remain.

        The utilities that a decision affects are replaced by the maximum of their expectation over its options.
        """
        stages, utilities = {}, self.utilities
        for decision in reversed(decisions):
            descendants = self._descendants[decision]
            affected = [utility for utility in utilities if not descendants.isdisjoint(utility.scope)]
            stages[decision] = stage = self._evaluate_stage(affected, self.list_history(decision, extra))
            scope, maximum = stage.expected.scope[:-1], np.asarray(stage.expected.utility.max(axis=-1))
            value = UtilityFactor(f"the worth of {self.model.names[decision]}", scope, maximum)
            utilities = [*(utility for utility in utilities if descendants.isdisjoint(utility.scope)), value]
        return stages, utilities

    def _evaluate_stage(self, utilities: list[UtilityFactor], known: Scope) -> Stage:
        decision, terms = known[-1], utilities
        if all(self._descendants[decision].isdisjoint(utility.scope) for utility in utilities):
            # The decision affects no utility, but the result still needs an axis for it.
            zeros = np.zeros(self.model.sizes[decision], self.utilities[0].values.dtype)
            terms = [*utilities, UtilityFactor("nothing", (decision,), zeros)]
        return Stage(utilities, known, self.conditioned.expected_utility(terms, known))

    def _check_order(self) -> None:
        for first, second in pairwise(self.model.decisions):
            if first not in self.model.sees[second] and second not in find_reachable(self._successors, [first]):
                raise ModelError(
                    f"The decisions {self.model.names[first]} and {self.model.names[second]} have no order "
                    "between them. Add the earlier one to what the later one sees."
                )

    def _check_evidence(self) -> None:
        for decision, descendants in self._descendants.items():
            name = self.model.names[decision]
            if decision in self.evidence.soft:
                raise BayesworkError(f"{name} is a decision: give it one option, or leave it open")
            if late := descendants.intersection([*self.evidence.hard, *self.evidence.soft]):
                raise ModelError(
                    f"The evidence on {self.model.format_names(late)} depends on an open decision: {name}. "
                    "Give the option that was taken, or leave that evidence out."
                )

    def _check_open(self, decision: int) -> None:
        name, decisions = self.model.names[decision], self.model.decisions
        if decision not in decisions:
            choices = f"choose from {format_list(self.model.get_names(decisions))}" if decisions else "there are none"
            raise BayesworkError(f"{name} is not a decision; {choices}")
        if decision not in self.open_decisions:
            raise BayesworkError(f"{name} is in the evidence, so it is already decided. Leave it out of `given`.")

    def check_earlier_decided(self, decision: int) -> None:
        """Raise if a decision before this one is open."""
        earlier = self.model.decisions[: self.model.decisions.index(decision)]
        if undecided := [self.model.names[other] for other in earlier if other in self.open_decisions]:
            raise ModelError(
                f"{self.model.names[decision]} comes after an open decision: {format_list(undecided)}. "
                "Give the option that is taken, or solve the network for the whole policy."
            )


def _list_successors(model: Model) -> list[list[int]]:
    """Return each variable's children, counting informational arcs into decisions."""
    successors = list(model.children)
    for decision in model.decisions:
        for variable in model.sees[decision]:
            successors[variable] = [*successors[variable], decision]
    return successors


def subtract_utilities(informed: Solution, baseline: Solution) -> float:
    """Return the first solution's expected utility less the second's, or 0 if that is only rounding error."""
    first, second = informed.total.expected, baseline.total.expected
    return snap_to_zero(first.utility - second.utility, first.magnitude + second.magnitude).item()


def compute_vpi(diagram: InfluenceDiagram, decision: int) -> dict[int, float]:
    """Return the value of perfect information, MEU(observing X) - MEU, of each X observable before the decision."""
    variables, baseline = diagram.list_observable(decision), diagram.solve()
    history = tuple(v for v in diagram.list_history(diagram.open_decisions[-1]) if v not in diagram.evidence.hard)
    potentials = _compute_potentials(diagram, history, [variable for variable in variables if variable not in history])
    vpi = {}
    for variable in variables:
        if variable in potentials:
            informed = _sum_max_sum(diagram, potentials[variable], history, decision)
            uninformed = _sum_max_sum(diagram, potentials[variable].sum(axis=0, keepdims=True), history, decision)
            vpi[variable] = snap_to_zero(informed - uninformed, 2 * baseline.total.expected.magnitude).item()
        else:
            vpi[variable] = subtract_utilities(diagram.solve_observing(decision, (variable,)), baseline)
    return vpi


def _compute_potentials(diagram: InfluenceDiagram, history: Scope, variables: list[int]) -> dict[int, np.ndarray]:
    """Return P(x, history) · E[U | x, history] for each variable X, with shape (states, *history).

    These are the gradients of the expected utility with respect to a likelihood vector on X, so one backward pass,
    batched over the histories, gives them all. The result is empty if solving again for each X is faster or safer.
    """
    engine, (hard, soft), model = diagram.conditioned.engine, diagram.evidence, diagram.model
    log_likelihood, n_rows = engine.run("likelihood", diagram.evidence).log_total, model.size(history)
    needed = 8 * n_rows * sum(model.sizes[variable] for variable in variables)
    if log_likelihood < _MIN_LOG_LIKELIHOOD or needed > engine.memory_limit / 2 or soft.keys() & history:
        return {}
    selector = len(model.sizes)
    encoded, scales = _encode_utilities(diagram.utilities, selector, engine.memory_limit)
    parents = [variable for utility in diagram.utilities for variable in utility.scope]
    ancestors = model.ancestors([*variables, *history, *parents, *hard, *soft]).difference(model.decisions)
    factors = [*select_cpts(model, ancestors), *encoded]
    weights = {variable: np.ones(model.sizes[variable]) for variable in variables} | {selector: scales}
    weights |= {variable: likelihoods / likelihoods.max() for variable, likelihoods in soft.items()}
    try:
        plan = Plan(factors, (*model.sizes, len(scales)), (), {*hard, *history}, weights, rows=n_rows)
    except TooLargeError:
        return {}
    is_faster = n_rows * sum(plan.product_sizes) < len(variables) * _STEP_OVERHEAD * len(plan.steps)
    if not is_faster or plan.memory > engine.memory_limit / 2:
        return {}

    shape = [model.sizes[variable] for variable in history]
    slots = {variable: slot for slot, variable in enumerate(plan.weighted, len(factors))}
    potentials = {variable: np.empty((model.sizes[variable], n_rows)) for variable in variables}
    n_batches = math.ceil(n_rows * plan.memory / min(_MAX_BATCH_BYTES, engine.memory_limit / 2))
    for rows in np.array_split(np.arange(n_rows), min(n_batches, n_rows)):
        codes = dict(zip(history, np.unravel_index(rows, shape), strict=True))
        codes |= {variable: np.full(len(rows), code) for variable, code in hard.items()}
        by_row = {variable: vector[:, None].repeat(len(rows), axis=1) for variable, vector in weights.items()}
        execution = Execution(plan, load_leaves(plan, codes, by_row, len(rows)), FLOATS)
        gradients = execution.gradients(slots.values(), np.full(len(rows), -log_likelihood))
        for variable, potential in potentials.items():
            potential[:, rows] = gradients[slots[variable]] * by_row[variable]
    return {variable: potential.reshape(-1, *shape) for variable, potential in potentials.items()}


def _sum_max_sum(diagram: InfluenceDiagram, potential: np.ndarray, history: Scope, decision: int) -> np.ndarray:
    """Return the MEU by the sum-max-sum rule, where the potential's first axis is observed just before the decision."""
    for variable in reversed(history):
        potential = potential.max(axis=-1) if variable in diagram.open_decisions else potential.sum(axis=-1)
        if variable == decision:
            potential = potential.sum(axis=0)
    return potential
