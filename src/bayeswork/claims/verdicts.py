"""Comparing a computed value with what a text prints, at the precision that it prints."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from bayeswork.claims.claims_file import Claim
from bayeswork.claims.printed_names import read_names
from bayeswork.claims.printed_numbers import read_numbers
from bayeswork.model.errors import BayesworkError

AGREES, CARRIED, ERRATUM, UNANSWERED, MISMATCH = "agrees", "carried-rounding", "erratum", "unanswered", "mismatch"
TRUTHS = {"true": True, "false": False, "yes": True, "no": False}

# A truth, a count, a number, a distribution, a name, the states of several variables, or names in any order.
Value: TypeAlias = bool | int | float | list[float] | str | tuple[str, ...] | frozenset[str]

_CORRECT_TOLERANCE = Fraction(1, 10**6)
_LIBRARY_TOLERANCE = 1e-9


class Values(NamedTuple):
    """Our answer to a claim's question, and the library's.

    `choices` are the names that the answer could have held, and `also` says whether other names are as right.
    """

    computed: Value
    library: Value | None = None
    choices: Sequence[str] = ()
    also: Callable[[tuple[str, ...]], bool] | None = None

    @property
    def numbers(self) -> list[float]:
        """The numbers in our answer: none if it is a truth or names."""
        if isinstance(self.computed, list):
            return self.computed
        if isinstance(self.computed, int | float) and not isinstance(self.computed, bool):
            return [self.computed]
        return []

    @property
    def names(self) -> list[str]:
        """The names in our answer. One text holds several where they tie."""
        if isinstance(self.computed, frozenset):
            return sorted(self.computed)
        if isinstance(self.computed, tuple):
            return list(self.computed)
        return [word.name for word in read_names(shown(self.computed), self.choices)]

    @property
    def known_names(self) -> list[str]:
        return list(TRUTHS) if isinstance(self.computed, bool) else [*self.choices, *self.names]


def shown(value: Value | None) -> str:
    """A computed value for people to read."""
    match value:
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.10g}"
        case list():
            return f"<{', '.join(map(shown, value))}>"
        case tuple():
            return ", ".join(value)
        case frozenset():
            return ", ".join(sorted(value)) or "none"
    return str(value)


def judge(claim: Claim, values: Values) -> tuple[str, str]:
    """The verdict and, for a mismatch, the reason."""
    computed = shown(values.computed)
    if claim.within and not values.numbers:
        raise BayesworkError(f"within is for numbers, but the answer is {computed}")
    print_holds = claim.printed is not None and holds(claim.printed, values, claim.within)
    correct_holds = claim.correct is not None and _is_correct(claim.correct, values)
    if not library_agrees(values.computed, values.library):
        return MISMATCH, f"computed {computed}, but the library gives {shown(values.library)}"
    if claim.correct is None:
        if print_holds:
            return AGREES, ""
        tolerance = f" within {claim.within:g}" if claim.within else ""
        return MISMATCH, f"printed {claim.printed}{tolerance}, computed {computed}"
    if print_holds:
        return MISMATCH, f"declared wrong, but the printed {claim.printed} agrees with {computed}"
    if not correct_holds:
        return MISMATCH, f"correct is given as {claim.correct}, computed {computed}"
    if claim.printed is None:
        return UNANSWERED, ""
    return (CARRIED if claim.cause else ERRATUM), ""


def holds(printed: str, values: Values, within: float = 0) -> bool:
    """Whether the print is right. One that is not of the value's kind is an error."""
    if values.numbers:
        numbers = read_numbers(printed, values.numbers)
        if len(numbers) != len(values.numbers):
            return False
        return all(number.agrees(value, within) for number, value in zip(numbers, values.numbers, strict=True))
    if printed.strip() == values.computed:
        return True
    names = [word.name for word in read_names(printed, values.known_names)]
    if isinstance(values.computed, bool):
        if len(names) != 1 or names[0] not in TRUTHS:
            raise BayesworkError(f"{printed!r} is not true or false; choose from {', '.join(TRUTHS)}")
        return TRUTHS[names[0]] == values.computed
    if values.also and values.also(tuple(names)):
        return True
    return names == values.names if isinstance(values.computed, tuple) else sorted(names) == sorted(values.names)


def _is_correct(correct: str, values: Values) -> bool:
    if not values.numbers or isinstance(values.computed, int):
        return holds(correct, values)
    given = [number.value for number in read_numbers(correct, values.numbers)]
    return len(given) == len(values.numbers) and all(
        abs(Fraction(value) - number) <= abs(number) * _CORRECT_TOLERANCE
        for number, value in zip(given, values.numbers, strict=True)
    )


def library_agrees(computed: Value, library: Value | None) -> bool:
    if isinstance(computed, list) and isinstance(library, list):
        return len(computed) == len(library) and all(map(library_agrees, computed, library))
    if isinstance(computed, float) and isinstance(library, int | float):
        return math.isclose(computed, library, rel_tol=_LIBRARY_TOLERANCE)
    return library is None or computed == library
