"""What every kind of model shares in answering questions: reading, arithmetic, and finding the method for a form."""

import math
import operator
from collections.abc import Callable
from typing import Any

from bayeswork.core.errors import BayesworkError
from bayeswork.notation.syntax import (
    FUNCTIONS,
    LOG_BASES,
    Applied,
    Calculation,
    Call,
    Comparison,
    Parsed,
    Separation,
)

SMALLEST_ACCURATE = 1e-290  # below this, a probability is asked for as its logarithm
NEARLY_CERTAIN = 0.999  # above this, one minus a probability loses digits
_ROUNDING_ERROR = 1e-12
_CANCELLED = 1e-14  # a difference this small, beside its terms, is rounding error


def _add(left: float, right: float) -> float:
    total = left + right
    return 0.0 if isinstance(total, float) and abs(total) < _CANCELLED * abs(left) else total


def _subtract(left: float, right: float) -> float:
    return _add(left, -right)


_OPERATIONS = {"+": _add, "-": _subtract, "*": operator.mul, "/": operator.truediv, "^": math.pow}


def odds(chance: float, against: float) -> float:
    if not against:
        raise BayesworkError("The event is certain, so its odds are infinite")
    return chance / against


def calculate(
    question: Parsed,
    answer: Callable[[Call | Separation], Any],
    log_probability: Callable[[Call], float] | None = None,
) -> Any:
    """The question's value, from a function that answers each call in it. Fractions stay exact."""

    def value_of(part: Parsed) -> Any:
        match part:
            case Call() | Separation():
                return answer(part)
            case Comparison(left, sign, right):
                return _compare(value_of(left), sign, value_of(right))
            case Applied(function, Call("probability") as call) if log_probability and function in LOG_BASES:
                return _zeroed(log_probability(call) / math.log(LOG_BASES[function]))
            case Applied(function, operand) if function in LOG_BASES:
                return _zeroed(_checked(f"{function}({{}})", FUNCTIONS[function], value_of(operand)))
            case Applied(function, operand):
                return _checked(f"{function}({{}})", FUNCTIONS[function], value_of(operand))
            case Calculation([first, *others], signs):
                total = value_of(first)
                for sign, operand in zip(signs, others, strict=True):
                    total = _checked(f"{{}} {sign} {{}}", _OPERATIONS[sign], total, value_of(operand))
                return total
        return part

    return value_of(question)


def _zeroed(logarithm: float) -> float:
    """The logarithm of what is 1 but for rounding error is 0."""
    return 0.0 if abs(logarithm) < _CANCELLED else logarithm


def _checked(written: str, operation: Callable[..., float], *numbers: float) -> float:
    try:
        result = operation(*numbers)
        if not math.isnan(result):
            return result
    except (ZeroDivisionError, ValueError):
        pass
    except OverflowError:
        raise BayesworkError("A number in the calculation is too large") from None
    raise BayesworkError(f"{written.format(*(f'{float(number):.6g}' for number in numbers))} has no value")


def _compare(left: float, sign: str, right: float) -> bool:
    """A difference that is only rounding error counts as none."""
    is_rounded = isinstance(left, float) or isinstance(right, float)
    if left == right or (is_rounded and math.isclose(left, right, rel_tol=_ROUNDING_ERROR)):
        return sign in ("=", "<=", ">=")
    return sign in (("<", "<=", "!=") if left < right else (">", ">=", "!="))
