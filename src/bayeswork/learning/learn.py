"""A network from a table of cases."""

from functools import partial
from typing import Any

import numpy as np

from bayeswork.labels import Labels
from bayeswork.learning.columns import chosen, named_columns
from bayeswork.learning.parameters import Coded, Estimator, with_tables
from bayeswork.learning.variables import DEFAULT_BINS, Survey, surveyed_node
from bayeswork.model import Model
from bayeswork.network import Network
from bayeswork.nodes import Node
from bayeswork.partitions import Partitions
from bayeswork.smoothing import PseudoCounts, Smoothing


def learn(data: Any, structure: Any, smoothing: Smoothing = 1.0, categorical: Any = None, seed: Any = None) -> Network:
    """Learn the tables of the network that has these edges."""
    labels = Labels(data.columns, "a column")
    edges = [(labels.match(parent), labels.match(child)) for parent, child in structure]
    names = [name for name in data.columns if not edges or any(name in edge for edge in edges)]
    named = chosen(categorical, data.columns)
    columns = Partitions.of(partial(named_columns, names=names), data)
    surveys = columns.gather(lambda part: [Survey.of(c, c.is_numeric and c.name not in named) for c in part])
    nodes = [surveyed_node(n, s, n in named, DEFAULT_BINS) for n, *s in zip(names, *surveys, strict=True)]
    graph = Model(Node(n.name, n.states, None, [p for p, c in edges if c == n.name], n.cuts) for n in nodes)
    rows = columns.map(lambda part: Coded({v: column.codes(graph, v) for v, column in enumerate(part)}))
    pseudo = PseudoCounts(smoothing, names)
    estimator = Estimator(graph, rows, [np.array(pseudo.of(n.name, n.states), dtype=float) for n in nodes])
    estimate = estimator.em(estimator.start, 500, 1e-7, lambda _: None) if estimator.needs_em else estimator.counted()
    return Network(with_tables(graph, estimate.tables))
