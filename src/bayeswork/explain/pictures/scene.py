"""What a picture and a page of a network both show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeswork.model.evidence import Evidence
from bayeswork.model.model import Model

_MOST_LEAVES_IN_A_ROW = 6
_ROWS_OF_LEAVES = 3


class Line(NamedTuple):
    """An edge. A utility is numbered after the variables. `strength` is the share of searches that found the edge."""

    tail: int
    head: int
    strength: float | None
    is_unsettled: bool
    is_seen: bool  # by a decision
    rows: int = 1  # the fewest that it spans

    @property
    def width(self) -> float:
        return 1.2 if self.strength is None else round(0.4 + 3 * self.strength**2, 2)


@dataclass(frozen=True)
class Scene:
    """A network under some evidence, with each variable's belief and each utility's expectation if they are shown."""

    model: Model
    evidence: Evidence
    beliefs: Sequence[np.ndarray] = ()
    expectations: Sequence[float] = ()
    target: int | None = None
    title: str | None = None
    column_height: int = 0  # the variables in each step of a network over time

    def mark(self, variable: int) -> str:
        """The word for what has been done to the variable, if anything."""
        if self.model.names[variable] in self.model.provenance.forced:
            return "forced"
        if variable in self.evidence.hard:
            return "chosen" if variable in self.model.sees else "observed"
        return "soft evidence" if variable in self.evidence.soft else ""

    def lines(self) -> list[Line]:
        model = self.model
        names = [*model.names, *(utility.node.name for utility in model.utilities)]
        place = {name: number for number, name in enumerate(names)}
        strengths = {frozenset([pair.parent, pair.child]): pair.strength for pair in model.provenance.strengths}
        unsettled = set(model.provenance.unsettled)
        rows = self._staggered()
        return [
            Line(
                place[parent],
                place[child],
                strengths.get(frozenset([parent, child])),
                is_unsettled=(parent, child) in unsettled,
                is_seen=place[child] in model.sees,
                rows=rows.get(place[child], 1),
            )
            for parent, child in model.edges
        ]

    def _staggered(self) -> dict[int, int]:
        """How far down each leaf of a wide fan goes, so that naive Bayes is not drawn as one long row."""
        children = self.model.children
        rows: dict[int, int] = {}
        for own in children:
            leaves = [child for child in own if not children[child]]
            if len(leaves) > _MOST_LEAVES_IN_A_ROW:
                rows |= {leaf: 1 + place % _ROWS_OF_LEAVES for place, leaf in enumerate(leaves)}
        return rows

    def key(self) -> list[str]:
        """What the unusual edges and bars mean."""
        lines, undecided = self.lines(), self.model.sees.keys() - self.evidence.hard.keys()
        meanings = {
            "thicker: found in more of the resamples": any(line.strength is not None for line in lines),
            "dashed, with a hollow head: direction not settled": any(line.is_unsettled for line in lines),
            "dashed: seen before deciding": any(line.is_seen for line in lines),
            "open decisions follow their best policy": bool(self.beliefs and undecided),
        }
        return [meaning for meaning, applies in meanings.items() if applies]
