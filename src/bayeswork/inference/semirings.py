"""Operations on factors, each written like np.einsum, in floats, logarithms and Fractions."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from string import ascii_letters
from typing import Any, NamedTuple

import numpy as np

_EINSUM_IS_QUICK_BELOW = 1000  # entries in the operands
_MATMUL_IS_QUICK_ABOVE = 64  # multiplications per pair of matrices
_LONG_LOOP = 16  # entries on a last axis that both operands share


class Arithmetic(NamedTuple):
    """A way to hold probabilities, and the operations on them."""

    contract: Callable[..., Any]
    times: np.ufunc
    divide: np.ufunc
    plus: np.ufunc
    decode: Callable[[Any], Any]


@lru_cache(maxsize=4096)
def split(subscripts: str) -> tuple[list[str], str, str]:
    """The letters of each operand, of the result, and those that are summed."""
    operands, result = subscripts.split("->")
    summed = "".join(letter for letter in ascii_letters if letter in operands and letter not in result)
    return operands.split(","), result, summed


def aligned(array: Any, letters: Sequence[Any], onto: Sequence[Any]) -> np.ndarray:
    """A view of the array that broadcasts against axes in the order `onto`."""
    ordered = np.transpose(array, [letters.index(letter) for letter in onto if letter in letters])
    return ordered[(*(slice(None) if letter in letters else None for letter in onto), ...)]


def join(times: np.ufunc, subscripts: str, *arrays: Any) -> np.ndarray:
    """The whole product: the result's axes, then one axis over all that would be summed."""
    operands, result, summed = split(subscripts)
    product = reduce(times, [aligned(*pair, result + summed) for pair in zip(arrays, operands, strict=True)])
    return np.reshape(product, (*np.shape(product)[: len(result)], -1))


def _sum_product(subscripts: str, *arrays: Any) -> Any:
    if len(arrays) != 2 or arrays[0].size + arrays[1].size < _EINSUM_IS_QUICK_BELOW:
        return np.einsum(subscripts, *arrays)
    first, second = arrays
    layouts = _as_matrices(subscripts, first.shape + second.shape)
    if layouts is None:
        return np.einsum(subscripts, first, second)
    (left_axes, left_shape), (right_axes, right_shape), (axes, shape) = layouts
    stacks = first.transpose(left_axes).reshape(left_shape), second.transpose(right_axes).reshape(right_shape)
    return np.matmul(*stacks).reshape(shape).transpose(axes)


@lru_cache(maxsize=4096)
def _as_matrices(subscripts: str, shapes: tuple[int, ...]) -> list[tuple[list[int], list[int]]] | None:
    """The axes and shapes that make a contraction a stack of matrix products, if that is quicker than einsum."""
    (left, right), result, summed = split(subscripts)
    if not set(left) & set(right) >= set(summed):
        return None
    sizes = dict(zip(left + right, shapes, strict=True))
    shared = [letter for letter in result if letter in left and letter in right]
    only_left = [letter for letter in left if letter not in right]
    only_right = [letter for letter in right if letter not in left]
    rows, inner, columns = (math.prod(sizes[letter] for letter in group) for group in (only_left, summed, only_right))
    has_long_loop = bool(shared) and shared[-1] == result[-1] and sizes[result[-1]] >= _LONG_LOOP
    work, moved = rows * inner * columns, rows * inner + inner * columns + rows * columns
    if inner == 1 or (shared and work < _MATMUL_IS_QUICK_ABOVE) or (has_long_loop and work < moved):
        return None
    product = shared + only_left + only_right
    return [
        ([left.index(letter) for letter in (*shared, *only_left, *summed)], [-1, rows, inner]),
        ([right.index(letter) for letter in (*shared, *summed, *only_right)], [-1, inner, columns]),
        ([product.index(letter) for letter in result], [sizes[letter] for letter in product]),
    ]


def _log_sum_product(subscripts: str, *arrays: Any) -> Any:
    return np.logaddexp.reduce(join(np.add, subscripts, *arrays), axis=-1)


def logarithm(probabilities: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def from_logs(log_weights: np.ndarray) -> np.ndarray:
    """Weights along the last axis, scaled so that the largest is 1 unless all are 0."""
    return np.exp(log_weights - log_weights.max(axis=-1, keepdims=True, initial=np.finfo(float).min))


def normalised(counts: np.ndarray) -> np.ndarray:
    """Counts as a table. A row with no counts is uniform."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.divide(counts, totals, out=np.full(counts.shape, 1 / counts.shape[-1]), where=totals > 0)


def _unchanged(value: Any) -> Any:
    return value


FLOATS = Arithmetic(_sum_product, np.multiply, np.divide, np.add, _unchanged)
LOGS = Arithmetic(_log_sum_product, np.add, np.subtract, np.logaddexp, np.exp)
FRACTIONS = FLOATS._replace(contract=np.einsum)
