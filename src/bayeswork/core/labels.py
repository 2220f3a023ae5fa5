"""Matching a user's labels to variables, states and options, and formatting labels for messages.

A value matches the label that it equals or, failing that, the only label with the same normalised form.
"""

import difflib
import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from datetime import datetime
from decimal import Context
from functools import cached_property
from typing import Any, TypeAlias

from bayeswork.core.errors import UnknownNameError
from bayeswork.core.numbers import as_fraction, drop_rounding_error, read_decimal, read_number
from bayeswork.core.terminal import escape_controls

Name: TypeAlias = str | int
State: TypeAlias = str | int | bool | float

BOOLEAN_WORDS = {"true": True, "false": False, "yes": True, "no": False}

_MAX_LISTED = 12  # a longer list shows more of the choices, but buries the rest of the message
_MIDNIGHT = " 00:00:00"
_WORD_BREAK = re.compile(r"(?<=[^\W_])[\s_.-]+(?=[^\W_])")
_DIGIT_BREAK = re.compile(r"(?<=\d)[\s_.-]+(?=\d)")
_WORD = re.compile(r"[^\W\d_]{3}")  # three letters in a row; anything shorter may be a symbol, such as Co or CO
_SHORT_WORDS = ("no", "y", "n")
_FULL_WIDTH_TO_ASCII = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # NFKC would also turn m² into m2


def normalise_label(value: object) -> str:
    """Return text that ignores case, outer spaces, full-width forms, a time of midnight and how a number is written."""
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold().removesuffix(_MIDNIGHT)
    number = read_decimal(text)
    return text if number is None else str(number.normalize(Context(prec=len(text))))


def split_name(name: object) -> list[str]:
    """Split a name into normalised words."""
    return _WORD_BREAK.split(normalise_label(name))


def normalise_name(value: object) -> str:
    """Normalise a label and drop its word separators, except between digits: Q1.1 is not Q11."""
    return "".join(split_name(_DIGIT_BREAK.sub("/", normalise_label(value))))


def as_state(value: object) -> State:
    """Convert a cell to a state: an integer, a boolean, or else stripped text."""
    if hasattr(value, "item"):  # a NumPy scalar; the spam filter must start without importing NumPy
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, datetime):
        return str(value).removesuffix(_MIDNIGHT)
    return value if isinstance(value, int) else str(value).strip()


def _has_usual_case(text: str) -> bool:
    return text in (text.lower(), text.title(), text.capitalize(), text.upper())


def are_same_word(values: Iterable[object]) -> bool:
    """Return whether values with one normalised form can be merged: Yes and YES can, but not mW and MW, or 1 and 01."""
    texts = {unicodedata.normalize("NFC", str(as_state(value))).translate(_FULL_WIDTH_TO_ASCII) for value in values}
    if len(texts) == 1:
        return True
    return all(_has_usual_case(text) and (_WORD.search(text) or text.lower() in _SHORT_WORDS) for text in texts)


def has_colliding_labels(values: Collection[object]) -> bool:
    """Return whether any two values have the same normalised form."""
    return len(set(map(normalise_label, values))) < len(values)


def find_close_matches(text: str, candidates: Iterable[str]) -> list[str]:
    """Return the candidates that differ from the text by at most about one letter in four."""
    return difflib.get_close_matches(text, candidates, cutoff=0.75)


class Labels:
    """A sequence of labels, looked up by equality or else by a unique normalised form.

    `kind` completes the error message "... is not ___", as in "a state of Rain".
    """

    _normalise = staticmethod(normalise_label)

    def __init__(self, labels: Iterable[Any], kind: str):
        self.labels = tuple(labels)
        self.kind = kind
        self._positions = {label: position for position, label in enumerate(self.labels)}

    @cached_property
    def _normalised_positions(self) -> dict[str, int | None]:
        """The position of each normalised form, or None where several labels share it."""
        positions: dict[str, int | None] = {}
        for position, text in enumerate(map(self._normalise, self.labels)):
            positions[text] = None if text in positions else position
        return positions

    @cached_property
    def are_numbers(self) -> bool:
        return all(read_decimal(str(label)) is not None for label in self.labels)

    def find_ambiguous(self, number: float) -> list[Any]:
        """Return the labels that the number could mean, such as "1.1" and "1.10", if there are several."""
        text = normalise_label(number)
        if number in self._positions or self._normalised_positions.get(text, 0) is not None:
            return []
        return [label for label in self.labels if normalise_label(label) == text]

    def _find_fraction(self, text: str) -> int | None:
        """Return the position of the decimal label that a fraction such as 1/3 stands for."""
        number = read_number(text)
        decimals = (label for label in self.labels if isinstance(label, float) and math.isfinite(label))
        return next((self._positions[label] for label in decimals if as_fraction(label) == number), None)

    def find(self, value: object) -> int | None:
        """Return the position of the matching label, or None."""
        try:
            return self._positions[value]
        except (KeyError, TypeError):
            if isinstance(value, float) and self._normalise(value) not in self._normalised_positions:
                value = drop_rounding_error(value)
            position = self._positions.get(str(value).strip(), self._normalised_positions.get(self._normalise(value)))
        if position is None and "/" in str(value):
            return self._find_fraction(str(value))
        if position is None or self._is_case_significant(value, self.labels[position]):
            return None
        return position

    @staticmethod
    def _is_case_significant(value: object, label: object) -> bool:
        """Return whether case separates two symbols, as in mW and MW. A word such as McKay still matches mckay."""
        first, second = str(value).strip(), str(label).strip()
        if first == second or first.lower() != second.lower():
            return False
        usual = [_has_usual_case(first), _has_usual_case(second)]
        return not (any(usual) if _WORD.search(first) else all(usual))

    def position(self, value: object) -> int:
        """Return the position of the matching label, or raise UnknownNameError."""
        position = self.find(value)
        if position is None:
            raise self.make_unknown_error(value)
        return position

    def match(self, value: object) -> Any:
        """Return the matching label, or raise UnknownNameError."""
        return self.labels[self.position(value)]

    def make_unknown_error(self, value: object) -> UnknownNameError:
        """Return the error for a value that matches no label. It lists the valid labels, or the closest of many."""
        hint = f"choose from {format_list(self.labels)}" if self.labels else "none are declared"
        if len(self.labels) > _MAX_LISTED:
            by_form = {normalise_label(label): label for label in self.labels}
            if closest := difflib.get_close_matches(normalise_label(value), by_form):
                hint = f"did you mean {' or '.join(str(by_form[text]) for text in closest)}?"
        quoted = repr(str(value)) if isinstance(value, str) else value
        return UnknownNameError(f"{quoted} is not {self.kind}; {hint}")


class Names(Labels):
    """Labels of variables or columns, among which "bill length", "bill_length" and "BillLength" also match."""

    _normalise = staticmethod(normalise_name)

    @staticmethod
    def _is_case_significant(value: object, label: object) -> bool:
        return False


def format_list(values: Iterable[object]) -> str:
    """Join values with commas for a message or a repr, ending a long list with "and 3 more"."""
    texts = [str(value) for value in values]
    n_omitted = len(texts) - _MAX_LISTED
    return escape_controls(", ".join(texts[:_MAX_LISTED])) + (f" and {n_omitted} more" if n_omitted > 0 else "")


def pluralise(count: int, noun: str) -> str:
    """Return the count with its noun, as in "1 edge" or "2 edges"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
