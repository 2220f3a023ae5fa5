"""Gibbs sampling, with many chains side by side."""

from collections.abc import Iterator

import numpy as np

from bayeswork.inference.plan import Factor
from bayeswork.inference.proposals import Problem, Proposal
from bayeswork.model.evidence import Columns

_OFFERS_A_SWEEP = 20


def sweeps_from(start: Columns, problem: Problem, proposal: Proposal, rng: np.random.Generator) -> Iterator[Columns]:
    """Every chain's state after each sweep, without end.

    Zeros and near-zeros in the tables would trap a chain that changes one variable at a time. So each sweep
    ends with a chance to jump to a fresh sample, which leaves the posterior as it is.
    """
    blankets, codes = _blankets(problem), dict(start)
    chains = len(next(iter(codes.values())))
    while True:
        for variable, factors in blankets.items():
            scores = rng.gumbel(size=(chains, problem.model.sizes[variable]))  # the largest sum is an exact draw
            for others, logs in factors:
                scores += logs[tuple([codes[other] for other in others])]
            codes[variable] = scores.argmax(axis=1)
        codes = _after_jump(codes, chains, proposal, rng)
        yield dict(codes)


def _after_jump(codes: Columns, chains: int, proposal: Proposal, rng: np.random.Generator) -> Columns:
    """Each chain picks, in proportion to their weights, among its own state and some fresh samples."""
    offers, _ = proposal.draw(chains * _OFFERS_A_SWEEP, rng)
    candidates = {variable: np.concatenate([codes[variable], offers[variable]]) for variable in codes}
    log_weights = proposal.log_weights(candidates).reshape(-1, chains)
    picks = (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=0) * chains + np.arange(chains)
    return {variable: column[picks] for variable, column in candidates.items()}


def _blankets(problem: Problem) -> dict[int, list[Factor]]:
    """For each unobserved variable, the log factors that hold it: their other variables, and its axis last."""
    blankets: dict[int, list[Factor]] = {variable: [] for variable in problem.unobserved}
    for scope, logs in problem.log_factors(problem.variables).items():
        for axis, variable in enumerate(scope):
            blankets[variable].append(Factor(scope[:axis] + scope[axis + 1 :], np.moveaxis(logs, axis, -1)))
    return blankets
