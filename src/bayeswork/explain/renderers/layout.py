"""What all renderers share: how numbers read, and what is left out of a long solution."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NamedTuple

from bayeswork.explain.records import Formula, Step, Sub, Table
from bayeswork.io.terminal import printable

DECIMALS = Context(prec=17, Emin=MIN_EMIN, Emax=MAX_EMAX)
_LONGEST_FRACTION = 10**30
_LONGEST_INTEGER = 10**12


@dataclass(frozen=True)
class Spelling:
    """How one format writes text, a subscript, a fraction, and a number with a power of ten."""

    text: Callable[[str], str]
    subscript: Callable[[str], str]
    fraction: Callable[[Fraction], str] = str
    scientific: Callable[[str, int], str] = "{}e{}".format
    digits: int = 4

    def __call__(self, cell: Any) -> str:
        if isinstance(cell, Formula):
            return "".join(map(self, cell.parts))
        if isinstance(cell, Sub):
            return self.subscript(self(cell.text))
        if not is_number(cell):
            return "" if cell is None else self.text(printable(cell))
        if isinstance(cell, Integral) and abs(int(cell)) < _LONGEST_INTEGER:
            return f"{cell:,}"
        if isinstance(cell, Fraction):
            if max(abs(cell.numerator), cell.denominator) < _LONGEST_FRACTION:
                return self.fraction(cell)
            return self.text("≈") + self(DECIMALS.divide(cell.numerator, cell.denominator))
        mantissa, _, exponent = rounded(cell, self.digits).partition("e")
        return self.scientific(mantissa, int(exponent)) if exponent else mantissa


def is_number(cell: Any) -> bool:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)


def rounded(number: Any, digits: int) -> str:
    """The number to `digits` significant digits, or in full if that takes at most two more, as 0.84645 does."""
    value = Decimal(number if isinstance(number, Decimal | int) else float(number))
    if not value.is_finite():
        return str(float(value))

    def to(precision: int) -> Decimal:
        return Context(prec=precision, Emin=MIN_EMIN, Emax=MAX_EMAX).plus(value)

    shown = to(digits + 2).normalize(DECIMALS)
    if shown != to(max(12, digits + 2)):
        while to(digits) == 1:  # what is not certain must not read as 1
            digits += 1
        shown = to(max(digits, value.adjusted() + 1) if value.adjusted() < 6 else digits)
    return f"{shown:f}" if -5 <= shown.adjusted() < 6 else f"{shown:e}"


def right_aligned(table: Table) -> list[bool]:
    """For each column, whether it holds numbers."""
    return [any(is_number(row[column]) for row in table.rows) for column in range(len(table.columns))]


class Shown(NamedTuple):
    """A step as it is shown. `notes` say what is missing."""

    heading: str
    step: Step
    notes: list[str]


def shortened(steps: Sequence[Step], most_steps: float, most_rows: float) -> Iterator[Shown]:
    """The steps, numbered, without the middle of a long solution or the end of a long step."""
    gap = range(0)
    if len(steps) > most_steps + 1:
        at_end = math.ceil(most_steps / 4)
        gap = range(int(most_steps) - at_end, len(steps) - at_end)
    for place, step in enumerate(steps):
        if place not in gap:
            yield _shortened_step(f"{place + 1}. " * (len(steps) > 1) + step.title, step, most_rows)
        elif place == gap.start:
            note = f"These {len(gap):,} steps are not shown."
            yield Shown(f"Steps {place + 1} to {gap.stop}", Step(""), [note])


def _shortened_step(heading: str, step: Step, most_rows: float) -> Shown:
    most = int(min(most_rows, 10**9))
    formulas, tables = step.formulas[:most], []
    for table in step.tables[: max(12, most // 2)]:
        rows = table.rows[:most]
        tables.append(Table(table.columns, rows, table.caption, table.omitted + len(table.rows) - len(rows)))
    missing = {"line": len(step.formulas) - len(formulas), "table": len(step.tables) - len(tables)}
    notes = [not_shown(count, noun) for noun, count in missing.items() if count]
    return Shown(heading, Step(step.title, step.text, formulas, tables, step.figure), notes)


def not_shown(count: int, noun: str = "row") -> str:
    return f"… {count:,} more {noun}{'s' * (count > 1)} not shown"
