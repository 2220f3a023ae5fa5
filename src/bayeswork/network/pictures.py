"""How a variable's states and their probabilities read in a picture or on a page.

What a picture and a page of a network both show.

The picture of a network: its bare graph, its tables, or a bar for each belief.

The pictures in worked solutions: moral graphs, cluster trees and the paths of the Bayes ball.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import islice, pairwise, product
from typing import NamedTuple

import numpy as np

from bayeswork.core.labels import Labels
from bayeswork.core.numbers import NUMERAL
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model, UtilityTable
from bayeswork.render import picture
from bayeswork.render.picture import (
    BLUE,
    FAINT,
    GREEN,
    ORANGE,
    PURPLE,
    RED,
    Arrow,
    Picture,
    Tone,
    coloured,
    label,
    outlined,
    picture_of,
)

_NUMBER = re.compile(rf"(?<![0-9])(?<![0-9] )-?(?:{NUMERAL}|\binf\b|∞)")
_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}\b)")
_BELOW = re.compile(r"[<≤]|under|below|less|fewer|up.?to|at.most")
_ABOVE = re.compile(r"[>≥+]|over|above|more|at.least|plus")
_JOINING = re.compile(r"than|to|or|and|[\W_]")


class _Range(NamedTuple):
    """A state read as a range: where it lies, and its other letters, such as a unit."""

    place: tuple[float, ...]
    unit: str


def _as_range(state: object) -> _Range | None:
    text = str(state).casefold().replace("−", "-").strip()
    if not text.startswith(("(", "[")):
        text = _THOUSANDS.sub("", text)
    numbers = [float(number.replace("∞", "inf")) for number in _NUMBER.findall(text)]
    if not numbers:
        return None
    rest = _NUMBER.sub(" ", text)
    if len(numbers) == 1 and _BELOW.search(rest):
        numbers.insert(0, -math.inf)
    elif len(numbers) == 1 and _ABOVE.search(rest):
        numbers.append(math.inf)
    return _Range(tuple(numbers), _JOINING.sub("", _ABOVE.sub("", _BELOW.sub("", rest))))


def in_display_order(states: tuple[object, ...]) -> list[int]:
    """The states' codes: in numeric order if all are numbers or ranges of one unit, and otherwise as given."""
    ranges = [found for found in map(_as_range, states) if found]
    if len(ranges) < len(states) or len({found.unit for found in ranges}) > 1:
        return list(range(len(states)))
    return sorted(range(len(states)), key=lambda code: ranges[code].place)


def percent(probability: float) -> str:
    """A percentage that reads 0 or 100 only when it is, with two digits of whatever is small."""
    if probability in (0, 1):
        return f"{probability:.0%}"
    if probability < 0.01:
        small = Decimal(f"{100 * probability:.2g}")
        return f"{small:f}%" if small.adjusted() > -6 else f"{small:e}%"
    if probability > 0.999999:
        return ">99.9999%"
    return f"{probability:.{max(1, -math.floor(math.log10(100 * (1 - probability))))}%}"


def amount(utility: float) -> str:
    """A utility to four significant digits, or to the unit if it is larger."""
    return f"{utility:,.0f}" if abs(utility) >= 1000 else f"{utility + 0.0:.4g}"


_MOST_LEAVES_IN_A_ROW = 6
_ROWS_OF_LEAVES = 3


class Line(NamedTuple):
    """An edge. A utility is numbered after the variables. `strength` is the share of searches that found the edge."""

    tail: int
    head: int
    strength: float | None
    is_unsettled: bool
    is_seen: bool  # by a decision
    rows: int = 1  # the fewest that it spans

    @property
    def width(self) -> float:
        return 1.2 if self.strength is None else round(0.4 + 3 * self.strength**2, 2)


@dataclass(frozen=True)
class Scene:
    """A network under some evidence, with each variable's belief and each utility's expectation if they are shown."""

    model: Model
    evidence: Evidence
    beliefs: Sequence[np.ndarray] = ()
    expectations: Sequence[float] = ()
    target: int | None = None
    title: str | None = None
    column_height: int = 0  # the variables in each step of a network over time

    def mark(self, variable: int) -> str:
        """The word for what has been done to the variable, if anything."""
        if self.model.names[variable] in self.model.provenance.forced:
            return "forced"
        if variable in self.evidence.hard:
            return "chosen" if variable in self.model.sees else "observed"
        return "soft evidence" if variable in self.evidence.soft else ""

    def lines(self) -> list[Line]:
        model = self.model
        names = [*model.names, *(utility.node.name for utility in model.utilities)]
        place = {name: number for number, name in enumerate(names)}
        strengths = {frozenset([pair.parent, pair.child]): pair.strength for pair in model.provenance.strengths}
        unsettled = set(model.provenance.unsettled)
        rows = self._staggered()
        return [
            Line(
                place[parent],
                place[child],
                strengths.get(frozenset([parent, child])),
                is_unsettled=(parent, child) in unsettled,
                is_seen=place[child] in model.sees,
                rows=rows.get(place[child], 1),
            )
            for parent, child in model.edges
        ]

    def _staggered(self) -> dict[int, int]:
        """How far down each leaf of a wide fan goes, so that naive Bayes is not drawn as one long row."""
        children = self.model.children
        rows: dict[int, int] = {}
        for own in children:
            leaves = [child for child in own if not children[child]]
            if len(leaves) > _MOST_LEAVES_IN_A_ROW:
                rows |= {leaf: 1 + place % _ROWS_OF_LEAVES for place, leaf in enumerate(leaves)}
        return rows

    def key(self) -> list[str]:
        """What the unusual edges and bars mean."""
        lines, undecided = self.lines(), self.model.sees.keys() - self.evidence.hard.keys()
        meanings = {
            "thicker: found in more of the resamples": any(line.strength is not None for line in lines),
            "dashed, with a hollow head: direction not settled": any(line.is_unsettled for line in lines),
            "dashed: seen before deciding": any(line.is_seen for line in lines),
            "open decisions follow their best policy": bool(self.beliefs and undecided),
        }
        return [meaning for meaning, applies in meanings.items() if applies]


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
    return picture.picture_of(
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
    return picture.card(scene.model.names[variable], rows, _tone(scene, variable), ", ".join(marks), note, n_keys)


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
        attributes += picture.outlined(_tone(scene, variable))
    return attributes


def _belief_card(scene: Scene, variable: int) -> str:
    states, belief = scene.model.nodes[variable].states, scene.beliefs[variable]
    likeliest = set(np.argsort(-belief, kind="stable")[:_MOST_STATES])
    rows = [
        [label(states[code]), picture.bar(belief[code], _tone(scene, variable)), label(percent(belief[code]))]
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
    return picture.card(utility.node.name, rows, PURPLE, "utility", note, len(utility.parents))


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


Link = tuple[int, int]

_MOST_CLUSTERS_IN_A_ROW = 4


def _edges(model: Model) -> list[Link]:
    return [(parent, child) for child, parents in enumerate(model.parents) for parent in parents]


def _ovals(model: Model) -> list[str]:
    return [f"label=<{label(name)}>" for name in model.names]


def draw_moral_graph(model: Model, married: Sequence[Link], chords: Sequence[Link]) -> Picture:
    """The graph without arrows, with the links between parents and those that triangulate it."""
    arrows = [Arrow(*edge, "dir=none") for edge in _edges(model)]
    key = []
    for links, tone, style, meaning in [(married, BLUE, "dashed", "joins parents"), (chords, RED, "bold", "chord")]:
        attributes = f'dir=none constraint=false penwidth=2 color="{tone.strong}" style={style}'
        arrows += [Arrow(*link, attributes) for link in links]
        if links:
            key.append(coloured(tone, f"{style}: {meaning}"))
    return picture_of(_ovals(model), arrows, key=key)


def draw_cluster_tree(
    names: Sequence[str], clusters: Sequence[Sequence[object]], separators: Mapping[Link, Sequence[object]]
) -> Picture:
    """Rounded clusters, with a square separator on each link. Links are pairs of positions."""
    nodes = [
        f'shape=box style="rounded,filled" fillcolor="{BLUE.pale}" '
        f"label=<<b>{label(name)}</b><br/>{label(', '.join(map(str, variables)))}>"
        for name, variables in zip(names, clusters, strict=True)
    ]
    arrows = []
    for (near, far), shared in separators.items():
        arrows += [Arrow(near, len(nodes), "dir=none"), Arrow(len(nodes), far, "dir=none")]
        nodes.append(f"shape=box fontsize=10 height=0.28 width=0.3 label=<{label(', '.join(map(str, shared)))}>")
    return picture_of(nodes, arrows, "rankdir=LR" if len(clusters) <= _MOST_CLUSTERS_IN_A_ROW else "ranksep=0.2")


def draw_paths(
    model: Model, ends: Collection[int], given: Collection[int], paths: Sequence[list[int]], blocks: Collection[int]
) -> Picture:
    """The graph with one open path or, if there are `blocks`, the paths that they close."""
    nodes = _ovals(model)
    for variable in given:
        nodes[variable] += outlined(ORANGE)
    for variable in ends:
        nodes[variable] += outlined(BLUE)
    for variable in set(blocks):
        nodes[variable] += f' color="{RED.strong}" penwidth=1.5 peripheries=2'
    if blocks:
        style, meaning = f'color="{RED.strong}" style=dashed penwidth=1.6', coloured(RED, "double ring: blocks a path")
    else:
        style, meaning = f'color="{GREEN.strong}" penwidth=2.6', coloured(GREEN, "thick: open path")
    walked = {frozenset(link) for path in paths for link in pairwise(path)}
    arrows = [Arrow(*edge, style if frozenset(edge) in walked else f'color="{FAINT}"') for edge in _edges(model)]
    key = [coloured(ORANGE, "orange: observed")] if given else []
    if paths:
        key.append(meaning)
    return picture_of(nodes, arrows, key=key)
