"""A claim's computed answer, in the forms in which it is compared with a printed value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np
import pandas as pd

from bayeswork.check.documents.printed_values import PrintedNumber, read_names, read_numbers
from bayeswork.core.labels import BOOLEAN_WORDS
from bayeswork.kinds.evaluator import Answer, format_answer

# A Boolean, a count, a number, a distribution, a name, the states of several variables, or a set of names.
Computed: TypeAlias = bool | int | float | list[float] | str | tuple[str, ...] | frozenset[str]


@dataclass(frozen=True)
class Values:
    """Our answer to a claim's question, with the reference's in `library` and `library_name` if it has one.

    `candidates` are the names from which the answer was chosen. Where several answers are right, `is_also_right`
    tests another. `decimal_mark` is the document's, if that is known.
    """

    computed: Computed
    library: Computed | None = None
    library_name: str = ""
    library_differs: bool = False
    candidates: Sequence[str] = ()
    is_also_right: Callable[[tuple[str, ...]], bool] | None = None
    decimal_mark: str | None = None

    @property
    def numbers(self) -> list[float]:
        """The numbers in our answer: none if it is a Boolean or names."""
        if isinstance(self.computed, list):
            return self.computed
        if isinstance(self.computed, int | float) and not isinstance(self.computed, bool):
            return [self.computed]
        return []

    @property
    def names(self) -> list[str]:
        """The names in our answer. A tie, such as "a or b", has several."""
        if isinstance(self.computed, frozenset):
            return sorted(self.computed)
        if isinstance(self.computed, tuple):
            return list(self.computed)
        return [word.name for word in read_names(format_value(self.computed), self.candidates)]

    @property
    def known_names(self) -> list[str]:
        return list(BOOLEAN_WORDS) if isinstance(self.computed, bool) else [*self.candidates, *self.names]

    def parse_numbers(self, printed: str) -> list[PrintedNumber]:
        return read_numbers(printed, self.numbers, self.decimal_mark)


def to_computed(answer: Answer) -> Computed:
    if isinstance(answer, pd.Series | np.generic):
        return answer.tolist()
    if isinstance(answer, list):
        return frozenset(map(str, answer))
    if isinstance(answer, tuple):
        return tuple(map(format_answer, answer))
    return float(answer) if isinstance(answer, Fraction) else answer


def format_value(value: Computed | None) -> str:
    match value:
        case float():
            return f"{value:.10g}"
        case list():
            return f"<{', '.join(map(format_value, value))}>"
        case frozenset():
            return format_answer(sorted(value))
    return format_answer(value)
