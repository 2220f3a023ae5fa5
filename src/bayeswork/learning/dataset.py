"""Training data: a data set matched to the variables of a structure, and encoded as state codes or numbers."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeswork.core.codes import MISSING, CodedColumns
from bayeswork.core.errors import BayesworkError, ModelError, UnknownNameError
from bayeswork.core.labels import Labels, Name, Names, State, find_close_matches, format_list, normalise_label
from bayeswork.gaussian.fitting import GaussianData, Scaling, scale_columns
from bayeswork.gaussian.model import Cases
from bayeswork.inference.execution import tabulate
from bayeswork.learning.cpdag import Arc, Edges, list_parents, read_arcs
from bayeswork.network.cases import check_renamed_columns
from bayeswork.network.model import Model
from bayeswork.network.nodes import AnyNode, Node
from bayeswork.network.plates import LEARNING_ADVICE, refuse_plates
from bayeswork.tables.columns import Column, extract_columns, map_collecting_errors, select_columns, validate_weights
from bayeswork.tables.discretisation import Histogram, fit_typical_values
from bayeswork.tables.encoder import Bins, Encoder, IntegerStatistics, learn_nodes
from bayeswork.tables.partitions import Frame, Partitions, as_dataframe, as_pandas

Hidden: TypeAlias = Mapping[Name, int | Sequence[State]]
Weights: TypeAlias = Name | ArrayLike | None

_MAX_STATES = 1000  # of a discrete column beside numbers: more admits finer categories, and slows each regression


class DiscreteData(NamedTuple):
    """One partition as state codes. A hidden variable has no column, and without `weights` each row is one case."""

    columns: CodedColumns
    weights: np.ndarray | None = None

    @property
    def row_weights(self) -> np.ndarray:
        if self.weights is None:
            return np.ones(len(next(iter(self.columns.values()))))
        return self.weights

    @property
    def n_cases(self) -> float:
        return float(self.row_weights.sum())

    def mark_incomplete(self) -> np.ndarray:
        """Return a mask of the rows that have a missing value."""
        return np.logical_or.reduce([codes == MISSING for codes in self.columns.values()])

    def tabulate(self, variables: Sequence[int], sizes: Sequence[int]) -> np.ndarray:
        """Return the contingency table of the variables, over the rows that observe them all."""
        return tabulate(variables, sizes, self.columns, self.weights)

    def select(self, rows: np.ndarray) -> "DiscreteData":
        columns = {variable: codes[rows] for variable, codes in self.columns.items()}
        return DiscreteData(columns, None if self.weights is None else self.weights[rows])

    def reweight(self, weights: np.ndarray) -> "DiscreteData":
        return DiscreteData(self.columns, weights).select(weights > 0)

    def merge_duplicates(self) -> "DiscreteData":
        """Return the distinct rows, in a fixed order, each with the total weight of its copies."""
        first, weights = find_distinct_rows(np.column_stack(list(self.columns.values())), self.weights)
        return DiscreteData(self.select(first).columns, weights)


class _WeightedFrame(NamedTuple):
    frame: pd.DataFrame
    weights: np.ndarray | None


class TrainingData:
    """A data set to learn from, less its rows of weight 0. `columns` are those that may become variables."""

    def __init__(self, data: Frame, weights: Weights, ignore: Name | Iterable[Name] | None, hidden: Hidden | None):
        frame = as_dataframe(data)
        if not isinstance(hidden or {}, Mapping):
            raise BayesworkError(f"Give hidden as {{variable: states or their number}}, not as {hidden!r}")
        self.hidden = {name: _read_states(states) for name, states in (hidden or {}).items()}
        self._all_columns = frame.columns.tolist()
        hidden_names = Names(self.hidden, "hidden")
        excluded = select_columns(ignore, frame.columns)
        excluded |= {name for name in frame.columns if hidden_names.find(name) is not None}
        if isinstance(weights, str | Integral):
            column = Names(frame.columns, "a column").match(weights)
            excluded.add(column)
            weights = frame[column]
        if excluded:
            frame = frame.drop(columns=list(excluded))
        self.columns: list[Name] = frame.columns.tolist()
        if not self.columns:
            raise BayesworkError("There is no column to learn from")
        self._labels = Names(self.columns, "a column to be learnt")
        self.partitions = Partitions.from_frame(_attach_weights, frame, as_pandas(weights))

    def match_edges(self, edges: Edges) -> list[Node]:
        """Return a node without a CPT for each name in the edges or, if there are none, for each variable."""
        nodes = [*map(Node, self.columns), *(Node(name, states) for name, states in self.hidden.items())]
        arcs = read_arcs(edges, Names([node.name for node in nodes], "a column or a variable listed in hidden"))
        if not arcs:
            return nodes
        endpoints = {end for arc in arcs for end in arc}
        return [node for variable, node in enumerate(assign_parents(nodes, arcs)) if variable in endpoints]

    def match_nodes(self, nodes: Sequence[AnyNode]) -> list[Node]:
        """Return the nodes without their CPTs. A variable with no column is hidden, unless a column seems misnamed."""
        refuse_plates(nodes, LEARNING_ADVICE)
        variables = Names([node.name for node in nodes], "a variable")
        declared = {variables.match(name): states for name, states in self.hidden.items()}
        structure = []
        for node in nodes:
            if not isinstance(node, Node):
                raise ModelError(f"{node.name} is a decision or a utility, so use the network's update, not learn")
            structure.append(node.changed(table=None, states=node.states or declared.get(node.name, ())))
        absent = [v for v, node in enumerate(nodes) if node.name not in declared and not self._has_column(node.name)]
        unused = {normalise_label(column): column for column in self.columns if variables.find(column) is None}
        if absent and unused:
            for name in (nodes[variable].name for variable in absent):
                if near := find_close_matches(normalise_label(name), unused):
                    raise UnknownNameError(f"No column is named {name}: rename {unused[near[0]]}, or list it in hidden")
            model = Model(structure)
            self.partitions.gather(lambda part: check_renamed_columns(model, part.frame, absent))
        return structure

    def encode_states(
        self, nodes: list[Node], categorical: Name | Iterable[Name] | None, bins: Bins, target: Name | None
    ) -> tuple[list[Node], Partitions]:
        """Return the nodes, with states or bin edges for those that had none, and partitions of `DiscreteData`."""
        names = Names([node.name for node in nodes], "a variable of the structure")
        observed, categorical = self._find_observed(nodes), self._match_categorical(categorical, names)
        if target is not None:
            target = names.match(self._labels.match(target))
        for name, cuts in bins.items() if isinstance(bins, Mapping) else ():
            node = nodes[names.position(name)] if names.find(name) is not None else None
            if node and node.states and isinstance(cuts, Iterable) and tuple(cuts) != node.cuts:
                raise ModelError(
                    f"The network already has states for {node.name}, so its bins cannot change: "
                    "give the network's edges as the structure"
                )
        columns, nodes = self.partitions.map(partial(_read_columns, observed)), list(nodes)
        if stateless := [variable for variable in observed if not nodes[variable].states]:
            needed = [v for v in observed if not nodes[v].states or observed[v] == target]
            inferred = learn_nodes(columns.map(lambda part: [part[v] for v in needed]), categorical, bins, target)
            for variable in stateless:
                nodes[variable] = inferred[observed[variable]].changed(parents=nodes[variable].parents)
        if empty := [node.name for node in nodes if not node.states]:
            raise ModelError(
                f"There are no values for {format_list(empty)}: leave it out, or list it with its states in hidden"
            )
        for variable in observed:
            if nodes[variable].cuts is not None and nodes[variable].typical is None:
                nodes[variable] = _add_bin_means(nodes[variable], columns.map(itemgetter(variable)))
        return nodes, columns.map(partial(_encode_partition, nodes))

    def encode_numbers(self, names: list[Name]) -> tuple[GaussianData, Scaling]:
        """Return the named columns as scaled numbers. The data set must be in memory."""
        [part] = self.partitions.parts
        columns = map_collecting_errors(_read_measurements, extract_columns(part.frame, names))
        return scale_columns(np.column_stack(columns), part.weights)

    def encode_mixed(
        self, nodes: list[Node], categorical: Name | Iterable[Name] | None, numeric: Collection[Name]
    ) -> tuple[list[Node], Cases, np.ndarray]:
        """Return the nodes, of which the numbers have no states, and the cases and their weights.

        A node with no states gets them if it is not `numeric`, and its column holds text or flags or is `categorical`.
        """
        [part] = self.partitions.parts
        if lacking := [node.name for node in nodes if not node.states and not self._has_column(node.name)]:
            raise UnknownNameError(
                f"No column is named {format_list(lacking)}, and only a discrete variable can be hidden"
            )
        columns = _read_columns(self._find_observed(nodes), part)
        categorical = self._match_categorical(categorical, Names([node.name for node in nodes], "a variable"))
        undeclared = [column for v, column in columns.items() if not nodes[v].states and column.name not in numeric]
        states = find_states(undeclared, categorical)
        nodes = [node.changed(states=states[node.name].labels) if node.name in states else node for node in nodes]
        codes = _encode_partition(nodes, {v: column for v, column in columns.items() if nodes[v].states}).columns
        values, numbers = np.full((len(part.frame), len(nodes)), np.nan), [v for v in columns if v not in codes]
        for variable, column in zip(
            numbers, map_collecting_errors(_read_numbers, [columns[v] for v in numbers]), strict=True
        ):
            values[:, variable] = column
        weights = np.ones(len(values)) if part.weights is None else part.weights
        return nodes, Cases(codes, values, part.frame.index), weights

    def _find_observed(self, nodes: Sequence[Node]) -> dict[int, Name]:
        """Return the names of the variables that have a column, by position."""
        observed = {variable: node.name for variable, node in enumerate(nodes) if self._has_column(node.name)}
        if not observed:
            raise UnknownNameError(f"No column ({format_list(self.columns)}) names a variable of the structure")
        return observed

    def _match_categorical(self, categorical: Name | Iterable[Name] | None, variables: Names) -> set[Name]:
        columns = select_columns(categorical, self._all_columns)
        return {variables.match(column) for column in columns if variables.find(column) is not None}

    def _has_column(self, name: Name) -> bool:
        return self._labels.find(name) is not None


def find_distinct_rows(rows: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the position and the total weight of each distinct row, in an order that depends only on their bytes."""
    keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    return first, np.bincount(groups, weights, len(first)).astype(float)


def refuse_ids(column: Column, observed: np.ndarray, advice: str) -> None:
    """Raise an error if the `observed` numbers of a column look like identifiers."""
    integers = IntegerStatistics.from_numbers(observed, column.cell_type)
    if integers and integers.are_ids(column.name, len(observed)):
        raise BayesworkError(
            f"Column {column.name} has a different number in each row, as an id has: {advice}. "
            "If it is a measurement, convert it to floats and avoid a name such as id"
        )


def assign_parents(nodes: Sequence[Node], arcs: Iterable[Arc]) -> list[Node]:
    """Return the nodes with the parents that the arcs give them."""
    families = zip(nodes, list_parents(arcs, len(nodes)), strict=True)
    return [node.changed(parents=[nodes[parent].name for parent in parents]) for node, parents in families]


def find_states(
    columns: list[Column], categorical: Collection[Hashable], continuous: Collection[Hashable] = ()
) -> dict[Any, Labels]:
    """Return the states of the columns that a mixed network takes as discrete: text, 0/1 flags and `categorical`."""
    parts = Partitions([columns])
    return Encoder.fit(
        parts, categorical, continuous=continuous, integers_as_states=False, max_states=_MAX_STATES
    ).states


def label_states(node: Node) -> Labels:
    return Labels(node.states, f"a state of {node.name}")


def _attach_weights(frame: pd.DataFrame, weights: ArrayLike | None) -> _WeightedFrame:
    if isinstance(weights, pd.Series):
        if not weights.index.equals(frame.index):
            raise BayesworkError("The weights have another index than the rows: align them, or give weights.to_numpy()")
        column = Column(weights, "weights" if weights.name is None else weights.name)
        weights = column.numbers()
        if (invalid := ~(weights >= 0)).any():
            raise column.make_row_error(invalid, "a weight must be a number of 0 or more")
    numbers = validate_weights(frame, weights)
    if numbers is None or numbers.all():
        return _WeightedFrame(frame, numbers)
    return _WeightedFrame(frame[numbers > 0], numbers[numbers > 0])


def _read_states(states: int | Sequence[State]) -> Sequence[State]:
    return range(states) if isinstance(states, int | np.integer) else states


def _read_columns(names: dict[int, Name], part: _WeightedFrame) -> dict[int, Column]:
    return dict(zip(names, extract_columns(part.frame, names.values(), part.weights), strict=True))


def _add_bin_means(node: Node, partitions: Partitions) -> Node:
    """Add each bin's mean to a node with given bin edges, if its column holds numbers and not the bins' names."""
    if not all(partitions.gather(lambda column: column.is_numeric)):
        return node
    histograms = partitions.gather(lambda column: Histogram.from_numbers(column.numbers(), column.weights, None))
    return fit_typical_values(node, Histogram.merge(histograms))


def _encode_partition(nodes: list[Node], columns: dict[int, Column]) -> DiscreteData:
    def encode(variable: int) -> np.ndarray:
        return columns[variable].codes(label_states(nodes[variable]), nodes[variable].cuts)

    weights = next((column.weights for column in columns.values()), None)
    return DiscreteData(dict(zip(columns, map_collecting_errors(encode, columns), strict=True)), weights)


def _read_measurements(column: Column) -> np.ndarray:
    """Return a column for a Gaussian network, refusing text and flags too."""
    advice = (
        f'and a Gaussian network holds only numbers. Use kind="mixed", or leave it out with ignore=[{column.name!r}]'
    )
    try:
        numbers = column.numbers()
    except BayesworkError as error:
        raise BayesworkError(f"{error}, {advice}") from None
    if (numbers == 0).any() and (numbers == 1).any() and ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all():
        raise BayesworkError(f"Column {column.name} is a yes/no flag of 0 and 1, {advice}")
    return _read_numbers(column)


def _read_numbers(column: Column) -> np.ndarray:
    """Return a column of numbers, refusing constants and identifiers."""
    numbers = column.numbers()
    observed = numbers[~np.isnan(numbers)]
    if not len(observed) or observed.min() == observed.max():
        fault = "never varies" if len(observed) else "has no values"
        raise BayesworkError(f"Column {column.name} {fault}: leave it out with ignore=[{column.name!r}]")
    refuse_ids(column, observed, f"leave it out with ignore=[{column.name!r}]")
    return numbers
