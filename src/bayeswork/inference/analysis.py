"""What an answer rests on: its findings, its table entries, and the tests not yet made."""

import math
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import Scope
from bayeswork.inference.rows import posteriors
from bayeswork.inference.run import Run, observed_part
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import BLANK, Evidence
from bayeswork.model.model import Model

# Values that differ by less are ties, which keep the network's order whatever the rounding.
_TIE_DECIMALS = 12


def next_test(engine: Engine, targets: Scope, evidence: Evidence) -> pd.Series:
    """The mutual information, in bits, between the targets and each other unobserved variable."""
    model = engine.model
    belief = engine.posterior(targets, evidence)
    information = _entropies(engine, evidence)
    for codes in np.argwhere(belief > 0):
        outcome = dict(zip(targets, codes.tolist(), strict=True))
        information -= belief[tuple(codes)] * _entropies(engine, evidence.adding(outcome))
    bits = pd.Series(np.where(information > 10.0**-_TIE_DECIMALS, information, 0), name="bits")
    bits = bits.drop([*targets, *evidence.hard])
    bits = bits.iloc[_largest_first(bits)]
    return bits.set_axis(pd.Index([model.names[variable] for variable in bits.index], name="variable"))


def _entropies(engine: Engine, evidence: Evidence) -> np.ndarray:
    beliefs = np.concatenate(engine.marginals(evidence))
    terms = -beliefs * np.log2(np.where(beliefs > 0, beliefs, 1))
    return np.bincount(engine.model.all_states.codes[0], terms)


def _largest_first(values: Any) -> np.ndarray:
    return np.argsort(-np.abs(np.asarray(values)).round(_TIE_DECIMALS), kind="stable")


def influence(engine: Engine, targets: Scope, evidence: Evidence) -> pd.DataFrame:
    """The answer without each finding, as a table of cases in which each row leaves one out."""
    answer = engine.posterior(targets, evidence).ravel()
    findings = [*evidence.hard, *evidence.soft]
    hard, soft = evidence.softened(engine.model, targets)
    columns = {}
    for row, variable in enumerate(findings):
        left_out = np.arange(len(findings)) == row
        if variable in hard:
            columns[variable] = np.where(left_out, BLANK, hard[variable])
        else:
            columns[variable] = np.where(left_out, 1, soft[variable][:, None] / soft[variable].max())
    index = pd.Index([engine.model.names[variable] for variable in findings], name="without")
    without = posteriors(engine, columns, index, targets)
    return without.iloc[_largest_first(np.abs(without.to_numpy() - answer).sum(axis=1))]


def sensitivity(engine: Engine, event: dict[int, int], evidence: Evidence) -> pd.DataFrame:
    """The derivative of P(event | evidence) by every table entry, the rest of its row moving in proportion."""
    model = engine.model
    slopes = [np.zeros(table.shape) for table in model.tables]
    given = engine.run("likelihood", evidence)
    if not evidence.contradicts(event):
        with_event = evidence.adding(event)
        both = engine.attempt("likelihood", with_event)
        # The quotient rule, for P(event, evidence) / P(evidence).
        with np.errstate(over="ignore", invalid="ignore"):
            _add_gradients(slopes, both, with_event, -given.log_total, 1)
            _add_gradients(slopes, given, evidence, -given.log_total, -math.exp(both.log_total - given.log_total))
    if steep := [name for name, slope in zip(model.names, slopes, strict=True) if not np.isfinite(slope).all()]:
        raise BayesworkError(f"The evidence all but refutes a 0 in the table of {steep[0]}: its derivative overflows")
    derivatives = [_in_proportion(table, slope) for table, slope in zip(model.tables, slopes, strict=True)]
    report = pd.DataFrame(_entry_labels(model))
    report["probability"] = np.concatenate([table.ravel() for table in model.tables])
    report["derivative"] = np.concatenate([derivative.ravel() for derivative in derivatives])
    return report.iloc[_largest_first(report["derivative"])].reset_index(drop=True)


def _add_gradients(slopes: list[np.ndarray], run: Run, evidence: Evidence, log_scale: float, factor: float) -> None:
    gradients = run.gradients(range(len(run.plan.tables)), log_scale)
    for slot, family in enumerate(run.plan.families[: len(run.plan.tables)]):
        part = observed_part(family, evidence.hard)
        slopes[family[-1]][part] += factor * run.arithmetic.decode(gradients[slot])


def _in_proportion(table: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """What one entry gains the rest of its row loses, in proportion, or evenly if they are all 0."""
    if table.shape[-1] == 1:
        return np.zeros(table.shape)
    rest = _sum_of_others(table)
    evenly = _sum_of_others(slope) / (table.shape[-1] - 1)
    return slope - np.divide(_sum_of_others(table * slope), rest, out=evenly, where=rest > 0)


def _sum_of_others(rows: np.ndarray) -> np.ndarray:
    # Running sums from both ends: subtracting an entry from the total would lose tiny neighbours.
    others = np.zeros(rows.shape)
    others[..., 1:] += rows[..., :-1].cumsum(axis=-1)
    others[..., :-1] += rows[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return others


def _entry_labels(model: Model) -> dict[str, list[Any]]:
    labels: dict[str, list[Any]] = {"variable": [], "state": [], "given": []}
    for node, parents in zip(model.nodes, model.parents, strict=True):
        findings = [[f"{model.names[p]}={state}" for state in model.nodes[p].states] for p in parents]
        rows = list(map(", ".join, product(*findings)))
        labels["variable"] += [node.name] * (len(rows) * len(node.states))
        labels["state"] += node.states * len(rows)
        labels["given"] += [row for row in rows for _ in node.states]
    return labels
