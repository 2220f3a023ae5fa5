"""Finding the print in the words that lead up to a Markdown mark."""

import re
from collections.abc import Sequence

from bayeswork.claims.prints.printed_names import BETWEEN_NAMES, read_names
from bayeswork.claims.prints.printed_numbers import BETWEEN_NUMBERS, NUMBER
from bayeswork.claims.prints.typography import APPROXIMATELY, ENDING, GAP, OPENING, undressed
from bayeswork.model.errors import BayesworkError

# After one of these a number is a bound, an error bar or part of a formula, and not the value itself.
_PART_OF_MORE = re.compile(
    rf"""(?: [\^_/<≤≥≠±√] | [^\s>=-][ \t]*> | &[lg]t; | \}}\s*\{{
           | \\(?:[lgn]eq?|pm|ll|gg|sqrt|[dt]?frac|over|times|cdot|div|ln|log|exp)
           | [0-9)%][ {{}}]*[-+×·⋅÷] ){GAP}\Z
       | (?<![\\A-Za-z])[A-Za-z]+\Z
       | [0-9](?:[.,]|\s+(?:in|per|out\ of)\s+)?\Z""",
    re.VERBOSE,
)
_TIMES = re.compile(r"[0-9)](?:\*| \* )\Z")  # in the text as typed, since any other asterisk is emphasis
_WHOLE_PART = re.compile(r"[0-9][ \u00a0]\Z")
_NO_NAMES = re.compile(r"(?:\\?\{\s*\\?\}|∅|\\emptyset|\\varnothing|\bnone|\bnothing)(?=[\s$*_.]*\Z)", re.IGNORECASE)


def last_numbers(lead: str, is_distribution: bool) -> slice:
    """Where the last number is, or the last run of numbers."""
    text = undressed(lead)
    found = list(NUMBER.finditer(text))
    if not found or not ENDING.fullmatch(text, found[-1].end()):
        raise _unreadable(lead, "a number")
    last = first = found.pop()
    while is_distribution and found and BETWEEN_NUMBERS.fullmatch(text, found[-1].end(), first.start()):
        first = found.pop()
    start = first.start()
    if first["sign"] and _is_dash(lead, text, start):
        start = len(text) - len(text[start + 1 :].lstrip())
    if not is_distribution and _is_part_of_more(lead, text, start):
        raise _unreadable(lead, "one plain number")
    if approximately := re.search(rf"(?:{APPROXIMATELY})\s*\Z", text[:start]):
        start = approximately.start()
    end = last.end()
    if text[end - 1] == "." and not last["dots"]:
        end -= 1
    if lead.count("{", start, end) > lead.count("}", start, end):
        end = lead.find("}", end) + 1 or end
    return slice(start, end)


def _is_dash(lead: str, text: str, at: int) -> bool:
    """Whether what looks like a sign is a bullet, a dash or a subtraction."""
    if re.search(r"(?:[0-9)\]%-]|(?<![\\A-Za-z])[A-Za-z]+)\Z", text[:at]):
        return True
    return lead[at + 1].isspace() and not re.search(rf"(?:[=$]|{APPROXIMATELY}|{OPENING})\s*\Z", lead[:at])


def _is_part_of_more(lead: str, text: str, start: int) -> bool:
    is_mixed_or_spaced = _WHOLE_PART.search(lead[:start]) and re.match(r"[0-9]{3}\b|[0-9]+/", text[start:])
    return bool(is_mixed_or_spaced or _TIMES.search(lead[:start]) or _PART_OF_MORE.search(text[:start]))


def last_names(lead: str, known: Sequence[str], is_list: bool) -> slice:
    """Where the last name is, or the last run of names."""
    if is_list and (empty := _NO_NAMES.search(lead)):
        return slice(*empty.span())
    text = undressed(lead)
    found = read_names(lead, known)
    if not found or not ENDING.fullmatch(text, found[-1].end):
        raise _unreadable(lead, "a name")
    last = first = found.pop()
    while is_list and found and found[-1].is_known and BETWEEN_NAMES.fullmatch(text, found[-1].end, first.start):
        first = found.pop()
    if re.search(r"\bnot\s+\Z", text[: first.start]):
        raise _unreadable(lead, "the answer itself")
    return slice(first.start, last.end)


def _unreadable(lead: str, wanted: str) -> BayesworkError:
    before = " ".join(lead.split())[-40:]
    return BayesworkError(f"the mark must come straight after {wanted}, but it follows {before or 'nothing'!r}")
