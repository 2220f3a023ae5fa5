"""Bayesian network classifiers: `learn` with the class as one more variable, and exact inference to predict it."""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeswork.core.codes import is_missing
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, Names, find_close_matches
from bayeswork.inference.sampling import Seed
from bayeswork.inference.semirings import logarithm
from bayeswork.learning.classifier import LogScores, Samples, Scorer, encode_classes
from bayeswork.learning.cpdag import Edges, Tiers
from bayeswork.learning.dataset import Hidden, label_states
from bayeswork.learning.learn import learn
from bayeswork.learning.learnt import LearntNetwork
from bayeswork.learning.scores import ScoreName
from bayeswork.learning.table_classifier import OneCase, TableClassifier
from bayeswork.network.network import Network
from bayeswork.network.nodes import Node
from bayeswork.render.working import Working
from bayeswork.smoothing import CPTSmoothing
from bayeswork.tables.columns import Column, extract_columns, map_collecting_errors, select_columns
from bayeswork.tables.encoder import Bins
from bayeswork.tables.partitions import Partitions, is_partitioned


class NetworkClassifier(TableClassifier):
    """A scikit-learn classifier that learns a Bayesian network, by default tree-augmented naive Bayes.

    The network comes from `learn`, with the class as its `target`. A missing value or an unseen category is summed out.

    Parameters
    ----------
    smoothing, categorical
        As for `learn`.
    structure : str, list of (parent, child), Network or None, default "tan"
        By default each feature depends on the class and on at most one other. None searches for the graph.
    target : str, optional
        The name of the class in the network and in the other options. By default it is the name of `y`. If `y` is
        unnamed, it is the only name in the options that is not a column, or else "class".
    weights : column, optional
        The column of X that says how many cases each row stands for.
    ignore, bins, tiers, required, forbidden, max_parents, score, resamples, hidden, steps, seed, progress
        As for `learn`. Since `score` is also a method, `get_params` and `set_params` read and change that option.
    max_iter, tolerance
        As for `learn`, though EM stops sooner by default.

    Attributes
    ----------
    network_ : Network
        The network that makes the predictions.
    target_ : str
        The name of the class variable in the network.
    classes_, class_count_ : ndarray
        The classes in sorted order, and the number of training cases in each.

    Examples
    --------
    >>> import bayeswork as bw
    >>> cases = bw.example("burglary").network.sample(50_000, seed=0)
    >>> model = bw.NetworkClassifier(structure=None, tiers=[["Burglary", "Earthquake"], "Alarm", ...])
    >>> model.fit(cases.drop(columns="Alarm"), cases["Alarm"]).network_.parents("Alarm")
    ['Burglary', 'Earthquake']
    """

    network_: LearntNetwork

    def __init__(
        self,
        smoothing: CPTSmoothing = "auto",
        categorical: Name | Iterable[Name] | None = None,
        *,
        structure: str | Edges | Network | None = "tan",
        target: str | None = None,
        weights: Name | None = None,
        ignore: Name | Iterable[Name] | None = None,
        bins: Bins = None,
        tiers: Tiers | None = None,
        required: Edges | None = None,
        forbidden: Edges | None = None,
        max_parents: int | None = None,
        score: ScoreName | None = None,
        resamples: int | None = None,
        hidden: Hidden | None = None,
        steps: int | None = None,
        max_iter: int = 1000,
        tolerance: float = 1e-5,
        seed: Seed = None,
        progress: Callable[[str], object] | None = None,
    ):
        self.smoothing = smoothing
        self.categorical = categorical
        self.structure = structure
        self.target = target
        self.weights = weights
        self.ignore = ignore
        self.bins = bins
        self.tiers = tiers
        self.required = required
        self.forbidden = forbidden
        self.max_parents = max_parents
        self._score: object = score  # `self.score` would hide the method
        self.resamples = resamples
        self.hidden = hidden
        self.steps = steps
        self.max_iter = max_iter
        self.tolerance = tolerance
        self.seed = seed
        self.progress = progress

    def get_params(self, deep: bool = True) -> dict:
        """Return the parameters by name, including `score`, the scoring function of the structure search.

        Parameters
        ----------
        deep : bool, default True
            As in scikit-learn.

        Returns
        -------
        dict
        """
        return super().get_params(deep) | {"score": self._score}

    def set_params(self, **params: object) -> Self:
        """Set parameters by name, including `score`, the scoring function of the structure search.

        Parameters
        ----------
        params
            The new values, by name.

        Returns
        -------
        NetworkClassifier
        """
        self._score = params.pop("score", self._score)
        return super().set_params(**params)

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the network's structure and CPTs.

        Parameters
        ----------
        X, y, sample_weight
            As for `NaiveBayes.fit`, but in memory: not from Dask.

        Returns
        -------
        NetworkClassifier

        Raises
        ------
        BayesworkError
            If `y` has a missing value, holds measurements or spells a class in two ways, or `learn`
            refuses a column or the options.
        """
        if is_partitioned(X):
            raise BayesworkError("NetworkClassifier learns from a data set in memory, not from a Dask DataFrame")
        frame, options = self._fit_feature_names(X, y), self.get_params(deep=False)
        if self.target is not None:
            if Names(self._feature_names, "a column").find(self.target) is not None:
                raise BayesworkError(f"The target {self.target} is also a column of X: drop it there")
            self.target_ = self.target
        elif getattr(y, "name", None) is None:  # as when cross_val_predict has turned it into an array
            self.target_ = self._infer_target_name() or self.target_
        ignored = select_columns(self.ignore, self._feature_names)
        if self.weights is not None:
            if sample_weight is not None or not isinstance(self.weights, Hashable):
                raise BayesworkError("Give either weights, the name of a column, or fit's sample_weight")
            [column] = extract_columns(frame, select_columns(self.weights, self._feature_names))
            sample_weight = column.series
            ignored.add(column.name)
        [batch] = self._make_batches(frame, y, sample_weight).parts
        self._fit_classes(Partitions([[batch.target]]), self._categorical_columns)
        classes = encode_classes(batch.target, self._class_labels)
        if self.structure is None or isinstance(self.structure, str):
            ignored |= {column.name for column in batch.features if all(map(is_missing, column.series))}
        columns = {self.target_: pd.Categorical.from_codes(classes, self._class_labels.labels, ordered=True)}
        columns |= {column.name: column.series.array for column in batch.features}
        data = pd.DataFrame(columns, batch.target.series.index, copy=False)
        options |= {"weights": batch.weights, "ignore": list(ignored), "target": self.target_}
        options["categorical"] = [self.target_, *self._categorical_columns]
        self.network_ = cast(LearntNetwork, learn(data, **options))
        self._match_to_network(ignored)
        self.n_iter_ = len(self.network_.objective)
        self.class_count_ = np.bincount(classes, batch.weights, len(self.classes_)).astype(float)
        return self

    def _infer_target_name(self) -> str | None:
        """Return the only name in the options that is not a column, a hidden variable or a likely typo of a column."""
        structure = self.structure.variables if isinstance(self.structure, Network) else self.structure
        options = [None if isinstance(structure, str) else structure, self.tiers, self.required, self.forbidden]
        known = Names([*self._feature_names, *(self.hidden or ())], "a column")
        candidates = {name for name in _flatten_strings(options) if known.find(name) is None}
        if len(candidates) != 1:
            return None
        [name] = candidates
        return None if find_close_matches(name, map(str, self._feature_names)) else name

    def _match_to_network(self, ignored: set[Hashable]) -> None:
        """Locate the classes and features in the network. A given structure may spell or order them differently."""
        states = Labels(self.network_.states(self.target_), f"a state of {self.target_}")
        self._class_positions = [states.position(label) for label in self._class_labels.labels]
        nodes = [node for node in self.network_.nodes if isinstance(node, Node)]
        variables, hidden = Names([node.name for node in nodes], "a variable"), Names(self.hidden or (), "hidden")
        observed = [name for name in self._feature_names if name not in ignored and hidden.find(name) is None]
        self._feature_nodes = {name: nodes[i] for name in observed if (i := variables.find(name)) is not None}

    def _get_feature_states(self) -> dict[Hashable, Labels | None]:
        return {name: label_states(node) if node.cuts is None else None for name, node in self._feature_nodes.items()}

    def _encode_column(self, column: Column) -> pd.Categorical:
        """Convert a column to its node's states. An unseen category is missing, but an invalid number is an error."""
        node = self._feature_nodes[column.name]
        codes = column.codes(label_states(node), node.cuts, "blank" if node.cuts is None else "error")
        return pd.Categorical.from_codes(codes, node.states)

    def _make_column_scorer(self, columns: list[Column], index: pd.Index, joint: bool) -> Scorer:
        encoded = map_collecting_errors(self._encode_column, columns)
        evidence = pd.DataFrame(dict(zip(self._feature_nodes, encoded, strict=True)), index)

        def score_block(rows: slice) -> LogScores:
            block = evidence.iloc[rows]
            if not self._feature_nodes:
                prior = self.network_.query(self.target_).to_numpy()[self._class_positions]
                return LogScores(logarithm(prior)[:, None].repeat(len(block), axis=1))
            posterior = self.network_.predict_proba(block, self.target_).to_numpy().T[self._class_positions]
            return LogScores(logarithm(posterior), self.network_.log_likelihood(block).to_numpy() if joint else 0.0)

        return Scorer(index, score_block)

    def _extract_evidence(self, case: pd.DataFrame) -> dict[Hashable, object]:
        states = {column.name: self._encode_column(column)[0] for column in self._select_features(case)}
        return {name: state for name, state in states.items() if pd.notna(state)}

    def explain(self, row: OneCase, exact: bool = False) -> Working:
        """Return the worked solution for one case, by variable elimination on `network_`.

        Parameters
        ----------
        row, exact
            As for `NaiveBayes.explain`.

        Returns
        -------
        Working
            Its `result` is P(class | row).
        """
        evidence = self._extract_evidence(self._as_single_row(row))
        return self.network_.explain(self.target_, evidence, exact=exact)


def _flatten_strings(option: object) -> list[str]:
    """Return the strings in arbitrarily nested collections."""
    if isinstance(option, str):
        return [option]
    if isinstance(option, Collection):
        return [string for part in option for string in _flatten_strings(part)]
    return []
