"""`NetworkRegressor`: linear regression as a mixed Bayesian network, which conditions on whatever a row observes.

The features have a model too, for the rows with missing values: the numbers are joined to each other, and shifted by
the categories that matter most. Those categories are summed over exactly. Any other is a root that only affects the
target, and while fitting, its missing values are a state of their own.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Name, Names
from bayeswork.gaussian.inference import compute_moments
from bayeswork.gaussian.model import Cases, GaussianModel
from bayeswork.gaussian.nodes import GaussianNode
from bayeswork.gaussian.regression import regress_ridge
from bayeswork.inference.em import StoppingRule
from bayeswork.learning.classifier import Samples
from bayeswork.learning.cpdag import Arc
from bayeswork.learning.dataset import assign_parents, find_states, label_states
from bayeswork.learning.learnt import LearntMixedNetwork
from bayeswork.learning.mixed_parameters import MixedEstimator
from bayeswork.learning.table_classifier import as_frame
from bayeswork.network.model import Model, Provenance
from bayeswork.network.nodes import Node
from bayeswork.smoothing import PseudoCounts
from bayeswork.tables.columns import Column, extract_columns, map_collecting_errors, select_columns, validate_weights
from bayeswork.tables.partitions import as_pandas, is_dataframe, is_partitioned

# Higher limits use more of a row to stand in for its missing values, and take longer.
_MAX_JOINED_COMBINATIONS = 64  # of the categories that shift the numeric features
_MAX_NUMERIC_PARENTS = 20  # of a numeric feature
_CASES_PER_PARENT = 5  # that a numeric feature needs for each of those: fewer would overfit
_MAX_ITER, _TOLERANCE_PER_CELL = 100, 3e-5  # of EM: further steps take time, and hardly change a prediction
_MAX_LEVERAGE = 2  # of a new row: more would widen the sd without bound as the columns approach the rows in number
_PSEUDO_COUNT = 0.5  # keeps every combination of categories possible; more would weaken their dependence
_RANK_TOLERANCE = 1e-10  # a direction with a smaller share of the variance is collinearity; less would trust rounding


class _Design(NamedTuple):
    """The numeric features of the training rows, as far as they determine the error in the slopes."""

    names: list[Name]
    means: np.ndarray
    whitening: np.ndarray  # a row's leverage is the squared length of (row - means) @ whitening
    n_cases: float

    @classmethod
    def from_numbers(cls, numbers: pd.DataFrame, weights: np.ndarray) -> "_Design":
        means = weights @ numbers.to_numpy(float) / weights.sum()
        deviations = (numbers.to_numpy(float) - means) * np.sqrt(weights)[:, None]
        scales = np.hypot.reduce(deviations).clip(1e-300)
        eigenvalues, eigenvectors = np.linalg.eigh((deviations / scales).T @ (deviations / scales))
        is_kept = eigenvalues > _RANK_TOLERANCE
        whitening = eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept]) / scales[:, None]
        return cls(numbers.columns.tolist(), means, whitening, weights.sum())

    def compute_widening(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the factor for the sd of each complete row, which is 1 up to the expected leverage."""
        leverages = (((rows[self.names].to_numpy(float) - self.means) @ self.whitening) ** 2).sum(axis=1)
        expected = _estimate_leverage(self.whitening.shape[1], self.n_cases)
        return np.sqrt(np.maximum((1 + leverages) / (1 + expected), 1))


def _estimate_leverage(n_coefficients: float, n_cases: float) -> float:
    """Return the expected leverage of a new row that is like the training rows."""
    return min(_MAX_LEVERAGE, n_coefficients / max(n_cases - n_coefficients - 1, 2))


class NetworkRegressor(RegressorMixin, BaseEstimator):
    """A scikit-learn regressor for raw columns of numbers and categories, with missing values.

    The target is a linear function of all the columns, plus normal noise. A category shifts it, and has slopes or an sd
    of its own where BIC prefers that. A missing value, or a category that training never saw, is summed out. With
    under 5 rows for each slope, the slopes are shrunk, as in Bayesian ridge regression.

    Parameters
    ----------
    categorical : name or list of names, optional
        Columns of numbers in which each value is a category. Text and 0/1 flags always are.

    Attributes
    ----------
    network_ : MixedNetwork
        The fitted network, in which the target is named `target_`.
    target_ : str
        The name of `y`, or "target".
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import bayeswork as bw, pandas as pd
    >>> flats = pd.DataFrame({"Area": [30, 50, 70, 40, 60, 80], "Lift": ["no"] * 3 + ["yes"] * 3})
    >>> model = bw.NetworkRegressor().fit(flats, [300, 500, 700, 500, 700, 900])
    >>> model.predict(pd.DataFrame({"Area": [55, 55], "Lift": ["yes", None]})).round().tolist()
    [650.0, 600.0]
    """

    def __init__(self, categorical: Name | Iterable[Name] | None = None):
        self.categorical = categorical

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the network.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            In memory.
        y : array of shape (n_samples,)
            Numbers, of which none is missing.
        sample_weight : array of shape (n_samples,), optional
            The number of cases that each row stands for. Weights that average less than 1 are scaled up to that.

        Returns
        -------
        self

        Raises
        ------
        BayesworkError
            If a column is neither clearly categorical nor clearly numeric, or `y` is not a number for each row.
        """
        frame = self._as_frame(X)
        target, weights = _read_target(y, frame), validate_weights(frame, as_pandas(sample_weight), "sample_weight")
        weights = np.ones(len(frame)) if weights is None else weights
        if not len(frame.columns) or not weights.any():
            raise BayesworkError("There is nothing to learn from: X has no columns, no rows, or every weight is zero")
        frame, target, weights = frame[weights > 0], target[weights > 0], weights[weights > 0]
        weights /= min(1, weights.mean())  # shares would count as less than one case in all
        columns = extract_columns(frame, frame.columns, weights)
        nodes, cases = _encode_features(columns, select_columns(self.categorical, frame.columns))
        name = y.name if isinstance(y, pd.Series) and isinstance(y.name, str) and y.name.strip() else "target"
        while Names(frame.columns, "a column").find(name) is not None:
            name += "_"
        self.network_ = _fit_network([*nodes, Node(name)], cases._replace(values=np.c_[cases.values, target]), weights)
        self.target_, self.n_features_in_ = name, len(frame.columns)
        slopes = list(self.network_.nodes[-1].parents)
        self._design = _Design.from_numbers(self._impute(self._select_features(frame), slopes), weights)
        self._columns, self._match_by_name = frame.columns.tolist(), is_dataframe(as_pandas(X))
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(column, str) for column in self._columns):
            self.feature_names_in_ = np.array(self._columns, dtype=object)
        return self

    def predict(self, X: Samples, return_std: bool = False) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Return the target's posterior mean for each row.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            A DataFrame's columns are matched by name.
        return_std : bool, default False
            Also return the posterior sds, which are wider with missing values and far from the training rows.

        Returns
        -------
        ndarray of shape (n_samples,), or a pair of them

        Raises
        ------
        BayesworkError
            If a column is absent, or holds something else than it did in training.
        """
        check_is_fitted(self)
        frame = self._as_frame(X)
        if not (self._match_by_name and is_dataframe(as_pandas(X))):
            if len(frame.columns) != self.n_features_in_:
                expected = f"NetworkRegressor is expecting {self.n_features_in_} features as input"
                raise BayesworkError(f"X has {len(frame.columns)} features, but {expected}")
            frame = frame.set_axis(self._columns, axis="columns")
        features = self._select_features(frame)
        posterior = self.network_.predict_proba(features, self.target_, unknown="blank")
        means = posterior["mean"].to_numpy(copy=True)
        if not return_std:
            return means
        widening = self._design.compute_widening(self._impute(features, self._design.names))
        return means, posterior["sd"].to_numpy() * widening

    def _select_features(self, frame: pd.DataFrame) -> pd.DataFrame:
        names = self.network_.variables[:-1]
        columns = zip(names, extract_columns(frame, names), strict=True)
        return pd.DataFrame({name: column.series.array for name, column in columns}, frame.index, copy=False)

    def _impute(self, features: pd.DataFrame, numbers: list[Name]) -> pd.DataFrame:
        return self.network_.impute(features, unknown="blank")[numbers]

    def _as_frame(self, X: Samples) -> pd.DataFrame:
        X = as_pandas(X)
        if is_partitioned(X):
            raise BayesworkError("NetworkRegressor needs its data set in memory: call compute() on the Dask DataFrame")
        return as_frame(X, self)


def _read_target(y: ArrayLike, frame: pd.DataFrame) -> np.ndarray:
    if y is None:
        raise BayesworkError("NetworkRegressor requires y to be passed, but the target y is None")
    try:
        cells = column_or_1d(as_pandas(y), warn=True)
    except ValueError as error:
        raise BayesworkError(f"Give y as one column of numbers. {error}") from None
    if len(cells) != len(frame):
        raise BayesworkError(f"X has {len(frame)} rows but y has {len(cells)}")
    column = Column(pd.Series(cells, frame.index), "y")
    if np.isnan(numbers := column.numbers()).any():
        raise column.make_row_error(np.isnan(numbers), "the target is missing (NaN), so leave the row out")
    return numbers


def _encode_features(columns: list[Column], categorical: set[Hashable]) -> tuple[list[Node], Cases]:
    """Return a node for each column that has a value, and the cases. Here a row number is a trend, and no id."""
    columns = [
        Column(column.series.cat.remove_unused_categories(), column.name, column.weights)
        if column.is_categorical
        else column
        for column in columns
    ]
    numeric = [column for column in columns if column.is_numeric and column.name not in categorical]
    numbers = dict(
        zip((column.name for column in numeric), map_collecting_errors(Column.numbers, numeric), strict=True)
    )
    numbers = {name: x for name, x in numbers.items() if not ((x == 0) | (x == 1) | np.isnan(x)).all()}
    states = find_states([column for column in columns if column.name not in numbers], categorical)
    if not (columns := [column for column in columns if column.name in numbers or column.name in states]):
        raise BayesworkError("There is nothing to learn from: every value in X is missing")
    nodes: list[Node] = []
    codes, values = {}, np.full((len(columns[0].series), len(columns)), np.nan)
    for variable, column in enumerate(columns):
        name = column.name if isinstance(column.name, Name) else str(column.name)
        nodes.append(Node(name, () if column.name in numbers else states[column.name].labels))
        if column.name in numbers:
            values[:, variable] = numbers[column.name]
        else:
            codes[variable] = column.codes(label_states(nodes[-1])).astype(np.intp)
    return nodes, Cases(codes, values)


def _fit_network(nodes: list[Node], cases: Cases, weights: np.ndarray) -> LearntMixedNetwork:
    """Fit the network, whose last node is the target."""
    target, (arcs, joined) = len(nodes) - 1, _choose_arcs(nodes, cases, weights)
    padded = {
        v: f"missing {nodes[v].name}?" for v, codes in cases.codes.items() if v not in joined and MISSING in codes
    }
    codes = cases.codes | {v: np.where(cases.codes[v] == MISSING, len(nodes[v].states), cases.codes[v]) for v in padded}
    graph = [node.changed(states=[*node.states, padded[v]]) if v in padded else node for v, node in enumerate(nodes)]
    estimator = MixedEstimator(
        Model(assign_parents(graph, arcs)),
        cases._replace(codes=codes),
        weights,
        PseudoCounts(_PSEUDO_COUNT, []),
        np.random.default_rng(0),
        regress=regress_ridge,
    )
    estimate = estimator.fit(StoppingRule(_MAX_ITER, _TOLERANCE_PER_CELL * len(nodes)), additive=range(target))
    fitted: list[Any] = estimator.build_nodes(estimate)
    for variable, state in padded.items():
        prior = fitted[variable].table[:-1]
        fitted[variable] = nodes[variable].changed(table=prior / prior.sum())
        fitted[target] = _drop_state(fitted[target], state)
    # A new row also meets the error in the coefficients, by its expected leverage, and in the sd, as in Student's t.
    n_cases, n_fitted = weights.sum(), estimate.regressions[target].count_coefficients().sum()
    n_free = max(n_cases - n_fitted, 3)
    inflation = (1 + _estimate_leverage(n_fitted, n_cases)) * n_free / (n_free - 2)
    factor = math.sqrt(inflation)
    if padded and n_free > 3:
        factor = _calibrate_noise(fitted, cases, weights, inflation * n_cases / n_free)
    fitted[target] = _scale_sds(fitted[target], factor)
    return LearntMixedNetwork(fitted, Provenance(noncausal=True), estimate, None)


def _choose_arcs(nodes: list[Node], cases: Cases, weights: np.ndarray) -> tuple[list[Arc], list[int]]:
    """Return the arcs, and the categories that are joined to the other features. A constant is joined to nothing."""
    target = len(nodes) - 1
    numbers = [
        v
        for v in range(target)
        if v not in cases.codes and np.nanmin(cases.values[:, v]) < np.nanmax(cases.values[:, v])
    ]
    values = cases.values[:, [*numbers, target]]
    values = np.nan_to_num(values - weights @ np.nan_to_num(values) / (weights @ ~np.isnan(values)))
    values /= np.sqrt(weights @ values**2).clip(1e-300)

    def measure_association(variable: int) -> float:
        """Return the shares of variance that a category explains, beyond chance and for each bit that it costs."""
        codes, size = cases.codes[variable] + 1, len(nodes[variable].states)
        sums = np.array([np.bincount(codes, weights * column) for column in values.T])
        explained = (sums**2 / np.bincount(codes, weights).clip(1e-300)).sum() - len(sums) * size / weights.sum()
        return explained / math.log(max(size, 2))

    joined: list[int] = []
    for variable in sorted(cases.codes, key=measure_association, reverse=True):
        if math.prod(len(nodes[member].states) for member in [*joined, variable]) <= _MAX_JOINED_COMBINATIONS:
            joined.append(variable)
    arcs = [*combinations(joined, 2), *((category, number) for category in joined for number in numbers)]
    correlations = np.abs((values.T * weights) @ values).round(9)
    n_parents = min(_MAX_NUMERIC_PARENTS, int(weights.sum() / _CASES_PER_PARENT))
    for position, child in enumerate(numbers):
        nearest = np.argsort(-correlations[position, :position], kind="stable")[:n_parents]
        arcs += [(numbers[parent], child) for parent in sorted(nearest)]
    return arcs + [(parent, target) for parent in sorted([*numbers, *cases.codes])], joined


def _drop_state(node: GaussianNode, state: str) -> GaussianNode:
    def drop(value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        return {
            key: drop(item) for key, item in value.items() if state not in (key if isinstance(key, tuple) else [key])
        }

    return node.changed(**{field: drop(getattr(node, field)) for field in ("intercept", "sd", "parents", "shifts")})


def _scale_sds(node: GaussianNode, factor: float) -> GaussianNode:
    is_shared = not isinstance(node.sd, Mapping)
    return node.changed(sd=node.sd * factor if is_shared else {key: sd * factor for key, sd in node.sd.items()})


def _calibrate_noise(nodes: list[Any], cases: Cases, weights: np.ndarray, optimism: float) -> float:
    """Return the factor for the target's sds that best predicts the training rows, whose errors `optimism` inflates.

    The fit took the spread of the missing categories for noise, and predictions add that spread again.
    """
    features, target = cases._replace(values=np.c_[cases.values[:, :-1], np.full(len(weights), np.nan)]), len(nodes) - 1
    means, sds = compute_moments(GaussianModel(nodes), features, [target])
    _, spreads = compute_moments(GaussianModel([*nodes[:-1], _scale_sds(nodes[-1], 0)]), features, [target])
    unit = sds.max()
    errors, spreads = optimism * ((cases.values[:, -1] - means[:, 0]) / unit) ** 2, (spreads[:, 0] / unit) ** 2
    noises = ((sds[:, 0] / unit) ** 2 - spreads).clip(1e-15)

    def measure_loss(log_factor: float) -> float:
        variances = spreads + noises * math.exp(2 * log_factor)
        return weights @ (np.log(variances) + errors / variances)

    return math.exp(minimize_scalar(measure_loss, bounds=(-7, 3), method="bounded").x)
