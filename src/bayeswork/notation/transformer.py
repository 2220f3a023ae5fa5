"""Turning the grammar's rules into records, with shorthand spelt out and each form's shape checked."""

import re
import sys
from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from lark import Token, Transformer, v_args

from bayeswork.core.labels import Labels, listed
from bayeswork.core.numbers import read_number
from bayeswork.notation.syntax import (
    FORMS,
    WORDS,
    AllOf,
    AnyOf,
    Applied,
    Calculation,
    Call,
    Comparison,
    Event,
    Is,
    Not,
    Quantity,
    Separation,
    Soft,
    gives_number,
)

_SIGNS = {"==": "=", "＝": "=", "≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "**": "^", "÷": "/"}
_SIGNS |= dict.fromkeys("×·⋅", "*")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TRUTHS = [("yes", "no"), ("true", "false"), ("t", "f"), ("y", "n")]


class Misread(Exception):
    """What is wrong with a question, to follow its text in a message."""


class Mention(NamedTuple):
    """A name as typed, with the states that the model gives it."""

    name: str
    states: Labels | None

    def __str__(self) -> str:
        return self.name

    def being(self, truth: bool) -> "Shorthand":
        """What the bare name, or its negation, stands for."""
        if self.states is None:  # which the model will report, with the nearest names
            return Shorthand(Is(self.name, "=", str(truth)))
        for yes, no in _TRUTHS:
            if len(self.states.labels) == 2 and None not in (self.states.find(yes), self.states.find(no)):
                return Shorthand(Is(self.name, "=", str(self.states.match(yes if truth else no))))
        choices = f": one of {listed(self.states.labels)}" if self.states.labels else ""
        raise Misread(f"expected = and a value after {self.name}{choices}")


class Shorthand(NamedTuple):
    event: Is


class Forced(NamedTuple):
    settings: tuple[Is, ...]


class Beside(NamedTuple):
    """A factor with no sign before it, as in `P(A=a) P(B=b)`."""

    operand: Quantity


class Unbracketed(Applied):
    """A function with no brackets of its own, as in `ln P(A=a)`."""


Term: TypeAlias = Event | Mention | Shorthand


def _sign(token: Token) -> str:
    return _SIGNS.get(token.value, token.value)


def _event(term: Term) -> Event:
    if isinstance(term, Mention):
        term = term.being(True)
    return term.event if isinstance(term, Shorthand) else term


def _conjuncts(terms: Iterable[Term]) -> tuple[Event, ...]:
    """The events that must all hold, so that `A=a and B=b` is `A=a, B=b`."""
    events: list[Event] = []
    for event in map(_event, terms):
        events += event.parts if isinstance(event, AllOf) else [event]
    return tuple(events)


def _check_once(names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise Misread(f"{next(name for name in names if names.count(name) > 1)} is named twice")


def _bare_names(terms: list) -> tuple[str, ...]:
    """The terms' names, if they are all bare."""
    if not all(isinstance(term, Mention) for term in terms):
        return ()
    _check_once([term.name for term in terms])
    return tuple(term.name for term in terms)


def _typed_number(text: str) -> Fraction:
    number = read_number(text)
    if number is None or number > sys.float_info.max:
        raise Misread(f"{text.strip()[:30]} is too large")
    return number


def _number(operand: Quantity) -> Quantity:
    if not gives_number(operand):
        raise Misread("each part of a calculation must be one number, such as P(Rain=yes), and not P(Rain)")
    return operand


def _check_reach(before: object, part: object) -> None:
    """Texts differ on whether `ln P(A) P(B)` is the logarithm of a product, and `ln P(A)^2` of a square."""
    operand = before.operand if isinstance(before, Beside) else before
    if isinstance(operand, Unbracketed) and (isinstance(part, Beside) or part in ("^", "**")):
        raise Misread(f"expected brackets round what {operand.function} applies to")


def _function(word: str, terms: list[Term]) -> str:
    word = WORDS.match("P" if word == "Pr" else word)
    if word != "P":
        return word
    if _bare_names(terms):
        return "distribution"
    if any(isinstance(term, Mention) for term in terms) and any(isinstance(term, Is) for term in terms):
        raise Misread("write it like P(Rain=yes, Late=yes) for a number, or P(Rain, Late) for a distribution")
    return "probability"


@v_args(inline=True)
class Builder(Transformer):
    """A method for each rule of the grammar."""

    def call(self, word: Token, index: Token | None, terms: list | None, findings: list | None) -> Call:
        terms, findings = terms or [], findings or []
        function = _function(word.value, terms)
        form = FORMS[function]
        targets = _bare_names(terms) if "t" in form.shape else ()
        observed = _bare_names(findings) if "o" in form.shape else ()
        shape = ["" if index is None else "i"]
        shape += ["t" if targets else "e" for _ in terms] + ["o" if observed else "g" for _ in findings]
        if not re.fullmatch(form.shape, "".join(shape)):
            raise Misread(f"write it like {form.example}")
        conditions = [finding for finding in findings if not isinstance(finding, Soft | Forced)]
        return Call(
            function,
            targets,
            events=() if targets else _conjuncts(terms),
            conditions=() if observed else _conjuncts(conditions),
            soft=tuple(finding for finding in findings if isinstance(finding, Soft)),
            forced=tuple(one for finding in findings if isinstance(finding, Forced) for one in finding.settings),
            observed=observed,
            index=None if index is None else index.value.name,
        )

    def events(self, *terms: Term | Soft | Forced) -> list[Term | Soft | Forced]:
        _check_once([term.name for term in terms if isinstance(term, Is) and term.sign == "="])
        return list(terms)

    def soft(self, name: Token, ratio: Token) -> Soft:
        return Soft(name.value.name, tuple(map(_typed_number, ratio.split(":"))))

    def do(self, terms: list[Term]) -> Forced:
        events = _conjuncts(terms)
        settings = tuple(event for event in events if isinstance(event, Is) and event.sign == "=")
        if len(settings) < len(events):
            raise Misread("expected one state for each variable inside do(...)")
        return Forced(settings)

    def any_of(self, *terms: Term) -> AnyOf:
        return AnyOf(tuple(map(_event, terms)))

    def all_of(self, *terms: Term) -> AllOf:
        return AllOf(_conjuncts(terms))

    def group(self, terms: list[Term]) -> Term:
        return terms[0] if len(terms) == 1 else self.all_of(*terms)

    def negation(self, term: Term) -> Term:
        return term.being(False) if isinstance(term, Mention) else Not(_event(term))

    def complement(self, name: Token) -> Shorthand:
        return name.value.being(False)

    def one_of(self, name: Token, *states: Token) -> AnyOf:
        return AnyOf(tuple(Is(name.value.name, "=", state.value) for state in states))

    def mention(self, name: Token) -> Mention:
        return name.value

    def relation(self, name: Token, sign: Token, state: Token) -> Is:
        return Is(name.value.name, _sign(sign), state.value)

    def between(self, bound: Token, before: Token, name: Token, after: Token | None, state: Token | None) -> Event:
        first = Is(name.value.name, _MIRRORED[_sign(before)], bound.value)
        return first if after is None or state is None else AllOf((first, self.relation(name, after, state)))

    def names(self, *names: Token) -> tuple[str, ...]:
        return tuple(name.value.name for name in names)

    def separation(self, x: tuple[str, ...], y: tuple[str, ...], given: tuple[str, ...] | None) -> Separation:
        return Separation(x, y, given or ())

    def number(self, token: Token) -> Fraction | int:
        number = _typed_number(token.removesuffix("%"))
        if token.isdigit():
            return int(number)
        return number / 100 if token.endswith("%") else number

    def beside(self, operand: Quantity) -> Beside:
        if isinstance(operand, Fraction | int):
            raise Misread("expected a sign such as * before a number")
        return Beside(operand)

    def calculation(self, *parts: Quantity | Token | Beside) -> Calculation:
        operands, signs = [], []
        for before, part in pairwise(parts):
            _check_reach(before, part)
        for part in parts:
            if isinstance(part, Token):
                signs.append(_sign(part))
            elif not isinstance(part, Beside):
                operands.append(_number(part))
            elif signs and signs[-1] == "/":
                raise Misread("expected brackets round what is divided by, or a * after it")
            else:
                signs.append("*")
                operands.append(_number(part.operand))
        return Calculation(tuple(operands), tuple(signs))

    def negative(self, sign: Token, operand: Quantity) -> Calculation:
        return self.calculation(0, sign, operand)

    def applied(self, function: Token, operand: Quantity) -> Applied:
        if function == "log":
            raise Misread("expected ln, log2 or log10, since texts differ on the base of log")
        return Applied(function.value, _number(operand))

    def unbracketed(self, function: Token, call: Call) -> Unbracketed:
        return Unbracketed(function.value, self.applied(function, call).operand)

    def comparison(self, left: Quantity, sign: Token, right: Quantity) -> Comparison:
        return Comparison(_number(left), _sign(sign), _number(right))
