"""Influence diagrams and the value of perfect information, against a search of every policy."""

import pickle
import random

import pytest
from influence_diagrams import best_utility, outcomes, random_diagram, wildcatter, worth
from small_networks import binary, grid, star

import bayeswork as bw

OIL = wildcatter()
BET = bw.Decision("Bet", ["n", "y"])


def find_descendants(nodes, names):
    """Return the named variables, and the chance variables that they affect."""
    found = set(names)
    for node in nodes:
        if isinstance(node, bw.Node) and found.intersection(node.parents):
            found.add(node.name)
    return found


def random_case(seed):
    """Return a diagram, its network in another order, and possible evidence: hard, soft and on decisions."""
    rng = random.Random(seed)
    nodes = random_diagram(seed, decisions=1 + seed % 3, chances=4 - seed % 3 // 2)
    decisions = [node for node in nodes if isinstance(node, bw.Decision)]
    world = rng.choice(outcomes(nodes, {}))[0]
    given = {node.name: world[node.name] for node in decisions if rng.random() < 0.2}
    unknowable = find_descendants(nodes, {node.name for node in decisions} - given.keys())
    for node in nodes:
        if isinstance(node, bw.Node) and node.name not in unknowable and rng.random() < 0.3:
            given[node.name] = rng.choice([world[node.name], {state: rng.uniform(0.1, 3) for state in node.states}])
    return nodes, bw.Network(rng.sample(nodes, len(nodes))), given


SMALL = [seed for seed in range(70) if best_utility(*random_case(seed)[::2], most_policies=16) is not None]


@pytest.mark.parametrize("seed", SMALL)
def test_solve_equals_the_best_of_every_policy(seed):
    nodes, net, given = random_case(seed)
    best, expected = net.solve(given), best_utility(nodes, given)
    assert best.utility == pytest.approx(expected)
    assert best.network.solve(given).utility == pytest.approx(expected)
    assert float(best.explain(exact=True).result) == pytest.approx(expected)

    policies = [best.policy(node.name) for node in nodes if isinstance(node, bw.Decision)]
    rules = [(p.name, [name for name in p.index.names if name], p.to_dict()) for p in policies]

    def follows(world):
        for name, levels, options in rules:
            key = tuple(world[level] for level in levels) or ("always",)
            if options[key if len(key) > 1 else key[0]] != world[name]:
                return False
        return True

    assert worth(outcomes(nodes, given), follows) == pytest.approx(expected)


@pytest.mark.parametrize("seed", SMALL[:30])
def test_options_and_information_equal_the_best_of_every_policy(seed):
    nodes, net, given = random_case(seed)
    undecided = [node for node in nodes if isinstance(node, bw.Decision) and node.name not in given]
    for first in undecided[:1]:
        expected = [best_utility(nodes, given | {first.name: option}) for option in first.states]
        assert net.expected_utility(first.name, given).tolist() == pytest.approx(expected)
    for last in undecided[-1:]:
        for name, value in net.value_of_information(last.name, given).items():
            seeing = [node.changed(sees=list({*node.sees, name})) if node is last else node for node in nodes]
            assert value == pytest.approx(best_utility(seeing, given) - best_utility(nodes, given), abs=1e-9)
            assert value >= 0


def test_the_oil_wildcatter_gives_the_textbook_answers():
    best = OIL.solve()
    assert best.utility == pytest.approx(22.5)
    assert best.policy("T").to_dict() == {"always": "t"}
    assert best.policy("D")["t"][["no", "open", "closed"]].tolist() == ["f", "t", "t"]
    assert best.network.ask("P(D=t)") == pytest.approx(0.35 + 0.24)
    assert OIL.expected_utility("T").to_dict() == pytest.approx({"t": 22.5, "f": 20})
    assert OIL.expected_utility("D", {"T": "t", "R": "closed"}).to_dict() == pytest.approx({"t": 77.5, "f": -10})
    assert OIL.value_of_information("T").to_dict() == pytest.approx({"Oil": 55 - 22.5})
    assert OIL.value_of_information("D", {"T": "f"}).to_dict() == pytest.approx({"Oil": 55 - 20, "R": 0})
    assert pickle.loads(pickle.dumps(best)).policy("T").item() == "t"


def test_a_policy_leaves_out_what_the_evidence_contradicts():
    assert OIL.solve({"T": "t", "R": "no"}).policy("D").to_dict() == {("t", "no"): "f"}
    assert OIL.solve({"T": "f"}).policy("T").item() == "f"


def test_a_decision_remembers_what_an_earlier_one_saw():
    net = bw.Network(
        [
            binary("Coin", 0.5),
            binary("Noise", 0.5),
            bw.Decision("Look", ["n", "y"], sees=["Coin", "Noise"]),
            bw.Decision("Guess", ["n", "y"], sees="Look"),
            bw.Utility("Prize", lambda coin, guess: float(coin == guess), ["Coin", "Guess"]),
            bw.Utility("Fee", {"n": 0, "y": -0.25}, "Look"),
        ]
    )
    best = net.solve()
    assert best.utility == 1
    assert best.policy("Guess").index.names == ["Coin", "Look"]
    assert best.policy("Guess").xs("n", level="Look").to_dict() == {"n": "n", "y": "y"}


def test_a_fair_bet_is_worth_nothing_and_a_tie_goes_to_the_first_option():
    for chance in (0.1, 0.3, 0.7, 0.9):
        stakes = bw.Rules([({"Bet": "n"}, 0), ({"Win": "y"}, 10 - 10 * chance)], otherwise=-10 * chance)
        net = bw.Network([binary("Win", chance), BET, bw.Utility("Gain", stakes)])
        assert net.expected_utility("Bet").tolist() == [0, 0]
        assert net.solve().policy("Bet").item() == "n"


def test_a_rare_catastrophe_does_not_swamp_small_differences():
    loss = bw.Rules([({"Fire": "y"}, -1e15), ({"Bet": "y"}, 0.002)], otherwise=0.001)
    net = bw.Network([binary("Fire", 1e-18), BET, bw.Utility("Gain", loss)])
    assert net.expected_utility("Bet").tolist() == pytest.approx([0, 0.001], abs=1e-15)


def test_evidence_too_improbable_for_floats_still_decides():
    gain = bw.Utility("Gain", bw.Rules([({"Bet": "n"}, 0), ({"Y": "y"}, 3)], otherwise=-1))
    net = star(600, [0.01, 0.99]).replace(BET, gain)
    balanced = {f"X{n}": "ny"[n % 2] for n in range(600)}
    assert net.expected_utility("Bet", balanced).tolist() == pytest.approx([0, 1])


def test_a_network_too_wide_to_solve_is_refused():
    net = grid(12).replace(BET, bw.Utility("Gain", lambda bet, corner: float(bet == corner), ["Bet", "11,11"]))
    net.memory_limit = 10_000
    with pytest.raises(bw.TooLargeError):
        net.solve()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: OIL.solve({"R": "open"}), "evidence on R depends on an open decision: T"),
        (lambda: OIL.expected_utility("T", {"R": ["no", "open"]}), "evidence on R depends on an open decision: T"),
        (lambda: OIL.expected_utility("D"), "D comes after an open decision: T"),
        (lambda: OIL.expected_utility("T", {"T": "t"}), "already decided"),
        (lambda: OIL.expected_utility("Oil"), "Oil is not a decision; choose from T, D"),
        (lambda: OIL.solve().policy("Oil"), "'Oil' is not a decision; choose from T, D"),
        (lambda: OIL.solve({"T": {"t": 1, "f": 2}}), "give it one option"),
        (lambda: OIL.solve({"T": "f", "R": "open"}), "probability 0"),
        (lambda: OIL.replace(BET).solve(), "decisions (Bet and T|T and Bet|Bet and D) have no order"),
        (lambda: bw.Network([BET]).solve(), "needs utilities"),
    ],
)
def test_what_has_no_answer_is_refused_by_name(call, message):
    with pytest.raises(bw.BayesworkError, match=message):
        call()


def test_diagrams_from_other_programs_have_their_known_expected_utility(corpora):
    assert bw.load(corpora / "networks/agrum_oil_wildcatter.xml").solve().utility == pytest.approx(22.5)
    holmes = bw.load(corpora / "networks/genie_decision.xdsl")
    assert holmes.solve().utility == 0
    options = holmes.expected_utility("Holme_s_decision", {"Phone_Call": "Phoned"})
    assert options.round(3).tolist() == [0, -2.937, -8.583]


@pytest.mark.parametrize("seed", range(5))
def test_information_for_all_variables_at_once_equals_letting_the_decision_see_each(seed):
    nodes = random_diagram(seed, chances=14, decisions=1 + seed % 3, most_seen=2)
    net = bw.Network(nodes)
    for decision in (node for node in nodes if isinstance(node, bw.Decision)):
        for name, value in net.value_of_information(decision.name).items():
            seeing = net.replace(decision.changed(sees=list(dict.fromkeys([*decision.sees, name]))))
            assert value == pytest.approx(seeing.solve().utility - net.solve().utility, abs=1e-9)


def test_information_is_weighed_under_evidence_too_improbable_for_floats():
    gain = bw.Utility("Gain", bw.Rules([({"Bet": "n"}, 0), ({"Y": "y"}, 3)], otherwise=-1))
    net = star(600, [0.01, 0.99]).replace(BET, gain)
    balanced = {f"X{n}": "ny"[n % 2] for n in range(600)}
    assert net.value_of_information("Bet", balanced).to_dict() == pytest.approx({"Y": 1.5 - 1})


def test_independence_that_rests_on_a_policy_is_refused():
    with pytest.raises(bw.ModelError, match="open decision: D"):
        OIL.independent("R", "D")
    assert OIL.independent("Oil", "T")
    assert not OIL.solve().network.independent("R", "D")


def test_the_next_test_is_chosen_among_what_no_open_decision_affects():
    net = OIL.replace(bw.Node("Seep", ["n", "y"], {"dry": 1, "wet": 0, "soak": 0}, "Oil"))
    assert net.next_test("Oil").to_dict() == pytest.approx({"Seep": 1})
    assert net.next_test("Oil", {"T": "t"}).index.tolist() == ["Seep", "R"]
    with pytest.raises(bw.ModelError, match="open decision: T"):
        net.next_test("Oil", {"R": "open"})
