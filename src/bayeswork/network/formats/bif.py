"""BIF, as bnlearn, pgmpy, aGrUM and JavaBayes write it."""

import itertools
import re
from collections.abc import Iterator
from functools import partial

from bayeswork.core.errors import FormatError
from bayeswork.network.formats import declarations
from bayeswork.network.formats.declarations import (
    QUOTABLE,
    Contents,
    Declaration,
    Definition,
    Dialect,
    NamedRow,
    exports,
)
from bayeswork.network.formats.tokenizer import STRING, Tokens, names, split, unquoted
from bayeswork.network.model import Model

# After a colon, two slashes belong to an address in a property.
_COMMENT = r"//(?<!://)[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)"
# A property with braces in it is dropped like a comment, so that they cannot be taken for a block's.
_BRACED_PROPERTY = r'property[ \t]++(?!function)\w[^;"\n{]{0,200}+\{[^;"\n]{0,2000}+;'
_UP_TO_COMMA = re.compile(r"(?:[(\[][^()\[\]]*+[)\]]|[^,])+")  # a comma inside (0,40] does not count
_KEYWORD = re.compile(r"([A-Za-z]*)(.*)", re.DOTALL)
_BARE = re.compile(r"[\w.%+<>-]+")


def read(data: bytes) -> Contents:
    tokens = Tokens(data, f"{_COMMENT}|{_BRACED_PROPERTY}")
    variables, definitions = [], []
    while keyword := tokens.take():
        if keyword == "variable":
            variables.append(_variable(tokens))
        elif keyword == "probability":
            definitions.append(_definition(tokens))
        elif keyword == "network":
            _skip_network(tokens)
        elif keyword.startswith("<"):
            raise FormatError("this is XML; an XMLBIF file's name must end in .xml", line=tokens.line)
        else:
            raise tokens.unexpected(keyword, "a network, variable or probability block")
    return declarations.contents(variables, definitions)


def _skip_network(tokens: Tokens) -> None:
    line = tokens.line
    if "}" in re.sub(STRING, "", tokens.until("{")) or "{" in re.sub(STRING, "", tokens.until("}")):
        raise FormatError("the braces of the network block do not match", line=line)


def _variable(tokens: Tokens) -> Declaration:
    line, name = tokens.line, unquoted(tokens.until("{").strip())
    states: list[str] = []
    properties = {}
    while (keyword := tokens.expect("property", "}") if states else tokens.expect("type", "property", "}")) != "}":
        if keyword == "type":
            states = _states(tokens, name)
        else:
            key, _, value = tokens.until(";").partition("=")
            properties[key.strip()] = unquoted(value.strip())
    return Declaration(name, states, line, properties=properties)


def _states(tokens: Tokens, name: str) -> list[str]:
    if (kind := tokens.take()) != "discrete":
        raise declarations.not_modelled(f"{name} has the type {kind[:40]!r}", tokens.line)
    tokens.expect("[")
    count = tokens.until("]").strip()
    tokens.expect("{")
    states = _counted_names(tokens.until("}"), int(count) if re.fullmatch("[0-9]{1,9}", count) else 0)
    if count != str(len(states)):
        raise FormatError(f"{name} declares {count[:40]} states, but lists {len(states)}", line=tokens.line)
    tokens.expect(";")
    return states


def _counted_names(text: str, count: int) -> list[str]:
    found = names(text)
    if len(found) > count and '"' not in text:  # pgmpy and bnlearn leave blanks and intervals unquoted
        return [name.strip() for name in _UP_TO_COMMA.findall(text)]
    return found


def _definition(tokens: Tokens) -> Definition:
    line = tokens.line
    tokens.expect("(")
    name, *parents = names(tokens.until(")")) or [""]
    tokens.expect("{")
    rows: list[NamedRow] = []
    lists: dict[str, str] = {}
    for statement, at in _statements(tokens):
        if statement.startswith("("):
            given, _, values = statement[1:].rpartition(")")
            rows.append(NamedRow(_counted_names(given, len(parents)), values.replace(",", " "), at))
            continue
        keyword, rest = _KEYWORD.findall(statement)[0]
        if keyword == "property":
            _check_property(rest, name, at)
        elif keyword in lists:
            raise FormatError(f"{name} has {keyword!r} twice", line=at)
        elif keyword in ("table", "default"):
            lists[keyword] = rest.replace(",", " ")
        else:
            raise FormatError(f"expected a row, 'table' or 'default', not {statement[:40]!r}", line=at)
    if "table" not in lists:
        return Definition(name, parents, line, partial(declarations.named_rows, rows, lists.get("default")))
    if rows:
        raise FormatError(f"{name} has both a whole table and single rows", line=line)
    return Definition(name, parents, line, partial(declarations.state_by_state, lists["table"]))


def _statements(tokens: Tokens) -> Iterator[tuple[str, int]]:
    """Each statement up to the closing brace, with the line on which it ends."""
    line = tokens.line
    *statements, rest = split(tokens.until("}"), ";")
    for statement in statements:
        line += statement.count("\n")
        if statement := statement.strip():
            yield statement, line
    if rest.strip():
        raise tokens.unexpected("}", "';'")


def _check_property(text: str, name: str, line: int) -> None:
    if names(text)[:1] == ["function"]:
        raise FormatError(f"{name} has a 'function' in place of missing rows; give its table in full", line=line)
    if re.search(r"\n[ \t]*(\(|default|table)", text):
        raise FormatError(f"a property of {name} lacks its ';' and runs into the table", line=line)


def write(model: Model) -> Iterator[str]:
    variables = exports(model, Dialect("BIF", QUOTABLE, QUOTABLE))
    states = {variable.name: [_name(state) for state in variable.states] for variable in variables}
    yield "network unknown {\n}"
    for variable in variables:
        own = states[variable.name]
        yield f"variable {_name(variable.name)} {{\n  type discrete [ {len(own)} ] {{ {', '.join(own)} }};"
        yield from (f'  property {key} = "{value}";' for key, value in variable.properties.items())
        yield "}"
    for variable in variables:
        name, parents = _name(variable.name), ", ".join(map(_name, variable.parents))
        yield f"probability ( {name} | {parents} ) {{" if parents else f"probability ( {name} ) {{"
        givens = itertools.product(*(states[parent] for parent in variable.parents))
        for given, row in zip(givens, variable.rows(", "), strict=True):
            yield f"  ({', '.join(given)}) {row};" if given else f"  table {row};"
        yield "}"


def _name(text: str) -> str:
    """Quoted only where it must be, since not every tool reads quotes."""
    return text if _BARE.fullmatch(text) else f'"{text}"'
