"""Worked solutions for events with `or`, `not` and ranges, by inclusion and exclusion.

An event's indicator is expanded as a polynomial, in which `not A` is 1 − A and `A or B` is A + B − AB. Each of its
terms is a conjunction that allows some states of each variable, and so is a sum of entries of one posterior.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from bayeswork.kinds.evaluator import Method
from bayeswork.network.events import Compiler, to_mask
from bayeswork.network.model import Model
from bayeswork.network.sampling import SAMPLERS
from bayeswork.notation.syntax import AllOf, AnyOf, Call, Event, Not, Relation, list_variables
from bayeswork.render.steps import Formula, Step
from bayeswork.render.working import Working

# Higher limits work more events by hand, in longer solutions. An `or` of four events has 15 terms.
_MAX_TERMS = 15
_MAX_JOINT_ENTRIES = 4096
_TOLERANCE = 1e-9  # relative; a sum further than this from the answer has lost digits by subtracting

_Conjunction = tuple[tuple[int, frozenset[int]], ...]  # variables in order, each with the codes that it may take
_Polynomial = dict[_Conjunction, int]
_ONE: _Polynomial = {(): 1}


class _TooLongError(Exception):
    """The expansion has too many terms to write out."""


def explain_compound_event(
    compiler: Compiler, call: Call, methods: Mapping[str, Method], **options: Any
) -> Working | None:
    """Work out the probability of a compound event from those of plain ones, which the kind's `methods` explain.

    Return None if the event is plain, or if it needs a logic gate instead: the expansion is too long, its subtractions
    lose digits, or the options ask for one elimination order or one set of samples.
    """
    # A condition on several variables cannot be entered as evidence, so P(A | B) becomes P(A, B) / P(B).
    compound = tuple(event for event in call.conditions if len(set(list_variables(event))) > 1)
    is_plain = not compound and all(isinstance(event, Relation) and event.sign == "=" for event in call.events)
    is_sampled = SAMPLERS.find(options.get("method", "elimination")) is not None
    if call.function != "probability" or is_plain or is_sampled or options.get("order"):
        return None

    def explain(term: Call) -> Working:
        explain_form = methods[term.function].explain
        assert explain_form
        return explain_form(compiler, term, **options)

    answer = methods["probability"].answer(compiler, call)
    rest = replace(call, conditions=tuple(event for event in call.conditions if event not in compound))
    expansion = _Expansion(compiler.model, rest, explain)
    try:
        formula, result = expansion.sum_terms(call.events + compound)
        divisor_formula, divisor = expansion.sum_terms(compound)
    except _TooLongError:
        return None
    if not (divisor > 0 and math.isclose(result / divisor, answer, rel_tol=_TOLERANCE)):
        return None
    quotient = Formula(result, " ÷ ", divisor)
    result = result / divisor if options.get("exact") else answer
    text = "Add the ways in which the event can happen, and take away what was counted twice or is ruled out."
    formulas = [formula]
    if compound:
        text += " Then divide by the probability of the condition."
        formulas += [divisor_formula, Formula(str(call), " = ", quotient, " = ", result)]
    elif list(_expand(compiler.model, AllOf(call.events)).values()) == [1] and expansion.steps:
        return Working(str(call), expansion.steps[0].steps, result)
    steps = [*expansion.steps, Step("Include and exclude", text, formulas)]
    return Working(f"{call} by inclusion and exclusion", steps, result)


class _Expansion:
    """The terms of some events under one call's evidence. `steps` works out each term, once."""

    def __init__(self, model: Model, call: Call, explain: Callable[[Call], Working]):
        self.model, self.call, self.explain = model, call, explain
        self.steps: list[Step] = []
        self._terms: dict[_Conjunction, tuple[str, Any]] = {}

    def sum_terms(self, events: tuple[Event, ...]) -> tuple[Formula, Any]:
        """Return the probability of the events' conjunction as a signed sum, and its value."""
        polynomial = _expand(self.model, AllOf(events))
        if any(self.model.size([variable for variable, _ in term]) > _MAX_JOINT_ENTRIES for term in polynomial):
            raise _TooLongError
        names: list[Any] = []
        numbers: list[Any] = []
        total: Any = Fraction(0)
        for term, count in sorted(polynomial.items(), key=lambda item: (len(item[0]), item[1] < 0)):
            name, value = self._explain_term(term) if term else ("1", 1)
            sign = " − " if count < 0 else " + " if names else ""
            times = [abs(count), " × "] if abs(count) > 1 else []
            names += [sign, *times, name]
            numbers += [sign, *times, value]
            total += count * value
        name = str(replace(self.call, events=events))
        if len(polynomial) < 2:
            return Formula(name, " = ", total), total
        return Formula(name, " = ", *names, " = ", *numbers, " = ", total), total

    def _explain_term(self, term: _Conjunction) -> tuple[str, Any]:
        if term in self._terms:
            return self._terms[term]
        nodes = [self.model.nodes[variable] for variable, _ in term]
        events: list[Event] = []
        for node, (_, codes) in zip(nodes, term, strict=True):
            relations = tuple(Relation(str(node.name), "=", str(node.states[code])) for code in sorted(codes))
            events.append(relations[0] if len(relations) == 1 else AnyOf(relations))
        call = replace(self.call, events=tuple(events))
        if all(len(codes) == 1 for _, codes in term):
            solution = self.explain(call)
            steps, value = solution.steps, solution.result
        else:
            targets = tuple(str(node.name) for node in nodes)
            solution = self.explain(replace(call, function="distribution", targets=targets, events=()))
            posterior = solution.result.to_numpy().reshape([len(node.states) for node in nodes])
            entries = posterior[np.ix_(*(sorted(codes) for _, codes in term))].ravel().tolist()
            value = sum(entries)
            total = Formula(str(call), " = ", Formula.joining(" + ", entries), " = ", value)
            steps = (*solution.steps, Step("Add the entries in which it holds", formulas=[total]))
        self.steps.append(Step(f"Find {call}", steps=steps))
        self._terms[term] = str(call), value
        return self._terms[term]


def _expand(model: Model, event: Event) -> _Polynomial:
    """Return the event's indicator function, as the coefficient of each conjunction."""
    if isinstance(event, Relation):
        codes = frozenset(np.flatnonzero(to_mask(model, event)).tolist())
        return {((model.variables.position(event.name), codes),): 1} if codes else {}
    if isinstance(event, Not):
        return _complement(_expand(model, event.part))
    is_or, result = isinstance(event, AnyOf), _ONE
    for part in event.parts:
        factor = _expand(model, part)
        result = _multiply(result, _complement(factor) if is_or else factor)
    return _complement(result) if is_or else result


def _complement(polynomial: _Polynomial) -> _Polynomial:
    difference = Counter(_ONE)
    difference.subtract(polynomial)
    return {term: count for term, count in difference.items() if count}


def _multiply(first: _Polynomial, second: _Polynomial) -> _Polynomial:
    result: Counter[_Conjunction] = Counter()
    for (right, right_count), (left, left_count) in product(second.items(), first.items()):
        allowed = dict(left)
        for variable, codes in right:
            allowed[variable] = allowed.get(variable, codes) & codes
        if all(allowed.values()):  # exclusive events have no joint term
            result[tuple(sorted(allowed.items()))] += left_count * right_count
    terms = {term: count for term, count in result.items() if count}
    if len(terms.keys() - {()}) > _MAX_TERMS:
        raise _TooLongError
    return terms
