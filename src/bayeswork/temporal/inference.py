"""Filtering, smoothing, prediction and Viterbi decoding in a dynamic Bayesian network.

Each function reduces the network to a hidden Markov model by the interface algorithm, runs forward-backward on that,
and maps the result back to the network's variables. A network of Gaussian nodes alone goes to the Kalman filter,
and a series whose interface is too wide to variable elimination over its unrolled steps.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, enumerate_codes
from bayeswork.core.errors import TooLargeError
from bayeswork.inference.elimination import BATCH_AXIS, Scope, build_subscripts
from bayeswork.inference.execution import ravel_codes
from bayeswork.inference.semirings import FLOATS, LOGS, Semiring, logarithm, normalise_rows, to_relative_weights
from bayeswork.network.batch import impute_codes
from bayeswork.network.engine import Engine
from bayeswork.temporal.emissions import GaussianEmissions, check_observed
from bayeswork.temporal.equations import build_matrices
from bayeswork.temporal.forward_backward import MAX_SUM, ForwardBackward, IndexedTables, UnderflowError, iter_batches
from bayeswork.temporal.interface_algorithm import HMMFactors, Interface
from bayeswork.temporal.kalman import StateSpace
from bayeswork.temporal.series import Sequences
from bayeswork.temporal.slices import Slices
from bayeswork.temporal.stationary import to_markov_chain
from bayeswork.temporal.unrolled import UnrolledSeries

_Result = TypeVar("_Result")

# Elimination has a high cost for each row, and forward-backward one that grows as the square of the states. So the
# former is chosen from this many states, if the average row has this many times fewer.
_MIN_STATES_TO_UNROLL = 256
_MIN_UNROLLED_SAVING = 8
_SHARED_MATRIX_REACH = 6  # times as many states take no longer if all rows have one transition matrix


def reduce_series(
    slices: Slices, sequences: Sequences, memory_limit: float, targets: Scope = (), maximise: bool = False
) -> Interface | UnrolledSeries:
    """Return the series' interface or, if that is too wide, its unrolled steps."""
    with suppress(TooLargeError):
        interface = Interface(slices, sequences, memory_limit, targets, maximise=maximise)
        n_states, reach = interface.n_states, _SHARED_MATRIX_REACH if interface.transition.n_patterns == 1 else 1
        if (
            n_states < reach * _MIN_STATES_TO_UNROLL
            or n_states < _MIN_UNROLLED_SAVING * interface.count_unobserved_states()
        ):
            return interface
    return UnrolledSeries(slices, sequences, memory_limit, targets, maximise)


def compute_posteriors(
    slices: Slices,
    sequences: Sequences,
    targets: Scope,
    smooth: bool,
    memory_limit: float,
    rows: np.ndarray | slice = slice(None),
) -> np.ndarray:
    """Return the targets' filtered or smoothed posterior, of shape (n_joint_states, n_rows), at the `rows`.

    For a number, the first axis holds its mean and its sd.
    """
    is_number = not set(targets).isdisjoint(slices.numeric)
    if not len(sequences.labels):
        return np.empty((len(slices.label_posterior(targets)), 0))
    if slices.is_linear_gaussian:
        space = StateSpace(slices, sequences, targets, memory_limit)
        beliefs, position = space.infer(smooth), space.state.index(targets[0])
        return np.array([beliefs.means[rows, position], beliefs.sds[rows, position]])
    reduced = reduce_series(slices, sequences, memory_limit, targets)
    if isinstance(reduced, UnrolledSeries):
        are_ends = not isinstance(rows, slice) and np.array_equal(rows, sequences.ends)  # where the two agree
        posteriors = reduced.smooth() if smooth or are_ends else reduced.filter()
    elif is_number:
        posteriors = _infer_configurations(reduced, smooth)
    else:
        return _infer_targets(reduced, targets, smooth, rows)
    if is_number and reduced.gaussians:
        means, sds = reduced.gaussians.compute_means_and_sds(posteriors)
        return np.array([means, sds])[:, reduced.gaussians.variables.index(targets[0]), rows]
    return posteriors[:, rows]


def _infer_targets(interface: Interface, targets: Scope, smooth: bool, rows: np.ndarray | slice) -> np.ndarray:
    """Return the posterior of discrete targets at the rows, by way of that of the interface."""
    slices, sequences = interface.slices, interface.sequences
    n_states, sizes = slices.two_slice.size(targets), slices.two_slice.sizes
    extra = tuple(variable for variable in targets if variable not in interface.variables)
    infer = ForwardBackward.smooth if smooth else ForwardBackward.filter
    posteriors = run_without_underflow(interface, interface.evaluate_network(), infer)[:, rows]
    if targets == interface.variables:
        return posteriors
    interface.check_memory(8 * n_states * posteriors.shape[1])
    conditionals = IndexedTables(np.ones((1, 1, 1)), np.empty(0, int))
    if extra:
        conditionals = _condition_on_interface(interface, extra)
    positions, result = np.arange(len(sequences.labels))[rows], np.empty((n_states, posteriors.shape[1]))
    scope = (*interface.variables, *extra)
    subscripts = build_subscripts(((*scope, BATCH_AXIS),), (*targets, BATCH_AXIS))
    for batch in iter_batches(len(positions), slices.two_slice.size(scope)):
        joint = posteriors[:, None, batch] * conditionals.take(positions[batch])
        joint = joint.reshape(*(sizes[variable] for variable in scope), -1)
        result[:, batch] = np.einsum(subscripts, joint).reshape(n_states, -1)
    return result


def _infer_configurations(interface: Interface, smooth: bool) -> np.ndarray:
    """Return each row's posterior over the configurations of the numbers' hidden parents."""
    factors = transitions, emissions = interface.evaluate_network()
    if smooth:
        pairs, states = run_without_underflow(interface, factors, ForwardBackward.compute_expected_counts)
        return interface.sum_by_configuration(pairs, states)
    pairs = states = run_without_underflow(interface, factors, ForwardBackward.filter)
    if interface.gaussians and interface.gaussians.looks_back:
        logs = logarithm(np.roll(states, 1, axis=1))[:, None] + transitions.tables + emissions.tables
        pairs = normalise_rows(to_relative_weights(logs.reshape(-1, logs.shape[-1]).T)).T.reshape(logs.shape)
    return interface.sum_by_configuration(pairs, states)


def _condition_on_interface(interface: Interface, extra: Scope) -> IndexedTables:
    """Return P(extra | interface, the row's evidence) for each row, with the interface on the first axis."""
    tables = []
    for factor in (interface.initial, interface.emission):
        plan = factor.make_plan(extra)
        interface.check_memory(plan.product_memory + 32 * plan.factor_sizes[-1] * factor.n_patterns)
        logs = factor.evaluate(factor.model.cpts, plan).reshape(interface.n_states, -1, factor.n_patterns)
        tables.append(normalise_rows(to_relative_weights(logs.swapaxes(1, 2))).swapaxes(1, 2))
    return interface.index_by_row(*tables)


def forecast(slices: Slices, sequences: Sequences, targets: Scope, steps: int, memory_limit: float) -> np.ndarray:
    """Predict the targets for `steps` steps after each sequence: shape (n_sequences × steps, n_joint_states or 2)."""
    shape = (max(1, len(sequences.starts)), steps, len(slices.label_posterior(targets)))
    if 8 * math.prod(shape) > memory_limit:
        raise TooLargeError(f"A forecast of {steps:,} steps is past the network's memory_limit")
    if not len(sequences.labels):  # the first step is then predicted by filtering one row without evidence
        empty = Sequences({}, {}, np.zeros(1, int), pd.RangeIndex(1))
        first = compute_posteriors(slices, empty, targets, False, memory_limit).T
        return np.vstack([first, forecast(slices, empty, targets, steps - 1, memory_limit)]) if steps > 1 else first
    if not slices.is_linear_gaussian:
        if targets[0] in slices.numeric:
            return _forecast_number(slices, sequences, targets[0], steps, memory_limit).reshape(-1, 2)
        with suppress(TooLargeError):
            chain, result = to_markov_chain(slices, targets, memory_limit), np.empty(shape)
            belief = compute_posteriors(slices, sequences, chain.variables, False, memory_limit, sequences.ends).T
            for step in range(steps):
                result[:, step], belief = belief @ chain.emission, belief @ chain.transition
            return normalise_rows(result).reshape(-1, shape[-1])
    after = np.zeros(len(sequences.labels), int)
    after[sequences.ends] = steps
    extended, rows = sequences.insert_steps(0 * after, after)
    ahead = rows[sequences.ends, None] + np.arange(1, steps + 1)
    smooth = not slices.is_linear_gaussian  # past the last evidence the two agree, so take the quicker
    return compute_posteriors(slices, extended, targets, smooth, memory_limit, ahead.ravel()).T


def _forecast_number(slices: Slices, sequences: Sequences, target: int, steps: int, memory_limit: float) -> np.ndarray:
    """Return a number's mean and sd, of shape (n_sequences, steps, 2), in a network with discrete variables.

    The future is a growing mixture, but its first two moments in each discrete state follow a linear recursion, as in
    a Markov jump linear system.
    """
    model, n, relevant = slices.two_slice, slices.n, slices.ancestors([target])
    numbers = tuple(variable for variable in slices.numeric if variable in relevant)
    switches = tuple(
        sorted({p % n for p in slices.find_discrete_parents(numbers)} | {*slices.lagged_parents(relevant)})
    )
    n_states, size = model.size(switches), len(numbers)
    if 32 * n_states**2 * size**2 * len(sequences.starts) > memory_limit:
        raise TooLargeError(f"A forecast over {n_states:,} joint states is past the network's memory_limit")
    now = enumerate_codes(switches, model.sizes)
    chain = to_markov_chain(slices, switches, memory_limit)
    switching = chain.emission[np.broadcast_to(ravel_codes(chain.variables, model.sizes, now), n_states)]
    pairs = {v: np.tile(codes, n_states) for v, codes in now.items()}
    pairs |= {n + v: codes.repeat(n_states) for v, codes in now.items()}
    reduced = build_matrices(slices.families[1], numbers, n, pairs, n_states**2).solve()
    offsets, transitions, roots = (part.reshape(n_states, n_states, *part.shape[1:]) for part in reduced)

    belief = compute_posteriors(slices, sequences, switches, False, memory_limit, sequences.ends).T
    latest, lagged = sequences.stack_numbers(numbers)[:, sequences.ends].T, slices.find_lagged_numbers(numbers)
    for variable in lagged:
        check_observed(slices, sequences, variable, sequences.ends[np.isnan(latest[:, numbers.index(variable)])])
    means = np.nan_to_num(latest)[:, None].repeat(n_states, axis=1)  # for each sequence and state
    covariances = np.zeros((*means.shape, size))
    result, position = np.empty((len(latest), steps, 2)), numbers.index(target)
    for step in range(steps):
        joint = belief[:, :, None] * switching
        origins, belief = normalise_rows(joint.swapaxes(1, 2)), joint.sum(axis=1)
        pair_means = offsets + np.einsum("ijab,sib->sija", transitions, means)
        means = np.einsum("sji,sija->sja", origins, pair_means)
        deviations = pair_means - means[:, None]
        spreads = transitions @ covariances[:, :, None] @ transitions.swapaxes(2, 3) + roots @ roots.swapaxes(2, 3)
        covariances = np.einsum("sji,sijab->sjab", origins, spreads + deviations[..., None] * deviations[..., None, :])
        mean = (belief * means[..., position]).sum(axis=1)
        variances = covariances[..., position, position] + (means[..., position] - mean[:, None]) ** 2
        result[:, step, 0], result[:, step, 1] = mean, np.sqrt((belief * variances).sum(axis=1))
    return result


def compute_log_likelihood(slices: Slices, sequences: Sequences, memory_limit: float) -> float:
    """Return the natural logarithm of the probability, or the density, of all the sequences."""
    if not len(sequences.labels):
        return 0.0
    if slices.is_linear_gaussian:
        return StateSpace(slices, sequences, (), memory_limit).run(smooth=False)[1]
    reduced = reduce_series(slices, sequences, memory_limit)
    if isinstance(reduced, UnrolledSeries):
        return reduced.log_likelihood()
    return run_without_underflow(reduced, reduced.evaluate_network(), ForwardBackward.log_likelihood)


def decode_viterbi(slices: Slices, sequences: Sequences, memory_limit: float) -> dict[int, np.ndarray]:
    """Return every variable's codes on the most probable path of each sequence, and each number's mean given that."""
    if not len(sequences.labels):
        return dict.fromkeys(range(slices.n), np.empty(0, int))
    if slices.is_linear_gaussian:
        beliefs = StateSpace(slices, sequences, slices.numeric, memory_limit).infer(smooth=True)
        return dict(enumerate(beliefs.means.T))
    reduced = reduce_series(slices, sequences, memory_limit, maximise=True)
    if isinstance(reduced, UnrolledSeries):
        return _fill_numbers(slices, sequences, reduced.find_most_likely())
    return complete_path(reduced, _run_forward(reduced, reduced.evaluate_network(), MAX_SUM).trace_viterbi_path())


def complete_path(interface: Interface, path: np.ndarray) -> dict[int, np.ndarray]:
    """Extend a path of interface states to the most probable codes of all variables.

    Given the path, the slices are independent, so they are solved as a batch of separate cases.
    """
    slices, sequences = interface.slices, interface.sequences
    columns = {v: sequences.columns.get(v, np.full(len(path), MISSING)).astype(np.intp) for v in range(slices.n)}
    columns |= {v: codes[path] for v, codes in enumerate_codes(interface.variables, slices.two_slice.sizes).items()}
    columns |= dict.fromkeys(slices.numeric, np.zeros(len(path), np.intp))
    has_missing = np.any([codes == MISSING for codes in columns.values()], axis=0)
    is_first = sequences.is_first
    for model, applies, lagged in [(slices.initial, is_first, ()), (slices.two_slice, ~is_first, slices.interface)]:
        rows = np.flatnonzero(applies & has_missing)
        cases = {variable: codes[rows] for variable, codes in columns.items()}
        cases |= {slices.n + variable: columns[variable][rows - 1] for variable in lagged}
        for variable, codes in impute_codes(Engine(model, interface.memory_limit), cases, pd.Index(rows)).items():
            columns[variable][rows] = codes
    return _fill_numbers(slices, sequences, columns)


def _fill_numbers(slices: Slices, sequences: Sequences, columns: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """Add the numbers to the codes of a path, with each missing one at its mean given the path."""
    if not slices.numeric:
        return columns
    values = sequences.stack_numbers(slices.numeric)
    if np.isnan(values).any():
        gaussians = GaussianEmissions(slices, sequences, set(slices.numeric), slices.add_previous(columns))
        values, _ = gaussians.compute_means_and_sds(np.ones((1, len(sequences.labels))))
    return columns | dict(zip(slices.numeric, values, strict=True))


def _run_forward(interface: Interface, factors: HMMFactors, semiring: Semiring) -> ForwardBackward:
    """Run the forward recursion, and refuse impossible evidence."""
    algorithm = ForwardBackward(*factors, interface.layout, semiring)
    if (row := algorithm.find_impossible_row()) is not None:
        raise interface.sequences.make_impossible_error(interface.slices, row)
    return algorithm


def run_without_underflow(
    interface: Interface, factors: HMMFactors, infer: Callable[[ForwardBackward], _Result]
) -> _Result:
    """Apply `infer` in floats, and again in logarithms if the floats come near underflow."""
    try:
        return infer(_run_forward(interface, factors, FLOATS))
    except UnderflowError:
        pass  # leaving the handler frees the first attempt's arrays
    return infer(_run_forward(interface, factors, LOGS))
