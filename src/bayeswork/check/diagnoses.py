"""The slips in copying digits that would turn a right number into the printed one.

The values that the usual mistakes would give in place of the right one.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from bayeswork.check.cross_check import CrossCheck
from bayeswork.check.documents.printed_values import PrintedNumber
from bayeswork.check.values import Values
from bayeswork.core.errors import BayesworkError
from bayeswork.kinds.evaluator import Answer
from bayeswork.notation.arithmetic import calculate
from bayeswork.notation.syntax import Call, ParsedQuestion, Relation, gives_number


def slips_of_the_pen(printed: str, values: Values) -> Iterator[str]:
    [number], [computed] = values.numbers_in(printed), values.numbers
    shifts = [power for power in (1, -1, 2, -2, 3, -3) if number.agrees(Fraction(computed) * Fraction(10) ** power)]
    if shifts and number.value:
        yield f"a factor of ten ({10 ** abs(shifts[0])} times too {'large' if shifts[0] > 0 else 'small'})"
    elif any(swapped.agrees(computed) for swapped in _swaps(printed, number, values)):
        yield "swapped digits"
    dropped = Fraction(computed) - number.value
    if computed < 0:
        dropped = -dropped
    if 0 < dropped < number.unit * Fraction(999_999, 1_000_000):  # a whole unit short is another slip
        yield "cut off instead of rounded"


def _swaps(printed: str, number: PrintedNumber, values: Values) -> Iterator[PrintedNumber]:
    """The number with each pair of neighbouring digits exchanged."""
    start, end = number.parts.span("digits" if number.digits else "left")
    for at in range(start, end - 1):
        pair = printed[at : at + 2]
        if pair.isdecimal():
            with suppress(BayesworkError):  # 10,240 would become 01,240
                yield from values.numbers_in(printed[:at] + pair[::-1] + printed[at + 2 :])


Rounding = Callable[[float], float]
Way = Callable[[Any], float]  # of answering each call in a question that gives a number

_ROUNDED = "values rounded on the way"
_ROUNDINGS: list[Rounding] = [
    *(partial(round, ndigits=places) for places in (2, 3, 4)),
    *(lambda number, digits=digits: float(f"{number:.{digits}g}") for digits in (2, 3, 4, 5)),
]


class Slip(NamedTuple):
    name: str
    value: Answer


def candidate_slips(source: CrossCheck, question: ParsedQuestion) -> Iterator[Slip]:
    """Each slip that can be made on this question. Most need other questions, which may have no answer."""
    for name, value_of in _slips(source, question):
        with suppress(BayesworkError, ZeroDivisionError):
            with np.errstate(all="ignore"):
                value = value_of()
            yield Slip(name, value)


def _slips(source: CrossCheck, question: ParsedQuestion) -> Iterator[tuple[str, Callable[[], Answer]]]:
    ask, variants = cache(source.ours.answer), _get_variants(source)
    if isinstance(question, Call) and question.function == "probability":
        yield "the complement", lambda: 1 - ask(question)
        if question.conditions:
            reverse = replace(question, events=question.conditions, conditions=question.events)
            yield "the conditional reversed", partial(ask, reverse)
            yield "not normalised", partial(ask, _joint(question))
    for name, other in variants:
        yield name, partial(_answer_of, other, question)
    if not gives_number(question):
        return
    for rounded in _ROUNDINGS:
        working = _RoundedWorking(source, ask, rounded)
        ways: list[Way] = [working.quotient, working.divisor, working.likelihoods]
        if not isinstance(question, Call):
            ways.append(working.whole)
        for way in ways:
            yield _ROUNDED, partial(calculate, question, way)
    with_rounded_moments = [other for name, other in variants if name == _ROUNDED]
    for rounded, other in zip(_ROUNDINGS, with_rounded_moments, strict=False):
        working = _RoundedWorking(other, partial(_answer_of, other), rounded)
        yield _ROUNDED, partial(calculate, question, cast(Way, working.likelihoods))


def _get_variants(source: CrossCheck) -> list[tuple[str, CrossCheck]]:
    """Return the model as each mistake in its settings would make it."""
    return [(name, source.vary(keys)) for name, keys in other_settings(source)]


def other_settings(source: CrossCheck) -> Iterator[tuple[str, dict[str, object]]]:
    """The name of each slip in the model itself, with the keys that make it."""
    if source.spec.schema in ("learnt network", "classifier", "text classifier"):
        yield (
            ("no smoothing", {"smoothing": 0})
            if source.spec.settings.smoothing
            else ("add-one smoothing", {"smoothing": 1})
        )
    if source.spec.schema != "classifier":
        return
    classifier = source.ours.context
    if classifier.numeric:
        divisor, ddof = ("n", 0) if source.spec.settings.ddof else ("n − 1", 1)
        yield f"the other variance divisor ({divisor})", {"ddof": ddof}
        moments = {feature: classifier.get_moments(feature) for feature in classifier.numeric}
        for rounded in _ROUNDINGS:
            yield _ROUNDED, {"gaussians": {name: own.map(rounded).to_dict("index") for name, own in moments.items()}}


def _answer_of(other: CrossCheck, question: ParsedQuestion) -> Answer:
    return other.ours.evaluate(question)


def _joint(call: Call) -> Call:
    return replace(call, events=call.events + call.conditions, conditions=())


class _RoundedWorking(NamedTuple):
    """Each method answers a call with something rounded on the way."""

    source: CrossCheck
    ask: Callable[[Call], Any]
    rounded: Rounding

    def whole(self, call: Call) -> float:
        return self.rounded(self.ask(call))

    def quotient(self, call: Call) -> float:
        return self._divided(call, self.whole)

    def divisor(self, call: Call) -> float:
        return self._divided(call, self.ask)

    def _divided(self, call: Call, numerator: Callable[[Call], float]) -> float:
        if call.function != "probability" or not call.conditions:
            return self.ask(call)
        return numerator(_joint(call)) / self.whole(replace(call, events=call.conditions, conditions=()))

    def likelihoods(self, call: Call) -> float:
        """Naive Bayes, from a prior and likelihoods that were each rounded first."""
        if (
            self.source.spec.schema != "classifier"
            or call.function not in ("probability", "density")
            or not call.is_plain
        ):
            return self.ask(call)
        return self._total(call.event | call.given) / (self._total(call.given) if call.conditions else 1)

    def _total(self, findings: dict[str, str]) -> float:
        case = {self.source.spec.columns.match(name): state for name, state in findings.items()}
        target = self.source.spec.target
        labels = [case.pop(target)] if target in case else self.source.spec.model.classes_
        products = []
        for label in labels:
            hypothesis = (Relation(str(target), "=", str(label)),)
            factors = [
                Call("probability", (), (Relation(name, "=", state),), hypothesis) for name, state in case.items()
            ]
            products.append(math.prod(map(self.whole, [Call("probability", (), hypothesis), *factors])))
        return sum(products)
