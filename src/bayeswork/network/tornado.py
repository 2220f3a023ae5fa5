"""The lowest and highest probability of an event as each typed number moves on its own.

A world's probability holds any one number p as a factor p, as a share of 1 - p, or not at all. So the probability
of the evidence, with the event or without, is linear in p, and their quotient is at its extremes at the two ends.

The tornado picture: a bar for each number, from the lowest answer that it gives to the highest.

The report that `Network.tornado` gives.
"""

import math
from collections.abc import Sequence
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, check_count
from bayeswork.core.labels import State
from bayeswork.core.numbers import as_number
from bayeswork.inference.execution import observed_part
from bayeswork.network.cpts import winning_rules
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.influence_diagrams import net_of
from bayeswork.network.model import Model
from bayeswork.network.nodes import NoisyOr, Rules
from bayeswork.network.sensitivity import (
    chance_variables,
    check_report,
    largest_first,
    report_bytes,
    row_labels,
    sum_of_others,
)
from bayeswork.render.picture import BLUE, INK, LINE, ORANGE, Picture, coloured, label, picture_of

if TYPE_CHECKING:
    from bayeswork.render.picture import Picture


class TypedRows(NamedTuple):
    """A table's rows as they were typed, and the probability, given the evidence, of the worlds that use them.

    `using` and `elsewhere` have a first axis of two: the worlds in which the event holds, and all worlds.
    """

    labels: Sequence[str]
    states: Sequence[State]
    chances: np.ndarray  # (rows, states)
    using: np.ndarray  # (2, rows, states)
    elsewhere: np.ndarray  # (2, rows)


class Spread(NamedTuple):
    """How far a number moves: by `size` or, if `relative`, by that share of its distance from the nearer of 0 and 1."""

    size: float
    relative: bool

    def ends(self, chances: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Each number moved down and moved up, along a new first axis. `rest` is what it leaves of its row."""
        step = self.size * np.minimum(chances, rest) if self.relative else self.size
        return np.clip([chances - step, chances + step], 0, 1)

    def __str__(self) -> str:
        return f"±{100 * self.size:g}%" if self.relative else f"±{self.size:g}"


def swings(engine: Engine, event: dict[int, int], evidence: Evidence, spread: Spread) -> pd.DataFrame:
    """A line for each free number, the widest swing first."""
    if not (isinstance(spread.size, Real) and 0 < spread.size <= 1):
        raise BayesworkError(f"spread is a number above 0 and at most 1, such as 0.1, not {spread.size!r}")
    model = engine.model
    variables = chance_variables(model)
    plain = [variable for variable in variables if not isinstance(model.nodes[variable].table, NoisyOr | Rules)]
    needed = sum(report_bytes(model, variable) for variable in plain) + 64 * sum(map(np.size, model.tables))
    check_report(needed, engine.memory_limit)

    probability = engine.probability(event, evidence)
    # Likelihoods that are all 1 change nothing, but bring the event's tables into the plan.
    anything = {variable: np.ones(model.sizes[variable]) for variable in event if variable not in evidence.hard}
    overall = _family_beliefs(engine, evidence._replace(soft=anything | evidence.soft))
    with_event = _family_beliefs(engine, evidence.adding(event)) if probability else overall
    parts = []
    for variable in variables:
        using = np.stack([probability * with_event[variable], overall[variable]])
        parts.append(_lines(model.names[variable], _typed_rows(model, variable, using), probability, spread))
    lines = pd.DataFrame({column: np.concatenate([part[column] for part in parts]) for column in parts[0]})
    order = largest_first(lines["swing"] / lines["high"].max())
    return lines.infer_objects().iloc[order].reset_index(drop=True)


def _family_beliefs(engine: Engine, evidence: Evidence) -> list[np.ndarray]:
    """The posterior of each entry of each table; 0 throughout a table that the evidence does not rest on."""
    run = engine.run("likelihood", evidence)
    slots = range(len(run.plan.tables))
    beliefs = [np.zeros(table.shape) for table in engine.model.tables]
    for slot, belief in zip(slots, run.beliefs([(slot, run.plan.scopes[slot]) for slot in slots]), strict=True):
        family = run.plan.families[slot]
        beliefs[family[-1]][observed_part(family, evidence.hard)] = belief
    return beliefs


def _typed_rows(model: Model, variable: int, using: np.ndarray) -> TypedRows:
    node, size = model.nodes[variable], model.sizes[variable]
    if isinstance(node.table, NoisyOr):
        return _causes(model, variable, node.table, using)
    chances, using = model.tables[variable].reshape(-1, size), using.reshape(2, -1, size)
    if isinstance(node.table, Rules):
        winners = winning_rules(node.table, model.axes(variable)).ravel()
        rules, first_rows = np.unique(winners, return_index=True)
        labels = [_rule_label(node.table, rule) for rule in rules]
        chances = chances[first_rows]
        using = np.stack([using[:, winners == rule].sum(axis=1) for rule in rules], axis=1)
    else:
        labels = row_labels(model, variable)
    return TypedRows(labels, node.states, chances, using, sum_of_others(using.sum(axis=-1)))


def _rule_label(table: Rules, position: int) -> str:
    if position < 0:
        return "otherwise"
    choices = table.rules[position].choices()
    conditions = [f"{parent}={' or '.join(map(str, states))}" for parent, states in choices.items()]
    return f"rule {position + 1}: {', '.join(conditions)}"


def _causes(model: Model, variable: int, table: NoisyOr, using: np.ndarray) -> TypedRows:
    """Each cause, and the leak, as a row of its own: it brings the effect about, or it fails to."""
    axes, states = model.axes(variable), model.nodes[variable].states
    effect = model.states[variable].position(table.state)
    labels, chances, present = ["leak"], [float(as_number(table.leak, "A leak"))], [np.True_]
    for parent, by_state in table.causes.items():
        axis = axes.axis_of(parent)
        for state, chance in by_state.items():
            code = axes.parent_states[axis].position(state)
            labels.append(f"cause {axes.parents[axis]}={axes.parent_states[axis].labels[code]}")
            chances.append(float(as_number(chance, "A cause")))
            present.append(np.indices(axes.parent_sizes, sparse=True)[axis] == code)

    chance_of_effect = model.tables[variable][..., effect]
    with_effect, overall = using[..., effect], using.sum(axis=-1)
    by_cause, elsewhere = np.zeros((2, len(labels), 2)), np.zeros((2, len(labels)))
    rows = tuple(range(1, overall.ndim))
    for cause, (chance, where) in enumerate(zip(chances, present, strict=True)):
        # Of the worlds with the effect, this share are those in which the cause was enough.
        enough = np.minimum(1, chance / np.where(chance_of_effect > 0, chance_of_effect, 1))
        by_cause[:, cause, 0] = (with_effect * enough).sum(rows, where=where)
        by_cause[:, cause, 1] = (with_effect * (1 - enough) + using[..., 1 - effect]).sum(rows, where=where)
        elsewhere[:, cause] = overall.sum(rows, where=~where)
    both_ways = np.column_stack([chances, np.subtract(1, chances)])
    return TypedRows(labels, [states[effect], states[1 - effect]], both_ways, by_cause, elsewhere)


def _lines(name: object, typed: TypedRows, probability: float, spread: Spread) -> dict[str, np.ndarray]:
    """The report's columns for one table."""
    rest = sum_of_others(typed.chances)
    movable = (typed.chances > 0) & (rest > 0)
    ends = spread.ends(typed.chances, rest)
    rests = spread.ends(rest, typed.chances)[::-1]  # 1 - ends would lose a tiny rest
    answers = np.full(ends.shape, probability)
    own = typed.using / np.where(movable, typed.chances, 1)
    others = sum_of_others(typed.using) / np.where(movable, rest, 1)
    for answer, end, left in zip(answers, ends, rests, strict=True):
        with_event, overall = typed.elsewhere[..., None] + own * end + others * left
        # Where an end makes the evidence impossible, the answer is the same all the way there.
        np.divide(with_event, overall, out=answer, where=overall > 0)
    swing = abs(net_of(answers[1] - answers[0], answers[1] + answers[0]))
    answers = np.where(swing > 0, np.minimum(answers, 1), probability)

    rows, codes = np.nonzero(_free(movable, swing))
    lowering = (answers[1] < answers[0])[rows, codes].astype(int)
    return {
        "variable": np.full(len(rows), name, dtype=object),
        "state": np.array(typed.states, dtype=object)[codes],
        "given": np.array(typed.labels, dtype=object)[rows],
        "probability": typed.chances[rows, codes],
        "low": answers[lowering, rows, codes],
        "high": answers[1 - lowering, rows, codes],
        "swing": swing[rows, codes],
        "low_at": ends[lowering, rows, codes],
        "high_at": ends[1 - lowering, rows, codes],
    }


def _free(movable: np.ndarray, swing: np.ndarray) -> np.ndarray:
    """The movable entries but one in each row, which follows from the others: the last of those that matter least."""
    widths = np.where(movable, swing, np.inf)
    narrowest = np.isclose(widths, widths.min(axis=-1, keepdims=True), rtol=1e-6, atol=0)
    narrowest |= movable & (movable.sum(axis=-1, keepdims=True) == 2)
    last = movable.shape[-1] - 1 - narrowest[:, ::-1].argmax(axis=-1)
    return movable & (np.arange(movable.shape[-1]) != last[:, None])


_WIDTH = 320  # points, from the lowest answer to the highest
_HEIGHT = 16
_LINE_LENGTH = 44


class _Scale(NamedTuple):
    """Where bars start, how long they are, and how their ends are written."""

    answer: float
    span: float
    decimals: int

    def percent(self, probability: float) -> str:
        return f"{probability:.{self.decimals}%}"

    def half(self, end: float, is_raised: bool, toward: str) -> str:
        """A cell with a bar out to this end, and its number beyond. The answer is `toward` its "left" or "right"."""
        width = round(_WIDTH * abs(end - self.answer) / self.span)
        room = 44 + 7 * self.decimals
        cells = [f'<td align="{toward}" cellpadding="4" width="{room}">{self.percent(end)}</td>']
        if width:
            colour = ORANGE.strong if is_raised else BLUE.strong
            cells.append(f'<td fixedsize="true" width="{width}" height="{_HEIGHT}" bgcolor="{colour}"></td>')
        if toward == "left":
            cells.reverse()
        # A table with no size of its own would be stretched to fill its cell.
        size = f'fixedsize="true" width="{width + room}" height="{_HEIGHT + 8}"'
        table = f'<table {size} align="{toward}" border="0" cellspacing="0" cellpadding="0">'
        return f'<td cellpadding="0">{table}<tr>{"".join(cells)}</tr></table></td>'


def draw_tornado(lines: pd.DataFrame, bars: int, question: str, answer: float, spread: str) -> Picture:
    """The first lines of a tornado report, as bars about the `answer` that the tables give as they stand."""
    moving = lines[lines["swing"] > 0]
    shown = moving[moving["swing"] > moving["swing"].max() / _WIDTH].head(bars)
    if shown.empty:
        return picture_of(['shape=plain label="No number in the tables makes a difference"'], [], title=question)
    span = shown["high"].max() - shown["low"].min()
    scale = _Scale(answer, span, decimals=max(1, -math.floor(math.log10(span))))
    rows = []
    for line in shown.itertuples():
        name = f"<b>{label(f'{line.variable}={line.state}', _LINE_LENGTH)}</b>"
        if line.given:
            name += f"<br/>{label(line.given, _LINE_LENGTH)}"
        least, most = sorted([line.low_at, line.high_at])
        cells = [
            f'<td align="left" balign="left">{name}</td>',
            f'<td align="right"><font color="{LINE}">{_short(least)} to {_short(most)}  </font></td>',
            scale.half(line.low, line.low_at == most, toward="right"),
            f'<td width="1" cellpadding="0" bgcolor="{INK}"></td>',
            scale.half(line.high, line.high_at == most, toward="left"),
        ]
        rows.append(f"<tr>{''.join(cells)}</tr>")
    table = f'<table border="0" cellspacing="0" cellpadding="4">{"".join(rows)}</table>'
    key = [f"Each number moves {spread} on its own: {coloured(BLUE, '<b>down</b>')} or {coloured(ORANGE, '<b>up</b>')}"]
    if len(moving) > len(shown):
        key.append(f"The {len(shown)} widest of {len(moving):,} that matter")
    title = f"{question} = {scale.percent(answer)}"
    return picture_of([f"shape=plain fontsize=11 label=<{table}>"], [], key=key, title=title)


def _short(probability: float) -> str:
    """Three digits, of the number or of what it lacks of 1."""
    if 0.999 < probability < 1:
        return f"1 − {1 - probability:.3g}"
    return f"{probability:.3g}"


class Tornado(pd.DataFrame):
    """A DataFrame that can draw itself. What pandas makes from it is a plain one.

    `attrs` holds the `question`, its `answer` as the tables stand, and the `spread`.
    """

    def draw(self, bars: int = 12) -> "Picture":
        """The widest swings as bars on either side of the answer. It shows itself in a notebook.

        Parameters
        ----------
        bars : int
            The most bars to draw. One that is too narrow to see is left out.
        """

        check_count(bars, "bars")
        return draw_tornado(self, bars, **self.attrs)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the picture.

        Parameters
        ----------
        path : str or Path
            A name that ends in .svg, .png, .pdf, .html or .dot. `to_csv` writes the numbers.
        """
        self.draw().save(path)
