"""A model's `smoothing` key as imagined cases, for the library's side of a check.

The product's own `PseudoCounts` does the same job. It is not used here, or a fault in it would hide from a check.

pgmpy's tables, made from the rows as they were typed or the data as it was read.

None of our arrays, counting or smoothing is used here, so that a fault in them cannot hide from a check.
In pgmpy a variable is its name as text, and a state is its position.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.core.labels import Labels, Name, Names
from bayeswork.core.numbers import as_number, read_number
from bayeswork.core.pgmpy_api import DAG, DiscreteBayesianEstimator, DiscreteBayesianNetwork, TabularCPD
from bayeswork.kinds.evaluator import UnansweredError
from bayeswork.network.nodes import AnyNode, Decision, NoisyOr, Rules, Utility


def imagined_cases(smoothing: float | Mapping[str, Any], column: Name, states: Labels, n_rows: int) -> list[float]:
    """What a model's `smoothing` key adds to the count of each state, in a table of so many rows."""
    size = len(states.labels)
    if not isinstance(smoothing, Mapping):
        return [smoothing] * size
    if "bdeu" in smoothing:
        return [smoothing["bdeu"] / n_rows / size] * size
    shares = np.full(size, np.nan)
    for state, share in typed_shares(smoothing, column).items():
        shares[states.position(state)] = as_number(share, "p")
    left_out = np.isnan(shares)
    shares[left_out] = max(0, 1 - np.nansum(shares)) / max(1, left_out.sum())
    return list(smoothing["m"] * shares / shares.sum())


def typed_shares(smoothing: float | Mapping[str, Any], column: Name) -> Mapping[str, Any]:
    """The probabilities that an m-estimate gives to a column's values."""
    by_column = smoothing.get("p", {}) if isinstance(smoothing, Mapping) else {}
    position = Names(by_column, "a column").find(column)
    return {} if position is None else list(by_column.values())[position]


Codes = tuple[int, ...]

_CELL = "the cell of the joint table"


class PgmpySpelling:
    """Matches typed names and states to pgmpy's."""

    def __init__(self, nodes: Iterable[AnyNode]):
        self.nodes = {str(node.name): node for node in nodes if not isinstance(node, Utility)}
        self.variables = Names(self.nodes, "a variable")
        self.states = {name: Labels(node.states, f"a state of {name}") for name, node in self.nodes.items()}

    def names(self, typed: Iterable[Name] | Name) -> list[str]:
        names = [typed] if isinstance(typed, str | int) else typed
        return list(dict.fromkeys(self.variables.match(str(name)) for name in names))

    def parents(self, name: str) -> list[str]:
        """A decision has none: it is taken as given."""
        node = self.nodes[name]
        return [] if isinstance(node, Decision) else self.names(node.parents)

    def graph(self) -> DAG:
        graph = DAG([(parent, name) for name in self.nodes for parent in self.parents(name)])
        graph.add_nodes_from(self.nodes)
        return graph

    def size(self, name: str) -> int:
        return len(self.nodes[name].states)

    def code(self, name: str, value: object) -> int:
        """The position of the state that the value names or, if it is a number, falls in."""
        code, cuts, number = self.states[name].find(value), self.nodes[name].cuts, read_number(str(value))
        if code is not None:
            return code
        if cuts is None or number is None:
            raise UnansweredError(f"{value!r} is not a state of {name}")
        return sum(float(number) >= cut for cut in cuts)

    def codes(self, findings: Mapping[Any, Any]) -> dict[str, int]:
        return dict(zip(self.names(findings), map(self.code, self.names(findings), findings.values()), strict=True))

    def by_codes(self, parents: list[str], table: Mapping[Any, Any]) -> dict[Codes, Any]:
        """A typed table, keyed by the positions of its parents' states."""
        keys = (key if isinstance(key, tuple) else (key,) for key in table)
        return {tuple(map(self.code, parents, key)): row for key, row in zip(keys, table.values(), strict=True)}

    def cases(self, data: pd.DataFrame) -> pd.DataFrame:
        """The columns that name variables, as positions of states. A blank is NaN."""
        cases = {}
        for column, cells in data.items():
            if self.variables.find(column) is not None:
                [name] = self.names(column)
                cases[name] = cells.astype(object).map(
                    {cell: self.code(name, cell) for cell in cells.dropna().unique()}
                )
        return pd.DataFrame(cases, dtype=float)


def cpd(name: str, parents: Mapping[str, int], row_for: Callable[[Codes], Sequence[float]]) -> TabularCPD:
    """A table over parents of these sizes, from a function that gives the row for their states."""
    rows = np.array([row_for(codes) for codes in itertools.product(*map(range, parents.values()))], dtype=float)
    rows /= rows.sum(axis=1, keepdims=True)
    return TabularCPD(name, rows.shape[1], rows.T, list(parents), list(parents.values()))


def certain_cpd(spelling: PgmpySpelling, name: str, code: int) -> TabularCPD:
    """A table with no parents, in which the state at this position is certain."""
    return cpd(name, {}, lambda _: np.eye(spelling.size(name))[code])


def network_of(cpds: Iterable[TabularCPD]) -> DiscreteBayesianNetwork:
    network = DiscreteBayesianNetwork()
    for table in cpds:
        network.add_node(table.variable)
        network.add_edges_from((parent, table.variable) for parent in table.variables[1:])
        network.cpds.append(table)  # add_cpds searches the list each time, which is quadratic
    return network


def typed_cpds(spelling: PgmpySpelling, document: Mapping[str, Any]) -> list[TabularCPD]:
    """Each node's table: from the rows in a TOML document if it has them, or else from the node as it was given."""
    sections = document.get("nodes", {})
    cpds = {table.variable: table for table in _joint(spelling, document["joint"])} if "joint" in document else {}
    for name, node in spelling.nodes.items():
        if name in cpds and name not in sections:
            continue
        parents, table = spelling.parents(name), node.table
        if isinstance(node, Decision):
            table = [1.0] * spelling.size(name)
        elif "table" in sections.get(name, ()):
            parents, table = spelling.names(sections[name].get("parents", [])), sections[name]["table"]
            if parents:
                table = {tuple(row[: len(parents)]): row[len(parents) :] for row in table}
        sizes = {parent: spelling.size(parent) for parent in parents}
        cpds[name] = cpd(name, sizes, _rows(spelling, name, parents, table))
    return list(cpds.values())


def _joint(spelling: PgmpySpelling, section: Mapping[str, Any]) -> list[TabularCPD]:
    """One variable picks a row of the joint table, and the others read their states from that row."""
    rows = section["table"]
    cpds = [cpd(_CELL, {}, lambda _: [float(as_number(row[-1], _CELL)) for row in rows])]
    for place, name in enumerate(spelling.names(section["variables"])):
        certain: dict[Codes, list[float]] = {
            (cell,): _certain(spelling, name, row[place]) for cell, row in enumerate(rows)
        }
        cpds.append(cpd(name, {_CELL: len(rows)}, certain.__getitem__))
    return cpds


def _rows(spelling: PgmpySpelling, name: str, parents: list[str], table: Any) -> Callable[[Codes], Sequence[float]]:
    if isinstance(table, np.ndarray):
        return lambda codes: _row(spelling, name, table[codes])
    if isinstance(table, NoisyOr):
        return partial(_noisy_or_row, spelling, name, parents, table)
    if isinstance(table, Rules):
        return partial(_ruled_row, spelling, name, parents, table)
    if not parents:
        return lambda _: _row(spelling, name, table)
    rows = spelling.by_codes(parents, table)
    return lambda codes: _row(spelling, name, rows[codes])


def _row(spelling: PgmpySpelling, name: str, row: Any) -> list[Any]:
    if isinstance(row, Mapping):
        row = [row[state] for state in sorted(row, key=partial(spelling.code, name))]
    numbers = [as_number(entry, name) for entry in (row if isinstance(row, list | tuple | np.ndarray) else [row])]
    if len(numbers) < spelling.size(name):
        numbers.append(1 - Fraction(str(numbers[0])))
    return numbers


def _certain(spelling: PgmpySpelling, name: str, state: object) -> list[float]:
    return [float(code == spelling.code(name, state)) for code in range(spelling.size(name))]


def _noisy_or_row(spelling: PgmpySpelling, name: str, parents: list[str], table: NoisyOr, codes: Codes) -> list[Any]:
    now = dict(zip(parents, codes, strict=True))
    chances = [table.leak]
    for parent, by_state in zip(spelling.names(table.causes), table.causes.values(), strict=True):
        chances += [chance for state, chance in by_state.items() if spelling.code(parent, state) == now[parent]]
    absent = math.prod(1 - Fraction(str(as_number(chance, name))) for chance in chances)
    return [1 - absent if is_effect else absent for is_effect in _certain(spelling, name, table.state)]


def fitting_outcome(spelling: PgmpySpelling, table: Rules, now: Mapping[str, int]) -> Any:
    """The outcome of the first rule that fits the parents' states."""

    def fits(parent: str, states: Any) -> bool:
        return any(spelling.code(parent, state) == now[parent] for state in np.array(states, object, ndmin=1))

    fitting = (then for when, then in table.rules if all(map(fits, spelling.names(when), when.values())))
    return next(fitting, table.otherwise)


def _ruled_row(spelling: PgmpySpelling, name: str, parents: list[str], table: Rules, codes: Codes) -> list[Any]:
    outcome = fitting_outcome(spelling, table, dict(zip(parents, codes, strict=True)))
    return _certain(spelling, name, outcome) if isinstance(outcome, str | int) else _row(spelling, name, outcome)


def fitted_cpds(
    spelling: PgmpySpelling, cases: pd.DataFrame, weights: np.ndarray, smoothing: float | Mapping[str, Any]
) -> list[TabularCPD]:
    """pgmpy's own estimate of each table, from cases with no blanks."""
    graph = DiscreteBayesianNetwork(spelling.graph())
    imagined = {}
    for name, states in spelling.states.items():
        n_rows = math.prod(map(spelling.size, spelling.parents(name)))
        imagined[name] = np.outer(imagined_cases(smoothing, name, states, n_rows), np.ones(n_rows))
    codes = {name: list(range(spelling.size(name))) for name in spelling.nodes}
    estimator = DiscreteBayesianEstimator(codes, prior_type="dirichlet", pseudo_counts=imagined)
    cpds = estimator.fit(graph, cases.astype(int), sample_weight=weights).parameters_
    for table in cpds:  # pgmpy leaves NaN in a row that no case reaches
        np.nan_to_num(table.values, copy=False, nan=1 / table.variable_card)
    return cpds
