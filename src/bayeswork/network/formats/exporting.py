"""Preparing a network for other tools' formats, with labels as strings and every table in full, as floats.

Those formats have no fields for bins or provenance, so these are stored in the nodes' free-form properties.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from bayeswork.core.errors import FormatError
from bayeswork.network.model import Model
from bayeswork.network.nodes import Variable

# The keys of our node properties.
CUTS_KEY, TYPICAL_KEY, LABELS_KEY = "bayeswork_cuts", "bayeswork_typical", "bayeswork_labels"
UNSETTLED_KEY, HIDDEN_KEY = "bayeswork_unsettled", "bayeswork_hidden"

CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff"
# Text that needs no escapes between quotes. Other tools disagree about escapes, so none are written.
QUOTABLE = re.compile(rf'(?:[^"\\{CONTROL_CHARACTERS}]|\\(?!\\|$))+')


class ExportedNode(NamedTuple):
    """A node with string labels and a float table. `kind` is "chance", "decision" or "utility"."""

    name: str
    kind: str
    states: list[str]
    parents: list[str]
    properties: dict[str, str]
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
    nodes = [_export_variable(model, variable, dialect) for variable in range(len(model.nodes))]
    for parent, child in model.provenance.unsettled:
        properties = nodes[model.variables.position(child)].properties
        properties[UNSETTLED_KEY] = _encode_labels([*decode_labels(properties.get(UNSETTLED_KEY, "")), parent])
    for variable in model.positions(model.provenance.hidden):
        nodes[variable].properties[HIDDEN_KEY] = "true"
    for node, parents, values in model.utilities:
        parent_names = [nodes[parent].name for parent in parents]
        nodes.append(ExportedNode(str(node.name), "utility", [], parent_names, {}, values))
    for exported in nodes:
        if exported.kind != "chance" and not dialect.has_decisions:
            raise dialect.make_error(f"the {exported.kind} {exported.name}")
        if not dialect.names.fullmatch(exported.name):
            raise dialect.make_error(f"the variable name {exported.name!r}")
    return nodes


def _export_variable(model: Model, variable: int, dialect: Dialect) -> ExportedNode:
    node = model.nodes[variable]
    states = [str(state) for state in node.states]
    if node.cuts is not None:
        states = make_bin_identifiers(states)
    if invalid := [state for state in states if not dialect.states.fullmatch(state)]:
        raise dialect.make_error(f"the state {invalid[0]!r} of {node.name}")
    if len(set(states)) < len(states):
        raise dialect.make_error(f"states of {node.name} that differ only in type, as 1 and '1' do")
    if node.table is None and variable not in model.sees:
        raise dialect.make_error(f"{node.name}, which has no table")
    kind = "decision" if variable in model.sees else "chance"
    parents = [str(model.variables.match(parent)) for parent in node.parents]
    # Not every tool rescales rows. One that is off only by rounding error is left alone, so that 0.1 stays 0.1.
    cpt = rescale_rows(model.expand_given_cpt(variable).astype(float), tolerance=1e-15)
    return ExportedNode(str(node.name), kind, states, parents, _encode_bins(node), cpt)


def rescale_rows(cpt: np.ndarray, tolerance: float = 0) -> np.ndarray:
    """Divide each row by its sum, unless that is within `tolerance` of 1 or is not positive."""
    with np.errstate(all="ignore"):  # an invalid row is left for the model to report
        sums = cpt.sum(axis=-1, keepdims=True)
        return cpt / np.where((sums > 0) & (np.abs(sums - 1) > tolerance), sums, 1)


def _encode_bins(node: Variable) -> dict[str, str]:
    if node.cuts is None:
        return {}
    properties = {CUTS_KEY: " ".join(map(repr, node.cuts)), LABELS_KEY: _encode_labels(node.states)}
    if node.typical is not None:
        properties[TYPICAL_KEY] = " ".join(map(repr, node.typical))
    return properties


def make_bin_identifiers(labels: Sequence[str]) -> list[str]:
    """Return an identifier for each bin's label: ASCII letters, digits and underscores, numbered to be unique."""
    return [
        re.sub("[^A-Za-z0-9]+", "_", f"bin{n} {label.replace('-', ' minus ')}") for n, label in enumerate(labels, 1)
    ]


def _encode_labels(labels: Iterable[object]) -> str:
    """Join percent-encoded labels with spaces, so that the result needs no escaping in any format."""
    return " ".join(quote(str(label)) for label in labels)


def decode_labels(text: str) -> list[str]:
    return list(map(unquote, text.split()))
