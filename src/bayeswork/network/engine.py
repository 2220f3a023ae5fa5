"""Which tables a question needs.

Exact answers for one set of findings, from plans that are made once and kept.
"""

import math
from collections.abc import Iterable, Set
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np

from bayeswork.core.codes import indicator
from bayeswork.core.errors import TooLargeError
from bayeswork.inference.elimination import Factor, Plan, Scope, check_memory, folded
from bayeswork.inference.execution import Run, load_leaves
from bayeswork.inference.ordering import elimination_order
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model


def requisite(model: Model, targets: Iterable[int], observed: Set[int], weighted: Set[int]) -> set[int]:
    """The variables whose tables bear on the targets.

    The table of a variable that is no ancestor of a target or a finding sums to 1. Of the others,
    those that share no unobserved variable with the targets' only scale the answer.
    """
    waiting = list(targets)
    reached = set(waiting)
    ancestors = model.ancestors([*waiting, *observed, *weighted])
    needed = set()
    for variable in waiting:
        for owner in (variable, *model.children[variable]):
            if owner in ancestors and owner not in needed:
                needed.add(owner)
                for member in model.families[owner]:
                    if member not in reached and member not in observed:
                        reached.add(member)
                        waiting.append(member)
    return needed


class Constraints:
    """Finds the tables that could rule some findings out. Only a table with a zero can."""

    def __init__(self, model: Model):
        self._model = model
        self._places = {variable: place for place, variable in enumerate(model.order)}
        self._allows_all = lru_cache(maxsize=4096)(self._can_allow_all)

    def behind(self, findings: Iterable[int], observed: Set[int], weighted: Set[int]) -> set[int]:
        """The variables of those tables, where `findings` are some of the observed and weighted ones."""
        parents, with_zeros = self._model.parents, self._model.with_zeros
        waiting = [variable for variable in findings if variable in with_zeros]
        found = set(waiting)
        seen, tied = set[int](), {*observed, *weighted}  # a tied parent answers to more than one child
        for variable in waiting:
            for parent in parents[variable]:
                (tied if parent in seen else seen).add(parent)
                if parent in with_zeros and parent not in found and parent not in observed:
                    found.add(parent)
                    waiting.append(parent)
        for variable in sorted(found, key=self._places.__getitem__):
            free = [axis for axis, parent in enumerate(parents[variable]) if parent not in tied and parent not in found]
            if free and self._allows_all(variable, tuple(free)):
                found.remove(variable)
        return found

    def _can_allow_all(self, variable: int, free: tuple[int, ...]) -> bool:
        """Whether, for any states of the rest of the family, the parents on the free axes can avoid a zero."""
        return bool(self._model.tables[variable].any(axis=free).all())


DEFAULT_MEMORY_LIMIT = 2_000_000_000
_PLANS_KEPT = 128
_USES_BEFORE_FOLDING = 5
# A plan that needs more than either is worth a search of its own.
_SHARE_OF_LIMIT, _BYTES_PER_FACTOR = 0.1, 300_000

Goal = Literal["posterior", "likelihood", "marginals", "best"]


def factors_of(model: Model, variables: Iterable[int]) -> list[Factor]:
    """The variables' tables, in the model's order."""
    families, tables = model.families, model.tables
    return [Factor(families[variable], tables[variable]) for variable in sorted(variables)]


class Planner:
    """Chooses the factors that a question about a model needs, and plans over them."""

    def __init__(self, model: Model):
        self._model = model

    @cached_property
    def _factors(self) -> list[Factor]:
        return factors_of(self._model, range(len(self._model.nodes)))

    @cached_property
    def _constraints(self) -> Constraints:
        return Constraints(self._model)

    @cached_property
    def _ranks(self) -> list[int] | None:
        """Each variable's place in one order for the whole network, which spares most questions a search."""
        order = elimination_order(self._model.families, self._model.sizes, [range(len(self._model.nodes))], repeats=0)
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
        """A plan whose total is 0 exactly when the evidence is impossible."""
        if goal == "posterior":
            factors, weighted = self._for_posterior(targets, observed, weighted)
        else:
            factors = self._for_total(goal, targets, observed, weighted)
        keep, last = (targets, ()) if goal == "posterior" else ((), targets)
        sizes = self._model.sizes
        if not (rows or last) and self._ranks:
            # The usual order can be far from the best, so it serves only where little is at stake.
            with suppress(TooLargeError):
                plan = Plan(factors, sizes, keep, observed, weighted, ranks=self._ranks)
                if plan.memory <= min(_SHARE_OF_LIMIT * memory_limit, _BYTES_PER_FACTOR * plan.n_leaves):
                    return plan
        return Plan(factors, sizes, keep, observed, weighted, rows=rows, last=last)

    def _for_total(
        self, goal: Goal, targets: Scope, observed: frozenset[int], weighted: frozenset[int]
    ) -> list[Factor]:
        """The factors whose product, summed, is the probability of the findings."""
        model = self._model
        everything = set(range(len(model.nodes)))
        tables = everything if goal == "marginals" else model.ancestors([*targets, *observed, *weighted])
        model.require_decided(tables, observed)
        if goal == "likelihood":  # an option is taken, not drawn
            tables.difference_update(model.decisions)
        return list(map(self._factors.__getitem__, sorted(tables)))

    def _for_posterior(
        self, targets: Scope, observed: frozenset[int], weighted: frozenset[int]
    ) -> tuple[list[Factor], frozenset[int]]:
        """The factors that bear on the targets or could rule the findings out, and the weights that go with them."""
        model = self._model
        needed = requisite(model, targets, observed, weighted)
        model.require_decided(needed, observed)
        uniform = []
        if constraints := self._constraints.behind((observed | weighted) - needed, observed, weighted):
            # To tell possible from impossible, a uniform table serves as well as any other without zeros.
            free = {parent for variable in constraints for parent in model.parents[variable]} - constraints - observed
            uniform = [Factor((v,), np.full(model.sizes[v], 1 / model.sizes[v])) for v in sorted(free)]
            needed |= constraints
            weighted &= needed | free
        else:
            weighted &= needed
        return [*map(self._factors.__getitem__, sorted(needed)), *uniform], weighted


class _Kept:
    """A plan in the cache, and how often it has been asked for."""

    def __init__(self, plan: Plan):
        self.plan, self.uses = plan, 0


class Engine:
    """A model, its plans and its memory limit in bytes. Runs leave plans unchanged, so threads can share it."""

    def __init__(self, model: Model, memory_limit: float = DEFAULT_MEMORY_LIMIT):
        self.model, self.memory_limit = model, memory_limit
        planner = Planner(model)
        self._kept = lru_cache(maxsize=_PLANS_KEPT)(lambda *question: _Kept(planner.plan(*question)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.model, self.memory_limit)

    def plan(self, goal: Goal, targets: Scope, observed: Iterable[int], weighted: Iterable[int], rows: int) -> Plan:
        kept = self._kept(goal, targets, frozenset(observed), frozenset(weighted), rows, self.memory_limit)
        kept.uses += 1
        if kept.uses == _USES_BEFORE_FOLDING and goal == "posterior":
            kept.plan = folded(kept.plan, self.memory_limit)
        return kept.plan

    def attempt(self, goal: Goal, evidence: Evidence, targets: Scope = ()) -> Run:
        """Run the goal's plan, whether or not the evidence is possible."""
        codes, soft = evidence.softened(self.model, targets)
        weights = {variable: likelihoods / likelihoods.max() for variable, likelihoods in soft.items()}
        plan = self.plan(goal, targets, codes, weights, 0)
        check_memory(plan.memory, self.memory_limit)
        return Run.safely(plan, load_leaves(plan, codes, weights), self.memory_limit)

    def run(self, goal: Goal, evidence: Evidence, targets: Scope = ()) -> Run:
        """The run that answers the goal, or an error if the evidence is impossible."""
        run = self.attempt(goal, evidence, targets)
        if not run.possible:
            raise evidence.impossible(self.model)
        return run

    def posterior(self, targets: Scope, evidence: Evidence) -> np.ndarray:
        """The targets' joint distribution, with an axis for each."""
        if self.model.decisions and (taken := [v for v in targets if v in self.model.sees and v in evidence.hard]):
            place = targets.index(taken[0])
            others = self.posterior(targets[:place] + targets[place + 1 :], evidence)
            certain = indicator(self.model.sizes[taken[0]], evidence.hard[taken[0]])
            return np.moveaxis(np.multiply.outer(certain, others), 0, place)
        return self.run("posterior", evidence, targets).posterior()

    def marginals(self, evidence: Evidence) -> list[np.ndarray]:
        """Each variable's distribution."""
        run = self.run("marginals", evidence)
        beliefs = run.marginals()
        for variable, code in evidence.hard.items():
            beliefs[variable] = indicator(self.model.sizes[variable], code)
        return [beliefs[variable] for variable in range(len(beliefs))]

    def probability(self, event: dict[int, int], evidence: Evidence) -> float:
        """The probability that each variable of the event has its code."""
        if len(event) == 1:
            return float(self.posterior(tuple(event), evidence)[tuple(event.values())])
        if self.model.decisions:
            return self._probability_by_chain_rule(event, evidence)
        given = self.run("likelihood", evidence)
        if evidence.contradicts(event):
            return 0.0
        both = self.attempt("likelihood", evidence.adding(event))
        if both.arithmetic is given.arithmetic:
            return min(1.0, float(both.arithmetic.decode(both.arithmetic.divide(both.total, given.total))))
        return min(1.0, math.exp(both.log_total - given.log_total))

    def _probability_by_chain_rule(self, event: dict[int, int], evidence: Evidence) -> float:
        """Slower, but it needs no open decision on which only the evidence depends."""
        probability = 1.0
        for variable, code in event.items():
            probability *= self.probability({variable: code}, evidence)
            if probability == 0:
                break
            evidence = evidence.adding({variable: code})
        return probability

    def most_likely(self, targets: Scope, evidence: Evidence) -> dict[int, int]:
        """The targets' most probable codes together, with all other variables summed out."""
        unobserved = tuple([variable for variable in targets if variable not in evidence.hard])
        codes = self.run("best", evidence, unobserved).best() | evidence.hard
        return {variable: int(codes[variable]) for variable in targets}
