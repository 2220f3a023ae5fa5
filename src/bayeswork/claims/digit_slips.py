"""Naming the slips that would turn a right number into the printed one."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction

from bayeswork.claims.printed_numbers import Number, read_numbers
from bayeswork.model.errors import BayesworkError


def likely_slips(printed: str, computed: float, candidates: Iterable[tuple[str, float]]) -> list[str]:
    """Each slip that gives the print. `candidates` has the values that slips with the model would give."""
    [number] = read_numbers(printed, [computed])
    if number.agrees(computed):  # the mismatch lies elsewhere
        return []
    slips = [label for label, value in candidates if math.isfinite(value) and number.agrees(value)]
    return list(dict.fromkeys([*slips, *_slips_of_the_pen(printed, number, computed)]))


def _slips_of_the_pen(printed: str, number: Number, computed: float) -> Iterator[str]:
    shifts = [power for power in (1, -1, 2, -2, 3, -3) if number.agrees(Fraction(computed) * Fraction(10) ** power)]
    if shifts and number.value:
        yield f"a factor of ten ({10 ** abs(shifts[0])} times too {'large' if shifts[0] > 0 else 'small'})"
    elif any(swapped.agrees(computed) for swapped in _swaps(printed, number, computed)):
        yield "swapped digits"
    dropped = Fraction(computed) - number.value
    if computed < 0:
        dropped = -dropped
    if 0 < dropped < number.unit * Fraction(999_999, 1_000_000):  # a whole unit short is another slip
        yield "cut off instead of rounded"


def _swaps(printed: str, number: Number, computed: float) -> Iterator[Number]:
    """The number with each pair of neighbouring digits exchanged."""
    start, end = number.parts.span("digits" if number.digits else "left")
    for at in range(start, end - 1):
        pair = printed[at : at + 2]
        if pair.isdecimal():
            with suppress(BayesworkError):  # 10,240 would become 01,240
                yield from read_numbers(printed[:at] + pair[::-1] + printed[at + 2 :], [computed])
