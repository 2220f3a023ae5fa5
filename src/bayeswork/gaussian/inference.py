"""Exact inference in a conditional linear Gaussian network, by variable elimination over its discrete variables.

A group is a connected set of Gaussian variables. Given the evidence, each group is one more factor over its discrete
parents: the density of its observed values. The posterior of a Gaussian variable is then a mixture, with a normal for
each combination of these parents.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeswork.core.codes import MISSING, CodedColumns, make_indicator
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, ModelError, TooLargeError
from bayeswork.core.labels import format_list
from bayeswork.gaussian.arc_reversal import MultivariateNormal
from bayeswork.gaussian.groups import Conditional, Group, Need, find_groups
from bayeswork.gaussian.model import Cases, GaussianModel, MixedEvidence
from bayeswork.inference.elimination import BATCH_AXIS, Factor, Plan, Scope
from bayeswork.inference.execution import execute_plan, load_leaves, ravel_codes
from bayeswork.network.batch import estimate_row_bytes, group_rows, to_likelihoods
from bayeswork.network.engine import DEFAULT_MEMORY_LIMIT, load_log_leaves, select_cpts
from bayeswork.network.sampling import sample_backwards, sample_forwards

# Higher limits answer more, and slowly.
MAX_COMBINATIONS = 100_000  # of a group's unobserved discrete parents; it is conditioned once for each
MAX_COMPONENTS = 10_000  # of a mixture that is listed, and integrated one by one
_MAX_CHUNK_BYTES = 64_000_000  # larger chunks repeat fewer reversals, and take more memory
# A value with no noise has a probability, which outweighs any density. This log density stands for it: a higher one
# would outweigh a more remote outlier too, but leave fewer digits for the rest.
_POINT_MASS = 1e5
_MIN_LOG_DENSITY = -1e14  # about 14 million sds out: a lower one has no digits left to tell states apart

OVERFLOW_MESSAGE = "The slopes make a mean or an sd too large for a float"


class Expansion(NamedTuple):
    """A group's cases, each repeated for every combination of the discrete parents that it leaves unobserved."""

    group: Group
    sources: np.ndarray  # the case of each row, in rising order
    codes: CodedColumns
    conditional: Conditional


class Posterior:
    """The posterior for some `rows` of the cases, which share an elimination plan. With no `plan`, none is discrete.

    The plan's factors are the CPTs of `variables`, and then one for each group; a slot is a position in that list.
    `is_remote` marks the rows with a value so far from every mean that the states cannot be compared.
    """

    def __init__(
        self,
        model: GaussianModel,
        cases: Cases,
        rows: np.ndarray | slice,
        groups: Sequence[Group],
        plan: Plan | None,
        variables: Sequence[int],
        needs: Need,
    ):
        self.model, self.rows, self.variables = model, rows, variables
        self.codes = {variable: column[..., rows] for variable, column in cases.codes.items()}
        self.values = cases.values if isinstance(rows, slice) else cases.values.take(rows, axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            self.expansions = [self._expand(group, needs) for group in groups]
        self._log_scale, self._point_masses = np.zeros(len(self.values)), dict[int, np.ndarray]()
        self.execution, self.is_remote = None, np.zeros(len(self.values), bool)
        if plan is None:
            self._log_scale += sum(expansion.conditional.log_densities for expansion in self.expansions)
            return
        log_leaves = {slot: self._build_log_factor(plan, slot) for slot in range(len(variables), len(plan.tables))}
        tables = [*plan.tables[: len(variables)], *map(np.exp, log_leaves.values())]
        likelihoods = {
            variable: to_likelihoods(self.codes[variable], plan.sizes[variable]) for variable in plan.weighted
        }
        self.observed = {variable: self.codes[variable] for variable in plan.observed}
        leaves = load_leaves(plan, self.observed, likelihoods, len(self.values), tables)
        log_leaves |= load_log_leaves(model.discrete, plan, self.observed, len(self.values), tables)
        self.execution = execute_plan(plan, leaves, DEFAULT_MEMORY_LIMIT, log_leaves)

    def _expand(self, group: Group, needs: Need) -> Expansion:
        sources, codes = np.arange(len(self.values)), dict[int, np.ndarray]()
        for parent in group.parents:
            column = _get_hard_codes(self.codes, parent, len(self.values))[sources]
            if (is_missing := column == MISSING).any():
                n_copies = np.where(is_missing, self.model.graph.sizes[parent], 1)
                copies = np.repeat(np.arange(len(sources)), n_copies)
                copy_numbers = np.arange(len(copies)) - (np.cumsum(n_copies) - n_copies)[copies]
                sources, column = sources[copies], np.maximum(column[copies], copy_numbers)
                codes = {other: values[copies] for other, values in codes.items()}
            codes[parent] = column
        is_mixture = len(sources) > len(self.values)
        values = self.values if len(group.members) == self.values.shape[1] else self.values.take(group.members, axis=1)
        values = values.take(sources, axis=0) if is_mixture else values
        conditional = group.condition(values, codes, needs | Need.DENSITIES if is_mixture else needs)
        if np.isnan(conditional.log_densities).any() or (Need.MOMENTS in needs and not _are_finite(conditional)):
            raise ModelError(OVERFLOW_MESSAGE)
        return Expansion(group, sources, codes, conditional)

    def _locate(self, plan: Plan, slot: int) -> tuple[Expansion, tuple[np.ndarray, np.ndarray]]:
        """Return the expansion of a group's slot, and the index of each of its rows in the flattened factor."""
        expansion = self.expansions[slot - len(self.variables)]
        return expansion, (ravel_codes(plan.scopes[slot][:-1], plan.sizes, expansion.codes), expansion.sources)

    def _build_log_factor(self, plan: Plan, slot: int) -> np.ndarray:
        """Return the logarithm of a group's factor, scaled so that its largest entry in each row is 1."""
        (expansion, cells), scope = self._locate(plan, slot), plan.scopes[slot][:-1]
        logs, n_exact = expansion.conditional.log_densities, expansion.conditional.n_exact
        if n_exact.any():
            n_extra = n_exact - np.minimum.reduceat(n_exact, _find_starts(expansion.sources))[expansion.sources]
            self._point_masses[slot] = _POINT_MASS * n_extra
            logs = logs + self._point_masses[slot]
        table = np.full((plan.size(scope), len(self.values)), -np.inf)
        table[cells] = logs
        largest = table.max(axis=0)
        largest[largest == -np.inf] = 0
        self._log_scale += largest
        if (is_remote := largest < _MIN_LOG_DENSITY).any():
            self.is_remote |= is_remote & (np.bincount(expansion.sources) > 1)
        table -= largest
        return table.reshape(*(plan.sizes[variable] for variable in scope), -1)

    def find_impossible(self) -> np.ndarray:
        return (self._log_scale if self.execution is None else self.execution.log_total) == -np.inf

    def compute_log_likelihoods(self) -> np.ndarray:
        """Return the log density of each row's observed values."""
        logs = self._log_scale + (0 if self.execution is None else self.execution.log_total)
        if self._point_masses:
            with np.errstate(invalid="ignore"):  # an impossible row has no weights
                weights = self.compute_weights()
            for slot, added in self._point_masses.items():
                group = slot - len(self.variables)
                logs -= np.bincount(self.expansions[group].sources, np.nan_to_num(weights[group]) * added)
        return logs

    def compute_weights(self) -> list[np.ndarray]:
        """Return the posterior probability of each row of each expansion, given its case."""
        weights = [np.ones(len(expansion.sources)) for expansion in self.expansions]
        first = len(self.variables)
        slots = [slot for slot, shares in enumerate(weights, first) if len(shares) > len(self.values)]
        if slots and (execution := self.execution):
            beliefs = execution.beliefs([(slot, execution.plan.scopes[slot]) for slot in slots])
            for slot, belief in zip(slots, beliefs, strict=True):
                table = belief.reshape(-1, len(self.values))
                # Normalised again, since the logarithms of remote densities leave few digits.
                weights[slot - first] = (table / table.sum(axis=0))[self._locate(execution.plan, slot)[1]]
        return weights

    def draw_states(self, rows: np.ndarray, rng: np.random.Generator) -> CodedColumns:
        """Draw all the discrete variables from the posterior of each of these rows."""
        model, codes = self.model, {}
        if self.execution:
            codes = {variable: column[rows] for variable, column in self.observed.items()} | {BATCH_AXIS: rows}
            codes = sample_backwards(self.execution, (*model.graph.sizes, len(self.values)), codes, len(rows), rng)
        order = [variable for variable in model.graph.order if variable not in model.cpds]
        return sample_forwards(model.discrete, order, codes, len(rows), rng)


def _get_hard_codes(codes: CodedColumns, variable: int, n_rows: int) -> np.ndarray:
    return codes[variable] if variable in codes and codes[variable].ndim == 1 else np.full(n_rows, MISSING)


def _find_starts(sources: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(sources, prepend=-1))


def _are_finite(conditional: Conditional) -> bool:
    return bool(np.isfinite(conditional.means).all() and np.isfinite(conditional.sds).all())


def infer(
    model: GaussianModel,
    cases: Cases,
    targets: Iterable[int] = (),
    *,
    needs: Need = Need.NOTHING,
    keep: Scope = (),
    maximised: Scope = (),
) -> Iterator[Posterior]:
    """Yield the posteriors of the rows, a chunk at a time, over the ancestors of the evidence and the `targets`.

    An impossible row is refused unless densities are needed. An execution's result is over the variables to `keep`.
    """
    _check_overflow(model)
    n_rows, targets = len(cases.values), [*targets, *keep, *maximised]
    observed = np.flatnonzero(np.ones(n_rows, np.float32) @ ~np.isnan(cases.values)).tolist()  # quicker than `any`
    groups = find_groups(model, [*observed, *(variable for variable in targets if variable in model.cpds)])
    parents = [parent for group in groups for parent in group.parents]
    variables = sorted(model.graph.ancestors([*cases.codes, *parents, *(v for v in targets if v not in model.cpds)]))
    chunks: Iterable[tuple[np.ndarray | slice, Plan | None]] = [(slice(None), None)] if n_rows else []
    if variables:
        make_plan = partial(_make_plan, model, groups, variables, keep, maximised)
        chunks = _split_rows(model, cases, groups, make_plan)
    for rows, plan in chunks:
        posterior = Posterior(model, cases, rows, groups, plan, variables, needs)
        if Need.DENSITIES not in needs and (is_impossible := posterior.find_impossible()).any():
            raise _make_impossible_error(model, cases, np.arange(n_rows)[rows][is_impossible.argmax()])
        if Need.DENSITIES not in needs and posterior.is_remote.any():
            place = _name_row(cases, np.arange(n_rows)[rows][posterior.is_remote.argmax()])
            raise BayesworkError(f"{place}A value is millions of sds from its mean, too far to compute a posterior")
        yield posterior


def _make_plan(
    model: GaussianModel,
    groups: Sequence[Group],
    variables: Sequence[int],
    keep: Scope,
    maximised: Scope,
    observed: frozenset[int],
    weighted: list[int],
    n_rows: int,
) -> Plan:
    factors = select_cpts(model.discrete, variables)
    for group in groups:
        scope = [parent for parent in group.parents if parent not in observed]
        check_combinations(model, scope, group.members, MAX_COMBINATIONS)
        factors.append(Factor((*scope, BATCH_AXIS), np.empty(0)))  # each chunk has its own table
    maximised = tuple(variable for variable in maximised if variable not in observed)
    return Plan(factors, model.discrete.sizes, keep, observed, weighted, rows=n_rows, maximised=maximised)


def check_combinations(model: GaussianModel, parents: Sequence[int], children: Iterable[int], limit: int) -> None:
    if (n_combinations := model.graph.size(parents)) > limit:
        raise TooLargeError(
            f"The answer mixes a normal distribution of {model.graph.format_names(children)} for each of the "
            f"{n_combinations:,} combinations of {model.graph.format_names(parents)}, and the limit is {limit:,}. "
            "Observe more of these, or leave some out of the network"
        )


def _split_rows(
    model: GaussianModel, cases: Cases, groups: Sequence[Group], make_plan: "partial[Plan]"
) -> Iterator[tuple[np.ndarray, Plan]]:
    """Yield chunks of rows that share a plan and fit in memory."""
    n_rows = len(cases.values)
    for rows, plan in group_rows(make_plan, cases.codes, n_rows, DEFAULT_MEMORY_LIMIT):
        row_bytes = np.full(len(rows), 3.0 * estimate_row_bytes(plan) + plan.product_memory)
        for group in groups:
            n_copies = np.ones(len(rows))
            for parent in set(group.parents) - plan.observed:
                n_copies[_get_hard_codes(cases.codes, parent, n_rows)[rows] == MISSING] *= model.graph.sizes[parent]
            row_bytes += n_copies * 8 * (3 * len(group.members) + len(group.parents))
        chunks = np.cumsum(row_bytes) // _MAX_CHUNK_BYTES
        for chunk in np.split(rows, np.flatnonzero(np.diff(chunks)) + 1):
            yield chunk, plan


def _check_overflow(model: GaussianModel) -> None:
    """Refuse a network whose prior overflows, for the first state of each discrete variable."""
    if "is_finite" not in model.cache:
        for group in find_groups(model, model.cpds):
            codes = dict.fromkeys(group.parents, np.zeros(1, int))
            with np.errstate(over="ignore", invalid="ignore"):
                prior = group.condition(np.full((1, len(group.members)), np.nan), codes, Need.MOMENTS)
            if not _are_finite(prior):
                raise ModelError(OVERFLOW_MESSAGE)
        model.cache["is_finite"] = True


def _make_impossible_error(model: GaussianModel, cases: Cases, row: int) -> ImpossibleEvidenceError:
    names, values = model.graph.names, cases.values[row]
    phrases = [
        f"{names[v]}={model.graph.nodes[v].states[codes[row]]}" if codes.ndim == 1 else f"soft evidence on {names[v]}"
        for v, codes in cases.codes.items()
        if codes.ndim > 1 or codes[row] != MISSING
    ]
    problem = "has probability 0" if phrases else "contradicts a variable that is forced or has an sd of 0"
    phrases += [f"{names[variable]}={values[variable]:.15g}" for variable in np.flatnonzero(~np.isnan(values))]
    return ImpossibleEvidenceError(f"{_name_row(cases, row)}The evidence {problem}: {format_list(phrases)}")


def _name_row(cases: Cases, row: int) -> str:
    return "" if cases.labels is None else f"Row {cases.labels[row]}: "


# Answers for each row


def compute_moments(model: GaussianModel, cases: Cases, targets: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior means and sds of numeric targets, each with shape (rows, targets)."""
    means, sds = np.empty((2, len(cases.values), len(targets)))
    cases, noises = _marginalise_shifts(model, cases, targets)
    for posterior in infer(model, cases, targets, needs=Need.MOMENTS):
        rows = posterior.rows if isinstance(posterior.rows, slice) else posterior.rows[:, None]
        for expansion, weights in zip(posterior.expansions, posterior.compute_weights(), strict=True):
            columns = expansion.group.columns
            if wanted := [position for position, variable in enumerate(targets) if variable in columns]:
                cells = rows, wanted
                means[cells], sds[cells] = _mix(expansion, weights, [columns[targets[p]] for p in wanted])
    for position, rows, mean, sd in noises:
        means[rows, position] += mean
        sds[rows, position] = np.hypot(sds[rows, position], sd)
    return means, sds


def _mix(expansion: Expansion, weights: np.ndarray, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and sd of each case's mixture, without forming squares that could overflow."""
    means, sds = expansion.conditional.means[:, columns], expansion.conditional.sds[:, columns]
    sources = expansion.sources
    if len(sources) == sources[-1] + 1:
        return means, sds
    # Average the deviations from the likeliest component's mean, so that equal means give that mean exactly.
    starts = _find_starts(sources)
    likeliest = np.flatnonzero(weights == np.maximum.reduceat(weights, starts)[sources])
    centres = means[likeliest[_find_starts(sources[likeliest])]]
    centres += np.add.reduceat(weights[:, None] * (means - centres[sources]), starts)
    spreads = np.sqrt(weights)[:, None] * np.hypot(sds, means - centres[sources])
    return centres, np.hypot.reduceat(spreads, starts)


def _marginalise_shifts(
    model: GaussianModel, cases: Cases, targets: Sequence[int]
) -> tuple[Cases, list[tuple[int, np.ndarray, float, float]]]:
    """Fill in each discrete root that only shifts an unobserved target with no children.

    To that target it is independent noise, so its states need not be enumerated. Return the cases and, for each such
    root, the target's position, the rows where the root was missing, and the mean and sd to add there.
    """
    graph, codes, noises = model.graph, dict(cases.codes), []
    for position, target in enumerate(targets):
        cpd = model.cpds[target]
        if not cpd.shifts or graph.children[target] or not np.isnan(cases.values[:, target]).all():
            continue
        for axis, shifts in cpd.shifts.items():
            root = model.discrete_parents[target][axis]
            is_soft = root in codes and codes[root].ndim > 1
            # A `by` parent chooses the whole equation, so it is more than a shift.
            if axis < cpd.n_by or is_soft or graph.parents[root] or len(graph.children[root]) > 1:
                continue
            prior, column = model.discrete.cpts[root], _get_hard_codes(codes, root, len(cases.values))
            codes[root] = np.where(column == MISSING, prior.argmax(), column)
            offsets = shifts - shifts[prior.argmax()]
            mean = float(prior @ offsets)
            noises.append(
                (position, column == MISSING, mean, np.hypot.reduce(np.sqrt(prior) * (offsets - mean), initial=0))
            )
    return cases._replace(codes=codes), noises


def compute_posteriors(model: GaussianModel, cases: Cases, targets: Scope) -> np.ndarray:
    """Return the joint posterior of discrete targets that have no hard evidence, with shape (*states, rows)."""
    result = np.empty((*(model.graph.sizes[variable] for variable in targets), len(cases.values)))
    for posterior in infer(model, cases, keep=targets):
        assert posterior.execution is not None
        table = posterior.execution.posterior()
        result[..., posterior.rows] = table / table.sum(axis=tuple(range(len(targets))))
    return result


def compute_log_likelihoods(model: GaussianModel, cases: Cases) -> np.ndarray:
    """Return the log density of each row's observed values, which is -inf if they are impossible."""
    result = np.empty(len(cases.values))
    for posterior in infer(model, cases, needs=Need.DENSITIES):
        result[posterior.rows] = posterior.compute_log_likelihoods()
    return result


def impute_codes(model: GaussianModel, cases: Cases) -> CodedColumns:
    """Return the incomplete discrete columns, filled with each row's MAP states."""
    filled = {variable: codes.copy() for variable, codes in cases.codes.items() if (codes == MISSING).any()}
    for posterior in infer(model, cases, maximised=tuple(filled)) if filled else ():
        assert posterior.execution is not None
        for variable, codes in posterior.execution.trace_back().items():
            filled[variable][posterior.rows] = codes
    return filled


def draw_missing(model: GaussianModel, cases: Cases, rng: np.random.Generator, n_copies: int = 1) -> Cases:
    """Return `n_copies` of each row, with every variable that it leaves unobserved drawn from its posterior."""
    values = cases.values.repeat(n_copies, axis=0)
    codes = {v: np.empty(len(values), np.intp) for v in range(len(model.nodes)) if v not in model.cpds}
    for posterior in infer(model, cases):
        rows = (np.arange(len(cases.values))[posterior.rows, None] * n_copies + np.arange(n_copies)).ravel()
        drawn = posterior.draw_states(np.arange(len(posterior.values)).repeat(n_copies), rng)
        for variable, column in codes.items():
            column[rows] = drawn[variable]
    for group in find_groups(model, model.cpds):
        values[:, group.members] = group.draw(values[:, group.members], codes, rng)
    return Cases(codes, values)


# Answers for one query


class Component(NamedTuple):
    """One term of a mixture: its probability, the states that it fixes, and a normal over all the variables.

    In the normal, an observed number has an sd of 0, and so has a variable that it leaves out, whose mean is NaN.
    """

    weight: float
    codes: dict[int, int]
    normal: MultivariateNormal


def compute_joint(model: GaussianModel, evidence: MixedEvidence, targets: Scope) -> np.ndarray:
    """Return the joint posterior of discrete targets, with an axis for each."""
    evidence = evidence._replace(discrete=evidence.discrete.soften(model.graph, targets))
    return compute_posteriors(model, evidence.to_cases(len(model.nodes)), targets)[..., 0]


def compute_marginals(model: GaussianModel, evidence: MixedEvidence) -> dict[int, np.ndarray]:
    """Return the posterior of each discrete variable."""
    variables = [variable for variable in range(len(model.nodes)) if variable not in model.cpds]
    marginals = {v: make_indicator(model.graph.sizes[v], code) for v, code in evidence.discrete.hard.items()}
    [posterior] = infer(model, evidence.to_cases(len(model.nodes)), variables)
    if execution := posterior.execution:
        slots = [slot for slot, variable in enumerate(variables) if variable not in marginals]
        for slot, belief in zip(slots, execution.beliefs([(slot, (variables[slot],)) for slot in slots]), strict=True):
            marginals[variables[slot]] = belief / belief.sum()
    return marginals


def list_components(model: GaussianModel, evidence: MixedEvidence, targets: Iterable[int]) -> list[Component]:
    """Return the joint posterior of the targets as a mixture, in which each component fixes the discrete targets."""
    targets, hard, cases = list(targets), evidence.discrete.hard, evidence.to_cases(len(model.nodes))
    numeric = {variable for variable in targets if variable in model.cpds}
    groups = find_groups(model, [*numeric, *evidence.numbers])
    groups = [group for group in groups if not numeric.isdisjoint(group.members)]
    discrete = {*targets, *(parent for group in groups for parent in group.parents)} - numeric
    free = tuple(sorted(discrete - hard.keys()))
    check_combinations(model, free, numeric or free, MAX_COMPONENTS)
    [posterior] = infer(model, cases, keep=free)
    joint = posterior.execution.posterior()[..., 0] if posterior.execution and free else np.ones(())
    configurations, weights = np.argwhere(joint > 0), joint[joint > 0] / joint.sum()
    codes = {v: np.full(len(weights), code) for v, code in hard.items()} | dict(
        zip(free, configurations.T, strict=True)
    )

    means = cases.values.repeat(len(weights), axis=0)
    hidden = [variable for group in groups for variable in group.members if variable not in evidence.numbers]
    roots, start = np.zeros((*means.shape, len(hidden))), 0
    for group in groups:
        members, n_hidden = np.array(group.members), len(set(group.members) - evidence.numbers.keys())
        for batch, equations in group.reverse(means[:, members], codes):
            cells = batch.rows[..., None], members[batch.hidden][:, None]
            means[cells], root = equations.solve_posterior()
            roots[*cells, start : start + n_hidden] = root[:, None]
        start += n_hidden
    return [
        Component(
            weight, {v: int(column[row]) for v, column in codes.items()}, MultivariateNormal(means[row], roots[row])
        )
        for row, weight in enumerate(weights.tolist())
    ]
