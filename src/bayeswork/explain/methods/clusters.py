"""The shape of a junction tree: its clusters, who holds each table, the links, and the order of messages."""

import re
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import NamedTuple, TypeAlias, TypeGuard

import networkx as nx

from bayeswork.inference.ordering import elimination_order
from bayeswork.inference.plan import Scope, too_large
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels, Name, listed
from bayeswork.model.model import Model

Link = tuple[int, int]
ClusterName: TypeAlias = Name | Iterable[Name]  # its name, its number or its variables
Clusters: TypeAlias = Iterable[object]  # in the forms that `JunctionTree` describes
Messages: TypeAlias = Iterable[object]

_CLUSTER_KEYS = Labels(["variables", "tables", "name"], "a part of a cluster")


class Removal(NamedTuple):
    """A variable taken out of the moral graph, its neighbours at the time, and the links added among them."""

    variable: int
    neighbours: Scope
    added: list[Link]


def moral_links(model: Model) -> list[Link]:
    """The pairs of parents that no edge joins."""
    from bayeswork.pgmpy_adapter.separation import moral_edges

    return [(a, b) for a, b in moral_edges(model) if a not in model.parents[b] and b not in model.parents[a]]


def triangulate(model: Model, order: Scope) -> list[Removal]:
    """Remove the variables in `order`, then those that need no new link, then the rest in a cheap order."""
    graph = nx.empty_graph(len(model.nodes))
    graph.add_edges_from(pair for family in model.families for pair in combinations(family, 2))
    removals = []

    def missing(variable: int) -> Iterable[Link]:
        return (pair for pair in combinations(graph[variable], 2) if not graph.has_edge(*pair))

    def remove(variable: int) -> Scope:
        removals.append(Removal(variable, tuple(sorted(graph[variable])), list(missing(variable))))
        graph.add_edges_from(removals[-1].added)
        graph.remove_node(variable)
        return removals[-1].neighbours

    if elimination_order(model.families, model.sizes, [[variable] for variable in order]) is None:
        raise too_large("a cluster of more variables than any memory holds")
    for variable in order:
        remove(variable)
    waiting = list(graph)
    for variable in waiting:
        if variable in graph and not any(missing(variable)):
            waiting += remove(variable)
    rest = elimination_order(graph.edges, model.sizes, [list(graph)], repeats=1000) if graph else []
    if rest is None:
        raise too_large("a cluster of more variables than any memory holds")
    for variable in rest:
        remove(variable)
    return removals


def _cliques(removals: list[Removal]) -> tuple[list[Scope], list[Link]]:
    """The largest cliques, and links that make them a junction tree."""
    turn = {removal.variable: place for place, removal in enumerate(removals)}
    home: dict[int, Scope] = {}
    next_removed = {}
    for variable, neighbours, _ in removals:
        home.setdefault(variable, tuple(sorted([variable, *neighbours])))
        if neighbours:
            next_removed[variable] = following = min(neighbours, key=turn.__getitem__)
            if len(neighbours) > len(removals[turn[following]].neighbours):  # its clique lies inside this one
                home.setdefault(following, home[variable])
    place = {clique: place for place, clique in enumerate(sorted(set(home.values())))}
    return list(place), [(place[home[a]], place[home[b]]) for a, b in next_removed.items() if home[a] != home[b]]


class ClusterTree:
    """Clusters, by position, in a forest that has the running-intersection property.

    `clusters` and `messages` are as `JunctionTree` describes. `schedule` is the messages that were asked
    for, `n_chosen` of them, and then those still needed for every cluster to hear from all the others.
    """

    def __init__(self, model: Model, order: Scope, clusters: Clusters | None, messages: Messages | None):
        self.model = model
        self.removals = triangulate(model, order) if clusters is None else []
        if clusters is None:
            self.scopes, links = _cliques(self.removals)
            parts: list[dict[str, object]] = [{} for _ in self.scopes]
        else:
            parts = self._read_clusters(clusters)
            self.scopes = [self.variables_in(part.get("variables", ())) for part in parts]
            links = list(combinations(range(len(parts)), 2))
        self.names = [str(part.get("name", f"C{number}")) for number, part in enumerate(parts, 1)]
        self._labels = Labels(self.names, "a cluster")
        if not all(self.scopes) or len(set(self.names)) < len(self.names):
            raise BayesworkError("Each cluster needs at least one variable, and a name of its own")
        self.holders: list[list[int]] = [[] for _ in model.nodes]
        for cluster, scope in enumerate(self.scopes):
            for variable in scope:
                self.holders[variable].append(cluster)
        self.homes = self._assign_tables(parts)
        self.schedule = self._read_messages(() if messages is None else messages)
        self.n_chosen = len(self.schedule)
        self.graph = self._link(links)
        self._complete_schedule()

    def separator(self, first: int, second: int) -> Scope:
        return tuple(
            variable for variable in self.scopes[min(first, second)] if variable in self.scopes[max(first, second)]
        )

    def variables_in(self, names: object) -> Scope:
        """The variables in a list, or in text such as "Rain, Traffic" or "AB"."""
        if isinstance(names, str) and self.model.variables.find(names) is None:
            if re.search(r"[,\s]", names):
                names = names.split("," if "," in names else None)
            elif all(self.model.variables.find(letter) is not None for letter in names):
                names = list(names)
        return self.model.positions(names)

    def find(self, which: object, first_number: int = 1) -> int:
        """The position of a cluster given by its number, its name or its variables."""
        if isinstance(which, int) and str(which) not in self.names:
            if not 0 <= which - first_number < len(self.scopes):
                raise BayesworkError(f"There is no cluster {which}; they are numbered 1 to {len(self.scopes)}")
            return which - first_number
        if (position := self._labels.find(which)) is not None:
            return position
        if isinstance(which, str) and which.strip().isdecimal():
            return self.find(int(which), first_number)
        try:
            return [set(scope) for scope in self.scopes].index(set(self.variables_in(which)))
        except ValueError:
            known = listed(
                f"{name} ({self.describe(scope)})" for name, scope in zip(self.names, self.scopes, strict=True)
            )
            raise BayesworkError(f"{which!r} is not a cluster; choose from {known}") from None

    def describe(self, variables: Iterable[int]) -> str:
        return ", ".join(str(self.model.names[variable]) for variable in variables)

    def _read_clusters(self, clusters: Clusters) -> list[dict[str, object]]:
        def parts(cluster: object) -> dict[str, object]:
            if isinstance(cluster, Mapping):
                return {_CLUSTER_KEYS.match(key): value for key, value in cluster.items()}
            if not _is_list(cluster):
                return {"variables": cluster}
            members = list(cluster)
            if len(members) == 2 and all(map(_is_list, members)):
                return {"variables": members[0], "tables": members[1]}
            return {"variables": members}

        if isinstance(clusters, Mapping):
            return [
                {"variables": key, "tables": value} if _is_list(key) else {"name": key} | parts(value)
                for key, value in clusters.items()
            ]
        if not _is_list(clusters):
            raise BayesworkError(f"Give clusters as a list of lists of variables, not as {clusters!r}")
        return list(map(parts, clusters))

    def _assign_tables(self, parts: list[dict[str, object]]) -> dict[int, int]:
        homes: dict[int, int] = {}
        for cluster, part in enumerate(parts):
            for variable in self.variables_in(part.get("tables", ())):
                if homes.setdefault(variable, cluster) != cluster:
                    raise BayesworkError(f"The table of {self.model.names[variable]} is given to two clusters")
        for variable, family in enumerate(self.model.families):
            candidates = [homes[variable]] if variable in homes else self.holders[variable]
            if not (able := [cluster for cluster in candidates if set(family) <= set(self.scopes[cluster])]):
                where = f"Cluster {self.names[homes[variable]]} cannot" if variable in homes else "No cluster can"
                table = f"the table of {self.model.names[variable]}"
                raise BayesworkError(f"{where} take {table}, which needs {self.describe(family)} together")
            homes[variable] = min(able, key=lambda cluster: len(self.scopes[cluster]))
        return dict(sorted(homes.items()))

    def _read_messages(self, messages: Messages) -> list[Link]:
        pairs = []
        for message in messages if _is_list(messages) else [messages]:
            if isinstance(message, Mapping):
                message = [message[key] for key in ("from", "to") if key in message]
            ends = [end.strip() for end in re.split("->|→", message)] if isinstance(message, str) else message
            if not _is_list(ends) or isinstance(ends, set | frozenset) or len(ends := list(ends)) != 2:
                raise BayesworkError(f"A message is a pair of clusters, (sender, receiver), unlike {message!r}")
            pairs.append(ends)
        first_number = 0 if any(str(end) == "0" for pair in pairs for end in pair) else 1
        return [(self.find(sender, first_number), self.find(receiver, first_number)) for sender, receiver in pairs]

    def _link(self, candidates: list[Link]) -> nx.Graph:
        """The messages' links and the heaviest others: a junction tree, if any has those links."""
        graph = nx.empty_graph(len(self.scopes))
        graph.add_weighted_edges_from((*link, size) for link in candidates if (size := len(self.separator(*link))))
        for link in self.schedule:
            if link[0] == link[1] or not self.separator(*link):
                ends = " to ".join(self.names[cluster] for cluster in link)
                raise BayesworkError(f"No message can go from {ends}: it needs two clusters that share a variable")
            graph.add_edge(*link, weight=len(self.model.nodes) + 1)
        tree = nx.maximum_spanning_tree(graph)
        if not all(tree.has_edge(*link) for link in self.schedule):
            raise BayesworkError("The messages go round a loop, but the clusters must be linked as a tree")
        for variable, holders in enumerate(self.holders):
            if not nx.is_connected(tree.subgraph(holders)):
                chosen = "clusters and messages" if self.schedule else "clusters"
                raise BayesworkError(
                    f"These {chosen} break the running-intersection property: "
                    f"{self.model.names[variable]} is in {listed(self.names[cluster] for cluster in holders)}, "
                    "but not in every cluster between them"
                )
        return tree

    def _complete_schedule(self) -> None:
        heard: list[set[int]] = [set() for _ in self.scopes]  # the neighbours that have passed on all they know
        for sender, receiver in self.schedule:
            if heard[sender] | {receiver} == set(self.graph[sender]):
                heard[receiver].add(sender)
        for component in nx.connected_components(self.graph):
            outwards = list(nx.bfs_edges(self.graph, max(component), sort_neighbors=sorted))
            inwards = [(far, near) for near, far in reversed(outwards)]
            self.schedule += [
                (sender, receiver) for sender, receiver in inwards + outwards if sender not in heard[receiver]
            ]


def _is_list(value: object) -> TypeGuard[Iterable[object]]:
    return isinstance(value, Iterable) and not isinstance(value, str)
