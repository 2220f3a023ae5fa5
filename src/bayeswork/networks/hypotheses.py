"""Bayes' rule, expected utility and Bayesian search, on labelled numbers."""

import heapq
import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.inference.arithmetic import from_logs, logarithm
from bayeswork.model.entries import ROW_TOLERANCE
from bayeswork.model.errors import BayesworkError, ImpossibleEvidenceError, ModelError, check_count
from bayeswork.model.labels import Labels, listed
from bayeswork.model.numbers import as_number


def bayes(prior: Any, likelihood: Any) -> pd.Series:
    """The posterior of each hypothesis. Both arguments map hypotheses to numbers, or list them in one order."""
    priors = _distribution(prior, "The prior")
    likelihoods = _numbers(likelihood, "The likelihood", priors.index, low=0)
    joint = from_logs(logarithm(priors.to_numpy()) + logarithm(likelihoods.to_numpy()))
    if not joint.any():
        raise ImpossibleEvidenceError("The evidence has probability 0 under every hypothesis that the prior allows")
    return pd.Series(joint / joint.sum(), priors.index, name="probability")


def expected_utility(outcomes: Any, utility: Any) -> pd.Series:
    """Each action's expected utility, from `{action: {outcome: probability}}` and `{outcome: utility}`.

    `outcomes` may be a DataFrame with the actions on either axis. An outcome that an action omits cannot happen.
    """
    utilities = _numbers(utility, "The utility")
    if isinstance(outcomes, pd.DataFrame) and set(outcomes.columns) <= set(utilities.index):
        outcomes = outcomes.T
    if not hasattr(outcomes, "items") or not all(isinstance(row, Iterable) for _, row in outcomes.items()):
        raise BayesworkError("Give the outcomes as {action: {outcome: probability}}")
    expected = {}
    for action, chances in outcomes.items():
        terms = _distribution(chances, f"The action {action}", utilities.index, default=0) * utilities
        # A fair bet is worth 0, not the rounding error of its terms.
        expected[action] = 0 if abs(terms.sum()) < 1e-14 * terms.abs().sum() else terms.sum()
    return pd.Series(expected, dtype=float, name="expected utility")


class Search:
    """The search for an object that lies in one of several cells.

    `prior` maps cells to probabilities, or is a grid whose cells are (row, column). `detection` is the chance
    that searching the right cell finds the object: one number, or one per cell.
    """

    def __init__(self, prior: Any, detection: Any):
        start = _distribution(prior, "The prior")
        if isinstance(detection, str) or not isinstance(detection, Iterable):
            detection = [detection] * len(start)
        self._detection = _numbers(detection, "The detection", start.index, low=0, high=1).to_numpy()
        self._index, self._cells = start.index, Labels(start.index.tolist(), "a cell")
        self._log_belief = logarithm(start.to_numpy())  # not normalised; long searches would underflow floats

    @property
    def belief(self) -> pd.Series:
        """The probability of each cell, given the misses so far. For a grid, `.unstack()` gives the map."""
        weights = from_logs(self._log_belief)
        return pd.Series(weights / weights.sum(), self._index, name="probability")

    def best(self) -> Hashable:
        """The cell whose search is most likely to succeed: the most probable one, if detection is even."""
        return self.plan(1)[0]

    def miss(self, cell: Hashable) -> "Search":
        """Record that a search of the cell found nothing. Returns this search, so that calls can be chained."""
        position = self._cells.position(cell)
        updated = self._log_belief.copy()
        updated[position] += logarithm(1 - self._detection[position])
        if updated.max() == -np.inf:
            raise ImpossibleEvidenceError(f"A search of {cell} cannot miss: the object can be nowhere else")
        self._log_belief = updated
        return self

    def plan(self, n: int) -> list[Hashable]:
        """The next `n` cells to search if each one misses; fewer if success is by then certain."""
        check_count(n, "The number of searches", least=0)
        chances = self._log_belief + logarithm(self._detection)
        if chances.max() == -np.inf:
            raise BayesworkError("No search can succeed: detection is 0 wherever the object may be")
        costs, after_miss = (-chances).tolist(), logarithm(1 - self._detection).tolist()
        queue = [(cost, position) for position, cost in enumerate(costs)]
        heapq.heapify(queue)
        cells: list[Hashable] = []
        while len(cells) < n and queue[0][0] < math.inf:
            cost, position = queue[0]
            heapq.heapreplace(queue, (cost - after_miss[position], position))
            cells.append(self._cells.labels[position])
        return cells


def _distribution(values: Any, what: str, index: pd.Index | None = None, default: float | None = None) -> pd.Series:
    numbers = _numbers(values, what, index, low=0, default=default)
    if abs(numbers.sum() - 1) > ROW_TOLERANCE + 1e-12:
        raise ModelError(f"{what} has probabilities that sum to {numbers.sum():.6g}, not 1")
    return numbers / numbers.sum()


def _numbers(
    values: Any,
    what: str,
    index: pd.Index | None = None,
    low: float = -math.inf,
    high: float = math.inf,
    default: float | None = None,
) -> pd.Series:
    """Finite floats from a mapping, list or grid, lined up with `index` by label if they have labels."""
    is_grid = np.ndim(np.asarray(values, dtype=object)) == 2
    series = pd.DataFrame(values).stack(future_stack=True) if is_grid else pd.Series(values, dtype=object)
    if index is not None and (is_grid or hasattr(values, "items")):
        labels = Labels(index.tolist(), f"expected in {what[0].lower()}{what[1:]}")
        by_position = {labels.position(label): value for label, value in series.items()}
        if len(by_position) < len(series):
            raise ModelError(f"{what} gives one label twice, among {listed(series.index)}")
        missing = [label for position, label in enumerate(labels.labels) if position not in by_position]
        if missing and default is None:
            raise ModelError(f"{what} has no value for {listed(missing)}")
        series = pd.Series([by_position.get(position, default) for position in range(len(index))], dtype=object)
    if series.empty:
        raise ModelError(f"{what} is empty")
    if index is not None and len(series) != len(index):
        raise ModelError(f"{what} has {len(series)} values, but needs one for each of {listed(index)}")
    numbers = pd.Series([float(as_number(value, what)) for value in series], series.index if index is None else index)
    if len(wrong := numbers[~(np.isfinite(numbers) & numbers.between(low, high))]):
        raise ModelError(f"{what} has {wrong.iloc[0]} for {wrong.index[0]}, which is out of range")
    return numbers
