"""pgmpy's CPDs for a network, built from the rows that its author wrote or from its data set.

Our own CPT arrays, counting and `PseudoCounts` are left unused on purpose, so that a fault in them cannot hide from
the cross-check. In pgmpy a variable is its name as a string, and a state is its code: its position among the states.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlog1py, xlogy

from bayeswork.core.labels import Labels, Name, Names, State
from bayeswork.core.numbers import as_number, read_number
from bayeswork.core.pgmpy_api import DAG, DiscreteBayesianEstimator, DiscreteBayesianNetwork, TabularCPD
from bayeswork.kinds.evaluator import UnansweredError
from bayeswork.network.nodes import AnyNode, Binomial, Decision, NoisyOr, Rules, Utility
from bayeswork.notation.syntax import Call, find_truth_value

Codes: TypeAlias = tuple[int, ...]
SmoothingKey: TypeAlias = float | Mapping[str, Any]

_CELL = "the cell of the joint table"
_MAX_JOINT_STATES = 2**22  # a higher limit cross-checks more claims, but costs memory and time


class PlateIndex:
    """The node of each variable, among nodes of any kind. The copies of a plate all have the one that was typed."""

    def __init__(self, nodes: Iterable[Any]):
        typed = {str(node.name): node for node in nodes}
        self._typed, self._names = typed, Names(typed, "a node")
        self.nodes: dict[str, Any] = {}
        for name, node in typed.items():
            names = [f"{name}[{i + 1}]" for i in range(node.repeats)] if node.repeats else [name]
            self.nodes |= {copy: typed.get(copy, node) for copy in names}

    def resolve(self, child: str, parents: Iterable[Name]) -> list[str]:
        """Return the parents' names for one variable. A repeated parent takes the child's own subscript."""
        subscript = child.removeprefix(str(self.nodes[child].name))
        names = [str(p) if self._names.find(str(p)) is None else self._names.match(str(p)) for p in parents]
        return [name + subscript if name in self._typed and self._typed[name].repeats else name for name in names]


class NameMatcher:
    """A network's chance and decision nodes, for matching a user's names and states to pgmpy's variables and codes.

    Each copy of a plate has the plate's own node, so its parents are found by `match_parents`.
    """

    def __init__(self, nodes: Iterable[AnyNode]):
        self.plates = PlateIndex(node for node in nodes if not isinstance(node, Utility))
        self.nodes: dict[str, Any] = self.plates.nodes
        self.variables = Names(self.nodes, "a variable")
        self.states = {name: Labels(node.states, f"a state of {name}") for name, node in self.nodes.items()}

    def match(self, names: Iterable[Name] | Name) -> list[str]:
        """Return the distinct variables with these names."""
        names = [names] if isinstance(names, str | int) else names
        return list(dict.fromkeys(self.variables.match(str(name)) for name in names))

    def find_states(self, name: str) -> Labels | None:
        position = self.variables.find(name)
        return None if position is None else self.states[self.variables.labels[position]]

    def match_parents(self, child: str, parents: Iterable[Name]) -> list[str]:
        return self.match(self.plates.resolve(child, parents))

    def get_parents(self, name: str) -> list[str]:
        """Return a variable's parents. A decision has none, since it is set rather than inferred."""
        node = self.nodes[name]
        return [] if isinstance(node, Decision) else self.match_parents(name, node.parents)

    def build_graph(self) -> DAG:
        graph = DAG([(parent, name) for name in self.nodes for parent in self.get_parents(name)])
        graph.add_nodes_from(self.nodes)
        return graph

    def count_states(self, *names: str) -> int:
        """Count the joint states of the variables."""
        return math.prod(len(self.nodes[name].states) for name in names)

    def build_index(self, names: list[str]) -> pd.Index:
        """List the joint states of the variables, with the last changing fastest."""
        self.check_joint_size(names)
        levels = [pd.Index(self.nodes[name].states, dtype=object, name=name) for name in names]
        return pd.MultiIndex.from_product(levels) if len(levels) > 1 else levels[0]

    def check_joint_size(self, names: list[str]) -> None:
        if self.count_states(*names) > _MAX_JOINT_STATES:
            raise UnansweredError("pgmpy would list too many combinations")

    def encode(self, name: str, value: object) -> int:
        """Return the code of the state that the value names, or of the bin that it falls in."""
        code, edges, number = self.states[name].find(value), self.nodes[name].cuts, read_number(str(value))
        if code is None and isinstance(value, bool):
            code = find_truth_value(self.states[name], value)
        if code is not None:
            return code
        if edges is None or number is None:
            raise UnansweredError(f"{value!r} is not a state of {name}")
        return sum(float(number) >= edge for edge in edges)

    def list_numbers(self, name: str) -> np.ndarray:
        """Return the number that each state stands for."""
        node = self.nodes[name]
        return np.array([float(Fraction(value)) for value in node.typical or node.states])

    def encode_one_hot(self, name: str, value: object) -> list[float]:
        return [float(code == self.encode(name, value)) for code in range(self.count_states(name))]

    def encode_assignment(self, assignment: Mapping[Any, Any]) -> dict[str, int]:
        names = self.match(assignment)
        return dict(zip(names, map(self.encode, names, assignment.values()), strict=True))

    def encode_keys(self, parents: list[str], table: Mapping[Any, Any]) -> dict[Codes, Any]:
        """Key a CPT or utility table by the codes of its parents' states, in place of their labels."""
        keys = (key if isinstance(key, tuple) else (key,) for key in table)
        return {tuple(map(self.encode, parents, key)): row for key, row in zip(keys, table.values(), strict=True)}

    def encode_data(self, data: pd.DataFrame) -> pd.DataFrame:
        """Encode the columns that name variables, with NaN for a missing value."""
        cases = {}
        for column, cells in data.items():
            if self.variables.find(column) is not None:
                [name] = self.match(column)
                codes = {cell: self.encode(name, cell) for cell in cells.dropna().unique()}
                cases[name] = cells.astype(object).map(codes)
        return pd.DataFrame(cases, dtype=float)


def build_network(cpds: Iterable[TabularCPD]) -> DiscreteBayesianNetwork:
    network = DiscreteBayesianNetwork()
    for cpd in cpds:
        network.add_node(cpd.variable)
        network.add_edges_from((parent, cpd.variable) for parent in cpd.variables[1:])
        network.cpds.append(cpd)  # add_cpds searches the list each time, which is quadratic
    return network


def build_cpd(name: str, parent_sizes: Mapping[str, int], get_row: Callable[[Codes], Sequence[float]]) -> TabularCPD:
    """Build a CPD from a function that gives the row for the parents' codes. The rows are normalised."""
    rows = np.array([get_row(codes) for codes in itertools.product(*map(range, parent_sizes.values()))], dtype=float)
    rows /= rows.sum(axis=1, keepdims=True)
    return TabularCPD(name, rows.shape[1], rows.T, list(parent_sizes), list(parent_sizes.values()))


def build_point_mass(matcher: NameMatcher, name: str, code: int) -> TabularCPD:
    return build_cpd(name, {}, lambda _: np.eye(matcher.count_states(name))[code])


def read_cpds(matcher: NameMatcher, document: Mapping[str, Any]) -> list[TabularCPD]:
    """Build each node's CPD from its rows in the TOML document, or else from the table that the node was given."""
    sections = document.get("nodes", {})
    cpds = {cpd.variable: cpd for cpd in _read_joint(matcher, document["joint"])} if "joint" in document else {}
    for name, node in matcher.nodes.items():
        if name in cpds and name not in sections:
            continue
        parents, table = matcher.get_parents(name), node.table
        if isinstance(node, Decision):
            table = [1.0] * matcher.count_states(name)
        elif "table" in (section := sections.get(str(node.name), {})):
            parents, table = matcher.match_parents(name, section.get("parents", [])), section["table"]
            if parents:
                table = {tuple(row[: len(parents)]): row[len(parents) :] for row in table}
        sizes = {parent: matcher.count_states(parent) for parent in parents}
        cpds[name] = build_cpd(name, sizes, _make_row_reader(matcher, name, parents, table))
    return list(cpds.values())


def _read_joint(matcher: NameMatcher, section: Mapping[str, Any]) -> list[TabularCPD]:
    """Represent a joint table by a hidden root with a state for each row, of which every variable is a function."""
    rows = section["table"]
    cpds = [build_cpd(_CELL, {}, lambda _: [float(as_number(row[-1], _CELL)) for row in rows])]
    for column, name in enumerate(matcher.match(section["variables"])):
        cpt: dict[Codes, Any] = {(i,): matcher.encode_one_hot(name, row[column]) for i, row in enumerate(rows)}
        cpds.append(build_cpd(name, {_CELL: len(rows)}, cpt.__getitem__))
    return cpds


def _make_row_reader(matcher: NameMatcher, name: str, parents: list[str], table: Any) -> Callable[[Codes], list[Any]]:
    if isinstance(table, np.ndarray):
        return lambda codes: _read_row(matcher, name, table[codes])
    compute_row: Any = {NoisyOr: _apply_noisy_or, Rules: _apply_rules, Binomial: _apply_binomial}.get(type(table))
    if compute_row:
        return lambda codes: compute_row(matcher, name, table, dict(zip(parents, codes, strict=True)))
    if not parents:
        return lambda _: _read_row(matcher, name, table)
    rows = matcher.encode_keys(parents, table)
    return lambda codes: _read_row(matcher, name, rows[codes])


def _read_row(matcher: NameMatcher, name: str, row: Any) -> list[Any]:
    if isinstance(row, Mapping):
        row = [row[state] for state in sorted(row, key=partial(matcher.encode, name))]
    numbers = [as_number(entry, name) for entry in (row if isinstance(row, list | tuple | np.ndarray) else [row])]
    if len(numbers) < matcher.count_states(name):  # a binary variable needs only its first probability
        numbers.append(1 - Fraction(str(numbers[0])))
    return numbers


def _apply_noisy_or(matcher: NameMatcher, name: str, table: NoisyOr, assignment: Mapping[str, int]) -> list[Any]:
    """Return the row in which P(no effect) = (1 - leak) Π (1 - p), over the causes that are present."""
    strengths = [table.leak]
    for parent, by_state in zip(matcher.match_parents(name, table.causes), table.causes.values(), strict=True):
        strengths += [p for state, p in by_state.items() if matcher.encode(parent, state) == assignment[parent]]
    absent = math.prod(1 - Fraction(str(as_number(p, name))) for p in strengths)
    return [1 - absent if is_effect else absent for is_effect in matcher.encode_one_hot(name, table.state)]


def _apply_binomial(matcher: NameMatcher, name: str, table: Binomial, assignment: Mapping[str, int]) -> list[Any]:
    """Return the row of C(n, k) pᵏ (1 - p)ⁿ⁻ᵏ, by logarithms."""
    n, k, parents = table.n, matcher.list_numbers(name), matcher.match_parents(name, table.parents)
    p = matcher.list_numbers(parents[0])[assignment[parents[0]]] if parents else float(as_number(table.p, name))
    return list(np.exp(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) + xlogy(k, p) + xlog1py(n - k, -p)))


def _apply_rules(matcher: NameMatcher, name: str, table: Rules, assignment: Mapping[str, int]) -> list[Any]:
    result = find_outcome(matcher, table, assignment, partial(matcher.match_parents, name))
    return matcher.encode_one_hot(name, result) if isinstance(result, State) else _read_row(matcher, name, result)


def find_outcome(
    matcher: NameMatcher, table: Rules, assignment: Mapping[str, int], match: Callable[[Any], list[str]]
) -> Any:
    """Return the outcome of the first rule that the parents' codes satisfy."""

    def is_satisfied(parent: str, states: Any) -> bool:
        return any(matcher.encode(parent, state) == assignment[parent] for state in np.array(states, object, ndmin=1))

    outcomes = (then for when, then in table.rules if all(map(is_satisfied, match(when), when.values())))
    return next(outcomes, table.otherwise)


def answer_moment(reference: Any, call: Call) -> float:
    """Return a discrete variable's mean, variance or sd, by a reference's `matcher` and `answer_distribution`."""
    numbers = reference.matcher.list_numbers(*reference.matcher.match(call.targets))
    weights = reference.answer_distribution(call).to_numpy()
    mean = np.average(numbers, weights=weights)
    variance = np.average((numbers - mean) ** 2, weights=weights)
    return float({"mean": mean, "variance": variance, "sd": math.sqrt(variance)}[call.function])


def fit_cpds(
    matcher: NameMatcher, cases: pd.DataFrame, weights: np.ndarray, smoothing: SmoothingKey
) -> list[TabularCPD]:
    """Estimate each CPD with pgmpy, from encoded cases that have no missing values."""
    graph = DiscreteBayesianNetwork(matcher.build_graph())
    pseudo_counts = {}
    for name, states in matcher.states.items():
        n_rows = matcher.count_states(*matcher.get_parents(name))
        pseudo_counts[name] = np.outer(compute_pseudo_counts(smoothing, name, states, n_rows), np.ones(n_rows))
    codes = {name: list(range(matcher.count_states(name))) for name in matcher.nodes}
    estimator = DiscreteBayesianEstimator(codes, prior_type="dirichlet", pseudo_counts=pseudo_counts)
    cpds = estimator.fit(graph, cases.astype(int), sample_weight=weights).parameters_
    for cpd in cpds:  # pgmpy leaves NaN in a row that has no cases
        np.nan_to_num(cpd.values, copy=False, nan=1 / cpd.variable_card)
    return cpds


def compute_pseudo_counts(smoothing: SmoothingKey, column: Name, states: Labels, n_rows: int) -> list[float]:
    """Return each state's pseudo-count under add-α, BDeu or the m-estimate, in a CPT with `n_rows` rows."""
    n_states = len(states.labels)
    if not isinstance(smoothing, Mapping):
        return [smoothing] * n_states
    if "bdeu" in smoothing:
        return [smoothing["bdeu"] / n_rows / n_states] * n_states
    prior = np.full(n_states, np.nan)
    for state, probability in get_m_estimate_prior(smoothing, column).items():
        prior[states.position(state)] = as_number(probability, "p")
    is_omitted = np.isnan(prior)
    prior[is_omitted] = max(0, 1 - np.nansum(prior)) / max(1, is_omitted.sum())
    return list(smoothing["m"] * prior / prior.sum())


def get_m_estimate_prior(smoothing: SmoothingKey, column: Name) -> Mapping[str, Any]:
    by_column = smoothing.get("p", {}) if isinstance(smoothing, Mapping) else {}
    position = Names(by_column, "a column").find(column)
    return {} if position is None else list(by_column.values())[position]
