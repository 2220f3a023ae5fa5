"""Rows as state codes, and their tables of counts.

The variables and edges to be learnt, and a table's rows as their codes.
"""

import difflib
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeswork.core.codes import BLANK, Columns
from bayeswork.core.errors import BayesworkError, ModelError, UnknownNameError
from bayeswork.core.labels import Labels, Name, Names, State, listed, reading
from bayeswork.inference.execution import flat_position
from bayeswork.learning.cpdag import Arc, Edges, parents_of, read_arcs
from bayeswork.network.cases import check_unused
from bayeswork.network.model import Model
from bayeswork.network.nodes import AnyNode, Node
from bayeswork.tables.columns import Column, chosen, each, named_columns, row_weights
from bayeswork.tables.discretisation import Histogram, with_typical
from bayeswork.tables.encoder import Bins, learn_nodes
from bayeswork.tables.partitions import Frame, Partitions, as_pandas, as_table


class Coded(NamedTuple):
    """One partition of a table. A hidden variable has no column, and without `weights` each row counts once."""

    columns: Columns
    weights: np.ndarray | None = None

    @property
    def row_weights(self) -> np.ndarray:
        if self.weights is None:
            return np.ones(len(next(iter(self.columns.values()))))
        return self.weights

    @property
    def n_cases(self) -> float:
        return float(self.row_weights.sum())

    def with_blanks(self) -> np.ndarray:
        """Whether each row has a blank."""
        return np.logical_or.reduce([codes == BLANK for codes in self.columns.values()])

    def counts(self, variables: Sequence[int], sizes: Sequence[int]) -> np.ndarray:
        """The table of counts over the variables, from the rows that have them all."""
        shape = [sizes[variable] for variable in variables]
        if not self.columns.keys() >= set(variables):
            return np.zeros(shape)
        cells, size = flat_position(variables, sizes, self.columns), math.prod(shape)
        for variable in variables:
            if self.columns[variable].min(initial=0) == BLANK:
                cells[self.columns[variable] == BLANK] = size
        return np.bincount(cells, self.weights, size + 1)[:size].reshape(shape).astype(float)

    def where(self, rows: np.ndarray) -> "Coded":
        columns = {variable: codes[rows] for variable, codes in self.columns.items()}
        return Coded(columns, None if self.weights is None else self.weights[rows])

    def reweighted(self, weights: np.ndarray) -> "Coded":
        return Coded(self.columns, weights).where(weights > 0)

    def distinct(self) -> "Coded":
        """Each different row once, in a fixed order, weighted by how often it occurs."""
        rows = np.column_stack(list(self.columns.values()))
        keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
        _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        return Coded(self.where(first).columns, np.bincount(groups, self.weights, len(first)).astype(float))

    def split(self, pieces: np.ndarray) -> "Coded":
        """Each row as so many rows, which share its weight."""
        rows = np.repeat(np.arange(len(pieces)), pieces)
        return Coded(self.columns, self.row_weights / pieces).where(rows)


Hidden: TypeAlias = Mapping[Name, int | Sequence[State]]
Weights: TypeAlias = Name | ArrayLike | None

_TYPO = 0.75


class WeightedRows(NamedTuple):
    """One partition, without its rows of weight 0."""

    frame: pd.DataFrame
    weights: np.ndarray | None


class TrainingTable:
    """A table to learn from. `columns` are those that may be variables, and `parts` holds WeightedRows."""

    def __init__(self, data: Frame, weights: Weights, ignore: Name | Iterable[Name] | None, hidden: Hidden | None):
        table = as_table(data)
        if not isinstance(hidden or {}, Mapping):
            raise BayesworkError(f"Give hidden as {{variable: states or their number}}, not as {hidden!r}")
        self.hidden = {name: _states(given) for name, given in (hidden or {}).items()}
        self._all_columns = table.columns.tolist()
        concealed = Names(self.hidden, "hidden")
        left_out = chosen(ignore, table.columns) | {name for name in table.columns if concealed.find(name) is not None}
        if isinstance(weights, str | Integral):
            column = Names(table.columns, "a column").match(weights)
            left_out.add(column)
            weights = table[column]
        if left_out:
            table = table.drop(columns=list(left_out))
        self.columns: list[Name] = table.columns.tolist()
        if not self.columns:
            raise BayesworkError("There is no column to learn from")
        self._labels = Names(self.columns, "a column to be learnt")
        self.parts = Partitions.of(_weighted, table, as_pandas(weights))

    def outline_of_edges(self, edges: Edges) -> list[Node]:
        """A node for each name in the edges or, if there are none, for each column."""
        nodes = [*map(Node, self.columns), *(Node(name, states) for name, states in self.hidden.items())]
        arcs = read_arcs(edges, Names([node.name for node in nodes], "a column or a variable listed in hidden"))
        if not arcs:
            return nodes
        linked = {end for arc in arcs for end in arc}
        return [node for variable, node in enumerate(with_arcs(nodes, arcs)) if variable in linked]

    def outline_of_nodes(self, nodes: Sequence[AnyNode]) -> list[Node]:
        """The nodes without their tables. A variable with no column is hidden, unless its column seems misnamed."""
        variables = Names([node.name for node in nodes], "a variable")
        declared = {variables.match(name): states for name, states in self.hidden.items()}
        outline = []
        for node in nodes:
            if not isinstance(node, Node):
                raise ModelError(f"{node.name} is a decision or a utility, so use the network's update, not learn")
            outline.append(node.changed(table=None, states=node.states or declared.get(node.name, ())))
        absent = [v for v, node in enumerate(nodes) if node.name not in declared and not self._has(node.name)]
        unused = {reading(column): column for column in self.columns if variables.find(column) is None}
        if absent and unused:
            for name in (nodes[variable].name for variable in absent):
                if near := difflib.get_close_matches(reading(name), unused, 1, _TYPO):
                    raise UnknownNameError(f"No column is named {name}: rename {unused[near[0]]}, or list it in hidden")
            model = Model(outline)
            self.parts.gather(lambda part: check_unused(model, part.frame, absent))
        return outline

    def read(
        self, outline: list[Node], categorical: Name | Iterable[Name] | None, bins: Bins, target: Name | None
    ) -> tuple[list[Node], Partitions]:
        """The nodes with states or bins for those that had none, and the rows as codes."""
        names = Names([node.name for node in outline], "a variable of the structure")
        present = {variable: node.name for variable, node in enumerate(outline) if self._has(node.name)}
        if not present:
            raise UnknownNameError(f"No column ({listed(self.columns)}) names a variable of the structure")
        as_states = {
            names.match(name) for name in chosen(categorical, self._all_columns) if names.find(name) is not None
        }
        if target is not None:
            target = names.match(self._labels.match(target))
        cells, nodes = self.parts.map(partial(_columns, present)), list(outline)
        if stateless := [variable for variable in present if not outline[variable].states]:
            surveyed = [v for v in present if not outline[v].states or present[v] == target]
            found = learn_nodes(
                cells.map(partial(_some, surveyed)), as_states, bins, target, whole_as_states=target is None
            )
            for variable in stateless:
                nodes[variable] = found[present[variable]].changed(parents=outline[variable].parents)
        if bare := [node.name for node in nodes if not node.states]:
            raise ModelError(f"There are no values for {listed(bare)}: leave that out, or give its states as hidden")
        for variable in present:
            if nodes[variable].cuts is not None and nodes[variable].typical is None:
                nodes[variable] = _with_typical(nodes[variable], cells.map(partial(_some, [variable])))
        return nodes, cells.map(partial(_coded, nodes))

    def _has(self, name: Name) -> bool:
        return self._labels.find(name) is not None


def with_arcs(nodes: Sequence[Node], arcs: Iterable[Arc]) -> list[Node]:
    """The nodes, with the parents that these edges give them."""
    parents = parents_of(arcs, len(nodes))
    return [node.changed(parents=[nodes[p].name for p in own]) for node, own in zip(nodes, parents, strict=True)]


def _weighted(frame: pd.DataFrame, weights: ArrayLike | None) -> WeightedRows:
    if isinstance(weights, pd.Series):
        if not weights.index.equals(frame.index):
            raise BayesworkError("The weights have another index than the rows: align them, or give weights.to_numpy()")
        column = Column(weights, "weights" if weights.name is None else weights.name)
        weights = column.numbers()
        if (bad := ~(weights >= 0)).any():
            raise column.error(bad, "a weight must be a number of 0 or more")
    numbers = row_weights(frame, weights)
    if numbers is None or numbers.all():
        return WeightedRows(frame, numbers)
    return WeightedRows(frame[numbers > 0], numbers[numbers > 0])


def _states(given: int | Sequence[State]) -> Sequence[State]:
    return range(given) if isinstance(given, int | np.integer) else given


def _columns(names: dict[int, Name], part: WeightedRows) -> dict[int, Column]:
    return dict(zip(names, named_columns(part.frame, names.values(), part.weights), strict=True))


def _some(variables: list[int], columns: dict[int, Column]) -> list[Column]:
    return [columns[variable] for variable in variables]


def _with_typical(node: Node, parts: Partitions) -> Node:
    """A node whose cuts were typed, with its bins' means if its column holds numbers and not the bins' names."""
    if not all(parts.gather(lambda columns: columns[0].is_numeric)):
        return node
    histograms = parts.gather(lambda columns: Histogram.of(columns[0].numbers(), columns[0].weights, None))
    return with_typical(node, Histogram.pooled(histograms))


def _coded(nodes: list[Node], columns: dict[int, Column]) -> Coded:
    def codes(variable: int) -> np.ndarray:
        node = nodes[variable]
        return columns[variable].codes(Labels(node.states, f"a state of {node.name}"), node.cuts)

    weights = next(iter(columns.values())).weights
    return Coded(dict(zip(columns, each(codes, columns), strict=True)), weights)
