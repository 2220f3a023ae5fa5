"""Diagnosing a wrong printed value, by making each common mistake and seeing whether it gives that value.

A mistake may be in the question, in the model's settings, in rounding intermediate values, or in copying digits.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from bayeswork.check.cross_check import CrossCheck, Values
from bayeswork.check.documents.printed_values import PrintedNumber
from bayeswork.check.models import ClaimedModel
from bayeswork.core.errors import BayesworkError
from bayeswork.kinds.evaluator import Answer
from bayeswork.notation.arithmetic import calculate
from bayeswork.notation.syntax import Call, ParsedQuestion, Relation, gives_number

_Rounding: TypeAlias = Callable[[float], float]

_ROUNDED = "values rounded on the way"
# A value that has one of these diagnoses follows from the text's own method, and the model may be what is wrong.
METHOD_ADVICE = {
    "no smoothing": "If the text means that, add smoothing = 0 to its model.",
    "add-one smoothing": "If the text means that, add smoothing = 1 to its model.",
    "the other variance divisor (n)": "If the text means that, add ddof = 0 to its model.",
    "the other variance divisor (n − 1)": "If the text means that, add ddof = 1 to its model.",
    _ROUNDED: 'Carry more digits, or declare it with correct and cause = "rounding".',
}
# Decimal places, then significant digits. More of them would explain more mistakes, but also match by coincidence.
_ROUNDINGS: list[_Rounding] = [
    *(partial(round, ndigits=places) for places in (2, 3, 4)),
    *(lambda number, digits=digits: float(f"{number:.{digits}g}") for digits in (2, 3, 4, 5)),
]
# The relative error left once the decimal point is moved, which two significant digits always keep to. More would
# explain more values of one digit, but by coincidence: 0.09 rounds to 0.1, yet 0.1 is not 0.9 with its point moved.
_MAX_SHIFT_ERROR = Fraction(1, 20)


def diagnose_digits(printed: str, values: Values) -> Iterator[str]:
    """Name each mistake in copying digits that would turn the computed number into the printed one."""
    [number], [computed] = values.parse_numbers(printed), values.numbers
    shifted = {power: Fraction(computed) * Fraction(10) ** power for power in (1, -1, 2, -2, 3, -3)}
    tolerance = abs(number.value) * _MAX_SHIFT_ERROR
    shifts = [power for power, x in shifted.items() if number.agrees(x) and abs(x - number.value) <= tolerance]
    if shifts and number.value:
        yield f"a factor of ten ({10 ** abs(shifts[0])} times too {'large' if shifts[0] > 0 else 'small'})"
    elif any(swapped.agrees(computed) for swapped in _swap_adjacent_digits(printed, number, values)):
        yield "swapped digits"
    shortfall = Fraction(computed) - number.value
    if computed < 0:
        shortfall = -shortfall
    if 0 < shortfall < number.unit * Fraction(999_999, 1_000_000):  # truncation never loses a whole unit
        yield "cut off instead of rounded"


def _swap_adjacent_digits(printed: str, number: PrintedNumber, values: Values) -> Iterator[PrintedNumber]:
    start, end = number.parts.span("digits" if number.digits else "left")
    for i in range(start, end - 1):
        pair = printed[i : i + 2]
        if pair.isdecimal():
            with suppress(BayesworkError):  # 10,240 would become 01,240
                yield from values.parse_numbers(printed[:i] + pair[::-1] + printed[i + 2 :])


class Diagnoser:
    """The common mistakes in calculating with one model. Its mistaken variants are fitted once, for all its claims."""

    def __init__(self, model: CrossCheck):
        self.model, self.spec = model, model.spec

    def simulate_mistakes(self, text: str) -> Iterator[tuple[str, Answer]]:
        """Yield the name of each mistake that can be made on a question, with the answer that it gives."""
        for name, compute in self._list_mistakes(self.model.ours.parse(text)):
            with suppress(BayesworkError, ZeroDivisionError):  # the mistaken question may have no answer
                with np.errstate(all="ignore"):
                    answer = compute()
                yield name, answer

    def _list_mistakes(self, question: ParsedQuestion) -> Iterator[tuple[str, Callable[[], Answer]]]:
        answer = cache(self.model.ours.answer)
        if isinstance(question, Call) and question.function == "probability":
            yield "the complement", lambda: 1 - answer(question)
            if question.conditions:
                reverse = replace(question, events=question.conditions, conditions=question.events)
                yield "the conditional reversed", partial(answer, reverse)
                yield "not normalised", partial(answer, _to_joint(question))
        for name, variant in self._setting_variants.items():
            yield name, partial(_evaluate, variant, question)
        for variant in self._rounded_variants.values():
            yield _ROUNDED, partial(_evaluate, variant, question)
        if not gives_number(question):
            return
        for rounding in _ROUNDINGS:
            rounder = _Rounder(self.spec, answer, rounding)
            yield _ROUNDED, partial(calculate, question, rounder.round_joint_and_evidence)
            yield _ROUNDED, partial(calculate, question, rounder.round_evidence)
            yield _ROUNDED, partial(calculate, question, rounder.round_factors)
            if not isinstance(question, Call):
                yield _ROUNDED, partial(calculate, question, rounder.round_term)
        for rounding, variant in self._rounded_variants.items():
            rounder = _Rounder(self.spec, partial(_evaluate, variant), rounding)
            yield _ROUNDED, partial(calculate, question, rounder.round_factors)

    @cached_property
    def _setting_variants(self) -> dict[str, CrossCheck]:
        """The model with its smoothing switched off or on, or its `ddof` switched, keyed by the mistake's name."""
        settings, variants = self.spec.settings, {}
        if self.spec.schema in ("learnt network", "classifier", "text classifier"):
            name, smoothing = ("no smoothing", 0) if settings.smoothing else ("add-one smoothing", 1)
            variants[name] = self._vary(smoothing=smoothing)
        if self._moments:
            divisor, ddof = ("n", 0) if settings.ddof else ("n − 1", 1)
            variants[f"the other variance divisor ({divisor})"] = self._vary(ddof=ddof)
        return variants

    @cached_property
    def _rounded_variants(self) -> dict[_Rounding, CrossCheck]:
        """The classifier with its means and variances rounded in each way."""
        variants = {}
        for rounding in _ROUNDINGS if self._moments else ():
            gaussians = {name: moments.map(rounding).to_dict("index") for name, moments in self._moments.items()}
            variants[rounding] = self._vary(gaussians=gaussians)
        return variants

    @cached_property
    def _moments(self) -> dict[str, Any]:
        """The means and variances of each numeric feature, if the model is naive Bayes."""
        if self.spec.schema != "classifier":
            return {}
        classifier = self.model.ours.context
        return {feature: classifier.get_moments(feature) for feature in classifier.numeric}

    def _vary(self, **changes: object) -> CrossCheck:
        return CrossCheck(self.spec.keys | changes, self.spec.folder)


class _Rounder:
    """Ways of answering one term of a question with intermediate values rounded, as in a calculation by hand."""

    def __init__(self, spec: ClaimedModel, answer: Callable[[Call], Any], rounding: _Rounding):
        self.spec, self.answer, self.rounding = spec, answer, rounding

    def round_term(self, call: Any) -> float:
        return self.rounding(self.answer(call))

    def round_joint_and_evidence(self, call: Any) -> float:
        return self._divide_by_evidence(call, self.round_term)

    def round_evidence(self, call: Any) -> float:
        return self._divide_by_evidence(call, self.answer)

    def round_factors(self, call: Any) -> float:
        """Answer by naive Bayes, rounding the prior and each likelihood before they are multiplied."""
        if self.spec.schema != "classifier" or call.function not in ("probability", "density") or not call.is_plain:
            return self.answer(call)
        return self._sum_products(call.event | call.given) / (self._sum_products(call.given) if call.conditions else 1)

    def _divide_by_evidence(self, call: Call, answer_joint: Callable[[Call], float]) -> float:
        """Return P(a, e) / P(e) for P(a | e), with P(e) rounded."""
        if call.function != "probability" or not call.conditions:
            return self.answer(call)
        return answer_joint(_to_joint(call)) / self.round_term(replace(call, events=call.conditions, conditions=()))

    def _sum_products(self, evidence: dict[str, str]) -> float:
        """Return Σ P(class) Π P(value | class) over the classes that the evidence allows, with each factor rounded."""
        case, target = {self.spec.columns.match(name): state for name, state in evidence.items()}, self.spec.target
        products = []
        for label in [case.pop(target)] if target in case else self.spec.model.classes_:
            is_class = (Relation(str(target), "=", str(label)),)
            likelihoods = [Call("probability", (), (Relation(name, "=", case[name]),), is_class) for name in case]
            products.append(math.prod(map(self.round_term, [Call("probability", (), is_class), *likelihoods])))
        return sum(products)


def _evaluate(model: CrossCheck, question: ParsedQuestion) -> Answer:
    """Answer with a variant. Its fitting is deferred to this call, so that an error rules out only one mistake."""
    return model.ours.evaluate(question)


def _to_joint(call: Call) -> Call:
    return replace(call, events=call.events + call.conditions, conditions=())
