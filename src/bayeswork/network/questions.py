"""The forms of question that a discrete network answers: for each, how it is answered and how it is explained."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, State, format_list
from bayeswork.core.numbers import as_fraction
from bayeswork.inference.elimination import Scope
from bayeswork.kinds.evaluator import Evaluator, Method, Questions, format_answer
from bayeswork.network import graph
from bayeswork.network.cases import list_state_numbers
from bayeswork.network.causal import find_adjustment_set
from bayeswork.network.engine import Engine
from bayeswork.network.events import Compiler, read_intervention
from bayeswork.network.evidence import Evidence, read_assignment, read_evidence
from bayeswork.network.explain.adjustment import explain_adjustment
from bayeswork.network.explain.bayes_ball import explain_independence
from bayeswork.network.explain.decisions import backward_induction_steps, explain_strategy, explain_vpi
from bayeswork.network.explain.elimination import explain_chain_rule
from bayeswork.network.explain.events import explain_compound_event
from bayeswork.network.explain.methods import METHODS, explain
from bayeswork.network.influence_diagrams import ExpectedUtility, InfluenceDiagram, subtract_utilities
from bayeswork.network.model import Model
from bayeswork.network.pictures import Scene, draw_network
from bayeswork.network.sampling import SAMPLERS
from bayeswork.notation.arithmetic import MIN_ACCURATE_PROBABILITY
from bayeswork.notation.syntax import MOMENTS, Call, ParsedQuestion, Relation, Separation
from bayeswork.render.picture import Picture
from bayeswork.render.steps import Formula, Step, Sup, Table
from bayeswork.render.working import Working

# The solution of `best` lists the joint distribution up to this size. More is unreadable, and slow to compute.
_MAX_LISTED_COMBINATIONS = 4096


def make_evaluator(engine: Engine) -> Evaluator[Compiler]:
    """Return an evaluator for a model with no `Network` around it, such as an unrolled one."""
    return Evaluator(QUESTIONS, Compiler(engine))


# Probabilities


def _answer_probability(compiler: Compiler, call: Call) -> float:
    engine, event, evidence = compiler.compile(call)
    return engine.probability(event, evidence)


def _compute_log_probability(compiler: Compiler, call: Call) -> float:
    engine, event, evidence = compiler.compile(call)
    probability = engine.probability(event, evidence)
    if probability > MIN_ACCURATE_PROBABILITY:
        return math.log(probability)
    if evidence.contradicts(event):
        return -math.inf
    joint, marginal = engine.run_unchecked("likelihood", evidence.with_event(event)), engine.run("likelihood", evidence)
    return float(joint.log_total - marginal.log_total)


def _explain_probability(compiler: Compiler, call: Call, **options: Any) -> Working:
    if solution := explain_compound_event(compiler, call, QUESTIONS.methods, **options):
        return solution
    engine, event, _ = compiler.compile(call)
    is_one_product = call.is_plain and not call.conditions and compiler.model.ancestors(event) == set(event)
    if len(event) > 1 and is_one_product and not options.get("order") and _get_method(options) not in SAMPLERS.labels:
        return explain_chain_rule(engine, event, options.get("exact", False))
    solution = _explain_distribution(compiler, call, **options)
    joint = solution.result.to_numpy().reshape([engine.model.sizes[variable] for variable in event])
    return Working(solution.title, solution.steps, joint.item(*event.values()))


def _answer_distribution(compiler: Compiler, call: Call) -> pd.Series:
    engine, _, evidence = compiler.compile(call)
    targets = compiler.model.read_targets(call.targets)
    return compiler.model.to_series(targets, engine.posterior(targets, evidence))


def _explain_distribution(compiler: Compiler, call: Call, **options: Any) -> Working:
    """Explain the distribution of the call's variables, or of the variables and logic gates in its event."""
    model, (engine, event, evidence) = compiler.model, compiler.compile(call)
    targets, gates = tuple(event) or model.read_targets(call.targets), engine.model.names[len(model.names) :]
    if call.forced and not gates and _get_method(options) == "elimination" and not options.get("order"):
        forced, exact = read_intervention(model, call), options.get("exact", False)
        if adjustment := explain_adjustment(compiler.engine, targets, forced, evidence, exact):
            return adjustment
    solution, preparation = explain(engine, targets, evidence, **options), []
    if call.forced:
        text = f"Force {format_list(call.forced)}: cut the edges into it, and make that state certain."
        preparation.append(Step("Intervene", text + " What follows is worked on the changed network."))
    if gates:
        text = f"Add a variable that is true exactly when the event in its name holds: {format_list(gates)}."
        preparation.append(Step("Name the events", text))
    return Working(solution.title, [*preparation, *solution.steps], solution.result) if preparation else solution


def _get_method(options: dict[str, Any]) -> str:
    return METHODS.match(options.get("method", "elimination"))


def _answer_map(compiler: Compiler, call: Call) -> State | tuple[State, ...]:
    model, (engine, _, evidence) = compiler.model, compiler.compile(call)
    codes = engine.most_likely(model.read_targets(call.targets), evidence)
    states = tuple(model.nodes[variable].states[code] for variable, code in codes.items())
    return states[0] if len(states) == 1 else states


def _explain_map(compiler: Compiler, call: Call, **options: Any) -> Working:
    model, best = compiler.model, _answer_map(compiler, call)
    if model.size(model.read_targets(call.targets)) > _MAX_LISTED_COMBINATIONS:
        text = "There are too many combinations to list. Sum out the other variables, then keep the largest entry"
        return Working(str(call), [Step("Maximise", f"{text} for each of these in turn.")], best)
    solution = _explain_distribution(compiler, call, **options)
    return Working(solution.title, solution.steps, best)


def _find_weight_entries(model: Model, call: Call) -> dict[int, tuple[int, ...]]:
    """For each observed variable, find the entry of its CPT that likelihood weighting multiplies into the weight."""
    sample, evidence = read_assignment(model, call.event), read_evidence(model, call.given)
    if evidence.contradicts(sample):
        raise BayesworkError("In likelihood weighting a sample must agree with the evidence, and this one does not")
    codes = sample | evidence.hard
    if missing := {parent for variable in evidence.hard for parent in model.parents[variable]} - codes.keys():
        raise BayesworkError(f"The sample needs a state of {model.format_names(missing)}")
    return {variable: tuple(codes[member] for member in model.families[variable]) for variable in evidence.hard}


def _answer_weight(compiler: Compiler, call: Call) -> float:
    entries = _find_weight_entries(compiler.model, call)
    return float(math.prod(compiler.model.cpts[variable][index] for variable, index in entries.items()))


def _explain_weight(compiler: Compiler, call: Call, exact: bool = False, **options: Any) -> Working:
    model, rows = compiler.model, []
    for variable, index in _find_weight_entries(model, call).items():
        nodes = [model.nodes[member] for member in model.families[variable]]
        *parents, child = (f"{node.name}={node.states[code]}" for node, code in zip(nodes, index, strict=True))
        entry = model.expand_exact_cpt(variable)[index] if exact else float(model.cpts[variable][index])
        rows.append([child, ", ".join(parents), entry])
    entries = [entry for *_, entry in rows]
    weight = math.prod(entries) if exact else _answer_weight(compiler, call)
    text = "A sample's weight is the product of each finding's probability, given its parents in the sample."
    formula = Formula("w = ", Formula.joining(" × ", entries or [1]), " = ", weight)
    step = Step("Weigh", text, [formula], [Table(["Finding", "Parents", "Probability"], rows)])
    return Working(str(call), [step], weight)


# Moments


def make_moment_methods(explain_distribution: Callable[..., Working]) -> dict[str, Method]:
    """Return the methods of `mean`, `variance` and `sd`, whose solutions go on from that of the distribution."""
    return dict.fromkeys(MOMENTS, Method(_answer_moment, partial(_explain_moment, explain_distribution)))


def _read_numbers(model: Model, call: Call) -> np.ndarray:
    variable = model.variables.position(call.targets[0])
    model.check_states([variable])
    return list_state_numbers(model.nodes[variable]).astype(float)


def _compute_moments(numbers: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    """Return each of the MOMENTS. Measuring from the likeliest number keeps the digits of a small spread."""
    centre = numbers[probabilities.argmax()]
    shift = probabilities @ (numbers - centre)
    variance = probabilities @ (numbers - centre - shift) ** 2
    return {"mean": centre + shift, "variance": variance, "sd": math.sqrt(variance)}


def _answer_moment(compiler: Compiler, call: Call) -> float:
    numbers = _read_numbers(compiler.model, call)
    return float(_compute_moments(numbers, _answer_distribution(compiler, call).to_numpy())[call.function])


def _explain_moment(
    explain_distribution: Callable[..., Working], compiler: Compiler, call: Call, **options: Any
) -> Working:
    numbers, name = _read_numbers(compiler.model, call), call.targets[0]
    solution = explain_distribution(compiler, replace(call, function="distribution"), **options)
    probabilities, convert = solution.result.to_numpy(), as_fraction if options.get("exact") else float
    moments = _compute_moments(np.array(list(map(convert, numbers))), probabilities)
    mean, variance, sd = convert(moments["mean"]), convert(moments["variance"]), moments["sd"]
    labels = {moment: str(replace(call, function=moment)) for moment in MOMENTS}
    values = [f"{number:.15g}".replace("-", "−") for number in numbers]
    terms = [(value, p) for value, p in zip(values, probabilities.tolist(), strict=True) if p]

    def add_up(moment: str, products: list[Formula], total: Any) -> list[Formula]:
        return [Formula(labels[moment], " = ", Formula.joining(" + ", products), " = ", total)]

    is_binned = compiler.model.nodes[compiler.model.variables.position(name)].cuts is not None
    text = f"Weight {'the typical number of each bin' if is_binned else 'each value'} of {name} by its probability."
    products = [Formula(f"({value})" if value.startswith("−") else value, " × ", p) for value, p in terms]
    steps = [Step("Mean", text, add_up("mean", products, mean))]
    if call.function != "mean":
        subtrahend = Formula(" + ", -mean) if mean < 0 else Formula(" − ", mean)
        products = [Formula(f"({value}", subtrahend, ")", Sup("2"), " × ", p) for value, p in terms]
        text = "Weight each squared distance from the mean in the same way."
        steps.append(Step("Variance", text, add_up("variance", products, variance)))
    if call.function == "sd":
        steps.append(Step("Standard deviation", formulas=[Formula(labels["sd"], " = sqrt(", variance, ") = ", sd)]))
    return Working(str(call), [*solution.steps, *steps], {"mean": mean, "variance": variance, "sd": sd}[call.function])


# The graph


def _answer_independence(compiler: Compiler, term: Separation) -> bool:
    return graph.is_d_separated(compiler.model, *graph.read_separation(compiler.model, term.x, term.y, term.given))


def explain_separation(compiler: Compiler, term: Separation, **options: Any) -> Working:
    return explain_independence(compiler.model, *graph.read_separation(compiler.model, term.x, term.y, term.given))


def _answer_blanket(compiler: Compiler, call: Call) -> list[Name]:
    model = compiler.model
    return model.get_names(graph.find_markov_blanket(model, *model.read_targets(call.targets)))


def explain_blanket(compiler: Compiler, call: Call, **options: Any) -> Working:
    model = compiler.model
    [variable] = model.read_targets(call.targets)
    children = model.children[variable]
    coparents = sorted({parent for child in children for parent in model.parents[child]} - {variable})
    groups = {"Parents": model.parents[variable], "Children": children, "Children's other parents": coparents}
    rows = [[title, format_answer(model.get_names(group))] for title, group in groups.items()]
    step = Step("Collect the neighbours", tables=[Table(["Group", "Variables"], rows)])
    return Working(str(call), [step], model.get_names(sorted(set().union(*groups.values()))))


def read_sources_and_observed(model: Model, call: Call) -> tuple[Scope, Scope]:
    """Return the variables before and after the bar of `reachable(...)`."""
    sources, observed = model.read_targets(call.targets), model.positions(call.observed)
    if shared := set(sources) & set(observed):
        raise BayesworkError(f"{model.format_names(shared)} cannot be on both sides of the bar")
    return sources, observed


def _answer_reachable(compiler: Compiler, call: Call) -> list[Name]:
    model = compiler.model
    sources, observed = read_sources_and_observed(model, call)
    return model.get_names(sorted(set(graph.find_d_connected(model, sources, observed)) - set(sources)))


def _answer_backdoor(compiler: Compiler, call: Call) -> list[Name]:
    model = compiler.model
    return model.get_names(find_adjustment_set(model, *map(model.variables.position, call.targets)))


def _answer_parameters(compiler: Compiler, call: Call) -> int:
    return graph.count_parameters(compiler.model)


def _explain_parameters(compiler: Compiler, call: Call, **options: Any) -> Working:
    model, total = compiler.model, _answer_parameters(compiler, call)
    rows: list[list[str | int]] = []
    for variable in model.list_distinct_cpts():
        name, n_rows, n_free = model.names[variable], model.size(model.parents[variable]), model.sizes[variable] - 1
        rows.append([str(model.plate_of.get(name, name)), n_rows, n_free, n_rows * n_free])
    text = "A table has a row for each combination of parents' states. A row's last entry follows from the others."
    step = Step("Count", text, tables=[Table(["Variable", "Rows", "Free in a row", "Parameters"], rows)])
    return Working("Parameters of the network", [step], total)


def _answer_joint_parameters(compiler: Compiler, call: Call) -> int:
    compiler.model.check_states(range(len(compiler.model.nodes)))
    return math.prod(compiler.model.sizes) - 1


def _explain_joint_parameters(compiler: Compiler, call: Call, **options: Any) -> Working:
    total = _answer_joint_parameters(compiler, call)
    text = "The joint table has an entry for each combination of states, and the last follows from the others."
    step = Step("Count", text, [Formula(Formula.joining(" × ", compiler.model.sizes), " − 1 = ", total)])
    return Working("Parameters of the joint table", [step], total)


# Decisions


def condition_on_choice(call: Call, is_decision: Callable[[str], bool]) -> Call:
    """Move the events of `meu` or `utility` behind the bar. To choose a state of a chance variable is to intervene."""
    observed, forced = list(call.events), []
    if call.function == "utility":
        observed = [Relation(name, "=", state) for name, state in call.event.items() if is_decision(name)]
        forced = [Relation(name, "=", state) for name, state in call.event.items() if not is_decision(name)]
    return replace(call, events=(), conditions=(*observed, *call.conditions), forced=(*forced, *call.forced))


def _compile_diagram(compiler: Compiler, call: Call, exact: bool = False) -> InfluenceDiagram:
    """Return the influence diagram under the call's evidence, and with the options that `utility` chooses."""
    model = compiler.model

    def is_decision(name: str) -> bool:
        return model.variables.position(name) in model.decisions

    engine, _, evidence = compiler.compile(replace(condition_on_choice(call, is_decision), targets=()))
    diagram = InfluenceDiagram(engine, evidence, exact)
    if call.function == "utility":
        for name in filter(is_decision, call.event):
            diagram.check_earlier_decided(model.variables.position(name))
    return diagram


def _split_by_option(model: Model, call: Call) -> dict[State, Call]:
    """Turn `decide(X)` into `utility(X=x)` for each state."""
    states = model.nodes[model.variables.position(call.targets[0])].states
    return {state: call.with_states("utility", [state]) for state in states}


def _answer_utility(compiler: Compiler, call: Call) -> float:
    return float(_compile_diagram(compiler, call).solve().utility)


def _explain_utility(compiler: Compiler, call: Call, exact: bool = False, **options: Any) -> Working:
    return explain_strategy(_compile_diagram(compiler, call, exact))


def _answer_decide(compiler: Compiler, call: Call) -> State:
    model = compiler.model
    variable = model.variables.position(call.targets[0])
    if variable in model.decisions:
        utilities = _compile_diagram(compiler, call).evaluate_options(variable).total.expected
    else:
        options = _split_by_option(model, call).values()
        totals = [_compile_diagram(compiler, option).solve().total.expected for option in options]
        utility, magnitude = np.array([[total.utility, total.magnitude] for total in totals]).T
        utilities = ExpectedUtility((variable,), utility, magnitude, np.full(len(totals), True))
    return model.nodes[variable].states[utilities.choose_options()]


def _explain_decide(compiler: Compiler, call: Call, exact: bool = False, **options: Any) -> Working:
    model, best, [name] = compiler.model, _answer_decide(compiler, call), call.targets
    if (variable := model.variables.position(name)) in model.decisions:
        diagram = _compile_diagram(compiler, call, exact)
        return Working(str(call), backward_induction_steps(diagram, diagram.evaluate_options(variable)), best)
    steps = [
        Step(f"{name}={state}", steps=_explain_utility(compiler, option, exact).steps)
        for state, option in _split_by_option(model, call).items()
    ]
    return Working(str(call), steps, best)


def _answer_vpi(compiler: Compiler, call: Call) -> float:
    *observed, decision = map(compiler.model.variables.position, call.targets)
    diagram = _compile_diagram(compiler, call)
    return float(subtract_utilities(diagram.solve_observing(decision, tuple(observed)), diagram.solve()))


def _explain_vpi(compiler: Compiler, call: Call, exact: bool = False, **options: Any) -> Working:
    *observed, decision = map(compiler.model.variables.position, call.targets)
    diagram = _compile_diagram(compiler, call, exact)
    return explain_vpi(str(call), diagram, decision, tuple(observed))


# The forms of question


def _find_states(compiler: Compiler, name: str) -> Labels | None:
    variable = compiler.model.variables.find(name)
    return None if variable is None else compiler.model.states[variable]


def _list_candidates(compiler: Compiler, call: Call) -> tuple[Name, ...] | None:
    return compiler.model.names if call.function in ("backdoor", "blanket", "reachable") else None


def _draw(compiler: Compiler, question: ParsedQuestion) -> Picture:
    if isinstance(question, Call) and question.function in ("probability", "distribution", "odds", "best", *MOMENTS):
        engine, _, evidence = compiler.compile(question)
        model = engine.model if question.forced else compiler.model  # without the logic gates
        hard = {variable: code for variable, code in evidence.hard.items() if variable < len(model.nodes)}
        return draw_network(Scene(model, Evidence(hard, evidence.soft)))
    return draw_network(Scene(compiler.model, Evidence({}, {})))


QUESTIONS = Questions(
    "A network alone",
    {
        "probability": Method(_answer_probability, _explain_probability),
        "distribution": Method(_answer_distribution, _explain_distribution),
        "best": Method(_answer_map, _explain_map),
        **make_moment_methods(_explain_distribution),
        "weight": Method(_answer_weight, _explain_weight),
        "independence": Method(_answer_independence, explain_separation),
        "blanket": Method(_answer_blanket, explain_blanket),
        "reachable": Method(_answer_reachable),
        "backdoor": Method(_answer_backdoor),
        "parameters": Method(_answer_parameters, _explain_parameters),
        "joint_parameters": Method(_answer_joint_parameters, _explain_joint_parameters),
        "meu": Method(_answer_utility, _explain_utility),
        "utility": Method(_answer_utility, _explain_utility),
        "decide": Method(_answer_decide, _explain_decide),
        "vpi": Method(_answer_vpi, _explain_vpi),
    },
    _find_states,
    log_probability=_compute_log_probability,
    list_candidates=_list_candidates,
    solution_methods=METHODS,
    draw=_draw,
)
