"""The cells of a CSV or TSV file. CleverCSV finds the separator, and pandas parses.

Writing CSV in which a spreadsheet finds no formula.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from bayeswork.core.errors import FormatError
from bayeswork.core.files import write_atomically
from bayeswork.tables.layout import SAMPLE_ROWS, Grid, filled_positions, header_position

_SEPARATORS = ["\t", ";", "|", ","]
_LINES_TO_SNIFF = 50
_CHARACTERS_TO_SNIFF = 100_000
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_NAMES = re.compile(r'"[^"\n]*"( "[^"\n]*")+\n')  # as R's write.table writes them
_BARE_WORD = re.compile(r"\b(?!(NA|NaN|Inf|TRUE|FALSE)\b)[^\W\d]")


def read_text_grid(path: Path, encoding: str, separator: str | None, header: int | None, n_names: int) -> Grid:
    """`n_names` counts the names that were given, for a file that has no header."""
    text = _decoded(path, encoding)
    start_of_text = "\n".join(text[:_CHARACTERS_TO_SNIFF].split("\n")[:_LINES_TO_SNIFF])
    separator = _detected_separator(start_of_text, n_names) if separator is None else separator.replace("\\t", "\t")
    if len(separator) != 1 or separator in '"\r\n':
        raise FormatError(f"The separator must be one character, such as ; or \\t, not {separator!r}")
    try:
        sample = list(islice(_records(text, separator), SAMPLE_ROWS))
        start = header_position(sample, path, header, headed=not n_names)
        cells = _cells(path, text, separator, sample[start:], start)
    except (csv.Error, pd.errors.ParserError) as error:
        cause = f"a quotation mark is not closed, or a cell is too long ({str(error).strip()})"
        raise FormatError(cause, path) from None
    has_line_breaks = '"' in text and text.count("\n") > cells.index[-1]
    # R quotes every word, so its bare NA is never a code.
    quotes_words = text.startswith('"') and not _BARE_WORD.search(_QUOTED.sub("", start_of_text))
    blank = ["NA"] if quotes_words and '"NA"' not in text else []
    return Grid(cells, sample[start - 1] if start else [], separator, has_line_breaks, blank)


def _decoded(path: Path, encoding: str) -> str:
    wrong = FormatError(f"this is not {encoding} text; give the encoding option, such as cp1252, utf-16 or gbk", path)
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise FormatError(f"{encoding!r} is not an encoding") from None
    except UnicodeError:
        raise wrong from None
    if "\0" in text:
        raise wrong
    return text


def _detected_separator(sample: str, n_names: int) -> str:
    candidates = [separator for separator in _SEPARATORS if separator in sample]
    # A space is also part of many a single column, so it separates only what is known to be several.
    if _SPACED_NAMES.match(sample) or (n_names > 1 and not candidates):
        return " "
    if candidates in ([], [","]):
        return ","
    import clevercsv

    with suppress(clevercsv.Error):
        dialect = clevercsv.Detector().detect(sample, candidates)
        if dialect is not None and dialect.delimiter in candidates:
            return dialect.delimiter
    return ","


def _records(text: str, separator: str) -> Iterator[list[str]]:
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _cells(path: Path, text: str, separator: str, first_rows: list[list[str]], start: int) -> pd.DataFrame:
    """The rows from the header on, by their numbers. An empty line is no row, unless there is a single column."""
    header, width = first_rows[0], max(map(len, first_rows))
    if len(header) == width:
        with suppress(pd.errors.ParserError):
            cells = _parsed(text, separator, start, width)
            # pandas pads a short row without a word, so an empty last cell has to be looked into.
            if (cells[width - 1] != "").all():
                return cells
    lengths = np.fromiter(_checked_lengths(path, text, separator, header, start), int)
    cells = _parsed(text, separator, start, lengths.max())
    if len(header) == 1:
        return cells.iloc[: np.flatnonzero(lengths)[-1] + 1]
    return cells[lengths[: len(cells)] > min(1, filled_positions(header)[-1])]


def _parsed(text: str, separator: str, start: int, width: int) -> pd.DataFrame:
    options = {"skipinitialspace": True, "skip_blank_lines": False, "na_filter": False, "low_memory": False}
    read = partial(pd.read_csv, sep=separator, names=range(width), skiprows=start, **options)
    # Asking for text takes pandas three times as long as finding that a column, with its name on top, is text.
    cells = read(io.BytesIO(text.encode()))
    if not all(isinstance(column.iloc[0], str) for _, column in cells.items()):
        cells = read(io.BytesIO(text.encode()), dtype=str)
    return cells.set_axis(range(start + 1, start + 1 + len(cells)))


def _checked_lengths(path: Path, text: str, separator: str, header: list[str], start: int) -> Iterator[int]:
    """The number of cells in each row, which must fit the header's."""
    needed = filled_positions(header)[-1] + 1
    for line, row in enumerate(islice(_records(text, separator), start, None), start + 1):
        filled = [] if len(row) == len(header) else filled_positions(row)
        if filled and (len(row) < needed or filled[-1] >= len(header)):
            cause = f"this row has {len(row)} cells, but line {start + 1} has {needed}"
            raise FormatError(cause, path, line)
        yield len(row)


_OUTPUT_SEPARATORS = {".csv": ",", ".tsv": "\t", "": ","}
_FORMULA_START = ("=", "+", "-", "@")
_HARMLESS = r"[-+]+|[-+][0-9.,' ]+(?:[eE][-+]?[0-9]+)?%?"
# Where lists are separated by semicolons, a spreadsheet splits a comma file at those instead, even inside quotes.
_SPLIT_OFF_FORMULA = r'([;\t\r\n]"*)([=@]|[-+][^0-9 ])'
_NEEDS_QUOTES = r"\r|; +[-+=@]"


def _as_text(cells: pd.Series) -> list[str]:
    """The cells, with an apostrophe before each that a spreadsheet would run."""
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:  # lists, from a Parquet file
        codes, distinct = pd.factorize(cells.map(str, na_action="ignore"))
    values = pd.Series(distinct).astype(str).str.replace(_SPLIT_OFF_FORMULA, r"\1'\2", regex=True)
    risky = values.str.lstrip().str.startswith(_FORMULA_START) & ~values.str.fullmatch(_HARMLESS)
    return np.array([*values.mask(risky, "'" + values), ""], dtype=object)[codes].tolist()  # a gap's code is -1


def csv_text(cells: pd.DataFrame, probabilities: pd.DataFrame, separator: str = ",") -> str:
    """The cells as they are, and beside them the probabilities to six significant digits."""
    header = _as_text(pd.Series([*cells.columns, *probabilities.columns]))
    typed = [_as_text(column) for _, column in cells.items()]
    numbers = [map("{:.6g}".format, column.tolist()) for _, column in probabilities.items()]
    quoted = any(re.search(_NEEDS_QUOTES, ",".join(column)) for column in [header, *typed])
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
    )
    writer.writerow(header)
    writer.writerows(zip(*typed, *numbers, strict=True))
    return text.getvalue()


def write_csv(cells: pd.DataFrame, probabilities: pd.DataFrame, path: str | PathLike[str]) -> None:
    separator = _OUTPUT_SEPARATORS.get(Path(path).suffix.lower())
    if separator is None:
        raise FormatError("cases are written as .csv or .tsv", path)
    text = csv_text(cells, probabilities, separator)
    write_atomically(path, text if text.isascii() else f"\ufeff{text}")  # without the mark, Excel misreads UTF-8
