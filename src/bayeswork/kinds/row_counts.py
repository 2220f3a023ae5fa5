"""Counting the rows of a model's data in which an event holds."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from bayeswork.core.codes import finite_number
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.core.labels import Labels
from bayeswork.kinds.evaluator import Answerer
from bayeswork.network.events import ORDERINGS
from bayeswork.network.model import Model
from bayeswork.notation.syntax import AllOf, AnyOf, Call, Event, Is, Not, truth

if TYPE_CHECKING:
    from bayeswork.check.cross_check import Subject


class DataAnswerer(Answerer):
    subject = "Data alone"
    advice = ". A model needs edges, a target, authors or a network beside its data"

    def __init__(self, source: "Subject"):
        self.source = source

    def states_of(self, name: str) -> Labels | None:
        return None if self.source.columns.find(name) is None else self.values_of(name)

    def values_of(self, name: str) -> Labels:
        cells = self.source.column(name)
        return Labels(cells.dropna().unique().tolist(), f"a value of {cells.name}")

    def answer_count(self, call: Call) -> int | float:
        return count_rows(self.source, call.events)

    def answer_probability(self, call: Call) -> float:
        """The event's share of the rows that have what is given."""
        if call.soft or call.forced:
            raise BayesworkError("Data alone takes neither do(...) nor soft evidence")
        total = self.answer_count(Call("count", events=call.conditions))
        if not total:
            raise ImpossibleEvidenceError("No row has what is given")
        is_settled = AnyOf((AllOf(call.events), Not(AllOf(call.events))))
        if count_rows(self.source, (is_settled, *call.conditions)) < count_rows(self.source, call.conditions):
            raise BayesworkError("Blanks leave the event open in some rows, so divide one count by another")
        return self.answer_count(Call("count", events=call.events + call.conditions)) / total


def count_rows(source: "Subject", events: tuple[Event, ...], model: Model | None = None) -> int | float:
    """A row is left out if a blank leaves the matter open. A network's model knows bins and unseen states."""
    holds = pd.Series(truth(AllOf(events), partial(_relation, source, model)), source.data.index, dtype="boolean")
    total = float(source.weights[holds.fillna(False).to_numpy(bool)].sum())
    return int(total) if total.is_integer() else total


def _relation(source: "Subject", model: Model | None, relation: Is) -> pd.Series:
    cells = source.column(relation.name)
    values = cells.dropna().unique().tolist()
    if relation.sign in ORDERINGS:
        bound = finite_number(relation.state)
        numbers = [number for number in map(finite_number, values) if number is not None]
        if bound is None or len(numbers) < len(values):
            raise BayesworkError(f"{relation} needs a number on each side")
        truths = [ORDERINGS[relation.sign](number, bound) for number in numbers]
    else:
        code: Callable[[object], int] = Labels(values, f"a value of {cells.name}").position
        if model is not None and (variable := model.variables.find(relation.name)) is not None:
            code = partial(model.code, variable)
        truths = [(code(value) == code(relation.state)) == (relation.sign == "=") for value in values]
    return cells.astype(object).map(dict(zip(values, truths, strict=True))).astype("boolean")
