"""Counting the rows of a model's data in which an event holds."""

from typing import TYPE_CHECKING

import pandas as pd

from bayeswork.model.cuts import finite_number
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels
from bayeswork.questions.answerer import Answerer
from bayeswork.questions.events import ORDERINGS
from bayeswork.questions.syntax import AllOf, Call, Event, Is, Not

if TYPE_CHECKING:
    from bayeswork.claims.models import Subject


class DataAnswerer(Answerer):
    subject = "Data alone"
    advice = ". A model needs edges, a target, authors or a network beside its data"

    def __init__(self, source: "Subject"):
        self.source = source

    def states_of(self, name: str) -> Labels | None:
        if self.source.columns.find(name) is None:
            return None
        cells = self.source.data[self.source.columns.match(name)]
        return Labels(cells.dropna().unique().tolist(), f"a value of {cells.name}")

    def answer_count(self, call: Call) -> int | float:
        return count_rows(self.source, call.events)


def count_rows(source: "Subject", events: tuple[Event, ...]) -> int | float:
    """A row is left out if a blank in it leaves the matter open."""
    total = float(source.weights[_holds(source, AllOf(events)).fillna(False).to_numpy(bool)].sum())
    return int(total) if total.is_integer() else total


def _holds(source: "Subject", event: Event) -> pd.Series:
    """True, false or unknown for each row."""
    if isinstance(event, Is):
        return _relation(source, event)
    if isinstance(event, Not):
        return ~_holds(source, event.part)
    result = pd.Series(isinstance(event, AllOf), source.data.index, dtype="boolean")
    for part in event.parts:
        result = result & _holds(source, part) if isinstance(event, AllOf) else result | _holds(source, part)
    return result


def _relation(source: "Subject", relation: Is) -> pd.Series:
    cells = source.data[source.columns.match(relation.name)]
    values = cells.dropna().unique().tolist()
    if relation.sign in ORDERINGS:
        bound, numbers = finite_number(relation.state), list(map(finite_number, values))
        if bound is None or None in numbers:
            raise BayesworkError(f"{relation} needs a number on each side")
        truths = [ORDERINGS[relation.sign](number, bound) for number in numbers]
    else:
        code = Labels(values, f"a value of {cells.name}").position
        if source.is_network and source.ours.states_of(relation.name):  # which knows its bins, and unseen states
            code = source.ours.coder(relation.name)
        truths = [(code(value) == code(relation.state)) == (relation.sign == "=") for value in values]
    return cells.astype(object).map(dict(zip(values, truths, strict=True))).astype("boolean")
