"""Solutions as terminal text, Markdown and plain data."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from bayeswork.core.labels import printable
from bayeswork.render.formatter import Layout, Spelling, not_shown, right_aligned
from bayeswork.render.rounding import Digits
from bayeswork.render.steps import Cell, Step, Table

_WIDTH = 96
_GUTTER = 5
_HANGING = "    "
_NARROWEST_COLUMN = 3
_FORMULA_GAPS = (r" (?=[=∝] )", r" (?=[×÷+→←] )", r"(?<=[)0-9],) ")  # the best place to break comes first
# An underscore inside a word starts nothing in Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^\s*(\d*)([-+=:|]|(?<=\d)[.)](?!\d))")


def spelling(digits: int) -> Spelling:
    return Spelling(Digits(digits))


def _aligned(columns: Sequence[Sequence[str]], right: Sequence[bool], gap: int) -> list[str]:
    """The lines of these columns, side by side."""
    padded = [_padded(column, to_right) for column, to_right in zip(columns, right, strict=True)]
    return [(" " * gap).join(cells).rstrip() for cells in zip(*padded, strict=True)]


def _padded(column: Sequence[str], to_right: bool) -> list[str]:
    widths = list(map(cell_len, column))
    widest = max(widths)
    spaces = (" " * (widest - width) for width in widths)
    return [space + cell if to_right else cell + space for cell, space in zip(column, spaces, strict=True)]


def _width(lines: Iterable[str]) -> int:
    return max(_NARROWEST_COLUMN, *map(cell_len, lines))


def _columns(table: Table, spell: Spelling) -> list[list[str]]:
    return [list(map(spell, column)) for column in zip(table.columns, *table.rows, strict=True)]


def _text_table(table: Table, spell: Spelling) -> list[str]:
    ruled = [[column[0], "─" * _width(column), *column[1:]] for column in _columns(table, spell)]
    lines = _aligned(ruled, right_aligned(table), 2)
    if table.caption:
        lines.insert(0, spell(table.caption))
    if table.omitted:
        lines.append(not_shown(table.omitted))
    return lines


def table_text(table: Table, digits: int = 4) -> str:
    """One table, whole, aligned for a terminal."""
    return "\n".join(_text_table(table, spelling(digits)))


def _side_by_side(blocks: Iterable[list[str]]) -> list[str]:
    """The blocks of lines, as many abreast as fit the terminal."""
    shelves: list[list[list[str]]] = []
    used = math.inf
    for block in blocks:
        width = _width(block)
        if used + width > _WIDTH:
            shelves.append([])
            used = 0
        shelves[-1].append(block)
        used += width + _GUTTER
    return ["\n".join(_aligned(_equally_long(shelf), [False] * len(shelf), _GUTTER)) for shelf in shelves]


def _equally_long(blocks: list[list[str]]) -> list[list[str]]:
    longest = max(map(len, blocks))
    return [block + [""] * (longest - len(block)) for block in blocks]


def _pieces(text: str, gaps: Sequence[str]) -> list[str]:
    """The text, split at the spaces that each pattern in turn matches until every piece fits a line."""
    if not gaps or cell_len(text) <= _WIDTH - len(_HANGING):
        return [text]
    return [piece for part in re.split(gaps[0], text) for piece in _pieces(part, gaps[1:])]


def _wrapped(text: str, gaps: Sequence[str], indent: str = "") -> str:
    first, *pieces = _pieces(text, gaps)
    lines = [first]
    for piece in pieces:
        if cell_len(lines[-1]) + 1 + cell_len(piece) <= _WIDTH:
            lines[-1] += " " + piece
        else:
            lines.append(indent + piece)
    return "\n".join(lines)


def to_text(layout: Layout) -> str:
    title = printable(layout.title)
    blocks = [f"{title}\n{'=' * min(cell_len(title), _WIDTH)}"]
    for (heading, step, notes, depth, _), digits in layout.with_digits():
        spell = Spelling(digits)
        formulas = "\n".join(_wrapped(spell(line), _FORMULA_GAPS, _HANGING) for line in step.formulas)
        tables = _side_by_side(_text_table(table, spell) for table in step.tables)
        body = "\n\n".join(filter(None, [_wrapped(spell(step.text), [" "]), formulas, *tables, *notes]))
        blocks.append(textwrap.indent(spell(heading) + "\n" + textwrap.indent(body, "   "), "   " * depth))
    return "\n\n".join(block.rstrip() for block in blocks)


def to_record(step: Step, digits: int) -> dict[str, object]:
    spell = spelling(digits)

    def value(cell: Cell) -> Cell:
        fits_json = cell is None or (isinstance(cell, int | float) and abs(cell) < math.inf)
        return cell if fits_json else spell(cell)

    tables = [
        {
            "caption": spell(table.caption),
            "columns": list(map(spell, table.columns)),
            "rows": [list(map(value, row)) for row in table.rows],
            "omitted": table.omitted,
        }
        for table in step.tables
    ]
    formulas = list(map(spell, step.formulas))
    record: dict[str, object] = {"title": step.title, "text": step.text, "formulas": formulas, "tables": tables}
    if step.steps:
        record["steps"] = [to_record(inner, digits) for inner in step.steps]
    return record


class _Markdown(Spelling):
    def prose(self, text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", text)

    def word_subscript(self, text: str) -> str:
        return f"<sub>{self.prose(text)}</sub>"


def _markdown_table(table: Table, spell: Spelling) -> list[str]:
    bars = ["|"] * (len(table.rows) + 2)
    columns, right = [bars], [False]
    for column, to_right in zip(_columns(table, spell), right_aligned(table), strict=True):
        heading, *cells = (cell.replace("|", r"\|") for cell in column)
        rule = "-" * (_width([heading, *cells]) - 1) + (":" if to_right else "-")
        columns += [[heading, rule, *cells], bars]
        right += [to_right, False]
    blocks = ["\n".join(_aligned(columns, right, 1))]
    if caption := spell(table.caption).strip():
        blocks.insert(0, f"**{caption}**")
    if table.omitted:
        blocks.append(f"*{not_shown(table.omitted)}*")
    return blocks


def to_markdown(layout: Layout) -> str:
    blocks = [f"## {_Markdown()(layout.title)}"]
    for (heading, step, notes, depth, _), digits in layout.with_digits():
        spell = _Markdown(digits)
        blocks.append(f"{'#' * (3 + depth)} {spell(heading)}")
        blocks += [_LIST_MARKER.sub(r"\1\\\2", spell(line).strip()) for line in (step.text, *step.formulas)]
        blocks += [block for table in step.tables for block in _markdown_table(table, spell)]
        blocks += [f"*{note}*" for note in notes]
    return "\n\n".join(filter(None, blocks)) + "\n"
