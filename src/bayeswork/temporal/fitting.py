"""Parameter learning over time by EM: Baum-Welch where there are discrete variables, and else on the Kalman smoother.

Parameters are tied across slices. EM's list of them holds a CPT for each variable and then for each of the
`start_variables`, followed by a CPD for each Gaussian node that is being learnt.
"""

from collections.abc import Callable, Set
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import BayesworkError, ModelError, check_count
from bayeswork.gaussian.model import MixedNode
from bayeswork.gaussian.nodes import GaussianCPD, GaussianNode, replace_parameters
from bayeswork.gaussian.regression import MIN_SD_SHARE
from bayeswork.inference.em import EM, Estimate, StoppingRule, Tables, extrapolate_cpts, extrapolate_vector, m_step
from bayeswork.inference.semirings import normalise_rows
from bayeswork.network.typed_rows import TypedRows
from bayeswork.smoothing import PseudoCounts, RegressionPrior, has_thin_row
from bayeswork.temporal.equations import Families, GaussianFamily, StepMoments, fit_family
from bayeswork.temporal.forward_backward import ForwardBackward
from bayeswork.temporal.inference import reduce_series, run_without_underflow
from bayeswork.temporal.interface_algorithm import Interface
from bayeswork.temporal.kalman import StartTest, StateSpace
from bayeswork.temporal.series import Sequences
from bayeswork.temporal.slices import Slices
from bayeswork.temporal.unrolled import UnrolledSeries

# Replaces a learnt 0, which EM could never leave. A larger value distorts the start; a smaller one grows more slowly.
_MIN_START_PROBABILITY = 1e-9
_N_PRIOR_ROUNDS = 2  # each costs a run of EM, and leaves less of Laplace's bias in the counts that fit the prior
_MAX_LOG_SD_LEAP = 3  # in one extrapolation: more crosses a plateau sooner, and risks an overflow
# An outlier is this many times the range of all other readings beyond them. Less would refuse real, rare extremes.
_MAX_OUTLIER_GAP = 10
_MAX_SD_DECADES = 12  # by which an sd that EM left near 0 is tried larger; each costs a pass over the series
_MIN_ESCAPE_GAIN = 0.01  # in log-likelihood, for which EM is run again from such an sd; less runs it for nothing
_MIN_READINGS = 20  # fewer say too little to call one an outlier, or a column a repeat


class Fit(NamedTuple):
    """The fitted nodes of a slice and of the initial slice. `has_collapsed` says that some sd is all but 0."""

    nodes: list[MixedNode]
    start: list[MixedNode]
    estimate: Estimate
    has_collapsed: bool


class SeriesFitter:
    """EM from a network's own parameters. Those of `fixed` or barren variables are not changed."""

    def __init__(self, slices: Slices, sequences: Sequences, prior: PseudoCounts, fixed: Set[int], memory_limit: float):
        if not sequences.mark_observed():
            raise BayesworkError("The series has no value to learn from")
        self._slices, self._sequences, self._memory_limit = slices, _trim_unobserved_ends(sequences), memory_limit
        self._observed = self._sequences.mark_observed()
        self._informed = slices.ancestors(self._observed)
        self._variables = [*range(slices.n), *slices.start_variables]
        free = [i for i, variable in enumerate(self._variables) if variable in self._informed - fixed]
        # An equation with no noise is structural, like a 0 in a CPT.
        self._gaussian = [i for i in free if self._variables[i] in slices.numeric and self._get_cpd(i).sds.all()]
        for variable in sorted({self._variables[i] for i in self._gaussian}.intersection(self._observed)):
            _check_readings(slices, self._sequences, variable)
        if slices.is_linear_gaussian:
            _check_no_repeats(slices, self._sequences, [i for i in self._gaussian if i in self._observed])
        cpts = slices.two_slice.cpts[: slices.n] + [slices.initial.cpts[v] for v in slices.start_variables]
        self._typed = [TypedRows(node, cpt) for node, cpt in zip([*slices.nodes, *slices.start], cpts, strict=True)]
        self._frozen, self.pseudo_counts, self._is_auto = [], [], prior.is_auto
        for i, typed in enumerate(self._typed):
            is_free = i in free and self._variables[i] not in slices.numeric
            self._frozen.append(self._find_terminal_rows(i) if is_free else np.ones(typed.cpt.shape[:-1], bool))
            added = np.array(prior.allocate(typed.node.name, typed.node.states, typed.cpt[..., 0].size), float)
            self.pseudo_counts.append(typed.spare_zeros(added) * ~self._frozen[i][..., None])
        self._reduced = None if slices.is_linear_gaussian else reduce_series(slices, self._sequences, memory_limit)

    def _get_family(self, i: int) -> GaussianFamily:
        return self._slices.get_families(i >= self._slices.n)[self._variables[i]]

    def _get_cpd(self, i: int) -> GaussianCPD:
        return self._get_family(i).cpd

    def _find_unit_parents(self, i: int) -> tuple[int, ...]:
        """Return the hidden numbers on which a node's slope is given as 1.

        Such a slope is structure: it makes a random walk, or gives the hidden number the units of its reading, which
        EM would otherwise be free to change.
        """
        cpd, parents, discrete_parents = self._get_family(i)
        slopes = [] if discrete_parents else zip(parents, cpd.coefficients[0, 1:], strict=True)
        return tuple(parent for parent, slope in slopes if slope == 1 and parent % self._slices.n not in self._observed)

    def _find_terminal_rows(self, i: int) -> np.ndarray:
        """Mark the transitions out of a state that is only ever seen to end its sequence, as death does.

        Missing values would otherwise give such a row tiny expected counts, which smoothing and EM then amplify.
        """
        slices, rows = self._slices, np.zeros(self._typed[i].cpt.shape[:-1], bool)
        for axis, parent in enumerate(slices.two_slice.parents[i] if i < slices.n else ()):
            if (codes := self._sequences.columns.get(parent - slices.n)) is not None:
                ends = self._sequences.ends
                if len(followed := np.setdiff1d(np.delete(codes, ends), [MISSING])):
                    np.moveaxis(rows, axis, 0)[np.setdiff1d(codes[ends], [MISSING, *followed])] = True
        return rows

    def fit(self, steps: int | None, stopping: StoppingRule, progress: Callable[[str], object] = str) -> Fit:
        """Take so many `steps`, or else run to convergence. Complete discrete data need only one."""
        start: list[Any] = [
            normalise_rows(np.where(t.cpt > 0, t.cpt, _MIN_START_PROBABILITY)) if t.node.learnt else t.cpt
            for t in self._typed
        ]
        start += map(self._get_cpd, self._gaussian)
        n_rows, is_complete = len(self._sequences.labels), self._informed == self._observed.keys()
        em = EM(self._e_step, self.pseudo_counts, n_rows, progress, self._maximise, self._extrapolate)
        if steps is not None:
            check_count(steps, "steps")
            estimate = em.iterate(start, steps)
        elif is_complete and not self._gaussian and all(mask.all() for mask in self._observed.values()):
            estimate = em.iterate(start, 1)
            estimate = (em.iterate(start, 1) if self._learn_priors(estimate) else estimate)._replace(converged=True)
        else:
            for variable in sorted(self._informed.difference(self._observed)):
                _check_symmetry_broken(self._slices, variable)
            if self._reduced is None:
                estimate = self._fit_state_space(em, start, stopping)
                self._test_start(estimate.counts).check()
                return self._build_fit(estimate)
            estimate = em.converge(start, stopping)
            for _ in range(_N_PRIOR_ROUNDS):
                if self._learn_priors(estimate):
                    estimate = em.converge(self._maximise(estimate.counts), stopping)
        return self._build_fit(estimate)

    def _fit_state_space(self, em: EM, guess: list[Any], stopping: StoppingRule) -> Estimate:
        """Run EM, having moved any start that the series contradicts, or the other sds would bridge the distance."""
        slices, places = self._slices, enumerate(self._gaussian, len(self._typed))
        free = {self._variables[i]: place for place, i in places if i >= slices.n}

        def replace_start(parameters: list[Any], cpds: dict[int, GaussianCPD]) -> list[Any]:
            starts = {place: cpds.get(variable, guess[place]) for variable, place in free.items()}
            return [starts.get(place, value) for place, value in enumerate(parameters)]

        # A rough guess would fill unobserved first rows with outliers that trap EM, so first fit without them.
        if (shorter := _trim_unobserved_starts(self._sequences)) is not self._sequences:
            fitter = copy(self)
            fitter._sequences = shorter
            rough = fitter._fit_state_space(replace(em, e_step=fitter._e_step), guess, stopping)
            guess = replace_start(self._maximise(rough.counts), {})
        # The guess may be rough and the fit distorted, so the user's start is tested under both.
        first_move = self._test_start(guess).move(free.keys())
        estimate = self._converge_past_plateaus(em, replace_start(guess, first_move), stopping)
        fitted = self._maximise(estimate.counts)
        if (move := self._test_start(replace_start(fitted, {})).move(free.keys())) or first_move:
            estimate = self._converge_past_plateaus(em, replace_start(fitted if first_move else guess, move), stopping)
        return estimate

    def _test_start(self, parameters: list[Any]) -> StartTest:
        return StartTest(self._slices, self._sequences, self._build_families(parameters), self._memory_limit)

    def _converge_past_plateaus(self, em: EM, start: list[Any], stopping: StoppingRule) -> Estimate:
        """Run EM, and again from any larger sd that is more likely, since EM barely moves one that is near 0."""
        estimate = em.converge(start, stopping)
        for place in [place for place, i in enumerate(self._gaussian, len(self._typed)) if i < self._slices.n]:
            trial = self._maximise(estimate.counts)
            for _ in range(_MAX_SD_DECADES if estimate.converged else 0):
                trial[place] = trial[place]._replace(sds=10 * trial[place].sds)
                space = StateSpace(self._slices, self._sequences, (), self._memory_limit, self._build_families(trial))
                gain = space.run(smooth=False)[1] - estimate.objective[-1]
                if gain > _MIN_ESCAPE_GAIN:
                    estimate = em.converge(trial, stopping)
                if abs(gain) > _MIN_ESCAPE_GAIN:
                    break
        return estimate

    def _learn_priors(self, estimate: Estimate) -> bool:
        """Under "auto", give each thin CPT with no hidden variable the regression prior. Return whether any got it."""
        if not self._is_auto:
            return False
        slices, is_changed = self._slices, False
        for i, (variable, typed) in enumerate(zip(self._variables, self._typed, strict=True)):
            family = (slices.two_slice if i < slices.n else slices.initial).families[variable]
            is_free = ~self._frozen[i][..., None]
            counts = (estimate.counts[i] - self.pseudo_counts[i]).clip(0) * is_free
            if all(member % slices.n in self._observed for member in family) and has_thin_row(counts):
                self.pseudo_counts[i][...] = typed.spare_zeros(RegressionPrior(counts).pseudo_counts) * is_free
                is_changed = True
        return is_changed

    def _build_fit(self, estimate: Estimate) -> Fit:
        slices, has_collapsed = self._slices, False
        nodes = [*slices.given_nodes, *slices.given_start]
        for i, (typed, frozen, added) in enumerate(zip(self._typed, self._frozen, self.pseudo_counts, strict=True)):
            if not frozen.all():
                cases = np.where(frozen, 0, (estimate.counts[i] - added).sum(axis=-1))
                node = typed.refit(estimate.counts[i], added, cases)
                nodes[i] = node if node is typed.node else node.changed(learnt=not typed.zeros.any())
        cpds: list[Any] = estimate.counts[len(self._typed) :]
        for i, cpd in zip(self._gaussian, cpds, strict=True):
            gaussian, readings = nodes[i], self._sequences.numbers.get(self._variables[i])
            assert isinstance(gaussian, GaussianNode)
            nodes[i] = replace_parameters(gaussian, cpd, slices.two_slice)
            if i < slices.n and i in self._observed and readings is not None and not self._find_unit_parents(i):
                is_collapsed = cpd.sds < 2 * MIN_SD_SHARE * np.nanstd(readings)
                has_collapsed |= is_collapsed.any()
                if is_collapsed.all() and gaussian.parents:
                    raise BayesworkError(
                        f"{gaussian.name} follows exactly from its parents, as a repeated column does, so it has no sd "
                        f"to learn: leave it out with ignore=[{gaussian.name!r}]"
                    )
        return Fit(nodes[: slices.n], nodes[slices.n :], estimate, has_collapsed)

    def _select_initial(self, tables: Tables) -> Tables:
        """Return the initial slice's tables."""
        overrides = dict(zip(self._slices.start_variables, tables[self._slices.n :], strict=True))
        return [overrides.get(variable, tables[variable]) for variable in range(self._slices.n)]

    def _build_families(self, parameters: list[Any]) -> tuple[Families, Families]:
        families = dict(self._slices.families[0]), dict(self._slices.families[1])
        for i, cpd in zip(self._gaussian, parameters[len(self._typed) :], strict=True):
            for own in self._select_slices(i, families):
                own[self._variables[i]] = own[self._variables[i]]._replace(cpd=cpd)
        return families

    def _e_step(self, parameters: list[Any]) -> tuple[list[Any], float]:
        """Return the CPTs' expected counts, followed by the next Gaussian CPDs, and the log-likelihood."""
        slices, cpts, families = self._slices, parameters[: len(self._typed)], self._build_families(parameters)
        counts = [np.zeros(cpt.shape) for cpt in cpts]
        if self._reduced is None:
            targets = tuple(sorted(self._informed))
            space = StateSpace(slices, self._sequences, targets, self._memory_limit, families, with_previous=True)
            groups, log_likelihood = space.collect_moments()
        elif isinstance(self._reduced, UnrolledSeries):
            unrolled = self._reduced
            unrolled.load((self._select_initial(cpts), cpts), families)
            weights, log_likelihood = unrolled.add_counts((self._select_initial(counts), counts))
            groups = unrolled.gaussians.collect_moments(families, weights) if unrolled.gaussians else []
        else:
            groups, log_likelihood = self._run_forward_backward(self._reduced, cpts, families, counts)
        cpds = []
        for i in self._gaussian:
            variable, used = self._variables[i], self._select_slices(i, (True, False))
            own_groups = [group for group in groups if group.is_initial in used]
            family = families[0 if i >= slices.n else 1][variable]
            cpds.append(fit_family(variable, family, own_groups, self._find_unit_parents(i)))
        return [*counts, *cpds], log_likelihood

    def _select_slices(self, i: int, pair: tuple[Any, Any]) -> tuple[Any, ...]:
        """Of something for the initial slice and something for later ones, return those in which a node is used."""
        if i >= self._slices.n:
            return pair[:1]
        return pair[1:] if i in self._slices.start_variables else pair

    def _run_forward_backward(
        self, interface: Interface, cpts: Tables, families: tuple[Families, Families], counts: Tables
    ) -> tuple[list[StepMoments], float]:
        """Add the expected counts to `counts`. Return the numbers' expected moments, and the log-likelihood."""

        def infer(algorithm: ForwardBackward) -> tuple[np.ndarray, np.ndarray, float]:
            return *algorithm.compute_expected_counts(), algorithm.log_likelihood()

        initial_cpts, groups = self._select_initial(cpts), []
        transitions, emissions = interface.evaluate(initial_cpts, cpts)
        factors = interface.add_numbers((transitions, emissions), families)
        pairs, states, log_likelihood = run_without_underflow(interface, factors, infer)
        if interface.gaussians:
            groups = interface.gaussians.collect_moments(families, interface.sum_by_configuration(pairs, states))
            pairs = transitions.sum_rows(pairs) if interface.gaussians.looks_back else pairs
            rows = interface.emitting_rows
            states = emissions._replace(indices=emissions.find_tables(rows)).sum_rows(states[:, rows])
        initial, later = np.split(states, [interface.initial.n_patterns], axis=1)
        interface.initial.add_counts(initial_cpts, initial, self._select_initial(counts))
        interface.transition.add_counts(cpts, pairs, counts)
        if interface.emission.variables:
            interface.emission.add_counts(cpts, later, counts)
        return groups, log_likelihood

    def _maximise(self, counts: list[Any]) -> list[Any]:
        fitted = zip(m_step(counts[: len(self._typed)]), self._frozen, self._typed, strict=True)
        return [np.where(rows[..., None], typed.cpt, cpt) for cpt, rows, typed in fitted] + counts[len(self._typed) :]

    def _extrapolate(self, iterates: list[list[Any]]) -> list[Any]:
        """Extrapolate the CPTs, and each equation in units that do not depend on those of the readings."""
        cpts = extrapolate_cpts([parameters[: len(self._typed)] for parameters in iterates])
        if not self._gaussian:
            return cpts
        cpds = [parameters[len(cpts) :] for parameters in iterates]
        sds = {variable: family.cpd.sds.mean() or 1 for variable, family in self._slices.families[1].items()}
        sds |= {i: cpd.sds.mean() for i, cpd in zip(self._gaussian, cpds[-1], strict=True) if i < self._slices.n}
        units = []
        for i in self._gaussian:
            family = self._get_family(i)
            units.append(sds[self._variables[i]] / np.array([1, *(sds[p % self._slices.n] for p in family.parents)]))
        vectors = [np.concatenate(list(map(_flatten, own, units))) for own in cpds]
        sizes = np.cumsum([len(_flatten(cpd, unit)) for cpd, unit in zip(cpds[-1], units, strict=True)])
        return cpts + list(map(_unflatten, np.split(extrapolate_vector(*vectors), sizes[:-1]), cpds[-1], units))


def _flatten(cpd: GaussianCPD, units: np.ndarray) -> np.ndarray:
    shifts = [values / units[0] for values in cpd.shifts.values()]
    return np.concatenate([(cpd.coefficients / units).ravel(), np.log(cpd.sds), *shifts])


def _unflatten(vector: np.ndarray, cpd: GaussianCPD, units: np.ndarray) -> GaussianCPD:
    sizes = [cpd.coefficients.size, len(cpd.sds), *map(len, cpd.shifts.values())]
    coefficients, log_sds, *shifts = np.split(vector, np.cumsum(sizes)[:-1])
    return cpd._replace(
        coefficients=coefficients.reshape(cpd.coefficients.shape) * units,
        sds=cpd.sds * np.exp((log_sds - np.log(cpd.sds)).clip(-_MAX_LOG_SD_LEAP, _MAX_LOG_SD_LEAP)),
        shifts={axis: values * units[0] for axis, values in zip(cpd.shifts, shifts, strict=True)},
    )


def _trim_unobserved_ends(sequences: Sequences) -> Sequences:
    """Drop the steps after each sequence's last observation, whose expected counts would pass for cases."""
    rows = np.arange(len(sequences.labels))
    last = np.maximum.reduceat(np.where(sequences.has_evidence, rows, -1), sequences.starts)
    is_kept = rows <= last.repeat(sequences.lengths)
    return sequences if is_kept.all() else sequences.select(is_kept)


def _trim_unobserved_starts(sequences: Sequences) -> Sequences:
    """Drop the steps before each sequence's first observation, which each must have."""
    observed = np.flatnonzero(sequences.has_evidence)
    firsts = observed[observed.searchsorted(sequences.starts)]
    is_kept = np.arange(len(sequences.labels)) >= firsts.repeat(sequences.lengths)
    return sequences if is_kept.all() else sequences._replace(starts=firsts).select(is_kept)


def _check_readings(slices: Slices, sequences: Sequences, variable: int) -> None:
    """Refuse a constant, whose likelihood has no maximum, and a lone outlier, which would decide the whole fit."""
    readings, name = sequences.numbers[variable], slices.nodes[variable].name
    known = readings[~np.isnan(readings)]
    if known.min() == known.max():
        raise BayesworkError(f"{name} never varies, so it has no sd to learn: leave it out with ignore=[{name!r}]")
    if len(known) >= _MIN_READINGS:
        lowest, low, high, highest = np.partition(known, [1, -2])[[0, 1, -2, -1]]
        for extreme, gap in ((lowest, low - lowest), (highest, highest - high)):
            if gap > _MAX_OUTLIER_GAP * (high - low):
                raise BayesworkError(
                    f"{sequences.describe_row((readings == extreme).argmax())}: {name}={extreme:.15g} is an outlier "
                    f"that would decide the fit, as the rest lie from {low:.6g} to {high:.6g}. Correct or clear it"
                )


def _check_no_repeats(slices: Slices, sequences: Sequences, variables: list[int]) -> None:
    """Refuse two readings that move exactly together, whose noise EM would shrink to 0."""
    changes = pd.DataFrame(sequences.stack_numbers(variables).T).diff()
    correlations = changes.corr(min_periods=_MIN_READINGS).abs().to_numpy()
    for pair in np.argwhere(np.triu(correlations > 1 - MIN_SD_SHARE**2, 1)):
        first, second = (slices.nodes[variables[position]].name for position in pair)
        raise BayesworkError(f"{second} repeats {first}, so neither has an sd to learn: give ignore=[{second!r}]")


def _check_symmetry_broken(slices: Slices, hidden: int) -> None:
    """Refuse a start in which no other variable depends on the hidden one, since EM could not leave it."""
    for model, families in zip((slices.initial, slices.two_slice), slices.families, strict=True):
        tables = [(model.parents[child], model.cpts[child]) for child in range(slices.n) if child != hidden]
        tables += [(f.discrete_parents, table) for f in families.values() for table in f.cpd.tabulate()]
        for parents, table in tables:
            axes = [axis for axis, parent in enumerate(parents) if parent % slices.n == hidden]
            if any(np.ptp(table, axis=axis).any() for axis in axes):
                return
    name = slices.nodes[hidden].name
    if len(slices.nodes[hidden].states) > 1:
        raise ModelError(
            f"No row has a value for {name}, and its children's parameters are the same for all its states, "
            "so EM cannot tell those apart. Give a rough guess of how they differ"
        )
