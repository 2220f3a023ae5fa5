"""The records that a question is read into. Names and states stay text, for a model to match to its own.

Every kind of question, and the functions of a number.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels

Truth = TypeVar("Truth", bool, np.ndarray, pd.Series)


@dataclass(frozen=True)
class Is:
    """`Rain=yes` or `Roll>6`. The sign is one of = != < <= > >=."""

    name: str
    sign: str
    state: str

    def __str__(self) -> str:
        return f"{self.name}{self.sign}{self.state}"


@dataclass(frozen=True)
class Not:
    part: "Event"

    def __str__(self) -> str:
        return f"not {_bracketed(self.part)}"


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Event", ...]

    def __str__(self) -> str:
        return " and ".join(map(_bracketed, self.parts))


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Event", ...]

    def __str__(self) -> str:
        return " or ".join(map(_bracketed, self.parts))


Event: TypeAlias = Is | Not | AllOf | AnyOf


def _bracketed(event: Event) -> str:
    return f"({event})" if isinstance(event, AllOf | AnyOf) else str(event)


def relations(*events: Event) -> Iterator[Is]:
    """The smallest parts of the events."""
    for event in events:
        if isinstance(event, Is):
            yield event
        elif isinstance(event, Not):
            yield from relations(event.part)
        else:
            yield from relations(*event.parts)


def mentioned(*events: Event) -> list[str]:
    return [relation.name for relation in relations(*events)]


def truth(event: Event, of_relation: Callable[[Is], Truth]) -> Truth:
    """Whether the event holds, from whether each relation does. A truth may be an array of them."""
    if isinstance(event, Is):
        return of_relation(event)
    if isinstance(event, Not):
        return truth(event.part, of_relation) ^ True  # ~ would make -2 of a bool
    truths = [truth(part, of_relation) for part in event.parts]
    if isinstance(event, AllOf):
        always: Any = True
        return reduce(operator.and_, truths, always)
    return reduce(operator.or_, truths)


@dataclass(frozen=True)
class Soft:
    """`Smoke ~ 0.8:0.1`, with the likelihoods in the order of the states."""

    name: str
    likelihoods: tuple[Fraction, ...]

    def __str__(self) -> str:
        return f"{self.name} ~ {':'.join(f'{float(likelihood):g}' for likelihood in self.likelihoods)}"


def _is_plain(events: tuple[Event, ...]) -> bool:
    return len({event.name for event in events if isinstance(event, Is) and event.sign == "="}) == len(events)


def states_in(events: Iterable[Event]) -> dict[str, str]:
    """The events as `{name: state}`, or an error if they say more than that can."""
    states: dict[str, str] = {}
    for event in events:
        if not isinstance(event, Is) or event.sign != "=":
            raise BayesworkError(f"This question takes one state for each variable, unlike {event}")
        if event.name in states:
            raise BayesworkError(f"{event.name} is named twice")
        states[event.name] = event.state
    return states


def word_for(function: str) -> str:
    return "P" if function in ("probability", "distribution") else function


@dataclass(frozen=True)
class Call:
    """`function[index](targets or events | conditions, soft, do(forced))`. All the events hold, as do all conditions.

    `P(Rain)` is the function "distribution", with targets, and `P(Rain=yes)` is "probability", with events.
    `observed` are bare names after the bar, in a form that takes no states there.
    """

    function: str
    targets: tuple[str, ...] = ()
    events: tuple[Event, ...] = ()
    conditions: tuple[Event, ...] = ()
    soft: tuple[Soft, ...] = ()
    forced: tuple[Is, ...] = ()
    observed: tuple[str, ...] = ()
    index: str | None = None

    def __str__(self) -> str:
        word = word_for(self.function)
        if self.index is not None:
            word += f"[{self.index}]"
        before = ", ".join(map(str, self.targets + self.events))
        after = [*(f"do({setting})" for setting in self.forced), *map(str, self.observed + self.conditions + self.soft)]
        if after:
            return f"{word}({before} | {', '.join(after)})"
        return f"{word}({before})" if before else word

    def with_states(self, function: str, states: Iterable[object]) -> "Call":
        """The call of another function, in which each target is given one of these states in turn."""
        events = tuple(Is(name, "=", str(state)) for name, state in zip(self.targets, states, strict=True))
        return replace(self, function=function, targets=(), events=events)

    @cached_property
    def is_plain(self) -> bool:
        """Whether every part gives one state of a variable, so that `event` and `given` say it all."""
        return not (self.soft or self.forced) and _is_plain(self.events) and _is_plain(self.conditions)

    @property
    def event(self) -> dict[str, str]:
        """The events as `{name: state}`, or an error if they say more than that can."""
        return states_in(self.events)

    @property
    def given(self) -> dict[str, str]:
        """What follows the bar as `{name: state}`, or an error if it says more than that can."""
        if self.soft or self.forced:
            raise BayesworkError("This question takes findings such as Rain=yes, not do(...) or soft evidence")
        return states_in(self.conditions)


@dataclass(frozen=True)
class Separation:
    """`x _|_ y | given`."""

    function: ClassVar[str] = "independence"

    x: tuple[str, ...]
    y: tuple[str, ...]
    given: tuple[str, ...]

    def __str__(self) -> str:
        sides = f"{', '.join(self.x)} ⊥ {', '.join(self.y)}"
        return f"{sides} | {', '.join(self.given)}" if self.given else sides


@dataclass(frozen=True)
class Calculation:
    """Operands taken from left to right, with one of + - * / ^ between each two."""

    operands: tuple["Quantity", ...]
    signs: tuple[str, ...]


@dataclass(frozen=True)
class Applied:
    """A function of a number, such as `ln`."""

    function: str
    operand: "Quantity"


@dataclass(frozen=True)
class Comparison:
    left: "Quantity"
    sign: str
    right: "Quantity"


Quantity: TypeAlias = Call | Calculation | Applied | Fraction | int
Parsed: TypeAlias = Quantity | Comparison | Separation


def calls_in(question: Parsed) -> Iterator[Call | Separation]:
    """The parts of a question that a model must answer, from left to right."""
    match question:
        case Call() | Separation():
            yield question
        case Calculation(operands):
            for operand in operands:
                yield from calls_in(operand)
        case Applied(_, operand):
            yield from calls_in(operand)
        case Comparison(left, _, right):
            yield from calls_in(left)
            yield from calls_in(right)


class Form(NamedTuple):
    """How a kind of question is written.

    `shape` is a pattern over its parts in order: i for an index, then t for each bare name or e for each event,
    then after the bar o for each bare name or g for each finding. Where it takes no bare name, one is shorthand.
    """

    example: str
    shape: str
    is_number: bool = True


FORMS = {
    "probability": Form("P(Rain=yes | Late=yes)", "e+g*"),
    "distribution": Form("P(Rain | Late=yes)", "t+g*", is_number=False),
    "odds": Form("odds(Rain=yes | Late=yes)", "e+g*"),
    "best": Form("best(Rain | Late=yes)", "t+g*", is_number=False),
    "weight": Form("weight(Traffic=no | Rain=yes, Late=yes)", "e+g*"),
    "independence": Form("Rain _|_ Late | Traffic", "", is_number=False),
    "backdoor": Form("backdoor(Treatment, Outcome)", "tt", is_number=False),
    "blanket": Form("blanket(Traffic)", "t", is_number=False),
    "reachable": Form("reachable(Rain | Late)", "t+o*", is_number=False),
    "parameters": Form("parameters", ""),
    "joint_parameters": Form("joint_parameters", ""),
    "mean": Form("mean(Weight | Infected=no)", "tg*"),
    "variance": Form("variance(Weight | Infected=no)", "tg*"),
    "sd": Form("sd(Weight | Infected=no)", "tg*"),
    "density": Form("density(Weight=77 | Infected=no)", "e+g*"),
    "meu": Form("meu or meu(Test=good)", "e*"),
    "utility": Form("utility(Street=Queen)", "e+g*"),
    "decide": Form("decide(Street)", "tg*", is_number=False),
    "vpi": Form("vpi(Oil, Drill)", "tt+g*"),
    "stationary": Form("stationary(Rain=yes)", "t+|e+"),
    "viterbi": Form("viterbi(Rain[2]=yes | Umbrella[1]=yes)", "e+g*"),
    "loglik": Form("loglik", ""),
    "count": Form("count(Rain=yes, Late=no)", "e*"),
    "product": Form("product[Rain](Rain=yes, Traffic=no)", "ie+"),
    "sum": Form("sum[Rain](Traffic=no)", "ie+"),
    "cluster": Form("cluster[0](David=in, Computer=on)", "ie+"),
    "separator": Form("separator[1](David=in)", "ie+"),
    "author": Form("author(Disputed)", "t", is_number=False),
}
_NOT_TYPED = ("probability", "distribution", "independence")
WORDS = Labels(["P", *(function for function in FORMS if function not in _NOT_TYPED)], "a kind of question")

LOG_BASES = {"ln": math.e, "log2": 2, "log10": 10}
FUNCTIONS: dict[str, Callable[[float], float]] = {
    "ln": math.log,
    "log2": math.log2,
    "log10": math.log10,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "abs": abs,
}


def gives_number(question: Parsed) -> bool:
    """Whether the answer is one number, as opposed to a distribution, a truth or names."""
    if isinstance(question, Call):
        return FORMS[question.function].is_number and not (question.function == "stationary" and question.targets)
    return not isinstance(question, Comparison | Separation)
