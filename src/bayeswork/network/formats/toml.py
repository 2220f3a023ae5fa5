"""The TOML network format, the only one that stores everything about a network.

The `...Keys` structs are the schema of each section. The writer lays a file out as a person would, with a line for
each row of a CPT.
"""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from numbers import Integral
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from bayeswork.core.errors import FormatError
from bayeswork.core.files import validate_toml_table
from bayeswork.core.labels import Labels, Name, format_list
from bayeswork.network.cpts import name_causing_states
from bayeswork.network.model import Model, Provenance
from bayeswork.network.nodes import AnyNode, Binomial, CompactCPT, Decision, Node, NoisyOr, Rules, Utility

FORMAT = 3  # the version that is written; files of versions 1 and 2 are read too
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")

Cell = str | int | float | bool


class NetworkKeys(msgspec.Struct):
    format: int = 1
    nodes: dict[str, Any] = {}
    joint: dict[str, Any] | None = None
    provenance: dict[str, Any] = {}


class _ProvenanceKeys(msgspec.Struct):
    unsettled: list[tuple[Name, Name]] = []
    hidden: list[Name] = []
    strengths: list[tuple[Name, Name, float, float]] = []
    forced: list[Name] = []
    binned: list[Name] = []
    noncausal: bool = False
    padded: list[Name] = []


class _JointKeys(msgspec.Struct):
    variables: list[Name]
    table: list[list[Cell]]


class _NoisyOrKeys(msgspec.Struct):
    state: Cell
    causes: dict[str, Any]
    leak: Cell = 0.0


class _BinomialKeys(msgspec.Struct):
    n: int
    p: float | str


class _RuleKeys(msgspec.Struct):
    when: dict[str, Cell | list[Cell]]
    then: Any


class _AnyNodeKeys(msgspec.Struct):
    kind: str = "chance"
    name: Any = None


class _DecisionKeys(_AnyNodeKeys):
    states: list[Any] = []
    sees: list[Any] = []


class _UtilityKeys(_AnyNodeKeys):
    parents: list[Any] = []
    table: Any = None
    rules: list[Any] | None = None
    otherwise: Any = None


class _ChanceKeys(_UtilityKeys):
    states: list[Any] = []
    noisy_or: dict[str, Any] | None = None
    binomial: dict[str, Any] | None = None
    repeats: int | None = None
    cuts: list[Any] | None = None
    typical: list[Any] | None = None
    counts: Any = None
    pseudo_counts: Any = None
    learnt: bool = False


_SCHEMAS: dict[str, type[_AnyNodeKeys]] = {"chance": _ChanceKeys, "decision": _DecisionKeys, "utility": _UtilityKeys}


def read_nodes(sections: dict[str, Any]) -> list[AnyNode]:
    """Return a node for each section, such as [nodes.Rain]."""
    if not all(isinstance(section, dict) for section in sections.values()):
        raise FormatError("each node needs a section of its own, such as [nodes.Rain]")
    return [_read_node(key, section) for key, section in sections.items()]


def read_provenance(section: dict[str, Any]) -> Provenance:
    return Provenance(*msgspec.structs.astuple(validate_toml_table(section, _ProvenanceKeys, "[provenance]")))


def read_joint(section: dict[str, Any]) -> pd.Series:
    """Return the joint distribution in a [joint] section, with an index level for each variable."""
    keys = validate_toml_table(section, _JointKeys, "[joint]")
    if not keys.table or not keys.variables:
        raise FormatError("[joint] needs variables, and a table with a row for each combination of their states")
    rows = read_rows("the joint table", keys.table, len(keys.variables), scalar_rows=True)
    return pd.Series(list(rows.values()), pd.MultiIndex.from_tuples(rows, names=keys.variables), dtype=object)


def read_node_name(key: str, name: Name | None) -> Name:
    """Return a node's name: its section's key, or the integer in `name`, since TOML keys are always strings."""
    if name is not None and str(name) != key:
        raise FormatError(f"node {key} has name = {name!r}; name only marks a number, as in [nodes.7] with name = 7")
    return key if name is None else name


def _read_node(key: str, section: dict[str, Any]) -> AnyNode:
    kind = Labels(_SCHEMAS, f"a kind of node (see node {key})").match(section.get("kind", "chance"))
    keys: Any = validate_toml_table(section, _SCHEMAS[kind], f"node {key}")
    name = read_node_name(key, keys.name)
    if kind == "decision":
        return Decision(name, keys.states, keys.sees)
    forms = [form for form in ("table", "rules", "noisy_or", "binomial") if form in section]
    if len(forms) > 1:
        raise FormatError(f"node {key} has {format_list(forms)}; give only one of them")
    if kind == "utility":
        if not forms:
            raise FormatError(f"the utility {key} needs a table or rules")
        return Utility(name, _read_table(key, keys, scalar_rows=True), keys.parents)
    table = _read_table(key, keys, scalar_rows=False) if keys.noisy_or is None else _read_noisy_or(key, keys.noisy_or)
    if keys.binomial is not None:
        binomial = validate_toml_table(keys.binomial, _BinomialKeys, f"the binomial of {key}")
        table = Binomial(binomial.n, binomial.p)
    options = {"typical": keys.typical, "learnt": keys.learnt, "repeats": keys.repeats}
    node = Node(name, keys.states, table, keys.parents, keys.cuts, **options)
    if isinstance(keys.counts, list):
        keys.counts = read_rows(f"the counts of {key}", keys.counts, len(node.parents), scalar_rows=True)
    if isinstance(keys.pseudo_counts, list) and node.parents:
        place = f"the pseudo-counts of {key}"
        keys.pseudo_counts = read_rows(place, keys.pseudo_counts, len(node.parents), scalar_rows=False)
    return node if keys.counts is None else node.changed(counts=keys.counts, pseudo_counts=keys.pseudo_counts)


def _read_noisy_or(name: str, section: dict[str, Any]) -> NoisyOr:
    keys: Any = validate_toml_table(section, _NoisyOrKeys, f"the noisy_or of {name}")
    return NoisyOr(keys.state, keys.causes, keys.leak)


def _read_table(name: str, keys: _UtilityKeys, scalar_rows: bool) -> Any:
    if keys.rules is not None:
        rules: list[Any] = [
            validate_toml_table(rule, _RuleKeys, f"rule {n} of {name}") for n, rule in enumerate(keys.rules, 1)
        ]
        return Rules([(rule.when, rule.then) for rule in rules], keys.otherwise)
    if keys.otherwise is not None:
        raise FormatError(f"node {name} has the key otherwise, but no rules")
    if keys.table is not None and keys.parents:
        return read_rows(name, keys.table, len(keys.parents), scalar_rows)
    if isinstance(keys.table, list) and any(isinstance(row, list) for row in keys.table):
        raise FormatError(f"{name} lists no parents, so its table must be one row, such as [0.1, 0.9]")
    return keys.table


def read_rows(name: str, table: Any, n_labels: int, scalar_rows: bool) -> dict[tuple[Any, ...], Any]:
    """Key rows by their first `n_labels` cells, which are states. With `scalar_rows`, one number follows those."""
    rows = {}
    for row in table if isinstance(table, list) else [table]:
        is_flat = isinstance(row, list) and not any(isinstance(cell, list | dict) for cell in row)
        if not is_flat or len(row) <= n_labels or (scalar_rows and len(row) > n_labels + 1):
            expected = "each variable, then one number" if scalar_rows else "each parent, then probabilities"
            raise FormatError(f"each row of {name} must list a state of {expected}; not {row!r}")
        given = tuple(row[:n_labels])
        if given in rows:
            raise FormatError(f"{name} has two rows for {format_list(given)}")
        rows[given] = row[-1] if scalar_rows else row[n_labels:]
    return rows


def write(model: Model) -> Iterator[str]:
    yield f"format = {FORMAT}"
    for node in model.typed_nodes:
        yield from format_node(model, node)
    yield from format_provenance(model.provenance)


def format_provenance(provenance: Provenance) -> Iterator[str]:
    if any(provenance):
        yield "\n[provenance]"
    for key, value in provenance._asdict().items():
        if value is True:
            yield f"{key} = true"
        elif value:
            yield from _format_list(key, map(format_toml_value, value))


def format_header(section: str, name: object) -> Iterator[str]:
    yield f"\n[{section}.{_format_key(name)}]"
    if not isinstance(name, str):
        yield f"name = {format_toml_value(name)}"


def format_node(model: Model, node: AnyNode, section: str = "nodes") -> Iterator[str]:
    yield from format_header(section, node.name)
    if node.repeats:
        yield from _format_pairs(repeats=node.repeats)
        model = model.plates[node.name].prototype
    parents = [model.nodes[parent] for parent in map(model.variables.position, node.parents)]
    names = [parent.name for parent in parents]
    if isinstance(node, Decision):
        yield from _format_pairs(kind="decision", states=node.states, sees=names)
        return
    if isinstance(node, Utility):
        yield from _format_pairs(kind="utility")
    else:
        yield from _format_pairs(states=node.states, cuts=node.cuts, typical=node.typical, learnt=node.learnt or None)
    if not isinstance(node.table, CompactCPT) or node.table.parents != node.parents:
        yield from _format_pairs(parents=names)
    if isinstance(node.table, NoisyOr):
        axes = model.get_axes(model.variables.position(node.name))
        yield from _format_noisy_or(model, name_causing_states(node.table, axes))
    elif isinstance(node.table, Binomial):
        yield from _format_pairs(binomial=vars(node.table))
    elif isinstance(node.table, Rules):
        rules = (format_toml_value({"when": when, "then": then}) for when, then in node.table.rules)
        yield from _format_list("rules", rules)
        yield from _format_pairs(otherwise=node.table.otherwise)
    elif isinstance(node, Utility):
        yield from _format_table("table", parents, model.get_utility_values(node))
    elif node.table is not None:
        yield from _format_table("table", parents, model.expand_given_cpt(model.variables.position(node.name)))
    if isinstance(node, Node) and isinstance(node.counts, np.ndarray):
        yield from _format_table("counts", parents, node.counts)
        if isinstance(node.pseudo_counts, np.ndarray):
            yield from _format_table("pseudo_counts", parents, node.pseudo_counts)
        else:
            yield from _format_pairs(pseudo_counts=node.pseudo_counts)


def _format_noisy_or(model: Model, table: NoisyOr) -> Iterator[str]:
    yield f"noisy_or.state = {format_toml_value(table.state)}"
    yield f"noisy_or.leak = {format_toml_value(table.leak)}"
    if not table.causes:
        yield "noisy_or.causes = {}"
    for parent, by_state in table.causes.items():
        states = model.states[model.variables.position(parent)]
        if any(states.find(str(state)) != states.find(state) for state in by_state):  # TOML keys are strings
            raise FormatError(f"a noisy-OR cannot tell states of {parent} that differ only in type, as 1 and '1' do")
        yield f"noisy_or.causes.{_format_key(parent)} = {format_toml_value(by_state)}"


def _format_table(key: str, parents: Sequence[Node | Decision], table: np.ndarray) -> Iterator[str]:
    if not parents:
        yield f"{key} = {format_toml_value(table.tolist())}"
        return
    configurations = list(itertools.product(*(map(format_toml_value, parent.states) for parent in parents)))
    rows = zip(configurations, table.reshape(len(configurations), -1).tolist(), strict=True)
    yield from _format_list(key, (f"[{', '.join([*given, *map(format_toml_value, row)])}]" for given, row in rows))


def _format_pairs(**values: Any) -> Iterator[str]:
    """Yield a `key = value` line for each value, except None and empty lists of states or parents."""
    for key, value in values.items():
        if value is not None and not (key in ("states", "parents", "sees") and not value):
            yield f"{key} = {format_toml_value(value)}"


def _format_list(key: str, items: Iterable[str]) -> Iterator[str]:
    yield f"{key} = ["
    yield from (f"    {item}," for item in items)
    yield "]"


def _format_key(name: object) -> str:
    return str(name) if _BARE_KEY.fullmatch(str(name)) else format_toml_value(str(name))


def format_toml_value(value: Any) -> str:
    """Return a value as one line of TOML. A Fraction is written as a string, which keeps it exact."""
    if isinstance(value, float | np.floating):
        return str(float(value))
    if isinstance(value, np.generic | np.ndarray):
        return format_toml_value(value.tolist())
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_format_key(key)} = {format_toml_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple | Set):
        items = sorted(value, key=str) if isinstance(value, Set) else value
        return f"[{', '.join(map(format_toml_value, items))}]"
    # JSON writes strings, integers and Booleans as TOML does, except that it leaves DEL unescaped.
    text = json.dumps(value if isinstance(value, Integral) else str(value), ensure_ascii=False)
    return text.replace("\x7f", r"\u007f")
