"""Reading the degrees that the calculi share: certainty factors, masses and memberships."""

from fractions import Fraction

from bayeswork.core.errors import ModelError
from bayeswork.core.numbers import as_fraction, as_number


def read_degree(entry: object, place: str, minimum: int = 0) -> Fraction:
    """Return a number from `minimum` to 1 as the fraction that it stands for."""
    number = as_number(entry, place)
    if not minimum <= number <= 1:
        raise ModelError(f"{place} must be from {minimum} to 1, not {entry}")
    return as_fraction(number)
