"""Locating the header row of a CSV file or worksheet, and heuristic checks of its layout.

The checks look for titles, units, totals, notes and stray quotation marks, any of which would be read as wrong cases.
Each raises an error that names the line. They are all skipped when the user gives the header's row.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import FormatError
from bayeswork.tables.column_types import is_number, is_number_or_na
from bayeswork.tables.columns import NA_MARKERS

SAMPLE_ROWS = 200  # rows inspected at the top of a file; more gives firmer evidence, but slows every read
_MAX_TITLE_ROWS = 5  # rows searched for a second header; more catches longer titles, but suspects more real cases
_MIN_ROWS_TO_JUDGE = 8  # rows needed to tell whether values recur; fewer gives false alarms, more skips short files
_MAX_SINGLETON_SHARE = 0.05  # of a column's cells, if its values recur; more catches more headers, some falsely

_YEAR = re.compile(r"(19|20)\d\d")
_DASH = re.compile(r"[-–—]+")
_TOTAL = re.compile("(grand )?totals?:?|sum|all|合计|总计", re.IGNORECASE)
_MEAN = re.compile("average|mean", re.IGNORECASE)
_NOTE = re.compile(r"[*#†©]\D.*|.*[:：]\D.*|(\S+\s+){4}.*", re.DOTALL)  # a footnote mark, a colon or five words


class Grid(NamedTuple):
    """The cells of a text file or worksheet as text, from the header row down."""

    cells: pd.DataFrame  # indexed by the row numbers that a spreadsheet shows
    row_above: list[str]
    separator: str | None = None  # None in a workbook
    has_line_breaks: bool = False  # inside quoted cells
    na_markers: Sequence[str] = ()  # those that the file's quoting implies


def find_filled_cells(row: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def find_header(rows: Sequence[Sequence[str]], path: Path, header: int | None, has_header: bool) -> int:
    """Return the index of the first row that reaches as far right as the median row. A title above it is shorter.

    In a file with no header, a short row may be a case with missing values. It is skipped only if it has no separator.
    """
    if header is not None:
        if header > len(rows) or not find_filled_cells(rows[header - 1]):
            raise FormatError(f"there is no header here; it must be among the first {SAMPLE_ROWS} rows", path, header)
        return header - 1
    ends = {position: filled[-1] for position, filled in enumerate(map(find_filled_cells, rows)) if filled}
    if not ends:
        raise FormatError("there is no table here", path)
    median_end = sorted(ends.values())[len(ends) // 2]
    if not has_header:
        return next(position for position in ends if len(rows[position]) > 1 or median_end < 2)
    return next(position for position, end in ends.items() if end >= median_end)


def _make_layout_error(cause: str, path: Path, line: int) -> FormatError:
    advice = "If the file is right as it is, give its header's row with the header option"
    return FormatError(f"{cause}. {advice}", path, int(line))


def _is_numeric(cells: pd.Series) -> bool:
    sample = {cell for cell in cells.array[:SAMPLE_ROWS].to_numpy(dtype=object) if isinstance(cell, str)}
    return all(map(is_number_or_na, sample)) and any(map(is_number, sample))


def _has_word_over_numbers(body: pd.DataFrame) -> bool:
    """Return whether a word heads a numeric column, which shows that the header row is not a case."""
    return any(_is_numeric(cells) and not is_number_or_na(name) for name, cells in body.items())


def _are_column_numbers(numbers: list[str]) -> bool:
    """Return whether the numbers in a header are years, or an arithmetic progression such as 400, 410, 420."""
    if all(map(_YEAR.fullmatch, numbers)) or numbers in (["0", "1"], ["1", "2"]):
        return True
    if len(numbers) < 3 or not all(map(str.isdecimal, numbers)):
        return False
    steps = np.diff([float(number) for number in numbers])
    return bool(steps[0] > 0 and (steps == steps[0]).all())


def _is_header_like_data(body: pd.DataFrame, recurring: set[str]) -> bool:
    """Return whether most names are numbers or recur in their column, or a number heads every numeric column."""
    names = [name for name in body.columns if name]
    if names == [str(number) for number in range(len(names))]:  # pandas' default column names
        return False
    numbers = [name for name in names if is_number(name)]
    if len(numbers) < len(names) and _are_column_numbers(numbers) and recurring.issubset(numbers):
        return 2 * len(recurring) > body.shape[1]
    numeric_columns = [name for name, cells in body.items() if _is_numeric(cells)]
    if numeric_columns and all(map(is_number_or_na, numeric_columns)):
        return True
    return 2 * len(recurring.union(numbers)) > body.shape[1]


def check_header(body: pd.DataFrame, row_above: Sequence[str], path: Path, line: int) -> None:
    """Reject a header that looks like data. The true one may be `row_above`, which was skipped as a title."""
    recurring = {name for name, cells in body.items() if (cells.array == name).any()}
    like_data = _is_header_like_data(body, recurring)
    n_above = len(find_filled_cells(row_above))
    if n_above == body.shape[1] - 1 > 0:  # R writes no name above its row labels
        too_short_to_tell = n_above > 1 and len(body) < _MIN_ROWS_TO_JUDGE
        if like_data or ((recurring or too_short_to_tell) and not _has_word_over_numbers(body)):
            raise _make_layout_error("this header lacks a name for one of the columns; add one", path, line - 1)
    if like_data:
        cause = "this row looks like data; the table needs a header row that names each column, or the names option"
        raise _make_layout_error(cause, path, line)


def drop_repeated_headers(body: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Drop the copies of the header in concatenated files. Without a numeric column they may be cases, so raise."""
    repeats = np.full(len(body), body.shape[1] > 1)
    for name, cells in body.items():
        if repeats.any():
            repeats &= (cells == name if name else cells.isna()).to_numpy()
    if not repeats.any():
        return body
    rows = body[~repeats]
    if not _has_word_over_numbers(rows):
        cause = "this row repeats the header; remove it or, if the file has no header, use the names option"
        raise _make_layout_error(cause, path, body.index[repeats.argmax()])
    return rows


def _mark_singletons(cells: list[object]) -> list[bool]:
    """Return a mask of the cells that are words and occur only once."""
    counts = Counter(cells)
    return [counts[cell] == 1 and isinstance(cell, str) and not is_number_or_na(cell) for cell in cells]


def check_second_header(cells: pd.DataFrame, path: Path, header_line: int) -> None:
    """Reject an early row of words that never recur, above values that do. It is the true header, or gives units."""
    sample = cells.head(SAMPLE_ROWS)
    singletons = np.column_stack([_mark_singletons(column) for column in sample.to_numpy(dtype=object).T.tolist()])
    width = sample.shape[1]
    for row in np.flatnonzero(singletons[: _MAX_TITLE_ROWS if width > 1 else 1].all(axis=1)):
        after_gap = row == 0 and sample.index[0] > header_line + 1  # an empty line often follows a title
        like_title = after_gap or (width == 1 and (" " in sample.columns[0] or _is_numeric(sample.iloc[1:, 0])))
        if len(sample) - row <= (2 if like_title else _MIN_ROWS_TO_JUDGE):
            continue
        n_regular = np.count_nonzero(singletons[row + 1 :].mean(axis=0) < _MAX_SINGLETON_SHARE)
        if n_regular >= max(min(2, width), width / 2) and sample[row + 1 :].nunique().max() > 1:
            cause = "this row looks like a second header; remove the title above it, or else this row"
            raise _make_layout_error(cause, path, sample.index[row])


def check_units(cells: pd.DataFrame, path: Path) -> None:
    """Reject a first row of units, which holds only dashes and words above numeric columns."""
    if cells.shape[1] < 2 or len(cells) < 3:
        return
    first, below = cells.iloc[0].dropna(), cells.iloc[1:SAMPLE_ROWS]
    if any(map(is_number, first)):
        return
    numeric_columns = [name for name in first.index if _is_numeric(below[name])]

    def is_unit(name: str) -> bool:
        cell = first[name]
        if (below[name] == cell).any() or cell.casefold() in (*NA_MARKERS, "?"):
            return False
        return name in numeric_columns or bool(_DASH.fullmatch(cell))

    if (numeric_columns or len(first) > 1) and all(map(is_unit, first.index)):
        raise _make_layout_error("this row looks like a second header, of units; remove it", path, cells.index[0])


def check_quotes(grid: Grid, path: Path) -> None:
    """Reject a cell that contains whole rows, as happens when a stray quotation mark opens it."""
    n_separators = grid.cells.shape[1] - 1
    if not (grid.separator and grid.has_line_breaks and n_separators):
        return
    for _, cells in grid.cells.items():
        for line, cell in cells[cells.str.contains("\n", regex=False)].items():
            swallowed, min_lines = cell.split("\n")[1:], 1
            if grid.separator == ",":  # prose has commas too, so it takes several whole lines to tell
                swallowed, min_lines = swallowed[:-1], 3
            counts = [text.count(grid.separator) for text in swallowed if text]
            if len(counts) >= min_lines and set(counts[:-1] or counts) == {n_separators}:
                cause = "a quotation mark opens here and swallows the rows below; remove it"
                raise _make_layout_error(cause, path, line)


def check_last_row(frame: pd.DataFrame, path: Path) -> None:
    """Reject a last row that holds totals, means or a footnote."""
    if len(frame) < 3:
        return
    last, above = frame.iloc[-1], frame.iloc[:-1]
    label = last.iloc[0]
    if pd.notna(label) and above.iloc[:, 0].isin([label]).any():
        return
    numbers = above.select_dtypes("number").astype(float)

    def compare_with_last(summaries: pd.Series) -> list[bool]:
        return [math.isclose(n, last[name], rel_tol=1e-3) for name, n in summaries.items() if pd.notna(last[name])]

    sums = numbers.sum()
    has_sum = any(compare_with_last(sums[sums > 3 * numbers.max().abs()]))  # a small sum may match by chance
    if (
        (_TOTAL.fullmatch(str(label)) and (last.hasnans or not numbers.empty))
        or (_MEAN.fullmatch(str(label)) and last.hasnans and any(compare_with_last(numbers.mean())))
        or (has_sum and (pd.isna(label) or all(compare_with_last(sums))))
    ):
        raise _make_layout_error("this row sums up the others and is no case; remove it", path, frame.index[-1])
    if len(last) > 1 and last.count() == 1 and _NOTE.fullmatch(str(label)) and above.iloc[:, 1:].count(axis=1).all():
        raise _make_layout_error("this row looks like a note, not a case; remove it", path, frame.index[-1])
