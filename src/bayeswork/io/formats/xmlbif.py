"""XMLBIF 0.3, as Weka, aGrUM and AIspace write it, and JavaBayes's 0.2."""

from functools import partial

from bayeswork.io.formats import declarations
from bayeswork.io.formats.declarations import Definition, Variable
from bayeswork.io.formats.elements import Element, parse_xml
from bayeswork.model.nodes import Node


def read(data: bytes) -> list[Node]:
    root = parse_xml(data, "bif", "XMLBIF")
    root.allow(["network", "property"])
    network = root.one("network")
    network.allow(["name", "property", "variable", "definition", "probability"])
    version = root.attributes.get("version", "0.2")
    variables = [_variable(element) for element in network.all("variable")]
    definitions = [_definition(element, version) for element in network.all("definition", "probability")]
    return declarations.nodes(variables, definitions)


def _variable(element: Element) -> Variable:
    element.allow(["name", "type", "outcome", "value", "property"])
    name = element.one("name").text
    for kind in (element.attributes.get("type"), element.optional_text("type")):
        if kind and kind.lower() not in ("nature", "chance", "discrete"):
            raise declarations.not_modelled(f"{name} is a {kind} node", element.line)
    return Variable(name, [state.text for state in element.all("outcome", "value")], element.line)


def _definition(element: Element, version: str) -> Definition:
    if element.all("entry", "default"):
        element.allow(["for", "given", "property", "entry", "default"])
        rows = [([v.text for v in row.all("value")], row.one("table").text, row.line) for row in element.all("entry")]
        default = element.one("default").one("table").text if element.all("default") else None
        build = partial(declarations.named_rows, rows, default)
    else:
        element.allow(["for", "given", "property", "table"])
        is_old = element.tag == "probability" and version == "0.2"
        build = partial(declarations.state_by_state if is_old else declarations.row_by_row, element.one("table").text)
    return Definition(element.one("for").text, [given.text for given in element.all("given")], element.line, build)
