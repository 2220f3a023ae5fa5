"""Plates: unrolling a node with `repeats` into numbered copies that share its CPT.

If a parent and its child are both repeated, copy i is the parent of copy i. A node that is named like a copy, such as
`Roll[2]`, takes that copy's place, which is how an intervention on one copy is kept.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

from bayeswork.core.errors import ModelError
from bayeswork.core.labels import Name, Names
from bayeswork.network.nodes import AnyNode, Node, Utility, rename_parents

UNTYING_ADVICE = "To give each copy its own CPT, start from Network.from_pgmpy(net.to_pgmpy())"
LEARNING_ADVICE = "which `learn` cannot fit. Use a Network's `update`, or learn the node first and then repeat it"


class Repeatable(Protocol):
    """A node of any kind of network."""

    @property
    def name(self) -> Name: ...

    @property
    def repeats(self) -> int | None: ...


def list_copy_names(node: Repeatable) -> list[Name]:
    """Return the names of the variables that a node stands for. Without `repeats`, that is its own name."""
    return [f"{node.name}[{number}]" for number in range(1, node.repeats + 1)] if node.repeats else [node.name]


def find_plates(nodes: Sequence[AnyNode]) -> list[Node]:
    return [node for node in nodes if isinstance(node, Node) and node.repeats]


def unroll_plates(nodes: Sequence[AnyNode]) -> tuple[list[AnyNode], dict[Name, Name]]:
    """Return the nodes with copies in the place of each plate, and the plate of each copy that shares its CPT."""
    if not (plates := find_plates(nodes)):
        return list(nodes), {}
    names, copy_names = Names([node.name for node in nodes], "a node"), list(map(list_copy_names, nodes))
    by_name = {node.name: node for node in nodes}
    replaced = {name for plate in plates for name in list_copy_names(plate) if name in by_name}
    unrolled, plate_of = [], {}
    for node, own_names in zip(nodes, copy_names, strict=True):
        repeated = {p: at for p in node.parents if (at := names.find(p)) is not None and nodes[at].repeats}
        for position in repeated.values():
            _check_same_plate(node, nodes[position])
        if not (isinstance(node, Node) and node.repeats):
            unrolled += [] if node.name in replaced else [node]
            continue
        for index, name in enumerate(own_names):
            if name in replaced:
                unrolled.append(_check_replacement(by_name[name], node))
            else:
                unrolled.append(_copy_node(node, name, {p: copy_names[at][index] for p, at in repeated.items()}))
                plate_of[name] = node.name
    return unrolled, plate_of


def _check_same_plate(child: AnyNode, parent: AnyNode) -> None:
    if child.repeats != parent.repeats:
        raise ModelError(
            f"{parent.name} is repeated, so its child {child.name} needs repeats={parent.repeats} too, which pairs "
            f"their copies. Otherwise name the copies that are its parents, such as {parent.name}[1]"
        )


def _check_replacement(node: AnyNode, plate: Node) -> AnyNode:
    if isinstance(node, Utility) or node.repeats or node.states != plate.states:
        raise ModelError(f"{node.name} takes the place of a copy of {plate.name}: give it those states, and no repeats")
    return node


def _copy_node(plate: Node, name: Name, new_names: Mapping[Name, Name]) -> Node:
    """Return one copy, with its repeated parents renamed. `changed` would duplicate the table."""
    parents = {parent: new_names.get(parent, parent) for parent in plate.parents}
    table = rename_parents(plate.table, parents) if new_names else plate.table
    copy = object.__new__(Node)
    vars(copy).update(vars(plate), name=name, parents=tuple(parents.values()), table=table, repeats=None)
    return copy


def refuse_plates(nodes: Sequence[Repeatable], problem: str) -> None:
    """Raise ModelError if any node is repeated. `problem` says what cannot keep its CPT shared, and the way on."""
    for node in nodes:
        if node.repeats:
            raise ModelError(f"The copies of {node.name} share one CPT, {problem}")
