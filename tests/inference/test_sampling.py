import numpy as np
import pytest
from brute_force import mass, random_findings, random_nodes, worlds
from small_networks import binary, chain, grid, star

import bayeswork as bw

METHODS = ["likelihood-weighting", "rejection", "gibbs"]


@pytest.mark.parametrize("seed", range(20))
def test_samples_follow_the_enumerated_posterior(seed):
    nodes = random_nodes(seed, size=4)
    joint, given = worlds(nodes), random_findings(nodes, seed, seed % 3)
    if seed % 2:
        given[nodes[0].name] = dict(zip(nodes[0].states, range(1, 5), strict=False))
    given = given if mass(joint, given) else {}
    shares = bw.Network(nodes).sample(20_000, given, seed).value_counts(normalize=True).to_dict()
    for world, p in joint:
        expected = mass([(world, p)], given) / mass(joint, given)
        assert shares.get(tuple(world.values()), 0) == pytest.approx(expected, abs=5 * (expected / 20_000) ** 0.5)


@pytest.mark.parametrize("size", [1, 3, 7, 127, 128, 300])
def test_every_state_is_drawn_in_proportion(size):
    table = np.arange(1, size + 1) % 3
    drawn = bw.Network([bw.Node("A", range(size), table / table.sum())]).sample(100_000, seed=0)["A"]
    assert list(drawn.value_counts(normalize=True, sort=False)) == pytest.approx(table / table.sum(), rel=0.3, abs=0)


def test_a_seed_repeats_and_leaves_the_global_generator_alone():
    np.random.seed(5)
    expected = np.random.rand()
    np.random.seed(5)
    net = chain((0, 0))
    assert net.sample(50, seed=1).equals(net.sample(50, seed=1))
    assert all(net.estimate("C", method=m, seed=1).equals(net.estimate("C", method=m, seed=1)) for m in METHODS)
    assert np.random.rand() == expected
    assert {name: list(column.cat.categories) for name, column in net.sample(1).items()} == {
        name: ["n", "y"] for name in "ABC"
    }


@pytest.mark.parametrize("method", METHODS)
def test_standard_errors_measure_the_distance_from_enumeration(method):
    distances = []
    for seed in range(40):
        nodes = random_nodes(seed, size=5, zeros=0)
        joint, target, given = worlds(nodes), nodes[0], random_findings(nodes[2:], seed, 1)
        given[nodes[1].name] = dict(zip(nodes[1].states, range(2, 6), strict=False))
        estimate = bw.Network(nodes).estimate(target.name, given, method, samples=4000, seed=seed)
        assert list(estimate.index) == list(target.states)
        exact = mass(joint, given, {target.name: target.states[0]}) / mass(joint, given)
        distances.append((estimate["probability"].iloc[0] - exact) / estimate["stderr"].iloc[0])
    assert 0.65 < np.sqrt(np.mean(np.square(distances))) < 1.4


@pytest.mark.parametrize("method", METHODS)
def test_impossible_or_misspelt_evidence_is_an_error(method):
    net = chain((0, 0))
    for call in (lambda given: net.estimate("A", given, method), lambda given: net.sample(5, given)):
        with pytest.raises(bw.ImpossibleEvidenceError):
            call({"B": "y"})
        with pytest.raises(bw.UnknownNameError):
            call({"B": "zz"})


def test_a_state_that_was_never_drawn_keeps_its_row_and_some_doubt():
    estimate = bw.Network([binary("A", 1e-6)]).estimate("A", method="rejection", samples=1000, seed=0)
    assert estimate.loc["y", "probability"] == 0
    assert estimate.loc["y", "stderr"] > 1e-6


def test_rejection_says_when_nothing_is_accepted():
    with pytest.raises(bw.BayesworkError, match="none of 10,000 samples"):
        chain((1e-9, 1e-9)).estimate("A", {"B": "y"}, "rejection", seed=0)


@pytest.mark.parametrize("method", ["likelihood-weighting", "gibbs"])
def test_many_findings_are_weighed_in_logarithms(method):
    estimate = star(400, [0.1, 0.1002]).estimate("Y", {f"X{n}": "y" for n in range(400)}, method, seed=0)
    assert estimate.loc["y", "probability"] == pytest.approx(1 / (1 + 1.002**-400), abs=0.02)


def test_weighting_finds_a_rare_cause():
    net = bw.Network([binary("Cause", 1e-7), *(binary(n, [0.01, 0.9], ["Cause"]) for n in range(5))])
    odds = 1e-7 * 90**5
    estimate = net.estimate("Cause", dict.fromkeys(range(5), "y"), seed=0)
    assert estimate.loc["y", "probability"] == pytest.approx(odds / (1 + odds), abs=0.002)


def test_weighting_is_unbiased_and_its_error_true_for_a_state_that_few_samples_reach():
    """One sample in 1,000 from the CPTs has a burglary, and carries 16 times the usual weight."""
    net, exact = bw.example("burglary").network, 0.001 * 0.849 / 0.0521
    runs = [net.estimate("Burglary", {"JohnCalls": "yes"}, samples=1000, seed=seed).loc["yes"] for seed in range(30)]
    estimates, errors = np.transpose(runs)
    assert estimates.mean() == pytest.approx(exact, rel=0.1)
    assert np.sqrt(np.mean(((estimates - exact) / errors) ** 2)) < 1.5


def test_weighting_is_steered_towards_many_unlikely_findings():
    pairs = [node for n in range(40) for node in (binary(f"H{n}", 0.5), binary(f"E{n}", [0.01, 0.9], [f"H{n}"]))]
    estimate = bw.Network(pairs).estimate("H0", {f"E{n}": "y" for n in range(40)}, seed=0)
    assert estimate.loc["y", "probability"] == pytest.approx(90 / 91, abs=0.01)


def agreeing_pairs(count):
    """Findings that each tie two causes together, which no guide to a single cause can foresee."""
    causes = [binary(f"{side}{n}", 0.5) for n in range(count) for side in "AB"]
    ties = [binary(f"E{n}", [0.9, 0.001, 0.001, 0.9], [f"A{n}", f"B{n}"]) for n in range(count)]
    return bw.Network(causes + ties), {f"E{n}": "y" for n in range(count)}


def test_collapsed_weights_are_refused():
    net, given = agreeing_pairs(20)
    with pytest.raises(bw.BayesworkError, match="effective sample size is only"):
        net.estimate("A0", given, seed=0)


def test_stuck_chains_are_refused():
    net, given = agreeing_pairs(16)
    with pytest.raises(bw.BayesworkError, match="stuck"):
        net.estimate("A0", given, "gibbs", samples=100, seed=0)


@pytest.mark.parametrize(("prior", "copy"), [(0.3, [0, 1]), (0.001, [0, 1]), (0.3, [0.002, 0.998])])
def test_gibbs_is_not_trapped_by_zeros(prior, copy):
    net = bw.Network([binary("A", prior), binary("B", copy, ["A"])])
    estimate = net.estimate("B", method="gibbs", seed=0).loc["y"]
    assert abs(estimate["probability"] - np.dot([1 - prior, prior], copy)) < 4 * estimate["stderr"] < 0.03


@pytest.mark.parametrize(
    ("name", "target", "given"),
    [
        ("asia", "lung", {"xray": "yes", "dysp": "yes"}),
        ("alarm", "INTUBATION", {"BP": "LOW", "SAO2": "LOW", "HRBP": "HIGH"}),
    ],
)
def test_gibbs_answers_on_standard_networks(corpora, name, target, given):
    net = bw.load(corpora / "bnlearn" / f"{name}.bif.gz")
    estimate = net.estimate(target, given, "gibbs", seed=0)
    assert ((estimate["probability"] - net.query(target, given, engine="pgmpy")).abs() < 4 * estimate["stderr"]).all()


@pytest.mark.parametrize("count", [-1, 2.5, "many", 10**12])
def test_a_bad_number_of_samples_is_refused(count):
    with pytest.raises(bw.BayesworkError, match="samples"):
        chain().sample(count)


def rare_together(causes, chance, leak):
    """Evidence that only all the causes together, or a leak, can explain."""
    names = [f"C{n}" for n in range(causes)]
    effect = binary("E", [leak] * (2**causes - 1) + [1], names)
    return bw.Network([*(binary(name, chance) for name in names), effect])


def test_weighting_finds_rare_causes_that_must_occur_together():
    estimate = rare_together(4, 0.01, 1e-8).estimate("C0", {"E": "y"}, seed=0)
    assert estimate.loc["y", "probability"] == pytest.approx(0.505, abs=0.1)


@pytest.mark.parametrize(
    ("method", "side", "memory_limit"), [("likelihood-weighting", 16, 4_000_000), ("gibbs", 6, 180_000)]
)
def test_a_dozen_rare_causes_are_found_where_no_exact_answer_can_check(method, side, memory_limit):
    alarm = rare_together(12, 0.001, 1e-38).nodes[-1]
    causes = [binary(f"C{n}", [0.001, 0.001], [f"{side - 1},{n % side}"]) for n in range(12)]
    net = bw.Network([*causes, alarm, *grid(side).nodes], memory_limit=memory_limit)
    with pytest.raises(bw.TooLargeError):
        net.query("C0", {"E": "y"})
    estimate = net.estimate("C0", {"E": "y"}, method, 1000, seed=0)
    assert estimate.loc["y", "probability"] == pytest.approx(0.990, abs=0.01)


def competing_groups():
    """Either of two groups of rare causes explains E, and one is a hundred times as likely as the other."""
    nodes = [binary("E", [0, 1, 1, 1], ["All C", "All D"])]
    for group, chance in ("C", 0.01), ("D", 0.01 / 100 ** (1 / 12)):
        causes = [binary(f"{group}{n}", chance) for n in range(12)]
        nodes += [*causes, binary(f"All {group}", [0] * (2**12 - 1) + [1], [cause.name for cause in causes])]
    return nodes, 100 / 101


def rare_switch():
    """C0 is all but impossible, yet each finding is 9 times as likely under it, through two causes that agree."""
    causes = [binary(f"{side}{n}", 0.5) for n in range(25) for side in "AB"]
    ties = [binary(f"E{n}", [0.05] * 4 + [0.9, 0, 0, 0.9], ["C0", f"A{n}", f"B{n}"]) for n in range(25)]
    return [binary("C0", 9.0**-25), *causes, *ties], 0.5


@pytest.mark.parametrize("case", [competing_groups, rare_switch])
def test_explanations_that_no_single_variable_shows_are_found_without_an_exact_answer(case):
    nodes, expected = case()
    wide = [*grid(16).nodes, binary("E wide", [0.5, 0.5], ["15,15"]), binary("T", [0, 0, 1, 1], ["C0", "15,15"])]
    net = bw.Network(nodes + wide, memory_limit=5_000_000)
    given = {name: "y" for name in net.variables if name.startswith("E")}
    with pytest.raises(bw.TooLargeError):
        net.query("T", given)
    estimate = net.estimate("T", given, seed=0).loc["y"]
    assert abs(estimate["probability"] - expected) < 4 * estimate["stderr"] < 0.1


@pytest.mark.parametrize("seed", [-1, 1.5, "a"])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(bw.BayesworkError, match="seed"):
        chain().sample(1, seed=seed)
