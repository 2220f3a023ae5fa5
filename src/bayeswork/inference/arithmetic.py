"""Operations on factors, each written like np.einsum, in floats, logarithms and Fractions."""

import math
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

_EINSUM_IS_QUICK_BELOW = 1000  # entries in the operands
_MATMUL_IS_QUICK_ABOVE = 64  # multiplications per pair of matrices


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
    summed = "".join(letter for letter in dict.fromkeys(operands) if letter not in result + ",")
    return operands.split(","), result, summed


def aligned(array: Any, letters: str, onto: str) -> np.ndarray:
    """A view of the array that broadcasts against axes in the order `onto`."""
    ordered = np.transpose(array, [letters.index(letter) for letter in onto if letter in letters])
    return ordered[(*(slice(None) if letter in letters else None for letter in onto), ...)]


def join(times: np.ufunc, subscripts: str, *arrays: Any) -> np.ndarray:
    """The whole product: the result's axes, then one axis over all that would be summed."""
    operands, result, summed = split(subscripts)
    product = reduce(times, [aligned(*pair, result + summed) for pair in zip(arrays, operands, strict=True)])
    return np.reshape(product, (*np.shape(product)[: len(result)], -1))


def _sum_product(subscripts: str, first: Any, second: Any = None) -> Any:
    if second is None:
        return np.einsum(subscripts, first)
    if first.size + second.size < _EINSUM_IS_QUICK_BELOW:
        return np.einsum(subscripts, first, second)
    (left, right), result, summed = split(subscripts)
    sizes = dict(zip(left + right, first.shape + second.shape, strict=True))
    shared = "".join([letter for letter in result if letter in left and letter in right])
    only_left = "".join([letter for letter in left if letter not in right])
    only_right = "".join([letter for letter in right if letter not in left])
    n_left, n_summed, n_right = (math.prod(map(sizes.get, group)) for group in (only_left, summed, only_right))
    if n_summed == 1 or (shared and n_left * n_summed * n_right < _MATMUL_IS_QUICK_ABOVE):
        return np.einsum(subscripts, first, second)
    product = np.matmul(
        aligned(first, left, shared + only_left + summed).reshape(-1, n_left, n_summed),
        aligned(second, right, shared + summed + only_right).reshape(-1, n_summed, n_right),
    )
    letters = shared + only_left + only_right
    return aligned(product.reshape([sizes[letter] for letter in letters]), letters, result)


def _log_sum_product(subscripts: str, *arrays: Any) -> Any:
    return np.logaddexp.reduce(join(np.add, subscripts, *arrays), axis=-1)


def logarithm(probabilities: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def from_logs(log_weights: np.ndarray) -> np.ndarray:
    """Weights along the last axis, scaled so that the largest is 1 unless all are 0."""
    return np.exp(log_weights - log_weights.max(axis=-1, keepdims=True, initial=np.finfo(float).min))


def _unchanged(value: Any) -> Any:
    return value


FLOATS = Arithmetic(_sum_product, np.multiply, np.divide, np.add, _unchanged)
LOGS = Arithmetic(_log_sum_product, np.add, np.subtract, np.logaddexp, np.exp)
FRACTIONS = FLOATS._replace(contract=np.einsum)
