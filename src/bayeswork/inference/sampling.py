"""Importance sampling and Gibbs sampling, vectorised over samples.

Likelihood weighting may never draw a rare cause of the evidence, and then its weights look even while its answer is
wrong. The proposal here is therefore a defensive mixture: the CPTs, flatter versions of them, versions tilted towards
the evidence and, optionally, an approximate posterior from mini-bucket elimination.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bayeswork.core.codes import CodedColumns, choose_code_dtype, make_indicator
from bayeswork.core.errors import BayesworkError
from bayeswork.inference.elimination import Factor, Scope
from bayeswork.inference.execution import index_observed, ravel_codes
from bayeswork.inference.semirings import align_axes, logarithm, normalise_rows, to_relative_weights

Seed: TypeAlias = int | np.random.Generator | None

# A mini-bucket may have this many entries, or this multiple of its variable's largest factor. Larger ones
# approximate the posterior better, and cost time and memory.
_MAX_BUCKET_ENTRIES, _MAX_BUCKET_GROWTH = 4096, 4
_MAX_AXES = 32  # within NumPy's limit, which only variables with a single state could reach
_MAX_CHUNK_ENTRIES = 2**20  # of conditionals computed at once: more saves calls, and costs memory
# The shares of the CPTs, the flattened CPTs, the uniform ones, and the two tilted sets. A component's samples are
# wasted where it does not help.
_MIXTURE_SHARES = np.array([0.3, 0.1, 0.1, 0.4, 0.1])
_MINI_BUCKET_SHARE = 0.3  # of all samples, where mini-buckets are used
_JUMP_CANDIDATES = 20  # for each Gibbs chain and sweep: more mix faster, and make a sweep slower


def make_rng(seed: Seed) -> np.random.Generator:
    """Return a random generator that is independent of NumPy's global state."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise BayesworkError(f"A seed is a whole number from 0 up, or a NumPy Generator, not {seed!r}") from None


def draw_categorical(weights: np.ndarray, rows: Any, n_samples: int, rng: np.random.Generator) -> np.ndarray:
    """Draw each sample's code in proportion to its row of `weights`. `rows` indexes the flattened leading axes."""
    size = weights.shape[-1]
    cumulative = weights.reshape(-1, size).cumsum(axis=1)
    with np.errstate(invalid="ignore"):  # a row of zeros is never drawn from
        cumulative /= cumulative[:, -1:]
    uniform = rng.random(n_samples)
    start = rows * size
    codes = np.zeros(n_samples, choose_code_dtype(size))
    # Invert the cumulative distribution by a binary search of all the rows at once.
    while size > 1:
        half = size // 2
        beyond = cumulative.ravel()[half - 1 :].take(start) <= uniform
        step = beyond * codes.dtype.type(half)
        codes += step
        size -= half
        if size > 1:
            start = start + step
    return codes


class Posterior:
    """The distribution to sample: a product of CPTs, under `hard` evidence (codes) and `soft` evidence (likelihoods).

    `cpts` has the targets, the evidence and their ancestors, in topological order. The child is last in each scope.
    """

    def __init__(
        self, cpts: Mapping[int, Factor], sizes: Sequence[int], hard: Mapping[int, int], soft: Mapping[int, np.ndarray]
    ):
        self.cpts, self.sizes, self.hard, self.soft = cpts, sizes, hard, soft
        self.unobserved = [variable for variable in cpts if variable not in hard]
        self._evidence_factors = self.reduce_factors(hard)

    def reduce_factors(self, variables: Iterable[int]) -> dict[Scope, np.ndarray]:
        """Return the soft evidence and these variables' CPTs, reduced by the hard evidence, as log factors by scope."""
        factors = [Factor((variable,), likelihoods) for variable, likelihoods in self.soft.items()]
        factors += [self.cpts[variable] for variable in variables]
        logs: dict[Scope, np.ndarray] = {}
        for family, table in factors:
            scope = tuple(member for member in family if member not in self.hard)
            logs[scope] = logs.get(scope, 0) + logarithm(table[index_observed(family, self.hard)])
        return logs

    def log_likelihoods(self, codes: CodedColumns) -> np.ndarray:
        """Return each sample's log weight under likelihood weighting: Σ log P(e | parents of e) over the evidence."""
        total = np.zeros(len(next(iter(codes.values()))))
        for scope, logs in self._evidence_factors.items():
            total += logs.take(ravel_codes(scope, self.sizes, codes))
        return total


class _Conditional(NamedTuple):
    """A variable's conditional distribution for a chunk of samples, each of which uses one of the table's `rows`."""

    variable: int
    samples: slice
    table: np.ndarray
    rows: np.ndarray


class MiniBuckets:
    """An approximation to a product of log factors by mini-bucket elimination (Dechter and Rish), for sampling.

    It is positive wherever the product is, and exact where no bucket has to be split. It finds explanations that
    compete, or that need many rare causes together, which tilting one CPT at a time cannot.
    """

    def __init__(self, log_factors: dict[Scope, np.ndarray], sizes: Sequence[int]):
        self._sizes = sizes
        self._mini_buckets: dict[int, list[Factor]] = {}  # in elimination order; the variable's axis is last
        self._unsplit: dict[int, np.ndarray] = {}  # the conditional of each variable that has one mini-bucket
        self._factors_with: dict[int, dict[int, Factor]] = {}  # each variable's remaining factors, by id
        self._ids = count()
        for scope, logs in log_factors.items():
            self._add_factor(Factor(scope, logs))
        self._max_entries = {
            variable: max(_MAX_BUCKET_ENTRIES, _MAX_BUCKET_GROWTH * max(logs.size for _, logs in factors.values()))
            for variable, factors in self._factors_with.items()
        }
        queue = sorted((self._bucket_size(variable), variable) for variable in self._factors_with)
        while queue:  # in min-weight order, rescoring lazily
            queued_size, variable = heapq.heappop(queue)
            if (size := self._bucket_size(variable)) > queued_size:
                heapq.heappush(queue, (size, variable))
            else:
                self._eliminate(variable)

    def draw(self, n_samples: int, rng: np.random.Generator) -> CodedColumns:
        codes = {v: np.empty(n_samples, choose_code_dtype(self._sizes[v])) for v in self._mini_buckets}
        for variable, samples, table, rows in self._iter_conditionals(codes, n_samples):
            codes[variable][samples] = draw_categorical(table, rows, samples.stop - samples.start, rng)
        return codes

    def log_probabilities(self, codes: CodedColumns, n_samples: int) -> np.ndarray:
        total = np.zeros(n_samples)
        with np.errstate(divide="ignore"):
            for variable, samples, table, rows in self._iter_conditionals(codes, n_samples):
                total[samples] += np.log(table.take(rows * self._sizes[variable] + codes[variable][samples]))
        return total

    def _add_factor(self, factor: Factor) -> None:
        factor_id = next(self._ids)
        for variable in factor.scope:
            self._factors_with.setdefault(variable, {})[factor_id] = factor

    def _size(self, variables: set[int]) -> int:
        return math.prod(self._sizes[variable] for variable in variables)

    def _bucket_size(self, variable: int) -> int:
        return self._size({member for scope, _ in self._factors_with[variable].values() for member in scope})

    def _eliminate(self, variable: int) -> None:
        factors = dict(self._factors_with[variable])
        for factor_id, (scope, _) in factors.items():
            for member in scope:
                del self._factors_with[member][factor_id]
        self._mini_buckets[variable] = parts = self._partition_bucket(factors.values(), variable)
        if len(parts) == 1:
            self._unsplit[variable] = normalise_rows(to_relative_weights(parts[0].table))
        # Sum the variable out of each mini-bucket separately, weighted by its marginals in the others.
        marginals = [np.logaddexp.reduce(logs.reshape(-1, self._sizes[variable])) for _, logs in parts]
        for position, (scope, logs) in enumerate(parts):
            others = sum(marginals[:position] + marginals[position + 1 :])
            self._add_factor(Factor(scope[:-1], np.logaddexp.reduce(logs + others, axis=-1)))

    def _partition_bucket(self, factors: Iterable[Factor], variable: int) -> list[Factor]:
        """Pack the factors into mini-buckets by first-fit decreasing, and return the product of each."""
        parts: list[Factor] = []
        for factor in sorted(factors, key=lambda factor: -factor.table.size):
            for position, part in enumerate(parts):
                scope = {*part.scope, *factor.scope}
                if self._size(scope) <= max(self._max_entries[variable], part.table.size) and len(scope) <= _MAX_AXES:
                    parts[position] = _multiply_log_factors([part, factor], variable)
                    break
            else:
                parts.append(_multiply_log_factors([factor], variable))
        return parts

    def _iter_conditionals(self, codes: CodedColumns, n_samples: int) -> Iterator[_Conditional]:
        """Yield each variable's distribution given the codes of those yielded earlier, in reverse elimination order."""
        for variable, parts in reversed(self._mini_buckets.items()):
            if variable in self._unsplit:
                rows = ravel_codes(parts[0].scope[:-1], self._sizes, codes)
                yield _Conditional(variable, slice(0, n_samples), self._unsplit[variable], rows)
                continue
            size = self._sizes[variable]
            chunk_size = math.ceil(_MAX_CHUNK_ENTRIES / size)
            for start in range(0, n_samples, chunk_size):
                samples = slice(start, min(start + chunk_size, n_samples))
                scores = np.zeros((samples.stop - start, size), order="F")  # short rows sum faster in this order
                for scope, logs in parts:
                    rows = ravel_codes(scope[:-1], self._sizes, {v: codes[v][samples] for v in scope[:-1]})
                    scores += logs.reshape(-1, size).take(rows, axis=0)
                table = normalise_rows(to_relative_weights(scores))
                yield _Conditional(variable, samples, table, np.arange(len(table)))


def _multiply_log_factors(factors: list[Factor], last: int) -> Factor:
    """Return the product of log factors, with the axis of the variable `last` at the end."""
    members = (*sorted({member for scope, _ in factors for member in scope} - {last}), last)
    total = np.zeros(())
    for scope, logs in factors:
        total = total + align_axes(logs, scope, members)
    return Factor(members, np.ascontiguousarray(total))


class Proposal:
    """A proposal distribution for importance sampling: a mixture, each component of which is a set of CPTs.

    `tables` has shape (components, *parents, states) for each unobserved variable, and component 0 is its CPT in the
    network. If there are `mini_buckets`, they are one more component.
    """

    def __init__(
        self,
        posterior: Posterior,
        shares: np.ndarray,
        tables: dict[int, np.ndarray],
        mini_buckets: MiniBuckets | None = None,
    ):
        self._posterior, self._shares, self._tables, self._mini_buckets = posterior, shares, tables, mini_buckets
        self._logs = {variable: logarithm(table).reshape(len(shares), -1) for variable, table in tables.items()}

    @classmethod
    def from_cpts(cls, posterior: Posterior) -> "Proposal":
        """Return the proposal of likelihood weighting, which samples from the network's CPTs."""
        return cls(posterior, np.ones(1), {v: posterior.cpts[v].table[None] for v in posterior.unobserved})

    @classmethod
    def defensive(cls, posterior: Posterior, *, use_mini_buckets: bool) -> "Proposal":
        """Return the defensive mixture, which also reaches rare explanations of the evidence."""
        uniform_beliefs = {variable: normalise_rows(np.ones(posterior.sizes[variable])) for variable in posterior.cpts}
        tilts = [_propagate_lambda(posterior, beliefs) for beliefs in (_propagate_pi(posterior), uniform_beliefs)]
        flattening = 2 / (len(posterior.unobserved) + 2)  # about two variables in a sample are drawn uniformly
        tables = {}
        for variable in posterior.unobserved:
            cpt = posterior.cpts[variable].table
            uniform = normalise_rows((cpt > 0).astype(float))
            tilted = [normalise_rows(to_relative_weights(logarithm(cpt) + tilt[variable])) for tilt in tilts]
            tables[variable] = np.stack([cpt, (1 - flattening) * cpt + flattening * uniform, uniform, *tilted])
        buckets = MiniBuckets(posterior.reduce_factors(posterior.cpts), posterior.sizes) if use_mini_buckets else None
        return cls(posterior, _MIXTURE_SHARES, tables, buckets)

    def draw(self, n_samples: int, rng: np.random.Generator) -> CodedColumns:
        sizes, hard = self._posterior.sizes, self._posterior.hard
        components = draw_categorical(self._shares, 0, n_samples, rng).astype(np.intp)
        codes: CodedColumns = {}
        for variable, (family, cpt) in self._posterior.cpts.items():
            if variable in hard:
                codes[variable] = np.full(n_samples, hard[variable], choose_code_dtype(sizes[variable]))
            else:
                rows = components * (cpt.size // sizes[variable]) + ravel_codes(family[:-1], sizes, codes)
                codes[variable] = draw_categorical(self._tables[variable], rows, n_samples, rng)
        if self._mini_buckets:
            replaced = np.flatnonzero(rng.random(n_samples) < _MINI_BUCKET_SHARE)
            for variable, column in self._mini_buckets.draw(len(replaced), rng).items():
                codes[variable][replaced] = column
        return codes

    def log_weights(self, codes: CodedColumns) -> np.ndarray:
        """Return each sample's log importance weight, log P(x, e) - log Q(x), where Q is the whole mixture."""
        posterior = self._posterior
        by_component = np.zeros((len(self._shares), len(next(iter(codes.values())))))
        for variable, logs in self._logs.items():
            by_component += logs.take(ravel_codes(posterior.cpts[variable].scope, posterior.sizes, codes), axis=1)
        # A log-sum-exp over the components, which is faster than np.logaddexp.reduce.
        log_q = by_component.max(axis=0) + logarithm(to_relative_weights(by_component.T) @ self._shares)
        if self._mini_buckets:
            log_buckets = self._mini_buckets.log_probabilities(codes, len(log_q))
            log_q = np.logaddexp(np.log(1 - _MINI_BUCKET_SHARE) + log_q, np.log(_MINI_BUCKET_SHARE) + log_buckets)
        return by_component[0] - log_q + posterior.log_likelihoods(codes)


def _propagate_pi(posterior: Posterior) -> dict[int, np.ndarray]:
    """Approximate Pearl's π: each variable's distribution given the evidence above it, with independent parents."""
    pis: dict[int, np.ndarray] = {}
    for variable, (family, cpt) in posterior.cpts.items():
        if variable in posterior.hard:
            pis[variable] = make_indicator(posterior.sizes[variable], posterior.hard[variable])
        else:
            pis[variable] = normalise_rows(_average_leading_axes(cpt, [pis[parent] for parent in family[:-1]]))
    return pis


def _propagate_lambda(posterior: Posterior, beliefs: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """Approximate Pearl's λ: the log likelihood of the evidence below each variable, with co-parents at `beliefs`."""
    log_lambdas = {variable: np.zeros(posterior.sizes[variable]) for variable in posterior.cpts}
    log_lambdas |= {variable: logarithm(likelihoods) for variable, likelihoods in posterior.soft.items()}
    observed = {variable: make_indicator(posterior.sizes[variable], code) for variable, code in posterior.hard.items()}
    for variable, ((*parents, _), cpt) in reversed(list(posterior.cpts.items())):
        by_parents = cpt @ observed.get(variable, to_relative_weights(log_lambdas[variable]))
        for axis, parent in enumerate(parents):
            others = [observed.get(other, beliefs[other]) for other in parents if other != parent]
            message = _average_leading_axes(np.moveaxis(by_parents, axis, -1), others)
            log_lambdas[parent] = log_lambdas[parent] + logarithm(message)
    return log_lambdas


def _average_leading_axes(table: np.ndarray, distributions: Sequence[np.ndarray]) -> np.ndarray:
    for distribution in distributions:
        table = np.tensordot(distribution, table, 1)
    return table


def run_gibbs(
    start: CodedColumns, posterior: Posterior, jumps: Proposal | None, rng: np.random.Generator
) -> Iterator[tuple[CodedColumns, CodedColumns]]:
    """Yield the state of every chain before and after each Gibbs sweep, endlessly.

    Zeros and near-zeros in the CPTs trap a chain that changes one variable at a time. With a proposal for `jumps`, each
    sweep follows a jump by iterated sampling importance resampling, which leaves the posterior invariant.
    """
    blankets, codes = _collect_blanket_factors(posterior), start
    n_chains = len(next(iter(codes.values())))
    while True:
        before = _jump_chains(codes, n_chains, jumps, rng) if jumps else codes
        codes = dict(before)
        for variable, factors in blankets.items():
            scores = rng.gumbel(size=(n_chains, posterior.sizes[variable]))  # the Gumbel-max trick
            for others, logs in factors:
                scores += logs[tuple([codes[other] for other in others])]
            codes[variable] = scores.argmax(axis=1)
        yield before, codes


def _jump_chains(codes: CodedColumns, n_chains: int, proposal: Proposal, rng: np.random.Generator) -> CodedColumns:
    """Resample each chain, by importance weight, from its current state and some fresh draws from the proposal."""
    fresh = proposal.draw(n_chains * _JUMP_CANDIDATES, rng)
    candidates = {variable: np.concatenate([codes[variable], fresh[variable]]) for variable in codes}
    log_weights = proposal.log_weights(candidates).reshape(-1, n_chains)
    picks = (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=0) * n_chains + np.arange(n_chains)
    return {variable: column[picks] for variable, column in candidates.items()}


def _collect_blanket_factors(posterior: Posterior) -> dict[int, list[Factor]]:
    """Return each unobserved variable's log factors, with its axis last and left out of the scope."""
    blankets: dict[int, list[Factor]] = {variable: [] for variable in posterior.unobserved}
    for scope, logs in posterior.reduce_factors(posterior.cpts).items():
        for axis, variable in enumerate(scope):
            blankets[variable].append(Factor(scope[:axis] + scope[axis + 1 :], np.moveaxis(logs, axis, -1)))
    return blankets
