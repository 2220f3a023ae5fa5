"""Worked solutions as terminal text, Markdown and records for JSON."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from bayeswork.core.terminal import escape_controls
from bayeswork.render.formatter import Formatter, Layout, describe_omitted, mark_numeric_columns
from bayeswork.render.rounding import Precision
from bayeswork.render.steps import Cell, Step, Table

_LINE_WIDTH = 96  # wider lines break fewer formulas, but wrap in more terminals
_TABLE_GAP = 5  # spaces between tables that stand side by side
_MIN_COLUMN_WIDTH = 3  # the usual shortest rule under a Markdown heading
_HANGING_INDENT = "    "
_FORMULA_BREAKS = (r" (?=[=∝] )", r" (?=[×÷+→←] )", r"(?<=[)0-9],) ")  # where a line may break, best first
# An underscore inside a word is not markup, and needs no escape.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])")
_MARKDOWN_BLOCK_MARKER = re.compile(r"^\s*(\d*)([-+=:|]|(?<=\d)[.)](?!\d))")


def make_formatter(digits: int) -> Formatter:
    """Return a plain-text formatter that rounds to `digits` significant digits."""
    return Formatter(Precision(digits))


def to_text(layout: Layout) -> str:
    title = escape_controls(layout.title)
    blocks = [f"{title}\n{'=' * min(cell_len(title), _LINE_WIDTH)}"]
    for (heading, step, notes, depth, _), precision in layout.assign_precisions():
        formatter = Formatter(precision)
        # A key has no heading, and keeps to one line an answer.
        lines = [formatter(line) for line in step.formulas]
        formulas = "\n".join(_wrap(line, _FORMULA_BREAKS, _HANGING_INDENT) if heading else line for line in lines)
        tables = _place_side_by_side(_format_table_lines(table, formatter) for table in step.tables)
        body = "\n\n".join(filter(None, [_wrap(formatter(step.text), [" "]), formulas, *tables, *notes]))
        if heading:
            body = formatter(heading) + "\n" + textwrap.indent(body, "   ")
        blocks.append(textwrap.indent(body, "   " * depth))
    return "\n\n".join(block.rstrip() for block in blocks)


def format_table(table: Table, digits: int = 4) -> str:
    """Return the whole of one table, aligned for a terminal."""
    return "\n".join(_format_table_lines(table, make_formatter(digits)))


def _format_table_lines(table: Table, formatter: Formatter) -> list[str]:
    columns = [[column[0], "─" * _measure_width(column), *column[1:]] for column in _format_columns(table, formatter)]
    lines = _join_columns(columns, mark_numeric_columns(table), 2)
    if table.caption:
        lines.insert(0, formatter(table.caption))
    if table.omitted:
        lines.append(describe_omitted(table.omitted))
    return lines


def _format_columns(table: Table, formatter: Formatter) -> list[list[str]]:
    return [list(map(formatter, column)) for column in zip(table.columns, *table.rows, strict=True)]


def _measure_width(lines: Iterable[str]) -> int:
    return max(_MIN_COLUMN_WIDTH, *map(cell_len, lines))


def _join_columns(columns: Sequence[Sequence[str]], right_aligned: Sequence[bool], gap: int) -> list[str]:
    padded = [_pad_column(column, is_right) for column, is_right in zip(columns, right_aligned, strict=True)]
    return [(" " * gap).join(cells).rstrip() for cells in zip(*padded, strict=True)]


def _pad_column(column: Sequence[str], is_right_aligned: bool) -> list[str]:
    widths = list(map(cell_len, column))  # a Chinese character takes two terminal cells
    widest = max(widths)
    spaces = (" " * (widest - width) for width in widths)
    return [space + cell if is_right_aligned else cell + space for cell, space in zip(column, spaces, strict=True)]


def _place_side_by_side(blocks: Iterable[list[str]]) -> list[str]:
    """Pack blocks of lines into rows that fit the line width, and return the text of each row."""
    rows: list[list[list[str]]] = []
    used_width = math.inf
    for block in blocks:
        width = _measure_width(block)
        if used_width + width > _LINE_WIDTH:
            rows.append([])
            used_width = 0
        rows[-1].append(block)
        used_width += width + _TABLE_GAP
    return ["\n".join(_join_columns(_pad_heights(row), [False] * len(row), _TABLE_GAP)) for row in rows]


def _pad_heights(blocks: list[list[str]]) -> list[list[str]]:
    height = max(map(len, blocks))
    return [block + [""] * (height - len(block)) for block in blocks]


def _wrap(text: str, breaks: Sequence[str], indent: str = "") -> str:
    first, *pieces = _split_to_fit(text, breaks)
    lines = [first]
    for piece in pieces:
        if cell_len(lines[-1]) + 1 + cell_len(piece) <= _LINE_WIDTH:
            lines[-1] += " " + piece
        else:
            lines.append(indent + piece)
    return "\n".join(lines)


def _split_to_fit(text: str, breaks: Sequence[str]) -> list[str]:
    """Split the text at the first pattern in `breaks`, and any piece that is still too long at the next."""
    if not breaks or cell_len(text) <= _LINE_WIDTH - len(_HANGING_INDENT):
        return [text]
    return [piece for part in re.split(breaks[0], text) for piece in _split_to_fit(part, breaks[1:])]


class _MarkdownFormatter(Formatter):
    def format_text(self, text: str) -> str:
        return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)

    def wrap_subscript(self, markup: str) -> str:
        return f"<sub>{markup}</sub>"


def to_markdown(layout: Layout) -> str:
    blocks = [f"## {_MarkdownFormatter()(layout.title)}"]
    for (heading, step, notes, depth, _), precision in layout.assign_precisions():
        formatter = _MarkdownFormatter(precision)
        if heading:
            blocks.append(f"{'#' * (3 + depth)} {formatter(heading)}")
        for line in (step.text, *step.formulas):
            blocks.append(_MARKDOWN_BLOCK_MARKER.sub(r"\1\\\2", formatter(line).strip()))
        blocks += [block for table in step.tables for block in _format_markdown_table(table, formatter)]
        blocks += [f"*{note}*" for note in notes]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _format_markdown_table(table: Table, formatter: Formatter) -> list[str]:
    bars = ["|"] * (len(table.rows) + 2)
    columns, right_aligned = [bars], [False]
    for column, is_numeric in zip(_format_columns(table, formatter), mark_numeric_columns(table), strict=True):
        heading, *cells = (cell.replace("|", r"\|") for cell in column)
        rule = "-" * (_measure_width([heading, *cells]) - 1) + (":" if is_numeric else "-")
        columns += [[heading, rule, *cells], bars]
        right_aligned += [is_numeric, False]
    blocks = ["\n".join(_join_columns(columns, right_aligned, 1))]
    if caption := formatter(table.caption).strip():
        blocks.insert(0, f"**{caption}**")
    if table.omitted:
        blocks.append(f"*{describe_omitted(table.omitted)}*")
    return blocks


def to_record(step: Step, digits: int) -> dict[str, object]:
    """Return the step as plain data. In tables, finite floats and integers stay unrounded numbers."""
    formatter = make_formatter(digits)

    def to_json_value(cell: Cell) -> Cell:
        fits_json = cell is None or (isinstance(cell, int | float) and abs(cell) < math.inf)
        return cell if fits_json else formatter(cell)

    tables = [
        {
            "caption": formatter(table.caption),
            "columns": list(map(formatter, table.columns)),
            "rows": [list(map(to_json_value, row)) for row in table.rows],
            "omitted": table.omitted,
        }
        for table in step.tables
    ]
    formulas = list(map(formatter, step.formulas))
    record: dict[str, object] = {"title": step.title, "text": step.text, "formulas": formulas, "tables": tables}
    if step.steps:
        record["steps"] = [to_record(substep, digits) for substep in step.steps]
    return record
