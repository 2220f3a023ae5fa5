"""How far each number is rounded: as little as it takes for a calculator to reach the numbers that follow from it."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from functools import cache, lru_cache
from numbers import Integral, Rational, Real
from typing import NamedTuple, TypeGuard

from bayeswork.render.steps import Formula, Number

_CALCULATOR_DIGITS = 10
_ZERO = Decimal(0)
_NUMBERS = (float, int, Decimal, Real)  # the usual kinds are quicker to test for than Real


@cache
def _context(precision: int) -> Context:
    return Context(prec=precision, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])


DECIMALS = _context(17)
_identity = _context(_CALCULATOR_DIGITS + 1).plus  # what two routes to one number share, whatever their noise
_OPERATIONS = {
    " + ": DECIMALS.add,
    " − ": DECIMALS.subtract,
    " × ": DECIMALS.multiply,
    " ÷ ": DECIMALS.divide,
    " / ": DECIMALS.divide,
}


def is_number(cell: object) -> TypeGuard[Number]:
    return isinstance(cell, _NUMBERS) and not isinstance(cell, bool)


def as_decimal(number: Number) -> Decimal:
    if isinstance(number, float | int | Decimal):
        return Decimal(number)
    if isinstance(number, Fraction):
        return DECIMALS.divide(number.numerator, number.denominator)
    return Decimal(int(number) if isinstance(number, Integral) else float(number))


@lru_cache(maxsize=4096)
def rounded(value: Decimal, digits: int) -> Decimal:
    """The value to `digits` significant digits, or in full if that takes at most two more, as 0.84645 does."""
    whole = _context(digits + 2).normalize(value)
    if whole == _context(max(12, digits + 4)).plus(value):
        return whole or _ZERO  # never -0
    while _context(digits).plus(value) == 1:  # what is not certain must not read as 1
        digits += 1
    if value.adjusted() < 6:  # the whole part of 123456.7 is not rounded
        digits = max(digits, value.adjusted() + 1)
    return _context(digits).plus(value)


class _Calculation(NamedTuple):
    """Numbers with an operator between each two, as in 0.2 × 0.3 + 0.1."""

    operands: list[Number]
    values: list[Decimal]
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


def _unbracketed(parts: Sequence[object]) -> list[object]:
    """The parts, with a lone number in brackets, as in 0.2 × (-70), read as that number."""
    kept: list[object] = []
    for part in parts:
        if isinstance(part, str) and part == ")" and len(kept) > 1 and kept[-2] == "(":
            del kept[-2]
        else:
            kept.append(part)
    return kept


def _calculations(formula: Formula) -> Iterator[_Calculation]:
    operands: list[Number] = []
    operators: list[str] = []
    for part in (*_unbracketed(formula.parts), None):
        if isinstance(part, str) and part in _OPERATIONS and len(operands) > len(operators):
            operators.append(part)
        elif len(operands) == len(operators) and is_number(part):
            operands.append(part)
        else:
            if len(operands) > 1:
                yield _Calculation(operands, list(map(as_decimal, operands)), operators[: len(operands) - 1])
            operands, operators = [], []


def _without_circles(formulas: Iterable[Formula], least: int) -> Iterator[_Calculation]:
    """The calculations, less those that lead back to a rounded number that they come from.

    Those would ask for ever more digits.
    """
    import networkx as nx  # slow to load, and the spam filter mostly has no need of it

    leads_to = nx.DiGraph()
    for formula in formulas:
        for calculation in _calculations(formula):
            result = _identity(calculation.on(calculation.values))
            sources = {value for value in map(_identity, calculation.values) if value != _context(least).plus(value)}
            if not (sources and result and result.is_finite()) or result in sources:
                continue
            if result not in leads_to or sources.isdisjoint(nx.descendants(leads_to, result)):
                leads_to.add_edges_from((source, result) for source in sources)
                yield calculation


class Digits:
    """The significant digits of each number: `least`, or more where one of the `formulas` calculates with it.

    Numbers also keep the digits that they need in the `later` steps.
    """

    def __init__(self, least: int, formulas: Iterable[Formula] = (), later: "Digits | None" = None):
        self._least = least
        self._more: dict[Decimal, int] = later._more.copy() if later else {}
        calculations = list(_without_circles(formulas, least))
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
        return max(self._least, self._more.get(_identity(value), 0))

    def _as_keyed_in(self, operand: Number, value: Decimal) -> Decimal:
        """Whole numbers and fractions are printed in full."""
        return value if isinstance(operand, Rational) else self.shown(value)

    def _make_reachable(self, calculation: _Calculation) -> None:
        values = calculation.values
        result = calculation.on(values)
        shown = self.shown(result)
        last_place = min(shown.adjusted() - self._of(result) + 1, int(shown.as_tuple().exponent))
        half_unit = DECIMALS.scaleb(5, last_place - 1)
        while True:
            keyed_in = list(map(self._as_keyed_in, calculation.operands, values))
            if DECIMALS.subtract(calculation.on(keyed_in), shown).copy_abs() <= half_unit:
                return
            # One more digit goes to the operand whose rounding does most harm.
            harm = {
                _identity(value): DECIMALS.subtract(
                    calculation.on([*values[:i], typed, *values[i + 1 :]]), result
                ).copy_abs()
                for i, (value, typed) in enumerate(zip(values, keyed_in, strict=True))
                if _identity(value) != _identity(typed) and self._of(value) < _CALCULATOR_DIGITS
            }
            if not harm:
                return
            worst = max(harm, key=harm.__getitem__)
            self._more[worst] = self._of(worst) + 1
