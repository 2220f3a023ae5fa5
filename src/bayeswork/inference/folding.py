"""Doing in advance, for a posterior that is asked again and again, the steps that a lookup can replace."""

import numpy as np

from bayeswork.inference.arithmetic import FLOATS
from bayeswork.inference.plan import ROW, Factor, Plan, Scope, subscripts

_MOST_ENTRIES = 2**14  # in a table that is kept
_MOST_ENTRIES_IN_ALL = 2**17
_MOST_ENTRIES_ON_THE_WAY = 2**19
_MOST_AXES = 24
_SMALLEST_SAFE = 1e-150  # two entries above this multiply without underflow


def folded(plan: Plan, memory_limit: float) -> Plan:
    """A plan with the same posterior, in which small parts are tables over the observed values that they use.

    It is the plan itself unless both fit in memory, so that asking again never changes what is refused.
    """
    if plan.memory > memory_limit:
        return plan
    shorter = _with_lookups(plan)
    return shorter if max(shorter.memory, shorter.joined_memory) <= memory_limit else plan


def _with_lookups(plan: Plan) -> Plan:
    if not plan.rows:  # its steps may each take many factors, and pairs fold further
        factors = list(map(Factor, plan.families, plan.tables))
        plan = Plan(factors, plan.sizes[:-1], plan.keep, plan.observed, plan.weighted, pairwise=True)
    families = _families(plan)
    tables = dict(enumerate(plan.tables))
    for slot in _worth_running(plan, families):
        inputs = plan.steps[slot - plan.n_leaves].inputs
        if all(source in tables and _is_safe(tables[source]) for source in inputs):
            letters = subscripts(tuple(families[source] for source in inputs), families[slot])
            tables[slot] = FLOATS.contract(letters, *map(tables.pop, inputs))
    # A factor over observed variables alone only scales the answer, unless it can be 0.
    constants = [
        Factor(families[slot], np.asarray(table, order="C"))
        for slot, table in tables.items()
        if not (plan.observed.issuperset(families[slot]) and table.all())
    ]
    return Plan(constants, plan.sizes[:-1], plan.keep, plan.observed, plan.weighted, rows=plan.rows)


def _families(plan: Plan) -> dict[int, Scope]:
    """The axes of each slot that can be computed for all observed values at once."""
    families = dict(enumerate(plan.families[: len(plan.tables)]))
    for slot, step in enumerate(plan.steps, plan.n_leaves):
        if all(source in families for source in step.inputs):
            observed = plan.observed.intersection(member for source in step.inputs for member in families[source])
            # Observed axes come first, so that a lookup gives one block of memory.
            family = (*sorted(observed), *(member for member in plan.scopes[slot] if member != ROW))
            if len(family + step.summed) <= _MOST_AXES and plan.size(family) <= _MOST_ENTRIES_ON_THE_WAY:
                families[slot] = family
    return families


def _worth_running(plan: Plan, families: dict[int, Scope]) -> list[int]:
    """The slots of the last small results, and of all the steps that lead to them."""
    chosen: set[int] = set()
    room = _MOST_ENTRIES_IN_ALL
    for slot in reversed(range(plan.n_leaves, len(plan.scopes))):
        if slot not in chosen and slot in families and plan.size(families[slot]) <= min(room, _MOST_ENTRIES):
            chosen.add(slot)
            room -= plan.size(families[slot])
        if slot in chosen:
            chosen.update(plan.steps[slot - plan.n_leaves].inputs)
    return sorted(slot for slot in chosen if slot >= plan.n_leaves)


def _is_safe(table: np.ndarray) -> bool:
    return not ((table > 0) & (table < _SMALLEST_SAFE)).any()
