"""What an answer rests on: its findings, the tests not yet made, and what might be found instead.

How the probability of an event moves with the numbers in the tables.
"""

import math
from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeswork.core.codes import BLANK
from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import listed
from bayeswork.inference.elimination import Scope
from bayeswork.inference.execution import Run, observed_part
from bayeswork.network.batch import posteriors
from bayeswork.network.cpts import sum_of_later
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model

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


_BYTES_PER_ENTRY = 200  # of a report while it is built and sorted, apart from the text of its labels


def sensitivity(engine: Engine, event: dict[int, int], evidence: Evidence) -> pd.DataFrame:
    """The derivative of P(event | evidence) by every table entry, the rest of its row moving in proportion."""
    model = engine.model
    variables = chance_variables(model)
    check_report(sum(report_bytes(model, variable) for variable in variables), engine.memory_limit)
    slopes = _slopes(engine, event, evidence)
    for variable in variables:
        if not np.isfinite(slopes[variable]).all():
            name = model.names[variable]
            raise BayesworkError(f"The evidence all but refutes a 0 in the table of {name}: its derivative overflows")
    labels: dict[str, list[object]] = {"variable": [], "state": [], "given": []}
    for variable in variables:
        rows, states = row_labels(model, variable), model.nodes[variable].states
        labels["variable"] += [model.names[variable]] * (len(rows) * len(states))
        labels["state"] += states * len(rows)
        labels["given"] += [row for row in rows for _ in states]
    report = pd.DataFrame(labels)
    report["probability"] = np.concatenate([model.tables[variable].ravel() for variable in variables])
    report["derivative"] = np.concatenate([_in_proportion(model.tables[v], slopes[v]).ravel() for v in variables])
    return report.iloc[largest_first(report["derivative"])].reset_index(drop=True)


def _slopes(engine: Engine, event: dict[int, int], evidence: Evidence) -> list[np.ndarray]:
    """The derivative by each entry alone, from the quotient rule for P(event, evidence) / P(evidence)."""
    slopes = [np.zeros(table.shape) for table in engine.model.tables]
    given = engine.run("likelihood", evidence)
    if evidence.contradicts(event):
        return slopes
    with_event = evidence.adding(event)
    both = engine.attempt("likelihood", with_event)
    with np.errstate(over="ignore", invalid="ignore"):
        _add_gradients(slopes, both, with_event, -given.log_total, 1)
        _add_gradients(slopes, given, evidence, -given.log_total, -math.exp(both.log_total - given.log_total))
    return slopes


def _add_gradients(slopes: list[np.ndarray], run: Run, evidence: Evidence, log_scale: float, factor: float) -> None:
    gradients = run.gradients(range(len(run.plan.tables)), log_scale)
    for slot, family in enumerate(run.plan.families[: len(run.plan.tables)]):
        part = observed_part(family, evidence.hard)
        slopes[family[-1]][part] += factor * run.arithmetic.decode(gradients[slot])


def _in_proportion(table: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """What one entry gains the rest of its row loses, in proportion, or evenly if they are all 0."""
    if table.shape[-1] == 1:
        return np.zeros(table.shape)
    rest = sum_of_others(table)
    evenly = sum_of_others(slope) / (table.shape[-1] - 1)
    return slope - np.divide(sum_of_others(table * slope), rest, out=evenly, where=rest > 0)


def sum_of_others(rows: np.ndarray) -> np.ndarray:
    """For each entry, the sum of the rest of its row. Subtracting it from the total would lose tiny neighbours."""
    return sum_of_later(rows) + sum_of_later(rows[..., ::-1])[..., ::-1]


def chance_variables(model: Model) -> list[int]:
    if len(model.decisions) == len(model.names):
        raise BayesworkError("The network has only decisions, and no probabilities to move")
    return [variable for variable in range(len(model.names)) if variable not in model.decisions]


def row_labels(model: Model, variable: int) -> list[str]:
    """Each row of the variable's table, as "A=a, B=b"."""
    return list(map(", ".join, product(*_parent_findings(model, variable))))


def report_bytes(model: Model, variable: int) -> int:
    """The memory that a labelled line for each entry of the variable's table needs."""
    longest = ", ".join(max(findings, key=len) for findings in _parent_findings(model, variable))
    own = f"{model.names[variable]}{max(map(str, model.nodes[variable].states), key=len)}"
    return model.tables[variable].size * (_BYTES_PER_ENTRY + 3 * len((longest + own).encode()))


def _parent_findings(model: Model, variable: int) -> list[list[str]]:
    parents = [model.nodes[parent] for parent in model.parents[variable]]
    return [[f"{parent.name}={state}" for state in parent.states] for parent in parents]
