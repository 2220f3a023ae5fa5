"""The values that the usual mistakes would give in place of the right one."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from bayeswork.model.errors import BayesworkError
from bayeswork.questions.answerer import Value, calculate
from bayeswork.questions.forms import gives_number
from bayeswork.questions.syntax import Call, Is, Parsed

if TYPE_CHECKING:
    from bayeswork.claims.classifier_answers import ClassifierAnswerer
    from bayeswork.claims.models import Subject

Rounding = Callable[[float], float]
Ask = Callable[[Call], float]

_ROUNDED = "values rounded on the way"
_ROUNDINGS: list[Rounding] = [
    *(partial(round, ndigits=places) for places in (2, 3, 4)),
    *(lambda number, digits=digits: float(f"{number:.{digits}g}") for digits in (2, 3, 4, 5)),
]


class Slip(NamedTuple):
    name: str
    value: Value


def candidate_slips(source: "Subject", question: Parsed) -> Iterator[Slip]:
    """Each slip that can be made on this question. Most need other questions, which may have no answer."""
    for name, value_of in _slips(source, question):
        with suppress(BayesworkError, ZeroDivisionError):
            with np.errstate(all="ignore"):
                value = value_of()
            yield Slip(name, value)


def _slips(source: "Subject", question: Parsed) -> Iterator[tuple[str, Callable[[], Value]]]:
    ask = cache(source.ours.answer)
    if isinstance(question, Call) and question.function == "probability":
        yield "the complement", lambda: 1 - ask(question)
        if question.conditions:
            reverse = replace(question, events=question.conditions, conditions=question.events)
            yield "the conditional reversed", partial(ask, reverse)
            yield "not normalised", partial(ask, _joint(question))
    for name, other in source.slipped:
        yield name, partial(_answer_of, other, question)
    if not gives_number(question):
        return
    ways = [_rounded_quotient, _rounded_divisor, _rounded_likelihoods]
    if not isinstance(question, Call):
        ways.append(_rounded_parts)
    for rounded in _ROUNDINGS:
        for way in ways:
            yield _ROUNDED, partial(calculate, question, partial(way, source, ask, rounded))
    with_rounded_moments = [other for name, other in source.slipped if name == _ROUNDED]
    for rounded, other in zip(_ROUNDINGS, with_rounded_moments, strict=False):
        answer = partial(_rounded_likelihoods, other, cast(Ask, partial(_answer_of, other)), rounded)
        yield _ROUNDED, partial(calculate, question, answer)


def other_settings(source: "Subject") -> Iterator[tuple[str, dict[str, object]]]:
    """The name of each slip in the model itself, with the keys that make it."""
    if source.kind in ("learnt network", "classifier", "text classifier"):
        yield ("no smoothing", {"smoothing": 0}) if source.typed.smoothing else ("add-one smoothing", {"smoothing": 1})
    if source.kind != "classifier":
        return
    classifier = cast("ClassifierAnswerer", source.ours)
    if classifier.numeric:
        divisor, ddof = ("n", 0) if source.typed.ddof else ("n − 1", 1)
        yield f"the other variance divisor ({divisor})", {"ddof": ddof}
        moments = {feature: classifier.moments(feature) for feature in classifier.numeric}
        for rounded in _ROUNDINGS:
            yield _ROUNDED, {"gaussians": {name: own.map(rounded).to_dict("index") for name, own in moments.items()}}


def _answer_of(other: "Subject", question: Parsed) -> Value:
    return other.ours.evaluate(question)


def _joint(call: Call) -> Call:
    return replace(call, events=call.events + call.conditions, conditions=())


def _evidence(call: Call) -> Call:
    return replace(call, events=call.conditions, conditions=())


def _is_conditional(call: Call) -> bool:
    return call.function == "probability" and bool(call.conditions)


def _rounded_parts(source: "Subject", ask: Ask, rounded: Rounding, call: Call) -> float:
    return rounded(ask(call))


def _rounded_quotient(source: "Subject", ask: Ask, rounded: Rounding, call: Call) -> float:
    return rounded(ask(_joint(call))) / rounded(ask(_evidence(call))) if _is_conditional(call) else ask(call)


def _rounded_divisor(source: "Subject", ask: Ask, rounded: Rounding, call: Call) -> float:
    return ask(_joint(call)) / rounded(ask(_evidence(call))) if _is_conditional(call) else ask(call)


def _rounded_likelihoods(source: "Subject", ask: Ask, rounded: Rounding, call: Call) -> float:
    """Naive Bayes, from a prior and likelihoods that were each rounded first."""
    if source.kind != "classifier" or call.function not in ("probability", "density") or not call.is_plain:
        return ask(call)
    target = source.columns.match(source.typed.target)

    def total(findings: dict[str, str]) -> float:
        case = {source.columns.match(name): state for name, state in findings.items()}
        labels = [case.pop(target)] if target in case else source.built.classes_
        products = []
        for label in labels:
            hypothesis = (Is(target, "=", str(label)),)
            factors = [Call("probability", (), (Is(name, "=", state),), hypothesis) for name, state in case.items()]
            products.append(math.prod(map(rounded, map(ask, [Call("probability", (), hypothesis), *factors]))))
        return sum(products)

    return total(call.event | call.given) / (total(call.given) if call.conditions else 1)
