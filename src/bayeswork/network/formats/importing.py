"""Building nodes from the variables and tables in another tool's file.

Each format's reader produces a `Declaration` of each node's states and a `Definition` of its parents and table, in
any order. This module checks them against each other.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayeswork.core.errors import FormatError, TooLargeError
from bayeswork.core.files import NOT_UTF8
from bayeswork.core.labels import Labels
from bayeswork.network.cpts import MAX_TABLE_ENTRIES, Axes
from bayeswork.network.formats.parsing import parse_numbers
from bayeswork.network.formats.properties import read_provenance, restore_node
from bayeswork.network.model import Provenance
from bayeswork.network.nodes import AnyNode, Decision, Node, Utility

_UNDECODED = re.compile("[\udc80-\udcff]")  # what "surrogateescape" makes of bytes that are not UTF-8


class Declaration(NamedTuple):
    """A node as a file declares it. `kind` is "chance", "decision" or "utility"."""

    name: str
    states: list[str]
    line: int
    kind: str = "chance"
    properties: Mapping[str, str] = {}


class Family(NamedTuple):
    """The axes of a node's table, with the line of its definition for error messages."""

    axes: Axes
    line: int


class Definition(NamedTuple):
    """A node's parents and table. `build` parses the table later, once all states are known and sizes checked."""

    name: str
    parents: list[str]
    line: int
    build: Callable[[Family], np.ndarray]


class NetworkContents(NamedTuple):
    """The nodes and provenance read from a file, not yet validated as a network."""

    nodes: list[AnyNode]
    provenance: Provenance


def build_nodes(declarations: Sequence[Declaration], definitions: Sequence[Definition]) -> NetworkContents:
    """Match declarations with their definitions, and return the nodes in the file's order."""
    if not declarations and not definitions:
        raise FormatError("the file declares no variables")
    states = _collect_states(declarations)
    decisions = {node.name for node in declarations if node.kind == "decision"}
    defined: dict[str, tuple[Definition, Family]] = {}
    for definition in definitions:
        if definition.name in decisions:  # it has no table, so its parents may be stated again
            definition = definition._replace(parents=list(dict.fromkeys(definition.parents)))
            if definition.name in defined and set(definition.parents) != set(defined[definition.name][0].parents):
                raise FormatError(f"{definition.name} has two different lists of parents", line=definition.line)
        elif definition.name in defined:
            raise FormatError(f"{definition.name} has two tables", line=definition.line)
        defined[definition.name] = definition, _resolve_family(definition, states)
    families = [defined[node.name][1] for node in declarations if node.kind != "decision" and node.name in defined]
    for family in families:
        family.axes.check_size()
    if sum(math.prod(family.axes.shape) for family in families) > MAX_TABLE_ENTRIES:
        raise TooLargeError(f"Together the CPTs have more than the limit of {MAX_TABLE_ENTRIES:,} entries")
    nodes = [_build_node(declaration, defined.get(declaration.name)) for declaration in declarations]
    properties, lines = [node.properties for node in declarations], [node.line for node in declarations]
    return NetworkContents(nodes, read_provenance(nodes, properties, lines))


def _collect_states(declarations: Sequence[Declaration]) -> dict[str, Labels | None]:
    """Check the declarations and return the states of each node by name, with None for a utility."""
    by_name: dict[str, Labels | None] = {}
    for name, states, line, kind, _ in declarations:
        if _UNDECODED.search("".join([name, *states])):
            raise FormatError(NOT_UTF8, line=line)
        if name in by_name:
            raise FormatError(f"{name} is declared twice", line=line)
        if not states and kind != "utility":
            raise FormatError(f"{name} has no states", line=line)
        by_name[name] = None if kind == "utility" else Labels(states, f"a state of {name}")
    return by_name


def _resolve_family(definition: Definition, states: dict[str, Labels | None]) -> Family:
    name, parents, line, _ = definition
    for member in (*parents, name):
        if member not in states:
            raise FormatError(f"{member!r} is not a declared variable", line=line)
    parent_states = [axis for axis in map(states.get, parents) if axis is not None]
    if len(parent_states) < len(parents):
        raise FormatError(f"{name} has a utility among its parents", line=line)
    return Family(Axes(name, parents, parent_states, states[name]), line)


def _build_node(declaration: Declaration, defined: tuple[Definition, Family] | None) -> AnyNode:
    if declaration.kind == "decision":
        return Decision(declaration.name, declaration.states, defined[0].parents if defined else ())
    if defined is None:
        raise FormatError(f"{declaration.name} has no table", line=declaration.line)
    definition, family = defined
    if declaration.kind == "utility":
        return Utility(declaration.name, definition.build(family), definition.parents)
    node = Node(declaration.name, declaration.states, definition.build(family), definition.parents)
    return restore_node(node, declaration.properties, declaration.line)


def parse_row_major(text: str, family: Family) -> np.ndarray:
    """Parse a table in which the node's state varies fastest."""
    return parse_array(text, family.axes.shape, family)


def parse_array(text: str, shape: Sequence[int], family: Family) -> np.ndarray:
    values = parse_numbers(text, family.line)
    if values.size != (needed := math.prod(shape)):
        raise FormatError(f"{family.axes.name} has {values.size} numbers, but needs {needed}", line=family.line)
    return values.reshape(shape)


def encode_states(axis: Labels, states: Sequence[str], get_line: Callable[[int], int]) -> np.ndarray:
    """Return the index of each state on the axis. `get_line(n)` gives the line of the nth state, for errors."""
    codes = list(map(axis.find, states))
    if None in codes:
        index = codes.index(None)
        raise FormatError(str(axis.make_unknown_error(states[index])), line=get_line(index))
    return np.array(codes)


def unsupported_error(what: str, line: int) -> FormatError:
    return FormatError(
        f"{what}; from other tools' files, bayeswork reads only static networks of discrete variables", line=line
    )
