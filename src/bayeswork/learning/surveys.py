"""What a column holds, in a form that adds up over partitions and batches."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.model.cells import FEW_VALUES, Column
from bayeswork.model.errors import BayesworkError

_TIME_TYPES = {"date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64"}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key|row)$)|[a-z]I[Dd]$")
_FIRST_FEW = 200
_MOST_COMPARED = 10_000


class WholeNumbers(NamedTuple):
    """A column of whole numbers: enough to tell states, measures and ids apart."""

    smallest: np.ndarray  # the distinct numbers, up to _MOST_COMPARED of them
    highest: float
    size: int
    never_repeat: bool
    integers: bool  # by type, and not floats that happen to be whole

    @classmethod
    def of(cls, numbers: np.ndarray, integers: bool) -> "WholeNumbers | None":
        """None unless all are whole, and small enough for a float to hold exactly."""
        for some in (numbers[:_FIRST_FEW], numbers):
            if not ((some == np.trunc(some)) & (np.abs(some) < 2**53)).all():
                return None
        distinct = np.sort(pd.unique(numbers))
        never_repeat = len(distinct) == len(numbers)
        kept = _MOST_COMPARED if never_repeat else FEW_VALUES + 1
        return cls(distinct[:kept].copy(), distinct[-1], len(numbers), never_repeat, integers)

    @classmethod
    def pooled(cls, parts: Sequence["WholeNumbers"]) -> "WholeNumbers":
        together = np.concatenate([part.smallest for part in parts])
        distinct = np.unique(together)
        return cls(
            distinct[:_MOST_COMPARED],
            max(part.highest for part in parts),
            sum(part.size for part in parts),
            all(part.never_repeat for part in parts) and len(distinct) == len(together),
            all(part.integers for part in parts),
        )

    @property
    def are_few(self) -> bool:
        return len(self.smallest) <= FEW_VALUES

    @property
    def are_flags(self) -> bool:
        return self.smallest[0] >= 0 and self.highest <= 1

    def are_ids(self, name: Hashable, n_cases: float) -> bool:
        """Whether each case has its own, and they count the rows or are named as an id is."""
        if self.are_few or not self.never_repeat or n_cases >= self.size + 1:
            return False
        lowest = self.smallest[0]
        count_the_rows = self.integers and lowest in (0, 1) and self.highest - lowest + 1 == self.size
        return bool(count_the_rows or _ID_NAME.search(str(name)))


class Survey(NamedTuple):
    """What some rows of one column hold: `counts` by value, or else numbers."""

    n_cases: float
    counts: dict[Any, float]
    has_numbers: bool = False
    whole: WholeNumbers | None = None
    declared: bool = False  # the counts are in the order of a Categorical's levels
    ordered: bool = False
    labels: bool = False
    fault: BayesworkError | None = None  # kept, so that it comes with the errors of the other columns

    @classmethod
    def of(cls, column: Column, numeric: bool | None) -> "Survey":
        """`numeric` says whether the cells must be numbers or must be states. With None, their type decides."""
        n_cases = len(column.series) if column.weights is None else max(len(column.series), column.weights.sum())
        try:
            if numeric or (numeric is None and column.is_numeric and not column.labels):
                numbers = column.numbers()
                if (blank := np.isnan(numbers)).any():
                    numbers = numbers[~blank]
                if not len(numbers):
                    return cls(n_cases, {})
                whole = WholeNumbers.of(numbers, integers=column.cell_type == "integer")
                return cls(n_cases, {}, has_numbers=True, whole=whole)
            if numeric is None and column.cell_type in _TIME_TYPES and not column.labels:
                raise BayesworkError(
                    f"Column {column.name} holds dates or times: leave it out, derive a number from it, "
                    "or name it as categorical to keep each value as a state"
                )
            return cls(n_cases, column.counts(), declared=column.declared, ordered=column.ordered, labels=column.labels)
        except BayesworkError as error:
            return cls(n_cases, {}, fault=error)

    @classmethod
    def pooled(cls, parts: Sequence["Survey"]) -> "Survey":
        counts: Counter[Any] = Counter()
        for part in parts:
            counts.update(part.counts)
        numeric = [part for part in parts if part.has_numbers]
        wholes = [part.whole for part in numeric if part.whole]
        return cls(
            n_cases=sum(part.n_cases for part in parts),
            counts=dict(counts),
            has_numbers=bool(numeric),
            whole=WholeNumbers.pooled(wholes) if numeric and len(wholes) == len(numeric) else None,
            declared=all(part.declared and list(part.counts) == list(counts) for part in parts if part.counts),
            ordered=any(part.ordered for part in parts),
            labels=any(part.labels for part in parts),
            fault=next((part.fault for part in parts if part.fault), None),
        )
