"""Tables for a given graph: by counting, and by EM where cells are blank or a variable is hidden."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayeswork.inference.arithmetic import normalised
from bayeswork.inference.em import EM, MAX_ITER, TOLERANCE, Estimate, Stopping, Tables, log_probability
from bayeswork.inference.engine import Engine
from bayeswork.inference.rows import expected_counts
from bayeswork.inference.run import flat_position
from bayeswork.model.entries import check_table_size
from bayeswork.model.errors import ModelError
from bayeswork.model.evidence import BLANK, Columns
from bayeswork.model.labels import listed
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node
from bayeswork.model.partitions import Partitions
from bayeswork.model.smoothing import PseudoCounts

_RANDOM_STARTS = 5
_SAME_OPTIMUM = 0.1


class Settings(NamedTuple):
    """How EM runs: it stops after `max_iter` steps, or when two steps gain less than `tolerance` a row."""

    random: np.random.Generator
    max_iter: int = MAX_ITER
    tolerance: float = TOLERANCE
    progress: Callable[[str], object] = str


class Coded(NamedTuple):
    """One partition as state codes. A hidden variable has no column."""

    columns: Columns
    weights: np.ndarray | None = None

    def counts(self, variables: Sequence[int], sizes: Sequence[int]) -> np.ndarray:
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


def _tables(counts: Tables) -> Tables:
    return [normalised(table) for table in counts]


def with_edges(nodes: Sequence[Node], edges: Iterable[tuple[int, int]]) -> Model:
    """The graph of the nodes, if its tables will fit in memory. An edge is a pair of positions."""
    parents: list[list[Any]] = [[] for _ in nodes]
    for parent, child in dict.fromkeys(edges):
        parents[child].append(nodes[parent].name)
    graph = Model(Node(node.name, node.states, None, own, node.cuts) for node, own in zip(nodes, parents, strict=True))
    for name, family in zip(graph.names, graph.families, strict=True):
        check_table_size(name, [graph.sizes[member] for member in family])
    return graph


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
    counts = [complete.counts(family, graph.sizes) for family in graph.families]
    return _Split(counts, rows.where(gaps).distinct(), len(gaps) if rows.weights is None else rows.weights.sum())


def _summary(graph: Model, part: _Split) -> tuple[Tables, Tables, float, bool, set[int]]:
    """Counts of complete rows, and of all that have a table's variables; the rows; any gaps; what was observed."""
    available, any_gaps = part.complete, bool(np.size(np.asarray(part.incomplete.weights)))
    if any_gaps:
        available = _added(available, [part.incomplete.counts(family, graph.sizes) for family in graph.families])
    observed = {v for v, codes in part.incomplete.columns.items() if available[v].any() or (codes != BLANK).any()}
    return part.complete, available, part.n_rows, any_gaps, observed


def _expected(engine: Engine, tables: Tables, part: _Split) -> tuple[Tables, float]:
    columns, weights = part.incomplete
    return expected_counts(engine, columns, tables, np.asarray(weights))


def _added(*lists: Sequence[Any]) -> Tables:
    return [sum(tables[1:], tables[0]) for tables in zip(*lists, strict=True)]


class Estimator:
    """Fits a graph's tables to coded rows, maximising the log-likelihood plus the smoothing's log prior."""

    def __init__(self, graph: Model, rows: Partitions, smoothing: PseudoCounts):
        self._graph, self._parts = graph, rows.map(partial(_split, graph)).kept()
        summaries = self._parts.gather(partial(_summary, graph))
        complete, available, n_rows, any_gaps, observed = zip(*summaries, strict=True)
        pseudo_counts = [
            np.array(smoothing.of(node.name, node.states, graph.size(parents)), dtype=float)
            for node, parents in zip(graph.nodes, graph.parents, strict=True)
        ]
        self._settled, self._available = _added(*complete, pseudo_counts), _added(*available)
        self._n_rows, self._needs_em = sum(n_rows), any(any_gaps)
        informed = graph.ancestors(set().union(*observed))
        if unlearnable := [name for variable, name in enumerate(graph.names) if variable not in informed]:
            raise ModelError(
                f"Nothing can be learnt about {listed(unlearnable)}: no row has a value for it or below it"
            )

    def estimate(self, settings: Settings, guess: Tables | None = None) -> Estimate:
        """The best tables found. `guess` is one more place for EM to start from, if a variable is hidden."""
        if not self._needs_em:
            return Estimate(self._settled, [log_probability(self._settled, _tables(self._settled))], converged=True)
        # EM never leaves a zero, so it starts from tables that have none.
        starts = [_tables([counts + 0.5 for counts in self._available])]
        engine = Engine(Model(with_tables(self._graph, starts[0])))
        if hidden := [variable for variable, counts in enumerate(self._available) if not counts.any()]:
            starts = [_shaken(starts[0], hidden, settings.random) for _ in range(_RANDOM_STARTS)]
            starts = starts if guess is None else [_tables([table + 1e-3 for table in guess]), *starts]
        em = EM(partial(self._expect, engine), self._settled, self._n_rows, settings.progress)
        estimates = [em.converge(tables, Stopping(settings.max_iter, settings.tolerance)) for tables in starts]
        good_enough = max(estimate.objective[-1] for estimate in estimates) - _SAME_OPTIMUM
        return next(estimate for estimate in estimates if estimate.objective[-1] >= good_enough)

    def _expect(self, engine: Engine, tables: Tables) -> tuple[Tables, float]:
        counts, log_likelihoods = zip(*self._parts.gather(partial(_expected, engine, tables)), strict=True)
        return _added(*counts), sum(log_likelihoods)


def _shaken(tables: Tables, hidden: Sequence[int], random: np.random.Generator) -> Tables:
    """The tables with random ones for those that no row can be counted in."""
    return [normalised(random.exponential(size=t.shape)) if v in hidden else t for v, t in enumerate(tables)]
