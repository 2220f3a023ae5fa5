"""Regression of a conditional linear Gaussian node on its parents, from sufficient statistics: the M-step of EM.

`fit_cpd` is weighted least squares. `regress` regularises it where cases are few: a parent's shifts are shrunk by
empirical Bayes, as random effects are, and a sparse row of the CPD gets pseudo-cases from the pooled equation.
`regress_ridge` also shrinks the slopes, which suits prediction. `choose_form` selects the interactions by BIC.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayeswork.core.codes import factorise_rows
from bayeswork.gaussian.nodes import GaussianCPD

# A smaller sd, as a share of the variable's own, fits a constant group more closely, but turns rounding into evidence.
MIN_SD_SHARE = 1e-6
_MIN_VARIANCE = 1e-20  # as a share of the variable's own: a smaller residual may be the rounding error of the means
_RANK_TOLERANCE = 1e-13  # a direction with a smaller share of the variance is collinearity; less would trust rounding
# Higher minimums shrink more estimates, which costs a little bias and spares much noise.
MIN_CASES_PER_STATE = 10
MIN_CASES_PER_PARAMETER = 5  # that a row of the CPD has to itself, counting its intercept and its slopes
MAX_ROWS = 256  # of a CPD whose form is chosen: more finds finer interactions, and slows the choice and each answer
_MAX_SHRINKAGE_STEPS = 10  # each is a fit, and brings the penalties nearer their fixed point
_MIN_POOLED_SHARE = (
    0.05  # of the pooled sd, in comparing forms: less would reward a row whose few values agree by chance
)
_MAX_PAIRED_PARENTS = 10  # with more, trying every pair of them for an interaction would take too long
_COST_PER_PARENT = 0.01  # in `by`: only enough that rounding does not decide between equal models
_SMALL_SAMPLE = 200  # cases, beyond which extra caution about outliers fades: more would miss true changes of slope
_SLOPES = -1  # the key of the slopes' penalty, beside the positions of the discrete parents


class Statistics(NamedTuple):
    """The (expected) sufficient statistics of a node, for groups of cases that share their discrete parents' states.

    A group may be a single case. The values are the node's numeric parents, in order, and then the node itself.

    Attributes
    ----------
    codes
        The states of the node's `discrete_parents`, of shape (groups, discrete parents).
    counts
        The weight of each group.
    means
        Of shape (groups, values).
    scatters
        Σ weight · E[(x - mean)(x - mean)ᵀ], about each group's own mean, summed over the groups in each row of the CPD.
        Its shape is (rows, values, values).
    """

    codes: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    scatters: np.ndarray

    def select(self, columns: list[int]) -> "Statistics":
        """Return the statistics of some of the values."""
        return self._replace(means=self.means[:, columns], scatters=self.scatters[:, columns][..., columns])


def summarise_cases(cpd: GaussianCPD, codes: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Statistics:
    """Sum weighted cases whose discrete parents are known. `codes` and `values` have a row for each case."""
    groups, _ = factorise_rows(codes.T, len(values))
    counts = np.bincount(groups, weights)
    shares = weights / np.where(counts > 0, counts, 1)[groups]
    means = sparse.csc_array((shares, groups, np.arange(len(values) + 1))) @ values
    first = np.empty(len(counts), np.intp)
    first[groups] = np.arange(len(values))
    deviations, rows = (values - means[groups]) * np.sqrt(weights)[:, None], cpd.find_rows(codes)
    scatters = np.array([block.T @ block for block in _split_by_row(deviations, rows, len(cpd.sds))])
    return Statistics(codes[first], counts, means, scatters)


def _split_by_row(lines: np.ndarray, rows: np.ndarray, n_rows: int) -> list[np.ndarray]:
    if n_rows == 1:
        return [lines]
    return np.split(lines[np.argsort(rows, kind="stable")], np.cumsum(np.bincount(rows, minlength=n_rows))[:-1])


def fit_cpd(cpd: GaussianCPD, statistics: Statistics, penalties: Mapping[int, float] = {}) -> GaussianCPD:
    """Return the parameters that maximise the expected log-likelihood. A row of the CPD with no cases is unchanged.

    Where rows share a coefficient but not their sd, this is one conditional step from the sds of `cpd`, as in ECM.
    `penalties` shrink the shifts of some parents, as if each state had so many more cases with an average shift.
    """
    codes, counts, means, scatters = statistics
    if not counts.sum():
        return cpd
    # Standardise, so that no unit or offset affects which columns count as collinear.
    centre = counts @ means / counts.sum()
    scale = np.sqrt((counts @ (means - centre) ** 2 + scatters.sum(axis=0).diagonal()) / counts.sum())
    scale = np.where(scale > 1e-14 * np.abs(centre), scale, np.where(centre == 0, 1, np.abs(centre)))
    if cpd.is_shared[0]:  # centring a parent with a slope for each row would give each row an intercept too
        centre[:-1] *= cpd.is_shared[1:-1] | (len(cpd.sds) == 1)
    rows, scaled = cpd.find_rows(codes), (means - centre) / scale
    eigenvalues, eigenvectors = np.linalg.eigh(scatters / np.outer(scale, scale))
    roots = (eigenvectors * np.sqrt(eigenvalues.clip(0))[:, None]).swapaxes(1, 2)
    row_counts = np.bincount(rows, counts, len(cpd.sds))
    coefficients, shifts = _solve(cpd, statistics._replace(means=scaled), roots, row_counts, penalties)

    fitted = cpd._replace(coefficients=coefficients, shifts=shifts)
    residuals = fitted.compute_residuals(codes, scaled)
    squares = np.bincount(rows, counts * residuals**2, len(cpd.sds))
    squares += ((roots @ fitted.contrasts[..., None]) ** 2).sum((1, 2))
    if cpd.is_shared[-1]:
        variances = np.full(len(squares), squares.sum() / counts.sum())
    else:
        variances = squares / np.where(row_counts > 0, row_counts, 1)
    # A small sd may be real, as when the groups lie far apart. Only one that could be rounding error is raised.
    spreads = (roots[..., -1] ** 2).sum(axis=1) / np.where(row_counts > 0, row_counts, 1)
    is_real = variances > np.maximum(MIN_SD_SHARE**2 * (spreads.max() if cpd.is_shared[-1] else spreads), _MIN_VARIANCE)
    sds = np.where(is_real, np.sqrt(variances), np.sqrt(variances).clip(MIN_SD_SHARE))
    slopes = coefficients[:, 1:] * scale[-1] / scale[:-1]
    intercepts = centre[-1] + coefficients[:, 0] * scale[-1] - slopes @ centre[:-1]
    table = np.column_stack([intercepts, slopes, sds * scale[-1]])
    table = np.where((row_counts > 0)[:, None] | cpd.is_shared, table, np.column_stack([cpd.coefficients, cpd.sds]))
    shifts = {axis: values * scale[-1] for axis, values in shifts.items()}
    return cpd._replace(coefficients=table[:, :-1], sds=table[:, -1], shifts=shifts)


def _solve(
    cpd: GaussianCPD, statistics: Statistics, roots: np.ndarray, row_counts: np.ndarray, penalties: Mapping[int, float]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Return the coefficients and the shifts, by the normal equations. Each parent's shifts average 0."""
    codes, counts, means, _ = statistics
    (n_rows, width), rows = cpd.coefficients.shape, cpd.find_rows(codes)
    is_separable = n_rows == 1 or not (cpd.shifts or cpd.is_shared[:-1].any())
    precisions = (
        np.ones(n_rows) if is_separable or not cpd.sds.all() else (cpd.sds[row_counts > 0].min() / cpd.sds) ** 2
    )
    counts, terms = counts * precisions[rows], np.column_stack([np.ones(len(means)), means])
    # For each row of the CPD, the cross products of [constant, parents, node].
    products = np.array([block.T @ block for block in _split_by_row(terms * np.sqrt(counts)[:, None], rows, n_rows)])
    products[:, 1:, 1:] += roots.swapaxes(1, 2) @ roots * precisions[:, None, None]
    if is_separable and not cpd.shifts:
        return _solve_normal_equations(products[:, :-1, :-1], products[:, :-1, -1]), {}

    # The unknowns are the coefficients, each once or once for each row, and then the shifts.
    widths = [*np.where(cpd.is_shared[:-1], 1, n_rows), *map(len, cpd.shifts.values())]
    starts, size = np.cumsum(widths) - widths, sum(widths)
    columns = starts[:width] + np.arange(n_rows)[:, None] * ~cpd.is_shared[:-1]
    gram, totals, weights = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    np.add.at(gram, (columns[..., None], columns[:, None]), products[:, :-1, :-1])
    np.add.at(totals, columns, products[:, :-1, -1])
    np.add.at(weights, columns, products[:, :1, 0].repeat(width, axis=1))
    spans = {axis: start + np.arange(cpd.sizes[axis]) for axis, start in zip(cpd.shifts, starts[width:], strict=True)}
    for axis, span in spans.items():
        n_states, states = len(span), codes[:, axis].astype(np.intp)
        membership = sparse.csc_array(
            (counts, states * n_rows + rows, np.arange(len(rows) + 1)), (n_states * n_rows, len(rows))
        )
        sums = (membership @ terms).reshape(n_states, n_rows, -1)
        np.add.at(gram, (span[:, None, None], columns), sums[..., :-1])
        totals[span], weights[span] = sums[..., -1].sum(axis=1), sums[..., 0].sum(axis=1)
        for other, others in spans.items():
            if others[0] <= span[0]:
                pairs = np.bincount(states * len(others) + codes[:, other], counts, n_states * len(others))
                gram[span[:, None], others] = pairs.reshape(n_states, -1)
        gram[span, span] += penalties.get(axis, 0)
    scales = np.sqrt(np.where(weights > 0, weights, 1))  # so that a rare state is not mistaken for collinearity
    solution = _solve_normal_equations(gram / np.outer(scales, scales), totals / scales) / scales
    coefficients, shifts = solution[columns], {}
    for axis, span in spans.items():
        average = weights[span] @ solution[span] / weights[span].sum()
        shifts[axis] = np.where(weights[span] > 0, solution[span] - average, 0)
        coefficients[:, 0] += average
    return coefficients, shifts


def _solve_normal_equations(gram: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return the solution of least norm, for one system or a stack. Only the lower triangle of `gram` is read."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    is_kept = eigenvalues > _RANK_TOLERANCE * eigenvalues[..., -1:]
    components = (totals[..., None, :] @ eigenvectors)[..., 0, :] / np.where(is_kept, eigenvalues, np.inf)
    return (eigenvectors @ components[..., None])[..., 0]


# Regularisation


class Regression(NamedTuple):
    """A fitted CPD with maximum likelihood sds, the `penalties` on its shifts, and the cases behind each row."""

    cpd: GaussianCPD
    penalties: dict[int, float]
    counts: np.ndarray
    pseudo_counts: np.ndarray
    n_shifts: dict[int, float]  # the effective number for each parent, which shrinkage lowers
    slope_share: float = 1  # the effective number of slopes, as a share of their number

    def count_coefficients(self) -> np.ndarray:
        """Return the number of coefficients fitted to each row, with those that are shared split by its cases."""
        is_shared = self.cpd.is_shared[:-1]
        sizes = np.array([1] + [self.slope_share] * (len(is_shared) - 1))
        n_shared, n_own = sizes @ is_shared, sizes @ ~is_shared
        return (
            n_own * np.minimum(self.counts, 1)
            + (n_shared + sum(self.n_shifts.values())) * self.counts / self.counts.sum()
        )

    def unbias_sds(self, observed_share: float, fallback: float) -> np.ndarray:
        """Return the sds of the unbiased variances, or `fallback` where no degree of freedom is left."""
        sizes, n_fitted = observed_share * self.counts + self.pseudo_counts, self.count_coefficients()
        if self.cpd.is_shared[-1]:
            sizes, n_fitted = sizes.sum(), n_fitted.sum()
        return np.where(
            sizes - n_fitted > 0.5, self.cpd.sds * np.sqrt(sizes / np.maximum(sizes - n_fitted, 0.5)), fallback
        )

    def update_penalty(self, n_coefficients: float, squares: float) -> float:
        """Return MacKay's next penalty: the ratio of the noise's variance to that of some coefficients."""
        variance = self.counts @ self.unbias_sds(1, np.inf) ** 2 / self.counts.sum()
        with np.errstate(over="ignore", invalid="ignore"):
            return float(np.fmin(max(n_coefficients * variance / (squares + 1e-300), 1e-12), 1e3))


def regress(cpd: GaussianCPD, statistics: Statistics, penalties: Mapping[int, float] = {}) -> Regression:
    """Fit a CPD of this form, starting from any `penalties` of an earlier fit.

    Rows count equally, whatever their sds: weighting by precision is more efficient only if the line is truly straight.
    """
    state_counts = {axis: np.bincount(statistics.codes[:, axis], statistics.counts) for axis in cpd.shifts}
    state_counts = {axis: counts[counts > 0] for axis, counts in state_counts.items()}
    thin = [axis for axis, counts in state_counts.items() if counts.min() < MIN_CASES_PER_STATE]
    penalties = {axis: penalties.get(axis, 1.0) for axis in thin}
    for _ in range(_MAX_SHRINKAGE_STEPS):
        sizes = {axis: (n / (n + penalties.get(axis, 0))).sum() * (1 - 1 / len(n)) for axis, n in state_counts.items()}
        fit = _fit_with_pseudo_cases(cpd, statistics, penalties)._replace(n_shifts=sizes)
        updated = {axis: fit.update_penalty(sizes[axis], fit.cpd.shifts[axis] @ fit.cpd.shifts[axis]) for axis in thin}
        if all(math.isclose(updated[axis], penalties[axis], rel_tol=0.2) for axis in thin):
            break
        penalties = updated
    return fit


def regress_ridge(cpd: GaussianCPD, statistics: Statistics, penalties: Mapping[int, float] = {}) -> Regression:
    """Fit as `regress` does, but where there are few cases for each slope, shrink the slopes by empirical Bayes."""
    n_cases, n_slopes = statistics.counts.sum(), statistics.means.shape[1] - 1
    if n_cases >= MIN_CASES_PER_PARAMETER * n_slopes:
        return regress(cpd, statistics, penalties)
    covariance = _compute_parent_covariance(statistics)
    variances = covariance.diagonal()
    sds = np.sqrt(np.where(variances > 0, variances, 1))
    eigenvalues = n_cases * np.linalg.eigvalsh(covariance / np.outer(sds, sds)).clip(0)
    shares = np.bincount(cpd.find_rows(statistics.codes), statistics.counts, len(cpd.sds)) / n_cases
    ridge = penalties.get(_SLOPES, 1.0)
    for _ in range(_MAX_SHRINKAGE_STEPS):
        added = ridge * shares[:, None, None] * np.diag([*variances, 0])
        fit = regress(cpd, statistics._replace(scatters=statistics.scatters + added), penalties)
        squares, size = fit.cpd.coefficients[:, 1:] ** 2 @ variances, (eigenvalues / (eigenvalues + ridge)).sum()
        # The fit took the penalty for part of the noise.
        penalty = ridge * (shares @ squares if cpd.is_shared[-1] else squares) / n_cases
        noise = np.sqrt(np.maximum(fit.cpd.sds**2 - penalty, fit.cpd.sds**2 / n_cases))
        penalties = fit.penalties | {_SLOPES: ridge}
        fit = fit._replace(cpd=fit.cpd._replace(sds=noise), penalties=penalties, slope_share=size / n_slopes)
        ridge = fit.update_penalty(size, shares @ squares)
        if math.isclose(ridge, penalties[_SLOPES], rel_tol=0.2):
            break
    return fit


def _compute_parent_covariance(statistics: Statistics) -> np.ndarray:
    _, counts, means, scatters = statistics
    deviations = (means - counts @ means / counts.sum())[:, :-1]
    return ((deviations.T * counts) @ deviations + scatters.sum(axis=0)[:-1, :-1]) / counts.sum()


def _fit_with_pseudo_cases(cpd: GaussianCPD, statistics: Statistics, penalties: dict[int, float]) -> Regression:
    codes, counts, _, scatters = statistics
    row_counts = np.bincount(cpd.find_rows(codes), counts, len(cpd.sds))
    needed = MIN_CASES_PER_PARAMETER * (1 + np.count_nonzero(~cpd.is_shared[1:-1]))
    pseudo_counts = np.zeros(len(row_counts)) if cpd.is_shared[1:].all() else (needed - row_counts).clip(0)
    cpd = cpd._replace(sds=np.ones(len(row_counts)))
    if pseudo_counts.any():
        pooled = fit_cpd(
            cpd._replace(is_shared=np.append(cpd.is_shared[0], np.ones_like(cpd.is_shared[1:]))), statistics, penalties
        )
        covariance = _compute_parent_covariance(statistics)
        loadings = np.vstack([np.eye(len(covariance)), pooled.coefficients[0, 1:]])
        scatter = loadings @ covariance @ loadings.T
        scatter[-1, -1] += pooled.sds[0] ** 2
        statistics = statistics._replace(scatters=scatters + pseudo_counts[:, None, None] * scatter)
    fitted = fit_cpd(cpd, statistics, penalties)
    real, added = (row_counts.sum(), pseudo_counts.sum()) if cpd.is_shared[-1] else (row_counts, pseudo_counts)
    sds = fitted.sds * np.sqrt(real / np.maximum(real + added, 1e-300))
    shares, is_empty = row_counts / row_counts.sum(), row_counts == 0  # an empty row takes the average equation
    fitted.coefficients[is_empty], sds[is_empty] = shares @ fitted.coefficients, np.sqrt(shares @ sds**2)
    return Regression(fitted._replace(sds=sds), penalties, row_counts, pseudo_counts, {})


# Model selection


class Form(NamedTuple):
    """A CPD's interactions: the discrete parents in `by`, and which slopes and sds differ between their states.

    Parents and slopes are positions in the additive CPD. Every other discrete parent is a shift.
    """

    by: tuple[int, ...] = ()
    own_slopes: frozenset[int] = frozenset()
    has_own_sds: bool = False

    def make_cpd(self, sizes: tuple[int, ...], n_slopes: int, with_shifts: bool) -> GaussianCPD:
        """Return a CPD of this form, with the parents in `by` first."""
        others = [size for axis, size in enumerate(sizes) if axis not in self.by and with_shifts]
        by_sizes = [sizes[axis] for axis in self.by]
        n_rows, shifts = math.prod(by_sizes), {axis: np.zeros(size) for axis, size in enumerate(others, len(self.by))}
        is_shared = [not self.by, *(slope not in self.own_slopes for slope in range(n_slopes)), not self.has_own_sds]
        coefficients = np.zeros((n_rows, 1 + n_slopes))
        return GaussianCPD(
            (*by_sizes, *others), len(self.by), coefficients, np.ones(n_rows), shifts, np.array(is_shared)
        )


def choose_form(additive: GaussianCPD, codes: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Form:
    """Select forwards by BIC, from a CPD in which every discrete parent is a shift: first the means, and then the sds.

    The cases are complete, and `values` holds the numeric parents and then the node.
    """
    fit = regress(additive, summarise_cases(additive, codes, values, weights))
    values = np.column_stack([values[:, :-1], values[:, -1] - fit.cpd.sum_shifts(codes)])
    search = _FormSearch(fit, codes, values, weights)
    form, score = Form(), cache(search.score)
    while (best := max([form, *search.list_mean_extensions(form)], key=score)) != form and search.is_robust(form, best):
        form = best
    while (best := max([form, *search.list_sd_extensions(form)], key=score)) != form:
        form = best
    if len(additive.sizes) == 1 and not form.by and not fit.penalties:
        return Form((0,))  # the same model as a shift, and easier to read
    return form


class _FormSearch:
    """Forms, compared on values from which the additive shifts have been subtracted, so that each fit is small."""

    def __init__(self, additive: Regression, codes: np.ndarray, values: np.ndarray, weights: np.ndarray):
        self._sizes, self._n_shifts = additive.cpd.sizes, additive.n_shifts
        self._min_sd = _MIN_POOLED_SHARE * additive.cpd.sds[0]
        self._codes, self._values, self._weights = codes, values, weights
        self._n_slopes, self._n_cases = values.shape[1] - 1, weights.sum()
        self._statistics: dict[tuple[int, ...], Statistics] = {}

    def _summarise(self, by: tuple[int, ...]) -> Statistics:
        if by not in self._statistics:
            cpd = self._make_cpd(Form(by))
            self._statistics[by] = summarise_cases(cpd, self._codes[:, list(by)], self._values, self._weights)
        return self._statistics[by]

    def _list_parent_sets(self, by: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        """Yield `by` itself and with each other parent, if there are cases for every combination."""
        yield from [by] if by else []
        for axis in range(len(self._sizes)):
            extended = tuple(sorted({*by, axis}))
            n_rows = math.prod(self._sizes[member] for member in extended)
            fits = axis not in by and n_rows <= min(MAX_ROWS, self._n_cases / MIN_CASES_PER_STATE)
            if fits and (not by or len(self._summarise(extended).counts) == n_rows):
                yield extended

    def list_mean_extensions(self, form: Form) -> Iterator[Form]:
        for by in self._list_parent_sets(form.by):
            yield form._replace(by=by)
            if shared := [slope for slope in range(self._n_slopes) if slope not in form.own_slopes]:
                gains = self._estimate_slope_gains(form._replace(by=by))
                yield Form(by, form.own_slopes | {max(shared, key=gains.__getitem__)})
                yield Form(by, frozenset(range(self._n_slopes)))
        # Two parents may interact though neither alone is worth more than a shift.
        if not form.by and len(self._sizes) <= _MAX_PAIRED_PARENTS:
            yield from map(
                Form, sorted({pair for by in self._list_parent_sets(()) for pair in self._list_parent_sets(by)})
            )

    def list_sd_extensions(self, form: Form) -> Iterator[Form]:
        for by in [form.by] if form.own_slopes else self._list_parent_sets(form.by):
            yield Form(by, form.own_slopes, has_own_sds=True)

    def _make_cpd(self, form: Form) -> GaussianCPD:
        return form.make_cpd(self._sizes, self._n_slopes, with_shifts=False)

    def _fit(self, form: Form) -> Regression:
        return regress(self._make_cpd(form), self._summarise(form.by))

    def _estimate_slope_gains(self, form: Form) -> np.ndarray:
        """Return the fall in the sum of squares if each slope, alone, were fitted separately in each row."""
        scatters, contrasts = self._summarise(form.by).scatters, self._fit(form).cpd.contrasts
        variances = scatters.diagonal(axis1=1, axis2=2)
        return ((scatters @ contrasts[..., None])[..., 0] ** 2 / np.where(variances > 0, variances, np.inf)).sum(axis=0)

    def score(self, form: Form) -> float:
        """Return BIC, less a constant."""
        (codes, counts, means, scatters), fit = self._summarise(form.by), self._fit(form)
        residuals = fit.cpd.compute_residuals(codes, means)
        squares = np.bincount(fit.cpd.find_rows(codes), counts * residuals**2, len(fit.counts))
        squares += np.einsum("ri,rij,rj->r", fit.cpd.contrasts, scatters, fit.cpd.contrasts)
        sds = fit.cpd.sds.clip(self._min_sd)
        log_likelihood = -(fit.counts @ np.log(sds)) - (squares / sds**2).sum() / 2
        return log_likelihood - self._penalise(form)

    def _penalise(self, form: Form) -> float:
        """Return the penalty of the extended BIC, which also charges for being the best of many parents and slopes."""
        n_shifts = sum(size for axis, size in self._n_shifts.items() if axis not in form.by)
        n_parameters = self._make_cpd(form).count_parameters() + n_shifts
        n_choices = math.comb(len(self._sizes), len(form.by)) * math.comb(self._n_slopes, len(form.own_slopes))
        # As in AICc, a parameter costs more where few cases are left over.
        cost = math.log(max(self._n_cases, 2)) / 2 * self._n_cases / max(self._n_cases - n_parameters - 1, 1)
        return n_parameters * cost + math.log(n_choices) + _COST_PER_PARENT * len(form.by)

    def is_robust(self, old: Form, new: Form) -> bool:
        """Return whether a gain in the mean outweighs its penalty, given the noise of the cases that it affects.

        This is White's correction. Without it, a few large values in a skewed column pass for a change of slope.
        In a small sample any excess of noise counts twice, since those values pull the fit and so hide some of it.
        """
        before, after = self._compute_residuals(old), self._compute_residuals(new)
        changes = self._weights * (before - after) ** 2
        expected = changes.sum() * max(self._weights @ after**2 / self._n_cases, self._min_sd**2)
        if not expected:
            return False
        excess = max(changes @ after**2 / expected - 1, 0) * min(1, _SMALL_SAMPLE / self._n_cases)
        inflation = changes @ np.abs(before * after) / expected * (1 + excess)
        cost = self._penalise(new) - self._penalise(old)
        return self.score(new) - self.score(old) + cost > cost * inflation

    def _compute_residuals(self, form: Form) -> np.ndarray:
        return self._fit(form).cpd.compute_residuals(self._codes[:, list(form.by)], self._values)
