"""A network over time in TOML: [nodes.Rain] as in any network, and [start.Rain] for the first step."""

from collections.abc import Iterator
from typing import Any

import msgspec

from bayeswork.io.network_toml import FORMAT
from bayeswork.io.toml_writing import node_lines
from bayeswork.model.slices import Slices


class TemporalKeys(msgspec.Struct):
    kind: str
    format: int = FORMAT
    first: int = 1
    nodes: dict[str, Any] = {}
    start: dict[str, Any] = {}


def temporal_lines(slices: Slices) -> Iterator[str]:
    yield f"format = {FORMAT}"
    yield 'kind = "temporal"'
    yield f"first = {slices.first}"
    for node in slices.nodes:
        yield from node_lines(slices.later, node)
    for node in slices.start:
        yield from node_lines(slices.opening, node, "start")
