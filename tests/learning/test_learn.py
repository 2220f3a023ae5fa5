"""Parameter learning by counting and EM, states and bins. Several inputs are ones on which pgmpy goes wrong."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from brute_force import mass, random_nodes, worlds

import bayeswork as bw

AB = [("A", "B")]


def rows(*groups, columns="AB"):
    return pd.DataFrame([list(row) for times, row in groups for _ in range(times)], columns=list(columns))


def with_missing(cases, share, seed=0):
    return cases.mask(np.random.default_rng(seed).random(cases.shape) < share)


def as_rows(net):
    """The nodes in the form that `worlds` enumerates."""
    nodes = []
    for name in net.variables:
        keys = itertools.product(*map(net.states, net.parents(name)))
        table = dict(zip(keys, net.table(name).to_numpy().tolist(), strict=True))
        nodes.append(bw.Node(name, net.states(name), table if net.parents(name) else table[()], net.parents(name)))
    return nodes


def drop_cpts(net):
    return bw.Network([node.changed(table=None) for node in net.nodes])


def test_the_six_samples_of_the_lecture():
    net = bw.learn(bw.example("six-samples").data, [("A1", "A3"), ("A2", "A3"), ("A3", "y")], smoothing=0)
    assert net.query("A1")["T"] == pytest.approx(4 / 6)
    assert net.table("A3")["T"].to_dict() == {("T", "T"): 0.5, ("T", "F"): 0.5, ("F", "T"): 0, ("F", "F"): 0}
    assert net.converged


@pytest.mark.parametrize("seed", range(4))
def test_counting_equals_a_count_by_hand(seed):
    truth = bw.Network(random_nodes(seed))
    cases = truth.sample(80, seed=seed).astype(object)
    net = bw.learn(cases, drop_cpts(truth), smoothing=0.5)
    for node in as_rows(net):
        for key, row in node.table.items() if node.parents else [((), node.table)]:
            seen = cases.loc[(cases[list(node.parents)] == list(key)).all(axis=1), node.name].tolist()
            assert row == pytest.approx([(seen.count(s) + 0.5) / (len(seen) + len(row) / 2) for s in node.states])


def test_smoothing_is_a_pseudo_count():
    cases = pd.DataFrame({"A": list("aaab")})
    assert bw.learn(cases, []).query("A")["a"] == pytest.approx(4 / 6)
    assert bw.learn(cases, [], bw.MEstimate(4, {"A": {"a": 0.25}})).query("A")["a"] == pytest.approx(4 / 8)


def test_em_uses_rows_with_missing_values():
    net = bw.learn(rows((4, "ax"), (1, "by"), (3, [None, "y"])), AB, smoothing=0)
    assert net.query("A")["a"] == pytest.approx(0.5, abs=1e-4)


def test_em_needs_no_complete_row():
    net = bw.learn(rows((3, ["a", None]), (1, ["b", None]), (1, [None, "x"]), (4, [None, "y"])), AB, smoothing=0)
    assert net.marginals().tolist() == pytest.approx([0.75, 0.25, 0.2, 0.8], abs=1e-3)


@pytest.mark.parametrize("smoothing", [0.01, 1])
@pytest.mark.parametrize("seed", range(3))
def test_em_never_falls_and_ends_at_a_fixed_point(seed, smoothing):
    truth = bw.Network(random_nodes(seed, size=4))
    cases = with_missing(truth.sample(40, seed=seed), 0.4, seed)
    net = bw.learn(cases, drop_cpts(truth), smoothing, tolerance=1e-12)
    assert net.converged
    assert np.diff(net.objective).min() > -1e-9
    joint, findings = worlds(as_rows(net)), [row.dropna().to_dict() for _, row in cases.astype(object).iterrows()]
    prior = smoothing * sum(np.log(net.table(name).to_numpy()).sum() for name in net.variables)
    assert net.objective[-1] == pytest.approx(sum(math.log(mass(joint, row)) for row in findings) + prior)
    root = next(name for name in net.variables if not net.parents(name))
    counts = [
        smoothing + sum(mass(joint, row, {root: s}) / mass(joint, row) for row in findings) for s in net.states(root)
    ]
    assert net.query(root).tolist() == pytest.approx(np.array(counts) / sum(counts), abs=1e-4)


def test_em_says_when_it_was_cut_short():
    net = bw.learn(rows((4, "ax"), (1, "by"), (30, [None, "y"])), AB, max_iter=2)
    assert (net.converged, len(net.objective)) == (False, 2)
    assert "not converged" in repr(pickle.loads(pickle.dumps(net)))


def latent_class(prior=0.3, low=0.1, high=0.9):
    children = [bw.Node(name, ["y", "n"], {"ill": high, "well": low}, "H") for name in "ABC"]
    return bw.Network([bw.Node("H", ["ill", "well"], prior), *children])


@pytest.mark.parametrize("structure", ["edges", "uniform tables", "blank column"])
def test_a_hidden_variable_is_found_from_random_starts(structure):
    cases, options = latent_class().sample(5000, seed=0).drop(columns="H"), {}
    if structure == "edges":
        options = {"structure": [("H", name) for name in "ABC"], "hidden": {"H": 2}}
    else:
        options = {"structure": latent_class(0.5, 0.5, 0.5)}
    net = bw.learn(cases.assign(H=None) if structure == "blank column" else cases, **options)
    assert sorted(net.query("H")) == pytest.approx([0.3, 0.7], abs=0.03)
    assert np.diff(net.objective).min() > -1e-9


@pytest.mark.parametrize("seed", range(3))
def test_given_tables_say_which_hidden_state_is_which(seed):
    cases = latent_class().sample(3000, seed=1).drop(columns="H")
    assert bw.learn(cases, latent_class(0.5, 0.4, 0.6), seed=seed).query("H")["ill"] == pytest.approx(0.3, abs=0.03)


def test_one_observed_column_is_fitted():
    net = bw.learn(pd.DataFrame({"A": None, "B": list("xxxy")}), AB, smoothing=0, hidden={"A": ["u", "v"]})
    assert net.query("B")["x"] == pytest.approx(0.75)


def test_columns_outside_the_structure_are_ignored():
    cases = rows((2, "ax"), (2, "by")).assign(note=["u", "v", None, None], day=pd.Timestamp("2024-01-01"))
    net = bw.learn(cases, AB, smoothing=0)
    assert (net.variables, net.query("A").tolist()) == (["A", "B"], [0.5, 0.5])


@pytest.mark.parametrize(("cells", "states"), [([True, True, True, False], [0, 1]), ([1, 1, 1, 0], [False, True])])
def test_booleans_match_zero_and_one(cells, states):
    net = bw.learn(pd.DataFrame({"A": cells}), bw.Network([bw.Node("A", states)]), smoothing=0)
    assert net.query("A").tolist() == [0.25, 0.75]


@pytest.mark.parametrize(
    ("cells", "states"),
    [
        (pd.Categorical(["mid", "low"], ["low", "mid", "high"]), ["low", "mid", "high"]),
        (pd.Categorical(["Aa", "aa"], ["aa", "Aa", "AA"], ordered=True), ["aa", "Aa", "AA"]),
        (pd.array([10, None, 2], "Int64"), [2, 10]),
        ([10.0, np.nan, 2.0], [2, 10]),
        (pd.array([True, None, False], "boolean"), [False, True]),
        (["a", 1], [1, "a"]),
        (["Yes", "yes ", " no", "Yes", ""], ["Yes", "no"]),
        (["1", "2", "3", "4+"], ["1", "2", "3", "4+"]),
        ([0.5, 0.5], ["any"]),
        ([0.5, 1.5], ["below 1", "1 or more"]),
    ],
)
def test_states(cells, states):
    found = bw.learn(pd.DataFrame({"A": cells}), []).states("A")
    assert (found, list(map(type, found))) == (states, list(map(type, states)))


def test_an_undefined_row_is_refused_only_if_it_can_occur():
    cases = rows((1, "aau"), (1, "abv"), (1, "bav"), columns="ABC")
    with pytest.raises(bw.ModelError, match="No case has A=b, B=b, so the CPT of C is undefined"):
        bw.learn(cases, [("A", "C"), ("B", "C")], smoothing=0)
    assert bw.learn(cases, [*AB, ("A", "C"), ("B", "C")], smoothing=0).query("C")["u"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("scale", [1e-7, 1, 1e9])
def test_bins_share_the_rows_and_apply_to_raw_cases_after_saving(tmp_path, scale):
    x = np.random.default_rng(0).normal(3, 2, 1000) * scale
    cases = pd.DataFrame({"A": x, "B": x > np.quantile(x, 0.6)})
    bw.learn(cases, AB, smoothing=0).save(tmp_path / "net.toml")
    net = bw.load(tmp_path / "net.toml")
    assert net.query("A").tolist() == pytest.approx([0.2] * 5)
    assert net.predict(cases, "B").tolist() == cases["B"].tolist()
    assert net.query("B", {"A": 1000 * scale})[True] == 1


def test_bins_can_be_chosen():
    cases = pd.DataFrame({"A": [1, 2, 3, 4], "B": [0.5, 1.5, 2.5, 2.5], "C": [0.5, 1.5, 2.5, 2.5]})
    net = bw.learn(cases, [], 0, "C", bins={"A": [2, 3.5], "B": 2})
    assert net.query("A").to_dict() == {"below 2": 0.25, "2 to 3.5": 0.5, "3.5 or more": 0.25}
    assert (net.states("B"), net.states("C")) == (["below 2", "2 or more"], ["0.5", "1.5", "2.5"])


def test_a_mostly_zero_column_is_still_cut():
    net = bw.learn(pd.DataFrame({"A": [0] * 950 + list(range(100, 150))}), [], smoothing=0)
    assert net.query("A").tolist() == pytest.approx([0.95, *[0.0125] * 4], abs=0.001)


TWO = rows((1, "ax"), (1, "by"))
GRAPH = bw.Network([bw.Node("Smoker", ["a"]), bw.Node("B", ["x", "y"], parents="Smoker")])


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        (pd.DataFrame({"id": [f"p{n}" for n in range(10_000)]}), {}, "Column id has 10,000 different values"),
        (pd.DataFrame({"id": [f"p{n % 2000}" for n in range(10_000)]}), {}, "Column id has 2,000 different values"),
        (pd.DataFrame({"x": [*np.arange(200) / 8, "?"]}), {}, r"numbers but also '\?'"),
        (TWO.assign(C=np.nan), {}, "no values for C"),
        (TWO.assign(C=pd.Categorical([None, None], ["u"])), {}, "no values for C"),
        (TWO[:0], {}, "no values for A, B"),
        (TWO.assign(C=pd.Timestamp("2024-01-01")), {}, "Column C holds dates"),
        (TWO.set_axis(["A", "A"], axis=1), {}, "named A"),
        (TWO, {"structure": [("A", "Bee")]}, "'Bee' is not a column"),
        (TWO, {"structure": ("A", "B")}, r"list of \(parent, child\)"),
        (TWO, {"structure": [*AB, ("B", "A")]}, "cycle"),
        (TWO, {"structure": "trees"}, "not a structure search"),
        (TWO, {"structure": [("A", "H")], "hidden": {"H": 2}}, "Nothing can be learnt about H"),
        (TWO.rename(columns={"A": "Smokers"}), {"structure": GRAPH}, "rename Smokers"),
        (TWO.rename(columns={"A": "Smoker"}), {"structure": GRAPH}, "Row 1, column Smoker: 'b' is not a state"),
        (TWO, {"categorical": ["C"]}, "'C' is not a column"),
        (TWO.assign(C=[0.5, 1]), {"bins": 1}, "bins of C"),
        (TWO, {"structure": AB, "max_parents": 1}, "Search options"),
        (pd.DataFrame(np.eye(2, 1001)), {}, "at most 1,000"),
        ("cases.csv", {}, "DataFrame"),
        (TWO, {"weights": [1]}, "for each of the 2 rows"),
        (TWO, {"weights": [1, -1]}, "0 or more"),
        (TWO, {"weights": [0, 0]}, "no values for A, B"),
        (TWO, {"weights": "B"}, "Row 0, column B: 'x' is not a finite number"),
        (TWO.assign(n=[1, None]), {"weights": "n"}, "Row 1, column n: a weight must be"),
        (TWO, {"weights": pd.Series([1, 2], [1, 0])}, "another index"),
        (TWO, {"ignore": ["C"]}, "'C' is not a column"),
        (TWO, {"ignore": ["A", "B"]}, "no column"),
        (TWO, {"ignore": "A", "target": "A"}, "'A' is not a column to be learnt"),
        (TWO, {"structure": AB, "steps": 1}, "steps start from"),
        (TWO, {"structure": AB, "resamples": 10}, "Search options"),
        (TWO, {"structure": "tan"}, "needs a target"),
        (TWO, {"structure": "tree", "score": "bic"}, "use a score"),
        (TWO, {"score": "bds"}, "not a score"),
    ],
)
def test_bad_input_is_named(cases, options, message):
    with pytest.raises(bw.BayesworkError, match=message):
        bw.learn(cases, **options)


def test_a_huge_table_is_refused_before_it_is_counted():
    cases = pd.DataFrame(np.arange(10)[:, None].repeat(12, axis=1))
    with pytest.raises(bw.TooLargeError):
        bw.learn(cases, [(parent, 0) for parent in range(1, 12)])


@pytest.mark.parametrize(
    "values",
    [
        [f"{year}{group}" for year in range(1, 9) for group in "ABC"],
        [f"{hour:02}" for hour in range(24)],
        ["7", "7.5", "8", "8.5", "9+"],
    ],
)
def test_labels_that_look_like_numbers_are_states(values):
    assert bw.learn(pd.DataFrame({"x": values * 20}), []).states("x") == sorted(values)


@pytest.mark.parametrize("values", [["AA", "Aa", "aa"], ["001", "01", "1"]])
def test_a_column_named_as_categorical_keeps_its_spellings_apart(values):
    cases = pd.DataFrame({"x": values * 2, "y": [*"abc"] * 2})
    assert bw.learn(cases, [], categorical="x").states("x") == values
    for model in (bw.NaiveBayes(categorical="x"), bw.NetworkClassifier(categorical="x")):
        assert model.fit(cases[["x"]], cases["y"]).score(cases[["x"]], cases["y"]) == 1


@pytest.mark.parametrize("name", ["id", "Patient ID", "caseId"])
def test_a_numeric_id_is_named(name):
    cases = pd.DataFrame({name: range(50), "y": [*"ab"] * 25})
    for fit in (lambda X, y: bw.learn(cases), bw.NaiveBayes().fit, bw.NetworkClassifier().fit):
        with pytest.raises(bw.BayesworkError, match=f"Column {name} .* as an id has"):
            fit(cases[[name]], cases["y"])
    assert bw.learn(cases, ignore=name).variables == ["y"]


def test_a_renamed_column_is_named_and_not_taken_for_a_hidden_variable():
    cases = latent_class().sample(200, seed=0).rename(columns={"H": "diagnosis"})
    with pytest.raises(bw.UnknownNameError, match="No column is named H, but diagnosis holds its values"):
        bw.learn(cases, latent_class())
    for way_on in ({"ignore": "diagnosis"}, {"hidden": {"H": 2}}):
        assert bw.learn(cases, latent_class(), max_iter=3, **way_on).variables == ["H", "A", "B", "C"]


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_data_frames_are_read(library):
    cells = {"A": ["a", "a", "b", None], "B": [0.5, 1.5, 2.5, 2.5], "n": [1, 2, 3, 4]}
    module = pytest.importorskip(library)
    table = module.DataFrame(cells) if library == "polars" else module.table(cells)
    expected = bw.learn(pd.DataFrame(cells), AB, weights="n").marginals()
    assert bw.learn(table, AB, weights="n").marginals().equals(expected)
    assert bw.learn(table, AB, weights=table["n"]).marginals().equals(expected)


@pytest.mark.parametrize(
    "options", [{}, {"structure": "tree"}, {"structure": "tan", "target": "A"}, {"target": "A"}, {"resamples": 3}]
)
def test_a_weight_counts_as_so_many_rows(options):
    random = np.random.default_rng(0)
    cases = with_missing(latent_class().sample(60, seed=0).astype(object), 0.05)
    cases["x"] = random.normal(2.0 * (cases["A"] == "y"))
    weights = random.integers(4, size=len(cases))
    weighted, repeated = (
        bw.learn(cases, weights=weights, **options),
        bw.learn(cases.loc[cases.index.repeat(weights)], **options),
    )
    assert weighted.edges == repeated.edges
    assert weighted.marginals().to_dict() == pytest.approx(repeated.marginals().to_dict())


def test_bdeu_spreads_its_size_over_each_table():
    # pgmpy's notebook "Learning Bayesian Networks from Data".
    cases = pd.DataFrame(itertools.product(["apple", "banana"], ["large", "small"], ["no", "yes"]), columns=[*"FST"])
    net = bw.learn(cases, [("F", "T"), ("S", "T")], bw.BDeu(10), weights=[1, 3, 1, 2, 1, 5, 1, 0])
    assert net.table("T")["no"].iloc[[0, 3]].tolist() == pytest.approx([0.34615384615384615, 0.6428571428571429])


def test_plain_steps_of_em_are_the_textbooks():
    # Russell and Norvig, Artificial Intelligence: A Modern Approach, 2nd edition, page 729.
    cases = pd.DataFrame(itertools.product("yn", repeat=3), columns=[*"ABC"]).assign(
        n=[273, 93, 104, 90, 79, 100, 94, 167]
    )
    start = latent_class(0.6, 0.4, 0.6)
    nets = [bw.learn(cases, start, smoothing=0, steps=steps, weights="n") for steps in range(3)]
    assert [net.log_likelihood(cases) @ cases["n"] for net in nets[:2]] == pytest.approx([-2044.260365, -2021.026239])
    assert nets[1].query("H")["ill"] == pytest.approx(0.6124306106)
    assert nets[1].table("A")["y"].tolist() == pytest.approx([0.6684082743, 0.3886950739])
    again = bw.learn(cases, nets[1], smoothing=0, steps=1, weights="n")
    assert again.marginals().tolist() == pytest.approx(nets[2].marginals().tolist())
    assert nets[2].objective == pytest.approx([-2021.026239, *again.objective])


def test_steps_cannot_start_from_tables_that_rule_a_row_out():
    with pytest.raises(bw.ImpossibleEvidenceError, match="cannot start"):
        bw.learn(rows((1, "yny"), columns="ABC"), latent_class(0.5, 0, 1), steps=1)


def test_learnt_nodes_keep_their_counts_and_typical_numbers():
    cases = pd.DataFrame({"A": ["a", "a", "b", "b", None], "B": [1.5, 2.5, 10.5, None, 12.5]})
    first, second = bw.learn(cases, AB, 1, bins={"B": [5]}).nodes
    assert (first.counts.tolist(), second.counts.tolist()) == (4 + 2, [2 + 2, 1 + 2])
    assert second.typical == (2, 11.5)
    declared = bw.Network([bw.Node("B", ["low", "high"], cuts=[5])])
    assert bw.learn(cases, declared).nodes[0].typical == (2, 11.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "A"}, 'kind="temporal", `learn` takes no by'),
        ({"kind": "temporal", "hidden": {"H": 2}, "bins": 3}, "takes no bins"),
        ({"kind": "temporal", "structure": AB}, "use its `fit`"),
    ],
)
def test_an_option_of_another_kind_is_named(options, message):
    with pytest.raises(bw.BayesworkError, match=message):
        bw.learn(rows((2, "ax"), (2, "by")), **options)
