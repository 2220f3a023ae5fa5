"""Cutting numbers into labelled bins."""

import math
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from bayeswork.core.labels import Name
from bayeswork.network.nodes import Node

_MOST_DISTINCT = 100_000
_BITS_AT_ONCE = 4
_SCALE = 2.0**64  # keeps sums of the largest floats finite, and changes no digit


class Histogram(NamedTuple):
    """An entry for each pair of a number and a class that occurs, by rising number.

    With very many numbers, their low bits are dropped: the same ones however the rows are split.
    """

    numbers: np.ndarray
    classes: np.ndarray
    counts: np.ndarray
    sums: np.ndarray  # of the numbers as they were, over _SCALE
    dropped_bits: int = 0

    @classmethod
    def of(cls, numbers: np.ndarray, weights: np.ndarray | None, classes: np.ndarray | None) -> "Histogram":
        known = ~np.isnan(numbers)
        numbers = numbers[known]
        if weights is None and classes is None:
            values, times = np.unique(numbers, return_counts=True)
            return cls(values, np.zeros(len(values), int), times, values / _SCALE * times)._bounded()
        counts = np.ones(len(numbers)) if weights is None else weights[known]
        classes = np.zeros(len(numbers), int) if classes is None else classes[known]
        return cls(numbers, classes, counts, numbers / _SCALE * counts)._grouped(0)._bounded()

    @classmethod
    def pooled(cls, parts: Sequence["Histogram"]) -> "Histogram":
        if len(parts) == 1:
            return parts[0]
        together = cls(
            np.concatenate([part.numbers for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.sums for part in parts]),
        )
        return together._grouped(max(part.dropped_bits for part in parts))._bounded()

    def _bounded(self) -> "Histogram":
        bits = self.dropped_bits
        while np.count_nonzero(np.diff(_truncated(self.numbers, bits))) > _MOST_DISTINCT:
            bits += _BITS_AT_ONCE
        return self if bits == self.dropped_bits else self._grouped(bits)

    def _grouped(self, bits: int) -> "Histogram":
        values, positions = np.unique(_truncated(self.numbers, bits), return_inverse=True)
        lowest = self.classes.min(initial=0)
        span = int(self.classes.max(initial=0)) - int(lowest) + 1
        pairs, entries = np.unique(positions * span + self.classes - lowest, return_inverse=True)
        counts, sums = np.bincount(entries, self.counts), np.bincount(entries, self.sums)
        return Histogram(values[pairs // span], pairs % span + lowest, counts, sums, bits)

    def by_number(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct numbers and their counts, whatever the class."""
        starts = np.flatnonzero(np.diff(self.numbers, prepend=-np.inf))
        return self.numbers[starts], np.add.reduceat(self.counts, starts)


def _truncated(numbers: np.ndarray, bits: int) -> np.ndarray:
    return (numbers.view(np.int64) >> bits << bits).view(float)


def usual_bins(histogram: Histogram) -> int:
    """As many bins as the cases can fill: with more, a search no longer finds a moderate dependence."""
    n_cases = max(histogram.counts.sum(), len(histogram.numbers))  # weights may be shares
    if n_cases < 500:
        return 3
    return 4 if n_cases < 1000 else 5


def equal_cuts(histogram: Histogram, n_bins: int) -> list[float]:
    """Cuts into equal shares. A number that would fill a share takes one bin, and the rest share the others."""
    numbers, counts = histogram.by_number()
    if len(numbers) <= n_bins:
        return [_roundest(low, high) for low, high in pairwise(numbers)]
    below = np.concatenate([[0], np.cumsum(counts)])  # the count before each number, then the total
    ties = _ties(counts, n_bins)
    edges = sorted({0, *ties, *(ties + 1), len(numbers)})
    while len(edges) - 1 > n_bins:
        joined = below[edges[2:]] - below[edges[:-2]]
        del edges[joined.argmin() + 1]
    # Each spare bin goes to the stretch whose bins are fullest.
    totals, lengths = np.diff(below[edges]), np.diff(edges)
    shares = np.ones(len(totals), int)
    for _ in range(n_bins - len(totals)):
        shares[np.where(shares < lengths, totals / shares, -1).argmax()] += 1
    gaps = set(edges[1:-1])
    for (start, stop), share in zip(pairwise(edges), shares, strict=True):
        for goal in np.linspace(below[start], below[stop], share + 1)[1:-1]:
            gaps.add(start + 1 + np.abs(below[start + 1 : stop] - goal).argmin())
    return [_roundest(numbers[gap - 1], numbers[gap]) for gap in sorted(gaps)]


def _ties(counts: np.ndarray, n_bins: int) -> np.ndarray:
    """The positions of the numbers that each fill a share of what the commoner ones leave."""
    commonest = np.argsort(-counts, kind="stable")[: n_bins - 1]
    largest = counts[commonest]
    left = counts.sum() - (np.cumsum(largest) - largest)
    fills = largest >= left / (n_bins - np.arange(n_bins - 1))
    return commonest[np.logical_and.accumulate(fills)]


def supervised_cuts(histogram: Histogram) -> list[float]:
    """Fayyad and Irani's cuts: split where the classes' entropy falls most, while that shortens their description."""
    known = histogram.classes >= 0
    numbers, classes, counts = histogram.numbers[known], histogram.classes[known], histogram.counts[known]
    gaps, waiting = [], [slice(0, len(numbers))]
    while waiting:
        part = waiting.pop()
        if (size := _worthwhile_split(numbers[part], classes[part], counts[part])) is not None:
            gaps.append(part.start + size)
            waiting += [slice(part.start, part.start + size), slice(part.start + size, part.stop)]
    if not gaps:  # a number that says nothing alone may still matter beside another
        return equal_cuts(histogram, 2)
    return [_roundest(numbers[gap - 1], numbers[gap]) for gap in sorted(gaps)]


def _worthwhile_split(numbers: np.ndarray, classes: np.ndarray, counts: np.ndarray) -> int | None:
    """How many entries go below the best cut, if it is worth making."""
    sizes = np.flatnonzero(np.diff(numbers)) + 1
    total = counts.sum()
    if not len(sizes) or total <= 1:
        return None
    first = _running_information(classes, counts)
    last = _running_information(classes[::-1], counts[::-1])[::-1]
    size = int(sizes[(first[sizes - 1] + last[sizes]).argmin()])
    whole, left, right = first[-1], first[size - 1], last[size]
    k, k_left, k_right = (len(np.unique(part)) for part in (classes, classes[:size], classes[size:]))
    coding = k * math.log(3) + math.log1p(-2 * 3.0**-k)  # log(3^k - 2)
    entropies = k * whole / total - k_left * left / counts[:size].sum() - k_right * right / counts[size:].sum()
    cost = math.log(total - 1) + coding - entropies
    return size if whole - left - right > max(cost, 1e-9 * total) else None


def _running_information(classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The classes' entropy in nats, times their total, over the entries up to each one.

    An entry changes only its own class's term, so the work does not grow with the number of classes.
    """
    order = np.argsort(classes, kind="stable")
    before = np.cumsum(counts[order]) - counts[order]
    before = np.maximum(before - before[np.searchsorted(classes[order], classes[order])], 0)  # within its class
    after = before + counts[order]
    changes = np.empty(len(counts))
    changes[order] = xlogy(after, after) - xlogy(before, before)
    totals = np.cumsum(counts)
    return xlogy(totals, totals) - np.cumsum(changes)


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


def binned(name: Name, cuts: Sequence[float], histogram: Histogram) -> Node:
    """A node whose states are the bins between the cuts."""
    texts = [repr(float(cut)).removesuffix(".0") for cut in cuts]
    between = [f"{low} to {high}" for low, high in pairwise(texts)]
    states = [f"below {texts[0]}", *between, f"{texts[-1]} or more"] if texts else ["any"]
    return with_typical(Node(name, states, cuts=cuts), histogram)


def with_typical(node: Node, histogram: Histogram) -> Node:
    """The binned node with the mean of each bin's numbers. An empty bin takes its middle, or else its one edge."""
    cuts = np.array(node.cuts, dtype=float)
    lowest = np.concatenate([[-np.inf], cuts])
    highest = np.concatenate([np.nextafter(cuts, -np.inf), [np.inf]])
    bins = np.searchsorted(cuts, histogram.numbers, side="right")
    counts, sums = (np.bincount(bins, values, len(lowest)) for values in (histogram.counts, histogram.sums))
    typical = np.concatenate([cuts[:1], cuts[:-1] / 2 + cuts[1:] / 2, cuts[-1:]]) if len(cuts) else np.zeros(1)
    np.divide(sums, counts / _SCALE, out=typical, where=counts > 0)
    rounded = [float(f"{number:.12g}") for number in typical]  # so that the order of the sums does not show
    return node.changed(typical=np.clip(rounded, lowest, highest).tolist())
