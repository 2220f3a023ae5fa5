"""GeNIe's XDSL, with its deterministic and noisy-MAX nodes expanded into tables."""

import math
import re
from collections.abc import Iterator
from functools import partial
from html import escape

import numpy as np

from bayeswork.io.formats import declarations
from bayeswork.io.formats.declarations import CUTS, Definition, Family, Variable, not_modelled
from bayeswork.io.formats.elements import Element, parse_xml
from bayeswork.io.formats.exports import CONTROL, exports
from bayeswork.model.errors import FormatError
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node

_TABLE_TAGS = {"cpt": ["probabilities"], "deterministic": ["resultingstates"], "noisymax": ["strengths", "parameters"]}
_NOT_MODELLED = {"decision": "decision", "utility": "utility", "mau": "utility", "equation": "continuous equation"}
_NAME = re.compile(rf"[^\s{CONTROL}]+")  # blanks separate the parents
_STATE = re.compile(rf"{_NAME.pattern}(?: {_NAME.pattern})*")


def read(data: bytes) -> list[Node]:
    root = parse_xml(data, "smile", "XDSL")
    variables, definitions = [], []
    for element in root.one("nodes").children:
        variables.append(_variable(element))
        parents = (element.optional_text("parents") or "").split()
        definitions.append(Definition(variables[-1].name, parents, element.line, partial(_table, element)))
    for dynamic in root.all("dynamic"):
        if dynamic.children:
            raise not_modelled("this is a dynamic network, with temporal arcs", dynamic.line)
    if any(len(definition.parents) > 1 for definition in definitions):
        _refuse_agrum(root)
    return declarations.nodes(variables, definitions)


def _refuse_agrum(root: Element) -> None:
    """aGrUM 3.3 lists a table's rows as if the parents were reversed. Nothing marks a file that is right."""
    for genie in (child for extensions in root.all("extensions") for child in extensions.all("genie")):
        if genie.attributes.get("app", "").startswith("aGrUM"):
            raise FormatError("pyAgrum writes the rows of XDSL tables out of order; save as BIF there", line=genie.line)


def _variable(element: Element) -> Variable:
    name = element.attributes.get("id", "")
    if element.tag in _NOT_MODELLED:
        raise not_modelled(f"{name} is a {_NOT_MODELLED[element.tag]} node", element.line)
    if element.tag not in _TABLE_TAGS:
        raise FormatError(f"{name} is a <{element.tag}> node; change it to a general chance node", line=element.line)
    if element.attributes.get("dynamic", "normal") != "normal":
        raise not_modelled(f"{name} is a temporal node of a dynamic network", element.line)
    element.allow(["state", "parents", "property", *_TABLE_TAGS[element.tag]])
    states = [state.attributes.get("id", "") for state in element.all("state")]
    cuts = [child.text for child in element.all("property") if child.attributes.get("id") == CUTS]
    return Variable(name, states, element.line, cuts[0] if cuts else None)


def _table(element: Element, family: Family) -> np.ndarray:
    if element.tag == "deterministic":
        return _deterministic(element.one("resultingstates").text.split(), family)
    if element.tag == "noisymax":
        return _noisy_max(element.one("parameters").text, element.optional_text("strengths"), family)
    return declarations.row_by_row(element.one("probabilities").text, family)


def _deterministic(results: list[str], family: Family) -> np.ndarray:
    if len(results) != (needed := math.prod(family.shape[:-1])):
        raise FormatError(f"{family.name} has {len(results)} resulting states, but needs {needed}", line=family.line)
    codes = declarations.codes(family.axes[-1], results, lambda _: family.line)
    return (codes[:, None] == np.arange(family.shape[-1])).astype(float).reshape(family.shape)


def _noisy_max(parameters: str, strengths: str | None, family: Family) -> np.ndarray:
    """Each parent, and the leak, causes a state independently; the node takes the earliest of those states.

    The parameters are a row for each state of each parent, in the order of `strengths`, then the leak's row.
    """
    *parent_sizes, size = family.shape
    rows = declarations.shaped(parameters, (sum(parent_sizes) + 1, size), family)
    if ((rows < 0) | (rows > 1)).any():
        raise FormatError(f"the parameters of {family.name} must be probabilities", line=family.line)
    ranks = declarations.shaped(strengths, [sum(parent_sizes)], family) if strengths else None
    table = rows[-1]
    for end, count in zip(np.cumsum(parent_sizes), parent_sizes, strict=True):
        order = np.arange(count) if ranks is None else ranks[end - count : end]
        if sorted(order) != list(range(count)):
            raise FormatError(f"the strengths of {family.name} must rank each parent's states", line=family.line)
        cause, table = rows[end - count : end][np.argsort(order)], table[..., None, :]
        # Sums and products alone: a difference of cumulative products would lose the small probabilities.
        table = table * (cause + _later(cause)) + _later(table) * cause
    return table


def _later(rows: np.ndarray) -> np.ndarray:
    """For each state, the probability of the states after it."""
    later = np.zeros_like(rows)
    later[..., :-1] = rows[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return later


def write(model: Model) -> Iterator[str]:
    variables = exports(model, "XDSL", _NAME, _STATE)
    # GeNIe needs each node after its parents.
    in_order = all(parent < child for child, parents in enumerate(model.parents) for parent in parents)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="Network" numsamples="10000">\n\t<nodes>'
    for variable in variables if in_order else [variables[position] for position in model.order]:
        yield f'\t\t<cpt id="{escape(variable.name)}">'
        yield from (f'\t\t\t<state id="{escape(state)}" />' for state in variable.states)
        if variable.parents:
            yield f"\t\t\t<parents>{' '.join(escape(variables[parent].name) for parent in variable.parents)}</parents>"
        yield f"\t\t\t<probabilities>{' '.join(variable.rows())}</probabilities>"
        if variable.cuts is not None:
            yield f'\t\t\t<property id="{CUTS}">{variable.cuts}</property>'
        yield "\t\t</cpt>"
    yield "\t</nodes>\n</smile>"
