"""Events, soft evidence and interventions, turned into tables and findings for the one engine.

An event on one variable is a mask over its states. An event on several is a chain of small true-or-false gates,
added to the network as nodes, so its cost does not double with each variable that it mentions.
"""

from typing import NamedTuple

import networkx as nx
import numpy as np

from bayeswork.core.codes import make_indicator
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.core.labels import format_list
from bayeswork.core.numbers import read_number
from bayeswork.network import graph
from bayeswork.network.causal import check_identified
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence, read_event, read_evidence
from bayeswork.network.model import Model, Provenance
from bayeswork.network.nodes import Node
from bayeswork.notation.arithmetic import ORDERINGS
from bayeswork.notation.syntax import (
    AllOf,
    AnyOf,
    Call,
    Event,
    Not,
    Relation,
    SoftEvidence,
    list_variables,
    to_assignment,
)

_GATE_STATES = ("true", "false")
_HOLDS = np.array([True, False])
_LONGEST_GATE_NAME = 80


class CompiledQuery(NamedTuple):
    """A call in the engine's terms. The model's own variables keep their positions in this engine's model."""

    engine: Engine
    event: dict[int, int]
    evidence: Evidence


class Compiler:
    """Translates calls on one network into events and evidence for its engine."""

    def __init__(self, engine: Engine):
        self.engine, self.model = engine, engine.model

    def compile(self, call: Call) -> CompiledQuery:
        """Return the engine, event and evidence that answer a call."""
        return _compile(self.engine, call)


def _compile(engine: Engine, call: Call) -> CompiledQuery:
    model = engine.model
    if call.is_plain:
        return CompiledQuery(
            engine, read_event(model, call.event) if call.events else {}, read_evidence(model, call.given)
        )
    circuit = _Circuit(model)
    event = circuit.codes(call.events)
    evidence = circuit.evidence(call.conditions, call.soft)
    forced = forced_codes(model, call)
    if forced:
        _check_intervention(model, call, forced, evidence)
    if forced or circuit.gates:
        engine = Engine(_changed(model, forced, circuit.gates), engine.memory_limit)
    return CompiledQuery(engine, event, evidence)


def _check_intervention(model: Model, call: Call, forced: dict[int, int], evidence: Evidence) -> None:
    """On a learnt network, refuse an effect that the data cannot tell. A call with no subject is about utility."""
    asked = [*call.targets, *list_variables(*call.events)]
    targets = set(model.positions([*asked, *list_variables(*call.conditions), *(soft.name for soft in call.soft)]))
    if not asked:
        targets.update(parent for utility in model.utilities for parent in utility.parents)
    check_identified(model, targets, forced, [variable for variable in evidence.hard if variable < len(model.nodes)])


def forced_codes(model: Model, call: Call) -> dict[int, int]:
    """The code of each variable inside do(...)."""
    return read_event(model, to_assignment(call.forced)) if call.forced else {}


def _mask_of(model: Model, relation: Relation) -> np.ndarray:
    """Which of its variable's states the relation allows."""
    variable = model.variables.position(relation.name)
    model.require_states([variable])
    node, codes = model.nodes[variable], np.arange(model.sizes[variable])
    if relation.sign == "=":
        return codes == model.code(variable, relation.state)
    if relation.sign == "!=" and (node.cuts is None or model.states[variable].find(relation.state) is not None):
        return codes != model.code(variable, relation.state)
    bound = read_number(relation.state)
    if node.cuts is not None:
        if relation.sign not in (">=", "<") or bound is None or float(bound) not in node.cuts:
            cuts = format_list(repr(cut).removesuffix(".0") for cut in node.cuts)
            raise BayesworkError(
                f"{relation} cannot be answered: {node.name} is in bins, so use >= or < at one of its cuts, {cuts}"
            )
        return ORDERINGS[relation.sign](codes, node.cuts.index(float(bound)) + 1)
    numbers = [number for state in node.states if (number := read_number(str(state))) is not None]
    if len(numbers) < len(node.states):
        raise BayesworkError(
            f"{relation} needs states that are numbers, and {node.name} has {format_list(node.states)}"
        )
    if bound is None:
        raise BayesworkError(f"{relation} needs a number after {relation.sign}")
    return np.array([ORDERINGS[relation.sign](number, bound) for number in numbers])


def _likelihoods_of(model: Model, soft: SoftEvidence) -> np.ndarray:
    variable = model.variables.position(soft.name)
    states = model.nodes[variable].states
    if len(soft.likelihoods) != len(states):
        raise BayesworkError(f"The soft evidence on {soft.name} needs one likelihood for each of {format_list(states)}")
    return read_evidence(model, {soft.name: dict(zip(states, soft.likelihoods, strict=True))}).soft[variable]


class _Gate(NamedTuple):
    """A variable that is true for some combinations of its parents' states."""

    name: str
    parents: tuple[int, ...]
    holds: np.ndarray  # with an axis for each parent


class _Wire(NamedTuple):
    """An event as the states that it allows of one variable or gate."""

    variable: int
    mask: np.ndarray
    event: Event


class _Circuit:
    """The gates that a call's events need, numbered after the model's variables."""

    def __init__(self, model: Model):
        self.model = model
        self.gates: list[_Gate] = []

    def codes(self, events: tuple[Event, ...]) -> dict[int, int]:
        """One code for each variable or gate, which together say that all the events hold."""
        codes = {}
        for wire in self._wires(AllOf(events)):
            if wire.mask.sum() != 1:
                wire = self._gate(wire.event, (wire.variable,), wire.mask)
            codes[wire.variable] = int(wire.mask.argmax())
        return codes

    def evidence(self, conditions: tuple[Event, ...], soft: tuple[SoftEvidence, ...]) -> Evidence:
        weights = {wire.variable: wire.mask.astype(float) for wire in self._wires(AllOf(conditions))}
        for finding in soft:
            variable = self.model.variables.position(finding.name)
            weights[variable] = weights.get(variable, 1.0) * _likelihoods_of(self.model, finding)
        evidence = Evidence({}, {})
        for variable, likelihoods in weights.items():
            if not likelihoods.any():
                raise ImpossibleEvidenceError(f"What is given leaves no state of {self.model.names[variable]} possible")
            if np.count_nonzero(likelihoods) == 1:
                evidence.hard[variable] = int(likelihoods.argmax())
            else:
                evidence.soft[variable] = likelihoods
        return evidence

    def _wires(self, event: AllOf | AnyOf) -> list[_Wire]:
        """The event's parts, with those on one variable merged."""
        wires: dict[int, _Wire] = {}
        for wire in map(self._wire, event.parts):
            if earlier := wires.get(wire.variable):
                mask = _logic(event)(earlier.mask, wire.mask)
                wire = _Wire(wire.variable, mask, _joined(event, earlier.event, wire.event))
            wires[wire.variable] = wire
        return list(wires.values())

    def _wire(self, event: Event) -> _Wire:
        if isinstance(event, Relation):
            return _Wire(self.model.variables.position(event.name), _mask_of(self.model, event), event)
        if isinstance(event, Not):
            wire = self._wire(event.part)
            return _Wire(wire.variable, ~wire.mask, event)
        chain, *others = self._along_the_graph(self._wires(event))
        for wire in others:
            holds = _logic(event).outer(chain.mask, wire.mask)
            chain = self._gate(_joined(event, chain.event, wire.event), (chain.variable, wire.variable), holds)
        return chain

    def _along_the_graph(self, wires: list[_Wire]) -> list[_Wire]:
        """A chain that visits neighbours one after another adds few loops to the graph."""
        if len(wires) <= 3:
            return wires
        linked = graph.digraph(self.model).to_undirected()
        for position, gate in enumerate(self.gates, len(self.model.nodes)):
            linked.add_edge(gate.parents[-1], position)
        rank = {variable: rank for rank, variable in enumerate(nx.dfs_preorder_nodes(linked))}
        return sorted(wires, key=lambda wire: rank[wire.variable])

    def _gate(self, event: Event, parents: tuple[int, ...], holds: np.ndarray) -> _Wire:
        name = f"[{event}]"
        if len(name) > _LONGEST_GATE_NAME or any(gate.name == name for gate in self.gates):
            name = f"[event {len(self.gates) + 1}]"
        self.gates.append(_Gate(name, parents, holds))
        return _Wire(len(self.model.nodes) + len(self.gates) - 1, _HOLDS, event)


def _logic(event: AllOf | AnyOf) -> np.ufunc:
    return np.logical_and if isinstance(event, AllOf) else np.logical_or


def _joined(like: AllOf | AnyOf, first: Event, second: Event) -> Event:
    parts = first.parts if isinstance(first, AllOf | AnyOf) and type(first) is type(like) else (first,)
    return type(like)((*parts, second))


def _changed(model: Model, forced: dict[int, int], gates: list[_Gate]) -> Model:
    """The model with its interventions made and its gates added."""
    nodes = list(model.nodes)
    for variable, (node, table) in enumerate(zip(model.nodes, model.tables, strict=True)):
        if variable in forced:
            nodes[variable] = Node(
                node.name, node.states, make_indicator(table.shape[-1], forced[variable]), cuts=node.cuts
            )
    for gate in gates:
        table = np.stack([gate.holds, ~gate.holds], axis=-1).astype(float)
        nodes.append(Node(gate.name, _GATE_STATES, table, [nodes[parent].name for parent in gate.parents]))
    provenance = Provenance(forced=[*model.provenance.forced, *(model.names[variable] for variable in forced)])
    return Model([*nodes, *(utility.node for utility in model.utilities)], provenance)
