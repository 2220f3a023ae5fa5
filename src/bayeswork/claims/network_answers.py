"""Claims about a network, answered by our engine and our worked solutions."""

from functools import cached_property
from typing import Any

import pandas as pd

from bayeswork.claims.claims_file import check_table
from bayeswork.claims.models import Subject
from bayeswork.claims.verdicts import winner
from bayeswork.explain import Formula, Step, Working
from bayeswork.inference.answers import ask_parsed
from bayeswork.model.errors import BayesworkError, ModelError
from bayeswork.model.notation import Call, Independence
from bayeswork.networks.asking import tutor_of
from bayeswork.networks.hypotheses import expected_utility

_WORKING_KEYS = {"target": (str, list), "given": dict, "order": list, "clusters": list, "messages": list}
_FROM_WORKING = ("product", "sum", "cluster", "separator")


class NetworkAnswers:
    def __init__(self, subject: Subject):
        self.keys, self.network = subject.keys, subject.built

    def ask(self, question: Call | Independence) -> Any:
        match question:
            case Call("best"):
                return winner(self.network.query(question.targets[0], question.given))
            case Call("utility"):
                return self._utility(question.event, question.given)
            case Call("decide", [action]):
                options = pd.Index(self.network.states(action), dtype=object)
                return winner(pd.Series([self._utility({action: one}, question.given) for one in options], options))
            case Call(function) if function in _FROM_WORKING:
                return float(self._factor(question).entry(question.event))
        return ask_parsed(self.network._engine, question)

    def _utility(self, action: dict[str, Any], given: dict[str, str]) -> float:
        utilities = self.keys.get("utility", {})
        if not utilities or not all(by_state and isinstance(by_state, dict) for by_state in utilities.values()):
            raise ModelError("The model needs utilities, as in utility.Outcome = { win = 10, lose = -5 }")
        acting = self.network.do(action)
        parts = [expected_utility({"": acting.query(name, given)}, utilities[name]).item() for name in utilities]
        return sum(parts)

    @cached_property
    def _solution(self) -> Any:
        """The text's own derivation. All of it must be spelt out, so that pgmpy can follow it unaided."""
        keys = self.keys.get("working", {})
        check_table(keys, _WORKING_KEYS, "working")
        if keys.keys() - {"given"} == {"target", "order"}:
            return self.network.explain(**keys)
        if keys.keys() - {"given"} != {"target", "clusters", "messages"}:
            raise ModelError("The model needs a working with a target and either an order, or clusters and messages")
        for cluster in keys["clusters"]:
            check_table(cluster, {"variables": list, "tables": list}, "a cluster")
        owners = [name for cluster in keys["clusters"] for name in cluster.get("tables", [])]
        if not len(owners) == len(self.network._model.positions(owners)) == len(self.network.variables):
            raise ModelError("List each variable once among the tables of the clusters")
        if not all(isinstance(pair, list) and all(type(n) is int and n > 0 for n in pair) for pair in keys["messages"]):
            raise ModelError("messages must list pairs of cluster numbers from 1, as in [[1, 2], [2, 1]]")
        return self.network.explain(method="junction-tree", **keys)

    def _factor(self, question: Call) -> Any:
        solution, index = self._solution, str(question.index)
        if question.function in ("product", "sum"):
            positions = self.network._model.positions
            if positions(index)[0] not in positions(self.keys["working"].get("order", [])):
                raise BayesworkError(f"{index} is not in the order of the model's working")
            return solution.joined(index) if question.function == "product" else solution.summed(index)
        messages, first = self.keys["working"].get("messages"), int(question.function == "separator")
        if messages is None:
            raise ModelError("The model's working has no clusters")
        if index not in map(str, range(first, len(messages) + 1)):
            raise BayesworkError(f"[{index}] must count the messages sent, from {first} to {len(messages)}")
        if question.function == "cluster":
            return solution.cluster(list(question.event), after=int(index))
        return solution.separator(*messages[int(index) - 1], after=int(index))

    def working(self, question: Call | Independence) -> Working:
        match question:
            case Independence(x, y, given):
                return self.network.explain_independence(x, y, given)
            case Call("P" | "best"):
                return self.network.explain([*question.targets, *question.event], question.given)
            case Call(function) if function in _FROM_WORKING:
                return self._solution
            case Call("utility" | "decide"):
                return self._utility_working(question)
        return tutor_of(self.network).explain(question.function)  # a count of parameters

    def _utility_working(self, question: Call) -> Working:
        options = [{name: state} for name in question.targets for state in self.network.states(name)]
        steps = []
        for action in options or [question.event]:
            terms = [
                Formula(self.network.do(action).probability({name: state}, question.given), " × ", utility)
                for name, by_state in self.keys["utility"].items()
                for state, utility in by_state.items()
            ]
            total = Formula(Formula.joining(" + ", terms), " = ", self._utility(action, question.given))
            title = ", ".join(f"{name}={state}" for name, state in action.items())
            steps.append(Step(title, "Weigh the utility of each outcome by its probability.", [total]))
        return Working("Expected utility", steps, self.ask(question))
