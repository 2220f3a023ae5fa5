"""Sensitivity analysis of a posterior: to the evidence, to observations not yet made, and to the CPT entries."""

import math
from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import format_list
from bayeswork.inference.elimination import Scope
from bayeswork.inference.execution import Execution, index_observed
from bayeswork.network.batch import compute_posteriors
from bayeswork.network.cpts import sum_tails
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model

_TIE_DECIMALS = 12  # with more, rounding error would reorder ties; with fewer, real differences would be lost
_BYTES_PER_REPORT_ROW = 200  # while a report is built and sorted, not counting the text of its labels


def rank_by_information(engine: Engine, targets: Scope, evidence: Evidence) -> pd.Series:
    """Rank the unobserved variables X that no open decision affects by I(X; targets | evidence), in bits."""
    model = engine.model
    model.check_decided(model.ancestors([*targets, *evidence.hard, *evidence.soft]), evidence.hard)
    arbitrary_options = {decision: 0 for decision in model.decisions if decision not in evidence.hard}
    evidence = evidence.with_event(arbitrary_options)
    posterior = engine.posterior(targets, evidence)
    information = _compute_entropies(engine, evidence)
    for codes in np.argwhere(posterior > 0):
        outcome = dict(zip(targets, codes.tolist(), strict=True))
        information -= posterior[tuple(codes)] * _compute_entropies(engine, evidence.with_event(outcome))
    information[information < 10.0**-_TIE_DECIMALS] = 0
    excluded = {*targets, *evidence.hard, *model.descendants(arbitrary_options)}
    ranked = [variable for variable in rank_by_magnitude(information).tolist() if variable not in excluded]
    index = pd.Index([model.names[variable] for variable in ranked], name="variable")
    return pd.Series(information[ranked], index, name="bits")


def _compute_entropies(engine: Engine, evidence: Evidence) -> np.ndarray:
    marginals = np.concatenate(engine.marginals(evidence))
    terms = -marginals * np.log2(np.where(marginals > 0, marginals, 1))
    variables = np.repeat(np.arange(len(engine.model.sizes)), engine.model.sizes)
    return np.bincount(variables, terms)


def leave_out_evidence(engine: Engine, targets: Scope, evidence: Evidence) -> pd.DataFrame:
    """Return the posterior with each piece of evidence left out in turn, ranked by how far it moves in the L1 norm."""
    posterior = engine.posterior(targets, evidence).ravel()
    observed = [variable for variable in (*evidence.hard, *evidence.soft) if variable not in engine.model.decisions]
    hard, soft = evidence.soften(engine.model, targets)
    columns = {}
    for variable in (*hard, *soft):
        left_out = np.equal(observed, variable)
        if variable in hard:
            columns[variable] = np.where(left_out, MISSING, hard[variable])
        else:
            columns[variable] = np.where(left_out, 1, soft[variable][:, None] / soft[variable].max())
    index = pd.Index([engine.model.names[variable] for variable in observed], name="without")
    without = compute_posteriors(engine, columns, index, targets)
    distances = np.abs(without.to_numpy() - posterior).sum(axis=1)
    return without.iloc[rank_by_magnitude(distances)]


def vary_evidence(engine: Engine, targets: Scope, by: Scope, evidence: Evidence) -> pd.DataFrame:
    """Return P(targets | by, evidence), with a row for each joint state of `by`. An impossible row is NaN."""
    model = engine.model
    if both := [model.names[variable] for variable in by if variable in targets]:
        raise BayesworkError(f"{format_list(both)} is a target, so it cannot also be varied")
    check_report_size(24 * model.size(by + targets), engine.memory_limit)  # three copies, in floats
    hard = {variable: code for variable, code in evidence.hard.items() if variable not in by}
    soft = {variable: likelihoods for variable, likelihoods in evidence.soft.items() if variable not in by}
    evidence = Evidence(hard, soft)
    decisions = tuple(variable for variable in by if variable in model.decisions)
    queried = tuple(variable for variable in by if variable not in decisions) + targets
    joint = np.zeros([model.sizes[variable] for variable in decisions + queried])
    for options in np.ndindex(joint.shape[: len(decisions)]):
        decided = evidence.with_event(dict(zip(decisions, options, strict=True)))
        execution = engine.run_unchecked("posterior", decided, queried)
        if execution.is_possible:
            joint[options] = execution.posterior()
    if not joint.any():
        raise evidence.make_impossible_error(model)
    axes = [(decisions + queried).index(variable) for variable in by + targets]
    rows = joint.transpose(axes).reshape(model.size(by), -1)
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(rows / rows.sum(axis=1, keepdims=True), model.make_index(by), model.make_index(targets))


def compute_derivatives(engine: Engine, event: dict[int, int], evidence: Evidence) -> pd.DataFrame:
    """Return the derivative of P(event | evidence) with respect to each CPT entry, under proportional co-variation."""
    model = engine.model
    variables = list_chance_variables(model)
    check_report_size(sum(estimate_report_bytes(model, variable) for variable in variables), engine.memory_limit)
    partials = _compute_partials(engine, event, evidence)
    for variable in variables:
        if not np.isfinite(partials[variable]).all():
            name = model.names[variable]
            raise BayesworkError(
                f"The derivative at a 0 in the CPT of {name} overflows: the evidence nearly refutes it"
            )
    owners = [model.plate_of.get(name, name) for name in model.names]
    pooled, variables = model.pool_copies(partials), model.list_distinct_cpts()  # a plate's entry moves in every copy
    labels: dict[str, list[object]] = {"variable": [], "state": [], "given": []}
    for variable in variables:
        rows, states = label_rows(*model.locate_cpt(owners[variable])), model.nodes[variable].states
        labels["variable"] += [owners[variable]] * (len(rows) * len(states))
        labels["state"] += states * len(rows)
        labels["given"] += [row for row in rows for _ in states]
    report = pd.DataFrame(labels)
    report["probability"] = np.concatenate([model.cpts[variable].ravel() for variable in variables])
    report["derivative"] = np.concatenate([_covary_rows(model.cpts[v], pooled[v]).ravel() for v in variables])
    return report.iloc[rank_by_magnitude(report["derivative"])].reset_index(drop=True)


def _compute_partials(engine: Engine, event: dict[int, int], evidence: Evidence) -> list[np.ndarray]:
    """Return the partial derivative for each CPT entry, by the quotient rule on P(event, evidence) / P(evidence)."""
    partials = [np.zeros(cpt.shape) for cpt in engine.model.cpts]
    marginal = engine.run("likelihood", evidence)
    if evidence.contradicts(event):
        return partials

    def add_gradients(execution: Execution, codes: dict[int, int], coefficient: float) -> None:
        n_cpts = len(execution.plan.tables)
        gradients = execution.gradients(range(n_cpts), -marginal.log_total)
        for slot, family in enumerate(execution.plan.families[:n_cpts]):
            gradient = execution.semiring.decode(gradients[slot])
            partials[family[-1]][index_observed(family, codes)] += coefficient * gradient

    with_event = evidence.with_event(event)
    joint = engine.run_unchecked("likelihood", with_event)
    with np.errstate(over="ignore", invalid="ignore"):
        add_gradients(joint, with_event.hard, 1)
        add_gradients(marginal, evidence.hard, -math.exp(joint.log_total - marginal.log_total))
    return partials


def _covary_rows(cpt: np.ndarray, partials: np.ndarray) -> np.ndarray:
    """Return the derivatives when the rest of a row compensates for an entry: in proportion, or evenly if all 0."""
    if cpt.shape[-1] == 1:
        return np.zeros(cpt.shape)
    rest = sum_others(cpt)
    evenly = sum_others(partials) / (cpt.shape[-1] - 1)
    return partials - np.divide(sum_others(cpt * partials), rest, out=evenly, where=rest > 0)


def sum_others(rows: np.ndarray) -> np.ndarray:
    """Sum the rest of each entry's row. Subtracting the entry from the row's total would lose tiny neighbours."""
    return sum_tails(rows) + sum_tails(rows[..., ::-1])[..., ::-1]


def rank_by_magnitude(values: ArrayLike) -> np.ndarray:
    """Return the indices that sort the values by decreasing absolute value. Ties keep their order."""
    return np.argsort(-np.abs(np.asarray(values)).round(_TIE_DECIMALS), kind="stable")


def list_chance_variables(model: Model) -> list[int]:
    if len(model.decisions) == len(model.names):
        raise BayesworkError("The network has only decisions, and no probabilities to vary")
    return [variable for variable in range(len(model.names)) if variable not in model.decisions]


def label_rows(model: Model, variable: int) -> list[str]:
    """Return a label such as "A=a, B=b" for each row of the variable's CPT."""
    return list(map(", ".join, product(*_label_parent_states(model, variable))))


def _label_parent_states(model: Model, variable: int) -> list[list[str]]:
    parents = [model.nodes[parent] for parent in model.parents[variable]]
    return [[f"{parent.name}={state}" for state in parent.states] for parent in parents]


def estimate_report_bytes(model: Model, variable: int) -> int:
    """Return the memory needed by a report with a labelled row for each entry of the variable's CPT."""
    longest_row = ", ".join(max(labels, key=len) for labels in _label_parent_states(model, variable))
    longest_state = f"{model.names[variable]}{max(map(str, model.nodes[variable].states), key=len)}"
    return model.cpts[variable].size * (_BYTES_PER_REPORT_ROW + 3 * len((longest_row + longest_state).encode()))


def check_report_size(needed: int, limit: float) -> None:
    if needed > limit:
        need = f"{Decimal(needed) / 10**6:,.0f} MB"
        raise TooLargeError(f"This report needs {need}, and the network's memory_limit is {limit / 1e6:,.4g} MB")
