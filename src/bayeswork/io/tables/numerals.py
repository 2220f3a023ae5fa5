"""Which columns of a file are numbers, and whether a point or a comma marks their decimals."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from bayeswork.model.cells import NO_NUMBER
from bayeswork.model.numbers import NUMERAL

_SPACERS = " '\u2019\u00a0\u202f"
_GROUPING = {".": "," + _SPACERS, ",": "." + _SPACERS}
_USUAL_MARK = {",": ".", ";": ","}  # by separator
_CODE = r"[-+−]?(?:0[0-9]|[0-9]{16})"  # a leading zero, or more digits than a float holds
_FIRST_FEW = 50


def _pattern(mark: str) -> re.Pattern[str]:
    """A number with this decimal mark, or what stands for a blank among numbers."""
    plain = NUMERAL.replace(r"\.", f"[{mark}]")
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_GROUPING[mark]}][0-9]{{3}}){{1,4}}(?:[{mark}][0-9]*)?"
    return re.compile(f"(?:[-+−]?(?:{plain}|{grouped})|(?i:{'|'.join(map(re.escape, NO_NUMBER))}))")


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}


def fits_numbers(text: str) -> bool:
    """Whether the cell could stand in a column of numbers."""
    return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())


def is_number(text: str) -> bool:
    return fits_numbers(text) and text.casefold() not in NO_NUMBER


class Numerals:
    """A column of text, as the numbers that it may spell with one of the `allowed` decimal marks."""

    def __init__(self, cells: pd.Series, allowed: str):
        self.cells = cells
        first = cells.array[:_FIRST_FEW].dropna().tolist()
        likely = [mark for mark in allowed if all(map(_PATTERNS[mark].fullmatch, first))]
        self.marks = [mark for mark in likely if self.values.str.fullmatch(_PATTERNS[mark].pattern).all()]
        if self.marks and self.values.str.match(_CODE).any():
            self.marks = []

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, pd.Index]:
        return pd.factorize(self.cells)

    @property
    def values(self) -> pd.Index:
        """The distinct cells."""
        return self._factorized[1]

    @cached_property
    def blanks(self) -> list[str]:
        """The cells that stand for a blank."""
        return self.values[~self.values.str.contains("[0-9]")].tolist()

    @property
    def has_numbers(self) -> bool:
        """False for a column of nothing but the likes of NA, which may as well be words."""
        return len(self.blanks) < len(self.values)

    @cached_property
    def ambiguous(self) -> str | None:
        """A cell such as 1.234 or 1,234, where nothing in the column says what its mark is."""
        if len(self.marks) < 2:
            return None
        return next(iter(self.values[self.values.str.contains("[0-9][.,]")]), None)

    def decimal_mark(self, separator: str | None, given: str | None, shown: Collection[str]) -> str | None:
        """The column's decimal mark, or None if it is open. `shown` has the marks that other columns leave no doubt of.

        The file must agree with itself: among semicolons, a point elsewhere does not make 1,250 a whole number.
        """
        if self.ambiguous is None:
            return self.marks[0]
        own = "." if "." in self.ambiguous else ","
        if own == "." and separator is None:  # Excel's own numbers come with a point in every language
            return own
        if given:
            return given
        usual = _USUAL_MARK.get(separator or "")
        if len(shown) == 1:
            [mark] = shown
            return mark if mark in (own, usual) else None
        # Whoever writes 1.200 for a decimal also writes 950.000.
        like_thousands = self.values.str.fullmatch(r".*\..*0").any() and self.values.str.fullmatch("[0-9]+").any()
        return own if not shown and own == usual == "." and not like_thousands else None

    def _as_floats(self, values: pd.Index, mark: str) -> np.ndarray:
        if mark == ".":
            with suppress(ValueError):  # most columns need no cleaning
                return values.to_numpy(dtype=float)
        plain = values.where(~values.isin(self.blanks)).str.replace(f"[{_GROUPING[mark]}]", "", regex=True)
        return plain.str.replace(",", ".").str.replace("−", "-").to_numpy(dtype=float, na_value=np.nan)

    def numbers(self, mark: str) -> pd.Series:
        """The cells as integers if all are whole, whether or not they were typed with decimals, or else as floats."""
        distinct = self._as_floats(self.values, mark)
        numbers = pd.Series(np.append(distinct, np.nan)[self._factorized[0]], self.cells.index, copy=False)
        known = distinct[~np.isnan(distinct)]
        if not ((known == np.trunc(known)) & (np.abs(known) < 2**53)).all():
            return numbers
        return numbers.astype("Int64" if numbers.hasnans else np.int64)

    def respelt(self, mark: str, times: int) -> list[str]:
        """The cells that spell the same number as another does, where both occur at least so many times."""
        counts = np.bincount(self._factorized[0] + 1, minlength=len(self.values) + 1)[1:]
        common = self.values[counts >= times]
        numbers = pd.Series(self._as_floats(common, mark), common).dropna()
        return sorted(numbers.index[numbers.duplicated(keep=False)])


def stands_for_blank(value: object) -> bool:
    return str(value).casefold() in NO_NUMBER
