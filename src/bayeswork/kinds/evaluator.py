"""Worked solutions for questions written as text."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import pandas as pd

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.notation.arithmetic import (
    NEARLY_CERTAIN,
    SMALLEST_ACCURATE,
    calculate,
    odds,
)
from bayeswork.notation.shortcut import read_plain
from bayeswork.notation.syntax import (
    FORMS,
    AllOf,
    Applied,
    Calculation,
    Call,
    Comparison,
    Not,
    Parsed,
    Quantity,
    Separation,
    calls_in,
    word_for,
)
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working

Value: TypeAlias = float | Fraction | State | pd.Series | tuple[State, ...] | list[Name]
NO_STATES = Labels([], "a state")  # as of a number or a text

_QUESTIONS_KEPT = 4096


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
        from bayeswork.notation.grammar import parse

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


_TYPESET = {"*": "×", "/": "÷", "-": "−"}


def answer_text(answer: Value) -> str:
    """An answer that is not a number, as a text prints it."""
    if isinstance(answer, tuple | list):
        return ", ".join(map(answer_text, answer)) or "none"
    return str(answer).lower() if isinstance(answer, bool) else str(answer)


def answer_step(question: str, answer: Value, is_statement: bool = False) -> Step:
    """A step that states an answer. A statement is a question that is true or false."""
    if isinstance(answer, pd.Series):
        states = answer.index.to_frame().astype(str).to_numpy().tolist()
        rows = [[*key, value] for key, value in zip(states, answer, strict=True)]
        return Step("Answer", tables=[Table([*map(str, answer.index.names), question], rows)])
    if is_statement:
        return Step("Answer", f"{question} is {answer_text(answer)}.")
    if isinstance(answer, float | Fraction | int) and not isinstance(answer, bool):
        return Step("Answer", formulas=[Formula(question, " = ", answer)])
    return Step("Answer", formulas=[Formula(question, " = ", answer_text(answer))])


class Tutor:
    """Works out the questions that an answerer answers.

    A kind of model subclasses this, and defines `work_NAME(call, **options)` for each name in FORMS that has steps
    to show. The result of that Working is the call's answer. The options are those of `Network.explain`.
    """

    def __init__(self, answerer: Answerer):
        self.answerer = answerer

    def work(self, call: Call | Separation, **options: Any) -> Working:
        """The working of one call. A form with no method has no steps."""
        method = getattr(self, f"work_{call.function}", None)
        return Working(str(call), [], self.answerer.answer(call)) if method is None else method(call, **options)

    def work_odds(self, call: Call, **options: Any) -> Working:
        working = self.work(replace(call, function="probability"), **options)
        chance = working.result
        has_lost_digits = isinstance(chance, float) and chance > NEARLY_CERTAIN
        result = self.answerer.answer(call) if has_lost_digits else odds(chance, 1 - chance)
        formula = Formula(str(call), " = ", chance, " ÷ (1 − ", chance, ") = ", result)
        step = Step("Odds", "Divide the event's probability by that of its complement.", [formula])
        return Working(str(call), [*working.steps, step], result)

    def explain(self, text: str, **options: Any) -> Working:
        """The working of a whole question, with the answer as its result."""
        question = self.answerer.read(text)
        if not isinstance(question, Call | Separation):
            return self._calculation(text, question, options)
        working = self.work(question, **options)
        if working.steps and (isinstance(question, Separation) or isinstance(working.result, pd.Series)):
            return working
        last = answer_step(text, working.result, isinstance(question, Separation))
        return Working(working.title, [*working.steps, last], working.result)

    def _calculation(self, text: str, question: Quantity | Comparison, options: dict[str, Any]) -> Working:
        results: dict[Call | Separation, Any] = {}
        steps = []
        for call in dict.fromkeys(calls_in(question)):
            working = self.work(call, **options)
            results[call] = working.result
            if working.steps:
                steps.append(Step(f"Find {call}", steps=working.steps))

        def log_probability(call: Call) -> float:
            return math.log(results[call]) if results[call] > SMALLEST_ACCURATE else self.answerer.log_probability(call)

        answer = calculate(question, results.__getitem__, log_probability)
        if isinstance(answer, Fraction) and not options.get("exact"):
            answer = float(answer)
        formulas = [Formula(str(call), " = ", result) for call, result in results.items()]
        if isinstance(question, Comparison):
            for side, quantity in [("Left side = ", question.left), ("Right side = ", question.right)]:
                formulas.append(Formula(side, _shown(calculate(quantity, results.__getitem__, log_probability))))
            last = Step("Compare", f"{text} is {answer_text(answer)}.", formulas)
        else:
            last = Step("Answer", formulas=[*formulas, Formula(text, " = ", _filled(question, results), " = ", answer)])
        return Working(text, [*steps, last], answer)


def _shown(number: float | Fraction) -> float | Fraction:
    """A typed decimal stays a decimal."""
    return float(number) if isinstance(number, Fraction) and 10**20 % number.denominator == 0 else number


def _filled(quantity: Quantity, results: dict[Call | Separation, Any], bracketed: bool = False) -> Formula:
    """The calculation with each call's number in its place."""
    match quantity:
        case Call():
            result = results[quantity]
            return Formula("(", result, ")") if isinstance(result, Fraction) and bracketed else Formula(result)
        case Applied(function, operand):
            return Formula(f"{function}(", _filled(operand, results), ")")
        case Calculation([first, *others], signs):
            formula = _filled(first, results, bracketed=True)
            for sign, operand in zip(signs, others, strict=True):
                formula = Formula(formula, f" {_TYPESET.get(sign, sign)} ", _filled(operand, results, bracketed=True))
            return Formula("(", formula, ")") if bracketed else formula
        case Fraction():
            return Formula(_shown(quantity))
    return Formula(str(quantity))
