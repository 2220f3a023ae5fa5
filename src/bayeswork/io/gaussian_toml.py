"""A Gaussian network as TOML."""

from collections.abc import Iterator
from typing import Any

import msgspec

from bayeswork.io.network_toml import FORMAT, node_name, read_provenance
from bayeswork.io.toml import checked
from bayeswork.io.toml_writing import header_lines, provenance_lines, toml_value
from bayeswork.model.errors import FormatError
from bayeswork.model.gaussian import GaussianModel, GaussianNode
from bayeswork.model.labels import Name
from bayeswork.model.provenance import Provenance


class _GaussianKeys(msgspec.Struct):
    kind: str
    format: int = FORMAT
    nodes: dict[str, Any] = {}
    provenance: dict[str, Any] = {}


class _GaussianNodeKeys(msgspec.Struct):
    sd: Any
    intercept: Any = 0
    parents: dict[str, Any] = {}
    name: Name | None = None


def read_gaussian(document: dict[str, Any]) -> tuple[list[GaussianNode], Provenance]:
    keys = checked(document, _GaussianKeys, "a Gaussian network's file")
    if not keys.nodes:
        raise FormatError("the file declares no variables")
    sections = {key: checked(section, _GaussianNodeKeys, f"node {key}") for key, section in keys.nodes.items()}
    names = {key: node_name(key, section.name) for key, section in sections.items()}
    nodes = []
    for key, section in sections.items():
        parents = {names.get(parent, parent): slope for parent, slope in section.parents.items()}
        nodes.append(GaussianNode(names[key], section.intercept, section.sd, parents))
    return nodes, read_provenance(keys.provenance)


def gaussian_lines(model: GaussianModel) -> Iterator[str]:
    yield f"format = {FORMAT}"
    yield 'kind = "gaussian"'
    for node in model.nodes:
        yield from header_lines("nodes", node.name)
        yield f"intercept = {toml_value(node.intercept)}"
        yield f"sd = {toml_value(node.sd)}"
        if node.parents:
            yield f"parents = {toml_value(node.parents)}"
    yield from provenance_lines(model.graph.provenance)
