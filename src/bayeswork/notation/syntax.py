"""The abstract syntax tree of a question, and the table of forms that a question can take.

Names and states stay as text in the tree. The model that answers the question matches them to its own.
"""

import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels

_BOOLEAN_STATES = [("yes", "no"), ("true", "false"), ("t", "f"), ("y", "n")]

Truth = TypeVar("Truth", bool, np.ndarray, pd.Series)

# The numbers of arguments that a form may take.
_ZERO, _ONE, _TWO = range(1), range(1, 2), range(2, 3)
_ZERO_OR_MORE, _ONE_OR_MORE, _TWO_OR_MORE = range(sys.maxsize), range(1, sys.maxsize), range(2, sys.maxsize)


class Form(NamedTuple):
    """The signature of one kind of question. Its arguments, before the bar, are all variables or all events.

    Where a form takes no variables, a bare name is shorthand for an event: `Rain` means `Rain=yes`.
    """

    example: str
    variables: range = range(0)  # the allowed numbers of bare names; empty if it takes only events
    events: range = range(0)  # the allowed numbers of events; empty if it takes only bare names
    after_bar: Literal["evidence", "variables"] | None = None  # what may follow the bar, if anything
    has_index: bool = False  # whether an index is required, as in sum[Rain](...)
    is_number: bool = True  # whether the answer is one number


FORMS = {
    "probability": Form("P(Rain=yes | Late=yes)", events=_ONE_OR_MORE, after_bar="evidence"),
    "distribution": Form("P(Rain | Late=yes)", variables=_ONE_OR_MORE, after_bar="evidence", is_number=False),
    "odds": Form("odds(Rain=yes | Late=yes)", events=_ONE_OR_MORE, after_bar="evidence"),
    "best": Form("best(Rain | Late=yes)", variables=_ONE_OR_MORE, after_bar="evidence", is_number=False),
    "weight": Form("weight(Traffic=no | Rain=yes, Late=yes)", events=_ONE_OR_MORE, after_bar="evidence"),
    "independence": Form("Rain _|_ Late | Traffic", is_number=False),  # a Separation, with its own syntax
    "backdoor": Form("backdoor(Treatment, Outcome)", variables=_TWO, is_number=False),
    "blanket": Form("blanket(Traffic)", variables=_ONE, is_number=False),
    "reachable": Form("reachable(Rain | Late)", variables=_ONE_OR_MORE, after_bar="variables", is_number=False),
    "parameters": Form("parameters", events=_ZERO),
    "joint_parameters": Form("joint_parameters", events=_ZERO),
    "Z": Form("Z", events=_ZERO),
    "partition": Form("partition", events=_ZERO),  # the same as Z, for a network with a variable of that name
    "mean": Form("mean(Weight | Infected=no)", variables=_ONE, after_bar="evidence"),
    "variance": Form("variance(Weight | Infected=no)", variables=_ONE, after_bar="evidence"),
    "sd": Form("sd(Weight | Infected=no)", variables=_ONE, after_bar="evidence"),
    "density": Form("density(Weight=77 | Infected=no)", events=_ONE_OR_MORE, after_bar="evidence"),
    "meu": Form("meu or meu(Test=good)", events=_ZERO_OR_MORE),
    "utility": Form("utility(Street=Queen)", events=_ONE_OR_MORE, after_bar="evidence"),
    "decide": Form("decide(Street)", variables=_ONE, after_bar="evidence", is_number=False),
    "vpi": Form("vpi(Oil, Drill)", variables=_TWO_OR_MORE, after_bar="evidence"),
    "stationary": Form("stationary(Rain=yes)", variables=_ONE_OR_MORE, events=_ONE_OR_MORE),
    "viterbi": Form("viterbi(Rain[2]=yes | Umbrella[1]=yes)", events=_ONE_OR_MORE, after_bar="evidence"),
    "loglik": Form("loglik", events=_ZERO),
    "count": Form("count(Rain=yes, Late=no)", events=_ZERO_OR_MORE),
    "product": Form("product[Rain](Rain=yes, Traffic=no)", events=_ONE_OR_MORE, has_index=True),
    "sum": Form("sum[Rain](Traffic=no)", events=_ONE_OR_MORE, has_index=True),
    "cluster": Form("cluster[0](David=in, Computer=on)", events=_ONE_OR_MORE, has_index=True),
    "separator": Form("separator[1](David=in)", events=_ONE_OR_MORE, has_index=True),
    "author": Form("author(Disputed)", variables=_ONE, is_number=False),
}
MOMENTS = ("mean", "variance", "sd")
_SYMBOLIC_FORMS = ("probability", "distribution", "independence")  # written with P or ⊥, and not by name
KEYWORDS = Labels(["P", *(function for function in FORMS if function not in _SYMBOLIC_FORMS)], "a kind of question")
ALIASES = {"Pr": "P", "E": "mean", "𝔼": "mean", "Var": "variance", "var": "variance", "V": "variance"}  # case matters

LOG_BASES = {"ln": math.e, "log2": 2, "log10": 10}
MATHS_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "ln": math.log,
    "log2": math.log2,
    "log10": math.log10,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "abs": abs,
}


@dataclass(frozen=True)
class Relation:
    """An atomic event, such as `Rain=yes` or `Roll>6`. The sign is one of = != < <= > >=."""

    name: str
    sign: str
    state: str

    def __str__(self) -> str:
        return f"{self.name}{self.sign}{self.state}"


@dataclass(frozen=True)
class Not:
    part: "Event"

    def __str__(self) -> str:
        return f"not {_format_operand(self.part)}"


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Event", ...]

    def __str__(self) -> str:
        return " and ".join(map(_format_operand, self.parts))


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Event", ...]

    def __str__(self) -> str:
        return " or ".join(map(_format_operand, self.parts))


Event: TypeAlias = Relation | Not | AllOf | AnyOf


def _format_operand(event: Event) -> str:
    return f"({event})" if isinstance(event, AllOf | AnyOf) else str(event)


def iter_relations(*events: Event) -> Iterator[Relation]:
    """Yield the atomic events within these events, from left to right."""
    for event in events:
        if isinstance(event, Relation):
            yield event
        elif isinstance(event, Not):
            yield from iter_relations(event.part)
        else:
            yield from iter_relations(*event.parts)


def list_variables(*events: Event) -> list[str]:
    """Return the variable of each atomic event, with any repeats."""
    return [relation.name for relation in iter_relations(*events)]


def evaluate_event(event: Event, test_relation: Callable[[Relation], Truth]) -> Truth:
    """Return whether the event holds, given a test for each relation. Arrays are combined elementwise."""
    if isinstance(event, Relation):
        return test_relation(event)
    if isinstance(event, Not):
        return evaluate_event(event.part, test_relation) ^ True  # ~True would be -2
    truths = [evaluate_event(part, test_relation) for part in event.parts]
    if isinstance(event, AllOf):
        always: Any = True  # the value of an empty conjunction
        return reduce(operator.and_, truths, always)
    return reduce(operator.or_, truths)


@dataclass(frozen=True)
class SoftEvidence:
    """Likelihood evidence such as `Smoke ~ 0.8:0.1`, with the likelihoods in the order of the states."""

    name: str
    likelihoods: tuple[Fraction, ...]

    def __str__(self) -> str:
        return f"{self.name} ~ {':'.join(f'{float(likelihood):g}' for likelihood in self.likelihoods)}"


def _is_assignment(events: tuple[Event, ...]) -> bool:
    return len({event.name for event in events if isinstance(event, Relation) and event.sign == "="}) == len(events)


def to_assignment(events: Iterable[Event]) -> dict[str, str]:
    """Return the events as `{name: state}`, or raise if they do not assign one state to each variable."""
    states: dict[str, str] = {}
    for event in events:
        if not isinstance(event, Relation) or event.sign != "=":
            raise BayesworkError(f"This question takes one state for each variable, not {event}")
        if event.name in states:
            raise BayesworkError(f"{event.name} is named twice")
        states[event.name] = event.state
    return states


def get_keyword(function: str) -> str:
    """Return the word with which a form is written."""
    return "P" if function in ("probability", "distribution") else function


@dataclass(frozen=True)
class Call:
    """One query to a model: `function[index](targets or events | conditions, soft, do(forced))`.

    `function` is a key of FORMS: `P(Rain)` is "distribution", with targets, and `P(Rain=yes)` is "probability",
    with events. `events` and `conditions` are conjunctions. `observed` holds the bare names after the bar, in a form
    that takes variables there.
    """

    function: str
    targets: tuple[str, ...] = ()
    events: tuple[Event, ...] = ()
    conditions: tuple[Event, ...] = ()
    soft: tuple[SoftEvidence, ...] = ()
    forced: tuple[Relation, ...] = ()
    observed: tuple[str, ...] = ()
    index: str | None = None

    def __str__(self) -> str:
        word = get_keyword(self.function)
        if self.index is not None:
            word += f"[{self.index}]"
        before = ", ".join(map(str, self.targets + self.events))
        after = [
            *(f"do({relation})" for relation in self.forced),
            *map(str, self.observed + self.conditions + self.soft),
        ]
        if after:
            return f"{word}({before} | {', '.join(after)})"
        return f"{word}({before})" if before else word

    def with_states(self, function: str, states: Iterable[object]) -> "Call":
        """Return a call of `function` whose events assign these states to the targets, in order."""
        events = tuple(Relation(name, "=", str(state)) for name, state in zip(self.targets, states, strict=True))
        return replace(self, function=function, targets=(), events=events)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the events and evidence are plain assignments, so that `event` and `given` describe them fully."""
        return not (self.soft or self.forced) and _is_assignment(self.events) and _is_assignment(self.conditions)

    @property
    def event(self) -> dict[str, str]:
        """The events as `{name: state}`. It raises if they are not a plain assignment."""
        return to_assignment(self.events)

    @property
    def given(self) -> dict[str, str]:
        """The evidence as `{name: state}`. It raises if that is not a plain assignment."""
        if self.soft or self.forced:
            raise BayesworkError("This question takes evidence such as Rain=yes, not do(...) or soft evidence")
        return to_assignment(self.conditions)


@dataclass(frozen=True)
class Separation:
    """A question of conditional independence: `x _|_ y | given`."""

    function: ClassVar[str] = "independence"

    x: tuple[str, ...]
    y: tuple[str, ...]
    given: tuple[str, ...]

    def __str__(self) -> str:
        sides = f"{', '.join(self.x)} ⊥ {', '.join(self.y)}"
        return f"{sides} | {', '.join(self.given)}" if self.given else sides


@dataclass(frozen=True)
class Calculation:
    """A chain of operands, evaluated from left to right, with one of + - * / ^ between each two."""

    operands: tuple["Quantity", ...]
    signs: tuple[str, ...]


@dataclass(frozen=True)
class MathsFunction:
    """One of MATHS_FUNCTIONS, such as `ln`, applied to a number."""

    function: str
    operand: "Quantity"


@dataclass(frozen=True)
class Comparison:
    left: "Quantity"
    sign: str
    right: "Quantity"


Quantity: TypeAlias = Call | Calculation | MathsFunction | Fraction | int
ParsedQuestion: TypeAlias = Quantity | Comparison | Separation


def iter_calls(question: ParsedQuestion) -> Iterator[Call | Separation]:
    """Yield the parts of a question that a model must answer, from left to right."""
    match question:
        case Call() | Separation():
            yield question
        case Calculation(operands):
            for operand in operands:
                yield from iter_calls(operand)
        case MathsFunction(_, operand):
            yield from iter_calls(operand)
        case Comparison(left, _, right):
            yield from iter_calls(left)
            yield from iter_calls(right)


def gives_number(question: ParsedQuestion) -> bool:
    """Return whether the answer is one number, and not a distribution, a truth value or names."""
    if isinstance(question, Call):
        return FORMS[question.function].is_number and not (question.function == "stationary" and question.targets)
    return not isinstance(question, Comparison | Separation)


def find_truth_value(states: Labels, truth: bool) -> int | None:
    """Return the code of the state that means true, or false, if the states are a pair such as yes and no."""
    for pair in _BOOLEAN_STATES:
        true, false = map(states.find, pair)
        if len(states.labels) == 2 and None not in (true, false):
            return true if truth else false
    return None
