"""Searching rows that have blanks. Graphs must be compared on the same rows, so the blanks are drawn."""

from collections.abc import Callable, Sequence

import numpy as np

from bayeswork.inference.arithmetic import normalised
from bayeswork.learning.coded import Coded
from bayeswork.learning.constraints import Arc, Constraints, parents_of
from bayeswork.learning.trees import chow_liu
from bayeswork.model.evidence import BLANK, Columns

_SEARCHES = 2
_SWEEPS = 10
_FAINT = 0.1
_MOST_COPIES = 200_000


def filled(
    rows: Coded, sizes: Sequence[int], search: Callable[[Coded], list[Arc]], random: np.random.Generator
) -> Coded:
    """The rows with their blanks drawn from a tree at first, and then from the graphs that the search finds."""
    complete = _one_case_each(rows)
    blanks = {v: np.flatnonzero(codes == BLANK) for v, codes in complete.columns.items() if (codes == BLANK).any()}
    for variable, blank in blanks.items():
        shares = normalised(rows.counts([variable], sizes))
        complete.columns[variable][blank] = random.choice(len(shares), len(blank), p=shares)
    _redraw(complete, blanks, sizes, chow_liu(rows, sizes, Constraints.none(len(sizes))), random)
    for _ in range(_SEARCHES):
        _redraw(complete, blanks, sizes, search(complete), random)
    return complete


def _redraw(rows: Coded, blanks: Columns, sizes: Sequence[int], arcs: list[Arc], random: np.random.Generator) -> None:
    """Stochastic EM: count the filled rows, draw each blank again given the rest of its row, and repeat."""
    families = [(*parents, child) for child, parents in enumerate(parents_of(arcs, len(sizes)))]
    holders = {variable: [family for family in families if variable in family] for variable in blanks}
    for _ in range(_SWEEPS):
        log_tables = {family: np.log(normalised(rows.counts(family, sizes) + _FAINT)) for family in families}
        for variable, blank in blanks.items():
            states = np.arange(sizes[variable])[:, None]
            scores = random.gumbel(size=(len(states), len(blank)))  # with these added, the best score is a fair draw
            for family in holders[variable]:
                cells = (states if member == variable else rows.columns[member][blank] for member in family)
                scores += log_tables[family][tuple(cells)]
            rows.columns[variable][blank] = scores.argmax(axis=0)


def _one_case_each(rows: Coded) -> Coded:
    """A copy with a row for each case that has blanks, since one draw for many cases would look like a pattern."""
    weights = np.where(rows.with_blanks(), rows.row_weights, 0)
    cases_per_copy = max(1, weights.sum() / _MOST_COPIES)
    return rows.split(np.maximum(1, np.ceil(weights / cases_per_copy)).astype(int))
