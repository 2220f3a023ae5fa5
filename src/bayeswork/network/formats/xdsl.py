"""GeNIe's XDSL format. Deterministic and noisy-MAX nodes are expanded into full CPTs when read."""

import math
import re
from collections.abc import Iterator
from functools import partial
from html import escape

import numpy as np

from bayeswork.core.errors import FormatError
from bayeswork.core.labels import Labels
from bayeswork.network.cpts import expand_noisy_max
from bayeswork.network.formats import importing
from bayeswork.network.formats.exporting import CONTROL_CHARACTERS, Dialect, export_nodes
from bayeswork.network.formats.importing import Declaration, Definition, Family, NetworkContents, unsupported_error
from bayeswork.network.formats.parsing import Element, parse_numbers, parse_xml
from bayeswork.network.model import Model

_TABLE_TAGS = {
    "cpt": ["probabilities"],
    "deterministic": ["resultingstates"],
    "noisymax": ["strengths", "parameters"],
    "decision": [],
    "utility": ["utilities"],
}
_NAME = re.compile(rf"[^\s{CONTROL_CHARACTERS}]+")  # no spaces, since they separate the parents
_STATE = re.compile(rf"{_NAME.pattern}(?: {_NAME.pattern})*")


def read(data: bytes) -> NetworkContents:
    root = parse_xml(data, "smile", "XDSL")
    elements = root.find_one("nodes").children
    weights = _compute_utility_weights(elements)
    declarations, definitions = [], []
    for element in elements:
        if element.tag != "mau":
            declarations.append(_read_variable(element))
            name = declarations[-1].name
            build = partial(_parse_table, element, weights.get(name, 1))
            definitions.append(Definition(name, _read_parents(element), element.line, build))
    for dynamic in root.find_all("dynamic"):
        if dynamic.children:
            raise unsupported_error("this is a dynamic network, with temporal arcs", dynamic.line)
    if any(len(definition.parents) > 1 for definition in definitions):
        _check_not_agrum(root)
    return importing.build_nodes(declarations, definitions)


def _check_not_agrum(root: Element) -> None:
    """Refuse files from aGrUM: 3.3 orders rows as if the parents were reversed, and nothing marks a correct file."""
    for genie in (child for extensions in root.find_all("extensions") for child in extensions.find_all("genie")):
        if genie.attributes.get("app", "").startswith("aGrUM"):
            raise FormatError("pyAgrum writes the rows of XDSL tables out of order; save as BIF there", line=genie.line)


def _read_parents(element: Element) -> list[str]:
    return (element.find_text("parents") or "").split()


def _compute_utility_weights(elements: list[Element]) -> dict[str, float]:
    """Return the weight of each utility in the total, where multi-attribute utility (MAU) nodes combine them.

    A file lists children after their parents, so one backward pass propagates the weights.
    """
    utilities = {element.attributes.get("id") for element in elements if element.tag in ("utility", "mau")}
    weights: dict[str, float] = {}
    for element in reversed(elements):
        name = element.attributes.get("id", "")
        if element.tag == "mau":
            element.check_children(["parents", "weights", "property"])
            parents = _read_parents(element)
            parent_weights = parse_numbers(element.find_one("weights").text, element.line)
            if len(parent_weights) != len(parents) or not utilities.issuperset(parents):
                problem = f"{name} needs one weight for each parent, and each an earlier utility"
                raise FormatError(problem, line=element.line)
            for parent, weight in zip(parents, parent_weights, strict=True):
                weights[parent] = weights.get(parent, 0) + weight * weights.get(name, 1)
        utilities.discard(name)  # only earlier nodes remain
    return weights


def _read_variable(element: Element) -> Declaration:
    name = element.attributes.get("id", "")
    if element.tag == "equation":
        raise unsupported_error(f"{name} is a continuous equation node", element.line)
    if element.tag not in _TABLE_TAGS:
        raise FormatError(f"{name} is a <{element.tag}> node; change it to a general chance node", line=element.line)
    if element.attributes.get("dynamic", "normal") != "normal":
        raise unsupported_error(f"{name} is a temporal node of a dynamic network", element.line)
    element.check_children(["state", "parents", "property", *_TABLE_TAGS[element.tag]])
    states = [state.attributes.get("id", "") for state in element.find_all("state")]
    properties = {child.attributes.get("id", ""): child.text for child in element.find_all("property")}
    kind = element.tag if element.tag in ("decision", "utility") else "chance"
    return Declaration(name, states, element.line, kind, properties)


def _parse_table(element: Element, weight: float, family: Family) -> np.ndarray:
    if family.axes.states is None:
        return weight * importing.parse_row_major(element.find_one("utilities").text, family)
    if element.tag == "deterministic":
        return _parse_deterministic(element.find_one("resultingstates").text.split(), family.axes.states, family)
    if element.tag == "noisymax":
        return _parse_noisy_max(element.find_one("parameters").text, element.find_text("strengths"), family)
    return importing.parse_row_major(element.find_one("probabilities").text, family)


def _parse_deterministic(results: list[str], states: Labels, family: Family) -> np.ndarray:
    axes, line = family
    if len(results) != (needed := math.prod(axes.parent_sizes)):
        raise FormatError(f"{axes.name} has {len(results)} resulting states, but needs {needed}", line=line)
    codes = importing.encode_states(states, results, lambda _: line)
    return (codes[:, None] == np.arange(axes.shape[-1])).astype(float).reshape(axes.shape)


def _parse_noisy_max(parameters: str, strengths: str | None, family: Family) -> np.ndarray:
    """Parse a noisy-MAX node and return its full CPT.

    `parameters` has a row for each state of each parent, in the order that `strengths` gives, and then the leak's row.
    """
    *parent_sizes, size = family.axes.shape
    rows = importing.parse_array(parameters, (sum(parent_sizes) + 1, size), family)
    if ((rows < 0) | (rows > 1)).any():
        raise FormatError(f"the parameters of {family.axes.name} must be probabilities", line=family.line)
    ranks = importing.parse_array(strengths, [sum(parent_sizes)], family) if strengths else None
    causes = []
    for end, count in zip(np.cumsum(parent_sizes), parent_sizes, strict=True):
        order = np.arange(count) if ranks is None else ranks[end - count : end]
        if sorted(order) != list(range(count)):
            raise FormatError(f"the strengths of {family.axes.name} must rank each parent's states", line=family.line)
        causes.append(rows[end - count : end][np.argsort(order)])
    return expand_noisy_max(causes, leak=rows[-1])


def write(model: Model) -> Iterator[str]:
    nodes = export_nodes(model, Dialect("XDSL", _NAME, _STATE, has_decisions=True))
    # GeNIe needs each node after its parents.
    position = {node.name: index for index, node in enumerate(nodes)}
    if any(position[parent] > position[node.name] for node in nodes for parent in node.parents):
        nodes[: len(model.order)] = [nodes[variable] for variable in model.order]
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="Network" numsamples="10000">\n\t<nodes>'
    for node in nodes:
        tag = "cpt" if node.kind == "chance" else node.kind
        yield f'\t\t<{tag} id="{escape(node.name)}">'
        yield from (f'\t\t\t<state id="{escape(state)}" />' for state in node.states)
        if node.parents:
            yield f"\t\t\t<parents>{escape(' '.join(node.parents))}</parents>"
        yield from (f"\t\t\t<{child}>{' '.join(node.format_rows())}</{child}>" for child in _TABLE_TAGS[tag])
        yield from (f'\t\t\t<property id="{key}">{value}</property>' for key, value in node.properties.items())
        yield f"\t\t</{tag}>"
    # <extensions> is omitted so that pyAgrum 3.3 refuses the file, rather than read its rows out of order.
    yield "\t</nodes>\n</smile>"
