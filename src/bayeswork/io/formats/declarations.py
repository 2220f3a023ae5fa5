"""From the variables and tables that another tool's file declares, to Nodes."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayeswork.io.content import NOT_UTF8
from bayeswork.model.entries import MOST_ENTRIES, check_table_size
from bayeswork.model.errors import FormatError, TooLargeError
from bayeswork.model.labels import Labels, listed
from bayeswork.model.nodes import Node

CUTS = "bayeswork_cuts"  # the property that carries Node.cuts; other tools ignore it

_UNDECODED = re.compile("[\udc80-\udcff]")


class Variable(NamedTuple):
    name: str
    states: list[str]
    line: int
    cuts: str | None = None


class Family(NamedTuple):
    """A variable whose table is being built. `axes` holds each parent's states, then its own."""

    name: str
    axes: list[Labels]
    shape: tuple[int, ...]
    line: int


class Definition(NamedTuple):
    """A table, built only once every variable's states are known and the sizes are checked."""

    name: str
    parents: list[str]
    line: int
    build: Callable[[Family], np.ndarray]


Row = tuple[list[str], str, int]  # the parents' states, the probabilities and the line


def nodes(variables: Sequence[Variable], definitions: Sequence[Definition]) -> list[Node]:
    """A node for each variable, in the file's order."""
    states = _states_by_name(variables)
    defined: dict[str, tuple[Definition, Family]] = {}
    for definition in definitions:
        if definition.name in defined:
            raise FormatError(f"{definition.name} has two tables", line=definition.line)
        defined[definition.name] = definition, _family(definition, states)
    if sum(math.prod(family.shape) for _, family in defined.values()) > MOST_ENTRIES:
        raise TooLargeError(f"Together the tables have more than the limit of {MOST_ENTRIES:,} entries")
    found = []
    for name, own_states, line, cuts in variables:
        if name not in defined:
            raise FormatError(f"{name} has no table", line=line)
        definition, family = defined[name]
        own_cuts = None if cuts is None else numbers(cuts, line).tolist()
        found.append(Node(name, own_states, definition.build(family), definition.parents, own_cuts))
    return found


def _states_by_name(variables: Sequence[Variable]) -> dict[str, Labels]:
    by_name = {}
    for name, states, line, _ in variables:
        if _UNDECODED.search("".join([name, *states])):
            raise FormatError(NOT_UTF8, line=line)
        if name in by_name:
            raise FormatError(f"{name} is declared twice", line=line)
        if not states:
            raise FormatError(f"{name} has no states", line=line)
        by_name[name] = Labels(states, f"a state of {name}")
    return by_name


def _family(definition: Definition, states: dict[str, Labels]) -> Family:
    try:
        axes = [states[name] for name in (*definition.parents, definition.name)]
    except KeyError as error:
        raise FormatError(f"{error} is not a declared variable", line=definition.line) from None
    shape = tuple(len(axis.labels) for axis in axes)
    check_table_size(definition.name, shape)
    return Family(definition.name, axes, shape, definition.line)


def not_modelled(what: str, line: int) -> FormatError:
    return FormatError(f"{what}; bayeswork reads static Bayesian networks of discrete chance nodes only", line=line)


def numbers(text: str, line: int) -> np.ndarray:
    """The finite numbers in a list that blanks separate."""
    words = text.split()
    if (values := _floats(words)) is None or "_" in text:  # Python would read 0_9 as 9
        wrong = next(word for word in words if "_" in word or _floats([word]) is None)
        raise FormatError(f"expected a number, not {wrong[:40]!r}", line=line)
    return values


def _floats(words: list[str]) -> np.ndarray | None:
    try:
        values = np.array(words, dtype=float)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def shaped(text: str, shape: Sequence[int], family: Family) -> np.ndarray:
    values = numbers(text, family.line)
    if values.size != math.prod(shape):
        raise FormatError(f"{family.name} has {values.size} numbers, but needs {math.prod(shape)}", line=family.line)
    return values.reshape(shape)


def row_by_row(text: str, family: Family) -> np.ndarray:
    """A table listed with the variable's own state changing fastest."""
    return shaped(text, family.shape, family)


def state_by_state(text: str, family: Family) -> np.ndarray:
    """A table listed with the variable's own state changing slowest."""
    return np.moveaxis(shaped(text, (family.shape[-1], *family.shape[:-1]), family), 0, -1)


def named_rows(rows: Sequence[Row], default: str | None, family: Family) -> np.ndarray:
    """A table whose rows name their parents' states, with `default` for those left out."""
    *parents, _ = family.axes
    *parent_sizes, size = family.shape
    for given, text, line in rows:
        if len(given) != len(parents) or len(text.split()) != size:
            needs = f"{len(parents)} states of parents and {size} probabilities"
            raise FormatError(f"each row of {family.name} needs {needs}", line=line)
    positions = np.zeros(len(rows), dtype=int)
    for axis, states in zip(parents, zip(*(row[0] for row in rows), strict=True), strict=False):
        positions = positions * len(axis.labels) + codes(axis, states, lambda number: rows[number][2])
    times = np.bincount(positions, minlength=math.prod(parent_sizes))
    if times.max() > 1:
        given, _, line = rows[np.flatnonzero(positions == times.argmax())[1]]
        raise FormatError(f"{family.name} has two rows for ({listed(given)})", line=line)
    table = np.empty((len(times), size))
    if default is not None:
        table[:] = shaped(default, [size], family)
    elif len(rows) < len(times):
        missing = np.unravel_index(times.argmin(), parent_sizes)
        first = listed(axis.labels[code] for axis, code in zip(parents, missing, strict=True))
        raise FormatError(f"{family.name} has missing rows, such as ({first})", line=family.line)
    try:
        table[positions] = numbers(" ".join([row[1] for row in rows]), family.line).reshape(-1, size)
    except FormatError:
        for _, text, line in rows:  # again, slowly, to name the line
            numbers(text, line)
        raise
    return table.reshape(family.shape)


def codes(axis: Labels, states: Sequence[str], line_of: Callable[[int], int]) -> np.ndarray:
    """Each state's position on the axis. `line_of` gives the line of the nth state, for an error."""
    found = list(map(axis.find, states))
    if None in found:
        number = found.index(None)
        raise FormatError(str(axis.unknown(states[number])), line=line_of(number))
    return np.array(found)
