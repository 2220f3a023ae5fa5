"""The scaled forward-backward algorithm (Rabiner, 1989) and the Viterbi algorithm, vectorised over sequences.

Each row of a series has a transition matrix, from the state of the row before, and an emission vector, the
likelihood of its evidence in each state. A sequence's first emission vector includes the initial distribution.

NumPy is fast only on long arrays, so a long sequence is cut into chunks, and all chunks advance together. A chunk
needs the message that leaves the chunk before it. Most chains mix quickly, so a first pass starts every chunk from
a uniform message, and the next pass, from the corrected messages, stops as soon as it agrees with the first. If the
chain mixes slowly, each chunk is instead reduced to a transfer matrix, and those give the exact boundary messages.

In floats, the probability of a state that cannot be re-entered would underflow, although later evidence might
restore it. So a tiny floor is added to the transition probabilities, which keeps every message in range. The floor
only adds paths, and each result checks that their contribution is negligible.
"""

import math
from collections.abc import Iterator
from functools import cache, cached_property, partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bayeswork.inference.semirings import FLOATS, LOGS, Semiring, logarithm

MAX_SUM = LOGS._replace(plus=np.maximum)  # the Viterbi semiring, in logarithms

# The cost model, in array entries.
_BATCH_ENTRIES = 2**16  # larger batches overflow the processor's cache; smaller ones make more NumPy calls
_STEP_OVERHEAD = 4000  # the entries that NumPy processes in the time that it takes to start one step
_LOG_COST = 10  # the cost of an entry in logarithms, relative to floats

# Short chunks make fewer steps, but leave the chain less time to mix and have more boundaries to reconcile.
_MIN_CHUNK_LENGTH = 64
_MIN_CHUNKS = 4  # cutting a sequence into fewer does not repay the extra passes
# Up to this many rows × states², starting a step is most of its cost, so short chunks with transfer matrices win.
_MAX_SMALL_WORK = 10_000
_MIN_SMALL_CHUNK_LENGTH = 10
_MAX_STATES_FOR_LENGTH = 64  # chunks lengthen with the number of states, up to this many

# Iterating on the boundary messages.
_MIN_PASSES = 3  # allowed before giving up: more spare some chains the transfer matrices, and are wasted on others
_STEPS_BETWEEN_CHECKS = 16  # frequent checks end a pass sooner, but each copies and compares the messages
_CONVERGED = 1e-12  # the relative error accepted at a boundary; a smaller one takes longer to reach
_CONVERGING = 1e-2  # iteration goes on only if half of the boundaries are this close; a larger one risks wasted passes

# Underflow.
_MAX_LOG_DECAY = math.log(1e-20)  # of a transfer matrix between rescalings; lower saves divisions, risks underflow
_MIN_SAFE_TRANSITION = 1e-70  # if no transition is less probable, underflow cannot affect a result
_FLOOR = 1e-140  # small, yet the product of two floors does not underflow
_NEGLIGIBLE = 1e-100  # a probability or count below this may be due to the floor alone


class UnderflowError(ArithmeticError):
    """Floats are unreliable for these sequences, so logarithms are needed."""


class _SlowMixingError(ArithmeticError):
    """Reconciling the chunks would cost more than leaving the sequences whole."""


class IndexedTables(NamedTuple):
    """Distinct `tables`, stacked along the last axis, and the `indices` of those that the rows use.

    Without indices, each row has a table of its own.
    """

    tables: np.ndarray
    indices: np.ndarray | None = None

    @property
    def is_shared(self) -> bool:
        return self.tables.shape[-1] == 1

    def take(self, rows: np.ndarray | slice) -> np.ndarray:
        """Return the tables of these rows. A table that all rows share is returned once, to be broadcast."""
        if self.indices is None:
            return self.tables[..., rows]
        return self.tables if self.is_shared else self.tables.take(self.indices[rows], axis=-1, mode="clip")

    def find_tables(self, rows: Any) -> Any:
        """Return the index of each of these rows' tables."""
        return rows if self.indices is None else self.indices[rows]

    def sum_rows(self, by_row: np.ndarray) -> np.ndarray:
        """Add up values with a last axis over the rows, into a total for each distinct table."""
        if self.indices is None:
            return by_row
        totals = [
            np.bincount(self.indices, row, self.tables.shape[-1]) for row in by_row.reshape(-1, len(self.indices))
        ]
        return np.reshape(totals, self.tables.shape)


def iter_batches(n_items: int, item_size: int) -> Iterator[slice]:
    """Split items of `item_size` entries each into slices that fit in the processor's cache."""
    batch_size = max(1, _BATCH_ENTRIES // item_size)
    return (slice(start, min(start + batch_size, n_items)) for start in range(0, n_items, batch_size))


def _min_divisor(semiring: Semiring) -> float:
    """Return the value that replaces a normaliser of 0, so that an impossible message stays 0."""
    return float(np.finfo(float).tiny if semiring is FLOATS else np.finfo(float).min)


def _estimate_break_even(transitions: IndexedTables, semiring: Semiring) -> int:
    """Estimate how many chunked passes cost as much as one pass that takes a row at a time."""
    n_states = len(transitions.tables)
    if semiring is FLOATS and transitions.is_shared:
        return _STEP_OVERHEAD // n_states
    return _STEP_OVERHEAD // (n_states**2 * (_LOG_COST if semiring is LOGS else 1))


def _propagate(
    transitions: IndexedTables, positions: slice, messages: np.ndarray, semiring: Semiring, out: np.ndarray
) -> None:
    """Multiply messages of shape (..., n_states, n_positions) by the transition matrices at those positions."""
    if semiring is FLOATS and transitions.is_shared:
        np.matmul(transitions.tables[:, :, 0].T, messages, out=out)
        return
    for batch in iter_batches(messages.shape[-1], len(transitions.tables) * messages[..., 0].size):
        matrices = transitions.take(slice(positions.start + batch.start, positions.start + batch.stop))
        semiring.plus.reduce(semiring.times(messages[..., None, batch], matrices), axis=-3, out=out[..., batch])


class _Chunks:
    """The division of sequences into chunks, and the packed layout of their rows.

    Chunks are numbered from the longest. The packed layout holds the first row of every chunk, then the second row
    of every chunk that has one, and so on, so that each step of a recursion is one slice.

    Attributes
    ----------
    positions : array of shape (n_rows,)
        Each row's position in the packed layout.
    boundaries : array of shape (n_boundaries,)
        The first row of each chunk that continues another.
    before, after : arrays of shape (n_boundaries,)
        The chunks on either side of each boundary. All are among the first `n_linked` chunks.
    """

    def __init__(self, lengths: np.ndarray, n_states: int, may_cut: bool):
        # With more states, fewer chunks fill a step, and longer chunks give the chain more time to mix.
        max_length = max(_MIN_CHUNK_LENGTH, math.isqrt(lengths.sum() * min(n_states, _MAX_STATES_FOR_LENGTH) // 16))
        self.is_small = lengths.sum() * n_states**2 <= _MAX_SMALL_WORK
        if self.is_small:
            max_length = max(_MIN_SMALL_CHUNK_LENGTH, math.isqrt(lengths.max()))
        if not may_cut or lengths.max() <= _MIN_CHUNKS * max_length:
            max_length = lengths.max()
        counts = -(-lengths // max_length)  # chunks in each sequence
        within_sequence = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        sizes = (lengths.repeat(counts) + within_sequence) // counts.repeat(counts)  # as even as possible
        longest_first = np.argsort(-sizes, kind="stable")
        ranks, starts, continuing = np.argsort(longest_first), sizes.cumsum() - sizes, np.flatnonzero(within_sequence)
        self.n_chunks, self.boundaries = len(sizes), starts[continuing]
        self.before, self.after = ranks[continuing - 1], ranks[continuing]
        self.n_linked = 1 + max(self.before.max(initial=0), self.after.max(initial=0))
        self._widths = np.searchsorted(-sizes[longest_first], -np.arange(sizes.max()))
        self._offsets = self._widths.cumsum() - self._widths
        steps = np.arange(sizes.sum())
        steps -= starts.repeat(sizes)
        self.positions = self._offsets.take(steps, out=steps, mode="clip")  # allocating would cost more than the work
        self.positions += ranks.repeat(sizes)
        self._rows: dict[int, np.ndarray] = {}

    def pack(self, by_row: IndexedTables, shift: int = 0) -> IndexedTables:
        """Index the tables by packed position, giving row t the table of row t + `shift`."""
        if by_row.is_shared:
            return by_row
        rows = self._find_rows(shift)
        if by_row.indices is None:  # gathering the tables once lets every pass read slices
            return IndexedTables(by_row.tables.take(rows, axis=-1, mode="clip"))
        return IndexedTables(by_row.tables, by_row.indices.take(rows, mode="clip"))

    def _find_rows(self, shift: int) -> np.ndarray:
        """Return the row at each packed position, plus `shift`."""
        if shift not in self._rows:
            self._rows[shift] = rows = np.empty_like(self.positions)
            rows[self.positions] = np.arange(shift, shift + len(rows))
        return self._rows[shift]

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        """Put the last axis back in the order of the rows, in place, since fresh memory costs more than a copy."""
        packed, buffer = np.ascontiguousarray(packed), np.empty(len(self.positions), packed.dtype)
        for row in packed.reshape(-1, len(buffer)):
            row[:] = row.take(self.positions, out=buffer, mode="clip")
        return packed

    def iter_steps(self, backward: bool, max_chunks: int | None = None) -> Iterator[tuple[int, slice]]:
        """Yield, for each step, the number of chunks that reach it (at most `max_chunks`) and their positions."""
        direction = slice(None, None, -1 if backward else 1)
        widths = self._widths.clip(max=max_chunks or self.n_chunks)
        for width, offset in zip(widths.data[direction], self._offsets.data[direction], strict=True):
            yield width, slice(offset, offset + width)


class Layout:
    """The sequences' first rows and their chunks, which are kept since EM needs the same ones at every step."""

    def __init__(self, lengths: np.ndarray, n_states: int):
        self.starts = lengths.cumsum() - lengths
        self.get_chunks = cache(partial(_Chunks, lengths, n_states))


class _ChunkedChain:
    """The data that the forward and backward recursions share.

    `transitions` holds the matrix into each row. `outgoing`, the matrix out of each row, and `emissions` are packed.
    """

    def __init__(self, chunks: _Chunks, transitions: IndexedTables, emissions: IndexedTables, semiring: Semiring):
        self.chunks, self.transitions, self.semiring = chunks, transitions, semiring
        self.emissions, self.outgoing = chunks.pack(emissions), chunks.pack(transitions, shift=1)

    def _choose_rescaling_interval(self) -> int:
        if self.semiring is not FLOATS:
            return 1
        worst_decay = logarithm(self.emissions.tables.min() * self.transitions.tables.max(axis=1).min())
        return max(1, int(_MAX_LOG_DECAY / min(worst_decay, -1)))

    @cached_property
    def transfer_matrices(self) -> np.ndarray:
        """P(a chunk's evidence, last state | first state), up to a constant: shape (first, last, n_linked)."""
        semiring, n_states, n_linked = self.semiring, len(self.transitions.tables), self.chunks.n_linked
        interval = self._choose_rescaling_interval()
        to_logs = logarithm if semiring is FLOATS else np.asarray
        identity = np.eye(n_states) if semiring is FLOATS else logarithm(np.eye(n_states))
        predicted = identity[:, :, None].repeat(n_linked, axis=2)
        updated, log_scales = np.empty_like(predicted), np.zeros((n_states, 1, n_linked))
        with np.errstate(over="ignore"):  # a first state that makes the chunk impossible overflows its log scale
            for step, (width, positions) in enumerate(self.chunks.iter_steps(backward=False, max_chunks=n_linked)):
                active = updated[..., :width]
                semiring.times(predicted[..., :width], self.emissions.take(positions), out=active)
                if step % interval == 0:
                    totals = semiring.plus.reduce(active, axis=1, keepdims=True, initial=_min_divisor(semiring))
                    semiring.divide(active, totals, out=active)
                    log_scales[..., :width] += to_logs(totals)
                _propagate(self.outgoing, positions, active, semiring, out=predicted[..., :width])
            logs = to_logs(updated) + log_scales
        logs -= logs.max(axis=(0, 1), initial=np.finfo(float).min)
        return np.exp(logs) if semiring is FLOATS else logs


class _Recursion:
    """The forward or the backward recursion, run over all chunks on construction.

    A step multiplies the message by the emission vector, normalises it, and applies the transition matrix.

    Attributes
    ----------
    messages : array of shape (n_states, n_rows), packed
        The scaled α, which includes the row's emission, or the scaled β, which does not.
    normalisers : array of shape (n_rows,), packed
        The total by which each step divided.
    mixes : bool
        Whether iteration found the boundary messages. Passed as False, it says that iteration is not worth trying.
    """

    def __init__(self, chain: _ChunkedChain, backward: bool, mixes: bool):
        chunks, n_states = chain.chunks, len(chain.transitions.tables)
        self.chain, self._backward = chain, backward
        self._transitions, self._senders, self._receivers = chain.outgoing, chunks.before, chunks.after
        if backward:
            transposed = IndexedTables(chain.transitions.tables.swapaxes(0, 1), chain.transitions.indices)
            self._transitions, self._senders, self._receivers = chunks.pack(transposed), chunks.after, chunks.before
        self.messages, self.normalisers = np.empty((n_states, len(chunks.positions))), np.empty(len(chunks.positions))
        self._uniform = np.full((n_states, chunks.n_chunks), chain.semiring.times.identity, float)
        break_even = _estimate_break_even(chain.transitions, chain.semiring)
        max_passes = min(max(_MIN_PASSES, n_states // 4), max(1, break_even))
        self._must_iterate = n_states > break_even  # transfer matrices cost a pass for each state
        self.mixes = (mixes or self._must_iterate or not len(chunks.boundaries)) and self._iterate(max_passes)
        if not self.mixes:
            if self._must_iterate:
                raise _SlowMixingError
            self._run_pass(self._solve_boundaries(), stop_early=False)

    def _are_close(self, first: np.ndarray, second: np.ndarray, tolerance: float = _CONVERGED) -> np.ndarray:
        """Tell for each chunk whether two messages agree in every entry, since even the smallest may come to matter.

        The tolerance is relative, and no later step magnifies a relative difference.
        """
        atol = 0 if self.chain.semiring is FLOATS else tolerance
        return np.isclose(first, second, rtol=tolerance, atol=atol).all(axis=0)

    def _iterate(self, max_passes: int) -> bool:
        """Repeat passes until each chunk starts from the message that its neighbour sends; return whether they do."""
        incoming = self._uniform.copy()
        for n_done in range(max_passes):
            outgoing = incoming.copy()
            stopped_early = self._run_pass(outgoing, stop_early=n_done > 0)
            assumed, sent = incoming[:, self._receivers], outgoing[:, self._senders]
            if stopped_early or self._are_close(assumed, sent).all():
                return True
            if n_done and not self._must_iterate and self._are_close(assumed, sent, _CONVERGING).mean() < 0.5:
                break
            incoming[:, self._receivers] = sent
        return False

    def _run_pass(self, current: np.ndarray, stop_early: bool) -> bool:
        """Advance each chunk's message in `current`, in place, through the chunk.

        With `stop_early`, return True as soon as all chunks agree with the previous pass, whose remainder then stands.
        """
        chunks, emissions, semiring = self.chain.chunks, self.chain.emissions, self.chain.semiring
        min_divisor = _min_divisor(semiring)
        for step, (width, positions) in enumerate(chunks.iter_steps(self._backward), 1):
            message, stored = current[:, :width], self.messages[:, positions]
            is_check = stop_early and step % _STEPS_BETWEEN_CHECKS == 0 and width >= chunks.n_linked
            previous = stored.copy() if is_check else None
            if self._backward:
                stored[:] = message
            updated = semiring.times(message, emissions.take(positions), out=None if self._backward else stored)
            totals = semiring.plus.reduce(updated, axis=0, initial=min_divisor, out=self.normalisers[positions])
            semiring.divide(updated, totals, out=updated)
            if previous is not None and self._are_close(stored, previous).all():
                return True
            _propagate(self._transitions, positions, updated, semiring, out=message)
        return False

    def _solve_boundaries(self) -> np.ndarray:
        """Return the exact message into each chunk, by applying the transfer matrices in sequence."""
        chain, semiring, min_divisor = self.chain, self.chain.semiring, _min_divisor(self.chain.semiring)
        times, plus = semiring.times, semiring.plus
        within, between = chain.transfer_matrices[..., self._senders], chain.transitions.take(chain.chunks.boundaries)
        if self._backward:
            within, between = within.swapaxes(0, 1), between.swapaxes(0, 1)
        between = np.insert(between, len(between), times.identity, axis=1)  # the extra column yields the normaliser
        matrices = reduce(plus, (times(within[:, state, None], row) for state, row in enumerate(between)))
        links = list(zip(self._senders.tolist(), self._receivers.tolist(), matrices.T.copy(), strict=True))
        incoming = list(self._uniform.T)
        for sender, receiver, matrix in reversed(links) if self._backward else links:
            vector = incoming[sender]
            message = matrix.dot(vector) if semiring is FLOATS else plus.reduce(matrix + vector, axis=1)
            incoming[receiver] = semiring.divide(message[:-1], max(message[-1], min_divisor))
        return np.array(incoming).T.copy()


class ForwardBackward:
    """Inference on sequences laid end to end. The forward recursion runs on construction.

    Results overwrite the forward messages, so only `log_likelihood` may be called after another method.

    Parameters
    ----------
    transitions : IndexedTables of shape (n_states, n_states, n_distinct)
        The logarithm of the matrix into each row, with the earlier state on the first axis.
    emissions : IndexedTables of shape (n_states, n_distinct)
        The logarithm of each row's likelihoods.
    layout : Layout
    semiring : {FLOATS, LOGS, MAX_SUM}
        In FLOATS, a method raises UnderflowError if the floor could affect its result.
    """

    def __init__(self, transitions: IndexedTables, emissions: IndexedTables, layout: Layout, semiring: Semiring):
        self._layout, self._starts, self._semiring = layout, layout.starts, semiring
        self._transitions, self._transition_scales = self._rescale(transitions)
        self._emissions, self._emission_scales = self._rescale(emissions)
        # A chain in which some state has only one successor mixes slowly, so iteration would be wasted on it.
        self._may_mix = (np.isfinite(transitions.tables).any(axis=-1).sum(axis=1) > 1).all()
        self._has_floor = semiring is FLOATS and self._transitions.tables.min() < _MIN_SAFE_TRANSITION
        try:
            self._run_forward(may_cut=_estimate_break_even(transitions, semiring) > 1)
        except _SlowMixingError:
            self._run_forward(may_cut=False)

    def find_impossible_row(self) -> int | None:
        """Return the first row whose evidence has probability 0 given the rows before it, if there is one."""
        impossible = self._forward.normalisers <= _min_divisor(self._semiring)
        if not impossible.any():
            return None
        if self._has_floor:  # the floor may have made an earlier row seem possible
            raise UnderflowError
        return int(self._chunks.unpack(impossible).argmax())

    def log_likelihood(self) -> float:
        """Return log P(evidence), summed over the sequences."""
        self._check_floor()
        logs = np.log(self._forward.normalisers) if self._semiring is FLOATS else self._forward.normalisers
        transition_scales, emission_scales = (
            np.broadcast_to(IndexedTables(scales, factor.indices).take(slice(None)), logs.shape)
            for scales, factor in (
                (self._transition_scales, self._transitions),
                (self._emission_scales, self._emissions),
            )
        )
        return float(logs.sum() + np.delete(transition_scales, self._starts).sum() + emission_scales.sum())

    def filter(self) -> np.ndarray:
        """Return P(state | evidence up to the row), of shape (n_states, n_rows)."""
        self._check_floor()
        return self._zero_negligible(self._semiring.decode(self._chunks.unpack(self._forward.messages)))

    def smooth(self) -> np.ndarray:
        """Return P(state | the whole sequence), of shape (n_states, n_rows)."""
        if self._is_plain:
            self._smooth_in_place(count=False)
            return self._zero_negligible(self._chunks.unpack(self._forward.messages))
        posteriors = self._run_recursion(backward=True).messages
        self._combine(posteriors)
        return self._semiring.decode(self._chunks.unpack(posteriors))

    def compute_expected_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sums of Baum-Welch's ξ for each distinct transition matrix, and of γ for each emission vector."""
        if self._is_plain:
            xi, gamma = self._smooth_in_place(count=True), self._zero_negligible(self._forward.messages)
            return self._zero_negligible(xi), self._sum_by_emission(gamma)
        semiring, times, decode = self._semiring, self._semiring.times, self._semiring.decode
        posteriors = self._run_recursion(backward=True).messages  # β, until _combine turns it into γ
        chunks, emissions = self._chunks, self._forward.chain.emissions
        # ξ_t(i, j) = past(i) × transition(i, j) × future(j), with past = α_(t-1) and future ∝ emission × β_t.
        future = times(posteriors, emissions.take(slice(None)))
        semiring.divide(future, times(self._combine(posteriors), self._forward.normalisers), out=future)
        future[:, chunks.positions[self._starts]] = 0 if semiring is FLOATS else -np.inf
        past = chunks.pack(IndexedTables(self._forward.messages, chunks.positions), shift=-1).take(slice(None))
        emission_counts = self._sum_by_emission(decode(posteriors))
        if semiring is FLOATS and self._transitions.is_shared:
            xi = self._transitions.tables * (past @ future.T)[:, :, None]
            return self._zero_negligible(xi), emission_counts
        transitions = chunks.pack(self._transitions)
        if transitions.indices is None:
            xi = decode(times(times(past[:, None], transitions.tables), future, order="C"))
            return self._zero_negligible(chunks.unpack(xi)), emission_counts
        transition_counts: np.ndarray = np.zeros(self._transitions.tables.shape)
        offsets = np.arange(0, transition_counts.size, transition_counts.shape[-1])[:, None]
        for batch in iter_batches(len(chunks.positions), len(offsets)):
            xi = decode(times(times(past[:, None, batch], transitions.take(batch)), future[:, batch]))
            np.add.at(transition_counts.reshape(-1), (offsets + transitions.indices[batch]).ravel(), xi.ravel())
        return self._zero_negligible(transition_counts), emission_counts

    @property
    def _is_plain(self) -> bool:
        """Whether the sequences are whole, in floats, with one transition matrix."""
        return self._semiring is FLOATS and self._transitions.is_shared and not len(self._chunks.boundaries)

    def _smooth_in_place(self, count: bool) -> np.ndarray:
        """Replace α by γ, and return the sum of ξ if asked to `count`.

        γ_t = α_t × (transition @ (γ_(t+1) / predicted_(t+1))) needs neither β nor the emissions, so it is faster.
        """
        messages, matrix = self._forward.messages, self._forward.chain.transitions.tables[..., 0]
        products, max_ratio = np.zeros(matrix.shape), _NEGLIGIBLE / (_FLOOR * messages.size)
        ones = np.ones(len(matrix))  # a product with these is the fastest sum
        for (width, following), (_, positions) in pairwise(self._chunks.iter_steps(backward=True)):
            alpha = messages[:, positions.start : positions.start + width]
            ratios = matrix.T @ alpha
            np.divide(messages[:, following], ratios, out=ratios)
            if self._has_floor and ratios.max() > max_ratio:  # the floor's paths have a posterior of floor × Σ ratios
                raise UnderflowError
            if count:
                products += alpha @ ratios.T
            gamma = matrix @ ratios
            gamma *= alpha
            np.divide(gamma, ones @ gamma, out=alpha)  # the sums differ from 1 only by rounding
        self._is_floor_checked = True
        return self._transitions.tables * products[..., None]

    def _sum_by_emission(self, packed: np.ndarray) -> np.ndarray:
        emissions = self._forward.chain.emissions
        return self._chunks.unpack(packed) if emissions.indices is None else emissions.sum_rows(packed)

    def trace_viterbi_path(self) -> np.ndarray:
        """Return each row's state on the most probable path of its sequence. The semiring must be MAX_SUM."""
        chunks, delta, outgoing = self._chunks, self._forward.messages, self._forward.chain.outgoing
        path, following = np.empty(len(chunks.positions), np.intp), slice(0, 0)
        for _, positions in chunks.iter_steps(backward=True):
            scores, n_continuing = delta[:, positions].copy(), following.stop - following.start
            tables = outgoing.find_tables(np.arange(positions.start, positions.start + n_continuing))
            scores[:, :n_continuing] += outgoing.tables[:, path[following], tables]
            path[positions], following = scores.argmax(axis=0), positions
        # Each chunk was traced back from its own best last state. Retrace it from the next chunk until the paths meet.
        first_rows = set(self._starts.tolist())
        for row in chunks.boundaries[::-1].tolist():
            while row not in first_rows:
                previous, position = chunks.positions[row - 1], chunks.positions[row]
                best = (
                    delta[:, previous] + outgoing.tables[:, path[position], outgoing.find_tables(previous)]
                ).argmax()
                if best == path[previous]:
                    break
                path[previous], row = best, row - 1
        return chunks.unpack(path)

    def _rescale(self, logs: IndexedTables) -> tuple[IndexedTables, np.ndarray]:
        """Divide each table by its largest entry. Return the tables in the semiring, and the log of each divisor."""
        log_scales = logs.tables.max(axis=tuple(range(logs.tables.ndim - 1)))
        log_scales[np.isinf(log_scales)] = 0
        tables = logs.tables - log_scales
        if self._semiring is FLOATS:
            np.exp(tables, out=tables)
        return IndexedTables(tables, logs.indices), log_scales

    def _make_chain(self, floor: float) -> _ChunkedChain:
        transitions = self._transitions
        if self._has_floor:
            transitions = IndexedTables(transitions.tables + floor, transitions.indices)
        return _ChunkedChain(self._chunks, transitions, self._emissions, self._semiring)

    def _run_forward(self, may_cut: bool) -> None:
        self._chunks = self._layout.get_chunks(may_cut)
        mixes = self._may_mix and not self._chunks.is_small
        self._forward = _Recursion(self._make_chain(_FLOOR), backward=False, mixes=mixes)
        self._is_floor_checked = not self._has_floor

    def _run_recursion(self, backward: bool, floor: float = _FLOOR) -> _Recursion:
        """Run another recursion on the same chunks. If they cannot be reconciled, redo the forward one uncut too."""
        chain = self._forward.chain if floor == _FLOOR else self._make_chain(floor)
        try:
            return _Recursion(chain, backward, self._forward.mixes)
        except _SlowMixingError:
            self._run_forward(may_cut=False)
        return self._run_recursion(backward, floor)

    def _combine(self, beta: np.ndarray) -> np.ndarray:
        """Replace β in place by the posterior γ = αβ / Σ αβ, and return each row's Σ αβ."""
        totals, min_total = np.empty(beta.shape[1]), _FLOOR * beta.shape[1] / _NEGLIGIBLE
        for batch in iter_batches(len(totals), len(beta)):
            joint = self._semiring.times(beta[:, batch], self._forward.messages[:, batch], out=beta[:, batch])
            self._semiring.plus.reduce(joint, axis=0, out=totals[batch])
            # The paths that the floor adds at one step have a posterior probability of at most floor / total.
            if self._has_floor and totals[batch].min() < min_total:
                raise UnderflowError
            self._zero_negligible(self._semiring.divide(joint, totals[batch], out=joint))
        self._is_floor_checked = True
        return totals

    def _check_floor(self) -> None:
        """Raise UnderflowError if the forward messages depend on the floor.

        Doubling the floor at least doubles every path that it adds, so an unchanged result owes nothing to them.
        """
        if not self._is_floor_checked:
            doubled, forward = self._run_recursion(backward=False, floor=2 * _FLOOR), self._forward
            if not (
                np.allclose(forward.normalisers, doubled.normalisers, rtol=1e-10, atol=0)
                and np.allclose(forward.messages, doubled.messages, rtol=1e-10, atol=_NEGLIGIBLE / 10)
            ):
                raise UnderflowError

    def _zero_negligible(self, values: np.ndarray) -> np.ndarray:
        """Set to 0, in place, the probabilities or counts that may be due to the floor alone."""
        if self._has_floor:
            values *= values > _NEGLIGIBLE
        return values
