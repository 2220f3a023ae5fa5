"""A Wald test of a state-space model's start against the series, by smoothing under a nearly diffuse prior."""

from collections.abc import Set

import numpy as np

from bayeswork.core.errors import ModelError
from bayeswork.gaussian.nodes import GaussianCPD
from bayeswork.temporal.equations import Families
from bayeswork.temporal.kalman import StateSpace
from bayeswork.temporal.series import Sequences
from bayeswork.temporal.slices import Slices

# Distances are in sds. Less moves or names a sound start by chance, and more lets a poor one distort the fit.
_MAX_FREE_DISTANCE = 2
_MAX_FIXED_DISTANCE = 4
_DIFFUSE_WIDTH = 1e3  # beside the readings' noise: more is nearer to no prior at all, and loses more digits
_MOVED_WIDTH = 10  # the least sd of a moved start, in sds of its estimate: less counts the first readings twice


class StartTest:
    """How far the series begins from the start nodes that some first row leaves unobserved, under these `families`."""

    def __init__(self, slices: Slices, sequences: Sequences, families: tuple[Families, Families], memory_limit: float):
        self._slices, self._initial = slices, families[0]
        typed, observed = StateSpace(slices, sequences, (), memory_limit, families), sequences.mark_observed()
        widths = dict(zip(typed.state, typed.measure_widths(np.eye(len(typed.state))), strict=True))
        blank = [v for v in slices.start_variables if v not in observed or not observed[v][sequences.starts].all()]
        self._variables, self._distance, self._farthest = [v for v in blank if widths.get(v)], 0.0, 0
        if not self._variables:
            return
        # Each start node's residual is a linear function of the first state.
        diffuse, contrasts = dict(self._initial), np.equal.outer(self._variables, typed.state).astype(float)
        for row, variable in enumerate(self._variables):
            cpd, parents, _ = family = self._initial[variable]
            contrasts[row, list(map(typed.state.index, parents))] = -cpd.coefficients[0, 1:]
            wide = np.hypot(cpd.sds, _DIFFUSE_WIDTH / widths[variable])
            diffuse[variable] = family._replace(cpd=cpd._replace(sds=wide))
        beliefs = StateSpace(slices, sequences, (), memory_limit, (diffuse, families[1])).infer(smooth=True)
        self._errors = (beliefs.means[sequences.starts] - typed.initial.offset) @ contrasts.T
        covariances = contrasts @ beliefs.covariances[sequences.starts] @ contrasts.T
        self._variances = covariances.diagonal(axis1=1, axis2=2).clip(0)
        typed_variances = np.concatenate([self._initial[variable].cpd.sds for variable in self._variables]) ** 2
        units = np.sqrt(self._variances + typed_variances)
        units[units == 0] = np.inf  # the filter itself refuses a contradiction with no noise
        scores = self._errors / units
        precisions = np.linalg.pinv((covariances + np.diag(typed_variances)) / units[:, None] / units[..., None])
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
