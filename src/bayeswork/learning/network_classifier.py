"""Any network that `learn` gives, as a scikit-learn classifier."""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import TYPE_CHECKING, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeswork.core.codes import is_blank
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, Names, typos_of
from bayeswork.inference.sampling import Seed
from bayeswork.inference.semirings import logarithm
from bayeswork.learning.classifier import LogScores, Samples, Scorer, class_codes
from bayeswork.learning.cpdag import Edges, Tiers
from bayeswork.learning.dataset import Hidden
from bayeswork.learning.learn import learn
from bayeswork.learning.learnt import LearntNetwork
from bayeswork.learning.scores import ScoreName
from bayeswork.learning.table_classifier import OneCase, TableClassifier
from bayeswork.network.network import Network
from bayeswork.network.nodes import Node
from bayeswork.smoothing import Smoothing
from bayeswork.tables.columns import Column, chosen, each, named_columns
from bayeswork.tables.encoder import Bins
from bayeswork.tables.partitions import Partitions, is_partitioned

if TYPE_CHECKING:
    from bayeswork.render.working import Working


class NetworkClassifier(TableClassifier):
    """A classifier that predicts with the network which `learn` gives, with the class as its `target`.

    A blank or unseen value is summed out.

    Parameters
    ----------
    smoothing : float, MEstimate or BDeu, default 1.0
        The count added to every entry of a table: 1 is Laplace's rule, and 0 is none.
    categorical : column or list of columns, optional
        Columns in which every different cell is a state, even if they hold numbers.
    structure : str, list of (parent, child), Network or None, default "tan"
        By default each feature depends on the class and on at most one other. None searches for the graph.
    target : str, optional
        The name of the class in the network and in the other options. By default it is the name of `y`. If that has
        none, it is the one name in the options that is no column, or else "class".
    weights : column, optional
        The column of X that says how many cases each row stands for.
    ignore, bins, tiers, required, forbidden, max_parents, score, resamples, hidden, steps, seed, progress : optional
        As for `learn`. Since `score` is also a method, `get_params` and `set_params` read and change that option.
    max_iter, tolerance
        As for `learn`, though EM stops sooner by default.

    Attributes
    ----------
    network_ : Network
        The network that makes the predictions.
    target_ : str
        The name of the class in it.
    classes_, class_count_ : ndarray
        The classes in sorted order, and the rows of each.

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
        smoothing: Smoothing = 1.0,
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
        self._score: object = score  # not under its own name, where it would hide the method
        self.resamples = resamples
        self.hidden = hidden
        self.steps = steps
        self.max_iter = max_iter
        self.tolerance = tolerance
        self.seed = seed
        self.progress = progress

    def get_params(self, deep: bool = True) -> dict:
        """The options, by name.

        Parameters
        ----------
        deep : bool, default True
            As in scikit-learn.

        Returns
        -------
        dict

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.NetworkClassifier(structure=None, score="bic").get_params()["score"]
        'bic'
        """
        return super().get_params(deep) | {"score": self._score}

    def set_params(self, **params: object) -> Self:
        """Change some options.

        Parameters
        ----------
        params
            The new values, by name.

        Returns
        -------
        NetworkClassifier
            This classifier.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.NetworkClassifier().set_params(structure=None, score="bic")
        NetworkClassifier(score='bic', structure=None)
        """
        self._score = params.pop("score", self._score)
        return super().set_params(**params)

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the network.

        Parameters
        ----------
        X : DataFrame or array
            The features: a pandas, Polars or Arrow table, or rows without names.
        y : array-like
            The class of each row.
        sample_weight : array-like, optional
            How many cases each row stands for.

        Returns
        -------
        NetworkClassifier
            This classifier.

        Raises
        ------
        BayesworkError
            If a class is blank, or `learn` refuses a column or the options.

        Examples
        --------
        >>> import bayeswork as bw
        >>> days = bw.example("play-tennis").data
        >>> bw.NetworkClassifier().fit(days[["Outlook"]], days["Play"]).network_.edges
        [('Play', 'Outlook')]
        """
        if is_partitioned(X):
            raise BayesworkError("NetworkClassifier learns from a table in memory, not from a Dask DataFrame")
        table, options = self._first_table(X, y), self.get_params(deep=False)
        if self.target is not None:
            if Names(self._names, "a column").find(self.target) is not None:
                raise BayesworkError(f"The target {self.target} is also a column of X: drop it there")
            self.target_ = self.target
        elif getattr(y, "name", None) is None:  # as when cross_val_predict has turned it into an array
            self.target_ = self._class_in_options() or self.target_
        left_out = chosen(self.ignore, self._names)
        if self.weights is not None:
            if sample_weight is not None or not isinstance(self.weights, Hashable):
                raise BayesworkError("Give either weights, the name of a column, or fit's sample_weight")
            [column] = named_columns(table, chosen(self.weights, self._names))
            sample_weight = column.series
            left_out.add(column.name)
        [rows] = self._training_rows(table, y, sample_weight).parts
        self._find_classes(Partitions([[rows.target]]), self._categorical)
        classes = class_codes(rows.target, self._class_labels)
        if self.structure is None or isinstance(self.structure, str):
            left_out |= {column.name for column in rows.features if all(map(is_blank, column.series))}
        cells = {self.target_: pd.Categorical.from_codes(classes, self._class_labels.labels, ordered=True)}
        cells |= {column.name: column.series.array for column in rows.features}
        data = pd.DataFrame(cells, rows.target.series.index, copy=False)
        options |= {"weights": rows.weights, "ignore": list(left_out), "target": self.target_}
        options["categorical"] = [self.target_, *self._categorical]
        self.network_ = cast(LearntNetwork, learn(data, **options))
        self._match_network(left_out)
        self.n_iter_ = len(self.network_.objective)
        self.class_count_ = np.bincount(classes, rows.weights, len(self.classes_)).astype(float)
        return self

    def _class_in_options(self) -> str | None:
        """The one name in the options that is no column, no hidden variable and no likely misspelling of a column."""
        structure = self.structure.variables if isinstance(self.structure, Network) else self.structure
        options = [None if isinstance(structure, str) else structure, self.tiers, self.required, self.forbidden]
        known = Names([*self._names, *(self.hidden or ())], "a column")
        strays = {name for name in _texts_in(options) if known.find(name) is None}
        if len(strays) != 1:
            return None
        [name] = strays
        return None if typos_of(name, map(str, self._names)) else name

    def _match_network(self, left_out: set[Hashable]) -> None:
        """Find the classes and features in the network, which may have been given with its own names and states."""
        states = Labels(self.network_.states(self.target_), f"a state of {self.target_}")
        self._class_states = [states.position(label) for label in self._class_labels.labels]
        nodes = [node for node in self.network_.nodes if isinstance(node, Node)]
        variables, hidden = Names([node.name for node in nodes], "a variable"), Names(self.hidden or (), "hidden")
        used = [name for name in self._names if name not in left_out and hidden.find(name) is None]
        self._nodes = {name: nodes[variables.position(name)] for name in used if variables.find(name) is not None}

    def _expected(self) -> dict[Hashable, Labels | None]:
        return {name: _states(node) if node.cuts is None else None for name, node in self._nodes.items()}

    def _as_states(self, column: Column) -> pd.Categorical:
        """The column as its variable's states, in which an unseen word is blank but a spoilt number is an error."""
        node = self._nodes[column.name]
        codes = column.codes(_states(node), node.cuts, "blank" if node.cuts is None else "error")
        return pd.Categorical.from_codes(codes, node.states)

    def _scorer_of(self, columns: list[Column], cases: pd.Index, joint: bool) -> Scorer:
        states = pd.DataFrame(dict(zip(self._nodes, each(self._as_states, columns), strict=True)), cases)

        def log_scores(rows: slice) -> LogScores:
            block = states.iloc[rows]
            if not self._nodes:
                prior = self.network_.query(self.target_).to_numpy()[self._class_states]
                return LogScores(logarithm(prior)[:, None].repeat(len(block), axis=1))
            posterior = self.network_.predict_proba(block, self.target_).to_numpy().T[self._class_states]
            return LogScores(logarithm(posterior), self.network_.log_likelihood(block).to_numpy() if joint else 0.0)

        return Scorer(cases, log_scores)

    def _findings(self, case: pd.DataFrame) -> dict[Hashable, object]:
        states = {column.name: self._as_states(column)[0] for column in self._columns(case)}
        return {name: state for name, state in states.items() if pd.notna(state)}

    def explain(self, row: OneCase, exact: bool = False) -> "Working":
        """The worked solution for one case, by variable elimination on `network_`.

        Parameters
        ----------
        row : mapping, Series or one row
            The case. A mapping may leave features out.
        exact : bool, default False
            Whether to work in fractions.

        Returns
        -------
        Working
            Its `result` is P(class | row).

        Examples
        --------
        >>> import bayeswork as bw
        >>> days = bw.example("play-tennis").data
        >>> model = bw.NetworkClassifier(smoothing=0).fit(days[["Outlook"]], days["Play"])
        >>> model.explain({"Outlook": "sunny"}, exact=True).result["no"]
        Fraction(3, 5)
        """
        given = self._findings(self._one_case(row))
        return self.network_.explain(self.target_, given, exact=exact)


def _states(node: Node) -> Labels:
    return Labels(node.states, f"a state of {node.name}")


def _texts_in(option: object) -> list[str]:
    """The strings in a nest of lists."""
    if isinstance(option, str):
        return [option]
    if isinstance(option, Collection):
        return [text for part in option for text in _texts_in(part)]
    return []
