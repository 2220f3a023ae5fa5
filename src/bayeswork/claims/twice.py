"""A question's answer from our side and from the library's, each in the form that a text prints."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import pandas as pd

from bayeswork.explain.methods.worked_questions import answer_text
from bayeswork.model.errors import BayesworkError
from bayeswork.questions.answerer import Answerer, UnansweredError
from bayeswork.questions.syntax import Call, Is, Parsed, calls_in

Printable: TypeAlias = bool | int | float | pd.Series | str | tuple[str, ...] | frozenset[str]

_TIE = 1e-9


class Answer(NamedTuple):
    """`library` is None where no library computes it. `names` are all those that could stand in a named answer.

    Where several answers are right, `also` says whether some printed names are one of them.
    """

    value: Printable
    library: Printable | None
    names: tuple[str, ...] = ()
    also: Callable[[tuple[str, ...]], bool] | None = None


def answered_twice(question: Parsed, ours: Answerer, library: Answerer) -> Answer:
    value = _printable(question, ours)
    if isinstance(value, float) and not math.isfinite(value):
        raise BayesworkError(f"the answer is {value}")
    if not any(calls_in(question)):  # plain arithmetic, in which the library has no part
        return Answer(value, None)
    try:
        second = _second_opinion(question, value, ours, library)
    except UnansweredError:
        second = None
    if not isinstance(question, Call) or not isinstance(value, str | tuple | frozenset):
        return Answer(value, second)
    names = tuple(map(answer_text, ours.choices(question)))
    return Answer(value, second, names, partial(_is_right, question, ours) if _has_rivals(question) else None)


def _second_opinion(question: Parsed, value: Printable, ours: Answerer, library: Answerer) -> Printable:
    """The library's answer. Where it finds that ours is as right as its own, it is ours."""
    second = _printable(question, library)
    if isinstance(second, float | pd.Series) and pd.Series(second).isna().any():
        raise UnansweredError("The library underflowed")
    if isinstance(question, Call) and isinstance(value, tuple | frozenset) and _has_rivals(question):
        return value if _is_right(question, library, tuple(value)) else second
    if not isinstance(question, Call) and isinstance(value, float) and isinstance(second, float):
        return value if _only_rounding_differs(question, value, second, ours, library) else second
    return second


def _has_rivals(call: Call) -> bool:
    return call.function == "backdoor" or (call.function == "best" and len(call.targets) > 1)


def _is_right(call: Call, side: Answerer, names: Sequence[str]) -> bool:
    """A print that names what the model lacks is just wrong."""
    try:
        return _is_best(call, side, names) if call.function == "best" else side.is_also_right(call, names)
    except BayesworkError:
        return False


def _only_rounding_differs(question: Parsed, value: float, second: float, ours: Answerer, library: Answerer) -> bool:
    """Subtracting near equals magnifies the last digits, in which two right answers may differ."""
    if math.isclose(value, second, rel_tol=_TIE):
        return False
    pairs = [(ours.answer(call), library.answer(call)) for call in calls_in(question)]
    return all(first != 0 and math.isclose(first, other, rel_tol=_TIE) for first, other in pairs)


def _printable(question: Parsed, side: Answerer) -> Printable:
    match question:
        case Call("best", [_]):
            return _winner(side.answer(replace(question, function="distribution")))
        case Call("decide", [_]) if side.can_answer("utility"):
            options = pd.Index(side.choices(question), dtype=object)
            worth = [side.answer(_with_states(question, "utility", [option])) for option in options]
            return _winner(pd.Series(worth, options))
    value = side.evaluate(question)
    if isinstance(value, list):
        return frozenset(map(str, value))
    return tuple(map(answer_text, value)) if isinstance(value, tuple) else value


def _with_states(call: Call, function: str, states: Sequence[object]) -> Call:
    events = tuple(Is(name, "=", str(state)) for name, state in zip(call.targets, states, strict=True))
    return replace(call, function=function, targets=(), events=events)


def _winner(scores: pd.Series) -> str:
    """The label of the highest score. A tie names them all, so that no text is marked right by chance."""
    if scores.isna().any():
        raise UnansweredError("Some of the scores have no value")
    top = scores.max()
    return " or ".join(sorted(answer_text(label) for label in scores.index[(top - scores) <= abs(top) * _TIE]))


def _is_best(call: Call, side: Answerer, states: Sequence[str]) -> bool:
    """Whether these states of the call's variables are together as probable as any."""
    if len(states) != len(call.targets):
        return False
    best = side.log_probability(_with_states(call, "probability", side.answer(call)))
    return side.log_probability(_with_states(call, "probability", states)) >= best - _TIE
