"""Type inference for columns read as text: which are numeric, their decimal mark, and which cells are missing."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow

from bayeswork.core.errors import FormatError
from bayeswork.core.labels import format_list
from bayeswork.core.numbers import NUMERAL
from bayeswork.tables.columns import (
    NA_MARKERS,
    NA_RECORDS,
    NUMERIC_NA,
    are_exact_integers,
    format_na_record,
    map_collecting_errors,
)

_MAX_CATEGORIES = 20  # distinct values before a column may be free text; more rejects NA in short free texts too
_MAX_MISSING_SHARE = 0.05  # of a column of names; more resolves more files, but may erase NA for North America

_SPACES_AND_APOSTROPHES = " '\u2019\u00a0\u202f"
_THOUSANDS_SEPARATORS = {".": "," + _SPACES_AND_APOSTROPHES, ",": "." + _SPACES_AND_APOSTROPHES}  # by decimal mark
_USUAL_DECIMAL_MARK = {",": ".", ";": ","}  # by field separator
_IDENTIFIER = re.compile(r"[-+−]?(?:0[0-9]|[0-9]{16})")  # a leading zero, or more digits than a float holds
_DIGIT_THEN_MARK = re.compile(r"[0-9][.,]")
_ROUND_THOUSAND = re.compile(r"[.,][0-9][0-9]0$")
_ABBREVIATION = re.compile("(?!(YES|NO|TRUE|FALSE)$)[A-Z]{2,5}")
_PADDED_FRACTION = re.compile(r"[.,][0-9]*[1-9]0+$")
_WORD_MARKERS = ("null", "Null", "Nan", "Na", "na")  # NA markers as they are spelt when they are words or names
_PROGRAM_MARKERS = ("NA", "NaN", "#N/A", "NULL")  # as programs write them, whatever the style of the column
_PLAIN_ANSWER = re.compile(r"(?i:yes|no|true|false|male|female)|[A-Z]|[^A-Z]+|[0-9][-0-9:.TZ +]+")
_DITTO_MARKS = {'"', "''", "〃", "”", "„", "″"}
_DIGITS_TO_ONES = str.maketrans("23456789", "11111111")

# For `literally`: the missing values among numbers, and how often two spellings of a number must recur to be codes.
_FORMAT_2_PLACEHOLDERS, _FORMAT_2_CODE_REPEATS = (*NA_MARKERS, "?", "-", "--", "."), 3


def _compile_number_pattern(mark: str) -> re.Pattern[str]:
    """Return the pattern of an NA marker, or of a number with this decimal mark and optional thousands separators."""
    plain = NUMERAL.replace(r"\.", f"[{mark}]")
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_THOUSANDS_SEPARATORS[mark]}][0-9]{{3}}){{1,4}}(?:[{mark}][0-9]*)?"
    return re.compile(f"(?:[-+−]?(?:{plain}|{grouped})|{NUMERIC_NA.pattern})")


_NUMBER_PATTERNS = {mark: _compile_number_pattern(mark) for mark in ".,"}


class Source(NamedTuple):
    """A file, with its field separator (None in a workbook) and the decimal mark that the user gave, if any.

    A claims file's data is read `literally`: cells that are merely suspicious are kept as typed, and raise no error.
    Claims files of formats 1 and 2 were read that way, and have no keys that could resolve the ambiguity.
    """

    path: Path
    separator: str | None
    decimal: str | None
    numbers_as_text: Collection[str] = ()  # a workbook's cells like 1.250 that are stored as text
    literally: bool = False

    def make_cell_error(self, cells: pd.Series, value: str | None, message: str) -> FormatError:
        """Return an error at the line of the value's first occurrence."""
        return FormatError(message, self.path, int(cells.isin([value]).idxmax()))


class _ParsedColumn(NamedTuple):
    cells: pd.Series
    na_markers: list[str]  # the texts that became missing values


def is_number_or_na(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _NUMBER_PATTERNS.values())


def is_number(text: str) -> bool:
    return is_number_or_na(text) and not NUMERIC_NA.fullmatch(text)


class _NumberParser:
    """A parser of one column of text as numbers.

    `marks` are the allowed decimal marks under which every cell is a number or an NA marker, so it is empty if the
    column is not numeric. `na_markers` are the NA markers that occur.
    """

    def __init__(self, cells: pd.Series, allowed_marks: str):
        self._index = cells.index
        self._positions, distinct = cells.array.factorize()
        self._values = distinct.to_numpy(dtype=object).tolist()
        # With every non-zero digit replaced by 1, even a million numbers have few distinct shapes to match.
        shapes = "\0".join(self._values).translate(_DIGITS_TO_ONES).split("\0") if self._values else []
        self._shapes = list(dict.fromkeys(shapes))
        self.marks = [mark for mark in allowed_marks if all(map(_NUMBER_PATTERNS[mark].fullmatch, self._shapes))]
        self.na_markers = list(filter(NUMERIC_NA.fullmatch, self._shapes))
        if any(map(_IDENTIFIER.match, self._shapes)):
            self.marks = []
        self._numbers: dict[str, np.ndarray] = {}  # the distinct values, by decimal mark

    def has_numbers(self, literally: bool) -> bool:
        """Return whether the column is more than NA markers, or than a scale of symbols such as 0, *, ** and ***."""
        n_numbers = len(self._values) - len(self.na_markers)
        if literally:
            return n_numbers > 0 and all(marker.casefold() in _FORMAT_2_PLACEHOLDERS for marker in self.na_markers)
        n_symbols = sum(marker.casefold() not in NA_MARKERS for marker in self.na_markers)
        return n_numbers > 1 or (n_numbers == 1 and n_symbols < 2)

    @property
    def ambiguous_cell(self) -> str | None:
        """A cell such as 1.234 or 1,234, if nothing in the column settles the decimal mark."""
        if len(self.marks) < 2 or not any(map(_DIGIT_THEN_MARK.search, self._shapes)):
            return None
        return next(filter(_DIGIT_THEN_MARK.search, self._values))

    def infer_decimal_mark(self, source: Source, file_marks: Collection[str]) -> str | None:
        """Return the column's decimal mark, or None if it is ambiguous.

        `file_marks` are the marks of the file's unambiguous columns. They count only where the field separator and the
        column's own cells do not speak against them, since a column may have been pasted in from another locale.
        """
        if self.ambiguous_cell is None:
            return self.marks[0]
        cell_mark = "." if "." in self.ambiguous_cell else ","
        if cell_mark == "." and source.separator is None:
            # Excel stores numbers with a point in every locale, so they say nothing about its text.
            are_text = all(value in source.numbers_as_text for value in self._values if "." in value)
            return source.decimal if are_text and not source.literally else cell_mark
        if source.decimal:
            return source.decimal
        usual_mark = _USUAL_DECIMAL_MARK.get(source.separator or "")
        file_mark = next(iter(file_marks)) if len(file_marks) == 1 else None
        if not file_marks and cell_mark == usual_mark == ".":
            file_mark = cell_mark
        are_round = [bool(_ROUND_THOUSAND.search(shape)) for shape in self._shapes if cell_mark in shape]
        has_integers = any(map(str.isdecimal, self._shapes))
        if file_mark != cell_mark:  # 48.137 may be a latitude even among decimal commas
            like_thousands = cell_mark == "," or has_integers or all(are_round) or source.literally
            return file_mark if file_mark == usual_mark and like_thousands else None
        # 1.200 beside 950 suggests thousands, since padded decimals would have given 950.000.
        is_foreign = all(are_round) and cell_mark != usual_mark and not source.literally
        return None if is_foreign or (any(are_round) and has_integers) else cell_mark

    def _parse_distinct(self, mark: str) -> np.ndarray:
        if mark not in self._numbers:
            self._numbers[mark] = _parse_floats(self._values, mark, set(self.na_markers))
        return self._numbers[mark]

    def parse(self, mark: str) -> pd.Series:
        """Return the cells as integers if all are whole, even when written as 3.0, and otherwise as floats."""
        distinct = self._parse_distinct(mark)
        numbers = np.append(distinct, np.nan)[self._positions]  # NA is at position -1
        if not are_exact_integers(distinct[~np.isnan(distinct)]):
            return pd.Series(numbers, self._index, copy=False)
        if np.isnan(numbers).any():
            return pd.Series(numbers, self._index, "Int64")
        return pd.Series(numbers.astype(np.int64), self._index, copy=False)

    def find_collisions(self, mark: str) -> list[dict[str, int]]:
        """Return, for each number that is spelt in several ways, how often each spelling occurs."""
        numbers = self._parse_distinct(mark)
        numbers = np.where((numbers == 0) & np.signbit(numbers), np.nan, numbers)  # -0.0 comes of rounding
        ordered = np.sort(numbers)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        if not len(repeated):
            return []
        counts = np.bincount(self._positions + 1)[1:]
        spellings: dict[float, dict[str, int]] = {}
        for position in np.flatnonzero(np.isin(numbers, repeated)):
            spellings.setdefault(numbers[position], {})[self._values[position]] = counts[position]
        return list(spellings.values())

    def find_codes(self, mark: str, literally: bool) -> list[str]:
        """Return the spellings of one number that may be different codes, and not a measurement typed unevenly.

        Either two of them recur, or they are like 1.1 and 1.10 where the other values recur or 1.9 comes before.
        """
        values_recur = 2 * len(self._values) <= len(self._positions)
        min_count = _FORMAT_2_CODE_REPEATS if literally else 2
        codes: list[str] = []
        for counts in self.find_collisions(mark):
            padded = list(filter(_PADDED_FRACTION.search, counts))
            follows_nine = any(text.endswith(f"{mark}10") and f"{text[:-2]}9" in self._values for text in padded)
            is_suspect = not literally and ((padded and values_recur) or follows_nine)
            if is_suspect or sum(count >= min_count for count in counts.values()) > 1:
                codes += counts
        return sorted(codes)


def _parse_floats(texts: list[str], mark: str, na_markers: set[str]) -> np.ndarray:
    if mark == ".":
        with suppress(ValueError):  # most columns need no cleaning
            return pyarrow.array(texts, pyarrow.string()).cast(pyarrow.float64()).to_numpy()
    to_plain = str.maketrans(f"{mark}−", ".-", _THOUSANDS_SEPARATORS[mark])
    return np.array(["nan" if text in na_markers else text.translate(to_plain) for text in texts], dtype=float)


def parse_columns(
    cells: pd.DataFrame,
    source: Source,
    inferred: Collection[str],
    numeric: Collection[str],
    categorical: Collection[Hashable],
) -> pd.DataFrame:
    """Parse the numbers and missing values in a DataFrame of text.

    A model expects numbers in the `numeric` columns. The cells decide the type of the `inferred` ones, and those that
    are also `categorical` keep their distinct codes apart. All other columns stay as text.
    """
    allowed_marks = source.decimal if source.decimal and source.separator else ".,"
    parsers, non_numeric = {}, {}
    for name, column in cells.items():
        if name in numeric:
            parsers[name] = _NumberParser(column, allowed_marks)
            if not parsers[name].marks:  # a word, such as a bin's name, must not change how the other cells are read
                non_numeric[name] = _find_non_numeric(column, allowed_marks)
                parsers[name] = _NumberParser(column.mask(non_numeric[name]), allowed_marks)
        elif name in inferred and _starts_with_numbers(column):
            parser = _NumberParser(column, allowed_marks)
            if parser.marks and parser.has_numbers(source.literally):
                parsers[name] = parser
    file_marks = {parser.marks[0] for parser in parsers.values() if len(parser.marks) == 1}
    words = {name: _list_distinct(cells[name]) for name in cells if name in inferred and name not in parsers}
    na_markers = set(_select_na_markers(text for parser in parsers.values() for text in parser.na_markers))
    na_markers |= _find_shared_markers(words, source.literally)
    if not (na_markers or source.literally):
        undeclared = {name: words[name] for name in words if name not in categorical}
        na_markers = _find_single_column_markers(cells, undeclared)

    def parse(name: str) -> _ParsedColumn:
        if name in parsers:
            column = _parse_numbers(
                cells[name], parsers[name], source, file_marks, name in inferred, name in categorical
            )
            if name in non_numeric:
                return column._replace(cells=column.cells.astype(object).mask(non_numeric[name], cells[name]))
            return column
        if name in words:
            return _parse_text(cells[name], words[name], na_markers, source, name in categorical)
        return _ParsedColumn(cells[name], [])

    columns = dict(zip(cells, map_collecting_errors(parse, cells), strict=True))
    frame = pd.DataFrame({name: column.cells for name, column in columns.items()}, cells.index, copy=False)
    if records := [format_na_record(name, marker) for name, column in columns.items() for marker in column.na_markers]:
        frame.attrs[NA_RECORDS] = "".join(records)
    return frame


def _starts_with_numbers(cells: pd.Series) -> bool:
    """Test the first few cells, which rules out most columns of text cheaply."""
    return all(is_number_or_na(cell) for cell in cells.array[:5] if isinstance(cell, str))


def _find_non_numeric(cells: pd.Series, allowed_marks: str) -> pd.Series:
    """Return a mask of the cells that are neither missing nor a number with an allowed decimal mark."""

    def is_non_numeric(text: str) -> bool:
        return bool(_IDENTIFIER.match(text)) or not any(_NUMBER_PATTERNS[m].fullmatch(text) for m in allowed_marks)

    return cells.isin(list(filter(is_non_numeric, cells.dropna().unique())))


def _parse_numbers(
    cells: pd.Series, parser: _NumberParser, source: Source, file_marks: set[str], inferred: bool, categorical: bool
) -> _ParsedColumn:
    if not parser.marks:
        raise FormatError(f"column {cells.name} has both decimal points and decimal commas", source.path)
    mark = parser.infer_decimal_mark(source, file_marks)
    if mark is None:
        cause = f"{parser.ambiguous_cell} in column {cells.name} could have a decimal mark or a thousands separator"
        advice = "give the file's decimal mark, . or , with the decimal option"
        raise source.make_cell_error(cells, parser.ambiguous_cell, f"{cause}; {advice}")
    if categorical and parser.find_collisions(mark):
        return _ParsedColumn(cells.mask(cells.isin(parser.na_markers)), parser.na_markers)
    if inferred and not source.decimal and (codes := parser.find_codes(mark, source.literally)):
        cause = f"column {cells.name} spells one number in several ways ({format_list(codes)}), as codes do"
        advice = "keep them apart with the text or categorical option, or read numbers with the decimal option"
        raise source.make_cell_error(cells, codes[0], f"{cause}; {advice}")
    return _ParsedColumn(parser.parse(mark), parser.na_markers)


def _list_distinct(cells: pd.Series) -> list[str]:
    return cells.array.unique().dropna().to_numpy(dtype=object).tolist()


def _select_na_markers(texts: Iterable[str]) -> list[str]:
    """Return the texts that may mean a missing value even among words."""
    return [text for text in texts if text.casefold() in NA_MARKERS or text == "?"]


def _find_shared_markers(words: Mapping[str, list[str]], literally: bool) -> set[str]:
    """Return the NA markers that occur in several columns, given the distinct `words` of each."""
    n_columns = Counter(
        marker
        for values in words.values()
        for marker in _select_na_markers(values)
        if marker.casefold() != "n/a" and not _is_like_code(marker, values)  # "not applicable" may be an answer
    )
    return {marker for marker, count in n_columns.items() if count > 1 and (marker == "NA" or not literally)}


def _find_single_column_markers(cells: pd.DataFrame, words: Mapping[str, list[str]]) -> set[str]:
    """Return the markers that one column shows to be missing values, in a file that has no other way to write one.

    Such a marker is spelt as a program writes it. It stands among plain answers, such as yes, M, dates or words in
    lower case, or it is rare among names of which none is abbreviated.
    """
    markers = set()
    for name, values in words.items():
        for marker in filter(values.__contains__, _PROGRAM_MARKERS):
            others = [value for value in values if value != marker]
            is_rare = (cells[name] == marker).mean() <= _MAX_MISSING_SHARE and not _is_free_text(cells[name], values)
            are_plain = all(map(_PLAIN_ANSWER.fullmatch, others))
            if others and (are_plain or (is_rare and not any(map(str.isupper, others)))):
                markers.add(marker)
    return markers if markers and not cells.isna().any(axis=None) else set()


def _is_free_text(cells: pd.Series, values: list[str]) -> bool:
    return len(values) > max(_MAX_CATEGORIES, len(cells) / 2)


def _is_like_code(marker: str, values: list[str]) -> bool:
    """Return whether the marker is NA and most values are like US or EMEA, so that it may mean Namibia."""
    n_codes = sum(map(bool, map(_ABBREVIATION.fullmatch, values))) if marker == "NA" else 0
    return 2 * (n_codes - 1) > len(values) - 1


def _parse_text(
    cells: pd.Series, values: list[str], na_markers: set[str], source: Source, categorical: bool
) -> _ParsedColumn:
    """Read an NA marker among words as missing or as a value where the column and the file agree, or else raise."""
    if not (categorical or source.literally) and (dittos := [value for value in values if value in _DITTO_MARKS]):
        cause = f"{dittos[0]} in column {cells.name} looks like a ditto mark"
        advice = "write out the value that it stands for, or keep it with the text or categorical option"
        raise source.make_cell_error(cells, dittos[0], f"{cause}; {advice}")
    missing = []
    for marker in _select_na_markers(values):
        like_value = _is_like_code(marker, values) or (marker in _WORD_MARKERS and not source.literally)
        may_be_value = source.literally or like_value or len(values) == 1 or _is_free_text(cells, values)
        if marker in na_markers and not like_value:
            missing.append(marker)
        elif not categorical and (marker in na_markers or not may_be_value):
            cause = f"{marker} in column {cells.name} could be a missing value or a value of its own"
            advice = f"give {marker} with the blank option, or keep it with the text or categorical option"
            raise source.make_cell_error(cells, marker, f"{cause}; {advice}")
    return _ParsedColumn(cells.mask(cells.isin(missing)) if missing else cells, missing)
