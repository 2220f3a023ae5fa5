"""The picture of a network: its bare graph, its tables, or a bar for each belief."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import islice, product

import numpy as np

from bayeswork.explain.pictures import dot
from bayeswork.explain.pictures.dot import BLUE, GREEN, ORANGE, PURPLE, RED, Arrow, Tone, label
from bayeswork.explain.pictures.picture import Picture
from bayeswork.explain.pictures.scene import Line, Scene
from bayeswork.explain.pictures.states import amount, in_display_order, percent
from bayeswork.model.labels import Labels
from bayeswork.model.model import Model, UtilityTable

VIEWS = Labels(["beliefs", "tables", "graph"], "something to show")
_MOST_STATES = 12
_MOST_ROWS = 32
_ROOMY_ABOVE = 12  # nodes
TONES = {"forced": PURPLE, "observed": ORANGE, "chosen": ORANGE, "soft evidence": ORANGE, "target": RED}


def draw_network(scene: Scene, show: str = "graph", page: Callable[[], str] | None = None) -> Picture:
    """The scene as one of the VIEWS."""
    model = scene.model
    draw_variable = {"beliefs": _belief_card, "tables": _table_card, "graph": _plain_node}[show]
    nodes = [draw_variable(scene, variable) for variable in range(len(model.nodes))]
    if show == "tables":
        nodes += [_utility_card(model, utility) for utility in model.utilities]
    else:
        nodes += [_diamond(scene, number) for number in range(len(model.utilities))]
    settings = "ranksep=0.65" if len(nodes) > _ROOMY_ABOVE else ""
    return dot.picture_of(
        nodes,
        map(arrow_of, scene.lines()),
        settings,
        key=scene.key(),
        title=scene.title,
        page=page,
        column_height=scene.column_height,
    )


def arrow_of(line: Line) -> Arrow:
    attributes = f"penwidth={line.width} minlen={line.rows}"
    if line.is_unsettled:
        attributes += " arrowhead=empty arrowsize=1.3"
    if line.is_seen or line.is_unsettled:
        attributes += " style=dashed"
    return Arrow(line.tail, line.head, attributes)


def _marks(scene: Scene, variable: int) -> list[str]:
    marks = [scene.mark(variable), "target" if variable == scene.target else ""]
    return [mark for mark in marks if mark]


def _tone(scene: Scene, variable: int) -> Tone:
    if marks := _marks(scene, variable):
        return TONES[marks[0]]
    return GREEN if variable in scene.model.sees else BLUE


def _card(scene: Scene, variable: int, rows: Sequence[Sequence[str]], note: str, n_keys: int) -> str:
    marks = _marks(scene, variable)
    if variable in scene.model.sees:
        marks.insert(0, "decision")
    return dot.card(scene.model.names[variable], rows, _tone(scene, variable), ", ".join(marks), note, n_keys)


def _plain_node(scene: Scene, variable: int) -> str:
    model, node = scene.model, scene.model.nodes[variable]
    text = label(node.name)
    if scene.mark(variable) == "forced":
        text = f"do({text} = {label(node.states[model.entries[variable].argmax()])})"
    elif variable in scene.evidence.hard:
        text += f" = {label(node.states[scene.evidence.hard[variable]])}"
    attributes = f"label=<{text}>"
    if variable in model.sees:
        attributes += f' shape=box fillcolor="{GREEN.pale}"'
    if _marks(scene, variable):
        attributes += dot.outlined(_tone(scene, variable))
    return attributes


def _belief_card(scene: Scene, variable: int) -> str:
    states, belief = scene.model.nodes[variable].states, scene.beliefs[variable]
    likeliest = set(np.argsort(-belief, kind="stable")[:_MOST_STATES])
    rows = [
        [label(states[code]), dot.bar(belief[code], _tone(scene, variable)), label(percent(belief[code]))]
        for code in in_display_order(states)
        if code in likeliest
    ]
    hidden = len(states) - len(rows)
    return _card(scene, variable, rows, f"{hidden:,} less probable not shown" if hidden else "", n_keys=1)


def _table_card(scene: Scene, variable: int) -> str:
    model, states = scene.model, scene.model.nodes[variable].states
    codes = in_display_order(states)[:_MOST_STATES]
    if variable in model.sees:
        rows, left_out = [[label(states[code])] for code in codes], len(states) - len(codes)
    else:
        table = model.entries[variable]
        rows = _table_rows(model, model.parents[variable], [states[code] for code in codes], table[..., codes])
        left_out = table.size - (len(rows) - 1) * len(codes)
    return _card(scene, variable, rows, _more_entries(left_out), len(model.parents[variable]))


def _utility_card(model: Model, utility: UtilityTable) -> str:
    rows = _table_rows(model, utility.parents, ["Utility"], utility.values[..., None])
    note = _more_entries(utility.values.size - len(rows) + 1)
    return dot.card(utility.node.name, rows, PURPLE, "utility", note, len(utility.parents))


def _table_rows(model: Model, parents: Sequence[int], headings: list[object], table: np.ndarray) -> list[list[str]]:
    """A row of headings, then the first rows of a table that has an axis for each parent and one for the headings."""
    nodes = [model.nodes[parent] for parent in parents]
    rows = [[f"<i>{label(node.name)}</i>" for node in nodes] + [f"<b>{label(heading)}</b>" for heading in headings]]
    for codes in islice(product(*(in_display_order(node.states) for node in nodes)), _MOST_ROWS):
        states = [label(node.states[code]) for node, code in zip(nodes, codes, strict=True)]
        rows.append(states + list(map(_entry, table[codes])))
    return rows


def _entry(number: float | Fraction) -> str:
    """A fraction stays as it was typed."""
    return str(number) if isinstance(number, Fraction) else f"{number:.6g}"


def _more_entries(count: int) -> str:
    return f"{count:,} more entries not shown" if count else ""


def _diamond(scene: Scene, number: int) -> str:
    text = label(scene.model.utilities[number].node.name)
    if scene.expectations:
        text += f"<br/><b>{amount(scene.expectations[number])}</b>"
    return f'shape=diamond fillcolor="{PURPLE.pale}" margin=0.02 label=<{text}>'
