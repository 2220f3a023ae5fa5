"""The cells of an Excel worksheet as its user sees them, through openpyxl."""

import io
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.worksheet import Worksheet

from bayeswork.core.errors import BayesworkError, FormatError, TooLargeError
from bayeswork.core.labels import Labels
from bayeswork.tables.layout import SAMPLE_ROWS, Grid, header_position

_MOST_BYTES = 2_000_000_000
_MERGED = re.compile(rb"<(\w+:)?mergeCell\b")
_FORMULA = re.compile(rb"<(\w+:)?f[ >]")


def read_workbook_grid(path: Path, sheet: str | None, header: int | None, headed: bool) -> Grid:
    content = path.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):
            return _grid(path, content, sheet, header, headed)
    except BayesworkError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise FormatError(f"this is not a readable Excel workbook ({error})", path) from None


def _grid(path: Path, content: bytes, sheet: str | None, header: int | None, headed: bool) -> Grid:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
        raise TooLargeError(f"{path} unpacks to over {_MOST_BYTES / 1e9:g} GB; save it as CSV")
    # Only openpyxl's slow mode tells of merged cells, and only a second reading of formulas.
    has_merges = _holds(archive, _MERGED)
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=not has_merges, data_only=True)
    if sheet is None:
        sheet = next(page.title for page in book.worksheets if page.sheet_state == "visible")
    page = book[Labels(book.sheetnames, f"a sheet of {path}").match(sheet)]
    values = pd.read_excel(book, page.title, engine="openpyxl", header=None, dtype=object, keep_default_na=False)
    if _holds(archive, _FORMULA):
        _check_formulas(path, content, page.title)
    cells = values.map(_as_text).to_numpy(dtype=object, copy=True)
    start = header_position(cells[:SAMPLE_ROWS].tolist(), path, header, headed)
    if has_merges:
        _fill_merged(cells, page, start)
    table = pd.DataFrame(cells[start:], range(start + 1, len(cells) + 1), dtype=str)
    return Grid(table, cells[start - 1].tolist() if start else [])


def _as_text(cell: object) -> str:
    """A cell as a text file would have it, and so with no NUL."""
    return "" if pd.isna(cell) else unescape(str(cell)).replace("\0", "")


def _holds(archive: zipfile.ZipFile, pattern: re.Pattern[bytes]) -> bool:
    return any(pattern.search(archive.read(name)) for name in archive.namelist() if "worksheets/" in name)


def _check_formulas(path: Path, content: bytes, sheet: str) -> None:
    """A program that writes formulas leaves their values for a spreadsheet to work out."""
    typed, saved = (
        openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)[sheet]
        for data_only in (False, True)
    )
    typed.reset_dimensions()
    saved.reset_dimensions()
    for typed_row, saved_row in zip(typed.rows, saved.rows, strict=True):
        for formula, result in zip(typed_row, saved_row, strict=True):
            if formula.data_type == "f" and result.value is None and result.data_type == "n":
                cause = f"the formula in cell {formula.coordinate} has no saved value"
                raise FormatError(f"{cause}; open the workbook in a spreadsheet and save it", path, formula.row)


def _fill_merged(cells: np.ndarray, page: Worksheet, start: int) -> None:
    """Give each cell of a merged range its value. A range as wide as the table is a note, and is left."""
    for merged in page.merged_cells.ranges:
        block = cells[merged.min_row - 1 : merged.max_row, merged.min_col - 1 : merged.max_col]
        is_note = block.shape[1] == cells.shape[1] > 2
        if block.size and merged.max_row > start and not is_note:
            block[:] = block[0, 0]
