"""A Gaussian network as TOML.

pgmpy's linear Gaussian networks: converted, conditioned and fitted.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from bayeswork.core.errors import FormatError, ModelError
from bayeswork.core.files import validate_toml_table
from bayeswork.core.labels import Name
from bayeswork.core.pgmpy_api import LinearGaussianBayesianNetwork, LinearGaussianCPD
from bayeswork.gaussian.model import GaussianModel, GaussianNode
from bayeswork.network.formats.toml import (
    FORMAT,
    format_header,
    format_provenance,
    format_toml_value,
    read_node_name,
    read_provenance,
)
from bayeswork.network.model import Provenance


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
    keys = validate_toml_table(document, _GaussianKeys, "a Gaussian network's file")
    if not keys.nodes:
        raise FormatError("the file declares no variables")
    sections = {
        key: validate_toml_table(section, _GaussianNodeKeys, f"node {key}") for key, section in keys.nodes.items()
    }
    names = {key: read_node_name(key, section.name) for key, section in sections.items()}
    nodes = []
    for key, section in sections.items():
        parents = {names.get(parent, parent): slope for parent, slope in section.parents.items()}
        nodes.append(GaussianNode(names[key], section.intercept, section.sd, parents))
    return nodes, read_provenance(keys.provenance)


def gaussian_lines(model: GaussianModel) -> Iterator[str]:
    yield f"format = {FORMAT}"
    yield 'kind = "gaussian"'
    for node in model.nodes:
        yield from format_header("nodes", node.name)
        yield f"intercept = {format_toml_value(node.intercept)}"
        yield f"sd = {format_toml_value(node.sd)}"
        if node.parents:
            yield f"parents = {format_toml_value(node.parents)}"
    yield from format_provenance(model.graph.provenance)


def gaussian_to_pgmpy(nodes: Iterable[GaussianNode]) -> LinearGaussianBayesianNetwork:
    model = GaussianModel(nodes)
    network = LinearGaussianBayesianNetwork()
    network.add_nodes_from(model.graph.names)
    for variable in model.graph.order:
        node, parents = model.nodes[variable], [model.graph.names[p] for p in model.graph.parents[variable]]
        network.add_edges_from([(parent, node.name) for parent in parents])
        # Appended directly: add_cpds searches the list for each, which is quadratic.
        network.cpds.append(LinearGaussianCPD(node.name, [node.intercept, *node.parents.values()], node.sd, parents))
    return network


def gaussian_from_pgmpy(network: LinearGaussianBayesianNetwork) -> list[GaussianNode]:
    if not isinstance(network, LinearGaussianBayesianNetwork):
        raise ModelError(f"Expected a pgmpy LinearGaussianBayesianNetwork, not a {type(network).__name__}")
    cpds, nodes = {cpd.variable: cpd for cpd in network.cpds}, []
    for name in network.nodes:
        cpd, parents = cpds.get(name), list(network.predecessors(name))
        if cpd is None or set(cpd.evidence) != set(parents) or len(cpd.beta) != len(parents) + 1:
            raise ModelError(f"{name} needs a LinearGaussianCPD over its parents in the graph, {parents}")
        nodes.append(GaussianNode(name, cpd.beta[0], cpd.std, dict(zip(cpd.evidence, cpd.beta[1:], strict=True))))
    return nodes


def fitted(values: np.ndarray, parents: Sequence[Sequence[int]]) -> list[GaussianNode]:
    """A node for each column of complete rows, named by its position: least squares, with the unbiased sd."""
    network = LinearGaussianBayesianNetwork()
    network.add_nodes_from(range(len(parents)))
    network.add_edges_from([(parent, child) for child, own in enumerate(parents) for parent in own])
    with warnings.catch_warnings(action="ignore"):
        return gaussian_from_pgmpy(network.fit(pd.DataFrame(values)))
