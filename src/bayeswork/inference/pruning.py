"""Which tables a question needs."""

from collections.abc import Iterable, Set
from functools import lru_cache

from bayeswork.model.model import Model


def requisite(model: Model, targets: Iterable[int], observed: Set[int], weighted: Set[int]) -> set[int]:
    """The variables whose tables bear on the targets.

    The table of a variable that is no ancestor of a target or a finding sums to 1. Of the others,
    those that share no unobserved variable with the targets' only scale the answer.
    """
    waiting = list(targets)
    reached = set(waiting)
    ancestors = model.ancestors([*waiting, *observed, *weighted])
    needed = set()
    for variable in waiting:
        for owner in (variable, *model.children[variable]):
            if owner in ancestors and owner not in needed:
                needed.add(owner)
                for member in model.families[owner]:
                    if member not in reached and member not in observed:
                        reached.add(member)
                        waiting.append(member)
    return needed


class Constraints:
    """Finds the tables that could rule some findings out. Only a table with a zero can."""

    def __init__(self, model: Model):
        self._model = model
        self._places = {variable: place for place, variable in enumerate(model.order)}
        self._allows_all = lru_cache(maxsize=4096)(self._can_allow_all)

    def behind(self, findings: Iterable[int], observed: Set[int], weighted: Set[int]) -> set[int]:
        """The variables of those tables, where `findings` are some of the observed and weighted ones."""
        parents, with_zeros = self._model.parents, self._model.with_zeros
        waiting = [variable for variable in findings if variable in with_zeros]
        found = set(waiting)
        seen, tied = set[int](), {*observed, *weighted}  # a tied parent answers to more than one child
        for variable in waiting:
            for parent in parents[variable]:
                (tied if parent in seen else seen).add(parent)
                if parent in with_zeros and parent not in found and parent not in observed:
                    found.add(parent)
                    waiting.append(parent)
        for variable in sorted(found, key=self._places.__getitem__):
            free = [axis for axis, parent in enumerate(parents[variable]) if parent not in tied and parent not in found]
            if free and self._allows_all(variable, tuple(free)):
                found.remove(variable)
        return found

    def _can_allow_all(self, variable: int, free: tuple[int, ...]) -> bool:
        """Whether, for any states of the rest of the family, the parents on the free axes can avoid a zero."""
        return bool(self._model.tables[variable].any(axis=free).all())
