"""A worked solution."""

from collections.abc import Iterable
from typing import Any

from bayeswork.working.records import Formula, Step, Sub


def _plain(cell: Any) -> str:
    if isinstance(cell, Formula):
        return "".join(map(_plain, cell.parts))
    if isinstance(cell, Sub):
        return f"_{cell.text}"
    return "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)


class Working:
    """A title, the steps, and the `result` that they reach."""

    def __init__(self, title: str, steps: Iterable[Step], result: Any):
        self.title, self.steps, self.result = title, tuple(steps), result

    def __str__(self) -> str:
        lines = [self.title]
        for number, step in enumerate(self.steps, 1):
            lines += ["", f"{number}. {step.title}", step.text, *map(_plain, step.formulas)]
            for table in step.tables:
                lines += [_plain(table.caption), *("  ".join(map(_plain, row)) for row in (table.columns, *table.rows))]
        return "\n".join(lines)
