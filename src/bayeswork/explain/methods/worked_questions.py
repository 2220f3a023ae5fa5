"""Answers, with or without the working, to questions in the claims notation."""

from typing import Any

import pandas as pd

from bayeswork.explain import Formula, Step, Table, Working
from bayeswork.explain.methods import METHODS, explain, explain_independence
from bayeswork.explain.methods.direct import chain_rule
from bayeswork.inference import graph
from bayeswork.inference.answers import ask, ask_parsed
from bayeswork.inference.engine import Engine
from bayeswork.model.evidence import read_event, read_evidence
from bayeswork.model.model import Model
from bayeswork.model.notation import Call, Comparison, Independence, parse


def answer_step(question: str, answer: Any) -> Step:
    """A step that states what `ask` returned."""
    if isinstance(answer, pd.Series):
        states = answer.index.to_frame().astype(str).to_numpy().tolist()
        rows = [[*key, value] for key, value in zip(states, answer, strict=True)]
        return Step("Answer", tables=[Table([*map(str, answer.index.names), question], rows)])
    if isinstance(parsed := parse(question), Call):
        return Step("Answer", formulas=[Formula(question, " = ", str(answer) if parsed.function == "best" else answer)])
    return Step("Answer", f"{question} is {str(answer).lower()}.")


def explain_question(engine: Engine, question: str, **options: Any) -> Working:
    """The working for anything that `ask` answers, with that answer as its result. `options` are `explain`'s."""
    METHODS.match(options.get("method", "elimination"))  # named even where the question has no use for it
    parsed, answer = parse(question), ask(engine, question)
    if isinstance(parsed, Independence):
        return explain_independence(engine.model, *graph.three_sets(engine.model, parsed.x, parsed.y, parsed.given))
    if isinstance(parsed, Comparison):
        return _comparison(engine, question, parsed, answer, options)
    working = _explain_call(engine, parsed, options)
    if isinstance(answer, pd.Series):
        return working
    answer = answer if parsed.function == "best" else working.result
    return Working(working.title, [*working.steps, answer_step(question, answer)], answer)


def _comparison(engine: Engine, question: str, parsed: Comparison, answer: bool, options: dict[str, Any]) -> Working:
    steps, values = [], []
    for side, call in [("Left", parsed.left), ("Right", parsed.right)]:
        if isinstance(call, Call):
            working = _explain_call(engine, call, options)
            steps += [Step(f"{side} side: {s.title}", s.text, s.formulas, s.tables, s.figure) for s in working.steps]
        values.append(working.result if isinstance(call, Call) else call)
    sides = [Formula("Left side = ", values[0]), Formula("Right side = ", values[1])]
    return Working(question, [*steps, Step("Compare", answer_step(question, answer).text, sides)], answer)


def _explain_call(engine: Engine, call: Call, options: dict[str, Any]) -> Working:
    """The distribution of the call's variables; for an event, the result is its one entry."""
    model = engine.model
    if call.function in ("parameters", "joint_parameters"):
        return _count_parameters(model, ask_parsed(engine, call), joint=call.function == "joint_parameters")
    event = read_event(model, call.event) if call.event else {}
    if len(event) > 1 and not call.given and model.ancestors(event) == set(event) and not options.get("order"):
        return chain_rule(engine, event, options.get("exact", False))
    working = explain(engine, tuple(event) or model.targets(call.targets), read_evidence(model, call.given), **options)
    if not event:
        return working
    table = working.result.to_numpy().reshape([model.sizes[variable] for variable in event])
    return Working(working.title, working.steps, table.item(*event.values()))


def _count_parameters(model: Model, total: int, joint: bool) -> Working:
    if joint:
        text = "The joint table has an entry for each combination of states, and the last follows from the others."
        step = Step("Count", text, [Formula(Formula.joining(" × ", model.sizes), " − 1 = ", total)])
        return Working("Parameters of the joint table", [step], total)
    counts = list(map(model.size, model.parents))
    rows = [
        [str(name), n, size - 1, n * (size - 1)] for name, n, size in zip(model.names, counts, model.sizes, strict=True)
    ]
    text = "A table has a row for each combination of parents' states, and a row's last entry follows from the others."
    step = Step("Count", text, tables=[Table(["Variable", "Rows", "Free in a row", "Parameters"], rows)])
    return Working("Parameters of the network", [step], total)
