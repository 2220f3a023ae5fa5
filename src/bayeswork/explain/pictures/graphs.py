"""The pictures in worked solutions: moral graphs, cluster trees and the paths of the Bayes ball."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from bayeswork.explain.pictures.dot import BLUE, FAINT, GREEN, ORANGE, RED, Arrow, coloured, label, outlined, picture_of
from bayeswork.explain.pictures.picture import Picture
from bayeswork.model.model import Model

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
