"""A file's cells as text, and where the table starts among them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bayeswork.model.errors import FormatError

SAMPLE_ROWS = 200


class Grid(NamedTuple):
    """The rows of a text file or a worksheet, from the table's first on."""

    cells: pd.DataFrame  # text, by the row numbers that a spreadsheet shows
    above: list[str]  # the row before the first
    separator: str | None = None  # None in a workbook
    has_line_breaks: bool = False  # inside quoted cells
    blank: Sequence[str] = ()  # what the file's form shows to stand for a blank


def filled_positions(row: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def header_position(rows: Sequence[Sequence[str]], path: Path, header: int | None, headed: bool) -> int:
    """The first row that reaches as far right as most rows do. A title or a note above it falls short.

    In a file that is not `headed`, a row that falls short may be a case with blanks, unless it has no separator.
    """
    if header is not None:
        if header > len(rows) or not filled_positions(rows[header - 1]):
            raise FormatError(f"there is no header here; it must be among the first {SAMPLE_ROWS} rows", path, header)
        return header - 1
    ends = {position: filled[-1] for position, filled in enumerate(map(filled_positions, rows)) if filled}
    if not ends:
        raise FormatError("there is no table here", path)
    usual_end = sorted(ends.values())[len(ends) // 2]
    if not headed:
        return next(position for position in ends if len(rows[position]) > 1 or usual_end < 2)
    return next(position for position, end in ends.items() if end >= usual_end)
