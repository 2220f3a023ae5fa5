"""The forms of question that a Markov network answers, and its pictures: the undirected graph and the factor graph."""

from dataclasses import replace
from typing import Any

import networkx as nx

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels, Name, format_list
from bayeswork.kinds.evaluator import Method, format_answer
from bayeswork.markov.explain import METHODS, explain_event, explain_posterior
from bayeswork.markov.model import Field, FieldEngine
from bayeswork.network import questions
from bayeswork.network.events import CompiledQuery, Compiler
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.events import explain_compound_event
from bayeswork.network.explain.query import MAX_TABLE_ROWS
from bayeswork.network.graph import read_separation
from bayeswork.network.pictures import Scene, draw_variable
from bayeswork.notation.syntax import Call, ParsedQuestion, Separation
from bayeswork.render.picture import PURPLE, Arrow, Picture, build_picture
from bayeswork.render.steps import Formula, Step, Sub, Table
from bayeswork.render.working import Working

VIEWS = Labels(["beliefs", "graph", "factors"], "something to show of a Markov network")

_DISCRETE = questions.QUESTIONS


class FieldCompiler(Compiler):
    """A translator of calls into queries on a field, whose logic gates become further factors."""

    engine: FieldEngine

    def compile(self, call: Call) -> CompiledQuery:
        if call.forced:
            raise ModelError("A Markov network has no causes and effects, so do(...) needs a Network")
        query = super().compile(call)
        if query.engine is self.engine:
            return query
        return query._replace(engine=FieldEngine(self.engine.field, query.engine.model, self.engine.memory_limit))


def draw_field(field: Field, scene: Scene, view: str) -> Picture:
    """Draw the scene in one of the VIEWS. A factor graph has a square for each factor, joined to its variables."""
    show = "beliefs" if view == "beliefs" else "graph"
    nodes = [draw_variable(scene, variable, show) for variable in range(len(field.model.nodes))]
    links, shown = field.edges, scene.find_neighbourhood(field.edges)
    key = scene.describe_part(shown)
    if view == "factors":
        links = [(variable, square) for square, scope in enumerate(field.scopes, len(nodes)) for variable in scope]
        shown |= {square for square, scope in enumerate(field.scopes, len(nodes)) if shown.issuperset(scope)}
        style = f'shape=square width=0.3 height=0.3 margin=0.02 fontsize=10 fillcolor="{PURPLE.pale}"'
        nodes += [f"{style} label=<φ{number}>" for number in range(1, len(field.scopes) + 1)]
    links = [link for link in links if shown.issuperset(link)]
    # The layout is by ranks. Ranking by distance from one node opens out loops and grids.
    graph = nx.Graph(links)
    depths = nx.multi_source_dijkstra_path_length(graph, set(map(min, nx.connected_components(graph)))) if links else {}
    ends = [sorted(link, key=depths.__getitem__) for link in links]
    arrows = [Arrow(tail, head, "dir=none") for tail, head in ends]
    return build_picture(nodes, arrows, key=key, title=scene.title, shown=shown)


def _explain_posterior(compiler: FieldCompiler, call: Call, **options: Any) -> Working:
    if solution := explain_compound_event(compiler, call, QUESTIONS.methods, **options):
        return solution
    engine, event, evidence = compiler.compile(call)
    assert isinstance(engine, FieldEngine)
    if event:
        solution = explain_event(engine, event, evidence, **options)
    else:
        solution = explain_posterior(engine, compiler.model.read_targets(call.targets), evidence, **options)
    if gates := engine.model.names[len(compiler.model.names) :]:
        text = f"Add a variable that is true exactly when the event in its name holds: {format_list(gates)}."
        solution.steps = (Step("Name the events", text), *solution.steps)
    return solution


def _explain_map(compiler: FieldCompiler, call: Call, **options: Any) -> Working:
    model, best = compiler.model, _DISCRETE.methods["best"].answer(compiler, call)
    if model.size(model.read_targets(call.targets)) > MAX_TABLE_ROWS:
        text = "There are too many combinations to list. Sum out the other variables, then maximise over these in turn."
        return Working(str(call), [Step("Maximise", text)], best)
    solution = _explain_posterior(compiler, call, **options)
    return Working(solution.title, solution.steps, best)


def _get_partition_engine(compiler: FieldCompiler, call: Call) -> FieldEngine:
    if call.function == "Z" and compiler.model.variables.find("Z") is not None:
        raise BayesworkError("Z is a variable here. Write P(Z) for its distribution, or partition for the constant")
    return compiler.engine


def _answer_partition(compiler: FieldCompiler, call: Call) -> float:
    return _get_partition_engine(compiler, call).compute_partition()


def _explain_partition(compiler: FieldCompiler, call: Call, **options: Any) -> Working:
    return explain_posterior(_get_partition_engine(compiler, call), (), Evidence({}, {}), **options)


def _compute_logarithm(compiler: FieldCompiler, call: Call) -> float:
    if call.function != "probability":
        return _get_partition_engine(compiler, call).compute_log_partition()
    assert _DISCRETE.log_probability is not None
    return _DISCRETE.log_probability(compiler, call)


def _explain_separation(compiler: FieldCompiler, term: Separation, **options: Any) -> Working:
    model = compiler.model
    path = compiler.engine.field.find_open_path(*read_separation(model, term.x, term.y, term.given))
    text = f"No path is left between the two sides, so {term} is true."
    if path:
        text = f"The path {' – '.join(map(str, model.get_names(path)))} is left, so {term} is false."
    return Working(str(term), [Step("Remove the observed variables from the graph", text)], not path)


def _answer_separation(compiler: FieldCompiler, term: Separation) -> bool:
    return _explain_separation(compiler, term).result


def _explain_blanket(compiler: FieldCompiler, call: Call, **options: Any) -> Working:
    model, [variable] = compiler.model, compiler.model.read_targets(call.targets)
    scopes = enumerate(compiler.engine.field.scopes, 1)
    others = {number: sorted(set(scope) - {variable}) for number, scope in scopes if variable in scope}
    rows = [[Formula("φ", Sub(str(n))), format_answer(model.get_names(group))] for n, group in others.items()]
    text = f"The blanket is every variable that shares a factor with {model.names[variable]}."
    step = Step("Collect the neighbours", text, tables=[Table(["Factor", "Other variables"], rows)] if rows else [])
    return Working(str(call), [step], model.get_names(sorted(set().union(*others.values()))))


def _answer_blanket(compiler: FieldCompiler, call: Call) -> list[Name]:
    """Read the blanket from the factors, so that a claim's cross-check against pgmpy's graph has two sides."""
    return _explain_blanket(compiler, call).result


def _draw(compiler: FieldCompiler, question: ParsedQuestion) -> Picture:
    return draw_field(compiler.engine.field, Scene(compiler.model, Evidence({}, {})), "factors")


QUESTIONS = replace(
    _DISCRETE,
    noun="A Markov network",
    methods={
        "probability": Method(_DISCRETE.methods["probability"].answer, _explain_posterior),
        "distribution": Method(_DISCRETE.methods["distribution"].answer, _explain_posterior),
        "best": Method(_DISCRETE.methods["best"].answer, _explain_map),
        **questions.make_moment_methods(_explain_posterior),
        "independence": Method(_answer_separation, _explain_separation),
        "blanket": Method(_answer_blanket, _explain_blanket),
        "joint_parameters": _DISCRETE.methods["joint_parameters"],
        "Z": Method(_answer_partition, _explain_partition),
        "partition": Method(_answer_partition, _explain_partition),
    },
    log_probability=_compute_logarithm,  # type: ignore[arg-type]
    solution_methods=METHODS,
    draw=_draw,  # type: ignore[arg-type]
)
