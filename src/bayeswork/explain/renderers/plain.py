"""Solutions as terminal text, Markdown and plain data."""

import math
import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len

from bayeswork.explain.records import Step, Table
from bayeswork.explain.renderers.layout import Shown, Spelling, not_shown, right_aligned

_WIDTH = 96
_GUTTER = " " * 5
_FORMULA_GAPS = r" (?=[=×÷+→←] )|(?<=\),) "
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
# An underscore inside a word starts nothing in Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^\s*(\d*)([-+=:|]|(?<=\d)[.)](?!\d))")


def _subscript(text: str, otherwise: str) -> str:
    return text.translate(_LOWERED) if text.isascii() and text.isdigit() else otherwise.format(text)


def _padded(text: str, width: int, right: bool = False) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _grid(table: Table, spell: Spelling) -> tuple[list[list[str]], list[int]]:
    """The headings and rows with every cell padded to its column's width, and those widths."""
    rows = [[spell(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(3, *map(cell_len, column)) for column in zip(*rows, strict=True)]
    right = right_aligned(table)
    return [list(map(_padded, row, widths, right)) for row in rows], widths


def _text_table(table: Table, spell: Spelling) -> list[str]:
    (headings, *rows), widths = _grid(table, spell)
    lines = [spell(table.caption)] if table.caption else []
    lines += ["  ".join(row) for row in (headings, ["─" * width for width in widths], *rows)]
    lines += [not_shown(table.omitted)] if table.omitted else []
    width = max(map(cell_len, lines))
    return [_padded(line, width) for line in lines]


def _side_by_side(blocks: Iterable[list[str]]) -> list[str]:
    shelves: list[list[str]] = []
    for block in blocks:
        if shelves and (used := cell_len(shelves[-1][0])) + len(_GUTTER) + cell_len(block[0]) <= _WIDTH:
            pairs = zip_longest(shelves.pop(), block, fillvalue="")
            block = [_padded(left, used) + _GUTTER + right for left, right in pairs]
        shelves.append(block)
    return ["\n".join(line.rstrip() for line in shelf) for shelf in shelves]


def spelling(digits: int) -> Spelling:
    return Spelling(str, lambda text: _subscript(text, "_{{{}}}" if " " in text else "_{}"), digits=digits)


def table_text(table: Table, digits: int = 4) -> str:
    """One table, whole, aligned for a terminal."""
    return _side_by_side([_text_table(table, spelling(digits))])[0]


def _wrapped(text: str, gaps: str, indent: str = "") -> str:
    """The text in lines that fit the terminal, broken only at the spaces that `gaps` matches."""
    first, *pieces = re.split(gaps, text)
    lines = [first]
    for piece in pieces:
        if cell_len(lines[-1]) + 1 + cell_len(piece) <= _WIDTH:
            lines[-1] += " " + piece
        else:
            lines.append(indent + piece)
    return "\n".join(lines)


def to_text(title: str, steps: Iterable[Shown], digits: int) -> str:
    spell = spelling(digits)
    blocks = [f"{spell(title)}\n{'=' * min(cell_len(spell(title)), _WIDTH)}"]
    for heading, step, notes in steps:
        formulas = "\n".join(_wrapped(spell(line), _FORMULA_GAPS, "    ") for line in step.formulas)
        tables = _side_by_side(_text_table(table, spell) for table in step.tables)
        body = "\n\n".join(filter(None, [_wrapped(spell(step.text), " "), formulas, *tables, *notes]))
        blocks.append(spell(heading) + "\n" + textwrap.indent(body, "   "))
    return "\n\n".join(block.rstrip() for block in blocks)


def to_record(step: Step, digits: int) -> dict[str, Any]:
    spell = spelling(digits)

    def value(cell: Any) -> Any:
        return cell if cell is None or (isinstance(cell, int | float) and abs(cell) < math.inf) else spell(cell)

    tables = [
        {
            "caption": spell(table.caption),
            "columns": list(map(spell, table.columns)),
            "rows": [list(map(value, row)) for row in table.rows],
            "omitted": table.omitted,
        }
        for table in step.tables
    ]
    return {"title": step.title, "text": step.text, "formulas": list(map(spell, step.formulas)), "tables": tables}


def _markdown_escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _markdown_table(table: Table, spell: Spelling) -> list[str]:
    in_cell = replace(spell, text=lambda text: _markdown_escaped(text).replace("|", r"\|"))
    (headings, *rows), widths = _grid(table, in_cell)
    rule = ["-" * (width - 1) + ":-"[not right] for width, right in zip(widths, right_aligned(table), strict=True)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))
    caption = spell(table.caption).strip()
    return [caption and f"**{caption}**", grid, f"*{not_shown(table.omitted)}*" if table.omitted else ""]


def to_markdown(title: str, steps: Iterable[Shown], digits: int) -> str:
    spell = Spelling(_markdown_escaped, lambda text: _subscript(text, "<sub>{}</sub>"), digits=digits)
    blocks = [f"## {spell(title)}"]
    for heading, step, notes in steps:
        blocks.append(f"### {spell(heading)}")
        blocks += [_LIST_MARKER.sub(r"\1\\\2", spell(line).strip()) for line in (step.text, *step.formulas)]
        blocks += [block for table in step.tables for block in _markdown_table(table, spell)]
        blocks += [f"*{note}*" for note in notes]
    return "\n\n".join(filter(None, blocks)) + "\n"
