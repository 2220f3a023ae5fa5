"""Signs that a table's rows are not what they seem. Each is refused, since reading on would give wrong cases."""

import math
import re
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.io.tables.numerals import is_number
from bayeswork.model.errors import FormatError

_FRACTION = re.compile(r"-?\d*[.,]\d+")
_TOTAL = re.compile("(grand )?totals?:?|sum|合计|总计", re.IGNORECASE)
_MEAN = re.compile("average|mean", re.IGNORECASE)
_NOTE = re.compile(r"[*#†©]\D.*|.*[:：]\D.*|(\S+\s+){4}.*", re.DOTALL)
_MOST_TITLE_ROWS = 5
_FEWEST_ROWS_TO_JUDGE = 8


def _doubt(cause: str, path: str | PathLike[str], line: int) -> FormatError:
    return FormatError(
        f"{cause}. If the file is right as it is, give its header's row with the header option", path, line
    )


def check_header(names: list[str], recurs: np.ndarray, path: str | PathLike[str], line: int) -> None:
    """`recurs` says of each name whether it is also a value in its column."""
    like_data = [
        name for name, again in zip(names, recurs, strict=True) if name and (again or _FRACTION.fullmatch(name))
    ]
    if 2 * len(like_data) > len(names) and names != list(map(str, range(len(names)))):
        raise _doubt("this row looks like data; the table needs a header row that names each column", path, line)


def check_repeats(columns: Sequence[Any], repeats: np.ndarray, lines: pd.Index, path: str | PathLike[str]) -> None:
    """Files joined end to end repeat the header. Only a column of numbers shows that such a row is no case."""

    def is_named_numbers(cells: Any) -> bool:
        sample = [cell for cell in cells[~repeats][:_FEWEST_ROWS_TO_JUDGE] if cell]
        return bool(sample) and all(map(is_number, sample)) and not is_number(cells[0])

    if not any(map(is_named_numbers, columns)):
        raise _doubt("this row repeats the header; remove it", path, int(lines[np.flatnonzero(repeats)[1]]))


def check_row_above(above: Sequence[str], header: Sequence[str], path: str | PathLike[str], line: int) -> None:
    """R leaves the column of row labels out of the header, which then falls short as a title does."""
    if len(above) == len(header) - 1 > 1 and all(above) and is_number(header[0]):
        raise _doubt("this header lacks a name for the first column; add one", path, line)


def check_first_rows(sample: pd.DataFrame, path: str | PathLike[str]) -> None:
    """A row of words that never recur, above numbers and words that do, is the true header or a row of units."""
    if sample.shape[1] < 2:
        return
    lone = np.column_stack([cells.notna() & ~cells.duplicated(keep=False) for _, cells in sample.items()])
    for row in np.flatnonzero(lone[:_MOST_TITLE_ROWS].all(axis=1)):
        if len(sample) - row > _FEWEST_ROWS_TO_JUDGE and not any(map(is_number, sample.iloc[row])):
            odd = lone & ~sample.map(lambda cell: is_number(str(cell))).to_numpy()
            if np.count_nonzero(odd[row + 1 :].mean(axis=0) < 0.05) >= max(2, sample.shape[1] / 2):
                cause = "this row looks like a second header; remove the title above it, or else this row"
                raise _doubt(cause, path, int(sample.index[row]))


def check_quotes(grid: pd.DataFrame, separator: str, path: str | PathLike[str]) -> None:
    """A lone quotation mark at the start of a cell joins the rows up to the next one into that cell."""
    for _, cells in grid.items():
        for line, cell in cells[cells.str.contains("\n", regex=False)].items():
            # Prose has commas of its own, so there it takes several whole lines to tell.
            lines, fewest = (cell.split("\n")[1:-1], 3) if separator == "," else (cell.split("\n")[1:], 1)
            counts = [text.count(separator) for text in lines if text]
            if grid.shape[1] > 1 and len(counts) >= fewest and set(counts[:-1] or counts) == {grid.shape[1] - 1}:
                raise _doubt("a quotation mark opens here and swallows the rows below; remove it", path, line)


def check_last_row(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Totals or a note under the table are no case."""
    last, above = table.iloc[-1], table.iloc[:-1]
    label, numbers = last.iloc[0], above.select_dtypes("number").astype(float)
    if len(above) < 2 or (pd.notna(label) and above.iloc[:, 0].isin([label]).any()):
        return

    def has(summaries: pd.Series) -> bool:
        return any(pd.notna(last[name]) and math.isclose(n, last[name], rel_tol=1e-3) for name, n in summaries.items())

    sums = numbers.sum()
    if (
        (_TOTAL.fullmatch(str(label)) and (last.hasnans or has(sums)))
        or (_MEAN.fullmatch(str(label)) and last.hasnans and has(numbers.mean()))
        or (pd.isna(label) and has(sums[sums > 3 * numbers.max()]))
    ):
        raise _doubt("this row sums up the others and is no case; remove it", path, int(table.index[-1]))
    if len(last) > 1 and last.count() == 1 and _NOTE.fullmatch(str(label)) and above.iloc[:, 1:].count(axis=1).all():
        raise _doubt("this row looks like a note, not a case; remove it", path, int(table.index[-1]))
