"""How the probability of an event moves with the numbers in the tables."""

import math
from itertools import product

import numpy as np
import pandas as pd

from bayeswork.inference.analysis import check_report, largest_first
from bayeswork.inference.engine import Engine
from bayeswork.inference.run import Run, observed_part
from bayeswork.model.entries import sum_of_later
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import Evidence
from bayeswork.model.model import Model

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
