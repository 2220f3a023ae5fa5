"""The answers that a network of discrete variables gives.

The answers that a network with decisions and utilities gives.

Worked solutions for the questions that a network of discrete variables answers.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, State, listed
from bayeswork.inference.elimination import Scope
from bayeswork.kinds.evaluator import Answerer, Tutor, answer_text
from bayeswork.network import graph
from bayeswork.network.causal import adjustment_set
from bayeswork.network.engine import Engine
from bayeswork.network.events import Situation, forced_codes, situation
from bayeswork.network.evidence import Evidence, read_event, read_evidence
from bayeswork.network.explain.adjustment import worked_adjustment
from bayeswork.network.explain.bayes_ball import explain_independence
from bayeswork.network.explain.decisions import (
    _names,
    _signed,
    _steps,
    explain_strategy,
)
from bayeswork.network.explain.elimination import chain_rule
from bayeswork.network.explain.methods import METHODS, explain
from bayeswork.network.explain.sampling import SAMPLERS
from bayeswork.network.influence_diagrams import Prospect, Rollback, gain
from bayeswork.network.pictures import Scene, draw_network
from bayeswork.notation.arithmetic import SMALLEST_ACCURATE
from bayeswork.notation.syntax import Call, Is, Separation
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working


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
        from bayeswork.network import graph

        return graph.independent(self.model, *graph.three_sets(self.model, question.x, question.y, question.given))

    def answer_blanket(self, call: Call) -> list[Name]:
        from bayeswork.network import graph

        return self.names(graph.markov_blanket(self.model, *self.model.targets(call.targets)))

    def sources_and_observed(self, call: Call) -> tuple[Scope, Scope]:
        sources, observed = self.model.targets(call.targets), self.model.positions(call.observed)
        if shared := set(sources) & set(observed):
            raise BayesworkError(f"{listed(self.names(shared))} cannot be on both sides of the bar")
        return sources, observed

    def answer_reachable(self, call: Call) -> list[Name]:
        from bayeswork.network import graph

        sources, observed = self.sources_and_observed(call)
        return self.names(set(graph.reachable(self.model, sources, observed)) - set(sources))

    def answer_backdoor(self, call: Call) -> list[Name]:
        return self.names(adjustment_set(self.model, *map(self.model.variables.position, call.targets)))

    def answer_parameters(self, call: Call) -> int:
        return graph.n_parameters(self.model)

    def answer_joint_parameters(self, call: Call) -> int:
        self.model.require_states(range(len(self.model.nodes)))
        return math.prod(self.model.sizes) - 1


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


_MOST_COMBINATIONS_SHOWN = 4096


def _method(options: dict[str, Any]) -> str:
    return METHODS.match(options.get("method", "elimination"))


class NetworkTutor(Tutor):
    answerer: NetworkAnswerer

    def __init__(self, answerer: NetworkAnswerer):
        super().__init__(answerer)
        self.model = answerer.model

    def explain(self, text: str, **options: Any) -> Working:
        _method(options)  # an unknown one is named even where the question has no use for it
        working, question = super().explain(text, **options), self.answerer.read(text)
        scene = Scene(self.model, Evidence({}, {}))
        if isinstance(question, Call) and question.function in ("probability", "distribution", "odds", "best"):
            engine, _, evidence = self.answerer.situation(question)
            scene = Scene(engine.model, evidence)
        working.picture = working.picture or draw_network(scene)
        return working

    def work_distribution(self, call: Call, **options: Any) -> Working:
        """The distribution of the call's targets, or of the variables and gates of its event."""
        engine, event, evidence = self.answerer.situation(call)
        targets, gates = tuple(event) or self.model.targets(call.targets), engine.model.names[len(self.model.names) :]
        if call.forced and not gates and _method(options) == "elimination" and not options.get("order"):
            forced, exact = forced_codes(self.model, call), options.get("exact", False)
            if adjusted := worked_adjustment(self.answerer.engine, targets, forced, evidence, exact):
                return adjusted
        working = explain(engine, targets, evidence, **options)
        preparation = self._preparation(call, gates)
        return Working(working.title, [*preparation, *working.steps], working.result) if preparation else working

    def _preparation(self, call: Call, gates: tuple[Name, ...]) -> list[Step]:
        steps = []
        if call.forced:
            text = f"Force {listed(call.forced)}: cut the edges into it, and make that state certain."
            steps.append(Step("Intervene", text + " What follows is worked on the changed network."))
        if gates:
            text = f"Add a variable that is true exactly when the event in its name holds: {listed(gates)}."
            steps.append(Step("Name the events", text))
        return steps

    def work_probability(self, call: Call, **options: Any) -> Working:
        engine, event, _ = self.answerer.situation(call)
        is_one_product = call.is_plain and not call.conditions and self.model.ancestors(event) == set(event)
        if len(event) > 1 and is_one_product and not options.get("order") and _method(options) not in SAMPLERS:
            return chain_rule(engine, event, options.get("exact", False))
        working = self.work_distribution(call, **options)
        table = working.result.to_numpy().reshape([engine.model.sizes[variable] for variable in event])
        return Working(working.title, working.steps, table.item(*event.values()))

    def work_best(self, call: Call, **options: Any) -> Working:
        best = self.answerer.answer_best(call)
        if self.model.size(self.model.targets(call.targets)) > _MOST_COMBINATIONS_SHOWN:
            text = "There are too many combinations to list. Sum out the other variables, then keep the largest entry"
            return Working(str(call), [Step("Maximise", f"{text} for each of these in turn.")], best)
        working = self.work_distribution(call, **options)
        return Working(working.title, working.steps, best)

    def work_weight(self, call: Call, exact: bool = False, **options: Any) -> Working:
        model, rows = self.model, []
        for variable, cell in self.answerer.weight_cells(call).items():
            nodes = [model.nodes[member] for member in model.families[variable]]
            *parents, own = (f"{node.name}={node.states[code]}" for node, code in zip(nodes, cell, strict=True))
            entry = model.exact_table(variable)[cell] if exact else float(model.tables[variable][cell])
            rows.append([own, ", ".join(parents), entry])
        entries = [entry for *_, entry in rows]
        weight = math.prod(entries) if exact else self.answerer.answer_weight(call)
        text = "A sample's weight is the product of each finding's probability, given its parents in the sample."
        formula = Formula("w = ", Formula.joining(" × ", entries or [1]), " = ", weight)
        step = Step("Weigh", text, [formula], [Table(["Finding", "Parents", "Probability"], rows)])
        return Working(str(call), [step], weight)

    def work_independence(self, question: Separation, **options: Any) -> Working:
        return explain_independence(self.model, *graph.three_sets(self.model, question.x, question.y, question.given))

    def work_blanket(self, call: Call, **options: Any) -> Working:
        model = self.model
        [variable] = model.targets(call.targets)
        children = model.children[variable]
        partners = sorted({parent for child in children for parent in model.parents[child]} - {variable})
        groups = {"Parents": model.parents[variable], "Children": children, "Children's other parents": partners}
        rows = [[title, answer_text([model.names[member] for member in group])] for title, group in groups.items()]
        step = Step("Collect the neighbours", tables=[Table(["Group", "Variables"], rows)])
        return Working(str(call), [step], self.answerer.answer(call))

    def work_parameters(self, call: Call, **options: Any) -> Working:
        model, total = self.model, self.answerer.answer_parameters(call)
        rows: list[list[str | int]] = []
        for name, parents, size in zip(model.names, model.parents, model.sizes, strict=True):
            rows.append([str(name), model.size(parents), size - 1, model.size(parents) * (size - 1)])
        text = "A table has a row for each combination of parents' states. A row's last entry follows from the others."
        step = Step("Count", text, tables=[Table(["Variable", "Rows", "Free in a row", "Parameters"], rows)])
        return Working("Parameters of the network", [step], total)

    def work_joint_parameters(self, call: Call, **options: Any) -> Working:
        total = self.answerer.answer_joint_parameters(call)
        text = "The joint table has an entry for each combination of states, and the last follows from the others."
        step = Step("Count", text, [Formula(Formula.joining(" × ", self.model.sizes), " − 1 = ", total)])
        return Working("Parameters of the joint table", [step], total)


class DecisionTutor(NetworkTutor):
    answerer: DecisionAnswerer

    def work_meu(self, call: Call, exact: bool = False, **options: Any) -> Working:
        return explain_strategy(self.answerer.rollback(call, exact))

    work_utility = work_meu

    def work_decide(self, call: Call, exact: bool = False, **options: Any) -> Working:
        best, [name] = self.answerer.answer_decide(call), call.targets
        if self.answerer.is_decision(name):
            rollback = self.answerer.rollback(call, exact)
            return Working(str(call), _steps(rollback, rollback.weigh(self.model.variables.position(name))), best)
        choices = self.answerer.options(call).items()
        steps = [Step(f"{name}={state}", steps=self.work_utility(option, exact).steps) for state, option in choices]
        return Working(str(call), steps, best)

    def work_vpi(self, call: Call, exact: bool = False, **options: Any) -> Working:
        *seen, decision = map(self.model.variables.position, call.targets)
        rollback, names = self.answerer.rollback(call, exact), _names(self.model, tuple(seen))
        seeing, blind = rollback.seeing(decision, tuple(seen)), rollback.solve()
        value = gain(seeing, blind)
        difference = Formula(seeing.utility, " − ", _signed(blind.utility), " = ", value)
        steps = [
            Step("Decide as things are", steps=_steps(rollback, blind)),
            Step(f"Decide after seeing {names}", steps=_steps(rollback, seeing)),
            Step("Subtract", f"Seeing {names} is worth what it adds to the best expected utility.", [difference]),
        ]
        return Working(str(call), steps, value)
