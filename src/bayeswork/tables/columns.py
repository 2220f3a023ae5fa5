"""One column of a table, read as numbers or as the codes of states."""

import math
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from bayeswork.core.codes import BLANK, code_type, finite_number, is_blank
from bayeswork.core.errors import BayesworkError, UnknownNameError
from bayeswork.core.labels import Labels, Names, listed

Item = TypeVar("Item")
Result = TypeVar("Result")
Unknown: TypeAlias = Literal["error", "blank"]

FEW_VALUES = 20
NO_VALUE = ("na", "n/a", "#n/a", "nan", "null")  # how R, Excel, NumPy and SQL write a blank
NO_NUMBER = (*NO_VALUE, "?", "-", "--", ".")  # among words, the last four may mean something
BLANKED = "read_as_blank"
DROPPED_ROW = "empty_row_dropped"  # in a table's attrs, the first that had rows after it

_UNKNOWN = -2
_NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "decimal"}
_MOST_ERRORS = 20


class CellTypeError(UnknownNameError, TypeError):
    """A cell that is a list or the like. scikit-learn's callers expect a TypeError."""


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of every item. If it refuses several, one error gives all their messages, a line each."""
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
    lines = [str(error) for error in errors[:_MOST_ERRORS]]
    if len(errors) > _MOST_ERRORS:
        lines.append(f"There are {len(errors) - _MOST_ERRORS:,} more like these")
    kinds = {type(error) for error in errors}
    kind = kinds.pop() if len(kinds) == 1 else BayesworkError
    raise kind("\n".join(lines))


class Column:
    """One partition of a column. Its cells are hashed once, however often they are counted or coded.

    `weights` says how many cases each row stands for. With `labels`, the cells are classes: never numbers or ids.
    """

    def __init__(self, series: pd.Series, name: Hashable, weights: np.ndarray | None = None, labels: bool = False):
        self.series, self.name, self.weights, self.labels = series, name, weights, labels
        self.declared = isinstance(series.dtype, pd.CategoricalDtype)
        self.ordered = self.declared and series.dtype.ordered

    @cached_property
    def cell_type(self) -> str:
        """What the cells are, in the words of pandas' `infer_dtype`."""
        return pd.api.types.infer_dtype(self.series, skipna=True)

    @property
    def is_numeric(self) -> bool:
        return self.cell_type in _NUMBER_TYPES

    @property
    def _is_array_of_numbers(self) -> bool:
        return pd.api.types.is_any_real_numeric_dtype(self.series.dtype)

    @property
    def _array(self) -> Any:
        """The cells without their index, which costs pandas more than a short column does."""
        return self.series.to_numpy() if isinstance(self.series.dtype, np.dtype) else self.series.array

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, list[Any]]:
        """Each cell's position among the distinct values, or -1 for a gap, and those values."""
        try:
            if self.declared:
                cells, values = self.series.array.codes, self.series.dtype.categories
            else:
                cells, values = pd.factorize(self._array)
        except (TypeError, NotImplementedError):
            nested = ~self.series.astype(object).map(pd.api.types.is_scalar).to_numpy(dtype=bool)
            message = "this is a list or the like, but each argument must be a string, a number or a boolean"
            raise self.error(nested, message, CellTypeError) from None
        if _float_type(values.dtype) == np.float32:
            values = values.to_numpy(dtype=np.float32).astype(str).astype(float)  # so that 0.1 stays 0.1
        return cells.astype(code_type(len(values)), copy=False), values.tolist()

    def error(self, rows: np.ndarray, message: str, kind: type[BayesworkError] = BayesworkError) -> BayesworkError:
        """An error about the first of the marked rows."""
        return kind(f"Row {self.series.index[rows.argmax()]}, column {self.name}: {message}")

    def counts(self) -> dict[Any, float]:
        """The weight of each value, in order of appearance or of the declared levels."""
        cells, values = self._factorized
        counts = np.bincount(cells + np.intp(1), self.weights, len(values) + 1)[1:]
        return {value: count for value, count in zip(values, counts.tolist(), strict=True) if not is_blank(value)}

    def _floats(self, precision: np.dtype) -> np.ndarray:
        if isinstance(self.series.dtype, np.dtype):
            return self.series.to_numpy(precision)
        return self.series.to_numpy(precision, na_value=np.nan)

    def numbers(self) -> np.ndarray:
        """The cells as finite floats, with NaN for a blank."""
        if self._is_array_of_numbers:
            numbers = self._floats(np.dtype(float))
        else:
            cells, values = self._factorized
            numbers = np.array([*map(_number, values), np.nan])[cells]
        if (bad := np.isinf(numbers)).any():
            raise self.error(bad, f"{str(self.series.iloc[bad.argmax()])!r} is not a finite number")
        return numbers

    def codes(
        self, states: Labels, cuts: Sequence[float] | None = None, unknown: Unknown = "error", advice: str = ""
    ) -> np.ndarray:
        """The code of the state that each cell names or, with `cuts`, falls in. A blank is BLANK.

        `advice` ends the error about values that are no state.
        """
        self._check_nothing_lost(states)
        codes = self._codes(states, cuts)
        strays = codes == _UNKNOWN
        if unknown == "blank":
            codes[strays] = BLANK
        elif strays.any():
            message = str(states.unknown(self.series.iloc[strays.argmax()]))
            if cuts is not None:
                message += ", or give a finite number"
            message += f". This column has an unknown value in {strays.sum():,} of {len(codes):,} rows{advice}"
            raise self.error(strays, message, UnknownNameError)
        return codes

    def _codes(self, states: Labels, cuts: Sequence[float] | None) -> np.ndarray:
        dtype = code_type(len(states.labels) + 1)
        if cuts is not None and self._is_array_of_numbers:
            # At the column's own precision, since a float32 0.7 is below the float 0.7.
            precision = _float_type(self.series.dtype)
            numbers = self._floats(precision)
            with np.errstate(over="ignore"):
                codes = _bins(numbers, np.array(cuts, precision)).astype(dtype, copy=False)
            codes[np.isinf(numbers)] = _UNKNOWN
            codes[np.isnan(numbers)] = BLANK
            return codes
        cells, values = self._factorized
        for number in values if self._is_array_of_numbers else ():
            if spellings := states.spellings(number):
                raise BayesworkError(
                    f"Column {self.name} holds numbers, so {number} could be any of {listed(spellings)}: "
                    f"give it as text, as read_table does with text=[{self.name!r}]"
                )
        codes = np.array([*(_code(value, states, cuts) for value in values), BLANK], dtype)
        return codes.take(cells)  # a gap is -1, which takes the last

    def counts_to_judge(self, states: Labels, cuts: Sequence[float] | None) -> dict[Any, float]:
        """As much of `counts` as `check_fit` needs, to which one known value is enough."""
        for first in self.series.array[:1]:
            if pd.api.types.is_scalar(first) and _code(first, states, cuts) > BLANK:
                return {first: 1}
        return self.counts()

    def holds(self, states: Labels) -> bool:
        """Whether most of the column's distinct values are among these states."""
        try:
            values = [value for value, count in self.counts().items() if count]
        except CellTypeError:
            return False
        if len(values) > FEW_VALUES + 2 * len(states.labels):  # too many to be worth looking up
            return False
        codes = [_code(value, states, None) for value in values]
        return sum(code > BLANK for code in codes) > codes.count(_UNKNOWN)

    def _check_nothing_lost(self, states: Labels) -> None:
        """`read_table` knew no model, so a mark that it took for a blank may be a state of this one."""
        notes = self.series.attrs.get(BLANKED, "")
        for mark in states.labels if notes else ():
            if blanked_note(self.series.name, mark) in notes and self.series.hasnans:
                raise BayesworkError(
                    f"read_table took {mark!r} in column {self.name} for a blank, but it is {states.kind}: "
                    f"read the file with text=[{self.series.name!r}]"
                )


def blanked_note(column: Hashable, mark: object) -> str:
    """A table's `attrs[BLANKED]` joins these. It is text, since pandas copies attrs for every column it hands out."""
    return f"[{column!r}: {mark!r}]"


def check_fit(name: Hashable, counts: Mapping[Any, float], states: Labels, cuts: Sequence[float] | None) -> None:
    """Refuse a column of many cells of which none is a state: it is coded another way, not merely new."""
    strays = {}
    for value, count in counts.items():
        code = _code(value, states, cuts) if count else BLANK
        if code > BLANK:
            return
        if code == _UNKNOWN:
            strays[value] = count
    if sum(strays.values()) >= FEW_VALUES:
        raise UnknownNameError(
            f"Column {name} holds {listed(strays)}, but none of its known values ({listed(states.labels)}): "
            "spell them alike, or leave the column blank"
        )


def _bins(numbers: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """How many cuts each number reaches. With few, comparing it with each is several times as fast as a search."""
    if len(cuts) > FEW_VALUES:
        return np.searchsorted(cuts, numbers, side="right")
    return (numbers >= cuts[:, None]).sum(axis=0, dtype=np.int8)


def _float_type(dtype: Any) -> np.dtype:
    plain = getattr(dtype, "numpy_dtype", dtype)  # of a nullable or Arrow column
    return plain if plain in (np.float16, np.float32) else np.dtype(float)


def _number(value: object) -> float:
    """NaN for a blank, and infinity for what is no number."""
    if is_blank(value) or (isinstance(value, str) and value.strip().casefold() in NO_NUMBER):
        return math.nan
    number = finite_number(value)
    return math.inf if number is None else number


def _code(value: object, states: Labels, cuts: Sequence[float] | None) -> int:
    if is_blank(value):
        return BLANK
    if (code := states.find(value)) is not None:
        return code
    number = _number(value)
    if cuts is not None and math.isfinite(number):
        return bisect_right(cuts, number)
    if math.isnan(number) and (cuts is not None or states.are_numbers or str(value).strip().casefold() in NO_VALUE):
        return BLANK
    return _UNKNOWN


def named_columns(frame: pd.DataFrame, names: Iterable[Hashable], weights: np.ndarray | None = None) -> list[Column]:
    """The columns that the names match, under those names however the frame spells them."""
    labels = Names(frame.columns, "a column")
    users: dict[int, Hashable] = {}

    def column(name: Hashable) -> Column:
        first = users.setdefault(labels.position(name), name)
        if first != name:
            raise UnknownNameError(f"{first} and {name} each need a column, but only {labels.match(name)} is there")
        series = frame[labels.match(name)]
        if isinstance(series, pd.DataFrame):
            raise BayesworkError(f"Several columns are named {name}")
        return Column(series, name, weights)

    return each(column, names)


def chosen(option: Hashable | Iterable[Hashable], columns: Iterable[Hashable]) -> set[Hashable]:
    """The columns that an option names: none, one or several."""
    if option is None:
        return set()
    names = option if isinstance(option, Iterable) and not isinstance(option, str) else [option]
    return set(each(Names(columns, "a column").match, names))


def row_weights(frame: pd.DataFrame, weights: Any, name: str = "weights") -> np.ndarray | None:
    """The weights as floats, one for each row."""
    if weights is None:
        return None
    problem = BayesworkError(f"{name} needs a finite number of 0 or more for each of the {len(frame)} rows")
    try:
        numbers = np.asarray(weights, dtype=float)
    except (TypeError, ValueError):
        raise problem from None
    if numbers.shape != (len(frame),) or not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise problem
    return numbers
