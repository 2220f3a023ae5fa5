"""The one reader of typed numbers."""

import re
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real

from bayeswork.core.errors import ModelError

# An unsigned decimal, for other patterns to build on. It is bounded because Fraction would expand 1e999999999.
NUMERAL = r"(?:[0-9]{1,400}(?:\.[0-9]{0,400})?|\.[0-9]{1,400})(?:[eE][+-]?[0-9]{1,3})?"

_DECIMAL = re.compile(rf"[+-]?{NUMERAL}")


def read_decimal(text: str) -> Decimal | None:
    """The number that text such as "-0.250" or "1e-3" spells, with its digits as typed, or None."""
    text = text.strip().replace("−", "-")
    return Decimal(text) if _DECIMAL.fullmatch(text) else None


def read_number(text: str) -> Fraction | None:
    """The exact value of a decimal, or of a quotient of two such as "1/4", or None."""
    above, slash, below = text.partition("/")
    numerator = read_decimal(above)
    denominator = read_decimal(below) if slash else Decimal(1)
    if numerator is None or not denominator:
        return None
    return Fraction(numerator) / Fraction(denominator)


def as_fraction(number: float | Fraction) -> Fraction:
    """The fraction that a number stands for: 0.15 is 3/20, and the float nearest to 2/3 is 2/3."""
    if isinstance(number, Rational):
        return Fraction(number)
    simple = Fraction(float(number)).limit_denominator(1_000_000)
    return simple if float(simple) == number else Fraction(repr(float(number)))


def as_number(entry: object, place: str) -> float | Fraction:
    """A typed probability or weight: a float, or a Fraction where it was written exactly."""
    if isinstance(entry, float):
        return float(entry)
    number = read_number(entry) if isinstance(entry, str) else entry
    if isinstance(number, Real | Decimal) and not isinstance(number, bool):
        with suppress(OverflowError):
            rounded = float(number)
            return number if isinstance(number, Fraction) else rounded
    raise ModelError(f"{place} holds {entry!r}, which is not a number such as 0.25 or '1/4'")


ROW_TOLERANCE = 0.001
