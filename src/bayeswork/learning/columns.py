"""What a column holds, numbers or states, decided once for `learn` and the classifiers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.model.cases import column_codes
from bayeswork.model.errors import BayesworkError, UnknownNameError
from bayeswork.model.evidence import BLANK, code_type, is_blank
from bayeswork.model.labels import Labels, Names, State, listed, reading
from bayeswork.model.model import Model

FEW_VALUES = 20
_ID_SHARE = 0.9
_NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "decimal"}
_TIME_TYPES = {"date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64"}
_PLAIN = r"[-+]?(\d+|\d*[.,]\d+)(e[-+]?\d+)?"
_DRESSED = r"[-+($€£¥ ]{0,3}\d[\d.,' ]*[-)%€°µa-z]{0,3}"  # with a currency, separators or a unit
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T]\d.*)?")
_GENOTYPE = re.compile(r"(([a-z])\2)+")  # in AA, Aa and aa, case is the whole point
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key|row)$)|[a-z]I[Dd]$")


class CellTypeError(BayesworkError, TypeError):
    """A cell that is a list or the like. scikit-learn's callers expect a TypeError."""


class Column:
    """One partition of a column. Its cells are hashed once, however often they are counted or coded."""

    def __init__(self, series: pd.Series, name: Any):
        self.series, self.name = series, name
        self.declared = isinstance(series.dtype, pd.CategoricalDtype)
        self.ordered = self.declared and series.dtype.ordered

    @cached_property
    def _type(self) -> str:
        return pd.api.types.infer_dtype(self.series, skipna=True)

    @property
    def is_numeric(self) -> bool:
        return self._type in _NUMBER_TYPES

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, list[Any]]:
        """Each cell's position among the distinct values, or -1 for a gap, and those values."""
        if self.declared:
            return self.series.array.codes, self.series.dtype.categories.tolist()
        try:
            cells, values = pd.factorize(self.series)
        except TypeError:
            rule = "each argument must be a string, a number or a boolean"
            raise CellTypeError(f"Column {self.name} holds a list or the like, but {rule}") from None
        # Through text, so that a float32 0.1 stays 0.1.
        values = np.asarray(values)
        values = values.astype(str).astype(float) if values.dtype == np.float32 else values
        return cells.astype(code_type(len(values))), values.tolist()

    def numbers(self) -> np.ndarray:
        """The cells as finite floats, with NaN for a blank."""
        if self.is_numeric and self.series.dtype != object:
            numbers = self.series.to_numpy(dtype=float, na_value=np.nan)
        else:
            cells, values = self._factorized
            numbers = np.array([*map(_number_or_infinity, values), np.nan])[cells]
        if (bad := np.isinf(numbers)).any():
            raise self.error(bad, f"{str(self.series.iloc[bad.argmax()])!r} is not a finite number")
        return numbers

    def check_not_an_id(self) -> None:
        """Refuse whole numbers that are named as an id is, and never repeat."""
        named = _ID_NAME.search(str(self.name)) and len(self.series) > FEW_VALUES
        if named and self.series.is_unique and (self.numbers() % 1 == 0).all():
            raise BayesworkError(f"Column {self.name} has a different number in each row, as an id has: leave it out")

    def error(self, rows: np.ndarray, message: str) -> BayesworkError:
        """An error about the first of the marked rows."""
        return BayesworkError(f"Row {self.series.index[rows.argmax()]}, column {self.name}: {message}")

    def counts(self, groups: np.ndarray | None = None, n_groups: int = 1, weights: Any = None) -> dict[Any, np.ndarray]:
        """How often each value occurs in each group of rows, in order of appearance or of the declared levels."""
        if self._type in _TIME_TYPES:
            raise BayesworkError(f"Column {self.name} holds dates or times: leave it out, or derive a number from it")
        cells, values = self._factorized
        positions = cells.astype(np.intp)
        positions += 1
        if groups is not None:
            positions *= n_groups
            positions += groups
        table = np.bincount(positions, weights, (len(values) + 1) * n_groups).reshape(-1, n_groups)
        return {value: row for value, row in zip(values, table[1:], strict=True) if not is_blank(value)}

    def known_codes(self, states: Labels) -> np.ndarray:
        """Each cell's code among the states, with BLANK for an unknown value too."""
        cells, values = self._factorized
        codes = [BLANK if code is None else code for code in map(states.find, values)]
        return np.array([*codes, BLANK], code_type(len(states.labels))).take(cells)

    def codes(self, model: Model, variable: int) -> np.ndarray:
        """Each cell's code for the variable, or an error that names the row of an unknown value."""
        if model.nodes[variable].cuts is None:
            cells, values = self._factorized
            with suppress(UnknownNameError):  # the whole column is gone through only to find the row
                return column_codes(model, variable, pd.Series([*values, None], dtype=object)).take(cells)
        return column_codes(model, variable, self.series)


def _number_or_infinity(value: Any) -> float:
    try:
        return np.nan if is_blank(value) else float(value)
    except (TypeError, ValueError):
        return np.inf


def named_columns(frame: pd.DataFrame, names: Iterable[Any]) -> list[Column]:
    """The columns that the names match, under those names however the frame spells them."""
    labels, columns = Names(frame.columns, "a column"), []
    users: dict[int, Any] = {}
    for name in names:
        if (first := users.setdefault(labels.position(name), name)) != name:
            raise UnknownNameError(f"{first} and {name} each need a column, but only {labels.match(name)} is there")
        if isinstance(series := frame[labels.match(name)], pd.DataFrame):
            raise BayesworkError(f"Several columns are named {name}")
        columns.append(Column(series, name))
    return columns


def chosen(names: Any, columns: Iterable[Any]) -> set[Any]:
    """The columns that an option names: none, one or several."""
    names = [] if names is None else [names] if isinstance(names, str | int) else names
    return set(map(Names(columns, "a column").match, names))


def added(counts: Iterable[Mapping[Any, Any]]) -> dict[Any, Any]:
    """The sum of several counts by value."""
    total: dict[Any, Any] = {}
    for part in counts:
        for value, count in part.items():
            total[value] = total[value] + count if value in total else count
    return total


def merge_spellings(name: Any, counts: Mapping[Any, np.ndarray], apart: bool = False) -> dict[Any, np.ndarray]:
    """The counts with values that read the same, such as "Yes" and "yes ", joined under the commonest spelling.

    Kept `apart`, they are joined only where they differ in outer spaces or in type.
    """
    spellings: dict[str, list[Any]] = {}
    for value in counts:
        spellings.setdefault(str(as_state(value)) if apart else reading(value), []).append(value)
    if len(spellings) == len(counts):
        return dict(counts)
    numbers = set(filter(re.compile(_PLAIN, re.IGNORECASE).fullmatch, spellings))
    for text, values in spellings.items():
        is_code = text in numbers and len(numbers) < len(spellings)  # among words, 250.1 and 250.10 may differ
        doubtful = len(spellings) == 1 or is_code or _GENOTYPE.fullmatch(text)
        if doubtful and len({str(as_state(value)) for value in values}) > 1:
            raise BayesworkError(
                f"The values of column {name} ({listed(values)}) differ only in case or spelling: "
                "spell them alike, or keep them apart by the categorical option or an ordered Categorical"
            )
    return {
        min(values, key=lambda value: (-counts[value].sum(), str(value))): np.sum([counts[v] for v in values], axis=0)
        for values in spellings.values()
    }


def as_state(value: Any) -> State:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int) else str(value).strip()


def in_order(values: Iterable[Any]) -> list[Any]:
    """Numbers by size, then text as Python sorts it."""
    return sorted(values, key=lambda value: (0, value, "") if isinstance(value, Real) else (1, 0, str(value)))


def check_states(name: Any, states: Sequence[Any], n_rows: float, most: float, declared: bool) -> None:
    """Refuse values that are more likely spoilt numbers, or ids, than states. Declared levels need only be few."""
    keep = "or name it as categorical to keep each value as a state"
    if not declared and (fault := _spoilt_numbers(list(map(str, states)), n_rows)):
        raise BayesworkError(f"Column {name} holds {fault}, leave the column out, {keep}")
    if not declared and len(states) > FEW_VALUES and all(_DATE.fullmatch(str(state)) for state in states):
        raise BayesworkError(f"Column {name} holds dates: leave it out, derive a number from it, {keep}")
    if len(states) > most or (not declared and len(states) > max(FEW_VALUES, _ID_SHARE * n_rows)):
        raise BayesworkError(f"Column {name} has {len(states):,} different values, as an id has: leave it out, {keep}")


def _spoilt_numbers(texts: list[str], n_rows: float) -> str | None:
    """What is wrong, if the texts are mostly numbers and seem measured: many, or seldom repeated."""
    if any(re.match(r"0\d", text) for text in texts):  # codes, such as hours or postcodes
        return None
    for pattern in (_PLAIN, f"{_PLAIN}|{_DRESSED}"):
        is_number = re.compile(pattern, re.IGNORECASE).fullmatch
        numbers, strays = list(filter(is_number, texts)), list(filterfalse(is_number, texts))
        if len(numbers) > 2 * len(strays):
            if len({re.sub(r"[^a-z]|e[-+]?\d", "", number.lower()) for number in numbers} - {""}) > 1:
                return None  # not one unit, but labels such as 1A and 1B
            fractional = any("." in number or "," in number for number in numbers)
            if strays and len(numbers) > min(FEW_VALUES, n_rows / 10 if fractional else max(5, n_rows / 2)):
                return f"numbers but also {strays[0]!r}: correct or blank that"
            return f"numbers as text, such as {numbers[0]!r}: convert it" if len(numbers) > FEW_VALUES else None
    return None
