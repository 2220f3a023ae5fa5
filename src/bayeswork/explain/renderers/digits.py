"""How far each number is rounded: as little as it takes for a calculator to reach the numbers that follow from it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from functools import cache
from numbers import Integral, Rational, Real
from typing import NamedTuple, TypeGuard

from bayeswork.explain.records import Formula, Number

_CALCULATOR_DIGITS = 10
_ZERO = Decimal(0)


@cache
def _context(precision: int) -> Context:
    return Context(prec=precision, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])


DECIMALS = _context(17)
_OPERATIONS = {
    " + ": DECIMALS.add,
    " − ": DECIMALS.subtract,
    " × ": DECIMALS.multiply,
    " ÷ ": DECIMALS.divide,
    " / ": DECIMALS.divide,
}


def is_number(cell: object) -> TypeGuard[Number]:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)


def as_decimal(number: Number) -> Decimal:
    if isinstance(number, Integral):
        return Decimal(int(number))
    if isinstance(number, Fraction):
        return DECIMALS.divide(number.numerator, number.denominator)
    return number if isinstance(number, Decimal) else Decimal(float(number))


def rounded(value: Decimal, digits: int) -> Decimal:
    """The value to `digits` significant digits, or in full if that takes at most two more, as 0.84645 does."""
    whole = _context(digits + 2).normalize(value)
    if whole == _context(max(12, digits + 2)).plus(value):
        return whole or _ZERO  # never -0
    while _context(digits).plus(value) == 1:  # what is not certain must not read as 1
        digits += 1
    if value.adjusted() < 6:  # the whole part of 123456.7 is not rounded
        digits = max(digits, value.adjusted() + 1)
    return _context(digits).plus(value)


class _Calculation(NamedTuple):
    """Numbers with an operator between each two, as in 0.2 × 0.3 + 0.1."""

    operands: list[Number]
    operators: list[str]

    def on(self, values: Sequence[Decimal]) -> Decimal:
        """The result, with these values in place of the operands."""
        total, sign, term = _ZERO, " + ", values[0]
        for operator, value in zip(self.operators, values[1:], strict=True):
            if operator in (" + ", " − "):
                total, sign, term = _OPERATIONS[sign](total, term), operator, value
            else:
                term = _OPERATIONS[operator](term, value)
        return _OPERATIONS[sign](total, term)


def _calculations(formula: Formula) -> Iterator[_Calculation]:
    operands: list[Number] = []
    operators: list[str] = []
    for part in (*formula.parts, None):
        if is_number(part) and len(operands) == len(operators):
            operands.append(part)
        elif part in _OPERATIONS and len(operands) > len(operators):
            operators.append(str(part))
        else:
            if len(operands) > 1:
                yield _Calculation(operands, operators[: len(operands) - 1])
            operands, operators = [], []


class Digits:
    """The significant digits of each number: `least`, or more where one of the `formulas` calculates with it."""

    def __init__(self, least: int, formulas: Iterable[Formula] = ()):
        self._least = least
        self._more: dict[Decimal, int] = {}
        calculations = [calculation for formula in formulas for calculation in _calculations(formula)]
        # A result that gains digits asks more of its own operands, so work from the end until nothing changes.
        while True:
            before = self._more.copy()
            for calculation in reversed(calculations):
                self._make_reachable(calculation)
            if self._more == before:
                break

    def shown(self, number: Number) -> Decimal:
        """The number as it is printed."""
        value = as_decimal(number)
        return rounded(value, self._of(value)) if value.is_finite() else value

    def _of(self, value: Decimal) -> int:
        return self._more.get(_identity(value), self._least)

    def _as_keyed_in(self, operand: Number) -> Decimal:
        return as_decimal(operand) if isinstance(operand, Rational) else self.shown(operand)

    def _make_reachable(self, calculation: _Calculation) -> None:
        values = list(map(as_decimal, calculation.operands))
        result = calculation.on(values)
        if not (result and result.is_finite()):
            return
        shown = self.shown(result)
        last_place = min(shown.adjusted() - self._of(result) + 1, int(shown.as_tuple().exponent))
        half_unit = DECIMALS.scaleb(5, last_place - 1)
        while True:
            keyed_in = list(map(self._as_keyed_in, calculation.operands))
            if DECIMALS.subtract(calculation.on(keyed_in), shown).copy_abs() <= half_unit:
                return
            pairs = zip(values, keyed_in, strict=True)
            cut = [value for value, typed in pairs if _identity(value) != typed]
            fewest = min(map(self._of, cut), default=math.inf)
            if fewest >= _CALCULATOR_DIGITS:
                return
            self._more |= {_identity(value): int(fewest) + 1 for value in cut if self._of(value) == fewest}


def _identity(value: Decimal) -> Decimal:
    """What two routes to one number share, whatever their floating-point noise."""
    return _context(_CALCULATOR_DIGITS + 1).plus(value)
