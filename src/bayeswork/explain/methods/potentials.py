"""Named factors: the tables that a solution shows, and that claims look entries up in."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice, product

import numpy as np

from bayeswork.explain.records import Formula, Number, Sub, Table
from bayeswork.explain.renderers.digits import DECIMALS
from bayeswork.inference.arithmetic import FRACTIONS, LOGS, Arithmetic, aligned
from bayeswork.inference.plan import Scope, subscripts
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import read_evidence
from bayeswork.model.labels import Name, State, listed
from bayeswork.model.model import Model

_ROWS_KEPT = 256
_MOST_TERMS_WRITTEN = 8
_MOST_TERMS_IN_A_VECTOR = 16
_LARGEST_FLOAT_LOG = 700


@dataclass(frozen=True, eq=False)
class Potential:
    """A table over some variables. `values` has an axis for each, and holds Fractions if `exact`, else logarithms."""

    model: Model
    exact: bool
    name: Formula
    scope: Scope
    values: np.ndarray

    def __repr__(self) -> str:
        return f"<Table over {listed(self.variables) or 'no variables'}>"

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.model.names[variable] for variable in self.scope)

    @property
    def arithmetic(self) -> Arithmetic:
        return FRACTIONS if self.exact else LOGS

    def entry(self, states: Mapping[Name, State]) -> Number:
        """The number at `{variable: state}`, which names each of the factor's variables and no others."""
        codes = read_evidence(self.model, states).hard
        if codes.keys() != set(self.scope):
            raise BayesworkError(f"An entry of this table names a state for each of: {listed(self.variables)}")
        return self._number(np.asarray(self.values)[tuple(codes[variable] for variable in self.scope)])

    def _number(self, value: float) -> Number:
        if self.exact:
            return value
        return Decimal(value).exp(DECIMALS) if _LARGEST_FLOAT_LOG < abs(value) < math.inf else math.exp(value)

    def _spread(self, other: "Potential") -> np.ndarray:
        """A factor over some of these variables, repeated to this one's shape."""
        own, others = subscripts((self.scope,), other.scope).split("->")
        view = aligned(other.values, others, own)
        return np.broadcast_to(view, np.shape(self.values))

    def named(self, *name: str | int | Sub | Formula) -> "Potential":
        return replace(self, name=Formula(*name))

    def called(self, *symbol: str | Sub) -> "Potential":
        """The same factor, named by a symbol and its variables."""
        arguments = f"({', '.join(map(str, self.variables))})" if self.scope else ""
        return self.named(*symbol, arguments)

    def onto(self, scope: Scope) -> "Potential":
        """The factor summed down to some of its variables, in their order."""
        return replace(
            self, scope=scope, values=self.arithmetic.contract(subscripts((self.scope,), scope), self.values)
        )

    def times(self, other: "Potential") -> "Potential":
        scope = tuple(dict.fromkeys(self.scope + other.scope))
        values = self.arithmetic.contract(subscripts((self.scope, other.scope), scope), self.values, other.values)
        return replace(self, scope=scope, values=values)

    def over(self, other: "Potential") -> "Potential":
        """The factor divided by one over some of its variables, where 0 ÷ 0 is 0."""
        zero, one = (0, 1) if self.exact else (-math.inf, 0)
        divisor = replace(other, values=np.where(other.values == zero, one, other.values))
        return replace(self, values=self.arithmetic.divide(self.values, self._spread(divisor)))

    def normalised(self) -> "Potential":
        return self.over(self.onto(()))

    # The first rows of the factor's table, a column at a time

    def numbers(self, of: "Potential | None" = None) -> list[Number]:
        """The entries, or those of a factor `of` some of these variables that go with them."""
        return list(map(self._number, self._spread(of or self).flat[:_ROWS_KEPT].tolist()))

    def vector(self) -> Formula:
        """The entries on one line, as ⟨0.2, 0.8⟩."""
        if not self.scope:
            return Formula(*self.numbers())
        terms: list[Number | str] = [*self.numbers()[:_MOST_TERMS_IN_A_VECTOR]]
        if more := np.size(self.values) - len(terms):
            terms[-1] = f"… ({more + 1:,} more)"
        return Formula("⟨", Formula.joining(", ", terms), "⟩")

    def products(self, factors: Sequence["Potential"]) -> list[Formula] | None:
        """Each entry written as a product of the factors' entries, if there is a product to write."""
        if len(factors) < 2:
            return None
        return [Formula.joining(" × ", terms) for terms in zip(*map(self.numbers, factors), strict=True)]

    def sums(self, whole: "Potential") -> list[Formula] | None:
        """Each entry written as a sum of the whole's entries, if there are a few of them."""
        n_terms = np.size(whole.values) // np.size(self.values)
        if not 1 < n_terms <= _MOST_TERMS_WRITTEN:
            return None
        axes = [whole.scope.index(variable) for variable in self.scope]
        terms = np.moveaxis(whole.values, axes, range(len(axes))).flat[: _ROWS_KEPT * n_terms].reshape(-1, n_terms)
        return [Formula.joining(" + ", map(self._number, row)) for row in terms.tolist()]

    def table(self, *before: tuple[str | Formula, Sequence[Formula | Number] | None]) -> Table:
        """A row for each combination of states: the states, any columns `before` that are not None, the entry."""
        columns = [(heading, cells) for heading, cells in (*before, (self.name, self.numbers())) if cells]
        states = [list(map(str, self.model.nodes[variable].states)) for variable in self.scope]
        numbers = zip(*(cells for _, cells in columns), strict=True)
        rows = [(*key, *row) for key, row in zip(islice(product(*states), _ROWS_KEPT), numbers, strict=True)]
        headings = [*map(str, self.variables), *(heading for heading, _ in columns)]
        return Table(headings, rows, omitted=np.size(self.values) - len(rows))


def product_of(factors: Sequence[Potential]) -> Formula:
    return Formula.joining(" × ", [factor.name for factor in factors])
