"""A conditional linear Gaussian network: validation, reading evidence, and conversion to TOML and pgmpy."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, cast

import msgspec
import numpy as np
import pandas as pd

from bayeswork.core.codes import CodedColumns, Given, is_missing
from bayeswork.core.errors import BayesworkError, FormatError, ModelError, TooLargeError, UnknownNameError
from bayeswork.core.files import validate_toml_table
from bayeswork.core.labels import Name, format_list
from bayeswork.core.pgmpy_api import LinearGaussianBayesianNetwork, LinearGaussianCPD
from bayeswork.gaussian.nodes import (
    GaussianCPD,
    GaussianNode,
    copy_gaussian_node,
    expand_node,
    format_gaussian_node,
    read_mixed_nodes,
    require_number,
)
from bayeswork.network.cases import Ignored, check_similar_columns, match_columns, read_cases
from bayeswork.network.editing import force_state
from bayeswork.network.evidence import Evidence, read_evidence
from bayeswork.network.formats import toml
from bayeswork.network.graph import count_parameters
from bayeswork.network.model import Model, Provenance
from bayeswork.network.nodes import Node
from bayeswork.network.plates import list_copy_names
from bayeswork.tables.columns import Column, Unknown, map_collecting_errors

MAX_VARIABLES = 1000  # the equations are dense, so memory grows with the square of this and time with its cube

MixedNode: TypeAlias = Node | GaussianNode


class Cases(NamedTuple):
    """Rows of evidence: discrete columns as batch inference takes them, and numbers of shape (rows, variables).

    A missing number is NaN, as is every entry of a discrete variable. The evidence of one query has no `labels`.
    """

    codes: CodedColumns
    values: np.ndarray
    labels: pd.Index | None = None


class MixedEvidence(NamedTuple):
    """The evidence of one query, on the discrete variables and on the numbers."""

    discrete: Evidence
    numbers: dict[int, float]

    @property
    def observed(self) -> list[int]:
        """The variables with hard evidence."""
        return [*self.discrete.hard, *self.numbers]

    def to_cases(self, n_variables: int) -> Cases:
        values = np.full((1, n_variables), np.nan)
        values[0, list(self.numbers)] = list(self.numbers.values())
        codes = {variable: np.array([code]) for variable, code in self.discrete.hard.items()}
        return Cases(codes | {v: (soft / soft.max())[:, None] for v, soft in self.discrete.soft.items()}, values)


def check_variable_count(n_variables: int) -> None:
    if n_variables > MAX_VARIABLES:
        raise TooLargeError(f"A Gaussian network can have {MAX_VARIABLES:,} variables, not {n_variables:,}")


class GaussianModel:
    """A validated conditional linear Gaussian network, in which a variable is a position in `nodes`.

    Attributes
    ----------
    graph : Model
        Every variable and edge, with no CPTs.
    typed_nodes : tuple
        The nodes as given, where `nodes` has the copies of each plate.
    cpds : dict
        The parameters of each numeric variable. Any other variable is discrete.
    discrete_parents, numeric_parents : dict
        Those of each numeric variable, in the order of its CPD.
    """

    def __init__(self, nodes: Iterable[MixedNode], provenance: Provenance | None = None):
        self.typed_nodes = typed = tuple(nodes) if isinstance(nodes, Iterable) else ()
        if not typed or not all(isinstance(node, MixedNode) for node in typed):
            raise ModelError("A mixed network needs a list of Nodes and GaussianNodes, with no decisions or utilities")
        equations = {node.name: node for node in typed if isinstance(node, GaussianNode)}
        check_variable_count(len({name for node in equations.values() for name in list_copy_names(node)}))
        self.graph = Model(map(_to_graph_node, typed), provenance)
        numeric = {}
        for variable, node in enumerate(self.graph.nodes):
            if equation := equations.get(self.graph.plate_of.get(node.name, node.name)):
                numeric[variable] = (
                    copy_gaussian_node(equation, node.name, node.parents) if equation.repeats else equation
                )
        self.nodes: tuple[MixedNode, ...] = tuple(numeric.values())
        self.discrete_parents = {v: self.graph.parents[v][: len(n.discrete_parents)] for v, n in numeric.items()}
        self.numeric_parents = {v: self.graph.parents[v][len(n.discrete_parents) :] for v, n in numeric.items()}
        check_parent_kinds(self.graph, self.numeric_parents)
        if len(numeric) < len(self.graph.nodes):
            self.discrete.check_cpts()
            self.nodes = tuple(numeric.get(v) or cast(Node, node) for v, node in enumerate(self.discrete.nodes))
            self.typed_nodes = tuple(equations.get(n.name) or cast(Node, n) for n in self.discrete.typed_nodes)
        self.cpds = {variable: expand_node(node, self.graph) for variable, node in numeric.items()}
        self.cache: dict[Any, Any] = {}  # for inference

    def __reduce__(self) -> tuple[Any, ...]:
        return GaussianModel, (self.typed_nodes, self.graph.provenance)

    @cached_property
    def discrete(self) -> Model:
        """The discrete variables with their CPTs, and a placeholder for each continuous one."""
        return Model(map(to_discrete_node, self.typed_nodes), Provenance(forced=self.graph.provenance.forced))

    def with_parameters(self, cpts: Sequence[np.ndarray], cpds: dict[int, GaussianCPD]) -> "GaussianModel":
        """Return this graph with trial parameters for inference, as in a step of EM. Its `nodes` do not change."""
        other = object.__new__(GaussianModel)
        vars(other).update(vars(self), discrete=self.discrete.with_cpts(cpts), cpds=cpds, cache={})
        return other

    def count_parameters(self) -> int:
        cpds = [self.cpds[variable] for variable in self.graph.list_distinct_cpts() if variable in self.cpds]
        return count_parameters(self.discrete) + sum(cpd.count_parameters() for cpd in cpds)

    def read_number(self, variable: int, value: object) -> float:
        return require_number(value, f"The value of {self.graph.names[variable]}")

    def read_evidence(self, given: Given) -> MixedEvidence:
        """Read `{name: number}`, and evidence on discrete variables as a `Network` does. Leave out missing values."""
        if given is not None and (not hasattr(given, "items") or isinstance(given, pd.DataFrame)):
            raise BayesworkError(f"Give the evidence as {{variable: number}}, not as a {type(given).__name__}")
        return self.read_pairs(() if given is None else given.items())

    def read_pairs(self, pairs: Iterable[tuple[Name, object]]) -> MixedEvidence:
        values: dict[int, object] = {}
        for name, value in pairs:
            if not is_missing(value):
                if (variable := self.graph.variables.position(name)) in values:
                    raise BayesworkError(f"{self.graph.names[variable]} is given twice")
                values[variable] = value
        numbers = {v: self.read_number(v, value) for v, value in values.items() if v in self.cpds}
        states = {self.graph.names[v]: value for v, value in values.items() if v not in self.cpds}
        return MixedEvidence(read_evidence(self.graph, states or None), numbers)

    def read_cases(
        self, cases: pd.DataFrame, targets: Collection[int], ignore: Ignored, unknown: Unknown, is_whole: bool
    ) -> Cases:
        """Encode the columns that name variables. The targets' columns are not read."""
        positions = match_columns(self.graph, cases, ignore)
        positions = {variable: position for variable, position in positions.items() if variable not in targets}
        absent = [
            variable for variable in range(len(self.nodes)) if variable not in targets and variable not in positions
        ]
        if absent:
            check_similar_columns(self.discrete, cases, absent, ignore)
        if not positions:
            names = format_list(self.graph.get_names(absent))
            raise UnknownNameError(f"No column ({format_list(cases.columns)}) names a variable to observe ({names})")
        numeric = [variable for variable in positions if variable in self.cpds]
        columns = [Column(cases.iloc[:, positions[v]], cases.columns[positions[v]]) for v in numeric]
        values = np.full((len(self.nodes), len(cases)), np.nan)
        for variable, numbers in zip(numeric, map_collecting_errors(Column.numbers, columns), strict=True):
            values[variable] = numbers
        discrete = positions.keys() - numeric
        skipped = set(range(len(self.nodes))) - discrete
        codes = read_cases(self.discrete, cases, skipped, ignore, unknown, is_whole) if discrete else {}
        return Cases(codes, np.ascontiguousarray(values.T), cases.index)

    def intervene(self, forced: MixedEvidence) -> list[MixedNode]:
        """Return the nodes after do(forced): each forced variable is a constant, with no parents."""
        changed: dict[int, MixedNode] = {v: GaussianNode(self.graph.names[v], x, 0) for v, x in forced.numbers.items()}
        changed |= {v: force_state(self.graph.nodes[v], code) for v, code in forced.discrete.hard.items()}
        by_name = {node.name: node for node in changed.values()}
        return [by_name.pop(node.name, node) for node in self.typed_nodes] + list(by_name.values())


def check_parent_kinds(graph: Model, numeric_parents: Mapping[int, Collection[int]]) -> None:
    """Refuse a parent of the wrong kind. `numeric_parents` has each continuous variable's parents with slopes."""
    names = graph.names
    for child, parents in enumerate(graph.parents):
        for parent in parents:
            is_number = parent in numeric_parents
            if is_number and child not in numeric_parents:
                raise ModelError(
                    f"{names[child]} is discrete, so the number {names[parent]} cannot be its parent: "
                    f"cut {names[parent]} into bins, or reverse the edge (valid for prediction, but not for do)"
                )
            if is_number != (parent in numeric_parents.get(child, ())):
                advice = "a number, so it takes a slope in" if is_number else "discrete, so it goes in"
                place = "`parents`" if is_number else "`by` or `shifts`"
                raise ModelError(f"Among the parents of {names[child]}, {names[parent]} is {advice} {place}")


def list_parent_names(node: MixedNode) -> list[Name]:
    """Return a node's discrete parents, and then its continuous ones."""
    return [*node.discrete_parents, *node.parents] if isinstance(node, GaussianNode) else list(node.parents)


def to_discrete_node(node: MixedNode) -> Node:
    """Replace a Gaussian node by a root with one bin, which holds its position among the discrete nodes."""
    return node if isinstance(node, Node) else Node(node.name, ["any number"], [1], cuts=[], repeats=node.repeats)


def _to_graph_node(node: MixedNode) -> Node:
    if isinstance(node, Node):
        return node.changed(table=None)
    return Node(node.name, parents=list_parent_names(node), repeats=node.repeats)


class _NetworkKeys(msgspec.Struct):
    kind: str
    format: int = toml.FORMAT
    nodes: dict[str, Any] = {}
    provenance: dict[str, Any] = {}


def read_document(document: dict[str, Any], kind: str) -> tuple[list[Any], Provenance]:
    """Read the nodes and the provenance from a TOML document."""
    keys = validate_toml_table(document, _NetworkKeys, f"a {kind.replace('gaussian', 'Gaussian')} network's file")
    if not keys.nodes:
        raise FormatError("the file declares no variables")
    return read_mixed_nodes(keys.nodes), toml.read_provenance(keys.provenance)


def format_document(model: GaussianModel, kind: str) -> Iterator[str]:
    """Yield the lines of the network's TOML file."""
    yield f"format = {toml.FORMAT}"
    yield f'kind = "{kind}"'
    for node in model.typed_nodes:
        yield from toml.format_node(model.discrete, node) if isinstance(node, Node) else format_gaussian_node(node)
    yield from toml.format_provenance(model.graph.provenance)


def build_pgmpy_network(model: GaussianModel) -> LinearGaussianBayesianNetwork:
    network = LinearGaussianBayesianNetwork()
    network.add_nodes_from(model.graph.names)
    for variable in model.graph.order:
        node, parents = model.nodes[variable], model.graph.get_names(model.graph.parents[variable])
        assert isinstance(node, GaussianNode)
        network.add_edges_from([(parent, node.name) for parent in parents])
        # Appended directly: add_cpds searches the list for each, which is quadratic.
        network.cpds.append(LinearGaussianCPD(node.name, [node.intercept, *node.parents.values()], node.sd, parents))
    return network


def read_pgmpy_nodes(network: LinearGaussianBayesianNetwork) -> list[GaussianNode]:
    if not isinstance(network, LinearGaussianBayesianNetwork):
        raise ModelError(f"Expected a pgmpy LinearGaussianBayesianNetwork, not a {type(network).__name__}")
    cpds, nodes = {cpd.variable: cpd for cpd in network.cpds}, []
    for name in network.nodes:
        cpd, parents = cpds.get(name), list(network.predecessors(name))
        if cpd is None or set(cpd.evidence) != set(parents) or len(cpd.beta) != len(parents) + 1:
            raise ModelError(f"{name} needs a LinearGaussianCPD over its parents in the graph, {parents}")
        nodes.append(GaussianNode(name, cpd.beta[0], cpd.std, dict(zip(cpd.evidence, cpd.beta[1:], strict=True))))
    return nodes
