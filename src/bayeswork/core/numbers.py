"""Parsing decimals and fractions exactly, as the user wrote them."""

import math
import re
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real

from bayeswork.core.errors import ModelError

# How far from 1 a distribution may sum. A larger value accepts coarser rounding, but lets more typos through.
ROW_TOLERANCE = 0.001

# The pattern of an unsigned decimal. Its length is bounded because Fraction would expand 1e999999999.
NUMERAL = r"(?:[0-9]{1,400}(?:\.[0-9]{0,400})?|\.[0-9]{1,400})(?:[eE][+-]?[0-9]{1,3})?"

# A larger limit recovers more fractions from floats, but matches more decimals by coincidence.
_MAX_DENOMINATOR = 1_000_000
_ROUNDING_ERROR = 2e-14  # relative; more tidies finer grids of numbers, but could change one that was typed
_DECIMAL = re.compile(rf"[+-]?{NUMERAL}")


def read_decimal(text: str) -> Decimal | None:
    """Parse text such as "-0.250" or "1e-3", keeping its trailing zeros. Return None if it is not a decimal."""
    text = text.strip().replace("−", "-")
    return Decimal(text) if _DECIMAL.fullmatch(text) else None


def read_number(text: str) -> Fraction | None:
    """Parse a decimal, or a quotient of two such as "1/4", exactly. Return None if it is neither."""
    top, slash, bottom = text.partition("/")
    numerator = read_decimal(top)
    denominator = read_decimal(bottom) if slash else Decimal(1)
    if numerator is None or not denominator:
        return None
    return Fraction(numerator) / Fraction(denominator)


def is_real(value: object) -> bool:
    """Test for a real number without narrowing: mypy holds that no float is `Real`, and would skip what follows."""
    return isinstance(value, Real)


def as_fraction(number: float | Fraction) -> Fraction:
    """Recover the fraction that a float stands for: 0.15 gives 3/20, and the float nearest to 2/3 gives 2/3."""
    if isinstance(number, Rational):
        return Fraction(number)
    simple = Fraction(float(number)).limit_denominator(_MAX_DENOMINATOR)
    return simple if float(simple) == number else Fraction(repr(float(number)))


def drop_rounding_error(number: float) -> float:
    """Return the short decimal that a computed float stands for, as 0.1 + 0.2 does for 0.3. Others are unchanged."""
    short = float(f"{number:.12g}")
    return short if math.isclose(short, number, rel_tol=_ROUNDING_ERROR) and not number.is_integer() else float(number)


def as_number(entry: object, place: str) -> float | Fraction:
    """Convert a probability or weight to a float, or to a Fraction if it was given as text or as a Fraction."""
    if isinstance(entry, float):
        return float(entry)
    number = read_number(entry) if isinstance(entry, str) else entry
    if isinstance(number, Real | Decimal) and not isinstance(number, bool):
        with suppress(OverflowError):
            rounded = float(number)
            return number if isinstance(number, Fraction) else rounded
    raise ModelError(f"{place} holds {entry!r}, which is not a number such as 0.25 or '1/4'")
