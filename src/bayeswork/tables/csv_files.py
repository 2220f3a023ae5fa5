"""Reading and writing CSV and TSV files.

CleverCSV detects the separator, and pandas parses the cells. Output is escaped against formula injection.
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
from bayeswork.tables.layout import SAMPLE_ROWS, Grid, find_filled_cells, find_header

# A larger sample detects the separator more reliably, but more slowly.
_MAX_SNIFFED_LINES = 50
_MAX_SNIFFED_CHARACTERS = 100_000

_SEPARATORS = ["\t", ";", "|", ","]
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_HEADER = re.compile(r'"[^"\n]*"( "[^"\n]*")+\n')  # as R's write.table writes it
_BARE_WORD = re.compile(r"\b(?!(NA|NaN|Inf|TRUE|FALSE)\b)[^\W\d]")

_OUTPUT_SEPARATORS = {".csv": ",", ".tsv": "\t", "": ","}
_FORMULA_START = ("=", "+", "-", "@")
_SIGN_OR_NUMBER = r"[-+]+|[-+][0-9.,' ]+(?:[eE][-+]?[0-9]+)?%?"
# In a locale whose list separator is the semicolon, a spreadsheet splits a comma file there, even inside quotes.
_EMBEDDED_FORMULA = r'([;\t\r\n]"*)([=@]|[-+][^0-9 ])'
_NEEDS_QUOTES = r"\r|; +[-+=@]"


def read_csv_grid(path: Path, encoding: str, separator: str | None, header: int | None, n_names: int) -> Grid:
    """Read a delimited file's cells as text. `n_names` is the number of column names that the user gave, or 0."""
    text = _read_text(path, encoding)
    head = "\n".join(text[:_MAX_SNIFFED_CHARACTERS].split("\n")[:_MAX_SNIFFED_LINES])
    separator = _detect_separator(head, n_names) if separator is None else separator.replace("\\t", "\t")
    if len(separator) != 1 or separator in '"\r\n':
        raise FormatError(f"The separator must be one character, such as ; or \\t, not {separator!r}")
    try:
        sample = list(islice(_iter_records(text, separator), SAMPLE_ROWS))
        start = find_header(sample, path, header, has_header=not n_names)
        cells = _read_cells(path, text, separator, sample[start:], start)
    except (csv.Error, pd.errors.ParserError) as error:
        cause = f"a quotation mark is not closed, or a cell is too long ({str(error).strip()})"
        raise FormatError(cause, path) from None
    has_line_breaks = '"' in text and text.count("\n") > cells.index[-1]
    # R quotes every string, so an unquoted NA in its files is always a missing value.
    quotes_words = text.startswith('"') and not _BARE_WORD.search(_QUOTED.sub("", head))
    na_markers = ["NA"] if quotes_words and '"NA"' not in text else []
    return Grid(cells, sample[start - 1] if start else [], separator, has_line_breaks, na_markers)


def _read_text(path: Path, encoding: str) -> str:
    error = FormatError(f"this is not {encoding} text; give the encoding option, such as cp1252, utf-16 or gbk", path)
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise FormatError(f"{encoding!r} is not an encoding") from None
    except UnicodeError:
        raise error from None
    if "\0" in text:
        raise error
    return text


def _detect_separator(sample: str, n_names: int) -> str:
    candidates = [separator for separator in _SEPARATORS if separator in sample]
    # Spaces also occur within cells, so a space is the separator only if there must be several columns.
    if _SPACED_HEADER.match(sample) or (n_names > 1 and not candidates):
        return " "
    if candidates in ([], [","]):
        return ","
    import clevercsv  # slow to load, and most files do not need it

    with suppress(clevercsv.Error):
        dialect = clevercsv.Detector().detect(sample, candidates)
        if dialect is not None and dialect.delimiter in candidates:
            return dialect.delimiter
    return ","


def _iter_records(text: str, separator: str) -> Iterator[list[str]]:
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _read_cells(path: Path, text: str, separator: str, first_rows: list[list[str]], start: int) -> pd.DataFrame:
    """Return the rows from the header down, by row number. Empty lines are skipped unless there is one column."""
    header, width = first_rows[0], max(map(len, first_rows))
    if len(header) == width:
        with suppress(pd.errors.ParserError):
            cells = _parse_with_pandas(text, separator, start, width)
            # pandas pads short rows silently, so an empty last cell calls for a check of the rows' lengths.
            if (cells[width - 1] != "").all():
                return cells
    lengths = np.fromiter(_iter_row_lengths(path, text, separator, header, start), int)
    cells = _parse_with_pandas(text, separator, start, lengths.max())
    if len(header) == 1:
        return cells.iloc[: np.flatnonzero(lengths)[-1] + 1]
    return cells[lengths[: len(cells)] > min(1, find_filled_cells(header)[-1])]


def _parse_with_pandas(text: str, separator: str, start: int, width: int) -> pd.DataFrame:
    options = {"skipinitialspace": True, "skip_blank_lines": False, "na_filter": False, "low_memory": False}
    read = partial(pd.read_csv, sep=separator, names=range(width), skiprows=start, **options)
    # With dtype=str pandas is much slower, and the header usually makes it infer text anyway.
    cells = read(io.BytesIO(text.encode()))
    if not all(isinstance(column.iloc[0], str) for _, column in cells.items()):
        cells = read(io.BytesIO(text.encode()), dtype=str)
    return cells.set_axis(range(start + 1, start + 1 + len(cells)))


def _iter_row_lengths(path: Path, text: str, separator: str, header: list[str], start: int) -> Iterator[int]:
    """Yield the number of cells in each row, and reject a row that does not fit the header."""
    n_named = find_filled_cells(header)[-1] + 1
    for line, row in enumerate(islice(_iter_records(text, separator), start, None), start + 1):
        filled = [] if len(row) == len(header) else find_filled_cells(row)
        if filled and (len(row) < n_named or filled[-1] >= len(header)):
            cause = f"this row has {len(row)} cells, but line {start + 1} has {n_named}"
            raise FormatError(cause, path, line)
        yield len(row)


def _escape_formulas(cells: pd.Series) -> list[str]:
    """Return the cells as text, with an apostrophe before any that a spreadsheet would evaluate."""
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:  # lists, from a Parquet file
        codes, distinct = pd.factorize(cells.map(str, na_action="ignore"))
    values = pd.Series(distinct).astype(str).str.replace(_EMBEDDED_FORMULA, r"\1'\2", regex=True)
    risky = values.str.lstrip().str.startswith(_FORMULA_START) & ~values.str.fullmatch(_SIGN_OR_NUMBER)
    return np.array([*values.mask(risky, "'" + values), ""], dtype=object)[codes].tolist()  # NA has the code -1


def format_csv(cells: pd.DataFrame, probabilities: pd.DataFrame, separator: str = ",") -> str:
    """Return CSV text of the cells, followed in each row by the probabilities to six significant digits."""
    header = _escape_formulas(pd.Series([*cells.columns, *probabilities.columns]))
    texts = [_escape_formulas(column) for _, column in cells.items()]
    numbers = [map("{:.6g}".format, column.tolist()) for _, column in probabilities.items()]
    quote_all = any(re.search(_NEEDS_QUOTES, ",".join(column)) for column in [header, *texts])
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    )
    writer.writerow(header)
    writer.writerows(zip(*texts, *numbers, strict=True))
    return text.getvalue()


def write_csv(cells: pd.DataFrame, probabilities: pd.DataFrame, path: str | PathLike[str]) -> None:
    separator = _OUTPUT_SEPARATORS.get(Path(path).suffix.lower())
    if separator is None:
        raise FormatError("cases are written as .csv or .tsv", path)
    text = format_csv(cells, probabilities, separator)
    write_atomically(path, text if text.isascii() else f"\ufeff{text}")  # without a BOM, Excel misreads UTF-8
