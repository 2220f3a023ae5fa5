"""A network over time in TOML: [nodes.Rain] as in any network, and [start.Rain] for the first step."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from bayeswork.io.network_toml import FORMAT, read_nodes
from bayeswork.io.toml import checked
from bayeswork.io.toml_writing import node_lines
from bayeswork.model.nodes import Node
from bayeswork.model.slices import Slices, chance_nodes


class _TemporalKeys(msgspec.Struct):
    kind: str
    format: int = FORMAT
    first: int = 1
    nodes: dict[str, Any] = {}
    start: dict[str, Any] = {}


def read_temporal(document: dict[str, Any]) -> tuple[Iterable[Node], Iterable[Node], int]:
    """The nodes, the start and the first step's number."""
    keys = checked(document, _TemporalKeys, "a temporal network")
    return chance_nodes(read_nodes(keys.nodes), "nodes"), chance_nodes(read_nodes(keys.start), "start"), keys.first


def temporal_lines(slices: Slices) -> Iterator[str]:
    yield f"format = {FORMAT}"
    yield 'kind = "temporal"'
    yield f"first = {slices.first}"
    for node in slices.nodes:
        yield from node_lines(slices.later, node)
    for node in slices.start:
        yield from node_lines(slices.opening, node, "start")
