"""A network from a table of cases."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.inference.sampling import generator
from bayeswork.learning.columns import Column, chosen, named_columns
from bayeswork.learning.parameters import (
    MAX_ITER,
    TOLERANCE,
    Coded,
    Estimate,
    Estimator,
    Settings,
    with_edges,
    with_tables,
)
from bayeswork.learning.variables import DEFAULT_BINS, Survey, surveyed_node
from bayeswork.model.errors import BayesworkError, ModelError, UnknownNameError, check_count
from bayeswork.model.evidence import BLANK
from bayeswork.model.labels import Labels, Names, listed, reading
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node
from bayeswork.model.partitions import Partitions, is_partitioned
from bayeswork.model.smoothing import PseudoCounts, Smoothing
from bayeswork.networks.static import Network

_SEARCHES = Labels(["hill-climbing", "tree"], "a structure search")


class LearntNetwork(Network):
    """A network with the record of its fit.

    `objective` is the log-likelihood plus the smoothing's log prior after each step of EM; counting takes one
    step. `converged` is False if EM was stopped by `max_iter`.
    """

    def __init__(self, graph: Model, estimate: Estimate):
        super().__init__(with_tables(graph, estimate.tables))
        self.objective, self.converged = estimate.objective, estimate.converged
        for variable, counts in enumerate(estimate.counts):
            if not (totals := counts.sum(axis=-1)).all():
                self._refuse_undefined(variable, totals == 0)

    def __repr__(self) -> str:
        return super().__repr__() + ("" if self.converged else " (EM has not converged)")

    def _refuse_undefined(self, variable: int, unseen: np.ndarray) -> None:
        """With no smoothing, a row of a table that no case reaches is 0/0. That matters if it can occur."""
        model, parents = self._model, self._model.parents[variable]
        for codes in np.argwhere(unseen & (self._engine.posterior(parents, self._evidence(None)) > 0))[:1]:
            given = listed(f"{model.names[p]}={model.nodes[p].states[c]}" for p, c in zip(parents, codes, strict=True))
            raise ModelError(
                f"No row has {given}, so the table of {model.names[variable]} is undefined there without smoothing; "
                "smoothing=1e-9 makes such rows uniform and leaves the others as counted"
            )


def learn(
    data: Any,
    structure: Any = None,
    smoothing: Smoothing = 1.0,
    categorical: Any = None,
    seed: Any = None,
    *,
    bins: Any = DEFAULT_BINS,
    hidden: Mapping[Any, Any] | None = None,
    required: Iterable[Any] = (),
    forbidden: Iterable[Any] = (),
    max_parents: int | None = None,
    max_iter: int = MAX_ITER,
    tolerance: float = TOLERANCE,
    progress: Callable[[str], object] | None = None,
) -> LearntNetwork:
    """Learn a network from a pandas or Dask DataFrame: by counting, or by EM if there are blanks.

    `structure` is a list of (parent, child), a Network, "tree", or None to search by hill climbing. A search
    keeps the `required` edges, avoids the `forbidden` ones and gives no variable more than `max_parents`.
    Whole numbers with at most 20 values are states. Other numbers, unless named in `categorical`, are cut into
    `bins`: a number, or `{column: number or cuts}`. `hidden` is `{variable: states or their number}` for
    variables that are not observed. Every run gives the same network, unless `seed` changes.
    """
    if not isinstance(data, pd.DataFrame) and not is_partitioned(data):
        raise BayesworkError(f"Learn from a DataFrame, not a {type(data).__name__}; read_table reads one from a file")
    check_count(max_iter, "max_iter")
    if not (isinstance(tolerance, Real) and tolerance >= 0):
        raise BayesworkError(f"tolerance must be 0 or more, not {tolerance!r}")
    if progress and not callable(progress):
        raise BayesworkError("progress is a function that takes a line of text, such as print")
    settings = Settings(generator(0 if seed is None else seed), max_iter, tolerance, progress or str)
    required, forbidden = list(required or ()), list(forbidden or ())
    searching = structure is None or isinstance(structure, str)
    if searching and (hidden or is_partitioned(data)):
        raise BayesworkError("A search needs a pandas DataFrame and no hidden variables: give the structure")
    if not searching and (required or forbidden or max_parents is not None):
        raise BayesworkError("required, forbidden and max_parents steer a search, so they cannot go with a structure")
    if hidden:
        if not isinstance(hidden, Mapping):
            raise BayesworkError(f"Give hidden as {{variable: states or their number}}, not as {hidden!r}")
        concealed = Labels(hidden, "hidden")
        data = data.drop(columns=[column for column in data.columns if concealed.find(column) is not None])
    outline = _outline(data.columns.tolist(), [] if searching else structure, hidden or {})
    nodes, rows = _read(data, outline, chosen(categorical, data.columns), bins)
    edges = [(parent, child) for child, parents in enumerate(outline.parents) for parent in parents]
    smoothed = PseudoCounts(smoothing, outline.names)
    if searching:
        edges = _searched(structure, rows.parts[0], nodes, required, forbidden, max_parents, settings)
    graph = with_edges(nodes, edges)
    guess = outline.tables if outline.has_tables else None
    return LearntNetwork(graph, Estimator(graph, rows, smoothed).estimate(settings, guess))


def _outline(columns: list[Any], structure: Any, hidden: Mapping[Any, Any]) -> Model:
    """The variables and edges to learn, with whatever states were declared."""
    names = Names(columns, "a column")
    states = {name: range(given) if isinstance(given, Integral) else given for name, given in hidden.items()}
    if isinstance(structure, Network):
        declared = Names(structure.variables, "a variable")
        states = {declared.match(name): given for name, given in states.items()}
        unused = {reading(column): column for column in columns if declared.find(column) is None}
        for name in structure.variables:
            if name not in states and names.find(name) is None:
                for near in difflib.get_close_matches(reading(name), unused, 1, 0.75):
                    raise UnknownNameError(f"No column is named {name}: rename {unused[near]}, or list it in hidden")
        return Model(
            Node(n.name, states[n.name], None, n.parents) if n.name in states and not n.states else n
            for n in structure.nodes
        )
    edges = _edges(structure, Names([*columns, *states], "a column or a variable listed in hidden"))
    nodes = [Node(name, states.get(name, ())) for name in [*columns, *states]]
    linked = sorted({end for edge in edges for end in edge}) or range(len(nodes))
    return Model(
        Node(nodes[v].name, nodes[v].states, None, dict.fromkeys(nodes[p].name for p, child in edges if child == v))
        for v in linked
    )


def _edges(pairs: Any, names: Labels) -> list[tuple[int, int]]:
    pairs = sorted(pairs, key=str) if isinstance(pairs, set | frozenset) else pairs
    edges = []
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        if isinstance(pair, str) or not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
            raise ModelError(f"Give edges as a list of (parent, child), which {pair!r} is not")
        edges.append((names.position(pair[0]), names.position(pair[1])))
    return edges


def _read(data: Any, outline: Model, categorical: set[Any], bins: Any) -> tuple[list[Node], Partitions]:
    """Each variable's node with its states, and the rows as codes."""
    labels = Names(data.columns, "a column")
    names = {v: labels.match(name) for v, name in enumerate(outline.names) if labels.find(name) is not None}
    own_bins = {labels.match(name): given for name, given in bins.items()} if isinstance(bins, Mapping) else {}
    usual_bins = DEFAULT_BINS if isinstance(bins, Mapping) else bins
    columns = Partitions.of(partial(_columns, names), data)
    # True where a column must be numbers, False where it must not, and None to let its cells decide.
    numeric = {
        variable: True if name in own_bins else False if name in categorical else None
        for variable, name in names.items()
        if not outline.sizes[variable]
    }
    nodes = list(outline.nodes)
    for variable, *surveys in zip(numeric, *columns.gather(partial(_surveys, numeric)), strict=True):
        name = names[variable]
        wanted = own_bins.get(name, usual_bins)
        nodes[variable] = surveyed_node(nodes[variable].name, surveys, name in categorical, wanted, name in own_bins)
    if bare := [node.name for node in nodes if not node.states]:
        raise ModelError(f"There are no values for {listed(bare)}: leave that out, or give its states as hidden")
    return nodes, columns.map(partial(_coded, with_edges(nodes, [])))


def _columns(names: dict[int, Any], frame: pd.DataFrame) -> dict[int, Column]:
    if not names:
        raise UnknownNameError(f"No column ({listed(frame.columns)}) names a variable of the structure")
    return dict(zip(names, named_columns(frame, names.values()), strict=True))


def _surveys(numeric: dict[int, bool | None], columns: dict[int, Column]) -> list[Survey]:
    for variable, kind in numeric.items():
        if kind is None and columns[variable].is_numeric:
            columns[variable].check_not_an_id()
    return [Survey.of(columns[v], columns[v].is_numeric if kind is None else kind) for v, kind in numeric.items()]


def _coded(model: Model, columns: dict[int, Column]) -> Coded:
    return Coded({variable: column.codes(model, variable) for variable, column in columns.items()})


def _searched(
    method: Any, rows: Coded, nodes: list[Node], required: Any, forbidden: Any, max_parents: Any, settings: Settings
) -> list[tuple[int, int]]:
    from bayeswork.learning import structure

    structure.check_searchable(len(nodes))
    tree = method is not None and _SEARCHES.match(method) == "tree"
    if max_parents is not None:
        check_count(max_parents, "max_parents", least=0)
    names = Names([node.name for node in nodes], "a column")
    most: Any = (0 if max_parents == 0 else 1) if tree else max_parents
    constraints = structure.Constraints(_edges(required, names), _edges(forbidden, names), most)
    for parent, child in sorted(set(constraints.required) & set(constraints.forbidden)):
        raise ModelError(f"The edge {nodes[parent].name} → {nodes[child].name} is both required and forbidden")
    start = with_edges(nodes, constraints.required)
    for node in start.nodes:
        if most is not None and len(node.parents) > most:
            raise ModelError(f"{node.name} may have {most} parents, but {listed(node.parents)} are required")
    if empty := [nodes[variable].name for variable, codes in rows.columns.items() if (codes == BLANK).all()]:
        raise ModelError(f"There are no values for {listed(empty)}, so a search cannot place that")
    if most == 0 or len(nodes) == 1:
        return []
    if tree:
        return structure.chow_liu(rows, start.sizes, constraints)
    return structure.search(rows, nodes, constraints, settings)
