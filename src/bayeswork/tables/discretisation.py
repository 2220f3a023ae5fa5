"""Discretisation by equal-frequency binning, or by Fayyad and Irani's minimum description length (MDL) method.

Both work on a weighted histogram, which can be merged across partitions. Bin edges are rounded to few digits, since
they also name the states.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from itertools import pairwise

import numpy as np
from scipy.special import xlogy

from bayeswork.network.nodes import Node

_MAX_DISTINCT = 100_000  # numbers in a histogram; more places edges more finely, but takes memory and time
_BITS_PER_STEP = 4  # dropping more at once takes fewer passes, but may lose more precision than is needed
_SUM_SCALE = 2.0**64  # keeps sums of the largest floats finite; dividing by a power of two is exact


@dataclass(frozen=True)
class Histogram:
    """The weighted count of each pair (number, class) that occurs, in increasing order of number.

    If there are too many distinct numbers, their low bits are dropped: the same bits however the rows are partitioned.
    """

    numbers: np.ndarray
    classes: np.ndarray
    counts: np.ndarray
    sums: np.ndarray  # weighted sums of the untruncated numbers, divided by _SUM_SCALE
    dropped_bits: int = 0

    @classmethod
    def from_numbers(cls, numbers: np.ndarray, weights: np.ndarray | None, classes: np.ndarray | None) -> "Histogram":
        observed = ~np.isnan(numbers)
        numbers = numbers[observed]
        if weights is None and classes is None:
            values, counts = np.unique(numbers, return_counts=True)
            return cls(values, np.zeros(len(values), int), counts, values / _SUM_SCALE * counts)._limit_size()
        weights = np.ones(len(numbers)) if weights is None else weights[observed]
        classes = np.zeros(len(numbers), int) if classes is None else classes[observed]
        return cls(numbers, classes, weights, numbers / _SUM_SCALE * weights)._aggregate(0)._limit_size()

    @classmethod
    def merge(cls, parts: Sequence["Histogram"]) -> "Histogram":
        if len(parts) == 1:
            return parts[0]
        concatenated = cls(
            np.concatenate([part.numbers for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.sums for part in parts]),
        )
        return concatenated._aggregate(max(part.dropped_bits for part in parts))._limit_size()

    def _limit_size(self) -> "Histogram":
        bits = self.dropped_bits
        while np.count_nonzero(np.diff(_drop_low_bits(self.numbers, bits))) > _MAX_DISTINCT:
            bits += _BITS_PER_STEP
        return self if bits == self.dropped_bits else self._aggregate(bits)

    def _aggregate(self, bits: int) -> "Histogram":
        """Drop the numbers' low bits, sort the entries, and add up those with the same number and class."""
        values, positions = np.unique(_drop_low_bits(self.numbers, bits), return_inverse=True)
        lowest = self.classes.min(initial=0)
        span = int(self.classes.max(initial=0)) - int(lowest) + 1
        pairs, entries = np.unique(positions * span + self.classes - lowest, return_inverse=True)
        counts, sums = np.bincount(entries, self.counts), np.bincount(entries, self.sums)
        return Histogram(values[pairs // span], pairs % span + lowest, counts, sums, bits)

    def sum_out_classes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct numbers and their total counts."""
        starts = np.flatnonzero(np.diff(self.numbers, prepend=-np.inf))
        return self.numbers[starts], np.add.reduceat(self.counts, starts)


def _drop_low_bits(numbers: np.ndarray, bits: int) -> np.ndarray:
    return (numbers.view(np.int64) >> bits << bits).view(float)


def choose_n_bins(histogram: Histogram) -> int:
    """Return the default number of bins. More would keep detail, but hide moderate dependence from structure search."""
    n_cases = max(histogram.counts.sum(), len(histogram.numbers))  # the weights may be proportions
    if n_cases < 500:
        return 3
    return 4 if n_cases < 1000 else 5


def find_equal_frequency_edges(histogram: Histogram, n_bins: int) -> list[float]:
    """Return equal-frequency bin edges. A number frequent enough to fill a bin has one to itself."""
    numbers, counts = histogram.sum_out_classes()
    if len(numbers) <= n_bins:
        return [_choose_round_edge(low, high) for low, high in pairwise(numbers)]
    cumulative = np.concatenate([[0], np.cumsum(counts)])  # the count before each number, then the total
    # The point masses divide the numbers into segments. While there are too many, merge the lightest adjacent pair.
    masses = _find_point_masses(counts, n_bins)
    bounds = sorted({0, *masses, *(masses + 1), len(numbers)})
    while len(bounds) - 1 > n_bins:
        pair_totals = cumulative[bounds[2:]] - cumulative[bounds[:-2]]
        del bounds[pair_totals.argmin() + 1]
    # Give each spare bin to the segment whose bins are fullest.
    totals, lengths = np.diff(cumulative[bounds]), np.diff(bounds)
    allocation = np.ones(len(totals), int)
    for _ in range(n_bins - len(totals)):
        allocation[np.where(allocation < lengths, totals / allocation, -1).argmax()] += 1
    splits = set(bounds[1:-1])
    for (start, stop), n_segment_bins in zip(pairwise(bounds), allocation, strict=True):
        for rank in np.linspace(cumulative[start], cumulative[stop], n_segment_bins + 1)[1:-1]:
            splits.add(start + 1 + np.abs(cumulative[start + 1 : stop] - rank).argmin())
    return [_choose_round_edge(numbers[split - 1], numbers[split]) for split in sorted(splits)]


def _find_point_masses(counts: np.ndarray, n_bins: int) -> np.ndarray:
    """Return the positions of the numbers that would each fill a bin, once commoner numbers have taken theirs."""
    commonest = np.argsort(-counts, kind="stable")[: n_bins - 1]
    largest = counts[commonest]
    remaining = counts.sum() - (np.cumsum(largest) - largest)
    fills_bin = largest >= remaining / (n_bins - np.arange(n_bins - 1))
    return commonest[np.logical_and.accumulate(fills_bin)]


def find_mdl_edges(histogram: Histogram) -> list[float]:
    """Return Fayyad and Irani's edges: split recursively at the least class entropy, while MDL accepts the split."""
    labelled = histogram.classes >= 0
    numbers, classes, counts = histogram.numbers[labelled], histogram.classes[labelled], histogram.counts[labelled]
    splits, stack = [], [slice(0, len(numbers))]
    while stack:
        part = stack.pop()
        if (size := _find_mdl_split(numbers[part], classes[part], counts[part])) is not None:
            splits.append(part.start + size)
            stack += [slice(part.start, part.start + size), slice(part.start + size, part.stop)]
    if not splits:  # a feature that is uninformative alone may still interact with another
        return find_equal_frequency_edges(histogram, 2)
    return [_choose_round_edge(numbers[split - 1], numbers[split]) for split in sorted(splits)]


def _find_mdl_split(numbers: np.ndarray, classes: np.ndarray, counts: np.ndarray) -> int | None:
    """Return the number of entries below the best split, or None if it fails the MDL criterion.

    For N cases of k classes with entropy H, that is N gain > log(N - 1) + log(3^k - 2) - (k H - k₁ H₁ - k₂ H₂).
    """
    sizes = np.flatnonzero(np.diff(numbers)) + 1
    total = counts.sum()
    if not len(sizes) or total <= 1:
        return None
    prefixes = _accumulate_entropy(classes, counts)
    suffixes = _accumulate_entropy(classes[::-1], counts[::-1])[::-1]
    size = int(sizes[(prefixes[sizes - 1] + suffixes[sizes]).argmin()])
    whole, left, right = prefixes[-1], prefixes[size - 1], suffixes[size]
    k, k_left, k_right = (len(np.unique(part)) for part in (classes, classes[:size], classes[size:]))
    coding = k * math.log(3) + math.log1p(-2 * 3.0**-k)  # log(3^k - 2), without overflow
    entropies = k * whole / total - k_left * left / counts[:size].sum() - k_right * right / counts[size:].sum()
    cost = math.log(total - 1) + coding - entropies
    return size if whole - left - right > max(cost, 1e-9 * total) else None  # rounding error is not a gain


def _accumulate_entropy(classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return N H = N log N - Σ n log n for each prefix of the entries, where n are its class counts and N = Σ n.

    An entry changes only the term of its own class, so the cost does not grow with the number of classes.
    """
    order = np.argsort(classes, kind="stable")
    before = np.cumsum(counts[order]) - counts[order]
    before = np.maximum(before - before[np.searchsorted(classes[order], classes[order])], 0)  # within its class
    after = before + counts[order]
    changes = np.empty(len(counts))
    changes[order] = xlogy(after, after) - xlogy(before, before)
    totals = np.cumsum(counts)
    return xlogy(totals, totals) - np.cumsum(changes)


def _choose_round_edge(low: float, high: float) -> float:
    """Return a number in (low, high] that has few digits and is near the midpoint."""
    lower, upper = Decimal(repr(float(low))), Decimal(repr(float(high)))
    middle, radius = (lower + upper) / 2, (upper - lower) / 2
    for exponent in range(radius.adjusted() + 1, radius.adjusted() - 2, -1):
        step = Decimal(1).scaleb(exponent)
        edge = (middle / step + Decimal("0.5")).to_integral_value(ROUND_FLOOR) * step
        # `high` itself will do if it is one step above `low`, as 3 is above 2.
        if low < float(edge) <= high and (abs(edge - middle) <= radius / 2 or 2 * radius == step):
            return float(edge)
    return float(high)


def fit_typical_values(node: Node, histogram: Histogram) -> Node:
    """Return the node with each bin's mean as its typical value. An empty bin gets its midpoint, or its only edge."""
    edges = np.array(node.cuts, dtype=float)
    lowest = np.concatenate([[-np.inf], edges])
    highest = np.concatenate([np.nextafter(edges, -np.inf), [np.inf]])
    bins = np.searchsorted(edges, histogram.numbers, side="right")
    counts, sums = (np.bincount(bins, values, len(lowest)) for values in (histogram.counts, histogram.sums))
    typical = np.concatenate([edges[:1], edges[:-1] / 2 + edges[1:] / 2, edges[-1:]]) if len(edges) else np.zeros(1)
    np.divide(sums, counts / _SUM_SCALE, out=typical, where=counts > 0)
    rounded = [float(f"{number:.12g}") for number in typical]  # so that the order of summation does not matter
    return node.changed(typical=np.clip(rounded, lowest, highest).tolist())
