"""Batch inference: variable elimination vectorised over the rows of a data set.

Rows are grouped by their missing values, and each group shares an elimination plan with a batch axis. Where such plans
would be wide, each pattern of missing values gets its own. A column holds a code for each row or, for soft evidence,
likelihoods of shape (states, rows). `index` labels the rows.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, CodedColumns, choose_code_dtype
from bayeswork.core.errors import ImpossibleEvidenceError, TooLargeError
from bayeswork.inference.elimination import BATCH_AXIS, Plan, Scope, check_memory
from bayeswork.inference.execution import Execution, accumulate_counts, execute_plan, index_observed, load_leaves
from bayeswork.inference.semirings import FLOATS, logarithm
from bayeswork.network.engine import Engine, Goal, find_requisite, load_log_leaves, select_cpts
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model

PlanMaker = Callable[[frozenset[int], list[int], int], Plan]

_MAX_BATCH_BYTES, _MAX_BATCH_ROWS = 32_000_000, 8192  # larger batches save calls, and cost memory
_STEP_OVERHEAD = 100_000  # the entries that NumPy could process in the time that it takes to plan and start a step
# These trade planning for each row against the work of a plan that rows share.
_SHARED_ENTRIES_PER_CPT = 10_000  # sum-product over these takes as long as planning for one CPT
_SHARED_ENTRIES_PER_ROW = 300_000  # over the number of CPTs: more rows repay more of the splits that narrow a plan
_MAX_PRODUCT_SLOWDOWN = 20  # it builds each product in full
_MAX_ENTRIES_PER_CPT_ALONE = 500  # a row that costs more by itself is better off in a batch, with a better order
_MIN_ROWS_TO_BATCH = 10  # with the same missing values
_MAX_MAP_ENTRIES = 2_000_000  # for a row with hidden variables: more takes longer, and leaves fewer rows to be greedy
# For filling in irrelevant missing values:
_MIN_COLUMNS_TO_FILL = 100  # a smaller network's plans cost less than the filling
_MIN_COVERAGE_TO_FILL = 0.75  # with columns for fewer of the variables, nearly every missing value is relevant
_ICM_SWEEPS = 2  # more take longer, and leave fewer guesses with probability 0


def compute_posteriors(engine: Engine, columns: CodedColumns, index: pd.Index, targets: Scope) -> pd.DataFrame:
    """Return the targets' joint posterior for each row."""
    n_states = engine.model.size(targets)
    if len(targets) > 1:
        check_memory(8 * n_states * max(1, len(index)), engine.memory_limit)
    result = np.empty((n_states, len(index)))
    for rows, _, execution in _run_batches(engine, "posterior", columns, index, targets):
        result[:, rows] = execution.posterior().reshape(n_states, *rows.shape)
    return pd.DataFrame(result.T, index=index, columns=engine.model.make_index(targets), copy=False)


def compute_log_likelihoods(engine: Engine, columns: CodedColumns, index: pd.Index) -> np.ndarray:
    """Return the natural logarithm of each row's probability."""
    result = np.empty(len(index))
    for rows, _, execution in _run_batches(engine, "likelihood", columns, index):
        result[rows] = execution.log_total
    return result


def compute_expected_counts(
    engine: Engine,
    columns: CodedColumns,
    cpts: Sequence[np.ndarray],
    weights: np.ndarray,
    index: pd.Index | None = None,
) -> tuple[list[np.ndarray], float]:
    """Return the E-step's expected counts and log-likelihood under `cpts`, for rows that occur `weights` times."""
    counts = [np.zeros(cpt.shape) for cpt in cpts]
    log_likelihood, index = 0.0, pd.RangeIndex(len(weights)) if index is None else index
    for rows, codes, execution in _run_batches(engine, "marginals", columns, index, (), cpts):
        log_likelihood += float(np.dot(weights[rows], execution.log_total))
        add_expected_counts(counts, execution, codes, weights[rows])
    return counts, log_likelihood


def add_expected_counts(
    counts: Sequence[np.ndarray], execution: Execution, codes: CodedColumns, weights: np.ndarray
) -> None:
    """Add one batch's expected counts to `counts`, which has a table for each of the plan's first factors."""
    scopes = execution.plan.scopes[: len(counts)]
    for slot, belief in enumerate(execution.beliefs(list(enumerate(scopes)), logarithm(weights))):
        if BATCH_AXIS in scopes[slot]:
            accumulate_counts(counts[slot], execution.plan.families[slot], codes, belief)
        else:
            counts[slot][index_observed(execution.plan.families[slot], codes)] += belief


def impute_codes(engine: Engine, columns: CodedColumns, index: pd.Index) -> CodedColumns:
    """Return the incomplete columns, filled with each row's marginal MAP states.

    A plan for all rows treats every incomplete column as unobserved. Where that makes it wide, each pattern of missing
    values gets its own plan. A row is filled greedily only if hidden variables make even that plan too costly.
    """
    model = engine.model
    filled = {variable: codes.copy() for variable, codes in columns.items() if (codes == MISSING).any()}
    ancestors = model.ancestors(columns)
    max_cost = min(_limit_shared_cost(len(ancestors), len(index)) / _MAX_PRODUCT_SLOWDOWN, _MAX_MAP_ENTRIES)
    if not filled or engine.is_cheap(ancestors, columns.keys() - filled.keys(), filled.keys(), max_cost):
        with suppress(TooLargeError):
            _impute_batch(engine, columns, index, np.arange(len(index)), filled)
            return filled
    too_costly: list[int] = []
    for rows, observed in _find_patterns(columns):
        targets = columns.keys() - observed
        requisite = find_requisite(model, targets, observed, set())
        model.check_decided(requisite, observed)
        if requisite - columns.keys() and not engine.is_cheap(requisite, observed, targets, _MAX_MAP_ENTRIES):
            too_costly.extend(rows)
        elif len(rows) >= _MIN_ROWS_TO_BATCH:
            _impute_batch(engine, columns, index, rows, filled)
        else:
            plan = Plan(select_cpts(model, requisite), model.sizes, (), observed, maximised=tuple(targets))
            _impute_singly(engine, plan, columns, rows, filled)
    _impute_greedily(engine, columns, index, np.array(too_costly, int), filled)
    for _ in _run_batches(engine, "likelihood", columns | filled, index, given=columns):
        pass  # this raises for an impossible row, which a plan on the requisite CPTs alone can miss
    return filled


def _impute_batch(
    engine: Engine, columns: CodedColumns, index: pd.Index, rows: np.ndarray, filled: CodedColumns
) -> None:
    part = {variable: codes[rows] for variable, codes in columns.items()}
    for batch, _, execution in _run_batches(engine, "map", part, index[rows], tuple(filled)):
        for variable, codes in execution.trace_back().items():
            filled[variable][rows[batch]] = codes


def _impute_singly(engine: Engine, plan: Plan, columns: CodedColumns, rows: np.ndarray, filled: CodedColumns) -> None:
    check_memory(plan.memory, engine.memory_limit)
    for row in rows:
        codes = {variable: columns[variable].item(row) for variable in plan.observed}
        leaves, log_leaves = load_leaves(plan, codes, {}), load_log_leaves(engine.model, plan, codes)
        for variable, code in execute_plan(plan, leaves, engine.memory_limit, log_leaves).trace_back().items():
            filled[variable][row] = code


def _impute_greedily(
    engine: Engine, columns: CodedColumns, index: pd.Index, rows: np.ndarray, filled: CodedColumns
) -> None:
    """Fill a column at a time, parents first, with its mode given the values that are known or filled so far."""
    # This comes first so that an error names only values that the row was given.
    compute_log_likelihoods(engine, {variable: codes[rows] for variable, codes in columns.items()}, index[rows])
    for variable in filter(filled.__contains__, engine.model.order):
        if len(part := rows[filled[variable][rows] == MISSING]):
            others = {other: codes[part] for other, codes in (columns | filled).items() if other != variable}
            posteriors = compute_posteriors(engine, others, index[part], (variable,))
            filled[variable][part] = posteriors.to_numpy().argmax(axis=1)


def _run_batches(
    engine: Engine,
    goal: Goal,
    columns: CodedColumns,
    index: pd.Index,
    targets: Scope = (),
    cpts: Sequence[np.ndarray] | None = None,
    given: CodedColumns | None = None,
) -> Iterator[tuple[np.ndarray, CodedColumns, Execution]]:
    """Yield each batch's rows, the codes observed in all of them, and its execution.

    A row that is run alone is yielded as a scalar, as are its codes. `cpts` replace the model's.
    If some values are imputed, errors name only those that were `given`.
    """
    filled = _fill_irrelevant(engine.model, columns, targets) if goal == "posterior" else columns
    max_bytes = min(_MAX_BATCH_BYTES, engine.memory_limit)

    def make_plan(observed: frozenset[int], weighted: list[int], n_rows: int) -> Plan:
        unobserved = tuple([variable for variable in targets if variable not in observed])
        return engine.plan(goal, unobserved, observed, weighted, n_rows)

    if goal != "map" and _is_sharing_costly(engine, goal, filled, targets):
        groups = _group_by_pattern(make_plan, filled, engine.memory_limit)
    else:
        groups = group_rows(make_plan, filled, len(index), engine.memory_limit)
    for group, plan in groups:
        batches = _split_rows(group, max_bytes // estimate_row_bytes(plan)) if plan.rows else list(group)
        if goal == "posterior" and plan.rows and len(batches) > 1:
            plan = engine.fold(plan)
        while batches:
            rows = batches.pop()
            codes = {variable: filled[variable][rows] for variable in plan.observed}
            likelihoods = {v: to_likelihoods(filled[v].take(rows, axis=-1), plan.sizes[v]) for v in plan.weighted}
            leaves = load_leaves(plan, codes, likelihoods, rows.size, cpts)
            if rows.size == 1 or rows.size * plan.product_memory <= max_bytes:
                log_leaves = load_log_leaves(engine.model, plan, codes, rows.size, cpts)
                execution = execute_plan(plan, leaves, engine.memory_limit, log_leaves)
            elif not (execution := Execution(plan, leaves, FLOATS)).is_accurate:
                batches += _split_rows(rows, max_bytes // plan.product_memory)  # logarithms need more memory per row
                continue
            if not execution.is_possible:
                raise _make_row_error(engine, given or columns, index, rows.flat[np.argmin(execution.total)])
            yield rows, codes, execution


def _is_sharing_costly(engine: Engine, goal: Goal, columns: CodedColumns, targets: Scope) -> bool:
    """Return whether a plan for all the rows would be wide, while that for a typical row is narrow."""
    if any(column.ndim > 1 for column in columns.values()):
        return False
    complete = {variable for variable, codes in columns.items() if not np.count_nonzero(codes == MISSING)}
    if len(complete) == len(columns):
        return False
    if goal == "posterior":
        owners = find_requisite(engine.model, targets, complete, columns.keys() - complete)
    else:
        owners = engine.model.ancestors(columns)
    n_rows = len(next(iter(columns.values())))
    if engine.is_cheap(owners, complete, set(), _limit_shared_cost(len(owners), n_rows)):
        return False
    row = np.argsort(sum(codes == MISSING for codes in columns.values()))[n_rows // 2]
    observed = {variable for variable, codes in columns.items() if codes[row] != MISSING}
    return engine.is_cheap(owners, observed, set(), _MAX_ENTRIES_PER_CPT_ALONE * len(owners))


def _limit_shared_cost(n_cpts: int, n_rows: int) -> float:
    """Return the entries that a shared plan may multiply for each row, before a plan for each row is quicker."""
    return _SHARED_ENTRIES_PER_CPT * n_cpts + _SHARED_ENTRIES_PER_ROW * n_rows / max(1, n_cpts)


def _find_patterns(columns: CodedColumns) -> Iterator[tuple[np.ndarray, frozenset[int]]]:
    """Yield the rows with each pattern of missing values, and the variables that they observe."""
    variables, is_observed = np.array(list(columns)), np.column_stack(list(columns.values())) != MISSING
    patterns = defaultdict[bytes, list[int]](list)
    for row, pattern in enumerate(is_observed):
        patterns[pattern.tobytes()].append(row)
    for rows in patterns.values():
        yield np.array(rows), frozenset(variables[is_observed[rows[0]]].tolist())


def _group_by_pattern(
    make_plan: PlanMaker, columns: CodedColumns, memory_limit: float
) -> Iterator[tuple[np.ndarray, Plan]]:
    """Yield the rows with each pattern of missing values, and their plan. For a few rows it has no batch axis."""
    for rows, observed in _find_patterns(columns):
        plan = make_plan(observed, [], len(rows) if len(rows) >= _MIN_ROWS_TO_BATCH else 0)
        check_memory(max(plan.memory, estimate_row_bytes(plan)), memory_limit)
        yield rows, plan


def _split_rows(rows: np.ndarray, max_rows: float) -> list[np.ndarray]:
    """Split rows into even batches, reversed for use as a stack."""
    return np.array_split(rows, -(-len(rows) // int(np.clip(max_rows, 1, _MAX_BATCH_ROWS))))[::-1]


def to_likelihoods(column: np.ndarray, size: int) -> np.ndarray:
    """Return an array of shape (states, rows): one-hot for a code, and all ones for a missing value."""
    if column.ndim == 2:
        return column
    return ((column == np.arange(size, dtype=column.dtype)[:, None]) | (column == MISSING)).astype(float)


def estimate_row_bytes(plan: Plan) -> int:
    entries = sum(size for size, scope in zip(plan.factor_sizes, plan.scopes, strict=True) if BATCH_AXIS in scope)
    return 8 * entries + (plan.product_memory if plan.maximised else 0)


def group_rows(
    make_plan: PlanMaker, columns: CodedColumns, n_rows: int, memory_limit: float
) -> Iterator[tuple[np.ndarray, Plan]]:
    """Yield groups of rows, each with the plan that `make_plan(observed, weighted, rows)` gives.

    A complete column is indexed out and an empty one may be pruned, but a partly missing one keeps its axis in every
    factor. So a group is split on whether a column is missing, while that saves more than the extra planning costs.
    """
    hard = [variable for variable, column in columns.items() if column.ndim == 1]
    soft = columns.keys() - hard
    stack = [(np.arange(n_rows), frozenset[int](), hard)] if n_rows else []
    while stack:
        rows, observed, candidates = stack.pop()
        missing = {variable: columns[variable].take(rows) == MISSING for variable in candidates}
        n_missing = {variable: np.count_nonzero(mask) for variable, mask in missing.items()}
        observed |= {variable for variable, count in n_missing.items() if count == 0}
        partial = [variable for variable, count in n_missing.items() if 0 < count < len(rows)]
        try:  # rounding the number of rows to a power of two lets groups share cached plans
            plan = make_plan(observed, [*partial, *soft], 2 ** (len(rows).bit_length() - 1))
        except TooLargeError:
            if not partial:
                raise
            column = max(partial, key=n_missing.__getitem__)
        else:
            needed = max(plan.memory, estimate_row_bytes(plan))
            column, saving = _choose_split(plan, partial)
            is_worth_splitting = saving * len(rows) > _STEP_OVERHEAD * len(plan.scopes)
            if not partial or (not is_worth_splitting and needed <= memory_limit):
                check_memory(needed, memory_limit)
                yield rows, plan
                continue
        # The incomplete rows are popped first, so that a plan that is too large fails early.
        stack += [(rows[~missing[column]], observed, partial), (rows[missing[column]], observed, partial)]


def _choose_split(plan: Plan, candidates: list[int]) -> tuple[int, float]:
    """Return the column that saves the most work per row by being indexed out, and that saving."""
    savings = Counter[int]()
    for step, scope, work in zip(plan.steps, plan.scopes[plan.n_leaves :], plan.product_sizes, strict=True):
        if BATCH_AXIS in scope:
            for variable in scope[:-1] + step.summed:
                savings[variable] += work - work // plan.sizes[variable]
    column = max(candidates, key=savings.__getitem__, default=BATCH_AXIS)
    return column, savings[column]


def _make_row_error(engine: Engine, columns: CodedColumns, index: pd.Index, row: int) -> ImpossibleEvidenceError:
    """Return an error that names the row's first value with probability 0 given the earlier ones."""
    cells = [(variable, int(column[row])) for variable, column in columns.items() if column[row] != MISSING]

    def is_impossible(last: int) -> bool:
        return not engine.run_unchecked("likelihood", Evidence(dict(cells[: last + 1]), {})).is_possible

    variable, code = cells[bisect_left(range(len(cells) - 1), True, key=is_impossible)]
    node = engine.model.nodes[variable]
    return ImpossibleEvidenceError(
        f"Row {index[row]}, column {node.name}: {node.states[code]!r} has probability 0 given the rest of the row"
    )


def _fill_irrelevant(model: Model, columns: CodedColumns, targets: Scope) -> CodedColumns:
    """Fill in the missing values that cannot affect a row's posterior, so that plans need no axes for them.

    In a mostly observed row, the missing values form small components that the evidence d-separates from each other.
    A component with no target matters only if it makes the row impossible, so any guess at it with positive
    probability leaves the answer exactly the same.
    """
    if len(columns) < max(_MIN_COLUMNS_TO_FILL, _MIN_COVERAGE_TO_FILL * len(model.nodes)):
        return columns
    if any(column.ndim > 1 for column in columns.values()):  # soft evidence separates nothing
        return columns
    guess = np.full((len(model.nodes), len(next(iter(columns.values())))), MISSING, choose_code_dtype(max(model.sizes)))
    for variable, codes in columns.items():
        guess[variable] = codes
    missing = guess == MISSING  # like `guess` and `relevant`, of shape (variables, rows)
    _guess_missing(model, guess, missing)
    relevant = np.zeros_like(missing)
    relevant[list(targets)] = True
    for family, cpt in zip(model.families, model.cpts, strict=True):
        relevant[list(family)] |= cpt[tuple(guess[list(family)])] == 0
    relevant = _flood_fill(model, relevant & missing, missing)
    return {variable: np.where(relevant[variable], MISSING, guess[variable]) for variable in columns}


def _guess_missing(model: Model, guess: np.ndarray, missing: np.ndarray) -> None:
    """Set each missing value to its mode given its parents, then run iterated conditional modes, children first."""
    for variable in model.order:
        rows = np.flatnonzero(missing[variable])
        parents = tuple(guess[parent, rows] for parent in model.parents[variable])
        guess[variable, rows] = model.cpts[variable].argmax(axis=-1)[parents]
    logs = [np.log(cpt + 1e-30) for cpt in model.cpts]
    for variable in reversed(model.order * _ICM_SWEEPS):
        rows = np.flatnonzero(missing[variable])
        scores = np.zeros((len(rows), model.sizes[variable]))
        for owner in (variable, *model.children[variable]):
            family = model.families[owner]
            others = tuple(guess[member, rows] for member in family if member != variable)
            # Children count double, so that a conflict moves up to a parent that may be free to resolve it.
            scores += (1 if owner == variable else 2) * np.moveaxis(logs[owner], family.index(variable), -1)[others]
        guess[variable, rows] = scores.argmax(axis=1)


def _flood_fill(model: Model, marked: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Extend the marks in each row to the missing values that are connected to them in the moral graph."""
    pending = {owner for owner, family in enumerate(model.families) if marked[list(family)].any()}
    while pending:
        family = list(model.families[pending.pop()])
        added = marked[family].any(axis=0) & missing[family] & ~marked[family]
        marked[family] |= added
        for member in np.compress(added.any(axis=1), family):
            pending.update([member, *model.children[member]])
    return marked
