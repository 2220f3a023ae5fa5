"""Locating the header row of a CSV file or worksheet, and heuristic checks of its layout.

The checks look for titles, units and stray quotation marks, any of which would be read as wrong cases.
Each raises an error that names the line. They are all skipped when the user gives the header's row.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import FormatError, TooLargeError
from bayeswork.tables.column_types import Source, is_number, is_number_or_na
from bayeswork.tables.columns import NA_MARKERS

SAMPLE_ROWS = 200  # rows inspected at the top of a file; more gives firmer evidence, but slows every read
_MAX_TITLE_ROWS = 5  # rows searched for a second header; more catches longer titles, but suspects more real cases
_MIN_ROWS_TO_JUDGE = 8  # rows needed to tell whether values recur; fewer gives false alarms, more skips short files
_MAX_SINGLETON_SHARE = 0.05  # of a column's cells, if its values recur; more catches more headers, some falsely

_MIN_NUMBERED_COLUMNS = 4  # with fewer, a first case is too often 0, 1, 2 by chance; more rejects pandas' own names
_MIN_SWALLOWED_LINES = 4  # that prove a stray quotation mark; fewer is matched by prose with commas, by chance
# Limits on a file, unpacked, and on the empty cells that pad it to a rectangle. More risks exhausting memory.
MAX_TABLE_BYTES, _MAX_PADDING_CELLS = 2_000_000_000, 50_000_000

STRAY_QUOTE = "a quotation mark opens here and swallows the rows below; remove it"

_YEAR = re.compile(r"(19|20)\d\d")
_DASH = re.compile(r"[-–—]+")


class Grid(NamedTuple):
    """The cells of a text file or worksheet as text, from the header row down."""

    cells: pd.DataFrame  # indexed by the row numbers that a spreadsheet shows
    row_above: list[str]
    separator: str | None = None  # None in a workbook
    has_line_breaks: bool = False  # inside quoted cells
    na_markers: Sequence[str] = ()  # those that the file's quoting implies
    numbers_as_text: Collection[str] = ()  # as in `Source`
    has_prose_header: bool = False  # a space follows its separators, unlike those of the rows
    quotes_words: bool = False  # every word is quoted, as R writes it


def check_padding(shape: tuple[int, int], n_cells: int, path: Path) -> None:
    """Reject a file whose `n_cells` filled cells are scattered over a far larger rectangle."""
    if shape[0] * shape[1] - n_cells > _MAX_PADDING_CELLS:
        size = f"{shape[0]:,} rows and {shape[1]:,} columns"
        raise TooLargeError(f"{path} spans {size}, which are mostly empty; delete the cells outside the data")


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
        raise FormatError("the file holds no data", path)
    median_end = sorted(ends.values())[len(ends) // 2]
    if not has_header:
        return next(position for position in ends if len(rows[position]) > 1 or median_end < 2)
    return next(position for position, end in ends.items() if end >= median_end)


def make_layout_error(cause: str, path: Path, line: int) -> FormatError:
    advice = "If the file is right as it is, give its header's row with the header option"
    return FormatError(f"{cause}. {advice}", path, int(line))


def _is_numeric(cells: pd.Series) -> bool:
    sample = {cell for cell in cells.array[:SAMPLE_ROWS].to_numpy(dtype=object) if isinstance(cell, str)}
    return all(map(is_number_or_na, sample)) and any(map(is_number, sample))


def _has_word_over_numbers(body: pd.DataFrame) -> bool:
    """Return whether a word heads a numeric column, which shows that the header row is not a case."""
    return any(_is_numeric(cells) and not is_number_or_na(name) for name, cells in body.items())


def _are_column_numbers(numbers: list[str]) -> bool:
    """Return whether the numbers in a header are years, or a progression such as 400, 410, 420."""
    if all(map(_YEAR.fullmatch, numbers)) or numbers in (["0", "1"], ["1", "2"]):
        return True
    if len(numbers) < 3 or not all(map(str.isdecimal, numbers)):
        return False
    steps = np.diff([float(number) for number in numbers])
    return bool(steps[0] > 0 and (steps == steps[0]).all())


def _could_be_first_case(body: pd.DataFrame) -> bool:
    """Return whether a header of 0, 1, 2 and so on, as pandas names columns by default, could be a case instead."""
    sample = body.head(SAMPLE_ROWS)
    if "" in body.columns or not all(_is_numeric(cells) for _, cells in sample.items()):
        return False
    numbers = (pd.to_numeric(cells, errors="coerce").dropna() for _, cells in sample.items())
    fits = ((column % 1 == 0).all() and column.max() >= name for name, column in enumerate(numbers))
    return body.shape[1] < _MIN_NUMBERED_COLUMNS or all(fits)


def _are_like_cells_below(body: pd.DataFrame, numbers: list[str]) -> bool:
    """Return whether the header's numbers are years above years, or in a short table, look like the cells below.

    In a long table, numbered columns of ratings are likelier than a first case that is 1, 2, 3 by chance.
    """
    if not numbers:
        return False
    if all(map(_YEAR.fullmatch, numbers)):
        below = body.loc[:, body.columns.isin(numbers)].head(SAMPLE_ROWS).to_numpy(dtype=object).flat
        return all(_YEAR.fullmatch(cell) for cell in below if isinstance(cell, str))
    compared = {body.columns[0], *numbers}  # a word before the numbers is likely to name the row labels
    return len(body) < _MIN_ROWS_TO_JUDGE and all(
        (cells.dropna().str.len() == len(name)).all() for name, cells in body.items() if name in compared
    )


def _is_header_like_data(body: pd.DataFrame, recurring: set[str], literally: bool) -> bool:
    """Return whether most names are numbers or recur in their column, or a number heads every numeric column."""
    names = [name for name in body.columns if name]
    if names == [str(number) for number in range(len(names))]:
        return not literally and _could_be_first_case(body)
    numbers = [name for name in names if is_number(name)]
    are_names = len(numbers) < len(names) and _are_column_numbers(numbers) and recurring.issubset(numbers)
    if are_names and (literally or not _are_like_cells_below(body, numbers)):
        return 2 * len(recurring) > body.shape[1]
    numeric_columns = [name for name, cells in body.items() if _is_numeric(cells)]
    if numeric_columns and all(map(is_number_or_na, numeric_columns)):
        return True
    return 2 * len(recurring.union(numbers)) > body.shape[1]


def check_header(body: pd.DataFrame, grid: Grid, source: Source, line: int) -> None:
    """Reject a header that looks like data. The true one may be the row above, which was skipped as a title."""
    path, literally = source.path, source.literally
    recurring = {name for name, cells in body.items() if (cells.array == name).any()}
    like_data = _is_header_like_data(body, recurring, literally)
    n_above = len(find_filled_cells(grid.row_above))
    if n_above == body.shape[1] - 1 > 0:  # R writes no name above its row labels
        is_suspect = (grid.quotes_words and not literally) or (n_above > 1 and len(body) < _MIN_ROWS_TO_JUDGE)
        if like_data or ((recurring or is_suspect) and not _has_word_over_numbers(body)):
            raise make_layout_error("this header lacks a name for one of the columns; add one", path, line - 1)
    if like_data:
        cause = "this row looks like data; the file needs a header row that names each column, or the names option"
        raise make_layout_error(cause, path, line)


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
        raise make_layout_error(cause, path, body.index[repeats.argmax()])
    return rows


def _mark_singletons(cells: list[object]) -> list[bool]:
    """Return a mask of the cells that are words and occur only once."""
    counts = Counter(cells)
    return [counts[cell] == 1 and isinstance(cell, str) and not is_number_or_na(cell) for cell in cells]


def check_second_header(cells: pd.DataFrame, source: Source, header_line: int, has_prose_header: bool) -> None:
    """Reject an early row of words that never recur, above values that do. It is the true header, or gives units.

    The more the header looks like a title, the less recurrence it takes.
    """
    sample = cells.head(SAMPLE_ROWS)
    singletons = np.column_stack([_mark_singletons(column) for column in sample.to_numpy(dtype=object).T.tolist()])
    width, gaps = sample.shape[1], np.diff([header_line, *sample.index[:2]]) > 1
    for row in np.flatnonzero(singletons[:-1][: _MAX_TITLE_ROWS if width > 1 else 1].all(axis=1)):
        below = singletons[row + 1 :]
        after_gap = row == 0 and gaps[0] and not gaps[1]  # an empty line often follows a title
        like_title = after_gap or (width == 1 and (" " in sample.columns[0] or _is_numeric(sample.iloc[1:, 0])))
        is_short = len(below) < _MIN_ROWS_TO_JUDGE and not source.literally
        max_share = 0.5 if like_title and is_short else _MAX_SINGLETON_SHARE
        n_regular = np.count_nonzero(below.mean(axis=0) < max_share)
        min_rows = 2 if like_title else _MIN_ROWS_TO_JUDGE // 2 if n_regular == width else _MIN_ROWS_TO_JUDGE
        if source.literally and not like_title:
            min_rows = _MIN_ROWS_TO_JUDGE
        recur = len(below) >= min_rows and n_regular >= max(min(2, width), width / 2)
        if (row == 0 and has_prose_header and not source.literally) or (
            recur and sample[row + 1 :].nunique().max() > 1
        ):
            cause = "this row looks like a second header; remove the title above it, or else this row"
            raise make_layout_error(cause, source.path, sample.index[row])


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
        raise make_layout_error("this row looks like a second header, of units; remove it", path, cells.index[0])


def check_quotes(grid: Grid, source: Source) -> None:
    """Reject a row whose lines each have a whole row's cells, as when a stray quotation mark joins them."""
    separator, n_separators = grid.separator, grid.cells.shape[1] - 1
    if not (separator and grid.has_line_breaks and n_separators):
        return
    is_broken = np.any([cells.str.contains("\n", regex=False, na=False) for _, cells in grid.cells.items()], axis=0)
    n_lines = {}
    for line, *row in grid.cells[is_broken].itertuples(name=None):
        text = separator.join(cell if "\n" in cell else "" for cell in row)
        counts = [part.count(separator) for part in text.split("\n") if part]
        if len(counts) > 1 and set(counts) == {n_separators}:
            n_lines[line] = len(counts)
    for line, count in n_lines.items():
        # Prose has commas too, so among many cells of several lines, a short one may look like rows by chance.
        are_most = 2 * len(n_lines) > is_broken.sum() and not source.literally
        if separator != "," or count >= _MIN_SWALLOWED_LINES or are_most:
            advice = "Only if one cell does run over those lines, give the header's row with the header option"
            raise FormatError(f"{STRAY_QUOTE}. {advice}", source.path, line)
