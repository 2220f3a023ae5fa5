"""Learning a hidden Markov model with no initial guess: Baum-Welch from several starts, of which the best is kept."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Name, State
from bayeswork.gaussian.model import MixedNode
from bayeswork.gaussian.nodes import GaussianNode
from bayeswork.inference.em import StoppingRule
from bayeswork.inference.semirings import normalise_rows
from bayeswork.learning.dataset import Hidden, TrainingData
from bayeswork.network.engine import DEFAULT_MEMORY_LIMIT
from bayeswork.network.nodes import Node
from bayeswork.smoothing import CPTSmoothing, PseudoCounts
from bayeswork.tables.columns import extract_columns, select_columns
from bayeswork.tables.encoder import Encoder
from bayeswork.tables.partitions import Frame
from bayeswork.temporal.fitting import Fit, SeriesFitter
from bayeswork.temporal.network import TemporalNetwork
from bayeswork.temporal.series import (
    ColumnNames,
    EncodedSeries,
    Sequences,
    SeriesOptions,
    read_frame,
    select_cells,
    sort_rows,
)
from bayeswork.temporal.slices import Previous, Slices
from bayeswork.temporal.times import find_times, is_measurement, read_time

# More of each finds the best optimum more often, and takes longer.
_N_ROUNDS = 4  # of starts, each with one of every sort
_N_TRIAL_STEPS = 8
_N_FINALISTS = 3
# The hidden chain's share of Laplace's pseudo-count under "auto". More would cost likelihood, and 0 would make a
# transition that has not yet been seen impossible.
_CHAIN_SMOOTHING = 1e-5


def learn_temporal(
    data: Frame,
    hidden: Hidden | None,
    smoothing: CPTSmoothing,
    categorical: ColumnNames,
    options: SeriesOptions,
    stopping: StoppingRule,
    random: np.random.Generator,
    progress: Callable[[str], object],
) -> TemporalNetwork:
    """Learn a model in which one hidden chain is the parent of every column, and the numbers are all joined."""
    if not isinstance(hidden, Mapping) or len(hidden) != 1:
        raise BayesworkError(
            'Name one hidden chain and its number of states, as hidden={"Regime": 2}. '
            "For any other model, define a TemporalNetwork with initial parameters and call its `fit`"
        )
    frame = read_frame(data)
    options = options._replace(ignore=select_columns(options.ignore, frame.columns))
    training = TrainingData(frame, None, _find_labelling_columns(frame, options), hidden)
    [(name, states)] = training.hidden.items()
    columns = training.partitions.map(lambda part: extract_columns(part.frame, training.columns))
    encoder = Encoder.fit(columns, select_columns(categorical, frame.columns), integers_as_states=False)
    if empty := [column for column in training.columns if column not in [*encoder.states, *encoder.numeric]]:
        raise BayesworkError(f"Column {empty[0]} has no values: leave it out with ignore=[{empty[0]!r}]")
    emissions = {c: encoder.states[c].labels if c in encoder.states else None for c in training.columns}
    initialiser = _Initialiser(Node(name, states), emissions, random)
    unused = [column for column in frame.columns if initialiser.template.variables.find(column) == 0]
    sequences = EncodedSeries(initialiser.template, frame.drop(columns=unused), options).sequences
    if len(sequences.labels) < 2 * len(states):
        raise ModelError(f"{len(sequences.labels)} steps are too few to tell {len(states)} states apart")
    prior = PseudoCounts(smoothing, initialiser.template.variables.labels)

    def fit(slices: Slices, rule: StoppingRule) -> Fit:
        fitter = SeriesFitter(slices, sequences, prior, set(), DEFAULT_MEMORY_LIMIT)
        for chain in (0, slices.n) if prior.is_auto else ():
            fitter.pseudo_counts[chain] *= _CHAIN_SMOOTHING
        return fitter.fit(None, rule, progress)

    def rank(result: Fit) -> tuple[bool, float]:
        return result.has_collapsed, -result.estimate.objective[-1]  # a collapsed sd has a spurious likelihood

    trial = StoppingRule(min(_N_TRIAL_STEPS, stopping.max_iter), stopping.tolerance)
    trials = sorted((fit(guess, trial) for guess in initialiser.iter_guesses(sequences)), key=rank)
    best = min((fit(Slices(result.nodes, result.start, 1), stopping) for result in trials[:_N_FINALISTS]), key=rank)
    network = TemporalNetwork(best.nodes, best.start)
    network.objective, network.converged = best.estimate.objective, best.estimate.converged
    return network


def _find_labelling_columns(frame: pd.DataFrame, options: SeriesOptions) -> list[Any]:
    """Return the columns that are not emissions: those to ignore, the sequences' keys, and any times."""
    keys = select_cells(frame, options.by)
    named = select_cells(frame, options.time)
    order, starts = sort_rows(keys, read_time(named) if named and len(frame) else None, len(frame))
    rows = np.arange(len(frame))[order]
    times = find_times([cells for _, cells in frame.items()], rows, starts)
    if named or len(times) > 1:  # the rows have another time, so a column such as `wave` may be an emission
        times = [time for time in times if not is_measurement(time, rows, starts)]
    labelling = [*keys, *named, *(cells for time in times for cells in time.columns)]
    names = {cells.name for cells in labelling} | select_columns(options.ignore, frame.columns)
    return [name for name in frame.columns if name in names]


class _Initialiser:
    """Starts for EM, from labellings of the steps. `emissions` has each column's states, or None for a number."""

    def __init__(self, chain: Node, emissions: Mapping[Name, tuple[State, ...] | None], random: np.random.Generator):
        self._chain, self._emissions, self._size, self._random = chain, emissions, len(chain.states), random
        self.template = self._build(Sequences({}, {}, np.zeros(0, int), pd.RangeIndex(0)), np.zeros(0, int))

    def iter_guesses(self, sequences: Sequences) -> Iterator[Slices]:
        """Label the steps by k-means, by the nearest of some random steps, and by bands of distance or of a score."""
        features, size, random = self._standardise(sequences), self._size, self._random
        for round_ in range(_N_ROUNDS):
            # Regimes last, so later rounds look at the average over more steps.
            window = pd.DataFrame(np.column_stack([features, (features**2).sum(axis=1)]))
            averages = window.rolling(3**round_, min_periods=1, center=True).mean().to_numpy()
            with warnings.catch_warnings(action="ignore"):  # about fewer distinct points than clusters
                clusters = KMeans(size, n_init=1, random_state=random.integers(2**31)).fit_predict(averages[:, :-1])
            centres = features[random.choice(len(features), size, replace=False)]
            nearest = ((centres**2).sum(axis=1) - 2 * features @ centres.T).argmin(axis=1)
            score = averages[:, -1] if round_ % 2 else features @ random.standard_normal(features.shape[1])
            bands = score.argsort(kind="stable").argsort() * size // len(score)
            for labels in (clusters, nearest, bands):
                means = np.bincount(labels, features[:, 0], size) / np.bincount(labels, minlength=size).clip(1)
                yield self._build(sequences, means.argsort().argsort()[labels])

    def _standardise(self, sequences: Sequences) -> np.ndarray:
        """Return z-scores for the numbers and indicators for the states, with 0 for a missing value."""
        numbers = [np.nan_to_num((v - np.nanmean(v)) / (np.nanstd(v) or 1)) for v in sequences.numbers.values()]
        sizes = self.template.initial.sizes
        indicators = [codes[:, None] == np.arange(sizes[variable]) for variable, codes in sequences.columns.items()]
        return np.column_stack([*numbers, *indicators]).astype(float)

    def _build(self, sequences: Sequences, labels: np.ndarray) -> Slices:
        """Return the model whose parameters are those of the labelled steps, each with one more average case."""
        chain, size = self._chain, self._size

        def tabulate(rows: np.ndarray, codes: np.ndarray, n_states: int) -> np.ndarray:
            counts = np.bincount((rows * n_states + codes)[codes != MISSING], minlength=size * n_states)
            added = self._random.uniform(0.5, 1.5, len(counts))  # random, so that no two states start alike
            return normalise_rows((counts + added).reshape(size, n_states))

        nodes: list[MixedNode] = [
            chain.changed(table=tabulate(labels[:-1], labels[1:], size), parents=[Previous(chain.name)])
        ]
        slopes: dict[Name, Any] = {}
        for variable, (name, states) in enumerate(self._emissions.items(), 1):
            if states is not None:
                table = tabulate(labels, sequences.columns.get(variable, labels), len(states))
                nodes.append(Node(name, states, table, [chain.name]))
                continue
            means, sds = np.zeros(size), np.ones(size)
            if (values := sequences.numbers.get(variable)) is not None:
                own, values = labels[~np.isnan(values)], values[~np.isnan(values)]
                counts = np.bincount(own, minlength=size) + 1
                means = (np.bincount(own, values, size) + values.mean()) / counts
                sds = np.sqrt((np.bincount(own, (values - means[own]) ** 2, size) + (values.var() or 1)) / counts)
            intercept, sd = (dict(zip(chain.states, column, strict=True)) for column in (means, sds))
            nodes.append(GaussianNode(name, intercept, sd, slopes, by=chain.name))
            slopes[name] = dict.fromkeys(chain.states, 0)
        return Slices(nodes, [chain.changed(table=np.full(size, 1 / size))], 1)
