"""Gaussian emissions: the density of each step's numbers in each hidden state, and the posterior of missing ones.

A number may depend on others of its slice, which makes them correlated, and on those of the step before, which makes
it autoregressive. The latter must be observed. Otherwise the model is a switching state-space model, whose exact
posterior is a mixture that grows at every step.
"""

import math
from collections.abc import Iterator, Mapping, Set
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from bayeswork.core.codes import CodedColumns, enumerate_codes
from bayeswork.core.errors import ModelError
from bayeswork.gaussian.arc_reversal import Equations, PatternBatch, ReversedEquations, batch_patterns
from bayeswork.temporal.equations import Families, Matrices, StepMoments, build_matrices, sort_topologically
from bayeswork.temporal.forward_backward import iter_batches
from bayeswork.temporal.series import Sequences, split_rows
from bayeswork.temporal.slices import Slices


class _Block:
    """The `rows` of one slice that agree in the observed discrete parents, whose states are the `known` codes.

    `values` has a row for each variable, NaN where it is missing, and `previous` one for each that is `lagged`.
    To save copying, a block of later rows may be the slice of all rows. The first rows' blocks then overrule it.
    """

    def __init__(
        self, emissions: "GaussianEmissions", is_initial: bool, rows: np.ndarray | slice, known: Mapping[int, int]
    ):
        self.is_initial, self.rows, self.known = is_initial, rows, known
        variables, families = emissions.variables, emissions.slices.get_families(is_initial)
        self.lagged = [] if is_initial else emissions.lagged
        self.values = np.ascontiguousarray(emissions.values[:, rows])
        self.previous = np.nan_to_num(np.roll(emissions.values[self.lagged], 1, axis=1)[:, rows])
        self.n_rows = self.values.shape[1]
        self.is_missing = np.isnan(self.values)
        self._order = np.array([variables.index(v) for v in sort_topologically(families) if v in variables])
        self._is_parent = [any(v in families[child].parents for child in variables) for v in variables]
        self._inputs = np.vstack([np.where(self.is_missing, 0, self.values), self.previous, np.ones(self.n_rows)])

    @cached_property
    def _patterns(self) -> tuple[np.ndarray, list[PatternBatch]]:
        """The rows that have a missing value, and their missingness patterns."""
        rows = np.flatnonzero(self.is_missing.any(axis=0))
        return rows, list(batch_patterns(self.values[:, rows].T, self._order))

    def _condition(self, matrices: Matrices) -> Iterator[tuple[int, PatternBatch, np.ndarray, ReversedEquations]]:
        """Yield each configuration's equations for each batch of incomplete rows, centred on their prior means."""
        rows, batches = self._patterns
        offsets, transitions, _ = matrices.solve()
        for configuration, (slopes, sds) in enumerate(zip(matrices.slopes, matrices.sds, strict=True)):
            prior = offsets[configuration] + (transitions[configuration][:, self.lagged] @ self.previous[:, rows]).T
            equations, centred = Equations(np.zeros(len(sds)), slopes, sds, self._order), self.values[:, rows].T - prior
            for batch in batches:
                yield configuration, batch, prior, ReversedEquations(equations, centred, batch)

    def compute_log_densities(self, matrices: Matrices) -> np.ndarray:
        """Return the log density of each row's numbers, of shape (n_configurations, n_rows)."""
        n_configurations, size = matrices.sds.shape
        sds = np.where(matrices.sds > 0, matrices.sds, 1)  # only a variable that is never observed has an sd of 0
        terms = [matrices.slopes - np.eye(size), matrices.lagged[..., self.lagged], matrices.intercepts[..., None]]
        whitening = (np.concatenate(terms, axis=-1) / (sds[..., None] * math.sqrt(2))).reshape(
            n_configurations * size, -1
        )
        log_scales, logs = np.log(sds * math.sqrt(2 * math.pi)), np.empty((n_configurations, self.n_rows))
        has_missing = self.is_missing.any()
        with np.errstate(over="ignore"):
            for rows in iter_batches(self.n_rows, len(whitening)):
                squares = (whitening @ self._inputs[:, rows]).reshape(n_configurations, size, -1)
                np.square(squares, out=squares)
                constants = log_scales.sum(axis=1, keepdims=True)
                if has_missing:
                    np.copyto(squares, 0, where=self.is_missing[:, rows])
                    constants = log_scales @ ~self.is_missing[:, rows]
                np.subtract(-constants, reduce(np.add, squares.swapaxes(0, 1)), out=logs[:, rows])
        if has_missing and (self.is_missing[self._is_parent].any(axis=0) & ~self.is_missing.all(axis=0)).any():
            # An unobserved parent must be integrated out.
            for configuration, batch, _, equations in self._condition(matrices):
                logs[configuration, self._patterns[0][batch.rows]] = equations.compute_log_densities()
        return logs

    def iter_posteriors(self, matrices: Matrices) -> Iterator["_Posterior"]:
        """Yield the posterior of the variables in each configuration."""
        rows, batches = self._patterns
        conditioned = self._condition(matrices)
        for _ in matrices.sds:
            means, spreads = self.values.copy() if batches else self.values, []
            for _, (_, batch, prior, equations) in zip(batches, conditioned, strict=False):
                deviations, roots = equations.solve_posterior()
                cells = batch.rows[..., None], batch.hidden[:, None]
                means[cells[1], rows[cells[0]]] = prior[cells] + deviations
                spreads.append((batch._replace(rows=rows[batch.rows]), roots @ roots.swapaxes(1, 2)))
            yield _Posterior(means, spreads)


class _Posterior(NamedTuple):
    """Means of shape (n_variables, n_rows), and for each batch of patterns the covariances of its missing variables."""

    means: np.ndarray
    spreads: list[tuple[PatternBatch, np.ndarray]]

    def compute_variances(self) -> np.ndarray:
        variances = np.zeros(self.means.shape)
        for batch, covariances in self.spreads:
            variances[batch.hidden[:, None], batch.rows[..., None]] = covariances.diagonal(axis1=1, axis2=2)[:, None]
        return variances

    def add_covariances(self, weights: np.ndarray, total: np.ndarray) -> None:
        """Add each row's covariance matrix, times its weight, to the first rows and columns of `total`."""
        for batch, covariances in self.spreads:
            counts = (weights[batch.rows] * ~batch.is_padding).sum(axis=1)
            np.add.at(total, (batch.hidden[..., None], batch.hidden[:, None]), covariances * counts[:, None, None])


def check_observed(slices: Slices, sequences: Sequences, variable: int, missing_rows: np.ndarray) -> None:
    """Refuse any rows that lack a number on which the next step depends."""
    if len(missing_rows):
        row, name = missing_rows[0], slices.nodes[variable].name
        observed, advice = sequences.mark_observed(), ""
        inputs = sorted({parent % slices.n for parent in slices.find_discrete_parents(slices.numeric)})
        if row in sequences.starts and variable in observed:
            advice = "drop this first row, or "
        elif inputs and all(v in observed and observed[v].all() for v in inputs):
            advice = f"code {slices.format_names(inputs)} by Gaussian nodes that hold 0 or 1, or "
        raise ModelError(
            f"{sequences.describe_row(row)}: the next step depends on {name}, which is continuous and unobserved. "
            f'With discrete variables too, no exact method applies: {advice}filter with method="particle", in Python'
        )


class GaussianEmissions:
    """The `relevant` Gaussian variables of a series, given the codes of the discrete ones that are `known` in all rows.

    Their other discrete parents are `hidden`, and a combination of the states of those is a configuration. A method
    takes the families of the initial slice and of later ones, since EM tries many.
    """

    def __init__(self, slices: Slices, sequences: Sequences, relevant: Set[int], known: CodedColumns):
        self.slices, self.sequences = slices, sequences
        self.variables = tuple(variable for variable in slices.numeric if variable in relevant)
        self.values = sequences.stack_numbers(self.variables)
        self.lagged = [self.variables.index(v) for v in slices.find_lagged_numbers(self.variables)]
        parents = slices.find_discrete_parents(self.variables)
        self.hidden = tuple(parent for parent in parents if parent not in known)
        self.looks_back = any(parent >= slices.n for parent in self.hidden)
        self._check_tractable()
        observed = {parent: known[parent] for parent in parents if parent in known}
        self._blocks: list[_Block] = []
        if not observed:
            self._blocks += [_Block(self, False, slice(None), {}), _Block(self, True, sequences.starts, {})]
        else:
            is_first = sequences.is_first
            for rows in split_rows([is_first, *observed.values()]):
                codes = {parent: column[rows[0]] for parent, column in observed.items()}
                self._blocks.append(_Block(self, is_first[rows[0]], rows, codes))

    def _check_tractable(self) -> None:
        slices, sequences = self.slices, self.sequences
        for position in self.lagged:
            missing = np.flatnonzero(np.isnan(self.values[position]))
            check_observed(slices, sequences, self.variables[position], np.setdiff1d(missing, sequences.ends))
        for variable, values in zip(self.variables, self.values, strict=True):
            if not all(own[variable].cpd.sds.all() for own in slices.families) and not np.isnan(values).all():
                name = slices.nodes[variable].name
                raise ModelError(f"{name} has an sd of 0, so its observations have no density: give it some noise")

    @cached_property
    def _configurations(self) -> dict[int, np.ndarray]:
        return enumerate_codes(self.hidden, self.slices.two_slice.sizes)

    @property
    def n_configurations(self) -> int:
        return self.slices.two_slice.size(self.hidden)

    def _iter_blocks(self, families: tuple[Families, Families]) -> Iterator[tuple[_Block, Matrices]]:
        for block in self._blocks:
            codes, own = {**self._configurations, **block.known}, families[0 if block.is_initial else 1]
            yield block, build_matrices(own, self.variables, self.slices.n, codes, self.n_configurations)

    def compute_log_densities(self, families: tuple[Families, Families]) -> np.ndarray:
        """Return the log density of each row's numbers, of shape (n_configurations, n_rows)."""
        logs = np.empty((self.n_configurations, self.values.shape[1]))
        for block, matrices in self._iter_blocks(families):
            if isinstance(block.rows, slice):
                logs = block.compute_log_densities(matrices)
            else:
                logs[:, block.rows] = block.compute_log_densities(matrices)
        return logs

    def compute_means_and_sds(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each variable's mean and sd in each row, where `weights` is the posterior of the configurations."""
        means, sds = np.empty((2, *self.values.shape))
        for block, matrices in self._iter_blocks(self.slices.families):
            # West's weighted update, which never subtracts two large squares.
            total, (mean, scatter) = np.zeros(block.n_rows), np.zeros((2, *block.values.shape))
            for weight, posterior in zip(weights[:, block.rows], block.iter_posteriors(matrices), strict=True):
                share = np.divide(weight, total + weight, out=np.zeros(len(total)), where=weight > 0)
                deviation = posterior.means - mean
                scatter += weight * posterior.compute_variances() + total * share * deviation**2
                mean, total = mean + share * deviation, total + weight
            means[:, block.rows], sds[:, block.rows] = mean, np.sqrt(scatter / total)
        return means, sds

    def collect_moments(self, families: tuple[Families, Families], weights: np.ndarray) -> list[StepMoments]:
        """Return the E-step's moments for each block and configuration, given the posterior of the configurations."""
        groups = []
        for block, matrices in self._iter_blocks(families):
            members = (*self.variables, *(self.slices.n + self.variables[position] for position in block.lagged))
            for configuration, posterior in enumerate(block.iter_posteriors(matrices)):
                weight = weights[configuration, block.rows].copy()
                if isinstance(block.rows, slice):
                    weight[self.sequences.starts] = 0
                if count := weight.sum():
                    values = np.vstack([posterior.means, block.previous]) if block.lagged else posterior.means
                    mean = values @ weight / count
                    deviations = values - mean[:, None]
                    scatter = (deviations * weight) @ deviations.T
                    posterior.add_covariances(weight, scatter)
                    codes = {parent: column[configuration] for parent, column in self._configurations.items()}
                    moments = np.array([count]), mean[None], scatter
                    groups.append(StepMoments(block.is_initial, {**codes, **block.known}, members, *moments))
        return groups
