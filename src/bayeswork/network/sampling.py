"""Exact sampling from a Bayesian network, and approximate inference by rejection, likelihood weighting and Gibbs.

Each estimate has a standard error, and is refused if its diagnostics show that it cannot be trusted.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.codes import CodedColumns, choose_code_dtype
from bayeswork.core.errors import BayesworkError, TooLargeError, check_count
from bayeswork.core.labels import Labels
from bayeswork.inference.elimination import Factor, Scope, check_memory
from bayeswork.inference.execution import Execution, ravel_codes
from bayeswork.inference.sampling import Posterior, Proposal, Seed, draw_categorical, make_rng, run_gibbs
from bayeswork.inference.semirings import multiply_factors, to_relative_weights
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model

SAMPLERS = Labels(["likelihood-weighting", "rejection", "gibbs"], "a sampling method")

_WORKSPACE_BYTES_PER_SAMPLE = 128  # an allowance for temporary arrays, on top of a byte for each code
# Stricter diagnostics let fewer wrong estimates through, and refuse more good ones.
MIN_EFFECTIVE_SIZE = 30
_MAX_ERRORS_FROM_EXACT = 10  # in standard errors
_MAX_BETWEEN_CHAIN_SHARE = 0.25  # of a state's variance; it is 1 if the chains never move
# Higher values take longer, and make an estimate or its check more reliable.
_MAX_EXACT_CHECK_BYTES = 50_000_000
_MIN_TRIAL_SAMPLES = 1000
_MIN_SWEEPS = 100  # of burn-in, and again for the test of mixing
_MIN_CHAINS, _MAX_CHAINS = 40, 2000
_MIN_SAMPLES_PER_CHAIN = 10  # more give a handful of samples in one chain, and a rougher standard error
# Plain likelihood weighting is the method that users know, so it may be this much less efficient than the mixture.
_MIN_RELATIVE_EFFICIENCY = 0.1
# A rare state's weights may be this many times the typical one. More keeps the plain method, which may miss the state.
_MAX_STATE_OVERWEIGHT = 2


def check_samples(engine: Engine, n_samples: Any, minimum: int) -> None:
    """Raise unless the number of samples is a whole number, at least `minimum`, that fits in memory."""
    check_count(n_samples, "The number of samples", minimum)
    needed = int(n_samples) * (len(engine.model.nodes) + _WORKSPACE_BYTES_PER_SAMPLE)
    if needed > engine.memory_limit:
        raise TooLargeError(f"{n_samples:,} samples need {needed:,} bytes, past the network's memory_limit")


def sample_forwards(
    model: Model, variables: Iterable[int], fixed: CodedColumns, n_samples: int, rng: np.random.Generator
) -> CodedColumns:
    """Draw each of the variables, which are in topological order, from its CPT, unless its codes are `fixed`."""
    codes: CodedColumns = {}
    for variable in variables:
        if variable in fixed:
            codes[variable] = fixed[variable]
        else:
            rows = ravel_codes(model.parents[variable], model.sizes, codes)
            codes[variable] = draw_categorical(model.cpts[variable], rows, n_samples, rng)
    return codes


def sample(engine: Engine, n_samples: int, evidence: Evidence, seed: Seed) -> pd.DataFrame:
    """Draw independent cases from the exact posterior. Nothing is rejected, so rare evidence costs no more."""
    model, rng = engine.model, make_rng(seed)
    check_samples(engine, n_samples, 0)
    model.check_decided(model.decisions, evidence.hard)
    execution = engine.run("likelihood", evidence)
    check_memory(execution.plan.product_memory, engine.memory_limit)
    codes = {v: np.full(n_samples, code, choose_code_dtype(model.sizes[v])) for v, code in evidence.hard.items()}
    codes = sample_backwards(execution, model.sizes, codes, n_samples, rng)
    codes = sample_forwards(model, model.order, codes, n_samples, rng)
    return pd.DataFrame({name: to_categorical(model, v, codes[v]) for v, name in enumerate(model.names)}, copy=False)


def to_categorical(model: Model, variable: int, codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, model.make_index([variable]).rename(None), validate=False)


def sample_backwards(
    execution: Execution, sizes: Sequence[int], fixed: CodedColumns, n_samples: int, rng: np.random.Generator
) -> CodedColumns:
    """Draw the eliminated variables in reverse order, each from the product that eliminated it.

    For a batched plan, `fixed` gives each sample's row under BATCH_AXIS, and `sizes` ends with the number of rows.
    """
    plan, semiring, codes = execution.plan, execution.semiring, dict(fixed)
    for slot, (inputs, summed, subscripts) in reversed(list(enumerate(plan.steps, plan.n_leaves))):
        if summed:
            product = multiply_factors(semiring.times, subscripts, *[execution.values[source] for source in inputs])
            with np.errstate(invalid="ignore"):
                weights = semiring.decode(semiring.divide(product, product.max(axis=-1, keepdims=True)))
            draws = draw_categorical(weights, ravel_codes(plan.scopes[slot], sizes, codes), n_samples, rng)
            for variable, column in zip(summed, np.unravel_index(draws, [sizes[v] for v in summed]), strict=True):
                codes[variable] = column.astype(choose_code_dtype(sizes[variable]))
    return codes


class Chains(NamedTuple):
    """The number and length of the Gibbs sampler's chains."""

    n_chains: int
    n_sweeps: int  # that each chain gives as samples; the last chain may give fewer
    burn_in: int
    has_jumps: bool
    start: dict[int, int]  # the state from which the first sample's sweep began


@dataclass(frozen=True)
class SamplerResult:
    """An estimate of the targets' flattened joint posterior, and the samples behind it."""

    probability: np.ndarray
    stderr: np.ndarray
    effective_size: float  # for Gibbs sampling, simply the number of samples
    codes: CodedColumns  # in topological order; for Gibbs sampling, the first chain after each sweep
    weights: np.ndarray | None = None  # for rejection, whether each sample was accepted; otherwise its log weight
    is_defensive: bool = False  # whether the proposal was the defensive mixture, and not the CPTs
    chains: Chains | None = None


class _DiagnosticError(Exception):
    """The reason why the samples support no estimate."""


class _Query(NamedTuple):
    model: Model
    posterior: Posterior
    targets: Scope
    n_samples: int
    rng: np.random.Generator
    min_effective_size: float
    use_mini_buckets: bool  # a costlier proposal, for when there is no exact answer to check against


def run_sampler(
    engine: Engine,
    targets: Scope,
    evidence: Evidence,
    method: str,
    n_samples: int,
    seed: Seed,
    min_effective_size: float = MIN_EFFECTIVE_SIZE,
) -> SamplerResult:
    """Estimate the posterior by one of the SAMPLERS. Raise if a diagnostic fails."""
    model, method = engine.model, SAMPLERS.match(method)
    check_samples(engine, n_samples, 1)
    ancestors = model.ancestors([*targets, *evidence.hard, *evidence.soft])
    model.check_decided(ancestors, evidence.hard)
    rng, n_states = make_rng(seed), model.size(targets)
    check_memory(8 * _MAX_CHAINS * n_states if method == "gibbs" else 64 * n_states, engine.memory_limit)
    exact = None
    with suppress(TooLargeError):
        exact = Engine(model, min(engine.memory_limit, _MAX_EXACT_CHECK_BYTES)).posterior(targets, evidence).ravel()
    cpts = {v: Factor(model.families[v], model.cpts[v]) for v in model.order if v in ancestors}
    posterior = Posterior(cpts, model.sizes, evidence.hard, evidence.soft)
    query = _Query(model, posterior, targets, n_samples, rng, min_effective_size, use_mini_buckets=exact is None)
    # The textbook's form of each method comes first, unless a zero could keep Gibbs sampling from some state.
    has_zeros = any((cpt == 0).any() for _, cpt in cpts.values())
    attempts: dict[str, list[Callable[[_Query], SamplerResult]]] = {
        "likelihood-weighting": [_estimate_by_weighting, partial(_estimate_by_weighting, is_plain_allowed=False)],
        "rejection": [_estimate_by_rejection],
        "gibbs": [partial(_estimate_by_gibbs, has_jumps=jumps) for jumps in ([True] if has_zeros else [False, True])],
    }
    for estimate in attempts[method]:
        try:
            return _check_against_exact(estimate(query), exact)
        except _DiagnosticError as error:
            reason = str(error)
    raise BayesworkError(f"No reliable estimate by {method}: {reason}")


def _check_against_exact(result: SamplerResult, exact: np.ndarray | None) -> SamplerResult:
    # No diagnostic of the samples can reveal a mode that they all missed, but the exact answer can.
    if exact is not None and (np.abs(result.probability - exact) > _MAX_ERRORS_FROM_EXACT * result.stderr).any():
        raise _DiagnosticError("the samples missed a rare explanation of the evidence. Use `query`, which is exact.")
    return result


def _to_stderr(variance: np.ndarray, effective_size: float) -> np.ndarray:
    # A state that was never drawn may still have a probability of about 1 / effective_size.
    return np.sqrt(variance + effective_size**-2.0)


def _tally_samples(query: _Query, codes: CodedColumns, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the self-normalised estimate, its standard error, and the effective sample size (Σw)² / Σw²."""
    if not weights.any():
        raise _DiagnosticError(
            f"none of {query.n_samples:,} samples agrees with the evidence. Use more samples, or another method."
        )
    weights = weights / weights.sum()
    effective_size = 1 / (weights @ weights)
    if effective_size < query.min_effective_size:
        raise _DiagnosticError(
            f"the effective sample size is only {effective_size:.0f} of {query.n_samples:,}. "
            "Use more samples, or another method."
        )
    states, n_states = ravel_codes(query.targets, query.model.sizes, codes), query.model.size(query.targets)
    shares, squares = np.bincount(states, weights, n_states), np.bincount(states, weights**2, n_states)
    variance = squares * (1 - shares) ** 2 + (squares.sum() - squares) * shares**2
    return shares, _to_stderr(variance, effective_size), effective_size


def _estimate_by_rejection(query: _Query) -> SamplerResult:
    model, posterior, n_samples = query.model, query.posterior, query.n_samples
    decisions = {v: np.full(n_samples, posterior.hard[v]) for v in model.decisions if v in posterior.cpts}
    codes = sample_forwards(model, posterior.cpts, decisions, n_samples, query.rng)
    accepted = np.ones(n_samples, dtype=bool)
    for variable, code in posterior.hard.items():
        accepted &= codes[variable] == code
    for variable, likelihoods in posterior.soft.items():
        accepted &= query.rng.random(n_samples) * likelihoods.max() < likelihoods[codes[variable]]
    return SamplerResult(*_tally_samples(query, codes, accepted), codes, accepted)


def _estimate_by_weighting(query: _Query, is_plain_allowed: bool = True) -> SamplerResult:
    """Use plain likelihood weighting, unless a trial of the defensive mixture shows that it would do badly.

    The trial's samples are not counted: to choose a method by the samples that it gave would bias the estimate.
    """
    posterior = query.posterior
    if posterior.hard or posterior.soft:
        proposal = Proposal.defensive(posterior, use_mini_buckets=query.use_mini_buckets)
        if not (is_plain_allowed and _is_plain_efficient(query, proposal)):
            codes = proposal.draw(query.n_samples, query.rng)
            log_weights = proposal.log_weights(codes)
            tally = _tally_samples(query, codes, to_relative_weights(log_weights))
            return SamplerResult(*tally, codes, log_weights, is_defensive=True)
    codes = Proposal.from_cpts(posterior).draw(query.n_samples, query.rng)
    log_weights = posterior.log_likelihoods(codes)
    return SamplerResult(*_tally_samples(query, codes, to_relative_weights(log_weights)), codes, log_weights)


def _is_plain_efficient(query: _Query, mixture: Proposal) -> bool:
    """Test the effective sample size of plain likelihood weighting, overall and in each state of the targets.

    It is estimated from a trial of the mixture, as (Σw)² / Σ(w · w_plain), where w is a sample's importance weight and
    w_plain is the weight that the plain method would give it.
    """
    n_trials = max(query.n_samples, _MIN_TRIAL_SAMPLES)
    codes = mixture.draw(n_trials, query.rng)
    log_weights = mixture.log_weights(codes)
    log_products = log_weights + query.posterior.log_likelihoods(codes)
    weights, products = to_relative_weights(log_weights), to_relative_weights(log_products)
    if not weights.any():
        return False
    mixture_size = weights.sum() ** 2 / (weights @ weights)
    plain_size = weights.sum() ** 2 / products.sum() * np.exp(2 * log_weights.max() - log_products.max())
    if plain_size < max(_MIN_RELATIVE_EFFICIENCY * mixture_size, min(mixture_size, 3 * MIN_EFFECTIVE_SIZE)):
        return False
    # A state that rests on a few heavy samples may get none, and then the weights look even and the error small.
    states = ravel_codes(query.targets, query.model.sizes, codes)
    shares = np.bincount(states, weights) / weights.sum()
    product_shares = np.bincount(states, products) / products.sum()
    even_sizes = shares * plain_size * query.n_samples / n_trials  # if each state's weights were like the rest
    sizes = np.divide(even_sizes * shares, product_shares, out=even_sizes.copy(), where=product_shares > 0)
    return not ((sizes < MIN_EFFECTIVE_SIZE) & (even_sizes > _MAX_STATE_OVERWEIGHT * np.maximum(sizes, 1))).any()


def _estimate_by_gibbs(query: _Query, has_jumps: bool) -> SamplerResult:
    """Run independent chains, whose last sweeps give the samples. Their spread gives the standard error."""
    model, posterior, n_samples = query.model, query.posterior, query.n_samples
    if n_samples < query.min_effective_size:
        raise _DiagnosticError(f"{n_samples:,} samples are too few. Use {query.min_effective_size} or more.")
    proposal = Proposal.defensive(posterior, use_mini_buckets=query.use_mini_buckets)
    # The square root makes more samples give longer chains as well as more of them.
    n_chains = int(np.clip(math.sqrt(n_samples) / 3, _MIN_CHAINS, _MAX_CHAINS))
    n_kept = max(math.ceil(n_samples / n_chains), min(n_samples, _MIN_SAMPLES_PER_CHAIN))
    quotas = np.clip(n_samples - n_kept * np.arange(n_chains), 0, n_kept)  # they add up to the samples asked for
    n_watched = max(n_kept, _MIN_SWEEPS)
    starts = _start_chains(query, proposal, n_chains)
    sweeps = run_gibbs(starts, posterior, proposal if has_jumps else None, query.rng)
    chains = np.arange(n_chains)
    visits = {variable: np.zeros((n_chains, model.sizes[variable])) for variable in posterior.unobserved}
    counts = np.zeros((n_chains, model.size(query.targets)))
    first_chain = {variable: np.empty(n_kept, int) for variable in posterior.cpts}
    for sweep, (before, codes) in enumerate(islice(sweeps, n_watched, 2 * n_watched), n_kept - n_watched):
        for variable, tally in visits.items():
            tally[chains, codes[variable]] += 1
        if sweep == 0:
            start = {variable: int(column[0]) for variable, column in before.items()}
        if sweep >= 0:
            counts[chains, ravel_codes(query.targets, model.sizes, codes)] += sweep < quotas
            for variable, trace in first_chain.items():
                trace[sweep] = codes[variable][0]
    for variable, tally in visits.items():
        share = tally.mean(axis=0) / n_watched
        if ((tally / n_watched).var(axis=0) > _MAX_BETWEEN_CHAIN_SHARE * share * (1 - share)).any():
            raise _DiagnosticError(
                f"the chains are stuck on different states of {model.names[variable]}, as zeros or "
                "near-zeros in the CPTs can cause. Use more samples, or likelihood-weighting."
            )
    shares, n_used = counts.sum(axis=0) / n_samples, int(np.count_nonzero(quotas))
    spread = ((counts - np.outer(quotas, shares)) ** 2).sum(axis=0) / n_samples**2 * n_used / max(1, n_used - 1)
    # A few chains may agree by luck, and a chain's samples are no better than independent ones.
    stderr = _to_stderr(np.maximum(spread, shares * (1 - shares) / n_samples), n_samples)
    details = Chains(n_used, n_kept, 2 * n_watched - n_kept, has_jumps, start)
    return SamplerResult(shares, stderr, n_samples, first_chain, chains=details)


def _start_chains(query: _Query, proposal: Proposal, n_chains: int) -> CodedColumns:
    """Draw possible starting states: half by importance weight, and half overdispersed to expose poor mixing."""
    codes = proposal.draw(max(query.n_samples, 100 * n_chains), query.rng)
    log_weights = proposal.log_weights(codes)
    possible = np.flatnonzero(log_weights > -np.inf)
    if not len(possible):
        raise _DiagnosticError("no starting state agrees with the evidence. Use more samples.")
    likely = draw_categorical(to_relative_weights(log_weights), 0, n_chains // 2, query.rng)
    picks = np.concatenate([likely, query.rng.choice(possible, n_chains - len(likely))])
    return {variable: column[picks] for variable, column in codes.items()}
