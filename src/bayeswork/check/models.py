"""Building the model that a claims file or a text specifies: a network, which may be learnt, or a classifier."""

from functools import cached_property
from typing import Any

import msgspec
import pandas as pd

from bayeswork.core.errors import ModelError, check_count
from bayeswork.core.files import read_toml, validate_toml_table
from bayeswork.core.labels import Name
from bayeswork.kinds.base import get_kind_name
from bayeswork.kinds.registry import Kind, find_kind
from bayeswork.kinds.specification import Specification
from bayeswork.learning.learn import learn
from bayeswork.network.formats.files import is_toml
from bayeswork.network.loading import load, read_network
from bayeswork.network.network import Network, get_model
from bayeswork.network.nodes import Node, Utility
from bayeswork.tables.reader import Sheet


class ClusterKeys(msgspec.Struct, forbid_unknown_fields=True):
    variables: list[Name]
    tables: list[Name] = []


class Derivation(msgspec.Struct):
    """The key `working`: a text's elimination order, or its junction tree, in enough detail for pgmpy to follow."""

    target: Name | list[Name] = ""
    given: dict[str, Any] = {}
    order: list[Name] = []
    clusters: list[ClusterKeys] = []
    messages: list[list[int]] = []


class ClaimedModel(Specification):
    """A specification with the model that it builds, which happens when the model is first needed."""

    @property
    def is_network(self) -> bool:
        return self.schema in ("network", "learnt network", "graph")

    @property
    def is_data_only(self) -> bool:
        return self.keys.keys() - {"weights", "names", "categorical"} == {"data"}

    @cached_property
    def kind(self) -> Kind:
        self.check_schema()
        return find_kind(get_kind_name(self.model) if self.is_network else str(self.schema))

    @cached_property
    def model(self) -> Any:
        """A network of any kind, or a fitted classifier."""
        self.check_schema()
        order = self.settings.order
        if not self.is_network:
            return self.kind.read(self)
        return self.fitted_network if order is None else self.fitted_network.reorder(order)

    @cached_property
    def network_keys(self) -> dict[str, Any]:
        """The network's TOML keys, whether inline or in a file. They are empty for any other format."""
        network = self.settings.network
        if isinstance(network, dict):
            return network
        if "network" not in self.keys:
            return {key: self.keys[key] for key in ("nodes", "joint") if key in self.keys}
        return read_toml(self.folder / network) if is_toml(network) else {}

    @cached_property
    def declared_network(self) -> Any:
        """The network as its file or keys declare it, before any steps of EM."""
        if "network" in self.keys and isinstance(self.settings.network, str):
            network = load(self.folder / self.settings.network)
        else:
            network = read_network(self.network_keys, self.folder)
        if not isinstance(network, Network) and (extra := self.keys.keys() - {"network"}):
            raise ModelError(f"A {type(network).__name__} takes no {min(extra)}")
        return network

    @cached_property
    def fitted_network(self) -> Any:
        """The network after any learning, and before it is rebuilt in another `order`."""
        if self.schema == "network":
            check_count(self.settings.steps, "steps", minimum=0)
            if not self.settings.steps:
                return self.declared_network
            return learn(self.cases, self.declared_network, smoothing=0, **self.select_options("steps", "weights"))
        edges = self.edges
        if self.schema == "learnt network":
            if self.cases.isna().any(axis=None):
                raise ModelError("With edges, the data must have no missing values; for EM, give network and steps")
            return learn(self.cases, edges, **self.select_options("smoothing", "categorical", "weights"))
        parents: dict[str, list[str]] = {name: [] for edge in edges for name in edge}
        for parent, child in edges:
            parents[child].append(parent)
        return Network(Node(name, parents=parents[name]) for name in parents)

    @cached_property
    def influence_diagram(self) -> Network:
        """The network with a utility node for each variable under the key `utility`."""
        utilities = self.settings.utility
        if not all(by_state and isinstance(by_state, dict) for by_state in utilities.values()):
            raise ModelError("The model needs utilities, as in utility.Outcome = { win = 10, lose = -5 }")
        nodes = [Utility(f"Utility of {name}", by_state, [name]) for name, by_state in utilities.items()]
        return self.model.replace(*nodes) if nodes else self.model

    @cached_property
    def derivation(self) -> Derivation:
        keys = self.settings.working
        derivation = validate_toml_table(keys, Derivation, "working")
        if keys.keys() - {"given"} not in ({"target", "order"}, {"target", "clusters", "messages"}):
            raise ModelError("The model needs the key working, with target and either order, or clusters and messages")
        if not all(len(pair) == 2 and min(pair) > 0 for pair in derivation.messages):
            raise ModelError("messages must list pairs of cluster numbers from 1, as in [[1, 2], [2, 1]]")
        return derivation

    @property
    def network_to_draw(self) -> Any:
        """The network, the graph of naive Bayes, or None for a model that has neither."""
        if self.schema != "classifier":
            return self.model if self.is_network else None
        return Network(Node(name, parents=[] if name == self.target else [self.target]) for name in self.data.columns)

    def _infer_types(self, sheet: Sheet) -> pd.DataFrame:
        """Read the data set. A declared network's nodes decide the types of their columns."""
        nodes = get_model(self.declared_network).all_nodes if self.schema == "network" else ()
        return sheet.to_dataset(self.settings.categorical, nodes=nodes)
