"""Counts and relative frequencies of events in a model's data set."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import pandas as pd

from bayeswork.core.codes import to_finite_number
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.core.labels import Labels
from bayeswork.kinds.evaluator import Method, Questions
from bayeswork.kinds.specification import Specification
from bayeswork.notation.arithmetic import ORDERINGS
from bayeswork.notation.syntax import AllOf, AnyOf, Call, Event, Not, Relation, evaluate_event

# Takes a column's name, and returns the function that encodes its values, or None if the model has no such variable.
FindEncoder: TypeAlias = Callable[[str], Callable[[object], int] | None]


def count_rows(spec: Specification, events: tuple[Event, ...], find_encoder: FindEncoder | None = None) -> int | float:
    """Sum the weights of the rows in which all the events hold, by three-valued logic over missing values.

    A network passes `find_encoder`, since it knows the bins of a number and the states that no row has.
    """
    holds = evaluate_event(AllOf(events), partial(_test_relation, spec, find_encoder))
    selected = pd.Series(holds, spec.data.index, dtype="boolean").fillna(False).to_numpy(bool)
    total = float(spec.weights[selected].sum())
    return int(total) if total.is_integer() else total


def list_values(spec: Specification, name: str) -> Labels:
    column = spec.get_column(name)
    return Labels(column.dropna().unique().tolist(), f"a value of {column.name}")


def answer_frequency(count: Callable[[Specification, Call], float], spec: Specification, call: Call) -> float:
    """Return count(event, evidence) / count(evidence), with the given way to count."""
    if call.soft or call.forced:
        raise BayesworkError("Data alone takes neither do(...) nor soft evidence")
    total = count(spec, Call("count", events=call.conditions))
    if not total:
        raise ImpossibleEvidenceError("No row matches the evidence")
    is_known = AnyOf((AllOf(call.events), Not(AllOf(call.events))))
    if count_rows(spec, (is_known, *call.conditions)) < count_rows(spec, call.conditions):
        raise BayesworkError("Missing values leave the event undetermined in some rows; divide two counts instead")
    return count(spec, Call("count", events=call.events + call.conditions)) / total


def _answer_count(spec: Specification, call: Call) -> int | float:
    return count_rows(spec, call.events)


def _find_states(spec: Specification, name: str) -> Labels | None:
    return None if spec.columns.find(name) is None else list_values(spec, name)


def _test_relation(spec: Specification, find_encoder: FindEncoder | None, relation: Relation) -> pd.Series:
    """Return True, False or NA for each row."""
    values = list_values(spec, relation.name)
    if relation.sign in ORDERINGS:
        bound = to_finite_number(relation.state)
        numbers = [number for number in map(to_finite_number, values.labels) if number is not None]
        if bound is None or len(numbers) < len(values.labels):
            raise BayesworkError(f"{relation} needs a number on each side")
        truths = [ORDERINGS[relation.sign](number, bound) for number in numbers]
    else:
        encode = (find_encoder(relation.name) if find_encoder else None) or values.position
        truths = [(encode(value) == encode(relation.state)) == (relation.sign == "=") for value in values.labels]
    column = spec.get_column(relation.name)
    return column.astype(object).map(dict(zip(values.labels, truths, strict=True))).astype("boolean")


QUESTIONS = Questions(
    "Data alone",
    {"count": Method(_answer_count), "probability": Method(partial(answer_frequency, _answer_count))},
    _find_states,
    advice=". A model needs edges, a target, authors or a network beside its data",
)
