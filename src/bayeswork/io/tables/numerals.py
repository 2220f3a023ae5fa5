"""Which columns of a file are numbers, and whether a point or a comma marks their decimals."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow

from bayeswork.model.cells import NO_NUMBER
from bayeswork.model.numbers import NUMERAL

_SPACERS = " '\u2019\u00a0\u202f"
_GROUPING = {".": "," + _SPACERS, ",": "." + _SPACERS}
_USUAL_MARK = {",": ".", ";": ","}  # by separator
_BLANKS = f"(?i:{'|'.join(map(re.escape, NO_NUMBER))})"
_CODE = re.compile(r"[-+−]?(?:0[0-9]|[0-9]{16})")  # a leading zero, or more digits than a float holds
_MARKED = re.compile(r"[0-9][.,]")
_ROUND_THOUSAND = re.compile(r"[.,][0-9][0-9]0$")
_ONES = str.maketrans("23456789", "11111111")


def _pattern(mark: str) -> re.Pattern[str]:
    """A number with this decimal mark, or what stands for a blank among numbers."""
    plain = NUMERAL.replace(r"\.", f"[{mark}]")
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_GROUPING[mark]}][0-9]{{3}}){{1,4}}(?:[{mark}][0-9]*)?"
    return re.compile(f"(?:[-+−]?(?:{plain}|{grouped})|{_BLANKS})")


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}


def fits_numbers(text: str) -> bool:
    """Whether the cell could stand in a column of numbers."""
    return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())


def is_number(text: str) -> bool:
    return fits_numbers(text) and text.casefold() not in NO_NUMBER


def strays_of(cells: pd.Series, allowed: str) -> pd.Series:
    """Whether each cell is neither a blank nor a number with one of the `allowed` decimal marks."""

    def is_stray(text: str) -> bool:
        return bool(_CODE.match(text)) or not any(_PATTERNS[mark].fullmatch(text) for mark in allowed)

    return cells.isin(list(filter(is_stray, cells.dropna().unique())))


def may_be_numbers(cells: pd.Series) -> bool:
    """A glance at the first cells, which spares a column of words the whole reading."""
    return all(fits_numbers(cell) for cell in cells.array[:5] if isinstance(cell, str))


class Numerals:
    """A column of text, as the numbers that it spells.

    Attributes
    ----------
    marks
        The decimal marks with which every cell is a number or a blank. With none, it is no column of numbers.
    blanks
        The distinct cells that stand for a blank.
    """

    def __init__(self, cells: pd.Series, allowed: str):
        self._index = cells.index
        self._positions, distinct = pd.factorize(cells.array)
        self._values = distinct.to_numpy(dtype=object).tolist()
        # With every digit but 0 written as 1, even a million numbers have few shapes to be checked.
        self._shapes = list(dict.fromkeys("\0".join(self._values).translate(_ONES).split("\0"))) if self._values else []
        self.marks = [mark for mark in allowed if all(map(_PATTERNS[mark].fullmatch, self._shapes))]
        if any(map(_CODE.match, self._shapes)):
            self.marks = []
        self.blanks = [shape for shape in self._shapes if shape.casefold() in NO_NUMBER]

    @property
    def has_numbers(self) -> bool:
        """False for a column of nothing but the likes of NA, which may as well be words."""
        return len(self.blanks) < len(self._values)

    @property
    def ambiguous(self) -> str | None:
        """A cell such as 1.234 or 1,234, where nothing in the column says what its mark is."""
        if len(self.marks) < 2 or not any(map(_MARKED.search, self._shapes)):
            return None
        return next(filter(_MARKED.search, self._values))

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
        mark = next(iter(shown)) if len(shown) == 1 else None
        if not shown and own == usual == ".":
            mark = own
        if mark != own:
            return mark if mark == usual else None
        # Whoever writes 1.200 for a decimal also writes 950.000, whatever the other columns do.
        like_thousands = any(map(_ROUND_THOUSAND.search, self._shapes)) and any(map(str.isdecimal, self._shapes))
        return None if like_thousands else own

    def numbers(self, mark: str) -> pd.Series:
        """The cells as integers if all are whole, whether or not they were typed with decimals, or else as floats."""
        distinct = _as_floats(self._values, mark)
        numbers = np.append(distinct, np.nan)[self._positions]  # a gap is -1
        known = distinct[~np.isnan(distinct)]
        if not ((known == np.trunc(known)) & (np.abs(known) < 2**53)).all():
            return pd.Series(numbers, self._index, copy=False)
        if np.isnan(numbers).any():
            return pd.Series(numbers, self._index, "Int64")
        return pd.Series(numbers.astype(np.int64), self._index, copy=False)

    def respelt(self, mark: str, times: int) -> list[str]:
        """The cells that spell the same number as another does, where both occur at least so many times."""
        counts = np.bincount(self._positions + 1, minlength=len(self._values) + 1)[1:]
        common = [self._values[position] for position in np.flatnonzero(counts >= times)]
        numbers = _as_floats(common, mark).tolist()
        spellings = Counter(numbers)
        return sorted(text for text, number in zip(common, numbers, strict=True) if spellings[number] > 1)


def _as_floats(texts: list[str], mark: str) -> np.ndarray:
    if mark == ".":
        with suppress(ValueError):  # most columns need no cleaning
            return pyarrow.array(texts, pyarrow.string()).cast(pyarrow.float64()).to_numpy()
    plainer = str.maketrans(f"{mark}−", ".-", _GROUPING[mark])
    return np.array(["nan" if text.casefold() in NO_NUMBER else text.translate(plainer) for text in texts], dtype=float)
