"""Filling in the blanks that cannot bear on a row's answer, so that plans need no axis for them.

In a row with most variables observed, the blanks fall into small groups that observed cells cut off from each
other. A group away from the targets matters only in that it might make the row impossible. If a guess at its
states shows that it does not, the guess can stand in for it, and the row's answer stays exactly the same.

Running plans over a table of cases, a batch of rows at a time.

Answers for each row of a table of cases.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.codes import BLANK, Columns, code_type
from bayeswork.core.errors import ImpossibleEvidenceError, TooLargeError
from bayeswork.inference.elimination import ROW, Plan, Scope, check_memory, folded
from bayeswork.inference.execution import Run, add_by_observed, load_leaves
from bayeswork.inference.semirings import FLOATS, logarithm
from bayeswork.network.engine import Engine, Goal, factors_of
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model

_SWEEPS = 2
_LEAST_SHARE_OF_VARIABLES = 0.75  # with fewer columns, nearly all blanks are joined to the targets
_FEWEST_VARIABLES = 100  # a smaller network's plans cost less than the guess


def without_far_blanks(model: Model, columns: Columns, targets: Scope) -> Columns:
    """Columns that give every row the same posterior, or impossibility, with fewer blanks."""
    if len(columns) < max(_FEWEST_VARIABLES, _LEAST_SHARE_OF_VARIABLES * len(model.nodes)):
        return columns
    if any(column.ndim > 1 for column in columns.values()):  # likelihoods, which cut nothing off
        return columns
    guess = np.full((len(model.nodes), len(next(iter(columns.values())))), BLANK, code_type(max(model.sizes)))
    for variable, codes in columns.items():
        guess[variable] = codes
    blank = guess == BLANK  # like the guess, by variable and row
    _guess_states(model, guess, blank)
    near = np.zeros_like(blank)
    near[list(targets)] = True
    for family, table in zip(model.families, model.tables, strict=True):
        near[list(family)] |= table[tuple(guess[list(family)])] == 0
    near = _spread(model, near & blank, blank)
    return {variable: np.where(near[variable], BLANK, guess[variable]) for variable in columns}


def _guess_states(model: Model, guess: np.ndarray, blank: np.ndarray) -> None:
    """Fill each blank from its parents, then move it, children first, to the state that its neighbours favour."""
    for variable in model.order:
        rows = np.flatnonzero(blank[variable])
        parents = tuple(guess[parent, rows] for parent in model.parents[variable])
        guess[variable, rows] = model.tables[variable].argmax(axis=-1)[parents]
    logs = [np.log(table + 1e-30) for table in model.tables]
    for variable in reversed(model.order * _SWEEPS):
        rows = np.flatnonzero(blank[variable])
        scores = np.zeros((len(rows), model.sizes[variable]))
        for owner in (variable, *model.children[variable]):
            family = model.families[owner]
            others = tuple(guess[member, rows] for member in family if member != variable)
            # Children count double, so that a conflict moves up to a parent that may be free to end it.
            scores += (1 if owner == variable else 2) * np.moveaxis(logs[owner], family.index(variable), -1)[others]
        guess[variable, rows] = scores.argmax(axis=1)


def _spread(model: Model, near: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """The marked blanks, and all that a chain of shared tables joins to them."""
    waiting = {owner for owner, family in enumerate(model.families) if near[list(family)].any()}
    while waiting:
        family = list(model.families[waiting.pop()])
        joined = near[family].any(axis=0) & blank[family] & ~near[family]
        near[family] |= joined
        for member in np.compress(joined.any(axis=1), family):
            waiting.update([member, *model.children[member]])
    return near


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


_ALWAYS_CHEAP, _NEVER_CHEAP = 100_000, 1_000_000  # table entries for one row


def posteriors(engine: Engine, columns: Columns, index: pd.Index, targets: Scope) -> pd.DataFrame:
    """The targets' distribution for each row of codes."""
    width = engine.model.size(targets)
    if len(targets) > 1:
        check_memory(8 * width * max(1, len(index)), engine.memory_limit)
    result = np.empty((width, len(index)))
    for rows, _, run in run_batches(engine, "posterior", columns, index, targets):
        result[:, rows] = run.posterior().reshape(width, -1)
    return pd.DataFrame(result.T, index=index, columns=engine.model.index(targets), copy=False)


def log_likelihoods(engine: Engine, columns: Columns, index: pd.Index) -> np.ndarray:
    """The natural logarithm of the probability of each row of codes."""
    result = np.empty(len(index))
    for rows, _, run in run_batches(engine, "likelihood", columns, index):
        result[rows] = run.log_total
    return result


def best_codes(engine: Engine, columns: Columns, index: pd.Index) -> Columns:
    """The columns that have blanks, with each row's blanks at their most probable states."""
    best = {variable: codes.copy() for variable, codes in columns.items() if (codes == BLANK).any()}
    if _can_maximise_together(engine, tuple(sorted(columns.keys() - engine.model.sees.keys()))):
        for rows, _, run in run_batches(engine, "best", columns, index, tuple(best)):
            for variable, codes in run.best().items():
                best[variable][rows] = codes
        return best
    log_likelihoods(engine, columns, index)  # names an impossible row by its own cells
    for variable in filter(best.__contains__, engine.model.order):
        rows = np.flatnonzero(best[variable] == BLANK)
        others = {other: codes[rows] for other, codes in (columns | best).items() if other != variable}
        best[variable][rows] = posteriors(engine, others, index[rows], (variable,)).to_numpy().argmax(axis=1)
    return best


def _can_maximise_together(engine: Engine, variables: Scope) -> bool:
    """Whether that costs no more than a column at a time. Variables with no column can make it exponential.

    It is judged for a row of nothing but blanks, so that no row's answer depends on the other rows.
    """
    model = engine.model
    ancestors = model.ancestors(variables).difference(model.decisions)
    if len(ancestors) == len(variables):
        return True
    try:
        together, for_one = (
            sum(Plan(factors_of(model, ancestors), model.sizes, (), model.sees.keys(), last=last).products)
            for last in (variables, ())
        )
    except TooLargeError:
        return False
    return together <= max(_ALWAYS_CHEAP, min(len(variables) * for_one, _NEVER_CHEAP))


def expected_counts(
    engine: Engine, columns: Columns, tables: Sequence[np.ndarray], weights: np.ndarray, index: pd.Index | None = None
) -> tuple[list[np.ndarray], float]:
    """Each table's expected counts under `tables`, and the log-likelihood, for rows that occur `weights` times."""
    counts = [np.zeros(table.shape) for table in tables]
    total, index = 0.0, pd.RangeIndex(len(weights)) if index is None else index
    for rows, codes, run in run_batches(engine, "marginals", columns, index, (), tables):
        total += float(weights[rows] @ run.log_total)
        beliefs = run.beliefs(list(enumerate(run.plan.scopes[: len(tables)])), logarithm(weights[rows]))
        for variable, belief in enumerate(beliefs):
            if ROW in run.plan.scopes[variable]:
                add_by_observed(counts[variable], engine.model.families[variable], codes, belief)
            else:
                counts[variable] += belief
    return counts, total
