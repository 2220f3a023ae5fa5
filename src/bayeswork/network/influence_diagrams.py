"""Expected utility, from one plan over plain factors.

The best policy for each decision, found from the last decision back to the first.

What each variable is worth seeing before a decision.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, ModelError, TooLargeError
from bayeswork.core.labels import listed
from bayeswork.core.numbers import as_fraction
from bayeswork.inference.elimination import Factor, Plan, Scope, check_memory
from bayeswork.inference.execution import Run, load_leaves
from bayeswork.inference.semirings import FLOATS, FRACTIONS
from bayeswork.network.engine import Engine, factors_of, requisite
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model, reached

# A difference below this share of the gains and losses at stake is rounding error.
ROUNDING = 1e-14
_MOST_EXACT_WORK = 1_000_000

as_fractions = np.vectorize(as_fraction, otypes=[object])


class Payoff(NamedTuple):
    """A utility, of either sign, for each combination of the scope's states."""

    name: str
    scope: Scope
    values: np.ndarray


class Prospect(NamedTuple):
    """What some payoffs are expected to bring. Each array has an axis for each variable of the scope."""

    scope: Scope
    utility: np.ndarray
    stake: np.ndarray  # the expected gains plus the expected losses
    possible: np.ndarray

    def choices(self) -> np.ndarray:
        """The best position along the last axis: the first, among those that only rounding error tells apart."""
        shortfall = self.utility.max(axis=-1, keepdims=True) - self.utility
        return (shortfall <= ROUNDING * self.stake.max(axis=-1, keepdims=True)).argmax(axis=-1)


def net_of(utility: np.ndarray, stake: np.ndarray) -> np.ndarray:
    """The utility, with a fair bet worth 0 and not the rounding error of its terms."""
    return np.where(abs(utility) < ROUNDING * stake, 0 * stake, utility)


class Outlook(NamedTuple):
    """A network under some evidence. If `exact`, its answers are in Fractions."""

    engine: Engine
    evidence: Evidence
    exact: bool = False

    def prospect(self, payoffs: Sequence[Payoff], known: Scope = ()) -> Prospect:
        """The payoffs' expected total for each combination of those known variables that bear on it.

        Factors multiply and are never negative, whereas payoffs add up and may be. So each payoff is split into
        its gains and its losses, and one more variable selects which of these parts counts. Its first state
        selects none, which gives the probability to divide by.
        """
        paying = [variable for payoff in payoffs for variable in payoff.scope]
        if not paying:
            amounts = np.array([payoff.values.item() for payoff in payoffs])
            stake = np.asarray(abs(amounts).sum())
            return Prospect((), net_of(amounts.sum(), stake), stake, np.asarray(True))
        tables, scope = self._bearing_on(paying, known)
        selector = len(self.engine.model.sizes)
        parts, units = as_factors(payoffs, selector, self.engine.memory_limit)
        joint = self._joint(tables, (*scope, selector), parts, [len(units)])
        possible = np.asarray(joint[..., 0] > 0)
        shares = joint / np.where(possible[..., None], joint[..., :1], 1)
        stake = np.asarray(shares @ abs(units))
        return Prospect(scope, net_of(shares @ units, stake), stake, possible)

    def chances(self, targets: Scope, known: Scope) -> Factor:
        """The targets' distribution for each combination of those known variables that bear on it."""
        tables, scope = self._bearing_on(targets, known)
        joint = self._joint(tables, scope + targets)
        totals = joint.sum(axis=tuple(range(len(scope), joint.ndim)), keepdims=True)
        return Factor(scope + targets, joint / np.where(totals > 0, totals, 1))

    def _bearing_on(self, variables: Iterable[int], known: Scope) -> tuple[set[int], Scope]:
        """The tables, and the known variables, that bear on these variables."""
        model, (hard, soft) = self.engine.model, self.evidence
        relevant, settled = set(variables), {*known, *hard}
        tables = requisite(model, relevant - settled, settled, soft.keys())
        relevant.update(*[model.families[variable] for variable in tables])
        return tables, tuple([variable for variable in known if variable in relevant and variable not in hard])

    def _joint(
        self, tables: set[int], keep: Scope, more: Sequence[Factor] = (), more_sizes: Sequence[int] = ()
    ) -> np.ndarray:
        """The normalised product of the tables and more factors, summed down to `keep`."""
        model, (hard, soft), limit = self.engine.model, self.evidence, self.engine.memory_limit
        factors, sizes = [*factors_of(model, tables), *more], (*model.sizes, *more_sizes)
        # The order in which the nodes were typed is often good enough, and spares a search.
        plan = Plan(factors, sizes, keep, hard.keys(), soft.keys() & tables, ranks=range(len(sizes)))
        check_memory(plan.memory, limit)
        if not self.exact:
            weights = {variable: soft[variable] / soft[variable].max() for variable in plan.weighted}
            return Run.safely(plan, load_leaves(plan, hard, weights), limit).posterior()
        if sum(plan.products) > _MOST_EXACT_WORK:
            raise TooLargeError("This solution is too large to work in fractions. Ask for it without `exact`.")
        fractions = [*map(model.exact_table, sorted(tables)), *(as_fractions(factor.table) for factor in more)]
        weights = {variable: as_fractions(soft[variable]) for variable in plan.weighted}
        return Run(plan, load_leaves(plan, hard, weights, tables=fractions), FRACTIONS).posterior()


def as_factors(payoffs: Sequence[Payoff], selector: int, memory_limit: float) -> tuple[list[Factor], np.ndarray]:
    """A factor for each payoff, and the gain or loss that an entry of 1 stands for in each state of the selector."""
    extremes = [_extremes(payoff.values) for payoff in payoffs]
    units = [0, *[unit for own in extremes for unit in own]]
    check_memory(8 * len(units) * sum([payoff.values.size for payoff in payoffs]), memory_limit)
    factors, state = [], 0
    for payoff, own in zip(payoffs, extremes, strict=True):
        table = np.ones((*payoff.values.shape, len(units)), payoff.values.dtype)
        for unit in own:
            state += 1
            table[..., state] = np.maximum(payoff.values / unit, 0)
        factors.append(Factor((*payoff.scope, selector), table))
    return factors, np.array(units)


def _extremes(values: np.ndarray) -> list[float]:
    """The largest gain and the largest loss, if there are any."""
    return [extreme for extreme in (values.max(initial=0), values.min(initial=0)) if extreme]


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


# Table entries that NumPy gets through while one step of a solution is planned and started.
_ENTRIES_PER_STEP = 3000
_BATCH_BYTES = 200_000_000
_LEAST_LOG_LIKELIHOOD = -300  # below this, floats may underflow


def values_of_information(rollback: Rollback, decision: int) -> dict[int, float]:
    """The gain from seeing each variable that could be seen before the decision."""
    variables, blind = rollback.observable(decision), rollback.solve()
    known = rollback.known_with(rollback.open[-1])
    history = tuple(variable for variable in known if variable not in rollback.evidence.hard)
    shares = _shares(rollback, history, [variable for variable in variables if variable not in history])
    gains = {}
    for variable in variables:
        if variable in shares:
            seeing = _best_total(rollback, shares[variable], history, decision)
            unseen = _best_total(rollback, shares[variable].sum(axis=0, keepdims=True), history, decision)
            gains[variable] = net_of(seeing - unseen, 2 * blind.total.prospect.stake).item()
        else:
            gains[variable] = gain(rollback.seeing(decision, (variable,)), blind)
    return gains


def _shares(rollback: Rollback, history: Scope, variables: list[int]) -> dict[int, np.ndarray]:
    """For each variable, probability times expected utility, by its state and then by each variable of the history.

    They are the total's derivatives by a weight on each state, so one backward pass gives them all. There are none
    if solving afresh for each variable is quicker or safer.
    """
    engine, (hard, soft), model = rollback.outlook.engine, rollback.evidence, rollback.model
    log_likelihood, n_rows = engine.run("likelihood", rollback.evidence).log_total, model.size(history)
    needed = 8 * n_rows * sum(model.sizes[variable] for variable in variables)
    if log_likelihood < _LEAST_LOG_LIKELIHOOD or needed > engine.memory_limit / 2 or soft.keys() & history:
        return {}
    selector = len(model.sizes)
    parts, units = as_factors(rollback.payoffs, selector, engine.memory_limit)
    paying = [variable for payoff in rollback.payoffs for variable in payoff.scope]
    tables = model.ancestors([*variables, *history, *paying, *hard, *soft]).difference(model.decisions)
    factors = [*factors_of(model, tables), *parts]
    weights = {variable: np.ones(model.sizes[variable]) for variable in variables} | {selector: units}
    weights |= {variable: likelihoods / likelihoods.max() for variable, likelihoods in soft.items()}
    try:
        plan = Plan(factors, (*model.sizes, len(units)), (), {*hard, *history}, weights, rows=n_rows)
    except TooLargeError:
        return {}
    is_quicker = n_rows * sum(plan.products) < len(variables) * _ENTRIES_PER_STEP * len(plan.steps)
    if not is_quicker or plan.memory > engine.memory_limit / 2:
        return {}

    shape = [model.sizes[variable] for variable in history]
    slots = {variable: slot for slot, variable in enumerate(plan.weighted, len(factors))}
    shares = {variable: np.empty((model.sizes[variable], n_rows)) for variable in variables}
    n_batches = math.ceil(n_rows * plan.memory / min(_BATCH_BYTES, engine.memory_limit / 2))
    for rows in np.array_split(np.arange(n_rows), min(n_batches, n_rows)):
        codes = dict(zip(history, np.unravel_index(rows, shape), strict=True))
        codes |= {variable: np.full(len(rows), code) for variable, code in hard.items()}
        by_row = {variable: own[:, None].repeat(len(rows), axis=1) for variable, own in weights.items()}
        run = Run(plan, load_leaves(plan, codes, by_row, len(rows)), FLOATS)
        gradients = run.gradients(slots.values(), np.full(len(rows), -log_likelihood))
        for variable, share in shares.items():
            share[:, rows] = gradients[slots[variable]] * by_row[variable]
    return {variable: share.reshape(-1, *shape) for variable, share in shares.items()}


def _best_total(rollback: Rollback, shares: np.ndarray, history: Scope, decision: int) -> np.ndarray:
    """Roll the history back, with the first axis known from the decision onwards."""
    for variable in reversed(history):
        shares = shares.max(axis=-1) if variable in rollback.open else shares.sum(axis=-1)
        if variable == decision:
            shares = shares.sum(axis=0)
    return shares
