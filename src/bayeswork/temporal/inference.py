"""Filtering, smoothing, prediction, Viterbi decoding and Baum-Welch learning in a dynamic Bayesian network.

Each function reduces the network to a hidden Markov model by the interface algorithm, runs forward-backward on that,
and maps the result back to the network's variables.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, CodedColumns
from bayeswork.core.errors import BayesworkError, ModelError, TooLargeError, check_count
from bayeswork.inference.elimination import BATCH_AXIS, Scope, build_subscripts
from bayeswork.inference.em import EM, Estimate, StoppingRule, Tables
from bayeswork.inference.semirings import FLOATS, LOGS, Semiring, normalise_rows, to_relative_weights
from bayeswork.network.batch import impute_codes
from bayeswork.network.engine import Engine
from bayeswork.network.nodes import Node
from bayeswork.smoothing import PseudoCounts, Smoothing
from bayeswork.temporal.forward_backward import MAX_SUM, ForwardBackward, IndexedTables, UnderflowError, iter_batches
from bayeswork.temporal.interface_algorithm import HMMFactors, Interface
from bayeswork.temporal.series import Sequences
from bayeswork.temporal.slices import Slices
from bayeswork.temporal.stationary import to_markov_chain

# Replaces a learnt 0, which EM could never leave. A larger value distorts the start; a smaller one grows more slowly.
_MIN_START_PROBABILITY = 1e-9

_Result = TypeVar("_Result")


def compute_posteriors(
    slices: Slices,
    sequences: Sequences,
    targets: Scope,
    infer: Callable[[ForwardBackward], np.ndarray],
    memory_limit: float,
    rows: np.ndarray | slice = slice(None),
) -> np.ndarray:
    """Return the targets' joint posterior at the `rows`, of shape (n_joint_states, n_rows).

    `infer` is `ForwardBackward.filter` or `ForwardBackward.smooth`.
    """
    n_states, sizes = slices.two_slice.size(targets), slices.two_slice.sizes
    if not len(sequences.labels):
        return np.empty((n_states, 0))
    interface = Interface(slices, sequences, memory_limit, targets)
    extra = tuple(variable for variable in targets if variable not in interface.variables)
    posteriors = _run_without_underflow(interface, slices.initial.cpts, slices.two_slice.cpts, infer)[:, rows]
    if targets == interface.variables:
        return posteriors
    interface.check_memory(8 * n_states * posteriors.shape[1])
    conditionals = _condition_on_interface(interface, extra)
    indices, result = conditionals.indices[rows], np.empty((n_states, posteriors.shape[1]))
    scope = (*interface.variables, *extra)
    subscripts = build_subscripts(((*scope, BATCH_AXIS),), (*targets, BATCH_AXIS))
    for batch in iter_batches(len(indices), slices.two_slice.size(scope)):
        joint = posteriors[:, None, batch] * conditionals.tables.take(indices[batch], axis=-1)
        joint = joint.reshape(*(sizes[variable] for variable in scope), -1)
        result[:, batch] = np.einsum(subscripts, joint).reshape(n_states, -1)
    return result


def _condition_on_interface(interface: Interface, extra: Scope) -> IndexedTables:
    """Return P(extra | interface, the row's evidence) for each row, with the interface on the first axis."""
    tables = []
    for factor in (interface.initial, interface.emission):
        plan = factor.make_plan(extra)
        interface.check_memory(plan.product_memory + 32 * plan.factor_sizes[-1] * factor.n_patterns)
        logs = factor.evaluate(plan, factor.model.cpts).reshape(interface.n_states, -1, factor.n_patterns)
        tables.append(normalise_rows(to_relative_weights(logs.swapaxes(1, 2))).swapaxes(1, 2))
    return interface.index_by_row(*tables)


def forecast(slices: Slices, sequences: Sequences, targets: Scope, steps: int, memory_limit: float) -> np.ndarray:
    """Predict the targets for `steps` steps after each sequence: shape (n_sequences × steps, n_joint_states)."""
    is_empty = not len(sequences.labels)
    if is_empty:  # the first step is then predicted by filtering one row without evidence
        sequences = Sequences({}, np.zeros(1, int), pd.RangeIndex(1))
    shape = (len(sequences.starts), steps, slices.two_slice.size(targets))
    if 8 * math.prod(shape) > memory_limit:
        raise TooLargeError(f"A forecast of {steps:,} steps is past the network's memory_limit")
    chain, result = to_markov_chain(slices, targets, memory_limit), np.empty(shape)
    last_rows = sequences.starts + sequences.lengths - 1
    belief = compute_posteriors(slices, sequences, chain.variables, ForwardBackward.filter, memory_limit, last_rows).T
    if is_empty:
        result[:, 0] = compute_posteriors(slices, sequences, targets, ForwardBackward.filter, memory_limit).T
    for step in range(1 if is_empty else 0, steps):
        result[:, step], belief = belief @ chain.emission, belief @ chain.transition
    return normalise_rows(result).reshape(-1, shape[-1])


def compute_log_likelihood(slices: Slices, sequences: Sequences, memory_limit: float) -> float:
    """Return the natural logarithm of the probability of all the sequences."""
    if not len(sequences.labels):
        return 0.0
    interface = Interface(slices, sequences, memory_limit)
    return _run_without_underflow(interface, slices.initial.cpts, slices.two_slice.cpts, ForwardBackward.log_likelihood)


def decode_viterbi(slices: Slices, sequences: Sequences, memory_limit: float) -> CodedColumns:
    """Return every variable's codes in the most probable explanation of each sequence."""
    if not len(sequences.labels):
        return dict.fromkeys(range(slices.n), np.empty(0, int))
    interface = Interface(slices, sequences, memory_limit, maximise=True)
    factors = interface.evaluate(slices.initial.cpts, slices.two_slice.cpts)
    return complete_path(interface, _run_forward(interface, factors, MAX_SUM).trace_viterbi_path())


def complete_path(interface: Interface, path: np.ndarray) -> CodedColumns:
    """Extend a path of interface states to the most probable codes of all variables.

    Given the path, the slices are independent, so they are solved as a batch of separate cases.
    """
    slices, sequences = interface.slices, interface.sequences
    columns = {v: sequences.columns.get(v, np.full(len(path), MISSING)).astype(np.intp) for v in range(slices.n)}
    if interface.variables:
        shape = [slices.two_slice.sizes[variable] for variable in interface.variables]
        columns.update(zip(interface.variables, np.unravel_index(path, shape), strict=True))
    has_missing = np.any([codes == MISSING for codes in columns.values()], axis=0)
    is_first = np.zeros(len(path), bool)
    is_first[sequences.starts] = True
    for model, applies, lagged in [(slices.initial, is_first, ()), (slices.two_slice, ~is_first, slices.interface)]:
        rows = np.flatnonzero(applies & has_missing)
        cases = {variable: codes[rows] for variable, codes in columns.items()}
        cases |= {slices.n + variable: columns[variable][rows - 1] for variable in lagged}
        for variable, codes in impute_codes(Engine(model, interface.memory_limit), cases, pd.Index(rows)).items():
            columns[variable][rows] = codes
    return columns


def _run_forward(interface: Interface, factors: HMMFactors, semiring: Semiring) -> ForwardBackward:
    """Run the forward recursion, and refuse impossible evidence."""
    algorithm = ForwardBackward(*factors, interface.sequences.lengths, semiring)
    if (row := algorithm.find_impossible_row()) is not None:
        raise interface.make_impossible_error(row)
    return algorithm


def _run_without_underflow(
    interface: Interface, initial_cpts: Tables, later_cpts: Tables, infer: Callable[[ForwardBackward], _Result]
) -> _Result:
    """Apply `infer` in floats, and again in logarithms if the floats come near underflow."""
    factors = interface.evaluate(initial_cpts, later_cpts)
    try:
        return infer(_run_forward(interface, factors, FLOATS))
    except UnderflowError:
        pass  # leaving the handler frees the first attempt's arrays
    return infer(_run_forward(interface, factors, LOGS))


def _make_e_step(interface: Interface) -> Callable[[Tables], tuple[Tables, float]]:
    """Return the E-step of Baum-Welch, which maps CPTs to their expected counts and the log-likelihood.

    The list of CPTs holds one for each variable, and then the initial slice's for each of `slices.start_variables`.
    """
    slices, plans = interface.slices, interface.plans

    def select_initial(tables: Tables) -> Tables:
        overrides = dict(zip(slices.start_variables, tables[slices.n :], strict=True))
        return [overrides.get(variable, tables[variable]) for variable in range(slices.n)]

    def e_step(cpts: Tables) -> tuple[Tables, float]:
        initial_cpts, counts = select_initial(cpts), [np.zeros(cpt.shape) for cpt in cpts]

        def accumulate(algorithm: ForwardBackward) -> float:
            transitions, emissions = algorithm.compute_expected_counts()
            initial, later = np.split(emissions, [interface.initial.n_patterns], axis=1)
            interface.initial.add_counts(plans.initial, initial_cpts, initial, select_initial(counts))
            interface.transition.add_counts(plans.transition, cpts, transitions, counts)
            interface.emission.add_counts(plans.emission, cpts, later, counts)
            return algorithm.log_likelihood()

        return counts, _run_without_underflow(interface, initial_cpts, cpts, accumulate)

    return e_step


def fit_series(
    slices: Slices,
    sequences: Sequences,
    smoothing: Smoothing,
    steps: int | None,
    stopping: StoppingRule,
    memory_limit: float,
) -> tuple[list[Node], list[Node], Estimate]:
    """Learn CPTs that are tied across slices, by Baum-Welch from the current ones. Complete data need one step.

    A 0 in a CPT that was not learnt is structural, and stays. So does a CPT, or a row of one, that the series does
    not inform. Return the nodes of a slice, those of the initial slice, and the record of EM.
    """
    observed = {variable for variable, codes in sequences.columns.items() if (codes != MISSING).any()}
    if not observed:
        raise BayesworkError("The series has no value to learn from")
    informed, prior = slices.ancestors(observed), PseudoCounts(smoothing, slices.variables.labels)
    nodes, variables = [*slices.nodes, *slices.start], [*range(slices.n), *slices.start_variables]
    original = slices.two_slice.cpts[: slices.n] + [slices.initial.cpts[v] for v in slices.start_variables]
    guess, pseudo_counts = [], []
    for node, variable, cpt in zip(nodes, variables, original, strict=True):
        guess.append(normalise_rows(np.where(cpt > 0, cpt, _MIN_START_PROBABILITY)) if node.learnt else cpt)
        added = np.array(prior.allocate(node.name, node.states, cpt[..., 0].size), float)
        pseudo_counts.append(np.where((guess[-1] > 0) & (variable in informed), added, 0))

    em = EM(_make_e_step(Interface(slices, sequences, memory_limit)), pseudo_counts, len(sequences.labels))
    if steps is not None:
        check_count(steps, "steps")
        estimate = em.iterate(guess, steps)
    elif informed == observed and all((sequences.columns[variable] != MISSING).all() for variable in observed):
        estimate = em.iterate(guess, 1)._replace(converged=True)
    else:
        for variable in sorted(informed - observed):
            _check_symmetry_broken(slices, variable)
        estimate = em.converge(guess, stopping)

    for i, (counts, cpt) in enumerate(zip(estimate.counts, estimate.tables, strict=True)):
        if variables[i] in informed:
            cpt = np.where(counts.any(axis=-1, keepdims=True), cpt, original[i])
            has_structural_zeros = not guess[i].all()
            nodes[i] = nodes[i].changed(table=cpt, learnt=not has_structural_zeros)
    return nodes[: slices.n], nodes[slices.n :], estimate


def _check_symmetry_broken(slices: Slices, hidden: int) -> None:
    """Refuse a start in which no other variable's CPT depends on the hidden variable, since EM could not leave it."""
    for model in (slices.two_slice, slices.initial):
        for child in set(range(slices.n)) - {hidden}:
            for axis, parent in enumerate(model.parents[child]):
                if parent % slices.n == hidden and np.ptp(model.cpts[child], axis=axis).any():
                    return
    name = slices.nodes[hidden].name
    if len(slices.nodes[hidden].states) > 1:
        raise ModelError(
            f"No row has a value for {name}, and its children's tables are the same for all its states, "
            "so EM cannot tell those apart. Type a rough guess of how they differ"
        )
