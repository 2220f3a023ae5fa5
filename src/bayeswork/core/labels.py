"""Matching what users type to the names of variables, states and options.

Keeping users' text from steering a terminal.
"""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable
from datetime import datetime
from decimal import Context
from functools import cached_property
from typing import Any, TypeAlias

from bayeswork.core.errors import UnknownNameError
from bayeswork.core.numbers import read_decimal

Name: TypeAlias = str | int
State: TypeAlias = str | int | bool

TRUTHS = {"true": True, "false": False, "yes": True, "no": False}

_WORD_BREAK = re.compile(r"(?<=[^\W_])[\s_.-]+(?=[^\W_])")
_DIGIT_BREAK = re.compile(r"(?<=\d)[\s_.-]+(?=\d)")
_WORD = re.compile(r"[^\W\d_]{3}")
_SHORT_WORDS = ("no", "y", "n")
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width forms; NFKC would also make m² m2
_MIDNIGHT = " 00:00:00"
_MOST_LISTED = 12


def reading(value: object) -> str:
    """How a value reads: case, outer spaces, full-width forms and the spelling of a number aside."""
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold().removesuffix(_MIDNIGHT)
    number = read_decimal(text)
    return text if number is None else str(number.normalize(Context(prec=len(text))))


def name_words(name: object) -> list[str]:
    return _WORD_BREAK.split(reading(name))


def name_reading(value: object) -> str:
    """How a name reads: separators aside too, except between digits, where Q1.1 is not Q11."""
    return "".join(name_words(_DIGIT_BREAK.sub("/", reading(value))))


def as_state(value: object) -> State:
    """A cell as a state: an integer, a boolean, or else text without its outer spaces."""
    if hasattr(value, "item"):  # a NumPy scalar; the spam filter must start without importing NumPy
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, datetime):
        return str(value).removesuffix(_MIDNIGHT)
    return value if isinstance(value, int) else str(value).strip()


def _has_usual_case(text: str) -> bool:
    return text in (text.lower(), text.title(), text.capitalize(), text.upper())


def are_one_word(values: Iterable[object]) -> bool:
    """Whether values that read the same are plainly one, as Yes and YES are, and mW and MW or 1 and 01 are not."""
    texts = {unicodedata.normalize("NFC", str(as_state(value))).translate(_NARROW) for value in values}
    if len(texts) == 1:
        return True
    return all(_has_usual_case(text) and (_WORD.search(text) or text.lower() in _SHORT_WORDS) for text in texts)


def any_read_alike(values: Collection[object]) -> bool:
    return len(set(map(reading, values))) < len(values)


def typos_of(text: str, candidates: Iterable[str]) -> list[str]:
    """The candidates that differ from the text by about one letter in four, or less."""
    return difflib.get_close_matches(text, candidates, cutoff=0.75)


def listed(values: Iterable[object]) -> str:
    """The values for a message, cut short when there are many."""
    texts = [str(value) for value in values]
    more = len(texts) - _MOST_LISTED
    return ", ".join(texts[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    """Such as "1 edge" or "2 edges"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


class Labels:
    """Finds the label that a value equals, or else the one label that reads the same.

    `kind` completes the sentence "... is not ___" in errors, as in "a state of Rain".
    """

    _reading = staticmethod(reading)

    def __init__(self, labels: Iterable[Any], kind: str):
        self.labels = tuple(labels)
        self.kind = kind
        self._positions = {label: position for position, label in enumerate(self.labels)}

    @cached_property
    def _readings(self) -> dict[str, int | None]:
        readings: dict[str, int | None] = {}
        for position, text in enumerate(map(self._reading, self.labels)):
            readings[text] = None if text in readings else position
        return readings

    @cached_property
    def are_numbers(self) -> bool:
        return all(read_decimal(str(label)) is not None for label in self.labels)

    def spellings(self, number: float) -> list[Any]:
        """The texts that each spell this number, as 1.1 and 1.10 do, if there are several."""
        if number in self._positions or self._readings.get(reading(number), 0) is not None:
            return []
        return [label for label in self.labels if reading(label) == reading(number)]

    def find(self, value: object) -> int | None:
        """The position of the matching label, or None."""
        try:
            return self._positions[value]
        except (KeyError, TypeError):
            position = self._positions.get(str(value).strip(), self._readings.get(self._reading(value)))
        if position is None or self._case_tells_apart(value, self.labels[position]):
            return None
        return position

    @staticmethod
    def _case_tells_apart(value: object, label: object) -> bool:
        """In a symbol such as mW or mPa, an unusual case is what it says. McKay may still be typed as mckay."""
        first, second = str(value).strip(), str(label).strip()
        if first == second or first.lower() != second.lower():
            return False
        usual = [_has_usual_case(first), _has_usual_case(second)]
        return not (any(usual) if _WORD.search(first) else all(usual))

    def position(self, value: object) -> int:
        """The position of the matching label, or an error with the valid or nearest ones."""
        position = self.find(value)
        if position is None:
            raise self.unknown(value)
        return position

    def match(self, value: object) -> Any:
        """The matching label itself."""
        return self.labels[self.position(value)]

    def unknown(self, value: object) -> UnknownNameError:
        """The error for a value that matches no label."""
        hint = f"choose from {listed(self.labels)}" if self.labels else "none are declared"
        if len(self.labels) > _MOST_LISTED:
            by_reading = {reading(label): label for label in self.labels}
            if nearest := difflib.get_close_matches(reading(value), by_reading):
                hint = f"did you mean {' or '.join(str(by_reading[text]) for text in nearest)}?"
        shown = repr(str(value)) if isinstance(value, str) else value
        return UnknownNameError(f"{shown} is not {self.kind}; {hint}")


class Names(Labels):
    """Labels for variables and columns, where "bill length", "bill_length" and "BillLength" also read the same."""

    _reading = staticmethod(name_reading)

    @staticmethod
    def _case_tells_apart(value: object, label: object) -> bool:
        return False


# C0 and C1 controls, line separators, the marks that reorder text, lone surrogates, and two that XML forbids.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """The text on one line, with control characters spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))
