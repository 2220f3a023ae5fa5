"""A network's nodes with some of them replaced."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayeswork.model.errors import ModelError
from bayeswork.model.labels import Labels, Names
from bayeswork.model.model import Model
from bayeswork.model.nodes import AnyNode, Decision, Node, Utility


def replaced(model: Model, new: Sequence[AnyNode]) -> list[AnyNode]:
    """The model's nodes, with each new one in the place of its namesake or else at the end."""
    names = Names([node.name for node in model.all_nodes], "a node")
    in_place: dict[int, AnyNode] = {}
    added = []
    for node in new:
        if not isinstance(node, AnyNode):
            raise ModelError(f"replace takes Nodes, Decisions and Utilities, one to an argument, not {node!r}")
        position = names.find(node.name)
        if position in in_place:
            raise ModelError(f"2 nodes are named {node.name}")
        if position is None:
            added.append(node)
        else:
            in_place[position] = _with_bins(node, model.all_nodes[position])
    nodes = list(model.all_nodes)
    for position, node in enumerate(nodes):
        for axis, parent in enumerate(map(names.position, node.parents)):
            if parent in in_place and position not in in_place:
                nodes[position] = _realigned(nodes[position], axis, model.all_nodes[parent], in_place[parent])
    return [in_place.get(position, node) for position, node in enumerate(nodes)] + added


def _with_bins(new: AnyNode, old: AnyNode) -> AnyNode:
    """A node with the same states as a binned one, and no cuts of its own, stands for the same bins."""
    if isinstance(new, Node) and isinstance(old, Node) and old.cuts and new.cuts is None and new.states == old.states:
        return new.changed(cuts=old.cuts, typical=old.typical)
    return new


def _realigned(child: AnyNode, axis: int, old: AnyNode, new: AnyNode) -> AnyNode:
    """The child with its arrays, which know states by position alone, following its parent's new states."""
    if isinstance(child, Decision) or isinstance(old, Utility) or isinstance(new, Utility) or old.states == new.states:
        return child
    fields: dict[str, Any] = {"table": child.table}
    if isinstance(child, Node):
        fields["counts"] = child.counts
    codes = list(map(Labels(old.states, "a state").find, new.states))
    for field, value in fields.items():
        if isinstance(value, np.ndarray):
            if None in codes:
                state = new.states[codes.index(None)]
                raise ModelError(f"{child.name} has no rows for {new.name}={state}; replace {child.name} too")
            fields[field] = value.take(np.array(codes), axis=axis)
    return child.changed(**fields)
