"""Answers for each row of a table of cases."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.inference.arithmetic import logarithm
from bayeswork.inference.batches import run_batches
from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import ROW, Scope, check_memory
from bayeswork.inference.run import by_observed
from bayeswork.model.cases import match_columns, read_cases
from bayeswork.model.errors import BayesworkError, TooLargeError
from bayeswork.model.evidence import BLANK, Columns
from bayeswork.model.nodes import Node


def posteriors(engine: Engine, columns: Columns, index: pd.Index, targets: Scope) -> pd.DataFrame:
    """The targets' distribution for each row of codes."""
    width = engine.model.size(targets)
    if len(targets) > 1:
        check_memory(8 * width * max(1, len(index)), engine.memory_limit)
    result = np.empty((width, len(index)))
    for rows, _, run in run_batches(engine, "posterior", columns, index, targets):
        result[:, rows] = run.posterior().reshape(width, -1)
    return pd.DataFrame(result.T, index=index, columns=engine.model.index(targets), copy=False)


def predict_proba(engine: Engine, target: Any, cases: pd.DataFrame) -> pd.DataFrame:
    targets = engine.model.targets(target)
    return posteriors(engine, read_cases(engine.model, cases, ignore=targets), cases.index, targets)


def predict(engine: Engine, target: Any, cases: pd.DataFrame) -> pd.Series:
    if len(engine.model.targets(target)) > 1:
        raise BayesworkError("predict takes one target; impute fills in several columns together")
    probabilities = predict_proba(engine, target, cases)
    states = probabilities.columns
    return pd.Series(states.take(probabilities.to_numpy().argmax(axis=1)), index=cases.index, name=states.name)


def log_likelihood(engine: Engine, cases: pd.DataFrame) -> pd.Series:
    columns = read_cases(engine.model, cases)
    result = np.empty(len(cases))
    for rows, _, run in run_batches(engine, "likelihood", columns, cases.index):
        result[rows] = run.log_total
    return pd.Series(result, index=cases.index, name="log_likelihood", copy=False)


def impute(engine: Engine, cases: pd.DataFrame) -> pd.DataFrame:
    columns = read_cases(engine.model, cases)
    best = {variable: codes.copy() for variable, codes in columns.items() if (codes == BLANK).any()}
    try:
        for rows, _, run in run_batches(engine, "best", columns, cases.index, tuple(best)):
            for variable, codes in run.best().items():
                best[variable][rows] = codes
    except TooLargeError:
        if len(columns) == len(engine.model.nodes):
            raise
        raise TooLargeError(
            "Too many blanks in one row are tied together by variables that have no column. "
            "Add an empty column for each of those, so that they are filled in too."
        ) from None
    filled = cases.copy()
    for variable, position in match_columns(engine.model, cases).items():
        if variable in best:
            node, blank = engine.model.nodes[variable], columns[variable] == BLANK
            filled.isetitem(position, _filled(cases.iloc[:, position], blank, node, best[variable]))
    return filled


def _filled(column: pd.Series, blank: np.ndarray, node: Node, codes: np.ndarray) -> Any:
    states = np.array(node.states, dtype=object)[codes]
    cells = pd.Series(np.where(blank, states, column.to_numpy(dtype=object)))
    if isinstance(column.dtype, pd.CategoricalDtype) and cells.isin(column.cat.categories).all():
        return cells.astype(column.dtype).array
    return cells.infer_objects().array


def expected_counts(
    engine: Engine, columns: Columns, tables: Sequence[np.ndarray], weights: np.ndarray
) -> tuple[list[np.ndarray], float]:
    """Each table's expected counts under `tables`, and the log-likelihood, for rows that occur `weights` times."""
    counts = [np.zeros(table.shape) for table in tables]
    total = 0.0
    for rows, codes, run in run_batches(engine, "marginals", columns, pd.RangeIndex(len(weights)), (), tables):
        total += float(weights[rows] @ run.log_total)
        beliefs = run.beliefs(list(enumerate(run.plan.scopes[: len(tables)])), logarithm(weights[rows]))
        for variable, belief in enumerate(beliefs):
            if ROW not in run.plan.scopes[variable]:
                counts[variable] += belief
                continue
            view, cells = by_observed(counts[variable], engine.model.families[variable], codes)
            stride = view.size * len(rows) // belief.size
            positions = np.arange(0, view.size, stride)[:, None] + cells
            view += np.bincount(positions.ravel(), belief.ravel(), view.size).reshape(view.shape)
    return counts, total
