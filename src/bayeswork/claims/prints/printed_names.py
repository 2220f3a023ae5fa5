"""States, classes and variables as a text prints them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bayeswork.claims.prints.typography import CLOSING, OPENING, undressed
from bayeswork.model.labels import Labels, reading

BETWEEN_NAMES = re.compile(r"(?:[\s{},;、]|and|or)*+")

_LETTER = r"[0-9A-Za-zÀ-ɏͰ-ӿ]"  # of the scripts that put spaces between words
_WORD = rf"-?{_LETTER}+(?:[-.'/_]{_LETTER}+)*|\S"
_NO_NAME = rf"[{{}},;、.。∅]|{OPENING}|{CLOSING}|\\emptyset|\\varnothing|(?i:and|or|none|nothing)(?!-?{_LETTER})"


class PrintedName(NamedTuple):
    """A known name as the model spells it, or else how a word reads, and its place in the print."""

    name: str
    is_known: bool
    start: int
    end: int


def read_names(printed: str, known: Sequence[str]) -> list[PrintedName]:
    """The names in a print. A known one is taken whole, though it may hold spaces, commas or "or"."""
    labels = Labels(dict.fromkeys(known), "a name")
    longest_first = sorted((name for name in labels.labels if undressed(name).strip()), key=len, reverse=True)
    spellings = "".join(f"({_spelling(name)})|" for name in longest_first)
    found = []
    for word in re.finditer(f"{spellings}(?P<nothing>{_NO_NAME})|{_WORD}", undressed(printed)):
        if word["nothing"]:
            continue
        position = labels.find(word[0])  # first, because two names may differ in case alone
        if position is not None:
            found.append(PrintedName(labels.labels[position], True, *word.span()))
        elif word.lastindex:
            found.append(PrintedName(longest_first[word.lastindex - 1], True, *word.span()))
        else:
            found.append(PrintedName(reading(word[0]), False, *word.span()))
    return found


def _spelling(name: str) -> str:
    """A pattern for the name in any case, with LaTeX's escapes and subscripts: X1 may be printed as X_{1}."""
    text = " ".join(undressed(name).split())
    pattern = ""
    for character in text:
        if pattern and character.isdigit():
            pattern += r"(?:_\{?)?"
        pattern += r"\s+" if character == " " else rf"\\?{re.escape(character)}"
        if character == "_":
            pattern += r"\{?"
    ends_a_word = rf"(?![-.'/_]?{_LETTER})" if re.match(_LETTER, text[-1]) else ""
    return f"(?i:{pattern}){ends_a_word}"
