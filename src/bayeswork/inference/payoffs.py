"""Expected utility, from one plan over plain factors."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bayeswork.inference.arithmetic import FRACTIONS
from bayeswork.inference.engine import Engine, factors_of
from bayeswork.inference.plan import Factor, Plan, Scope, check_memory
from bayeswork.inference.pruning import requisite
from bayeswork.inference.run import Run, load_leaves
from bayeswork.model.errors import TooLargeError
from bayeswork.model.evidence import Evidence
from bayeswork.model.numbers import as_fraction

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
