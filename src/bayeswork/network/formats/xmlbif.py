"""Parsing the two XML formats into elements that know their line.

XMLBIF 0.3, as Weka, aGrUM and AIspace write it, and JavaBayes's 0.2.
"""

import re
from collections.abc import Collection
from functools import partial
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from bayeswork.core.errors import FormatError
from bayeswork.core.files import MOST_NESTING, TOO_DEEP
from bayeswork.network.formats import declarations
from bayeswork.network.formats.declarations import Contents, Declaration, Definition, NamedRow

_OLD_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?<\?XML[^>\n]*>")  # XMLBIF 0.2 begins so, which XML forbids


class Element:
    """An element whose tag and attribute names are in lower case, without a namespace."""

    def __init__(self, tag: str, attributes: dict[str, str], line: int):
        self.tag = tag.rpartition("}")[2].lower()
        self.attributes = {name.lower(): value for name, value in attributes.items()}
        self.line = line
        self.children: list[Element] = []
        self.pieces: list[str] = []

    @property
    def text(self) -> str:
        self.allow(())
        return "".join(self.pieces).strip()

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def one(self, tag: str) -> "Element":
        if len(found := self.all(tag)) != 1:
            raise FormatError(f"<{self.tag}> needs one <{tag}>, but has {len(found)}", line=self.line)
        return found[0]

    def optional_text(self, tag: str) -> str | None:
        return self.one(tag).text if self.all(tag) else None

    def allow(self, tags: Collection[str]) -> None:
        """Refuse any other child, since it might change the probabilities."""
        for child in self.children:
            if child.tag not in tags:
                raise FormatError(f"bayeswork does not read <{child.tag}> inside <{self.tag}>", line=child.line)


class _Builder:
    """The target of the parser's events."""

    def __init__(self) -> None:
        self.open = [Element("file", {}, 1)]
        self.parser = DefusedXMLParser(target=self)
        self.expat: Any = self.parser.parser
        self.expat.specified_attributes = True  # a DTD's defaults would be copied into every element

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, self.expat.CurrentLineNumber)
        if len(self.open) > MOST_NESTING:
            raise FormatError(TOO_DEEP, line=element.line)
        self.open[-1].children.append(element)
        self.open.append(element)

    def data(self, text: str) -> None:
        self.open[-1].pieces.append(text)

    def end(self, tag: str) -> None:
        self.open.pop()

    def close(self) -> Element:
        return self.open[0].children[0]


def parse_xml(data: bytes, root_tag: str, form: str) -> Element:
    builder = _Builder()
    try:
        builder.parser.feed(_OLD_DECLARATION.sub(b"", data))
        root = builder.parser.close()
    except ParseError as error:
        raise FormatError(f"this is not valid XML: {ErrorString(error.code)}", line=error.position[0]) from None
    except DefusedXmlException:
        raise FormatError("XML entities are not expanded", line=builder.expat.CurrentLineNumber) from None
    except FormatError:
        raise
    except (LookupError, ValueError):
        raise FormatError("the declared encoding cannot be read; save the file as UTF-8", line=1) from None
    if root.tag != root_tag:
        raise FormatError(f"this is not {form}, which begins with <{root_tag}>, not <{root.tag}>", line=root.line)
    return root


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
