"""Which columns of a file are numbers, and whether a point or a comma marks their decimals."""

import re
from collections.abc import Collection
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.model.errors import FormatError

# Among numbers these stand for a blank. Among words they are states like any other.
_NO_NUMBER = ["na", "n/a", "#n/a", "nan", "null", "?", "-", "--", "."]
_SPACERS = " '\u2019\u00a0\u202f"
_GROUPING = {".": "," + _SPACERS, ",": "." + _SPACERS}
_FIRST_FEW = 50


def stands_for_blank(value: object) -> bool:
    return str(value).casefold() in _NO_NUMBER


def _pattern(mark: str) -> str:
    """A number with this decimal mark, or a blank. With leading zeros or over 15 digits it is a code, not a number."""
    whole = rf"0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}(?:[{_GROUPING[mark]}][0-9]{{3}}){{1,4}}"
    number = rf"[-+−]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?"
    return f"(?:{number}|(?i:{'|'.join(map(re.escape, _NO_NUMBER))}))"


_PATTERNS = {mark: re.compile(_pattern(mark)) for mark in ".,"}


def _marks_that_fit(values: pd.Series, marks: Collection[str]) -> list[str]:
    """The decimal marks with which every value is a number, a gap, or stands for a blank."""
    first, rest = values.array[:_FIRST_FEW].dropna().tolist(), values.iloc[_FIRST_FEW:]
    likely = [mark for mark in marks if all(map(_PATTERNS[mark].fullmatch, first))]
    return [mark for mark in likely if rest.empty or rest.str.fullmatch(_PATTERNS[mark].pattern, na=True).all()]


def with_numbers(
    cells: pd.DataFrame,
    path: str | PathLike[str],
    decimal: str | None,
    separator: str | None,
    text: Collection[str] = (),
    numeric: Collection[str] = (),
) -> pd.DataFrame:
    """The table with numbers in each column that holds nothing else, apart from the `text` columns.

    A column of nothing but NA holds numbers only if it is known to be `numeric`. No `separator` means Excel.
    """
    distinct, fitting = {}, {}
    for name, column in cells.items():
        allowed = decimal if decimal and separator else ".,"
        if name not in text and (marks := _marks_that_fit(column.iloc[:_FIRST_FEW], allowed)):
            codes, values = pd.factorize(column)
            marks = _marks_that_fit(pd.Series(values), marks)
            if marks and (name in numeric or not all(map(stands_for_blank, values))):
                distinct[name], fitting[name] = (codes, pd.Series(values)), marks
    shown = {marks[0] for marks in fitting.values() if len(marks) == 1}
    table = cells.copy(deep=False)
    for name, (codes, values) in distinct.items():
        marks = fitting[name]
        if len(marks) > 1 and (marked := values.str.contains("[0-9][.,]")).any():
            value = values[marked.idxmax()]
            marks = _likely_marks(value, decimal, separator, shown)
            if len(marks) != 1:
                doubt = f"{value} in column {name} could have a decimal mark or a thousands separator"
                line = int(cells.index[np.argmax(codes == marked.idxmax())])
                raise FormatError(f"{doubt}; give the file's decimal mark, . or , with the decimal option", path, line)
        table[name] = _narrowest(np.append(_numbers(values, marks[0]), np.nan)[codes])
    return table


def _likely_marks(value: str, decimal: str | None, separator: str | None, shown: set[str]) -> list[str]:
    """The decimal marks to consider for 1.234 or 1,234, given those that the other columns have `shown`."""
    if "." in value and separator is None:  # Excel's own numbers come with a point in every language
        return ["."]
    return [decimal] if decimal else sorted(shown | ({"."} if "." in value and separator != ";" else set()))


def is_number(text: str) -> bool:
    """Whether the cell could stand in a column of numbers."""
    return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())


def _numbers(values: pd.Series, mark: str) -> np.ndarray:
    if mark == ".":
        with suppress(ValueError):  # most columns need no cleaning
            return values.to_numpy(dtype=float)
    plain = values.where(values.str.contains("[0-9]")).str.replace(f"[{_GROUPING[mark]}]", "", regex=True)
    return plain.str.replace(",", ".").str.replace("−", "-").to_numpy(dtype=float, na_value=np.nan)


def _narrowest(numbers: np.ndarray) -> Any:
    """Integers if all the numbers are whole, whether or not they were typed with decimals."""
    known = numbers[~np.isnan(numbers)]
    if not ((known == np.trunc(known)) & (np.abs(known) < 2**53)).all():
        return numbers
    return numbers.astype(np.int64) if len(known) == len(numbers) else pd.array(numbers, dtype="Int64")
