import itertools
import math

import pytest
from brute_force import mass, random_findings, random_nodes, worlds

import bayeswork as bw

SEEDS = range(60)


def case(seed, soft=False):
    nodes = random_nodes(seed)
    given = random_findings(nodes, seed, seed % 4)
    if soft:
        node = nodes[seed % len(nodes)]
        given[node.name] = {state: (3 * place + seed) % 5 for place, state in enumerate(node.states)}
    joint = worlds(nodes)
    return nodes, bw.Network(nodes), given, joint, mass(joint, given)


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_exact_answers_equal_enumeration(seed, soft):
    nodes, net, given, joint, total = case(seed, soft)
    event = random_findings(nodes, seed + 1, 1 + seed % 3)
    if total == 0:
        calls = [net.marginals, net.most_likely, lambda given: net.probability(event, given)]
        calls += [lambda given, node=node: net.query(node.name, given) for node in nodes]
        for call in calls:
            with pytest.raises(bw.ImpossibleEvidenceError):
                call(given)
        return
    marginals = net.marginals(given)
    for node in nodes:
        expected = [mass(joint, given, {node.name: state}) / total for state in node.states]
        answer = net.query(node.name, given)
        assert list(answer.index) == list(node.states)
        assert list(answer) == pytest.approx(expected, abs=1e-12)
        assert [marginals[node.name, state] for state in node.states] == pytest.approx(expected, abs=1e-12)
    assert net.probability(event, given) == pytest.approx(mass(joint, given, event) / total, abs=1e-12)
    names = [nodes[3].name, nodes[0].name]
    for states, p in net.query(names, given).items():
        assert p == pytest.approx(mass(joint, given, dict(zip(names, states, strict=True))) / total, abs=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_most_likely_equals_enumeration(seed):
    nodes, net, given, joint, total = case(seed, soft=seed % 2)
    given = given if total else {}
    best = net.most_likely(given)
    assert set(best) == {node.name for node in nodes if isinstance(given.get(node.name, {}), dict)}
    assert mass(joint, given, best) == pytest.approx(max(mass([world], given) for world in joint))
    names = [node.name for node in nodes[:3]]
    choices = [dict(zip(names, row, strict=True)) for row in itertools.product(*(n.states for n in nodes[:3]))]
    expected = max(mass(joint, given, choice) for choice in choices)
    assert mass(joint, given, net.most_likely(given, names)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_pgmpy_engine_and_round_trip_equal_enumeration(seed):
    nodes, net, given, joint, total = case(seed, soft=seed % 2)
    target = nodes[1]
    if total == 0:
        with pytest.raises(bw.ImpossibleEvidenceError):
            net.query(target.name, given, engine="pgmpy")
        return
    expected = [mass(joint, given, {target.name: state}) / total for state in target.states]
    assert list(net.query(target.name, given, engine="pgmpy")) == pytest.approx(expected)
    assert list(bw.Network.from_pgmpy(net.to_pgmpy()).query(target.name, given)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_reordering_keeps_the_joint_and_needs_every_parent(seed):
    nodes = random_nodes(seed, size=5)
    net, names = bw.Network(nodes), [node.name for node in nodes]
    rebuilt = net.reorder(names)
    assert list(rebuilt.query(names)) == pytest.approx([p for _, p in worlds(nodes)], abs=1e-12)
    for place, name in enumerate(names):
        needed = [p for p in names[:place] if not net.independent(name, p, set(names[:place]) - {p})]
        assert rebuilt.parents(name) == needed


@pytest.mark.parametrize("seed", range(20))
def test_graph_answers_equal_pgmpy(seed):
    net = bw.Network(random_nodes(seed, size=7))
    model = net.to_pgmpy()
    x, y, *rest = net.variables
    given = rest[: seed % 4]
    for first, second in itertools.permutations([x, y, *rest[3:]], 2):
        assert net.independent(first, second, given) == (not model.is_dconnected(first, second, observed=given))
    assert set(net.markov_blanket(x)) == set(model.get_markov_blanket(x))
    ours = {(s.variable, frozenset(s.others), frozenset(s.given)) for s in net.independencies()}
    theirs = model.local_independencies(net.variables).get_assertions()
    assert ours == {(*s.event1, s.event2, s.event3) for s in theirs}


@pytest.mark.parametrize("seed", range(20))
def test_do_equals_the_truncated_product(seed):
    nodes = random_nodes(seed)
    forced = random_findings(nodes, seed, 2)
    cut = [
        bw.Node(n.name, n.states, [float(s == forced[n.name]) for s in n.states]) if n.name in forced else n
        for n in nodes
    ]
    answer = bw.Network(nodes).do(forced).query([node.name for node in nodes])
    assert list(answer) == pytest.approx([p for _, p in worlds(cut)], abs=1e-12)


def entropy(probabilities):
    return -sum(p * math.log2(p) for p in probabilities if p > 0)


@pytest.mark.parametrize("seed", range(20))
def test_next_test_and_influence_equal_enumeration(seed):
    nodes, net, given, joint, total = case(seed, soft=seed % 2)
    given, total = (given, total) if total else ({}, 1)
    target = nodes[2]
    outcomes = [{target.name: state} for state in target.states]
    bits = net.next_test(target.name, given)
    assert list(bits) == pytest.approx(sorted(bits, reverse=True))
    assert set(bits.index) == {n.name for n in nodes if isinstance(given.get(n.name, {}), dict)} - {target.name}
    for name, value in bits.items():
        results = [{name: state} for state in net.states(name)]
        apart = sum(entropy(mass(joint, given, one) / total for one in side) for side in (outcomes, results))
        together = entropy(mass(joint, given, a, b) / total for a in outcomes for b in results)
        assert value == pytest.approx(apart - together, abs=1e-10)
    without = net.influence(target.name, given)
    assert set(without.index) == set(given)
    for name in given:
        rest = {other: finding for other, finding in given.items() if other != name}
        assert list(without.loc[name]) == pytest.approx([mass(joint, rest, o) / mass(joint, rest) for o in outcomes])


def nudged(nodes, node, key, place, step):
    rows = dict(node.table) if node.parents else {(): node.table}
    row = rows[key]
    rest = sum(p for other, p in enumerate(row) if other != place)
    shares = [p / rest if rest else 1 / (len(row) - 1) for p in row]
    rows[key] = [p + step if other == place else p - step * shares[other] for other, p in enumerate(row)]
    changed = bw.Node(node.name, node.states, rows if node.parents else rows[()], node.parents)
    return [changed if other is node else other for other in nodes]


@pytest.mark.parametrize("seed", range(16))
def test_sensitivity_equals_finite_differences(seed):
    nodes = random_nodes(seed, size=4, most_parents=2)
    given, event = random_findings(nodes, seed, seed % 3), random_findings(nodes, seed + 7, 1 + seed % 2)
    given = given if mass(worlds(nodes), given) else {}
    report = bw.Network(nodes).sensitivity(event, given)
    derivatives = {(row.variable, row.given, row.state): row.derivative for row in report.itertuples()}
    for node in nodes:
        for key, place in itertools.product(node.table if node.parents else [()], range(len(node.states))):
            up, down = (worlds(nudged(nodes, node, key, place, step)) for step in (1e-6, -1e-6))
            slope = (mass(up, given, event) / mass(up, given) - mass(down, given, event) / mass(down, given)) / 2e-6
            row = ", ".join(f"{parent}={state}" for parent, state in zip(node.parents, key, strict=True))
            assert derivatives.pop((node.name, row, node.states[place])) == pytest.approx(slope, abs=1e-6)
    assert not derivatives
