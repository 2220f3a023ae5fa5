"""Events on numbers, such as `Weight>81 or Height<150`, under a joint normal distribution."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, product

from bayeswork.inference.normal_boxes import Range, box_mass, triangular
from bayeswork.model.errors import BayesworkError, TooLargeError
from bayeswork.model.gaussian import GaussianModel
from bayeswork.questions.beliefs import Belief
from bayeswork.questions.events import ORDERINGS
from bayeswork.questions.syntax import AllOf, Event, Is, relations, truth

_MOST_VARIABLES = 3  # each is one more integral inside the last
_MOST_BOXES = 1000


class Region:
    """Where all the events hold: some of the boxes into which their bounds cut the variables that are uncertain.

    The variable to put `first` is the one whose standard score a weight is a function of.
    """

    def __init__(self, model: GaussianModel, belief: Belief, events: Sequence[Event], first: int | None = None):
        self._means, sds = belief.means.tolist(), belief.sds.tolist()
        self._bounds = {part: model.numbers([(part.name, part.state)]).popitem() for part in relations(*events)}
        cuts: dict[int, set[float]] = {} if first is None else {first: set()}
        for part, (variable, bound) in self._bounds.items():
            if not sds[variable]:
                continue
            if part.sign not in ORDERINGS:
                raise BayesworkError(
                    f"{part.name} is a number, so any one value has probability 0. "
                    f"Give a range, such as {part.name}>{part.state}, or ask for density({part.name}={part.state})"
                )
            cuts.setdefault(variable, set()).add(bound)
        if len(cuts) > _MOST_VARIABLES or math.prod(len(own) + 1 for own in cuts.values()) > _MOST_BOXES:
            raise TooLargeError(
                f"A question can cut {_MOST_VARIABLES} uncertain variables into {_MOST_BOXES:,} ranges together; "
                "for more, count the rows of `sample`"
            )
        self._root = triangular(belief.root[list(cuts)] / belief.sds[list(cuts), None])
        self._boxes = []
        for box in product(*(pairwise([-math.inf, *sorted(own), math.inf]) for own in cuts.values())):
            ranges = {variable: Range(*ends) for variable, ends in zip(cuts, box, strict=True)}
            if truth(AllOf(tuple(events)), partial(self._holds, ranges)):
                self._boxes.append([Range(*((end - self._means[v]) / sds[v] for end in ranges[v])) for v in cuts])

    @property
    def is_empty(self) -> bool:
        return not self._boxes

    def mass(self, weight: Callable[[float], float] | None = None) -> float:
        return math.fsum(box_mass(box, self._root, weight) for box in self._boxes)

    def _holds(self, ranges: dict[int, Range], event: Is) -> bool:
        variable, bound = self._bounds[event]
        if variable in ranges:
            return (ranges[variable].low >= bound) == event.sign.startswith(">")
        if math.isclose(self._means[variable], bound, rel_tol=1e-15):  # as 0.1 + 0.2 is 0.3
            return event.sign in ("=", "<=", ">=")
        return event.sign in (("<", "<=", "!=") if self._means[variable] < bound else (">", ">=", "!="))
