"""Drawing cases from a network, exactly.

Estimating a posterior from samples, with its standard error, or saying why that failed.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.codes import Columns, code_type
from bayeswork.core.errors import BayesworkError, TooLargeError, check_count
from bayeswork.core.labels import Labels
from bayeswork.inference.elimination import Scope, check_memory
from bayeswork.inference.execution import flat_position
from bayeswork.inference.sampling import Problem, Proposal, Seed, draw, generator, sweeps_from
from bayeswork.inference.semirings import from_logs, join
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model

_WORKING_BYTES_PER_SAMPLE = 128


def check_samples(engine: Engine, count: Any, least: int) -> None:
    """Refuse a number of samples that makes no sense or would not fit."""
    check_count(count, "The number of samples", least)
    needed = int(count) * (len(engine.model.nodes) + _WORKING_BYTES_PER_SAMPLE)
    if needed > engine.memory_limit:
        raise TooLargeError(f"{count:,} samples need {needed:,} bytes, past the network's memory_limit")


def drawn_forwards(
    model: Model, variables: Iterable[int], known: Columns, count: int, rng: np.random.Generator
) -> Columns:
    """Codes for the variables, which come parents first: each is drawn from its table unless it is known."""
    codes: Columns = {}
    for variable in variables:
        if variable in known:
            codes[variable] = known[variable]
        else:
            rows = flat_position(model.parents[variable], model.sizes, codes)
            codes[variable] = draw(model.tables[variable], rows, count, rng)
    return codes


def sample(engine: Engine, count: int, evidence: Evidence, seed: Seed) -> pd.DataFrame:
    """Independent cases from the posterior: no rejection, so rare evidence costs no more."""
    model, rng = engine.model, generator(seed)
    check_samples(engine, count, 0)
    model.require_decided(model.decisions, evidence.hard)
    codes = drawn_forwards(model, model.order, _ancestors_of_evidence(engine, count, evidence, rng), count, rng)
    columns = {
        name: pd.Categorical.from_codes(codes[variable], model.index([variable]).rename(None), validate=False)
        for variable, name in enumerate(model.names)
    }
    return pd.DataFrame(columns, copy=False)


def _ancestors_of_evidence(engine: Engine, count: int, evidence: Evidence, rng: np.random.Generator) -> Columns:
    """Walk the plan backwards, drawing what each step summed out given what it kept."""
    sizes = engine.model.sizes
    run = engine.run("likelihood", evidence)
    plan, arithmetic = run.plan, run.arithmetic
    check_memory(plan.joined_memory, engine.memory_limit)
    codes = {v: np.full(count, code, code_type(sizes[v])) for v, code in evidence.hard.items()}
    for slot, (inputs, summed, subscripts) in reversed(list(enumerate(plan.steps, plan.n_leaves))):
        if summed:
            product = join(arithmetic.times, subscripts, *[run.values[source] for source in inputs])
            with np.errstate(invalid="ignore"):
                weights = arithmetic.decode(arithmetic.divide(product, product.max(axis=-1, keepdims=True)))
            drawn = draw(weights, flat_position(plan.scopes[slot], sizes, codes), count, rng)
            for variable, column in zip(summed, np.unravel_index(drawn, [sizes[v] for v in summed]), strict=True):
                codes[variable] = column.astype(code_type(sizes[variable]))
    return codes


SAMPLERS = Labels(["likelihood-weighting", "rejection", "gibbs"], "a sampling method")

_FEWEST_EFFECTIVE = 30
_PLAIN_IS_GOOD_ENOUGH = 0.1  # of what exploring samples are worth
_FEWEST_EXPLORING = 1000
_CHEAP_BYTES = 50_000_000
_MOST_ERRORS_OFF = 10
_FEWEST_SWEEPS = 100
_FEWEST_CHAINS, _MOST_CHAINS = 40, 2000
# Of a state's variance, the share that may lie between chains; it is 1 when they never move.
_MOST_DISAGREEMENT = 0.25


class Sampled(NamedTuple):
    """An estimate, and the samples behind it.

    `codes` has each variable that was drawn or fixed, parents first; for Gibbs, the first chain after each sweep.
    `weights` is whether rejection kept a sample, or the logarithm of its likelihood weight. `explored` marks the
    samples from other tables than the network's, and is None unless some were needed.
    """

    probability: np.ndarray
    stderr: np.ndarray
    effective: float
    codes: Columns
    weights: np.ndarray | None = None
    explored: np.ndarray | None = None
    chains: int = 0
    sweeps: int = 0


class _UnsoundError(Exception):
    """Why the samples support no answer."""


class _Job(NamedTuple):
    problem: Problem
    targets: Scope
    samples: int
    rng: np.random.Generator
    fewest: float
    is_unchecked: bool  # by an exact answer, so the samples themselves must find every explanation

    @property
    def width(self) -> int:
        return self.problem.model.size(self.targets)

    def outcomes(self, codes: Columns) -> np.ndarray:
        return flat_position(self.targets, self.problem.model.sizes, codes)


def estimate(engine: Engine, targets: Scope, evidence: Evidence, method: str, count: int, seed: Seed) -> pd.DataFrame:
    found = sampled(engine, targets, evidence, method, count, seed)
    return pd.DataFrame({"probability": found.probability, "stderr": found.stderr}, index=engine.model.index(targets))


def sampled(
    engine: Engine,
    targets: Scope,
    evidence: Evidence,
    method: str,
    count: int,
    seed: Seed,
    fewest: float = _FEWEST_EFFECTIVE,
) -> Sampled:
    """The estimate by one of the SAMPLERS, refused if the samples are worth under `fewest` independent ones."""
    model, method = engine.model, SAMPLERS.match(method)
    check_samples(engine, count, 1)
    needed = model.ancestors([*targets, *evidence.hard, *evidence.soft])
    model.require_decided(needed, evidence.hard)
    rng, width = generator(seed), model.size(targets)
    check_memory(8 * _MOST_CHAINS * width if method == "gibbs" else 64 * width, engine.memory_limit)
    exact = None
    with suppress(TooLargeError):
        exact = Engine(model, min(engine.memory_limit, _CHEAP_BYTES)).posterior(targets, evidence).ravel()
    problem = Problem(model, evidence, [v for v in model.order if v in needed])
    job = _Job(problem, targets, count, rng, fewest, exact is None)
    samplers = {"likelihood-weighting": _likelihood_weighting, "rejection": _rejection, "gibbs": _gibbs}
    try:
        found = samplers[method](job)
        # Samples cannot tell of a region that none of them reached. Where it is cheap, the exact answer can.
        if exact is not None and (np.abs(found.probability - exact) > _MOST_ERRORS_OFF * found.stderr).any():
            raise _UnsoundError("the samples missed a rare explanation of the evidence. Use `query`, which is exact.")
    except _UnsoundError as reason:
        raise BayesworkError(f"No sound estimate by {method}: {reason}") from None
    return found


def _stderr(variance: np.ndarray, effective: float) -> np.ndarray:
    # A state that no sample reached may still have about one sample's worth of probability.
    return np.sqrt(variance + effective**-2.0)


def _weighted_shares(job: _Job, codes: Columns, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each outcome's share of the weight, its standard error, and the effective number of samples."""
    if not weights.any():
        raise _UnsoundError(f"none of {job.samples:,} samples fits the evidence. Use more, or another method.")
    weights = weights / weights.sum()
    effective = 1 / (weights @ weights)
    if effective < job.fewest:
        raise _UnsoundError(
            f"{job.samples:,} samples are worth only {effective:.0f} here. Use more, or another method."
        )
    outcomes = job.outcomes(codes)
    shares, squares = np.bincount(outcomes, weights, job.width), np.bincount(outcomes, weights**2, job.width)
    return shares, _stderr(squares * (1 - shares) ** 2 + (squares.sum() - squares) * shares**2, effective), effective


def _rejection(job: _Job) -> Sampled:
    model, evidence, variables = job.problem.model, job.problem.evidence, job.problem.variables
    taken = {decision: np.full(job.samples, evidence.hard[decision]) for decision in set(model.sees) & set(variables)}
    codes = drawn_forwards(model, variables, taken, job.samples, job.rng)
    accepted = np.ones(job.samples, dtype=bool)
    for variable, code in evidence.hard.items():
        accepted &= codes[variable] == code
    for variable, likelihoods in evidence.soft.items():
        accepted &= job.rng.random(job.samples) * likelihoods.max() < likelihoods[codes[variable]]
    return Sampled(*_weighted_shares(job, codes, accepted), codes, accepted)


def _likelihood_weighting(job: _Job) -> Sampled:
    """The textbook's method, unless samples that explore show that it would miss what matters."""
    problem = job.problem
    if problem.evidence.hard or problem.evidence.soft:
        proposal = Proposal.exploring(problem, thorough=job.is_unchecked)
        codes, source = proposal.draw(max(job.samples, _FEWEST_EXPLORING), job.rng)
        log_weights = proposal.log_weights(codes)
        if not _plain_would_do(log_weights, problem.log_likelihoods(codes)):
            return Sampled(*_weighted_shares(job, codes, from_logs(log_weights)), codes, log_weights, source > 0)
    codes, _ = Proposal.plain(problem).draw(job.samples, job.rng)
    log_weights = problem.log_likelihoods(codes)
    return Sampled(*_weighted_shares(job, codes, from_logs(log_weights)), codes, log_weights)


def _plain_would_do(log_weights: np.ndarray, plain_log_weights: np.ndarray) -> bool:
    """Whether plain samples are worth enough, judged by their weights' mean square as the exploring ones see it."""
    total = np.logaddexp.reduce(log_weights)
    if total == -np.inf:
        return False
    exploring_worth = np.exp(2 * total - np.logaddexp.reduce(2 * log_weights))
    plain_worth = np.exp(2 * total - np.logaddexp.reduce(log_weights + plain_log_weights))
    return plain_worth >= max(_PLAIN_IS_GOOD_ENOUGH * exploring_worth, min(exploring_worth, 3 * _FEWEST_EFFECTIVE))


def _gibbs(job: _Job) -> Sampled:
    """The chains are independent, so their spread gives the error and shows if they stick."""
    model, proposal = job.problem.model, Proposal.exploring(job.problem, thorough=job.is_unchecked)
    chains = int(np.clip(math.sqrt(job.samples) / 3, _FEWEST_CHAINS, _MOST_CHAINS))  # so more samples lengthen them too
    sweeps = max(math.ceil(job.samples / chains), _FEWEST_SWEEPS)
    states = sweeps_from(_starts(job, proposal, chains), job.problem, proposal, job.rng)
    every = np.arange(chains)
    visits = {variable: np.zeros((chains, model.sizes[variable])) for variable in job.problem.unobserved}
    outcomes = np.zeros((chains, job.width))
    first_chain = {variable: np.empty(sweeps, int) for variable in job.problem.variables}
    for sweep, codes in enumerate(islice(states, sweeps, 2 * sweeps)):  # the first half is burn-in
        outcomes[every, job.outcomes(codes)] += 1
        for variable, counts in visits.items():
            counts[every, codes[variable]] += 1
        for variable, history in first_chain.items():
            history[sweep] = codes[variable][0]
    for variable, counts in visits.items():
        share = counts.mean(axis=0) / sweeps
        if ((counts / sweeps).var(axis=0) > _MOST_DISAGREEMENT * share * (1 - share)).any():
            raise _UnsoundError(
                f"the chains are stuck on different states of {model.names[variable]}, as zeros or "
                "near-zeros in the tables can cause. Use more samples, or likelihood-weighting."
            )
    shares = outcomes / sweeps
    stderr = _stderr(shares.var(axis=0, ddof=1) / chains, chains * sweeps)
    return Sampled(shares.mean(axis=0), stderr, chains * sweeps, first_chain, chains=chains, sweeps=sweeps)


def _starts(job: _Job, proposal: Proposal, chains: int) -> Columns:
    """Possible states: half likely ones, half spread widely so that chains which cannot meet are noticed."""
    codes, _ = proposal.draw(max(job.samples, 100 * chains), job.rng)
    log_weights = proposal.log_weights(codes)
    possible = np.flatnonzero(log_weights > -np.inf)
    if not len(possible):
        raise _UnsoundError("no starting state fits the evidence. Use more samples.")
    likely = draw(from_logs(log_weights), 0, chains // 2, job.rng)
    picks = np.concatenate([likely, job.rng.choice(possible, chains - len(likely))])
    return {variable: column[picks] for variable, column in codes.items()}
