"""The Kalman filter and smoother, on statsmodels, for a dynamic network of Gaussian nodes alone.

statsmodels takes a variance below a fixed tolerance for 0, so every variable is first scaled by its noise. It also
subtracts covariances, which loses the digits of a posterior under a very wide prior. So the wide part of the prior is
carried beside the filter as a regression effect, as in de Jong's augmented filter (Durbin and Koopman, 2012, §5.7).
Sequences are laid end to end, and the transition out of each one's last row restarts the state.
"""

import math
import warnings
from collections.abc import Set
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import ImpossibleEvidenceError, ModelError, TooLargeError
from bayeswork.gaussian.arc_reversal import compute_sds
from bayeswork.gaussian.inference import OVERFLOW_MESSAGE
from bayeswork.gaussian.nodes import GaussianCPD
from bayeswork.inference.elimination import Scope
from bayeswork.temporal.equations import Families, StepMoments, build_matrices
from bayeswork.temporal.series import Sequences
from bayeswork.temporal.slices import Slices

# A prior's width is its sd beside the noise in a step's readings.
_MAX_PLAIN_WIDTH = 300  # a wider prior costs another pass; left to statsmodels, it loses the fourth power of this
_KEPT_WIDTH = 10  # of a wide prior, which stays in the filter
_MAX_JOINT_WIDTH = 1e8  # of several wide priors, past which their regression is singular in floats
_MIN_VARIANCE = 1e-10  # statsmodels skips a reading whose scaled forecast variance is below this
_EXACT_TOLERANCE = 1e-9  # relative: how nearly such a reading must equal its forecast
_PEAK_COPIES = 16  # of each row's covariance matrix, in statsmodels' arrays and ours

# From the start to the series, in sds. Less moves or refuses a sound start by chance; more lets one distort the fit.
_MAX_FREE_DISTANCE = 2
_MAX_FIXED_DISTANCE = 4
_DIFFUSE_WIDTH = 1e3  # beside the readings' noise: more is nearer to no prior at all, and loses more digits
_MOVED_WIDTH = 10  # the least sd of a moved start, in sds of its estimate: less counts the first readings twice


class LinearStep(NamedTuple):
    """state = offset + transition @ the state before + root @ noise."""

    offset: np.ndarray
    transition: np.ndarray
    root: np.ndarray


class Beliefs(NamedTuple):
    """The state's means, of shape (n_rows, n_states), and covariances, of shape (n_rows, n_states, n_states)."""

    means: np.ndarray
    covariances: np.ndarray

    @property
    def sds(self) -> np.ndarray:
        return np.sqrt(self.covariances.diagonal(axis1=1, axis2=2).clip(0))


class StateSpace:
    """A network in state-space form: readings = intercepts + design @ state + sds * noise.

    The `state` holds the `targets`, and all their and the `observed` variables' ancestors. With `with_previous`, it
    also holds the lagged parents, numbered as in the two-slice network.
    """

    def __init__(
        self,
        slices: Slices,
        sequences: Sequences,
        targets: Scope,
        memory_limit: float,
        families: tuple[Families, Families] | None = None,
        with_previous: bool = False,
    ):
        self.slices, self.sequences, n = slices, sequences, slices.n
        self.observed = tuple(sorted(sequences.mark_observed())) or targets or (0,)
        variables = tuple(sorted(slices.ancestors([*targets, *self.observed])))
        lagged, families = slices.find_lagged_numbers(variables), families or slices.families
        parents = {parent % n for own in families for v in variables for parent in own[v].parents}
        current = sorted({*targets, *parents, *set(slices.start_variables).intersection(variables)} or variables)
        self.state = (*current, *(n + v for v in lagged if with_previous))
        n_bytes = 8 * _PEAK_COPIES * len(sequences.labels) * (len(self.state) ** 2 + len(self.observed) ** 2)
        if n_bytes > memory_limit:
            raise TooLargeError(
                f"The Kalman filter needs {n_bytes / 1e6:,.4g} MB for {len(sequences.labels):,} steps, "
                f"and the network's memory_limit is {memory_limit / 1e6:,.4g} MB"
            )
        matrices = [build_matrices(own, variables, n, {}, 1) for own in families]
        whole = [LinearStep(*(part[0] for part in equations.solve())) for equations in matrices]
        kept, read = list(map(variables.index, current)), list(map(variables.index, self.observed))
        self.initial, self.later = (self._restrict(step, kept, current) for step in whole)
        intercepts, slopes, _, sds = (part[0][read] for part in matrices[1])
        is_state = np.array([variable in current for variable in self.observed])
        self.intercepts, self.sds = np.where(is_state, 0, intercepts), np.where(is_state, 0, sds)
        self.design = np.equal.outer(self.observed, self.state).astype(float)
        self.design[~is_state, : len(kept)] = slopes[~is_state][:, kept]
        # A reading outside the state has lagged parents only if it has a start node, which would put it inside.
        noise = _measure_noise(*whole)
        self._scales = noise[[variables.index(member % n) for member in self.state]]
        self._reading_scales = np.where(sds > 0, sds, noise[read])
        self._reading_noise = noise[read]
        self._split_prior()

    def _restrict(self, step: LinearStep, kept: list[int], current: list[int]) -> LinearStep:
        """Return the step for the state alone. A lagged member copies its variable."""
        size, block = len(self.state), np.ix_(kept, kept)
        result = LinearStep(np.zeros(size), np.zeros((size, size)), np.zeros((size, len(kept))))
        own = slice(len(kept))
        result.offset[own], result.root[own] = step.offset[kept], step.root[block]
        result.transition[own, own] = step.transition[block]
        for row, member in enumerate(self.state[len(kept) :], len(kept)):
            result.transition[row, current.index(member - self.slices.n)] = 1
        return result

    def measure_widths(self, changes: np.ndarray) -> np.ndarray:
        """Return the largest effect of each column of changes to the first state, in units of the readings' noise."""
        widths = np.zeros(changes.shape[1])
        for _ in self.state:
            widths = np.maximum(widths, np.abs(self.design @ changes / self._reading_noise[:, None]).max(axis=0))
            changes = self.later.transition @ changes
        return widths

    def _split_prior(self) -> None:
        """Divide the prior's square root into a narrow part for the filter, and the wide columns for the regression."""
        root = self.initial.root
        widths = self.measure_widths(root)
        is_wide = widths > _MAX_PLAIN_WIDTH
        if is_wide.sum() > 1 and widths.max() > _MAX_JOINT_WIDTH:
            name = self.slices.nodes[self.state[widths.argmax()]].name
            raise ModelError(
                f"In start, the sd of {name} is over {_MAX_JOINT_WIDTH:,.0f} times the observation noise, "
                "so the Kalman filter would lose precision. Give a smaller sd, which is still a diffuse prior"
            )
        shares = np.where(is_wide, _KEPT_WIDTH / widths.clip(_KEPT_WIDTH), 1)
        self._narrow, self._wide = root * shares, (root * np.sqrt(1 - shares**2))[:, is_wide]

    def infer(self, smooth: bool) -> Beliefs:
        """Return the filtered or the smoothed beliefs."""
        if not smooth or self._wide.size or not self.sds.all():
            return self.run(smooth)[0]
        # Nothing needs the forecast errors, and collecting them takes a third of statsmodels' time.
        model = self._build_model(self._scale_readings(), self.initial.offset, self.later.offset)
        with warnings.catch_warnings(action="ignore"):
            found = model.smooth(update_filter=False)
        return self._unscale(found.smoothed_state.T, found.smoothed_state_cov.T)

    def _scale_readings(self) -> np.ndarray:
        return (self.sequences.stack_numbers(self.observed).T - self.intercepts) / self._reading_scales

    def _unscale(self, means: np.ndarray, covariances: np.ndarray) -> Beliefs:
        if not np.isfinite(covariances).all():
            raise ModelError(OVERFLOW_MESSAGE)
        return Beliefs(means * self._scales, covariances * self._scales * self._scales[:, None])

    def run(self, smooth: bool) -> tuple[Beliefs, float]:
        """Return the filtered or the smoothed beliefs, and the log-likelihood."""
        scaled = self._scale_readings()
        result = self._run_statsmodels(scaled, self.initial.offset, self.later.offset, smooth)
        means, covariances, errors, variances, is_read = result
        is_noisy = is_read & (variances > _MIN_VARIANCE)
        precisions = np.divide(1, variances, out=np.zeros(variances.shape), where=is_noisy)
        penalty = 0.0
        if self._wide.size:
            means, covariances, errors, penalty = self._add_wide_prior(result, 0 * scaled, precisions, smooth)
        if (is_exact := is_read & ~is_noisy).any():
            self._check_exact_readings(scaled, errors * is_exact)
        beliefs = self._unscale(means, covariances)
        with np.errstate(over="ignore"):
            deviance = (precisions * errors**2).sum() + np.log(2 * math.pi * variances[is_noisy]).sum() + penalty
        # statsmodels lists a row's readings before its missing values, so restore their order to find their scales.
        places = np.argsort(np.isnan(scaled), axis=1, kind="stable")
        log_likelihood = -deviance / 2 - np.log(self._reading_scales)[places[is_noisy]].sum()
        return beliefs, float(log_likelihood)

    def _check_exact_readings(self, readings: np.ndarray, errors: np.ndarray) -> None:
        """Refuse a reading that has no noise and differs from its forecast."""
        tolerances = _EXACT_TOLERANCE * np.nan_to_num(np.abs(readings)).max(axis=1) + math.sqrt(_MIN_VARIANCE)
        if (is_impossible := np.abs(errors).max(axis=1) > tolerances).any():
            row = self.sequences.describe_row(is_impossible.argmax())
            raise ImpossibleEvidenceError(f"{row}: the observations contradict a variable that has an sd of 0")

    def _add_wide_prior(
        self, result: "_Pass", zeros: np.ndarray, precisions: np.ndarray, smooth: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """Regress the forecast errors on those that each wide column causes, and correct the beliefs.

        Return the means, the covariances, the corrected errors, and the term that the regression adds to the deviance.
        """
        passes = [self._run_statsmodels(zeros, column, 0 * column, smooth) for column in self._wide.T]
        effects, design = np.stack([p.means for p in passes], axis=-1), np.stack([p.errors for p in passes], axis=-1)
        columns = np.concatenate([design, result.errors[..., None]], axis=-1)
        products = np.einsum("tri,tr,trj->tij", design, precisions, columns)
        lengths, ends = self.sequences.lengths, self.sequences.ends
        by_sequence = pd.DataFrame(products.reshape(len(products), -1)).groupby(np.arange(len(ends)).repeat(lengths))
        sums = by_sequence.cumsum().to_numpy().reshape(products.shape)
        information = sums[..., :-1] + np.eye(len(passes))
        spreads = np.linalg.inv(information)
        weights = -spreads @ sums[..., -1:]
        last = ends.repeat(lengths)
        rows = last if smooth else slice(None)
        means = result.means + (effects @ weights[rows])[..., 0]
        covariances = result.covariances + effects @ spreads[rows] @ effects.swapaxes(1, 2)
        penalty = (weights[ends] ** 2).sum() + np.linalg.slogdet(information[ends]).logabsdet.sum()
        return means, covariances, result.errors + (design @ weights[last])[..., 0], penalty

    def _build_model(self, readings: np.ndarray, start: np.ndarray, offset: np.ndarray) -> Any:
        """Return statsmodels' smoother for scaled readings, from a prior with the mean `start`."""
        from statsmodels.tsa.statespace import kalman_smoother  # slow to import, and discrete models never need it

        scales, size = self._scales[:, None], len(self.state)
        prior, noise = ((root / scales) @ (root / scales).T for root in (self._narrow, self.later.root))
        model = kalman_smoother.KalmanSmoother(len(self.observed), size, tolerance=0)
        model.filter_univariate = True  # a reading at a time, which allows readings with no noise
        model.bind(np.ascontiguousarray(readings))
        model["design"] = self.design * self._scales / self._reading_scales[:, None]
        model["obs_cov"], model["selection"] = np.diag((self.sds / self._reading_scales) ** 2), np.eye(size)
        for name, matrix, restart in [
            ("transition", self.later.transition * self._scales / scales, np.zeros((size, size))),
            ("state_intercept", offset / self._scales, start / self._scales),
            ("state_cov", noise, prior),
        ]:
            if len(self.sequences.starts) > 1:
                matrix = matrix[..., None].repeat(len(readings), axis=-1)
                matrix[..., self.sequences.ends] = restart[..., None]
            model[name] = matrix
        model.initialize_known(start / self._scales, prior)
        model.smoother_output = kalman_smoother.SMOOTHER_STATE | kalman_smoother.SMOOTHER_STATE_COV
        return model

    def _run_statsmodels(self, readings: np.ndarray, start: np.ndarray, offset: np.ndarray, smooth: bool) -> "_Pass":
        model = self._build_model(readings, start, offset)
        with warnings.catch_warnings(action="ignore"):
            found = model.smooth() if smooth else model.filter()
        means, covariances = found.filtered_state, found.filtered_state_cov
        if smooth:
            means, covariances = found.smoothed_state, found.smoothed_state_cov
        errors, variances = found.forecasts_error, found.forecasts_error_cov
        if found.nmissing.any():  # the plain attributes then hold joint forecasts, not those of a reading at a time
            errors, variances = found.missing_forecasts_error, found.missing_forecasts_error_cov
        is_read = np.arange(len(self.observed)) < len(self.observed) - found.nmissing[:, None]
        return _Pass(means.T, covariances.T, np.where(is_read, errors.T, 0), variances.diagonal(), is_read)

    def collect_moments(self) -> tuple[list[StepMoments], float]:
        """Return the E-step's moments of the state, in first rows and in later ones, and the log-likelihood."""
        (means, covariances), log_likelihood = self.run(smooth=True)
        is_first = self.sequences.is_first
        # Each step is a group of its own: a scatter about one mean would lose the noise beside a long trend.
        groups = [
            StepMoments(is_initial, {}, self.state, np.ones(rows.sum()), means[rows], covariances[rows].sum(axis=0))
            for is_initial, rows in ((True, is_first), (False, ~is_first))
        ]
        return groups, log_likelihood


class _Pass(NamedTuple):
    """One run of statsmodels, in scaled units, with a first axis over rows."""

    means: np.ndarray
    covariances: np.ndarray
    errors: np.ndarray  # of the forecast of each reading that `is_read`, given all before it
    variances: np.ndarray
    is_read: np.ndarray


def _measure_noise(initial: LinearStep, later: LinearStep) -> np.ndarray:
    """Return a unit for each variable: the sd of the first noise to reach it, from later steps or else the prior."""
    units = np.zeros(len(later.offset))
    for root in (later.root, initial.root):
        for _ in units:
            if units.all():
                return units
            units, root = np.where(units > 0, units, compute_sds(root)), later.transition @ root
    return np.where(units > 0, units, 1)


class StartTest:
    """A Wald test of the unobserved start nodes against the series, by smoothing under a nearly diffuse prior."""

    def __init__(self, slices: Slices, sequences: Sequences, families: tuple[Families, Families], memory_limit: float):
        self._slices, self._initial = slices, families[0]
        space, observed = StateSpace(slices, sequences, (), memory_limit, families), sequences.mark_observed()
        widths = dict(zip(space.state, space.measure_widths(np.eye(len(space.state))), strict=True))
        hidden = [v for v in slices.start_variables if v not in observed or not observed[v][sequences.starts].all()]
        self._variables, self._distance, self._farthest = [v for v in hidden if widths.get(v)], 0.0, 0
        if not self._variables:
            return
        # Each start node's residual is a linear function of the first state.
        diffuse, contrasts = dict(self._initial), np.equal.outer(self._variables, space.state).astype(float)
        for row, variable in enumerate(self._variables):
            cpd, parents, _ = family = self._initial[variable]
            contrasts[row, list(map(space.state.index, parents))] = -cpd.coefficients[0, 1:]
            wide = np.hypot(cpd.sds, _DIFFUSE_WIDTH / widths[variable])
            diffuse[variable] = family._replace(cpd=cpd._replace(sds=wide))
        beliefs = StateSpace(slices, sequences, (), memory_limit, (diffuse, families[1])).infer(smooth=True)
        self._errors = (beliefs.means[sequences.starts] - space.initial.offset) @ contrasts.T
        covariances = contrasts @ beliefs.covariances[sequences.starts] @ contrasts.T
        self._variances = covariances.diagonal(axis1=1, axis2=2).clip(0)
        prior_variances = np.concatenate([self._initial[variable].cpd.sds for variable in self._variables]) ** 2
        units = np.sqrt(self._variances + prior_variances)
        units[units == 0] = np.inf  # the filter itself refuses a contradiction with no noise
        scores = self._errors / units
        precisions = np.linalg.pinv((covariances + np.diag(prior_variances)) / units[:, None] / units[..., None])
        self._distance = np.sqrt(np.einsum("si,sij,sj->", scores, precisions, scores).clip(0) / scores.size)
        self._farthest = self._variables[(scores**2).sum(axis=0).argmax()]

    def move(self, free: Set[int]) -> dict[int, GaussianCPD]:
        """Return wide CPDs where the series begins for the `free` variables, or none if it agrees with the start."""
        moved = {}
        for variable in free & set(self._variables) if self._distance > _MAX_FREE_DISTANCE else ():
            cpd, column = self._initial[variable].cpd, self._variables.index(variable)
            errors, coefficients = self._errors[:, column], cpd.coefficients.copy()
            coefficients[0, 0] += errors.mean()
            variance = np.mean(errors**2 + _MOVED_WIDTH**2 * self._variances[:, column])
            moved[variable] = cpd._replace(coefficients=coefficients, sds=np.sqrt(cpd.sds**2 + variance))
        return moved

    def check(self) -> None:
        """Refuse a start that the series contradicts."""
        if self._distance > _MAX_FIXED_DISTANCE:
            raise ModelError(
                f"The series begins far from where start puts {self._slices.nodes[self._farthest].name}, which would "
                "distort the fit. Give it a nearer intercept or a much larger sd in start"
            )
