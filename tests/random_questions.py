"""Seeded random questions, with their answers by enumeration."""

import operator
import random

from brute_force import random_nodes, worlds

import bayeswork as bw

SIGNS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def random_event(rng, nodes, depth):
    """An event's text, and a function that says whether it holds in a world."""
    if depth == 0:
        node = rng.choice(nodes)
        state = rng.choice(node.states)
        sign = rng.choice(list(SIGNS) if type(state) is int else ["=", "!="])
        return f"{node.name}{sign}{state}", lambda world: SIGNS[sign](world[node.name], state)
    texts, tests = zip(*(random_event(rng, nodes, rng.randrange(depth)) for _ in range(rng.randint(2, 4))), strict=True)
    word, combine = rng.choice([("and", all), ("or", any), ("or", any)])
    text = f"({f' {word} '.join(texts)})"
    if rng.random() < 0.3:
        return f"not {text}", lambda world: not combine(test(world) for test in tests)
    return text, lambda world: combine(test(world) for test in tests)


def random_question(seed):
    """Nodes, a question with an event on each side of the bar, do and soft evidence, and its answer or None."""
    rng, nodes = random.Random(seed), random_nodes(seed, size=5)
    (event, holds), (condition, is_given) = random_event(rng, nodes, 2), random_event(rng, nodes, 2)
    forced, weighed = rng.sample(nodes, 2)
    state, likelihoods = rng.choice(forced.states), {state: rng.randint(1, 9) for state in weighed.states}
    certain = bw.Node(forced.name, forced.states, [float(other == state) for other in forced.states])
    joint = [(w, p * likelihoods[w[weighed.name]]) for w, p in worlds([certain if n is forced else n for n in nodes])]
    total = sum(p for world, p in joint if is_given(world))
    both = sum(p for world, p in joint if is_given(world) and holds(world))
    ratio = ":".join(map(str, likelihoods.values()))
    text = f"P({event} | {condition}, do({forced.name}={state}), {weighed.name} ~ {ratio})"
    return nodes, text, both / total if total else None
