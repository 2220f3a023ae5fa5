"""Adding cases to the counts behind a network's tables."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.inference.engine import Engine
from bayeswork.inference.rows import expected_counts
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import BLANK, Columns
from bayeswork.model.model import Model
from bayeswork.model.nodes import Variable
from bayeswork.model.table_kinds import NoisyOr, Rules

# A learnt 0 says only that no such case was seen. With this in its place such a case can be counted, and what it
# adds to the counts of other cases is rounded away.
_UNSEEN = 1e-40
_ROUNDED_AWAY = 1e-20


class Tally(NamedTuple):
    """Each table's expected counts for some cases, and the variables that any of those cases observe."""

    counts: list[np.ndarray]
    observed: set[int]


def tally(engine: Engine, columns: Columns, index: pd.Index) -> Tally:
    model = engine.model
    says_something = np.logical_or.reduce([codes != BLANK for codes in columns.values()])
    columns, index = {variable: codes[says_something] for variable, codes in columns.items()}, index[says_something]
    needed = model.ancestors(columns.keys() - model.decisions)
    _check_decisions(model, needed, columns, index)
    tables, in_order = list(model.tables), {}
    # With causes before their effects, an impossible case is named at the cell that its table rules out.
    for variable in model.order:
        if variable not in needed:  # it affects no column, so any one state will do, and that costs nothing
            tables[variable], in_order[variable] = np.ones_like(tables[variable]), np.zeros(len(index), np.int8)
            continue
        if model.nodes[variable].learnt:
            tables[variable] = np.maximum(tables[variable], _UNSEEN)
        if variable in columns:
            in_order[variable] = columns[variable]
    lenient = Engine(model.with_tables(tables), engine.memory_limit)
    counts, _ = expected_counts(lenient, in_order, tables, np.ones(len(index)), index)
    return Tally(counts, {variable for variable, codes in columns.items() if (codes != BLANK).any()})


def _check_decisions(model: Model, needed: set[int], columns: Columns, index: pd.Index) -> None:
    for decision in filter(needed.__contains__, model.decisions):
        name = model.names[decision]
        if decision not in columns:
            raise BayesworkError(f"The cases depend on the decision {name}, so they need a column for it")
        if (blank := columns[decision] == BLANK).any():
            raise BayesworkError(f"Row {index[blank.argmax()]}, column {name}: a decision cannot be blank")


def _without_rounding_error(counts: np.ndarray) -> np.ndarray:
    whole = counts.round()
    return np.where(np.isclose(counts, whole, rtol=1e-13, atol=_ROUNDED_AWAY), whole, counts)


def updated_node(model: Model, variable: int, cases: np.ndarray, experience: float) -> Variable:
    """The variable's node after cases with these counts. A row with no count of its own has `experience`."""
    node, table = model.nodes[variable], model.tables[variable]
    cases = _without_rounding_error(cases)
    added = _without_rounding_error(cases.sum(axis=-1))
    touched = added > 0
    is_logic = not node.learnt and (np.count_nonzero(table, axis=-1) == 1)[touched].all()
    if is_logic or not touched.any():
        return node
    before = np.full(added.shape, experience) if node.counts is None else node.counts
    after = before + added
    blended = (before[..., None] * table + cases) / np.where(touched, after, 1)[..., None]
    if isinstance(node.table, NoisyOr | Rules) and np.allclose(blended, table, 1e-12, 0):
        return node.changed(counts=after)
    return node.changed(table=np.where(touched[..., None], blended, model.entries[variable]), counts=after)
