"""GeNIe's XDSL, with its deterministic and noisy-MAX nodes expanded into tables."""

import math
import re
from collections.abc import Iterator
from functools import partial
from html import escape

import numpy as np

from bayeswork.core.errors import FormatError
from bayeswork.core.labels import Labels
from bayeswork.network.cpts import noisy_max
from bayeswork.network.formats import declarations
from bayeswork.network.formats.declarations import (
    CONTROL,
    Contents,
    Declaration,
    Definition,
    Dialect,
    Family,
    exports,
    not_modelled,
)
from bayeswork.network.formats.xmlbif import Element, parse_xml
from bayeswork.network.model import Model

_TABLE_TAGS = {
    "cpt": ["probabilities"],
    "deterministic": ["resultingstates"],
    "noisymax": ["strengths", "parameters"],
    "decision": [],
    "utility": ["utilities"],
}
_NAME = re.compile(rf"[^\s{CONTROL}]+")  # blanks separate the parents
_STATE = re.compile(rf"{_NAME.pattern}(?: {_NAME.pattern})*")


def read(data: bytes) -> Contents:
    root = parse_xml(data, "smile", "XDSL")
    elements = root.one("nodes").children
    weights = _utility_weights(elements)
    variables, definitions = [], []
    for element in elements:
        if element.tag != "mau":
            variables.append(_variable(element))
            name = variables[-1].name
            build = partial(_table, element, weights.get(name, 1))
            definitions.append(Definition(name, _parents(element), element.line, build))
    for dynamic in root.all("dynamic"):
        if dynamic.children:
            raise not_modelled("this is a dynamic network, with temporal arcs", dynamic.line)
    if any(len(definition.parents) > 1 for definition in definitions):
        _refuse_agrum(root)
    return declarations.contents(variables, definitions)


def _refuse_agrum(root: Element) -> None:
    """aGrUM 3.3 lists a table's rows as if the parents were reversed. Nothing marks a file that is right."""
    for genie in (child for extensions in root.all("extensions") for child in extensions.all("genie")):
        if genie.attributes.get("app", "").startswith("aGrUM"):
            raise FormatError("pyAgrum writes the rows of XDSL tables out of order; save as BIF there", line=genie.line)


def _parents(element: Element) -> list[str]:
    return (element.optional_text("parents") or "").split()


def _utility_weights(elements: list[Element]) -> dict[str, float]:
    """How much each utility counts in the total, where additive nodes combine them. Children come last in a file."""
    utilities = {element.attributes.get("id") for element in elements if element.tag in ("utility", "mau")}
    weights: dict[str, float] = {}
    for element in reversed(elements):
        name = element.attributes.get("id", "")
        if element.tag == "mau":
            element.allow(["parents", "weights", "property"])
            parents, own = _parents(element), declarations.numbers(element.one("weights").text, element.line)
            if len(own) != len(parents) or not utilities.issuperset(parents):
                raise FormatError(
                    f"{name} needs one weight for each parent, and each an earlier utility", line=element.line
                )
            for parent, weight in zip(parents, own, strict=True):
                weights[parent] = weights.get(parent, 0) + weight * weights.get(name, 1)
        utilities.discard(name)
    return weights


def _variable(element: Element) -> Declaration:
    name = element.attributes.get("id", "")
    if element.tag == "equation":
        raise not_modelled(f"{name} is a continuous equation node", element.line)
    if element.tag not in _TABLE_TAGS:
        raise FormatError(f"{name} is a <{element.tag}> node; change it to a general chance node", line=element.line)
    if element.attributes.get("dynamic", "normal") != "normal":
        raise not_modelled(f"{name} is a temporal node of a dynamic network", element.line)
    element.allow(["state", "parents", "property", *_TABLE_TAGS[element.tag]])
    states = [state.attributes.get("id", "") for state in element.all("state")]
    properties = {child.attributes.get("id", ""): child.text for child in element.all("property")}
    kind = element.tag if element.tag in ("decision", "utility") else "chance"
    return Declaration(name, states, element.line, kind, properties)


def _table(element: Element, weight: float, family: Family) -> np.ndarray:
    if family.axes.states is None:
        return weight * declarations.row_by_row(element.one("utilities").text, family)
    if element.tag == "deterministic":
        return _deterministic(element.one("resultingstates").text.split(), family.axes.states, family)
    if element.tag == "noisymax":
        return _noisy_max(element.one("parameters").text, element.optional_text("strengths"), family)
    return declarations.row_by_row(element.one("probabilities").text, family)


def _deterministic(results: list[str], states: Labels, family: Family) -> np.ndarray:
    if len(results) != (needed := math.prod(family.axes.shape[:-1])):
        raise FormatError(
            f"{family.axes.name} has {len(results)} resulting states, but needs {needed}", line=family.line
        )
    codes = declarations.codes(states, results, lambda _: family.line)
    return (codes[:, None] == np.arange(family.axes.shape[-1])).astype(float).reshape(family.axes.shape)


def _noisy_max(parameters: str, strengths: str | None, family: Family) -> np.ndarray:
    """Each parent, and the leak, causes a state independently; the node takes the earliest of those states.

    The parameters are a row for each state of each parent, in the order of `strengths`, then the leak's row.
    """
    *parent_sizes, size = family.axes.shape
    rows = declarations.shaped(parameters, (sum(parent_sizes) + 1, size), family)
    if ((rows < 0) | (rows > 1)).any():
        raise FormatError(f"the parameters of {family.axes.name} must be probabilities", line=family.line)
    ranks = declarations.shaped(strengths, [sum(parent_sizes)], family) if strengths else None
    causes = []
    for end, count in zip(np.cumsum(parent_sizes), parent_sizes, strict=True):
        order = np.arange(count) if ranks is None else ranks[end - count : end]
        if sorted(order) != list(range(count)):
            raise FormatError(f"the strengths of {family.axes.name} must rank each parent's states", line=family.line)
        causes.append(rows[end - count : end][np.argsort(order)])
    return noisy_max(causes, leak=rows[-1])


def write(model: Model) -> Iterator[str]:
    nodes = exports(model, Dialect("XDSL", _NAME, _STATE, has_decisions=True))
    # GeNIe needs each node after its parents.
    position = {node.name: number for number, node in enumerate(nodes)}
    if any(position[parent] > position[node.name] for node in nodes for parent in node.parents):
        nodes[: len(model.order)] = [nodes[variable] for variable in model.order]
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="Network" numsamples="10000">\n\t<nodes>'
    for node in nodes:
        tag = "cpt" if node.kind == "chance" else node.kind
        yield f'\t\t<{tag} id="{escape(node.name)}">'
        yield from (f'\t\t\t<state id="{escape(state)}" />' for state in node.states)
        if node.parents:
            yield f"\t\t\t<parents>{escape(' '.join(node.parents))}</parents>"
        yield from (f"\t\t\t<{numbers}>{' '.join(node.rows())}</{numbers}>" for numbers in _TABLE_TAGS[tag])
        yield from (f'\t\t\t<property id="{key}">{value}</property>' for key, value in node.properties.items())
        yield f"\t\t</{tag}>"
    # With no <extensions>, pyAgrum 3.3 refuses the file. With them, it would read the rows out of order.
    yield "\t</nodes>\n</smile>"
