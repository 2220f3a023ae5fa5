"""Comparing a computed value with what a text prints, at the precision that it prints."""

import math
import re
from fractions import Fraction
from typing import Any, NamedTuple

from bayeswork.claims.claims_file import Claim
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels, reading

AGREES, CARRIED, ERRATUM, UNANSWERED, MISMATCH = "agrees", "carried-rounding", "erratum", "unanswered", "mismatch"

_FLOAT_ERROR = Fraction(1, 10**12)
_CORRECT_TOLERANCE = Fraction(1, 10**6)
_LIBRARY_TOLERANCE = 1e-9
_TRUTHS = Labels(["true", "yes", "false", "no"], "true or false")
_PLAIN = str.maketrans("−％⁄", "-%/")
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_FRACTION = re.compile(r"([+-]?\d{1,400})\s*/\s*([1-9]\d{0,400})")
_DECIMAL = re.compile(
    r"(?P<digits>[+-]?(?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400}))"
    r"(?:(?:[eE]|\s*[×x*·]\s*10\^)(?P<power>[+-]?\d{1,3})|\s*[×x*·]\s*10(?P<raised>⁻?[⁰¹²³⁴-⁹]{1,3}))?"
    r"\s*(?P<percent>%)?"
)


class Typeset(NamedTuple):
    """A printed number. `unit` is what its last digit counts, or 0 if it is exact."""

    value: Fraction
    unit: Fraction

    def agrees(self, computed: float | Fraction) -> bool:
        return abs(Fraction(computed) - self.value) <= self.unit / 2 + abs(self.value) * _FLOAT_ERROR


def read_number(text: str) -> Typeset:
    plain = text.translate(_PLAIN).strip()
    if plain in ("0", "1"):
        return Typeset(Fraction(plain), Fraction(0))
    if fraction := _FRACTION.fullmatch(plain):
        return Typeset(Fraction(int(fraction[1]), int(fraction[2])), Fraction(0))
    if not (decimal := _DECIMAL.fullmatch(plain)):
        comma = "; write it with a decimal point and no commas" if "," in text else ""
        raise BayesworkError(f"{text!r} is not a number such as 0.25, 2/27, 54% or 1.66e-7{comma}")
    power = int((decimal["power"] or decimal["raised"] or "0").translate(_SUPERSCRIPTS))
    scale = Fraction(10) ** (power - 2 * bool(decimal["percent"]))
    places = len(decimal["digits"].partition(".")[2])
    return Typeset(Fraction(decimal["digits"]) * scale, scale / 10**places)


def shown(value: Any) -> str:
    """A computed value for people to read."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def winner(scores: Any) -> str:
    """The label of a Series' highest score. A tie names them all, so that no text is marked right by chance."""
    top = scores.max()
    return " or ".join(sorted(shown(label) for label, score in scores.items() if _same(float(score), top)))


def judge(claim: Claim, computed: Any, library: Any) -> tuple[str, str]:
    """The verdict and, for a mismatch, the reason. A value is a number, a bool, or a name as text."""
    print_holds = claim.printed is not None and _holds(claim.printed, computed, as_typeset=True)
    correct_holds = claim.correct is not None and _holds(claim.correct, computed, as_typeset=False)
    if library is not None and not _same(computed, library):
        return MISMATCH, f"computed {shown(computed)}, but the library gives {shown(library)}"
    if claim.correct is None:
        return (AGREES, "") if print_holds else (MISMATCH, f"printed {claim.printed}, computed {shown(computed)}")
    if print_holds:
        return MISMATCH, f"declared wrong, but the printed {claim.printed} agrees with {shown(computed)}"
    if not correct_holds:
        return MISMATCH, f"correct is given as {claim.correct}, computed {shown(computed)}"
    return UNANSWERED if claim.printed is None else CARRIED if claim.cause else ERRATUM, ""


def _holds(text: str, computed: Any, as_typeset: bool) -> bool:
    if isinstance(computed, bool):
        return (_TRUTHS.match(text) in ("true", "yes")) == computed
    if isinstance(computed, str):
        return sorted(map(reading, text.split(" or "))) == sorted(map(reading, computed.split(" or ")))
    number = read_number(text)
    if isinstance(computed, int):  # a count has no rounding error, however large
        return abs(computed - number.value) <= number.unit / 2
    if as_typeset:
        return number.agrees(computed)
    return abs(Fraction(computed) - number.value) <= abs(number.value) * _CORRECT_TOLERANCE


def _same(computed: Any, library: Any) -> bool:
    return (
        math.isclose(computed, library, rel_tol=_LIBRARY_TOLERANCE) if type(computed) is float else computed == library
    )
