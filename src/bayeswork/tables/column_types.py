"""Which columns of a file are numbers, and whether a point or a comma marks their decimals.

From a file's text to columns of numbers, words and blanks.
"""

import re
from collections import Counter
from collections.abc import Collection, Hashable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow

from bayeswork.core.errors import FormatError
from bayeswork.core.labels import listed
from bayeswork.core.numbers import NUMERAL
from bayeswork.tables.columns import BLANKED, NO_NUMBER, NO_VALUE, blanked_note, each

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


_ABBREVIATION = re.compile("(?!(YES|NO|TRUE|FALSE)$)[A-Z]{2,5}")
_MANY_TIMES = 3


class Source(NamedTuple):
    """A file, and what is known of how it writes numbers."""

    path: Path
    separator: str | None
    decimal: str | None

    def error(self, cells: pd.Series, value: str | None, message: str) -> FormatError:
        return FormatError(message, self.path, int(cells.isin([value]).idxmax()))


def typed_columns(
    cells: pd.DataFrame,
    source: Source,
    free: Collection[str],
    numeric: Collection[str],
    categorical: Collection[Hashable],
) -> pd.DataFrame:
    """The table with numbers and blanks read. Its other columns stay as they were typed.

    A model expects numbers in the `numeric` columns. Of the `free` ones nothing is known, unless `categorical`.
    """
    allowed = source.decimal if source.decimal and source.separator else ".,"
    numerals, strays = {}, {}
    for name, column in cells.items():
        if name in numeric:
            numerals[name] = Numerals(column, allowed)
            if not numerals[name].marks:  # a word, such as a bin's name, must not change how the other cells are read
                strays[name] = strays_of(column, allowed)
                numerals[name] = Numerals(column.mask(strays[name]), allowed)
        elif name in free and may_be_numbers(column):
            own = Numerals(column, allowed)
            if own.marks and own.has_numbers:
                numerals[name] = own
    shown = {own.marks[0] for own in numerals.values() if len(own.marks) == 1}
    words = [name for name in cells if name in free and name not in numerals]
    file_blanks = _blanks_of_file(cells[words], [mark for own in numerals.values() for mark in own.blanks])

    def read(name: str) -> _Read:
        if name in numerals:
            found = _numbers(cells[name], numerals[name], source, shown, name in free, name in categorical)
            if name in strays:
                return _Read(found.cells.astype(object).mask(strays[name], cells[name]), found.blanked)
            return found
        if name in free and file_blanks:
            return _words(cells[name], file_blanks, source, name in categorical)
        return _Read(cells[name], [])

    columns = dict(zip(cells, each(read, cells), strict=True))
    table = pd.DataFrame({name: column.cells for name, column in columns.items()}, cells.index, copy=False)
    if notes := [blanked_note(name, mark) for name, column in columns.items() for mark in column.blanked]:
        table.attrs[BLANKED] = "".join(notes)
    return table


class _Read(NamedTuple):
    cells: pd.Series
    blanked: list[str]  # the texts that became blanks


def _numbers(
    cells: pd.Series, numerals: Numerals, source: Source, shown: set[str], free: bool, categorical: bool
) -> _Read:
    if not numerals.marks:
        raise FormatError(f"column {cells.name} has both decimal points and decimal commas", source.path)
    mark = numerals.decimal_mark(source.separator, source.decimal, shown)
    if mark is None:
        doubt = f"{numerals.ambiguous} in column {cells.name} could have a decimal mark or a thousands separator"
        advice = "give the file's decimal mark, . or , with the decimal option"
        raise source.error(cells, numerals.ambiguous, f"{doubt}; {advice}")
    if categorical and numerals.respelt(mark, 1):
        return _Read(cells.mask(cells.isin(numerals.blanks)), numerals.blanks)
    if free and not source.decimal and (codes := numerals.respelt(mark, _MANY_TIMES)):
        doubt = f"column {cells.name} spells one number in several ways ({listed(codes)}), as codes do"
        advice = "keep them apart with the text or categorical option, or read numbers with the decimal option"
        raise source.error(cells, codes[0], f"{doubt}; {advice}")
    return _Read(numerals.numbers(mark), numerals.blanks)


def _words(cells: pd.Series, file_blanks: set[str], source: Source, categorical: bool) -> _Read:
    blanks = cells[cells.isin(file_blanks)].unique().tolist()
    if "NA" in blanks and _holds_abbreviations(cells):
        if not categorical:
            doubt = f"NA in column {cells.name} could be a blank, as it is elsewhere in the file, or a code"
            advice = "give NA with the blank option, or keep it with the text or categorical option"
            raise source.error(cells, "NA", f"{doubt}; {advice}")
        blanks.remove("NA")
    return _Read(cells.mask(cells.isin(blanks)) if blanks else cells, blanks)


def _blanks_of_file(words: pd.DataFrame, among_numbers: list[str]) -> set[str]:
    """The file's own words for a blank: those that stand among its numbers, and R's NA if it is in several columns."""
    blanks = {mark for mark in among_numbers if mark.casefold() in (*NO_VALUE, "?")}
    with_na = [column for _, column in words.items() if (column.array == "NA").any()]
    if sum(not _holds_abbreviations(column) for column in with_na) > 1:
        blanks.add("NA")
    return blanks


def _holds_abbreviations(column: pd.Series) -> bool:
    """Whether most values are like US or EMEA, so that NA may be Namibia or North America."""
    others = [value for value in column.dropna().unique() if value != "NA"]
    return 2 * sum(bool(_ABBREVIATION.fullmatch(value)) for value in others) > len(others)
