"""What each variable is worth seeing before a decision."""

import math

import numpy as np

from bayeswork.inference.arithmetic import FLOATS
from bayeswork.inference.engine import factors_of
from bayeswork.inference.payoffs import as_factors, net_of
from bayeswork.inference.plan import Plan, Scope
from bayeswork.inference.policies import Rollback, gain
from bayeswork.inference.run import Run, load_leaves
from bayeswork.model.errors import TooLargeError

# Table entries that NumPy gets through while one step of a solution is planned and started.
_ENTRIES_PER_STEP = 3000
_BATCH_BYTES = 200_000_000
_LEAST_LOG_LIKELIHOOD = -300  # below this, floats may underflow


def values_of_information(rollback: Rollback, decision: int) -> dict[int, float]:
    """The gain from seeing each variable that could be seen before the decision."""
    variables, blind = rollback.observable(decision), rollback.solve()
    known = rollback.known_with(rollback.open[-1])
    history = tuple(variable for variable in known if variable not in rollback.evidence.hard)
    shares = _shares(rollback, history, [variable for variable in variables if variable not in history])
    gains = {}
    for variable in variables:
        if variable in shares:
            seeing = _best_total(rollback, shares[variable], history, decision)
            unseen = _best_total(rollback, shares[variable].sum(axis=0, keepdims=True), history, decision)
            gains[variable] = net_of(seeing - unseen, 2 * blind.total.prospect.stake).item()
        else:
            gains[variable] = gain(rollback.seeing(decision, (variable,)), blind)
    return gains


def _shares(rollback: Rollback, history: Scope, variables: list[int]) -> dict[int, np.ndarray]:
    """For each variable, probability times expected utility, by its state and then by each variable of the history.

    They are the total's derivatives by a weight on each state, so one backward pass gives them all. There are none
    if solving afresh for each variable is quicker or safer.
    """
    engine, (hard, soft), model = rollback.outlook.engine, rollback.evidence, rollback.model
    log_likelihood, n_rows = engine.run("likelihood", rollback.evidence).log_total, model.size(history)
    needed = 8 * n_rows * sum(model.sizes[variable] for variable in variables)
    if log_likelihood < _LEAST_LOG_LIKELIHOOD or needed > engine.memory_limit / 2 or soft.keys() & history:
        return {}
    selector = len(model.sizes)
    parts, units = as_factors(rollback.payoffs, selector, engine.memory_limit)
    paying = [variable for payoff in rollback.payoffs for variable in payoff.scope]
    tables = model.ancestors([*variables, *history, *paying, *hard, *soft]).difference(model.decisions)
    factors = [*factors_of(model, tables), *parts]
    weights = {variable: np.ones(model.sizes[variable]) for variable in variables} | {selector: units}
    weights |= {variable: likelihoods / likelihoods.max() for variable, likelihoods in soft.items()}
    try:
        plan = Plan(factors, (*model.sizes, len(units)), (), {*hard, *history}, weights, rows=n_rows)
    except TooLargeError:
        return {}
    is_quicker = n_rows * sum(plan.products) < len(variables) * _ENTRIES_PER_STEP * len(plan.steps)
    if not is_quicker or plan.memory > engine.memory_limit / 2:
        return {}

    shape = [model.sizes[variable] for variable in history]
    slots = {variable: slot for slot, variable in enumerate(plan.weighted, len(factors))}
    shares = {variable: np.empty((model.sizes[variable], n_rows)) for variable in variables}
    n_batches = math.ceil(n_rows * plan.memory / min(_BATCH_BYTES, engine.memory_limit / 2))
    for rows in np.array_split(np.arange(n_rows), min(n_batches, n_rows)):
        codes = dict(zip(history, np.unravel_index(rows, shape), strict=True))
        codes |= {variable: np.full(len(rows), code) for variable, code in hard.items()}
        by_row = {variable: own[:, None].repeat(len(rows), axis=1) for variable, own in weights.items()}
        run = Run(plan, load_leaves(plan, codes, by_row, len(rows)), FLOATS)
        gradients = run.gradients(slots.values(), np.full(len(rows), -log_likelihood))
        for variable, share in shares.items():
            share[:, rows] = gradients[slots[variable]] * by_row[variable]
    return {variable: share.reshape(-1, *shape) for variable, share in shares.items()}


def _best_total(rollback: Rollback, shares: np.ndarray, history: Scope, decision: int) -> np.ndarray:
    """Roll the history back, with the first axis known from the decision onwards."""
    for variable in reversed(history):
        shares = shares.max(axis=-1) if variable in rollback.open else shares.sum(axis=-1)
        if variable == decision:
            shares = shares.sum(axis=0)
    return shares
