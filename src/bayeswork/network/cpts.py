"""Conditional probability tables (CPTs): expanding each form that a node accepts into an array.

A CPT has an axis for each parent and the node's axis last, so a row is the distribution for one parent configuration.
Utility tables and counts are expanded in the same way, but lack the last axis. Throughout, `context` names the part
of the table that an error message should point to.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from scipy import stats

from bayeswork.core.errors import ModelError, TooLargeError, UnknownNameError
from bayeswork.core.labels import BOOLEAN_WORDS, Labels, Name, Names, format_list
from bayeswork.core.numbers import ROW_TOLERANCE, as_fraction, as_number, read_number
from bayeswork.network.nodes import Binomial, NoisyOr, Rules, make_read_only
from bayeswork.notation.syntax import find_truth_value

MAX_TABLE_ENTRIES = 50_000_000  # 400 MB of floats; a higher limit admits larger tables but risks exhausting memory
MAX_PARENTS = 40  # each parent is an array axis, even with a single state, and NumPy limits the number of axes
MAX_CALLS = 2**20  # a CPT function is called once a row, so a higher limit allows more parents and longer waits


def check_table_size(name: object, shape: Sequence[int], advice: str = "") -> None:
    if len(shape) - 1 > MAX_PARENTS:
        raise TooLargeError(f"The table of {name} has {len(shape) - 1} parents; the limit is {MAX_PARENTS}{advice}")
    if math.prod(shape) > MAX_TABLE_ENTRIES:
        raise TooLargeError(
            f"The table of {name} has {len(shape) - 1} parents and {math.prod(shape):,} entries; "
            f"the limit is {MAX_TABLE_ENTRIES:,} entries{advice}"
        )


class Axes:
    """The labelled axes of a node's table. `states` is None for utilities and counts, whose rows are one number."""

    def __init__(self, name: Name, parents: Sequence[Name], parent_states: Sequence[Labels], states: Labels | None):
        self.name, self.parents, self.parent_states, self.states = name, parents, parent_states, states
        self.parent_sizes = tuple([len(axis.labels) for axis in parent_states])
        self.shape = self.parent_sizes if states is None else (*self.parent_sizes, len(states.labels))

    def check_size(self, advice: str = ". Group the parents under intermediate nodes") -> None:
        check_table_size(self.name, (*self.shape, 1) if self.states is None else self.shape, advice)

    def describe_row(self, position: Iterable[int]) -> str:
        """Return a description of a row for error messages, such as "Wet given Rain=yes"."""
        assignment = zip(self.parents, self.parent_states, position, strict=True)
        given = ", ".join(f"{parent}={axis.labels[code]}" for parent, axis, code in assignment)
        return f"{self.name} given {given}" if given else str(self.name)

    def find_axis(self, parent: Name) -> int:
        return Names(self.parents, f"a parent of {self.name}").position(parent)


def expand_table(table: Any, axes: Axes) -> np.ndarray:
    """Return a table in any form as an unnormalised array, of floats or of the Fractions that were given."""
    if isinstance(table, NoisyOr):
        axes.check_size(
            f". Group the causes: give each group a NoisyOr node of its own, and make those the causes of {axes.name}, "
            "each with probability 1. The distribution is the same"
        )
    axes.check_size()
    try:
        if isinstance(table, np.ndarray):
            return _from_array(table, axes)
        if isinstance(table, NoisyOr):
            return expand_noisy_or(table, axes, float)
        if isinstance(table, Binomial):
            return expand_binomial(table, axes)
        if isinstance(table, Rules):
            return _from_rules(table, axes)
        if callable(table):
            return _from_function(table, axes)
        return _from_rows(table, axes) if axes.parents else np.array(_read_row(table, axes, str(axes.name)))
    except UnknownNameError as error:
        raise ModelError(f"In the table of {axes.name}, {error}") from None


def normalise_cpt(entries: np.ndarray, axes: Axes) -> np.ndarray:
    """Check that each row is a distribution, within tolerance, and return read-only floats rescaled to sum to 1."""
    in_range = (entries >= 0) & (entries <= 1 + ROW_TOLERANCE)
    if np.count_nonzero(in_range) < in_range.size:  # quicker than `all` on a small table
        position = tuple(np.argwhere(~in_range)[0])
        raise ModelError(f"{axes.describe_row(position[:-1])} holds {entries[position]}, which is not a probability")
    table = entries.astype(float)
    sums = table.sum(axis=-1, keepdims=True)
    is_unnormalised = np.abs(sums - 1) > ROW_TOLERANCE + 1e-12
    if np.count_nonzero(is_unnormalised):
        position = tuple(np.argwhere(is_unnormalised)[0])
        raise ModelError(f"{axes.describe_row(position[:-1])} sums to {sums[position]:.6g}, not 1")
    table /= sums
    return make_read_only(table)


def expand_finite_table(table: Any, axes: Axes) -> np.ndarray:
    """Return a table of utilities or counts as read-only finite floats, one for each parent configuration."""
    numbers = expand_table(table, axes).astype(float)
    if not np.isfinite(numbers).all():
        position = tuple(np.argwhere(~np.isfinite(numbers))[0])
        raise ModelError(f"{axes.describe_row(position)} holds {numbers[position]}, which is not a finite number")
    return make_read_only(numbers)


def assemble_table(rows: np.ndarray, row_index: np.ndarray, default: Any, axes: Axes) -> np.ndarray:
    """Return the table with `rows[row_index]` for each parent configuration, or `default` where the index is -1."""
    if default is not None:
        rows = np.concatenate([rows.reshape(-1, *np.shape(default)), [default]])
    elif row_index.min() < 0:
        position = np.unravel_index(row_index.argmin(), axes.parent_sizes)
        raise ModelError(f"The table has no row for {axes.describe_row(map(int, position))}")
    return rows.take(row_index.ravel(), axis=0).reshape(axes.shape)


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
    row_index = np.full(axes.parent_sizes, -1, np.int32)
    for key, row in table.items():
        states = key if isinstance(key, tuple) else (key,)
        if len(states) != len(axes.parents):
            raise ModelError(f"Row {key!r} of {axes.name} must name a state of each of {list(axes.parents)}")
        position = tuple(map(Labels.position, axes.parent_states, states))
        if row_index[position] >= 0:
            raise ModelError(f"The table has two rows for {axes.describe_row(position)}")
        row_index[position] = len(rows)
        rows.append(_read_row(row, axes, axes.describe_row(position)))
    return assemble_table(np.array(rows), row_index, None, axes)


def match_rules(table: Rules, axes: Axes) -> np.ndarray:
    """Return the index of the first matching rule for each parent configuration, or -1 where none matches."""
    row_index = np.full(axes.parent_sizes, -1, np.int32)
    for position, rule in enumerate(table.rules):
        allowed = [set(range(size)) for size in axes.parent_sizes]
        for parent, states in rule.choices().items():
            axis = axes.find_axis(parent)
            allowed[axis] &= set(map(axes.parent_states[axis].position, states))
        if not all(allowed):
            raise ModelError(f"Rule {position + 1} of {axes.name} can never fire: its conditions allow no state")
        covered = np.ix_(*map(sorted, allowed))
        if not (row_index[covered] < 0).any():
            raise ModelError(f"Rule {position + 1} of {axes.name} can never fire: earlier rules cover all of its cases")
        row_index[covered] = np.where(row_index[covered] < 0, position, row_index[covered])
    return row_index


def _from_rules(table: Rules, axes: Axes) -> np.ndarray:
    row_index = match_rules(table, axes)
    rows = [_outcome_to_row(rule.outcome, axes, f"Rule {n} of {axes.name}") for n, rule in enumerate(table.rules, 1)]
    default = None if table.otherwise is None else _outcome_to_row(table.otherwise, axes, f"`otherwise` of {axes.name}")
    try:
        return assemble_table(np.array(rows), row_index, default, axes)
    except ModelError as error:
        raise ModelError(f"{error}: no rule covers it. Add a rule, or `otherwise`") from None


class _StateArgument(str):
    """A state passed to a CPT function, whose truth value follows its meaning.

    As plain strings, "no" and "False" would be true, and `if rain:` would silently give a wrong CPT.
    """

    def __bool__(self) -> bool:
        if self.lower() not in BOOLEAN_WORDS:
            raise TypeError(f"{self!r} is neither true nor false; compare it, as in state == {self!r}")
        return BOOLEAN_WORDS[self.lower()]


def _from_function(function: Callable[..., Any], axes: Axes) -> np.ndarray:
    if (n_calls := math.prod(axes.parent_sizes)) > MAX_CALLS:
        raise TooLargeError(f"The function of {axes.name} would give {n_calls:,} rows; the limit is {MAX_CALLS:,}")
    rows = []
    arguments = [[_StateArgument(s) if isinstance(s, str) else s for s in axis.labels] for axis in axes.parent_states]
    configurations = itertools.product(*arguments)
    for position, states in zip(np.ndindex(axes.parent_sizes), configurations, strict=True):
        context = f"The function of {axes.describe_row(position)}"
        try:
            outcome = function(*states)
        except Exception as error:
            raise ModelError(f"{context} fails: {type(error).__name__}: {error}") from error
        rows.append(_outcome_to_row(outcome, axes, context))
    return np.array(rows).reshape(axes.shape)


def _outcome_to_row(outcome: Any, axes: Axes, context: str) -> Any:
    """Return the row for the outcome of a rule or function. A state becomes a one-hot row."""
    if axes.states is None:
        return as_number(outcome, context)
    size = len(axes.states.labels)
    is_decimal = isinstance(outcome, float) and any(isinstance(state, float) for state in axes.states.labels)
    if is_decimal or isinstance(outcome, str | int | np.integer | np.bool_):
        if (code := _find_outcome(axes.states, outcome)) is None:
            raise ModelError(f"{context}: {axes.states.make_unknown_error(outcome)}")
        return [float(other == code) for other in range(size)]
    if not hasattr(outcome, "__len__") or len(outcome) != size:
        raise ModelError(f"{context} gives {outcome!r}; it must give a state, or a whole row of {size} probabilities")
    return _read_row(outcome, axes, context)


def _find_outcome(states: Labels, outcome: object) -> int | None:
    """Return the code of the state that an outcome names. A Boolean names "yes" or "no" too."""
    code = states.find(outcome)
    if code is None and isinstance(outcome, bool | np.bool_):
        return find_truth_value(states, bool(outcome))
    return code


def _read_row(row: Any, axes: Axes, context: str) -> Any:
    """Return a row's entries in the order of the states, adding the complement if a binary row gives only one."""
    if axes.states is None:
        return as_number(row, context)
    size = len(axes.states.labels)
    if hasattr(row, "items"):
        by_position = {axes.states.find(state): entry for state, entry in row.items()}
        if len(row) != size or by_position.keys() != set(range(size)):
            raise ModelError(f"{context} must give a probability for each of {list(axes.states.labels)}")
        row = [by_position[position] for position in range(size)]
    is_list = isinstance(row, Iterable) and not isinstance(row, str | Set)
    entries = [as_number(entry, context) for entry in (row if is_list else [row])]
    if len(entries) == 1 and size == 2:
        first = entries[0]
        # Subtract in decimal, so that 0.7 leaves 0.3 and not 0.30000000000000004.
        entries.append(1 - first if isinstance(first, Fraction) else float(1 - Decimal(repr(first))))
    if len(entries) != size:
        raise ModelError(f"{context} has {len(entries)} probabilities for {size} states")
    return entries


def expand_binomial(table: Binomial, axes: Axes, form: Literal["floats", "logs", "fractions"] = "floats") -> np.ndarray:
    """Return the CPT with P(k | p) = C(n, k) pᵏ (1 - p)ⁿ⁻ᵏ. In floats, the tails of many trials underflow to 0."""
    n, counts = table.n, [_read_state_number(state) for state in axes.states.labels] if axes.states else []
    if len(counts) != n + 1 or set(counts) != set(range(n + 1)):
        raise ModelError(f"{axes.name} is a Binomial of {n} trials, so it needs the states 0 to {n}")
    shape, chances = [1] * len(axes.shape), [_read_state_number(table.p)]
    if table.parents:
        axis = axes.find_axis(table.parents[0])
        labels = axes.parent_states[axis].labels
        shape[axis], chances = len(labels), list(map(_read_state_number, labels))
        if not all(p is not None and 0 <= p <= 1 for p in chances):
            raise ModelError(
                f"The Binomial of {axes.name} needs states of {table.p} that are numbers from 0 to 1, "
                f"not {format_list(labels)}"
            )
    ks = np.array(counts, dtype=int)
    if form == "fractions":
        rows = np.array([[math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in ks.tolist()] for p in chances])
    else:
        pmf = stats.binom.logpmf if form == "logs" else stats.binom.pmf
        rows = pmf(ks, n, np.array(chances, dtype=float)[:, None])
    return np.ascontiguousarray(np.broadcast_to(rows.reshape(*shape[:-1], n + 1), axes.shape))


def _read_state_number(state: object) -> Any:
    """Return a number, or its text, as a Fraction, and anything else as None."""
    return as_fraction(state) if isinstance(state, float) else read_number(str(state))


def name_causing_states(table: NoisyOr, axes: Axes) -> NoisyOr:
    """Return the noisy-OR with each bare probability assigned to its parent's true state."""
    causes = dict(table.causes)
    for parent, cause in table.causes.items():
        if not isinstance(cause, Mapping):
            states = axes.parent_states[axes.find_axis(parent)]
            if len(states.labels) != 2 or (code := _find_outcome(states, True)) is None:
                raise ModelError(
                    f"The cause {parent} of {axes.name} must name its state, as in "
                    f"{{{parent!r}: {{{states.labels[0]!r}: {cause!r}}}}}, since its states are not yes and no"
                )
            causes[parent] = {states.labels[code]: cause}
    return NoisyOr(table.state, causes, table.leak)


def expand_noisy_or(table: NoisyOr, axes: Axes, number_type: Callable[[Fraction], Any]) -> np.ndarray:
    """Return the full CPT of a noisy-OR, as a binary noisy-MAX computed in `number_type`, float or Fraction."""
    if axes.states is None or len(axes.states.labels) != 2:
        raise ModelError(f"{axes.name} is a NoisyOr, so it must be a Node with two states")

    def to_row(entry: object, context: str) -> list[Any]:
        probability = as_number(entry, context)
        if not 0 <= probability <= 1:
            raise ModelError(f"{context} holds {entry}, which is not a probability")
        return [number_type(as_fraction(probability)), number_type(1 - as_fraction(probability))]

    cause_rows: dict[tuple[int, int], list[Any]] = {}
    for parent, by_state in name_causing_states(table, axes).causes.items():
        axis = axes.find_axis(parent)
        for state, probability in by_state.items():
            context, code = f"The cause {parent}={state} of {axes.name}", axes.parent_states[axis].position(state)
            if (axis, code) in cause_rows:
                raise ModelError(f"{context} is given twice")
            cause_rows[axis, code] = to_row(probability, context)
    inactive_row = to_row(0, "")
    causes = [
        np.array([cause_rows.get((axis, code), inactive_row) for code in range(size)])
        for axis, size in enumerate(axes.parent_sizes)
    ]
    entries = expand_noisy_max(causes, np.array(to_row(table.leak, f"The leak of {axes.name}")))
    return entries if axes.states.position(table.state) == 0 else entries[..., ::-1]


def expand_noisy_max(causes: Iterable[np.ndarray], leak: np.ndarray) -> np.ndarray:
    """Return the CPT of a noisy-MAX node whose states are listed from the highest to the lowest.

    Each parent, and the leak, produces a state independently, and the node takes the first listed of those states.
    Each cause has shape (n_parent_states, n_states), and `leak` has shape (n_states,).
    """
    table = leak
    for cause in causes:
        table = table[..., None, :]
        # P(min(X, Y) = k) = P(X = k) P(Y ≥ k) + P(X > k) P(Y = k). Differencing the cumulative products instead
        # would lose small probabilities to cancellation.
        table = table * (cause + sum_tails(cause)) + sum_tails(table) * cause
    return table


def sum_tails(rows: np.ndarray) -> np.ndarray:
    """Return the exclusive tail sums along the last axis: `tails[..., k] = sum(rows[..., k + 1:])`."""
    tails = np.zeros_like(rows)
    tails[..., :-1] = rows[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return tails
