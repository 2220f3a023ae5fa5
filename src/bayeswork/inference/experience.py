"""Adding cases to the counts behind a network's tables."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.inference.em import EM, Stopping, Tables
from bayeswork.inference.engine import Engine
from bayeswork.inference.rows import expected_counts
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import BLANK, Columns
from bayeswork.model.labels import Name
from bayeswork.model.model import Model
from bayeswork.model.nodes import Variable
from bayeswork.model.partitions import Partitions
from bayeswork.model.table_kinds import NoisyOr, Rules

# A learnt 0 says only that no such case was seen. With this in its place such a case can be counted, and what it
# adds to the counts of other cases is rounded away.
_UNSEEN = 1e-40
_ROUNDED_AWAY = 1e-20
_STOPPING = Stopping(tolerance=1e-9)


class CodedCases(NamedTuple):
    """One partition of the cases that say something, and the variables that affect any of its columns."""

    columns: Columns
    rows: pd.Index
    needed: set[int]

    @classmethod
    def of(cls, model: Model, columns: Columns, index: pd.Index) -> "CodedCases":
        says_something = np.logical_or.reduce([codes != BLANK for codes in columns.values()])
        columns = {variable: codes[says_something] for variable, codes in columns.items()}
        needed = model.ancestors(columns.keys() - model.decisions)
        _check_decisions(model, needed, columns, index[says_something])
        return cls(columns, index[says_something], needed)

    def observed(self) -> set[int]:
        return {variable for variable, codes in self.columns.items() if (codes != BLANK).any()}

    def is_complete(self) -> bool:
        return all(variable in self.columns and (self.columns[variable] != BLANK).all() for variable in self.needed)


def updated_nodes(engine: Engine, parts: Partitions, experience: float) -> dict[Name, Variable]:
    """The nodes about which the cases say anything, after them. A row with no count of its own has `experience`.

    Blanks are shared out as the new tables expect, which takes EM. Under the old ones, every blank would count
    as one more case in their favour.
    """
    model = engine.model
    informed = model.ancestors(set().union(*parts.gather(CodedCases.observed))).difference(model.decisions)
    before = [
        np.full(table.shape[:-1], experience) if node.counts is None else node.counts
        for node, table in zip(model.nodes, model.tables, strict=True)
    ]

    def expect(tables: Tables) -> tuple[Tables, float]:
        counts, log_likelihoods = zip(*parts.gather(partial(_expected, engine, tables)), strict=True)
        totals = [np.sum(by_part, axis=0) for by_part in zip(*counts, strict=True)]
        for variable in set(range(len(totals))) - informed:
            totals[variable] = np.zeros_like(totals[variable])
        return totals, math.fsum(log_likelihoods)

    tables = model.tables
    if not all(parts.gather(CodedCases.is_complete)):
        earlier = [count[..., None] * table for count, table in zip(before, tables, strict=True)]
        n_cases = sum(parts.gather(lambda cases: len(cases.rows)))
        tables = EM(expect, earlier, n_cases).converge(tables, _STOPPING).tables
    counts, _ = expect(tables)
    return {model.names[v]: _updated_node(model, v, counts[v], before[v]) for v in informed}


def _expected(engine: Engine, tables: Tables, cases: CodedCases) -> tuple[Tables, float]:
    model = engine.model
    tables, in_order = list(tables), {}
    # With causes before their effects, an impossible case is named at the cell that its table rules out.
    for variable in model.order:
        if variable not in cases.needed:  # it affects no column, so any one state will do, and that costs nothing
            tables[variable], in_order[variable] = np.ones_like(tables[variable]), np.zeros(len(cases.rows), np.int8)
            continue
        if model.nodes[variable].learnt:
            tables[variable] = np.maximum(tables[variable], _UNSEEN)
        if variable in cases.columns:
            in_order[variable] = cases.columns[variable]
    lenient = Engine(model.with_tables(tables), engine.memory_limit)
    return expected_counts(lenient, in_order, tables, np.ones(len(cases.rows)), cases.rows)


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


def _updated_node(model: Model, variable: int, cases: np.ndarray, before: np.ndarray) -> Variable:
    """The variable's node after cases with these counts, when its rows had `before` behind them."""
    node, table = model.nodes[variable], model.tables[variable]
    cases = _without_rounding_error(cases)
    added = _without_rounding_error(cases.sum(axis=-1))
    touched = added > 0
    is_logic = not node.learnt and (np.count_nonzero(table, axis=-1) == 1)[touched].all()
    if is_logic or not touched.any():
        return node
    after = before + added
    blended = (before[..., None] * table + cases) / np.where(touched, after, 1)[..., None]
    if isinstance(node.table, NoisyOr | Rules) and np.allclose(blended, table, 1e-12, 0):
        return node.changed(counts=after)
    return node.changed(table=np.where(touched[..., None], blended, model.entries[variable]), counts=after)
