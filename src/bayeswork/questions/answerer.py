"""What every kind of model shares in answering questions: reading, arithmetic, and finding the method for a form."""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import pandas as pd

from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels, Name, State
from bayeswork.questions.forms import FORMS, FUNCTIONS, LOG_BASES
from bayeswork.questions.shortcut import read_plain
from bayeswork.questions.syntax import AllOf, Applied, Calculation, Call, Comparison, Not, Parsed, Separation, word_for

Value: TypeAlias = float | Fraction | State | pd.Series | tuple[State, ...] | list[Name]

SMALLEST_ACCURATE = 1e-290  # below this, a probability is asked for as its logarithm
NEARLY_CERTAIN = 0.999  # above this, one minus a probability loses digits
NO_STATES = Labels([], "a state")  # as of a number or a text

_QUESTIONS_KEPT = 4096
_ROUNDING_ERROR = 1e-12
_CANCELLED = 1e-14  # a difference this small, beside its terms, is rounding error


def _add(left: float, right: float) -> float:
    total = left + right
    return 0.0 if isinstance(total, float) and abs(total) < _CANCELLED * abs(left) else total


def _subtract(left: float, right: float) -> float:
    return _add(left, -right)


_OPERATIONS = {"+": _add, "-": _subtract, "*": operator.mul, "/": operator.truediv, "^": math.pow}


class UnansweredError(BayesworkError):
    """A kind of question that this kind of model has no answer to."""


class Answerer:
    """Answers questions on one model.

    A kind of model subclasses this. It defines `states_of`, and `answer_NAME(call)` for each name in FORMS that
    it can answer. Arithmetic and comparisons on those then come with it.
    """

    subject = "This model"  # as it starts a message
    advice = ""  # for a question that it cannot answer

    def states_of(self, name: str) -> Labels | None:
        """The states of the variable that the text names, or None if it names none. A number has no states."""
        raise NotImplementedError

    def choices(self, call: Call) -> tuple[State, ...]:
        """The names that the answer to a call such as `best` is chosen from."""
        return tuple(state for name in call.targets for state in (self.states_of(name) or NO_STATES).labels)

    def read(self, text: str) -> Parsed:
        """The question's record. Recent ones are kept."""
        if not isinstance(text, str):
            raise BayesworkError(f"A question is text such as 'P(Rain=yes | Late=yes)', not {text!r}")
        question = self._kept.get(text)
        if question is None:
            if len(self._kept) >= _QUESTIONS_KEPT:
                self._kept.clear()
            question = self._kept[text] = read_plain(text, self.states_of) or self._parse(text)
        return question

    @cached_property
    def _kept(self) -> dict[str, Parsed]:
        return {}

    def _parse(self, text: str) -> Parsed:
        from bayeswork.questions.grammar import parse

        return parse(text, self.states_of)

    def ask(self, text: str) -> Value:
        return self.evaluate(self.read(text))

    def evaluate(self, question: Parsed) -> Value:
        if isinstance(question, Call | Separation):
            return self.answer(question)
        value = calculate(question, self.answer, self.log_probability)
        return float(value) if isinstance(value, Fraction) else value

    def can_answer(self, function: str) -> bool:
        return hasattr(self, "answer_probability" if function == "odds" else f"answer_{function}")

    def answer(self, call: Call | Separation) -> Any:
        """The form decides what kind of Value this is."""
        method = getattr(self, f"answer_{call.function}", None)
        if method is None:
            known = ", ".join(dict.fromkeys(word_for(name) for name in FORMS if self.can_answer(name)))
            problem = f"{self.subject} cannot answer {word_for(call.function)}(...) like this"
            raise UnansweredError(f"{problem}. It answers {known}{self.advice}")
        return method(call)

    def idle_digits(self, call: Call | Separation) -> int:
        """How many leading digits of the call's answer say nothing, as in a mean of 1000000006.4 with an sd of 2."""
        return 0

    def is_also_right(self, call: Call, names: Sequence[str]) -> bool:
        """Whether these names answer a call that has several right answers, as `backdoor` may."""
        return False

    def log_probability(self, call: Call) -> float:
        """Override this where a probability can be too small for a float."""
        probability = self.answer(call)
        return math.log(probability) if probability else -math.inf

    def answer_odds(self, call: Call) -> float:
        chance = self.answer(replace(call, function="probability"))
        against = 1 - chance
        if chance > NEARLY_CERTAIN:
            with suppress(BayesworkError):  # not every kind of model takes `not`
                against = self.answer(replace(call, function="probability", events=(Not(AllOf(call.events)),)))
        return odds(chance, against)


def odds(chance: float, against: float) -> float:
    if not against:
        raise BayesworkError("The event is certain, so its odds are infinite")
    return chance / against


def calculate(
    question: Parsed,
    answer: Callable[[Call | Separation], Any],
    log_probability: Callable[[Call], float] | None = None,
) -> Any:
    """The question's value, from a function that answers each call in it. Fractions stay exact."""

    def value_of(part: Parsed) -> Any:
        match part:
            case Call() | Separation():
                return answer(part)
            case Comparison(left, sign, right):
                return _compare(value_of(left), sign, value_of(right))
            case Applied(function, Call("probability") as call) if log_probability and function in LOG_BASES:
                return _zeroed(log_probability(call) / math.log(LOG_BASES[function]))
            case Applied(function, operand) if function in LOG_BASES:
                return _zeroed(_checked(f"{function}({{}})", FUNCTIONS[function], value_of(operand)))
            case Applied(function, operand):
                return _checked(f"{function}({{}})", FUNCTIONS[function], value_of(operand))
            case Calculation([first, *others], signs):
                total = value_of(first)
                for sign, operand in zip(signs, others, strict=True):
                    total = _checked(f"{{}} {sign} {{}}", _OPERATIONS[sign], total, value_of(operand))
                return total
        return part

    return value_of(question)


def _zeroed(logarithm: float) -> float:
    """The logarithm of what is 1 but for rounding error is 0."""
    return 0.0 if abs(logarithm) < _CANCELLED else logarithm


def _checked(written: str, operation: Callable[..., float], *numbers: float) -> float:
    try:
        result = operation(*numbers)
        if not math.isnan(result):
            return result
    except (ZeroDivisionError, ValueError):
        pass
    except OverflowError:
        raise BayesworkError("A number in the calculation is too large") from None
    raise BayesworkError(f"{written.format(*(f'{float(number):.6g}' for number in numbers))} has no value")


def _compare(left: float, sign: str, right: float) -> bool:
    """A difference that is only rounding error counts as none."""
    is_rounded = isinstance(left, float) or isinstance(right, float)
    if left == right or (is_rounded and math.isclose(left, right, rel_tol=_ROUNDING_ERROR)):
        return sign in ("=", "<=", ">=")
    return sign in (("<", "<=", "!=") if left < right else (">", ">=", "!="))
