"""The best policy for each decision, found from the last decision back to the first."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.inference.engine import Engine
from bayeswork.inference.payoffs import Outlook, Payoff, Prospect, as_fractions, net_of
from bayeswork.inference.plan import Scope
from bayeswork.model.errors import BayesworkError, ModelError
from bayeswork.model.evidence import Evidence
from bayeswork.model.labels import listed
from bayeswork.model.model import Model, reached

Shown = Mapping[int, Scope]  # more variables for some decisions to see
_NOTHING: Shown = {}


class Stage(NamedTuple):
    """Some payoffs, and their prospect by the `known` variables. The last of those is the decision, if any."""

    payoffs: list[Payoff]
    known: Scope
    prospect: Prospect


class Solved(NamedTuple):
    """A stage for each decision that was taken at its best, the last first, and one for all that then remains."""

    stages: dict[int, Stage]
    total: Stage

    @property
    def utility(self) -> float:
        return self.total.prospect.utility.item()

    def by_option(self, model: Model) -> pd.Series:
        """The total for each option of the decision that was weighed."""
        return pd.Series(self.total.prospect.utility, model.index(self.total.known), name="expected utility")


class Rollback:
    """A decision network under some evidence, which every decision is taken to know. `exact` works in Fractions."""

    def __init__(self, engine: Engine, evidence: Evidence, exact: bool = False):
        self.model = model = engine.model
        if not model.utilities:
            raise ModelError("The network needs utilities to weigh options by: add a Utility node")
        self.evidence, self.outlook = evidence, Outlook(engine, evidence, exact)
        self.open = [decision for decision in model.decisions if decision not in evidence.hard]
        self._effects = {decision: model.descendants([decision]) for decision in self.open}
        self._followers = _followers(model)
        self.payoffs = [
            Payoff(str(node.name), parents, as_fractions(values) if exact else values)
            for node, parents, values in model.utilities
        ]
        self._check_order()
        self._check_findings()
        if evidence.hard or evidence.soft:
            engine.run("likelihood", evidence)  # refuses impossible evidence

    def solve(self, shown: Shown = _NOTHING) -> Solved:
        """Every open decision at its best."""
        stages, payoffs = self._roll(self.open, shown)
        return Solved(stages, Stage(payoffs, (), self.outlook.prospect(payoffs)))

    def weigh(self, decision: int) -> Solved:
        """The later decisions at their best, with the total by each option of the first that is open."""
        self._check_open(decision)
        self.check_taken_before(decision)
        stages, payoffs = self._roll(self.open[1:], _NOTHING)
        return Solved(stages, self._stage(payoffs, (decision,)))

    def observable(self, decision: int) -> list[int]:
        """The unobserved chance variables that could be seen before the decision."""
        self._check_open(decision)
        excluded = {*reached(self._followers, [decision]), *self.model.decisions, *self.evidence.hard}
        return [variable for variable in range(len(self.model.names)) if variable not in excluded]

    def seeing(self, decision: int, variables: Scope) -> Solved:
        """Every open decision at its best, if the variables are seen before this one."""
        self._check_open(decision)
        if late := reached(self._followers, [decision]).intersection(variables):
            name = self.model.names[decision]
            raise BayesworkError(f"{self._names(sorted(late))} cannot be seen before {name}, which leads to it")
        return self.solve({decision: variables})

    def _roll(self, decisions: Sequence[int], shown: Shown) -> tuple[dict[int, Stage], list[Payoff]]:
        """The stage of each of the last decisions, and the payoffs that then remain.

        The payoffs that a decision can change give way to the worth of its best option, so that the decision
        and its effects drop out.
        """
        stages, payoffs = {}, self.payoffs
        for decision in reversed(decisions):
            effects = self._effects[decision]
            changed = [payoff for payoff in payoffs if not effects.isdisjoint(payoff.scope)]
            stages[decision] = stage = self._stage(changed, self.known_with(decision, shown))
            situation, best = stage.prospect.scope[:-1], np.asarray(stage.prospect.utility.max(axis=-1))
            worth = Payoff(f"the worth of {self.model.names[decision]}", situation, best)
            payoffs = [*(payoff for payoff in payoffs if effects.isdisjoint(payoff.scope)), worth]
        return stages, payoffs

    def known_with(self, decision: int, shown: Shown = _NOTHING) -> Scope:
        """Each decision up to this one, after all that it sees."""
        known: list[int] = []
        for other in self.model.decisions[: self.model.decisions.index(decision) + 1]:
            known += [*self.model.sees[other], *shown.get(other, ()), other]
        return tuple(dict.fromkeys(known))

    def _stage(self, payoffs: list[Payoff], known: Scope) -> Stage:
        decision, weighed = known[-1], payoffs
        if all(self._effects[decision].isdisjoint(payoff.scope) for payoff in payoffs):
            # The options make no difference, but each still needs its number.
            nothing = np.zeros(self.model.sizes[decision], self.payoffs[0].values.dtype)
            weighed = [*payoffs, Payoff("nothing", (decision,), nothing)]
        return Stage(payoffs, known, self.outlook.prospect(weighed, known))

    def _names(self, variables: Iterable[int]) -> str:
        return listed(self.model.names[variable] for variable in variables)

    def _check_order(self) -> None:
        for first, second in pairwise(self.model.decisions):
            if first not in self.model.sees[second] and second not in reached(self._followers, [first]):
                raise ModelError(
                    f"The decisions {self.model.names[first]} and {self.model.names[second]} have no order "
                    "between them. Add the earlier one to what the later one sees."
                )

    def _check_findings(self) -> None:
        for decision, effects in self._effects.items():
            name = self.model.names[decision]
            if decision in self.evidence.soft:
                raise BayesworkError(f"{name} is a decision: give it one option, or leave it open")
            if late := effects.intersection([*self.evidence.hard, *self.evidence.soft]):
                raise ModelError(
                    f"A finding on {self._names(sorted(late))} depends on an open decision: {name}. "
                    "Give the option that was taken, or leave the finding out."
                )

    def _check_open(self, decision: int) -> None:
        name = self.model.names[decision]
        if decision not in self.model.decisions:
            choices = f"choose from {self._names(self.model.decisions)}" if self.model.decisions else "there are none"
            raise BayesworkError(f"{name} is not a decision; {choices}")
        if decision not in self.open:
            raise BayesworkError(f"{name} is among the findings, so it is already decided. Leave it out of them.")

    def check_taken_before(self, decision: int) -> None:
        """Refuse to go on if an earlier decision is open."""
        earlier = self.model.decisions[: self.model.decisions.index(decision)]
        if undecided := [other for other in earlier if other in self.open]:
            raise ModelError(
                f"{self.model.names[decision]} comes after an open decision: {self._names(undecided)}. "
                "Give the option that is taken, or solve the network for the whole policy."
            )


def gain(seeing: Solved, blind: Solved) -> float:
    """How much more the first solution is worth."""
    first, second = seeing.total.prospect, blind.total.prospect
    return net_of(first.utility - second.utility, first.stake + second.stake).item()


def _followers(model: Model) -> list[list[int]]:
    """Each variable's children, and the decisions that see it."""
    followers = list(model.children)
    for decision in model.decisions:
        for variable in model.sees[decision]:
            followers[variable] = [*followers[variable], decision]
    return followers
