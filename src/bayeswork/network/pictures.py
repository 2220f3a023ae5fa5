"""Pictures of discrete Bayesian networks and influence diagrams.

A network is drawn as its bare graph, with its CPTs, or with a bar for each posterior probability. Worked solutions
also draw moral graphs, junction trees and the paths of the Bayes ball.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import islice, pairwise, product
from typing import NamedTuple

import networkx as nx
import numpy as np

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, Names, format_list, pluralise
from bayeswork.core.numbers import NUMERAL
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model, Provenance, UtilityTable
from bayeswork.network.plates import list_copy_names
from bayeswork.render.picture import (
    BLUE,
    FAINT_COLOUR,
    GREEN,
    ORANGE,
    PURPLE,
    RED,
    Arrow,
    Colour,
    Picture,
    build_picture,
    colour_text,
    draw_bar,
    draw_card,
    escape_label,
    highlight_node,
)

Link = tuple[int, int]  # the two ends of an edge
Around = Name | Iterable[Name] | None  # the nodes that are drawn with their neighbours, as the user passes them

VIEWS = Labels(["beliefs", "tables", "graph"], "something to show")
STATUS_COLOURS = {"forced": PURPLE, "observed": ORANGE, "chosen": ORANGE, "soft evidence": ORANGE, "target": RED}

# Higher limits show more of a variable, in a card that dwarfs the others.
_MAX_STATES = 12
_MAX_ORDERED_STATES = 50
_MAX_ROWS = 32
_LEGEND_WIDTH = 70  # characters in a line; more would make a small picture wider than its graph
# Beyond these sizes a picture is made taller, so as to be narrower or less crowded.
_MAX_LEAVES_PER_RANK = 6
_MAX_CLUSTERS_PER_ROW = 4
_MAX_COMPACT_NODES = 12
_N_LEAF_RANKS = 3  # more ranks make a wide fan of leaves narrower, with longer edges

# The parts of a state that names a range, such as "under 5 kg", "10 to 20" or "1,000+".
_NUMBER = re.compile(rf"(?<![0-9])(?<![0-9] )-?(?:{NUMERAL}|\binf\b|∞)")
_THOUSANDS_SEPARATOR = re.compile(r"(?<=[0-9]),(?=[0-9]{3}\b)")
_BELOW = re.compile(r"[<≤]|under|below|less|fewer|up.?to|at.most")
_ABOVE = re.compile(r"[>≥+]|over|above|more|at.least|plus")
_CONNECTIVE = re.compile(r"than|to|or|and|[\W_]")


class _Range(NamedTuple):
    """A state read as a numeric range: its bounds, and its remaining letters, such as a unit."""

    bounds: tuple[float, ...]
    unit: str


def _parse_range(state: object) -> _Range | None:
    text = str(state).casefold().replace("−", "-").strip()
    if not text.startswith(("(", "[")):
        text = _THOUSANDS_SEPARATOR.sub("", text)
    numbers = [float(number.replace("∞", "inf")) for number in _NUMBER.findall(text)]
    if not numbers:
        return None
    rest = _NUMBER.sub(" ", text)
    if len(numbers) == 1 and _BELOW.search(rest):
        numbers.insert(0, -math.inf)
    elif len(numbers) == 1 and _ABOVE.search(rest):
        numbers.append(math.inf)
    return _Range(tuple(numbers), _CONNECTIVE.sub("", _ABOVE.sub("", _BELOW.sub("", rest))))


def _parse_ranges(states: tuple[object, ...]) -> list[_Range]:
    """Return the range of each state if all are numbers or ranges in one unit, and otherwise none."""
    ranges = list(filter(None, map(_parse_range, states)))
    return ranges if len(ranges) == len(states) and len({each.unit for each in ranges}) == 1 else []


def argsort_states(states: tuple[object, ...]) -> list[int]:
    """Return the states' codes: in numeric order if all are numbers or ranges in one unit, else as declared."""
    ranges = _parse_ranges(states)
    return sorted(range(len(states)), key=lambda code: ranges[code].bounds if ranges else ())


def format_percent(probability: float) -> str:
    """Format a percentage, with two significant digits below 1%. Only exactly 0 and 1 give 0% and 100%."""
    if probability in (0, 1):
        return f"{probability:.0%}"
    if probability < 0.01:
        small = Decimal(f"{100 * probability:.2g}")
        return f"{small:f}%" if small.adjusted() > -6 else f"{small:e}%"
    if probability > 0.999999:
        return ">99.9999%"
    return f"{probability:.{max(1, -math.floor(math.log10(100 * (1 - probability))))}%}"


def format_utility(utility: float) -> str:
    """Format a utility to four significant digits, or as a whole number from 1,000 up."""
    return f"{utility:,.0f}" if abs(utility) >= 1000 else f"{utility + 0.0:.4g}"


class StyledEdge(NamedTuple):
    """An edge as it is drawn. Utility nodes are numbered after the variables."""

    tail: int
    head: int
    strength: float | None  # the fraction of bootstrap resamples that had this edge
    is_reversible: bool  # not compelled, so the data leave its direction open
    is_informational: bool  # an arc into a decision
    min_ranks: int = 1  # how many ranks of the layout it must span

    @property
    def width(self) -> float:
        return 1.2 if self.strength is None else round(0.4 + 3 * self.strength**2, 2)


@dataclass(frozen=True)
class Scene:
    """What a picture or page shows: a network, its evidence and, optionally, posteriors and expected utilities."""

    model: Model
    evidence: Evidence
    beliefs: Sequence[np.ndarray] = ()
    expectations: Sequence[float] = ()
    target: int | None = None
    title: str | None = None
    column_height: int = 0  # the number of variables in a time slice, if the network is dynamic
    around: tuple[Name, ...] = ()  # if there are any, only these nodes or plates and their neighbours are drawn

    @cached_property
    def names(self) -> list[Name]:
        """The names of the variables, and then of the utilities."""
        return [*self.model.names, *(utility.node.name for utility in self.model.utilities)]

    @cached_property
    def shown(self) -> set[int]:
        """The numbers of the nodes that are drawn."""
        return self.find_neighbourhood((edge.tail, edge.head) for edge in self._list_all_edges())

    def find_neighbourhood(self, links: Iterable[tuple[int, ...]]) -> set[int]:
        """Return the nodes of `around` with those that a link joins to them, or all nodes if there is no `around`."""
        if not self.around:
            return set(range(len(self.names)))
        named, plate_of = set(self.around), self.model.plate_of
        centres = {number for number, name in enumerate(self.names) if named & {name, plate_of.get(name)}}
        return centres.union(*(link for link in links if not centres.isdisjoint(link)))

    def get_status(self, variable: int) -> str:
        """Return the word for the intervention or evidence on a variable, or "" if there is none."""
        if self.model.names[variable] in self.model.provenance.forced:
            return "forced"
        if variable in self.evidence.hard:
            return "chosen" if variable in self.model.sees else "observed"
        return "soft evidence" if variable in self.evidence.soft else ""

    def list_statuses(self, variable: int) -> list[str]:
        """Return the variable's keys in STATUS_COLOURS. The first decides its colour."""
        return list(filter(None, [self.get_status(variable), "target" if variable == self.target else ""]))

    def list_edges(self) -> list[StyledEdge]:
        """Return the edges between the nodes that are drawn."""
        return [edge for edge in self._list_all_edges() if {edge.tail, edge.head} <= self.shown]

    def _list_all_edges(self) -> list[StyledEdge]:
        model, indices = self.model, {name: index for index, name in enumerate(self.names)}
        strengths = {frozenset([pair.parent, pair.child]): pair.strength for pair in model.provenance.strengths}
        reversible = set(model.provenance.unsettled)
        depths = self._stagger_leaves()
        return [
            StyledEdge(
                indices[parent],
                indices[child],
                strengths.get(frozenset([parent, child])),
                is_reversible=(parent, child) in reversible,
                is_informational=indices[child] in model.sees,
                min_ranks=depths.get(indices[child], 1),
            )
            for parent, child in model.edges
        ]

    def _stagger_leaves(self) -> dict[int, int]:
        """Spread the leaves of a wide fan over several ranks, so that naive Bayes is not drawn as one long row."""
        children = self.model.children
        depths: dict[int, int] = {}
        for siblings in children:
            leaves = [child for child in siblings if not children[child]]
            if len(leaves) > _MAX_LEAVES_PER_RANK:
                depths |= {leaf: 1 + index % _N_LEAF_RANKS for index, leaf in enumerate(leaves)}
        return depths

    def describe_part(self, shown: Collection[int], numbers: Mapping[int, str] | None = None) -> list[str]:
        """Return lines for the legend on what is not drawn. `numbers` has the value of each observed Gaussian node."""
        if len(shown) == len(self.names):
            return []
        hidden_evidence = []
        for variable, name in enumerate(self.model.names):
            if variable in shown or not (status := self.get_status(variable)):
                continue
            if numbers and variable in numbers:
                text = f"{name} = {numbers[variable]}"
            elif status == "soft evidence":
                text = f"soft evidence on {name}"
            else:
                text = f"{name} = {self.get_state(variable)}"
            hidden_evidence.append(f"do({text})" if status == "forced" else text)
        lines = [f"{len(shown):,} of {len(self.names):,} nodes, around {format_list(self.around)}"]
        if hidden_evidence:
            lines.append(f"also given: {format_list(hidden_evidence)}")
        return [escape_label(line, _LEGEND_WIDTH) for line in lines]

    def get_state(self, variable: int) -> object:
        """Return the state of a variable that is observed or forced."""
        is_forced = self.get_status(variable) == "forced"
        code = self.model.expand_given_cpt(variable).argmax() if is_forced else self.evidence.hard[variable]
        return self.model.nodes[variable].states[code]

    def build_legend(self) -> list[str]:
        """Return a line of explanation for each special style in use."""
        has_bins = any(node.cuts for variable, node in enumerate(self.model.nodes) if variable in self.shown)
        edges, undecided = self.list_edges(), self.model.sees.keys() - self.evidence.hard.keys()
        meanings = {
            "thicker: found in more bootstrap resamples": any(edge.strength is not None for edge in edges),
            "dashed, with a hollow head: direction not determined by the data": any(
                edge.is_reversible for edge in edges
            ),
            "dashed: known before deciding": any(edge.is_informational for edge in edges),
            "decisions not yet made follow the best policy": bool(self.beliefs and undecided),
            "a bin includes its lower edge, and not its upper": bool(self.beliefs and has_bins),
        }
        return [meaning for meaning, applies in meanings.items() if applies]


def read_around(model: Model, around: Around) -> tuple[Name, ...]:
    """Match one name, or a collection of them, with the model's variables, utilities and plates."""
    if around is None:
        return ()
    names = Names([*model.names, *(utility.node.name for utility in model.utilities), *model.plates], "a variable")
    typed = [around] if isinstance(around, str) or not isinstance(around, Iterable) else around
    if not (positions := sorted(set(map(names.position, typed)))):
        raise BayesworkError("`around` needs at least one variable. Leave it out to draw the whole network")
    return tuple(names.labels[position] for position in positions)


def add_posteriors(scene: Scene, engine: Engine) -> Scene:
    """Return the scene with its posterior marginals and expected utilities. The engine must have no open decision."""
    posteriors = [marginal / marginal.sum() for marginal in engine.marginals(scene.evidence)]
    expectations = [
        float((engine.posterior(utility.parents, scene.evidence) * utility.values).sum())
        for utility in scene.model.utilities
    ]
    return replace(scene, beliefs=posteriors, expectations=expectations)


def can_fold_plates(scene: Scene) -> bool:
    """Return whether one node can stand for each plate's copies, because nothing tells them apart."""
    model = scene.model
    copies = {name for plate in model.plates.values() for name in list_copy_names(plate.node)}
    marked = [name for variable, name in enumerate(model.names) if scene.list_statuses(variable)]
    named = [name for node in model.typed_nodes for name in (node.name, *node.parents)]
    named = [model.variables.match(name) for name in named if model.variables.find(name) is not None]
    return bool(copies) and copies.isdisjoint([*marked, *named, *scene.around])


def fold_plates(scene: Scene, folded: Model) -> Scene:
    """Return the scene on a model in which the plates are not repeated."""
    model = scene.model
    kept = [model.variables.position(f"{name}[1]" if name in model.plates else name) for name in folded.names]
    moved = {variable: position for position, variable in enumerate(kept)}
    hard = {moved[variable]: code for variable, code in scene.evidence.hard.items()}
    soft = {moved[variable]: likelihoods for variable, likelihoods in scene.evidence.soft.items()}
    beliefs = [scene.beliefs[variable] for variable in kept] if scene.beliefs else ()
    target = None if scene.target is None else moved[scene.target]
    return replace(scene, model=folded, evidence=Evidence(hard, soft), beliefs=beliefs, target=target)


def fold_provenance(model: Model) -> Provenance:
    """Return what a picture shows of the provenance, with each copy under its plate's name."""
    provenance, plate_of = model.provenance, model.plate_of
    unsettled = dict.fromkeys((plate_of.get(a, a), plate_of.get(b, b)) for a, b in provenance.unsettled)
    strengths = [pair for pair in provenance.strengths if plate_of.keys().isdisjoint(pair[:2])]
    return Provenance(list(unsettled), strengths=strengths, forced=provenance.forced)


def list_plate_boxes(model: Model, drawn: Model) -> list[tuple[str, list[int]]]:
    """Return a label and the drawn variables of each plate. Repeated nodes that an edge joins are in one box."""
    graph = nx.Graph()
    for name, plate in model.plates.items():
        graph.add_edges_from((name, other) for other in plate.prototype.names if other in model.plates)
    boxes = []
    for names in nx.connected_components(graph):
        nodes = [plate.node for name, plate in model.plates.items() if name in names]
        members = [name for node in nodes for name in (list_copy_names(node) if drawn is model else [node.name])]
        boxes.append((pluralise(nodes[0].repeats or 1, "repeat"), list(drawn.positions(members))))
    return boxes


def draw_network(scene: Scene, show: str = "graph", page: Callable[[], str] | None = None) -> Picture:
    """Draw the scene in the view that `show` names, which is one of VIEWS."""
    unrolled = scene.model
    if can_fold_plates(scene):
        once = [node.changed(repeats=None) if node.repeats else node for node in unrolled.typed_nodes]
        scene = fold_plates(scene, Model(once, fold_provenance(unrolled)))
    model = scene.model
    nodes = [draw_variable(scene, variable, show) for variable in range(len(model.nodes))]
    if show == "tables":
        nodes += [_draw_utility_card(model, utility) for utility in model.utilities]
    else:
        nodes += [_draw_utility_diamond(scene, index) for index in range(len(model.utilities))]
    spacing = "ranksep=0.65" if len(nodes) > _MAX_COMPACT_NODES else ""
    return build_picture(
        nodes,
        map(to_arrow, scene.list_edges()),
        spacing,
        key=[*scene.describe_part(scene.shown), *scene.build_legend()],
        title=scene.title,
        page=page,
        column_height=scene.column_height,
        boxes=list_plate_boxes(unrolled, model),
        shown=scene.shown,
    )


def draw_variable(scene: Scene, variable: int, show: str) -> str:
    """Return the DOT attributes of a variable in one of the VIEWS."""
    draw = {"beliefs": _draw_posterior_card, "tables": _draw_cpt_card, "graph": _draw_plain_node}[show]
    return draw(scene, variable)


def to_arrow(edge: StyledEdge) -> Arrow:
    attributes = f"penwidth={edge.width} minlen={edge.min_ranks}"
    if edge.is_reversible:
        attributes += " arrowhead=empty arrowsize=1.3"
    if edge.is_informational or edge.is_reversible:
        attributes += " style=dashed"
    return Arrow(edge.tail, edge.head, attributes)


def _choose_colour(scene: Scene, variable: int) -> Colour:
    if statuses := scene.list_statuses(variable):
        return STATUS_COLOURS[statuses[0]]
    return GREEN if variable in scene.model.sees else BLUE


def _draw_variable_card(scene: Scene, variable: int, rows: Sequence[Sequence[str]], note: str, n_headers: int) -> str:
    statuses = scene.list_statuses(variable)
    if variable in scene.model.sees:
        statuses.insert(0, "decision")
    colour = _choose_colour(scene, variable)
    return draw_card(scene.model.names[variable], rows, colour, ", ".join(statuses), note, n_headers)


def _draw_plain_node(scene: Scene, variable: int) -> str:
    text = escape_label(scene.model.names[variable])
    if scene.get_status(variable) == "forced":
        text = f"do({text} = {escape_label(scene.get_state(variable))})"
    elif variable in scene.evidence.hard:
        text += f" = {escape_label(scene.get_state(variable))}"
    attributes = f"label=<{text}>"
    if variable in scene.model.sees:
        attributes += f' shape=box fillcolor="{GREEN.pale}"'
    if scene.list_statuses(variable):
        attributes += highlight_node(_choose_colour(scene, variable))
    return attributes


def _draw_posterior_card(scene: Scene, variable: int) -> str:
    """Draw a bar for each state. If there are too many, merge adjacent ordered states, or omit the least probable."""
    node, posterior = scene.model.nodes[variable], scene.beliefs[variable]
    codes = argsort_states(node.states)
    if node.cuts or _parse_ranges(node.states):
        length = math.ceil(len(codes) / _MAX_ORDERED_STATES)
        runs = [codes[start : start + length] for start in range(0, len(codes), length)]
    else:
        likeliest = set(np.argsort(-posterior, kind="stable")[:_MAX_STATES])
        runs = [[code] for code in codes if code in likeliest]
    colour, rows = _choose_colour(scene, variable), []
    for run in runs:
        label = " … ".join(str(node.states[code]) for code in dict.fromkeys([run[0], run[-1]]))
        probability = min(1, posterior[run].sum())
        rows.append([escape_label(label), draw_bar(probability, colour), escape_label(format_percent(probability))])
    n_omitted = len(codes) - sum(map(len, runs))
    note = f"{n_omitted:,} less probable not shown" if n_omitted else ""
    return _draw_variable_card(scene, variable, rows, note, n_headers=1)


def _draw_cpt_card(scene: Scene, variable: int) -> str:
    model, states = scene.model, scene.model.nodes[variable].states
    codes = argsort_states(states)[:_MAX_STATES]
    if variable in model.sees:
        rows, n_omitted = [[escape_label(states[code])] for code in codes], len(states) - len(codes)
    else:
        cpt = model.expand_given_cpt(variable)
        rows = _format_table(model, model.parents[variable], [states[code] for code in codes], cpt[..., codes])
        n_omitted = cpt.size - (len(rows) - 1) * len(codes)
    return _draw_variable_card(scene, variable, rows, _describe_omitted(n_omitted), len(model.parents[variable]))


def _draw_utility_card(model: Model, utility: UtilityTable) -> str:
    rows = _format_table(model, utility.parents, ["Utility"], utility.values[..., None])
    note = _describe_omitted(utility.values.size - len(rows) + 1)
    return draw_card(utility.node.name, rows, PURPLE, "utility", note, len(utility.parents))


def _format_table(model: Model, parents: Sequence[int], headings: list[object], table: np.ndarray) -> list[list[str]]:
    """Return a row of headings and the first rows of `table`, whose shape is (*parent sizes, len(headings))."""
    nodes = [model.nodes[parent] for parent in parents]
    names = [f"<i>{escape_label(node.name)}</i>" for node in nodes]
    rows = [names + [f"<b>{escape_label(heading)}</b>" for heading in headings]]
    for codes in islice(product(*(argsort_states(node.states) for node in nodes)), _MAX_ROWS):
        states = [escape_label(node.states[code]) for node, code in zip(nodes, codes, strict=True)]
        rows.append(states + list(map(_format_entry, table[codes])))
    return rows


def _format_entry(number: float | Fraction) -> str:
    return str(number) if isinstance(number, Fraction) else f"{number:.6g}"


def _describe_omitted(count: int) -> str:
    return f"{count:,} more entries not shown" if count else ""


def _draw_utility_diamond(scene: Scene, index: int) -> str:
    text = escape_label(scene.model.utilities[index].node.name)
    if scene.expectations:
        text += f"<br/><b>{format_utility(scene.expectations[index])}</b>"
    return f'shape=diamond fillcolor="{PURPLE.pale}" margin=0.02 label=<{text}>'


def _list_links(model: Model) -> list[Link]:
    return [(parent, child) for child, parents in enumerate(model.parents) for parent in parents]


def _draw_ovals(model: Model) -> list[str]:
    return [f"label=<{escape_label(name)}>" for name in model.names]


def draw_moral_graph(model: Model, married: Sequence[Link], chords: Sequence[Link]) -> Picture:
    """Draw the moral graph, marking the edges that marry parents and the chords that triangulate it."""
    arrows = [Arrow(*edge, "dir=none") for edge in _list_links(model)]
    legend = []
    for links, colour, style, meaning in [(married, BLUE, "dashed", "joins parents"), (chords, RED, "bold", "chord")]:
        attributes = f'dir=none constraint=false penwidth=2 color="{colour.strong}" style={style}'
        arrows += [Arrow(*link, attributes) for link in links]
        if links:
            legend.append(colour_text(colour, f"{style}: {meaning}"))
    return build_picture(_draw_ovals(model), arrows, key=legend)


def draw_cluster_tree(
    names: Sequence[str], clusters: Sequence[Sequence[object]], separators: Mapping[Link, Sequence[object]]
) -> Picture:
    """Draw a junction tree, with rounded clusters and square separators. Links are pairs of cluster indices."""
    nodes = [
        f'shape=box style="rounded,filled" fillcolor="{BLUE.pale}" '
        f"label=<<b>{escape_label(name)}</b><br/>{escape_label(', '.join(map(str, variables)))}>"
        for name, variables in zip(names, clusters, strict=True)
    ]
    arrows = []
    for (first, second), separator in separators.items():
        arrows += [Arrow(first, len(nodes), "dir=none"), Arrow(len(nodes), second, "dir=none")]
        text = escape_label(", ".join(map(str, separator)))
        nodes.append(f"shape=box fontsize=10 height=0.28 width=0.3 label=<{text}>")
    return build_picture(nodes, arrows, "rankdir=LR" if len(clusters) <= _MAX_CLUSTERS_PER_ROW else "ranksep=0.2")


def draw_paths(
    model: Model, ends: Collection[int], given: Collection[int], paths: Sequence[list[int]], blockers: Collection[int]
) -> Picture:
    """Draw the graph with an active path between the `ends` or, if there are `blockers`, the paths they block."""
    nodes = _draw_ovals(model)
    for variable in given:
        nodes[variable] += highlight_node(ORANGE)
    for variable in ends:
        nodes[variable] += highlight_node(BLUE)
    for variable in set(blockers):
        nodes[variable] += f' color="{RED.strong}" penwidth=1.5 peripheries=2'
    if blockers:
        style = f'color="{RED.strong}" style=dashed penwidth=1.6'
        meaning = colour_text(RED, "double ring: blocks a path")
    else:
        style = f'color="{GREEN.strong}" penwidth=2.6'
        meaning = colour_text(GREEN, "thick: open path")
    path_links = {frozenset(link) for path in paths for link in pairwise(path)}
    faint = f'color="{FAINT_COLOUR}"'
    arrows = [Arrow(*edge, style if frozenset(edge) in path_links else faint) for edge in _list_links(model)]
    legend = [colour_text(ORANGE, "orange: observed")] if given else []
    if paths:
        legend.append(meaning)
    return build_picture(nodes, arrows, key=legend)
