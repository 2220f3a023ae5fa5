"""Exact answers for one set of findings, from plans that are made once and kept."""

import math
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np

from bayeswork.evidence import Evidence, indicator
from bayeswork.inference.plan import Plan, Scope, check_memory
from bayeswork.inference.pruning import constraining, requisite
from bayeswork.inference.run import Run, load_leaves
from bayeswork.model import Model

DEFAULT_MEMORY_LIMIT = 2_000_000_000
_PLANS_KEPT = 256

Goal = Literal["posterior", "likelihood", "marginals", "best"]


def _make_plans(
    model: Model, goal: Goal, targets: Scope, observed: frozenset[int], weighted: frozenset[int], rows: bool
) -> list[Plan]:
    """The plan for a goal and, where pruning could hide impossible evidence, one that looks for it."""
    plan = partial(Plan, model, observed=observed, rows=rows)
    if goal == "posterior":
        needed = requisite(model, targets, observed, weighted)
        plans = [plan(needed, targets, weighted=weighted & needed)]
        constraints = constraining(model, (observed | weighted) - needed, observed)
        if constraints or weighted - needed:
            plans.append(plan(constraints, weighted=weighted - needed))
        return plans
    tables = range(len(model.nodes)) if goal == "marginals" else model.ancestors([*targets, *observed, *weighted])
    return [plan(tables, weighted=weighted, last=targets)]


class Engine:
    """A model, its plans and its memory limit in bytes. A run changes none of them, so threads can share it."""

    def __init__(self, model: Model, memory_limit: float = DEFAULT_MEMORY_LIMIT):
        self.model, self.memory_limit = model, memory_limit
        self.plans = lru_cache(maxsize=_PLANS_KEPT)(partial(_make_plans, model))

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.model, self.memory_limit)

    def attempt(self, goal: Goal, evidence: Evidence, targets: Scope = ()) -> list[Run]:
        """Run the goal's plans, whether or not the evidence is possible."""
        tables, codes = self.model.tables, evidence.hard
        weights = {variable: likelihoods / likelihoods.max() for variable, likelihoods in evidence.soft.items()}
        runs = []
        for plan in self.plans(goal, targets, frozenset(codes), frozenset(weights), False):
            check_memory(plan.memory, self.memory_limit)
            runs.append(Run.safely(plan, load_leaves(plan, tables, codes, weights), self.memory_limit))
        return runs

    def run(self, goal: Goal, evidence: Evidence, targets: Scope = ()) -> Run:
        """The run that answers the goal, or an error if the evidence is impossible."""
        runs = self.attempt(goal, evidence.softened(self.model, targets), targets)
        for run in runs:
            if not run.possible:
                raise evidence.impossible(self.model)
        return runs[0]

    def posterior(self, targets: Scope, evidence: Evidence) -> np.ndarray:
        """The targets' joint distribution, with an axis for each."""
        return self.run("posterior", evidence, targets).posterior()

    def marginals(self, evidence: Evidence) -> list[np.ndarray]:
        """Each variable's distribution."""
        run = self.run("marginals", evidence)
        holders = run.plan.smallest_holder
        beliefs = dict(zip(holders, run.beliefs([(slot, (v,)) for v, slot in holders.items()]), strict=True))
        for variable, code in evidence.hard.items():
            beliefs[variable] = indicator(self.model.sizes[variable], code)
        return [beliefs[variable] for variable in range(len(beliefs))]

    def probability(self, event: dict[int, int], evidence: Evidence) -> float:
        """The probability that each variable of the event has its code."""
        if len(event) == 1:
            return float(self.posterior(tuple(event), evidence)[tuple(event.values())])
        given = self.run("likelihood", evidence)
        if evidence.contradicts(event):
            return 0.0
        [both] = self.attempt("likelihood", evidence.adding(event))
        if both.arithmetic is given.arithmetic:
            return min(1.0, float(both.arithmetic.decode(both.arithmetic.divide(both.total, given.total))))
        return min(1.0, math.exp(both.log_total - given.log_total))

    def most_likely(self, targets: Scope, evidence: Evidence) -> dict[int, int]:
        """The targets' most probable codes together, with all other variables summed out."""
        unobserved = tuple([variable for variable in targets if variable not in evidence.hard])
        codes = self.run("best", evidence, unobserved).best() | evidence.hard
        return {variable: int(codes[variable]) for variable in targets}
