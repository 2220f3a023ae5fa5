"""Passing messages along sequences whose steps are each a vector and a matrix over the same few states.

NumPy is quick only on long arrays, so sequences run side by side as lanes, and a long one is cut into several.
A lane needs the message that leaves the lane before it. Most chains forget where they began, so a guess serves
for one pass, and the next pass stops as soon as it agrees. For the others, each lane is run from every state.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayeswork.inference.arithmetic import FLOATS, LOGS, Arithmetic, logarithm

MAXIMA = LOGS._replace(plus=np.maximum)
SMALLEST_SAFE = 1e-70  # four entries above this multiply without underflow

_SAME = 1e-12
_ENTRIES_AT_ONCE = 2**16
_FEWEST_GUESSES, _MANY_STATES = 3, 64
_FEWEST_LANES, _SHORTEST_LANE = 4, 64
_STEPS_BETWEEN_CHECKS = 16
_ENTRIES_PER_STEP = 4000  # that NumPy gets through in the time that it takes to start on one step
_COST_OF_LOGS = 10


class Lookup(NamedTuple):
    """Tables along the last axis, and which of them each row uses."""

    tables: np.ndarray
    which: np.ndarray

    @property
    def is_shared(self) -> bool:
        return self.tables.shape[-1] == 1

    def at(self, rows: np.ndarray | slice) -> np.ndarray:
        """The rows' tables. If all rows share one, it is left to broadcast."""
        return self.tables if self.is_shared else self.tables.take(self.which[rows], axis=-1, mode="clip")


class UnderflowError(ArithmeticError):
    """Floats cannot be trusted with these sequences."""


class UnsettledError(ArithmeticError):
    """The lanes of a sequence could not be made to agree at less cost than not cutting it."""


def batches(count: int, width: int) -> Iterator[slice]:
    """Runs of so many items, of `width` entries each, that are small enough to stay in the processor's cache."""
    most = max(1, _ENTRIES_AT_ONCE // width)
    return (slice(start, min(start + most, count)) for start in range(0, count, most))


def affordable_passes(moves: Lookup, arithmetic: Arithmetic) -> int:
    """How many passes side by side cost as much as one pass a row at a time."""
    size = len(moves.tables)
    if arithmetic is FLOATS and moves.is_shared:
        return _ENTRIES_PER_STEP // size
    return _ENTRIES_PER_STEP // (size**2 * (_COST_OF_LOGS if arithmetic is LOGS else 1))


class Lanes:
    """Sequences as lanes, the longest first. Rows are packed step by step, so that each step is one slice.

    `places` says where each row is packed. Each `later` lane continues an `earlier` one.
    """

    def __init__(self, lengths: np.ndarray, size: int, may_cut: bool):
        # With more states, fewer lanes fill a step, and longer ones have more time to forget.
        most = max(_SHORTEST_LANE, math.isqrt(lengths.sum() * min(size, _MANY_STATES) // 12))
        if not may_cut or lengths.max() <= _FEWEST_LANES * most:
            most = lengths.max()
        counts = -(-lengths // most)
        turns = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        own = (lengths.repeat(counts) + turns) // counts.repeat(counts)  # as even as can be
        longest_first = np.argsort(-own, kind="stable")
        ranks, starts, follows = np.argsort(longest_first), own.cumsum() - own, np.flatnonzero(turns)
        self.count, self.cuts = len(own), starts[follows]
        self.earlier, self.later = ranks[follows - 1], ranks[follows]
        self.widths = np.searchsorted(-own[longest_first], -np.arange(own.max()))
        self.offsets = self.widths.cumsum() - self.widths
        steps = np.arange(own.sum())
        steps -= starts.repeat(own)
        self.places = self.offsets.take(steps, out=steps, mode="clip")  # fresh memory costs more than the work
        self.places += ranks.repeat(own)

    def packed(self, lookup: Lookup, ahead: int = 0) -> Lookup:
        """The tables for each place: its own row's, or those of the row so far `ahead`."""
        if lookup.is_shared:
            return lookup
        which = np.empty_like(lookup.which)
        which[self.places] = np.roll(lookup.which, -ahead) if ahead else lookup.which
        return Lookup(lookup.tables, which)

    def steps(self, backward: bool) -> Iterator[tuple[int, slice]]:
        """How many lanes each step has, and their places."""
        direction = slice(None, None, -1 if backward else 1)
        for width, offset in zip(self.widths.data[direction], self.offsets.data[direction], strict=True):
            yield width, slice(offset, offset + width)


class Rails(NamedTuple):
    """What both directions share. `has_tiny` says that an entry of a matrix or vector is below SMALLEST_SAFE."""

    lanes: Lanes
    weights: Lookup
    arithmetic: Arithmetic
    has_tiny: bool


class Sweep:
    """One direction. A row's message is weighed by its vector, scaled to a total of 1, and moved by its matrix.

    `kept` has each place's scaled product or, going `backward`, its message. `totals` has what the forward
    direction divided out.
    `forgets` says whether guesses are worth trying, and afterwards whether they served.
    """

    def __init__(self, rails: Rails, moves: Lookup, backward: bool = False, forgets: bool = True):
        self.lanes, self.weights, self.arithmetic, self.has_tiny = rails
        self.moves, self.backward = moves, backward
        lanes, self.size, self.is_floats = rails.lanes, len(moves.tables), rails.arithmetic is FLOATS
        self.sources, self.heirs = (lanes.later, lanes.earlier) if backward else (lanes.earlier, lanes.later)
        self.kept, self.totals = (
            np.empty((self.size, len(lanes.places))),
            np.empty(0 if backward else len(lanes.places)),
        )
        self._may_fade = self.is_floats and moves.tables.min() < SMALLEST_SAFE
        self._lowest = 1.0  # of any message
        affordable = affordable_passes(moves, rails.arithmetic)
        guesses = min(max(_FEWEST_GUESSES, self.size // 4), max(1, affordable))
        self.forgets = (forgets or not len(lanes.cuts)) and self._settles(self._unknowing(), guesses)
        if not self.forgets and not (self.size <= affordable and self._settles(self._entering(), _FEWEST_GUESSES)):
            raise UnsettledError

    def _check_floats(self) -> None:
        """What underflows cannot show beside messages that are all large. Otherwise nothing may come near it."""
        if self._lowest < SMALLEST_SAFE and (self.has_tiny or self.kept[self.kept < SMALLEST_SAFE].any()):
            raise UnderflowError

    def _unknowing(self) -> np.ndarray:
        return np.full((self.size, self.lanes.count), 1.0 if self.is_floats else 0.0)

    def _agree(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Entry by entry, since the smallest may come to matter. No step magnifies such a difference."""
        return np.allclose(first, second, rtol=_SAME, atol=0 if self.is_floats else _SAME)

    def _settles(self, entering: np.ndarray, passes: int) -> bool:
        """Whether, within so many passes, what enters each lane is what left the one before."""
        for attempt in range(passes):
            leaving = entering.copy()
            has_merged = self._pass(leaving, may_merge=attempt > 0)
            self._check_floats()
            if has_merged or self._agree(entering[:, self.heirs], leaving[:, self.sources]):
                return True
            entering[:, self.heirs] = leaving[:, self.sources]
        return False

    def _pass(self, carried: np.ndarray, may_merge: bool) -> bool:
        """Run all lanes from what is `carried` in. Stop, with True, where they have all rejoined the last pass."""
        last_cut = max(self.sources.max(initial=0), self.heirs.max(initial=0))
        for turn, (places, message, scaled, total) in enumerate(self._steps(carried), 1):
            own = message if self.backward else scaled
            if not self.backward:
                self.totals[places] = total
            if self._may_fade:
                self._lowest = min(self._lowest, message.min())
            is_check = may_merge and turn % _STEPS_BETWEEN_CHECKS == 0 and len(total) > last_cut
            if is_check and self._agree(own, self.kept[:, places]):
                return True
            self.kept[:, places] = own
        return False

    def _steps(self, carried: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """Each step's places, messages, scaled products and totals. What is `carried` in becomes what leaves."""
        times, divide, plus = self.arithmetic.times, self.arithmetic.divide, self.arithmetic.plus
        least = np.finfo(float).tiny if self.is_floats else np.finfo(float).min  # so that what is 0 stays 0
        matrix = self.moves.tables[:, :, 0].T.copy() if self.is_floats and self.moves.is_shared else None
        for width, places in self.lanes.steps(self.backward):
            message = carried[..., :width]
            scaled = times(message, self.weights.at(places))
            total = plus.reduce(scaled, axis=-2, keepdims=True, initial=least)
            divide(scaled, total, out=scaled)
            yield places, message, scaled, total[..., 0, :]
            if matrix is not None:
                np.matmul(matrix, scaled, out=message)
                continue
            for part in batches(width, self.size * len(scaled[..., 0].flat)):
                moves = self.moves.at(slice(places.start + part.start, places.start + part.stop))
                plus.reduce(times(scaled[..., None, part], moves), axis=-3, out=message[..., part])

    def _entering(self) -> np.ndarray:
        """What enters each lane, from what each lane makes of each single state."""
        as_logs, plus = (logarithm, np.logaddexp) if self.is_floats else (np.asarray, self.arithmetic.plus)
        certain = np.eye(self.size) if self.is_floats else logarithm(np.eye(self.size))
        carried, scales = certain[:, :, None].repeat(self.lanes.count, axis=2), np.zeros((self.size, self.lanes.count))
        with np.errstate(over="ignore"):  # a state from which the lane is impossible
            for *_, total in self._steps(carried):
                scales[:, : total.shape[-1]] += as_logs(total)
            outcomes, entering = as_logs(carried), np.zeros(scales.shape)
            links = list(zip(self.sources, self.heirs, strict=True))
            for source, heir in reversed(links) if self.backward else links:
                shares = entering[:, source] + scales[:, source]
                shares -= plus.reduce(shares, initial=np.finfo(float).min)
                entering[:, heir] = plus.reduce(outcomes[:, :, source] + shares[:, None], axis=0)
        return np.exp(entering) if self.is_floats else entering
