"""Approximate marginals by loopy belief propagation and by mean-field variational inference, on plain factors.

The entries of all factors lie in one vector, and so do all messages. A sparse matrix joins each entry to the messages
that it multiplies, so one round of every message, whatever the factors' shapes, is two matrix-vector products.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.sparse import csr_array

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, TooLargeError
from bayeswork.inference.elimination import Factor, Plan, check_memory
from bayeswork.inference.execution import execute_plan, index_observed, load_leaves
from bayeswork.inference.semirings import logarithm

_TOLERANCE = 1e-8  # the largest change that counts as convergence; a smaller one costs more rounds
_MAX_ROUNDS = 2000  # more would let a slow case converge, and delay the refusal of one that never will
_UNDAMPED_ROUNDS = 60  # damping calms oscillation but halves the speed, so it starts only after these
_WARM_UP_ROUNDS = 20  # of belief propagation, to start mean field near a good optimum
_MIN_SAFE_SUM = 1e-250  # a smaller sum may have lost terms to underflow
_MIN_LOG_MESSAGE = -1e6  # loops can drive a logarithm down without end; a lower floor costs digits in subtraction
_BYTES_PER_INCIDENCE = 64  # for each entry of a factor and each of its variables, workspace included


class _Segments:
    """A vector's division into consecutive runs of these lengths, none of which is 0."""

    def __init__(self, lengths: np.ndarray):
        self.starts = np.cumsum(lengths) - lengths
        self.owners = np.repeat(np.arange(len(lengths)), lengths)  # the run that each element is in

    @property
    def offsets(self) -> np.ndarray:
        """Each element's position within its run."""
        return np.arange(len(self.owners)) - self.starts[self.owners]

    def subtract_max(self, logs: np.ndarray) -> np.ndarray:
        return logs - np.maximum.reduceat(logs, self.starts)[self.owners]

    def normalise(self, logs: np.ndarray) -> np.ndarray:
        """Shift the logarithms so that each run's probabilities sum to 1."""
        logs = self.subtract_max(logs)
        return logs - np.log(np.add.reduceat(np.exp(logs), self.starts))[self.owners]


def _merge_in_logs(factors: Sequence[Factor]) -> list[Factor]:
    """Return the logarithm of one product for each set of variables, since two factors on a pair would make a loop."""
    merged: dict[frozenset[int], Factor] = {}
    with np.errstate(divide="ignore"):
        for scope, table in factors:
            logs, key = np.log(table), frozenset(scope)
            if key in merged:
                axes, product = merged[key]
                scope, logs = axes, product + logs.transpose([scope.index(variable) for variable in axes])
            merged[key] = Factor(scope, logs)
    return list(merged.values())


class FactorGraph:
    """Factors with entries between 0 and 1, laid out for approximate inference.

    A vector over states has those of each variable in turn. An edge joins a factor to one of its variables. A vector
    of messages has each edge's in turn, with one element, a slot, for each state of that variable; `slot_states` gives
    each slot's position in a vector over states. `incidence` has a row for each entry of each factor and a column for
    each slot: the entry φ(A=a, B=b) has a 1 for a on the edge φ–A, and for b on φ–B.

    The `constraints` are the factors with zeros.
    Evidence is a vector of log-likelihoods over states, and impossible evidence raises ImpossibleEvidenceError.
    """

    def __init__(self, factors: Sequence[Factor], sizes: Sequence[int], memory_limit: float):
        needed = _BYTES_PER_INCIDENCE * sum(table.size * table.ndim for _, table in factors)
        if needed > memory_limit:
            raise TooLargeError(f"The messages need {needed:,} bytes, past the network's memory_limit")
        self.constraints = [Factor(scope, table) for scope, table in factors if np.count_nonzero(table) < table.size]
        factors = _merge_in_logs(factors)
        self.scopes, self.sizes = [scope for scope, _ in factors], sizes
        self.variables = _Segments(np.array(sizes))
        self.log_entries = np.concatenate([table.ravel() for _, table in factors])

        edge_variables = np.array([variable for scope, _ in factors for variable in scope])
        edge_sizes = np.array(sizes)[edge_variables]
        strides = np.array([math.prod(t.shape[axis + 1 :]) for _, t in factors for axis in range(t.ndim)])
        self.edges = _Segments(edge_sizes)
        self.slot_states = self.variables.starts[edge_variables][self.edges.owners] + self.edges.offsets

        # Build `incidence` in CSR form. An entry's state on an axis is its flat index // stride % size.
        tables = _Segments(np.array([table.size for _, table in factors]))
        arities = np.array([len(scope) for scope, _ in factors])
        rows = _Segments(arities[tables.owners])
        edges = (np.cumsum(arities) - arities)[tables.owners][rows.owners] + rows.offsets
        slots = self.edges.starts[edges] + tables.offsets[rows.owners] // strides[edges] % edge_sizes[edges]
        pointers = np.append(rows.starts, len(slots))
        shape = len(self.log_entries), len(self.slot_states)
        self.incidence = csr_array((np.ones(len(slots)), slots, pointers), shape)

    @cached_property
    def is_forest(self) -> bool:
        components = nx.utils.UnionFind()
        for scope in self.scopes:
            if len({components[variable] for variable in scope}) < len(scope):
                return False
            components.union(*scope)
        return True

    @cached_property
    def colours(self) -> np.ndarray:
        """A colour for each variable, such that no two of one colour share a factor."""
        graph = nx.empty_graph(len(self.sizes))
        graph.add_edges_from((u, v) for scope in self.scopes for u in scope for v in scope if u < v)
        colours = nx.greedy_color(graph)
        return np.array([colours[variable] for variable in range(len(self.sizes))])

    def split(self, by_state: np.ndarray) -> list[np.ndarray]:
        """Cut a vector over states into one for each variable."""
        return [by_state[start : start + size] for start, size in zip(self.variables.starts, self.sizes, strict=True)]

    def encode_evidence(self, hard: Mapping[int, int], soft: Mapping[int, np.ndarray]) -> np.ndarray:
        evidence = np.zeros(len(self.variables.owners))
        for variable, code in hard.items():
            start = self.variables.starts[variable]
            evidence[start : start + self.sizes[variable]] = -np.inf
            evidence[start + code] = 0
        for variable, likelihoods in soft.items():
            start = self.variables.starts[variable]
            evidence[start : start + self.sizes[variable]] = logarithm(likelihoods) - np.log(likelihoods.max())
        return evidence


# Zeros


def _enforce_arc_consistency(graph: FactorGraph, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rule out each state to which some factor gives no weight. Return masks of the states and the entries left."""
    is_ruled_out, is_positive = evidence == -np.inf, graph.log_entries > -np.inf
    while True:
        entries = is_positive & (graph.incidence @ is_ruled_out[graph.slot_states] == 0)
        unsupported = graph.slot_states[graph.incidence.T @ entries == 0]
        if is_ruled_out[unsupported].all():
            break
        is_ruled_out[unsupported] = True
    if np.logical_and.reduceat(is_ruled_out, graph.variables.starts).any():
        raise ImpossibleEvidenceError("The evidence has probability 0")
    return ~is_ruled_out, entries


def _find_possible_codes(graph: FactorGraph, log_beliefs: np.ndarray, memory_limit: float) -> dict[int, int]:
    """Return states for the variables of the constraints that avoid every zero, and so prove the evidence possible.

    Messages alone cannot prove that, since zeros can contradict each other round a loop.
    """
    if not graph.constraints:
        return {}
    beliefs = graph.split(log_beliefs)
    constraints_on: dict[int, list[Factor]] = {}
    for factor in graph.constraints:
        for variable in factor.scope:
            constraints_on.setdefault(variable, []).append(factor)
    most_certain_first = np.argsort(-np.maximum.reduceat(log_beliefs, graph.variables.starts), kind="stable").tolist()
    for order in (most_certain_first, range(len(beliefs))):
        codes: dict[int, int] = {}
        if all(_assign_greedily(v, beliefs[v], constraints_on[v], codes) for v in order if v in constraints_on):
            return codes
    # The beliefs only guide the search, so none that is positive may underflow.
    likelihoods = {v: np.maximum(np.exp(beliefs[v]), _MIN_SAFE_SUM) * (beliefs[v] > -np.inf) for v in constraints_on}
    try:
        plan = Plan(graph.constraints, graph.sizes, weighted=likelihoods, maximised=tuple(likelihoods))
        check_memory(plan.memory, memory_limit)
        execution = execute_plan(plan, load_leaves(plan, {}, likelihoods), memory_limit)
    except TooLargeError:
        raise TooLargeError(
            "No assignment was found that avoids every 0 in the factors, so the evidence may be impossible, and a full "
            "search needs more than memory_limit. Replace the zeros by small numbers"
        ) from None
    if not execution.is_possible:
        raise ImpossibleEvidenceError("The evidence has probability 0")
    return execution.trace_back()


def _assign_greedily(variable: int, log_belief: np.ndarray, constraints: list[Factor], codes: dict[int, int]) -> bool:
    """Add to `codes` the variable's likeliest state that leaves each constraint some weight, if there is one."""
    for code in np.argsort(-log_belief, kind="stable")[: np.count_nonzero(log_belief > -np.inf)].tolist():
        codes[variable] = code
        if all(np.count_nonzero(table[index_observed(scope, codes)]) for scope, table in constraints):
            return True
    return False


# Loopy belief propagation


class _Round(NamedTuple):
    log_beliefs: np.ndarray  # unnormalised
    log_messages: np.ndarray  # from factors to variables, each with a largest entry of about 0
    change: float  # the largest in any of those


def _pass_messages(graph: FactorGraph, evidence: np.ndarray) -> Iterator[_Round]:
    """Send every message at once, round after round.

    What is ruled out is dropped first. Every message is then positive, so it can be divided out of a belief.
    """
    is_possible_state, is_possible_entry = _enforce_arc_consistency(graph, evidence)
    is_possible_slot = is_possible_state[graph.slot_states]
    incidence = graph.incidence[is_possible_entry][:, is_possible_slot]
    by_slot = incidence.T.tocsr()
    log_entries, slot_states = graph.log_entries[is_possible_entry], graph.slot_states[is_possible_slot]
    edges = _Segments(np.bincount(graph.edges.owners[is_possible_slot]))
    log_beliefs = evidence = np.where(is_possible_state, evidence, -np.inf)
    to_variables, n_rounds = np.zeros(len(slot_states)), 0  # all messages are logarithms
    while True:
        to_factors = log_beliefs[slot_states] - to_variables
        log_sums = _sum_in_logs(by_slot, log_entries + incidence @ to_factors)
        change = np.maximum(edges.subtract_max(log_sums - to_factors), _MIN_LOG_MESSAGE) - to_variables
        n_rounds += 1
        is_damped = n_rounds > _UNDAMPED_ROUNDS and not graph.is_forest
        to_variables = to_variables + (change / 2 if is_damped else change)
        log_beliefs = evidence + np.bincount(slot_states, to_variables, len(evidence))
        yield _Round(log_beliefs, to_variables, np.abs(change).max())


def _sum_in_logs(matrix: csr_array, logs: np.ndarray) -> np.ndarray:
    """Return log(matrix @ exp(logs)), for a matrix of zeros and ones with no empty row, and logs of at most 0."""
    sums = matrix @ np.exp(logs)
    if sums.min() > _MIN_SAFE_SUM:
        return np.log(sums)
    return np.logaddexp.reduceat(logs[matrix.indices], matrix.indptr[:-1])


def _has_converged(graph: FactorGraph, *rounds: _Round) -> bool:
    """Compare two rounds as probabilities. A message that tends to 0 converges, though its logarithm never does."""
    before, after = (np.exp(np.append(graph.variables.normalise(r.log_beliefs), r.log_messages)) for r in rounds)
    return np.abs(after - before).max() < _TOLERANCE


def propagate_beliefs(graph: FactorGraph, evidence: np.ndarray, memory_limit: float) -> np.ndarray:
    """Return the marginals at a fixed point of the sum-product messages. They are exact if the graph has no loop."""
    rounds = _pass_messages(graph, evidence)
    for n_rounds, last in enumerate(rounds, 1):
        if last.change < _TOLERANCE or (n_rounds >= _MAX_ROUNDS and not graph.is_forest):
            break
    log_beliefs = graph.variables.normalise(last.log_beliefs)
    _find_possible_codes(graph, log_beliefs, memory_limit)
    if last.change >= _TOLERANCE and not _has_converged(graph, last, next(rounds)):
        raise BayesworkError(
            f"Loopy belief propagation did not converge in {_MAX_ROUNDS:,} rounds, as happens when strong factors "
            'conflict around loops. Use the exact method, or method="mean-field"'
        )
    return np.exp(log_beliefs)


# Mean field


def sweep_mean_field(
    graph: FactorGraph, evidence: np.ndarray, memory_limit: float
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield, after each sweep of coordinate ascent, the marginals q and the lower bound E[ln Π φ] + H(q) on ln Z.

    Variables of one colour share no factor, so updating them together is the same as one at a time. The bound is
    finite only while q gives no weight to a zero, so the variables of constraints start at one possible assignment.
    """
    warm_up = next(islice(_pass_messages(graph, evidence), _WARM_UP_ROUNDS - 1, None))
    log_beliefs = graph.variables.normalise(warm_up.log_beliefs)
    codes = _find_possible_codes(graph, log_beliefs, memory_limit)
    log_q = graph.variables.normalise(log_beliefs + graph.encode_evidence(codes, {}))

    incidence, is_zero = graph.incidence, graph.log_entries == -np.inf
    by_state = csr_array(
        (incidence.data, graph.slot_states[incidence.indices], incidence.indptr), (len(is_zero), len(evidence))
    )
    log_entries = np.where(is_zero, 0, graph.log_entries)
    by_colour = []  # masks of each colour's states and of the entries that touch them, with those parts of `by_state`
    for colour in range(graph.colours.max() + 1):
        has_colour = graph.colours[graph.variables.owners] == colour
        is_touched = by_state @ has_colour > 0
        variables = _Segments(np.array(graph.sizes)[graph.colours == colour])
        entry_states = by_state[is_touched]
        by_colour.append((has_colour, variables, entry_states, entry_states[:, has_colour].T, is_touched))
    while True:
        for has_colour, variables, entry_states, to_states, is_touched in by_colour:
            log_q[has_colour] = 0  # so that an entry's weight is the probability of its other variables' states
            log_weights = entry_states @ log_q
            scores = evidence[has_colour] + to_states @ (np.exp(log_weights) * log_entries[is_touched])
            scores[to_states @ (is_zero[is_touched] & (log_weights > -np.inf)) > 0] = -np.inf
            log_q[has_colour] = variables.normalise(scores)
        q, support = np.exp(log_q), log_q > -np.inf
        yield q, float(np.exp(by_state @ log_q) @ log_entries + q[support] @ (evidence[support] - log_q[support]))


def fit_mean_field(graph: FactorGraph, evidence: np.ndarray, memory_limit: float) -> np.ndarray:
    """Return the marginals of the product distribution q at a local minimum of KL(q ‖ posterior)."""
    previous = np.full(len(evidence), np.inf)
    for q, _ in islice(sweep_mean_field(graph, evidence, memory_limit), _MAX_ROUNDS):
        if np.abs(q - previous).max() < _TOLERANCE:
            return q
        previous = q
    raise BayesworkError(
        f'Mean field did not converge in {_MAX_ROUNDS:,} sweeps. Use the exact method, or method="loopy"'
    )
