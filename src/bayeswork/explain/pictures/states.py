"""How a variable's states and their probabilities read in a picture or on a page."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

from bayeswork.model.numbers import NUMERAL

_NUMBER = re.compile(rf"(?<![0-9])(?<![0-9] )-?(?:{NUMERAL}|\binf\b|∞)")
_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}\b)")
_BELOW = re.compile(r"[<≤]|under|below|less|fewer|up.?to|at.most")
_ABOVE = re.compile(r"[>≥+]|over|above|more|at.least|plus")
_JOINING = re.compile(r"than|to|or|and|[\W_]")


class _Range(NamedTuple):
    """A state read as a range: where it lies, and its other letters, such as a unit."""

    place: tuple[float, ...]
    unit: str


def _as_range(state: object) -> _Range | None:
    text = str(state).casefold().replace("−", "-").strip()
    if not text.startswith(("(", "[")):
        text = _THOUSANDS.sub("", text)
    numbers = [float(number.replace("∞", "inf")) for number in _NUMBER.findall(text)]
    if not numbers:
        return None
    rest = _NUMBER.sub(" ", text)
    if len(numbers) == 1 and _BELOW.search(rest):
        numbers.insert(0, -math.inf)
    elif len(numbers) == 1 and _ABOVE.search(rest):
        numbers.append(math.inf)
    return _Range(tuple(numbers), _JOINING.sub("", _ABOVE.sub("", _BELOW.sub("", rest))))


def in_display_order(states: tuple[object, ...]) -> list[int]:
    """The states' codes: in numeric order if all are numbers or ranges of one unit, and otherwise as given."""
    ranges = [found for found in map(_as_range, states) if found]
    if len(ranges) < len(states) or len({found.unit for found in ranges}) > 1:
        return list(range(len(states)))
    return sorted(range(len(states)), key=lambda code: ranges[code].place)


def percent(probability: float) -> str:
    """A percentage that reads 0 or 100 only when it is, with two digits of whatever is small."""
    if probability in (0, 1):
        return f"{probability:.0%}"
    if probability < 0.01:
        small = Decimal(f"{100 * probability:.2g}")
        return f"{small:f}%" if small.adjusted() > -6 else f"{small:e}%"
    if probability > 0.999999:
        return ">99.9999%"
    return f"{probability:.{max(1, -math.floor(math.log10(100 * (1 - probability))))}%}"


def amount(utility: float) -> str:
    """A utility to four significant digits, or to the unit if it is larger."""
    return f"{utility:,.0f}" if abs(utility) >= 1000 else f"{utility + 0.0:.4g}"
