"""Finding a graph for coded rows, by the method that the user names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayeswork.learning.coded import Coded
from bayeswork.learning.constraints import Arc, Constraints, parents_of
from bayeswork.learning.directions import FoundGraph, classified, oriented
from bayeswork.learning.filling import filled
from bayeswork.learning.neighbours import with_neighbours
from bayeswork.learning.scores import ScoreName, TableScore
from bayeswork.learning.search import search
from bayeswork.learning.trees import chow_liu, dependence, tree_augmented
from bayeswork.model.errors import BayesworkError, ModelError, TooLargeError
from bayeswork.model.labels import Name, listed

_MOST_REPEATED_CELLS = 100_000_000
_BAR_WIDTH = 20


@dataclass(frozen=True)
class Finder:
    """One way to find a graph over these variables, which can be run on any sample of the rows."""

    method: str
    names: Sequence[Name]
    sizes: Sequence[int]
    constraints: Constraints
    score: ScoreName
    target: int | None
    random: np.random.Generator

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

    def find(self, rows: Coded) -> FoundGraph:
        if self.constraints.max_parents == 0 or len(self.sizes) == 1:
            return FoundGraph([], set())
        if self.method in ("tree", "tan"):
            arcs = self._tree(rows)
            return classified(arcs, self.constraints, doubtful=set(arcs))
        observed = np.ones(len(self.sizes))
        if rows.with_blanks().any():
            # A resample may have no value at all in a column.
            n_values = [max(rows.counts([v], self.sizes).sum(), rows.row_weights.min()) for v in rows.columns]
            observed = np.array(n_values) / rows.n_cases
            rows = filled(rows, self.sizes, lambda drawn: self._climb(drawn, observed, self.constraints), self.random)
        if self.method in ("pc", "ges"):
            return oriented(self._by_pgmpy(rows, observed), self.constraints)
        arcs = self._climb(rows, observed, self.constraints)
        # A search that can draw no collider says nothing of direction.
        found = classified(arcs, self.constraints, set(arcs) if self.constraints.max_parents == 1 else ())
        if self.target is None:
            return found
        # Nor do edges that were chosen to predict, beyond what the free search settled.
        settled = set(found.arcs) - found.unsettled
        arcs = self._climb(rows, observed, with_neighbours(rows, self.sizes, self.constraints, self.target))
        return classified(arcs, self.constraints, set(arcs) - settled)

    def resampled(self, rows: Coded, n_resamples: int, progress: Callable[[str], object]) -> Iterator[FoundGraph]:
        for weights in bootstrap_weights(rows.row_weights, n_resamples, self.random, progress):
            yield self.find(Coded(rows.columns, weights).where(weights > 0))

    def why_empty(self, rows: Coded) -> str:
        """Why a single search found no edge."""
        if len(self.sizes) == 1:
            return "there is only one column"
        allowed = self.constraints.allowed
        pairs = [pair for pair in combinations(range(len(self.sizes)), 2) if allowed[pair] or allowed[pair[::-1]]]
        if not pairs or self.constraints.max_parents == 0:
            return "tiers, forbidden or max_parents rule out every edge"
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

    def _climb(self, rows: Coded, observed: np.ndarray, constraints: Constraints) -> list[Arc]:
        return search(TableScore(self.score, rows, self.sizes, observed), constraints, self.random)

    def _by_pgmpy(self, rows: Coded, observed: np.ndarray) -> dict[Arc, float]:
        from bayeswork.pgmpy_adapter import searches

        # PC would link a constant column to every other.
        varying = {variable: codes for variable, codes in rows.columns.items() if codes.min() < codes.max()}
        if len(varying) < 2:
            return {}
        if self.method == "ges":
            return searches.ges(pd.DataFrame(varying), TableScore(self.score, rows, self.sizes, observed).of)
        check_repeatable(rows.row_weights, len(varying))
        repeated = Coded(varying, rows.weights).split(rows.row_weights.astype(int))
        return searches.pc(pd.DataFrame(repeated.columns))


def bootstrap_weights(
    weights: np.ndarray, n_resamples: int, random: np.random.Generator, progress: Callable[[str], object]
) -> Iterator[np.ndarray]:
    """The rows' weights in so many bootstrap samples, each of as many cases as the rows stand for."""
    n_cases, shares = max(1, round(weights.sum())), weights / weights.sum()
    for done in range(1, n_resamples + 1):
        yield random.multinomial(n_cases, shares).astype(float)
        bar = ("█" * (_BAR_WIDTH * done // n_resamples)).ljust(_BAR_WIDTH, "░")
        progress(f"Resampling {bar} {done} of {n_resamples}")


def check_repeatable(weights: np.ndarray, n_columns: int) -> None:
    """PC takes no weights, so each row is repeated for it."""
    if (weights % 1).any():
        raise BayesworkError("PC tests counts of rows, so its weights must be whole numbers")
    if weights.sum() * n_columns > _MOST_REPEATED_CELLS:
        raise TooLargeError(f"PC takes at most {_MOST_REPEATED_CELLS:,} cells, counting each row by its weight")
