"""The records that a worked solution is made of. They hold plain text and unrounded numbers, never markup."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from bayeswork.render.picture import Picture


Number = float | Fraction | Decimal  # a Decimal holds what is too small for a float

_MOST_TERMS = 16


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
    """One line of working, in parts: text, numbers, subscripts and superscripts.

    `Formula("P(Rain=yes) = ", 0.2, " × ", Fraction(1, 3))`. HTML and LaTeX set it as mathematics.
    """

    parts: tuple[str | Number | Sub | Sup, ...]

    def __init__(self, *parts: "str | Number | Sub | Sup | Formula"):
        pieces = [part.parts if isinstance(part, Formula) else (part,) for part in parts]
        vars(self).update(parts=tuple(part for piece in pieces for part in piece))

    @classmethod
    def joining(cls, separator: str, terms: Iterable["str | Number | Formula"]) -> "Formula":
        """The terms with the separator between them, as in `Formula.joining(" × ", numbers)`. Many are cut short."""
        shown = list(terms)
        if len(shown) > _MOST_TERMS:
            shown[4:-1] = [f"… ({len(shown) - 5:,} more)"]
        return cls(*[part for term in shown for part in (separator, term)][1:])


Cell: TypeAlias = str | Number | Formula | None


@dataclass(frozen=True, init=False)
class Table:
    """Column headings and rows of cells. A cell is text, a number, a Formula, or None for a blank.

    Floats are rounded to four significant digits, integers shown in full and Fractions as 2/27; pass a
    string to show a number another way. A long table is shortened when shown. `omitted` counts further rows that
    the maker left out.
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


@dataclass(frozen=True, init=False)
class Step:
    """One step, shown in this order: its title, a paragraph, lines of formulas, tables, a figure, its own steps.

    `unwritten` calculations are left to the reader. They are not shown, but their numbers get the digits they need.
    """

    title: str
    text: str
    formulas: tuple[str | Formula, ...]
    tables: tuple[Table, ...]
    figure: "Picture | None"
    steps: "tuple[Step, ...]"
    unwritten: tuple[Formula, ...]

    def __init__(
        self,
        title: str,
        text: str = "",
        formulas: Iterable[str | Formula] = (),
        tables: Iterable[Table] = (),
        figure: "Picture | None" = None,
        steps: "Iterable[Step]" = (),
        unwritten: Iterable[Formula] = (),
    ):
        vars(self).update(title=title, text=text, formulas=tuple(formulas), tables=tuple(tables))
        vars(self).update(figure=figure, steps=tuple(steps), unwritten=tuple(unwritten))
