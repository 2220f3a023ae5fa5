"""Reading an Excel worksheet with openpyxl, with merged cells filled in and formulas replaced by their values."""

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
from bayeswork.tables.layout import SAMPLE_ROWS, Grid, find_header

_MAX_UNZIPPED_BYTES = 2_000_000_000  # more admits larger workbooks, but lets a small archive exhaust memory
_MERGED = re.compile(rb"<(\w+:)?mergeCell\b")
_FORMULA = re.compile(rb"<(\w+:)?f[ >]")


def read_workbook_grid(path: Path, sheet: str | None, header: int | None, has_header: bool) -> Grid:
    """Read the cells of a sheet as text. The default is the first visible sheet."""
    content = path.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):
            return _parse_workbook(path, content, sheet, header, has_header)
    except BayesworkError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise FormatError(f"this is not a readable Excel workbook ({error})", path) from None


def _parse_workbook(path: Path, content: bytes, sheet: str | None, header: int | None, has_header: bool) -> Grid:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > _MAX_UNZIPPED_BYTES:
        raise TooLargeError(f"{path} unpacks to over {_MAX_UNZIPPED_BYTES / 1e9:g} GB; save it as CSV")
    # Merged cells need openpyxl's slow mode and formulas need a second pass, so first search the XML for them.
    has_merges = _search_worksheets(archive, _MERGED)
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=not has_merges, data_only=True)
    if sheet is None:
        sheet = next(worksheet.title for worksheet in book.worksheets if worksheet.sheet_state == "visible")
    worksheet = book[Labels(book.sheetnames, f"a sheet of {path}").match(sheet)]
    values = pd.read_excel(book, worksheet.title, engine="openpyxl", header=None, dtype=object, keep_default_na=False)
    if _search_worksheets(archive, _FORMULA):
        _check_formulas(path, content, worksheet.title)
    cells = values.map(_format_cell).to_numpy(dtype=object, copy=True)
    start = find_header(cells[:SAMPLE_ROWS].tolist(), path, header, has_header)
    if has_merges:
        _fill_merged(cells, worksheet, start)
    frame = pd.DataFrame(cells[start:], range(start + 1, len(cells) + 1), dtype=str)
    return Grid(frame, cells[start - 1].tolist() if start else [])


def _format_cell(cell: object) -> str:
    """Return the cell as a CSV file would hold it, and so without NUL characters."""
    return "" if pd.isna(cell) else unescape(str(cell)).replace("\0", "")


def _search_worksheets(archive: zipfile.ZipFile, pattern: re.Pattern[bytes]) -> bool:
    return any(pattern.search(archive.read(name)) for name in archive.namelist() if "worksheets/" in name)


def _check_formulas(path: Path, content: bytes, sheet: str) -> None:
    """Reject a formula with no cached value, as in a workbook that a script wrote and no spreadsheet has saved."""
    formulas, results = (
        openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)[sheet]
        for data_only in (False, True)
    )
    formulas.reset_dimensions()
    results.reset_dimensions()
    for formula_row, result_row in zip(formulas.rows, results.rows, strict=True):
        for formula, result in zip(formula_row, result_row, strict=True):
            if formula.data_type == "f" and result.value is None and result.data_type == "n":
                cause = f"the formula in cell {formula.coordinate} has no saved value"
                raise FormatError(f"{cause}; open the workbook in a spreadsheet and save it", path, formula.row)


def _fill_merged(cells: np.ndarray, worksheet: Worksheet, start: int) -> None:
    """Copy a merged range's value to all its cells, unless it spans every column and so is a note."""
    for merged in worksheet.merged_cells.ranges:
        block = cells[merged.min_row - 1 : merged.max_row, merged.min_col - 1 : merged.max_col]
        is_note = block.shape[1] == cells.shape[1] > 2
        if block.size and merged.max_row > start and not is_note:
            block[:] = block[0, 0]
