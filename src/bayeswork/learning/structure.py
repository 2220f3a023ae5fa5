"""pgmpy's PC and GES, on columns of codes or numbers that are named by number.

What a graph search does with any kind of rows: climb, resample, and say which directions it settled.

The graph on which searches of resampled rows agree.
"""

import warnings
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import ClassVar, Generic, Protocol, Self, TypeVar

import networkx as nx
import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Name
from bayeswork.learning.cpdag import Arc, Constraints, FoundGraph, classified, oriented, parents_of
from bayeswork.learning.hill_climbing import FamilyScore, search
from bayeswork.network.model import EdgeStrength

with warnings.catch_warnings(action="ignore"):
    from pgmpy.causal_discovery import GES, PC
    from pgmpy.structure_score import BaseStructureScore

_SIGNIFICANCE = 0.01


class _GivenScore(BaseStructureScore):
    """A score of ours. pgmpy's own take no weights, and its K2 rewards parent states that never occur."""

    def __init__(self, data: pd.DataFrame, score_family: Callable[[int, frozenset[int]], float]):
        super().__init__(data)
        self._score_family = cache(score_family)

    def local_score(self, variable: int, parents: tuple[int, ...]) -> float:
        return self._score_family(variable, frozenset(parents))


def pc(codes: pd.DataFrame, test: str) -> dict[tuple[int, int], float]:
    """The edges that PC finds by this test: 1 for a directed edge, and a half each way for the others."""
    # Left to choose, pgmpy would take the codes for Gaussian numbers.
    search = PC(variant="stable", ci_test=test, significance_level=_SIGNIFICANCE, show_progress=False)
    with warnings.catch_warnings(action="ignore"):
        return _shares(search.fit(codes).causal_graph_)


def ges(codes: pd.DataFrame, score_family: Callable[[int, frozenset[int]], float]) -> dict[tuple[int, int], float]:
    """The edges that GES finds, in the same form."""
    with warnings.catch_warnings(action="ignore"):
        return _shares(GES(_GivenScore(codes, score_family)).fit(codes).causal_graph_)


def _shares(graph: nx.DiGraph) -> dict[tuple[int, int], float]:
    return {(int(a), int(b)): 0.5 if graph.has_edge(b, a) else 1.0 for a, b in sorted(graph.edges)}


_MOST_REPEATED_CELLS = 100_000_000
_BAR_WIDTH = 20


class Cases(Protocol):
    """Rows that each stand for some number of cases."""

    @property
    def row_weights(self) -> np.ndarray: ...

    def reweighted(self, weights: np.ndarray) -> Self:
        """The rows with other weights, less those that then stand for no case."""


Rows = TypeVar("Rows", bound=Cases)


@dataclass(frozen=True)
class Finder(ABC, Generic[Rows]):
    """One way to find a graph over these variables, which can be run on any sample of the rows."""

    n_escapes: ClassVar[int]

    method: str
    names: Sequence[Name]
    constraints: Constraints
    score: str
    random: np.random.Generator

    def find(self, rows: Rows) -> FoundGraph:
        if not self.constraints.allows_edges:
            return FoundGraph([], set())
        arcs, unsettled = self._find(rows)
        # Either of two copies could be the one that the other variables act on.
        free = [arc for arc in arcs if arc not in unsettled and not self.constraints.fixes(arc)]
        copies = {(a, b) for a, b in free if self._determines(rows, b, a) and self._determines(rows, a, b)}
        return FoundGraph(arcs, unsettled | copies)

    def resampled(self, rows: Rows, n_resamples: int, progress: Callable[[str], object]) -> Iterator[FoundGraph]:
        """The graphs of so many bootstrap samples, each of as many cases as the rows stand for."""
        n_cases = rows.row_weights.sum()
        for done in range(1, n_resamples + 1):
            weights = self.random.multinomial(max(1, round(n_cases)), rows.row_weights / n_cases)
            yield self.find(rows.reweighted(weights.astype(float)))
            bar = ("█" * (_BAR_WIDTH * done // n_resamples)).ljust(_BAR_WIDTH, "░")
            progress(f"Resampling {bar} {done} of {n_resamples}")

    def why_empty(self, rows: Rows) -> str:
        """Why a single search found no edge."""
        if len(self.names) == 1:
            return "there is only one column"
        if not self.constraints.allows_edges:
            return "tiers, forbidden or max_parents rule out every edge"
        return self._why_unrelated(rows)

    @abstractmethod
    def _find(self, rows: Rows) -> FoundGraph: ...

    @abstractmethod
    def _determines(self, rows: Rows, first: int, second: int) -> bool:
        """Whether the first variable's value gives the second's in every row."""

    @abstractmethod
    def _why_unrelated(self, rows: Rows) -> str: ...

    def _climbed(self, score: FamilyScore, constraints: Constraints, narrower: Constraints | None = None) -> FoundGraph:
        """The default search's graph, which keeps to the `narrower` constraints if there are any.

        Those and `max_parents` turn edges for reasons that say nothing of causes, so a free search must confirm them.
        """
        free = self._free(score, constraints)
        if narrower is None and max(map(len, parents_of(free.arcs, len(self.names)))) <= constraints.max_parents:
            return free
        return self._confirmed(self._search(score, narrower or constraints), free.settled)

    def _search(self, score: FamilyScore, constraints: Constraints) -> list[Arc]:
        return search(score, constraints, self.random, self.n_escapes)

    def _free(self, score: FamilyScore, constraints: Constraints) -> FoundGraph:
        unlimited = constraints._replace(max_parents=len(self.names))
        return classified(self._search(score, unlimited), self.constraints)

    def _confirmed(self, arcs: list[Arc], trusted: set[Arc]) -> FoundGraph:
        return classified(arcs, self.constraints, doubtful=set(arcs) - trusted)

    def _by_pc(self, rows: Rows, table: pd.DataFrame, test: str, score: FamilyScore) -> FoundGraph:
        """pgmpy's PC on the rows as a table. It takes no weights, so each row is repeated."""

        if (rows.row_weights % 1).any():
            raise BayesworkError("PC tests counts of rows, so its weights must be whole numbers")
        if rows.row_weights.sum() * len(table.columns) > _MOST_REPEATED_CELLS:
            raise TooLargeError(f"PC takes at most {_MOST_REPEATED_CELLS:,} cells, counting each row by its weight")
        # Given its source, a derived column is independent of everything, and PC would drop the edges of both.
        tested, shares = list(table.columns), dict[Arc, float]()
        for source, derived in permutations(table.columns, 2):
            if source in tested and derived in tested and self._determines(rows, source, derived):
                tested.remove(derived)
                shares[source, derived] = shares[derived, source] = 0.5
        if len(tested) > 1:
            repeated = table[tested].loc[table.index.repeat(rows.row_weights.astype(int))]
            shares |= pc(repeated.reset_index(drop=True), test)
        found = oriented(shares, self.constraints)
        # PC takes a chain whose ends are only weakly related for a collider, so a free search must confirm it.
        return self._confirmed(found.arcs, found.settled & self._free(score, self.constraints).settled)


_MAJORITY = 0.5


def consensus(
    graphs: Iterable[FoundGraph], names: Sequence[Name], constraints: Constraints
) -> tuple[FoundGraph, list[EdgeStrength]]:
    """The edges that over half of the graphs have, and the strength of every edge that any has, strongest first."""
    votes: defaultdict[Arc, float] = defaultdict(float)
    n_graphs = 0
    for graph in graphs:
        n_graphs += 1
        for arc, share in graph.shares().items():
            votes[arc] += share
    pairs = sorted({(min(arc), max(arc)) for arc in votes})
    totals = {pair: votes[pair] + votes[pair[::-1]] for pair in pairs}
    kept = [pair for pair in pairs if totals[pair] > _MAJORITY * n_graphs]
    found = oriented({way: votes[way] / n_graphs for pair in kept for way in (pair, pair[::-1])}, constraints)
    strengths = []
    for pair in sorted(pairs, key=totals.__getitem__, reverse=True):
        parent, child = _direction_shown(pair, found.arcs, votes)
        direction = votes[parent, child] / totals[pair]
        strengths.append(EdgeStrength(names[parent], names[child], totals[pair] / n_graphs, direction))
    return found, strengths


def _direction_shown(pair: Arc, arcs: list[Arc], votes: Mapping[Arc, float]) -> Arc:
    """An edge of the graph is shown as it is drawn, and any other pair in its commoner direction."""
    return max(pair, pair[::-1], key=lambda way: (way in arcs, votes[way]))
