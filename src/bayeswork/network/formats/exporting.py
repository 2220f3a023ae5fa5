"""Preparing a network for other tools' formats, with labels as strings and every table in full, as floats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayeswork.core.errors import FormatError
from bayeswork.network.formats.properties import Properties, encode_properties, make_bin_identifiers
from bayeswork.network.model import Model

CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff"
# Text that needs no escapes between quotes. Other tools disagree about escapes, so none are written.
QUOTABLE = re.compile(rf'(?:[^"\\{CONTROL_CHARACTERS}]|\\(?!\\|$))+')


class ExportedNode(NamedTuple):
    """A node with string labels and a float table. `kind` is "chance", "decision" or "utility"."""

    name: str
    kind: str
    states: list[str]
    parents: list[str]
    properties: Properties
    table: np.ndarray

    def format_rows(self, separator: str = " ") -> Iterator[str]:
        """Return each row as text, with enough digits to round-trip. A utility's row is one number."""
        return (separator.join(map(repr, row.tolist())) for row in self.table.reshape(-1, len(self.states) or 1))


class Dialect(NamedTuple):
    """The limits of a format: patterns for valid names and states, and whether it has decisions and utilities."""

    title: str
    names: re.Pattern[str]
    states: re.Pattern[str]
    has_decisions: bool = False

    def make_error(self, what: str) -> FormatError:
        return FormatError(f"{self.title} cannot hold {what}; save the network as TOML (.toml), which can")


def export_nodes(model: Model, dialect: Dialect) -> list[ExportedNode]:
    """Return the variables and then the utilities, or raise FormatError if the format cannot represent one."""
    for name in model.plates:
        raise dialect.make_error(f"the plate {name}, whose copies share one CPT")
    nodes = [_export_variable(model, v, properties, dialect) for v, properties in enumerate(encode_properties(model))]
    for node, parents, values in model.utilities:
        parent_names = [nodes[parent].name for parent in parents]
        nodes.append(ExportedNode(str(node.name), "utility", [], parent_names, {}, values))
    for exported in nodes:
        if exported.kind != "chance" and not dialect.has_decisions:
            raise dialect.make_error(f"the {exported.kind} {exported.name}")
        if not dialect.names.fullmatch(exported.name):
            raise dialect.make_error(f"the variable name {exported.name!r}")
    return nodes


def _export_variable(model: Model, variable: int, properties: Properties, dialect: Dialect) -> ExportedNode:
    node = model.nodes[variable]
    states = [str(state) for state in node.states]
    if node.cuts is not None:
        states = make_bin_identifiers(states)
    if invalid := [state for state in states if not dialect.states.fullmatch(state)]:
        raise dialect.make_error(f"the state {invalid[0]!r} of {node.name}")
    if len(set(states)) < len(states):
        raise dialect.make_error(f"states of {node.name} that differ only in type, as 1 and '1' do")
    if node.table is None and variable not in model.sees:
        raise dialect.make_error(f"{node.name}, which has no CPT")
    kind = "decision" if variable in model.sees else "chance"
    parents = [str(model.variables.match(parent)) for parent in node.parents]
    # Not every tool rescales rows. One that is off only by rounding error is left alone, so that 0.1 stays 0.1.
    cpt = rescale_rows(model.expand_given_cpt(variable).astype(float), tolerance=1e-15)
    return ExportedNode(str(node.name), kind, states, parents, properties, cpt)


def rescale_rows(cpt: np.ndarray, tolerance: float = 0) -> np.ndarray:
    """Divide each row by its sum, unless that is within `tolerance` of 1 or is not positive."""
    with np.errstate(all="ignore"):  # an invalid row is left for the model to report
        sums = cpt.sum(axis=-1, keepdims=True)
        return cpt / np.where((sums > 0) & (np.abs(sums - 1) > tolerance), sums, 1)
