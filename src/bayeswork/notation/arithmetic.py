"""Evaluation of the arithmetic and comparisons in a question, given a model's answer to each call."""

import math
import operator
from collections.abc import Callable
from typing import Any

from bayeswork.core.errors import BayesworkError
from bayeswork.notation.syntax import (
    LOG_BASES,
    MATHS_FUNCTIONS,
    Calculation,
    Call,
    Comparison,
    MathsFunction,
    ParsedQuestion,
    Separation,
)

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

MIN_ACCURATE_PROBABILITY = 1e-290  # near a float's underflow; a smaller probability is computed in log space
NEARLY_CERTAIN = 0.999  # above this, 1 - p loses digits, so the complement is queried; lower costs more queries
# Larger tolerances hide more rounding error, and more real differences with it.
_COMPARISON_TOLERANCE = 1e-12  # relative to the numbers compared
_CANCELLATION_TOLERANCE = 1e-14  # relative to the terms of a sum


def _add(left: float, right: float) -> float:
    """Add two numbers, giving exactly 0 where they cancel to within rounding error."""
    total = left + right
    return 0.0 if isinstance(total, float) and abs(total) < _CANCELLATION_TOLERANCE * abs(left) else total


def _subtract(left: float, right: float) -> float:
    return _add(left, -right)


_OPERATIONS = {"+": _add, "-": _subtract, "*": operator.mul, "/": operator.truediv, "^": math.pow}


def compute_odds(probability: float, complement: float) -> float:
    if not complement:
        raise BayesworkError("The event is certain, so its odds are infinite")
    return probability / complement


def calculate(
    question: ParsedQuestion,
    answer: Callable[[Call | Separation], Any],
    log_probability: Callable[[Call], float] | None = None,
) -> Any:
    """Evaluate a question, using `answer` for each call in it. Fractions stay exact.

    `log_probability`, if given, computes the logarithm of a probability or of Z directly, so that it stays in range.
    """

    def evaluate(node: ParsedQuestion) -> Any:
        match node:
            case Call() | Separation():
                return answer(node)
            case Comparison(left, sign, right):
                return _compare(evaluate(left), sign, evaluate(right))
            case MathsFunction(function, Call("probability" | "Z" | "partition") as call) if (
                log_probability and function in LOG_BASES
            ):
                return _snap_to_zero(log_probability(call) / math.log(LOG_BASES[function]))
            case MathsFunction(function, operand) if function in LOG_BASES:
                return _snap_to_zero(_apply(f"{function}({{}})", MATHS_FUNCTIONS[function], evaluate(operand)))
            case MathsFunction(function, operand):
                return _apply(f"{function}({{}})", MATHS_FUNCTIONS[function], evaluate(operand))
            case Calculation([first, *others], signs):
                total = evaluate(first)
                for sign, operand in zip(signs, others, strict=True):
                    total = _apply(f"{{}} {sign} {{}}", _OPERATIONS[sign], total, evaluate(operand))
                return total
        return node

    return evaluate(question)


def _snap_to_zero(logarithm: float) -> float:
    """Return 0 for the logarithm of a number that is 1 to within rounding error."""
    return 0.0 if abs(logarithm) < _CANCELLATION_TOLERANCE else logarithm


def _apply(template: str, operation: Callable[..., float], *numbers: float) -> float:
    """Apply an operation. If it is undefined, raise an error that quotes `template` filled with the numbers."""
    try:
        result = operation(*numbers)
        if not math.isnan(result):
            return result
    except (ZeroDivisionError, ValueError):
        pass
    except OverflowError:
        raise BayesworkError("A number in the calculation is too large") from None
    raise BayesworkError(f"{template.format(*(f'{float(number):.6g}' for number in numbers))} has no value")


def _compare(left: float, sign: str, right: float) -> bool:
    """Compare two numbers, treating floats that differ only by rounding error as equal."""
    is_inexact = isinstance(left, float) or isinstance(right, float)
    if left == right or (is_inexact and math.isclose(left, right, rel_tol=_COMPARISON_TOLERANCE)):
        return sign in ("=", "<=", ">=")
    return sign in (("<", "<=", "!=") if left < right else (">", ">=", "!="))
