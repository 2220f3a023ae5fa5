"""The variables and edges to be learnt, and a table's rows as their codes."""

import difflib
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeswork.learning.binning import Histogram, with_typical
from bayeswork.learning.coded import Coded
from bayeswork.learning.constraints import Arc, Edges, parents_of, read_arcs
from bayeswork.learning.encoder import Bins, learn_nodes
from bayeswork.model.cases import check_unused
from bayeswork.model.cells import Column, each, named_columns, row_weights
from bayeswork.model.errors import BayesworkError, ModelError, UnknownNameError
from bayeswork.model.labels import Labels, Name, Names, State, listed, reading
from bayeswork.model.model import Model
from bayeswork.model.nodes import AnyNode, Node
from bayeswork.model.partitions import Partitions, as_pandas

Hidden: TypeAlias = Mapping[Name, int | Sequence[State]]
Weights: TypeAlias = Name | ArrayLike | None

_TYPO = 0.75


def weighted_parts(
    table: pd.DataFrame, weights: Weights, left_out: Collection[Hashable]
) -> tuple[Partitions, list[Name]]:
    """Each partition's rows that count, with their weights, and the names of the columns that may be learnt."""
    left_out = set(left_out)
    if isinstance(weights, str | Integral):
        column = Names(table.columns, "a column").match(weights)
        left_out.add(column)
        weights = table[column]
    if left_out:
        table = table.drop(columns=list(left_out))
    if not len(table.columns):
        raise BayesworkError("There is no column to learn from")
    return Partitions.of(_weighted, table, as_pandas(weights)), table.columns.tolist()


def _weighted(frame: pd.DataFrame, weights: ArrayLike | None) -> tuple[pd.DataFrame, np.ndarray | None]:
    if isinstance(weights, pd.Series) and not weights.index.equals(frame.index):
        raise BayesworkError("The weights have another index than the rows: align them, or give weights.to_numpy()")
    numbers = row_weights(frame, weights)
    if numbers is None or numbers.all():
        return frame, numbers
    return frame[numbers > 0], numbers[numbers > 0]


def outline_of_edges(edges: Edges, columns: list[Name], hidden: Hidden) -> list[Node]:
    """A node for each name in the edges or, if there are none, for each column."""
    nodes = [*map(Node, columns), *(Node(name, _states(given)) for name, given in hidden.items())]
    arcs = read_arcs(edges, Names([node.name for node in nodes], "a column or a variable listed in hidden"))
    if not arcs:
        return nodes
    linked = {end for arc in arcs for end in arc}
    return [node for variable, node in enumerate(with_arcs(nodes, arcs)) if variable in linked]


def outline_of_network(nodes: Sequence[AnyNode], parts: Partitions, columns: list[Name], hidden: Hidden) -> list[Node]:
    """The nodes without their tables. A variable with no column is hidden, unless its column seems to be misnamed."""
    if others := [node.name for node in nodes if not isinstance(node, Node)]:
        raise ModelError(f"Decisions and utilities ({listed(others)}) cannot be learnt: use the network's update")
    variables, labels = Names([node.name for node in nodes], "a variable"), Names(columns, "a column")
    declared = {variables.match(name): _states(given) for name, given in hidden.items()}
    outline = []
    for node in nodes:
        assert isinstance(node, Node)
        outline.append(node.changed(table=None, states=node.states or declared.get(node.name, ())))
    absent = [v for v, node in enumerate(nodes) if node.name not in declared and labels.find(node.name) is None]
    unused = {reading(column): column for column in columns if variables.find(column) is None}
    if absent and unused:
        for name in (nodes[variable].name for variable in absent):
            if near := difflib.get_close_matches(reading(name), unused, 1, _TYPO):
                raise UnknownNameError(f"No column is named {name}: rename {unused[near[0]]}, or list it in hidden")
        model = Model(outline)
        parts.gather(lambda part: check_unused(model, part[0], absent))
    return outline


def _states(given: int | Sequence[State]) -> Sequence[State]:
    return range(given) if isinstance(given, int | np.integer) else given


def with_arcs(nodes: Sequence[Node], arcs: Iterable[Arc]) -> list[Node]:
    """The nodes, with the parents that these edges give them."""
    parents = parents_of(arcs, len(nodes))
    return [node.changed(parents=[nodes[p].name for p in own]) for node, own in zip(nodes, parents, strict=True)]


def read_rows(
    outline: list[Node],
    parts: Partitions,
    columns: list[Name],
    categorical: set[Hashable],
    bins: Bins,
    target: Name | None,
) -> tuple[list[Node], Partitions]:
    """The nodes with states or bins for those that had none, and the rows as codes."""
    labels, names = Names(columns, "a column"), Names([node.name for node in outline], "a variable")
    present = {variable: node.name for variable, node in enumerate(outline) if labels.find(node.name) is not None}
    if not present:
        raise UnknownNameError(f"No column ({listed(columns)}) names a variable of the structure")
    cells = parts.map(partial(_columns, present))
    nodes = list(outline)
    if open_ones := [variable for variable in present if not outline[variable].states]:
        surveyed = [v for v in present if v in open_ones or present[v] == target]
        as_states = {names.match(column) for column in categorical if names.find(column) is not None}
        found = learn_nodes(cells.map(partial(_some, surveyed)), as_states, bins, target, target is None)
        for variable in open_ones:
            nodes[variable] = found[present[variable]].changed(parents=outline[variable].parents)
    if bare := [node.name for node in nodes if not node.states]:
        raise ModelError(f"There are no values for {listed(bare)}: leave that out, or give its states as hidden")
    for variable in present:
        if nodes[variable].cuts is not None and nodes[variable].typical is None:
            histograms = cells.gather(partial(_histogram, variable))
            if all(histogram is not None for histogram in histograms):
                nodes[variable] = with_typical(nodes[variable], Histogram.pooled(histograms))
    return nodes, cells.map(partial(_coded, nodes))


def _columns(names: dict[int, Name], part: tuple[pd.DataFrame, np.ndarray | None]) -> dict[int, Column]:
    frame, weights = part
    return dict(zip(names, named_columns(frame, names.values(), weights), strict=True))


def _some(variables: list[int], columns: dict[int, Column]) -> list[Column]:
    return [columns[variable] for variable in variables]


def _histogram(variable: int, columns: dict[int, Column]) -> Histogram | None:
    column = columns[variable]
    return Histogram.of(column.numbers(), column.weights, None) if column.is_numeric else None


def _coded(nodes: list[Node], columns: dict[int, Column]) -> Coded:
    def codes(variable: int) -> np.ndarray:
        node = nodes[variable]
        return columns[variable].codes(Labels(node.states, f"a state of {node.name}"), node.cuts)

    weights = next(iter(columns.values())).weights
    return Coded(dict(zip(columns, each(codes, columns), strict=True)), weights)
