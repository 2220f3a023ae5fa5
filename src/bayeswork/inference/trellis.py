"""What follows from the messages along some sequences: beliefs, the likelihood, expected counts and the best path.

In floats, a state that has been left for good would underflow, though later findings might bring it back. So no move
is taken to be less probable than a floor, which keeps every message in range. That only adds paths, and each answer
checks that the added ones are negligible.
"""

from typing import NamedTuple

import numpy as np

from bayeswork.inference.arithmetic import FLOATS, Arithmetic
from bayeswork.inference.lanes import Lanes, Lookup, Rails, Sweep, UnsettledError, affordable_passes, batches, least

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
