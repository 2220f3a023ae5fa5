"""From a table as it was typed, in any of its forms, to an array with an axis for each parent."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from bayeswork.core.errors import ModelError, TooLargeError, UnknownNameError
from bayeswork.core.labels import TRUTHS, Labels, Name, Names
from bayeswork.core.numbers import ROW_TOLERANCE, as_fraction, as_number
from bayeswork.network.nodes import NoisyOr, Rules, read_only

MOST_ENTRIES = 50_000_000
MOST_PARENTS = 40
MOST_CALLS = 2**20


def check_table_size(name: object, shape: Sequence[int]) -> None:
    """Refuse a table that is too large to hold, before it is built."""
    if len(shape) - 1 > MOST_PARENTS:
        raise TooLargeError(f"The table of {name} has {len(shape) - 1} parents; the limit is {MOST_PARENTS}")
    if math.prod(shape) > MOST_ENTRIES:
        raise TooLargeError(
            f"The table of {name} has {len(shape) - 1} parents and {math.prod(shape):,} entries; "
            f"the limit is {MOST_ENTRIES:,} entries"
        )


class Axes:
    """What a table is over. With no `states` of its own, as for a utility or for counts, a row is one number."""

    def __init__(self, name: Name, parents: Sequence[Name], parent_states: Sequence[Labels], states: Labels | None):
        self.name, self.parents, self.parent_states, self.states = name, parents, parent_states, states
        self.parent_sizes = tuple([len(axis.labels) for axis in parent_states])
        self.shape = self.parent_sizes if states is None else (*self.parent_sizes, len(states.labels))

    def check_size(self) -> None:
        check_table_size(self.name, (*self.shape, 1) if self.states is None else self.shape)

    def row_name(self, position: Iterable[int]) -> str:
        findings = zip(self.parents, self.parent_states, position, strict=True)
        given = ", ".join(f"{parent}={axis.labels[code]}" for parent, axis, code in findings)
        return f"{self.name} given {given}" if given else str(self.name)

    def axis_of(self, parent: Name) -> int:
        return Names(self.parents, f"a parent of {self.name}").position(parent)


def typed_entries(table: Any, axes: Axes) -> np.ndarray:
    """The table's entries, not yet rescaled: floats, or Fractions where they were typed so."""
    axes.check_size()
    try:
        if isinstance(table, np.ndarray):
            return _from_array(table, axes)
        if isinstance(table, NoisyOr):
            return noisy_or_entries(table, axes, float)
        if isinstance(table, Rules):
            return _from_rules(table, axes)
        if callable(table):
            return _from_function(table, axes)
        return _from_rows(table, axes) if axes.parents else np.array(_row(table, axes, str(axes.name)))
    except UnknownNameError as error:
        raise ModelError(f"In the table of {axes.name}, {error}") from None


def probabilities(entries: np.ndarray, axes: Axes) -> np.ndarray:
    """The entries as floats, each row checked and rescaled to sum to 1."""
    in_range = (entries >= 0) & (entries <= 1 + ROW_TOLERANCE)
    if np.count_nonzero(in_range) < in_range.size:  # quicker than `all` on a small table
        position = tuple(np.argwhere(~in_range)[0])
        raise ModelError(f"{axes.row_name(position[:-1])} holds {entries[position]}, which is not a probability")
    table = entries.astype(float)
    sums = table.sum(axis=-1, keepdims=True)
    off = np.abs(sums - 1) > ROW_TOLERANCE + 1e-12
    if np.count_nonzero(off):
        position = tuple(np.argwhere(off)[0])
        raise RowSumError(f"{axes.row_name(position[:-1])} sums to {sums[position]:.6g}, not 1")
    table /= sums
    return read_only(table)


class RowSumError(ModelError):
    """A row of probabilities whose sum is too far from 1."""


def finite_entries(table: Any, axes: Axes) -> np.ndarray:
    """The floats of a table that has one number for each combination of its parents' states."""
    numbers = typed_entries(table, axes).astype(float)
    if not np.isfinite(numbers).all():
        position = tuple(np.argwhere(~np.isfinite(numbers))[0])
        raise ModelError(f"{axes.row_name(position)} holds {numbers[position]}, which is not a finite number")
    return read_only(numbers)


def with_default(rows: np.ndarray, which: np.ndarray, default: Any, axes: Axes) -> np.ndarray:
    """The table that has `rows[which]` for each combination of parents, and the default row where that is -1."""
    if default is not None:
        rows = np.concatenate([rows.reshape(-1, *np.shape(default)), [default]])
    elif which.min() < 0:
        position = np.unravel_index(which.argmin(), axes.parent_sizes)
        raise ModelError(f"The table has no row for {axes.row_name(map(int, position))}")
    return rows.take(which.ravel(), axis=0).reshape(axes.shape)


def noisy_max(causes: Iterable[np.ndarray], leak: np.ndarray) -> np.ndarray:
    """The table of the earliest state that any parent, or the leak, brings about on its own.

    Each cause has a row of probabilities for each state of its parent.
    """
    table = leak
    for cause in causes:
        table = table[..., None, :]
        # Sums and products alone: a difference of cumulative products would lose the small probabilities.
        table = table * (cause + sum_of_later(cause)) + sum_of_later(table) * cause
    return table


def sum_of_later(rows: np.ndarray) -> np.ndarray:
    """For each entry, the sum of those after it in its row."""
    later = np.zeros_like(rows)
    later[..., :-1] = rows[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return later


def noisy_or_entries(table: NoisyOr, axes: Axes, number: Callable[[Fraction], Any]) -> np.ndarray:
    """The whole table, worked out in the given kind of `number`."""
    if axes.states is None or len(axes.states.labels) != 2:
        raise ModelError(f"A NoisyOr is the table of a node with two states, which {axes.name} is not")

    def row(entry: object, place: str) -> list[Any]:
        chance = as_number(entry, place)
        if not 0 <= chance <= 1:
            raise ModelError(f"{place} holds {entry}, which is not a probability")
        return [number(as_fraction(chance)), number(1 - as_fraction(chance))]

    chances: dict[tuple[int, int], list[Any]] = {}
    for parent, by_state in table.causes.items():
        axis = axes.axis_of(parent)
        for state, chance in by_state.items():
            place, code = f"The cause {parent}={state} of {axes.name}", axes.parent_states[axis].position(state)
            if (axis, code) in chances:
                raise ModelError(f"{place} is given twice")
            chances[axis, code] = row(chance, place)
    harmless = row(0, "")
    causes = [
        np.array([chances.get((axis, code), harmless) for code in range(size)])
        for axis, size in enumerate(axes.parent_sizes)
    ]
    entries = noisy_max(causes, np.array(row(table.leak, f"The leak of {axes.name}")))
    return entries if axes.states.position(table.state) == 0 else entries[..., ::-1]


def _from_array(table: np.ndarray, axes: Axes) -> np.ndarray:
    if table.shape != axes.shape:
        raise ModelError(f"The table of {axes.name} has shape {table.shape}, but needs {axes.shape}")
    if table.dtype.kind in "fiu":
        return np.asarray(table, dtype=float, order="C")
    return np.array([as_number(entry, str(axes.name)) for entry in table.flat]).reshape(axes.shape)


def _from_rows(table: Any, axes: Axes) -> np.ndarray:
    if not isinstance(table, Mapping):
        key = tuple(axis.labels[0] for axis in axes.parent_states)
        example = f"{{{key if len(key) > 1 else key[0]!r}: ..., ...}}"
        raise ModelError(f"{axes.name} has parents, so its table maps their states to rows: {example}")
    rows: list[Any] = []
    which = np.full(axes.parent_sizes, -1, np.int32)
    for key, row in table.items():
        values = key if isinstance(key, tuple) else (key,)
        if len(values) != len(axes.parents):
            raise ModelError(f"Row {key!r} of {axes.name} must name a state of each of {list(axes.parents)}")
        position = tuple(map(Labels.position, axes.parent_states, values))
        if which[position] >= 0:
            raise ModelError(f"The table has two rows for {axes.row_name(position)}")
        which[position] = len(rows)
        rows.append(_row(row, axes, axes.row_name(position)))
    return with_default(np.array(rows), which, None, axes)


def winning_rules(table: Rules, axes: Axes) -> np.ndarray:
    """The position of the first rule that fits each combination of the parents' states, or -1."""
    which = np.full(axes.parent_sizes, -1, np.int32)
    for position, rule in enumerate(table.rules):
        allowed = [set(range(size)) for size in axes.parent_sizes]
        for parent, states in rule.choices().items():
            axis = axes.axis_of(parent)
            allowed[axis] &= set(map(axes.parent_states[axis].position, states))
        if not all(allowed):
            raise ModelError(f"Rule {position + 1} of {axes.name} can never fire: its conditions allow no state")
        fits = np.ix_(*map(sorted, allowed))
        if not (which[fits] < 0).any():
            raise ModelError(f"Rule {position + 1} of {axes.name} can never fire: earlier rules cover all that it fits")
        which[fits] = np.where(which[fits] < 0, position, which[fits])
    return which


def _from_rules(table: Rules, axes: Axes) -> np.ndarray:
    which = winning_rules(table, axes)
    rows = [_outcome(rule.outcome, axes, f"Rule {n} of {axes.name}") for n, rule in enumerate(table.rules, 1)]
    default = None if table.otherwise is None else _outcome(table.otherwise, axes, f"`otherwise` of {axes.name}")
    try:
        return with_default(np.array(rows), which, default, axes)
    except ModelError as error:
        raise ModelError(f"{error}: no rule covers it. Add a rule, or `otherwise`") from None


class _Word(str):
    """A state as a function gets it. In Python all text is true, "no" and "False" too, which nobody means here."""

    def __bool__(self) -> bool:
        if self.lower() not in TRUTHS:
            raise TypeError(f"{self!r} is neither true nor false; compare it, as in state == {self!r}")
        return TRUTHS[self.lower()]


def _from_function(function: Callable[..., Any], axes: Axes) -> np.ndarray:
    if (calls := math.prod(axes.parent_sizes)) > MOST_CALLS:
        raise TooLargeError(f"The function of {axes.name} has {calls:,} rows to give; the limit is {MOST_CALLS:,}")
    rows = []
    choices = [[_Word(s) if isinstance(s, str) else s for s in axis.labels] for axis in axes.parent_states]
    combinations = itertools.product(*choices)
    for position, states in zip(np.ndindex(axes.parent_sizes), combinations, strict=True):
        place = f"The function of {axes.row_name(position)}"
        try:
            outcome = function(*states)
        except Exception as error:
            raise ModelError(f"{place} fails: {type(error).__name__}: {error}") from error
        rows.append(_outcome(outcome, axes, place))
    return np.array(rows).reshape(axes.shape)


def _outcome(outcome: Any, axes: Axes, place: str) -> Any:
    """The row for what a rule or a function gives."""
    if axes.states is None:
        return as_number(outcome, place)
    size = len(axes.states.labels)
    if isinstance(outcome, str | int | np.integer | np.bool_):
        if (code := axes.states.find(outcome)) is None:
            raise ModelError(f"{place}: {axes.states.unknown(outcome)}")
        return [float(other == code) for other in range(size)]
    if not hasattr(outcome, "__len__") or len(outcome) != size:
        raise ModelError(f"{place} gives {outcome!r}; it must give a state, or a whole row of {size} probabilities")
    return _row(outcome, axes, place)


def _row(row: Any, axes: Axes, place: str) -> Any:
    if axes.states is None:
        return as_number(row, place)
    size = len(axes.states.labels)
    if hasattr(row, "items"):
        by_position = {axes.states.find(state): entry for state, entry in row.items()}
        if len(row) != size or by_position.keys() != set(range(size)):
            raise ModelError(f"{place} must give a probability for each of {list(axes.states.labels)}")
        row = [by_position[position] for position in range(size)]
    is_list = isinstance(row, Iterable) and not isinstance(row, str | Set)
    entries = [as_number(entry, place) for entry in (row if is_list else [row])]
    if len(entries) == 1 and size == 2:
        first = entries[0]
        # In decimal, so that 0.7 leaves 0.3 and not 0.30000000000000004.
        entries.append(1 - first if isinstance(first, Fraction) else float(1 - Decimal(repr(first))))
    if len(entries) != size:
        raise ModelError(f"{place} has {len(entries)} probabilities for {size} states")
    return entries
