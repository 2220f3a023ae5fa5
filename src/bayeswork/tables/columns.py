"""Converting the columns of a DataFrame to floats or to state codes, with errors that name the row and column."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, choose_code_dtype, is_missing, to_finite_number
from bayeswork.core.errors import BayesworkError, UnknownNameError
from bayeswork.core.labels import Labels, Names, format_list
from bayeswork.tables.partitions import defer_check

Item = TypeVar("Item")
Result = TypeVar("Result")
Unknown: TypeAlias = Literal["error", "blank"]  # what to do with a value that matches no state

NA_MARKERS = ("na", "n/a", "#n/a", "nan", "null")  # how R, Excel, NumPy and SQL write a missing value
# Among numbers, so does a placeholder such as ?, * or --, or an error such as #DIV/0!. Among words it may be a state.
NUMERIC_NA = re.compile(f"(?i:{'|'.join(NA_MARKERS)})|[-–—−.…?*:/_]+|#[A-Z/0]+[!?]")

# Keys of DataFrame.attrs, under which read_table records what it changed.
NA_RECORDS = "read_as_blank"
DROPPED_ROW = "empty_row_dropped"  # the first empty row that was dropped from above other rows

_UNKNOWN = -2  # the code of a value that matches no state
_NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "decimal"}
_MAX_ERRORS = 20  # reporting more at once saves reruns, but floods the screen
_MAX_EXTRA_VALUES = 20  # allowed beyond twice the states; more recognises messier columns, but costs look-ups
_MIN_UNKNOWN_CELLS = 20  # fewer would reject a small batch of new values; more would miss a miscoded column
_MAX_SCANNED_EDGES = 20  # comparing with each edge is faster than binary search for few edges, and slower for many


class CellTypeError(UnknownNameError, TypeError):
    """A cell that is not a scalar. scikit-learn's callers expect a TypeError."""


def map_collecting_errors(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply a function to every item. If several fail, raise one error that has a line for each."""
    results, errors = [], []
    for item in items:
        try:
            results.append(function(item))
        except BayesworkError as error:
            errors.append(error)
    if not errors:
        return results
    if len(errors) == 1:
        raise errors[0]
    lines = [str(error) for error in errors[:_MAX_ERRORS]]
    if len(errors) > _MAX_ERRORS:
        lines.append(f"There are {len(errors) - _MAX_ERRORS:,} more like these")
    kinds = {type(error) for error in errors}
    kind = kinds.pop() if len(kinds) == 1 else BayesworkError
    raise kind("\n".join(lines))


class Column:
    """One partition of a column. It is factorised once, however often it is counted or encoded.

    `weights` are the rows' frequency weights. With `is_target`, the cells are classes, never measurements or ids.
    """

    def __init__(self, series: pd.Series, name: Hashable, weights: np.ndarray | None = None, is_target: bool = False):
        self.series, self.name, self.weights, self.is_target = series, name, weights, is_target
        self.is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
        self.is_ordered = self.is_categorical and series.dtype.ordered

    @cached_property
    def cell_type(self) -> str:
        """The type of the cells, as pandas' `infer_dtype` names it."""
        return pd.api.types.infer_dtype(self.series, skipna=True)

    @property
    def is_numeric(self) -> bool:
        return self.cell_type in _NUMBER_TYPES

    @property
    def _has_numeric_dtype(self) -> bool:
        return pd.api.types.is_any_real_numeric_dtype(self.series.dtype)

    @cached_property
    def _factorised(self) -> tuple[np.ndarray, list[Any]]:
        """Each cell's position among the distinct values, or -1 for NA, and those values."""
        try:
            if self.is_categorical:
                positions, values = self.series.array.codes, self.series.dtype.categories
            else:  # a bare array, since pandas spends longer on an index than on a short column
                # NumPy would turn times in nanoseconds into integers.
                is_numpy = isinstance(self.series.dtype, np.dtype) and self.series.dtype.kind not in "mM"
                positions, values = pd.factorize(self.series.to_numpy() if is_numpy else self.series.array)
        except (TypeError, NotImplementedError):
            nested = ~self.series.astype(object).map(pd.api.types.is_scalar).to_numpy(dtype=bool)
            message = (
                "this cell holds a list or other container, but each argument must be a string, a number or a boolean"
            )
            raise self.make_row_error(nested, message, CellTypeError) from None
        if _choose_float_dtype(values.dtype) == np.float32:
            values = np.asarray(values, np.float32).astype(str).astype(float)  # so that 0.1 stays 0.1
        distinct = values.tolist()
        if distinct and isinstance(distinct[0], pd.Timedelta):  # pandas and Python spell a duration differently
            distinct = [value.to_pytimedelta() if isinstance(value, pd.Timedelta) else value for value in distinct]
        return positions.astype(choose_code_dtype(len(distinct)), copy=False), distinct

    def make_row_error(
        self, mask: np.ndarray, message: str, kind: type[BayesworkError] = BayesworkError
    ) -> BayesworkError:
        """Return an error about the first row at which the mask is true."""
        return kind(f"Row {self.series.index[mask.argmax()]}, column {self.name}: {message}")

    def counts(self) -> dict[Any, float]:
        """Return the weighted count of each value, in order of appearance or of a Categorical's categories."""
        positions, values = self._factorised
        counts = np.bincount(positions + np.intp(1), self.weights, len(values) + 1)[1:]
        return {value: count for value, count in zip(values, counts.tolist(), strict=True) if not is_missing(value)}

    def _to_floats(self, dtype: np.dtype) -> np.ndarray:
        if isinstance(self.series.dtype, np.dtype):
            return self.series.to_numpy(dtype)
        return self.series.to_numpy(dtype, na_value=np.nan)

    def numbers(self) -> np.ndarray:
        """Return the cells as finite floats, with NaN for a missing value."""
        if self._has_numeric_dtype:
            numbers = self._to_floats(np.dtype(float))
        else:
            positions, values = self._factorised
            numbers = np.array([*map(_parse_number, values), np.nan])[positions]
        if (invalid := np.isinf(numbers)).any():
            raise self.make_row_error(invalid, f"{str(self.series.iloc[invalid.argmax()])!r} is not a finite number")
        return numbers

    def codes(
        self, states: Labels, edges: Sequence[float] | None = None, unknown: Unknown = "error", advice: str = ""
    ) -> np.ndarray:
        """Return the code of each cell's state, or MISSING. Given bin `edges`, a number has the code of its bin.

        `advice` is appended to the error about values that match no state.
        """
        self._check_na_markers(states)
        codes = self._encode(states, edges)
        is_unknown = codes == _UNKNOWN
        if unknown == "blank":
            codes[is_unknown] = MISSING
        elif is_unknown.any():
            message = str(states.make_unknown_error(self.series.iloc[is_unknown.argmax()]))
            if edges is not None:
                message += ", or give a finite number"
            message += f". This column has an unknown value in {is_unknown.sum():,} of {len(codes):,} rows{advice}"
            raise self.make_row_error(is_unknown, message, UnknownNameError)
        return codes

    def _encode(self, states: Labels, edges: Sequence[float] | None) -> np.ndarray:
        dtype = choose_code_dtype(len(states.labels) + 1)
        if edges is not None and self._has_numeric_dtype:
            # Compare at the column's precision, since a float32 0.7 is below the float64 0.7.
            precision = _choose_float_dtype(self.series.dtype)
            numbers = self._to_floats(precision)
            with np.errstate(over="ignore"):
                codes = _find_bins(numbers, np.array(edges, precision)).astype(dtype, copy=False)
            codes[np.isinf(numbers)] = _UNKNOWN
            codes[np.isnan(numbers)] = MISSING
            return codes
        positions, values = self._factorised
        for number in values if self._has_numeric_dtype else ():
            if candidates := states.find_ambiguous(number):
                raise BayesworkError(
                    f"Column {self.name} holds numbers, so {number} could be any of {format_list(candidates)}: "
                    f"give it as text, as read_table does with text=[{self.name!r}]"
                )
        codes = np.array([*(_encode_value(value, states, edges) for value in values), MISSING], dtype)
        return codes.take(positions)  # NA is at position -1, which selects MISSING

    def count_unless_known(self, states: Labels, edges: Sequence[float] | None) -> dict[Any, float]:
        """Return the counts for `check_any_known`. If the first cell is a known state, count only that cell."""
        for first in self.series.array[:1]:
            if pd.api.types.is_scalar(first) and _encode_value(first, states, edges) > MISSING:
                return {first: 1}
        return self.counts()

    def matches_states(self, states: Labels) -> bool:
        """Return whether most of the column's distinct values are among the states."""
        try:
            values = [value for value, count in self.counts().items() if count]
        except CellTypeError:
            return False
        if len(values) > 2 * len(states.labels) + _MAX_EXTRA_VALUES:
            return False
        codes = [_encode_value(value, states, None) for value in values]
        return sum(code > MISSING for code in codes) > codes.count(_UNKNOWN)

    def _check_na_markers(self, states: Labels) -> None:
        """Reject the column if `read_table`, which knows no model, read one of these states as a missing value."""
        records = self.series.attrs.get(NA_RECORDS, "")
        for state in states.labels if records else ():
            if format_na_record(self.series.name, state) in records and self.series.hasnans:
                raise BayesworkError(
                    f"read_table took {state!r} in column {self.name} for a missing value, but it is {states.kind}: "
                    f"read the file with text=[{self.series.name!r}]"
                )


def format_na_record(column: Hashable, marker: object) -> str:
    """Return one record of `attrs[NA_RECORDS]`, which is a string because pandas copies attrs at each column access."""
    return f"[{column!r}: {marker!r}]"


def check_any_known(name: Hashable, counts: Mapping[Any, float], states: Labels, edges: Sequence[float] | None) -> None:
    """Reject a column with many values and no known state, which suggests that it uses another coding."""
    unknown = {}
    for value, count in counts.items():
        code = _encode_value(value, states, edges) if count else MISSING
        if code > MISSING:
            return
        if code == _UNKNOWN:
            unknown[value] = count
    if sum(unknown.values()) >= _MIN_UNKNOWN_CELLS:
        raise UnknownNameError(
            f"Column {name} holds {format_list(unknown)}, but none of its known values ({format_list(states.labels)}): "
            "spell them alike, or make its values missing"
        )


def are_exact_integers(numbers: np.ndarray) -> bool:
    """Return whether all the floats are integers, and small enough to be represented exactly."""
    return bool(((numbers == np.trunc(numbers)) & (np.abs(numbers) < 2**53)).all())


def _find_bins(numbers: np.ndarray, edges: np.ndarray) -> np.ndarray:
    if len(edges) > _MAX_SCANNED_EDGES:
        return np.searchsorted(edges, numbers, side="right")
    return (numbers >= edges[:, None]).sum(axis=0, dtype=np.int8)


def _choose_float_dtype(dtype: Any) -> np.dtype:
    numpy_dtype = getattr(dtype, "numpy_dtype", dtype)  # unwraps a nullable or Arrow dtype
    return numpy_dtype if numpy_dtype in (np.float16, np.float32) else np.dtype(float)


def _parse_number(value: object) -> float:
    """Return the value as a float: NaN if it is missing, and infinity if it is not a number."""
    if is_missing(value) or (isinstance(value, str) and NUMERIC_NA.fullmatch(value.strip())):
        return math.nan
    number = to_finite_number(value)
    return math.inf if number is None else number


def _encode_value(value: object, states: Labels, edges: Sequence[float] | None) -> int:
    if is_missing(value):
        return MISSING
    if (code := states.find(value)) is not None:
        return code
    number = _parse_number(value)
    if edges is not None and math.isfinite(number):
        return bisect_right(edges, number)
    if math.isnan(number) and (edges is not None or states.are_numbers or str(value).strip().casefold() in NA_MARKERS):
        return MISSING
    return _UNKNOWN


def extract_columns(frame: pd.DataFrame, names: Iterable[Hashable], weights: np.ndarray | None = None) -> list[Column]:
    """Return the Column that matches each name, under that name however the DataFrame spells it."""
    headers = Names(frame.columns, "a column")
    name_by_position: dict[int, Hashable] = {}

    def extract(name: Hashable) -> Column:
        first = name_by_position.setdefault(headers.position(name), name)
        if first != name:
            raise UnknownNameError(f"{first} and {name} each need a column, but only {headers.match(name)} is there")
        series = frame[headers.match(name)]
        if isinstance(series, pd.DataFrame):
            raise BayesworkError(f"Several columns are named {name}")
        return Column(series, name, weights)

    return map_collecting_errors(extract, names)


def select_columns(option: Hashable | Iterable[Hashable], columns: Iterable[Hashable]) -> set[Hashable]:
    """Return the column names that an option selects. The option is None, one name or several."""
    if option is None:
        return set()
    names = option if isinstance(option, Iterable) and not isinstance(option, str) else [option]
    return set(map_collecting_errors(Names(columns, "a column").match, names))


def validate_weights(frame: pd.DataFrame, weights: Any, name: str = "weights") -> np.ndarray | None:
    """Return the weights as finite, non-negative floats of shape (n_rows,), or None if there are none."""
    if weights is None:
        return None
    error = BayesworkError(f"{name} needs a finite number of 0 or more for each of the {len(frame)} rows")
    try:
        numbers = np.asarray(weights, dtype=float)
    except (TypeError, ValueError):
        raise error from None
    if numbers.shape != (len(frame),) or not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise error
    return numbers


class Coding(NamedTuple):
    """The states that a column should hold, and their bin edges if it may hold numbers."""

    states: Labels
    edges: Sequence[float] | None = None


def defer_coding_check(frame: Any, codings: Mapping[Hashable, Coding]) -> Any:
    """Return a deferred `check_any_known` on whole columns of a Dask DataFrame, for `map_rows`."""

    def count_values(part: pd.DataFrame) -> dict[Hashable, Counter]:
        columns = extract_columns(part, codings)
        return {column.name: Counter(column.count_unless_known(*codings[column.name])) for column in columns}

    def check(parts: list[dict[Hashable, Counter]]) -> None:
        map_collecting_errors(
            lambda name: check_any_known(name, sum((part[name] for part in parts), Counter()), *codings[name]), codings
        )

    return defer_check(frame, count_values, check) if codings else None
