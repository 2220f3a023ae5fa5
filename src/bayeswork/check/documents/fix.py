"""The edits that make a wrong print right, at its own precision and in its own style.

Rewriting wrong prints in the texts that hold them.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from bayeswork.check.claims import MarkIdentity, Site
from bayeswork.check.documents.marks import read_content
from bayeswork.check.documents.printed_values import PLAIN_SCRIPTS, SUPERSCRIPTS, Number, read_names
from bayeswork.check.file_types import is_latex
from bayeswork.check.values import Values
from bayeswork.check.verdicts import MISMATCH, Result, holds
from bayeswork.core.errors import BayesworkError, FormatError, message_of
from bayeswork.core.files import write_atomically
from bayeswork.core.labels import TRUTHS

_PRECISE = Context(prec=1200)  # room for the longest print that can be read
_LARGEST_DENOMINATOR = 100_000
_PLAIN_NAME = re.compile(r"-?[^\W_]+(?:[ ._'-][^\W_]+)*'*")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: list[Edit]) -> str:
    pieces, position = [], 0
    for edit in sorted(edits):
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])


def corrections(printed: str, values: Values, in_latex: bool) -> list[Edit]:
    """No edits if the value cannot be written in the print's style."""
    if values.numbers:
        edits = []
        for number, value in zip(values.numbers_in(printed), values.numbers, strict=False):
            if not number.agrees(value):
                edits += _number_edits(printed, number, value)
    else:
        edits = _name_edits(printed, values, in_latex)
    with suppress(BayesworkError):  # the new digits may run into their neighbours
        if holds(edited(printed, edits), values):
            return edits
    return []


def _number_edits(printed: str, number: Number, value: float) -> list[Edit]:
    if number.digits:
        edits = _decimal_edits(printed, number, number.digits, abs(value))
    else:
        edits = _fraction_edits(printed, number, abs(value))
    parts = number.parts
    if value < 0 and parts["sign"] != "-":
        first = parts.start()
        if parts["sign"]:
            return [Edit(first, first + 1, _minus(printed)), *edits]
        if edits and min(edits).start == first:
            return [edit._replace(text=_minus(printed) + edit.text) if edit.start == first else edit for edit in edits]
        return [Edit(first, first + 1, _minus(printed) + printed[first]), *edits]
    if value >= 0 and parts["sign"] == "-":
        return [Edit(*parts.span("sign"), ""), *edits]
    return edits


def _minus(printed: str) -> str:
    return "−" if "−" in printed else "-"


def _decimal_edits(printed: str, number: Number, digits: re.Match[str], value: float) -> list[Edit]:
    parts = number.parts
    n_places = len(re.sub("[^0-9]", "", digits["places"] or ""))
    rounding = ROUND_DOWN if parts["dots"] else ROUND_HALF_UP
    # Fourteen digits drop the noise that would turn 0.3 into 0.2999…, unless the print shows that many.
    amount = Decimal(f"{value:.14g}" if isinstance(value, float) and len(digits[0]) < 14 else str(value))
    if parts["percent"]:
        amount = amount.scaleb(2, _PRECISE)
    edits = []
    if parts["power"] and amount:
        n_whole = len(re.sub("[^0-9]", "", digits["whole"]).lstrip("0"))
        amount = Context(prec=max(n_whole + n_places, 1), rounding=rounding).plus(amount)
        power = amount.adjusted() + 1 - n_whole
        amount = amount.scaleb(-power, _PRECISE)
        edits.append(Edit(*parts.span("power"), _power_like(printed, parts, power)))
    rounded = amount.quantize(Decimal(10) ** -n_places, rounding, _PRECISE)
    is_whole = not (n_places or parts["percent"] or parts["power"])
    while is_whole and rounded in (0, 1) and rounded != amount:  # a printed 0 or 1 would be exact
        n_places += 1
        rounded = amount.quantize(Decimal(10) ** -n_places, rounding, _PRECISE)
    return [Edit(*digits.span(), _digits_like(printed[digits.start() : digits.end()], digits, rounded)), *edits]


def _digits_like(old: str, digits: re.Match[str], rounded: Decimal) -> str:
    """The digits with the old ones' decimal mark, grouping and script."""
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
    return _in_script_of(old, f"{whole}{point}{places}" if places else whole)


def _in_script_of(old: str, new: str) -> str:
    zero = next(ord(character) - unicodedata.decimal(character) for character in old if character.isdecimal())
    return new.translate({ord("0") + digit: zero + digit for digit in range(10)})


def _power_like(printed: str, parts: re.Match[str], power: int) -> str:
    old = parts["power"]
    if old[0] in SUPERSCRIPTS:
        return str(power).translate(str.maketrans(PLAIN_SCRIPTS, SUPERSCRIPTS))
    unsigned = old.lstrip("+-")
    new = str(abs(power)).zfill(len(unsigned) if unsigned.startswith("0") else 1)
    if power < 0:
        new = _minus(printed) + new
    elif old.startswith("+"):
        new = "+" + new
    needs_braces = "\\" in printed and printed[: parts.start("power")].endswith("^") and len(new) > 1
    return f"{{{new}}}" if needs_braces else new


def _fraction_edits(printed: str, number: Number, value: float) -> list[Edit]:
    """Only a fraction of whole numbers is rewritten: in 0.2781/0.6471 there is no telling which side is wrong."""
    parts = number.parts
    exact = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
    if not math.isclose(exact, value, rel_tol=1e-13):
        return []
    if parts["vulgar"]:
        return [Edit(*parts.span("vulgar"), str(exact))]
    sides = ("above", "below") if parts["above"] else ("left", "right")
    if not all((parts[side] or "").strip().isdecimal() for side in sides):
        return []
    below = int(parts[sides[1]])
    if below % exact.denominator:  # 5/14 becomes 6/14, not 3/7
        below = exact.denominator
    edits = []
    for side, term in zip(sides, (exact * below, below), strict=True):
        start = parts.start(side) + len(parts[side]) - len(parts[side].lstrip())
        new = _in_script_of(printed[start], str(term))
        if parts["above"] and len(new) > 1 and not printed[:start].rstrip().endswith("{"):  # as in \frac12
            new = f"{{{new}}}"
        edits.append(Edit(start, start + len(parts[side].strip()), new))
    return edits


def _name_edits(printed: str, values: Values, in_latex: bool) -> list[Edit]:
    words = read_names(printed, values.known_names)
    names = values.names
    if not words or not names or not all(word.is_known for word in words):
        return []
    if isinstance(values.computed, bool):
        pair = ("yes", "no") if words[0].name in ("yes", "no") else ("true", "false")
        names = [name for name in pair if TRUTHS[name] == values.computed]
    olds = [printed[word.start : word.end] for word in words]
    if not all(map(_PLAIN_NAME.fullmatch, names)) or any("{" in old for old in olds):  # they would need markup
        return []
    names = [_in_case_of(olds[0], words[0].name, name) for name in names]
    if in_latex:
        names = [name if "_" in olds[0].replace("\\_", "") else name.replace("_", "\\_") for name in names]
    if len(names) == len(words):
        return [Edit(word.start, word.end, name) for word, name in zip(words, names, strict=True)]
    between = " or " if isinstance(values.computed, str) else ", "
    if len(words) > 1:
        between = printed[words[0].end : words[1].start]
    return [Edit(words[0].start, words[-1].end, between.join(names))]


def _in_case_of(old: str, old_name: str, new: str) -> str:
    """The new name in capitals, or with one, where the text gave them to the old."""
    if old != old_name and old == old_name.capitalize():
        return new[0].upper() + new[1:]
    if old != old_name and old == old_name.upper():
        return new.upper()
    return new


class Fix(NamedTuple):
    """A print that was rewritten."""

    place: str
    old: str
    new: str


class _Proposal(NamedTuple):
    site: Site
    edits: list[Edit]


def fix_prints(results: Iterable[Result]) -> tuple[list[Fix], list[str]]:
    """Rewrite what can be. Gives the fixes, and a message for each file that could not be written."""
    by_mark: dict[MarkIdentity, list[_Proposal]] = defaultdict(list)
    for result in results:
        if site := result.claim.site:
            by_mark[site.identity].append(_Proposal(site, _edits(result, site)))
    by_file: dict[Path, list[_Proposal]] = defaultdict(list)
    for mark, (first, *repeats) in by_mark.items():
        # A file that is input twice, under different models, has no one right print.
        if first.edits and all(repeat.edits == first.edits for repeat in repeats):
            by_file[mark.path].append(first)
    fixes, problems = [], []
    for proposals in by_file.values():
        try:
            fixes += _fix_file(proposals)
        except (BayesworkError, OSError) as error:
            problems.append(message_of(error))
    return fixes, problems


def _edits(result: Result, site: Site) -> list[Edit]:
    """None for a declared erratum, for a simulated number, or where the library doubts our value."""
    claim, values = result.claim, result.values
    if values is None or values.library_differs or result.verdict != MISMATCH:
        return []
    if claim.correct is not None or claim.within:
        return []
    printed = site.passage.text[site.span]
    edits = corrections(printed, values, is_latex(site.passage.path))
    return [] if any("\n" in printed[edit.start : edit.end] for edit in edits) else edits


def _fix_file(proposals: list[_Proposal]) -> list[Fix]:
    fixes, file_edits = [], []
    for site, edits in proposals:
        passage, offset = site.passage, site.span.start
        old = passage.text[site.span]
        fixes.append(Fix(site.place, old, edited(old, edits)))
        for edit in edits:
            start, end = passage.in_file(offset + edit.start, offset + edit.end)
            file_edits.append(Edit(start, end, passage.as_stored(edit.text)))
    if read_content(passage.path) != passage.content:
        raise FormatError("this changed while it was being checked, so nothing in it was fixed", passage.path)
    write_atomically(passage.path, edited(passage.content, file_edits).encode("utf-8", "surrogateescape"))
    return fixes
