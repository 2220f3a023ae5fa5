"""Hugin's NET language, which SamIam, UnBBayes and bnlearn write too."""

import itertools
import math
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from bayeswork.core.errors import FormatError
from bayeswork.core.files import MOST_NESTING, TOO_DEEP
from bayeswork.core.numbers import ROW_TOLERANCE
from bayeswork.network.formats import declarations
from bayeswork.network.formats.declarations import (
    QUOTABLE,
    Contents,
    Declaration,
    Definition,
    Dialect,
    Export,
    Family,
    exports,
    not_modelled,
)
from bayeswork.network.formats.tokenizer import Tokens, names, split, unquoted
from bayeswork.network.model import Model

_NOT_MODELLED = ("continuous", "function", "temporal", "instance")
_KINDS = {"node": "chance", "decision": "decision", "utility": "utility"}
_RESERVED = "|".join((*_NOT_MODELLED, *_KINDS, "class", "data", "discrete", "net", "potential"))
_IDENTIFIER = re.compile(rf"(?!(?:{_RESERVED})$)[A-Za-z_][A-Za-z0-9_]*")


def read(data: bytes) -> Contents:
    tokens = Tokens(data, r"%[^\r\n]*")
    variables, definitions = [], []
    end = ""  # of the file, or the brace of a class around the whole network
    while (keyword := tokens.take()) != end:
        if keyword == "discrete":
            keyword = tokens.take()
        if keyword in _NOT_MODELLED:
            raise not_modelled(f"this declares a node of the kind {keyword!r}", tokens.line)
        if keyword in _KINDS:
            variables.append(_variable(tokens, _KINDS[keyword]))
        elif keyword == "potential":
            definitions.append(_definition(tokens))
        elif keyword == "net":
            _attributes(tokens)
        elif keyword == "class" and not end:
            tokens.take()
            tokens.expect("{")
            end = "}"
        elif end and keyword:
            _value(tokens)
        else:
            raise tokens.unexpected(keyword, "a net, node or potential block")
    if more := tokens.take():
        raise tokens.unexpected(more, "the end of the file after one class")
    return declarations.contents(variables, definitions)


def _attributes(tokens: Tokens, once: tuple[str, ...] = ()) -> dict[str, str]:
    """The block's `name = value;` pairs, of which those in `once` may not be repeated."""
    tokens.expect("{")
    attributes = {}
    while (key := tokens.take()) != "}":
        if key in once and key in attributes:
            raise FormatError(f"{key!r} is given twice", line=tokens.line)
        attributes[key] = _value(tokens)
        if key == "model_data" and attributes[key].strip("(), \t\r\n"):
            raise FormatError("this table is given by an expression; save it as numbers alone", line=tokens.line)
        if "=" in attributes[key] and len(split(attributes[key], "=")) > 1:
            raise FormatError(f"the value of {key!r} lacks its ';'", line=tokens.line)
    return attributes


def _value(tokens: Tokens) -> str:
    tokens.expect("=")
    return tokens.until(";").strip()


def _variable(tokens: Tokens, kind: str) -> Declaration:
    line, name = tokens.line, tokens.take()
    attributes = _attributes(tokens, once=("states",))
    states = _items(attributes.get("states", ""))
    if not any(states):  # Hugin leaves the labels of numbered, interval and Boolean nodes blank
        values = _items(attributes.get("state_values", ""))
        intervals = [f"{low} - {high}" for low, high in itertools.pairwise(values)]
        by_subtype = {"number": values, "interval": intervals, "boolean": ["false", "true"]}
        states = by_subtype.get(attributes.get("subtype", ""), states)
    return Declaration(name, states, line, kind, {key: unquoted(value) for key, value in attributes.items()})


def _items(value: str) -> list[str]:
    return names(value.removeprefix("(").removesuffix(")"))


def _definition(tokens: Tokens) -> Definition:
    line = tokens.line
    tokens.expect("(")
    head, _, parents = tokens.until(")").partition("|")
    if len(children := names(head)) != 1:
        raise not_modelled(f"this potential is over {len(children)} nodes at once, as in a Markov network", line)
    attributes = _attributes(tokens, once=("data",))
    return Definition(children[0], names(parents), line, partial(_proportions, attributes.get("data")))


def _proportions(text: str | None, family: Family) -> np.ndarray:
    """The table, in which a chance node's row may hold counts."""
    if text is None:
        raise FormatError(f"the potential of {family.axes.name} has no data", line=family.line)
    depths = list(itertools.accumulate((1 if mark == "(" else -1 for mark in re.findall("[()]", text)), initial=0))
    if max(depths) > MOST_NESTING:
        raise FormatError(TOO_DEEP, line=family.line)
    if min(depths) < 0 or depths[-1]:
        raise FormatError(f"the parentheses in the data of {family.axes.name} do not match", line=family.line)
    table = declarations.row_by_row(text.replace("(", " ").replace(")", " ").replace(",", " "), family)
    if family.axes.states is None:
        return table
    with np.errstate(all="ignore"):  # absurd counts are left for the model to refuse
        sums = table.sum(axis=-1, keepdims=True)
        return np.divide(table, sums, out=table, where=(sums > 0) & (np.abs(sums - 1) > ROW_TOLERANCE))


def write(model: Model) -> Iterator[str]:
    variables = exports(model, Dialect("NET", _IDENTIFIER, QUOTABLE))
    yield "net\n{\n}"
    for variable in variables:
        states = " ".join(f'"{state}"' for state in variable.states)
        yield f"node {variable.name}\n{{\n  states = ({states});"
        yield from (f'  {key} = "{value}";' for key, value in variable.properties.items())
        yield "}"
    for variable in variables:
        family = f"{variable.name} | {' '.join(variable.parents)}" if variable.parents else variable.name
        yield f"potential ({family})\n{{\n  data ="
        yield from _nested_rows(variable)
        yield "  ;\n}"


def _nested_rows(variable: Export) -> Iterator[str]:
    """A row per line, inside a pair of parentheses for each parent."""
    spans = [math.prod(variable.table.shape[axis:-1]) for axis in range(variable.table.ndim)]
    for number, row in enumerate(variable.rows()):
        opened = sum(number % span == 0 for span in spans)
        closed = sum((number + 1) % span == 0 for span in spans)
        yield f"    {'(' * opened:>{len(spans)}}{row}{')' * closed}"
