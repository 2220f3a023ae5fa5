"""A file's cells as text, and where the table starts among them.

Signs that a table's rows are not what they seem. Each is refused, since reading on would give wrong cases.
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
from bayeswork.tables.column_types import fits_numbers, is_number
from bayeswork.tables.columns import NO_VALUE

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


_YEAR = re.compile(r"(19|20)\d\d")
_DASH = re.compile(r"[-–—]+")
_TOTAL = re.compile("(grand )?totals?:?|sum|all|合计|总计", re.IGNORECASE)
_MEAN = re.compile("average|mean", re.IGNORECASE)
_NOTE = re.compile(r"[*#†©]\D.*|.*[:：]\D.*|(\S+\s+){4}.*", re.DOTALL)
_MOST_TITLE_ROWS = 5
_FEWEST_ROWS_TO_JUDGE = 8


def _doubt(cause: str, path: Path, line: int) -> FormatError:
    advice = "If the file is right as it is, give its header's row with the header option"
    return FormatError(f"{cause}. {advice}", path, int(line))


def _holds_numbers(cells: pd.Series) -> bool:
    sample = {cell for cell in cells.array[:SAMPLE_ROWS].to_numpy(dtype=object) if isinstance(cell, str)}
    return all(map(fits_numbers, sample)) and any(map(is_number, sample))


def _names_numbers(body: pd.DataFrame) -> bool:
    """Whether a word heads a column of numbers, which shows that its row is no case."""
    return any(_holds_numbers(cells) and not fits_numbers(name) for name, cells in body.items())


def _are_numbered(numbers: list[str]) -> bool:
    """Whether numbers in a header name its columns, as years do, or 1, 2, 3, or 400, 410, 420."""
    if all(map(_YEAR.fullmatch, numbers)) or numbers in (["0", "1"], ["1", "2"]):
        return True
    if len(numbers) < 3 or not all(map(str.isdecimal, numbers)):
        return False
    steps = np.diff([float(number) for number in numbers])
    return bool(steps[0] > 0 and (steps == steps[0]).all())


def _looks_like_data(body: pd.DataFrame, recurring: set[str]) -> bool:
    """Whether most of the names are `recurring` below them, or every column of numbers has a number for a name."""
    names = [name for name in body.columns if name]
    if names == [str(number) for number in range(len(names))]:  # as pandas numbers them
        return False
    numbers = [name for name in names if is_number(name)]
    if len(numbers) < len(names) and _are_numbered(numbers) and recurring.issubset(numbers):
        return 2 * len(recurring) > body.shape[1]
    over_numbers = [name for name, cells in body.items() if _holds_numbers(cells)]
    if over_numbers and all(map(fits_numbers, over_numbers)):
        return True
    return 2 * len(recurring.union(numbers)) > body.shape[1]


def check_header(body: pd.DataFrame, above: Sequence[str], path: Path, line: int) -> None:
    """`above` is the row before the header, which was passed over as a title."""
    recurring = {name for name, cells in body.items() if (cells.array == name).any()}
    like_data = _looks_like_data(body, recurring)
    n_above = len(filled_positions(above))
    if n_above == body.shape[1] - 1 > 0:  # R leaves out the name of the row labels
        too_short_to_tell = n_above > 1 and len(body) < _FEWEST_ROWS_TO_JUDGE
        if like_data or ((recurring or too_short_to_tell) and not _names_numbers(body)):
            raise _doubt("this header lacks a name for one of the columns; add one", path, line - 1)
    if like_data:
        cause = "this row looks like data; the table needs a header row that names each column, or the names option"
        raise _doubt(cause, path, line)


def check_repeats(body: pd.DataFrame, repeats: np.ndarray, path: Path) -> None:
    """Files joined end to end repeat the header. Only a column of numbers shows that such a row is no case."""
    if not _names_numbers(body[~repeats]):
        cause = "this row repeats the header; remove it or, if the file has no header, use the names option"
        raise _doubt(cause, path, body.index[repeats.argmax()])


def _lone_words(cells: list[object]) -> list[bool]:
    lone = {
        cell
        for cell, times in Counter(cells).items()
        if times == 1 and isinstance(cell, str) and not fits_numbers(cell)
    }
    return [cell in lone for cell in cells]


def check_second_header(cells: pd.DataFrame, path: Path, header_line: int) -> None:
    """A row of words that never recur, above numbers and words that do, is the true header or a row of units."""
    sample = cells.head(SAMPLE_ROWS)
    odd = np.column_stack([_lone_words(column) for column in sample.to_numpy(dtype=object).T.tolist()])
    width = sample.shape[1]
    for row in np.flatnonzero(odd[: _MOST_TITLE_ROWS if width > 1 else 1].all(axis=1)):
        set_apart = row == 0 and sample.index[0] > header_line + 1  # as an empty line sets a title apart
        like_title = set_apart or (width == 1 and (" " in sample.columns[0] or _holds_numbers(sample.iloc[1:, 0])))
        if len(sample) - row <= (2 if like_title else _FEWEST_ROWS_TO_JUDGE):
            continue
        regular = np.count_nonzero(odd[row + 1 :].mean(axis=0) < 0.05)
        if regular >= max(min(2, width), width / 2) and sample[row + 1 :].nunique().max() > 1:
            cause = "this row looks like a second header; remove the title above it, or else this row"
            raise _doubt(cause, path, sample.index[row])


def check_units(cells: pd.DataFrame, path: Path) -> None:
    """A first row with no value in it, only words above numbers and dashes, gives the units."""
    if cells.shape[1] < 2 or len(cells) < 3:
        return
    first, below = cells.iloc[0].dropna(), cells.iloc[1:SAMPLE_ROWS]
    if any(map(is_number, first)):
        return
    over_numbers = [name for name in first.index if _holds_numbers(below[name])]

    def is_unit(name: str) -> bool:
        cell = first[name]
        if (below[name] == cell).any() or cell.casefold() in (*NO_VALUE, "?"):
            return False
        return name in over_numbers or bool(_DASH.fullmatch(cell))

    if (over_numbers or len(first) > 1) and all(map(is_unit, first.index)):
        raise _doubt("this row looks like a second header, of units; remove it", path, cells.index[0])


def check_quotes(grid: Grid, path: Path) -> None:
    """A lone quotation mark at the start of a cell joins the rows up to the next one into that cell."""
    n_separators = grid.cells.shape[1] - 1
    if not (grid.separator and grid.has_line_breaks and n_separators):
        return
    for _, cells in grid.cells.items():
        for line, cell in cells[cells.str.contains("\n", regex=False)].items():
            swallowed, fewest = cell.split("\n")[1:], 1
            if grid.separator == ",":  # prose has commas of its own, so it takes several whole lines to tell
                swallowed, fewest = swallowed[:-1], 3
            counts = [text.count(grid.separator) for text in swallowed if text]
            if len(counts) >= fewest and set(counts[:-1] or counts) == {n_separators}:
                raise _doubt("a quotation mark opens here and swallows the rows below; remove it", path, line)


def check_last_row(table: pd.DataFrame, path: Path) -> None:
    """Totals or a note under the table are no case."""
    if len(table) < 3:
        return
    last, above = table.iloc[-1], table.iloc[:-1]
    label = last.iloc[0]
    if pd.notna(label) and above.iloc[:, 0].isin([label]).any():
        return
    numbers = above.select_dtypes("number").astype(float)

    def equal(summaries: pd.Series) -> list[bool]:
        return [math.isclose(n, last[name], rel_tol=1e-3) for name, n in summaries.items() if pd.notna(last[name])]

    sums = numbers.sum()
    has_sum = any(equal(sums[sums > 3 * numbers.max().abs()]))
    if (
        (_TOTAL.fullmatch(str(label)) and (last.hasnans or not numbers.empty))
        or (_MEAN.fullmatch(str(label)) and last.hasnans and any(equal(numbers.mean())))
        or (has_sum and (pd.isna(label) or all(equal(sums))))
    ):
        raise _doubt("this row sums up the others and is no case; remove it", path, table.index[-1])
    if len(last) > 1 and last.count() == 1 and _NOTE.fullmatch(str(label)) and above.iloc[:, 1:].count(axis=1).all():
        raise _doubt("this row looks like a note, not a case; remove it", path, table.index[-1])
