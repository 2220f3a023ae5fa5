"""A discrete Bayesian network, validated, stored in pgmpy and numbered for inference, with its provenance."""

import graphlib
import math
import sys
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from numbers import Real
from typing import Any, NamedTuple, TypeAlias, cast

import networkx as nx
import numpy as np
import pandas as pd

from bayeswork.core.codes import find_bin
from bayeswork.core.errors import BayesworkError, ModelError, UnknownNameError
from bayeswork.core.labels import Labels, Name, Names, format_list
from bayeswork.core.numbers import as_fraction
from bayeswork.core.pgmpy_api import DiscreteBayesianNetwork, TabularCPD
from bayeswork.network.cpts import (
    Axes,
    expand_binomial,
    expand_finite_table,
    expand_noisy_or,
    expand_table,
    name_causing_states,
    normalise_cpt,
)
from bayeswork.network.nodes import AnyNode, Binomial, Decision, Node, NoisyOr, Utility, Variable
from bayeswork.network.plates import find_plates, list_copy_names, unroll_plates

Edge: TypeAlias = tuple[Name, Name]


class EdgeStrength(NamedTuple):
    """The share of bootstrap graphs that join two variables, and the share of those with this direction."""

    parent: Name
    child: Name
    strength: float
    direction: float


VARIABLE_FLAGS = ("hidden", "forced", "binned", "padded")  # the fields of Provenance that list variables


class Provenance(NamedTuple):
    """How a graph was obtained, which determines the causal questions that it can answer."""

    unsettled: Sequence[Edge] = ()  # edges whose direction may not be causal, such as a CPDAG's reversible ones
    hidden: Sequence[Name] = ()  # latent variables, which no case observed
    strengths: Sequence[EdgeStrength] = ()  # from bootstrap averaging
    forced: Sequence[Name] = ()  # variables that an intervention set
    binned: Sequence[Name] = ()  # variables whose bin edges `learn` chose
    noncausal: bool = False  # the graph was chosen only to fit the data, as by a search that left out an edge
    padded: Sequence[Name] = ()  # variables whose CPT was read with rows of zeros, which were made uniform

    def unsettle(self, nodes: Iterable[AnyNode]) -> "Provenance":
        """Return a copy that also lists the edges into these chance nodes as `unsettled`: perhaps not causal."""
        edges = [(parent, node.name) for node in nodes if isinstance(node, Node) for parent in node.parents]
        return self._replace(unsettled=tuple(dict.fromkeys([*self.unsettled, *edges])))

    def validate(self, variables: Labels, edges: Iterable[Edge]) -> "Provenance":
        """Return a copy with names as the network spells them, or raise ModelError if it does not fit the network."""
        match = variables.match
        try:
            unsettled = tuple((match(parent), match(child)) for parent, child in self.unsettled)
            flags: dict[str, Any] = {flag: tuple(map(match, getattr(self, flag))) for flag in VARIABLE_FLAGS}
            strengths = tuple(
                EdgeStrength(match(parent), match(child), float(strength), float(direction))
                for parent, child, strength, direction in self.strengths
            )
        except UnknownNameError as error:
            raise ModelError(f"In the record of how the network was learnt, {error}") from None
        if absent := sorted(set(unsettled).difference(edges), key=str):
            raise ModelError(f"{absent[0][0]} → {absent[0][1]} is listed as unsettled, but is not an edge")
        return self._replace(unsettled=unsettled, strengths=strengths, **flags)

    def pass_to_copies(self, plate_of: Mapping[Name, Name], edges: Iterable[Edge]) -> "Provenance":
        """Return the provenance after unrolling, with each entry for a plate replaced by entries for its copies."""
        copies: dict[Name, list[Name]] = {}
        for name, plate in plate_of.items():
            copies.setdefault(plate, []).append(name)
        flags: dict[str, Any] = {
            flag: [copy for name in getattr(self, flag) for copy in copies.get(name, [name])] for flag in VARIABLE_FLAGS
        }
        unsettled = [(a, b) for a, b in self.unsettled if copies.keys().isdisjoint((a, b))]
        on_plates = set(map(tuple, self.unsettled)).difference(unsettled)
        unsettled += [(a, b) for a, b in edges if (plate_of.get(a, a), plate_of.get(b, b)) in on_plates]
        strengths = [pair for pair in self.strengths if copies.keys().isdisjoint(pair[:2])]
        return self._replace(unsettled=unsettled, strengths=strengths, **flags)

    def restrict_to(self, nodes: Iterable[AnyNode]) -> "Provenance":
        """Drop what concerns a variable or an unsettled edge that these nodes do not have."""
        nodes = list(nodes)
        parents = {node.name: Names(node.parents, "a parent") for node in [*nodes, *unroll_plates(nodes)[0]]}
        names = Names(parents, "a node")

        def is_present(name: Name) -> bool:
            return names.find(name) is not None

        return self._replace(
            unsettled=[
                (a, b) for a, b in self.unsettled if is_present(b) and parents[names.match(b)].find(a) is not None
            ],
            strengths=[pair for pair in self.strengths if is_present(pair.parent) and is_present(pair.child)],
            hidden=list(filter(is_present, self.hidden)),
            forced=list(filter(is_present, self.forced)),
            binned=list(filter(is_present, self.binned)),
            padded=list(filter(is_present, self.padded)),
        )


class UtilityTable(NamedTuple):
    """A utility's `values`, with an axis for each of its `parents`."""

    node: Utility
    parents: tuple[int, ...]
    values: np.ndarray


class Plate(NamedTuple):
    """A repeated `node` before unrolling, and a small model that holds the CPT which its copies share.

    The `prototype` has the node's parents, with states but no CPTs, and then a single copy of the node.
    """

    node: Node
    prototype: "Model"


class _IndexWithEqualStates(pd.MultiIndex):
    """A (variable, state) index whose states include both True and 1, among which pandas cannot find one row."""

    def get_loc(self, key: Any) -> Any:
        if not (isinstance(key, tuple) and len(key) == 2 and all(map(pd.api.types.is_scalar, key))):
            return super().get_loc(key)
        try:
            return self.tolist().index(key)
        except ValueError:
            raise KeyError(key) from None


class Model:
    """A discrete network in which a variable is a position in `nodes`, and a state's position is its code.

    `pgmpy` holds the graph and the only floating-point CPTs, and must never be changed. Its variables are the names
    as text, because pgmpy sorts names and takes the name 0 for "none". `parents`, `children`, `families` (the parents,
    then the variable) and the topological `order` give the same graph by position.

    `nodes` stay as given, for exact fractions and for saving, except that functions and counts become arrays, and a
    noisy-OR names each cause's state. They also hold what pgmpy lacks.

    To pgmpy a decision is a root with a uniform CPT. `sees` maps each decision to its informational parents, the
    variables known when it is taken, so `variable in sees` tests for a decision. A utility is not a variable, and
    appears only in `utilities` and `all_nodes`.

    A plate is unrolled, so its copies are variables. `plate_of` names the plate of each copy that shares its CPT, and
    `typed_nodes` are the nodes as the user wrote them: `all_nodes`, with each of the `plates` in place of its copies.

    `base` is a model of which this one is an edit. Unchanged nodes reuse its CPDs, so the two must agree on all states.
    """

    def __init__(self, nodes: Iterable[AnyNode], provenance: Provenance | None = None, base: "Model | None" = None):
        nodes = tuple(nodes) if isinstance(nodes, Iterable) else ()
        _check_nodes(nodes)
        self.plates = _build_plates(nodes)
        typed = [self.plates[node.name].node if node.repeats else node for node in nodes]
        nodes, self.plate_of = unroll_plates(typed)
        variables = [node for node in nodes if not isinstance(node, Utility)]
        self.names = tuple(node.name for node in variables)
        self.variables = Names(self.names, "a variable")
        self.states = tuple(Labels(node.states, f"a state of {node.name}") for node in variables)
        self.sizes = tuple(len(node.states) for node in variables)
        self._position_in_pgmpy = {str(name): variable for variable, name in enumerate(self.names)}

        predecessors = [self._read_parents(node) for node in variables]
        self.order = self._sort_topologically(predecessors)
        self.sees = {v: predecessors[v] for v, node in enumerate(variables) if isinstance(node, Decision)}
        self.decisions = tuple(variable for variable in self.order if variable in self.sees)
        pgmpy_names = list(self._position_in_pgmpy)
        self.pgmpy = _build_graph(pgmpy_names, {v: predecessors[v] for v in self.order if v not in self.sees})
        self.parents = tuple(self.from_pgmpy_names(self.pgmpy.predecessors(name)) for name in pgmpy_names)
        self.families = tuple((*parents, variable) for variable, parents in enumerate(self.parents))

        base_cpds = dict(zip(map(id, base.nodes), base.pgmpy.cpds, strict=True)) if base else {}
        self.nodes: tuple[Variable, ...] = tuple(
            self._add_cpt(variable, node, pgmpy_names, base_cpds) for variable, node in enumerate(variables)
        )
        self.utilities = tuple(self._expand_utility(node) for node in nodes if isinstance(node, Utility))
        by_name: dict[Name, AnyNode] = {node.name: node for node in self.nodes}
        by_name |= {utility.node.name: utility.node for utility in self.utilities}
        self.all_nodes = tuple(by_name[node.name] for node in nodes)
        self.typed_nodes = tuple(by_name.get(node.name, node) for node in typed)
        if provenance and self.plates:
            provenance = provenance.pass_to_copies(self.plate_of, self.edges)
        self.provenance = provenance.validate(self.variables, self.edges) if provenance else Provenance()
        self._indexes: dict[int, pd.Index] = {}
        self._trial_cpts: list[np.ndarray] | None = None  # set by `with_cpts`, to override pgmpy's

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle would copy each view of a CPT separately, so the model is built again from the nodes.
        return Model, (self.typed_nodes, self.provenance), {"_trial_cpts": self._trial_cpts}

    def to_pgmpy_names(self, variables: Iterable[int]) -> list[str]:
        return [str(self.names[variable]) for variable in variables]

    def from_pgmpy_names(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(self._position_in_pgmpy.__getitem__, names))

    def _read_parents(self, node: AnyNode) -> tuple[int, ...]:
        try:
            parents = tuple(map(self.variables.position, node.parents))
        except UnknownNameError as error:
            raise ModelError(f"Among the parents of {node.name}, {error}") from None
        if len(set(parents)) < len(parents):
            raise ModelError(f"{node.name} lists a parent twice")
        return parents

    def _sort_topologically(self, predecessors: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
        try:
            return tuple(graphlib.TopologicalSorter(dict(enumerate(predecessors))).static_order())
        except graphlib.CycleError as error:
            cycle = " → ".join(str(self.names[variable]) for variable in error.args[1])
            raise ModelError(f"The edges form a cycle: {cycle}") from None

    def _make_axes(self, name: Name, parents: Sequence[int], states: Labels | None) -> Axes:
        self.check_states(parents)
        return Axes(name, [self.names[p] for p in parents], [self.states[p] for p in parents], states)

    def get_axes(self, variable: int) -> Axes:
        """Return the labels of the axes of a variable's CPT."""
        self.check_states([variable])
        return self._make_axes(self.names[variable], self.parents[variable], self.states[variable])

    def _add_cpt(
        self, variable: int, node: Variable, pgmpy_names: Sequence[str], base_cpds: dict[int, TabularCPD]
    ) -> Variable:
        """Validate the node's CPT and store it in pgmpy. Return the node as `nodes` will hold it."""
        if node.table is None and variable not in self.sees:
            return node
        # Appended directly, since add_cpds searches the list for each CPD, which is quadratic.
        if id(node) in base_cpds:
            self.pgmpy.cpds.append(base_cpds[id(node)])
            return node
        states = {pgmpy_names[member]: self.states[member].labels for member in self.families[variable]}
        if node.name in self.plate_of:
            [cpd] = self.plates[self.plate_of[node.name]].prototype.pgmpy.cpds
            self.pgmpy.cpds.append(make_cpd(np.moveaxis(cpd.values, 0, -1), states))
            return node
        axes = self.get_axes(variable)
        entries = _expand_cpt(node, axes)
        self.pgmpy.cpds.append(make_cpd(normalise_cpt(entries, axes), states))
        if callable(node.table):  # a function may not pickle, or may not give the same rows twice
            node = node.changed(table=entries, counts=node.counts)
        elif isinstance(node.table, NoisyOr):
            node = node.changed(table=name_causing_states(node.table, axes), counts=node.counts)
        if node.counts is None:
            return node
        return node.changed(counts=_expand_counts(node, axes), pseudo_counts=_expand_pseudo_counts(node, axes))

    def _expand_utility(self, node: Utility) -> UtilityTable:
        parents = self._read_parents(node)
        values = expand_finite_table(node.table, self._make_axes(node.name, parents, None))
        return UtilityTable(node.changed(table=values) if callable(node.table) else node, parents, values)

    @cached_property
    def edges(self) -> list[Edge]:
        """Every (parent, child), including the edges into decisions and utilities."""
        return [(self.variables.match(parent), node.name) for node in self.all_nodes for parent in node.parents]

    @cached_property
    def first_copies(self) -> list[int]:
        """For each variable, the first of the plate's copies that share its CPT, or itself if it shares none."""
        firsts: dict[Name, int] = {}
        return [firsts.setdefault(self.plate_of.get(name, name), v) for v, name in enumerate(self.names)]

    def list_distinct_cpts(self) -> list[int]:
        """Return the chance variables, with only the first of the copies that share a plate's CPT."""
        return [variable for variable in dict.fromkeys(self.first_copies) if variable not in self.sees]

    def pool_copies(self, tables: Sequence[np.ndarray]) -> dict[int, np.ndarray]:
        """Given a table for each variable, add those of a plate's copies together, under the first of them."""
        pooled: dict[int, np.ndarray] = {}
        for first, table in zip(self.first_copies, tables, strict=True):
            pooled[first] = pooled[first] + table if first in pooled else table
        return pooled

    def locate_cpt(self, name: Name) -> tuple["Model", int]:
        """Return the model that holds the CPT of a variable or of a whole plate, and its position in that model."""
        plates = Names(self.plates, "a plate")
        is_plate = self.variables.find(name) is None and plates.find(name) is not None
        model = self.plates[plates.match(name)].prototype if is_plate else self
        return model, model.variables.position(name)

    def get_names(self, variables: Iterable[int]) -> list[Name]:
        return [self.names[variable] for variable in variables]

    def format_names(self, variables: Iterable[int]) -> str:
        """List the variables for a message, in the order of the nodes."""
        return format_list(self.get_names(sorted(variables)))

    def to_pgmpy(self) -> DiscreteBayesianNetwork:
        """Return a writable copy of the pgmpy model, with the names as given. It has every CPT, or none."""
        network = _build_graph(self.names, {variable: self.parents[variable] for variable in self.order})
        if self.has_cpts:
            for family, cpt in zip(self.families, self.cpts, strict=True):
                network.cpds.append(make_cpd(cpt, {self.names[v]: self.nodes[v].states for v in family}).copy())
        return network

    def get_utility_values(self, node: Utility) -> np.ndarray:
        return next(utility.values for utility in self.utilities if utility.node is node)

    def with_cpts(self, cpts: Sequence[np.ndarray]) -> "Model":
        """Return this graph with trial CPTs for the engine, as in a step of EM. They bypass validation and `pgmpy`."""
        other = object.__new__(Model)
        vars(other).update(vars(self), _trial_cpts=list(cpts))
        vars(other).pop("variables_with_zeros", None)
        vars(other)["log_cpts"] = {v: logs for v, logs in self.log_cpts.items() if cpts[v] is self.cpts[v]}
        return other

    def check_decided(self, variables: Iterable[int], decided: Container[int]) -> None:
        """Raise ModelError if any of the variables is a decision that is not among the `decided`."""
        if self.decisions and (undecided := [v for v in variables if v in self.sees and v not in decided]):
            raise ModelError(
                f"The answer depends on an open decision: {self.format_names(undecided)}. "
                "Give the option that is taken, or ask `solve().network`, which follows the best policy"
            )

    def check_states(self, variables: Iterable[int]) -> None:
        if lacking := [self.names[variable] for variable in variables if not self.sizes[variable]]:
            raise ModelError(f"No states are given for {format_list(lacking)}")

    def check_cpts(self) -> None:
        if not self.has_cpts:
            lacking = [node.name for node in self.nodes if node.table is None and not isinstance(node, Decision)]
            raise ModelError(f"This network answers graph questions only: there is no CPT for {format_list(lacking)}")

    @property
    def has_cpts(self) -> bool:
        return self._trial_cpts is not None or len(self.pgmpy.cpds) == len(self.nodes)

    @property
    def cpts(self) -> list[np.ndarray]:
        """Read-only views of pgmpy's CPTs, each with an axis for each parent and then one for the variable."""
        return self._trial_cpts or self._cpt_views

    @cached_property
    def _cpt_views(self) -> list[np.ndarray]:
        self.check_cpts()
        return [cpd.values.transpose(*range(1, cpd.values.ndim), 0) for cpd in self.pgmpy.cpds]

    @cached_property
    def log_cpts(self) -> dict[int, np.ndarray]:
        """The logarithms of each binomial CPT that has entries too small for a float, which `cpts` rounds to 0."""
        underflowed = {}
        for variable, node in enumerate(self.nodes):
            if isinstance(node.table, Binomial) and self.first_copies[variable] == variable and self.has_cpts:
                logs = expand_binomial(node.table, self.get_axes(variable), "logs")
                if logs.min(where=np.isfinite(logs), initial=0) < math.log(sys.float_info.min):
                    underflowed[variable] = logs
        if not underflowed:
            return {}
        return {v: underflowed[first] for v, first in enumerate(self.first_copies) if first in underflowed}

    def expand_given_cpt(self, variable: int) -> np.ndarray:
        """Return a CPT with its numbers as given: any Fractions are kept, and rows are not rescaled."""
        return _expand_cpt(self.nodes[variable], self.get_axes(variable))

    def expand_exact_cpt(self, variable: int) -> np.ndarray:
        """Return a CPT in Fractions, whose rows sum to exactly 1."""
        shape = self.cpts[variable].shape
        if isinstance(table := self.nodes[variable].table, NoisyOr):
            return expand_noisy_or(table, self.get_axes(variable), as_fraction)
        if isinstance(table, Binomial):
            return expand_binomial(table, self.get_axes(variable), "fractions")
        cpt = np.array([as_fraction(entry) for entry in self.expand_given_cpt(variable).flat]).reshape(shape)
        return cpt / cpt.sum(axis=-1, keepdims=True)

    @cached_property
    def children(self) -> tuple[list[int], ...]:
        return tuple(sorted(self.from_pgmpy_names(self.pgmpy.successors(text))) for text in self._position_in_pgmpy)

    @cached_property
    def assignment_codes(self) -> dict[tuple[Any, Any], tuple[int, int]]:
        """The (variable, code) of each (name, state) as the nodes spell them."""
        return {(n.name, state): (v, code) for v, n in enumerate(self.nodes) for code, state in enumerate(n.states)}

    @cached_property
    def variables_with_zeros(self) -> set[int]:
        return {variable for variable, cpt in enumerate(self.cpts) if not cpt.all()}

    def make_index(self, variables: Sequence[int]) -> pd.Index:
        """Return a pandas index of one variable's states, or of every combination for several."""
        if len(variables) > 1:
            return pd.MultiIndex.from_product([self.make_index([variable]) for variable in variables])
        [variable] = variables
        if variable not in self._indexes:
            self._indexes[variable] = self._index_states(variable)
        return self._indexes[variable].view()

    def _index_states(self, variable: int) -> pd.Index:
        states = self.nodes[variable].states
        if not all(isinstance(state, str) for state in states):
            return pd.Index(states, name=self.names[variable])
        # Building an index of text takes longer than a query, but slicing one is quick.
        texts, offsets = self._states_as_text
        index = texts[offsets[variable] : offsets[variable + 1]]
        index.name = self.names[variable]
        return index

    @cached_property
    def _states_as_text(self) -> tuple[pd.Index, list[int]]:
        return pd.Index([str(state) for node in self.nodes for state in node.states]), [0, *accumulate(self.sizes)]

    def to_series(self, variables: Sequence[int], probabilities: np.ndarray) -> pd.Series:
        """Label a distribution, which has an axis for each variable, by the variables' states."""
        return pd.Series(probabilities.ravel(), self.make_index(variables), name="probability", copy=False)

    @cached_property
    def state_index(self) -> pd.MultiIndex:
        """An index of every (variable, state)."""
        keys = [(type(state), state) for node in self.nodes for state in node.states]  # since True equals 1
        code_by_key = {key: code for code, key in enumerate(dict.fromkeys(keys))}
        states = pd.Index([state for _, state in code_by_key], dtype=object)
        codes = [np.repeat(np.arange(len(self.nodes)), self.sizes), [code_by_key[key] for key in keys]]
        index_type = pd.MultiIndex if states.is_unique else _IndexWithEqualStates
        return index_type([self.names, states], codes, names=["variable", "state"], verify_integrity=False)

    def size(self, variables: Iterable[int]) -> int:
        """Return the number of combinations of the variables' states."""
        return math.prod(map(self.sizes.__getitem__, variables))

    def ancestors(self, variables: Iterable[int]) -> set[int]:
        """Return the variables and their ancestors."""
        return find_reachable(self.parents, variables)

    def descendants(self, variables: Iterable[int]) -> set[int]:
        """Return the variables and their descendants."""
        return find_reachable(self.children, variables)

    def positions(self, names: Any) -> tuple[int, ...]:
        """Return the variables for one name or a collection of names. Those of a set are sorted."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            return (self.variables.position(names),)
        positions = map(self.variables.position, names)
        return tuple(sorted(positions) if isinstance(names, set | frozenset) else dict.fromkeys(positions))

    def read_targets(self, names: Any) -> tuple[int, ...]:
        """Return the `positions` of a query's targets, of which there must be at least one."""
        if not (targets := self.positions(names)):
            raise BayesworkError("Name at least one variable to ask about")
        return targets

    def encode_state(self, variable: int, value: Any) -> int:
        """Return the code of the state that the value names, or of the bin in which it falls."""
        code = self.states[variable].find(value)
        if code is not None:
            return code
        cuts = self.nodes[variable].cuts
        if cuts is not None and (code := find_bin(value, cuts)) is not None:
            return code
        raise self.states[variable].make_unknown_error(value)


def _build_plates(nodes: Sequence[AnyNode]) -> dict[Name, Plate]:
    """Validate each repeated node's CPT once, under the names that it was typed with."""
    if not (repeated := find_plates(nodes)):
        return {}
    variables = [node for node in nodes if not isinstance(node, Utility)]
    states = {name: node.states for node in variables for name in [node.name, *list_copy_names(node)]}
    names, plates = Names(states, "a variable"), {}
    for node in repeated:
        try:
            parents = [name for name in dict.fromkeys(map(names.match, node.parents)) if name != node.name]
        except UnknownNameError as error:
            raise ModelError(f"Among the parents of {node.name}, {error}") from None
        prototype = Model([*(Node(parent, states[parent]) for parent in parents), node.changed(repeats=None)])
        plates[node.name] = Plate(cast(Node, prototype.nodes[-1]).changed(repeats=node.repeats), prototype)
    return plates


def _build_graph(names: Sequence[Name], parents: Mapping[int, Sequence[int]]) -> DiscreteBayesianNetwork:
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(names)
    # networkx's method, since pgmpy's searches for a cycle at every edge and the order has already ruled one out.
    edges = [(names[parent], names[child]) for child in parents for parent in parents[child]]
    nx.DiGraph.add_edges_from(network, edges, weight=None)
    return network


def _expand_cpt(node: Variable, axes: Axes) -> np.ndarray:
    size = len(node.states)
    return expand_table(np.full(size, 1 / size) if isinstance(node, Decision) else node.table, axes)


def make_cpd(cpt: np.ndarray, states: Mapping[Any, Sequence[Any]]) -> TabularCPD:
    """Wrap a CPT for pgmpy, without keeping a copy. `states` has the labels of each of its axes, the child's last."""
    *parents, child = states
    *parent_sizes, size = cpt.shape
    state_names = {name: list(labels) for name, labels in states.items()}
    cpd = TabularCPD(child, size, cpt.reshape(-1, size).T, parents, parent_sizes, state_names)
    # pgmpy puts the child's axis first. As a transposed view, its array keeps the layout that the engine is fastest on.
    cpd.values = cpt.transpose(cpt.ndim - 1, *range(cpt.ndim - 1))
    return cpd


def find_reachable(neighbours: Sequence[Iterable[int]], sources: Iterable[int]) -> set[int]:
    """Return the sources and every vertex that can be reached from them, by breadth-first search."""
    visited = set(sources)
    queue = list(visited)
    for vertex in queue:
        for neighbour in neighbours[vertex]:
            if neighbour not in visited:
                visited.add(neighbour)
                queue.append(neighbour)
    return visited


def _check_nodes(nodes: Sequence[AnyNode]) -> None:
    if not all(isinstance(node, AnyNode) for node in nodes) or all(isinstance(node, Utility) for node in nodes):
        raise ModelError(
            "A network needs a list of one or more Nodes; GaussianNodes go in a GaussianNetwork or a MixedNetwork"
        )
    name, times = Counter(str(node.name) for node in nodes).most_common(1)[0]
    if times > 1:
        raise ModelError(f"{times} nodes are named {name}")


def _expand_counts(node: Variable, axes: Axes) -> np.ndarray:
    table = np.full(axes.parent_sizes, node.counts) if isinstance(node.counts, Real) else node.counts
    counts = expand_finite_table(table, Axes(f"the counts of {node.name}", axes.parents, axes.parent_states, None))
    if np.count_nonzero(counts < 0):
        raise ModelError(f"The counts of {node.name} cannot be negative")
    return counts


def _expand_pseudo_counts(node: Variable, axes: Axes) -> float | np.ndarray | None:
    if node.pseudo_counts is None:
        return None
    is_number = isinstance(node.pseudo_counts, Real)
    pseudo_counts = float(node.pseudo_counts) if is_number else expand_table(node.pseudo_counts, axes).astype(float)
    if np.count_nonzero((pseudo_counts >= 0) & (pseudo_counts < math.inf)) < np.size(pseudo_counts):
        raise ModelError(f"The pseudo-counts of {node.name} must be numbers of 0 or more")
    return pseudo_counts
