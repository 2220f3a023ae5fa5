"""Semirings for sum-product inference: floats, logarithms and exact Fractions.

Operations on factors take `np.einsum` subscripts, so that one elimination plan runs in any semiring.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from string import ascii_letters
from typing import Any, NamedTuple

import numpy as np

# np.matmul multiplies faster than np.einsum, but its operands must first be copied into shape. These say when it pays.
_MIN_MATMUL_ENTRIES = 1000  # in both operands together
_MIN_MATMUL_WORK = 64  # multiplications for each pair of matrices in a stack
_MIN_LONG_AXIS = 16  # np.einsum is itself fast along a shared last axis of this length

ROUNDING_TOLERANCE = 1e-14  # a difference below this share of its terms' magnitude counts as rounding error


class Semiring(NamedTuple):
    """A representation of probabilities, with its operations."""

    contract: Callable[..., Any]  # multiplies factors and sums variables out, with the arguments of np.einsum
    times: np.ufunc
    divide: np.ufunc
    plus: np.ufunc
    decode: Callable[[Any], Any]  # converts to ordinary probabilities


@lru_cache(maxsize=4096)
def parse_subscripts(subscripts: str) -> tuple[list[str], str, str]:
    """Return the letters of each operand, those of the result, and those that are summed out."""
    operands, result = subscripts.split("->")
    summed = "".join(letter for letter in ascii_letters if letter in operands and letter not in result)
    return operands.split(","), result, summed


def align_axes(array: Any, axes: Sequence[Any], onto: Sequence[Any]) -> np.ndarray:
    """Return a view of an array, whose axes are labelled `axes`, that broadcasts against axes labelled `onto`."""
    ordered = np.transpose(array, [axes.index(axis) for axis in onto if axis in axes])
    return ordered[(*(slice(None) if axis in axes else None for axis in onto), ...)]


def multiply_factors(times: np.ufunc, subscripts: str, *arrays: Any) -> np.ndarray:
    """Return the full factor product, with the result's axes and then the summed axes flattened into one."""
    operands, result, summed = parse_subscripts(subscripts)
    product = reduce(times, [align_axes(*pair, result + summed) for pair in zip(arrays, operands, strict=True)])
    return np.reshape(product, (*np.shape(product)[: len(result)], -1))


def _sum_product(subscripts: str, *arrays: Any) -> Any:
    if len(arrays) != 2 or arrays[0].size + arrays[1].size < _MIN_MATMUL_ENTRIES:
        return np.einsum(subscripts, *arrays)
    first, second = arrays
    layouts = _plan_matmul(subscripts, first.shape + second.shape)
    if layouts is None:
        return np.einsum(subscripts, first, second)
    (left_axes, left_shape), (right_axes, right_shape), (axes, shape) = layouts
    stacks = first.transpose(left_axes).reshape(left_shape), second.transpose(right_axes).reshape(right_shape)
    return np.matmul(*stacks).reshape(shape).transpose(axes)


@lru_cache(maxsize=4096)
def _plan_matmul(subscripts: str, shapes: tuple[int, ...]) -> list[tuple[list[int], list[int]]] | None:
    """Return (axes, shape) for both operands and the result of a batched matrix product, or None to use einsum."""
    (left, right), result, summed = parse_subscripts(subscripts)
    if not set(left) & set(right) >= set(summed):
        return None
    sizes = dict(zip(left + right, shapes, strict=True))
    shared = [letter for letter in result if letter in left and letter in right]
    only_left = [letter for letter in left if letter not in right]
    only_right = [letter for letter in right if letter not in left]
    rows, inner, columns = (math.prod(sizes[letter] for letter in group) for group in (only_left, summed, only_right))
    has_long_axis = bool(shared) and shared[-1] == result[-1] and sizes[result[-1]] >= _MIN_LONG_AXIS
    work, copied = rows * inner * columns, rows * inner + inner * columns + rows * columns
    if inner == 1 or (shared and work < _MIN_MATMUL_WORK) or (has_long_axis and work < copied):
        return None
    product = shared + only_left + only_right
    return [
        ([left.index(letter) for letter in (*shared, *only_left, *summed)], [-1, rows, inner]),
        ([right.index(letter) for letter in (*shared, *summed, *only_right)], [-1, inner, columns]),
        ([product.index(letter) for letter in result], [sizes[letter] for letter in product]),
    ]


def _log_sum_product(subscripts: str, *arrays: Any) -> Any:
    return np.logaddexp.reduce(multiply_factors(np.add, subscripts, *arrays), axis=-1)


def _identity(value: Any) -> Any:
    return value


FLOATS = Semiring(_sum_product, np.multiply, np.divide, np.add, decode=_identity)
LOGS = Semiring(_log_sum_product, np.add, np.subtract, np.logaddexp, decode=np.exp)
FRACTIONS = FLOATS._replace(contract=np.einsum)


def logarithm(probabilities: Any) -> Any:
    """Return the natural logarithm, with log 0 = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def to_relative_weights(log_weights: np.ndarray) -> np.ndarray:
    """Return exp(log_weights - their maximum) along the last axis. A row that is all -inf gives zeros."""
    return np.exp(log_weights - log_weights.max(axis=-1, keepdims=True, initial=np.finfo(float).min))


def normalise_rows(counts: np.ndarray) -> np.ndarray:
    """Scale the last axis to sum to 1. A row of zeros becomes uniform."""
    totals = counts.sum(axis=-1, keepdims=True)
    if np.count_nonzero(totals > 0) == totals.size:
        return np.divide(counts, totals, out=np.empty(counts.shape))
    return np.divide(counts, totals, out=np.full(counts.shape, 1 / counts.shape[-1]), where=totals > 0)


def snap_to_zero(value: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
    """Replace a sum by 0 where it is only the rounding error of terms of this magnitude, as in a fair bet."""
    return np.where(abs(value) < ROUNDING_TOLERANCE * magnitude, 0 * magnitude, value)
