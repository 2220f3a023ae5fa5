"""The usual slips that would turn a right value into the printed one."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction

from bayeswork.claims.verdicts import read_number
from bayeswork.model.errors import BayesworkError
from bayeswork.model.notation import Call


def likely_slips(printed: str, computed: float, question: Call, ask: Callable[[Call], float]) -> Iterator[str]:
    """Each slip that gives what was printed. `ask` answers other questions on the same model."""
    number = read_number(printed)
    if number.agrees(computed):  # the mismatch lies elsewhere
        return
    if question.function == "P":
        if number.agrees(1 - computed):
            yield "the complement"
        if question.given:
            with suppress(BayesworkError):  # the event may be impossible
                if number.agrees(ask(Call("P", (), question.given, question.event))):
                    yield "the conditional reversed"
            if number.agrees(ask(Call("P", (), question.given | question.event, {}))):
                yield "not normalised"
    shifts = [power for power in (1, -1, 2, -2, 3, -3) if number.agrees(Fraction(computed) * Fraction(10) ** power)]
    if shifts and number.value:
        yield f"a factor of ten ({10 ** abs(shifts[0])} times too {'large' if shifts[0] > 0 else 'small'})"
    elif any(read_number(text).agrees(computed) for text in _swaps(printed)):
        yield "swapped digits"
    dropped = (Fraction(computed) - number.value) * (-1 if computed < 0 else 1)
    if 0 < dropped < number.unit * Fraction(999_999, 1_000_000):  # a whole unit short is another slip
        yield "cut off instead of rounded"


def _swaps(printed: str) -> Iterator[str]:
    """The number with each pair of neighbouring digits exchanged, up to any exponent or fraction bar."""
    digits = re.split(r"[^\d.+−-]", printed.strip(), maxsplit=1)[0]
    for pair in re.finditer(r"(?=(\d\d))", digits):
        yield digits[: pair.start()] + pair[1][::-1] + printed.strip()[pair.start() + 2 :]
