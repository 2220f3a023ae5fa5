"""Tables of cases in CSV, TSV and Excel files, as people save them."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.io.tables import doubts
from bayeswork.io.tables.numerals import with_numbers
from bayeswork.model.errors import FormatError, TooLargeError, UnknownNameError, check_count
from bayeswork.model.labels import Labels, Names, any_read_alike

# The comma comes last, as it loses a tie: it may be marking decimals.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
_MOST_EXCEL_BYTES = 2_000_000_000


class Sheet(NamedTuple):
    """A file's cells as they were typed, under its header. The index is the row number that a spreadsheet shows."""

    path: str | PathLike[str]
    cells: pd.DataFrame
    separator: str | None
    trusted: bool

    def typed(
        self,
        decimal: str | None = None,
        blank: Collection[str] = (),
        text: Collection[str] = (),
        numeric: Collection[str] = (),
    ) -> pd.DataFrame:
        """The cells with numbers as numbers, except in the `text` columns."""
        if decimal not in (None, ".", ","):
            raise FormatError(f"The decimal mark must be . or , and not {decimal!r}")
        cells = self.cells.mask(self.cells.isin([blank] if isinstance(blank, str) else blank)) if blank else self.cells
        table = with_numbers(cells, self.path, decimal, self.separator, text, numeric)
        if not self.trusted:
            doubts.check_last_row(table, self.path)
        return table

    def codes_among(self, names: Iterable[str]) -> list[str]:
        """Those of the named columns in which numbers would merge, as the versions 3.1 and 3.10 would."""
        named = Names(names, "a column")
        columns = [name for name in self.cells.columns if named.find(name) is not None]
        return [name for name in columns if any_read_alike(self.cells[name].dropna().unique())]


def read_table(
    path: str | PathLike[str],
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    blank: Collection[str] = (),
    header: int | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV or Excel file. An empty cell is blank, as is any text in `blank`; "None" and "NA" are words.

    `header` is the header's row, from 1. With it, every row below is taken as a case, however it looks.
    """
    return read_sheet(path, encoding, separator, sheet, header).typed(decimal, blank).reset_index(drop=True)


def read_sheet(
    path: str | PathLike[str], encoding: str, separator: str | None, sheet: str | None, header: int | None
) -> Sheet:
    """Read a file's cells as text, without its title, empty rows and columns, or spaces around cells."""
    trusted = header is not None
    if trusted:
        check_count(header, "The header's row")
    if Path(path).suffix.lower() in (".xls", ".ods", ".numbers", ".parquet", ".gz", ".zip"):
        raise FormatError("this kind of file cannot be read as a table; save it as .xlsx or CSV", path)
    if Path(path).suffix.lower() in (".xlsx", ".xlsm"):
        grid, separator = _excel_grid(path, sheet), None
        grid = grid.iloc[_header_position(grid.head(_SAMPLE_ROWS).to_numpy().tolist(), path, header) :]
    else:
        text = _decoded(path, encoding)
        separator = _likeliest_separator(text) if separator is None else separator.replace("\\t", "\t")
        grid = _text_grid(path, text, separator, header)
        if not trusted and '"' in text and text.count("\n") > grid.index[-1]:
            doubts.check_quotes(grid, separator, path)
    return Sheet(path, _under_header(path, grid, trusted), separator, trusted)


def _excel_grid(path: str | PathLike[str], sheet: str | None) -> pd.DataFrame:
    content = io.BytesIO(Path(path).read_bytes())
    try:
        if sum(member.file_size for member in zipfile.ZipFile(content).infolist()) > _MOST_EXCEL_BYTES:
            raise TooLargeError(f"{path} unpacks to over {_MOST_EXCEL_BYTES / 1e9:g} GB; save it as CSV")
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(content, engine="openpyxl") as book:
            name = 0 if sheet is None else Labels(book.sheet_names, f"a sheet of {path}").match(sheet)
            grid = book.parse(name, header=None, dtype=object, keep_default_na=False)
    except (TooLargeError, UnknownNameError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise FormatError(f"this is not a readable Excel workbook ({error})", path) from None
    return grid.map(lambda cell: "" if pd.isna(cell) else str(cell)).set_axis(grid.index + 1)


def _decoded(path: str | PathLike[str], encoding: str) -> str:
    try:
        text = Path(path).read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise FormatError(f"{encoding!r} is not an encoding") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise FormatError(f"this is not {encoding} text; give the encoding option, such as cp1252, utf-16 or gbk", path)
    return text


def _records(text: str, separator: str) -> Iterator[list[str]]:
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _likeliest_separator(text: str) -> str:
    """The separator that gives the most rows the same number of cells, two or more."""
    agreeing = {",": 0}
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            widths = Counter(len(row) for row in islice(_records(text, separator), _SAMPLE_ROWS) if _filled(row))
            width, n_rows = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
            agreeing[separator] = n_rows if width > 1 else 0
    return max(_SEPARATORS, key=lambda separator: agreeing.get(separator, 0)) if any(agreeing.values()) else ","


def _filled(row: list[str]) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def _header_position(rows: list[list[str]], path: str | PathLike[str], header: int | None) -> int:
    """The first row that reaches as far right as most rows do. A title or a note above it falls short."""
    if header is not None:
        if header > len(rows) or not _filled(rows[header - 1]):
            raise FormatError(f"there is no header here; it must be among the first {_SAMPLE_ROWS} rows", path, header)
        return header - 1
    ends = sorted(filled[-1] for filled in map(_filled, rows) if filled)
    if not ends:
        raise FormatError("there is no table here", path)
    usual_end = ends[len(ends) // 2]
    return next(position for position, row in enumerate(rows) if max(_filled(row), default=-1) >= usual_end)


def _text_grid(path: str | PathLike[str], text: str, separator: str, header: int | None) -> pd.DataFrame:
    """The rows from the header on."""
    if len(separator) != 1 or separator in '"\r\n':
        raise FormatError(f"The separator must be one character, such as ; or \\t, not {separator!r}")
    try:
        sample = list(islice(_records(text, separator), _SAMPLE_ROWS))
        start = _header_position(sample, path, header)
        if start and header is None:
            doubts.check_row_above(sample[start - 1], sample[start], path, start)
        width = max(map(len, sample[start:]))
        with suppress(pd.errors.ParserError):
            grid = _parsed(text, separator, start, width)
            # pandas pads a short row without a word, so an empty last cell has to be looked into.
            if len(sample[start]) == width and (grid[width - 1] != "").all():
                return grid
        return _parsed(text, separator, start, _checked_width(path, text, separator, start))
    except (csv.Error, pd.errors.ParserError) as error:
        raise FormatError(
            f"a quotation mark is not closed, or a cell is too long ({str(error).strip()})", path
        ) from None


def _parsed(text: str, separator: str, start: int, width: int) -> pd.DataFrame:
    options = {"skipinitialspace": True, "skip_blank_lines": False, "na_filter": False, "low_memory": False}
    read = partial(pd.read_csv, sep=separator, names=range(width), skiprows=start, **options)
    # Asking for text takes pandas three times as long as finding that a column, with its name on top, is text.
    grid = read(io.BytesIO(text.encode()))
    if not all(isinstance(column.iloc[0], str) for _, column in grid.items()):
        grid = read(io.BytesIO(text.encode()), dtype=str)
    return grid.set_axis(range(start + 1, start + 1 + len(grid)))


def _checked_width(path: str | PathLike[str], text: str, separator: str, start: int) -> int:
    """The most cells in a row, once each row is known to fit the header."""
    header, *_ = islice(_records(text, separator), start, start + 1)
    width, needed = len(header), _filled(header)[-1] + 1
    for number, row in enumerate(islice(_records(text, separator), start, None), start + 1):
        if len(row) != len(header) and (filled := _filled(row)) and (len(row) < needed or filled[-1] >= len(header)):
            raise FormatError(
                f"this row has {len(row)} cells, but the header in line {start + 1} has {needed}", path, number
            )
        width = max(width, len(row))
    return width


def _under_header(path: str | PathLike[str], grid: pd.DataFrame, trusted: bool) -> pd.DataFrame:
    line, stripped = int(grid.index[0]), [column.str.strip() for _, column in grid.items()]
    used = [(column.array, filled) for column in stripped if (filled := (column != "").to_numpy()).any()]
    names = [cells[0] for cells, _ in used]
    repeats = np.array([np.asarray(cells == name, dtype=bool) for name, (cells, _) in zip(names, used, strict=True)])
    rows = np.any([filled for _, filled in used], axis=0)
    headers = np.logical_and.reduce(repeats)
    if not trusted and len(names) > 1 and headers[1:].any():
        doubts.check_repeats([cells for cells, _ in used], headers, grid.index, path)
        rows &= ~headers
    rows[0] = False
    if not rows.any():
        raise FormatError("there are no rows under the header", path, line)
    if not trusted:
        doubts.check_header(names, (repeats & rows).any(axis=1), path, line)
    _check_names(names, path, line)
    rows = slice(1, None) if rows[1:].all() else rows
    columns = [cells[rows] if filled.all() else pd.Series(cells).where(filled).array[rows] for cells, filled in used]
    table = pd.DataFrame(dict(zip(names, columns, strict=True)), grid.index[rows], copy=False)
    if not trusted:
        doubts.check_first_rows(table.head(_SAMPLE_ROWS), path)
    if not names[0] and table[""].is_unique:
        return table.drop(columns="")  # the row labels that pandas and R write
    return table.rename(columns={"": "unnamed"})


def _check_names(names: list[str], path: str | PathLike[str], line: int) -> None:
    if "" in names[1:]:
        raise FormatError(f"column {names.index('', 1) + 1} has cells but no name in the header", path, line)
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise FormatError(f"{times} columns are named {name}", path, line)
