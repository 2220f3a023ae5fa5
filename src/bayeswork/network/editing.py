"""A network's nodes with some of them replaced.

The nodes of a network that has a given joint table.

Questions that the graph answers, and networks derived from another.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.core.codes import make_indicator
from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels, Names, format_list
from bayeswork.core.numbers import ROW_TOLERANCE, as_fraction, as_number
from bayeswork.inference.semirings import normalise_rows
from bayeswork.network.cpts import check_table_size
from bayeswork.network.engine import Engine, find_requisite
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model
from bayeswork.network.nodes import AnyNode, Decision, Node, Utility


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


# A table short enough to have been typed is divided exactly, so that solutions in fractions stay simple.
_MOST_EXACT_ENTRIES = 4096


def nodes_of_joint(table: pd.Series) -> list[Node]:
    """The chain rule in the order of the index, each variable keeping only the parents that it depends on."""
    if not isinstance(table, pd.Series) or None in table.index.names:
        raise ModelError("Give a joint table as a Series whose index has a named level for each variable")
    names = list(table.index.names)
    codes, levels = zip(*(pd.factorize(table.index.get_level_values(n)) for n in range(len(names))), strict=True)
    shape = [len(level) for level in levels]
    check_table_size("the joint distribution", shape)
    if table.index.has_duplicates:
        raise ModelError(f"The joint table has two rows for {table.index[table.index.duplicated()][0]}")
    if blank := [name for name, column in zip(names, codes, strict=True) if (column < 0).any()]:
        raise ModelError(f"A row of the joint table has no state for {format_list(blank)}")
    entries = _entries(table, exact=math.prod(shape) <= _MOST_EXACT_ENTRIES)
    joint = np.full(shape, entries[0] * 0)  # a combination that is left out cannot happen
    joint[codes] = entries
    nodes = []
    for variable, name in enumerate(names):
        parents, rows = _conditional_of_joint(joint.sum(axis=tuple(range(variable + 1, len(names)))))
        nodes.append(Node(name, levels[variable].tolist(), rows, [names[parent] for parent in parents]))
    return nodes


def _entries(table: pd.Series, exact: bool) -> np.ndarray:
    numbers: list[Any] = [as_number(entry, "The joint table") for entry in table]
    if wrong := [number for number in numbers if not 0 <= number < np.inf]:
        raise ModelError(f"The joint table holds {wrong[0]}, which is not a probability")
    if abs(sum(numbers) - 1) > ROW_TOLERANCE + 1e-12:
        raise ModelError(f"The joint table sums to {float(sum(numbers)):.6g}, not 1")
    return np.array(list(map(as_fraction if exact else float, numbers)))


def _conditional_of_joint(joint: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The axes on which the last one depends, and its table given those."""
    parents = list(range(joint.ndim - 1))
    for parent in parents.copy():
        without = joint.sum(axis=parents.index(parent), keepdims=True)
        if_independent = _rows(without) * joint.sum(axis=-1, keepdims=True)
        if np.allclose(if_independent.astype(float), joint.astype(float), rtol=1e-13, atol=0):
            joint = without.squeeze(parents.index(parent))
            parents.remove(parent)
    return parents, _rows(joint)


def _rows(joint: np.ndarray) -> np.ndarray:
    # Any row will do for parents' states that never occur together.
    filled = np.where(joint.any(axis=-1, keepdims=True), joint, joint + 1)
    return filled / filled.sum(axis=-1, keepdims=True)


def reordered(engine: Engine, names: Any) -> list[Node]:
    """The chain rule in this order, each variable keeping the predecessors that the graph cannot drop."""
    model = engine.model
    order = model.positions(names)
    if missing := sorted(set(range(len(model.nodes))).difference(order)):
        raise BayesworkError(f"The order leaves out {format_list(model.names[variable] for variable in missing)}")
    families = []
    for place, variable in enumerate(order):
        tables = find_requisite(model, [variable], set(order[:place]), set())
        boundary = {member for owner in tables for member in model.families[owner]}
        families.append((*(earlier for earlier in order[:place] if earlier in boundary), variable))
        if model.has_tables:
            check_table_size(model.names[variable], [model.sizes[member] for member in families[-1]])
    nodes = []
    for family in families:
        node = model.nodes[family[-1]]
        table = _conditional(engine, family) if model.has_tables else None
        parents = [model.names[parent] for parent in family[:-1]]
        nodes.append(Node(node.name, node.states, table, parents, node.cuts, typical=node.typical))
    return nodes


def _conditional(engine: Engine, family: tuple[int, ...]) -> np.ndarray:
    model, variable = engine.model, family[-1]
    if set(family) == set(model.families[variable]):  # the same parents keep their table as typed
        return model.expand_typed_cpt(variable).transpose([model.families[variable].index(member) for member in family])
    # Any row will do for parent states that never occur together.
    return normalise_rows(engine.posterior(family, Evidence({}, {})))


def intervened(model: Model, forced: dict[int, int]) -> list[AnyNode]:
    """The nodes with each forced variable cut from its parents and certain of its state."""
    certain = {}
    for variable, code in forced.items():
        node = model.nodes[variable]
        table = make_indicator(len(node.states), code)
        certain[node.name] = Node(node.name, node.states, table, cuts=node.cuts, typical=node.typical)
    return [certain.get(node.name, node) for node in model.all_nodes]
