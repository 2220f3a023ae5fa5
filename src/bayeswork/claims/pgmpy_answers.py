"""Claims about a network, answered by plain pgmpy. Our engine plays no part."""

import itertools
import math
from functools import cached_property
from typing import Any

import pandas as pd

from bayeswork.claims.models import Subject
from bayeswork.claims.verdicts import winner
from bayeswork.model.cases import read_cases
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import BLANK, read_event
from bayeswork.model.notation import Call, Independence
from bayeswork.pgmpy_adapter import DiscreteBayesianNetwork, TabularCPD, VariableElimination


class PgmpyAnswers:
    """`ask` gives None where pgmpy has no such thing."""

    def __init__(self, subject: Subject):
        self.subject = subject
        self.model = subject.original._model  # for its names: an order changes the graph, not the distribution

    @cached_property
    def network(self) -> DiscreteBayesianNetwork:
        network = self.subject.original.to_pgmpy()
        if self.subject.kind == "learnt network":
            network.cpds = [self._counted(variable) for variable in range(len(self.model.names))]
        return network

    @cached_property
    def graph(self) -> DiscreteBayesianNetwork:
        return self.subject.built.to_pgmpy()

    @cached_property
    def inference(self) -> VariableElimination:
        return VariableElimination(self.network)

    def _counted(self, variable: int) -> TabularCPD:
        """pgmpy's own estimate of a table. Smoothing enters as weighted rows, one for each cell."""
        model, family = self.model, self.model.families[variable]
        *parents, name = names = [model.names[member] for member in family]
        columns = read_cases(model, self.subject.data)
        cases = pd.DataFrame({model.names[member]: columns[member] for member in family})
        if (cases == BLANK).any(axis=None):
            raise BayesworkError("Claims on a learnt network need data with no blanks")
        cells = pd.DataFrame(itertools.product(*(range(model.sizes[member]) for member in family)), columns=names)
        imagined = self.subject.pseudo_counts.of(name, model.nodes[variable].states)
        network = DiscreteBayesianNetwork([(parent, name) for parent in parents])
        network.add_node(name)
        weights = [1.0] * len(cases) + [float(imagined[code]) for code in cells[name]]
        table = network.fit(pd.concat([cases, cells], ignore_index=True), sample_weight=weights).get_cpds(name)
        states = {model.names[member]: list(model.nodes[member].states) for member in family}
        return TabularCPD(
            name, table.variable_card, table.get_values(), table.variables[1:], table.cardinality[1:], states
        )

    def names(self, typed: Any) -> list[Any]:
        return [self.model.names[variable] for variable in self.model.positions(typed)]

    def states(self, typed: dict[str, Any]) -> dict[Any, Any]:
        codes = read_event(self.model, typed) if typed else {}
        return {self.model.names[variable]: self.model.nodes[variable].states[code] for variable, code in codes.items()}

    def ask(self, question: Call | Independence) -> Any:
        if isinstance(question, Independence):
            x, y, seen = map(self.names, (question.x, question.y, question.given))
            return not any(self.graph.is_dconnected(a, b, observed=seen) for a in x for b in y)
        event, given = self.states(question.event), self.states(question.given)
        match question.function:
            case "P":
                return self._probability(event, given)
            case "best":
                return winner(self._distribution(self.names(question.targets)[0], given))
            case "product" | "sum":
                return _entry(self._eliminated[question.function, self.names(question.index)[0]], event)
            case "cluster":
                clusters, _ = self._propagated[int(str(question.index))]
                return _entry(next(table for table in clusters if set(table.variables) == event.keys()), event)
            case "separator":
                return _entry(self._propagated[int(str(question.index))][1], event)
        return None

    def _distribution(self, name: Any, given: dict[Any, Any]) -> pd.Series:
        states = self.network.get_cpds(name).state_names[name]
        if name in given:  # which pgmpy refuses
            return pd.Series([float(state == given[name]) for state in states], pd.Index(states, dtype=object))
        return pd.Series(
            self.inference.query([name], given, show_progress=False).values, pd.Index(states, dtype=object)
        )

    def _probability(self, event: dict[Any, Any], given: dict[Any, Any]) -> float:
        """By the chain rule, since the joint table of a long event would be too large."""
        probability = 1.0
        for name, state in event.items():
            probability *= dict(self._distribution(name, given).items())[state]
            if probability == 0:
                break
            given = given | {name: state}
        return probability

    @cached_property
    def _eliminated(self) -> dict[tuple[str, Any], Any]:
        """The product, and the sum, that eliminating each variable of the working's order makes."""
        working = self.subject.keys["working"]
        order, given = self.names(working["order"]), self.states(working.get("given", {}))
        in_view = [*self.names(working["target"]), *order]
        needed = self.network.get_ancestors([*in_view, *given])
        factors = [self.network.get_cpds(name).to_factor() for name in self.network.nodes if name in needed]
        for name, state in given.items():
            if name in in_view:
                factors.append(self._indicator(name, state))
            else:
                factors = [f.reduce([(name, state)], inplace=False) if name in f.variables else f for f in factors]
        made: dict[tuple[str, Any], Any] = {}
        for name in order:
            made["product", name] = math.prod(factor for factor in factors if name in factor.variables)
            made["sum", name] = made["product", name].marginalize([name], inplace=False)
            factors = [factor for factor in factors if name not in factor.variables] + [made["sum", name]]
        return made

    @cached_property
    def _propagated(self) -> list[tuple[list[Any], Any]]:
        """The clusters' tables and the separator just crossed: at the start, then after each message."""
        working = self.subject.keys["working"]
        given, clusters = self.states(working.get("given", {})), []
        for cluster in working["clusters"]:
            owners = self.names(cluster.get("tables", []))
            factors = [self.network.get_cpds(name).to_factor() for name in owners]
            factors += [self._indicator(name, given[name]) for name in owners if name in given]
            ones = [self._indicator(name).identity_factor() for name in self.names(cluster["variables"])]
            clusters.append(math.prod([*ones, *factors]))
        history: list[tuple[list[Any], Any]] = [(list(clusters), None)]
        separators: dict[frozenset[int], Any] = {}
        for pair in working["messages"]:
            sender, receiver = (clusters[number - 1] for number in pair)
            new = sender.copy()
            # One at a time: pgmpy orders a product's axes by hash, which would vary a joint sum's last digit.
            for name in sorted(set(sender.variables) - set(receiver.variables), key=str):
                new.marginalize([name])
            old = separators.get(frozenset(pair), new.identity_factor())
            clusters[pair[1] - 1], separators[frozenset(pair)] = receiver * (new / old), new
            history.append((list(clusters), new))
        return history

    def _indicator(self, name: Any, state: Any = None) -> Any:
        states = self.network.get_cpds(name).state_names[name]
        column = [[float(other == state)] for other in states]
        return TabularCPD(name, len(states), column, state_names={name: states}).to_factor()


def _entry(factor: Any, event: dict[Any, Any]) -> float:
    return float(factor.reduce(list(event.items()), inplace=False).values)
