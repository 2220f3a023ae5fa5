"""Independence in a joint table, which lies in its numbers: no one graph need show all of it."""

import math

import numpy as np

from bayeswork.questions.answerer import Answerer
from bayeswork.questions.syntax import Call, Separation


def factorises(side: Answerer, question: Separation) -> bool:
    """Whether P(x, y, z) P(z) = P(x, z) P(y, z) throughout."""
    groups = (question.x, question.y, question.given)
    shape = [math.prod(len(side.choices(Call("best", (name,)))) for name in group) for group in groups]
    joint = side.answer(Call("distribution", question.x + question.y + question.given)).to_numpy().reshape(shape)
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0, keepdims=True)
    return np.allclose(joint * joint.sum(axis=(0, 1)), apart, rtol=1e-9, atol=0)
