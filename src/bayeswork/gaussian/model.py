"""A linear Gaussian network's nodes and equations: validation, conditioning, and conversion to TOML and pgmpy."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from bayeswork.core.codes import Given, is_missing
from bayeswork.core.errors import (
    BayesworkError,
    FormatError,
    ImpossibleEvidenceError,
    ModelError,
    TooLargeError,
    UnknownNameError,
)
from bayeswork.core.files import validate_toml_table
from bayeswork.core.labels import Name, format_list
from bayeswork.core.pgmpy_api import LinearGaussianBayesianNetwork, LinearGaussianCPD
from bayeswork.gaussian.arc_reversal import (
    Equations,
    MultivariateNormal,
    ReversedEquations,
    batch_patterns,
    compute_sds,
)
from bayeswork.gaussian.nodes import GaussianNode, format_gaussian_node, read_gaussian_node, require_number
from bayeswork.network.cases import check_renamed_columns, match_columns
from bayeswork.network.formats import toml
from bayeswork.network.model import Model, Provenance
from bayeswork.network.nodes import Node
from bayeswork.notation.syntax import Relation
from bayeswork.tables.columns import Column, map_collecting_errors, select_columns

MAX_VARIABLES = 1000  # the equations are dense, so memory grows with the square of this and time with its cube


def check_variable_count(n_variables: int) -> None:
    if n_variables > MAX_VARIABLES:
        raise TooLargeError(f"A Gaussian network can have {MAX_VARIABLES:,} variables, not {n_variables:,}")


class GaussianModel:
    """A validated linear Gaussian network. A variable is a position in `nodes`, and a missing value is NaN."""

    def __init__(self, nodes: Iterable[GaussianNode], provenance: Provenance | None = None):
        self.nodes = tuple(nodes) if isinstance(nodes, Iterable) else ()
        if not self.nodes or not all(isinstance(node, GaussianNode) for node in self.nodes):
            raise ModelError("A Gaussian network needs a list of one or more GaussianNodes; Nodes go in a Network")
        if conditional := [node.name for node in self.nodes if node.discrete_parents]:
            raise ModelError(f"{conditional[0]} has discrete parents, so it belongs in a MixedNetwork")
        check_variable_count(len(self.nodes))
        self.graph = Model([Node(node.name, parents=list(node.parents)) for node in self.nodes], provenance)
        slopes = np.zeros((len(self.nodes), len(self.nodes)))
        for variable, node in enumerate(self.nodes):
            slopes[variable, list(self.graph.parents[variable])] = list(node.parents.values())
        intercepts, sds = np.array([(node.intercept, node.sd) for node in self.nodes]).T
        self.equations = Equations(intercepts, slopes, sds, np.array(self.graph.order))

    def read_evidence(self, given: Given) -> dict[int, float]:
        """Convert `{name: number}` to `{variable: float}`, leaving out missing values."""
        if given is None:
            return {}
        if not hasattr(given, "items") or isinstance(given, pd.DataFrame):
            raise BayesworkError(f"Give findings as {{variable: number}}, not as a {type(given).__name__}")
        return self._read_values((name, value) for name, value in given.items() if not is_missing(value))

    def read_relations(self, relations: Iterable[Relation]) -> dict[int, float]:
        """Return the number that each relation, such as `Height>180`, compares its variable with."""
        return self._read_values((relation.name, relation.state) for relation in relations)

    def _read_values(self, pairs: Iterable[tuple[Name, object]]) -> dict[int, float]:
        values: dict[int, float] = {}
        for name, value in pairs:
            variable = self.graph.variables.position(name)
            if variable in values:
                raise BayesworkError(f"{self.graph.names[variable]} is given twice")
            values[variable] = require_number(value, f"The value of {self.graph.names[variable]}")
        return values

    def read_cases(
        self, cases: pd.DataFrame, ignore: Hashable | Iterable[Hashable], target: int | None = None
    ) -> np.ndarray:
        """Return values of shape (cases, variables). The target's column is not read."""
        positions = match_columns(self.graph, cases, ignore)
        positions = {variable: position for variable, position in positions.items() if variable != target}
        absent = [variable for variable in range(len(self.nodes)) if variable != target and variable not in positions]
        ignored = list(select_columns(ignore, cases.columns))
        check_renamed_columns(self._binned_model, cases.drop(columns=ignored), absent)
        if not positions:
            names = format_list(self.graph.get_names(absent))
            raise UnknownNameError(f"No column ({format_list(cases.columns)}) names a variable to observe ({names})")
        values = np.full((len(cases), len(self.nodes)), np.nan)
        columns = [Column(cases.iloc[:, position], cases.columns[position]) for position in positions.values()]
        values[:, list(positions)] = np.column_stack(map_collecting_errors(Column.numbers, columns))
        return values

    @cached_property
    def _binned_model(self) -> Model:
        """A discrete stand-in, binned so that `check_renamed_columns` notices a misnamed numeric column."""
        return Model(Node(name, ["any number"], cuts=[]) for name in self.graph.names)

    def intervene(self, forced: Mapping[int, float]) -> list[GaussianNode]:
        """Return the nodes after do(forced): each forced variable is a constant, with no parents."""
        return [GaussianNode(node.name, forced[v], 0) if v in forced else node for v, node in enumerate(self.nodes)]

    def condition(self, evidence: Mapping[int, float]) -> MultivariateNormal:
        """Return the joint posterior of all the variables. An observed one has an sd of 0."""
        self._check_overflow()
        return self._condition_unchecked(evidence)

    def _condition_unchecked(self, evidence: Mapping[int, float]) -> MultivariateNormal:
        row = np.full(len(self.nodes), np.nan)
        row[list(evidence)] = list(evidence.values())
        [batch] = batch_patterns(row[None], self.equations.order)
        equations, [hidden] = ReversedEquations(self.equations, row[None], batch), batch.hidden
        if equations.find_contradictions().any():
            raise ImpossibleEvidenceError(self._describe_contradiction(row))
        means, roots = equations.solve_posterior()
        posterior = MultivariateNormal(row, np.zeros((len(row), len(hidden))))
        posterior.means[hidden], posterior.root[hidden] = means[0, 0], roots[0]
        return posterior

    def condition_rows(self, values: np.ndarray, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean and sd of every cell, given the observed values in its row."""
        self._check_overflow()
        means, sds, is_impossible = values.copy(), np.zeros(values.shape), np.zeros(len(values), bool)
        for batch in batch_patterns(values, self.equations.order):
            equations = ReversedEquations(self.equations, values, batch)
            cells = batch.rows[..., None], batch.hidden[:, None]
            means[cells], roots = equations.solve_posterior()
            sds[cells] = compute_sds(roots)[:, None]
            is_impossible[batch.rows] = equations.find_contradictions()
        if is_impossible.any():
            row = is_impossible.argmax()
            raise ImpossibleEvidenceError(f"Row {index[row]}: {self._describe_contradiction(values[row])}")
        return means, sds

    def compute_log_densities(self, values: np.ndarray) -> np.ndarray:
        """Return the log density of each row's observed values, which is -inf if they are impossible."""
        log_densities = np.zeros(len(values))
        for batch in batch_patterns(values, self.equations.order):
            log_densities[batch.rows] = ReversedEquations(self.equations, values, batch).compute_log_densities()
        return log_densities

    def _check_overflow(self) -> None:
        if not self._is_prior_finite:
            raise ModelError("The slopes make a mean or an sd too large for a float")

    @cached_property
    def _is_prior_finite(self) -> bool:
        with np.errstate(over="ignore", invalid="ignore"):
            prior = self._condition_unchecked({})
            return bool(np.isfinite(prior.means + prior.sds).all())

    def _describe_contradiction(self, row: np.ndarray) -> str:
        observed = np.flatnonzero(~np.isnan(row))
        evidence = format_list(f"{self.graph.names[variable]}={row[variable]:.15g}" for variable in observed)
        return f"The evidence contradicts a variable that is forced or has an sd of 0: {evidence}"


class _GaussianKeys(msgspec.Struct):
    kind: str
    format: int = toml.FORMAT
    nodes: dict[str, Any] = {}
    provenance: dict[str, Any] = {}


def read_gaussian(document: dict[str, Any]) -> tuple[list[GaussianNode], Provenance]:
    """Read the nodes and the provenance from a TOML document."""
    keys = validate_toml_table(document, _GaussianKeys, "a Gaussian network's file")
    if not keys.nodes:
        raise FormatError("the file declares no variables")
    nodes = [read_gaussian_node(key, section, keys.nodes) for key, section in keys.nodes.items()]
    return nodes, toml.read_provenance(keys.provenance)


def format_gaussian(model: GaussianModel) -> Iterator[str]:
    """Yield the lines of the network's TOML file."""
    yield f"format = {toml.FORMAT}"
    yield 'kind = "gaussian"'
    for node in model.nodes:
        yield from format_gaussian_node(node)
    yield from toml.format_provenance(model.graph.provenance)


def build_pgmpy_network(model: GaussianModel) -> LinearGaussianBayesianNetwork:
    network = LinearGaussianBayesianNetwork()
    network.add_nodes_from(model.graph.names)
    for variable in model.graph.order:
        node, parents = model.nodes[variable], model.graph.get_names(model.graph.parents[variable])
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
