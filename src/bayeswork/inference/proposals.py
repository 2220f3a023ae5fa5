"""Drawing samples with the findings fixed, and weighing them."""

from collections.abc import Iterable, Sequence

import numpy as np

from bayeswork.inference.arithmetic import from_logs, logarithm, normalised
from bayeswork.inference.mini_buckets import MiniBuckets
from bayeswork.inference.plan import Factor, Scope
from bayeswork.inference.run import flat_position, observed_part
from bayeswork.inference.sampling import draw
from bayeswork.model.evidence import Columns, Evidence, code_type, indicator
from bayeswork.model.model import Model

# Of the samples of an exploring proposal: from the tables, flatter ones, uniform ones, and two guided sets.
_EXPLORING_SHARES = np.array([0.3, 0.1, 0.1, 0.4, 0.1])
_ROUGH_SHARE = 0.3  # of all the samples, where some come from a rough posterior


class Problem:
    """`variables` are the targets, the findings and their ancestors, parents first."""

    def __init__(self, model: Model, evidence: Evidence, variables: Sequence[int]):
        self.model, self.evidence, self.variables = model, evidence, variables
        self.unobserved = [variable for variable in variables if variable not in evidence.hard]
        self._findings = self.log_factors(evidence.hard)

    def log_factors(self, owners: Iterable[int]) -> dict[Scope, np.ndarray]:
        """The logarithms of these variables' tables and of the soft evidence, added up by their unobserved scope."""
        model, hard = self.model, self.evidence.hard
        pieces = [Factor((variable,), likelihoods) for variable, likelihoods in self.evidence.soft.items()]
        pieces += [Factor(model.families[owner], model.tables[owner]) for owner in owners]
        logs: dict[Scope, np.ndarray] = {}
        for family, table in pieces:
            scope = tuple(member for member in family if member not in hard)
            logs[scope] = logs.get(scope, 0) + logarithm(table[observed_part(family, hard)])
        return logs

    def log_likelihoods(self, codes: Columns) -> np.ndarray:
        """The probability of the findings given each sample: its weight in a textbook."""
        total = np.zeros(len(next(iter(codes.values()))))
        for scope, logs in self._findings.items():
            total += logs.take(flat_position(scope, self.model.sizes, codes))
        return total


class Proposal:
    """A mixture of sets of tables, of which the first is the network's own. Each sample uses one set.

    If there is a `rough` posterior, a share of the samples comes from it instead.
    """

    def __init__(
        self, problem: Problem, shares: np.ndarray, tables: dict[int, np.ndarray], rough: MiniBuckets | None = None
    ):
        self._problem, self._shares, self._rough = problem, shares, rough
        self._tables = tables  # each has an axis over the sets, then those of the variable's own table
        self._logs = {variable: logarithm(sets).reshape(len(shares), -1) for variable, sets in tables.items()}

    @classmethod
    def plain(cls, problem: Problem) -> "Proposal":
        """The network's tables alone, as a textbook's likelihood weighting uses them."""
        return cls(problem, np.ones(1), {v: problem.model.tables[v][None] for v in problem.unobserved})

    @classmethod
    def exploring(cls, problem: Problem, *, thorough: bool) -> "Proposal":
        """Tables that also reach rare explanations of the findings.

        Plain samples may never draw a rare cause, and then their weights look even while the answer is wrong.
        So some tables are moved towards uniform, and some towards the states that would explain the findings.
        A `thorough` proposal also finds explanations that only show when variables are taken together.
        """
        model = problem.model
        uniform_beliefs = {variable: normalised(np.ones(model.sizes[variable])) for variable in problem.variables}
        guides = [_support(problem, _prior_beliefs(problem)), _support(problem, uniform_beliefs)]
        surprise = 2 / (len(problem.unobserved) + 2)  # a couple of surprises in each sample
        tables = {}
        for variable in problem.unobserved:
            table = model.tables[variable]
            uniform = normalised((table > 0).astype(float))
            guided = [normalised(from_logs(logarithm(table) + guide[variable])) for guide in guides]
            tables[variable] = np.stack([table, (1 - surprise) * table + surprise * uniform, uniform, *guided])
        rough = MiniBuckets(problem.log_factors(problem.variables), model.sizes) if thorough else None
        return cls(problem, _EXPLORING_SHARES, tables, rough)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Columns, np.ndarray]:
        """The samples, and which set of tables each came from."""
        model, evidence = self._problem.model, self._problem.evidence
        source = draw(self._shares, 0, count, rng).astype(np.intp)
        codes: Columns = {}
        for variable in self._problem.variables:
            if variable in evidence.hard:
                codes[variable] = np.full(count, evidence.hard[variable], code_type(model.sizes[variable]))
            else:
                parents = model.parents[variable]
                rows = source * model.size(parents) + flat_position(parents, model.sizes, codes)
                codes[variable] = draw(self._tables[variable], rows, count, rng)
        if self._rough:
            replaced = np.flatnonzero(rng.random(count) < _ROUGH_SHARE)
            source[replaced] = len(self._shares)
            for variable, column in self._rough.draw(len(replaced), rng).items():
                codes[variable][replaced] = column
        return codes, source

    def log_weights(self, codes: Columns) -> np.ndarray:
        """Each sample's probability with the findings, over its probability in the mixture."""
        model = self._problem.model
        by_set = np.zeros((len(self._shares), len(next(iter(codes.values())))))
        for variable, logs in self._logs.items():
            by_set += logs.take(flat_position(model.families[variable], model.sizes, codes), axis=1)
        mixture = np.logaddexp.reduce(np.log(self._shares)[:, None] + by_set)
        if self._rough:
            rough = self._rough.log_probabilities(codes, len(mixture))
            mixture = np.logaddexp(np.log(1 - _ROUGH_SHARE) + mixture, np.log(_ROUGH_SHARE) + rough)
        return by_set[0] - mixture + self._problem.log_likelihoods(codes)


def _prior_beliefs(problem: Problem) -> dict[int, np.ndarray]:
    """Each variable's distribution given the findings above it, as if its parents were independent."""
    model, evidence, variables = problem.model, problem.evidence, problem.variables
    beliefs: dict[int, np.ndarray] = {}
    for variable in variables:
        if variable in evidence.hard:
            beliefs[variable] = indicator(model.sizes[variable], evidence.hard[variable])
        else:
            parents = [beliefs[parent] for parent in model.parents[variable]]
            beliefs[variable] = normalised(_averaged(model.tables[variable], parents))
    return beliefs


def _support(problem: Problem, beliefs: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """Roughly, the log likelihood of the findings below each state, with other parents held at their beliefs."""
    model, evidence, variables = problem.model, problem.evidence, problem.variables
    support = {variable: np.zeros(model.sizes[variable]) for variable in variables}
    support |= {variable: logarithm(likelihoods) for variable, likelihoods in evidence.soft.items()}
    known = {variable: indicator(model.sizes[variable], code) for variable, code in evidence.hard.items()}
    for variable in reversed(variables):
        by_parents = model.tables[variable] @ known.get(variable, from_logs(support[variable]))
        parents = model.parents[variable]
        for axis, parent in enumerate(parents):
            others = [known.get(other, beliefs[other]) for other in parents if other != parent]
            support[parent] = support[parent] + logarithm(_averaged(np.moveaxis(by_parents, axis, -1), others))
    return support


def _averaged(table: np.ndarray, weights: Sequence[np.ndarray]) -> np.ndarray:
    """The table with each of its first axes summed out under some weights."""
    for vector in weights:
        table = np.tensordot(vector, table, 1)
    return table
