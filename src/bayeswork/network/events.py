"""Compilation of Boolean events, soft evidence and interventions into queries for variable elimination.

An event on one variable is a mask over its states. An event on several becomes a chain of deterministic logic gates,
which are added to the network as binary nodes, so that its cost is not exponential in the number of variables.
"""

from typing import NamedTuple

import networkx as nx
import numpy as np

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.core.labels import format_list
from bayeswork.core.numbers import read_number
from bayeswork.network.causal import check_identified
from bayeswork.network.editing import force_state
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence, check_names_state, read_assignment, read_event, read_evidence
from bayeswork.network.graph import to_digraph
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

_OPERATORS: dict[type, np.ufunc] = {AllOf: np.logical_and, AnyOf: np.logical_or}
_GATE_STATES = ("true", "false")
_GATE_IS_TRUE = np.array([True, False])  # a mask over those states
_MAX_GATE_NAME_LENGTH = 80  # a gate is named after its event, but a longer name would clutter a solution


class CompiledQuery(NamedTuple):
    """A query on an engine whose model may have interventions and gates. Other variables keep their positions."""

    engine: Engine
    event: dict[int, int]
    evidence: Evidence


class Compiler:
    """A translator of calls on one network into queries for its engine."""

    def __init__(self, engine: Engine):
        self.engine, self.model = engine, engine.model

    def compile(self, call: Call) -> CompiledQuery:
        engine, model = self.engine, self.engine.model
        if call.is_plain:
            event = read_event(model, call.event) if call.events else {}
            return CompiledQuery(engine, event, read_evidence(model, call.given))
        circuit = _Circuit(model)
        event = circuit.compile_event(call.events)
        evidence = circuit.compile_evidence(call.conditions, call.soft)
        if forced := read_intervention(model, call):
            observed = [variable for variable in evidence.hard if variable < len(model.nodes)]  # not the gates
            check_identified(model, _find_outcomes(model, call), forced, observed)
        if forced or circuit.gates:
            engine = Engine(_build_model(model, forced, circuit.gates), engine.memory_limit)
        return CompiledQuery(engine, event, evidence)


def read_intervention(model: Model, call: Call) -> dict[int, int]:
    """Return the code of each variable inside do(...)."""
    return read_assignment(model, to_assignment(call.forced)) if call.forced else {}


def _find_outcomes(model: Model, call: Call) -> set[int]:
    """Return a call's query and evidence variables, and the utilities' parents if it has only evidence."""
    asked = [*call.targets, *list_variables(*call.events)]
    outcomes = set(model.positions([*asked, *list_variables(*call.conditions), *(soft.name for soft in call.soft)]))
    if not asked:
        outcomes.update(parent for utility in model.utilities for parent in utility.parents)
    return outcomes


def to_mask(model: Model, relation: Relation, is_observed: bool = False) -> np.ndarray:
    """Return whether each state of the relation's variable satisfies it. Only an observed number stands for its bin."""
    variable = model.variables.position(relation.name)
    model.check_states([variable])
    node, codes = model.nodes[variable], np.arange(model.sizes[variable])
    if relation.sign == "=":
        if not is_observed:
            check_names_state(model, variable, relation.state)
        return codes == model.encode_state(variable, relation.state)
    if relation.sign == "!=" and (node.cuts is None or model.states[variable].find(relation.state) is not None):
        return codes != model.encode_state(variable, relation.state)
    bound = read_number(relation.state)
    if node.cuts is not None:
        if relation.sign not in (">=", "<") or bound is None or float(bound) not in node.cuts:
            cuts = format_list(repr(cut).removesuffix(".0") for cut in node.cuts)
            raise BayesworkError(
                f"{relation} cannot be answered: {node.name} is discretised, so use >= or < at a bin edge: {cuts}. "
                f"For other edges, learn again with bins={{{node.name!r}: [...]}}"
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


def read_likelihoods(model: Model, soft: SoftEvidence) -> np.ndarray:
    variable = model.variables.position(soft.name)
    states = model.nodes[variable].states
    if len(soft.likelihoods) != len(states):
        raise BayesworkError(f"The soft evidence on {soft.name} needs one likelihood for each of {format_list(states)}")
    return read_evidence(model, {soft.name: dict(zip(states, soft.likelihoods, strict=True))}).soft[variable]


class _Gate(NamedTuple):
    """A deterministic binary variable."""

    name: str
    parents: tuple[int, ...]
    truth_table: np.ndarray  # with an axis for each parent


class _Wire(NamedTuple):
    """An event, reduced to a mask over the states of one variable or gate."""

    variable: int
    mask: np.ndarray
    event: Event


class _Circuit:
    """The gates that a call's events need, numbered after the model's variables."""

    def __init__(self, model: Model):
        self.model = model
        self.gates: list[_Gate] = []

    def compile_event(self, events: tuple[Event, ...]) -> dict[int, int]:
        """Return an assignment to variables and gates that is equivalent to the conjunction of the events."""
        codes = {}
        for wire in self._compile_operands(AllOf(events), is_observed=False):
            if wire.mask.sum() != 1:
                wire = self._add_gate(wire.event, (wire.variable,), wire.mask)
            codes[wire.variable] = int(wire.mask.argmax())
        return codes

    def compile_evidence(self, conditions: tuple[Event, ...], soft: tuple[SoftEvidence, ...]) -> Evidence:
        """Multiply the masks and likelihoods of each variable. If they leave one state, the evidence is hard."""
        wires = self._compile_operands(AllOf(conditions), is_observed=True)
        products = {wire.variable: wire.mask.astype(float) for wire in wires}
        for item in soft:
            variable = self.model.variables.position(item.name)
            products[variable] = products.get(variable, 1.0) * read_likelihoods(self.model, item)
        evidence = Evidence({}, {})
        for variable, likelihoods in products.items():
            if not likelihoods.any():
                raise ImpossibleEvidenceError(f"The evidence leaves no state of {self.model.names[variable]} possible")
            if np.count_nonzero(likelihoods) == 1:
                evidence.hard[variable] = int(likelihoods.argmax())
            else:
                evidence.soft[variable] = likelihoods
        return evidence

    def _compile_operands(self, event: AllOf | AnyOf, is_observed: bool) -> list[_Wire]:
        """Return a wire for each operand, merging those on the same variable."""
        wires: dict[int, _Wire] = {}
        for part in event.parts:
            wire = self._compile(part, is_observed)
            if earlier := wires.get(wire.variable):
                mask = _OPERATORS[type(event)](earlier.mask, wire.mask)
                wire = _Wire(wire.variable, mask, _join_events(type(event), earlier.event, wire.event))
            wires[wire.variable] = wire
        return list(wires.values())

    def _compile(self, event: Event, is_observed: bool) -> _Wire:
        if isinstance(event, Relation):
            return _Wire(self.model.variables.position(event.name), to_mask(self.model, event, is_observed), event)
        if isinstance(event, Not):
            wire = self._compile(event.part, is_observed=False)
            return _Wire(wire.variable, ~wire.mask, event)
        output, *others = self._sort_depth_first(self._compile_operands(event, is_observed))
        for wire in others:
            truth_table = _OPERATORS[type(event)].outer(output.mask, wire.mask)
            joined = _join_events(type(event), output.event, wire.event)
            output = self._add_gate(joined, (output.variable, wire.variable), truth_table)
        return output

    def _sort_depth_first(self, wires: list[_Wire]) -> list[_Wire]:
        """Order the wires so that their chain of gates follows the graph, and so adds few loops to it."""
        if len(wires) <= 3:
            return wires
        skeleton = to_digraph(self.model).to_undirected()
        for position, gate in enumerate(self.gates, len(self.model.nodes)):
            skeleton.add_edge(gate.parents[-1], position)
        ranks = {variable: rank for rank, variable in enumerate(nx.dfs_preorder_nodes(skeleton))}
        return sorted(wires, key=lambda wire: ranks[wire.variable])

    def _add_gate(self, event: Event, parents: tuple[int, ...], truth_table: np.ndarray) -> _Wire:
        name = f"[{event}]"
        if len(name) > _MAX_GATE_NAME_LENGTH or any(gate.name == name for gate in self.gates):
            name = f"[event {len(self.gates) + 1}]"
        self.gates.append(_Gate(name, parents, truth_table))
        return _Wire(len(self.model.nodes) + len(self.gates) - 1, _GATE_IS_TRUE, event)


def _join_events(connective: type[AllOf | AnyOf], first: Event, second: Event) -> Event:
    parts = first.parts if isinstance(first, connective) else (first,)
    return connective((*parts, second))


def _build_model(model: Model, forced: dict[int, int], gates: list[_Gate]) -> Model:
    """Return the model with the interventions made and the gates added."""
    model.check_cpts()
    nodes = [force_state(node, forced[v]) if v in forced else node for v, node in enumerate(model.nodes)]
    for gate in gates:
        cpt = np.stack([gate.truth_table, ~gate.truth_table], axis=-1).astype(float)
        nodes.append(Node(gate.name, _GATE_STATES, cpt, [nodes[parent].name for parent in gate.parents]))
    provenance = Provenance(forced=[*model.provenance.forced, *model.get_names(forced)])
    return Model([*nodes, *(utility.node for utility in model.utilities)], provenance, base=model)
