"""The slips in copying digits that would turn a right number into the printed one."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

from bayeswork.claims.prints.printed_numbers import Number
from bayeswork.claims.values import Values
from bayeswork.model.errors import BayesworkError


def slips_of_the_pen(printed: str, values: Values) -> Iterator[str]:
    [number], [computed] = values.numbers_in(printed), values.numbers
    shifts = [power for power in (1, -1, 2, -2, 3, -3) if number.agrees(Fraction(computed) * Fraction(10) ** power)]
    if shifts and number.value:
        yield f"a factor of ten ({10 ** abs(shifts[0])} times too {'large' if shifts[0] > 0 else 'small'})"
    elif any(swapped.agrees(computed) for swapped in _swaps(printed, number, values)):
        yield "swapped digits"
    dropped = Fraction(computed) - number.value
    if computed < 0:
        dropped = -dropped
    if 0 < dropped < number.unit * Fraction(999_999, 1_000_000):  # a whole unit short is another slip
        yield "cut off instead of rounded"


def _swaps(printed: str, number: Number, values: Values) -> Iterator[Number]:
    """The number with each pair of neighbouring digits exchanged."""
    start, end = number.parts.span("digits" if number.digits else "left")
    for at in range(start, end - 1):
        pair = printed[at : at + 2]
        if pair.isdecimal():
            with suppress(BayesworkError):  # 10,240 would become 01,240
                yield from values.numbers_in(printed[:at] + pair[::-1] + printed[at + 2 :])
