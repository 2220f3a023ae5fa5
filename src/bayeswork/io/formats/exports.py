"""A network as other tools' formats need it: names as text, and every table in floats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayeswork.io.formats.properties import HIDDEN, UNSETTLED, as_words, bin_properties, from_words, identifiers
from bayeswork.model.errors import FormatError
from bayeswork.model.model import Model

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
