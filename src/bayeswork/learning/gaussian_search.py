"""Finding a graph for rows of numbers."""

import math

import numpy as np
import pandas as pd

from bayeswork.inference.em import Stopping
from bayeswork.learning.constraints import Arc, parents_of
from bayeswork.learning.directions import FoundGraph, oriented
from bayeswork.learning.finder import Finder
from bayeswork.learning.gaussian_fit import LEAST_SD, Measures, Scatter, most_likely
from bayeswork.learning.search import Parents
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels

GAUSSIAN_METHODS = Labels(["hill-climbing", "pc", "ges"], "a structure search for Gaussian networks")
GAUSSIAN_SCORES = Labels(["blend", "bic", "aic"], "a score for Gaussian networks")
_MOST_ROUNDS = 10
_ROUGHLY = Stopping(max_iter=20, tolerance=1e-3)
_ROUNDED = 1e-5  # how far a copy in other units, rounded in a file, strays from its line
_SPARE_CASES = 3  # beyond one for each parent: the intercept's, and two that leave some noise to measure


class GaussianScore:
    """A family's log-likelihood less a cost for each parent. "blend" is BIC, and dearer with more columns."""

    def __init__(self, name: str, scatter: Scatter, n_cases: float, n_seen: np.ndarray):
        self.scatter, self._n_cases, self._n_seen = scatter, n_cases, n_seen
        self._cost = 1 if name == "aic" else math.log(max(n_cases, 2)) / 2
        if name == "blend":
            self._cost += math.log(len(n_seen) / 2)  # prior odds that give a variable about two neighbours

    def of(self, child: int, parents: Parents) -> float:
        if parents and len(parents) + _SPARE_CASES > self._n_seen[child]:
            return -math.inf
        _, sd = self.scatter.regression(child, sorted(parents))
        return -self._n_cases * math.log(sd) - self._cost * len(parents)

    def with_each(self, child: int, parents: Parents) -> np.ndarray:
        root = self.scatter.root
        basis, _ = np.linalg.qr(root[:, sorted(parents)])
        left = root - basis @ (basis.T @ root)  # of each variable, once the parents have explained what they can
        squares = np.maximum((left**2).sum(axis=0), LEAST_SD**2)
        variances = np.maximum(squares[child] - (left[:, child] @ left) ** 2 / squares, LEAST_SD**2)
        return -self._n_cases * np.log(variances) / 2 - self._cost * (len(parents) + 1)


class GaussianFinder(Finder[Measures]):
    """The searches over numbers."""

    n_escapes = 4

    def _find(self, rows: Measures) -> FoundGraph:
        if self.method == "pc" and rows.has_blanks:
            raise BayesworkError("PC takes no blanks among numbers: use the default search")
        together = rows.together()
        unseen = together < 1 + _SPARE_CASES
        # With blanks, the graph and the scatter that it leads one to expect are improved in turn.
        tried: list[list[Arc]] = [[]]
        scatter = None
        for _ in range(_MOST_ROUNDS if rows.has_blanks else 1):
            scatter = most_likely(rows, parents_of(tried[-1], len(self.names)), _ROUGHLY, start=scatter).scatter
            found = self._by_score(rows, GaussianScore(self.score, scatter, rows.n_cases, together.diagonal()), unseen)
            if set(found.arcs) in map(set, tried):
                break
            tried.append(found.arcs)
        return found

    def _determines(self, rows: Measures, first: int, second: int) -> bool:
        pair = rows.values[:, [first, second]]
        pair = pair[~np.isnan(pair).any(axis=1)]
        return len(pair) > _SPARE_CASES and np.linalg.matrix_rank(pair - pair.mean(axis=0), rtol=_ROUNDED) == 1

    def _why_unrelated(self, rows: Measures) -> str:
        return (
            f"in {rows.n_cases:,.10g} rows, no two columns lie near enough to a straight line to pay for an edge. "
            'More rows would show weaker links, and kind="discrete" curved ones'
        )

    def _by_score(self, rows: Measures, score: GaussianScore, unseen: np.ndarray) -> FoundGraph:
        """`unseen` marks the pairs that too few cases observe together."""
        if self.method == "pc":
            return self._by_pc(rows, pd.DataFrame(rows.values), "pearsonr", score)
        if self.method == "ges":
            from bayeswork.pgmpy_adapter import searches

            return oriented(searches.ges(pd.DataFrame(score.scatter.root), score.of), self.constraints)
        return self._climbed(score, self.constraints._replace(allowed=self.constraints.allowed & ~unseen))
