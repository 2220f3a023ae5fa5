"""Comparing a computed value with what a text prints, at the precision that it prints."""

from fractions import Fraction

from bayeswork.claims.claims_file import Claim
from bayeswork.claims.prints.printed_names import read_names
from bayeswork.claims.values import Values, shown
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import TRUTHS

AGREES, CARRIED, ERRATUM, UNANSWERED, MISMATCH = "agrees", "carried-rounding", "erratum", "unanswered", "mismatch"

_CORRECT_TOLERANCE = Fraction(1, 10**6)


def judge(claim: Claim, values: Values) -> tuple[str, str]:
    """The verdict and, for a mismatch, the reason."""
    computed = shown(values.computed)
    if claim.within and not values.numbers:
        raise BayesworkError(f"within is for numbers, but the answer is {computed}")
    print_holds = claim.printed is not None and holds(claim.printed, values, claim.within)
    correct_holds = claim.correct is not None and _is_correct(claim.correct, values)
    if values.library_differs:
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
        numbers = values.numbers_in(printed)
        if len(numbers) != len(values.numbers):
            return False
        return all(number.agrees(value, within) for number, value in zip(numbers, values.numbers, strict=True))
    if printed.strip() == values.computed:
        return True
    names = [word.name for word in read_names(printed, values.known_names)]
    if isinstance(values.computed, bool):
        if len(names) != 1 or names[0] not in TRUTHS:
            raise BayesworkError(f"'{printed}' is not true or false; choose from {', '.join(TRUTHS)}")
        return TRUTHS[names[0]] == values.computed
    if values.also and values.also(tuple(names)):
        return True
    return names == values.names if isinstance(values.computed, tuple) else sorted(names) == sorted(values.names)


def _is_correct(correct: str, values: Values) -> bool:
    if not values.numbers or isinstance(values.computed, int):
        return holds(correct, values)
    given = [number.value for number in values.numbers_in(correct)]
    return len(given) == len(values.numbers) and all(
        abs(Fraction(value) - number) <= abs(number) * _CORRECT_TOLERANCE
        for number, value in zip(given, values.numbers, strict=True)
    )
