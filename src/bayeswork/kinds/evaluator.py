"""Evaluation of a parsed question on any kind of model, by a table from each form of question to its functions.

A kind of model supplies `Questions`, whose functions all take the same first argument: a context that holds whatever
they need, such as an inference engine. `Evaluator` adds what does not depend on the kind: parsing, arithmetic,
comparisons, odds, and the steps that join the worked solutions of several terms.
"""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import pandas as pd

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.notation.arithmetic import MIN_ACCURATE_PROBABILITY, NEARLY_CERTAIN, calculate, compute_odds
from bayeswork.notation.grammar import parse
from bayeswork.notation.syntax import (
    FORMS,
    AllOf,
    Calculation,
    Call,
    Comparison,
    MathsFunction,
    Not,
    ParsedQuestion,
    Quantity,
    Separation,
    get_keyword,
    iter_calls,
)
from bayeswork.render.picture import Picture
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working

Context = TypeVar("Context")
Answer: TypeAlias = float | Fraction | State | pd.Series | tuple[State, ...] | list[Name]
Term: TypeAlias = Call | Separation

NO_STATES = Labels([], "a state")  # of a variable that holds a number or a text

# Parsing costs more than a warm query, so parsed questions are cached. A larger cache holds more memory per network.
_PARSE_CACHE_SIZE = 4096
_OPERATOR_SYMBOLS = {"*": "×", "/": "÷", "-": "−"}


class UnansweredError(BayesworkError):
    """The model, or the library that stands in for it, has no answer to this question."""


class Method(NamedTuple):
    """The two functions for one form of question.

    `answer(context, term)` returns the answer. `explain(context, term, **options)` returns a worked solution whose
    result is that answer; the options are those of `Network.explain`. Without it, the solution has no steps.
    """

    answer: Callable[[Any, Any], Any]
    explain: Callable[..., Working] | None = None


@dataclass(frozen=True)
class Questions(Generic[Context]):
    """How one kind of model, or its reference implementation, answers questions.

    Attributes
    ----------
    noun
        The model as the subject of an error message, such as "A Gaussian network".
    methods
        The functions for each name in `FORMS` that it answers. "odds" follows from "probability" unless it is listed.
    find_states
        Gives the states of the variable with this name, or None if there is no such variable.
    log_probability
        Needed where a probability can underflow. By default it is the logarithm of "probability".
    list_candidates
        Gives the names from which a call such as `best` chooses. By default they are the states of its variables.
    is_also_right
        Says whether some names are another right answer, as another minimal set is for `backdoor`.
    count_extra_digits
        Gives the digits to print beyond the usual, as for a mean of 1000000006.4 whose sd is 2.
    solution_methods
        The values that the option `method` may take. It is checked even for a question that does not use it.
    draw
        Gives the picture that goes with a question's worked solution.
    advice
        The end of the message for a form that it does not answer.
    """

    noun: str
    methods: Mapping[str, Method]
    find_states: Callable[[Context, str], Labels | None]
    log_probability: Callable[[Context, Call], float] | None = None
    list_candidates: Callable[[Context, Call], tuple[State, ...] | None] = lambda context, call: None
    is_also_right: Callable[[Context, Call, Sequence[str]], bool] = lambda context, call, names: False
    count_extra_digits: Callable[[Context, Term], int] = lambda context, term: 0
    solution_methods: Labels | None = None
    draw: Callable[[Context, ParsedQuestion], Picture] | None = None
    advice: str = ""


class Evaluator(Generic[Context]):
    """A kind's `Questions` bound to one model's context."""

    def __init__(self, questions: Questions[Context], context: Context):
        self.questions, self.context = questions, context
        self.find_states = partial(questions.find_states, context)
        self.is_also_right = partial(questions.is_also_right, context)
        self.count_extra_digits = partial(questions.count_extra_digits, context)
        self._parse = lru_cache(_PARSE_CACHE_SIZE)(partial(parse, vocabulary=self.find_states))

    def parse(self, text: str) -> ParsedQuestion:
        """Parse a question, using the model's names to split it into tokens."""
        if not isinstance(text, str):
            raise BayesworkError(f"A question is text such as 'P(Rain=yes | Late=yes)', not {text!r}")
        return self._parse(text)

    def ask(self, text: str) -> Answer:
        return self.evaluate(self.parse(text))

    def evaluate(self, question: ParsedQuestion) -> Answer:
        """Answer a whole question: one term, or arithmetic and comparisons on several."""
        if isinstance(question, Term):
            return self.answer(question)
        value = calculate(question, self.answer, self.log_probability)
        return float(value) if isinstance(value, Fraction) else value

    def can_answer(self, form: str) -> bool:
        return ("probability" if form == "odds" else form) in self.questions.methods

    def answer(self, term: Term) -> Any:
        """Answer one term. Its form decides the type of the answer."""
        if method := self.questions.methods.get(term.function):
            return method.answer(self.context, term)
        if isinstance(term, Call) and term.function == "odds":
            return self._answer_odds(term)
        known = ", ".join(dict.fromkeys(get_keyword(form) for form in FORMS if self.can_answer(form)))
        problem = f"{self.questions.noun} cannot answer {get_keyword(term.function)}(...) like this"
        raise UnansweredError(f"{problem}. It answers {known}{self.questions.advice}")

    def log_probability(self, call: Call) -> float:
        if self.questions.log_probability:
            return self.questions.log_probability(self.context, call)
        probability = self.answer(call)
        return math.log(probability) if probability else -math.inf

    def list_candidates(self, call: Call) -> tuple[State, ...]:
        """List the names from which the answer to a call such as `best` or `blanket` is chosen."""
        candidates = self.questions.list_candidates(self.context, call)
        if candidates is not None:
            return candidates
        return tuple(state for name in call.targets for state in (self.find_states(name) or NO_STATES).labels)

    def explain(self, text: str, **options: Any) -> Working:
        """Return the worked solution of a whole question, with the answer as its result."""
        if self.questions.solution_methods and "method" in options:
            self.questions.solution_methods.match(options["method"])
        question = self.parse(text)
        if isinstance(question, Term):
            solution = self._explain_and_conclude(text, question, options)
        else:
            solution = self._explain_calculation(text, question, options)
        if self.questions.draw:
            solution.picture = solution.picture or self.questions.draw(self.context, question)
        return solution

    def explain_term(self, term: Term, **options: Any) -> Working:
        """Return the worked solution of one term, without a closing step that states the answer."""
        if isinstance(term, Call) and term.function == "odds":
            return self._explain_odds(term, options)
        method = self.questions.methods.get(term.function)
        if method is None or method.explain is None:
            return Working(str(term), [], self.answer(term))
        return method.explain(self.context, term, **options)

    def _answer_odds(self, call: Call) -> float:
        probability = self.answer(replace(call, function="probability"))
        complement = 1 - probability
        if probability > NEARLY_CERTAIN:  # the subtraction has lost digits
            with suppress(BayesworkError):  # not every kind of model takes `not`
                complement = self.answer(replace(call, function="probability", events=(Not(AllOf(call.events)),)))
        return compute_odds(probability, complement)

    def _explain_odds(self, call: Call, options: dict[str, Any]) -> Working:
        solution = self.explain_term(replace(call, function="probability"), **options)
        probability = solution.result
        has_lost_digits = isinstance(probability, float) and probability > NEARLY_CERTAIN
        result = self.answer(call) if has_lost_digits else compute_odds(probability, 1 - probability)
        formula = Formula(str(call), " = ", probability, " ÷ (1 − ", probability, ") = ", result)
        step = Step("Odds", "Divide the event's probability by that of its complement.", [formula])
        return Working(str(call), [*solution.steps, step], result)

    def _explain_and_conclude(self, text: str, term: Term, options: dict[str, Any]) -> Working:
        solution, is_statement = self.explain_term(term, **options), isinstance(term, Separation)
        if solution.steps and (is_statement or isinstance(solution.result, pd.Series)):
            return solution  # its last step already states the answer
        result = self._require_float_range(term, solution.result)
        return Working(solution.title, [*solution.steps, state_answer(text, result, is_statement)], result)

    def _require_float_range(self, term: Term, result: Any) -> Any:
        """Steps can show a Decimal that no float holds. As an answer, it is treated as `ask` treats it."""
        return self.answer(term) if isinstance(result, Decimal) else result

    def _explain_calculation(self, text: str, question: Quantity | Comparison, options: dict[str, Any]) -> Working:
        results: dict[Term, Any] = {}
        steps = []
        for term in dict.fromkeys(iter_calls(question)):
            solution = self.explain_term(term, **options)
            results[term] = solution.result
            if solution.steps:
                steps.append(Step(f"Find {term}", steps=solution.steps))

        def get_result(term: Term) -> Any:
            return self._require_float_range(term, results[term])

        def log_probability(call: Call) -> float:
            is_in_range = MIN_ACCURATE_PROBABILITY < results[call] < sys.float_info.max
            return math.log(results[call]) if is_in_range else self.log_probability(call)

        answer = calculate(question, get_result, log_probability)
        if isinstance(answer, Fraction) and not options.get("exact"):
            answer = float(answer)
        formulas = [Formula(str(term), " = ", result) for term, result in results.items()]
        if isinstance(question, Comparison):
            for label, side in [("Left side = ", question.left), ("Right side = ", question.right)]:
                formulas.append(Formula(label, _prefer_decimal(calculate(side, get_result, log_probability))))
            conclusion = Step("Compare", f"{text} is {format_answer(answer)}.", formulas)
        else:
            formulas.append(Formula(text, " = ", _substitute(question, results), " = ", answer))
            conclusion = Step("Answer", formulas=formulas)
        return Working(text, [*steps, conclusion], answer)


def format_answer(answer: Answer) -> str:
    """Write a truth value, a state or a list of names as a textbook prints it."""
    if isinstance(answer, tuple | list):
        return ", ".join(map(format_answer, answer)) or "none"
    return str(answer).lower() if isinstance(answer, bool) else str(answer)


def state_answer(question: str, answer: Answer, is_statement: bool = False) -> Step:
    """Return the closing step of a worked solution. A statement is a question that is true or false."""
    if isinstance(answer, pd.Series):
        states = answer.index.to_frame().astype(str).to_numpy().tolist()
        rows = [[*key, value] for key, value in zip(states, answer, strict=True)]
        return Step("Answer", tables=[Table([*map(str, answer.index.names), question], rows)])
    if is_statement:
        return Step("Answer", f"{question} is {format_answer(answer)}.")
    if isinstance(answer, float | Fraction | int) and not isinstance(answer, bool):
        return Step("Answer", formulas=[Formula(question, " = ", answer)])
    return Step("Answer", formulas=[Formula(question, " = ", format_answer(answer))])


def _prefer_decimal(number: float | Fraction) -> float | Fraction:
    """Turn a fraction with a short decimal expansion into a float, so that an input of 0.25 is not shown as 1/4."""
    return float(number) if isinstance(number, Fraction) and 10**20 % number.denominator == 0 else number


def _substitute(quantity: Quantity, results: dict[Term, Any], is_operand: bool = False) -> Formula:
    """Write the calculation with each term replaced by its value."""
    match quantity:
        case Call():
            result = results[quantity]
            return Formula("(", result, ")") if isinstance(result, Fraction) and is_operand else Formula(result)
        case MathsFunction(function, operand):
            return Formula(f"{function}(", _substitute(operand, results), ")")
        case Calculation([first, *others], signs):
            formula = _substitute(first, results, is_operand=True)
            for sign, operand in zip(signs, others, strict=True):
                symbol = _OPERATOR_SYMBOLS.get(sign, sign)
                formula = Formula(formula, f" {symbol} ", _substitute(operand, results, is_operand=True))
            return Formula("(", formula, ")") if is_operand else formula
        case Fraction():
            return Formula(_prefer_decimal(quantity))
    return Formula(str(quantity))
