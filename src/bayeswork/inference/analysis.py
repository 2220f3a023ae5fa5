"""What an answer rests on: its findings, the tests not yet made, and what might be found instead."""

from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import Scope
from bayeswork.inference.rows import posteriors
from bayeswork.model.errors import BayesworkError, TooLargeError
from bayeswork.model.evidence import BLANK, Evidence
from bayeswork.model.labels import listed

# Values that differ by less are ties, which keep the network's order whatever the rounding.
_TIE_DECIMALS = 12


def largest_first(values: ArrayLike) -> np.ndarray:
    """The positions of the values, from the largest in size to the smallest."""
    return np.argsort(-np.abs(np.asarray(values)).round(_TIE_DECIMALS), kind="stable")


def next_test(engine: Engine, targets: Scope, evidence: Evidence) -> pd.Series:
    """The bits that each unobserved variable would tell about the targets, unless an open decision affects it."""
    model = engine.model
    model.require_decided(model.ancestors([*targets, *evidence.hard, *evidence.soft]), evidence.hard)
    any_options = {decision: 0 for decision in model.decisions if decision not in evidence.hard}
    evidence = evidence.adding(any_options)
    belief = engine.posterior(targets, evidence)
    information = _entropies(engine, evidence)
    for codes in np.argwhere(belief > 0):
        outcome = dict(zip(targets, codes.tolist(), strict=True))
        information -= belief[tuple(codes)] * _entropies(engine, evidence.adding(outcome))
    information[information < 10.0**-_TIE_DECIMALS] = 0
    excluded = {*targets, *evidence.hard, *model.descendants(any_options)}
    ranked = [variable for variable in largest_first(information).tolist() if variable not in excluded]
    index = pd.Index([model.names[variable] for variable in ranked], name="variable")
    return pd.Series(information[ranked], index, name="bits")


def _entropies(engine: Engine, evidence: Evidence) -> np.ndarray:
    beliefs = np.concatenate(engine.marginals(evidence))
    terms = -beliefs * np.log2(np.where(beliefs > 0, beliefs, 1))
    owners = np.repeat(np.arange(len(engine.model.sizes)), engine.model.sizes)
    return np.bincount(owners, terms)


def influence(engine: Engine, targets: Scope, evidence: Evidence) -> pd.DataFrame:
    """The answer without each finding, as a table of cases in which each row leaves one out."""
    answer = engine.posterior(targets, evidence).ravel()
    findings = [variable for variable in (*evidence.hard, *evidence.soft) if variable not in engine.model.decisions]
    hard, soft = evidence.softened(engine.model, targets)
    columns = {}
    for variable in (*hard, *soft):
        left_out = np.equal(findings, variable)
        if variable in hard:
            columns[variable] = np.where(left_out, BLANK, hard[variable])
        else:
            columns[variable] = np.where(left_out, 1, soft[variable][:, None] / soft[variable].max())
    index = pd.Index([engine.model.names[variable] for variable in findings], name="without")
    without = posteriors(engine, columns, index, targets)
    distances = np.abs(without.to_numpy() - answer).sum(axis=1)
    return without.iloc[largest_first(distances)]


def what_if(engine: Engine, targets: Scope, by: Scope, evidence: Evidence) -> pd.DataFrame:
    """The targets' distribution for each combination of the `by` variables, or blanks where that cannot occur."""
    model = engine.model
    if both := [model.names[variable] for variable in by if variable in targets]:
        raise BayesworkError(f"{listed(both)} is asked about, so it cannot also be varied")
    check_report(24 * model.size(by + targets), engine.memory_limit)
    evidence = evidence._replace(
        hard={variable: code for variable, code in evidence.hard.items() if variable not in by},
        soft={variable: weights for variable, weights in evidence.soft.items() if variable not in by},
    )
    decisions = tuple(variable for variable in by if variable in model.decisions)
    chances = tuple(variable for variable in by if variable not in decisions)
    joint = np.zeros([model.sizes[variable] for variable in decisions + chances + targets])
    for options in np.ndindex(joint.shape[: len(decisions)]):
        run = engine.attempt(
            "posterior", evidence.adding(dict(zip(decisions, options, strict=True))), chances + targets
        )
        if run.possible:
            joint[options] = run.posterior()
    if not joint.any():
        raise evidence.impossible(model)
    axes = [(decisions + chances + targets).index(variable) for variable in by + targets]
    rows = joint.transpose(axes).reshape(model.size(by), -1)
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(rows / rows.sum(axis=1, keepdims=True), model.index(by), model.index(targets))


def check_report(needed: int, limit: float) -> None:
    """Refuse to list more rows than fit in memory."""
    if needed > limit:
        need = f"{Decimal(needed) / 10**6:,.0f} MB"
        raise TooLargeError(f"This report needs {need}, and the network's memory_limit is {limit / 1e6:,.4g} MB")
