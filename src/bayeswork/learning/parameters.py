"""Tables for a given graph: by counting, and by EM where cells are blank or a variable is hidden."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import xlogy

from bayeswork.entries import check_table_size
from bayeswork.evidence import BLANK, Columns
from bayeswork.inference.cases import expected_counts
from bayeswork.inference.engine import Engine
from bayeswork.inference.run import flat_position
from bayeswork.model import Model
from bayeswork.nodes import Node
from bayeswork.partitions import Partitions

Tables: TypeAlias = list[np.ndarray]


class Coded(NamedTuple):
    """One partition as state codes. A hidden variable has no column."""

    columns: Columns
    weights: np.ndarray | None = None

    def count(self, variables: Sequence[int], sizes: Sequence[int]) -> np.ndarray:
        """The table of counts over the variables, from the rows that have them all."""
        shape = [sizes[variable] for variable in variables]
        if not self.columns.keys() >= set(variables):
            return np.zeros(shape)
        cells, size = flat_position(variables, sizes, self.columns), math.prod(shape)
        for variable in variables:
            if self.columns[variable].min(initial=0) == BLANK:
                cells[self.columns[variable] == BLANK] = size
        return np.bincount(cells, self.weights, size + 1)[:size].reshape(shape).astype(float)

    def where(self, rows: np.ndarray) -> "Coded":
        columns = {variable: codes[rows] for variable, codes in self.columns.items()}
        return Coded(columns, None if self.weights is None else self.weights[rows])

    def distinct(self) -> "Coded":
        """Each different row once, weighted by how often it occurs."""
        rows = np.column_stack(list(self.columns.values()))
        keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
        _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        return Coded(self.where(first).columns, np.bincount(groups, self.weights, len(first)).astype(float))


def normalised(counts: np.ndarray) -> np.ndarray:
    """Counts as a table. A row with no counts is uniform."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.divide(counts, totals, out=np.full(counts.shape, 1 / counts.shape[-1]), where=totals > 0)


def with_tables(graph: Model, tables: Tables) -> list[Node]:
    pairs = zip(graph.nodes, tables, strict=True)
    return [Node(node.name, node.states, table, node.parents, node.cuts) for node, table in pairs]


class _Split(NamedTuple):
    """A partition's complete rows as counts, and its other rows."""

    complete: Tables
    incomplete: Coded
    n_rows: float


def _split(graph: Model, rows: Coded) -> _Split:
    gaps = np.logical_or.reduce([codes == BLANK for codes in rows.columns.values()])
    gaps |= len(rows.columns) < len(graph.nodes)
    complete = rows.where(~gaps) if gaps.any() else rows
    counts = [complete.count(family, graph.sizes) for family in graph.families]
    return _Split(counts, rows.where(gaps).distinct(), len(gaps) if rows.weights is None else rows.weights.sum())


def _summary(graph: Model, part: _Split) -> tuple[Tables, Tables, float, bool]:
    rows = part.incomplete
    any_gaps = bool(np.size(rows.weights))
    available = [rows.count(family, graph.sizes) for family in graph.families] if any_gaps else [0] * len(graph.nodes)
    return part.complete, available, part.n_rows, any_gaps


def _expected(engine: Engine, tables: Tables, part: _Split) -> tuple[Tables, float]:
    columns, weights = part.incomplete
    return expected_counts(engine, columns, tables, np.asarray(weights))


def _added(*lists: Sequence[Any]) -> Tables:
    return [sum(tables[1:], tables[0]) for tables in zip(*lists, strict=True)]


class Estimate(NamedTuple):
    """Smoothed counts, whose rows rescaled are the tables, and the objective at each step on the way."""

    counts: Tables
    objective: list[float]
    converged: bool

    @property
    def tables(self) -> Tables:
        return [normalised(counts) for counts in self.counts]


class Estimator:
    """Fits a graph's tables to coded rows, maximising the log-likelihood plus the smoothing's log prior."""

    def __init__(self, graph: Model, rows: Partitions, pseudo_counts: Tables):
        for name, family in zip(graph.names, graph.families, strict=True):
            check_table_size(name, [graph.sizes[member] for member in family])
        self._parts = rows.map(partial(_split, graph)).kept()
        complete, available, n_rows, any_gaps = zip(*self._parts.gather(partial(_summary, graph)), strict=True)
        self._settled = _added(*complete, pseudo_counts)
        self.n_rows, self.needs_em = sum(n_rows), any(any_gaps)
        if self.needs_em:
            # EM never leaves a zero, so it starts from counts that have none.
            self.start = [normalised(counts + 0.5) for counts in _added(self._settled, *available)]
            self._engine = Engine(Model(with_tables(graph, self.start)))

    def counted(self) -> Estimate:
        tables = [normalised(counts) for counts in self._settled]
        return Estimate(self._settled, [self._settled_objective(tables)], converged=True)

    def _settled_objective(self, tables: Tables) -> float:
        return float(sum(xlogy(counts, table).sum() for counts, table in zip(self._settled, tables, strict=True)))

    def _step(self, tables: Tables) -> tuple[Tables, float]:
        """The smoothed expected counts under the tables, and the tables' objective."""
        counts, log_likelihoods = zip(*self._parts.gather(partial(_expected, self._engine, tables)), strict=True)
        return _added(self._settled, *counts), sum(log_likelihoods) + self._settled_objective(tables)

    def em(self, tables: Tables, max_iter: int, tolerance: float, report: Callable[[str], None]) -> Estimate:
        """EM until a step gains less than `tolerance` a row."""
        counts, value = self._step(tables)
        objective: list[float] = []
        while True:
            following, reached = self._step([normalised(table) for table in counts])
            objective.append(reached)
            report(f"EM step {len(objective)}")
            converged = reached - value <= tolerance * self.n_rows
            if converged or len(objective) >= max_iter:
                return Estimate(counts, objective, converged)
            counts, value = following, reached
