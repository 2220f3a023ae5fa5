"""Turning a cell into text. Each format says how it writes the pieces.

What all renderers share: the steps in order, numbered, and what is left out of a long solution.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

from bayeswork.core.labels import printable
from bayeswork.render.rounding import Digits, is_number
from bayeswork.render.steps import Formula, Number, Step, Sub, Sup, Table

if TYPE_CHECKING:
    from bayeswork.render.picture import Picture


_LONGEST_FRACTION = 10**30
_LONGEST_INTEGER = 10**12
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")

# X_1, Rain_t and X_{t-1} have an index; bill_length is only a name.
INDEXED = re.compile(r"\b([^\W\d_]|[A-Z][A-Za-z]+)_(?:([0-9]+|[ijknt])\b|\{([\w+-]+)\})")
# In a formula, a word is a name unless it is one of the functions.
NAME = re.compile(r"(?<![\w.])(?!(?:ln|log2?|exp|min|max|argmax|Σ|Π)(?![^\W_]))[^\W\d]\w*")


class Spelling:
    """Cells as plain text. Other formats override the pieces that they write differently."""

    def __init__(self, digits: Digits | None = None):
        self.digits = digits or Digits(4)

    def __call__(self, cell: object) -> str:
        if cell is None:
            return ""
        if isinstance(cell, str):
            return self.prose(printable(cell))
        if isinstance(cell, Formula):
            return self.formula(cell)
        return self.number(cell) if is_number(cell) else self.prose(printable(cell))

    def prose(self, text: str) -> str:
        return text

    def symbols(self, text: str) -> str:
        """The text in a formula."""
        return self.prose(text)

    def subscript(self, text: str) -> str:
        if text.isascii() and text.isdigit():
            return text.translate(_LOWERED)
        return self.word_subscript(text)

    def word_subscript(self, text: str) -> str:
        return f"_{{{text}}}" if " " in text else f"_{text}"

    def superscript(self, spelt: str) -> str:
        return f"^{spelt}"

    def fraction(self, value: Fraction) -> str:
        return str(value)

    def scientific(self, mantissa: str, exponent: int) -> str:
        return f"{mantissa}e{exponent}"

    def formula(self, formula: Formula) -> str:
        return "".join(map(self._part, formula.parts))

    def _part(self, part: str | Number | Sub | Sup) -> str:
        if isinstance(part, str):
            return self.symbols(printable(part))
        if isinstance(part, Sub):
            return self.subscript(printable(part.text))
        if isinstance(part, Sup):
            return self.superscript(self.symbols(printable(part.text)))
        return self.number(part) if is_number(part) else self.symbols(printable(part))

    def number(self, number: Number) -> str:
        if isinstance(number, float):
            return self._decimal(number)
        if isinstance(number, Integral) and abs(int(number)) < _LONGEST_INTEGER:
            return f"{number:,}"
        if not isinstance(number, Fraction):
            return self._decimal(number)
        if max(abs(number.numerator), number.denominator) >= _LONGEST_FRACTION:
            return self.prose("≈") + self._decimal(number)
        return str(number) if number.denominator == 1 else self.fraction(number)

    def _decimal(self, number: Number) -> str:
        shown = self.digits.shown(number)
        if not shown.is_finite():
            return str(float(shown))
        if -5 <= shown.adjusted() < 6:
            return f"{shown:f}"
        mantissa, _, exponent = f"{shown:e}".partition("e")
        return self.scientific(mantissa, int(exponent))


class Typesetting(Spelling):
    """What HTML and LaTeX share: an index is lowered, and a name in a formula is in italics."""

    def escaped(self, text: str) -> str:
        raise NotImplementedError

    def italic(self, name: str) -> str:
        raise NotImplementedError

    def operators(self, text: str) -> str:
        """What stands between the names in a formula."""
        return self.escaped(text)

    def lowered(self, typeset: str) -> str:
        raise NotImplementedError

    def prose(self, text: str) -> str:
        pieces, start = [], 0
        for match in INDEXED.finditer(text):
            pieces += [self.escaped(text[start : match.start()]), self.formula(Formula(match[0]))]
            start = match.end()
        return "".join([*pieces, self.escaped(text[start:])])

    def symbols(self, text: str) -> str:
        pieces, start = [], 0
        while name := NAME.search(text, start):
            pieces.append(self.operators(text[start : name.start()]))
            if indexed := INDEXED.match(text, name.start()):
                pieces += [self.italic(indexed[1]), self.subscript(indexed[2] or indexed[3])]
            else:
                pieces.append(self.italic(name[0]))
            start = (indexed or name).end()
        return "".join([*pieces, self.operators(text[start:])])

    def subscript(self, text: str) -> str:
        return self.lowered(self.symbols(text))


MOST_NODES_DRAWN = 100
_TABLES_ALWAYS_SHOWN = 12


class Shown(NamedTuple):
    """A step as it is shown. `notes` say what is missing, and `depth` is 1 for a step inside another."""

    heading: str
    step: Step
    notes: list[str]
    depth: int
    least_digits: int = 0  # if it needs more than the solution's


class Layout(NamedTuple):
    """All that a renderer needs."""

    title: str
    picture: "Picture | None"
    steps: list[Shown]
    least_digits: int

    def with_digits(self) -> list[tuple[Shown, Digits]]:
        """Each step, and the digits that its numbers need there and in the steps after it."""
        pairs, digits = [], None
        for shown in reversed(self.steps):
            digits = Digits(max(self.least_digits, shown.least_digits), _formulas_in(shown.step), later=digits)
            pairs.append((shown, digits))
        return pairs[::-1]


class Limits(NamedTuple):
    most_steps: float
    most_rows: float

    def numbered(self, steps: Sequence[Step], depth: int = 0, prefix: str = "") -> Iterator[Shown]:
        """The steps, without the middle of a long solution. Those inside step 2 have the `prefix` "2."."""
        gap = range(0)
        if len(steps) > self.most_steps + 1:
            at_end = math.ceil(self.most_steps / 4)
            gap = range(int(self.most_steps) - at_end, len(steps) - at_end)
        for place, step in enumerate(steps):
            if place not in gap:
                number = f"{prefix}{place + 1}." if len(steps) > 1 else ""
                yield self.shortened(f"{number} {step.title}".lstrip(), step, depth)
                yield from self.numbered(step.steps, depth + 1, number)
            elif place == gap.start:
                note = f"These {len(gap):,} steps are not shown."
                yield Shown(f"Steps {prefix}{place + 1} to {prefix}{gap.stop}", Step(""), [note], depth)

    def shortened(self, heading: str, step: Step, depth: int = 0) -> Shown:
        """The step without the ends of its long parts."""
        most = int(min(self.most_rows, 10**9))
        formulas, tables = step.formulas[:most], []
        for table in step.tables[: max(_TABLES_ALWAYS_SHOWN, most // 2)]:
            rows = table.rows[:most]
            tables.append(Table(table.columns, rows, table.caption, table.omitted + len(table.rows) - len(rows)))
        missing = {"line": len(step.formulas) - len(formulas), "table": len(step.tables) - len(tables)}
        notes = [not_shown(count, noun) for noun, count in missing.items() if count]
        return Shown(heading, replace(step, formulas=formulas, tables=tuple(tables)), notes, depth)


def _formulas_in(step: Step) -> list[Formula]:
    cells = [cell for table in step.tables for row in table.rows for cell in row]
    return [line for line in (*step.unwritten, *step.formulas, *cells) if isinstance(line, Formula)]


def right_aligned(table: Table) -> list[bool]:
    """For each column, whether it holds numbers."""
    return [any(is_number(row[column]) for row in table.rows) for column in range(len(table.columns))]


def not_shown(count: int, noun: str = "row") -> str:
    return f"… {count:,} more {noun if count == 1 else noun + 's'} not shown"
