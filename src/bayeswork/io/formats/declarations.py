"""From the variables and tables that another tool's file declares, to Nodes."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayeswork.io.content import NOT_UTF8
from bayeswork.io.formats.properties import CUTS, HIDDEN, TYPICAL, UNSETTLED, from_words, restored_labels
from bayeswork.model.entries import MOST_ENTRIES, Axes, with_default
from bayeswork.model.errors import FormatError, ModelError, TooLargeError
from bayeswork.model.labels import Labels, listed
from bayeswork.model.nodes import AnyNode, Decision, Node, Utility
from bayeswork.model.provenance import Provenance

_UNDECODED = re.compile("[\udc80-\udcff]")


class Declaration(NamedTuple):
    """A node of the `kind` "chance", "decision" or "utility"."""

    name: str
    states: list[str]
    line: int
    kind: str = "chance"
    properties: Mapping[str, str] = {}


class Family(NamedTuple):
    """A table that is being built, and the line on which it is defined."""

    axes: Axes
    line: int


class Definition(NamedTuple):
    """A table, built only once every variable's states are known and the sizes are checked."""

    name: str
    parents: list[str]
    line: int
    build: Callable[[Family], np.ndarray]


class NamedRow(NamedTuple):
    given: list[str]
    probabilities: str
    line: int


class Contents(NamedTuple):
    """What a file holds, not yet checked as a network."""

    nodes: list[AnyNode]
    provenance: Provenance


def contents(declared: Sequence[Declaration], definitions: Sequence[Definition]) -> Contents:
    """A node for each declaration, in the file's order."""
    if not declared and not definitions:
        raise FormatError("the file declares no variables")
    states = _states_by_name(declared)
    defined: dict[str, tuple[Definition, Family]] = {}
    for definition in definitions:
        if definition.name in defined:
            raise FormatError(f"{definition.name} has two tables", line=definition.line)
        defined[definition.name] = definition, _family(definition, states)
    tables = [defined[node.name][1] for node in declared if node.kind != "decision" and node.name in defined]
    for family in tables:
        family.axes.check_size()
    if sum(math.prod(family.axes.shape) for family in tables) > MOST_ENTRIES:
        raise TooLargeError(f"Together the tables have more than the limit of {MOST_ENTRIES:,} entries")
    nodes = [_node(declaration, defined.get(declaration.name)) for declaration in declared]
    return Contents(nodes, _provenance(declared, nodes))


def _provenance(declared: Sequence[Declaration], nodes: Sequence[AnyNode]) -> Provenance:
    """An edge that has since been removed or reversed in another tool is no longer unsettled."""
    unsettled, hidden = [], []
    for declaration, node in zip(declared, nodes, strict=True):
        parents = from_words(declaration.properties.get(UNSETTLED, ""))
        unsettled += [(parent, node.name) for parent in parents if parent in node.parents]
        if HIDDEN in declaration.properties:
            hidden.append(node.name)
    return Provenance(unsettled, hidden)


def _node(declared: Declaration, defined: tuple[Definition, Family] | None) -> AnyNode:
    if declared.kind == "decision":
        return Decision(declared.name, declared.states, defined[0].parents if defined else ())
    if defined is None:
        raise FormatError(f"{declared.name} has no table", line=declared.line)
    definition, family = defined
    if declared.kind == "utility":
        return Utility(declared.name, definition.build(family), definition.parents)
    properties, states = declared.properties, declared.states
    if CUTS not in properties:
        return Node(declared.name, states, definition.build(family), definition.parents)
    states, cuts = restored_labels(states, properties), numbers(properties[CUTS], declared.line)
    typical = numbers(properties[TYPICAL], declared.line) if TYPICAL in properties else None
    return Node(declared.name, states, definition.build(family), definition.parents, cuts, typical=typical)


def _states_by_name(declared: Sequence[Declaration]) -> dict[str, Labels | None]:
    by_name: dict[str, Labels | None] = {}
    for name, states, line, kind, _ in declared:
        if _UNDECODED.search("".join([name, *states])):
            raise FormatError(NOT_UTF8, line=line)
        if name in by_name:
            raise FormatError(f"{name} is declared twice", line=line)
        if not states and kind != "utility":
            raise FormatError(f"{name} has no states", line=line)
        by_name[name] = None if kind == "utility" else Labels(states, f"a state of {name}")
    return by_name


def _family(definition: Definition, states: dict[str, Labels | None]) -> Family:
    name, parents, line, _ = definition
    for member in (*parents, name):
        if member not in states:
            raise FormatError(f"{member!r} is not a declared variable", line=line)
    parent_states = [axis for axis in map(states.get, parents) if axis is not None]
    if len(parent_states) < len(parents):
        raise FormatError(f"{name} has a utility among its parents", line=line)
    return Family(Axes(name, parents, parent_states, states[name]), line)


def not_modelled(what: str, line: int) -> FormatError:
    return FormatError(
        f"{what}; from other tools' files, bayeswork reads only static networks of discrete variables", line=line
    )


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
        raise FormatError(
            f"{family.axes.name} has {values.size} numbers, but needs {math.prod(shape)}", line=family.line
        )
    return values.reshape(shape)


def row_by_row(text: str, family: Family) -> np.ndarray:
    """A table listed with the variable's own state changing fastest."""
    return shaped(text, family.axes.shape, family)


def state_by_state(text: str, family: Family) -> np.ndarray:
    """A table listed with the variable's own state changing slowest."""
    if family.axes.states is None:
        return row_by_row(text, family)
    *parent_sizes, size = family.axes.shape
    return np.moveaxis(shaped(text, (size, *parent_sizes), family), 0, -1)


def named_rows(rows: Sequence[NamedRow], default: str | None, family: Family) -> np.ndarray:
    """A table whose rows name their parents' states, with `default` for those left out."""
    axes = family.axes
    size = math.prod(axes.shape[len(axes.parents) :])
    for given, text, line in rows:
        if len(given) != len(axes.parents) or len(text.split()) != size:
            needs = f"{len(axes.parents)} states of parents and {size} probabilities"
            raise FormatError(f"each row of {axes.name} needs {needs}", line=line)
    positions = np.zeros(len(rows), dtype=int)
    for axis, states in zip(axes.parent_states, zip(*(row.given for row in rows), strict=True), strict=False):
        positions = positions * len(axis.labels) + codes(axis, states, lambda number: rows[number].line)
    which = np.full(math.prod(axes.parent_sizes), -1)
    which[positions] = np.arange(len(rows))
    if np.count_nonzero(which >= 0) < len(rows):
        repeated = rows[np.flatnonzero(positions == np.bincount(positions).argmax())[1]]
        raise FormatError(f"{axes.name} has two rows for ({listed(repeated.given)})", line=repeated.line)
    default_row = None if default is None else shaped(default, [size], family)
    try:
        return with_default(_probabilities(rows).reshape(-1, size), which, default_row, axes)
    except ModelError as error:
        raise FormatError(f"{axes.name} has missing rows. {error}", line=family.line) from None


def _probabilities(rows: Sequence[NamedRow]) -> np.ndarray:
    try:
        return numbers(" ".join([row.probabilities for row in rows]), 0)
    except FormatError:
        for row in rows:  # again, slowly, to name the line
            numbers(row.probabilities, row.line)
        raise


def codes(axis: Labels, states: Sequence[str], line_of: Callable[[int], int]) -> np.ndarray:
    """Each state's position on the axis. `line_of` gives the line of the nth state, for an error."""
    found = list(map(axis.find, states))
    if None in found:
        number = found.index(None)
        raise FormatError(str(axis.unknown(states[number])), line=line_of(number))
    return np.array(found)
