"""Rewriting wrong printed values in their documents, for `check --fix`.

A correction keeps the precision and style of the value that it replaces: the decimal places, decimal mark, digit
grouping, exponent, script and case. A value that cannot be corrected in its own style is left alone.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from bayeswork.check.claims import Site
from bayeswork.check.documents.marks import read_file_text
from bayeswork.check.documents.printed_values import PLAIN_SCRIPTS, SUPERSCRIPTS, PrintedNumber, read_names
from bayeswork.check.file_types import is_latex
from bayeswork.check.values import Values
from bayeswork.check.verdicts import MISMATCH, Result, matches_printed
from bayeswork.core.errors import BayesworkError, FormatError, describe_error
from bayeswork.core.files import write_atomically
from bayeswork.core.labels import BOOLEAN_WORDS

_HIGH_PRECISION = Context(prec=1200)  # enough digits for the longest number that can be parsed
# A higher limit fixes more fractions, but writes unwieldy ones and may match a float by coincidence.
_MAX_DENOMINATOR = 100_000
_PLAIN_NAME = re.compile(r"-?[^\W_]+(?:[ ._'-][^\W_]+)*'*")


class Fix(NamedTuple):
    """A printed value that was rewritten."""

    place: str
    old: str
    new: str


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class _Proposal(NamedTuple):
    """The edits for one claim, with offsets relative to its printed value."""

    site: Site
    edits: list[_Edit]


def fix_printed_values(results: Iterable[Result]) -> tuple[list[Fix], list[str]]:
    """Rewrite wrong values where possible. Return the fixes, and a message for each file that was not written."""
    by_mark: dict[Hashable, list[_Proposal]] = defaultdict(list)
    for result in results:
        if site := result.claim.site:
            by_mark[site.identity].append(_Proposal(site, _propose_edits(result, site)))
    by_file: dict[Path, list[_Proposal]] = defaultdict(list)
    for first, *repeats in by_mark.values():
        # A file that is input twice, under different models, may have no single correct value.
        if first.edits and all(repeat.edits == first.edits for repeat in repeats):
            by_file[first.site.passage.real_path].append(first)
    fixes, problems = [], []
    for proposals in by_file.values():
        try:
            fixes += _fix_file(proposals)
        except (BayesworkError, OSError) as error:
            problems.append(describe_error(error))
    return fixes, problems


def _propose_edits(result: Result, site: Site) -> list[_Edit]:
    """Return the edits for a mismatch, unless the claim has `correct` or `within`, or the cross-check failed."""
    claim, values = result.claim, result.values
    if values is None or values.library_differs or result.verdict != MISMATCH:
        return []
    if claim.correct is not None or claim.within:
        return []
    printed = site.passage.text[site.span]
    edits = _correct_value(printed, values, is_latex(site.passage.path))
    return [] if any("\n" in printed[edit.start : edit.end] for edit in edits) else edits


def _fix_file(proposals: list[_Proposal]) -> list[Fix]:
    fixes, file_edits = [], []
    for site, edits in proposals:
        passage, offset = site.passage, site.span.start
        old = passage.text[site.span]
        fixes.append(Fix(site.place, old, _apply_edits(old, edits)))
        for edit in edits:
            start, end = passage.to_file_span(offset + edit.start, offset + edit.end)
            file_edits.append(_Edit(start, end, passage.escape(edit.text)))
    if read_file_text(passage.path) != passage.content:
        raise FormatError("this changed while it was being checked, so nothing in it was fixed", passage.path)
    write_atomically(passage.path, _apply_edits(passage.content, file_edits).encode("utf-8", "surrogateescape"))
    return fixes


def _apply_edits(text: str, edits: list[_Edit]) -> str:
    pieces, position = [], 0
    for edit in sorted(edits):
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])


def _correct_value(printed: str, values: Values, in_latex: bool) -> list[_Edit]:
    """Return the edits that correct a printed value, or none if the answer cannot be written in its style."""
    if values.numbers:
        edits = []
        for number, value in zip(values.parse_numbers(printed), values.numbers, strict=False):
            if not number.agrees(value):
                edits += _correct_number(printed, number, value)
    else:
        edits = _correct_names(printed, values, in_latex)
    with suppress(BayesworkError):  # the new digits may merge with adjacent text, so parse it again
        if matches_printed(_apply_edits(printed, edits), values):
            return edits
    return []


def _correct_number(printed: str, number: PrintedNumber, value: float) -> list[_Edit]:
    if number.digits:
        edits = _correct_decimal(printed, number, number.digits, abs(value))
    else:
        edits = _correct_fraction(printed, number, abs(value))
    parts = number.parts
    if value < 0 and parts["sign"] != "-":
        first, minus = parts.start(), _choose_minus_sign(printed)
        if parts["sign"]:
            return [_Edit(first, first + 1, minus), *edits]
        if edits and min(edits).start == first:
            return [edit._replace(text=minus + edit.text) if edit.start == first else edit for edit in edits]
        return [_Edit(first, first + 1, minus + printed[first]), *edits]
    if value >= 0 and parts["sign"] == "-":
        return [_Edit(*parts.span("sign"), ""), *edits]
    return edits


def _correct_decimal(printed: str, number: PrintedNumber, digits: re.Match[str], value: float) -> list[_Edit]:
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
        edits.append(_Edit(*parts.span("power"), _format_exponent(printed, parts, power)))
    rounded = magnitude.quantize(Decimal(10) ** -n_places, rounding, _HIGH_PRECISION)
    is_whole = not (n_places or parts["percent"] or parts["power"])
    while is_whole and rounded in (0, 1) and rounded != magnitude:  # a printed 0 or 1 would be exact
        n_places += 1
        rounded = magnitude.quantize(Decimal(10) ** -n_places, rounding, _HIGH_PRECISION)
    return [_Edit(*digits.span(), _format_digits(printed[digits.start() : digits.end()], digits, rounded)), *edits]


def _format_digits(old: str, digits: re.Match[str], rounded: Decimal) -> str:
    """Format a number with the decimal mark, grouping and script of the old digits."""
    whole, _, places = f"{rounded:,f}".partition(".")
    whole = whole.replace(",", digits["group"] or "")
    if whole == "0" and not digits["whole"]:
        whole = ""
    if digits["places"]:
        new_places = iter(places)
        places = re.sub("[0-9]", lambda _: next(new_places), digits["places"])
    point = "."
    if digits["point"]:
        point = old[digits.start("point") - digits.start() :][: len(digits["point"])]
    return _match_script(old, f"{whole}{point}{places}" if places else whole)


def _format_exponent(printed: str, parts: re.Match[str], power: int) -> str:
    old = parts["power"]
    if old[0] in SUPERSCRIPTS:
        return str(power).translate(str.maketrans(PLAIN_SCRIPTS, SUPERSCRIPTS))
    unsigned = old.lstrip("+-")
    new = str(abs(power)).zfill(len(unsigned) if unsigned.startswith("0") else 1)
    if power < 0:
        new = _choose_minus_sign(printed) + new
    elif old.startswith("+"):
        new = "+" + new
    needs_braces = "\\" in printed and printed[: parts.start("power")].endswith("^") and len(new) > 1
    return f"{{{new}}}" if needs_braces else new


def _correct_fraction(printed: str, number: PrintedNumber, value: float) -> list[_Edit]:
    """Correct a fraction of integers. In one such as 0.2781/0.6471, there is no telling which term is wrong."""
    parts = number.parts
    exact = Fraction(value).limit_denominator(_MAX_DENOMINATOR)
    if not math.isclose(exact, value, rel_tol=1e-13):  # allow only floating-point error
        return []
    if parts["vulgar"]:
        return [_Edit(*parts.span("vulgar"), str(exact))]
    sides = ("above", "below") if parts["above"] else ("left", "right")
    if not all((parts[side] or "").strip().isdecimal() for side in sides):
        return []
    denominator = int(parts[sides[1]])
    if denominator % exact.denominator:  # reuse the denominator if possible: 5/14 becomes 6/14, not 3/7
        denominator = exact.denominator
    edits = []
    for side, term in zip(sides, (exact * denominator, denominator), strict=True):
        start = parts.start(side) + len(parts[side]) - len(parts[side].lstrip())
        new = _match_script(printed[start], str(term))
        if parts["above"] and len(new) > 1 and not printed[:start].rstrip().endswith("{"):  # as in \frac12
            new = f"{{{new}}}"
        edits.append(_Edit(start, start + len(parts[side].strip()), new))
    return edits


def _correct_names(printed: str, values: Values, in_latex: bool) -> list[_Edit]:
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
        return [_Edit(word.start, word.end, name) for word, name in zip(words, names, strict=True)]
    separator = " or " if isinstance(values.computed, str) else ", "
    if len(words) > 1:
        separator = printed[words[0].end : words[1].start]
    return [_Edit(words[0].start, words[-1].end, separator.join(names))]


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
