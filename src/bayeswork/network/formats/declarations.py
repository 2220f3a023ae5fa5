"""What other tools' formats have no place for, kept in a node's properties: its bins and its provenance.

From the variables and tables that another tool's file declares, to Nodes.

A network as other tools' formats need it: names as text, and every table in floats.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from bayeswork.core.errors import FormatError, ModelError, TooLargeError
from bayeswork.core.files import NOT_UTF8
from bayeswork.core.labels import Labels, listed
from bayeswork.network.cpts import MOST_ENTRIES, Axes, with_default
from bayeswork.network.model import Model, Provenance
from bayeswork.network.nodes import AnyNode, Decision, Node, Utility, Variable

CUTS, TYPICAL, LABELS = "bayeswork_cuts", "bayeswork_typical", "bayeswork_labels"
UNSETTLED, HIDDEN = "bayeswork_unsettled", "bayeswork_hidden"


def identifiers(labels: Sequence[str]) -> list[str]:
    """Each bin's label in ASCII letters, digits and underscores, made distinct by the bin's number."""
    return [
        re.sub("[^A-Za-z0-9]+", "_", f"bin{n} {label.replace('-', ' minus ')}") for n, label in enumerate(labels, 1)
    ]


def as_words(labels: Iterable[object]) -> str:
    """Labels of any text as one list that needs no escape in any format."""
    return " ".join(quote(str(label)) for label in labels)


def from_words(text: str) -> list[str]:
    return list(map(unquote, text.split()))


def bin_properties(node: Variable) -> dict[str, str]:
    if node.cuts is None:
        return {}
    properties = {CUTS: " ".join(map(repr, node.cuts)), LABELS: as_words(node.states)}
    if node.typical is not None:
        properties[TYPICAL] = " ".join(map(repr, node.typical))
    return properties


def restored_labels(states: list[str], properties: Mapping[str, str]) -> list[str]:
    """The labels that the states stand for, unless someone has renamed them since."""
    labels = from_words(properties.get(LABELS, ""))
    return labels if identifiers(labels) == states else states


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


CONTROL = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff"
# Readers disagree about escapes, so text that would need one is not written between quotes.
QUOTABLE = re.compile(rf'(?:[^"\\{CONTROL}]|\\(?!\\|$))+')


class Export(NamedTuple):
    """A node of the `kind` "chance", "decision" or "utility". A utility's rows have one number each."""

    name: str
    kind: str
    states: list[str]
    parents: list[str]
    properties: dict[str, str]
    table: np.ndarray

    def rows(self, separator: str = " ") -> Iterator[str]:
        """Each row's numbers, in as many digits as read back the same."""
        return (separator.join(map(repr, row.tolist())) for row in self.table.reshape(-1, len(self.states) or 1))


class Dialect(NamedTuple):
    """What a format can hold."""

    title: str
    names: re.Pattern[str]
    states: re.Pattern[str]
    has_decisions: bool = False

    def refusal(self, what: str) -> FormatError:
        return FormatError(f"{self.title} cannot hold {what}; save the network as TOML (.toml), which can")


def exports(model: Model, dialect: Dialect) -> list[Export]:
    """Each variable and then each utility, or an error if one does not fit the format."""
    found = [_variable(model, variable, dialect) for variable in range(len(model.nodes))]
    for parent, child in model.provenance.unsettled:
        properties = found[model.variables.position(child)].properties
        properties[UNSETTLED] = as_words([*from_words(properties.get(UNSETTLED, "")), parent])
    for variable in model.positions(model.provenance.hidden):
        found[variable].properties[HIDDEN] = "true"
    for node, parents, values in model.utilities:
        found.append(Export(str(node.name), "utility", [], [found[parent].name for parent in parents], {}, values))
    for export in found:
        if export.kind != "chance" and not dialect.has_decisions:
            raise dialect.refusal(f"the {export.kind} {export.name}")
        if not dialect.names.fullmatch(export.name):
            raise dialect.refusal(f"the variable name {export.name!r}")
    return found


def _variable(model: Model, variable: int, dialect: Dialect) -> Export:
    node = model.nodes[variable]
    states = [str(state) for state in node.states]
    if node.cuts is not None:
        states = identifiers(states)
    if unfit := [state for state in states if not dialect.states.fullmatch(state)]:
        raise dialect.refusal(f"the state {unfit[0]!r} of {node.name}")
    if len(set(states)) < len(states):
        raise dialect.refusal(f"states of {node.name} that differ only in type, as 1 and '1' do")
    if variable not in model.entries:
        raise dialect.refusal(f"{node.name}, which has no table")
    kind = "decision" if variable in model.sees else "chance"
    parents = [str(model.variables.match(parent)) for parent in node.parents]
    return Export(str(node.name), kind, states, parents, bin_properties(node), _table(model.entries[variable]))


def _table(entries: np.ndarray) -> np.ndarray:
    """Other tools do not all rescale rows. Those that sum to 1 stay as typed, so that 0.1 is written 0.1."""
    table = entries.astype(float)
    sums = table.sum(axis=-1, keepdims=True)
    return np.divide(table, sums, out=table, where=np.abs(sums - 1) > 1e-15)
