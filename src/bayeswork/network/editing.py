"""The nodes of derived networks: by replacement, arc reversal, intervention or the chain rule, or from pgmpy."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.core.codes import make_indicator
from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels, Name, Names, format_list
from bayeswork.core.numbers import ROW_TOLERANCE, as_fraction, as_number
from bayeswork.core.pgmpy_api import DAG, DiscreteBayesianNetwork, TabularCPD
from bayeswork.inference.semirings import normalise_rows
from bayeswork.network.cpts import check_table_size
from bayeswork.network.engine import Engine, find_requisite
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Edge, Model, Provenance
from bayeswork.network.nodes import AnyNode, Binomial, Decision, Node, Utility, Variable
from bayeswork.network.plates import UNTYING_ADVICE, list_copy_names, refuse_plates
from bayeswork.notation.arithmetic import MIN_ACCURATE_PROBABILITY

# A joint table up to this size is factorised in Fractions: slower than floats, but its CPTs stay simple fractions.
_MAX_EXACT_ENTRIES = 4096


def replace_nodes(model: Model, new_nodes: Sequence[AnyNode]) -> list[AnyNode]:
    """Return the model's nodes, with each new one in the place of the node of that name or else at the end."""
    old_nodes = model.typed_nodes
    names = Names([node.name for node in old_nodes], "a node")
    replacements: dict[int, AnyNode] = {}
    added = []
    for node in new_nodes:
        if not isinstance(node, AnyNode):
            raise ModelError(f"replace takes Nodes, Decisions and Utilities, one to an argument, not {node!r}")
        position = names.find(node.name)
        if position in replacements:
            raise ModelError(f"2 nodes are named {node.name}")
        if position is None:
            copy = model.variables.find(node.name)
            added.append(
                node if copy is None else _inherit_bins(node, model.nodes[copy]).changed(name=model.names[copy])
            )
        else:
            replacements[position] = _inherit_bins(node, old_nodes[position])
    nodes = list(old_nodes)
    for position, node in enumerate(nodes):
        for axis, name in enumerate(node.parents):
            parent = names.find(name)
            if parent is None:  # it is a copy
                parent = names.position(model.plate_of[model.variables.match(name)])
            if parent in replacements and position not in replacements:
                nodes[position] = _realign_axis(nodes[position], axis, old_nodes[parent], replacements[parent])
    return [replacements.get(position, node) for position, node in enumerate(nodes)] + added


def restore_plates(model: Model, nodes: Iterable[AnyNode]) -> list[AnyNode]:
    """Return nodes derived from the model's, with each plate back in the place of its copies, or refuse to untie it."""
    nodes = list(nodes)
    by_name, originals = {node.name: node for node in nodes}, dict(zip(model.names, model.nodes, strict=True))
    for name, (plate, _) in model.plates.items():
        copies = list_copy_names(plate)
        if name in by_name or by_name.keys().isdisjoint(copies):
            continue
        shared = {copy for copy in copies if copy in model.plate_of}
        if not by_name.keys() >= set(copies) or any(by_name[copy] is not originals[copy] for copy in shared):
            refuse_plates([plate], f"and this edit would untie them. {UNTYING_ADVICE}")
        nodes.insert(nodes.index(by_name[copies[0]]), plate)
        nodes = [node for node in nodes if node.name not in shared]
    return nodes


def _inherit_bins(new: AnyNode, old: AnyNode) -> AnyNode:
    """Give the new node the old one's bin edges, if it has the same states and no edges."""
    if isinstance(new, Node) and isinstance(old, Node) and old.cuts and new.cuts is None and new.states == old.states:
        return new.changed(cuts=old.cuts, typical=old.typical)
    return new


def _realign_axis(child: AnyNode, axis: int, old: AnyNode, new: AnyNode) -> AnyNode:
    """Reorder an axis of the child's arrays, which have no labels, to follow its parent's new states."""
    if isinstance(child, Decision) or isinstance(old, Utility) or isinstance(new, Utility) or old.states == new.states:
        return child
    fields: dict[str, Any] = {"table": child.table}
    if isinstance(child, Node):
        fields |= {"counts": child.counts, "pseudo_counts": child.pseudo_counts}
    codes = list(map(Labels(old.states, "a state").find, new.states))
    for field, value in fields.items():
        if isinstance(value, np.ndarray):
            if None in codes:
                state = new.states[codes.index(None)]
                raise ModelError(f"{child.name} has no rows for {new.name}={state}; replace {child.name} too")
            fields[field] = value.take(np.array(codes), axis=axis)
    return child.changed(**fields)


def remove_nodes(engine: Engine, names: Collection[Name]) -> tuple[list[AnyNode], Provenance]:
    """Return the other nodes and their provenance. Descendants go first, so that no arc is reversed needlessly."""
    original = engine.model
    nodes = [node for node in original.all_nodes if not (isinstance(node, Utility) and node.name in names)]
    provenance = original.provenance
    if set(original.names).issubset(names):
        raise ModelError("A network needs at least one variable, so they cannot all be removed")
    for name in [name for name in original.get_names(reversed(original.order)) if name in names]:
        model = Model(nodes, provenance, base=original if original.has_cpts else None)
        variable = model.variables.position(name)
        _check_removable(model, variable)
        sources = [model.nodes[source] for source in (variable, *model.children[variable])]
        children = {child.name: _inherit_counts(child, sources, engine) for child in _sum_out(model, variable)}
        nodes = [children.get(node.name, node) for node in nodes if node.name != name]
        unsettled = dict.fromkeys([*provenance.unsettled, *_list_noncausal_edges(model, variable, children.values())])
        provenance = provenance._replace(unsettled=list(unsettled)).restrict_to(nodes)
    return nodes, provenance


def _list_noncausal_edges(model: Model, variable: int, children: Collection[Node]) -> list[Edge]:
    """Return the edges that need not be causal once the variable is summed out, given its children's new nodes."""
    if len(children) + len(model.parents[variable]) < 2:  # it lay on no path
        return []
    name, edges = model.names[variable], [(parent, child.name) for child in children for parent in child.parents]
    if name in model.provenance.binned:  # it may have confounded any cause of its children, and nothing else records it
        causes = set(model.get_names(model.ancestors(model.children[variable])))
        return edges + [(parent, child) for parent, child in model.edges if child in causes]
    if any(name in edge for edge in model.provenance.unsettled):
        return edges
    # An edge is causal if it was there or replaces a chain, unless it also stands for the common cause that is gone.
    siblings = {child.name for child in children}
    causal = {*model.edges, *product(model.get_names(model.parents[variable]), siblings)}
    return [edge for edge in edges if edge[0] in siblings or edge not in causal]


def _check_removable(model: Model, variable: int) -> None:
    name = model.names[variable]
    children = {child for parent, child in model.edges if parent == name}
    dependants = [node for node in model.all_nodes if node.name in children]
    if blocking := [node.name for node in dependants if variable in model.sees or not isinstance(node, Node)]:
        raise ModelError(f"{name} cannot be summed out of {format_list(blocking)}: replace or remove that first")


def _sum_out(model: Model, variable: int) -> list[Node]:
    """Return the children's nodes without the variable, by Shachter's arc reversal, to each child in turn."""
    children = [child for child in model.order if variable in model.parents[child]]
    scope = model.parents[variable]
    belief = model.cpts[variable] if model.has_cpts else None  # P(variable | scope)
    nodes = []
    for child in children:
        node, family, cpt = model.nodes[child], model.families[child], None
        parents = [parent for parent in dict.fromkeys([*family[:-1], *scope]) if parent != variable]
        if belief is not None:
            members = [*parents, child, variable]
            check_table_size(node.name, [model.sizes[member] for member in members], ". Remove its children too")
            belief_axes, cpt_axes = (list(map(members.index, axes)) for axes in ([*scope, variable], family))
            joint = np.einsum(belief, belief_axes, model.cpts[child], cpt_axes, list(range(len(members))))
            cpt, belief = joint.sum(axis=-1), normalise_rows(joint)
            _check_underflow(model, cpt, child, {variable, *children}.intersection(members))
        nodes.append(_rewire(node, model.get_names(parents), cpt))
        scope = (*parents, child)
    return nodes


def _rewire(node: Variable, parents: Sequence[Name], table: Any) -> Node:
    """Return the variable with other parents and another CPT, and so with no counts."""
    return Node(node.name, node.states, table, parents, node.cuts, typical=node.typical, learnt=node.learnt)


def _check_underflow(model: Model, table: np.ndarray, variable: int, sources: set[int]) -> None:
    """Refuse a derived table that would lose a Binomial's tail, which only the Binomial keeps, in logarithms."""
    if (binomials := sources.intersection(model.log_cpts)) and table.min() < MIN_ACCURATE_PROBABILITY:
        raise ModelError(
            f"The new CPT of {model.names[variable]} would round the smallest probabilities of the Binomial of "
            f"{model.format_names(binomials)} to 0. Query the network as it is, which keeps them as logarithms"
        )


def _inherit_counts(node: Node, sources: Sequence[Variable], engine: Engine) -> Node:
    """Give a derived CPT the least sample size of its sources, shared among its rows as cases are expected to fall."""
    model, sizes = engine.model, [source.counts.sum() for source in sources if source.counts is not None]
    if not sizes or node.table is None:
        return node
    if model.decisions:  # the cases are taken to have chosen each option equally often
        uniform = {v: Node(model.names[v], model.nodes[v].states, model.cpts[v]) for v in model.decisions}
        chance = Model([uniform.get(variable, other) for variable, other in enumerate(model.nodes)], base=model)
        engine = Engine(chance, engine.memory_limit)
    return node.changed(counts=min(sizes) * engine.posterior(model.positions(node.parents), Evidence({}, {})))


def force_state(node: Variable, code: int) -> Node:
    """Return the node with no parents, and with probability 1 on one state."""
    return Node(node.name, node.states, make_indicator(len(node.states), code), cuts=node.cuts, typical=node.typical)


def intervene(model: Model, forced: dict[int, int]) -> list[AnyNode]:
    """Return the nodes of the mutilated network for do(forced)."""
    replacements = {model.names[v]: force_state(model.nodes[v], code) for v, code in forced.items()}
    return [replacements.pop(node.name, node) for node in model.typed_nodes] + list(replacements.values())


def factorise_joint(table: pd.Series) -> list[Node]:
    """Apply the chain rule in the order of the index, keeping only the parents on which each variable depends."""
    if not isinstance(table, pd.Series) or None in table.index.names:
        raise ModelError("Give a joint distribution as a Series whose index has a named level for each variable")
    names = list(table.index.names)
    codes, levels = zip(*(pd.factorize(table.index.get_level_values(n)) for n in range(len(names))), strict=True)
    shape = [len(level) for level in levels]
    check_table_size("the joint distribution", shape)
    if table.index.has_duplicates:
        raise ModelError(f"The joint table has two rows for {table.index[table.index.duplicated()][0]}")
    if missing := [name for name, column in zip(names, codes, strict=True) if (column < 0).any()]:
        raise ModelError(f"A row of the joint table has no state for {format_list(missing)}")
    entries = _read_probabilities(table, exact=math.prod(shape) <= _MAX_EXACT_ENTRIES)
    joint = np.full(shape, entries[0] * 0)  # a combination that is left out has probability 0
    joint[codes] = entries
    nodes = []
    for variable, name in enumerate(names):
        parents, cpt = _find_minimal_cpt(joint.sum(axis=tuple(range(variable + 1, len(names)))))
        nodes.append(Node(name, levels[variable].tolist(), cpt, [names[parent] for parent in parents]))
    return nodes


def _read_probabilities(table: pd.Series, exact: bool) -> np.ndarray:
    numbers: list[Any] = [as_number(entry, "The joint table") for entry in table]
    if invalid := [number for number in numbers if not 0 <= number < np.inf]:
        raise ModelError(f"The joint table holds {invalid[0]}, which is not a probability")
    if abs(sum(numbers) - 1) > ROW_TOLERANCE + 1e-12:
        raise ModelError(f"The joint table sums to {float(sum(numbers)):.6g}, not 1")
    return np.array(list(map(as_fraction if exact else float, numbers)))


def _find_minimal_cpt(joint: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Return the axes on which the last axis depends, and its CPT given those."""
    parents = list(range(joint.ndim - 1))
    for parent in parents.copy():
        marginal = joint.sum(axis=parents.index(parent), keepdims=True)
        if_independent = _to_cpt(marginal) * joint.sum(axis=-1, keepdims=True)
        if np.allclose(if_independent.astype(float), joint.astype(float), rtol=1e-13, atol=0):
            joint = marginal.squeeze(parents.index(parent))
            parents.remove(parent)
    return parents, _to_cpt(joint)


def _to_cpt(joint: np.ndarray) -> np.ndarray:
    """Normalise the last axis as `normalise_rows` does, but keep any Fractions. A row of zeros becomes uniform."""
    filled = np.where(joint.any(axis=-1, keepdims=True), joint, joint + 1)
    return filled / filled.sum(axis=-1, keepdims=True)


def reorder_nodes(engine: Engine, names: Any) -> list[Node]:
    """Return the minimal I-map for this order: a variable's parents are the predecessors that d-separation needs."""
    model = engine.model
    order = model.positions(names)
    if missing := set(range(len(model.nodes))).difference(order):
        raise BayesworkError(f"The order leaves out {model.format_names(missing)}")
    families = []
    for rank, variable in enumerate(order):
        requisite = find_requisite(model, [variable], set(order[:rank]), set())
        boundary = {member for owner in requisite for member in model.families[owner]}
        families.append((*(earlier for earlier in order[:rank] if earlier in boundary), variable))
        if model.has_cpts:
            check_table_size(model.names[variable], [model.sizes[member] for member in families[-1]])
    nodes = []
    for family in families:
        node = model.nodes[family[-1]]
        cpt = _compute_cpt(engine, family) if model.has_cpts else None
        derived = _rewire(node, model.get_names(family[:-1]), cpt)
        is_unchanged = set(family) == set(model.families[family[-1]])
        nodes.append(_inherit_counts(derived, [node] if is_unchanged else model.nodes, engine))
    return nodes


def _compute_cpt(engine: Engine, family: tuple[int, ...]) -> np.ndarray | Binomial:
    model, variable = engine.model, family[-1]
    if set(family) == set(model.families[variable]):  # with the same parents, the CPT stays as given
        if isinstance(table := model.nodes[variable].table, Binomial):
            return table
        return model.expand_given_cpt(variable).transpose([model.families[variable].index(member) for member in family])
    joint = engine.posterior(family, Evidence({}, {}))
    _check_underflow(model, joint, variable, model.ancestors(family))
    return normalise_rows(joint)  # any row will do for parent states that never occur together


def from_pgmpy(network: DiscreteBayesianNetwork) -> list[Node]:
    """Return the nodes of a pgmpy network. A variable without a CPD becomes a node without a CPT."""
    cpds = getattr(network, "cpds", [])
    if not isinstance(network, DAG) or not all(isinstance(cpd, TabularCPD) for cpd in cpds):
        raise ModelError(f"Expected a pgmpy DiscreteBayesianNetwork, not a {type(network).__name__}")
    by_name = {cpd.variable: cpd for cpd in cpds}
    states = {name: cpd.state_names[name] for cpd in cpds for name in cpd.variables}
    states |= {name: cpd.state_names[name] for name, cpd in by_name.items()}
    nodes = []
    for name in network.nodes:
        parents, cpt = list(network.predecessors(name)), None
        if name in by_name:
            if set(parents) != set(by_name[name].variables[1:]):
                raise ModelError(f"The CPT of {name} does not match its parents in the graph, {parents}")
            parents, cpt = by_name[name].variables[1:], _read_cpt(by_name[name], states)
        labels = [str(state) if isinstance(state, float) else state for state in states.get(name, ())]
        nodes.append(Node(name, labels, cpt, parents))
    return nodes


def _read_cpt(cpd: TabularCPD, states: dict[Any, list[Any]]) -> np.ndarray:
    """Return the CPT with the child's axis last, and each axis in the order of `states`."""
    cpt = np.asarray(cpd.values)
    for axis, member in enumerate(cpd.variables):
        labels = list(cpd.state_names[member])
        if len(labels) != cpt.shape[axis] or set(labels) != set(states[member]):
            raise ModelError(f"The CPT of {cpd.variable} does not fit the states of {member}, {states[member]}")
        cpt = cpt.take([labels.index(state) for state in states[member]], axis=axis)
    return np.moveaxis(cpt, 0, -1)
