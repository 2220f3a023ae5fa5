"""The answers that a network of discrete variables gives."""

import math
from collections.abc import Iterable

import pandas as pd

from bayeswork.inference import graph
from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import Scope
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import read_event, read_evidence
from bayeswork.model.labels import Labels, Name, State, listed
from bayeswork.questions.answerer import SMALLEST_ACCURATE, Answerer
from bayeswork.questions.events import Situation, situation
from bayeswork.questions.identification import adjustment_set
from bayeswork.questions.syntax import Call, Separation


class NetworkAnswerer(Answerer):
    subject = "A network alone"

    def __init__(self, engine: Engine):
        self.engine, self.model = engine, engine.model

    def states_of(self, name: str) -> Labels | None:
        variable = self.model.variables.find(name)
        return None if variable is None else self.model.states[variable]

    def names(self, variables: Iterable[int]) -> list[Name]:
        return [self.model.names[variable] for variable in sorted(variables)]

    def choices(self, call: Call) -> tuple[State, ...]:
        return self.model.names if call.function in ("backdoor", "blanket", "reachable") else super().choices(call)

    def situation(self, call: Call) -> Situation:
        return situation(self.engine, call)

    def answer_probability(self, call: Call) -> float:
        engine, event, evidence = self.situation(call)
        return engine.probability(event, evidence)

    def log_probability(self, call: Call) -> float:
        engine, event, evidence = self.situation(call)
        probability = engine.probability(event, evidence)
        if probability > SMALLEST_ACCURATE:
            return math.log(probability)
        if evidence.contradicts(event):
            return -math.inf
        both, given = engine.attempt("likelihood", evidence.adding(event)), engine.run("likelihood", evidence)
        return float(both.log_total - given.log_total)

    def answer_distribution(self, call: Call) -> pd.Series:
        engine, _, evidence = self.situation(call)
        targets = self.model.targets(call.targets)
        return self.model.distribution(targets, engine.posterior(targets, evidence))

    def answer_best(self, call: Call) -> State | tuple[State, ...]:
        engine, _, evidence = self.situation(call)
        codes = engine.most_likely(self.model.targets(call.targets), evidence)
        states = tuple(self.model.nodes[variable].states[code] for variable, code in codes.items())
        return states[0] if len(states) == 1 else states

    def weight_cells(self, call: Call) -> dict[int, tuple[int, ...]]:
        """For each finding, the cell of its table that a sample's weight takes."""
        model = self.model
        sample, findings = read_event(model, call.event), read_evidence(model, call.given)
        if findings.contradicts(sample):
            raise BayesworkError("A sample of likelihood weighting agrees with the findings, and this one does not")
        codes = sample | findings.hard
        if missing := {parent for variable in findings.hard for parent in model.parents[variable]} - codes.keys():
            raise BayesworkError(f"The sample needs a state of {listed(self.names(missing))}")
        return {variable: tuple(codes[member] for member in model.families[variable]) for variable in findings.hard}

    def answer_weight(self, call: Call) -> float:
        return float(math.prod(self.model.tables[variable][cell] for variable, cell in self.weight_cells(call).items()))

    def answer_independence(self, question: Separation) -> bool:
        from bayeswork.pgmpy_adapter import separation

        return separation.independent(self.model, *graph.three_sets(self.model, question.x, question.y, question.given))

    def answer_blanket(self, call: Call) -> list[Name]:
        from bayeswork.pgmpy_adapter import separation

        return self.names(separation.markov_blanket(self.model, *self.model.targets(call.targets)))

    def sources_and_observed(self, call: Call) -> tuple[Scope, Scope]:
        sources, observed = self.model.targets(call.targets), self.model.positions(call.observed)
        if shared := set(sources) & set(observed):
            raise BayesworkError(f"{listed(self.names(shared))} cannot be on both sides of the bar")
        return sources, observed

    def answer_reachable(self, call: Call) -> list[Name]:
        from bayeswork.pgmpy_adapter import separation

        sources, observed = self.sources_and_observed(call)
        return self.names(set(separation.reachable(self.model, sources, observed)) - set(sources))

    def answer_backdoor(self, call: Call) -> list[Name]:
        return self.names(adjustment_set(self.model, *map(self.model.variables.position, call.targets)))

    def answer_parameters(self, call: Call) -> int:
        return graph.n_parameters(self.model)

    def answer_joint_parameters(self, call: Call) -> int:
        self.model.require_states(range(len(self.model.nodes)))
        return math.prod(self.model.sizes) - 1
