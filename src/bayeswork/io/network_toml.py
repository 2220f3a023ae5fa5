"""network.toml, the one format that holds everything about a network."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

from bayeswork.io.toml import check_format, check_keys, parse_toml
from bayeswork.model.errors import FormatError
from bayeswork.model.labels import listed
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node

FORMAT = 1

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def read(data: bytes) -> Iterator[Node]:
    document = parse_toml(data)
    check_format(document, FORMAT)
    check_keys(document, ["format", "nodes"], "a network file")
    nodes = document.get("nodes", {})
    if not isinstance(nodes, dict) or not all(isinstance(fields, dict) for fields in nodes.values()):
        raise FormatError("each node needs a section of its own, such as [nodes.Rain]")
    return itertools.starmap(_node, nodes.items())


def _node(key: str, fields: dict[str, Any]) -> Node:
    check_keys(fields, ["states", "parents", "table", "cuts", "name"], f"node {key}")
    name = fields.get("name", key)
    if str(name) != key:
        raise FormatError(f"node {key} has name = {name!r}; name only marks a number, as in [nodes.7] with name = 7")
    for field in ("states", "parents", "cuts"):
        if not isinstance(fields.get(field, []), list):
            raise FormatError(f"the {field} of {key} must be a list in square brackets")
    parents, table = fields.get("parents", []), fields.get("table")
    if table is not None and parents:
        table = _rows(key, table, len(parents))
    elif isinstance(table, list) and any(isinstance(row, list) for row in table):
        raise FormatError(f"{key} lists no parents, so its table must be one row, such as [0.1, 0.9]")
    return Node(name, fields.get("states", ()), table, parents, fields.get("cuts"))


def _rows(name: str, table: Any, n_parents: int) -> dict[tuple[Any, ...], tuple[Any, ...]]:
    rows = {}
    for row in table if isinstance(table, list) else [table]:
        if not isinstance(row, list) or len(row) <= n_parents or any(isinstance(cell, list | dict) for cell in row):
            raise FormatError(f"each row of {name} must list a state of each parent, then probabilities; not {row!r}")
        given = tuple(row[:n_parents])
        if given in rows:
            raise FormatError(f"{name} has two rows for {listed(given)}")
        rows[given] = tuple(row[n_parents:])
    return rows


def write(model: Model) -> Iterator[str]:
    yield f"format = {FORMAT}"
    for variable, node in enumerate(model.nodes):
        key = str(node.name)
        yield f"\n[nodes.{key if _BARE_KEY.fullmatch(key) else _value(key)}]"
        if not isinstance(node.name, str):
            yield f"name = {_value(node.name)}"
        parents = [model.nodes[parent] for parent in model.parents[variable]]
        if node.states:
            yield f"states = {_array(node.states)}"
        if node.cuts is not None:
            yield f"cuts = {_array(node.cuts)}"
        if parents:
            yield f"parents = {_array(parent.name for parent in parents)}"
        if node.table is None:
            continue
        rows = model.entries[variable].reshape(-1, len(node.states)).tolist()
        if not parents:
            yield f"table = {_array(rows[0])}"
            continue
        yield "table = ["
        givens = itertools.product(*(map(_value, parent.states) for parent in parents))
        for given, row in zip(givens, rows, strict=True):
            yield f"    [{', '.join([*given, *map(_value, row)])}],"
        yield "]"


def _array(values: Iterable[Any]) -> str:
    return f"[{', '.join(map(_value, values))}]"


def _value(value: str | int | float | Fraction) -> str:
    if isinstance(value, float):
        return str(value)
    # JSON spells these as TOML does, except that it leaves DEL unescaped.
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", r"\u007f")
