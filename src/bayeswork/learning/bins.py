"""Cutting numbers into labelled bins."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from bayeswork.model.nodes import Node

_MOST_DISTINCT = 100_000


class Histogram(NamedTuple):
    """Rising numbers and their counts. With very many, low bits are dropped: the same ones however rows are split."""

    numbers: np.ndarray
    counts: np.ndarray
    dropped_bits: int = 0

    @classmethod
    def of(cls, numbers: np.ndarray) -> "Histogram":
        return cls(*np.unique(numbers[~np.isnan(numbers)], return_counts=True))._bounded()

    @classmethod
    def pooled(cls, parts: Sequence["Histogram"]) -> "Histogram":
        if len(parts) == 1:
            return parts[0]
        numbers, counts, bits = zip(*parts, strict=True)
        order = np.argsort(np.concatenate(numbers))
        return cls(np.concatenate(numbers)[order], np.concatenate(counts)[order])._without(max(bits))._bounded()

    def _bounded(self) -> "Histogram":
        while len(self.numbers) > _MOST_DISTINCT:
            self = self._without(self.dropped_bits + 8)
        return self

    def _without(self, bits: int) -> "Histogram":
        numbers = (self.numbers.view(np.int64) >> bits << bits).view(float)
        starts = np.flatnonzero(np.diff(numbers, prepend=-np.inf))
        return Histogram(numbers[starts], np.add.reduceat(self.counts, starts), bits)


def equal_cuts(histogram: Histogram, n_bins: int) -> list[float]:
    """Cuts that leave each bin as near an equal share of the rows as ties allow."""
    numbers, counts, _ = histogram
    gaps: Any = range(len(numbers) - 1)
    if len(numbers) > n_bins:
        below = np.cumsum(counts)
        gaps = sorted({int(np.abs(below[:-1] - below[-1] * part / n_bins).argmin()) for part in range(1, n_bins)})
    return [_roundest(numbers[gap], numbers[gap + 1]) for gap in gaps]


def supervised_cuts(numbers: np.ndarray, classes: np.ndarray, n_classes: int, weights: Any) -> list[float]:
    """Fayyad and Irani's cuts: split where the classes' entropy falls most, while that shortens their description."""
    known = ~np.isnan(numbers)
    values, cells = np.unique(numbers[known], return_inverse=True)
    weights = None if weights is None else weights[known]
    table = np.bincount(cells * n_classes + classes[known], weights, len(values) * n_classes).reshape(-1, n_classes)
    gaps, waiting = [], [(0, len(values))]
    while waiting:
        start, stop = waiting.pop()
        if (size := _worthwhile_split(table[start:stop])) is not None:
            gaps.append(start + size)
            waiting += [(start, start + size), (start + size, stop)]
    # A number that says nothing alone may still matter beside another, so it keeps two halves.
    cuts = [_roundest(values[gap - 1], values[gap]) for gap in sorted(gaps)]
    return cuts or equal_cuts(Histogram(values, table.sum(axis=1)), 2)


def _worthwhile_split(table: np.ndarray) -> int | None:
    whole = table.sum(axis=0)
    if len(table) < 2 or whole.sum() <= 1:
        return None
    left, right = np.cumsum(table[:-1], axis=0), np.cumsum(table[:0:-1], axis=0)[::-1]
    remaining = _information(left) + _information(right)
    best = int(remaining.argmin())
    parts = np.array([whole, left[best], right[best]])
    n_present = np.count_nonzero(parts, axis=1)
    entropies = n_present * _information(parts) / parts.sum(axis=1)
    coding = n_present[0] * np.log(3) + np.log1p(-2 * 3.0 ** -n_present[0])  # log(3^k - 2)
    cost = np.log(whole.sum() - 1) + coding - entropies @ [1, -1, -1]
    return best + 1 if _information(whole) - remaining[best] > max(cost, 0) else None


def _information(counts: np.ndarray) -> np.ndarray:
    """The entropy of the last axis in nats, times its total."""
    totals = counts.sum(axis=-1)
    return xlogy(totals, totals) - xlogy(counts, counts).sum(axis=-1)


def _roundest(low: float, high: float) -> float:
    """A number with few digits that is above `low`, not above `high`, and near their middle."""
    lower, upper = Decimal(repr(float(low))), Decimal(repr(float(high)))
    middle, reach = (lower + upper) / 2, (upper - lower) / 2
    for exponent in range(reach.adjusted() + 1, reach.adjusted() - 2, -1):
        step = Decimal(1).scaleb(exponent)
        cut = (middle / step + Decimal("0.5")).to_integral_value(ROUND_FLOOR) * step
        # The upper number itself will do where it is one step above the lower, as 3 is above 2.
        if low < float(cut) <= high and (abs(cut - middle) <= reach / 2 or 2 * reach == step):
            return float(cut)
    return float(high)


def binned(name: Any, cuts: Sequence[float]) -> Node:
    """A node whose states are the bins between the cuts."""
    texts = [repr(float(cut)).removesuffix(".0") for cut in cuts]
    between = [f"{low} to {high}" for low, high in pairwise(texts)]
    return Node(name, [f"below {texts[0]}", *between, f"{texts[-1]} or more"] if texts else ["any"], cuts=cuts)
