"""The cross-check: answering a question with our model and with its reference implementation, and comparing them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.check import network_claims
from bayeswork.check.documents.printed_values import PrintedNumber, read_names, read_numbers
from bayeswork.check.models import ClaimedModel
from bayeswork.check.reference.network import make_data_reference
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import BOOLEAN_WORDS
from bayeswork.kinds import row_counts
from bayeswork.kinds.base import get_evaluator
from bayeswork.kinds.evaluator import Answer, Evaluator, Term, UnansweredError, format_answer
from bayeswork.kinds.registry import DISCRETE
from bayeswork.notation.syntax import Calculation, Call, MathsFunction, ParsedQuestion, iter_calls
from bayeswork.render.working import Working

# A Boolean, a count, a number, a distribution, a name, the states of several variables, or a set of names.
Computed: TypeAlias = bool | int | float | list[float] | str | tuple[str, ...] | frozenset[str]

# Values within this relative distance are equal. Tighter would report rounding error; looser could hide a fault.
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Values:
    """Our answer to a claim's question, with that of the reference `library_name` in `library` if it has one.

    `candidates` are the names from which the answer was chosen. Where several answers are right, `is_also_right`
    tests another. `decimal_mark` is the document's, if that is known.
    """

    computed: Computed
    library: Computed | None = None
    library_name: str = ""
    library_differs: bool = False
    candidates: Sequence[str] = ()
    is_also_right: Callable[[tuple[str, ...]], bool] | None = None
    decimal_mark: str | None = None

    @property
    def numbers(self) -> list[float]:
        """The numbers in our answer: none if it is a Boolean or names."""
        if isinstance(self.computed, list):
            return self.computed
        if isinstance(self.computed, int | float) and not isinstance(self.computed, bool):
            return [self.computed]
        return []

    @property
    def names(self) -> list[str]:
        """The names in our answer. A tie, such as "a or b", has several."""
        if isinstance(self.computed, frozenset):
            return sorted(self.computed)
        if isinstance(self.computed, tuple):
            return list(self.computed)
        return [word.name for word in read_names(format_value(self.computed), self.candidates)]

    @property
    def known_names(self) -> list[str]:
        return list(BOOLEAN_WORDS) if isinstance(self.computed, bool) else [*self.candidates, *self.names]

    def parse_numbers(self, printed: str) -> list[PrintedNumber]:
        return read_numbers(printed, self.numbers, self.decimal_mark)


def to_computed(answer: Answer) -> Computed:
    if isinstance(answer, pd.Series | np.generic):
        return answer.tolist()
    if isinstance(answer, list):
        return frozenset(map(str, answer))
    if isinstance(answer, tuple):
        return tuple(map(format_answer, answer))
    return float(answer) if isinstance(answer, Fraction) else answer


def format_value(value: Computed | None) -> str:
    match value:
        case float():
            return f"{value:.10g}"
        case list():
            return f"<{', '.join(map(format_value, value))}>"
        case frozenset():
            return format_answer(sorted(value))
    return format_answer(value)


class CrossCheck:
    """One model of a claims file or a text, with our evaluator and the reference's. Both are built on demand."""

    def __init__(self, keys: dict[str, Any], folder: Path):
        self.spec = ClaimedModel(keys, folder)

    @cached_property
    def ours(self) -> Evaluator[Any]:
        spec = self.spec
        if spec.is_data_only:
            return Evaluator(row_counts.QUESTIONS, spec)
        if spec.kind.name == DISCRETE:
            return Evaluator(network_claims.QUESTIONS, network_claims.ClaimsContext(spec))
        if spec.kind.make_context:
            return Evaluator(spec.kind.questions, spec.kind.make_context(spec.model, spec))
        return get_evaluator(spec.model)

    @cached_property
    def reference(self) -> Evaluator[Any]:
        make_reference = make_data_reference if self.spec.is_data_only else resolve_name(self.spec.kind.reference)
        return make_reference(self.spec)

    def answer(self, text: str) -> Values:
        """Return our answer to a question, with the reference's if it has one."""
        question = self.ours.parse(text)
        with np.errstate(all="ignore"):  # an unsmoothed count of 0 has no logarithm
            values = _cross_check(question, self.ours, self.reference)
        return replace(values, library_name=self._name_library(question))

    def explain(self, text: str) -> Working:
        """Return the worked solution of a question, which ends with its answer, without drawing the network."""
        evaluator = Evaluator(replace(self.ours.questions, draw=None), self.ours.context)
        with np.errstate(all="ignore"):
            return evaluator.explain(text)

    def _name_library(self, question: ParsedQuestion) -> str:
        """Name the library that the reference uses. Even for a classifier, pgmpy counts rows and handles `or`."""
        calls = iter_calls(question)
        is_plain = all(isinstance(call, Call) and call.is_plain and call.function != "count" for call in calls)
        return "scikit-learn" if is_plain and not (self.spec.is_network or self.spec.is_data_only) else "pgmpy"


def _cross_check(question: ParsedQuestion, ours: Evaluator[Any], reference: Evaluator[Any]) -> Values:
    values = Values(_compute(question, ours))
    if not np.isfinite(values.numbers).all():
        raise BayesworkError(f"the answer is {format_value(values.computed)}")
    if isinstance(question, Call) and not values.numbers:
        candidates = tuple(map(format_answer, ours.list_candidates(question)))
        is_also_right = partial(_is_right, question, ours) if _has_several_answers(question) else None
        values = replace(values, candidates=candidates, is_also_right=is_also_right)
    try:
        expected = _compute_reference(question, values, reference)
    except UnansweredError:
        return values
    agrees = _are_close(values.computed, expected) or _are_terms_close(question, ours, reference)
    return replace(values, library=expected, library_differs=not agrees)


def _compute(question: ParsedQuestion, evaluator: Evaluator[Any]) -> Computed:
    match question:
        case Call("best", [_]):
            return _name_maxima(evaluator.answer(replace(question, function="distribution")))
        case Call("decide", [_]) if evaluator.can_answer("utility"):
            options = pd.Index(evaluator.list_candidates(question), dtype=object)
            utilities = [evaluator.answer(question.with_states("utility", [option])) for option in options]
            return _name_maxima(pd.Series(utilities, options))
    return to_computed(evaluator.evaluate(question))


def _compute_reference(question: ParsedQuestion, values: Values, reference: Evaluator[Any]) -> Computed:
    """Return the reference's answer. Where several are right, that is ours if the reference accepts it."""
    if not any(iter_calls(question)):
        raise UnansweredError("The library has no part in plain arithmetic")
    if isinstance(question, Call) and _has_several_answers(question) and _is_right(question, reference, values.names):
        return values.computed
    expected = _compute(question, reference)
    if isinstance(expected, float | list) and np.isnan(expected).any():
        raise UnansweredError("The library underflowed")
    return expected


def _name_maxima(scores: pd.Series) -> str:
    """Name the label with the highest score. A tie names them all, so that no text is marked right by chance."""
    if scores.isna().any():
        raise UnansweredError("Some of the scores have no value")
    top = scores.max()
    return " or ".join(sorted(map(format_answer, scores.index[(top - scores) <= abs(top) * _TOLERANCE])))


def _are_close(first: Computed, second: Computed) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_are_close, first, second))
    if isinstance(first, float) and isinstance(second, int | float):
        return math.isclose(first, second, rel_tol=_TOLERANCE)
    return first == second


def _are_terms_close(question: ParsedQuestion, ours: Evaluator[Any], reference: Evaluator[Any]) -> bool:
    """Compare a calculation term by term, since cancellation magnifies the rounding error in which two sides differ."""
    if not isinstance(question, Calculation | MathsFunction):
        return False

    def is_close(term: Term) -> bool:
        if isinstance(term, Call) and term.function == "probability":
            logarithms = ours.log_probability(term), reference.log_probability(term)
            return math.isclose(*logarithms, rel_tol=0, abs_tol=_TOLERANCE)
        return _are_close(ours.answer(term), reference.answer(term))

    return all(map(is_close, iter_calls(question)))


def _has_several_answers(call: Call) -> bool:
    return call.function == "backdoor" or (call.function == "best" and len(call.targets) > 1)


def _is_right(call: Call, evaluator: Evaluator[Any], names: Sequence[str]) -> bool:
    """Test whether the names are one of the call's right answers. A name that the model lacks makes them wrong."""
    try:
        return _is_map(call, evaluator, names) if call.function == "best" else evaluator.is_also_right(call, names)
    except BayesworkError:
        return False


def _is_map(call: Call, evaluator: Evaluator[Any], states: Sequence[str]) -> bool:
    """Test whether these states of the call's variables are jointly as probable as any."""
    if len(states) != len(call.targets):
        return False
    best = evaluator.log_probability(call.with_states("probability", evaluator.answer(call)))
    return evaluator.log_probability(call.with_states("probability", states)) >= best - _TOLERANCE
