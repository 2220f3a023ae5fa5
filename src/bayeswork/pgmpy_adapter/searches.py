"""pgmpy's PC and GES, on columns of codes or numbers that are named by number."""

import warnings
from collections.abc import Callable
from functools import cache

import networkx as nx
import pandas as pd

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
