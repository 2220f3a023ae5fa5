"""Passing messages along sequences whose steps are each a vector and a matrix over the same few states.

NumPy is quick only on long arrays, so sequences run side by side as lanes, and a long one is cut into several.
A lane needs the message that leaves the lane before it. Most chains forget where they began, so a guess serves
for one pass, and the next pass stops as soon as it agrees. For the others, each lane is reduced to one matrix.

What follows from the messages along some sequences: beliefs, the likelihood, expected counts and the best path.

In floats, a state that has been left for good would underflow, though later findings might bring it back. So no move
is taken to be less probable than a floor, which keeps every message in range. That only adds paths, and each answer
checks that the added ones are negligible.
"""

import math
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from bayeswork.inference.semirings import FLOATS, LOGS, Arithmetic, logarithm

MAXIMA = LOGS._replace(plus=np.maximum)

_SAME, _NEAR = 1e-12, 1e-2
_ENTRIES_AT_ONCE = 2**16
_FEWEST_GUESSES, _MANY_STATES = 3, 64
_MOST_SHRINKING = math.log(1e-20)  # between two scalings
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


class UnsettledError(ArithmeticError):
    """The lanes of a sequence could not be made to agree at less cost than not cutting it."""


def batches(count: int, width: int) -> Iterator[slice]:
    """Runs of so many items, of `width` entries each, that are small enough to stay in the processor's cache."""
    most = max(1, _ENTRIES_AT_ONCE // width)
    return (slice(start, min(start + most, count)) for start in range(0, count, most))


def least(arithmetic: Arithmetic) -> float:
    """What stands in for a total of 0, so that what is divided by it stays 0."""
    return float(np.finfo(float).tiny if arithmetic is FLOATS else np.finfo(float).min)


def affordable_passes(moves: Lookup, arithmetic: Arithmetic) -> int:
    """How many passes side by side cost as much as one pass a row at a time."""
    size = len(moves.tables)
    if arithmetic is FLOATS and moves.is_shared:
        return _ENTRIES_PER_STEP // size
    return _ENTRIES_PER_STEP // (size**2 * (_COST_OF_LOGS if arithmetic is LOGS else 1))


class Lanes:
    """Sequences as lanes, the longest first. Rows are packed step by step, so that each step is one slice.

    `places` says where each row is packed. Each `later` lane continues an `earlier` one.
    Both are among the first `count_to_cuts`.
    """

    def __init__(self, lengths: np.ndarray, size: int, may_cut: bool):
        # With more states, fewer lanes fill a step, and longer ones have more time to forget.
        most = max(_SHORTEST_LANE, math.isqrt(lengths.sum() * min(size, _MANY_STATES) // 16))
        if not may_cut or lengths.max() <= _FEWEST_LANES * most:
            most = lengths.max()
        counts = -(-lengths // most)
        turns = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        own = (lengths.repeat(counts) + turns) // counts.repeat(counts)  # as even as can be
        longest_first = np.argsort(-own, kind="stable")
        ranks, starts, follows = np.argsort(longest_first), own.cumsum() - own, np.flatnonzero(turns)
        self.count, self.cuts = len(own), starts[follows]
        self.earlier, self.later = ranks[follows - 1], ranks[follows]
        self.count_to_cuts = 1 + max(self.earlier.max(initial=0), self.later.max(initial=0))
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

    def steps(self, backward: bool, most: int | None = None) -> Iterator[tuple[int, slice]]:
        """How many lanes each step has, up to the `most` that are wanted, and their places."""
        direction = slice(None, None, -1 if backward else 1)
        widths = self.widths.clip(max=most or self.count)
        for width, offset in zip(widths.data[direction], self.offsets.data[direction], strict=True):
            yield width, slice(offset, offset + width)


def _move(moves: Lookup, places: slice, messages: np.ndarray, arithmetic: Arithmetic, out: np.ndarray) -> None:
    """Multiply messages, whose last two axes are over states and places, by their places' matrices."""
    if arithmetic is FLOATS and moves.is_shared:
        np.matmul(moves.tables[:, :, 0].T, messages, out=out)
        return
    for part in batches(messages.shape[-1], len(moves.tables) * messages[..., 0].size):
        matrices = moves.at(slice(places.start + part.start, places.start + part.stop))
        arithmetic.plus.reduce(arithmetic.times(messages[..., None, part], matrices), axis=-3, out=out[..., part])


class Rails:
    """What both directions share: the lanes, each place's vector, and the matrices that lead into each row."""

    def __init__(self, lanes: Lanes, moves: Lookup, weights: Lookup, arithmetic: Arithmetic):
        self.lanes, self.moves, self.weights, self.arithmetic = lanes, moves, lanes.packed(weights), arithmetic
        self.onward = lanes.packed(moves, ahead=1)

    def _steps_between_scalings(self) -> int:
        if self.arithmetic is not FLOATS:
            return 1
        shrinking = logarithm(self.weights.tables.min() * self.moves.tables.max(axis=1).min())
        return max(1, int(_MOST_SHRINKING / min(shrinking, -1)))

    @cached_property
    def transfers(self) -> np.ndarray:
        """Each lane's findings, from each state of its first row to each of its last, up to a constant."""
        arithmetic, size, interval = self.arithmetic, len(self.moves.tables), self._steps_between_scalings()
        as_logs = logarithm if arithmetic is FLOATS else np.asarray
        certain = np.eye(size) if arithmetic is FLOATS else logarithm(np.eye(size))
        count = self.lanes.count_to_cuts
        moved = certain[:, :, None].repeat(count, axis=2)
        weighed, scales = np.empty_like(moved), np.zeros((size, 1, count))
        with np.errstate(over="ignore"):  # a state from which the lane is impossible
            for turn, (width, places) in enumerate(self.lanes.steps(backward=False, most=count)):
                own = arithmetic.times(moved[..., :width], self.weights.at(places), out=weighed[..., :width])
                if turn % interval == 0:
                    totals = arithmetic.plus.reduce(own, axis=1, keepdims=True, initial=least(arithmetic))
                    arithmetic.divide(own, totals, out=own)
                    scales[..., :width] += as_logs(totals)
                _move(self.onward, places, own, arithmetic, out=moved[..., :width])
            logs = as_logs(weighed) + scales
        logs -= logs.max(axis=(0, 1), initial=np.finfo(float).min)
        return np.exp(logs) if arithmetic is FLOATS else logs


class Sweep:
    """One direction. A row's message is weighed by its vector, scaled to a total of 1, and moved by its matrix.

    `kept` has each place's scaled product or, going `backward`, its message. `totals` has what was divided out.
    `forgets` says whether guesses are worth trying, and afterwards whether they served.
    """

    def __init__(self, rails: Rails, backward: bool = False, forgets: bool = True):
        lanes, size = rails.lanes, len(rails.moves.tables)
        self.rails, self.backward = rails, backward
        self.moves, self.sources, self.heirs = rails.onward, lanes.earlier, lanes.later
        if backward:
            self.moves = lanes.packed(Lookup(rails.moves.tables.swapaxes(0, 1), rails.moves.which))
            self.sources, self.heirs = lanes.later, lanes.earlier
        self.kept, self.totals = np.empty((size, len(lanes.places))), np.empty(len(lanes.places))
        self._unknowing = np.full((size, lanes.count), rails.arithmetic.times.identity, float)
        affordable = affordable_passes(rails.moves, rails.arithmetic)
        guesses = min(max(_FEWEST_GUESSES, size // 4), max(1, affordable))
        self._must_guess = size > affordable
        self.forgets = (forgets or self._must_guess or not len(lanes.cuts)) and self._settles(guesses)
        if not self.forgets:
            if self._must_guess:
                raise UnsettledError
            self._pass(self._entering(), may_merge=False)

    def _agreeing(self, first: np.ndarray, second: np.ndarray, tolerance: float = _SAME) -> np.ndarray:
        """Which lanes agree in every entry, as the smallest may come to matter. No step magnifies such a difference."""
        margin = 0 if self.rails.arithmetic is FLOATS else tolerance
        return np.isclose(first, second, rtol=tolerance, atol=margin).all(axis=0)

    def _settles(self, passes: int) -> bool:
        """Whether, within so many passes, what enters each lane is what left the one before."""
        entering = self._unknowing.copy()
        for attempt in range(passes):
            leaving = entering.copy()
            has_merged = self._pass(leaving, may_merge=attempt > 0)
            guessed, found = entering[:, self.heirs], leaving[:, self.sources]
            if has_merged or self._agreeing(guessed, found).all():
                return True
            if attempt and not self._must_guess and self._agreeing(guessed, found, _NEAR).mean() < 0.5:
                break
            entering[:, self.heirs] = found
        return False

    def _pass(self, carried: np.ndarray, may_merge: bool) -> bool:
        """Run all lanes: what is `carried` in becomes what leaves. Stop, with True, where all rejoin the last pass."""
        lanes, weights, arithmetic = self.rails.lanes, self.rails.weights, self.rails.arithmetic
        nothing = least(arithmetic)
        for turn, (width, places) in enumerate(lanes.steps(self.backward), 1):
            message, kept = carried[:, :width], self.kept[:, places]
            is_check = may_merge and turn % _STEPS_BETWEEN_CHECKS == 0 and width >= lanes.count_to_cuts
            before = kept.copy() if is_check else None
            if self.backward:
                kept[:] = message
            scaled = arithmetic.times(message, weights.at(places), out=None if self.backward else kept)
            totals = arithmetic.plus.reduce(scaled, axis=0, initial=nothing, out=self.totals[places])
            arithmetic.divide(scaled, totals, out=scaled)
            if before is not None and self._agreeing(kept, before).all():
                return True
            _move(self.moves, places, scaled, arithmetic, out=message)
        return False

    def _entering(self) -> np.ndarray:
        """What enters each lane, found by passing one message through the lanes' matrices in turn."""
        rails, arithmetic, nothing = self.rails, self.rails.arithmetic, least(self.rails.arithmetic)
        times, plus = arithmetic.times, arithmetic.plus
        across, joins = rails.transfers[..., self.sources], rails.moves.at(rails.lanes.cuts)
        if self.backward:
            across, joins = across.swapaxes(0, 1), joins.swapaxes(0, 1)
        joins = np.insert(joins, len(joins), times.identity, axis=1)  # a last entry gives the total to divide by
        matrices = reduce(plus, (times(across[:, state, None], row) for state, row in enumerate(joins)))
        links = list(zip(self.sources.tolist(), self.heirs.tolist(), matrices.T.copy(), strict=True))
        entering = list(self._unknowing.T)
        for source, heir, matrix in reversed(links) if self.backward else links:
            own = entering[source]
            message = matrix.dot(own) if arithmetic is FLOATS else plus.reduce(matrix + own, axis=1)
            entering[heir] = arithmetic.divide(message[:-1], max(message[-1], nothing))
        return np.array(entering).T.copy()


_SMALLEST_SAFE = 1e-70  # with no move below this, what underflows cannot show
_FLOOR = 1e-140  # two of which multiply without underflow
_NEGLIGIBLE = 1e-100


class UnderflowError(ArithmeticError):
    """Floats cannot be trusted with these sequences."""


class TrellisCounts(NamedTuple):
    """How often each entry of each matrix, and of each vector, is expected to be taken."""

    moves: np.ndarray
    weights: np.ndarray


class Trellis:
    """Sequences of these `lengths`, end to end. `moves` lead into each row, and `weights` are its likelihoods.

    Both are given as logarithms. In FLOATS, an UnderflowError is raised wherever the floor could show.
    """

    def __init__(self, moves: Lookup, weights: Lookup, lengths: np.ndarray, arithmetic: Arithmetic):
        self.lengths, self.starts, self.arithmetic = lengths, lengths.cumsum() - lengths, arithmetic
        self.moves, self._move_scales = self._scaled(moves)
        self.weights, self._weight_scales = self._scaled(weights)
        # A chain with a state that has only one way on is slow to forget, so guesses would be wasted on it.
        self._may_forget = (np.isfinite(moves.tables).any(axis=-1).sum(axis=1) > 1).all()
        self._is_floored = arithmetic is FLOATS and self.moves.tables.min() < _SMALLEST_SAFE
        try:
            self._run(may_cut=affordable_passes(moves, arithmetic) > 1)
        except UnsettledError:
            self._run(may_cut=False)

    def _scaled(self, logs: Lookup) -> tuple[Lookup, np.ndarray]:
        """Tables whose largest entry is 1, and the logarithm of what each was divided by."""
        peaks = logs.tables.max(axis=tuple(range(logs.tables.ndim - 1)))
        peaks[np.isinf(peaks)] = 0
        tables = logs.tables - peaks
        if self.arithmetic is FLOATS:
            np.exp(tables, out=tables)
        return Lookup(tables, logs.which), peaks

    def _rails(self, floor: float) -> Rails:
        moves = Lookup(self.moves.tables + floor, self.moves.which) if self._is_floored else self.moves
        return Rails(self._lanes, moves, self.weights, self.arithmetic)

    def _run(self, may_cut: bool) -> None:
        self._lanes = Lanes(self.lengths, len(self.moves.tables), may_cut)
        self._forward = Sweep(self._rails(_FLOOR), forgets=self._may_forget)
        self._is_checked = not self._is_floored

    def _sweep(self, floor: float | None = None) -> Sweep:
        """The backward sweep, or a second forward one with another `floor`."""
        rails = self._forward.rails if floor is None else self._rails(floor)
        try:
            return Sweep(rails, backward=floor is None, forgets=self._forward.forgets)
        except UnsettledError:
            self._run(may_cut=False)
        return self._sweep(floor)

    def _check_forward(self) -> None:
        """Doubling the floor at least doubles each added path, so what it leaves unchanged owes nothing to them."""
        if not self._is_checked:
            other, own = self._sweep(2 * _FLOOR), self._forward
            has_same_totals = np.allclose(own.totals, other.totals, rtol=1e-10, atol=0)
            if not (has_same_totals and np.allclose(own.kept, other.kept, rtol=1e-10, atol=_NEGLIGIBLE / 10)):
                raise UnderflowError

    def _without_floor(self, shares: np.ndarray) -> np.ndarray:
        """Probabilities or counts, in place, with 0 for those that the floor alone may have made."""
        if self._is_floored:
            shares *= shares > _NEGLIGIBLE
        return shares

    def _by_row(self, packed: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return packed.take(self._lanes.places, axis=-1, out=out, mode="clip")

    def first_impossible_row(self) -> int | None:
        impossible = self._forward.totals <= least(self.arithmetic)
        if not impossible.any():
            return None
        if self._is_floored:  # which may have let an earlier row pass
            raise UnderflowError
        return int(self._by_row(impossible).argmax())

    def log_likelihood(self) -> float:
        self._check_forward()
        totals = np.log(self._forward.totals) if self.arithmetic is FLOATS else self._forward.totals
        moved = self._move_scales[np.delete(self.moves.which, self.starts)]
        return float(totals.sum() + moved.sum() + self._weight_scales[self.weights.which].sum())

    def filtered(self) -> np.ndarray:
        """Each state's probability in each row, given the rows so far."""
        self._check_forward()
        return self._without_floor(self.arithmetic.decode(self._by_row(self._forward.kept)))

    def _smooth(self, later: np.ndarray) -> np.ndarray:
        """Turn the backward messages into probabilities, and give the totals that were divided out."""
        totals, lowest = np.empty(later.shape[1]), _FLOOR * later.shape[1] / _NEGLIGIBLE
        for part in batches(len(totals), len(later)):
            own = self.arithmetic.times(later[:, part], self._forward.kept[:, part], out=later[:, part])
            self.arithmetic.plus.reduce(own, axis=0, out=totals[part])
            # The share of the paths that are added at one step is at most the floor over that step's total.
            if self._is_floored and totals[part].min() < lowest:
                raise UnderflowError
            self._without_floor(self.arithmetic.divide(own, totals[part], out=own))
        self._is_checked = True
        return totals

    def smoothed(self) -> np.ndarray:
        """Each state's probability in each row, given its whole sequence. This uses up the trellis."""
        beliefs = self._sweep().kept
        self._smooth(beliefs)
        return self.arithmetic.decode(self._by_row(beliefs, out=self._forward.kept))

    def expected(self) -> TrellisCounts:
        times, decode = self.arithmetic.times, self.arithmetic.decode
        beliefs, lanes, weights = self._sweep().kept, self._lanes, self._forward.rails.weights
        after = times(beliefs, weights.at(slice(None)))
        self.arithmetic.divide(after, times(self._smooth(beliefs), self._forward.totals), out=after)
        after[:, lanes.places[self.starts]] = 0 if self.arithmetic is FLOATS else -np.inf
        before = lanes.packed(Lookup(self._forward.kept, lanes.places), ahead=-1).at(slice(None))
        counts = TrellisCounts(np.zeros(self.moves.tables.shape), np.zeros(self.weights.tables.shape))
        for state, own in enumerate(decode(beliefs)):
            counts.weights[state] = np.bincount(weights.which, own, counts.weights.shape[1])
        if self.arithmetic is FLOATS and self.moves.is_shared:
            return counts._replace(moves=self._without_floor(self.moves.tables * (before @ after.T)[:, :, None]))
        moves = lanes.packed(self.moves)
        cells = np.arange(0, counts.moves.size, counts.moves.shape[-1])[:, None]
        for part in batches(len(lanes.places), len(cells)):
            pairs = decode(times(times(before[:, None, part], moves.at(part)), after[:, part]))
            np.add.at(counts.moves.reshape(-1), (cells + moves.which[part]).ravel(), pairs.ravel())
        self._without_floor(counts.moves)
        return counts

    def best_path(self) -> np.ndarray:
        """The state in each row on its sequence's most probable path. The arithmetic must be MAXIMA."""
        lanes, scores, moves = self._lanes, self._forward.kept, self._forward.moves
        path, following = np.empty(len(lanes.places), np.intp), slice(0, 0)
        for _, places in lanes.steps(backward=True):
            reach, going_on = scores[:, places].copy(), following.stop - following.start
            reach[:, :going_on] += moves.tables[:, path[following], moves.which[places][:going_on]]
            path[places], following = reach.argmax(axis=0), places
        # Each lane was traced from its own best end. Mend it from the next lane's start until the two paths meet.
        firsts = set(self.starts.tolist())
        for row in lanes.cuts[::-1].tolist():
            while row not in firsts:
                before, place = lanes.places[row - 1], lanes.places[row]
                best = (scores[:, before] + moves.tables[:, path[place], moves.which[before]]).argmax()
                if best == path[before]:
                    break
                path[before], row = best, row - 1
        return self._by_row(path)
