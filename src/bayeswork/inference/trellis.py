"""Passing messages along sequences whose steps are each a matrix and a vector over the same few states.

NumPy is quick only on long arrays, so sequences run side by side as lanes, and a long one is cut into several.
A lane needs the message that leaves the lane before it. Most chains forget where they began, so a guess serves
for one pass, and the next pass confirms what came out. For the others, each lane is run from every state.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeswork.inference.arithmetic import FLOATS, LOGS, Arithmetic, logarithm

MAXIMA = LOGS._replace(plus=np.maximum)

_SMALLEST_SAFE = 1e-70  # four entries above this multiply without underflow
_SAME = 1e-13
_ENTRIES_AT_ONCE = 2**16
_MOST_GUESSES = 4
_FEWEST_LANES = 4
_SHORTEST_LANE = 64
# Entries that NumPy gets through in the time that it takes to start on one step.
_ENTRIES_PER_STEP = 2500


class Lookup(NamedTuple):
    """Tables along the last axis, and which of them each row uses."""

    tables: np.ndarray
    which: np.ndarray

    def at(self, rows: np.ndarray | slice) -> np.ndarray:
        """The rows' tables. If all rows share one, it is left to broadcast."""
        return self.tables if self.tables.shape[-1] == 1 else self.tables.take(self.which[rows], axis=-1)


class UnderflowError(ArithmeticError):
    """Floats cannot be trusted with these sequences."""


class _Lanes(NamedTuple):
    """Runs of rows, in order. A lane that `follows` continues the sequence of the lane before it."""

    starts: np.ndarray
    lengths: np.ndarray
    follows: np.ndarray


class _Pass(NamedTuple):
    """The message into each row and its total with the row's vector; and the message out of each lane."""

    messages: np.ndarray
    totals: np.ndarray
    leaving: np.ndarray


class _Sweep:
    """One direction. A row's message is weighed by its vector, scaled to a total of 1, and moved by its matrix."""

    def __init__(self, moves: Lookup, weights: Lookup, arithmetic: Arithmetic):
        self.moves, self.weights, self.arithmetic = moves, weights, arithmetic
        self.size, self.n_rows = len(weights.tables), len(weights.which)
        self.is_matmul = arithmetic is FLOATS and moves.tables.shape[-1] == 1
        self.width = self.size if self.is_matmul else self.size**2  # entries for one row
        self.one = 1.0 if arithmetic is FLOATS else 0.0
        self.least = np.finfo(float).tiny if arithmetic is FLOATS else np.finfo(float).min

    def over(self, lengths: np.ndarray) -> _Pass:
        """The pass over sequences of these lengths."""
        most = max(_SHORTEST_LANE, math.isqrt(self.n_rows))
        if lengths.max() > _FEWEST_LANES * most and self.width < _ENTRIES_PER_STEP:
            lanes = _cut(lengths, most)
            done = self._settled(lanes, np.full((self.size, len(lanes.starts)), self.one))
            if done is None and self.size * self.width <= _ENTRIES_PER_STEP:
                done = self._settled(lanes, self._entering(lanes))
            if done is not None:
                return done
        return self._pass(_cut(lengths, lengths.max()), np.full((self.size, len(lengths)), self.one))

    def _settled(self, lanes: _Lanes, entering: np.ndarray) -> _Pass | None:
        """A pass in which what enters each lane is what left the one before, if one is soon found."""
        for _ in range(_MOST_GUESSES):
            done = self._pass(lanes, entering)
            guess, entering = entering, np.where(lanes.follows, np.roll(done.leaving, 1, axis=1), self.one)
            if np.allclose(guess, entering, rtol=_SAME, atol=0 if self.arithmetic is FLOATS else 10 * _SAME):
                return done
        return None

    def _pass(self, lanes: _Lanes, entering: np.ndarray) -> _Pass:
        # Written in the order of the work and sorted afterwards, which is quicker than scattering each step.
        messages, totals = np.empty((self.size, self.n_rows)), np.empty(self.n_rows)
        places, leaving, end = np.empty(self.n_rows, np.intp), entering.copy(), 0
        for _, rows, message, total in self._steps(lanes.starts, lanes.lengths, leaving):
            start, end = end, end + len(rows)
            messages[:, start:end], totals[rows], places[rows] = message, total, np.arange(start, end)
        if self.arithmetic is FLOATS and messages.min() < _SMALLEST_SAFE and _is_tiny(messages, 0, _SMALLEST_SAFE):
            raise UnderflowError
        return _Pass(messages.take(places, axis=1), totals, leaving)

    def _steps(
        self, starts: np.ndarray, lengths: np.ndarray, carried: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """The lanes, rows, messages and totals of each step. What is `carried` in is replaced by what leaves."""
        times, divide, plus = self.arithmetic.times, self.arithmetic.divide, self.arithmetic.plus
        longest_first = np.argsort(-lengths, kind="stable")
        for part in batches(len(starts), self.width):
            lanes = longest_first[part]
            rows, message = starts[lanes], carried.take(lanes, axis=1)
            still_going = np.searchsorted(-lengths[lanes], -np.arange(1, lengths[lanes[0]] + 1))
            for count in still_going.tolist():
                weighed = times(message, self.weights.at(rows))
                total = plus.reduce(weighed, axis=0)
                yield lanes, rows, message, total
                divide(weighed, np.maximum(total, self.least), out=weighed)
                if self.is_matmul:
                    message = self.moves.tables[:, :, 0].T @ weighed
                else:
                    message = plus.reduce(times(weighed[:, None], self.moves.at(rows)), axis=0)
                if count < len(lanes):
                    carried[:, lanes[count:]] = message[:, count:]
                    lanes, rows, message = lanes[:count], rows[:count], message[:, :count]
                rows = rows + 1

    def _entering(self, lanes: _Lanes) -> np.ndarray:
        """What enters each lane, from what each lane makes of each single state."""
        size, n_lanes, is_floats = self.size, len(lanes.starts), self.arithmetic is FLOATS
        as_logs, plus = (logarithm, np.logaddexp) if is_floats else (np.asarray, self.arithmetic.plus)
        carried = np.tile(np.eye(size) if is_floats else logarithm(np.eye(size)), n_lanes)
        scales = np.zeros(size * n_lanes)
        for running, _, _, total in self._steps(lanes.starts.repeat(size), lanes.lengths.repeat(size), carried):
            scales[running] += as_logs(total)
        outcomes, scales = as_logs(carried).reshape(size, n_lanes, size), scales.reshape(n_lanes, size)
        entering = np.zeros((size, n_lanes))
        for lane in np.flatnonzero(lanes.follows):
            shares = entering[:, lane - 1] + scales[lane - 1]
            shares -= max(plus.reduce(shares), np.finfo(float).min)
            entering[:, lane] = plus.reduce(outcomes[:, lane - 1] + shares, axis=1)
        return np.exp(entering) if is_floats else entering


def _cut(lengths: np.ndarray, most: int) -> _Lanes:
    counts = -(-lengths // most)
    places = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    own = np.minimum(most, lengths.repeat(counts) - most * places)
    return _Lanes(own.cumsum() - own, own, places > 0)


def batches(count: int, width: int) -> Iterator[slice]:
    """Runs of so many items, of `width` entries each, that are small enough to stay in the processor's cache."""
    most = max(1, _ENTRIES_AT_ONCE // width)
    return (slice(start, min(start + most, count)) for start in range(0, count, most))


def _is_tiny(values: np.ndarray, zero: float, smallest: float) -> bool:
    return bool(((values > zero) & (values < smallest)).any())


class Trellis:
    """Sequences of these `lengths`, end to end. `moves` lead into each row, and `weights` are its likelihoods.

    Both are given as logarithms. In FLOATS, an UnderflowError is raised wherever a digit could be lost.
    """

    def __init__(self, moves: Lookup, weights: Lookup, lengths: np.ndarray, arithmetic: Arithmetic):
        self.lengths, self.arithmetic = lengths, arithmetic
        self.size, self.n_rows = len(weights.tables), len(weights.which)
        self.starts = lengths.cumsum() - lengths
        self.moves, self._move_scales = self._scaled(moves)
        self.weights, self._weight_scales = self._scaled(weights)
        leaving = Lookup(self.moves.tables, np.roll(moves.which, -1))
        self._forward = _Sweep(leaving, self.weights, arithmetic).over(lengths)
        self.log_totals = logarithm(self._forward.totals) if arithmetic is FLOATS else self._forward.totals

    def _scaled(self, logs: Lookup) -> tuple[Lookup, Lookup]:
        """Tables whose largest entry is 1, and the logarithm of what each was divided by."""
        peaks = logs.tables.max(axis=tuple(range(logs.tables.ndim - 1)))
        peaks[np.isinf(peaks)] = 0
        tables = logs.tables - peaks
        if self.arithmetic is FLOATS:
            if _is_tiny(tables, -np.inf, math.log(_SMALLEST_SAFE)):
                raise UnderflowError
            np.exp(tables, out=tables)
        return Lookup(tables, logs.which), Lookup(peaks, logs.which)

    def log_likelihoods(self) -> np.ndarray:
        """For each row, given the rows before it."""
        moved = self._move_scales.tables[self.moves.which]
        moved[self.starts] = 0
        return self.log_totals + moved + self._weight_scales.at(slice(None))

    @cached_property
    def _backward(self) -> np.ndarray:
        """The likelihood of each row and all that follows it, for each of its states, up to a constant."""
        moves = Lookup(self.moves.tables.swapaxes(0, 1), self.moves.which[::-1].copy())
        weights = Lookup(self.weights.tables, self.weights.which[::-1].copy())
        messages = _Sweep(moves, weights, self.arithmetic).over(self.lengths[::-1]).messages[:, ::-1]
        return self.arithmetic.times(messages, self.weights.at(slice(None)))

    def _normalised(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        product = self.arithmetic.times(first, second)
        return self.arithmetic.divide(product, self.arithmetic.plus.reduce(product, axis=0), out=product)

    def _filtered(self) -> np.ndarray:
        return self._normalised(self._forward.messages, self.weights.at(slice(None)))

    def filtered(self) -> np.ndarray:
        """Each state's probability in each row, given the rows so far."""
        return self.arithmetic.decode(self._filtered())

    def smoothed(self) -> np.ndarray:
        """Each state's probability in each row, given its whole sequence."""
        return self.arithmetic.decode(self._normalised(self._forward.messages, self._backward))

    def expected_moves(self) -> np.ndarray:
        """How often each entry of each matrix is expected to be taken."""
        times, divide, plus = self.arithmetic.times, self.arithmetic.divide, self.arithmetic.plus
        before = np.roll(self._filtered(), 1, axis=1)
        after = divide(self._backward, plus.reduce(times(self._forward.messages, self._backward), axis=0))
        after[:, self.starts] = 0 if self.arithmetic is FLOATS else -np.inf
        if self.arithmetic is FLOATS and self.moves.tables.shape[-1] == 1:
            return self.moves.tables * (before @ after.T)[:, :, None]
        counts = np.zeros(self.moves.tables.shape)
        for rows in batches(self.n_rows, self.size**2):
            pairs = times(times(before[:, None, rows], self.moves.at(rows)), after[:, rows])
            add_by(counts, self.moves.which[rows], self.arithmetic.decode(pairs))
        return counts

    def best_path(self) -> np.ndarray:
        """The state in each row on its sequence's most probable path. The arithmetic must be MAXIMA."""
        scores = self._filtered()
        ends = scores.argmax(axis=0)
        before, pointers = np.roll(scores, 1, axis=1), np.empty((self.n_rows, self.size), np.int32)
        for rows in batches(self.n_rows, self.size**2):
            pointers[rows] = np.add(before[:, None, rows].T, self.moves.at(rows).T, order="C").argmax(axis=2)
        pointers[self.starts] = ends[self.starts - 1, None]  # from a sequence's start to the end of the one before
        pointer, path, state = pointers.ravel().data, [], int(ends[-1])
        for offset in range(pointers.size - self.size, -1, -self.size):
            path.append(state)
            state = pointer[offset + state]
        return np.array(path[::-1])


def add_by(totals: np.ndarray, which: np.ndarray, values: np.ndarray) -> None:
    """Add each table along the last axis of the values to the table of the totals that it belongs to."""
    places = np.arange(0, totals.size, totals.shape[-1])[:, None] + which
    np.add.at(totals.reshape(-1), places.ravel(), values.ravel())
