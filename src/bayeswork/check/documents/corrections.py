"""Writing the computed answer in the style of a wrong printed value.

A correction keeps the precision and style of the value that it replaces: the decimal places, decimal mark, digit
grouping, exponent, script and case. A value that cannot be corrected in its own style gets no edits.
"""

import math
import re
import unicodedata
from contextlib import suppress
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from typing import NamedTuple

from bayeswork.check.cross_check import Values
from bayeswork.check.documents.printed_values import SUPERSCRIPTS, TO_SUPERSCRIPTS, PrintedNumber, read_names
from bayeswork.check.verdicts import matches_printed
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import BOOLEAN_WORDS

_HIGH_PRECISION = Context(prec=1200)  # enough digits for the longest number that can be parsed
# A higher limit fixes more fractions, but writes unwieldy ones and may match a float by coincidence.
_MAX_DENOMINATOR = 100_000
# Places added so that a value does not round to 0 or 1. More fixes smaller values, but with a long run of zeros.
_MAX_EXTRA_PLACES = 8
_PLAIN_NAME = re.compile(r"-?[^\W_]+(?:[ ._'-][^\W_]+)*'*")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def apply_edits(text: str, edits: list[Edit]) -> str:
    pieces, position = [], 0
    for edit in sorted(edits):
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])


def correct_value(printed: str, values: Values, in_latex: bool) -> list[Edit]:
    """Return the edits that correct a printed value, or none if the answer cannot be written in its style."""
    if values.numbers:
        edits = []
        for number, value in zip(values.parse_numbers(printed), values.numbers, strict=False):
            if not number.agrees(value):
                edits += _correct_number(printed, number, value, in_latex, values.decimal_mark or ".")
    else:
        edits = _correct_names(printed, values, in_latex)
    with suppress(BayesworkError):  # the new digits may merge with adjacent text, so parse it again
        if matches_printed(apply_edits(printed, edits), values):
            return edits
    return []


def _correct_number(printed: str, number: PrintedNumber, value: float, in_latex: bool, point: str) -> list[Edit]:
    if number.digits:
        edits = _correct_decimal(printed, number, number.digits, abs(value), in_latex, point)
    else:
        edits = _correct_fraction(printed, number, abs(value))
    parts = number.parts
    if value < 0 and parts["sign"] != "-":
        first, minus = parts.start(), _choose_minus_sign(printed)
        if parts["sign"]:
            return [Edit(first, first + 1, minus), *edits]
        if edits and min(edits).start == first:
            return [edit._replace(text=minus + edit.text) if edit.start == first else edit for edit in edits]
        return [Edit(first, first + 1, minus + printed[first]), *edits]
    if value >= 0 and parts["sign"] == "-":
        start, end = parts.span("sign")
        if start and printed[start - 1] == printed[end] == "$":  # the sign is a formula of its own
            start, end = start - 1, end + 1
        elif printed[end] in "$}*_`<":  # removing it would leave empty markup
            return []
        return [Edit(start, end, ""), *edits]
    return edits


def _correct_decimal(
    printed: str, number: PrintedNumber, digits: re.Match[str], value: float, in_latex: bool, point: str
) -> list[Edit]:
    parts = number.parts
    n_places = len(re.sub("[^0-9]", "", digits["places"] or ""))
    rounding = ROUND_DOWN if parts["dots"] else ROUND_HALF_UP
    # Rounding to 14 digits removes the noise that would turn 0.3 into 0.2999…, unless that many are printed.
    magnitude = Decimal(f"{value:.14g}" if isinstance(value, float) and len(digits[0]) < 14 else str(value))
    if parts["percent"]:
        magnitude = magnitude.scaleb(2, _HIGH_PRECISION)
    edits = []
    if parts["power"] and magnitude:
        n_whole = len(re.sub("[^0-9]", "", digits["whole"]).lstrip("0"))
        magnitude = Context(prec=max(n_whole + n_places, 1), rounding=rounding).plus(magnitude)
        power = magnitude.adjusted() + 1 - n_whole
        magnitude = magnitude.scaleb(-power, _HIGH_PRECISION)
        edits.append(Edit(*parts.span("power"), _format_exponent(printed, parts, power, in_latex)))
    extremes = (0,) if parts["power"] else (0, 100 if parts["percent"] else 1)
    for places in range(n_places, n_places + _MAX_EXTRA_PLACES + 1):
        rounded = magnitude.quantize(Decimal(10) ** -places, rounding, _HIGH_PRECISION)
        if rounded == magnitude or rounded not in extremes:  # 0.00 would read as impossible, and 1.00 as certain
            return [
                Edit(*digits.span(), _format_digits(printed[slice(*digits.span())], digits, rounded, point)),
                *edits,
            ]
    return []


def _format_digits(old: str, digits: re.Match[str], rounded: Decimal, point: str) -> str:
    """Format a number with the old digits' grouping, script and decimal mark, or `point` if they have none."""
    whole, _, places = f"{rounded:,f}".partition(".")
    whole = whole.replace(",", digits["group"] or "")
    if whole == "0" and not digits["whole"]:
        whole = ""
    if digits["places"]:
        new_places = iter(places)
        places = re.sub("[0-9]", lambda _: next(new_places), digits["places"]) + "".join(new_places)
    if digits["point"]:
        point = old[digits.start("point") - digits.start() :][: len(digits["point"])]
    return _match_script(old, f"{whole}{point}{places}" if places else whole)


def _format_exponent(printed: str, parts: re.Match[str], power: int, in_latex: bool) -> str:
    old = parts["power"]
    if old[0] in SUPERSCRIPTS:
        return str(power).translate(TO_SUPERSCRIPTS)
    unsigned = old.lstrip("+-")
    new = str(abs(power)).zfill(len(unsigned) if unsigned.startswith("0") else 1)
    if power < 0:
        new = _choose_minus_sign(printed) + new
    elif old.startswith("+"):
        new = "+" + new
    needs_braces = (in_latex or "\\" in printed) and printed[: parts.start("power")].endswith("^") and len(new) > 1
    return f"{{{new}}}" if needs_braces else new


def _correct_fraction(printed: str, number: PrintedNumber, value: float) -> list[Edit]:
    """Correct a fraction of integers. In one such as 0.2781/0.6471, there is no telling which term is wrong."""
    parts = number.parts
    exact = Fraction(value).limit_denominator(_MAX_DENOMINATOR)
    if not math.isclose(exact, value, rel_tol=1e-13):  # allow only floating-point error
        return []
    if parts["vulgar"]:
        return [Edit(*parts.span("vulgar"), str(exact))]
    sides = ("above", "below") if parts["above"] else ("left", "right")
    if not all((parts[side] or "").strip().isdecimal() for side in sides):
        return []
    denominator = int(parts[sides[1]])
    if denominator % exact.denominator:  # reuse the denominator if possible: 5/14 becomes 6/14, not 3/7
        if parts["link"] not in (None, "to"):  # the 60 in "16 of 60" is a fact of its own
            return []
        denominator = exact.denominator
    edits = []
    for side, term in zip(sides, (exact * denominator, denominator), strict=True):
        start = parts.start(side) + len(parts[side]) - len(parts[side].lstrip())
        new = _match_script(printed[start], str(term))
        if parts["above"] and len(new) > 1 and not printed[:start].rstrip().endswith("{"):  # as in \frac12
            new = f"{{{new}}}"
        edits.append(Edit(start, start + len(parts[side].strip()), new))
    return edits


def _correct_names(printed: str, values: Values, in_latex: bool) -> list[Edit]:
    words = read_names(printed, values.known_names)
    names = values.names
    if not words or not names or not all(word.is_known for word in words):
        return []
    if isinstance(values.computed, bool):
        pair = ("yes", "no") if words[0].name in ("yes", "no") else ("true", "false")
        names = [name for name in pair if BOOLEAN_WORDS[name] == values.computed]
    old_names = [printed[word.start : word.end] for word in words]
    if not all(map(_PLAIN_NAME.fullmatch, names)) or any("{" in old for old in old_names):  # they would need markup
        return []
    names = [_match_case(old_names[0], words[0].name, name) for name in names]
    if in_latex:
        names = [name if "_" in old_names[0].replace("\\_", "") else name.replace("_", "\\_") for name in names]
    if len(names) == len(words):
        return [Edit(word.start, word.end, name) for word, name in zip(words, names, strict=True)]
    separator = " or " if isinstance(values.computed, str) else ", "
    if len(words) > 1:
        separator = printed[words[0].end : words[1].start]
    return [Edit(words[0].start, words[-1].end, separator.join(names))]


def _choose_minus_sign(printed: str) -> str:
    return "−" if "−" in printed else "-"


def _match_script(old: str, new: str) -> str:
    """Translate the ASCII digits in `new` to the script of the digits in `old`."""
    zero = next(ord(character) - unicodedata.decimal(character) for character in old if character.isdecimal())
    return new.translate({ord("0") + digit: zero + digit for digit in range(10)})


def _match_case(old: str, old_name: str, new: str) -> str:
    """Capitalise or upper-case the new name if the document did so to the old one."""
    if old != old_name and old == old_name.capitalize():
        return new[0].upper() + new[1:]
    if old != old_name and old == old_name.upper():
        return new.upper()
    return new
