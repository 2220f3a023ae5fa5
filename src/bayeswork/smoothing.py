"""Every kind of smoothing, as pseudo-counts to add to the counts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import TypeAlias

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.core.numbers import ROW_TOLERANCE, as_fraction, as_number


@dataclass(frozen=True)
class MEstimate:
    """Smoothing by `m` imagined cases behind each row of a table: (count + m p) / (total + m).

    Parameters
    ----------
    m : float
        The number of imagined cases.
    p : dict, optional
        Each value's share of them, as ``{column: {value: probability}}``. The values that it leaves out share
        what is left equally.

    Raises
    ------
    BayesworkError
        If `m` is negative, or `p` has another form.

    Examples
    --------
    >>> import bayeswork as bw, pandas as pd
    >>> tosses = pd.DataFrame({"Coin": ["heads", "heads", "heads", "tails"]})
    >>> bw.learn(tosses, smoothing=bw.MEstimate(4, {"Coin": {"heads": 0.25}})).ask("P(Coin=heads)")
    0.5
    """

    m: float
    p: Mapping[Name, Mapping[State, float | Fraction | str]] | None = None

    def __post_init__(self) -> None:
        _amount(self.m, "m must be a number of 0 or more")
        by_column = {} if self.p is None else self.p
        if not hasattr(by_column, "items") or not all(hasattr(shares, "items") for _, shares in by_column.items()):
            raise BayesworkError(f"Give p as {{column: {{value: probability}}}}, not as {self.p!r}")


@dataclass(frozen=True)
class BDeu:
    """Smoothing by `size` imagined cases, spread evenly over all the entries of each table.

    Parameters
    ----------
    size : float
        The equivalent sample size.

    Raises
    ------
    BayesworkError
        If `size` is negative.

    Examples
    --------
    >>> import bayeswork as bw, pandas as pd
    >>> days = pd.DataFrame({"Rain": ["yes", "yes", "no"], "Late": ["yes", "yes", "no"]})
    >>> bw.learn(days, [("Rain", "Late")], bw.BDeu(4)).ask("P(Late=yes | Rain=yes)")
    0.75
    """

    size: float

    def __post_init__(self) -> None:
        _amount(self.size, "size must be a number of 0 or more")


Smoothing: TypeAlias = float | MEstimate | BDeu


class PseudoCounts:
    """A smoothing, checked against the columns that it may name."""

    def __init__(self, smoothing: Smoothing, columns: Iterable[Name]):
        self._smoothing = smoothing
        self._shares: dict[Name, dict[State, float | Fraction | str]] = {}
        if isinstance(smoothing, MEstimate):
            amount = smoothing.m
            if smoothing.p is not None:
                names = Labels(columns, "a column that p can smooth")
                self._shares = {names.match(column): dict(shares.items()) for column, shares in smoothing.p.items()}
        elif isinstance(smoothing, BDeu):
            amount = smoothing.size
        else:
            amount = smoothing
        self.amount = _amount(amount, "smoothing must be a number of 0 or more, an MEstimate or a BDeu")

    def unseen(self, column: Name, states: Sequence[State]) -> list[State]:
        """The values that `p` adds to the states. It must name every state, or a misspelling would pass."""
        labels = Labels(states, f"a value of {column}")
        found = {value: labels.find(value) for value in self._shares.get(column, ())}
        covered = set(found.values()) >= set(range(len(states)))
        return [value for value, code in found.items() if code is None and covered]

    def of(self, column: Name, states: Sequence[State], n_rows: int = 1) -> list[Fraction]:
        """What to add to the count of each state, in each row of a table that has `n_rows` rows."""
        if isinstance(self._smoothing, MEstimate):
            return [self.amount * share for share in self._all_shares(column, states)]
        if isinstance(self._smoothing, BDeu):
            return [self.amount / (n_rows * len(states)) for _ in states]
        return [self.amount] * len(states)

    def _all_shares(self, column: Name, states: Sequence[State]) -> list[Fraction]:
        labels, place = Labels(states, f"a value of {column}"), f"p for {column}"
        shares = {
            labels.position(value): _amount(as_number(share, place), f"{place} must hold probabilities")
            for value, share in self._shares.get(column, {}).items()
        }
        total, left_out = sum(shares.values(), Fraction()), len(states) - len(shares)
        if total > 1 + ROW_TOLERANCE or (not left_out and total < 1 - ROW_TOLERANCE):
            raise BayesworkError(f"{place} sums to {float(total):.6g}, not 1")
        rest = max(1 - total, Fraction()) / left_out if left_out else Fraction()
        return [shares.get(code, rest) / (total + rest * left_out) for code in range(len(states))]


def _amount(number: object, rule: str) -> Fraction:
    if not isinstance(number, Real) or not 0 <= float(number) < math.inf:
        raise BayesworkError(f"{rule}, not {number!r}")
    return as_fraction(number if isinstance(number, Fraction) else float(number))
