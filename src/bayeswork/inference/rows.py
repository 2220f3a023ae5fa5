"""Answers for each row of a table of cases."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayeswork.inference.arithmetic import logarithm
from bayeswork.inference.batches import run_batches
from bayeswork.inference.engine import Engine, factors_of
from bayeswork.inference.plan import ROW, Plan, Scope, check_memory
from bayeswork.inference.run import add_by_observed
from bayeswork.model.errors import TooLargeError
from bayeswork.model.evidence import BLANK, Columns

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
