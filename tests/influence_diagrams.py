"""Seeded random decision networks, and their best utility by trying every policy, with no code of the product's."""

import itertools
import math
import random

import bayeswork as bw


def random_diagram(seed, chances=4, decisions=2, utilities=3, zeros=0.2, most_seen=1):
    """Nodes in an order that the graph allows. Each decision follows the last one, directly or through an effect."""
    rng = random.Random(seed)
    kinds = ["chance"] * chances + ["decision"] * decisions
    rng.shuffle(kinds)
    nodes, after_last = [], []
    for number, kind in enumerate(kinds):
        if kind == "decision":
            seen = [node.name for node in rng.sample(nodes, rng.randint(0, min(most_seen, len(nodes))))]
            if after_last and not set(seen) & set(after_last):
                seen.append(rng.choice(after_last))
            nodes.append(bw.Decision(f"D{number}", rng.choice([["go", "stop"], [True, False], [1, 0]]), seen))
            after_last = [nodes[-1].name]
            continue
        states = rng.choice([["yes", "no"], [False, True], ["low", "mid", "high"]])
        parents = rng.sample(nodes, rng.randint(0, min(2, len(nodes))))
        rows = {key: _random_row(rng, len(states), zeros) for key in _combinations(parents)}
        nodes.append(bw.Node(f"V{number}", states, rows if parents else rows[()], [p.name for p in parents]))
        if any(parent.name in after_last for parent in parents):
            after_last.append(nodes[-1].name)
    variables = list(nodes)
    for number in range(utilities):
        parents = rng.sample(variables, rng.randint(1, 3))
        values = {key: rng.randint(-100, rng.choice([0, 100])) for key in _combinations(parents)}
        nodes.append(bw.Utility(f"U{number}", values, [parent.name for parent in parents]))
    return nodes


def _random_row(rng, size, zeros):
    weights = [0 if rng.random() < zeros else rng.uniform(0.05, 1) for _ in range(size)]
    weights[rng.randrange(size)] += 0.1
    return [weight / sum(weights) for weight in weights]


def _combinations(nodes):
    return list(itertools.product(*(node.states for node in nodes)))


def _entry(node, world):
    return node.table[tuple(world[parent] for parent in node.parents)] if node.parents else node.table


def outcomes(nodes, given):
    """Each world that the findings allow, its probability if its options are taken, and its total utility."""
    variables = [node for node in nodes if not isinstance(node, bw.Utility)]
    found = []
    for states in _combinations(variables):
        world = dict(zip([node.name for node in variables], states, strict=True))
        chance = math.prod(_entry(n, world)[n.states.index(world[n.name])] for n in nodes if isinstance(n, bw.Node))
        chance *= math.prod(v[world[name]] if isinstance(v, dict) else world[name] == v for name, v in given.items())
        if chance:
            found.append((world, chance, sum(_entry(node, world) for node in nodes if isinstance(node, bw.Utility))))
    return found


def worth(possible, follows):
    """The expected utility over those outcomes whose worlds follow a policy."""
    kept = [(chance, utility) for world, chance, utility in possible if follows(world)]
    return sum(chance * utility for chance, utility in kept) / sum(chance for chance, _ in kept)


def best_utility(nodes, given, most_policies=300):
    """The best expected utility of all policies that forget nothing, or None if there are too many to try.

    The last open decision is chosen afresh in each of its situations; every policy of the others is tried.
    """
    possible, known, deciders = outcomes(nodes, given), [], []
    for node in nodes:
        if isinstance(node, bw.Decision):
            known += node.sees
            if node.name not in given:
                deciders.append((node, list(known)))
            known.append(node.name)
    if not deciders:
        return worth(possible, lambda world: True)
    *earlier, (last, last_knows) = deciders
    slots = list({(n, tuple(world[k] for k in knows)): None for n, knows in earlier for world, *_ in possible})
    if math.prod(len(node.states) for node, _ in slots) > most_policies:
        return None
    best = -math.inf
    for options in itertools.product(*(node.states for node, _ in slots)):
        policy, totals, mass = dict(zip(slots, options, strict=True)), {}, 0
        for world, chance, utility in possible:
            if all(world[n.name] == policy[n, tuple(world[k] for k in knows)] for n, knows in earlier):
                by_option = totals.setdefault(tuple(world[k] for k in last_knows), dict.fromkeys(last.states, 0))
                by_option[world[last.name]] += chance * utility
                mass += chance / len(last.states)
        best = max(best, sum(max(by_option.values()) for by_option in totals.values()) / mass)
    return best


def wildcatter():
    """The oil wildcatter, with the figures of Cowell et al. as Bayes Net Toolbox has them."""
    readings = {"dry": [0.6, 0.3, 0.1, 0], "wet": [0.3, 0.4, 0.3, 0], "soak": [0.1, 0.4, 0.5, 0]}
    pays = {"dry": -70, "wet": 50, "soak": 200}
    results = ["no", "open", "closed", "none"]
    return bw.Network(
        [
            bw.Node("Oil", ["dry", "wet", "soak"], [0.5, 0.3, 0.2]),
            bw.Decision("T", ["t", "f"]),
            bw.Node("R", results, lambda test, oil: readings[oil] if test == "t" else "none", ["T", "Oil"]),
            bw.Decision("D", ["t", "f"], sees=["T", "R"]),
            bw.Utility("Cost", {"t": -10, "f": 0}, "T"),
            bw.Utility("Profit", lambda drill, oil: pays[oil] if drill == "t" else 0, ["D", "Oil"]),
        ]
    )
