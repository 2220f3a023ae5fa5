"""Which tables a question needs."""

from collections.abc import Iterable, Set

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


def constraining(model: Model, findings: Iterable[int], observed: Set[int]) -> set[int]:
    """The variables whose tables could rule the findings out: only a table with a zero can."""
    waiting = [variable for variable in findings if variable in model.with_zeros]
    found = set(waiting)
    for variable in waiting:
        for parent in model.parents[variable]:
            if parent in model.with_zeros and parent not in found and parent not in observed:
                found.add(parent)
                waiting.append(parent)
    return found
