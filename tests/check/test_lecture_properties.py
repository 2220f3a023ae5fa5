"""The rules and identities that the lectures state. Each test carries its statement's id."""

import csv
import itertools
import math
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import bayeswork as bw

example = cache(bw.example)


def statement(name):
    return pytest.mark.parametrize((), [pytest.param(id=name)])


def statements(arguments, cases):
    return pytest.mark.parametrize(arguments, cases.values(), ids=cases.keys())


def network(name):
    return example(name).network


def worlds(net, variables=None):
    variables = variables or net.variables
    return [dict(zip(variables, row, strict=True)) for row in itertools.product(*map(net.states, variables))]


def conditional(net, world, variable, given):
    return net.probability({variable: world[variable]}, {name: world[name] for name in given})


def test_every_listed_property_has_a_test(corpora):
    with (corpora.parent / "lectures" / "numbers.csv").open(encoding="utf-8") as file:
        listed = {row["id"] for row in csv.DictReader(file) if row["kind"] == "property"}
    assert set(re.findall(r'"([a-z-]+/[a-z0-9-]+)"', Path(__file__).read_text(encoding="utf-8"))) == listed


# Probability and decisions


@statement("expected-utility/can-flip")
def test_a_higher_utility_changes_the_decision():
    def lead_of_bloor(changed):
        utility = {"ice-cream": 10, "donuts": 5, "music": 20} | changed
        expected = bw.expected_utility(network("expected-utility").table("Outcome"), utility)
        return expected["Bloor"] - expected["Queen"]

    for outcome, tie in [("ice-cream", 35), ("donuts", 30)]:
        assert lead_of_bloor({outcome: tie}) == approx(0)
        assert lead_of_bloor({outcome: tie - 1}) < 0 < lead_of_bloor({outcome: tie + 1})


@statement("probability-rules/atomic-events")
def test_three_ternary_variables_have_27_events():
    assert len(network("probability-rules").query(["V1", "V2", "V3"])) == 27


@statement("probability-rules/chain-rule")
def test_the_chain_rule_holds_in_every_order():
    net = network("probability-rules")
    for order in itertools.permutations(net.variables):
        for world in worlds(net):
            factors = [conditional(net, world, name, order[:place]) for place, name in enumerate(order)]
            assert math.prod(factors) == approx(net.probability(world))


@statement("probability-rules/bayes-rule")
def test_bayes_rule():
    net = network("probability-rules")
    for seen in net.states("V3"):
        likelihood = {cause: net.probability({"V3": seen}, {"V1": cause}) for cause in net.states("V1")}
        by_rule = net.query("V1") * list(likelihood.values()) / net.probability({"V3": seen})
        assert net.query("V1", {"V3": seen}).tolist() == approx(by_rule.tolist())
        assert bw.bayes(net.query("V1"), likelihood).tolist() == approx(by_rule.tolist())


@statement("probability-rules/independent-parameters")
def test_independent_variables_need_one_parameter_each():
    for n in range(1, 6):
        apart = bw.Network(bw.Node(i, [0, 1]) for i in range(n))
        linked = bw.Network(bw.Node(i, [0, 1], parents=range(i)) for i in range(n))
        assert (apart.n_parameters, linked.n_parameters) == (n, 2**n - 1)


@statement("candy-bowls/strengthened")
def test_fruit_makes_the_first_bowl_likelier():
    net = network("candy-bowls")
    assert net.ask("P(Bowl=one | Sweet=fruit)") / net.ask("P(Bowl=one)") == approx(1.2)


@statements(
    ("cell", "formula", "change"),
    {
        "bayesian-search/update-searched": ("searched", lambda p, q: p * (1 - q) / (1 - p * q), -1),
        "bayesian-search/update-others": ("other", lambda p, q: (1 - p) / 4 / (1 - p * q), 1),
    },
)
def test_a_miss_moves_belief_to_the_other_cells(cell, formula, change):
    for p, q in itertools.product([0.1, 0.5, 0.9], repeat=2):
        prior = {"searched": p, "other": (1 - p) / 4, "rest": (1 - p) * 3 / 4}
        after = bw.Search(prior, q).miss("searched").belief[cell]
        assert after == approx(formula(p, q))
        assert np.sign(after - prior[cell]) == change


@statement("bayesian-search/miss")
def test_the_chance_of_a_miss():
    for p, q in itertools.product([0.1, 0.5, 0.9], repeat=2):
        search = bw.Node("Search", ["found", "missed"], {"here": q, "away": 0}, parents=["Wreck"])
        net = bw.Network([bw.Node("Wreck", ["here", "away"], p), search])
        assert net.ask("P(Search=missed)") == approx(p * (1 - q) + (1 - p))


# Naive Bayes and spam


@statement("infection/score-order")
def test_the_uninfected_class_scores_higher():
    data = example("infection").data
    case = data.drop(columns="Infected").head(1).assign(Sex="male", Region="low", Test="negative", Weight=77)
    classifier = example("infection").model()
    scores = dict(zip(classifier.classes_, classifier.predict_proba(case)[0], strict=True))
    assert scores["no"] > scores["yes"]


@statement("smoothing/laplace-denominator")
def test_laplace_adds_the_number_of_values_and_not_of_classes():
    classifier = example("play-tennis").model("laplace")
    counts = classifier.counts("Outlook").loc["yes"]
    assert classifier.table("Outlook").loc["yes"].tolist() == approx(((counts + 1) / (9 + 3)).tolist())
    assert ((counts + 1) / (9 + len(classifier.classes_))).sum() == approx(12 / 11)


@statements(("label", "count"), {"play-tennis/count-yes": ("yes", 9), "play-tennis/count-no": ("no", 5)})
def test_days_of_each_class(label, count):
    assert example("play-tennis").model().counts("Outlook").loc[label].sum() == count


@statement("play-tennis/prior-ratio")
def test_play_is_almost_twice_as_likely():
    prior = example("play-tennis").model().prior_
    assert prior["yes"] / prior["no"] == approx(1.8)


FREQUENCIES = {"prince": (0.05, 0.0005), "meeting": (0.02, 0.3)}


def two_words(prior):
    words = [bw.Node(w, ["yes", "no"], {"spam": s, "ham": h}, parents=["Mail"]) for w, (s, h) in FREQUENCIES.items()]
    return bw.Network([bw.Node("Mail", ["spam", "ham"], prior), *words])


@statement("spam/combine-even-prior")
def test_combining_words_at_an_even_prior():
    first, second = (bw.word_probability(*pair) for pair in FREQUENCIES.values())
    posterior = two_words(0.5).ask("P(Mail=spam | prince=yes, meeting=yes)")
    assert first * second / (first * second + (1 - first) * (1 - second)) == approx(posterior)
    assert bw.graham([first, second]) == approx(posterior)


@statement("spam/combine-general-prior")
def test_the_printed_weights_count_an_uneven_prior_three_times():
    for prior in (0.1, 0.8):
        net = two_words(prior)
        first, second = (net.probability({"Mail": "spam"}, {word: "yes"}) for word in FREQUENCIES)
        spam, ham = first * second, (1 - first) * (1 - second)
        posterior = net.ask("P(Mail=spam | prince=yes, meeting=yes)")
        assert spam * prior / (spam * prior + ham * (1 - prior)) != approx(posterior, rel=0.01)
        assert spam / prior / (spam / prior + ham / (1 - prior)) == approx(posterior)
        assert bw.graham([bw.word_probability(*pair) for pair in FREQUENCIES.values()], prior) == approx(posterior)


@statement("spam/prior-sensitive")
def test_the_prior_moves_the_posterior():
    prince = bw.word_probability(*FREQUENCIES["prince"])
    assert [bw.graham([prince], prior) for prior in (0.5, 0.01)] == approx([100 / 101, 100 / 199])


# What a graph means


@statements(
    ("name", "factors"),
    {
        "craig/factorisation": (
            "craig",
            "Hospital BurstVessel, BurstVessel Angry, Angry NeedsCoffee, NeedsCoffee WokeEarly, WokeEarly",
        ),
        "burglary/factorisation": (
            "burglary",
            "MaryCalls Alarm, JohnCalls Alarm, Alarm Burglary Earthquake, Burglary, Earthquake",
        ),
        "student/factorisation": (
            "student",
            "Difficulty, Intelligence, Grade Intelligence Difficulty, Score Intelligence, Letter Grade",
        ),
        "mary-late/factorisation": ("mary-late", "Mary Bus Train, Bus Train, Train"),
        "office/factorisation": ("office", "Office David Cleaner, Computer David, David, Cleaner"),
        "ternary-semantics/instance": ("ternary-semantics", "X3 X1 X2, X2, X1"),
    },
)
def test_the_joint_is_the_printed_product(name, factors):
    net, families = network(name), [factor.split() for factor in factors.split(",")]
    for world in worlds(net):
        product = math.prod(conditional(net, world, variable, given) for variable, *given in families)
        assert net.probability(world) == approx(product)


@statement("smoking/naive-bayes-holds")
def test_no_class_makes_the_other_four_independent():
    five = {"Smoking", "Bronchitis", "LungCancer", "XRay", "Dyspnoea"}
    for target in five:
        pairs = itertools.combinations(five - {target}, 2)
        assert not all(network("smoking").independent(x, y, target) for x, y in pairs)


@statement("late-lecturer/bad-weather")
def test_both_lecturers_are_later_in_bad_weather():
    for who in ("Aameri", "Allin"):
        question = f"P(Late=yes | Sunny=no, Lecturer={who}) > P(Late=yes | Sunny=yes, Lecturer={who})"
        assert network("late-lecturer").ask(question)


@statements(
    ("name", "x", "y"),
    {
        "late-lecturer/unlinked-correlated": ("late-lecturer", "BayesNets", "Late"),
        "seven-node-dag/unlinked-independent": ("seven-node-dag", "a", "d"),
    },
)
def test_no_edge_does_not_mean_independent(name, x, y):
    assert not {(x, y), (y, x)} & set(network(name).edges)
    assert not network(name).independent(x, y)


@statements(
    ("order", "variable", "parents"),
    {
        "aches/aches-irreducible": ("Malaria Flu Cold Aches", "Aches", {"Malaria", "Flu", "Cold"}),
        "aches/reduce-m": ("Aches Cold Flu Malaria", "Malaria", {"Aches", "Cold", "Flu"}),
        "aches/reduce-f": ("Aches Cold Flu Malaria", "Flu", {"Aches", "Cold"}),
    },
)
def test_no_condition_can_be_dropped(order, variable, parents):
    net = network("aches")
    assert set(net.reorder(order.split()).parents(variable)) == parents
    world = dict.fromkeys(net.variables, "yes")
    for dropped in parents:
        assert conditional(net, world, variable, parents - {dropped}) != approx(
            conditional(net, world, variable, parents)
        )


@statement("aches/no-savings")
def test_the_reversed_order_saves_nothing():
    assert (network("aches").n_parameters, example("aches").model("reordered").n_parameters) == (11, 2**4 - 1)


@statement("student/parameter-bound")
def test_parameters_are_bounded_by_the_most_parents():
    for order in itertools.permutations(network("burglary").variables):
        net = network("burglary").reorder(order)
        assert net.n_parameters <= 5 * 2 ** max(len(net.parents(name)) for name in order)


@statements(
    ("model", "x", "z"),
    {
        "triples/a-chain-counterexample": ("default", "LowPressure", "Traffic"),
        "triples/a-fork-counterexample": ("project", "ForumsBusy", "LabFull"),
    },
)
def test_copying_tables_make_the_ends_dependent(model, x, z):
    net = example("triples").model(model)
    assert (net.probability({z: "yes"}, {x: "yes"}), net.probability({z: "yes"})) == approx((1, 0.5))


@statement("triples/a-reachability")
def test_an_unobserved_path_does_not_decide_independence():
    chain, collider = network("triples"), example("triples").model("ball-game")
    assert not chain.independent("LowPressure", "Traffic")  # against the rule as printed
    assert not collider.independent("Rain", "BallGame", "Traffic")  # against the rule turned round


@statement("seven-node-dag/local-markov")
def test_parents_screen_off_non_descendants():
    net = network("seven-node-dag")
    others = {"a": "bfg", "b": "acdef", "f": "ab", "c": "bg", "g": "acde", "d": "abfg", "e": "abcfg"}
    assert {one.variable: "".join(sorted(one.others)) for one in net.independencies()} == others
    assert all(net.independent(name, list(rest), net.parents(name)) for name, rest in others.items())


@statements(
    ("given", "fault", "chances"),
    {
        "car/first-diagnosis": ({"Starts": "no"}, "Plugs", (0.55, 0.20)),
        "car/second-diagnosis": ({"Starts": "no", "Headlights": "off"}, "Battery", (0.374, 0.53)),
    },
)
def test_the_likeliest_fault_on_our_stand_in(given, fault, chances):
    beliefs = network("car").marginals(given)
    faults = {"Plugs": beliefs["Plugs", "bad"], "Battery": 1 - beliefs["Battery", "strong"]}
    assert max(faults, key=faults.get) == fault
    assert faults["Plugs"] == approx(chances[0], abs=0.005)
    assert faults["Battery"] > chances[1] - 0.005


@statement("mary-late/rule-chaining")
def test_a_late_bus_says_nothing_about_the_train():
    assert network("mary-late").ask("P(Train=late | Bus=late) = P(Train=late)")


# Factors and elimination


@statements(
    ("factor", "total"),
    {
        "weather-factors/joint-sum": (lambda net: net.query(["Temperature", "Weather"]), 1),
        "weather-factors/conditional-sum": (lambda net: net.query("Weather", {"Temperature": "cold"}), 1),
        "weather-factors/family-sum": (lambda net: net.table("Weather"), 2),
        "weather-factors/slice-sum": (lambda net: net.table("Weather")["rain"], 0.8),
    },
)
def test_what_each_kind_of_factor_sums_to(factor, total):
    assert factor(network("weather-factors")).to_numpy().sum() == approx(total)


@statement("fire-alarm/elimination-equals-enumeration")
def test_rearranging_the_sum_changes_nothing():
    net, given = network("fire-alarm"), {"Leaving": "yes"}
    rearranged = net.explain("Tampering", given, order=["Smoke", "Fire", "Leaving", "Alarm"], exact=True)
    plain = net.explain("Tampering", given, method="enumeration", exact=True)
    assert rearranged.result.tolist() == plain.result.tolist()


@statement("fire-alarm/evidence-potential")
def test_summing_against_an_indicator_selects_a_row():
    net = network("fire-alarm")
    summed = net.explain("Smoke", {"Fire": "yes"}, order=["Fire"]).summed("Fire")
    # The factor also holds P(Fire=yes), which the lecture's line leaves outside the sum.
    assert [summed.entry({"Smoke": state}) / 0.01 for state in ("yes", "no")] == approx([0.9, 0.1])


@statement("fire-alarm/not-exclusive")
def test_tampering_and_fire_can_both_happen():
    assert network("fire-alarm").ask("P(Tampering=yes, Fire=yes)") == approx(0.02 * 0.01)


def sprinkler(event, **given):
    return network("sprinkler").probability(event, given)


def total(event, *over):
    return sum(sprinkler(event | world) for world in worlds(network("sprinkler"), over))


WET, RAIN = {"WetGrass": "yes"}, {"Rain": "yes"}
CAUSES = [{"Sprinkler": s, "Rain": r} for s in ("yes", "no") for r in ("yes", "no")]


def all_tables(causes, cloudy):
    parts = [sprinkler({name: state}, Cloudy=cloudy) for name, state in causes.items()]
    return sprinkler(WET, **causes) * math.prod(parts) * sprinkler({"Cloudy": cloudy})


@statements(
    ("values", "right"),
    {
        "sprinkler/q1-a": (lambda: [sprinkler(WET, **causes) * sprinkler(causes) for causes in CAUSES], False),
        "sprinkler/q1-b": (lambda: [all_tables(causes, c) for causes in CAUSES for c in ("yes", "no")], False),
        "sprinkler/q1-c": (lambda: [sum(sprinkler(WET, **causes) for causes in CAUSES)], False),
        "sprinkler/q1-d": (lambda: [total(WET, "Sprinkler", "Rain")], True),
        "sprinkler/q1-e": (lambda: [total(WET, "Sprinkler", "Rain", "Cloudy")], True),
    },
)
def test_options_for_wet_grass(values, right):
    """An option with no sum has a value for each state of its free variables, and none of them is right."""
    assert {value == approx(0.6471) for value in values()} == {right}


@statements(
    ("option", "value", "right"),
    {
        "sprinkler/q2-a": (lambda: sprinkler(RAIN | WET) / (sprinkler(WET) + sprinkler(RAIN)), 0.399354895, False),
        "sprinkler/q2-b": (lambda: sum(sprinkler(RAIN, **WET, Cloudy=c) for c in ("yes", "no")), 1.320107706, False),
        "sprinkler/q2-c": (lambda: total(WET | RAIN, "Sprinkler", "Cloudy"), 0.4581, False),
        "sprinkler/q2-d": (
            lambda: total(WET | RAIN, "Sprinkler", "Cloudy") / total(WET, "Rain", "Sprinkler", "Cloudy"),
            0.4581 / 0.6471,
            True,
        ),
    },
)
def test_options_for_rain_given_wet_grass(option, value, right):
    assert option() == approx(value)
    assert (option() == approx(sprinkler(RAIN, **WET))) == right


# Cluster trees


def entries(net, factor):
    return [factor.entry(world) for world in worlds(net, sorted(factor.variables))]


@statement("office/cluster2-unchanged")
def test_the_first_message_changes_nothing():
    net = network("office")
    clusters = {("David", "Cleaner", "Office"): ["Cleaner", "Office"], ("David", "Computer"): ["David", "Computer"]}
    tree = net.explain("Office", method="junction-tree", clusters=clusters, messages=[(1, 2), (2, 1)], exact=True)
    assert entries(net, tree.cluster(2, after=1)) == entries(net, tree.cluster(2, after=0))
    assert entries(net, tree.cluster(1, after=2)) != entries(net, tree.cluster(1, after=0))


@pytest.fixture(scope="module")
def five():
    return network("cluster-tree-five").explain("A", method="junction-tree")


@statement("cluster-tree-five/clusters")
def test_the_clusters(five):
    assert sorted("".join(sorted(cluster)) for cluster in five.clusters) == ["AB", "AC", "CD", "CE"]


@statement("cluster-tree-five/separators")
def test_the_separators(five):
    assert sorted(five.separators.values()) == [("A",), ("C",), ("C",)]


@statement("cluster-tree-five/cluster-size")
def test_each_cluster_has_four_entries(five):
    assert [five.cluster(cluster).values.size for cluster in five.clusters] == [4] * 4


@statement("cluster-tree-five/separator-size")
def test_each_separator_has_two_entries(five):
    assert [five.separator(*link).values.size for link in five.separators] == [2] * 3


@statement("cluster-tree-five/assignment")
def test_each_table_goes_to_one_cluster_that_holds_its_family(five):
    net = network("cluster-tree-five")
    initial = [five.cluster(cluster, after=0) for cluster in five.clusters]
    for world in worlds(net):
        assert math.prod(at(table, world) for table in initial) == approx(net.probability(world))
    with pytest.raises(bw.BayesworkError, match="cannot take the CPT of D"):
        net.explain("A", method="junction-tree", clusters=[{"variables": "AB", "tables": "D"}, "AC", "CD", "CE"])


@statement("cluster-tree-five/calibration")
def test_every_cluster_ends_as_its_marginal(five):
    net = network("cluster-tree-five")
    for cluster in five.clusters:
        assert entries(net, five.cluster(cluster)) == approx(net.query(sorted(cluster)).tolist())


def at(factor, world):
    return factor.entry({name: world[name] for name in factor.variables})


def two_clusters(*messages):
    clusters = {("B", "A"): ["A", "B"], ("C", "A"): ["C"]}
    return network("cluster-tree-three").explain("A", method="junction-tree", clusters=clusters, messages=messages)


def down_to_a(tree, cluster, after):
    return np.reshape(entries(network("cluster-tree-three"), tree.cluster(cluster, after)), (2, 2)).sum(axis=1).tolist()


@statements(
    "messages",
    {"cluster-tree-three/joint": [(1, 2), (2, 1)], "cluster-tree-three/joint-from-ca": [(2, 1), (1, 2)]},
)
def test_clusters_over_separators_give_the_joint_throughout(messages):
    net, tree = network("cluster-tree-three"), two_clusters(*messages)
    for after, world in itertools.product(range(3), worlds(net)):
        first, second, separator = tree.cluster(1, after), tree.cluster(2, after), tree.separator(1, 2, after)
        assert at(first, world) * at(second, world) / at(separator, world) == approx(net.probability(world))


@statement("cluster-tree-three/agree-after-message")
def test_one_message_from_ba_settles_both_clusters():
    net, tree = network("cluster-tree-three"), two_clusters((1, 2), (2, 1), (1, 2))
    for cluster in (1, 2):
        assert down_to_a(tree, cluster, after=1) == approx([0.4, 0.6])
        assert entries(net, tree.cluster(cluster, after=3)) == approx(entries(net, tree.cluster(cluster, after=1)))


@statement("cluster-tree-three/agree-at-start")
def test_starting_from_ca_needs_a_message_back():
    tree = two_clusters((2, 1), (1, 2))
    assert down_to_a(tree, 1, after=1) == approx([0.4, 0.6])
    assert down_to_a(tree, 2, after=1) == approx([1, 1])
    assert down_to_a(tree, 2, after=2) == approx([0.4, 0.6])
