"""The answers that a network with decisions and utilities gives."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayeswork.inference.payoffs import Prospect
from bayeswork.inference.policies import Rollback, gain
from bayeswork.model.labels import State
from bayeswork.questions.discrete import NetworkAnswerer
from bayeswork.questions.syntax import Call, Is


def chosen(call: Call, is_decision: Callable[[str], bool]) -> Call:
    """The call with its events among what is given. To choose a state of a chance variable is to force it."""
    findings, forced = list(call.events), []
    if call.function == "utility":
        findings = [Is(name, "=", state) for name, state in call.event.items() if is_decision(name)]
        forced = [Is(name, "=", state) for name, state in call.event.items() if not is_decision(name)]
    return replace(call, events=(), conditions=(*findings, *call.conditions), forced=(*forced, *call.forced))


class DecisionAnswerer(NetworkAnswerer):
    def rollback(self, call: Call, exact: bool = False) -> Rollback:
        """The network under the call's findings, and with the options that `utility` chooses."""
        engine, _, evidence = self.situation(replace(chosen(call, self.is_decision), targets=()))
        rollback = Rollback(engine, evidence, exact)
        if call.function == "utility":
            for name in filter(self.is_decision, call.event):
                rollback.check_taken_before(self.model.variables.position(name))
        return rollback

    def is_decision(self, name: str) -> bool:
        return self.model.variables.position(name) in self.model.decisions

    def options(self, call: Call) -> dict[State, Call]:
        """For `decide`, the question of each option's utility."""
        [name] = call.targets
        states = self.model.nodes[self.model.variables.position(name)].states
        return {state: call.with_states("utility", [state]) for state in states}

    def answer_meu(self, call: Call) -> float:
        return float(self.rollback(call).solve().utility)

    answer_utility = answer_meu

    def answer_decide(self, call: Call) -> State:
        variable = self.model.variables.position(call.targets[0])
        if variable in self.model.decisions:
            options = self.rollback(call).weigh(variable).total.prospect
        else:
            totals = [self.rollback(option).solve().total.prospect for option in self.options(call).values()]
            utility, stake = np.array([[total.utility, total.stake] for total in totals]).T
            options = Prospect((variable,), utility, stake, np.full(len(totals), True))
        return self.model.nodes[variable].states[options.choices()]

    def answer_vpi(self, call: Call) -> float:
        *seen, decision = map(self.model.variables.position, call.targets)
        rollback = self.rollback(call)
        return float(gain(rollback.seeing(decision, tuple(seen)), rollback.solve()))
