"""Matching what users type to the names of variables, states and options."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Context
from functools import cached_property
from typing import Any, TypeAlias

from bayeswork.model.errors import UnknownNameError
from bayeswork.model.numbers import read_decimal

Name: TypeAlias = str | int
State: TypeAlias = str | int | bool

_WORD_BREAK = re.compile(r"(?<=[^\W_])[\s_.-]+(?=[^\W_])")
_MOST_LISTED = 12


def reading(value: object) -> str:
    """How a value reads: case, outer spaces, full-width forms and the spelling of a number aside."""
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold()
    number = read_decimal(text)
    return text if number is None else str(number.normalize(Context(prec=len(text))))


def any_read_alike(values: Collection[object]) -> bool:
    return len(set(map(reading, values))) < len(values)


def listed(values: Iterable[object]) -> str:
    """The values for a message, cut short when there are many."""
    texts = [str(value) for value in values]
    more = len(texts) - _MOST_LISTED
    return ", ".join(texts[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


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

    def find(self, value: object) -> int | None:
        """The position of the matching label, or None."""
        try:
            return self._positions[value]
        except (KeyError, TypeError):
            return self._readings.get(self._reading(value))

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
        hint = f"choose from {listed(self.labels)}" if self.labels else "there are none"
        if len(self.labels) > _MOST_LISTED:
            by_reading = {reading(label): label for label in self.labels}
            if nearest := difflib.get_close_matches(reading(value), by_reading):
                hint = f"did you mean {' or '.join(str(by_reading[text]) for text in nearest)}?"
        shown = repr(str(value)) if isinstance(value, str) else value
        return UnknownNameError(f"{shown} is not {self.kind}; {hint}")


class Names(Labels):
    """Labels for variables and columns, where "bill length", "bill_length" and "bill.length" also read the same."""

    @staticmethod
    def _reading(value: object) -> str:
        return _WORD_BREAK.sub(" ", reading(value))
