"""The parts of a worked solution: steps, formulas and tables. They hold plain text and unrounded numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TypeAlias

from bayeswork.render.picture import Picture

Number = float | Fraction | Decimal  # a Decimal holds what is too small for a float

_MAX_TERMS = 16  # in a sum or product; more terms can be checked by hand, but make longer lines


@dataclass(frozen=True)
class Sub:
    """A subscript in a Formula."""

    text: str


@dataclass(frozen=True)
class Sup:
    """A superscript in a Formula."""

    text: str


@dataclass(frozen=True, init=False)
class Formula:
    """One line of mathematics, as a sequence of text, numbers, subscripts and superscripts.

    An example is `Formula("P(Rain=yes) = ", 0.2, " × ", Fraction(1, 3))`. Nested formulas are flattened.
    """

    parts: tuple[str | Number | Sub | Sup, ...]

    def __init__(self, *parts: "str | Number | Sub | Sup | Formula"):
        pieces = [part.parts if isinstance(part, Formula) else (part,) for part in parts]
        vars(self).update(parts=tuple(part for piece in pieces for part in piece))

    @classmethod
    def joining(cls, separator: str, terms: Iterable["str | Number | Formula"]) -> "Formula":
        """Join the terms with a separator such as " × ", eliding the middle of a long list."""
        visible = list(terms)
        if len(visible) > _MAX_TERMS:
            visible[4:-1] = [f"… ({len(visible) - 5:,} more)"]
        return cls(*[part for term in visible for part in (separator, term)][1:])


Cell: TypeAlias = str | Number | Formula | None


@dataclass(frozen=True, init=False)
class Table:
    """Column headings and rows of cells. A cell is text, a number, a Formula, or None if it is empty.

    Floats are rounded for display, while integers and Fractions are exact unless huge; pass a string to show a number
    another way. A long table is truncated for display, and `omitted` counts any rows that were left out before that.
    """

    columns: tuple[str | Formula, ...]
    rows: tuple[tuple[Cell, ...], ...]
    caption: str | Formula
    omitted: int

    def __init__(
        self,
        columns: Iterable[str | Formula],
        rows: Iterable[Iterable[object]],
        caption: str | Formula = "",
        omitted: int = 0,
    ):
        vars(self).update(columns=tuple(columns), rows=tuple(map(tuple, rows)), caption=caption, omitted=omitted)


@dataclass(frozen=True)
class Step:
    """One step of a worked solution: a title, a paragraph, formulas, tables, a figure and substeps, in that order.

    `unwritten` holds calculations left to the reader. They are not displayed, but their operands get guard digits.
    """

    title: str
    text: str = ""
    formulas: Sequence[str | Formula] = ()
    tables: Sequence[Table] = ()
    figure: Picture | None = None
    steps: "Sequence[Step]" = ()
    unwritten: Sequence[Formula] = ()

    def __post_init__(self) -> None:
        for field in ("formulas", "tables", "steps", "unwritten"):
            vars(self)[field] = tuple(vars(self)[field])

    @property
    def is_answer(self) -> bool:
        """Whether the step is titled "Answer" or "Answers", and so is set in a box."""
        return self.title in ("Answer", "Answers")
