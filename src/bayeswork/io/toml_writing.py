"""Writing network.toml, laid out as a person would type it: a line for each row."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from numbers import Integral
from typing import Any

import numpy as np

from bayeswork.io.network_toml import FORMAT
from bayeswork.model.errors import FormatError
from bayeswork.model.model import Model
from bayeswork.model.nodes import AnyNode, Decision, Node, Utility
from bayeswork.model.provenance import Provenance
from bayeswork.model.table_kinds import NoisyOr, Rules

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def write(model: Model) -> Iterator[str]:
    yield f"format = {FORMAT}"
    for node in model.all_nodes:
        yield from node_lines(model, node)
    yield from provenance_lines(model.provenance)


def provenance_lines(provenance: Provenance) -> Iterator[str]:
    if any(provenance):
        yield "\n[provenance]"
    for key, items in provenance._asdict().items():
        if items:
            yield from _list_lines(key, map(toml_value, items))


def header_lines(section: str, name: object) -> Iterator[str]:
    yield f"\n[{section}.{_key(name)}]"
    if not isinstance(name, str):
        yield f"name = {toml_value(name)}"


def node_lines(model: Model, node: AnyNode, section: str = "nodes") -> Iterator[str]:
    """The section for one of the model's nodes."""
    yield from header_lines(section, node.name)
    parents = [model.nodes[parent] for parent in map(model.variables.position, node.parents)]
    names = [parent.name for parent in parents]
    if isinstance(node, Decision):
        yield from _key_lines(kind="decision", states=node.states, sees=names)
        return
    if isinstance(node, Utility):
        yield from _key_lines(kind="utility")
    else:
        yield from _key_lines(states=node.states, cuts=node.cuts, typical=node.typical, learnt=node.learnt or None)
    if not isinstance(node.table, NoisyOr | Rules) or node.table.parents != node.parents:
        yield from _key_lines(parents=names)
    if isinstance(node.table, NoisyOr):
        yield from _noisy_or_lines(model, node.table)
    elif isinstance(node.table, Rules):
        yield from _list_lines("rules", (toml_value({"when": when, "then": then}) for when, then in node.table.rules))
        yield from _key_lines(otherwise=node.table.otherwise)
    elif node.table is not None:
        yield from _table_lines("table", parents, _entries(model, node))
    if isinstance(node, Node) and isinstance(node.counts, np.ndarray):
        yield from _table_lines("counts", parents, node.counts)


def _entries(model: Model, node: Node | Utility) -> np.ndarray:
    if isinstance(node, Utility):
        return model.values_of(node)
    return model.entries[model.variables.position(node.name)]


def _noisy_or_lines(model: Model, table: NoisyOr) -> Iterator[str]:
    yield f"noisy_or.state = {toml_value(table.state)}"
    yield f"noisy_or.leak = {toml_value(table.leak)}"
    if not table.causes:
        yield "noisy_or.causes = {}"
    for parent, chances in table.causes.items():
        states = model.states[model.variables.position(parent)]
        if any(states.find(str(state)) != states.find(state) for state in chances):  # a key can only be text
            raise FormatError(f"a noisy-OR cannot tell states of {parent} that differ only in type, as 1 and '1' do")
        yield f"noisy_or.causes.{_key(parent)} = {toml_value(chances)}"


def _table_lines(key: str, parents: Sequence[Node | Decision], table: np.ndarray) -> Iterator[str]:
    if not parents:
        yield f"{key} = {toml_value(table.tolist())}"
        return
    givens = list(itertools.product(*(map(toml_value, parent.states) for parent in parents)))
    rows = zip(givens, table.reshape(len(givens), -1).tolist(), strict=True)
    yield from _list_lines(key, (f"[{', '.join([*given, *map(toml_value, row)])}]" for given, row in rows))


def _key_lines(**values: Any) -> Iterator[str]:
    for key, value in values.items():
        if value is not None and not (key in ("states", "parents", "sees") and not value):
            yield f"{key} = {toml_value(value)}"


def _list_lines(key: str, items: Iterable[str]) -> Iterator[str]:
    yield f"{key} = ["
    yield from (f"    {item}," for item in items)
    yield "]"


def _key(name: object) -> str:
    return str(name) if _BARE_KEY.fullmatch(str(name)) else toml_value(str(name))


def toml_value(value: Any) -> str:
    """A value on one line. A Fraction is written as text, which keeps it exact."""
    if isinstance(value, float | np.floating):
        return str(float(value))
    if isinstance(value, np.generic | np.ndarray):
        return toml_value(value.tolist())
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {toml_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple | Set):
        items = sorted(value, key=str) if isinstance(value, Set) else value
        return f"[{', '.join(map(toml_value, items))}]"
    # JSON spells these as TOML does, except that it leaves DEL unescaped.
    return json.dumps(value if isinstance(value, Integral) else str(value), ensure_ascii=False).replace(
        "\x7f", r"\u007f"
    )
