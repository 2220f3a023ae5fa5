"""Parameter learning for mixed networks: counting and regression, inside EM for missing values and hidden variables."""

import math
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
from sklearn.mixture import GaussianMixture

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import ImpossibleEvidenceError, ModelError
from bayeswork.gaussian.groups import Need
from bayeswork.gaussian.inference import Expansion, draw_missing, infer
from bayeswork.gaussian.model import Cases, GaussianModel, MixedNode
from bayeswork.gaussian.nodes import GaussianCPD, GaussianNode, replace_parameters
from bayeswork.gaussian.regression import (
    MIN_SD_SHARE,
    Form,
    Regression,
    Statistics,
    choose_form,
    regress,
    summarise_cases,
)
from bayeswork.inference.em import StoppingRule, score_counts
from bayeswork.inference.semirings import normalise_rows
from bayeswork.network.batch import add_expected_counts
from bayeswork.network.cpts import check_table_size
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node
from bayeswork.smoothing import PseudoCounts

ROUGH_STOPPING = StoppingRule(max_iter=15, tolerance=1e-3)  # of EM that only imputes: more is surer, and slower
_SCREENING = StoppingRule(max_iter=50, tolerance=1e-5)  # for each start, of which only the best goes on
_N_STARTS = 5  # each costs a run of EM, and lowers the risk of a poor local optimum
_TIE_TOLERANCE = 0.1  # in log-likelihood: larger may keep a worse optimum, smaller may permute the hidden states
_MIN_CASES_PER_CLASS = 1.5  # a hidden state with fewer stands for one outlier; more would refuse small true classes
_MAX_IMPUTED_ROWS = 200_000  # beyond it cases share a draw, which saves time but invites chance patterns


class _Expectations(NamedTuple):
    counts: list[np.ndarray]  # for each CPT
    statistics: dict[int, Statistics]  # for each number
    log_likelihood: float


class MixedEstimate(NamedTuple):
    """A model with trial parameters, what the M-step made them from, and the objective after each step of EM."""

    model: GaussianModel
    counts: list[np.ndarray]
    regressions: dict[int, Regression]
    objective: list[float]
    converged: bool


class MixedEstimator:
    """An estimator of a mixed network's parameters. In its `graph`, a node with no states is a number."""

    def __init__(
        self,
        graph: Model,
        cases: Cases,
        weights: np.ndarray,
        smoothing: PseudoCounts,
        random: np.random.Generator,
        progress: Callable[[str], object] = str,
        regress: Callable[[GaussianCPD, Statistics, Mapping[int, float]], Regression] = regress,
    ):
        self._regress = regress
        self.graph, self._smoothing, self._random, self._progress = graph, smoothing, random, progress
        self.numbers = [variable for variable, size in enumerate(graph.sizes) if not size]
        codes = {variable: column for variable, column in cases.codes.items() if (column != MISSING).any()}
        self.hidden = [variable for variable, size in enumerate(graph.sizes) if size and variable not in codes]
        if barren := set(self.hidden) - graph.ancestors([*codes, *self.numbers]):
            raise ModelError(
                f"Nothing can be learnt about {graph.format_names(barren)}: no case observes it or a descendant"
            )
        is_observed = ~np.isnan(cases.values)
        for variable, column in codes.items():
            is_observed[:, variable] = column != MISSING
        rows = np.flatnonzero(is_observed.any(axis=1))
        self._cases, self._weights = _select_rows(cases._replace(codes=codes), rows), weights[rows]
        self._is_incomplete = ~is_observed[rows].all(axis=1)
        self._n_observed = weights @ is_observed
        totals = np.maximum(self._n_observed, 1e-300)
        self._means = weights @ np.nan_to_num(cases.values) / totals
        self._sds = np.sqrt(weights @ np.nan_to_num(cases.values - self._means) ** 2 / totals)
        self._sds[self._sds == 0] = 1
        self._gaps = {variable: _measure_gap(cases.values[:, variable]) for variable in self.numbers}
        # Where parents fix a number, EM would shrink its sd for ever. Closer values show that a smaller sd is real.
        self._min_sds = {v: min(MIN_SD_SHARE * self._sds[v], self._gaps[v]) for v in self.numbers}

    def fit(
        self, stopping: StoppingRule, additive: Collection[int] = (), given: GaussianModel | None = None
    ) -> MixedEstimate:
        """Return the best estimate, with each equation in the form that it has in `given`, or else in the best form.

        A hidden parent gives each of its states a whole equation. Discrete parents only shift the `additive` numbers.
        """
        model = self._make_independent(given or self._build_model({}))
        free = [v for v in self.numbers if model.cpds[v].shifts and not model.cpds[v].n_by and v not in additive]
        if given is not None or not free:
            return self._fit_from_starts(model, stopping, given)
        cases, weights = self._cases, self._weights
        if self._is_incomplete.any():
            cases, weights = self.impute(self._fit_from_starts(model, ROUGH_STOPPING, None).model)
        # An imputed value follows the additive form and would hide any other, so it gets no weight.
        forms, is_observed = {}, ~np.isnan(self._cases.values[self._find_copies()[0]])
        for variable in free:
            codes = np.array([cases.codes[parent] for parent in model.discrete_parents[variable]], np.intp).T
            values = cases.values[:, [*model.numeric_parents[variable], variable]]
            forms[variable] = choose_form(model.cpds[variable], codes, values, weights * is_observed[:, variable])
        model = self._make_independent(self._build_model(forms))
        return self._run_em(model, self._e_step(model, cases, weights), stopping)

    def _find_copies(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a row and a weight for each incomplete case, since one draw for many would look like a pattern."""
        weights = np.where(self._is_incomplete, self._weights, 0)
        n_copies = np.ceil(weights / max(1, weights.sum() / _MAX_IMPUTED_ROWS)).clip(1).astype(int)
        return np.repeat(np.arange(len(weights)), n_copies), np.repeat(self._weights / n_copies, n_copies)

    def impute(self, model: GaussianModel) -> tuple[Cases, np.ndarray]:
        """Return the cases with their missing values drawn from the posterior, and their weights."""
        rows, weights = self._find_copies()
        return draw_missing(model, _select_rows(self._cases, rows), self._random), weights

    def _build_model(self, forms: dict[int, Form]) -> GaussianModel:
        """Return a model with the graph and these forms, whose parameters are placeholders."""
        graph, nodes = self.graph, list[MixedNode]()
        for variable, node in enumerate(graph.nodes):
            slopes = dict.fromkeys(graph.get_names(p for p in graph.parents[variable] if not graph.sizes[p]), 0)
            discrete = [parent for parent in graph.parents[variable] if graph.sizes[parent]]
            sizes = tuple(graph.sizes[parent] for parent in discrete)
            if node.states:
                check_table_size(node.name, shape := (*sizes, len(node.states)))
                uniform = None if slopes else np.full(shape, 1 / shape[-1])  # the model refuses a numeric parent
                nodes.append(cast(Node, node).changed(table=uniform))
                continue
            form = forms.get(variable, Form())
            if hidden := tuple(axis for axis, parent in enumerate(discrete) if parent in self.hidden):
                form = Form(hidden, frozenset(range(len(slopes))), has_own_sds=True)
            by = graph.get_names(discrete[axis] for axis in form.by)
            shifts: dict = {name: {} for name in graph.get_names(discrete) if name not in by}
            cpd = form.make_cpd(sizes, len(slopes), with_shifts=True)
            template = GaussianNode(node.name, parents=slopes, by=by, shifts=shifts)
            nodes.append(replace_parameters(template, cpd, graph))
        return GaussianModel(nodes)

    def _make_independent(self, model: GaussianModel) -> GaussianModel:
        """Return the model with every variable independent, and each number at its own mean and sd."""
        cpds = {}
        for variable, cpd in model.cpds.items():
            coefficients = np.zeros(cpd.coefficients.shape)
            coefficients[:, 0] = self._means[variable]
            shifts = {axis: np.zeros(len(values)) for axis, values in cpd.shifts.items()}
            cpds[variable] = cpd._replace(
                coefficients=coefficients, sds=np.full(len(cpd.sds), self._sds[variable]), shifts=shifts
            )
        return model.with_parameters([normalise_rows(np.ones(cpt.shape)) for cpt in model.discrete.cpts], cpds)

    def _fit_from_starts(
        self, independent: GaussianModel, stopping: StoppingRule, given: GaussianModel | None
    ) -> MixedEstimate:
        if not self.hidden:
            return self._run_em(independent, self._e_step(independent, self._cases, self._weights), stopping)
        starts = [(given, self._cases)] if given else []
        # Under the independent model, soft evidence is the posterior.
        starts += [
            (independent, self._cases._replace(codes=self._cases.codes | soft)) for soft in self._guess_hidden(stopping)
        ]
        estimates = [
            self._run_em(independent, self._e_step(model, cases, self._weights), _SCREENING) for model, cases in starts
        ]
        # Ties go to the first, since a given network says which hidden state has which name.
        scores = np.array([self._score(estimate) for estimate in estimates])
        best = estimates[(scores >= scores.max() - _TIE_TOLERANCE).argmax()]
        best = self._run_em(independent, self._e_step(best.model, self._cases, self._weights), stopping)
        self._check_classes(best)
        return best

    def _score(self, estimate: MixedEstimate) -> float:
        """Return the objective, less what it gains from densities so high that a rounded value has probability over 1.

        Otherwise a class that holds just one value of a column such as 1, 2, 3 would beat any real class.
        """
        score = estimate.objective[-1]
        for variable, fit in estimate.regressions.items():
            gap = min(
                self._gaps[variable], self._sds[variable] * math.sqrt(2 * math.pi)
            )  # two values have no median gap
            score -= fit.counts @ np.log(gap / math.sqrt(2 * math.pi) / fit.cpd.sds).clip(0)
        return score

    def _guess_hidden(self, stopping: StoppingRule) -> Iterator[dict[int, np.ndarray]]:
        """Yield starts for EM, as each hidden variable's probabilities, of shape (states, rows).

        scikit-learn solves a plain Gaussian mixture. For anything else it starts some runs, on filled-in numbers.
        """
        values = (self._cases.values - self._means) / self._sds
        is_complete_graph = len(self.graph.edges) == math.comb(len(self.graph.nodes), 2)
        is_numeric = len(self.numbers) == len(self.graph.nodes) - 1 and not np.isnan(values[:, self.numbers]).any()
        is_plain = is_complete_graph and is_numeric and not np.ptp(self._weights)
        options = {"tol": _SCREENING.tolerance, "max_iter": stopping.max_iter} if is_plain else {}
        for start in range(_N_STARTS):
            is_random = start % 2 and not is_plain
            yield {
                v: self._draw_responsibilities(v) if is_random else self._cluster(v, values, options)
                for v in self.hidden
            }

    def _draw_responsibilities(self, variable: int) -> np.ndarray:
        return self._random.dirichlet(np.ones(self.graph.sizes[variable]), len(self._weights)).T

    def _cluster(self, variable: int, values: np.ndarray, options: dict[str, float]) -> np.ndarray:
        """Return a hidden variable's probabilities under a Gaussian mixture of its numeric children."""
        children = [child for child in self.graph.children[variable] if child in self.numbers]
        if not children or self.graph.sizes[variable] >= len(values):
            return self._draw_responsibilities(variable)
        points = sample = np.nan_to_num(values[:, children])
        if np.ptp(self._weights):  # scikit-learn takes no weights
            sample = self._random.choice(points, len(points), p=self._weights / self._weights.sum())
        mixture = GaussianMixture(self.graph.sizes[variable], random_state=self._random.integers(2**32), **options)
        with warnings.catch_warnings(action="ignore"):
            return mixture.fit(sample).predict_proba(points).T

    def _check_classes(self, estimate: MixedEstimate) -> None:
        """Refuse a hidden state that an outlier has taken for itself, since the other cases then lack a state."""
        for variable in self.hidden:
            sizes = estimate.counts[variable].reshape(-1, self.graph.sizes[variable]).sum(axis=0)
            children = [child for child in self.graph.children[variable] if child in self.numbers]
            distances = np.nan_to_num(np.abs(self._cases.values - self._means) / self._sds)[:, children]
            if children and sizes.min() < _MIN_CASES_PER_CLASS * self._weights.min():
                row, column = np.unravel_index(distances.argmax(), distances.shape)
                place = row if self._cases.labels is None else self._cases.labels[row]
                raise ModelError(
                    f"A state of {self.graph.names[variable]} fits only one row or none. Ask for fewer states, or "
                    f"correct any outlier: the farthest is in row {place}, column {self.graph.names[children[column]]}"
                )

    def _run_em(self, model: GaussianModel, expected: _Expectations, stopping: StoppingRule) -> MixedEstimate:
        """Run EM from the M-step. The pseudo-counts, and the first shrinkage, are those of the first expectations."""
        nodes = model.discrete.nodes
        pseudo_counts = [
            self._smoothing.for_counts(node.name, node.states, counts) if variable not in model.cpds else np.zeros(1)
            for variable, (node, counts) in enumerate(zip(nodes, expected.counts, strict=True))
        ]
        objective: list[float] = []
        regressions: dict[int, Regression] = {}
        while True:
            counts = expected.counts
            for v, cpd in model.cpds.items():
                fit = self._regress(cpd, expected.statistics[v], regressions[v].penalties if v in regressions else {})
                regressions[v] = fit._replace(cpd=fit.cpd._replace(sds=fit.cpd.sds.clip(self._min_sds[v])))
            cpts = [normalise_rows(table + added) for table, added in zip(counts, pseudo_counts, strict=True)]
            model = model.with_parameters(cpts, {variable: fit.cpd for variable, fit in regressions.items()})
            expected = self._e_step(model, self._cases, self._weights)
            objective.append(expected.log_likelihood + score_counts(pseudo_counts, cpts))
            self._progress(f"EM step {len(objective)}")
            # Shrinkage can lower the objective a little, so a loss counts as a change too.
            change = abs(objective[-1] - objective[-3]) if len(objective) > 2 else math.inf
            converged = bool(change <= stopping.tolerance * self._weights.sum() or not self._is_incomplete.any())
            if converged or len(objective) >= stopping.max_iter:
                return MixedEstimate(model, counts, regressions, objective, converged)

    def _e_step(self, model: GaussianModel, cases: Cases, weights: np.ndarray) -> _Expectations:
        counts, log_likelihood = [np.zeros(cpt.shape) for cpt in model.discrete.cpts], 0.0
        parts: dict[int, list[Statistics]] = {variable: [] for variable in model.cpds}
        for posterior in infer(model, cases, range(len(model.nodes)), needs=Need.MOMENTS | Need.ROOTS | Need.DENSITIES):
            if posterior.find_impossible().any():
                raise ImpossibleEvidenceError(
                    "The network gives a row of the data probability 0, so EM cannot start from it"
                )
            log_likelihood += float(weights[posterior.rows] @ posterior.compute_log_likelihoods())
            if posterior.execution:
                tables = [counts[variable] for variable in posterior.variables]
                add_expected_counts(tables, posterior.execution, posterior.observed, weights[posterior.rows])
            for expansion, shares in zip(posterior.expansions, posterior.compute_weights(), strict=True):
                for variable, part in _summarise(model, expansion, shares * weights[posterior.rows][expansion.sources]):
                    parts[variable].append(part)
        return _Expectations(
            counts, {variable: _concatenate(found) for variable, found in parts.items()}, log_likelihood
        )

    def build_nodes(self, estimate: MixedEstimate) -> list[MixedNode]:
        """Return the fitted nodes. Variances are unbiased, but under a hidden parent they maximise the likelihood."""
        nodes, model = list[MixedNode](), estimate.model
        for variable, node in enumerate(model.nodes):
            if isinstance(node, Node):
                nodes.append(node.changed(table=model.discrete.cpts[variable], learnt=True))
                continue
            fit = estimate.regressions[variable]
            cpd, observed_share = fit.cpd, self._n_observed[variable] / self._weights.sum()
            if set(model.discrete_parents[variable]).isdisjoint(self.hidden):
                cpd = cpd._replace(sds=fit.unbias_sds(observed_share, self._sds[variable]))
            nodes.append(replace_parameters(node, cpd, model.graph))
        return nodes


def _measure_gap(values: np.ndarray) -> float:
    """Return the median gap between neighbouring distinct values."""
    return float(np.median(np.diff(np.unique(values[~np.isnan(values)]), append=np.inf)))


def _select_rows(cases: Cases, rows: np.ndarray) -> Cases:
    codes = {variable: column[rows] for variable, column in cases.codes.items()}
    return Cases(codes, cases.values[rows], None if cases.labels is None else cases.labels[rows])


def _summarise(model: GaussianModel, expansion: Expansion, weights: np.ndarray) -> Iterator[tuple[int, Statistics]]:
    """Yield the expected statistics of each member of a group. Those with the same discrete parents share the sums."""
    group, n_members = expansion.group, len(expansion.group.members)
    sums: dict[tuple[int, ...], Statistics] = {}
    for variable in group.members:
        cpd = model.cpds[variable]
        if (key := (cpd.n_by, *model.discrete_parents[variable])) not in sums:
            codes = group.stack_codes(variable, expansion.codes, len(weights))
            sums[key] = summarise_cases(cpd, codes, expansion.conditional.means, weights)
            scatters = sums[key].scatters
            for batch, roots in expansion.conditional.roots:
                totals = (weights[batch.rows] * ~batch.is_padding).sum(axis=1)
                covariances = roots @ roots.swapaxes(1, 2) * totals[:, None, None]
                rows = cpd.find_rows(codes[batch.rows[:, 0]])[:, None, None]
                cells = (rows * n_members + batch.hidden[..., None]) * n_members + batch.hidden[:, None]
                scatters += np.bincount(cells.ravel(), covariances.ravel(), scatters.size).reshape(scatters.shape)
        yield variable, sums[key].select([group.columns[v] for v in (*model.numeric_parents[variable], variable)])


def _concatenate(parts: Sequence[Statistics]) -> Statistics:
    codes, counts, means, scatters = zip(*parts, strict=True)
    return Statistics(np.concatenate(codes), np.concatenate(counts), np.concatenate(means), np.sum(scatters, axis=0))
