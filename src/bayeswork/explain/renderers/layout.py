"""What all renderers share: the steps in order, numbered, and what is left out of a long solution."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from bayeswork.explain.records import Formula, Step, Table
from bayeswork.explain.renderers.digits import Digits, is_number

if TYPE_CHECKING:
    from bayeswork.explain.pictures import Picture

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
