"""One table for all steps, learnt from a series by counting or by EM."""

from typing import NamedTuple

import numpy as np

from bayeswork.inference.arithmetic import normalised
from bayeswork.inference.em import EM, Estimate, Stopping
from bayeswork.inference.sequence_answers import Expectation
from bayeswork.model.errors import BayesworkError, ModelError, check_count
from bayeswork.model.evidence import BLANK
from bayeswork.model.nodes import Node
from bayeswork.model.series import Sequences
from bayeswork.model.slices import Slices
from bayeswork.model.smoothing import PseudoCounts, Smoothing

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
