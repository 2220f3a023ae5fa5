"""Estimating a posterior from samples, with its standard error, or saying why that failed."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.inference.arithmetic import from_logs, logarithm
from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import Scope, check_memory
from bayeswork.inference.run import flat_position, observed_part
from bayeswork.inference.sampling import check_samples, draw, generator
from bayeswork.model.errors import BayesworkError, TooLargeError
from bayeswork.model.evidence import Columns, Evidence
from bayeswork.model.labels import Labels
from bayeswork.model.model import Model

_FEWEST_EFFECTIVE = 30
_SOURCE_SHARES = np.array([0.8, 0.1, 0.1])  # the tables, flatter ones, uniform ones
_CHEAP_BYTES = 50_000_000
_MOST_ERRORS_OFF = 10
_FEWEST_SWEEPS = 100
_FEWEST_CHAINS, _MOST_CHAINS = 40, 2000
# Of a state's variance, the share that may lie between chains; it is 1 when they never move.
_MOST_DISAGREEMENT = 0.25


class _Unsound(Exception):
    """Why the samples support no answer."""


class _Job(NamedTuple):
    model: Model
    targets: Scope
    evidence: Evidence
    variables: list[int]  # the targets, the findings and their ancestors, parents first
    samples: int
    rng: np.random.Generator

    @property
    def width(self) -> int:
        return self.model.size(self.targets)

    def outcomes(self, codes: Columns) -> np.ndarray:
        return flat_position(self.targets, self.model.sizes, codes)


def estimate(engine: Engine, targets: Scope, evidence: Evidence, method: str, count: int, seed: Any) -> pd.DataFrame:
    model = engine.model
    methods = {"likelihood-weighting": _likelihood_weighting, "rejection": _rejection, "gibbs": _gibbs}
    method = Labels(methods, "a sampling method").match(method)
    check_samples(engine, count, 1)
    needed = model.ancestors([*targets, *evidence.hard, *evidence.soft])
    model.require_decided(needed, evidence.hard)
    job = _Job(model, targets, evidence, [v for v in model.order if v in needed], count, generator(seed))
    check_memory(8 * _MOST_CHAINS * job.width if method == "gibbs" else 64 * job.width, engine.memory_limit)
    exact = None
    with suppress(TooLargeError):
        exact = Engine(model, min(engine.memory_limit, _CHEAP_BYTES)).posterior(targets, evidence).ravel()
    try:
        probability, variance, effective = methods[method](job)
        # A state that no sample reached may still have about one sample's worth of probability.
        stderr = np.sqrt(variance + effective**-2.0)
        # Samples cannot tell of a region that none of them reached. Where it is cheap, the exact answer can.
        if exact is not None and (np.abs(probability - exact) > _MOST_ERRORS_OFF * stderr).any():
            raise _Unsound("the samples missed a rare explanation of the evidence. Use `query`, which is exact.")
    except _Unsound as reason:
        raise BayesworkError(f"No sound estimate by {method}: {reason}") from None
    return pd.DataFrame({"probability": probability, "stderr": stderr}, index=model.index(targets))


def _weighted_shares(job: _Job, codes: Columns, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each outcome's share of the weight, its variance, and the effective number of samples."""
    if not weights.any():
        raise _Unsound(f"none of {job.samples:,} samples fits the evidence. Use more, or another method.")
    weights = weights / weights.sum()
    effective = 1 / (weights @ weights)
    if effective < _FEWEST_EFFECTIVE:
        raise _Unsound(f"{job.samples:,} samples are worth only {effective:.0f} here. Use more, or another method.")
    outcomes = job.outcomes(codes)
    shares, squares = np.bincount(outcomes, weights, job.width), np.bincount(outcomes, weights**2, job.width)
    return shares, squares * (1 - shares) ** 2 + (squares.sum() - squares) * shares**2, effective


def _rejection(job: _Job) -> tuple[np.ndarray, np.ndarray, float]:
    model = job.model
    codes: Columns = {}
    accepted = np.ones(job.samples, dtype=bool)
    for variable in job.variables:
        rows = flat_position(model.parents[variable], model.sizes, codes)
        codes[variable] = draw(model.tables[variable], rows, job.samples, job.rng)
    for variable, code in job.evidence.hard.items():
        accepted &= codes[variable] == code
    for variable, likelihoods in job.evidence.soft.items():
        accepted &= job.rng.random(job.samples) * likelihoods.max() < likelihoods[codes[variable]]
    return _weighted_shares(job, codes, accepted)


def _weighted_samples(job: _Job) -> tuple[Columns, np.ndarray, np.ndarray]:
    """Samples with the findings fixed, their log weights, and which of them explored.

    A rare cause that explains the findings may never be drawn from the tables, and then the weights look
    even while the answer is wrong. So some samples explore, with the tables moved towards uniform: a little,
    for a few surprises in each, or all the way. Weighing against the mixture keeps the estimate consistent.
    """
    model, count = job.model, job.samples
    flattening = np.array([0, 2 / (len(job.variables) - len(job.evidence.hard) + 2), 1])[:, None, None]
    source = draw(_SOURCE_SHARES, 0, count, job.rng).astype(np.intp)
    codes: Columns = {}
    log_likelihood, log_ratios = np.zeros(count), np.zeros((len(flattening), count))
    for variable in job.variables:
        table = model.tables[variable].reshape(-1, model.sizes[variable])
        rows = flat_position(model.parents[variable], model.sizes, codes)
        if variable in job.evidence.hard:
            codes[variable] = np.broadcast_to(job.evidence.hard[variable], count)
            log_likelihood += logarithm(table[:, job.evidence.hard[variable]])[rows]
            continue
        flatter = (1 - flattening) * table + flattening * (table > 0) / (table > 0).sum(axis=1, keepdims=True)
        codes[variable] = drawn = draw(flatter, rows + source * len(table), count, job.rng)
        logs = logarithm(flatter).reshape(len(flatter), -1).take(rows * table.shape[1] + drawn.astype(np.intp), axis=1)
        log_ratios += logs - logs[0]
        if variable in job.evidence.soft:
            log_likelihood += logarithm(job.evidence.soft[variable])[drawn]
    mixture = np.logaddexp.reduce(np.log(_SOURCE_SHARES)[:, None] + log_ratios)
    return codes, log_likelihood - mixture, source > 0


def _likelihood_weighting(job: _Job) -> tuple[np.ndarray, np.ndarray, float]:
    codes, log_weights, _ = _weighted_samples(job)
    return _weighted_shares(job, codes, from_logs(log_weights))


def _gibbs(job: _Job) -> tuple[np.ndarray, np.ndarray, float]:
    """Many chains side by side. They are independent, so their spread gives the error and shows if they stick."""
    sizes = job.model.sizes
    chains = int(np.clip(math.sqrt(job.samples) / 3, _FEWEST_CHAINS, _MOST_CHAINS))  # so more samples lengthen them too
    sweeps = max(-(-job.samples // chains), _FEWEST_SWEEPS)
    codes, blankets = _starts(job, chains), _blankets(job)
    every = np.arange(chains)
    visits = {variable: np.zeros((chains, sizes[variable])) for variable in blankets}
    outcomes = np.zeros((chains, job.width))
    for sweep in range(-sweeps, sweeps):  # the first half is burn-in
        for variable, factors in blankets.items():
            scores = job.rng.gumbel(size=(chains, sizes[variable]))  # the largest sum is an exact draw
            for others, log_factor in factors:
                scores += log_factor[tuple([codes[other] for other in others])]
            codes[variable] = scores.argmax(axis=1)
            if sweep >= 0:
                visits[variable][every, codes[variable]] += 1
        if sweep >= 0:
            outcomes[every, job.outcomes(codes)] += 1
    for variable, counts in visits.items():
        share = counts.mean(axis=0) / sweeps
        if ((counts / sweeps).var(axis=0) > _MOST_DISAGREEMENT * share * (1 - share)).any():
            raise _Unsound(
                f"the chains are stuck on different states of {job.model.names[variable]}, as zeros or "
                "near-zeros in the tables can cause. Use more samples, or likelihood-weighting."
            )
    shares = outcomes / sweeps
    return shares.mean(axis=0), shares.var(axis=0, ddof=1) / chains, chains * sweeps


def _starts(job: _Job, chains: int) -> Columns:
    """Possible states: half likely ones, half spread widely so that chains which cannot meet are noticed."""
    codes, log_weights, explores = _weighted_samples(job._replace(samples=max(job.samples, 100 * chains)))
    possible = log_weights > -np.inf
    if not possible.any():
        raise _Unsound("no starting state fits the evidence. Use more samples.")
    spread = possible & explores if (possible & explores).any() else possible
    likely = draw(from_logs(log_weights), 0, chains // 2, job.rng)
    picks = np.concatenate([likely, job.rng.choice(np.flatnonzero(spread), chains - len(likely))])
    return {variable: column[picks] for variable, column in codes.items()}


def _blankets(job: _Job) -> dict[int, list[tuple[Scope, np.ndarray]]]:
    """For each unobserved variable, the log factors that hold it: their other variables, and its axis last."""
    model, hard = job.model, job.evidence.hard
    factors: dict[Scope, Any] = {(v,): logarithm(likelihoods) for v, likelihoods in job.evidence.soft.items()}
    for variable in job.variables:
        family = model.families[variable]
        scope = tuple(member for member in family if member not in hard)
        factors[scope] = factors.get(scope, 0) + logarithm(model.tables[variable][observed_part(family, hard)])
    blankets: dict[int, list[tuple[Scope, np.ndarray]]] = {v: [] for v in job.variables if v not in hard}
    for scope, log_factor in factors.items():
        for axis, variable in enumerate(scope):
            blankets[variable].append((scope[:axis] + scope[axis + 1 :], np.moveaxis(log_factor, axis, -1)))
    return blankets
