"""Exact inference on a Bayesian network by variable elimination, with pruning and a cache of elimination plans."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayeswork.core.codes import make_indicator
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, TooLargeError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.core.numbers import is_real
from bayeswork.core.pgmpy_api import VariableElimination
from bayeswork.inference.elimination import Factor, Plan, Scope, check_memory, fold_constants
from bayeswork.inference.execution import Execution, execute_plan, load_leaves
from bayeswork.inference.ordering import find_elimination_order
from bayeswork.inference.variational import FactorGraph, fit_mean_field, propagate_beliefs
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model, make_cpd

# What a plan computes: P(targets | e), P(e), P(e) over every CPT for a backward pass, or the targets' marginal MAP.
Goal = Literal["posterior", "likelihood", "marginals", "map"]

_APPROXIMATIONS = {"loopy": propagate_beliefs, "mean-field": fit_mean_field}
_MARGINAL_METHODS = Labels(["exact", *_APPROXIMATIONS], "a method for marginals")

DEFAULT_MEMORY_LIMIT = 2_000_000_000  # bytes
_MAX_CACHED_PLANS = 128  # trades memory against planning again
_USES_BEFORE_FOLDING = 5  # constant folding is slow once, and pays only for a query that recurs
# One order for the whole network spares a search per query but can be poor, so it is used only within both limits.
_MAX_SHARE_OF_MEMORY, _MAX_BYTES_PER_LEAF = 0.1, 300_000

# pgmpy does not rescale its factors, and floats lose digits below 1e-308. The margin is for entries far below P(e).
_MIN_EVIDENCE_PROBABILITY = 1e-290


def select_cpts(model: Model, variables: Iterable[int]) -> list[Factor]:
    """Return the variables' CPTs as factors, in the order of the model's nodes."""
    families, cpts = model.families, model.cpts
    return [Factor(families[variable], cpts[variable]) for variable in sorted(variables)]


def load_log_leaves(
    model: Model, plan: Plan, codes: Mapping[int, Any], rows: int = 1, tables: Sequence[np.ndarray] | None = None
) -> dict[int, Any]:
    """Return, by slot, the true logarithms of the leaves whose CPTs have underflowed. See `load_leaves`."""
    if not model.log_cpts:
        return {}
    tables = plan.tables if tables is None else tables
    by_table = {id(model.cpts[variable]): logs for variable, logs in model.log_cpts.items()}
    logs = [by_table.get(id(table), table) for table in tables]
    leaves = load_leaves(plan, codes, dict.fromkeys(plan.weighted, np.empty(0)), rows, logs)
    return {slot: leaves[slot] for slot, table in enumerate(tables) if id(table) in by_table}


def find_requisite(model: Model, targets: Iterable[int], observed: Set[int], weighted: Set[int]) -> set[int]:
    """Return the variables whose CPTs the targets' posterior depends on: the requisite nodes of Bayes ball.

    A barren variable, which is no ancestor of a target or of the evidence, sums out to 1. Of the other CPTs, those that
    no unobserved variables link to the targets cancel on normalising.
    """
    queue = list(targets)
    visited = set(queue)
    ancestors = model.ancestors([*queue, *observed, *weighted])
    requisite = set()
    for variable in queue:
        for owner in (variable, *model.children[variable]):
            if owner in ancestors and owner not in requisite:
                requisite.add(owner)
                for member in model.families[owner]:
                    if member not in visited and member not in observed:
                        visited.add(member)
                        queue.append(member)
    return requisite


class Planner:
    """A builder of elimination plans, which prunes the CPTs that a query does not need."""

    def __init__(self, model: Model):
        self._model = model

    @cached_property
    def _cpts(self) -> list[Factor]:
        return select_cpts(self._model, range(len(self._model.nodes)))

    @cached_property
    def _topological_ranks(self) -> dict[int, int]:
        return {variable: rank for rank, variable in enumerate(self._model.order)}

    @cached_property
    def _can_avoid_zeros(self) -> Callable[[int, tuple[int, ...]], bool]:
        """A memoised test of whether some axes of a CPT can avoid a zero, whatever the states on its other axes."""
        cpts = self._model.cpts
        return lru_cache(maxsize=4096)(lambda variable, axes: bool(cpts[variable].any(axis=axes).all()))

    @cached_property
    def _default_ranks(self) -> list[int] | None:
        """Each variable's position in one elimination order for the whole network."""
        model = self._model
        order = find_elimination_order(model.families, model.sizes, [range(len(model.nodes))], repeats=0)
        return None if order is None else np.argsort(order).tolist()

    def plan(
        self,
        goal: Goal,
        targets: Scope,
        observed: frozenset[int],
        weighted: frozenset[int],
        rows: int,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
    ) -> Plan:
        """Return a plan for the goal, whose total is 0 exactly when the evidence is impossible."""
        if goal == "posterior":
            factors, weighted = self._prune_for_posterior(targets, observed, weighted)
        else:
            factors = self._prune_barren(goal, targets, observed, weighted)
        keep, maximised = (targets, ()) if goal == "posterior" else ((), targets)
        sizes = self._model.sizes
        if not (rows or maximised) and self._default_ranks:
            with suppress(TooLargeError):
                plan = Plan(factors, sizes, keep, observed, weighted, ranks=self._default_ranks)
                if plan.memory <= min(_MAX_SHARE_OF_MEMORY * memory_limit, _MAX_BYTES_PER_LEAF * plan.n_leaves):
                    return plan
        return Plan(factors, sizes, keep, observed, weighted, rows=rows, maximised=maximised)

    def is_cheap(self, owners: Set[int], observed: Set[int], maximised: Set[int], max_cost: float) -> bool:
        """Return whether variable elimination on the CPTs of `owners` multiplies at most `max_cost` entries."""
        scopes = [[member for member in self._model.families[owner] if member not in observed] for owner in owners]
        phases = [sorted(owners - observed - maximised), sorted(maximised)]
        return find_elimination_order(scopes, self._model.sizes, phases, repeats=0, max_cost=max_cost) is not None

    def _prune_barren(self, goal: Goal, targets: Scope, observed: Set[int], weighted: Set[int]) -> list[Factor]:
        """Return CPTs whose product sums to the probability of the evidence."""
        model = self._model
        everything = set(range(len(model.nodes)))
        needed = everything if goal == "marginals" else model.ancestors([*targets, *observed, *weighted])
        model.check_decided(needed, observed)
        if goal == "likelihood":  # a decision is chosen, so it has no probability
            needed.difference_update(model.decisions)
        return list(map(self._cpts.__getitem__, sorted(needed)))

    def _prune_for_posterior(
        self, targets: Scope, observed: frozenset[int], weighted: frozenset[int]
    ) -> tuple[list[Factor], frozenset[int]]:
        """Return the requisite CPTs with any that could rule the evidence out, and the soft evidence that they need."""
        model = self._model
        needed = find_requisite(model, targets, observed, weighted)
        model.check_decided(needed, observed)
        uniform = []
        if constraints := self._find_constraints((observed | weighted) - needed, observed, weighted):
            # Only their zeros matter, so uniform factors can replace their parents' CPTs.
            free = {parent for variable in constraints for parent in model.parents[variable]} - constraints - observed
            uniform = [Factor((v,), np.full(model.sizes[v], 1 / model.sizes[v])) for v in sorted(free)]
            needed |= constraints
            weighted &= needed | free
        else:
            weighted &= needed
        return [*map(self._cpts.__getitem__, sorted(needed)), *uniform], weighted

    def _find_constraints(self, pruned: Iterable[int], observed: Set[int], weighted: Set[int]) -> set[int]:
        """Return the variables whose CPTs have zeros that could make the evidence on the `pruned` ones impossible."""
        parents, with_zeros = self._model.parents, self._model.variables_with_zeros
        queue = [variable for variable in pruned if variable in with_zeros]
        constraints = set(queue)
        visited, bound = set[int](), {*observed, *weighted}  # a parent is bound by evidence, or by a second child
        for variable in queue:
            for parent in parents[variable]:
                (bound if parent in visited else visited).add(parent)
                if parent in with_zeros and parent not in constraints and parent not in observed:
                    constraints.add(parent)
                    queue.append(parent)
        # A CPT rules nothing out if its free parents can always avoid a zero.
        for variable in sorted(constraints, key=self._topological_ranks.__getitem__):
            free_axes = [axis for axis, v in enumerate(parents[variable]) if v not in bound and v not in constraints]
            if free_axes and self._can_avoid_zeros(variable, tuple(free_axes)):
                constraints.remove(variable)
        return constraints


@dataclass
class _CacheEntry:
    plan: Plan
    uses: int = 0


class Engine:
    """A model, its cached plans and a memory limit in bytes. Execution alters no plan, so it is thread-safe."""

    def __init__(self, model: Model, memory_limit: float = DEFAULT_MEMORY_LIMIT):
        self.model, self.memory_limit = model, memory_limit
        planner = Planner(model)
        self._cache = lru_cache(maxsize=_MAX_CACHED_PLANS)(lambda *query: _CacheEntry(planner.plan(*query)))
        self._is_cheap = lru_cache(maxsize=_MAX_CACHED_PLANS)(planner.is_cheap)

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.model, self.memory_limit)

    def set_memory_limit(self, limit: float) -> None:
        if not (is_real(limit) and limit > 0):
            raise BayesworkError(f"memory_limit is a number of bytes, such as 8e9, not {limit!r}")
        self.memory_limit = limit

    def plan(self, goal: Goal, targets: Scope, observed: Iterable[int], weighted: Iterable[int], rows: int) -> Plan:
        """Return the cached plan for a query, folding its constants once it has been used often."""
        entry = self._cache(goal, targets, frozenset(observed), frozenset(weighted), rows, self.memory_limit)
        entry.uses += 1
        if entry.uses == _USES_BEFORE_FOLDING and goal == "posterior":
            entry.plan = self.fold(entry.plan)
        return entry.plan

    def is_cheap(self, owners: Set[int], observed: Set[int], maximised: Set[int], max_cost: float) -> bool:
        """Return the cached answer of `Planner.is_cheap`, which EM needs at every step."""
        return self._is_cheap(frozenset(owners), frozenset(observed), frozenset(maximised), max_cost)

    def fold(self, plan: Plan) -> Plan:
        """Fold a plan's constants, unless a CPT must stay apart so that its logarithms can replace it."""
        return plan if self.model.log_cpts else fold_constants(plan, self.memory_limit)

    def run_unchecked(self, goal: Goal, evidence: Evidence, targets: Scope = ()) -> Execution:
        """Execute the goal's plan, even if the evidence is impossible."""
        hard, soft = evidence.soften(self.model, targets)
        scaled = {variable: likelihoods / likelihoods.max() for variable, likelihoods in soft.items()}
        plan = self.plan(goal, targets, hard, scaled, 0)
        check_memory(plan.memory, self.memory_limit)
        log_leaves = load_log_leaves(self.model, plan, hard)
        return execute_plan(plan, load_leaves(plan, hard, scaled), self.memory_limit, log_leaves)

    def run(self, goal: Goal, evidence: Evidence, targets: Scope = ()) -> Execution:
        """Execute the goal's plan, or raise ImpossibleEvidenceError."""
        execution = self.run_unchecked(goal, evidence, targets)
        if not execution.is_possible:
            raise self.make_impossible_error(evidence)
        return execution

    def check_underflow(self, evidence: Evidence, method: str) -> None:
        """Raise if the evidence is so unlikely that underflow could matter. `method` names it, and the way on."""
        if self.run("likelihood", evidence).log_total < math.log(_MIN_EVIDENCE_PROBABILITY):
            raise BayesworkError(f"This evidence is too unlikely for {method}")

    def make_impossible_error(self, evidence: Evidence) -> ImpossibleEvidenceError:
        return evidence.make_impossible_error(self.model)

    def posterior(self, targets: Scope, evidence: Evidence) -> np.ndarray:
        """Return P(targets | evidence), with an axis for each target."""
        if self.model.decisions and (decided := [v for v in targets if v in self.model.sees and v in evidence.hard]):
            # As a target, a decision would get soft evidence, and so count as open. Its axis is added afterwards.
            axis = targets.index(decided[0])
            others = self.posterior(targets[:axis] + targets[axis + 1 :], evidence)
            point_mass = make_indicator(self.model.sizes[decided[0]], evidence.hard[decided[0]])
            return np.moveaxis(np.multiply.outer(point_mass, others), 0, axis)
        return self.run("posterior", evidence, targets).posterior()

    def marginals(self, evidence: Evidence) -> list[np.ndarray]:
        """Return every variable's posterior marginal."""
        marginals = self.run("marginals", evidence).marginals()
        for variable, code in evidence.hard.items():
            marginals[variable] = make_indicator(self.model.sizes[variable], code)
        return [marginals[variable] for variable in range(len(marginals))]

    @cached_property
    def factors(self) -> list[Factor]:
        """The factors whose product is proportional to the joint distribution."""
        return select_cpts(self.model, range(len(self.model.nodes)))

    @cached_property
    def _factor_graph(self) -> FactorGraph:
        return FactorGraph(self.factors, self.model.sizes, self.memory_limit)

    def tabulate_marginals(self, evidence: Evidence, method: str) -> pd.Series:
        """Return the exact or approximate marginals, by (variable, state)."""
        if (method := _MARGINAL_METHODS.match(method)) == "exact":
            marginals = np.concatenate(self.marginals(evidence))
        else:
            self.model.check_decided(self.model.decisions, evidence.hard)
            if self.model.log_cpts:
                self.check_underflow(evidence, f'the method {method}; use method="exact"')
            graph = self._factor_graph
            try:
                marginals = _APPROXIMATIONS[method](graph, graph.encode_evidence(*evidence), self.memory_limit)
            except ImpossibleEvidenceError:
                raise self.make_impossible_error(evidence) from None
        return pd.Series(marginals, self.model.state_index.view(), name="probability", copy=False)

    def probability(self, event: dict[int, int], evidence: Evidence) -> float:
        """Return P(event | evidence), where the event maps variables to codes."""
        if len(event) == 1:
            return float(self.posterior(tuple(event), evidence)[tuple(event.values())])
        if self.model.decisions:
            return self._apply_chain_rule(event, evidence)
        marginal = self.run("likelihood", evidence)
        if evidence.contradicts(event):
            return 0.0
        joint = self.run_unchecked("likelihood", evidence.with_event(event))
        if joint.semiring is marginal.semiring:
            return min(1.0, float(joint.semiring.decode(joint.semiring.divide(joint.total, marginal.total))))
        return min(1.0, math.exp(joint.log_total - marginal.log_total))

    def _apply_chain_rule(self, event: dict[int, int], evidence: Evidence) -> float:
        """Return P(event | evidence) more slowly, but allowing an open decision on which only the evidence depends."""
        probability = 1.0
        for variable, code in event.items():
            probability *= self.probability({variable: code}, evidence)
            if probability == 0:
                break
            evidence = evidence.with_event({variable: code})
        return probability

    def find_map_states(self, evidence: Evidence, variables: Name | Iterable[Name] | None) -> dict[Name, State]:
        """Return `most_likely` by names and states. By default, it covers every unobserved variable."""
        model = self.model
        unobserved = tuple(variable for variable in range(len(model.nodes)) if variable not in evidence.hard)
        codes = self.most_likely(unobserved if variables is None else model.positions(variables), evidence)
        return {model.names[variable]: model.nodes[variable].states[code] for variable, code in codes.items()}

    def most_likely(self, targets: Scope, evidence: Evidence) -> dict[int, int]:
        """Return the marginal MAP assignment: the targets' most probable joint codes, with the rest summed out."""
        unobserved = tuple([variable for variable in targets if variable not in evidence.hard])
        codes = self.run("map", evidence, unobserved).trace_back() | evidence.hard
        return {variable: int(codes[variable]) for variable in targets}


def query_pgmpy(engine: Engine, targets: Scope, evidence: Evidence) -> np.ndarray:
    """Return pgmpy's P(targets | evidence), or raise where pgmpy would miss impossible evidence or underflow."""
    engine.check_underflow(evidence, "pgmpy, which would underflow; use the default engine")
    engine.posterior(targets, evidence)  # raises if the query is too large, or depends on an open decision
    model = engine.model
    hard, soft = evidence.soften(model, targets)
    network = model.pgmpy.copy() if soft else model.pgmpy
    observed: dict[object, object] = {str(model.names[v]): model.nodes[v].states[code] for v, code in hard.items()}
    for variable, likelihoods in soft.items():
        # Virtual evidence is an observed child. Unlike the one that pgmpy adds, this has a name that cannot clash.
        name, child = str(model.names[variable]), ("soft evidence", variable)
        scaled = likelihoods / likelihoods.max()
        states = {name: model.nodes[variable].states, child: ["seen", "not"]}
        network.add_edge(name, child)
        network.add_cpds(make_cpd(np.stack([scaled, 1 - scaled], axis=-1), states))
        observed[child] = "seen"
    names = model.to_pgmpy_names(targets)
    factor = VariableElimination(network).query(names, observed, show_progress=False)
    return factor.values.transpose([factor.variables.index(name) for name in names])
