"""A question's answer from our side and from the library's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bayeswork.claims.values import Computed, Values, as_computed, shown
from bayeswork.explain.methods.worked_questions import answer_text
from bayeswork.model.errors import BayesworkError
from bayeswork.questions.answerer import Answerer, UnansweredError
from bayeswork.questions.syntax import Applied, Calculation, Call, Parsed, Separation, calls_in

_TIE = 1e-9


def answered_twice(question: Parsed, ours: Answerer, library: Answerer) -> Values:
    values = Values(_computed(question, ours))
    if not np.isfinite(values.numbers).all():
        raise BayesworkError(f"the answer is {shown(values.computed)}")
    if isinstance(question, Call) and not values.numbers:
        also = partial(_is_right, question, ours) if _has_rivals(question) else None
        values = values._replace(choices=tuple(map(answer_text, ours.choices(question))), also=also)
    try:
        second = _second_opinion(question, values, library)
    except UnansweredError:
        return values
    agrees = _are_alike(values.computed, second) or _only_rounding_differs(question, ours, library)
    return values._replace(library=second, library_differs=not agrees)


def _second_opinion(question: Parsed, values: Values, library: Answerer) -> Computed:
    """The library's answer. Where several are right, it is ours if the library finds that one right."""
    if not any(calls_in(question)):
        raise UnansweredError("The library has no part in plain arithmetic")
    if isinstance(question, Call) and _has_rivals(question) and _is_right(question, library, values.names):
        return values.computed
    second = _computed(question, library)
    if isinstance(second, float | list) and np.isnan(second).any():
        raise UnansweredError("The library underflowed")
    return second


def _are_alike(first: Computed, second: Computed) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_are_alike, first, second))
    if isinstance(first, float) and isinstance(second, int | float):
        return math.isclose(first, second, rel_tol=_TIE)
    return first == second


def _only_rounding_differs(question: Parsed, ours: Answerer, library: Answerer) -> bool:
    """Subtracting near equals magnifies the last digits, in which two right answers may differ."""
    if not isinstance(question, Calculation | Applied):
        return False

    def is_alike(call: Call | Separation) -> bool:
        if isinstance(call, Call) and call.function == "probability":
            logarithms = ours.log_probability(call), library.log_probability(call)
            return math.isclose(*logarithms, rel_tol=0, abs_tol=_TIE)
        return _are_alike(ours.answer(call), library.answer(call))

    return all(map(is_alike, calls_in(question)))


def _has_rivals(call: Call) -> bool:
    return call.function == "backdoor" or (call.function == "best" and len(call.targets) > 1)


def _is_right(call: Call, side: Answerer, names: Sequence[str]) -> bool:
    """A print that names what the model lacks is just wrong."""
    try:
        return _is_best(call, side, names) if call.function == "best" else side.is_also_right(call, names)
    except BayesworkError:
        return False


def _computed(question: Parsed, side: Answerer) -> Computed:
    match question:
        case Call("best", [_]):
            return _winner(side.answer(replace(question, function="distribution")))
        case Call("decide", [_]) if side.can_answer("utility"):
            options = pd.Index(side.choices(question), dtype=object)
            worth = [side.answer(question.with_states("utility", [option])) for option in options]
            return _winner(pd.Series(worth, options))
    return as_computed(side.evaluate(question))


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
    best = side.log_probability(call.with_states("probability", side.answer(call)))
    return side.log_probability(call.with_states("probability", states)) >= best - _TIE
