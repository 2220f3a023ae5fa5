"""Tables for a given graph: by counting, and by EM where cells are blank or a variable is hidden."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from bayeswork.core.codes import BLANK
from bayeswork.core.errors import ImpossibleEvidenceError, ModelError
from bayeswork.core.labels import listed
from bayeswork.inference.em import EM, Estimate, Stopping, Tables, log_probability, tables_of
from bayeswork.inference.semirings import normalised
from bayeswork.learning.dataset import Coded
from bayeswork.network.batch import expected_counts
from bayeswork.network.cpts import check_table_size
from bayeswork.network.engine import Engine
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node
from bayeswork.smoothing import PseudoCounts
from bayeswork.tables.partitions import Partitions

_RANDOM_STARTS = 5
_SAME_OPTIMUM = 0.1


class _Split(NamedTuple):
    """A partition's complete rows as counts, and its other rows."""

    complete: Tables
    incomplete: Coded


class _Summary(NamedTuple):
    """A partition's counts: from its complete rows, and from all the rows that have a table's variables."""

    complete: Tables
    available: Tables
    n_incomplete: float
    observed: set[int]


class Estimator:
    """Fits a graph's tables to coded rows, maximising the log-likelihood plus the smoothing's log prior."""

    def __init__(self, graph: Model, rows: Partitions, smoothing: PseudoCounts, progress: Callable[[str], object]):
        self.graph, self._progress = graph, progress
        self._pseudo_counts = []
        for node, family in zip(graph.nodes, graph.families, strict=True):
            check_table_size(node.name, [graph.sizes[member] for member in family])
            self._pseudo_counts.append(np.array(smoothing.of(node.name, node.states, graph.size(family[:-1])), float))
        self._parts = rows.map(partial(_split, graph)).kept()
        summaries = self._parts.gather(partial(_summary, graph))
        complete = _added(part.complete for part in summaries)
        self._fixed = _added([complete, self._pseudo_counts])
        self._available = _added(part.available for part in summaries)
        self._n_incomplete = sum(part.n_incomplete for part in summaries)
        self._n_cases = complete[0].sum() + self._n_incomplete
        observed = set().union(*(part.observed for part in summaries))
        self.hidden = [variable for variable in range(len(graph.nodes)) if variable not in observed]
        informed = graph.ancestors(observed)
        if unlearnable := [graph.names[variable] for variable in self.hidden if variable not in informed]:
            raise ModelError(
                f"Nothing can be learnt about {listed(unlearnable)}: no row has a value for it or below it"
            )

    def best(self, stopping: Stopping, random: np.random.Generator, guess: Tables | None) -> Estimate:
        """The best tables found. `guess` is one more place for EM to start from, if a variable is hidden."""
        if not self._n_incomplete:
            return Estimate(self._fixed, [log_probability(self._fixed, tables_of(self._fixed))], converged=True)
        # EM never leaves a zero, so it starts from tables that have none.
        counted = tables_of([counts + 0.5 for counts in self._available])
        starts = [counted]
        if uncounted := [variable for variable, counts in enumerate(self._available) if not counts.any()]:
            starts = [_shaken(counted, uncounted, random) for _ in range(_RANDOM_STARTS)]
            if guess is not None:
                starts.insert(0, tables_of([table + 1e-3 for table in guess]))
        em = self._em(counted)
        estimates = [em.converge(tables, stopping) for tables in starts]
        # The first that is as good as any: the guess knows which hidden state has which name.
        good_enough = max(estimate.objective[-1] for estimate in estimates) - _SAME_OPTIMUM
        return next(estimate for estimate in estimates if estimate.objective[-1] >= good_enough)

    def stepped(self, start: Tables, n_steps: int) -> Estimate:
        """The tables after exactly so many plain steps of EM."""
        try:
            return self._em(start).steps(start, n_steps)
        except ImpossibleEvidenceError:
            raise ImpossibleEvidenceError(
                "The network's own tables give a row of the data probability 0, so EM cannot start from them; "
                "its log_likelihood(data) names the row"
            ) from None

    def nodes(self, estimate: Estimate) -> list[Node]:
        """The nodes with their tables, and with the count of cases behind each row of a table.

        A case with a blank in the family is not in that count: EM's guess at it would make intervals too narrow.
        """
        nodes, seen = [], _added([self._available, self._pseudo_counts])
        for variable, (node, table) in enumerate(zip(self.graph.nodes, estimate.tables, strict=True)):
            is_seen = set(self.graph.families[variable]).isdisjoint(self.hidden)
            counts = seen[variable] if is_seen else estimate.counts[variable]
            nodes.append(node.changed(table=table, counts=counts.sum(axis=-1), learnt=True))
        return cast("list[Node]", nodes)

    def _em(self, start: Tables) -> EM:
        engine = Engine(self.graph.with_tables(start))

        def expect(tables: Tables) -> tuple[Tables, float]:
            counts, log_likelihoods = zip(*self._parts.gather(partial(_expected, engine, tables)), strict=True)
            return _added(counts), sum(log_likelihoods)

        return EM(expect, self._fixed, self._n_cases, self._progress)


def _split(graph: Model, rows: Coded) -> _Split:
    gaps = rows.with_blanks() | (len(rows.columns) < len(graph.nodes))
    complete = rows.where(~gaps) if gaps.any() else rows
    return _Split([complete.counts(family, graph.sizes) for family in graph.families], rows.where(gaps).distinct())


def _summary(graph: Model, part: _Split) -> _Summary:
    available, n_incomplete = part.complete, part.incomplete.n_cases
    if n_incomplete:
        available = _added([available, [part.incomplete.counts(family, graph.sizes) for family in graph.families]])
    observed = {v for v, codes in part.incomplete.columns.items() if available[v].any() or (codes != BLANK).any()}
    return _Summary(part.complete, available, n_incomplete, observed)


def _expected(engine: Engine, tables: Tables, part: _Split) -> tuple[Tables, float]:
    return expected_counts(engine, part.incomplete.columns, tables, part.incomplete.row_weights)


def _added(lists: Iterable[Tables]) -> Tables:
    return [sum(tables[1:], tables[0]) for tables in zip(*lists, strict=True)]


def _shaken(tables: Tables, variables: Sequence[int], random: np.random.Generator) -> Tables:
    """The tables, with random ones for these variables."""
    shaken = list(tables)
    for variable in variables:
        shaken[variable] = normalised(random.exponential(size=tables[variable].shape))
    return shaken
