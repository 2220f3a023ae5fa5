"""Inferring whether each column is categorical or numeric, and learning its states or bins.

The decision rests on column statistics that can be merged across Dask partitions and `partial_fit` batches. A column
that looks like ids, dates or mistyped numbers is rejected, since it would otherwise give a state for every value.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, Names, are_same_word, as_state, format_list, normalise_label
from bayeswork.core.numbers import read_decimal
from bayeswork.network.nodes import Node
from bayeswork.tables.columns import Column, are_exact_integers, map_collecting_errors
from bayeswork.tables.discretisation import (
    Histogram,
    choose_n_bins,
    find_equal_frequency_edges,
    find_mdl_edges,
    fit_typical_values,
)
from bayeswork.tables.partitions import Partitions

Bins: TypeAlias = int | Sequence[float] | Mapping[Any, int | Sequence[float]] | None

_MAX_STATES = 1000  # of a learnt node; more admits finer categories, but multiplies the size of CPTs
_MAX_FEW_VALUES = 20  # distinct values that count as few; more treats counts as categories, and fewer bins ratings
# With a target, a scale this short stays whole if its values have so many cases on average. Binning merges values
# that the user would ask about by name, but a longer or thinner scale predicts better in bins.
_MAX_SCALE_VALUES, _MIN_CASES_PER_VALUE = 10, 10
_MIN_BINNED_VALUES = 6  # fewer are no more than the usual number of bins, so binning them would save little
_MAX_DISTINCT_SHARE = 0.9  # distinct values per case; more admits ids with repeats, and less rejects rare categories
_MAX_TRACKED_INTEGERS = 10_000  # more finds more repeats between partitions, but takes memory
_PROBE_SIZE = 200  # numbers tested first, so that most columns of floats are ruled out without a full pass

_TIME_TYPES = {"date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64"}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key|row)$)|[a-z]I[Dd]$")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T]\d.*)?")
_AMOUNT = re.compile(r"[-+($€£¥ ]{0,3}\d[\d.,' ]*(?P<unit>[-)%€°µa-z]{0,3})", re.IGNORECASE)
_ADVICE = "or name it as categorical to keep each value as a state"
_DATE_ADVICE = f"leave it out, derive a number from it, {_ADVICE}"


@dataclass(frozen=True)
class IntegerStatistics:
    """The statistics of a column of whole numbers that distinguish categories, measurements and ids."""

    smallest: np.ndarray  # the smallest distinct numbers, sorted
    maximum: float
    size: int
    are_unique: bool
    has_integer_type: bool  # false for floats that happen to be whole

    @classmethod
    def from_numbers(cls, numbers: np.ndarray, cell_type: str) -> "IntegerStatistics | None":
        """Return the statistics, or None unless all the numbers are exact integers."""
        if not (are_exact_integers(numbers[:_PROBE_SIZE]) and are_exact_integers(numbers)):
            return None
        distinct = np.sort(pd.unique(numbers))
        are_unique = len(distinct) == len(numbers)
        n_tracked = _MAX_TRACKED_INTEGERS if are_unique else _MAX_FEW_VALUES + 1
        return cls(distinct[:n_tracked].copy(), distinct[-1], len(numbers), are_unique, cell_type == "integer")

    @classmethod
    def merge(cls, parts: Sequence["IntegerStatistics"]) -> "IntegerStatistics":
        concatenated = np.concatenate([part.smallest for part in parts])
        distinct = np.unique(concatenated)
        return cls(
            distinct[:_MAX_TRACKED_INTEGERS],
            max(part.maximum for part in parts),
            sum(part.size for part in parts),
            all(part.are_unique for part in parts) and len(distinct) == len(concatenated),
            all(part.has_integer_type for part in parts),
        )

    @property
    def are_few(self) -> bool:
        return len(self.smallest) <= _MAX_FEW_VALUES

    @property
    def are_binary(self) -> bool:
        return self.smallest[0] >= 0 and self.maximum <= 1

    def are_short_scale(self, n_cases: float) -> bool:
        n_values = len(self.smallest)
        return n_values < _MIN_BINNED_VALUES or n_values <= min(_MAX_SCALE_VALUES, n_cases / _MIN_CASES_PER_VALUE)

    def are_ids(self, name: Hashable, n_cases: float) -> bool:
        """Return whether each case has a different number, and they either number the rows or have a name like "id"."""
        if self.are_few or not self.are_unique or n_cases >= self.size + 1:
            return False
        minimum = self.smallest[0]
        are_row_numbers = self.has_integer_type and minimum in (0, 1) and self.maximum - minimum + 1 == self.size
        return bool(are_row_numbers or _ID_NAME.search(str(name)))


@dataclass(frozen=True)
class ColumnStatistics:
    """A mergeable summary of a column: the `counts` of its values or, if it `has_numbers`, their integer statistics."""

    n_cases: float
    counts: dict[Any, float]
    is_categorical: bool = False  # a pandas Categorical, whose categories give the order of `counts`
    is_ordered: bool = False
    is_target: bool = False
    has_numbers: bool = False
    integers: IntegerStatistics | None = None  # None unless every number is whole
    error: BayesworkError | None = None  # deferred, so that it is raised with those of the other columns

    @classmethod
    def from_column(cls, column: Column, numeric: bool | None) -> "ColumnStatistics":
        """Summarise a column as numbers or as categories. If `numeric` is None, the type of its cells decides."""
        n_cases = len(column.series) if column.weights is None else max(len(column.series), column.weights.sum())
        infer_type = numeric is None and not column.is_target
        try:
            if numeric or (infer_type and column.is_numeric):
                numbers = column.numbers()
                if (missing := np.isnan(numbers)).any():
                    numbers = numbers[~missing]
                if not len(numbers):
                    return cls(n_cases, {})
                integers = IntegerStatistics.from_numbers(numbers, column.cell_type)
                return cls(n_cases, {}, has_numbers=True, integers=integers)
            if infer_type and column.cell_type in _TIME_TYPES:
                raise BayesworkError(f"Column {column.name} holds dates or times: {_DATE_ADVICE}")
            return cls(n_cases, column.counts(), column.is_categorical, column.is_ordered, column.is_target)
        except BayesworkError as error:
            return cls(n_cases, {}, error=error)

    @classmethod
    def merge(cls, parts: Sequence["ColumnStatistics"]) -> "ColumnStatistics":
        counts: Counter[Any] = Counter()
        for part in parts:
            counts.update(part.counts)
        numeric = [part for part in parts if part.has_numbers]
        integers = [part.integers for part in numeric if part.integers]
        return cls(
            n_cases=sum(part.n_cases for part in parts),
            counts=dict(counts),
            has_numbers=bool(numeric),
            integers=IntegerStatistics.merge(integers) if numeric and len(integers) == len(numeric) else None,
            is_categorical=all(p.is_categorical and list(p.counts) == list(counts) for p in parts if p.counts),
            is_ordered=any(part.is_ordered for part in parts),
            is_target=any(part.is_target for part in parts),
            error=next((part.error for part in parts if part.error), None),
        )


@dataclass(frozen=True)
class Encoder:
    """The categorical columns with their states, and the numeric columns. An entirely missing column is neither."""

    states: dict[Any, Labels]  # for `Column.codes`
    values: dict[Hashable, list[Any]]  # the cell behind each state, in its original type
    numeric: list[Any]
    statistics: dict[Any, ColumnStatistics]

    @classmethod
    def fit(
        cls,
        parts: Partitions,
        categorical: Collection[Hashable] = (),
        *,
        continuous: Collection[Hashable] = (),
        integers_as_states: bool = True,
        previous: "Encoder | None" = None,
        complete: bool = True,
        max_states: float = math.inf,
    ) -> "Encoder":
        """Fit an encoder to partitions that are lists of Columns, and to the rows that a `previous` encoder saw.

        `categorical` and `continuous` override the inferred types. Integers are states if they are binary or, with
        `integers_as_states`, few. Unless the data are `complete`, text that seldom repeats is not yet rejected as ids.
        """
        seen = previous.statistics if previous else {}
        is_numeric = {name: stats.has_numbers for name, stats in seen.items() if stats.has_numbers or stats.counts}
        is_numeric |= dict.fromkeys(categorical, False) | dict.fromkeys(continuous, True)
        summaries = [seen, *parts.gather(partial(_summarise_columns, is_numeric))]
        statistics = {
            name: ColumnStatistics.merge([part[name] for part in summaries if name in part]) for name in summaries[-1]
        }

        def find_categories(name: Hashable) -> list[Any]:
            stats = statistics[name]
            if stats.error:
                raise stats.error
            if stats.has_numbers and stats.counts:
                word = next(iter(stats.counts))
                raise BayesworkError(f"Column {name} holds numbers in some partitions and {word!r} in another")
            if stats.has_numbers:
                return [] if name in continuous else _find_integer_states(name, stats, integers_as_states)
            if name not in categorical and not stats.is_target:
                _check_categories(name, stats, stats.n_cases if complete else math.inf, max_states)
            values = _merge_spellings(name, stats, name in categorical)
            if parts.lazy and set(values) <= {"True", "False"}:  # Dask turns booleans with missing values into text
                return [value == "True" for value in values]
            return values

        categories = map_collecting_errors(find_categories, statistics)
        values = {name: cells for name, cells in zip(statistics, categories, strict=True) if cells}
        states = {name: Labels(map(as_state, cells), f"a state of {name}") for name, cells in values.items()}
        numeric = [name for name, stats in statistics.items() if stats.has_numbers and name not in values]
        return cls(states, values, numeric, statistics)


def learn_nodes(
    parts: Partitions, categorical: Collection[Hashable], bins: Bins, target: Name | None
) -> dict[Any, Node]:
    """Return a node for each column, with states or bins but no parents or CPT. An empty column gives no states.

    A numeric column that `bins` does not cover is discretised by MDL if there is a `target`, and otherwise by equal
    frequency. A column of a few integers is categorical, but beside a target only if it is a short scale.
    """
    given_bins = {}
    if isinstance(bins, Mapping):
        names = Names(parts.gather(lambda columns: [column.name for column in columns])[0], "a column to be learnt")
        given_bins, bins = {names.match(name): given for name, given in bins.items()}, None
    encoder = Encoder.fit(parts, categorical, continuous=given_bins, integers_as_states=False, max_states=_MAX_STATES)
    nodes = {name: Node(name) for name in encoder.statistics}
    nodes |= {name: Node(name, states.labels) for name, states in encoder.states.items()}
    column_bins = {}
    for name in encoder.numeric:
        stats = encoder.statistics[name]
        may_be_states = target in (None, name) or (stats.integers and stats.integers.are_short_scale(stats.n_cases))
        if may_be_states and name not in given_bins and (states := _find_integer_states(name, stats, True)):
            nodes[name] = Node(name, states)
        else:
            column_bins[name] = given_bins.get(name, bins)
    if target in column_bins:
        nodes |= _discretise_columns(parts, {target: column_bins.pop(target)}, None)
    return nodes | _discretise_columns(parts, column_bins, nodes.get(target))


def _discretise_columns(parts: Partitions, bins: Mapping[Any, object], target: Node | None) -> dict[Any, Node]:
    histograms = parts.gather(partial(_build_histograms, list(bins), target)) if bins else []

    def discretise(name: Name) -> Node:
        histogram = Histogram.merge([part[name] for part in histograms])
        if bins[name] is not None:
            edges = _resolve_bins(name, histogram, bins[name])
        elif target is not None:
            edges = find_mdl_edges(histogram)
        else:
            edges = find_equal_frequency_edges(histogram, choose_n_bins(histogram))
        return fit_typical_values(Node(name, cuts=edges), histogram)

    return dict(zip(bins, map_collecting_errors(discretise, bins), strict=True))


def _summarise_columns(is_numeric: Mapping[Hashable, bool], columns: list[Column]) -> dict[Hashable, ColumnStatistics]:
    return {column.name: ColumnStatistics.from_column(column, is_numeric.get(column.name)) for column in columns}


def _build_histograms(names: list[Name], target: Node | None, columns: list[Column]) -> dict[Name, Histogram]:
    by_name = {column.name: column for column in columns}
    classes = None if target is None else by_name[target.name].codes(Labels(target.states, "a class"), target.cuts)
    return {name: Histogram.from_numbers(by_name[name].numbers(), by_name[name].weights, classes) for name in names}


def _resolve_bins(name: Name, histogram: Histogram, bins: object) -> list[float]:
    """Return the edges for a `bins` option, which is a number of bins or the edges themselves."""
    if isinstance(bins, Integral) and 2 <= int(bins) <= _MAX_STATES:
        return find_equal_frequency_edges(histogram, int(bins))
    if isinstance(bins, Iterable) and all(isinstance(edge, Real) for edge in bins):
        return list(bins)
    raise BayesworkError(f"The bins of {name} must be a number from 2 to {_MAX_STATES} or bin edges, not {bins!r}")


def _find_integer_states(name: Hashable, stats: ColumnStatistics, integers_as_states: bool) -> list[int]:
    """Return the states of a numeric column, or an empty list if it holds measurements."""
    integers = stats.integers
    if integers is None:
        return []
    if integers.are_ids(name, stats.n_cases):
        raise BayesworkError(
            f"Column {name} has a different number in each row, as an id has: drop it, or use the ignore option. "
            "If it is a measurement, list it in the bins option, or convert it to floats and avoid a name such as id"
        )
    if integers.are_binary or (integers_as_states and integers.are_few):
        return [int(number) for number in integers.smallest]
    return []


def _merge_spellings(name: Hashable, stats: ColumnStatistics, categorical: bool) -> list[Any]:
    """Return the column's values in order, with the spellings of each word merged into the commonest."""
    keep_apart = categorical or stats.is_ordered
    groups: dict[str, list[Any]] = {}
    for value in stats.counts:
        groups.setdefault(str(as_state(value)) if keep_apart else normalise_label(value), []).append(value)
    ambiguous = [value for group in groups.values() if len(group) > 1 and not are_same_word(group) for value in group]
    if ambiguous:
        raise BayesworkError(
            f"The values of column {name} ({format_list(sort_values(ambiguous))}) differ only in case or spelling: "
            "spell them alike, or keep them apart by the categorical option or an ordered Categorical"
        )
    values = [min(group, key=lambda value: (-stats.counts[value], str(value))) for group in groups.values()]
    return values if stats.is_categorical else sort_values(values)


def sort_values(values: Iterable[Any]) -> list[Any]:
    """Sort values of mixed types: numbers first, then the others by their text."""
    return sorted(values, key=lambda value: (0, value) if isinstance(value, Real) else (1, str(value).strip()))


def _check_categories(name: Hashable, stats: ColumnStatistics, n_cases: float, max_states: float) -> None:
    """Reject values that look like numbers, dates or ids. A pandas Categorical is held only to `max_states`."""
    n_values = len(stats.counts)
    if not stats.is_categorical:
        texts = [str(value).strip() for value in stats.counts]
        _check_not_numbers(name, texts, n_cases)
        if n_values > _MAX_FEW_VALUES and all(map(_DATE.fullmatch, texts)):
            raise BayesworkError(f"Column {name} holds dates: {_DATE_ADVICE}")
        max_states = min(max_states, max(_MAX_FEW_VALUES, _MAX_DISTINCT_SHARE * n_cases))
    if n_values > max_states:
        raise BayesworkError(f"Column {name} has {n_values:,} different values, as an id has: leave it out, {_ADVICE}")


def _check_not_numbers(name: Hashable, texts: list[str], n_cases: float) -> None:
    """Reject text that looks like measurements.

    Over two thirds of its distinct values are then numbers, plain or with one unit, and they are many or seldom repeat.
    """
    if any(re.match(r"0\d", text) for text in texts):  # codes, such as hours or postcodes
        return
    numbers = [text for text in texts if read_decimal(text.replace(",", ".")) is not None]
    if 3 * len(numbers) <= 2 * len(texts):
        amounts = [match for match in map(_AMOUNT.fullmatch, texts) if match]
        units = {match["unit"].lower() for match in amounts if match["unit"].isalpha()}
        if len(units) > 1 or 3 * len(amounts) <= 2 * len(texts):  # labels such as 1A and 1B, or words
            return
        numbers = [match[0] for match in amounts]
    others = sorted(set(texts) - set(numbers))
    fractional = any("." in number or "," in number for number in numbers)
    seldom_repeated = len(numbers) > (n_cases / 10 if fractional else max(5, n_cases / 2))
    if others and (seldom_repeated or len(numbers) > _MAX_FEW_VALUES):
        problem = f"numbers but also {format_list(map(repr, others))}: correct that or make it a missing value"
    elif len(numbers) > _MAX_FEW_VALUES:
        problem = f"numbers as text, such as {numbers[0]!r}: convert it"
    else:
        return
    raise BayesworkError(f"Column {name} holds {problem}, leave the column out, {_ADVICE}")
