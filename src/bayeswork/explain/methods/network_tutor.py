"""Worked solutions for the questions that a network of discrete variables answers."""

import math
from typing import Any

from bayeswork.explain import Formula, Step, Table, Working
from bayeswork.explain.methods import METHODS, explain, explain_independence
from bayeswork.explain.methods.adjustment import worked_adjustment
from bayeswork.explain.methods.direct import chain_rule
from bayeswork.explain.methods.samples import SAMPLERS
from bayeswork.explain.methods.worked_questions import Tutor, answer_text
from bayeswork.explain.pictures import Scene, draw_network
from bayeswork.inference import graph
from bayeswork.model.evidence import Evidence
from bayeswork.model.labels import Name, listed
from bayeswork.questions.discrete import NetworkAnswerer
from bayeswork.questions.events import forced_codes
from bayeswork.questions.syntax import Call, Separation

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
