"""Every kind of smoothing, as pseudo-counts to add to the counts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any, TypeAlias

from bayeswork.model.entries import ROW_TOLERANCE
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels
from bayeswork.model.numbers import as_fraction, as_number


@dataclass(frozen=True)
class MEstimate:
    """Smoothing by `m` imagined rows in which each value has the share `p`: (count + m p) / (total + m).

    `p` is `{column: {value: probability}}`. The values that it leaves out share what is left equally.
    """

    m: float
    p: Mapping[Any, Mapping[Any, Any]] | None = None

    def __post_init__(self) -> None:
        _amount(self.m, "m must be a number of 0 or more")
        by_column = {} if self.p is None else self.p
        if not hasattr(by_column, "items") or not all(hasattr(shares, "items") for _, shares in by_column.items()):
            raise BayesworkError(f"Give p as {{column: {{value: probability}}}}, not as {self.p!r}")


Smoothing: TypeAlias = float | MEstimate


class PseudoCounts:
    """A smoothing, checked against the columns that it may name."""

    def __init__(self, smoothing: Smoothing, columns: Iterable[Any]):
        self._spread = isinstance(smoothing, MEstimate)
        amount = smoothing.m if isinstance(smoothing, MEstimate) else smoothing
        self.amount = _amount(amount, "smoothing must be a number of 0 or more, or an MEstimate")
        p = smoothing.p if isinstance(smoothing, MEstimate) and smoothing.p is not None else {}
        names = Labels(columns, "a column that p can smooth")
        self._shares = {names.match(column): dict(shares.items()) for column, shares in p.items()}

    def unseen(self, column: Any, states: Sequence[Any]) -> list[Any]:
        """The values that `p` adds to the states. It must name every state, or a misspelling would pass."""
        labels = Labels(states, f"a value of {column}")
        found = {value: labels.find(value) for value in self._shares.get(column, ())}
        covered = set(found.values()) >= set(range(len(states)))
        return [value for value, code in found.items() if code is None and covered]

    def of(self, column: Any, states: Sequence[Any]) -> list[Fraction]:
        """What to add to the count of each state."""
        if not self._spread:
            return [self.amount] * len(states)
        labels, place = Labels(states, f"a value of {column}"), f"p for {column}"
        shares = {
            labels.position(value): _amount(as_number(share, place), f"{place} must hold probabilities")
            for value, share in self._shares.get(column, {}).items()
        }
        total, left_out = sum(shares.values(), Fraction()), len(states) - len(shares)
        if total > 1 + ROW_TOLERANCE or (not left_out and total < 1 - ROW_TOLERANCE):
            raise BayesworkError(f"{place} sums to {float(total):.6g}, not 1")
        rest = max(1 - total, Fraction()) / left_out if left_out else Fraction()
        return [self.amount * shares.get(code, rest) / (total + rest * left_out) for code in range(len(states))]


def _amount(number: Any, rule: str) -> Fraction:
    if not isinstance(number, Real) or not 0 <= float(number) < math.inf:
        raise BayesworkError(f"{rule}, not {number!r}")
    return as_fraction(number if isinstance(number, Fraction) else float(number))
