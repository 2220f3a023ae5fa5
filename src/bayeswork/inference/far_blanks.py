"""Filling in the blanks that cannot bear on a row's answer, so that plans need no axis for them.

In a row with most variables observed, the blanks fall into small groups that observed cells cut off from each
other. A group away from the targets matters only in that it might make the row impossible. If a guess at its
states shows that it does not, the guess can stand in for it, and the row's answer stays exactly the same.
"""

import numpy as np

from bayeswork.inference.plan import Scope
from bayeswork.model.evidence import BLANK, Columns, code_type
from bayeswork.model.model import Model

_SWEEPS = 2
_LEAST_SHARE_OF_VARIABLES = 0.75  # with fewer columns, nearly all blanks are joined to the targets
_FEWEST_VARIABLES = 100  # a smaller network's plans cost less than the guess


def without_far_blanks(model: Model, columns: Columns, targets: Scope) -> Columns:
    """Columns that give every row the same posterior, or impossibility, with fewer blanks."""
    if len(columns) < max(_FEWEST_VARIABLES, _LEAST_SHARE_OF_VARIABLES * len(model.nodes)):
        return columns
    if any(column.ndim > 1 for column in columns.values()):  # likelihoods, which cut nothing off
        return columns
    guess = np.full((len(model.nodes), len(next(iter(columns.values())))), BLANK, code_type(max(model.sizes)))
    for variable, codes in columns.items():
        guess[variable] = codes
    blank = guess == BLANK  # like the guess, by variable and row
    _guess_states(model, guess, blank)
    near = np.zeros_like(blank)
    near[list(targets)] = True
    for family, table in zip(model.families, model.tables, strict=True):
        near[list(family)] |= table[tuple(guess[list(family)])] == 0
    near = _spread(model, near & blank, blank)
    return {variable: np.where(near[variable], BLANK, guess[variable]) for variable in columns}


def _guess_states(model: Model, guess: np.ndarray, blank: np.ndarray) -> None:
    """Fill each blank from its parents, then move it, children first, to the state that its neighbours favour."""
    for variable in model.order:
        rows = np.flatnonzero(blank[variable])
        parents = tuple(guess[parent, rows] for parent in model.parents[variable])
        guess[variable, rows] = model.tables[variable].argmax(axis=-1)[parents]
    logs = [np.log(table + 1e-30) for table in model.tables]
    for variable in reversed(model.order * _SWEEPS):
        rows = np.flatnonzero(blank[variable])
        scores = np.zeros((len(rows), model.sizes[variable]))
        for owner in (variable, *model.children[variable]):
            family = model.families[owner]
            others = tuple(guess[member, rows] for member in family if member != variable)
            # Children count double, so that a conflict moves up to a parent that may be free to end it.
            scores += (1 if owner == variable else 2) * np.moveaxis(logs[owner], family.index(variable), -1)[others]
        guess[variable, rows] = scores.argmax(axis=1)


def _spread(model: Model, near: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """The marked blanks, and all that a chain of shared tables joins to them."""
    waiting = {owner for owner, family in enumerate(model.families) if near[list(family)].any()}
    while waiting:
        family = list(model.families[waiting.pop()])
        joined = near[family].any(axis=0) & blank[family] & ~near[family]
        near[family] |= joined
        for member in np.compress(joined.any(axis=1), family):
            waiting.update([member, *model.children[member]])
    return near
