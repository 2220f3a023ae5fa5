"""Running plans over a table of cases, a batch of rows at a time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.inference.arithmetic import FLOATS
from bayeswork.inference.engine import Engine, Goal
from bayeswork.inference.far_blanks import without_far_blanks
from bayeswork.inference.folding import folded
from bayeswork.inference.plan import ROW, Plan, Scope, check_memory
from bayeswork.inference.run import Run, load_leaves
from bayeswork.model.errors import ImpossibleEvidenceError, TooLargeError
from bayeswork.model.evidence import BLANK, Columns, Evidence

_BATCH_BYTES = 32_000_000
_MOST_ROWS = 8192
# Table entries that NumPy gets through while one step is planned and started.
_ENTRIES_PER_STEP = 100_000


class Batch(NamedTuple):
    rows: np.ndarray
    codes: Columns  # of the variables that were indexed out
    run: Run


def run_batches(
    engine: Engine,
    goal: Goal,
    columns: Columns,
    index: pd.Index,
    targets: Scope = (),
    tables: Sequence[np.ndarray] | None = None,
) -> Iterator[Batch]:
    """Run the goal for every row, under the model's tables or others. `index` names an impossible row.

    A column holds a code per row or, with two axes, a likelihood per state and row.
    """
    typed = columns
    if goal == "posterior":
        columns = without_far_blanks(engine.model, typed, targets)
    for group, plan in _groups(engine, goal, columns, len(index), targets):
        room = min(_BATCH_BYTES, engine.memory_limit)
        batches = _in_batches(group, room // _bytes_per_row(plan))
        if goal == "posterior" and len(batches) > 1:
            plan = folded(plan, engine.memory_limit)
        while batches:
            rows = batches.pop()
            codes = {variable: columns[variable].take(rows) for variable in plan.observed}
            weights = {v: _weights(columns[v].take(rows, axis=-1), plan.sizes[v]) for v in plan.weighted}
            leaves = load_leaves(plan, codes, weights, len(rows), tables)
            if len(rows) == 1 or len(rows) * plan.joined_memory <= room:
                run = Run.safely(plan, leaves, engine.memory_limit)
            elif not (run := Run(plan, leaves, FLOATS)).is_sound:
                batches += _in_batches(rows, room // plan.joined_memory)  # logarithms need more room for each row
                continue
            if not run.possible:
                raise _impossible(engine, typed, index, rows[np.argmin(run.total)])
            yield Batch(rows, codes, run)


def _in_batches(rows: np.ndarray, most: float) -> list[np.ndarray]:
    """Even batches, to be taken from the end."""
    return np.array_split(rows, -(-len(rows) // int(np.clip(most, 1, _MOST_ROWS))))[::-1]


def _weights(column: np.ndarray, size: int) -> np.ndarray:
    if column.ndim == 2:
        return column
    return ((column == np.arange(size, dtype=column.dtype)[:, None]) | (column == BLANK)).astype(float)


def _bytes_per_row(plan: Plan) -> int:
    entries = sum(size for size, scope in zip(plan.entries, plan.scopes, strict=True) if ROW in scope)
    return 8 * entries + (plan.joined_memory if plan.last else 0)


def _groups(
    engine: Engine, goal: Goal, columns: Columns, n_rows: int, targets: Scope
) -> Iterator[tuple[np.ndarray, Plan]]:
    """Groups of rows that share a plan.

    A column with some blanks costs its variable an axis in every factor, while a full one is indexed out
    and an empty one may be pruned. So a group is split on a column's blanks while that repays the planning.
    """
    coded = [variable for variable, column in columns.items() if column.ndim == 1]
    soft = columns.keys() - coded
    waiting = [(np.arange(n_rows), frozenset[int](), coded)] if n_rows else []
    while waiting:
        rows, observed, undecided = waiting.pop()
        blanks = {variable: columns[variable].take(rows) == BLANK for variable in undecided}
        counts = {variable: np.count_nonzero(blank) for variable, blank in blanks.items()}
        observed |= {variable for variable, count in counts.items() if count == 0}
        mixed = [variable for variable, count in counts.items() if 0 < count < len(rows)]
        unobserved = tuple([variable for variable in targets if variable not in observed])
        try:
            plan = engine.plan(goal, unobserved, observed, [*mixed, *soft], 2 ** (len(rows).bit_length() - 1))
        except TooLargeError:
            if not mixed:
                raise
            column = max(mixed, key=counts.__getitem__)
        else:
            needed = max(plan.memory, _bytes_per_row(plan))
            column, saving = _best_split(plan, mixed)
            repays = saving * len(rows) > _ENTRIES_PER_STEP * len(plan.scopes)
            if not mixed or (not repays and needed <= engine.memory_limit):
                check_memory(needed, engine.memory_limit)
                yield rows, plan
                continue
        # Blanks come first: if any rows are to be refused, it will be those.
        waiting += [(rows[~blanks[column]], observed, mixed), (rows[blanks[column]], observed, mixed)]


def _best_split(plan: Plan, mixed: list[int]) -> tuple[int, float]:
    """The column that saves most work per row by being indexed out, and how much."""
    savings = Counter[int]()
    for step, scope, work in zip(plan.steps, plan.scopes[plan.n_leaves :], plan.products, strict=True):
        if ROW in scope:
            for variable in scope[:-1] + step.summed:
                savings[variable] += work - work // plan.sizes[variable]
    column = max(mixed, key=savings.__getitem__, default=ROW)
    return column, savings[column]


def _impossible(engine: Engine, columns: Columns, index: pd.Index, row: int) -> ImpossibleEvidenceError:
    """Name the first cell of the row that the cells before it rule out."""
    cells = [(variable, int(column[row])) for variable, column in columns.items() if column[row] != BLANK]

    def ruled_out(last: int) -> bool:
        return not engine.attempt("likelihood", Evidence(dict(cells[: last + 1]), {})).possible

    variable, code = cells[bisect_left(range(len(cells) - 1), True, key=ruled_out)]
    node = engine.model.nodes[variable]
    return ImpossibleEvidenceError(
        f"Row {index[row]}, column {node.name}: {node.states[code]!r} has probability 0 given the rest of the row"
    )
