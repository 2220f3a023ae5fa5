"""Ancestral sampling of a dynamic network, and the bootstrap particle filter (Gordon, Salmond and Smith, 1993).

Each step of the filter is likelihood weighting in one slice: an unobserved variable is drawn given its parents, and an
observed one weights the particles. Resampling is systematic.
"""

from bisect import bisect_right

import numpy as np

from bayeswork.core.codes import MISSING, CodedColumns
from bayeswork.core.errors import BayesworkError
from bayeswork.inference.elimination import Scope
from bayeswork.inference.execution import ravel_codes
from bayeswork.inference.sampling import draw_categorical
from bayeswork.inference.semirings import logarithm, to_relative_weights
from bayeswork.network.model import Model
from bayeswork.network.sampling import sample_forwards
from bayeswork.temporal.equations import GaussianFamily, sort_topologically
from bayeswork.temporal.series import Sequences
from bayeswork.temporal.slices import Slices

# Stricter limits let fewer estimates rest on one stray particle, and stop more long runs at a rare reading.
_MAX_DISTANCE = 7  # in sds, from a reading to the particle that is nearest to it
_MIN_EFFECTIVE_SIZE = 2
_MIN_EFFECTIVE_SHARE = 0.002  # replaces that where it is less, so that a run with few particles may be rough
_MIN_SHARE_TO_KEEP = 0.5  # resampling below a higher effective share adds noise, and below a lower one wastes particles


def sample_sequence(slices: Slices, steps: int, rng: np.random.Generator) -> CodedColumns:
    """Draw each variable's codes for `steps` steps, at least one, by ancestral sampling."""
    model, n = slices.two_slice, slices.n
    initial = sample_forwards(slices.initial, slices.initial.order, {}, 1, rng)
    # Only the interface and its ancestors must be drawn a step at a time, and plain lists are fastest for that.
    ancestors = model.ancestors(slices.interface)
    sequential = [variable for variable in model.order if variable in ancestors and variable < n]
    paths = {variable: [int(initial[variable][0])] for variable in sequential}
    samplers = []
    for variable in sequential:
        cumulative = model.cpts[variable].cumsum(axis=-1)
        cdf = (cumulative / cumulative[..., -1:]).tolist()
        parents = [(paths[parent % n], parent // n) for parent in model.parents[variable]]
        samplers.append((paths[variable], cdf, parents, rng.random(steps).data))
    for step in range(1, steps):
        for path, cdf, parents, uniforms in samplers:
            for parent_path, lag in parents:
                cdf = cdf[parent_path[step - lag]]
            path.append(bisect_right(cdf, uniforms[step]))
    known = {variable: np.array(path[1:], int) for variable, path in paths.items()}
    known |= {n + variable: np.array(paths[variable][:-1], int) for variable in slices.interface}
    rest = sample_forwards(model, [v for v in model.order if v < n or v in known], known, steps - 1, rng)
    return {variable: np.concatenate([initial[variable], rest[variable]]) for variable in range(n)}


def sample_numbers(slices: Slices, codes: CodedColumns, steps: int, rng: np.random.Generator) -> dict[int, np.ndarray]:
    """Draw the Gaussian variables of one sequence, whose discrete variables have these `codes`."""
    (initial, later), n, codes = slices.families, slices.n, slices.add_previous(codes)
    paths: dict[int, list[float]] = {variable: [] for variable in later}
    for families, rows in ((initial, range(1)), (later, range(1, steps))):
        cases, equations = {v: values[rows.start : rows.stop] for v, values in codes.items()}, []
        for variable in sort_topologically(families):
            intercepts, slopes, sds = families[variable].select(cases, len(rows))
            sources = [(paths[parent % n], parent // n) for parent in families[variable].parents]
            shocks = intercepts + sds * rng.standard_normal(len(rows))
            equations.append((paths[variable], shocks.tolist(), list(zip(sources, slopes.T.tolist(), strict=True))))
        for case, step in enumerate(rows):  # plain lists are fastest for a step at a time
            for path, values, terms in equations:
                path.append(values[case] + sum(slope[case] * source[step - lag] for (source, lag), slope in terms))
    return {variable: np.array(path) for variable, path in paths.items()}


class ParticleFilter:
    """The particles of one run, as a value of each variable of the two-slice network for each particle."""

    def __init__(self, slices: Slices, sequences: Sequences, n_particles: int, rng: np.random.Generator):
        self._slices, self._sequences, self._n_particles, self._rng = slices, sequences, n_particles, rng
        self._particles: dict[int, np.ndarray] = {}

    def run(self, targets: Scope) -> np.ndarray:
        """Estimate the targets' filtered posterior, or a number's mean and sd, with a last axis over the rows."""
        slices, sequences, n_particles = self._slices, self._sequences, self._n_particles
        relevant, starts = slices.ancestors([*targets, *sequences.mark_observed()]), set(sequences.starts.tolist())
        result = np.empty((len(slices.label_posterior(targets)), len(sequences.labels)))
        log_weights = np.zeros(n_particles)
        for row in range(len(sequences.labels)):
            if row in starts:
                log_weights = np.zeros(n_particles)
            log_weights += self._advance(row, row in starts, relevant)
            weights = to_relative_weights(log_weights)
            effective_size = weights.sum() ** 2 / (weights @ weights) if weights.any() else 0
            if effective_size < min(_MIN_EFFECTIVE_SIZE, _MIN_EFFECTIVE_SHARE * n_particles):
                raise BayesworkError(
                    f"{sequences.describe_row(row)}: {'hardly any' if effective_size else 'no'} particle explains "
                    f"{sequences.format_evidence(slices, row)}. Check the value and the model, or give more samples"
                )
            weights /= weights.sum()
            result[:, row] = self._summarise(targets, weights)
            if effective_size < _MIN_SHARE_TO_KEEP * n_particles:
                self._resample(weights)
                log_weights = np.zeros(n_particles)
        return result

    def _advance(self, row: int, is_initial: bool, relevant: set[int]) -> np.ndarray:
        """Move the particles on to the row, and return the log-likelihood of its evidence."""
        slices, log_likelihoods = self._slices, np.zeros(self._n_particles)
        self._particles = {slices.n + v: values for v, values in self._particles.items() if v < slices.n}
        model, families = slices.initial if is_initial else slices.two_slice, slices.get_families(is_initial)
        for variable in model.order:
            if variable in relevant and variable not in families:
                log_likelihoods += self._add_state(variable, model, row)
        for variable in sort_topologically(families):
            if variable in relevant:
                log_likelihoods += self._add_number(variable, families[variable], row)
        return log_likelihoods

    def _add_state(self, variable: int, model: Model, row: int) -> np.ndarray | float:
        cpt, rows = model.cpts[variable], ravel_codes(model.parents[variable], model.sizes, self._particles)
        code = self._sequences.columns[variable][row] if variable in self._sequences.columns else MISSING
        if code == MISSING:
            self._particles[variable] = draw_categorical(cpt, rows, self._n_particles, self._rng)
            return 0
        self._particles[variable] = np.full(self._n_particles, code)
        return logarithm(cpt[..., code].ravel())[rows]

    def _add_number(self, variable: int, family: GaussianFamily, row: int) -> np.ndarray | float:
        means, slopes, sds = family.select(self._particles, self._n_particles if family.discrete_parents else 1)
        for parent, slope in zip(family.parents, slopes.T, strict=True):
            means = means + slope * self._particles[parent]
        reading = self._sequences.numbers[variable][row] if variable in self._sequences.numbers else np.nan
        if np.isnan(reading):
            self._particles[variable] = means + sds * self._rng.standard_normal(self._n_particles)
            return 0
        self._particles[variable] = np.full(self._n_particles, reading)
        sds = np.where(sds > 0, sds, np.spacing(1000 * abs(reading)))  # an sd of 0 allows for rounding
        with np.errstate(over="ignore"):
            squares = ((reading - means) / sds) ** 2
        return -np.inf if squares.min() > _MAX_DISTANCE**2 else -squares / 2 - np.log(sds)

    def _summarise(self, targets: Scope, weights: np.ndarray) -> np.ndarray:
        model, particles = self._slices.initial, self._particles
        if targets[0] not in self._slices.numeric:
            return np.bincount(ravel_codes(targets, model.sizes, particles), weights, model.size(targets))
        mean = weights @ particles[targets[0]]
        return np.array([mean, np.sqrt(weights @ (particles[targets[0]] - mean) ** 2)])

    def _resample(self, weights: np.ndarray) -> None:
        cumulative, points = weights.cumsum(), (self._rng.random() + np.arange(len(weights))) / len(weights)
        survivors = (cumulative / cumulative[-1]).searchsorted(points, side="right")
        self._particles = {v: values[survivors] for v, values in self._particles.items() if v < self._slices.n}
