"""Formatting of worked solutions: which steps and rows are shown, and how each cell is written.

A `Layout` lists the numbered steps of a solution, truncated where it is long, and every output format renders that
same list. A `Formatter` writes one cell: text, a number or a formula. Each markup format has a subclass.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from html import escape
from numbers import Integral
from typing import NamedTuple

from bayeswork.core.labels import pluralise
from bayeswork.core.terminal import escape_controls
from bayeswork.render.picture import Picture
from bayeswork.render.rounding import Precision, is_number
from bayeswork.render.steps import Formula, Number, Step, Sub, Sup, Table
from bayeswork.render.tables import split_long_names

MAX_FIGURE_NODES = 100  # a larger figure is left out: it is slow to lay out and unreadable on a page
_MIN_TABLES_SHOWN = 12  # in one step, however low the limit on rows; more would lengthen a truncated step
_MAX_LINES_KEPT_WITH_NEXT = 3  # more would separate fewer tables from their text, but leave larger gaps on a page
# A numerator, denominator or integer this large is rounded. Higher limits keep more numbers exact, in longer lines.
_MAX_FRACTION_TERM = 10**30
_MAX_INTEGER = 10**12

_SUBSCRIPT_DIGITS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
# X_1, Rain_t and X_{t-1} have an index, but bill_length is a plain name.
_INDEXED_NAME = re.compile(r"\b([^\W\d_]|[A-Z][A-Za-z]+)_(?:([0-9]+|[ijknt])\b|\{([\w+-]+)\})")
# Any word in a formula, except the functions and operators that are set upright.
_NAME = re.compile(r"(?<![\w.])(?!(?:ln|log2?|exp|min|max|argmax|Σ|Π)(?![^\W_]))[^\W\d]\w*")


class Section(NamedTuple):
    """A step as it is displayed: under a heading, and truncated if it is long."""

    heading: str
    step: Step
    notes: list[str]  # on what was left out
    depth: int  # 0 at the top level, 1 for a substep
    min_digits: int = 0  # if this step needs more than the rest of the solution

    @property
    def keeps_lines_with_next(self) -> bool:
        """Whether the heading and its few lines only introduce what follows, so that no page may end after them."""
        step = self.step
        return bool(step.tables or step.figure or step.steps) and len(step.formulas) <= _MAX_LINES_KEPT_WITH_NEXT


class Layout(NamedTuple):
    """A worked solution as it is displayed, in any format."""

    title: str
    picture: Picture | None
    sections: list[Section]
    min_digits: int

    @property
    def picture_position(self) -> int:
        """The number of sections before the picture, since an opening answer goes above it."""
        return int(bool(self.sections) and self.sections[0].step.is_answer)

    def assign_precisions(self) -> list[tuple[Section, Precision]]:
        """Pair each section with the precision that its own calculations, and those of later sections, need."""
        pairs, precision = [], None
        for section in reversed(self.sections):
            min_digits = max(self.min_digits, section.min_digits)
            precision = Precision(min_digits, _collect_formulas(section.step), later=precision)
            pairs.append((section, precision))
        return pairs[::-1]


@dataclass(frozen=True)
class DisplayLimits:
    """The sizes beyond which a solution and its tables are truncated. Either may be infinite."""

    max_steps: float
    max_rows: float

    def number_steps(self, steps: Sequence[Step], depth: int = 0, prefix: str = "") -> Iterator[Section]:
        """Yield numbered sections, omitting the middle of a long solution. Substeps of step 2 have `prefix` "2."."""
        omitted = range(0)
        if len(steps) > self.max_steps + 1:
            n_final = math.ceil(self.max_steps / 4)
            omitted = range(int(self.max_steps) - n_final, len(steps) - n_final)
        for index, step in enumerate(steps):
            if index not in omitted:
                number = f"{prefix}{index + 1}." if len(steps) > 1 else ""
                yield self.truncate_step(f"{number} {step.title}".lstrip(), step, depth)
                yield from self.number_steps(step.steps, depth + 1, number)
            elif index == omitted.start:
                note = f"These {len(omitted):,} steps are not shown."
                yield Section(f"Steps {prefix}{index + 1} to {prefix}{omitted.stop}", Step(""), [note], depth)

    def truncate_step(self, heading: str, step: Step, depth: int = 0) -> Section:
        """Return a section with the step's first formulas, tables and rows."""
        max_rows = int(min(self.max_rows, 10**9))  # a slice cannot end at infinity
        formulas, tables = step.formulas[:max_rows], []
        for table in step.tables[: max(_MIN_TABLES_SHOWN, max_rows // 2)]:
            rows = table.rows[:max_rows]
            tables.append(Table(table.columns, rows, table.caption, table.omitted + len(table.rows) - len(rows)))
        n_omitted = {"line": len(step.formulas) - len(formulas), "table": len(step.tables) - len(tables)}
        notes = [describe_omitted(count, noun) for noun, count in n_omitted.items() if count]
        return Section(heading, replace(step, formulas=formulas, tables=tables), notes, depth)


def _collect_formulas(step: Step) -> list[Formula]:
    cells = [cell for table in step.tables for row in table.rows for cell in row]
    return [line for line in (*step.unwritten, *step.formulas, *cells) if isinstance(line, Formula)]


def mark_numeric_columns(table: Table) -> list[bool]:
    """Return whether each column holds any number, and so is aligned to the right."""
    return [any(is_number(row[column]) for row in table.rows) for column in range(len(table.columns))]


def describe_omitted(count: int, noun: str = "row") -> str:
    return f"… {pluralise(count, f'more {noun}')} not shown"


class Formatter:
    """A callable that writes a cell as plain text. Subclasses override the parts that their format marks up."""

    def __init__(self, precision: Precision | None = None):
        self.precision = precision or Precision(4)

    def __call__(self, cell: object) -> str:
        if cell is None:
            return ""
        if isinstance(cell, str):
            return self.format_text(escape_controls(cell))
        if isinstance(cell, Formula):
            return self.format_formula(cell)
        return self.format_number(cell) if is_number(cell) else self.format_text(escape_controls(cell))

    def format_text(self, text: str) -> str:
        return text

    def format_maths(self, text: str) -> str:
        """Format text that is part of a formula."""
        return self.format_text(text)

    def format_subscript(self, text: str) -> str:
        if text.isascii() and text.isdigit():
            return text.translate(_SUBSCRIPT_DIGITS)
        return self.wrap_subscript(self.format_maths(text))

    def wrap_subscript(self, markup: str) -> str:
        return f"_{{{markup}}}" if " " in markup else f"_{markup}"

    def wrap_superscript(self, markup: str) -> str:
        return f"^{markup}"

    def format_fraction(self, value: Fraction) -> str:
        return str(value)

    def format_scientific(self, mantissa: str, exponent: int) -> str:
        return f"{mantissa}e{exponent}"

    def format_formula(self, formula: Formula) -> str:
        return "".join(map(self._format_part, formula.parts))

    def _format_part(self, part: str | Number | Sub | Sup) -> str:
        if isinstance(part, str):
            return self.format_maths(escape_controls(part))
        if isinstance(part, Sub):
            return self.format_subscript(escape_controls(part.text))
        if isinstance(part, Sup):
            return self.wrap_superscript(self.format_maths(escape_controls(part.text)))
        return self.format_number(part) if is_number(part) else self.format_maths(escape_controls(part))

    def format_number(self, number: Number) -> str:
        if isinstance(number, float):
            return self._format_decimal(number)
        if isinstance(number, Integral) and abs(int(number)) < _MAX_INTEGER:
            return f"{number:,}"
        if not isinstance(number, Fraction):
            return self._format_decimal(number)
        if max(abs(number.numerator), number.denominator) >= _MAX_FRACTION_TERM:
            return self.format_text("≈") + self._format_decimal(number)
        return str(number) if number.denominator == 1 else self.format_fraction(number)

    def _format_decimal(self, number: Number) -> str:
        printed = self.precision.round(number)
        if not printed.is_finite():
            return str(float(printed))
        if -5 <= printed.adjusted() < 6:
            return f"{printed:f}"
        mantissa, _, exponent = f"{printed:e}".partition("e")
        return self.format_scientific(mantissa, int(exponent))


class TypesetFormatter(Formatter):
    """The base class for HTML and LaTeX, which set an index as a subscript and a formula's names in italics."""

    def escape_text(self, text: str) -> str:
        raise NotImplementedError

    def format_name(self, name: str) -> str:
        raise NotImplementedError

    def format_operators(self, text: str) -> str:
        """Format the text between two names in a formula."""
        return self.escape_text(text)

    def format_text(self, text: str) -> str:
        pieces, start = [], 0
        for match in _INDEXED_NAME.finditer(text):
            pieces += [self.escape_text(text[start : match.start()]), self.format_formula(Formula(match[0]))]
            start = match.end()
        return "".join([*pieces, self.escape_text(text[start:])])

    def format_maths(self, text: str) -> str:
        pieces, start = [], 0
        while name := _NAME.search(text, start):
            pieces.append(self.format_operators(text[start : name.start()]))
            if indexed := _INDEXED_NAME.match(text, name.start()):
                pieces += [self.format_name(indexed[1]), self.format_subscript(indexed[2] or indexed[3])]
            else:
                pieces.append(self.format_name(name[0]))
            start = (indexed or name).end()
        return "".join([*pieces, self.format_operators(text[start:])])

    def format_subscript(self, text: str) -> str:
        return self.wrap_subscript(self.format_maths(text))


class HtmlFormatter(TypesetFormatter):
    """Cells and figures as escaped HTML, which needs no script, font or other file."""

    def escape_text(self, text: str) -> str:
        return "<wbr>".join(map(escape, split_long_names(text)))

    def format_name(self, name: str) -> str:
        return f"<var>{self.escape_text(name)}</var>"

    def wrap_subscript(self, markup: str) -> str:
        return f"<sub>{markup}</sub>"

    def wrap_superscript(self, markup: str) -> str:
        return f"<sup>{markup}</sup>"

    def format_formula(self, formula: Formula) -> str:
        return f'<span class="maths">{super().format_formula(formula)}</span>'

    def format_fraction(self, value: Fraction) -> str:
        # The stylesheet hides the slash, which is there for copied text and screen readers.
        numerator, denominator = value.numerator, value.denominator
        return f'<span class="fraction"><span>{numerator}</span><span>/</span><span>{denominator}</span></span>'

    def format_scientific(self, mantissa: str, exponent: int) -> str:
        return f"{mantissa}×10<sup>{exponent}</sup>".replace("-", "−")

    @staticmethod
    def format_figure(picture: Picture) -> str:
        """Return the picture as SVG, with indexes set as subscripts to match the formulas."""
        subscript = r'\1<tspan baseline-shift="sub" font-size="75%">\2\3</tspan>'
        return re.sub(r">[^<]*</text>", lambda text: _INDEXED_NAME.sub(subscript, text[0]), picture.to_svg())
