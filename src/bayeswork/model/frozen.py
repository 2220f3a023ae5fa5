"""Copies of users' tables that nobody can change afterwards."""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np


class FrozenMapping(Mapping[Any, Any]):
    """A read-only dict. The standard library's own cannot be pickled."""

    def __init__(self, items: Iterable[tuple[Any, Any]]):
        self._items = dict(items)

    def __getitem__(self, key: Any) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


def frozen(value: Any) -> Any:
    """A read-only copy, all the way down: a Series becomes a mapping, and a list a tuple."""
    if isinstance(value, np.ndarray):
        return read_only(np.array(value))
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return value
    if hasattr(value, "items"):
        return FrozenMapping((key, frozen(item)) for key, item in value.items())
    if isinstance(value, Set):
        return frozenset(value)
    return tuple(map(frozen, value))


def read_only(array: np.ndarray) -> np.ndarray:
    array.setflags(write=False)
    return array
