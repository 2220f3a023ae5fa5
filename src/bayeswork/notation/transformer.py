"""The Lark transformer that builds a question's syntax tree.

It expands shorthand, such as `¬Rain` for `Rain=no`, checks each call against its form, and refuses arithmetic that
textbooks read in different ways.
"""

import sys
from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from lark import Token, Transformer, v_args

from bayeswork.core.labels import Labels, format_list
from bayeswork.core.numbers import read_number
from bayeswork.notation.syntax import (
    ALIASES,
    FORMS,
    KEYWORDS,
    AllOf,
    AnyOf,
    Calculation,
    Call,
    Comparison,
    Event,
    MathsFunction,
    Not,
    Quantity,
    Relation,
    Separation,
    SoftEvidence,
    find_truth_value,
    gives_number,
)

_CANONICAL_SIGNS = {"==": "=", "＝": "=", "≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "**": "^", "÷": "/"}
_CANONICAL_SIGNS |= dict.fromkeys("×·⋅", "*")
_REVERSED_SIGNS = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class ParseError(Exception):
    """A syntax error. `parse` puts the question's text in front of its message."""


class Variable(NamedTuple):
    """A variable's name as the question writes it. `states` is None if the model does not know the name."""

    name: str
    states: Labels | None

    def __str__(self) -> str:
        return self.name

    def expand(self, truth: bool) -> "Shorthand":
        """Return the event for which the bare name (True) or its negation (False) stands."""
        if self.states is None:  # the model will report the unknown name, with suggestions
            return Shorthand(Relation(self.name, "=", str(truth)))
        if (code := find_truth_value(self.states, truth)) is not None:
            return Shorthand(Relation(self.name, "=", str(self.states.labels[code])))
        choices = f": one of {format_list(self.states.labels)}" if self.states.labels else ""
        raise ParseError(f"expected = and a value after {self.name}{choices}")


class Shorthand(NamedTuple):
    """An event written without a state, such as `¬Rain`. Unlike `Rain=no`, it may be listed with bare names."""

    event: Relation


class Intervention(NamedTuple):
    """The contents of `do(...)`."""

    relations: tuple[Relation, ...]


class ImplicitFactor(NamedTuple):
    """An operand multiplied by juxtaposition, as the second is in `P(A=a) P(B=b)`."""

    operand: Quantity


class UnbracketedFunction(MathsFunction):
    """A function applied without brackets, as in `ln P(A=a)`."""


Term: TypeAlias = Event | Variable | Shorthand


def _normalise_sign(token: Token) -> str:
    return _CANONICAL_SIGNS.get(token.value, token.value)


def _to_event(term: Term) -> Event:
    if isinstance(term, Variable):
        term = term.expand(True)
    return term.event if isinstance(term, Shorthand) else term


def _to_conjuncts(terms: Iterable[Term]) -> tuple[Event, ...]:
    """Flatten terms into one conjunction, so that `A=a and B=b` is the same as `A=a, B=b`."""
    events: list[Event] = []
    for event in map(_to_event, terms):
        events += event.parts if isinstance(event, AllOf) else [event]
    return tuple(events)


def _check_distinct(names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise ParseError(f"{next(name for name in names if names.count(name) > 1)} is named twice")


def _get_bare_names(terms: list) -> tuple[str, ...]:
    """Return the terms' names if they are all bare variables, and otherwise nothing."""
    if not all(isinstance(term, Variable) for term in terms):
        return ()
    _check_distinct([term.name for term in terms])
    return tuple(term.name for term in terms)


def _parse_number(text: str) -> Fraction:
    number = read_number(text)
    if number is None or number > sys.float_info.max:
        raise ParseError(f"{text.strip()[:30]} is too large")
    return number


def _require_number(operand: Quantity) -> Quantity:
    if not gives_number(operand):
        raise ParseError("each part of a calculation must be one number, such as P(Rain=yes), and not P(Rain)")
    return operand


def _check_function_scope(before: object, part: object) -> None:
    """Refuse `ln P(A) P(B)` and `ln P(A)^2`, since textbooks differ on how much the logarithm applies to."""
    operand = before.operand if isinstance(before, ImplicitFactor) else before
    if isinstance(operand, UnbracketedFunction) and (isinstance(part, ImplicitFactor) or part in ("^", "**")):
        raise ParseError(f"expected brackets round the argument of {operand.function}")


def _resolve_function(keyword: str, terms: list[Term]) -> str:
    """Return the key in FORMS. `P` asks for a distribution or a probability, depending on its arguments."""
    keyword = KEYWORDS.match(ALIASES.get(keyword, keyword))
    if keyword != "P":
        return keyword
    if _get_bare_names(terms):
        return "distribution"
    if any(isinstance(term, Variable) for term in terms) and any(isinstance(term, Relation) for term in terms):
        raise ParseError("write it like P(Rain=yes, Late=yes) for a number, or P(Rain, Late) for a distribution")
    return "probability"


@v_args(inline=True)
class TreeBuilder(Transformer):
    """A method for each rule or alias in the grammar. A NAME token's value is a Variable."""

    def call(self, keyword: Token, index: Token | None, terms: list | None, evidence: list | None) -> Call:
        terms, evidence = terms or [], evidence or []
        function = _resolve_function(keyword.value, terms)
        form = FORMS[function]
        targets = _get_bare_names(terms) if form.variables else ()
        observed = _get_bare_names(evidence) if form.after_bar == "variables" else ()
        arguments_fit = len(terms) in (form.variables if targets else form.events)
        evidence_fits = not evidence or form.after_bar == ("variables" if observed else "evidence")
        if not (arguments_fit and evidence_fits and form.has_index == (index is not None)):
            raise ParseError(f"write it like {form.example}")
        conditions = [item for item in evidence if not isinstance(item, SoftEvidence | Intervention)]
        return Call(
            function,
            targets,
            events=() if targets else _to_conjuncts(terms),
            conditions=() if observed else _to_conjuncts(conditions),
            soft=tuple(item for item in evidence if isinstance(item, SoftEvidence)),
            forced=tuple(one for item in evidence if isinstance(item, Intervention) for one in item.relations),
            observed=observed,
            index=None if index is None else index.value.name,
        )

    def events(self, *terms: Term | SoftEvidence | Intervention) -> list[Term | SoftEvidence | Intervention]:
        _check_distinct([term.name for term in terms if isinstance(term, Relation) and term.sign == "="])
        return list(terms)

    def soft_evidence(self, name: Token, ratio: Token) -> SoftEvidence:
        return SoftEvidence(name.value.name, tuple(map(_parse_number, ratio.split(":"))))

    def intervention(self, terms: list[Term]) -> Intervention:
        events = _to_conjuncts(terms)
        relations = tuple(event for event in events if isinstance(event, Relation) and event.sign == "=")
        if len(relations) < len(events):
            raise ParseError("expected one state for each variable inside do(...)")
        return Intervention(relations)

    def disjunction(self, *terms: Term) -> AnyOf:
        return AnyOf(tuple(map(_to_event, terms)))

    def conjunction(self, *terms: Term) -> AllOf:
        return AllOf(_to_conjuncts(terms))

    def group(self, terms: list[Term]) -> Term:
        return terms[0] if len(terms) == 1 else self.conjunction(*terms)

    def negation(self, term: Term) -> Term:
        return term.expand(False) if isinstance(term, Variable) else Not(_to_event(term))

    def complement(self, name: Token) -> Shorthand:
        return name.value.expand(False)

    def membership(self, name: Token, *states: Token) -> AnyOf:
        return AnyOf(tuple(Relation(name.value.name, "=", state.value) for state in states))

    def variable(self, name: Token) -> Variable:
        return name.value

    def relation(self, name: Token, sign: Token, state: Token) -> Relation:
        return Relation(name.value.name, _normalise_sign(sign), state.value)

    def interval(self, bound: Token, before: Token, name: Token, after: Token | None, state: Token | None) -> Event:
        first = Relation(name.value.name, _REVERSED_SIGNS[_normalise_sign(before)], bound.value)
        return first if after is None or state is None else AllOf((first, self.relation(name, after, state)))

    def names(self, *names: Token) -> tuple[str, ...]:
        return tuple(name.value.name for name in names)

    def separation(self, x: tuple[str, ...], y: tuple[str, ...], given: tuple[str, ...] | None) -> Separation:
        return Separation(x, y, given or ())

    def number(self, token: Token) -> Fraction | int:
        number = _parse_number(token.removesuffix("%"))
        if token.isdigit():
            return int(number)
        return number / 100 if token.endswith("%") else number

    def implicit_factor(self, operand: Quantity) -> ImplicitFactor:
        if isinstance(operand, Fraction | int):
            raise ParseError("expected a sign such as * before a number")
        return ImplicitFactor(operand)

    def calculation(self, *parts: Quantity | Token | ImplicitFactor) -> Calculation:
        operands, signs = [], []
        for before, part in pairwise(parts):
            _check_function_scope(before, part)
        for part in parts:
            if isinstance(part, Token):
                signs.append(_normalise_sign(part))
            elif not isinstance(part, ImplicitFactor):
                operands.append(_require_number(part))
            elif signs and signs[-1] == "/":
                raise ParseError("expected brackets round the divisor, or a * after it")
            else:
                signs.append("*")
                operands.append(_require_number(part.operand))
        return Calculation(tuple(operands), tuple(signs))

    def negative(self, sign: Token, operand: Quantity) -> Calculation:
        return self.calculation(0, sign, operand)

    def maths_function(self, function: Token, operand: Quantity) -> MathsFunction:
        if function == "log":
            raise ParseError("expected ln, log2 or log10, since texts differ on the base of log")
        return MathsFunction(function.value, _require_number(operand))

    def unbracketed_function(self, function: Token, call: Call) -> UnbracketedFunction:
        return UnbracketedFunction(function.value, self.maths_function(function, call).operand)

    def comparison(self, left: Quantity, sign: Token, right: Quantity) -> Comparison:
        return Comparison(_require_number(left), _normalise_sign(sign), _require_number(right))
