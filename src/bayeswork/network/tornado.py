"""One-way sensitivity analysis of P(event | evidence), and its tornado diagram.

When one parameter p varies and the rest of its row co-varies in proportion, P(event, evidence) and P(evidence) are both
linear in p. Their quotient is therefore monotonic, and takes its extremes at the ends of p's range.
"""

import math
from collections.abc import Sequence
from os import PathLike
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, ModelError, check_count
from bayeswork.core.labels import State
from bayeswork.core.numbers import as_number, is_real
from bayeswork.core.terminal import escape_controls
from bayeswork.inference.execution import index_observed
from bayeswork.inference.semirings import snap_to_zero
from bayeswork.network.cpts import match_rules
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence, format_probability
from bayeswork.network.model import Model
from bayeswork.network.nodes import Binomial, NoisyOr, Rules
from bayeswork.network.plates import UNTYING_ADVICE, refuse_plates
from bayeswork.network.sensitivity import (
    check_report_size,
    estimate_report_bytes,
    label_rows,
    list_chance_variables,
    rank_by_magnitude,
    sum_others,
)
from bayeswork.render.picture import (
    BLUE,
    LINE_COLOUR,
    ORANGE,
    TEXT_COLOUR,
    Picture,
    build_picture,
    colour_text,
    escape_label,
)

_PLOT_WIDTH, _BAR_HEIGHT = 320, 16  # in points; the width runs from the lowest probability to the highest
_LABEL_WIDTH = 44  # characters in a line of a label


class Spread(NamedTuple):
    """How far a parameter p varies: by ± size or, if `relative`, by ± size · min(p, 1 - p)."""

    size: float
    relative: bool

    def vary(self, values: np.ndarray, complements: np.ndarray) -> np.ndarray:
        """Return the lower and upper end of each value's range, along a new first axis."""
        step = self.size * np.minimum(values, complements) if self.relative else self.size
        return np.clip([values - step, values + step], 0, 1)

    def __str__(self) -> str:
        return f"±{100 * self.size:g}%" if self.relative else f"±{self.size:g}"


class _Parameters(NamedTuple):
    """A node's parameters as the user gave them, with a row for each row of a CPT, rule, or cause of a noisy-OR.

    A mass is a pair along the first axis: P(assignments, event | evidence) and P(assignments | evidence).
    """

    labels: Sequence[str]
    states: Sequence[State]
    values: np.ndarray  # (rows, states)
    mass: np.ndarray  # (2, rows, states): of the assignments that use each parameter
    mass_elsewhere: np.ndarray  # (2, rows): of those that do not use the row


def compute_tornado(engine: Engine, event: dict[int, int], evidence: Evidence, spread: Spread) -> "Tornado":
    """Return the range of P(event | evidence) as each free parameter varies alone, widest first."""
    if not (is_real(spread.size) and 0 < spread.size <= 1):
        raise BayesworkError(f"spread is a number above 0 and at most 1, such as 0.1, not {spread.size!r}")
    model = engine.model
    variables = _list_varied(model, model.ancestors([*event, *evidence.hard, *evidence.soft]))
    tabular = [variable for variable in variables if not isinstance(model.nodes[variable].table, NoisyOr | Rules)]
    needed = sum(estimate_report_bytes(model, variable) for variable in tabular) + 64 * sum(map(np.size, model.cpts))
    check_report_size(needed, engine.memory_limit)

    probability = engine.probability(event, evidence)
    # Likelihoods of 1 change nothing, but keep the event's ancestors from being pruned.
    vacuous = {variable: np.ones(model.sizes[variable]) for variable in event if variable not in evidence.hard}
    overall = _compute_family_posteriors(engine, evidence._replace(soft=vacuous | evidence.soft))
    given_event = _compute_family_posteriors(engine, evidence.with_event(event)) if probability else overall
    parts = []
    for variable in variables:
        mass = np.stack([probability * given_event[variable], overall[variable]])
        parts.append(_vary_node(model.names[variable], _collect_parameters(model, variable, mass), probability, spread))
    report = pd.DataFrame({column: np.concatenate([part[column] for part in parts]) for column in parts[0]})
    order = rank_by_magnitude(report["swing"] / report["high"].max())
    tornado = Tornado(report.infer_objects().iloc[order].reset_index(drop=True))
    question = format_probability(model, event, evidence)
    tornado.attrs.update(question=question, answer=probability, spread=str(spread))
    return tornado


def _list_varied(model: Model, relevant: set[int]) -> list[int]:
    """Return the variables that have parameters. Refuse a `relevant` one in which the joint is not linear."""
    refuse_plates(model.typed_nodes, f"so the answer need not be monotonic in it; use `sensitivity`. {UNTYING_ADVICE}")
    for node in (model.nodes[variable] for variable in sorted(relevant)):
        if isinstance(node.table, Binomial) and not node.table.parents:
            raise ModelError(
                f"A tornado cannot vary the p of the Binomial of {node.name}, since the answer need not be "
                "monotonic in p. Make p a parent whose states are the values to try, and use `what_if`"
            )
    return [v for v in list_chance_variables(model) if not isinstance(model.nodes[v].table, Binomial)]


def _compute_family_posteriors(engine: Engine, evidence: Evidence) -> list[np.ndarray]:
    """Return P(parents, variable | evidence) for each variable, or zeros if it is not an ancestor of the evidence."""
    execution = engine.run("likelihood", evidence)
    plan = execution.plan
    posteriors = [np.zeros(cpt.shape) for cpt in engine.model.cpts]
    for slot, belief in enumerate(execution.beliefs(list(enumerate(plan.scopes[: len(plan.tables)])))):
        family = plan.families[slot]
        posteriors[family[-1]][index_observed(family, evidence.hard)] = belief
    return posteriors


def _collect_parameters(model: Model, variable: int, mass: np.ndarray) -> _Parameters:
    """Attribute the mass of each CPT entry, of shape (2, *parents, states), to the node's parameters."""
    node, size = model.nodes[variable], model.sizes[variable]
    if isinstance(node.table, NoisyOr):
        return _collect_noisy_or(model, variable, node.table, mass)
    values, mass = model.cpts[variable].reshape(-1, size), mass.reshape(2, -1, size)
    if isinstance(node.table, Rules):
        rule_by_row = match_rules(node.table, model.get_axes(variable)).ravel()
        rules, first_rows = np.unique(rule_by_row, return_index=True)
        labels = [_label_rule(node.table, rule) for rule in rules]
        values = values[first_rows]
        mass = np.stack([mass[:, rule_by_row == rule].sum(axis=1) for rule in rules], axis=1)
    else:
        labels = label_rows(model, variable)
    return _Parameters(labels, node.states, values, mass, sum_others(mass.sum(axis=-1)))


def _label_rule(table: Rules, position: int) -> str:
    if position < 0:
        return "otherwise"
    choices = table.rules[position].choices()
    conditions = [f"{parent}={' or '.join(map(str, states))}" for parent, states in choices.items()]
    return f"rule {position + 1}: {', '.join(conditions)}"


def _collect_noisy_or(model: Model, variable: int, table: NoisyOr, mass: np.ndarray) -> _Parameters:
    """Treat the leak and each cause as a row of two parameters: it produces the effect, or it is inhibited."""
    axes, states = model.get_axes(variable), model.nodes[variable].states
    effect = model.states[variable].position(table.state)
    labels, strengths, present = ["leak"], [float(as_number(table.leak, "A leak"))], [np.True_]
    for parent, by_state in table.causes.items():
        axis = axes.find_axis(parent)
        for state, strength in by_state.items():
            code = axes.parent_states[axis].position(state)
            labels.append(f"cause {axes.parents[axis]}={axes.parent_states[axis].labels[code]}")
            strengths.append(float(as_number(strength, "A cause")))
            present.append(np.indices(axes.parent_sizes, sparse=True)[axis] == code)

    p_effect = model.cpts[variable][..., effect]
    with_effect, overall = mass[..., effect], mass.sum(axis=-1)
    by_cause, elsewhere = np.zeros((2, len(labels), 2)), np.zeros((2, len(labels)))
    parent_axes = tuple(range(1, overall.ndim))
    for cause, (strength, where) in enumerate(zip(strengths, present, strict=True)):
        p_fired = np.minimum(1, strength / np.where(p_effect > 0, p_effect, 1))  # given the effect and the parents
        by_cause[:, cause, 0] = (with_effect * p_fired).sum(parent_axes, where=where)
        by_cause[:, cause, 1] = (with_effect * (1 - p_fired) + mass[..., 1 - effect]).sum(parent_axes, where=where)
        elsewhere[:, cause] = overall.sum(parent_axes, where=~where)
    values = np.column_stack([strengths, np.subtract(1, strengths)])
    return _Parameters(labels, [states[effect], states[1 - effect]], values, by_cause, elsewhere)


def _vary_node(name: object, parameters: _Parameters, probability: float, spread: Spread) -> dict[str, np.ndarray]:
    """Return the report's columns for one node, by evaluating each parameter's sensitivity function at both ends."""
    values, complements = parameters.values, sum_others(parameters.values)
    can_vary = (values > 0) & (complements > 0)
    ends = spread.vary(values, complements)
    end_complements = spread.vary(complements, values)[::-1]  # 1 - ends would lose a tiny complement
    answers = np.full(ends.shape, probability)
    slope = parameters.mass / np.where(can_vary, values, 1)
    complement_slope = sum_others(parameters.mass) / np.where(can_vary, complements, 1)
    for answer, end, complement in zip(answers, ends, end_complements, strict=True):
        with_event, overall = parameters.mass_elsewhere[..., None] + slope * end + complement_slope * complement
        # Where an end makes the evidence impossible, the answer is constant all the way to it.
        np.divide(with_event, overall, out=answer, where=overall > 0)
    swing = abs(snap_to_zero(answers[1] - answers[0], answers[1] + answers[0]))
    answers = np.where(swing > 0, np.minimum(answers, 1), probability)

    rows, codes = np.nonzero(_select_free(can_vary, swing))
    low_end = (answers[1] < answers[0])[rows, codes].astype(int)
    return {
        "variable": np.full(len(rows), name, dtype=object),
        "state": np.array(parameters.states, dtype=object)[codes],
        "given": np.array(parameters.labels, dtype=object)[rows],
        "probability": values[rows, codes],
        "low": answers[low_end, rows, codes],
        "high": answers[1 - low_end, rows, codes],
        "swing": swing[rows, codes],
        "low_at": ends[low_end, rows, codes],
        "high_at": ends[1 - low_end, rows, codes],
    }


def _select_free(can_vary: np.ndarray, swing: np.ndarray) -> np.ndarray:
    """Return a mask of the free parameters. A row sums to 1, so it omits its last entry of least swing."""
    widths = np.where(can_vary, swing, np.inf)
    narrowest = np.isclose(widths, widths.min(axis=-1, keepdims=True), rtol=1e-6, atol=0)
    narrowest |= can_vary & (can_vary.sum(axis=-1, keepdims=True) == 2)
    last = can_vary.shape[-1] - 1 - narrowest[:, ::-1].argmax(axis=-1)
    return can_vary & (np.arange(can_vary.shape[-1]) != last[:, None])


class Tornado(pd.DataFrame):
    """A one-way sensitivity report: a DataFrame that can draw itself. Frames derived from it are plain DataFrames.

    `attrs` holds the `question`, its `answer` under the unchanged CPTs, and the `spread`.
    """

    def __repr__(self) -> str:
        return "\n".join(map(escape_controls, super().__repr__().split("\n")))

    def draw(self, bars: int = 12) -> Picture:
        """Draw the tornado diagram, with the widest swings as bars on either side of the answer.

        Parameters
        ----------
        bars : int
            The largest number of bars to draw. A bar that is too narrow to see is left out.

        Returns
        -------
        Picture
        """
        check_count(bars, "bars")
        return _draw_tornado(self, bars, **self.attrs)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the tornado diagram to a file. Use `to_csv` to write the numbers.

        Parameters
        ----------
        path : str or Path
            A name that ends in .svg, .png, .pdf, .html or .dot.
        """
        self.draw().save(path)


class _Scale(NamedTuple):
    """The diagram's horizontal axis. Bars start at the `baseline`, and `span` is the range that fills the plot."""

    baseline: float
    span: float
    decimals: int

    def format_percent(self, probability: float) -> str:
        return f"{probability:.{self.decimals}%}"

    def draw_bar(self, end: float, is_raised: bool, align: str) -> str:
        """Return a Graphviz HTML cell with a labelled bar out to `end`. The baseline is on its `align` side."""
        width = round(_PLOT_WIDTH * abs(end - self.baseline) / self.span)
        text_width = 44 + 7 * self.decimals
        cells = [f'<td align="{align}" cellpadding="4" width="{text_width}">{self.format_percent(end)}</td>']
        if width:
            colour = ORANGE.strong if is_raised else BLUE.strong
            cells.append(f'<td fixedsize="true" width="{width}" height="{_BAR_HEIGHT}" bgcolor="{colour}"></td>')
        if align == "left":
            cells.reverse()
        # Graphviz would stretch a table with no fixed size to fill its cell.
        size = f'fixedsize="true" width="{width + text_width}" height="{_BAR_HEIGHT + 8}"'
        table = f'<table {size} align="{align}" border="0" cellspacing="0" cellpadding="0">'
        return f'<td cellpadding="0">{table}<tr>{"".join(cells)}</tr></table></td>'


def _draw_tornado(report: pd.DataFrame, bars: int, question: str, answer: float, spread: str) -> Picture:
    nonzero = report[report["swing"] > 0]
    shown = nonzero[nonzero["swing"] > nonzero["swing"].max() / _PLOT_WIDTH].head(bars)
    if shown.empty:
        return build_picture(['shape=plain label="No number in the tables makes a difference"'], [], title=question)
    span = shown["high"].max() - shown["low"].min()
    scale = _Scale(answer, span, decimals=max(1, -math.floor(math.log10(span))))
    rows = []
    for bar in shown.itertuples():
        name = f"<b>{escape_label(f'{bar.variable}={bar.state}', _LABEL_WIDTH)}</b>"
        if bar.given:
            name += f"<br/>{escape_label(bar.given, _LABEL_WIDTH)}"
        lower, upper = sorted([bar.low_at, bar.high_at])
        cells = [
            f'<td align="left" balign="left">{name}</td>',
            f'<td align="right"><font color="{LINE_COLOUR}">{_format_end(lower)} to {_format_end(upper)}  </font></td>',
            scale.draw_bar(bar.low, bar.low_at == upper, align="right"),
            f'<td width="1" cellpadding="0" bgcolor="{TEXT_COLOUR}"></td>',
            scale.draw_bar(bar.high, bar.high_at == upper, align="left"),
        ]
        rows.append(f"<tr>{''.join(cells)}</tr>")
    table = f'<table border="0" cellspacing="0" cellpadding="4">{"".join(rows)}</table>'
    legend = [
        f"Each number moves {spread} on its own: "
        f"{colour_text(BLUE, '<b>down</b>')} or {colour_text(ORANGE, '<b>up</b>')}"
    ]
    if len(nonzero) > len(shown):
        legend.append(f"The {len(shown)} widest of {len(nonzero):,} that matter")
    title = f"{question} = {scale.format_percent(answer)}"
    return build_picture([f"shape=plain fontsize=11 label=<{table}>"], [], key=legend, title=title)


def _format_end(probability: float) -> str:
    """Format three significant digits of a probability, or of its complement if it is nearly 1."""
    if 0.999 < probability < 1:
        return f"1 − {1 - probability:.3g}"
    return f"{probability:.3g}"
