"""Rounding with guard digits, so that a reader's calculator reproduces each printed result.

All numbers start at a minimum precision. Each calculation in a formula is redone from its operands as
printed, and operands gain one digit at a time until it gives the printed result to within half a unit in the last
place. A number is identified by its value, so it is printed alike wherever it occurs in a step.
"""

from collections.abc import Iterable, Iterator, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from functools import cache, lru_cache
from numbers import Integral, Rational, Real
from typing import NamedTuple, TypeGuard

from bayeswork.render.steps import Formula, Number

_MAX_DIGITS = 10  # what a pocket calculator takes; more would settle more near-ties, with longer numbers
_ZERO = Decimal(0)
_NUMBER_TYPES = (float, int, Decimal, Real)  # concrete types first, since the test for Real is slow


@cache
def _get_context(digits: int) -> Context:
    return Context(prec=digits, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])


DECIMAL_CONTEXT = _get_context(17)  # a float's precision, without its underflow
_to_key = _get_context(_MAX_DIGITS + 1).plus  # values that differ only by floating-point error share a key
_OPERATIONS = {
    " + ": DECIMAL_CONTEXT.add,
    " − ": DECIMAL_CONTEXT.subtract,
    " × ": DECIMAL_CONTEXT.multiply,
    " ÷ ": DECIMAL_CONTEXT.divide,
    " / ": DECIMAL_CONTEXT.divide,
}


def is_number(cell: object) -> TypeGuard[Number]:
    return isinstance(cell, _NUMBER_TYPES) and not isinstance(cell, bool)


def as_decimal(number: Number) -> Decimal:
    if isinstance(number, float | int | Decimal):
        return Decimal(number)
    if isinstance(number, Fraction):
        return DECIMAL_CONTEXT.divide(number.numerator, number.denominator)
    return Decimal(int(number) if isinstance(number, Integral) else float(number))


@lru_cache(maxsize=4096)  # a step rounds the same numbers many times; a larger cache costs memory
def _round_significant(value: Decimal, digits: int) -> Decimal:
    """Round to `digits` significant digits, unless two more give the value exactly, as for 0.84645."""
    longer = _get_context(digits + 2).normalize(value)
    if longer == _get_context(max(12, digits + 4)).plus(value):
        return longer or _ZERO  # never -0
    while _get_context(digits).plus(value) == 1:  # only a certainty may be printed as 1
        digits += 1
    if value.adjusted() < 6:  # keep the whole integer part of 123456.7
        digits = max(digits, value.adjusted() + 1)
    return _get_context(digits).plus(value)


class _Calculation(NamedTuple):
    """Consecutive numbers and operators in a formula, such as 0.2 × 0.3 + 0.1."""

    operands: list[Number]
    values: list[Decimal]  # the operands as decimals
    operators: list[str]

    def evaluate(self, values: Sequence[Decimal]) -> Decimal:
        """Return the result with `values` as the operands, taking products and quotients before sums."""
        total, sign, term = _ZERO, " + ", values[0]
        for operator, value in zip(self.operators, values[1:], strict=True):
            if operator in (" + ", " − "):
                total, sign, term = _OPERATIONS[sign](total, term), operator, value
            else:
                term = _OPERATIONS[operator](term, value)
        return _OPERATIONS[sign](total, term)


def _strip_brackets(parts: Sequence[object]) -> list[object]:
    """Remove the brackets round a lone number, as in 0.2 × (-70)."""
    stripped: list[object] = []
    for part in parts:
        if isinstance(part, str) and part == ")" and len(stripped) > 1 and stripped[-2] == "(":
            del stripped[-2]
        else:
            stripped.append(part)
    return stripped


def _find_calculations(formula: Formula) -> Iterator[_Calculation]:
    operands: list[Number] = []
    operators: list[str] = []
    for part in (*_strip_brackets(formula.parts), None):
        if isinstance(part, str) and part in _OPERATIONS and len(operands) > len(operators):
            operators.append(part)
        elif len(operands) == len(operators) and is_number(part):
            operands.append(part)
        else:
            if len(operands) > 1:
                yield _Calculation(operands, list(map(as_decimal, operands)), operators[: len(operands) - 1])
            operands, operators = [], []


def _find_acyclic_calculations(formulas: Iterable[Formula], min_digits: int) -> Iterator[_Calculation]:
    """Yield the calculations that have a rounded operand, omitting any that would close a cycle of dependencies.

    In a cycle, a result is also among its own operands, and so would demand ever more digits.
    """
    import networkx as nx  # slow to load, and `bayeswork spam` seldom needs it

    dependencies = nx.DiGraph()
    round_to_minimum = _get_context(min_digits).plus
    for formula in formulas:
        for calculation in _find_calculations(formula):
            result = _to_key(calculation.evaluate(calculation.values))
            inexact = {key for key in map(_to_key, calculation.values) if key != round_to_minimum(key)}
            if not (inexact and result and result.is_finite()) or result in inexact:
                continue
            if result not in dependencies or inexact.isdisjoint(nx.descendants(dependencies, result)):
                dependencies.add_edges_from((operand, result) for operand in inexact)
                yield calculation


class Precision:
    """The significant digits of each number in a step: `min_digits`, and any guard digits that `formulas` need.

    Numbers also keep the guard digits that they have in `later`, the precision of the following steps.
    """

    def __init__(self, min_digits: int, formulas: Iterable[Formula] = (), later: "Precision | None" = None):
        self._min_digits = min_digits
        self._digits: dict[Decimal, int] = later._digits.copy() if later else {}
        calculations = list(_find_acyclic_calculations(formulas, min_digits))
        # A result that gains digits needs more from its own operands, so iterate backwards to a fixed point.
        while True:
            previous = self._digits.copy()
            for calculation in reversed(calculations):
                self._add_guard_digits(calculation)
            if self._digits == previous:
                break

    def round(self, number: Number) -> Decimal:
        """Return the printed value of a number."""
        value = as_decimal(number)
        return _round_significant(value, self._get_digits(value)) if value.is_finite() else value

    def _get_digits(self, value: Decimal) -> int:
        return max(self._min_digits, self._digits.get(_to_key(value), 0))

    def _round_operand(self, operand: Number, value: Decimal) -> Decimal:
        return value if isinstance(operand, Rational) else self.round(value)  # integers and fractions print exactly

    def _add_guard_digits(self, calculation: _Calculation) -> None:
        values = calculation.values
        result = calculation.evaluate(values)
        printed_result = self.round(result)
        last_place = printed_result.adjusted() - self._get_digits(result) + 1
        tolerance = DECIMAL_CONTEXT.scaleb(5, min(last_place, int(printed_result.as_tuple().exponent)) - 1)
        while True:
            printed_values = list(map(self._round_operand, calculation.operands, values))
            if DECIMAL_CONTEXT.subtract(calculation.evaluate(printed_values), printed_result).copy_abs() <= tolerance:
                return
            # Add a digit to the operand whose rounding alone causes the largest error.
            errors = {}
            for i, (value, printed) in enumerate(zip(values, printed_values, strict=True)):
                if _to_key(value) != _to_key(printed) and self._get_digits(value) < _MAX_DIGITS:
                    perturbed = calculation.evaluate([*values[:i], printed, *values[i + 1 :]])
                    errors[_to_key(value)] = DECIMAL_CONTEXT.subtract(perturbed, result).copy_abs()
            if not errors:
                return
            worst = max(errors, key=errors.__getitem__)
            self._digits[worst] = self._get_digits(worst) + 1
