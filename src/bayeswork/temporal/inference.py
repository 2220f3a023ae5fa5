"""Filtering, smoothing, likelihoods, best paths and expected counts for the sequences of a series.

One table for all steps, learnt from a series by counting or by EM.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from bayeswork.core.codes import BLANK, Columns
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, ModelError, TooLargeError, check_count
from bayeswork.core.labels import listed
from bayeswork.inference.elimination import ROW, Scope, subscripts
from bayeswork.inference.em import EM, Estimate, Stopping
from bayeswork.inference.semirings import FLOATS, LOGS, Arithmetic, from_logs, normalised
from bayeswork.network.batch import best_codes
from bayeswork.network.engine import Engine
from bayeswork.network.nodes import Node
from bayeswork.smoothing import PseudoCounts, Smoothing
from bayeswork.temporal.forward_backward import MAXIMA, Lookup, Trellis, UnderflowError, batches
from bayeswork.temporal.interface_algorithm import Crossing
from bayeswork.temporal.series import Sequences
from bayeswork.temporal.slices import Slices
from bayeswork.temporal.stationary import drift_of

Result = TypeVar("Result")


def _trellis(crossing: Crossing, factors: tuple[Lookup, Lookup], arithmetic: Arithmetic) -> Trellis:
    trellis = Trellis(*factors, crossing.sequences.lengths, arithmetic)
    if (row := trellis.first_impossible_row()) is not None:
        raise impossible_row(crossing, row)
    return trellis


def impossible_row(crossing: Crossing, row: int) -> ImpossibleEvidenceError:
    nodes, sequences = crossing.slices.nodes, crossing.sequences
    seen = [(nodes[variable], codes[row]) for variable, codes in sequences.columns.items() if codes[row] != BLANK]
    findings = listed(f"{node.name}={node.states[code]}" for node, code in seen)
    place = "at the first step" if row in sequences.starts else "after the rows before it"
    return ImpossibleEvidenceError(f"{sequences.row_name(row)}: {findings} has probability 0 {place}")


def _safely(crossing: Crossing, factors: tuple[Lookup, Lookup], answer: Callable[[Trellis], Result]) -> Result:
    """The answer in floats or, if they come near underflow, in logarithms."""
    try:
        return answer(_trellis(crossing, factors, FLOATS))
    except UnderflowError:
        pass
    return answer(_trellis(crossing, factors, LOGS))


def _own_factors(crossing: Crossing, memory_limit: float) -> tuple[Lookup, Lookup]:
    slices = crossing.slices
    return crossing.factors(crossing.plans(memory_limit), slices.opening.tables, slices.later.tables)


def beliefs(
    slices: Slices,
    sequences: Sequences,
    targets: Scope,
    believe: Callable[[Trellis], np.ndarray],
    memory_limit: float,
    rows: np.ndarray | slice = slice(None),
) -> np.ndarray:
    """The targets' distribution in a column for each of the rows, from what is believed of the crossing variables."""
    width, sizes = slices.later.size(targets), slices.later.sizes
    if not len(sequences.labels):
        return np.empty((width, 0))
    crossing = Crossing(slices, sequences, targets)
    extra = tuple(variable for variable in targets if variable not in crossing.variables)
    crossed = _safely(crossing, _own_factors(crossing, memory_limit), believe)[:, rows]
    if targets == crossing.variables:
        return crossed
    crossing.check_memory(8 * width * crossed.shape[1], memory_limit)
    given = _given_crossing(crossing, extra, memory_limit)
    which, result = given.which[rows], np.empty((width, crossed.shape[1]))
    scope = (*crossing.variables, *extra)
    for part in batches(len(which), slices.later.size(scope)):
        joint = crossed[:, None, part] * given.tables.take(which[part], axis=-1)
        joint = joint.reshape(*(sizes[variable] for variable in scope), -1)
        result[:, part] = np.einsum(subscripts(((*scope, ROW),), (*targets, ROW)), joint).reshape(width, -1)
    return result


def _given_crossing(crossing: Crossing, extra: Scope, memory_limit: float) -> Lookup:
    """The distribution of the extra variables, for each state of the crossing ones, under each row's findings."""
    tables = []
    for part in (crossing.opening, crossing.weight):
        plan = part.plan(extra)
        crossing.check_memory(plan.joined_memory + 32 * plan.entries[-1] * part.count, memory_limit)
        logs = part.reduced(plan, part.model.tables).reshape(crossing.size, -1, part.count)
        tables.append(normalised(from_logs(logs.swapaxes(1, 2))).swapaxes(1, 2))
    return crossing.by_row(*tables)


def forecasts(slices: Slices, sequences: Sequences, targets: Scope, steps: int, memory_limit: float) -> np.ndarray:
    """The targets' distribution, in a row for each of so many steps after each sequence."""
    has_begun = len(sequences.labels) > 0
    if not has_begun:  # so its first step is forecast as a blank row
        sequences = Sequences({}, np.zeros(1, int), pd.RangeIndex(1))
    shape = (len(sequences.starts), steps, slices.later.size(targets))
    if 8 * math.prod(shape) > memory_limit:
        raise TooLargeError(f"A forecast of {steps:,} steps is past the network's memory_limit")
    drift, result = drift_of(slices, targets, memory_limit), np.empty(shape)
    last_rows = sequences.starts + sequences.lengths - 1
    shares = beliefs(slices, sequences, drift.variables, Trellis.filtered, memory_limit, last_rows).T
    if not has_begun:
        result[:, 0] = beliefs(slices, sequences, targets, Trellis.filtered, memory_limit).T
    for step in range(0 if has_begun else 1, steps):
        result[:, step], shares = shares @ drift.outcomes, shares @ drift.moves
    return normalised(result).reshape(-1, shape[-1])


def log_likelihood(slices: Slices, sequences: Sequences, memory_limit: float) -> float:
    """The natural logarithm of the probability of all the sequences."""
    if not len(sequences.labels):
        return 0.0
    crossing = Crossing(slices, sequences)
    return _safely(crossing, _own_factors(crossing, memory_limit), Trellis.log_likelihood)


def most_likely_codes(slices: Slices, sequences: Sequences, memory_limit: float) -> Columns:
    """Every variable's codes in the most probable completion of each sequence."""
    if not len(sequences.labels):
        return dict.fromkeys(range(slices.n), np.empty(0, int))
    crossing = Crossing(slices, sequences, best=True)
    path = _trellis(crossing, _own_factors(crossing, memory_limit), MAXIMA).best_path()
    return completed(crossing, path, memory_limit)


def completed(crossing: Crossing, path: np.ndarray, memory_limit: float) -> Columns:
    """Every variable's codes, given the crossing states. Each step is then a case of its own."""
    slices, sequences = crossing.slices, crossing.sequences
    columns = {v: sequences.columns.get(v, np.full(len(path), BLANK)).astype(np.intp) for v in range(slices.n)}
    if crossing.variables:
        shape = [slices.later.sizes[variable] for variable in crossing.variables]
        columns.update(zip(crossing.variables, np.unravel_index(path, shape), strict=True))
    has_blank = np.any([codes == BLANK for codes in columns.values()], axis=0)
    is_first = np.zeros(len(path), bool)
    is_first[sequences.starts] = True
    for model, wanted, earlier in [(slices.opening, is_first, ()), (slices.later, ~is_first, slices.carried)]:
        rows = np.flatnonzero(wanted & has_blank)
        cases = {variable: codes[rows] for variable, codes in columns.items()}
        cases |= {slices.n + variable: columns[variable][rows - 1] for variable in earlier}
        for variable, codes in best_codes(Engine(model, memory_limit), cases, pd.Index(rows)).items():
            columns[variable][rows] = codes
    return columns


class Expectation:
    """EM's expectation on a series. The tables are each variable's own, and then those of the restarted ones."""

    def __init__(self, slices: Slices, sequences: Sequences, memory_limit: float):
        self.slices, self.crossing = slices, Crossing(slices, sequences)
        self.plans = self.crossing.plans(memory_limit)

    def _at_opening(self, tables: Sequence[np.ndarray]) -> list[np.ndarray]:
        own = dict(zip(self.slices.restarted, tables[self.slices.n :], strict=True))
        return [own.get(variable, tables[variable]) for variable in range(self.slices.n)]

    def __call__(self, tables: list[np.ndarray]) -> tuple[list[np.ndarray], float]:
        crossing, counts = self.crossing, [np.zeros(table.shape) for table in tables]
        opening = self._at_opening(tables)

        def count(trellis: Trellis) -> float:
            moves, states = trellis.expected()
            at_first, later = np.split(states, [crossing.opening.count], axis=1)
            crossing.opening.add_counts(self.plans.opening, opening, at_first, self._at_opening(counts))
            crossing.move.add_counts(self.plans.move, tables, moves, counts)
            crossing.weight.add_counts(self.plans.weight, tables, later, counts)
            return trellis.log_likelihood()

        return counts, _safely(crossing, crossing.factors(self.plans, opening, tables), count)


_NOT_SEEN_YET = 1e-9  # in place of a learnt 0, which EM could never leave


class SeriesFit(NamedTuple):
    nodes: list[Node]
    start: list[Node]
    estimate: Estimate


def fit_series(
    slices: Slices,
    sequences: Sequences,
    smoothing: Smoothing,
    steps: int | None,
    stopping: Stopping,
    memory_limit: float,
) -> SeriesFit:
    """A typed 0 stays 0. A table, or a row of one, on which the series has no bearing stays as it is."""
    seen = {variable for variable, codes in sequences.columns.items() if (codes != BLANK).any()}
    if not seen:
        raise BayesworkError("The series has no value to learn from")
    informed, pseudo_counts = slices.ancestors(seen), PseudoCounts(smoothing, slices.variables.labels)
    nodes, owners = [*slices.nodes, *slices.start], [*range(slices.n), *slices.restarted]
    typed = slices.later.tables[: slices.n] + [slices.opening.tables[variable] for variable in slices.restarted]
    start, fixed = [], []
    for node, variable, table in zip(nodes, owners, typed, strict=True):
        start.append(normalised(np.where(table > 0, table, _NOT_SEEN_YET)) if node.learnt else table)
        added = np.array(pseudo_counts.of(node.name, node.states, table[..., 0].size), float)
        fixed.append(np.where((start[-1] > 0) & (variable in informed), added, 0))

    em = EM(Expectation(slices, sequences, memory_limit), fixed, len(sequences.labels))
    if steps is not None:
        check_count(steps, "steps")
        estimate = em.steps(start, steps)
    elif informed == seen and all((sequences.columns[variable] != BLANK).all() for variable in seen):
        estimate = em.steps(start, 1)._replace(converged=True)
    else:
        for variable in sorted(informed - seen):
            _check_told_apart(slices, variable)
        estimate = em.converge(start, stopping)

    for place, (counts, table) in enumerate(zip(estimate.counts, estimate.tables, strict=True)):
        if owners[place] in informed:
            table = np.where(counts.any(axis=-1, keepdims=True), table, typed[place])
            has_logic = not start[place].all()
            nodes[place] = nodes[place].changed(table=table, learnt=not has_logic)
    return SeriesFit(nodes[: slices.n], nodes[slices.n :], estimate)


def _check_told_apart(slices: Slices, hidden: int) -> None:
    """EM cannot leave tables in which nothing else depends on a hidden variable."""
    for model in (slices.later, slices.opening):
        for child in set(range(slices.n)) - {hidden}:
            for axis, parent in enumerate(model.parents[child]):
                if parent % slices.n == hidden and np.ptp(model.tables[child], axis=axis).any():
                    return
    name = slices.nodes[hidden].name
    if len(slices.nodes[hidden].states) > 1:
        raise ModelError(
            f"No row has a value for {name}, and its children's tables are the same for all its states, "
            "so EM cannot tell those apart. Type a rough guess of how they differ"
        )
