"""One variable of a network, as it was typed."""

import math
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, ValuesView
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bayeswork.model.errors import ModelError
from bayeswork.model.labels import Name, State


@dataclass(frozen=True, init=False, eq=False)
class Node:
    """A variable, its states, its parents and its table.

    `table` is one row for a node without parents. Otherwise it maps each parent state (a tuple of
    them for several parents) to a row, or is an array with an axis per parent and the node's own
    axis last. A row lists a probability per state or maps states to probabilities; with two states
    the first one's probability is enough. Entries are numbers, Fractions or text such as "1/3".
    A node with no table serves graph questions only.

    With `cuts`, the states are bins of a number: a value at a cut belongs to the bin above it.
    """

    name: Name
    states: tuple[State, ...]
    table: Any
    parents: tuple[Name, ...]
    cuts: tuple[float, ...] | None

    def __init__(
        self,
        name: Name,
        states: Iterable[State] = (),
        table: Any = None,
        parents: Iterable[Name] | Name = (),
        cuts: Iterable[float] | None = None,
    ):
        name = _label(name, "A variable's name")
        own_states = _labels(states, f"state of {name}")
        own_parents = _labels([parents] if isinstance(parents, str | int) else parents, f"parent of {name}")
        own_cuts = None if cuts is None else _cuts(cuts, name, own_states)
        # A copy, because the caller may go on to change their own.
        table = deepcopy(list(table) if isinstance(table, Iterator | ValuesView) else table)
        vars(self).update(name=name, states=own_states, table=table, parents=own_parents, cuts=own_cuts)


def bin_of(value: Any, cuts: Sequence[float]) -> int | None:
    """The position of the bin that the value falls in, if it is a number."""
    try:
        return None if math.isnan(number := float(value)) else bisect_right(cuts, number)
    except (TypeError, ValueError, OverflowError):
        return None


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _label(value: object, what: str) -> State:
    value = _plain(value)
    if not isinstance(value, str | int) or (isinstance(value, str) and not value.strip()):
        raise ModelError(f"{what} must be non-blank text, an integer or a boolean, not {value!r}")
    return value


def _labels(values: object, what: str) -> tuple[State, ...]:
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise ModelError(f"Give each {what} in a list, not as {values!r}")
    labels = tuple(_label(value, f"A {what}") for value in values)
    if len(set(labels)) < len(labels):
        raise ModelError(f"{Counter(labels).most_common(1)[0][0]!r} is listed twice as a {what}")
    return labels


def _cuts(values: Any, name: Name, states: tuple[State, ...]) -> tuple[float, ...]:
    cuts: list[Any] = list(map(_plain, values)) if isinstance(values, Iterable) else [None]
    finite = all(isinstance(cut, int | float) and abs(cut) <= sys.float_info.max for cut in cuts)
    if not finite or any(low >= high for low, high in pairwise(cuts)):
        raise ModelError(f"The cuts of {name} must be a list of rising, finite numbers, not {values!r}")
    if len(cuts) != len(states) - 1:
        raise ModelError(f"{name} has {len(states)} states, so it needs {len(states) - 1} cuts, not {len(cuts)}")
    for code, state in enumerate(states):
        if bin_of(state, cuts) not in (None, code):
            raise ModelError(f"The state {state} of {name} is also a number in another of its bins; name it in words")
    return tuple(map(float, cuts))
