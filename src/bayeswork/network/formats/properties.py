"""Bins, counts and provenance as the free-form properties of nodes, since BIF, NET and XDSL have no fields for them.

A value is a list of percent-encoded words, which needs no escaping in any format. Another tool may edit the network
and keep the properties, so whatever no longer fits its node is ignored.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

import numpy as np

from bayeswork.core.errors import FormatError
from bayeswork.network.formats.parsing import parse_numbers
from bayeswork.network.model import VARIABLE_FLAGS, EdgeStrength, Model, Provenance
from bayeswork.network.nodes import AnyNode, Node

Properties: TypeAlias = Mapping[str, str]

_PREFIX = "bayeswork_"


def make_bin_identifiers(labels: Sequence[str]) -> list[str]:
    """Return an identifier for each bin's label: ASCII letters, digits and underscores, numbered to be unique."""
    return [
        re.sub("[^A-Za-z0-9]+", "_", f"bin{n} {label.replace('-', ' minus ')}") for n, label in enumerate(labels, 1)
    ]


def encode_properties(model: Model) -> list[Properties]:
    """Return the properties of each variable."""
    values: list[dict[str, Any]] = [{} for _ in model.nodes]
    for node, parents, by_key in zip(model.nodes, model.parents, values, strict=True):
        if node.cuts is not None:
            by_key |= {"cuts": node.cuts, "labels": node.states, "typical": node.typical}
        if node.counts is not None or node.learnt:
            by_key |= {"counts": node.counts, "pseudo_counts": node.pseudo_counts, "learnt": node.learnt or None}
            by_key["axes"] = model.get_names(parents) or None
    provenance, position = model.provenance, model.variables.position
    for parent, child in provenance.unsettled:
        values[position(child)].setdefault("unsettled", []).append(parent)
    for parent, child, strength, direction in provenance.strengths:
        values[position(child)].setdefault("strengths", []).extend([parent, strength, direction])
    for flag in VARIABLE_FLAGS:
        for name in getattr(provenance, flag):
            values[position(name)][flag] = True
    for by_key in values:  # on each, so that it outlives the deletion of any in another tool
        by_key["noncausal"] = provenance.noncausal or None
    return [{_PREFIX + key: _encode(value) for key, value in by_key.items() if value is not None} for by_key in values]


def _encode(value: object) -> str:
    if value is True:
        return "true"
    if isinstance(value, np.ndarray | float):
        return " ".join(map(repr, np.ravel(value).tolist()))
    assert isinstance(value, Iterable)
    return " ".join(repr(word) if isinstance(word, float) else quote(str(word)) for word in value)


def _decode(properties: Properties, key: str) -> list[str]:
    return list(map(unquote, properties.get(_PREFIX + key, "").split()))


def _decode_numbers(properties: Properties, key: str, line: int) -> np.ndarray | None:
    return parse_numbers(properties[_PREFIX + key], line) if _PREFIX + key in properties else None


def restore_node(node: Node, properties: Properties, line: int) -> Node:
    """Return the node, whose table is an array, with the bins and counts that its properties give."""
    fields = _read_counts(node, properties, line)
    if (cuts := _decode_numbers(properties, "cuts", line)) is not None:
        fields |= {"cuts": cuts, "typical": _decode_numbers(properties, "typical", line)}
        if make_bin_identifiers(labels := _decode(properties, "labels")) == list(node.states):
            fields["states"] = labels
    return node.changed(**fields) if fields else node


def _read_counts(node: Node, properties: Properties, line: int) -> dict[str, Any]:
    """Return the node's counts, pseudo-counts and `learnt`, unless its table has other rows than when it was saved."""
    counts, pseudo_counts = (_decode_numbers(properties, key, line) for key in ("counts", "pseudo_counts"))
    saved_parents, is_learnt = _decode(properties, "axes"), _PREFIX + "learnt" in properties
    if (counts is None and not is_learnt) or sorted(saved_parents) != sorted(node.parents):
        return {}
    if counts is None:
        return {"learnt": True}
    *parent_sizes, size = node.table.shape
    n_rows = math.prod(parent_sizes)
    if counts.size != n_rows or (pseudo_counts is not None and pseudo_counts.size not in (1, n_rows * size)):
        return {}
    order = [saved_parents.index(str(parent)) for parent in node.parents]
    saved_sizes = [parent_sizes[axis] for axis in np.argsort(order)]
    fields = {"counts": counts.reshape(saved_sizes).transpose(order), "learnt": is_learnt}
    if pseudo_counts is None:
        return fields
    if pseudo_counts.size == 1:
        return fields | {"pseudo_counts": pseudo_counts.item()}
    return fields | {"pseudo_counts": pseudo_counts.reshape(*saved_sizes, size).transpose(*order, len(order))}


def read_provenance(nodes: Sequence[AnyNode], properties: Sequence[Properties], lines: Sequence[int]) -> Provenance:
    """Return the provenance in the nodes' properties, less any edge or variable that has since been removed."""
    unsettled, strengths = [], []
    flags: dict[str, Any] = {flag: [] for flag in VARIABLE_FLAGS}
    for node, by_key, line in zip(nodes, properties, lines, strict=True):
        unsettled += [(parent, node.name) for parent in _decode(by_key, "unsettled")]
        if len(words := _decode(by_key, "strengths")) % 3:
            raise FormatError(f"the edge strengths of {node.name} need a parent and two numbers each", line=line)
        for parent, *shares in zip(words[::3], words[1::3], words[2::3], strict=True):
            strengths.append(EdgeStrength(parent, node.name, *(parse_numbers(share, line).sum() for share in shares)))
        for flag in VARIABLE_FLAGS:
            flags[flag] += [node.name] if _PREFIX + flag in by_key else []
    noncausal = any(_PREFIX + "noncausal" in by_key for by_key in properties)
    provenance = Provenance(unsettled, strengths=strengths, noncausal=noncausal, **flags)
    return provenance.restrict_to(nodes) if unsettled or strengths else provenance
