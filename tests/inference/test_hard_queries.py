"""Questions on which pgmpy 1.1.2 goes wrong, with the values worked by hand, and real networks beside pgmpy."""

import itertools
import random

import pytest
from brute_force import mass, random_nodes, worlds
from small_networks import binary, chain, grid, star

import bayeswork as bw


@pytest.mark.parametrize("order", list(itertools.permutations("PQE")))
def test_tables_that_become_equal_both_count(order):
    twins = [binary(name, [0.3, 0.3, 0.9, 0.9], ["X", "E"]) for name in "PQ"]
    net, given = bw.Network([binary("X", 0.2), binary("E", 0.5), *twins]), dict.fromkeys(order, "y")
    assert net.query("X", given)["y"] == pytest.approx(9 / 13)
    assert net.most_likely(given) == {"X": "y"}


def test_most_likely_heeds_the_evidence():
    assert chain().most_likely({"C": "y"}) == {"A": "y", "B": "y"}
    assert chain().probability(chain().most_likely()) == pytest.approx(0.504)


def test_most_likely_on_a_long_chain_needs_only_small_tables():
    links = [binary(n, [0.9, 0.1], [n - 1]) for n in range(1, 1200)]
    best = bw.Network([binary(0, 0.6), *links], memory_limit=1e6).most_likely()
    assert list(best.values()) == ["y", "n"] * 600


@pytest.mark.parametrize("engine", ["bayeswork", "pgmpy"])
@pytest.mark.parametrize(
    ("b", "target", "given"),
    [((0, 1), "C", {"A": "n", "B": "y"}), ((0, 0), "A", {"B": "y"}), ((0, 0), "C", {"B": "y"})],
)
def test_impossible_evidence_is_refused_whether_or_not_it_bears_on_the_target(b, target, given, engine):
    with pytest.raises(bw.ImpossibleEvidenceError, match="B=y"):
        chain(b).query(target, given, engine=engine)


@pytest.mark.parametrize(
    ("given", "is_possible"),
    [
        ({"Copy": "y"}, True),
        ({"Copy": "y", "Twin": "y"}, True),
        ({"Copy": "y", "Twin": "n"}, False),
        ({"Copy": "y", "A": "n"}, False),
        ({"Copy": "y", "A": {"n": 1, "y": 0}}, False),
        ({"Copy": "y", "B": {"n": 1, "y": 0}}, False),
        ({"Copy": {"n": 0, "y": 1}, "Twin": "n"}, False),
        ({"Both": "y"}, False),
        ({"Both": "n", "Copy": "y"}, True),
    ],
)
def test_findings_far_from_the_target_are_refused_only_if_no_state_of_their_causes_allows_them(given, is_possible):
    copies = [binary(name, [0, 1], [parent]) for name, parent in (("B", "A"), ("Copy", "B"), ("Twin", "A"))]
    never = [binary("Never", 0), binary("Both", [0, 0, 0, 1], ["A", "Never"])]
    net = bw.Network([binary("Far", 0.3), binary("A", 0.5), *copies, *never])
    if is_possible:
        assert net.query("Far", given)["y"] == pytest.approx(0.3)
    else:
        with pytest.raises(bw.ImpossibleEvidenceError):
            net.query("Far", given)


@pytest.mark.parametrize(
    ("chances", "ys", "ns", "expected"),
    [((0.4, 0.6), 601, 599, 9 / 13), ((0.001, 0.00101), 108, 0, 1 / (1 + 1.01**-108)), ((0.1, 0.9), 350, 350, 0.5)],
)
def test_many_findings_do_not_underflow(chances, ys, ns, expected):
    net = star(ys + ns, chances)
    given = {f"X{n}": "y" if n < ys else "n" for n in range(ys + ns)}
    assert [net.query("Y", given)["y"] for _ in range(6)] == pytest.approx([expected] * 6)
    assert net.marginals(given)["Y", "y"] == pytest.approx(expected)
    assert net.probability({"Y": "y", "X0": "y"}, given) == pytest.approx(expected)
    assert net.sample(4000, given, seed=0)["Y"].eq("y").mean() == pytest.approx(expected, abs=0.03)
    assert expected == 0.5 or net.most_likely(given) == {"Y": "y"}
    with pytest.raises(bw.BayesworkError, match="underflow"):
        net.query("Y", given, engine="pgmpy")


def test_a_question_is_refused_only_if_an_order_chosen_for_it_is_too_large():
    net = grid(8)
    expected = net.query("0,0", {"7,7": "y"}, engine="pgmpy")
    net.memory_limit = 75_000  # 0.1.0 answered within this; the network's usual order does not
    assert list(net.query("0,0", {"7,7": "y"})) == pytest.approx(list(expected))


def test_variables_are_summed_before_a_large_product_is_built_whole():
    nodes = random_nodes(4, size=45, zeros=0)
    net, name = bw.Network(nodes, memory_limit=175_000), nodes[0].name  # 0.1.0 answered within this
    assert list(net.marginals()[name]) == pytest.approx(list(bw.Network(nodes).query(name, engine="pgmpy")))


@pytest.mark.parametrize("limit", [200, 1000, 4000, 16_000])
def test_asking_again_never_changes_what_is_refused(limit):
    net, outcomes = grid(6), set()
    net.memory_limit = limit
    for _ in range(7):
        try:
            outcomes.add(round(net.query("2,2", {f"5,{n}": "y" for n in range(6)})["y"], 9))
        except bw.TooLargeError:
            outcomes.add("refused")
    assert len(outcomes) == 1


def test_tiny_entries_survive_a_repeated_question():
    net = star(4, [1e-120, 2e-120])
    given = {f"X{n}": "y" for n in range(4)}
    assert [net.query("Y", given)["y"] for _ in range(8)] == pytest.approx([16 / 17] * 8)


@pytest.mark.parametrize("seed", range(30))
def test_a_repeated_question_equals_enumeration_for_every_value(seed):
    nodes = random_nodes(seed, zeros=0.3)
    net, joint = bw.Network(nodes), worlds(nodes)
    target, soft, *observed = nodes[:5]
    extra = {soft.name: dict(zip(soft.states, range(4), strict=False))} if seed % 2 else {}
    for states in itertools.product(*(node.states for node in observed)):
        given = dict(zip([node.name for node in observed], states, strict=True)) | extra
        if total := mass(joint, given):
            expected = [mass(joint, given, {target.name: state}) / total for state in target.states]
            assert list(net.query(target.name, given)) == pytest.approx(expected, abs=1e-12)
        else:
            with pytest.raises(bw.ImpossibleEvidenceError):
                net.query(target.name, given)


@pytest.mark.parametrize("weights", [{"n": 0.2, "y": 0.8}, {"y": 4, "n": 1}, {"y": 4e300, "n": 1e300}])
def test_soft_evidence_is_rescaled_aligned_and_forgotten(weights):
    net = chain()
    assert net.query("A", {"C": weights})["y"] == pytest.approx(0.4298, abs=5e-5)
    assert net.most_likely() == {"A": "n", "B": "n", "C": "n"}


@pytest.mark.parametrize("weights", [{"y": 1}, {"y": -1, "n": 1}, {"y": 0, "n": 0}, {"y": float("inf"), "n": 1}])
def test_bad_soft_evidence_is_named(weights):
    with pytest.raises(bw.BayesworkError, match="soft evidence on C"):
        chain().query("A", {"C": weights})


def test_a_derivative_too_steep_for_a_float_is_refused():
    net = bw.Network([binary("Y", 0), *star(120, [0.001, 0.9]).nodes[1:]])
    with pytest.raises(bw.BayesworkError, match="CPT of Y"):
        net.sensitivity({"Y": "y"}, {f"X{n}": "y" for n in range(120)})


def test_an_observed_target_has_all_the_mass():
    assert list(chain().query("A", {"A": "y", "C": "n"})) == [0, 1]


def test_an_intervention_keeps_evidence_and_spares_ancestors():
    y = binary("Y", [0.1, 0.5, 0.3, 0.9], ["X", "W"])
    net = bw.Network([binary("Z", 0.5), binary("W", 0.5), binary("X", [0.2, 0.8], ["Z"]), y])
    assert net.do({"X": "y"}).query("Y", {"W": "y"})["y"] == pytest.approx(0.9)
    net = bw.Network([binary("A", 0.4), binary("B", [0.3, 0.8], ["A"]), binary("Y", [0.1, 0.2, 0.3, 0.9], ["A", "B"])])
    assert net.do({"A": "y", "B": "y"}).query("Y")["y"] == pytest.approx(0.9)
    assert net.do({"B": "y"}).query("A")["y"] == pytest.approx(0.4)


def test_an_intervention_can_force_what_never_happens():
    assert set(chain((0, 0)).do({"B": "y"}).sample(50, seed=0)["B"]) == {"y"}
    with pytest.raises(bw.BayesworkError, match="one state"):
        chain().do({"B": {"n": 0.5, "y": 0.5}})


def test_independence_is_quick_where_the_paths_are_countless():
    assert grid(30).independent("29,29", "0,0", given=["0,1", "1,0"])
    assert not grid(30).independent("29,29", "0,0", given=["0,1"])


def test_independence_takes_groups_and_refuses_overlaps():
    assert not chain().independent("A", ("B", "C"))
    with pytest.raises(bw.BayesworkError, match="B cannot be in two parts"):
        chain().independent("A", "B", given=["B"])


def test_real_networks_agree_with_pgmpy(corpora):
    paths = sorted((corpora / "bnlearn").glob("*.bif.gz"))
    assert len(paths) == 14
    for path in paths:
        assert_agrees_with_pgmpy(bw.load(path).to_pgmpy())


def assert_agrees_with_pgmpy(model):
    from pgmpy.inference import VariableElimination

    net, reference, rng = bw.Network.from_pgmpy(model), VariableElimination(model), random.Random(0)
    for case in net.sample(3, seed=0).to_dict("records"):
        target, *observed = rng.sample(net.variables, 4)
        given = {variable: case[variable] for variable in observed}
        expected = reference.query([target], given, show_progress=False).values
        assert list(net.query(target, given)) == pytest.approx(expected, abs=1e-9)
    assert list(net.marginals(given)[target]) == pytest.approx(expected, abs=1e-9)
