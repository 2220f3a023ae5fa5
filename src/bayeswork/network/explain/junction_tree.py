"""The shape of a junction tree: its clusters, who holds each table, the links, and the order of messages.

The junction tree, as Hugin runs it: each message multiplies a cluster by the new separator over the old.
"""

import re
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import combinations
from typing import NamedTuple, TypeAlias, TypeGuard

import networkx as nx
import numpy as np

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, listed
from bayeswork.inference.elimination import Scope, too_large
from bayeswork.inference.ordering import elimination_order
from bayeswork.network.explain.query import Potential, Question, in_prose, paragraph, product_of
from bayeswork.network.model import Model
from bayeswork.network.pictures import draw_cluster_tree, draw_moral_graph
from bayeswork.render.steps import Formula, Step, Sub, Table
from bayeswork.render.working import Working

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
    from bayeswork.network.graph import moral_edges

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


class _Reading(NamedTuple):
    """The targets' factor, whether it is their joint with all the evidence, and the step that reads it."""

    joint: Potential
    is_joint: bool
    step: Step


class JunctionTree(Working):
    """A solution by message passing, whose tables can be looked up at any moment.

        working = net.explain("Office", method="junction-tree", messages=[(1, 2), (2, 1)],
                              clusters=[["David", "Cleaner", "Office"], ["David", "Computer"]])
        working.cluster(["David", "Computer"], after=0).entry({"David": "in", "Computer": "on"})
        working.separator(1, 2, after=2).entry({"David": "in"})

    `clusters=` is a list, or a dict by name, of clusters. Each is its variables, or to choose whose tables it
    takes, `{"variables": [...], "tables": [...]}`; `{(variables): [tables]}` says the same. Any other table
    goes to the first of the smallest clusters that can take it. `messages=` lists (sender, receiver) pairs or
    "C1 -> C2". A cluster is referred to by its variables, its name or its number from 1; a schedule that
    mentions 0 counts from 0.

    The attribute `clusters` lists each one's variables, `separators` maps each linked pair of numbers to the
    variables they share, and `messages` lists the pairs of numbers as they were sent.
    """

    def __init__(self, question: Question, order: Scope, clusters: Clusters | None, messages: Messages | None):
        self._question, self._tree = question, ClusterTree(question.model, order, clusters, messages)
        tree, names = self._tree, question.model.names
        links = sorted((min(link), max(link)) for link in tree.graph.edges)
        self.clusters = [tuple(names[variable] for variable in scope) for scope in tree.scopes]
        self.separators = {(a + 1, b + 1): tuple(names[v] for v in tree.separator(a, b)) for a, b in links}
        self.messages = [(sender + 1, receiver + 1) for sender, receiver in tree.schedule]
        sizes = [self._size(scope) for scope in tree.scopes]
        changes = sum(
            sizes[receiver] + self._size(tree.separator(sender, receiver)) for sender, receiver in tree.schedule
        )
        question.check_size(2 * sum(sizes) + changes, max(sizes))
        # Each cluster's and each link's tables, by the number of the message that made them.
        self._history: dict[int | frozenset[int], dict[int, Potential]] = {}
        steps = [] if question.brief else self._building_steps()
        steps += [self._tree_step(links), self._initialise(links)]
        steps += [self._send(number, *link) for number, link in enumerate(tree.schedule, 1)]
        if not question.brief:
            steps.append(self._beliefs())
        joint, is_joint, reading = self._read_targets()
        steps += [reading, *question.normalising(joint, is_joint)]
        super().__init__(f"{question.name} by junction tree", steps, question.result(joint))

    def cluster(self, which: ClusterName, after: int | None = None) -> Potential:
        """A cluster's table after that many messages: 0 for the initial one, by default the final one."""
        return self._table(self._tree.find(which), after)

    def separator(self, first: ClusterName, second: ClusterName, after: int | None = None) -> Potential:
        """The table on the link between two clusters, after that many messages."""
        link = frozenset([self._tree.find(first), self._tree.find(second)])
        if link not in self._history:
            raise BayesworkError(f"Clusters {first} and {second} are not linked; these are: {listed(self.separators)}")
        return self._table(link, after)

    def _table(self, key: int | frozenset[int], after: int | None = None) -> Potential:
        if after is not None and after not in range(len(self.messages) + 1):
            raise BayesworkError(f"There is no message {after}; this solution sends {len(self.messages)}")
        return next(table for sent, table in reversed(self._history[key].items()) if after is None or sent <= after)

    def _size(self, scope: Scope) -> int:
        return self._question.model.size(scope)

    def _pairs(self, links: list[Link]) -> str:
        return in_prose("–".join(str(self._question.model.names[variable]) for variable in link) for link in links)

    def _building_steps(self) -> list[Step]:
        model, tree = self._question.model, self._tree
        married, added = moral_links(model), [link for removal in tree.removals for link in removal.added]
        text = "Link every two parents of a child, and drop the arrows. "
        text += f"This adds {self._pairs(married)}." if married else "No link needs adding."
        steps = [Step("Moralise", text, figure=draw_moral_graph(model, married, []))]
        if added:
            rows = [[tree.describe([v]), tree.describe(around), self._pairs(new)] for v, around, new in tree.removals]
            text = f"Remove the variables one by one, linking the neighbours of each. This adds {self._pairs(added)}."
            table = Table(["Removed", "Neighbours", "Links added"], rows)
            steps.append(Step("Triangulate", text, (), [table], draw_moral_graph(model, married, added)))
        elif tree.removals:
            steps.append(Step("Triangulate", "No loop of four or more variables lacks a chord, so no link is added."))
        return steps

    def _tree_step(self, links: list[Link]) -> Step:
        tree = self._tree
        text = "The clusters are the largest cliques." if tree.removals else "The clusters are given."
        if links:
            text += " They are linked so that a variable in two clusters is in all between them."
            text += " A link's separator holds the variables that its ends share."
        if (n_trees := len(tree.scopes) - len(links)) > 1:
            text += f" The network has {n_trees} unconnected parts, and each has a tree of its own."
        clusters = [[name, tree.describe(s), self._size(s)] for name, s in zip(tree.names, tree.scopes, strict=True)]
        shared = {link: tree.separator(*link) for link in links}
        separators = [
            [f"{tree.names[a]}–{tree.names[b]}", tree.describe(s), self._size(s)] for (a, b), s in shared.items()
        ]
        tables = [
            Table(["Cluster", "Variables", "Entries"], clusters),
            Table(["Link", "Separator", "Entries"], separators),
        ]
        figure = draw_cluster_tree(
            tree.names, self.clusters, {(a - 1, b - 1): s for (a, b), s in self.separators.items()}
        )
        return Step(
            "Build the cluster tree", self._question.prose(text), (), [table for table in tables if table.rows], figure
        )

    def _initialise(self, links: list[Link]) -> Step:
        question, tree = self._question, self._tree
        taken: list[list[Potential]] = [[] for _ in tree.scopes]
        for variable, cluster in tree.homes.items():
            taken[cluster].append(question.table_factor(variable))
        for variable in question.findings:
            taken[tree.homes[variable]].append(question.finding_factor(variable))
        formulas, tables = [], []
        for cluster, factors in enumerate(taken):
            table = reduce(Potential.times, factors, question.ones(tree.scopes[cluster]))
            table = table.named("φ", Sub(tree.names[cluster]))
            self._history[cluster] = {0: table}
            formulas.append(Formula(table.name, " = ", product_of(factors) if factors else 1))
            tables.append(table.table(("Product", table.products(factors))))
        for link in links:
            self._history[frozenset(link)] = {0: question.ones(tree.separator(*link))}
        entered = "each variable's table, and each finding," if question.findings else "each variable's table"
        how = f"Every cluster and separator starts at 1. Multiply {entered} into one cluster that holds its variables."
        text = paragraph(question.about_evidence(), question.prose(how, question.about_weights(question.findings)))
        return Step("Fill in the initial tables", text, formulas, tables)

    def _send(self, number: int, sender: int, receiver: int) -> Step:
        tree, link = self._tree, frozenset([sender, receiver])
        source, before, old = self._table(sender), self._table(receiver), self._table(link).called("S", Sub("old"))
        new = source.onto(old.scope).called("S", Sub("new"))
        after = before.times(new.over(old))
        self._history[link][number], self._history[receiver][number] = new, after
        summed = [variable for variable in source.scope if variable not in new.scope]
        formulas = [Formula(new.name, " = ", self._question.sum_over(summed), source.name)]
        tables = [new.table((old.name, old.numbers()), ("Sum", new.sums(source)))]
        added = "The schedule given stops short, so this message is added." if 0 < tree.n_chosen < number else ""
        text = f"Sum {tree.names[sender]} down to the separator. "
        if np.all(new.values == old.values if self._question.exact else np.isclose(new.values, old.values, 0, 1e-12)):
            text += f"It is unchanged, and so is {tree.names[receiver]}."
        else:
            text += f"Multiply {tree.names[receiver]} by the new separator over the old."
            if 0 in old.numbers():
                text += " Take 0 ÷ 0 as 0."
            formulas.append(Formula(after.name, " ← ", before.name, " × ", new.name, " ÷ ", old.name))
            terms = zip(before.numbers(), after.numbers(new), after.numbers(old), strict=True)
            tables.append(after.table(("Update", [Formula(a, " × ", b, " ÷ ", c) for a, b, c in terms])))
        text = paragraph(added, self._question.prose(text))
        return Step(f"Message {number}: {tree.names[sender]} → {tree.names[receiver]}", text, formulas, tables)

    def _beliefs(self) -> Step:
        model, rows = self._question.model, []
        for variable, holders in enumerate(self._tree.holders):
            cluster = min(holders, key=lambda holder: self._size(self._tree.scopes[holder]))
            belief = self._table(cluster).onto((variable,))
            for place, (state, value) in enumerate(belief.normalised().table().rows):
                first = [str(model.names[variable]), self._tree.names[cluster]]
                rows.append([*(first if place == 0 else [None, None]), state, value])
        text = "Neighbours now agree. Sum any cluster down to one of its variables"
        text += ", and normalise, to get that belief." if self._question.findings else " to get that belief."
        table = Table(["Variable", "From", "State", "Belief"], rows, omitted=sum(model.sizes) - len(rows))
        return Step("Read the final beliefs", text, tables=[table])

    def _read_targets(self) -> _Reading:
        question, tree, targets = self._question, self._tree, self._question.targets

        def fitness(cluster: int) -> tuple[int, int]:
            return -len(set(targets) & set(tree.scopes[cluster])), self._size(tree.scopes[cluster])

        chosen = sorted({min(tree.holders[target], key=lambda c: (fitness(c), c)) for target in targets})
        parts = [part for part in nx.connected_components(tree.graph) if not part.isdisjoint(chosen)]
        used: list[Potential] = []
        wholes, links = [], []
        for part in parts:
            root, *others = (cluster for cluster in chosen if cluster in part)
            between = {root}.union(*(nx.shortest_path(tree.graph, root, other) for other in others))
            tables = {cluster: self._table(cluster) for cluster in sorted(between)}
            used += tables.values()
            # From the leaves inwards, so that no table holds more than a cluster and the targets.
            for near, far in reversed(list(nx.bfs_edges(tree.graph.subgraph(between), root))):
                links.append(separator := self._table(frozenset([near, far])).called("S"))
                question.check_size(size := self._size(tuple({*tables[near].scope, *tables[far].scope})), size)
                kept = tuple(v for v in tables[far].scope if v in targets or v in separator.scope)
                tables[near] = tables[near].times(tables.pop(far).onto(kept).over(separator))
            wholes.append(tables[root].onto(tuple(v for v in tables[root].scope if v in targets)))
        joint = reduce(Potential.times, wholes).onto(targets)
        is_joint = {tree.homes[variable] for variable in question.findings} <= set().union(*parts)
        joint = joint.named(question.joint_name) if is_joint else joint.called("f")
        summed = sorted({variable for table in used for variable in table.scope}.difference(targets))
        terms = Formula.joining(" ÷ ", [product_of(used), *(link.name for link in links)])
        formula = Formula(joint.name, " = ", question.sum_over(summed), terms)
        text, sums = "", None
        if links:
            text = "No one cluster holds them all, so multiply clusters and divide by the separators between them."
        elif len(used) > 1:
            text = "No one cluster holds them all, so multiply clusters."
        else:
            sums = joint.sums(used[0])
        step = Step(f"Read off {question.names(targets)}", text, [formula], [joint.table(("Sum", sums))])
        return _Reading(joint, is_joint, step)
