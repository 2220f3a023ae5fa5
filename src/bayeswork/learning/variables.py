"""From the columns of a table to nodes that have states but no parents or tables yet."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from bayeswork.learning.bins import Histogram, binned, equal_cuts
from bayeswork.learning.columns import FEW_VALUES, Column, added, as_state, check_states, in_order, merge_spellings
from bayeswork.model.errors import BayesworkError
from bayeswork.model.nodes import Node

MOST_STATES = 1000
DEFAULT_BINS = 5


class Survey(NamedTuple):
    """What one partition of a column holds."""

    values: Histogram | dict[Any, np.ndarray]
    n_rows: float
    declared: bool
    ordered: bool

    @classmethod
    def of(cls, column: Column, numeric: bool) -> "Survey":
        values = Histogram.of(column.numbers()) if numeric else column.counts()
        return cls(values, len(column.series), column.declared, column.ordered)


def surveyed_node(
    name: Any, surveys: Sequence[Survey], categorical: bool, bins: Any = None, always: bool = False
) -> Node:
    """The node for a column, with no states if the column is blank.

    `bins` is a number of bins or a list of cuts. A few whole numbers are states, unless `always` is set.
    """
    histograms = [part.values for part in surveys if isinstance(part.values, Histogram) and len(part.values.numbers)]
    counts = added(part.values for part in surveys if not isinstance(part.values, Histogram))
    if histograms and counts:
        raise BayesworkError(f"Column {name} holds numbers in some partitions and {next(iter(counts))!r} in another")
    if histograms:
        return _numeric_node(name, Histogram.pooled(histograms), bins, always)
    declared, ordered = surveys[0].declared, surveys[0].ordered
    states = [as_state(value) for value in merge_spellings(name, counts, ordered or categorical)]
    if not categorical:
        check_states(name, states, sum(part.n_rows for part in surveys), MOST_STATES, declared)
    same_levels = declared and all(list(part.values) == list(counts) for part in surveys)
    return Node(name, states if same_levels else in_order(states))


def _numeric_node(name: Any, histogram: Histogram, bins: Any, always: bool) -> Node:
    numbers = histogram.numbers
    whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 2**53)  # a float holds no larger integer exactly
    if not always and len(numbers) <= FEW_VALUES and whole.all():
        return Node(name, map(int, numbers))
    if isinstance(bins, Integral) and 2 <= int(bins) <= MOST_STATES:
        return binned(name, equal_cuts(histogram, int(bins)))
    if isinstance(bins, Iterable) and all(isinstance(cut, Real) for cut in bins):
        return binned(name, list(bins))
    raise BayesworkError(f"The bins of {name} must be a number from 2 to {MOST_STATES} or cuts, not {bins!r}")
