"""Reading an Excel worksheet with openpyxl, with merged cells filled in and formulas replaced by their values."""

import io
import re
import warnings
import zipfile
from bisect import bisect_left
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell.cell import ERROR_CODES
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from bayeswork.core.errors import BayesworkError, FormatError, TooLargeError
from bayeswork.core.labels import Labels, format_list
from bayeswork.tables.layout import MAX_TABLE_BYTES, SAMPLE_ROWS, Grid, check_padding, find_header

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+[0-9]+:[A-Z]+[0-9]+)""")
_POINT_GROUPED = re.compile(r"[-+−]?[0-9]{1,3}\.[0-9]{3}")
_FORMULA = re.compile(rb"<(\w+:)?f[ >]")


def read_workbook_grid(path: Path, sheet: str | None, header: int | None, n_names: int, literally: bool) -> Grid:
    """Read a sheet's cells as text, by default the first visible one's. The user gave `n_names` column names."""
    content = path.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):
            return _parse_workbook(path, content, sheet, header, n_names, literally)
    except BayesworkError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise FormatError(f"this is not a readable Excel workbook ({error})", path) from None


def _parse_workbook(
    path: Path, content: bytes, sheet: str | None, header: int | None, n_names: int, literally: bool
) -> Grid:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
        raise TooLargeError(f"{path} unpacks to over {MAX_TABLE_BYTES / 1e9:g} GB; save it as CSV")
    reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True)
    reader.read()
    visible = [worksheet for worksheet in reader.wb.worksheets if worksheet.sheet_state == "visible"]
    worksheet = (
        visible[0] if sheet is None else reader.wb[Labels(reader.wb.sheetnames, f"a sheet of {path}").match(sheet)]
    )
    # openpyxl's quick mode reports neither merged cells nor formulas, so the sheet's XML is searched for them.
    xml = archive.read(
        next(part.target for entry, part in reader.parser.find_sheets() if entry.name == worksheet.title)
    )
    if _FORMULA.search(xml):
        _check_formulas(path, content, worksheet.title)
    worksheet.reset_dimensions()  # or every row is padded to the furthest cell that was ever touched
    values = {
        (row, column): value
        for row, row_values in enumerate(worksheet.values)
        for column, value in enumerate(row_values)
        if value is not None
    }
    cells, columns = _arrange_cells(values, n_names, path)
    wider = [other.title for other in visible[1:] if (other.max_column or 0) > 1]
    if sheet is None and len(columns) < 2 and wider and not literally:
        cause = f"the first sheet, {worksheet.title}, looks like a cover or notes"
        raise FormatError(f"{cause}; name it, or one of {format_list(wider)}, with the sheet option", path)
    start = find_header(cells[:SAMPLE_ROWS].tolist(), path, header, has_header=not n_names)
    for merged in _MERGED.findall(xml):
        _fill_merged(cells, columns, merged.decode(), start)
    frame = pd.DataFrame(cells[start:], range(start + 1, len(cells) + 1), dtype=str)
    texts = (value.strip() for value in values.values() if isinstance(value, str))
    row_above = cells[start - 1].tolist() if start else []
    return Grid(frame, row_above, numbers_as_text=set(filter(_POINT_GROUPED.fullmatch, texts)))


def _arrange_cells(values: dict[tuple[int, int], object], n_names: int, path: Path) -> tuple[np.ndarray, list[int]]:
    """Return the text of the columns that hold any, down to the last such row, and those columns' positions."""
    texts = {position: text for position, value in values.items() if (text := _format_cell(value)).strip()}
    row_numbers, column_numbers = np.array(list(texts), dtype=int).reshape(-1, 2).T
    columns = np.unique(column_numbers)
    if column_numbers.max(initial=-1) + 1 == n_names:  # an empty column has a name too
        columns = np.arange(n_names)
    shape = row_numbers.max(initial=-1) + 1, len(columns)
    check_padding(shape, len(texts), path)
    cells = np.full(shape, "", dtype=object)
    cells[row_numbers, np.searchsorted(columns, column_numbers)] = np.array(list(texts.values()), dtype=object)
    return cells, columns.tolist()


def _format_cell(cell: object) -> str:
    """Return the cell as a CSV file would hold it, and so without NUL characters. An error value is missing."""
    if isinstance(cell, str):
        return "" if cell in ERROR_CODES else unescape(cell).replace("\0", "")
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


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


def _fill_merged(cells: np.ndarray, columns: list[int], merged: str, start: int) -> None:
    """Copy the value of a merged range, such as A2:A5, to all its cells, unless it spans every column, as a note."""
    left, top, right, bottom = range_boundaries(merged)
    block = cells[top - 1 : bottom, bisect_left(columns, left - 1) : bisect_left(columns, right)]
    is_note = block.shape[1] == cells.shape[1] > 2
    if block.size and bottom > start and not is_note:
        block[:] = block[0, 0]
