"""The Bayesian Interchange Format: BIF, which is read and written, and its XML form XMLBIF, which is only read.

In both, a CPT is either one flat list of numbers, or rows labelled with their parents' states and a default row.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeswork.core.errors import FormatError, ModelError
from bayeswork.core.labels import format_list
from bayeswork.network.cpts import assemble_table
from bayeswork.network.formats import importing
from bayeswork.network.formats.exporting import QUOTABLE, Dialect, export_nodes
from bayeswork.network.formats.importing import Declaration, Definition, Family, NetworkContents, unsupported_error
from bayeswork.network.formats.parsing import (
    STRING,
    Element,
    Tokenizer,
    parse_numbers,
    parse_xml,
    split_names,
    split_outside_quotes,
    unquote_token,
)
from bayeswork.network.model import Model

# Two slashes after a colon are part of a URL in a property, not a comment.
_COMMENT = r"//(?<!://)[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)"
# A property that contains braces is dropped like a comment, so that they are not mistaken for those of a block.
# The bounds on its length keep the search linear; higher ones would recognise longer properties, more slowly.
_BRACED_PROPERTY = r'property[ \t]++(?!function)\w[^;"\n{]{0,200}+\{[^;"\n]{0,2000}+;'
_UP_TO_COMMA = re.compile(r"(?:[(\[][^()\[\]]*+[)\]]|[^,])+")  # skips the comma in an interval such as (0,40]
_KEYWORD = re.compile(r"([A-Za-z]*)(.*)", re.DOTALL)
_BARE_NAME = re.compile(r"[\w.%+<>-]+")
_XML_CHANCE_TYPES = {"", "nature", "chance", "discrete"}


class _NamedRow(NamedTuple):
    """One row of a CPT, labelled with its parents' states. The probabilities are still text."""

    given: list[str]
    probabilities: str
    line: int


def read(data: bytes) -> NetworkContents:
    """Read BIF, as bnlearn, pgmpy, aGrUM and JavaBayes write it."""
    tokens = Tokenizer(data, f"{_COMMENT}|{_BRACED_PROPERTY}")
    declarations, definitions = [], []
    while keyword := tokens.take():
        if keyword == "variable":
            declarations.append(_read_variable(tokens))
        elif keyword == "probability":
            definitions.append(_read_definition(tokens))
        elif keyword == "network":
            _skip_network(tokens)
        elif keyword.startswith("<"):
            raise FormatError("this is XML; an XMLBIF file's name must end in .xml", line=tokens.line)
        else:
            raise tokens.make_error(keyword, "a network, variable or probability block")
    return importing.build_nodes(declarations, definitions)


def _skip_network(tokens: Tokenizer) -> None:
    line = tokens.line
    if "}" in re.sub(STRING, "", tokens.take_until("{")) or "{" in re.sub(STRING, "", tokens.take_until("}")):
        raise FormatError("the braces of the network block do not match", line=line)


def _read_variable(tokens: Tokenizer) -> Declaration:
    line, name = tokens.line, unquote_token(tokens.take_until("{").strip())
    states: list[str] = []
    properties = {}
    while (keyword := tokens.expect("property", "}") if states else tokens.expect("type", "property", "}")) != "}":
        if keyword == "type":
            states = _read_states(tokens, name)
        else:
            key, _, value = tokens.take_until(";").partition("=")
            properties[key.strip()] = unquote_token(value.strip())
    return Declaration(name, states, line, properties=properties)


def _read_states(tokens: Tokenizer, name: str) -> list[str]:
    if (kind := tokens.take()) != "discrete":
        raise unsupported_error(f"{name} has the type {kind[:40]!r}", tokens.line)
    tokens.expect("[")
    count = tokens.take_until("]").strip()
    tokens.expect("{")
    states = _split_states(tokens.take_until("}"), int(count) if re.fullmatch("[0-9]{1,9}", count) else 0)
    if count != str(len(states)):
        raise FormatError(f"{name} declares {count[:40]} states, but lists {len(states)}", line=tokens.line)
    tokens.expect(";")
    return states


def _split_states(text: str, count: int) -> list[str]:
    """Split a list of `count` states. If white space gives too many, split at commas only."""
    names = split_names(text)
    if len(names) > count and '"' not in text:  # pgmpy and bnlearn do not quote spaces or intervals
        return [name.strip() for name in _UP_TO_COMMA.findall(text)]
    return names


def _read_definition(tokens: Tokenizer) -> Definition:
    line = tokens.line
    tokens.expect("(")
    name, *parents = split_names(tokens.take_until(")")) or [""]
    tokens.expect("{")
    rows: list[_NamedRow] = []
    number_lists: dict[str, str] = {}
    for statement, statement_line in _read_statements(tokens):
        if statement.startswith("("):
            given, _, values = statement[1:].rpartition(")")
            rows.append(_NamedRow(_split_states(given, len(parents)), values.replace(",", " "), statement_line))
            continue
        keyword, rest = _KEYWORD.findall(statement)[0]
        if keyword == "property":
            _check_property(rest, name, statement_line)
        elif keyword in number_lists:
            raise FormatError(f"{name} has {keyword!r} twice", line=statement_line)
        elif keyword in ("table", "default"):
            number_lists[keyword] = rest.replace(",", " ")
        else:
            raise FormatError(f"expected a row, 'table' or 'default', not {statement[:40]!r}", line=statement_line)
    if "table" not in number_lists:
        return Definition(name, parents, line, partial(_parse_named_rows, rows, number_lists.get("default")))
    if rows:
        raise FormatError(f"{name} has both a whole table and single rows", line=line)
    return Definition(name, parents, line, partial(_parse_state_major, number_lists["table"]))


def _read_statements(tokens: Tokenizer) -> Iterator[tuple[str, int]]:
    """Yield each statement up to the closing brace, with the line on which it ends."""
    line = tokens.line
    *statements, rest = split_outside_quotes(tokens.take_until("}"), ";")
    for statement in statements:
        line += statement.count("\n")
        if statement := statement.strip():
            yield statement, line
    if rest.strip():
        raise tokens.make_error("}", "';'")


def _check_property(text: str, name: str, line: int) -> None:
    if split_names(text)[:1] == ["function"]:
        raise FormatError(f"{name} has a 'function' in place of missing rows; give its table in full", line=line)
    if re.search(r"\n[ \t]*(\(|default|table)", text):
        raise FormatError(f"a property of {name} lacks its ';' and runs into the table", line=line)


def read_xml(data: bytes) -> NetworkContents:
    """Read XMLBIF 0.3, as Weka, aGrUM and AIspace write it, or the version 0.2 of JavaBayes."""
    root = parse_xml(data, "bif", "XMLBIF")
    root.check_children(["network", "property"])
    network = root.find_one("network")
    network.check_children(["name", "property", "variable", "definition", "probability"])
    version = root.attributes.get("version", "0.2")
    declarations = [_read_xml_variable(element) for element in network.find_all("variable")]
    definitions = [_read_xml_definition(element, version) for element in network.find_all("definition", "probability")]
    return importing.build_nodes(declarations, definitions)


def _read_xml_variable(element: Element) -> Declaration:
    element.check_children(["name", "type", "outcome", "value", "property", "obs"])
    name, states = element.find_one("name").text, [state.text for state in element.find_all("outcome", "value")]
    kinds = {element.attributes.get("type", "").lower(), (element.find_text("type") or "").lower()} - _XML_CHANCE_TYPES
    if kinds not in (set(), {"decision"}, {"utility"}):
        raise unsupported_error(f"{name} is a {' '.join(sorted(kinds))} node", element.line)
    return Declaration(name, states, element.line, kinds.pop() if kinds else "chance")


def _read_xml_definition(element: Element, version: str) -> Definition:
    if element.find_all("entry", "default"):
        element.check_children(["for", "given", "property", "entry", "default"])
        rows = [
            _NamedRow([value.text for value in row.find_all("value")], row.find_one("table").text, row.line)
            for row in element.find_all("entry")
        ]
        default = element.find_one("default").find_one("table").text if element.find_all("default") else None
        build = partial(_parse_named_rows, rows, default)
    else:
        element.check_children(["for", "given", "property", "table"])
        is_state_major = element.tag == "probability" and version == "0.2"
        parse_table = _parse_state_major if is_state_major else importing.parse_row_major
        build = partial(parse_table, element.find_text("table") or "")  # a decision has no table
    name, parents = element.find_one("for").text, [given.text for given in element.find_all("given")]
    return Definition(name, parents, element.line, build)


def _parse_state_major(text: str, family: Family) -> np.ndarray:
    """Parse a table in which the node's state varies slowest."""
    if family.axes.states is None:
        return importing.parse_row_major(text, family)
    *parent_sizes, size = family.axes.shape
    return np.moveaxis(importing.parse_array(text, (size, *parent_sizes), family), 0, -1)


def _parse_named_rows(rows: Sequence[_NamedRow], default: str | None, family: Family) -> np.ndarray:
    """Parse a table of rows labelled with their parents' states, using `default` for omitted rows."""
    axes = family.axes
    size = math.prod(axes.shape[len(axes.parents) :])
    for given, text, line in rows:
        if len(given) != len(axes.parents) or len(text.split()) != size:
            expected = f"{len(axes.parents)} states of parents and {size} probabilities"
            raise FormatError(f"each row of {axes.name} needs {expected}", line=line)
    positions = np.zeros(len(rows), dtype=int)  # the flat index of each row's parent configuration
    for axis, states in zip(axes.parent_states, zip(*(row.given for row in rows), strict=True), strict=False):
        positions = positions * len(axis.labels) + importing.encode_states(axis, states, lambda n: rows[n].line)
    row_index = np.full(math.prod(axes.parent_sizes), -1)
    row_index[positions] = np.arange(len(rows))
    if np.count_nonzero(row_index >= 0) < len(rows):
        repeated = rows[np.flatnonzero(positions == np.bincount(positions).argmax())[1]]
        raise FormatError(f"{axes.name} has two rows for ({format_list(repeated.given)})", line=repeated.line)
    default_row = None if default is None else importing.parse_array(default, [size], family)
    try:
        return assemble_table(_parse_probabilities(rows).reshape(-1, size), row_index, default_row, axes)
    except ModelError as error:
        raise FormatError(f"{axes.name} has missing rows. {error}", line=family.line) from None


def _parse_probabilities(rows: Sequence[_NamedRow]) -> np.ndarray:
    try:
        return parse_numbers(" ".join([row.probabilities for row in rows]), 0)
    except FormatError:
        for row in rows:  # parse again row by row, to report the line
            parse_numbers(row.probabilities, row.line)
        raise


def write(model: Model) -> Iterator[str]:
    variables = export_nodes(model, Dialect("BIF", QUOTABLE, QUOTABLE))
    states = {variable.name: [_quote_name(state) for state in variable.states] for variable in variables}
    yield "network unknown {\n}"
    for variable in variables:
        labels = states[variable.name]
        yield f"variable {_quote_name(variable.name)} {{\n  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};"
        yield from (f'  property {key} = "{value}";' for key, value in variable.properties.items())
        yield "}"
    for variable in variables:
        name, parents = _quote_name(variable.name), ", ".join(map(_quote_name, variable.parents))
        yield f"probability ( {name} | {parents} ) {{" if parents else f"probability ( {name} ) {{"
        configurations = itertools.product(*(states[parent] for parent in variable.parents))
        for given, row in zip(configurations, variable.format_rows(", "), strict=True):
            yield f"  ({', '.join(given)}) {row};" if given else f"  table {row};"
        yield "}"


def _quote_name(text: str) -> str:
    """Quote a name only if necessary, since not every tool reads quotes."""
    return text if _BARE_NAME.fullmatch(text) else f'"{text}"'
