"""The forms of question that a dynamic network answers. Most go to the network unrolled as far as they reach."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.gaussian.network import GaussianNetwork, MixedNetwork
from bayeswork.kinds.base import get_evaluator
from bayeswork.kinds.evaluator import NO_STATES, Evaluator, Method, Questions, Term, state_answer
from bayeswork.network.evidence import read_event, read_evidence
from bayeswork.network.explain.elimination import explain_chain_rule
from bayeswork.network.network import Network
from bayeswork.notation.syntax import Call, Separation, list_variables
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working
from bayeswork.temporal.explain import SERIES_METHODS, explain_series
from bayeswork.temporal.series import EncodedSeries, SeriesOptions
from bayeswork.temporal.slices import Slices, TimedVariable
from bayeswork.temporal.stationary import MarkovChain, solve_stationary, to_markov_chain

_NUMERIC_FORMS = ("density", "mean", "sd", "variance")
UNROLLED_FORMS = ("probability", "distribution", "best", "weight", "independence", "blanket", *_NUMERIC_FORMS)

_UNROLLED_CACHE_SIZE = 8  # lengths: each saves building and planning again, and holds a whole network in memory
_MAX_SHOWN_STATES = 12  # a larger transition matrix does not fit a page


class Unroller:
    """A dynamic network's slices, with the networks that they were recently unrolled to."""

    def __init__(self, slices: Slices, memory_limit: float):
        self.slices, self.memory_limit = slices, memory_limit
        self._unroll = lru_cache(_UNROLLED_CACHE_SIZE)(partial(_unroll, slices, memory_limit))

    def __reduce__(self) -> tuple[Any, ...]:
        return Unroller, (self.slices, self.memory_limit)

    def unroll_for(self, term: Term) -> Evaluator[Any]:
        return self._unroll(count_steps_needed(self.slices, term))


def _unroll(slices: Slices, memory_limit: float, steps: int) -> Evaluator[Any]:
    return get_evaluator(unroll(slices, memory_limit, steps))


def unroll(slices: Slices, memory_limit: float, steps: int) -> Network | MixedNetwork:
    """Return the ordinary network, of the kind that its nodes need, over the first slices."""
    if not slices.numeric:
        return Network(slices.unroll(steps), memory_limit=memory_limit, slice_size=slices.n)
    return (GaussianNetwork if slices.is_linear_gaussian else MixedNetwork)(slices.unroll(steps))


def count_steps_needed(slices: Slices, term: Term) -> int:
    """Count the time slices that a question needs. A Markov blanket reaches one beyond its variable."""
    if isinstance(term, Separation):
        return count_steps_named(slices, [*term.x, *term.y, *term.given])
    names = [*term.targets, *list_variables(*term.events, *term.conditions, *term.forced), *(s.name for s in term.soft)]
    steps = count_steps_named(slices, names)
    return steps + 1 if term.function == "blanket" else steps


def count_steps_named(slices: Slices, names: Iterable[Name]) -> int:
    """Count the time slices up to the last that is named, as in "Rain[2]"."""
    return 1 + max((slices.parse_timed_name(name).step for name in names), default=0)


def _answer_unrolled(unroller: Unroller, term: Term) -> Any:
    return unroller.unroll_for(term).answer(term)


def _explain_unrolled(unroller: Unroller, term: Term, **options: Any) -> Working:
    return unroller.unroll_for(term).explain_term(term, **options)


def _check_discrete(slices: Slices) -> None:
    if slices.numeric:
        raise BayesworkError("With Gaussian nodes, give the observations as a series to `most_likely` or `explain`")


def _find_viterbi_path(unroller: Unroller, call: Call) -> dict[int, int]:
    """Return the event, the evidence and the most probable states of their ancestors, or {} if they are impossible."""
    _check_discrete(unroller.slices)
    engine = unroller.unroll_for(call).context.engine
    event, evidence = read_event(engine.model, call.event), read_evidence(engine.model, call.given)
    known = evidence.with_event(event)
    engine.run("likelihood", evidence)  # refuses impossible evidence
    if evidence.contradicts(event) or not engine.run_unchecked("likelihood", known).is_possible:
        return {}
    return engine.most_likely(tuple(sorted(engine.model.ancestors(known.hard))), known)


def _answer_viterbi(unroller: Unroller, call: Call) -> float:
    path, model = _find_viterbi_path(unroller, call), unroller.unroll_for(call).context.model
    entries = [model.cpts[v][tuple(path[member] for member in model.families[v])] for v in path]
    return float(math.prod(entries)) if path else 0.0


def _explain_viterbi(unroller: Unroller, call: Call, exact: bool = False, **options: Any) -> Working:
    path = _find_viterbi_path(unroller, call)
    if not path:
        step = Step("Find the best path", "No path leads to this state with these findings.")
        return Working(str(call), [step], Fraction(0) if exact else 0.0)
    engine = unroller.unroll_for(call).context.engine
    nodes = engine.model.nodes
    rows = [[str(nodes[variable].name), str(nodes[variable].states[code])] for variable, code in path.items()]
    text = "Of all the ways to reach this state with these findings, this one is the most probable."
    product = explain_chain_rule(engine, path, exact)
    step = Step("Find the best path", text, tables=[Table(["Variable", "State"], rows)])
    return Working(str(call), [step, *product.steps], product.result)


def _solve_stationary(unroller: Unroller, call: Call, exact: bool = False) -> tuple[MarkovChain, np.ndarray, Any]:
    """Return the chain behind a call of `stationary`, its stationary distribution, and the call's answer."""
    model = unroller.slices.initial
    event = read_event(model, call.event) if call.events else {}
    targets = tuple(event) or model.read_targets(call.targets)
    chain = to_markov_chain(unroller.slices, targets, unroller.memory_limit, exact)
    pi = solve_stationary(unroller.slices, chain, targets)
    joint = (pi @ chain.emission).reshape([model.sizes[variable] for variable in targets])
    return chain, pi, joint.item(*event.values()) if event else model.to_series(targets, joint)


def _answer_stationary(unroller: Unroller, call: Call) -> float | pd.Series:
    return _solve_stationary(unroller, call)[-1]


def _explain_stationary(unroller: Unroller, call: Call, exact: bool = False, **options: Any) -> Working:
    chain, pi, answer = _solve_stationary(unroller, call, exact)
    steps = _explain_balance_equations(unroller.slices, chain, pi) if 1 < len(pi) <= _MAX_SHOWN_STATES else []
    if isinstance(answer, pd.Series):
        steps.append(state_answer(str(call), answer))
    return Working(str(call), steps, answer)


def _explain_balance_equations(slices: Slices, chain: MarkovChain, pi: np.ndarray) -> list[Step]:
    """Write π = πT a state at a time, and its solution."""
    names = [slices.format_state(chain.variables, state) for state in range(len(pi))]
    transition, equations = chain.transition, []
    for name, column in zip(names, transition.T.tolist(), strict=True):
        terms = [Formula(entry, f" × π({origin})") for origin, entry in zip(names, column, strict=True) if entry]
        equations.append(Formula(f"π({name}) = ", Formula.joining(" + ", terms or ["0"])))
    rows = [[name, *row] for name, row in zip(names, transition.tolist(), strict=True)]
    matrix = Table(["From", *(f"To {name}" for name in names)], rows)
    solution = Table(["State", "π"], zip(names, pi.tolist(), strict=True))
    return [
        Step("Balance", "In the long run, one more step leaves each state's share π as it is.", equations, [matrix]),
        Step("Solve", "The shares also add up to 1.", tables=[solution]),
    ]


def _answer_parameters(unroller: Unroller, call: Call) -> int:
    return unroller.slices.count_parameters()


def _explain_parameters(unroller: Unroller, call: Call, **options: Any) -> Working:
    return Working(str(call), [], _answer_parameters(unroller, call))


def _allow_hmm_methods(explain: Callable[..., Working]) -> Callable[..., Working]:
    """Wrap `explain`, so that the methods "forward", "forward-backward" and "viterbi" take its place when named."""

    def explain_by_method(unroller: Unroller, term: Term, **options: Any) -> Working:
        if SERIES_METHODS.find(options.get("method")) is None:
            return explain(unroller, term, **options)
        return _explain_by_hmm_method(unroller, term, **options)

    return explain_by_method


def _explain_by_hmm_method(
    unroller: Unroller, term: Term, method: str, exact: bool = False, brief: bool = False, **options: Any
) -> Working:
    """Treat the term's evidence as a sequence, and show the method's textbook table for it."""
    slices, method = unroller.slices, SERIES_METHODS.match(method)
    _check_discrete(slices)
    forms = ("best", "viterbi") if method == "viterbi" else ("probability", "distribution")
    if not isinstance(term, Call) or term.function not in forms or options:
        raise BayesworkError(
            "forward and forward-backward work out P(...), and viterbi works out best(...) and viterbi(...). "
            "They take no order, samples or seed"
        )
    unrolled = unroller.unroll_for(term).context
    event = unrolled.compile(term).event
    queried = [slices.parse_timed_name(name) for name in term.targets or term.event]
    series = pd.DataFrame(None, range(count_steps_needed(slices, term)), slices.variables.labels, dtype=object)
    for name, state in term.given.items():
        variable, step = slices.parse_timed_name(name)
        series.iloc[step, variable] = state
    series.index += slices.first
    if obstacle := _find_obstacle(method, term.function, queried, series):
        raise BayesworkError(f"{obstacle}; the method elimination works out any question")
    targets, step = tuple(dict.fromkeys(timed.variable for timed in queried)), queried[0].step
    sequence = EncodedSeries(slices, series, SeriesOptions())
    solution = explain_series(slices, sequence, targets, method, exact, brief, unroller.memory_limit)
    if method == "viterbi":
        explain = _explain_viterbi if term.function == "viterbi" else _explain_unrolled
        return Working(solution.title, solution.steps, explain(unroller, term, exact=exact).result)
    variables = unrolled.model.positions(term.targets or term.event)
    joint = solution.result.to_numpy()[step].reshape([unrolled.model.sizes[v] for v in variables])
    answer = unrolled.model.to_series(variables, joint) if term.targets else joint.item(*event.values())
    return Working(solution.title, solution.steps, answer)


def _find_obstacle(method: str, form: str, queried: list[TimedVariable], series: pd.DataFrame) -> str | None:
    """Say why the method's table would not hold the answer, or return None if it would."""
    steps, last = {timed.step for timed in queried}, len(series) - 1
    hidden = {TimedVariable(variable, step) for step, variable in np.argwhere(series.isna()).tolist()}
    if form == "best":
        return None if hidden <= set(queried) else "viterbi finds the joint MAP state of all unobserved variables"
    if len(steps) > 1:
        return f"{method} deals with one step's variables at a time"
    if method != "forward-backward" and steps != {last}:
        return f"{method} does not use evidence from later steps"
    if method == "viterbi" and not {timed.variable for timed in hidden} <= {timed.variable for timed in queried}:
        return "viterbi's table needs evidence on every other variable at every step"
    return None


def _find_states(unroller: Unroller, name: str) -> Labels | None:
    variable = unroller.slices.find_variable(name)
    if variable is None:
        return None
    return NO_STATES if variable in unroller.slices.numeric else unroller.slices.initial.states[variable]


def _log_probability(unroller: Unroller, call: Call) -> float:
    return unroller.unroll_for(call).log_probability(call)


def _list_candidates(unroller: Unroller, call: Call) -> tuple[State, ...]:
    return unroller.unroll_for(call).list_candidates(call)


def _count_extra_digits(unroller: Unroller, term: Term) -> int:
    is_moment = isinstance(term, Call) and term.function in ("mean", "distribution")
    return unroller.unroll_for(term).count_extra_digits(term) if is_moment else 0


QUESTIONS = Questions(
    "A temporal network",
    {
        **dict.fromkeys(UNROLLED_FORMS, Method(_answer_unrolled, _allow_hmm_methods(_explain_unrolled))),
        "viterbi": Method(_answer_viterbi, _allow_hmm_methods(_explain_viterbi)),
        "stationary": Method(_answer_stationary, _allow_hmm_methods(_explain_stationary)),
        "parameters": Method(_answer_parameters, _allow_hmm_methods(_explain_parameters)),
    },
    _find_states,
    log_probability=_log_probability,
    list_candidates=_list_candidates,
    count_extra_digits=_count_extra_digits,
)
