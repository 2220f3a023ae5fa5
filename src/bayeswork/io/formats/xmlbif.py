"""XMLBIF 0.3, as Weka, aGrUM and AIspace write it, and JavaBayes's 0.2."""

from functools import partial

from bayeswork.io.formats import declarations
from bayeswork.io.formats.declarations import Contents, Declaration, Definition, NamedRow
from bayeswork.io.formats.elements import Element, parse_xml

_CHANCE = {"", "nature", "chance", "discrete"}


def read(data: bytes) -> Contents:
    root = parse_xml(data, "bif", "XMLBIF")
    root.allow(["network", "property"])
    network = root.one("network")
    network.allow(["name", "property", "variable", "definition", "probability"])
    version = root.attributes.get("version", "0.2")
    variables = [_variable(element) for element in network.all("variable")]
    definitions = [_definition(element, version) for element in network.all("definition", "probability")]
    return declarations.contents(variables, definitions)


def _variable(element: Element) -> Declaration:
    element.allow(["name", "type", "outcome", "value", "property", "obs"])
    name, states = element.one("name").text, [state.text for state in element.all("outcome", "value")]
    kinds = {element.attributes.get("type", "").lower(), (element.optional_text("type") or "").lower()} - _CHANCE
    if kinds not in (set(), {"decision"}, {"utility"}):
        raise declarations.not_modelled(f"{name} is a {' '.join(sorted(kinds))} node", element.line)
    return Declaration(name, states, element.line, kinds.pop() if kinds else "chance")


def _definition(element: Element, version: str) -> Definition:
    if element.all("entry", "default"):
        element.allow(["for", "given", "property", "entry", "default"])
        rows = [
            NamedRow([v.text for v in row.all("value")], row.one("table").text, row.line)
            for row in element.all("entry")
        ]
        default = element.one("default").one("table").text if element.all("default") else None
        build = partial(declarations.named_rows, rows, default)
    else:
        element.allow(["for", "given", "property", "table"])
        is_old = element.tag == "probability" and version == "0.2"
        layout = declarations.state_by_state if is_old else declarations.row_by_row
        build = partial(layout, element.optional_text("table") or "")  # a decision has none
    return Definition(element.one("for").text, [given.text for given in element.all("given")], element.line, build)
