"""Worked solutions by the junction tree algorithm, with Hugin propagation.

The tree is built by moralising and triangulating the graph, or from clusters that the user gives. A message
marginalises the sender onto the separator, and multiplies the receiver by the new separator potential over the old.
"""

import re
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import combinations
from typing import NamedTuple, TypeAlias, TypeGuard

import networkx as nx
import numpy as np

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, format_list
from bayeswork.inference.elimination import Scope, too_large_error
from bayeswork.inference.ordering import find_elimination_order
from bayeswork.network.explain.query import Potential, Query, format_product, join_names, join_sentences, join_with_and
from bayeswork.network.graph import find_moral_edges
from bayeswork.network.model import Model
from bayeswork.network.pictures import draw_cluster_tree, draw_moral_graph
from bayeswork.render.steps import Formula, Step, Sub, Table
from bayeswork.render.working import Working

_Edge = tuple[int, int]
ClusterName: TypeAlias = Name | Iterable[Name]  # its name, its number or its variables
Clusters: TypeAlias = Iterable[object]  # in the forms that `JunctionTree` describes
Messages: TypeAlias = Iterable[object]

_CLUSTER_KEYS = Labels(["variables", "tables", "name"], "a part of a cluster")
_ORDERING_REPEATS = 1000  # more buys a longer search for small clusters
_LOG_TOLERANCE = 1e-12  # for an unchanged separator; larger hides more rounding error, and more real changes


class _EliminatedNode(NamedTuple):
    """A variable eliminated from the moral graph, its neighbours at the time, and the fill-in edges among them."""

    variable: int
    neighbours: Scope
    fill_in: list[_Edge]


def _triangulate(model: Model, order: Scope) -> list[_EliminatedNode]:
    """Triangulate the moral graph by eliminating `order`, then any simplicial nodes, then the rest heuristically."""
    graph = nx.empty_graph(len(model.nodes))
    graph.add_edges_from(pair for family in model.families for pair in combinations(family, 2))
    eliminated = []

    def iter_fill_in(variable: int) -> Iterable[_Edge]:
        return (pair for pair in combinations(graph[variable], 2) if not graph.has_edge(*pair))

    def eliminate(variable: int) -> Scope:
        eliminated.append(_EliminatedNode(variable, tuple(sorted(graph[variable])), list(iter_fill_in(variable))))
        graph.add_edges_from(eliminated[-1].fill_in)
        graph.remove_node(variable)
        return eliminated[-1].neighbours

    # Only a check that the user's order is feasible, before the fill-in edges are listed.
    if find_elimination_order(model.families, model.sizes, [[variable] for variable in order]) is None:
        raise too_large_error("a cluster too large for any memory")
    for variable in order:
        eliminate(variable)
    queue = list(graph)  # removing a simplicial node can make its neighbours simplicial
    for variable in queue:
        if variable in graph and not any(iter_fill_in(variable)):
            queue += eliminate(variable)
    rest = find_elimination_order(graph.edges, model.sizes, [list(graph)], repeats=_ORDERING_REPEATS) if graph else []
    if rest is None:
        raise too_large_error("a cluster too large for any memory")
    for variable in rest:
        eliminate(variable)
    return eliminated


def _find_maximal_cliques(eliminated: list[_EliminatedNode]) -> tuple[list[Scope], list[_Edge]]:
    """Return the maximal cliques of the triangulated graph, and edges that join them in a junction tree."""
    rank = {node.variable: position for position, node in enumerate(eliminated)}
    cliques: dict[int, Scope] = {}
    parents = {}
    for variable, neighbours, _ in eliminated:
        cliques.setdefault(variable, tuple(sorted([variable, *neighbours])))
        if neighbours:
            parents[variable] = parent = min(neighbours, key=rank.__getitem__)
            if len(neighbours) > len(eliminated[rank[parent]].neighbours):  # the parent's clique is not maximal
                cliques.setdefault(parent, cliques[variable])
    index = {clique: i for i, clique in enumerate(sorted(set(cliques.values())))}
    edges = [(index[cliques[a]], index[cliques[b]]) for a, b in parents.items() if cliques[a] != cliques[b]]
    return list(index), edges


class _ClusterTree:
    """The structure of a junction tree: a forest of clusters with the running-intersection property.

    The arguments `clusters` and `messages` are as `JunctionTree` describes. Clusters are numbered from 0.

    Attributes
    ----------
    scopes, names : list
        Each cluster's variables and name.
    clusters_with : list of lists
        The clusters that contain each variable.
    assignment : dict
        The cluster that takes each variable's CPT.
    schedule : list of (sender, receiver)
        The `n_given` messages that the user gave, and then those still needed to calibrate the tree.
    """

    def __init__(self, model: Model, order: Scope, clusters: Clusters | None, messages: Messages | None):
        self.model = model
        self.eliminated = _triangulate(model, order) if clusters is None else []
        if clusters is None:
            self.scopes, edges = _find_maximal_cliques(self.eliminated)
            specs: list[dict[str, object]] = [{} for _ in self.scopes]
        else:
            specs = self._read_clusters(clusters)
            self.scopes = [self.read_variables(spec.get("variables", ())) for spec in specs]
            edges = list(combinations(range(len(specs)), 2))
        self.names = [str(spec.get("name", f"C{number}")) for number, spec in enumerate(specs, 1)]
        self._labels = Labels(self.names, "a cluster")
        if not all(self.scopes) or len(set(self.names)) < len(self.names):
            raise BayesworkError("Each cluster needs at least one variable, and a name of its own")
        self.clusters_with: list[list[int]] = [[] for _ in model.nodes]
        for cluster, scope in enumerate(self.scopes):
            for variable in scope:
                self.clusters_with[variable].append(cluster)
        self.assignment = self._assign_cpts(specs)
        self.schedule = self._read_messages(() if messages is None else messages)
        self.n_given = len(self.schedule)
        self.graph = self._span_tree(edges)
        self._complete_schedule()

    def get_separator(self, first: int, second: int) -> Scope:
        first, second = sorted([first, second])  # so that both directions list the variables in one order
        return tuple(variable for variable in self.scopes[first] if variable in self.scopes[second])

    def read_variables(self, names: object) -> Scope:
        """Return the variables named in a list, or in text such as "Rain, Traffic" or "AB"."""
        if isinstance(names, str) and self.model.variables.find(names) is None:
            if re.search(r"[,\s]", names):
                names = names.split("," if "," in names else None)
            elif all(self.model.variables.find(letter) is not None for letter in names):
                names = list(names)
        return self.model.positions(names)

    def find(self, which: object, first_number: int = 1) -> int:
        """Return the position of a cluster that is given by its number, its name or its variables."""
        if isinstance(which, int) and str(which) not in self.names:
            if not 0 <= which - first_number < len(self.scopes):
                raise BayesworkError(f"There is no cluster {which}; they are numbered 1 to {len(self.scopes)}")
            return which - first_number
        if (position := self._labels.find(which)) is not None:
            return position
        if isinstance(which, str) and which.strip().isdecimal():
            return self.find(int(which), first_number)
        try:
            return [set(scope) for scope in self.scopes].index(set(self.read_variables(which)))
        except ValueError:
            known = format_list(
                f"{name} ({self.describe(scope)})" for name, scope in zip(self.names, self.scopes, strict=True)
            )
            raise BayesworkError(f"{which!r} is not a cluster; choose from {known}") from None

    def describe(self, variables: Iterable[int]) -> str:
        return join_names(self.model, variables)

    def _read_clusters(self, clusters: Clusters) -> list[dict[str, object]]:
        def to_spec(cluster: object) -> dict[str, object]:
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
                {"variables": key, "tables": value} if _is_list(key) else {"name": key} | to_spec(value)
                for key, value in clusters.items()
            ]
        if not _is_list(clusters):
            raise BayesworkError(f"Give clusters as a list of lists of variables, not as {clusters!r}")
        return list(map(to_spec, clusters))

    def _assign_cpts(self, specs: list[dict[str, object]]) -> dict[int, int]:
        assignment: dict[int, int] = {}
        for cluster, spec in enumerate(specs):
            for variable in self.read_variables(spec.get("tables", ())):
                if assignment.setdefault(variable, cluster) != cluster:
                    raise BayesworkError(f"The CPT of {self.model.names[variable]} is given to two clusters")
        for variable, family in enumerate(self.model.families):
            candidates = [assignment[variable]] if variable in assignment else self.clusters_with[variable]
            if not (covering := [cluster for cluster in candidates if set(family) <= set(self.scopes[cluster])]):
                where = f"Cluster {self.names[candidates[0]]} cannot" if variable in assignment else "No cluster can"
                cpt = f"the CPT of {self.model.names[variable]}"
                raise BayesworkError(f"{where} take {cpt}, which needs {self.describe(family)} together")
            assignment[variable] = min(covering, key=lambda cluster: len(self.scopes[cluster]))
        return dict(sorted(assignment.items()))

    def _read_messages(self, messages: Messages) -> list[_Edge]:
        pairs = []
        for message in messages if _is_list(messages) else [messages]:
            if isinstance(message, Mapping):
                message = [message[key] for key in ("from", "to") if key in message]
            ends = [end.strip() for end in re.split("->|→", message)] if isinstance(message, str) else message
            if not _is_list(ends) or isinstance(ends, set | frozenset) or len(ends := list(ends)) != 2:
                raise BayesworkError(f"A message is a pair of clusters, (sender, receiver), not {message!r}")
            pairs.append(ends)
        first_number = 0 if any(str(end) == "0" for pair in pairs for end in pair) else 1
        return [(self.find(sender, first_number), self.find(receiver, first_number)) for sender, receiver in pairs]

    def _span_tree(self, candidates: list[_Edge]) -> nx.Graph:
        """Return a spanning forest that includes the messages' edges and has the most variables in its separators.

        If any junction tree includes those edges, this forest is one.
        """
        graph = nx.empty_graph(len(self.scopes))
        graph.add_weighted_edges_from((*edge, size) for edge in candidates if (size := len(self.get_separator(*edge))))
        for edge in self.schedule:
            if edge[0] == edge[1] or not self.get_separator(*edge):
                ends = " to ".join(self.names[cluster] for cluster in edge)
                raise BayesworkError(f"No message can go from {ends}: it needs two clusters that share a variable")
            graph.add_edge(*edge, weight=len(self.model.nodes) + 1)  # outweighs any separator
        tree = nx.maximum_spanning_tree(graph)
        if not all(tree.has_edge(*edge) for edge in self.schedule):
            raise BayesworkError("The messages go round a loop, but the clusters must be linked as a tree")
        for variable, containing in enumerate(self.clusters_with):
            if not nx.is_connected(tree.subgraph(containing)):
                given = "clusters and messages" if self.schedule else "clusters"
                raise BayesworkError(
                    f"These {given} break the running-intersection property: "
                    f"{self.model.names[variable]} is in {format_list(self.names[cluster] for cluster in containing)}, "
                    "but not in every cluster between them"
                )
        return tree

    def _complete_schedule(self) -> None:
        """Add a collect pass and a distribute pass, omitting each message that was already sent in its final form."""
        received: list[set[int]] = [set() for _ in self.scopes]  # the neighbours whose final message has come
        for sender, receiver in self.schedule:
            if received[sender] | {receiver} == set(self.graph[sender]):
                received[receiver].add(sender)
        for component in nx.connected_components(self.graph):
            distribute = list(nx.bfs_edges(self.graph, max(component), sort_neighbors=sorted))
            collect = [(child, parent) for parent, child in reversed(distribute)]
            self.schedule += [(start, end) for start, end in collect + distribute if start not in received[end]]


def _is_list(value: object) -> TypeGuard[Iterable[object]]:
    return isinstance(value, Iterable) and not isinstance(value, str)


class JunctionTree(Working):
    """A worked solution by Hugin propagation, whose potentials can be looked up after any message.

        working = net.explain("Office", method="junction-tree", messages=[(1, 2), (2, 1)],
                              clusters=[["David", "Cleaner", "Office"], ["David", "Computer"]])
        working.cluster(["David", "Computer"], after=0).entry({"David": "in", "Computer": "on"})
        working.separator(1, 2, after=2).entry({"David": "in"})

    The argument `clusters` is a list of clusters, or a dict of them by name. A cluster is a list of variables, text
    such as "A, B" or "AB" or, to assign CPTs to it, `{"variables": [...], "tables": [...]}`; `{(variables): [tables]}`
    means the same. Any other CPT goes to the first of the clusters with fewest variables that cover its family.

    The argument `messages` lists (sender, receiver) pairs, or strings such as "C1 -> C2". A cluster is identified by
    its variables, its name or its number from 1; a schedule that mentions 0 counts from 0. Any messages that are still
    needed are added, and marked as added. The messages must form no loop, and must join clusters that share a variable.

    Attributes
    ----------
    clusters : list of tuples
        The variables of each cluster.
    separators : dict
        The variables that each pair of adjacent clusters share, by the clusters' numbers.
    messages : list of pairs
        The numbers of each message's sender and receiver, in the order of sending.
    """

    def __init__(self, query: Query, order: Scope, clusters: Clusters | None, messages: Messages | None):
        self._query, self._tree = query, _ClusterTree(query.model, order, clusters, messages)
        model, tree = query.model, self._tree
        edges = sorted((min(edge), max(edge)) for edge in tree.graph.edges)
        self.clusters = [tuple(model.get_names(scope)) for scope in tree.scopes]
        self.separators = {(a + 1, b + 1): tuple(model.get_names(tree.get_separator(a, b))) for a, b in edges}
        self.messages = [(sender + 1, receiver + 1) for sender, receiver in tree.schedule]
        sizes = [model.size(scope) for scope in tree.scopes]
        n_message_entries = sum(sizes[end] + model.size(tree.get_separator(start, end)) for start, end in tree.schedule)
        query.check_size(2 * sum(sizes) + n_message_entries, max(sizes))
        # The successive potentials of each cluster and separator, by the number of the message that produced them.
        self._history: dict[int | frozenset[int], dict[int, Potential]] = {}
        steps = [] if query.brief else self._explain_triangulation()
        steps += [self._explain_tree(edges), self._initialise(edges)]
        steps += [self._pass_message(number, *edge) for number, edge in enumerate(tree.schedule, 1)]
        if not query.brief:
            steps.append(self._explain_marginals())
        joint, final_steps = self._derive_joint()
        super().__init__(f"{query.name} by junction tree", steps + final_steps, query.compute_posterior(joint))

    def cluster(self, which: ClusterName, after: int | None = None) -> Potential:
        """Return a cluster's potential `after` that many messages: 0 for the initial one, None for the final one."""
        return self._get_potential(self._tree.find(which), after)

    def separator(self, first: ClusterName, second: ClusterName, after: int | None = None) -> Potential:
        """Return the potential of the separator between two clusters, `after` that many messages."""
        edge = frozenset([self._tree.find(first), self._tree.find(second)])
        if edge not in self._history:
            raise BayesworkError(
                f"Clusters {first} and {second} are not linked; these are: {format_list(self.separators)}"
            )
        return self._get_potential(edge, after)

    def _get_potential(self, key: int | frozenset[int], after: int | None = None) -> Potential:
        if after is not None and after not in range(len(self.messages) + 1):
            raise BayesworkError(f"There is no message {after}; this solution sends {len(self.messages)}")
        return next(value for sent, value in reversed(self._history[key].items()) if after is None or sent <= after)

    def _format_edges(self, edges: list[_Edge]) -> str:
        return join_with_and("–".join(map(str, self._query.model.get_names(edge))) for edge in edges)

    def _explain_triangulation(self) -> list[Step]:
        model, parents, tree = self._query.model, self._query.model.parents, self._tree
        married = [(a, b) for a, b in find_moral_edges(model) if a not in parents[b] and b not in parents[a]]
        fill_in = [edge for node in tree.eliminated for edge in node.fill_in]
        text = "Link every two parents of a child, and drop the arrows. "
        text += f"This adds {self._format_edges(married)}." if married else "No link needs adding."
        steps = [Step("Moralise", text, figure=draw_moral_graph(model, married, []))]
        if fill_in:
            rows = [
                [tree.describe([v]), tree.describe(neighbours), self._format_edges(new)]
                for v, neighbours, new in tree.eliminated
            ]
            added = self._format_edges(fill_in)
            text = f"Remove the variables one by one, linking the neighbours of each. This adds {added}."
            table = Table(["Removed", "Neighbours", "Links added"], rows)
            steps.append(Step("Triangulate", text, (), [table], draw_moral_graph(model, married, fill_in)))
        elif tree.eliminated:
            steps.append(Step("Triangulate", "No loop of four or more variables lacks a chord, so no link is added."))
        return steps

    def _explain_tree(self, edges: list[_Edge]) -> Step:
        model, tree = self._query.model, self._tree
        text = "The clusters are the largest cliques." if tree.eliminated else "The clusters are given."
        if edges:
            text += " They are linked so that a variable in two clusters is in all between them."
            text += " A link's separator holds the variables that its ends share."
        if (n_trees := len(tree.scopes) - len(edges)) > 1:
            text += f" The network has {n_trees} unconnected parts, and each has a tree of its own."
        clusters = [[name, tree.describe(s), model.size(s)] for name, s in zip(tree.names, tree.scopes, strict=True)]
        shared = {edge: tree.get_separator(*edge) for edge in edges}
        separators = [
            [f"{tree.names[a]}–{tree.names[b]}", tree.describe(s), model.size(s)] for (a, b), s in shared.items()
        ]
        tables = [
            Table(["Cluster", "Variables", "Entries"], clusters),
            Table(["Link", "Separator", "Entries"], separators),
        ]
        figure = draw_cluster_tree(tree.names, self.clusters, dict(zip(edges, self.separators.values(), strict=True)))
        tables = [table for table in tables if table.rows]
        return Step("Build the cluster tree", self._query.unless_brief(text), (), tables, figure)

    def _initialise(self, edges: list[_Edge]) -> Step:
        query, tree = self._query, self._tree
        assigned: list[list[Potential]] = [[] for _ in tree.scopes]
        for variable, cluster in tree.assignment.items():
            assigned[cluster].append(query.make_cpt_factor(variable))
        for variable in query.observed:
            assigned[tree.assignment[variable]].append(query.make_evidence_factor(variable))
        formulas, tables = [], []
        for cluster, factors in enumerate(assigned):
            potential = reduce(Potential.times, factors, query.make_unit_factor(tree.scopes[cluster]))
            potential = potential.named("φ", Sub(tree.names[cluster]))
            self._history[cluster] = {0: potential}
            formulas.append(Formula(potential.name, " = ", format_product(factors) if factors else 1))
            tables.append(potential.table(("Product", potential.products(factors))))
        for edge in edges:
            self._history[frozenset(edge)] = {0: query.make_unit_factor(tree.get_separator(*edge))}
        entered = "each variable's table, and each finding," if query.observed else "each variable's table"
        how = f"Every cluster and separator starts at 1. Multiply {entered} into one cluster that holds its variables."
        legend = query.describe_evidence_factors(query.observed)
        text = join_sentences(query.describe_abbreviation(), query.unless_brief(how, legend))
        return Step("Fill in the initial tables", text, formulas, tables)

    def _pass_message(self, number: int, sender: int, receiver: int) -> Step:
        query, tree, edge = self._query, self._tree, frozenset([sender, receiver])
        source, before = self._get_potential(sender), self._get_potential(receiver)
        old = self._get_potential(edge).called("S", Sub("old"))
        new = source.onto(old.scope).called("S", Sub("new"))
        after = before.times(new.over(old))
        self._history[edge][number], self._history[receiver][number] = new, after
        summed = [variable for variable in source.scope if variable not in new.scope]
        formulas = [Formula(new.name, " = ", query.format_sum(summed), source.name)]
        tables = [new.table((old.name, old.numbers()), ("Sum", new.sums(source)))]
        note = "The schedule given stops short, so this message is added." if 0 < tree.n_given < number else ""
        text = f"Sum {tree.names[sender]} down to the separator. "
        if np.all(new.values == old.values if query.exact else np.isclose(new.values, old.values, 0, _LOG_TOLERANCE)):
            text += f"It is unchanged, and so is {tree.names[receiver]}."
        else:
            text += f"Multiply {tree.names[receiver]} by the new separator over the old."
            if 0 in old.numbers():
                text += " Take 0 ÷ 0 as 0."
            formulas.append(Formula(after.name, " ← ", before.name, " × ", new.name, " ÷ ", old.name))
            terms = zip(before.numbers(), after.numbers(new), after.numbers(old), strict=True)
            tables.append(after.table(("Update", [Formula(a, " × ", b, " ÷ ", c) for a, b, c in terms])))
        text = join_sentences(note, query.unless_brief(text))
        return Step(f"Message {number}: {tree.names[sender]} → {tree.names[receiver]}", text, formulas, tables)

    def _explain_marginals(self) -> Step:
        model, rows = self._query.model, []
        for variable, containing in enumerate(self._tree.clusters_with):
            cluster = min(containing, key=lambda candidate: model.size(self._tree.scopes[candidate]))
            belief = self._get_potential(cluster).onto((variable,))
            for code, (state, value) in enumerate(belief.normalised().table().rows):
                first = [str(model.names[variable]), self._tree.names[cluster]]
                rows.append([*(first if code == 0 else [None, None]), state, value])
        text = "Neighbours now agree. Sum any cluster down to one of its variables"
        text += ", and normalise, to get that belief." if self._query.observed else " to get that belief."
        table = Table(["Variable", "From", "State", "Belief"], rows, omitted=sum(model.sizes) - len(rows))
        return Step("Read the final beliefs", text, tables=[table])

    def _derive_joint(self) -> tuple[Potential, list[Step]]:
        """Return the targets' unnormalised marginal and its steps: Π clusters / Π separators, over their subtrees."""
        query, model, tree, targets = self._query, self._query.model, self._tree, self._query.targets

        def rank(cluster: int) -> tuple[int, int]:  # most targets first, then smallest
            return -len(set(targets) & set(tree.scopes[cluster])), model.size(tree.scopes[cluster])

        covering = sorted({min(tree.clusters_with[target], key=rank) for target in targets})
        components = [nodes for nodes in nx.connected_components(tree.graph) if not nodes.isdisjoint(covering)]
        used: list[Potential] = []
        marginals, separators = [], []
        for component in components:
            root, *others = (cluster for cluster in covering if cluster in component)
            subtree = {root}.union(*(nx.shortest_path(tree.graph, root, other) for other in others))
            potentials = {cluster: self._get_potential(cluster) for cluster in sorted(subtree)}
            used += potentials.values()
            # Work from the leaves inwards, so that no scope exceeds a cluster and the targets.
            for parent, child in reversed(list(nx.bfs_edges(tree.graph.subgraph(subtree), root))):
                separators.append(separator := self._get_potential(frozenset([parent, child])).called("S"))
                query.check_size(size := model.size(tuple({*potentials[parent].scope, *potentials[child].scope})), size)
                scope = tuple(v for v in potentials[child].scope if v in targets or v in separator.scope)
                potentials[parent] = potentials[parent].times(potentials.pop(child).onto(scope).over(separator))
            marginals.append(potentials[root].onto(tuple(v for v in potentials[root].scope if v in targets)))
        joint = reduce(Potential.times, marginals).onto(targets)
        # Evidence in a tree that holds no target is left out, and the result is then only proportional to the joint.
        is_joint = {tree.assignment[variable] for variable in query.observed} <= set().union(*components)
        joint = joint.named(query.joint_name) if is_joint else joint.called("f")
        summed = sorted({variable for potential in used for variable in potential.scope}.difference(targets))
        terms = Formula.joining(" ÷ ", [format_product(used), *(separator.name for separator in separators)])
        formula = Formula(joint.name, " = ", query.format_sum(summed), terms)
        text, sums = "", None
        if separators:
            text = "No one cluster holds them all, so multiply clusters and divide by the separators between them."
        elif len(used) > 1:
            text = "No one cluster holds them all, so multiply clusters."
        else:
            sums = joint.sums(used[0])
        step = Step(f"Read off {query.format_names(targets)}", text, [formula], [joint.table(("Sum", sums))])
        return joint, [step, *query.explain_normalisation(joint, is_joint)]
