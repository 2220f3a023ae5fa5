"""The cuts that make a variable's states the bins of a number."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.errors import ModelError
from bayeswork.core.labels import Name, State
from bayeswork.core.numbers import read_decimal

BLANK = -1

Given: TypeAlias = Mapping[Any, Any] | None
Columns: TypeAlias = dict[int, np.ndarray]  # a code per row for each observed variable


def indicator(size: int, code: int | list[int]) -> np.ndarray:
    """1 at a state, or at each of several, and 0 elsewhere."""
    weights = np.zeros(size)
    weights[code] = 1
    return weights


def code_type(size: int) -> np.dtype:
    """The smallest integers that hold BLANK and a code for each of `size` states."""
    return np.min_scalar_type(-size - 1)


def is_blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True


def finite_number(value: Any) -> float | None:
    """The finite number that a value is or spells, or None. A boolean is no number."""
    if isinstance(value, str | np.floating):  # as text, a float32 0.7 is 0.7 and not a little less
        value = read_decimal(str(value))
    if isinstance(value, bool | np.bool_):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def bin_of(value: object, cuts: Sequence[float]) -> int | None:
    """The position of the bin that the value falls in, if it is a finite number."""
    number = finite_number(value)
    return None if number is None else bisect_right(cuts, number)


def checked_cuts(values: object, name: Name, states: Sequence[State]) -> tuple[float, ...]:
    cuts = _finite_numbers(values)
    if cuts is None or any(low >= high for low, high in pairwise(cuts)):
        raise ModelError(f"The cuts of {name} must be a list of rising, finite numbers, not {values!r}")
    if len(cuts) != len(states) - 1:
        raise ModelError(f"{name} has {len(states)} states, so it needs {len(states) - 1} cuts, not {len(cuts)}")
    for code, state in enumerate(states):
        if bin_of(state, cuts) not in (None, code):
            raise ModelError(f"The state {state} of {name} is also a number in another of its bins; name it in words")
    return cuts


def checked_typical(values: object, name: Name, cuts: Sequence[float] | None) -> tuple[float, ...]:
    if cuts is None:
        raise ModelError(f"{name} has typical numbers, but no cuts")
    typical = _finite_numbers(values)
    if typical is None or [bin_of(number, cuts) for number in typical] != list(range(len(cuts) + 1)):
        raise ModelError(f"{name} needs one typical number inside each of its bins, not {values!r}")
    return typical


def _finite_numbers(values: object) -> tuple[float, ...] | None:
    if not isinstance(values, Iterable):
        return None
    numbers: list[Any] = [finite_number(value) if isinstance(value, Real) else None for value in values]
    return None if None in numbers else tuple(numbers)
