"""What follows from the messages along some sequences: beliefs, the likelihood, expected counts and the best path."""

import math
from typing import NamedTuple

import numpy as np

from bayeswork.inference.arithmetic import FLOATS, Arithmetic
from bayeswork.inference.lanes import (
    SMALLEST_SAFE,
    Lanes,
    Lookup,
    Rails,
    Sweep,
    UnsettledError,
    affordable_passes,
    batches,
)


class Expected(NamedTuple):
    """How often each entry of each matrix, and of each vector, is expected to be taken."""

    moves: np.ndarray
    weights: np.ndarray


class Trellis:
    """Sequences of these `lengths`, end to end. `moves` lead into each row, and `weights` are its likelihoods.

    Both are given as logarithms. In FLOATS, an UnderflowError is raised wherever a digit could be lost.
    """

    def __init__(self, moves: Lookup, weights: Lookup, lengths: np.ndarray, arithmetic: Arithmetic):
        self.lengths, self.starts, self.arithmetic = lengths, lengths.cumsum() - lengths, arithmetic
        self._has_tiny = False
        self.moves, self._move_scales = self._scaled(moves)
        self.weights, self._weight_scales = self._scaled(weights)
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
            self._has_tiny |= bool(np.isfinite(tables[tables < math.log(SMALLEST_SAFE)]).any())
            np.exp(tables, out=tables)
        return Lookup(tables, logs.which), peaks

    def _run(self, may_cut: bool) -> None:
        self._lanes = lanes = Lanes(self.lengths, len(self.moves.tables), may_cut)
        self._weights = lanes.packed(self.weights)
        self._rails = Rails(lanes, self._weights, self.arithmetic, self._has_tiny)
        self._forward = Sweep(self._rails, lanes.packed(self.moves, ahead=1))

    def _backward(self) -> np.ndarray:
        """The likelihood of all that follows each place, for each of its states, up to a constant."""
        moves = self._lanes.packed(Lookup(self.moves.tables.swapaxes(0, 1), self.moves.which))
        try:
            return Sweep(self._rails, moves, backward=True, forgets=self._forward.forgets).kept
        except UnsettledError:
            self._run(may_cut=False)
        return self._backward()

    def _by_row(self, packed: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return packed.take(self._lanes.places, axis=-1, out=out, mode="clip")

    def first_impossible_row(self) -> int | None:
        least = np.finfo(float).tiny if self.arithmetic is FLOATS else np.finfo(float).min
        impossible = self._forward.totals <= least
        return int(self._by_row(impossible).argmax()) if impossible.any() else None

    def log_likelihood(self) -> float:
        totals = np.log(self._forward.totals) if self.arithmetic is FLOATS else self._forward.totals
        moved = self._move_scales[np.delete(self.moves.which, self.starts)]
        return float(totals.sum() + moved.sum() + self._weight_scales[self.weights.which].sum())

    def filtered(self) -> np.ndarray:
        """Each state's probability in each row, given the rows so far."""
        return self.arithmetic.decode(self._by_row(self._forward.kept))

    def _smooth(self, later: np.ndarray) -> np.ndarray:
        """Turn the backward messages into probabilities, and give the totals that were divided out."""
        self.arithmetic.times(later, self._forward.kept, out=later)
        totals = self.arithmetic.plus.reduce(later, axis=0)
        self.arithmetic.divide(later, totals, out=later)
        return totals

    def smoothed(self) -> np.ndarray:
        """Each state's probability in each row, given its whole sequence. This uses up the trellis."""
        beliefs = self._backward()
        self._smooth(beliefs)
        return self.arithmetic.decode(self._by_row(beliefs, out=self._forward.kept))

    def expected(self) -> Expected:
        times, decode = self.arithmetic.times, self.arithmetic.decode
        beliefs, lanes = self._backward(), self._lanes
        after = times(beliefs, self._weights.at(slice(None)))
        self.arithmetic.divide(after, times(self._smooth(beliefs), self._forward.totals), out=after)
        after[:, lanes.places[self.starts]] = 0 if self.arithmetic is FLOATS else -np.inf
        before = lanes.packed(Lookup(self._forward.kept, lanes.places), ahead=-1).at(slice(None))
        counts = Expected(np.zeros(self.moves.tables.shape), np.zeros(self.weights.tables.shape))
        for state, own in enumerate(decode(beliefs)):
            counts.weights[state] = np.bincount(self._weights.which, own, counts.weights.shape[1])
        if self.arithmetic is FLOATS and self.moves.is_shared:
            return counts._replace(moves=self.moves.tables * (before @ after.T)[:, :, None])
        moves = lanes.packed(self.moves)
        cells = np.arange(0, counts.moves.size, counts.moves.shape[-1])[:, None]
        for part in batches(len(lanes.places), len(cells)):
            pairs = decode(times(times(before[:, None, part], moves.at(part)), after[:, part]))
            np.add.at(counts.moves.reshape(-1), (cells + moves.which[part]).ravel(), pairs.ravel())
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
