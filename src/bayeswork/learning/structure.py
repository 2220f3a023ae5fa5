"""Finding a graph for coded rows, by the method that the user names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayeswork.learning.coded import Coded
from bayeswork.learning.constraints import Arc, parents_of
from bayeswork.learning.directions import FoundGraph, classified, oriented
from bayeswork.learning.filling import filled
from bayeswork.learning.finder import Finder
from bayeswork.learning.neighbours import with_neighbours
from bayeswork.learning.scores import TableScore
from bayeswork.learning.trees import chow_liu, dependence, tree_augmented
from bayeswork.model.errors import ModelError
from bayeswork.model.labels import listed


@dataclass(frozen=True)
class TableFinder(Finder[Coded]):
    """The searches over states."""

    n_escapes = 0  # on tables they take a third longer, and hardly mend an edge

    sizes: Sequence[int]
    target: int | None

    def __post_init__(self) -> None:
        if self.method not in ("tree", "tan"):
            return
        for child, parents in enumerate(parents_of(sorted(self.constraints.required), len(self.names))):
            others = [self.names[p] for p in parents if self.method == "tree" or p != self.target]
            if len(others) > 1:
                raise ModelError(f"A tree gives {self.names[child]} one parent, but {listed(others)} are required")
        if self.method == "tan":
            barred = [name for v, name in enumerate(self.names) if not self.constraints.allowed[self.target, v]]
            if len(barred) > 1 or self.constraints.max_parents == 0:
                raise ModelError(
                    'structure="tan" has an edge from the target to every other column, which tiers, required, '
                    "forbidden or max_parents rule out: search with structure=None instead"
                )

    def _find(self, rows: Coded) -> FoundGraph:
        if self.method in ("tree", "tan"):
            arcs = self._tree(rows)
            return classified(arcs, self.constraints, doubtful=set(arcs))
        observed = np.ones(len(self.sizes))
        if rows.with_blanks().any():
            # A resample may have no value at all in a column.
            n_values = [max(rows.counts([v], self.sizes).sum(), rows.row_weights.min()) for v in rows.columns]
            observed = np.array(n_values) / rows.n_cases
            rows = filled(rows, self.sizes, partial(self._rough_graph, observed), self.random)
        score = TableScore(self.score, rows, self.sizes, observed)
        if self.method in ("pc", "ges"):
            return self._by_pgmpy(rows, score)
        if self.target is None:
            return self._climbed(score, self.constraints)
        return self._climbed(score, self.constraints, with_neighbours(rows, self.sizes, self.constraints, self.target))

    def _determines(self, rows: Coded, first: int, second: int) -> bool:
        return bool(np.count_nonzero(rows.counts([first, second], self.sizes), axis=1).max() <= 1)

    def _why_unrelated(self, rows: Coded) -> str:
        allowed = self.constraints.allowed
        pairs = [pair for pair in combinations(range(len(self.sizes)), 2) if allowed[pair] or allowed[pair[::-1]]]
        chances = {}
        for first, second in pairs:
            if freedom := (self.sizes[first] - 1) * (self.sizes[second] - 1):
                chances[first, second] = chdtrc(freedom, max(0, 2 * dependence(rows, self.sizes, (first, second))))
        if not chances:
            return "no two columns that may be joined both vary"
        first, second = closest = min(chances, key=chances.__getitem__)
        return (
            f"in {rows.n_cases:,.10g} rows, no two columns are related strongly enough to pay for an edge. "
            f"{self.names[first]} and {self.names[second]} come closest (p = {chances[closest]:.2g} by the G-test, "
            f"the least of {len(chances):,}). More rows, fewer bins or states, or the score aic would show weaker links"
        )

    def _tree(self, rows: Coded) -> list[Arc]:
        if self.method == "tan" and self.target is not None:
            return tree_augmented(rows, self.sizes, self.constraints, self.target)
        return chow_liu(rows, self.sizes, self.constraints)

    def _rough_graph(self, observed: np.ndarray, rows: Coded) -> list[Arc]:
        """A graph from which to draw the blanks."""
        return self._search(TableScore(self.score, rows, self.sizes, observed), self.constraints)

    def _by_pgmpy(self, rows: Coded, score: TableScore) -> FoundGraph:
        from bayeswork.pgmpy_adapter import searches

        # PC would link a constant column to every other.
        varying = pd.DataFrame({v: codes for v, codes in rows.columns.items() if codes.min() < codes.max()})
        if len(varying.columns) < 2:
            return oriented({}, self.constraints)
        if self.method == "ges":
            return oriented(searches.ges(varying, score.of), self.constraints)
        return self._by_pc(rows, varying, "chi_square", score)
