"""Hugin's NET format, which SamIam, UnBBayes and bnlearn also write."""

import itertools
import math
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from bayeswork.core.errors import FormatError
from bayeswork.core.files import MAX_NESTING, TOO_DEEP
from bayeswork.core.numbers import ROW_TOLERANCE
from bayeswork.network.formats import importing
from bayeswork.network.formats.exporting import QUOTABLE, Dialect, ExportedNode, export_nodes, rescale_rows
from bayeswork.network.formats.importing import Declaration, Definition, Family, NetworkContents, unsupported_error
from bayeswork.network.formats.parsing import Tokenizer, split_names, split_outside_quotes, unquote_token
from bayeswork.network.model import Model

_UNSUPPORTED_KINDS = ("continuous", "function", "temporal", "instance")
_KINDS = {"node": "chance", "decision": "decision", "utility": "utility"}
_RESERVED = "|".join((*_UNSUPPORTED_KINDS, *_KINDS, "class", "data", "discrete", "net", "potential"))
_IDENTIFIER = re.compile(rf"(?!(?:{_RESERVED})$)[A-Za-z_][A-Za-z0-9_]*")


def read(data: bytes) -> NetworkContents:
    tokens = Tokenizer(data, r"%[^\r\n]*")
    declarations, definitions = [], []
    end_token = ""  # the end of the file, or "}" once a class encloses the network
    while (keyword := tokens.take()) != end_token:
        if keyword == "discrete":
            keyword = tokens.take()
        if keyword in _UNSUPPORTED_KINDS:
            raise unsupported_error(f"this declares a node of the kind {keyword!r}", tokens.line)
        if keyword in _KINDS:
            declarations.append(_read_variable(tokens, _KINDS[keyword]))
        elif keyword == "potential":
            definitions.append(_read_potential(tokens))
        elif keyword == "net":
            _read_attributes(tokens)
        elif keyword == "class" and not end_token:
            tokens.take()
            tokens.expect("{")
            end_token = "}"
        elif end_token and keyword:
            _read_value(tokens)  # skip an attribute of the class
        else:
            raise tokens.make_error(keyword, "a net, node or potential block")
    if extra := tokens.take():
        raise tokens.make_error(extra, "the end of the file after one class")
    return importing.build_nodes(declarations, definitions)


def _read_attributes(tokens: Tokenizer, unique: tuple[str, ...] = ()) -> dict[str, str]:
    """Read a block of `name = value;` pairs. The names in `unique` may not be repeated."""
    tokens.expect("{")
    attributes = {}
    while (key := tokens.take()) != "}":
        if key in unique and key in attributes:
            raise FormatError(f"{key!r} is given twice", line=tokens.line)
        attributes[key] = _read_value(tokens)
        if key == "model_data" and attributes[key].strip("(), \t\r\n"):
            raise FormatError("this table is given by an expression; save it as numbers alone", line=tokens.line)
        if "=" in attributes[key] and len(split_outside_quotes(attributes[key], "=")) > 1:
            raise FormatError(f"the value of {key!r} lacks its ';'", line=tokens.line)
    return attributes


def _read_value(tokens: Tokenizer) -> str:
    tokens.expect("=")
    return tokens.take_until(";").strip()


def _read_variable(tokens: Tokenizer, kind: str) -> Declaration:
    line, name = tokens.line, tokens.take()
    attributes = _read_attributes(tokens, unique=("states",))
    states = _split_list(attributes.get("states", ""))
    if not any(states):  # Hugin gives numbered, interval and Boolean nodes empty labels
        values = _split_list(attributes.get("state_values", ""))
        intervals = [f"{low} - {high}" for low, high in itertools.pairwise(values)]
        by_subtype = {"number": values, "interval": intervals, "boolean": ["false", "true"]}
        states = by_subtype.get(attributes.get("subtype", ""), states)
    return Declaration(name, states, line, kind, {key: unquote_token(value) for key, value in attributes.items()})


def _split_list(value: str) -> list[str]:
    return split_names(value.removeprefix("(").removesuffix(")"))


def _read_potential(tokens: Tokenizer) -> Definition:
    line = tokens.line
    tokens.expect("(")
    head, _, parents = tokens.take_until(")").partition("|")
    if len(children := split_names(head)) != 1:
        raise unsupported_error(f"this potential is over {len(children)} nodes at once, as in a Markov network", line)
    attributes = _read_attributes(tokens, unique=("data",))
    return Definition(children[0], split_names(parents), line, partial(_parse_table, attributes.get("data")))


def _parse_table(text: str | None, family: Family) -> np.ndarray:
    """Parse a potential's data. A chance node's rows may be counts, which are normalised."""
    if text is None:
        raise FormatError(f"the potential of {family.axes.name} has no data", line=family.line)
    depths = list(itertools.accumulate((1 if paren == "(" else -1 for paren in re.findall("[()]", text)), initial=0))
    if max(depths) > MAX_NESTING:
        raise FormatError(TOO_DEEP, line=family.line)
    if min(depths) < 0 or depths[-1]:
        raise FormatError(f"the parentheses in the data of {family.axes.name} do not match", line=family.line)
    table = importing.parse_row_major(text.replace("(", " ").replace(")", " ").replace(",", " "), family)
    return table if family.axes.states is None else rescale_rows(table, ROW_TOLERANCE)


def write(model: Model) -> Iterator[str]:
    variables = export_nodes(model, Dialect("NET", _IDENTIFIER, QUOTABLE))
    yield "net\n{\n}"
    for variable in variables:
        states = " ".join(f'"{state}"' for state in variable.states)
        yield f"node {variable.name}\n{{\n  states = ({states});"
        yield from (f'  {key} = "{value}";' for key, value in variable.properties.items())
        yield "}"
    for variable in variables:
        family = f"{variable.name} | {' '.join(variable.parents)}" if variable.parents else variable.name
        yield f"potential ({family})\n{{\n  data ="
        yield from _format_nested_rows(variable)
        yield "  ;\n}"


def _format_nested_rows(variable: ExportedNode) -> Iterator[str]:
    """Yield a line for each row, nested in one level of parentheses for each parent."""
    block_sizes = [math.prod(variable.table.shape[axis:-1]) for axis in range(variable.table.ndim)]
    for index, row in enumerate(variable.format_rows()):
        opened = sum(index % size == 0 for size in block_sizes)
        closed = sum((index + 1) % size == 0 for size in block_sizes)
        yield f"    {'(' * opened:>{len(block_sizes)}}{row}{')' * closed}"
