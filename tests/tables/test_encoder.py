"""Encoding and discretisation: a column gives states, bins, or an error that names it."""

import itertools
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bayeswork as bw


def learn_column(cells, **options):
    return bw.learn(pd.DataFrame({"x": cells}), [], smoothing=0, **options)


def make_fitters(cells, **options):
    """Return a function for each way to learn from a column."""
    X, y = pd.DataFrame({"x": cells}), np.arange(len(cells)) % 2
    return [
        lambda: bw.learn(X, [], **options),
        lambda: bw.NaiveBayes(**options).fit(X, y),
        lambda: bw.NetworkClassifier(**options).fit(X, y),
    ]


@pytest.mark.parametrize(
    "spellings",
    [["yes", "Yes", "YES "], ["no", "NO"], ["y", "Y"], ["New York", "new york", "NEW YORK"], ["n", "ｎ"], ["1", 1]],
)
def test_one_word_typed_two_ways_is_one_state(spellings):
    shares = learn_column([spellings[0], *spellings, "other"]).query("x")
    assert shares.drop("other").tolist() == pytest.approx([1 - 1 / (len(spellings) + 2)])


@pytest.mark.parametrize(
    "values",
    [
        ["MW", "kW", "mW"],
        ["A/A", "A/a", "NA", "a/a"],
        ["C", "D", "c", "d"],
        ["001", "01", "1"],
        ["CO", "Co", "Fe"],
        ["MPa", "mPa"],
        ["m2", "m²"],
    ],
)
def test_any_other_collision_is_named_and_can_be_kept_apart(values):
    for fit in make_fitters(values * 4):
        with pytest.raises(bw.BayesworkError, match=r"column x .* categorical option"):
            fit()
    assert learn_column(values, categorical="x").states("x") == values


def test_units_kept_apart_have_their_own_shares():
    net = learn_column(["mW"] * 3 + ["MW"] * 2 + ["kW"] * 5, categorical="x")
    assert net.query("x")["MW"] == pytest.approx(0.2)


@pytest.mark.parametrize("ids", [range(200), range(1, 201), np.random.default_rng(0).permutation(200)])
def test_numbers_that_count_the_rows_are_ids(ids):
    for fit in make_fitters(list(ids)):
        with pytest.raises(bw.BayesworkError, match=r"Column x .* as an id has"):
            fit()
    assert len(learn_column(list(ids), bins={"x": 2}).states("x")) == 2


@pytest.mark.parametrize("cells", [range(1950, 2020), np.arange(70.0), [*range(69), 5]])
def test_years_and_measurements_are_not_ids(cells):
    assert learn_column(list(cells)).mean("x") == pytest.approx(np.mean(cells))


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_dates_named_as_categorical_are_states(zone):
    days = pd.DataFrame({"x": pd.to_datetime(["2024-01-01", "2024-02-01"] * 2).tz_localize(zone), "y": [*"abab"]})
    net = bw.learn(days, [("x", "y")], categorical="x")
    assert [state[:10] for state in net.states("x")] == ["2024-01-01", "2024-02-01"]
    assert net.predict(days, "y").tolist() == [*"abab"]
    assert bw.NaiveBayes(categorical="x").fit(days[["x"]], days["y"]).score(days[["x"]], days["y"]) == 1


def test_the_errors_of_a_table_come_together():
    table = pd.DataFrame(
        {"n": range(30), "unit": ["mW", "MW"] * 15, "day": pd.Timestamp("2024-01-01"), "far": np.inf, "fine": "a"}
    )
    y = np.arange(30) % 2
    for fit in (lambda X, y: bw.learn(X), bw.NaiveBayes().fit, bw.NetworkClassifier().fit):
        with pytest.raises(bw.BayesworkError) as error:
            fit(table, y)
        lines = str(error.value).lower().splitlines()
        assert [f"column {name}" in line for name, line in zip(table.columns[:4], lines, strict=True)] == [True] * 4


def test_a_tie_takes_one_bin_and_the_rest_share_the_others():
    claim = np.array([0] * 1700 + list(range(10, 3001, 10)))
    net = bw.learn(pd.DataFrame({"claim": claim, "audited": claim > 1500}), [("claim", "audited")])
    assert net.query("claim").tolist() == pytest.approx([0.85] + [0.0375] * 4, abs=0.002)
    assert net.query("audited", {"claim": 20})[True] < 0.1
    assert net.query("audited", {"claim": 2900})[True] > 0.9


@pytest.mark.parametrize(
    ("cells", "shares"),
    [
        ([*range(-100, 0), *[0] * 800, *range(1, 101)], [0.05, 0.05, 0.8, 0.05, 0.05]),
        ([*[0] * 400, *range(1, 301), *[999] * 300], [0.4, 0.1, 0.1, 0.1, 0.3]),
    ],
)
def test_ties_in_the_middle_and_at_both_ends(cells, shares):
    assert learn_column(cells).query("x").tolist() == pytest.approx(shares)


@pytest.mark.parametrize("seed", range(20))
def test_bins_are_never_empty_nor_more_than_asked_and_keep_the_mean(seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice(rng.normal(size=30), 200, p=rng.dirichlet(np.full(30, 0.2)))
    n_bins = int(rng.integers(2, 8))
    net = learn_column(cells, bins=n_bins)
    assert len(net.states("x")) <= n_bins
    assert net.query("x").min() > 0
    assert net.mean("x") == pytest.approx(cells.mean())


@pytest.mark.parametrize(("correlation", "n_rows"), [(0.7, 60), (0.5, 200)])
def test_the_bins_follow_the_rows_so_that_a_chain_is_found(correlation, n_rows):
    covariance = correlation ** np.abs(np.subtract.outer(range(10), range(10)))
    n_true_edges = []
    for seed in range(5):
        table = pd.DataFrame(np.random.default_rng(seed).multivariate_normal(np.zeros(10), covariance, n_rows))
        n_true_edges.append(sum(abs(parent - child) == 1 for parent, child in bw.learn(table).edges))
    assert np.mean(n_true_edges) >= 7


def find_mdl_splits(pairs):
    """Return the lowest number above each bin edge, by Fayyad and Irani's criterion as their paper states it."""

    def entropy(part):
        shares = pd.Series([label for _, label in part]).value_counts(normalize=True)
        return -(shares * np.log2(shares)).sum(), len(shares)

    places = [i for i in range(1, len(pairs)) if pairs[i - 1][0] < pairs[i][0]]
    if not places:
        return []
    n, (whole, k) = len(pairs), entropy(pairs)
    best = min(places, key=lambda i: i * entropy(pairs[:i])[0] + (n - i) * entropy(pairs[i:])[0])
    (left, k_left), (right, k_right) = entropy(pairs[:best]), entropy(pairs[best:])
    gain = whole - (best * left + (n - best) * right) / n
    if gain * n <= math.log2(n - 1) + math.log2(3**k - 2) - (k * whole - k_left * left - k_right * right):
        return []
    return [*find_mdl_splits(pairs[:best]), pairs[best][0], *find_mdl_splits(pairs[best:])]


@pytest.mark.parametrize("seed", range(3))
def test_bins_for_a_target_follow_the_description_length_rule(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, 150)
    table = pd.DataFrame({"x": rng.normal(2 * y).round() + 0.5, "y": y})
    expected = find_mdl_splits(sorted(zip(table["x"], y, strict=True)))
    folded = table.value_counts().reset_index()
    for net in (bw.learn(table, [("y", "x")], target="y"), bw.learn(folded, [("y", "x")], target="y", weights="count")):
        cuts = next(node.cuts for node in net.nodes if node.name == "x")
        assert [table["x"][table["x"] >= cut].min() for cut in cuts] == expected


def test_the_typical_value_of_an_empty_bin_is_its_midpoint():
    [node] = learn_column([1.5, 2.5, 30.5], bins={"x": [10, 20]}).nodes
    assert node.typical == (2, 15, 30.5)


def test_imputed_ages_are_numbers_that_can_be_learnt_from_again(tmp_path):
    table = pd.DataFrame({"age": [*np.arange(30) / 2, *np.arange(60, 90)], "old": [False] * 30 + [True] * 30})
    bw.learn(table, [("age", "old")], bins=2).save(tmp_path / "net.toml")
    net = bw.load(tmp_path / "net.toml")
    filled = net.impute(table.assign(age=table["age"].mask(table.index % 30 == 0)))
    assert filled["age"][[0, 1, 30]].tolist() == [7.25, 0.5, 74.5]
    assert bw.learn(filled, [("age", "old")], bins=2).states("age") == net.states("age")
    assert set(net.sample(50, seed=0, numbers=True)["age"]) == {7.25, 74.5}
    assert net.mean("age", {"old": True}) == pytest.approx((7.25 + 31 * 74.5) / 32)


@pytest.mark.parametrize("kind", ["arrow", "batch", "polars", "lazy"])
def test_polars_and_arrow_tables_give_what_pandas_gives(kind):
    table = pd.DataFrame(itertools.product(["a", "b", None], [0.5, 1.5, None], [True, False]), columns=[*"ABC"])[:-3]
    other = pa.Table.from_pandas(table)
    if kind == "batch":
        [other] = other.to_batches()
    elif kind != "arrow":
        other = pytest.importorskip("polars").from_arrow(other)
        other = other.lazy() if kind == "lazy" else other
    net, expected = (bw.learn(data, [("A", "B"), ("B", "C")]) for data in (other, table))
    pd.testing.assert_frame_equal(net.table("C"), expected.table("C"))
    pd.testing.assert_frame_equal(net.predict_proba(other, "A"), expected.predict_proba(table, "A"))
    pd.testing.assert_frame_equal(net.impute(other), expected.impute(table))


def test_a_target_of_few_whole_numbers_keeps_them_as_states():
    table = pd.DataFrame({"x": np.arange(60) / 2, "y": np.arange(60) // 10})
    assert bw.learn(table, [("y", "x")], target="y").states("y") == [0, 1, 2, 3, 4, 5]


def test_a_record_batch_is_matched_by_name():
    X = pd.DataFrame({"a": [*"xxyy"], "b": [*"xyxy"]})
    swapped = pa.RecordBatch.from_pandas(X[["b", "a"]])
    for model in (bw.NaiveBayes(), bw.NetworkClassifier(structure="tan")):
        assert model.fit(X, X["a"]).predict(swapped).tolist() == [*"xxyy"]
        assert model.fit(swapped, swapped["a"]).predict(X).tolist() == [*"xxyy"]


@pytest.mark.parametrize(("n_values", "n_repeats", "are_states"), [(3, 2, True), (7, 10, True), (7, 2, False)])
def test_a_short_scale_stays_whole_beside_a_target(n_values, n_repeats, are_states):
    x = np.repeat(np.arange(1, n_values + 1), n_repeats)
    net = bw.learn(pd.DataFrame({"x": x, "y": x > 2}), [("y", "x")], target="y")
    assert (net.states("x") == list(range(1, n_values + 1))) == are_states


@pytest.mark.parametrize(
    "times", [pd.to_datetime(["2024-01-01 00:00", "2024-02-01 12:30"] * 2), pd.to_timedelta(["1D", "90min"] * 2)]
)
def test_categorical_times_are_the_same_states_in_any_unit(times):
    forms = [times.as_unit("ns"), times.as_unit("us"), times.as_unit("s"), pd.Categorical(times), times.astype(object)]
    forms.append(pd.arrays.ArrowExtensionArray(pa.array(times)))
    y = [*"abab"]
    for trained in forms[:2]:
        net = bw.learn(pd.DataFrame({"x": trained, "y": y}), [("x", "y")], categorical="x")
        model = bw.NaiveBayes(categorical="x").fit(pd.DataFrame({"x": trained}), y)
        for cases in (pd.DataFrame({"x": form}) for form in forms):
            assert net.predict(cases, "y").tolist() == model.predict(cases).tolist() == y


def test_a_categorical_number_matches_its_own_state_to_the_last_digit():
    cases = pd.DataFrame({"share": [1 / 3, 1 / 3, 1 / 3, 2 / 3]})
    net = bw.learn(cases, [], smoothing=0, categorical="share")
    assert net.probability({"share": 1 / 3}) == 0.75
