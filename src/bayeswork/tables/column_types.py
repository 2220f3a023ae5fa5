"""Type inference for columns read as text: which are numeric, their decimal mark, and which cells are missing."""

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
from bayeswork.core.labels import format_list
from bayeswork.core.numbers import NUMERAL
from bayeswork.tables.columns import (
    NA_MARKERS,
    NA_RECORDS,
    NUMERIC_NA_MARKERS,
    are_exact_integers,
    format_na_record,
    map_collecting_errors,
)

# How often both 250.1 and 250.10 must occur to be treated as codes. Fewer would reject numbers that are merely
# formatted unevenly, and more would merge rare codes.
_MIN_CODE_REPEATS = 3

_SPACES_AND_APOSTROPHES = " '\u2019\u00a0\u202f"
_THOUSANDS_SEPARATORS = {".": "," + _SPACES_AND_APOSTROPHES, ",": "." + _SPACES_AND_APOSTROPHES}  # by decimal mark
_USUAL_DECIMAL_MARK = {",": ".", ";": ","}  # by field separator
_NA_PATTERN = f"(?i:{'|'.join(map(re.escape, NUMERIC_NA_MARKERS))})"
_IDENTIFIER = re.compile(r"[-+−]?(?:0[0-9]|[0-9]{16})")  # a leading zero, or more digits than a float holds
_DIGIT_THEN_MARK = re.compile(r"[0-9][.,]")
_ROUND_THOUSAND = re.compile(r"[.,][0-9][0-9]0$")
_ABBREVIATION = re.compile("(?!(YES|NO|TRUE|FALSE)$)[A-Z]{2,5}")
_DIGITS_TO_ONES = str.maketrans("23456789", "11111111")


def _compile_number_pattern(mark: str) -> re.Pattern[str]:
    """Return the pattern of an NA marker, or of a number with this decimal mark and optional thousands separators."""
    plain = NUMERAL.replace(r"\.", f"[{mark}]")
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_THOUSANDS_SEPARATORS[mark]}][0-9]{{3}}){{1,4}}(?:[{mark}][0-9]*)?"
    return re.compile(f"(?:[-+−]?(?:{plain}|{grouped})|{_NA_PATTERN})")


_NUMBER_PATTERNS = {mark: _compile_number_pattern(mark) for mark in ".,"}


class Source(NamedTuple):
    """A file, with its field separator (None in a workbook) and the decimal mark that the user gave, if any."""

    path: Path
    separator: str | None
    decimal: str | None

    def make_cell_error(self, cells: pd.Series, value: str | None, message: str) -> FormatError:
        """Return an error at the line of the value's first occurrence."""
        return FormatError(message, self.path, int(cells.isin([value]).idxmax()))


class _ParsedColumn(NamedTuple):
    cells: pd.Series
    na_markers: list[str]  # the texts that became missing values


def is_number_or_na(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _NUMBER_PATTERNS.values())


def is_number(text: str) -> bool:
    return is_number_or_na(text) and text.casefold() not in NUMERIC_NA_MARKERS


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
        if any(map(_IDENTIFIER.match, self._shapes)):
            self.marks = []
        self.na_markers = [shape for shape in self._shapes if shape.casefold() in NUMERIC_NA_MARKERS]

    @property
    def has_numbers(self) -> bool:
        """Whether any cell is not an NA marker. A column of markers alone could equally be text."""
        return len(self.na_markers) < len(self._values)

    @property
    def ambiguous_cell(self) -> str | None:
        """A cell such as 1.234 or 1,234, if nothing in the column settles the decimal mark."""
        if len(self.marks) < 2 or not any(map(_DIGIT_THEN_MARK.search, self._shapes)):
            return None
        return next(filter(_DIGIT_THEN_MARK.search, self._values))

    def infer_decimal_mark(self, source: Source, file_marks: Collection[str]) -> str | None:
        """Return the column's decimal mark, or None if it is ambiguous.

        `file_marks` are the marks of the file's unambiguous columns. They must agree with the field separator before
        a mark is read as a thousands separator: among semicolons, a point elsewhere does not make 1,250 an integer.
        """
        if self.ambiguous_cell is None:
            return self.marks[0]
        cell_mark = "." if "." in self.ambiguous_cell else ","
        if cell_mark == "." and source.separator is None:  # Excel stores numbers with a point in every locale
            return cell_mark
        if source.decimal:
            return source.decimal
        usual_mark = _USUAL_DECIMAL_MARK.get(source.separator or "")
        file_mark = next(iter(file_marks)) if len(file_marks) == 1 else None
        if not file_marks and cell_mark == usual_mark == ".":
            file_mark = cell_mark
        if file_mark != cell_mark:
            return file_mark if file_mark == usual_mark else None
        # 1.200 beside 950 suggests thousands, since padded decimals would have given 950.000.
        like_thousands = any(map(_ROUND_THOUSAND.search, self._shapes)) and any(map(str.isdecimal, self._shapes))
        return None if like_thousands else cell_mark

    def parse(self, mark: str) -> pd.Series:
        """Return the cells as integers if all are whole, even when written as 3.0, and otherwise as floats."""
        distinct = _parse_floats(self._values, mark)
        numbers = np.append(distinct, np.nan)[self._positions]  # NA is at position -1
        if not are_exact_integers(distinct[~np.isnan(distinct)]):
            return pd.Series(numbers, self._index, copy=False)
        if np.isnan(numbers).any():
            return pd.Series(numbers, self._index, "Int64")
        return pd.Series(numbers.astype(np.int64), self._index, copy=False)

    def find_collisions(self, mark: str, min_count: int) -> list[str]:
        """Return the different texts that parse to the same number, among those that occur `min_count` times."""
        counts = np.bincount(self._positions + 1, minlength=len(self._values) + 1)[1:]
        common = [self._values[position] for position in np.flatnonzero(counts >= min_count)]
        numbers = _parse_floats(common, mark).tolist()
        n_spellings = Counter(numbers)
        return sorted(text for text, number in zip(common, numbers, strict=True) if n_spellings[number] > 1)


def _parse_floats(texts: list[str], mark: str) -> np.ndarray:
    if mark == ".":
        with suppress(ValueError):  # most columns need no cleaning
            return pyarrow.array(texts, pyarrow.string()).cast(pyarrow.float64()).to_numpy()
    to_plain = str.maketrans(f"{mark}−", ".-", _THOUSANDS_SEPARATORS[mark])
    plain = ["nan" if text.casefold() in NUMERIC_NA_MARKERS else text.translate(to_plain) for text in texts]
    return np.array(plain, dtype=float)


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
            if parser.marks and parser.has_numbers:
                parsers[name] = parser
    file_marks = {parser.marks[0] for parser in parsers.values() if len(parser.marks) == 1}
    text_columns = cells[[name for name in cells if name in inferred and name not in parsers]]
    na_markers = _infer_na_markers(text_columns, [text for parser in parsers.values() for text in parser.na_markers])

    def parse(name: str) -> _ParsedColumn:
        if name in parsers:
            column = _parse_numbers(
                cells[name], parsers[name], source, file_marks, name in inferred, name in categorical
            )
            if name in non_numeric:
                return column._replace(cells=column.cells.astype(object).mask(non_numeric[name], cells[name]))
            return column
        if name in inferred and na_markers:
            return _parse_text(cells[name], na_markers, source, name in categorical)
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
    if categorical and parser.find_collisions(mark, 1):
        return _ParsedColumn(cells.mask(cells.isin(parser.na_markers)), parser.na_markers)
    if inferred and not source.decimal and (codes := parser.find_collisions(mark, _MIN_CODE_REPEATS)):
        cause = f"column {cells.name} spells one number in several ways ({format_list(codes)}), as codes do"
        advice = "keep them apart with the text or categorical option, or read numbers with the decimal option"
        raise source.make_cell_error(cells, codes[0], f"{cause}; {advice}")
    return _ParsedColumn(parser.parse(mark), parser.na_markers)


def _parse_text(cells: pd.Series, na_markers: set[str], source: Source, categorical: bool) -> _ParsedColumn:
    present = cells[cells.isin(na_markers)].unique().tolist()
    if "NA" in present and _has_abbreviations(cells):
        if not categorical:
            cause = f"NA in column {cells.name} could be a blank, as it is elsewhere in the file, or a code"
            advice = "give NA with the blank option, or keep it with the text or categorical option"
            raise source.make_cell_error(cells, "NA", f"{cause}; {advice}")
        present.remove("NA")
    return _ParsedColumn(cells.mask(cells.isin(present)) if present else cells, present)


def _infer_na_markers(text_columns: pd.DataFrame, numeric_markers: list[str]) -> set[str]:
    """Return the file's NA markers: those of its numeric columns, and R's NA if it is in several columns of text."""
    markers = {marker for marker in numeric_markers if marker.casefold() in (*NA_MARKERS, "?")}
    with_na = [column for _, column in text_columns.items() if (column.array == "NA").any()]
    if sum(not _has_abbreviations(column) for column in with_na) > 1:
        markers.add("NA")
    return markers


def _has_abbreviations(column: pd.Series) -> bool:
    """Return whether most values are like US or EMEA, so that NA may mean Namibia or North America."""
    others = [value for value in column.dropna().unique() if value != "NA"]
    return 2 * sum(bool(_ABBREVIATION.fullmatch(value)) for value in others) > len(others)
