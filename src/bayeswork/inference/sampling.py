"""Drawing cases from a network, exactly."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.inference.arithmetic import join
from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import check_memory
from bayeswork.inference.run import flat_position
from bayeswork.model.errors import BayesworkError, TooLargeError, check_count
from bayeswork.model.evidence import Columns, Evidence, code_type
from bayeswork.model.model import Model

Seed: TypeAlias = int | np.random.Generator | None

_WORKING_BYTES_PER_SAMPLE = 128


def check_samples(engine: Engine, count: Any, least: int) -> None:
    """Refuse a number of samples that makes no sense or would not fit."""
    check_count(count, "The number of samples", least)
    needed = int(count) * (len(engine.model.nodes) + _WORKING_BYTES_PER_SAMPLE)
    if needed > engine.memory_limit:
        raise TooLargeError(f"{count:,} samples need {needed:,} bytes, past the network's memory_limit")


def generator(seed: Seed) -> np.random.Generator:
    """A private source of random numbers."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise BayesworkError(f"A seed is a whole number from 0 up, or a NumPy Generator, not {seed!r}") from None


def draw(weights: np.ndarray, rows: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """A code for each sample, in proportion to its row of `weights`, which is taken flat."""
    size = weights.shape[-1]
    cumulative = weights.reshape(-1, size).cumsum(axis=1)
    with np.errstate(invalid="ignore"):  # a row of zeros is never drawn from
        cumulative /= cumulative[:, -1:]
    uniform = rng.random(count)
    start = rows * size
    codes = np.zeros(count, code_type(size))
    # A binary search of all the rows at once, for the first running total above the uniform number.
    while size > 1:
        half = size // 2
        beyond = cumulative.ravel()[half - 1 :].take(start) <= uniform
        step = beyond * codes.dtype.type(half)
        codes += step
        size -= half
        if size > 1:
            start = start + step
    return codes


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
