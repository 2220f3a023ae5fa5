"""Reading network.toml, the one format that holds everything about a network."""

from typing import Any

import msgspec
import pandas as pd

from bayeswork.io.toml import checked
from bayeswork.model.errors import FormatError
from bayeswork.model.labels import Labels, Name, listed
from bayeswork.model.nodes import AnyNode, Decision, Node, Utility
from bayeswork.model.provenance import Provenance
from bayeswork.model.table_kinds import NoisyOr, Rules

FORMAT = 2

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


class _JointKeys(msgspec.Struct):
    variables: list[Name]
    table: list[list[Cell]]


class _NoisyOrKeys(msgspec.Struct):
    state: Cell
    causes: dict[str, Any]
    leak: Cell = 0.0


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
    cuts: list[Any] | None = None
    typical: list[Any] | None = None
    counts: Any = None
    learnt: bool = False


_KINDS: dict[str, type[_AnyNodeKeys]] = {"chance": _ChanceKeys, "decision": _DecisionKeys, "utility": _UtilityKeys}


def read_nodes(sections: dict[str, Any]) -> list[AnyNode]:
    """A node for each section such as [nodes.Rain]."""
    if not all(isinstance(section, dict) for section in sections.values()):
        raise FormatError("each node needs a section of its own, such as [nodes.Rain]")
    return [_node(key, section) for key, section in sections.items()]


def read_provenance(section: dict[str, Any]) -> Provenance:
    return Provenance(*msgspec.structs.astuple(checked(section, _ProvenanceKeys, "[provenance]")))


def read_joint(section: dict[str, Any]) -> pd.Series:
    keys = checked(section, _JointKeys, "[joint]")
    if not keys.table or not keys.variables:
        raise FormatError("[joint] needs variables, and a table with a row for each combination of their states")
    rows = _rows("the joint table", keys.table, len(keys.variables), single=True)
    return pd.Series(list(rows.values()), pd.MultiIndex.from_tuples(rows, names=keys.variables), dtype=object)


def node_name(key: str, name: Name | None) -> Name:
    """A section's key, which is always text, unless its `name` marks it as a number."""
    if name is not None and str(name) != key:
        raise FormatError(f"node {key} has name = {name!r}; name only marks a number, as in [nodes.7] with name = 7")
    return key if name is None else name


def _node(key: str, section: dict[str, Any]) -> AnyNode:
    kind = Labels(_KINDS, f"a kind of node (see node {key})").match(section.get("kind", "chance"))
    keys: Any = checked(section, _KINDS[kind], f"node {key}")
    name = node_name(key, keys.name)
    if kind == "decision":
        return Decision(name, keys.states, keys.sees)
    forms = [form for form in ("table", "rules", "noisy_or") if form in section]
    if len(forms) > 1:
        raise FormatError(f"node {key} has {listed(forms)}; give only one of them")
    if kind == "utility":
        if not forms:
            raise FormatError(f"the utility {key} needs a table or rules")
        return Utility(name, _table(key, keys, single=True), keys.parents)
    table = _table(key, keys, single=False) if keys.noisy_or is None else _noisy_or(key, keys.noisy_or)
    node = Node(name, keys.states, table, keys.parents, keys.cuts, typical=keys.typical, learnt=keys.learnt)
    if isinstance(keys.counts, list):
        keys.counts = _rows(f"the counts of {key}", keys.counts, len(node.parents), single=True)
    return node if keys.counts is None else node.changed(counts=keys.counts)


def _noisy_or(name: str, section: dict[str, Any]) -> NoisyOr:
    keys: Any = checked(section, _NoisyOrKeys, f"the noisy_or of {name}")
    for parent, chances in keys.causes.items():
        if not isinstance(chances, dict):
            raise FormatError(f"the cause {parent} of {name} must name its state, as in {parent} = {{ yes = 0.3 }}")
    return NoisyOr(keys.state, keys.causes, keys.leak)


def _table(name: str, keys: _UtilityKeys, single: bool) -> Any:
    if keys.rules is not None:
        rules: list[Any] = [checked(rule, _RuleKeys, f"rule {n} of {name}") for n, rule in enumerate(keys.rules, 1)]
        return Rules([(rule.when, rule.then) for rule in rules], keys.otherwise)
    if keys.otherwise is not None:
        raise FormatError(f"node {name} has otherwise, which belongs with rules")
    if keys.table is not None and keys.parents:
        return _rows(name, keys.table, len(keys.parents), single)
    if isinstance(keys.table, list) and any(isinstance(row, list) for row in keys.table):
        raise FormatError(f"{name} lists no parents, so its table must be one row, such as [0.1, 0.9]")
    return keys.table


def _rows(name: str, table: Any, n_states: int, single: bool) -> dict[tuple[Any, ...], Any]:
    """Rows that start with so many states, by those states. In a `single` table, one number follows them."""
    rows = {}
    for row in table if isinstance(table, list) else [table]:
        is_flat = isinstance(row, list) and not any(isinstance(cell, list | dict) for cell in row)
        if not is_flat or len(row) <= n_states or (single and len(row) > n_states + 1):
            wanted = "each variable, then one number" if single else "each parent, then probabilities"
            raise FormatError(f"each row of {name} must list a state of {wanted}; not {row!r}")
        given = tuple(row[:n_states])
        if given in rows:
            raise FormatError(f"{name} has two rows for {listed(given)}")
        rows[given] = row[-1] if single else row[n_states:]
    return rows
