"""Tree-augmented naive Bayes on a raw table."""

import math
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeswork.classifiers.base import TableClassifier
from bayeswork.inference.arithmetic import logarithm
from bayeswork.inference.batches import run_batches
from bayeswork.inference.rows import posteriors
from bayeswork.learning.bins import binned, supervised_cuts
from bayeswork.learning.columns import Column, as_state, chosen, named_columns
from bayeswork.learning.learner import LearntNetwork
from bayeswork.learning.parameters import Coded, Estimator, Settings, with_edges
from bayeswork.learning.structure import Constraints, best_tree, check_searchable, dependence
from bayeswork.learning.variables import Survey, surveyed_node
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import BLANK, Columns
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node
from bayeswork.model.partitions import Partitions, is_partitioned
from bayeswork.model.smoothing import PseudoCounts, Smoothing

if TYPE_CHECKING:
    from bayeswork.explain import Working

_CLASS = 0  # the class is the network's first variable
_TOLERANCE = 1e-5


class NetworkClassifier(TableClassifier):
    """A classifier in which each feature depends on the class and on at most one other feature.

    Numbers, unless named in `categorical`, are cut where the classes change. A blank or unseen value is summed
    out. `smoothing` is a pseudo-count or an `MEstimate`. `network_` is the learnt Network, in which the class
    is the variable `target_`.
    """

    def __init__(self, smoothing: Smoothing = 1.0, categorical: Any = None):
        self.smoothing = smoothing
        self.categorical = categorical

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "NetworkClassifier":
        """Learn from a pandas DataFrame or an array. A weight counts as that many rows."""
        if is_partitioned(X):
            raise BayesworkError("NetworkClassifier searches for a graph, which needs a pandas DataFrame")
        training = self._training_rows(X, y, sample_weight, reset=True)
        check_searchable(self.n_features_in_)
        self._find_classes(training)
        [rows] = training.parts
        classes, n_classes = rows.classes(self._class_labels), len(self.classes_)
        named = chosen(self.categorical, self._names)
        nodes = [Node(self.target_, map(as_state, self.classes_))]
        for column in rows.features:
            if column.is_numeric and column.name not in named:
                column.check_not_an_id()
                numbers = column.numbers()
                if not np.isnan(numbers).all():
                    nodes.append(binned(column.name, supervised_cuts(numbers, classes, n_classes, rows.weights)))
            else:
                survey = Survey.of(column, numeric=False)._replace(n_rows=rows.n_cases)
                nodes.append(surveyed_node(column.name, [survey], column.name in named))
        nodes = [node for node in nodes if node.states]
        model = Model(nodes)
        coded = Coded({_CLASS: classes, **_codes(model, rows.features)}, rows.weights)
        features = range(1, len(nodes))
        tree = best_tree({pair: _worth(coded, model, pair) for pair in combinations(features, 2)}, Constraints())
        graph = with_edges(nodes, [(_CLASS, feature) for feature in features] + tree)
        estimator = Estimator(graph, Partitions([coded]), PseudoCounts(self.smoothing, graph.names))
        self.network_ = LearntNetwork(
            graph, estimator.estimate(Settings(np.random.default_rng(0), tolerance=_TOLERANCE))
        )
        self.class_count_ = np.bincount(classes, rows.weights, n_classes).astype(float)
        return self

    def _log_scores(self, columns: list[Column]) -> tuple[np.ndarray, Any]:
        codes = _codes(self.network_._model, columns)
        return logarithm(posteriors(self.network_._engine, codes, columns[0].series.index, (_CLASS,)).to_numpy().T), 0

    def _joint(self, frame: pd.DataFrame) -> np.ndarray:
        joint, codes = self._log_posterior(frame), _codes(self.network_._model, named_columns(frame, self._names))
        for rows, _, run in run_batches(self.network_._engine, "likelihood", codes, frame.index):
            joint[rows] += np.reshape(run.log_total, (-1, 1))
        return joint

    def explain(self, row: Any, exact: bool = False) -> "Working":
        """The worked solution for one case, by variable elimination on `network_`."""
        columns, model = named_columns(self._case(row), self._names), self.network_._model
        codes = _codes(model, columns).items()
        given = {model.names[v]: model.nodes[v].states[code] for v, [code] in codes if code != BLANK}
        return self.network_.explain(self.target_, given, exact=exact)


def _codes(model: Model, columns: list[Column]) -> Columns:
    """The codes of each column that the network has: one that was blank in training is left out."""
    variables = {name: variable for variable, name in enumerate(model.names)}
    codes = {}
    for column in columns:
        if (v := variables.get(column.name)) is not None:
            is_binned = model.nodes[v].cuts is not None
            codes[v] = column.codes(model, v) if is_binned else column.known_codes(model.states[v])
    return codes


def _worth(rows: Coded, model: Model, pair: tuple[int, int]) -> float:
    """What an edge between two features adds to the log-likelihood, less what it would add by chance alone."""
    freedom = model.sizes[_CLASS] * math.prod(model.sizes[variable] - 1 for variable in pair)
    return dependence(rows, model.sizes, pair, [_CLASS]) - freedom / 2
