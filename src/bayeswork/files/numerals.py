"""Which columns of a file are numbers, and whether a point or a comma marks their decimals."""

import re
from collections.abc import Collection
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.errors import FormatError

# Among numbers these stand for a blank. Among words they are states like any other.
_NO_NUMBER = ["na", "n/a", "#n/a", "nan", "null", "?", "-", "--", "."]
_SPACERS = " '\u2019\u00a0\u202f"
_GROUPING = {".": "," + _SPACERS, ",": "." + _SPACERS}
_FIRST_FEW = 50


def stands_for_blank(value: object) -> bool:
    return str(value).casefold() in _NO_NUMBER


def _pattern(mark: str) -> str:
    """A number with this decimal mark. One with leading zeros or over 15 digits is a code, which stays text."""
    whole = rf"0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}(?:[{_GROUPING[mark]}][0-9]{{3}}){{1,4}}"
    return rf"[-+−]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?"


def _marks_that_fit(cells: pd.Series, marks: Collection[str]) -> list[str]:
    """The decimal marks with which every cell is a number or stands for a blank."""
    fitting = []
    for mark in marks:
        pattern = f"(?:{_pattern(mark)}|(?i:{'|'.join(map(re.escape, _NO_NUMBER))}))"
        if cells.iloc[:_FIRST_FEW].str.fullmatch(pattern).all() and cells.str.fullmatch(pattern).all():
            fitting.append(mark)
    return fitting


def with_numbers(
    cells: pd.DataFrame, path: str | PathLike[str], decimal: str | None, usual: str | None, text: Collection[str] = ()
) -> pd.DataFrame:
    """The table with numbers in each column that holds nothing else, apart from the `text` columns.

    1,234 and 1.234 fit both decimal marks. Without `decimal`, the other columns decide, or else the `usual` mark.
    """
    distinct, fitting = {}, {}
    for name in cells.columns.difference(list(text), sort=False):
        codes, values = pd.factorize(cells[name])
        values = pd.Series(values)
        if (marks := _marks_that_fit(values, decimal or ".,")) and values.str.contains("[0-9]").any():
            distinct[name], fitting[name] = (codes, values), marks
    shown = {marks[0] for marks in fitting.values() if len(marks) == 1}
    table = cells.copy(deep=False)
    for name, (codes, values) in distinct.items():
        marks = fitting[name]
        if len(marks) > 1 and (marked := values.str.contains("[0-9][.,]")).any():
            value = values[marked.idxmax()]
            marks = list(shown) or [mark for mark in marks if mark == usual and mark in value]
            if len(marks) != 1:
                raise FormatError(
                    f"{value} in column {name} could have a decimal {'comma' if ',' in value else 'point'} or a thousands separator; "
                    "give the file's decimal mark with the decimal option",
                    path,
                    int(cells.index[np.argmax(codes == marked.idxmax())]),
                )
        table[name] = _narrowest(np.append(_numbers(values, marks[0]), np.nan)[codes])
    return table


def _numbers(values: pd.Series, mark: str) -> np.ndarray:
    plain = values.where(values.str.contains("[0-9]")).str.replace(f"[{_GROUPING[mark]}]", "", regex=True)
    return plain.str.replace(",", ".").str.replace("−", "-").to_numpy(dtype=float, na_value=np.nan)


def _narrowest(numbers: np.ndarray) -> Any:
    """Integers if all the numbers are whole, whether or not they were typed with decimals."""
    known = numbers[~np.isnan(numbers)]
    if not ((known == np.trunc(known)) & (np.abs(known) < 2**53)).all():
        return numbers
    return numbers.astype(np.int64) if len(known) == len(numbers) else pd.array(numbers, dtype="Int64")
