"""Fitting a table to the page: estimating the widths of its columns, and splitting it if it is too wide.

Neither a static page nor a LaTeX source can measure text, so widths are estimated, in ems of the widest common font.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple
from unicodedata import east_asian_width

from bayeswork.render.steps import Cell, Table

_PAGE_WIDTH = 46  # in ems; more splits fewer tables, but would not fit on A4 or Letter
_MIN_SCREEN_WIDTH = 14  # working.css has a class for each even width above this, up to the first past the page's
_MAX_UNBROKEN_WIDTH = 12  # of a name, in ems; more breaks fewer names, but splits more tables
_NAME_PIECE = re.compile(r"[一-鿿]{1,6}_*|[^_一-鿿]+_*|_+")  # a line may break after an underscore, or within Chinese
CELL_PADDING = 0.8
_LETTER_WIDTHS = dict.fromkeys("fijlrtI .,:;'()[]|/-₀₁₂₃₄₅₆₇₈₉", 0.4) | dict.fromkeys("mwMW%@+=<>×÷→←…", 0.98)


class ColumnWidth(NamedTuple):
    """The width of a column's text with every line break taken, and with none."""

    wrapped: float
    natural: float


def _measure_text(text: str) -> float:
    return sum(
        _LETTER_WIDTHS.get(letter) or (1 if east_asian_width(letter) in "WF" else 0.78 if letter.isupper() else 0.64)
        for letter in text
    )


def split_long_names(text: str) -> list[str]:
    """Cut the text wherever a line may break inside a long name."""
    pieces = [""]
    for run in re.split(r"(\w+)", text):
        is_long = len(run) > _MAX_UNBROKEN_WIDTH and _measure_text(run) > _MAX_UNBROKEN_WIDTH
        first, *others = _NAME_PIECE.findall(run) if is_long else [run]
        pieces[-1] += first
        pieces += others
    return pieces


def measure_columns(table: Table, to_text: Callable[[Cell], str]) -> list[ColumnWidth]:
    widths = []
    for column in zip(table.columns, *table.rows, strict=True):
        texts = set(map(to_text, column))
        words = {word for text in texts for piece in split_long_names(text) for word in piece.split(" ")}
        widths.append(ColumnWidth(max(map(_measure_text, words)), max(map(_measure_text, texts))))
    return widths


def classify_width(table: Table, to_text: Callable[[Cell], str]) -> int:
    """Return the least width of a table, as the even number that working.css takes, or 0 if it fits any screen."""
    width = sum(column.wrapped + CELL_PADDING for column in measure_columns(table, to_text))
    return 0 if width <= _MIN_SCREEN_WIDTH else min(2 * math.ceil(width / 2), _PAGE_WIDTH + 2)


def fits_page(table: Table, to_text: Callable[[Cell], str]) -> bool:
    """Return whether the table fits the page without wrapping any cell."""
    return sum(column.natural + CELL_PADDING for column in measure_columns(table, to_text)) <= _PAGE_WIDTH


def split_table(table: Table, to_text: Callable[[Cell], str], page_width: float = _PAGE_WIDTH) -> list[Table]:
    """Split a table that is wider than the page into parts, each of which repeats the columns that name the rows."""
    widths = [width.wrapped + CELL_PADDING for width in measure_columns(table, to_text)]
    if sum(widths) <= page_width or len(widths) < 3:
        return [table]
    n_keys = _count_key_columns(table)
    if n_keys is None or sum(widths[:n_keys]) > page_width / 2:
        rows = [(number, *row) for number, row in enumerate(table.rows, 1)]
        return split_table(Table(["Row", *table.columns], rows, table.caption, table.omitted), to_text, page_width)
    parts: list[list[int]] = []
    for column in range(n_keys, len(widths)):
        if not parts or sum(widths[i] for i in [*parts[-1], column]) > page_width:
            parts.append(list(range(n_keys)))
        parts[-1].append(column)
    return [
        Table(
            [table.columns[i] for i in part],
            [[row[i] for i in part] for row in table.rows],
            table.caption if part is parts[0] else "continued",
            table.omitted,
        )
        for part in parts
    ]


def _count_key_columns(table: Table) -> int | None:
    """Return the fewest leading columns of labels that tell the rows apart, or None if no such columns exist."""
    for n_keys in range(len(table.columns)):
        keys = {row[:n_keys] for row in table.rows}
        if not all(isinstance(cell, str | int) for key in keys for cell in key):
            break
        if len(keys) == len(table.rows):
            return n_keys
    return None
