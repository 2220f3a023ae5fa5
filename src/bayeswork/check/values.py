"""A claim's computed values, in the forms that a text prints."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.check.documents.printed_values import PrintedNumber, read_names, read_numbers
from bayeswork.core.labels import BOOLEAN_WORDS
from bayeswork.kinds.evaluator import Answer, format_answer

# A truth, a count, a number, a distribution, a name, the states of several variables, or names in any order.
Computed: TypeAlias = bool | int | float | list[float] | str | tuple[str, ...] | frozenset[str]


class Values(NamedTuple):
    """Our answer to a claim's question, and the library's if it has one.

    `choices` are the names that the answer could have held, and `also` says whether other names are as right.
    `point` is the decimal mark that the claim's text uses, if that is known.
    """

    computed: Computed
    library: Computed | None = None
    library_differs: bool = False
    choices: Sequence[str] = ()
    also: Callable[[tuple[str, ...]], bool] | None = None
    point: str | None = None

    @property
    def numbers(self) -> list[float]:
        """The numbers in our answer: none if it is a truth or names."""
        if isinstance(self.computed, list):
            return self.computed
        if isinstance(self.computed, int | float) and not isinstance(self.computed, bool):
            return [self.computed]
        return []

    @property
    def names(self) -> list[str]:
        """The names in our answer. One text holds several where they tie."""
        if isinstance(self.computed, frozenset):
            return sorted(self.computed)
        if isinstance(self.computed, tuple):
            return list(self.computed)
        return [word.name for word in read_names(shown(self.computed), self.choices)]

    @property
    def known_names(self) -> list[str]:
        return list(BOOLEAN_WORDS) if isinstance(self.computed, bool) else [*self.choices, *self.names]

    def numbers_in(self, printed: str) -> list[PrintedNumber]:
        return read_numbers(printed, self.numbers, self.point)


def as_computed(answer: Answer) -> Computed:
    if isinstance(answer, pd.Series | np.generic):
        return answer.tolist()
    if isinstance(answer, list):
        return frozenset(map(str, answer))
    if isinstance(answer, tuple):
        return tuple(map(format_answer, answer))
    return float(answer) if isinstance(answer, Fraction) else answer


def shown(value: Computed | None) -> str:
    """A computed value for people to read."""
    match value:
        case float():
            return f"{value:.10g}"
        case list():
            return f"<{', '.join(map(shown, value))}>"
        case frozenset():
            return format_answer(sorted(value))
    return format_answer(value)
