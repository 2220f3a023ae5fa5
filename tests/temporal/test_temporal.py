"""Dynamic Bayesian networks, against the unrolled network, enumeration and hmmlearn."""

import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import CategoricalHMM
from scipy.special import logsumexp
from scipy.stats import binom

import bayeswork as bw
from bayeswork.check.cross_check import CrossCheck

YES_NO = ["yes", "no"]


@pytest.fixture
def weather():
    rain = bw.Node("Rain", YES_NO, {"yes": 0.7, "no": 0.3}, parents=[bw.Previous("Rain")])
    umbrella = bw.Node("Umbrella", YES_NO, {"yes": 0.9, "no": 0.2}, parents=["Rain"])
    return bw.TemporalNetwork([rain, umbrella], start=[bw.Node("Rain", YES_NO, 0.5)])


def hmm(start, transition, emission):
    states, symbols = range(len(transition)), range(len(emission[0]))
    nodes = [
        bw.Node("X", states, np.array(transition), [bw.Previous("X")]),
        bw.Node("E", symbols, np.array(emission), ["X"]),
    ]
    return bw.TemporalNetwork(nodes, [bw.Node("X", states, np.array(start))])


def chain(transition):
    return hmm(np.eye(len(transition))[0], transition, np.ones((len(transition), 1)))


def to_hmmlearn(net, **options):
    model = CategoricalHMM(len(net.states("X")), n_features=len(net.states("E")), init_params="", **options)
    model.startprob_ = net.table("X", start=True).to_numpy()[0]
    model.transmat_, model.emissionprob_ = net.table("X").to_numpy(), net.table("E").to_numpy()
    return model


def random_cpt(rng, shape):
    table = rng.random(shape) * (rng.random(shape) > 0.2)
    table[..., 0] += table.sum(axis=-1) == 0
    return table / table.sum(axis=-1, keepdims=True)


def random_network(rng):
    sizes = dict(zip("ABCD"[: rng.integers(1, 5)], rng.integers(2, 4, 4).tolist(), strict=False))
    nodes, start = [], []
    for name, size in sizes.items():
        beside = [other for other in sizes if other < name and rng.random() < 0.5]
        before = [other for other in sizes if rng.random() < 0.3]
        table = random_cpt(rng, [sizes[member] for member in [*before, *beside, name]])
        nodes.append(bw.Node(name, range(size), table, [*map(bw.Previous, before), *beside]))
        if before or rng.random() < 0.1:
            start.append(bw.Node(name, range(size), random_cpt(rng, [sizes[m] for m in [*beside, name]]), beside))
    return bw.TemporalNetwork(nodes[::-1], start)


def random_series(net, rng, lengths):
    """Interleaved sequences, in which each column is full, patchy or empty."""
    parts = [net.sample(length, rng).astype(float).assign(id=f"s{n}") for n, length in enumerate(lengths)]
    series = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    for name in net.variables:
        series[name] = series[name].mask(rng.random(len(series)) < rng.choice([0, 0.4, 1]))
    return series


def to_evidence(net, rows):
    cells = rows[net.variables].to_dict("records")
    return {f"{name}[{t}]": int(cell) for t, row in enumerate(cells, 1) for name, cell in row.items() if cell == cell}


def probability(network, event):
    return network.probability(event) if event else 1.0


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.usefixtures("each_exact_method")
def test_answers_are_those_of_the_unrolled_network(seed):
    rng = np.random.default_rng(seed)
    net = random_network(rng)
    series, unrolled, target = random_series(net, rng, [4, 1, 3]), net.unroll(6), str(rng.choice(net.variables))
    filtered, smoothed = net.filter(series, target, "id"), net.smooth(series, target, "id")
    best, ahead, total = net.most_likely(series, "id"), net.forecast(series, target, 2, "id"), 0
    for key, rows in series.groupby("id"):
        given = to_evidence(net, rows)
        total += math.log(probability(unrolled, given))
        for t, label in enumerate(rows.index, 1):
            so_far = to_evidence(net, rows[:t])
            assert np.allclose(filtered.loc[label], unrolled.query(f"{target}[{t}]", so_far))
            assert np.allclose(smoothed.loc[label], unrolled.query(f"{target}[{t}]", given))
        assert np.allclose(ahead.loc[key, 2], unrolled.query(f"{target}[{len(rows) + 2}]", given))
        own, path = net.unroll(len(rows)), to_evidence(net, best.loc[rows.index])
        assert given.items() <= path.items() and len(path) == len(own.variables)
        assert probability(own, path) == pytest.approx(probability(own, given | dict(own.most_likely(given=given))))
    assert net.log_likelihood(series, "id") == pytest.approx(total)

    rows = series[series["id"] == "s0"]
    targets = net.variables[:2][::-1]
    joint = net.smooth(rows, targets)
    assert np.allclose(joint.iloc[1], unrolled.query([f"{name}[2]" for name in targets], to_evidence(net, rows)))
    assert np.allclose(net.explain(rows, targets, "forward-backward", exact=seed % 2).result.astype(float), joint)
    assert np.allclose(net.explain(rows, target).result, filtered.loc[rows.index])
    worked = to_evidence(net, net.explain(rows, target, "viterbi").result)
    assert probability(unrolled, worked) == pytest.approx(probability(unrolled, to_evidence(net, best.loc[rows.index])))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.usefixtures("each_exact_method")
def test_a_step_of_em_pools_the_expected_counts_of_all_steps(seed):
    rng = np.random.default_rng(100 + seed)
    net = random_network(rng)
    series, unrolled = random_series(net, rng, [4, 3]), net.unroll(4)
    nodes, is_last = [*net.nodes, bw.Node("Seen", [0, 1], 0.5)], ~series["id"].duplicated(keep="last")
    series.loc[is_last, net.variables] = np.nan  # a state that only ends a sequence would keep its transitions
    fitted = bw.TemporalNetwork(nodes, net.start).fit(series.assign(Seen=0), "id", smoothing=0, steps=1)
    for name in series[net.variables].dropna(axis=1, how="all"):
        counts, has_start = 0, name in [node.name for node in net.start]
        for _, rows in series.groupby("id"):
            for t in range(1 + has_start, len(rows) + 1):
                family = [*unrolled.parents(f"{name}[{t}]"), f"{name}[{t}]"]
                counts += unrolled.query(family, to_evidence(net, rows)).to_numpy().reshape(-1, len(net.states(name)))
        reached = counts.sum(axis=1) > 1e-12
        assert np.allclose(fitted.table(name)[reached], (counts[reached].T / counts[reached].sum(axis=1)).T)


def make_transition(kind, size, rng):
    mixing = rng.dirichlet(np.ones(size), size)
    if kind == "left to right":
        return 0.999 * np.eye(size) + 0.001 * np.eye(size)[np.minimum(np.arange(size) + 1, size - 1)]
    return {"mixing": mixing, "sticky": 0.9999 * np.eye(size) + 0.0001 * mixing, "cycle": np.roll(np.eye(size), 1, 0)}[
        kind
    ]


@pytest.mark.parametrize("kind", ["mixing", "sticky", "cycle", "left to right"])
@pytest.mark.parametrize(("size", "clarity"), [(3, 1), (4, 300), (16, 30)])
def test_long_and_short_sequences_agree_with_hmmlearn(kind, size, clarity):
    rng = np.random.default_rng(size)
    net = hmm(rng.dirichlet(np.ones(size)), make_transition(kind, size, rng), rng.dirichlet(np.full(5, clarity), size))
    lengths = [1500, 1, 70, 600]
    series = pd.concat([net.sample(n, rng)[["E"]].assign(id=n) for n in lengths], ignore_index=True)
    symbols, model = series[["E"]].to_numpy(dtype=int), to_hmmlearn(net, n_iter=1)
    log_likelihood, smoothed = model.score_samples(symbols, lengths)
    assert np.allclose(net.smooth(series, "X", "id"), smoothed, rtol=1e-7, atol=1e-100)
    assert net.log_likelihood(series, "id") == pytest.approx(log_likelihood, rel=1e-11)
    best = net.most_likely(series, "id")
    assert net.log_likelihood(best, "id") == pytest.approx(model.decode(symbols, lengths)[0], rel=1e-11)
    fitted = net.fit(series, "id", smoothing=0, steps=1)
    model.fit(symbols, lengths)
    visited = smoothed.sum(axis=0) > 2
    assert np.allclose(fitted.table("X")[visited], model.transmat_[visited])
    assert np.allclose(fitted.table("E")[visited], model.emissionprob_[visited])
    assert np.allclose(fitted.table("X", start=True), model.startprob_)


def test_a_million_steps_do_not_underflow():
    net = hmm([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.9, 0.1], [0.2, 0.8]])
    symbols = np.random.default_rng(0).integers(2, size=(1_000_000, 1))
    expected = to_hmmlearn(net, implementation="scaling").score(symbols)
    assert net.log_likelihood(pd.DataFrame({"E": symbols[:, 0]})) == pytest.approx(expected, rel=1e-10)


def test_a_state_too_improbable_for_a_float_can_come_back():
    bowls = hmm([0.5, 0.5], np.eye(2), [[0.75, 0.25, 0], [0.25, 0.5, 0.25]])
    draws = pd.DataFrame({"E": [0] * 3000 + [2]})
    assert bowls.smooth(draws, "X").iloc[0].tolist() == [0, 1]
    assert bowls.log_likelihood(draws) == pytest.approx(math.log(0.5) + 3001 * math.log(0.25))
    even = hmm([0.3, 0.7], np.eye(2), [[0.9, 0.1], [0.1, 0.9]])
    assert np.allclose(even.smooth(pd.DataFrame({"E": [0] * 2000 + [1] * 2000}), "X"), [0.3, 0.7])


def test_a_path_that_underflows_in_both_directions_is_not_lost():
    """The second bowl falls far behind at both ends, and wins by the middle."""
    bowls = hmm([0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]])
    draws = pd.DataFrame({"E": [0] * 500 + [1] * 1001 + [0] * 500})
    assert np.allclose(bowls.smooth(draws, "X"), [0.1, 0.9])
    assert np.allclose(bowls.filter(draws, "X").iloc[[999, -1]], [[0.5, 0.5], [0.1, 0.9]])
    assert bowls.log_likelihood(draws) == pytest.approx(math.log(0.5) + 1000 * math.log(0.09))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_sequences", [1, 3])
def test_wear_is_never_undone_even_if_the_readings_say_so(seed, n_sequences):
    rng = np.random.default_rng(seed)
    transition = np.array([[0.99, 0.01, 0, 0], [0, 0.99, 0.01, 0], [0, 0, 1, 0], [0, 0, 0.5, 0.5]])
    net = hmm([1, 0, 0, 0], transition, rng.dirichlet(np.ones(5), 4))
    series = pd.concat([net.sample(1200 // n_sequences, rng)[["E"]] for _ in range(n_sequences)], ignore_index=True)
    symbols, model, smoothed = series.to_numpy(dtype=int), to_hmmlearn(net), net.smooth(series, "X")
    assert np.allclose(smoothed, model.predict_proba(symbols), rtol=1e-7, atol=1e-100)
    filtered, ends = net.filter(series, "X"), [10, 500, 900, 1200]
    expected = [model.predict_proba(symbols[:end])[-1] for end in ends]
    assert np.allclose(filtered.iloc[np.subtract(ends, 1)], expected, rtol=1e-7, atol=1e-100)
    assert not smoothed[3].any() and not filtered[3].any()
    fitted = net.fit(series, smoothing=0, steps=1).table("X").to_numpy()
    assert not fitted[transition == 0].any() and fitted[3].tolist() == [0, 0, 0.5, 0.5]


@pytest.mark.parametrize("seed", range(12))
def test_tiny_entries_agree_with_hmmlearn_in_logarithms(seed):
    rng = np.random.default_rng(seed)
    tables = [rng.random(shape) ** rng.choice([1, 100, 400]) + 1e-300 for shape in (3, (3, 3), (3, 4))]
    net = hmm(*(table / table.sum(axis=-1, keepdims=True) for table in tables))
    symbols = rng.integers(4, size=(400, 1))
    log_likelihood, smoothed = to_hmmlearn(net).score_samples(symbols)
    series = pd.Series(symbols[:, 0], name="E")
    assert net.log_likelihood(series) == pytest.approx(log_likelihood, rel=1e-11)
    assert np.allclose(net.smooth(series, "X"), smoothed, rtol=1e-6, atol=1e-100)
    assert math.isfinite(net.fit(series, smoothing=0, steps=2).objective[-1])


def test_one_step_can_be_too_improbable_for_a_float():
    hidden = bw.Node("X", YES_NO, {"yes": 0.7, "no": 0.3}, [bw.Previous("X")])
    sensors = [bw.Node(f"S{n}", YES_NO, {"yes": 1e-100, "no": 2e-100}, ["X"]) for n in range(5)]
    net = bw.TemporalNetwork([hidden, *sensors], [bw.Node("X", table=0.5)])
    series = pd.DataFrame("yes", range(1), [sensor.name for sensor in sensors])
    assert net.smooth(series, "X").loc[0, "yes"] == pytest.approx(1 / 33)
    assert net.log_likelihood(series) == pytest.approx(math.log(16.5) - 500 * math.log(10))
    assert net.fit(series, smoothing=0, steps=1).table("X", start=True).loc[0, "yes"] == pytest.approx(1 / 33)


@pytest.mark.parametrize("call", ["filter", "smooth", "most_likely", "log_likelihood", "fit", "explain"])
@pytest.mark.usefixtures("each_exact_method")
def test_an_impossible_observation_is_named_by_its_row(call):
    one_way = hmm([1, 0], [[0.5, 0.5], [0, 1]], np.eye(2))
    series = pd.DataFrame({"E": [0] * 400 + [1] * 300 + [0, 1, 0] * 100}, index=np.arange(1000) + 5000)
    with pytest.raises(bw.ImpossibleEvidenceError, match="Row 5700: E=0 has probability 0 after the rows before it"):
        getattr(one_way, call)(series, *(["X"] if call in ("filter", "smooth") else []))


def test_numbers_are_binned_and_kept(weather):
    gauge = bw.Node("Gauge", ["dry", "wet"], {"yes": 0.1, "no": 0.8}, ["Rain"], cuts=[1.0], typical=[0.2, 7])
    net = bw.TemporalNetwork([weather.nodes[0], gauge], weather.start)
    series = pd.DataFrame({"gauge": [4.5, None, 1.0], "note": list("abc")}, pd.date_range("2020-01-01", periods=3))
    smoothed = net.smooth(series, "Rain")
    assert smoothed.index.equals(series.index)
    assert np.allclose(smoothed, weather.smooth(pd.DataFrame({"Umbrella": ["yes", None, "yes"]}), "Rain"))
    assert net.most_likely(series).to_dict("list") == {"gauge": [4.5, 7, 1], "note": list("abc"), "Rain": ["yes"] * 3}
    with pytest.raises(bw.BayesworkError, match="Sort the series by time"):
        net.smooth(series[::-1], "Rain")


def test_units_that_share_their_dates():
    one_way = hmm([1, 0], [[0.5, 0.5], [0, 1]], np.eye(2))
    dates = pd.date_range("2024-01-01", periods=3, name="date").repeat(2)
    logs = pd.DataFrame({"unit": list("ababab"), "E": [0, 0, 0, 1, 1, None]}, dates)
    indexed = logs.set_index("unit", append=True)
    for series in (logs, indexed, logs.reset_index(), logs.reset_index().astype({"date": str})):
        assert one_way.filter(series, "X", by="unit")[1].tolist() == [0, 0, 0, 1, 1, 1]
        assert one_way.forecast(series[:4], "X", 1, by="unit")[1].to_dict() == {("a", 1): 0.5, ("b", 1): 1}
        with pytest.raises(bw.BayesworkError, match="date repeat, once for each unit"):
            one_way.filter(series, "X")
        with pytest.raises(bw.BayesworkError, match="of unit=b: date goes back from 2024-01-03 to 2024-01-02"):
            one_way.filter(series[::-1], "X", by="unit")
    assert len(one_way.filter(logs, "X", every="row")) == 6
    with pytest.raises(bw.ImpossibleEvidenceError, match="Row 2024-01-03 of unit=b: E=0 has probability 0"):
        one_way.smooth(logs.fillna(0), "X", by="unit")


def test_other_frames_and_no_rows(weather):
    import polars

    days = {"Umbrella": ["yes", None, "no"]}
    assert weather.filter(polars.DataFrame(days), "Rain").equals(weather.filter(pd.DataFrame(days), "Rain"))
    empty = pd.DataFrame(days)[:0]
    assert weather.smooth(empty, "Rain").shape == (0, 2)
    assert list(weather.most_likely(empty).columns) == ["Umbrella", "Rain"]
    assert weather.log_likelihood(empty) == 0
    assert weather.forecast(pd.DataFrame(), "Umbrella", 2)["yes"].tolist() == pytest.approx([0.55, 0.55])
    with pytest.raises(bw.BayesworkError, match="Row 1, column id: this is missing"):
        weather.filter(pd.DataFrame(days | {"id": ["a", " ", "a"]}), "Rain", by="id")
    with pytest.raises(bw.UnknownNameError, match="Row 0, column Umbrella"):
        weather.filter(pd.DataFrame({"Umbrella": ["maybe"]}), "Rain")


def test_an_empty_row_of_a_file_is_never_lost_in_silence(weather, tmp_path):
    path = tmp_path / "days.csv"
    path.write_text("Umbrella\nyes\n\nno\n")
    with pytest.raises(bw.BayesworkError, match="dropped row 3 of the file"):
        weather.smooth(bw.read_table(path), "Rain")
    assert [len(weather.smooth(bw.read_table(path, keep_empty=keep), "Rain")) for keep in (True, False)] == [3, 2]
    path.write_text("Umbrella\nyes\nno\n\n")
    assert len(weather.smooth(bw.read_table(path), "Rain")) == 2


@pytest.mark.parametrize(("keys", "second"), [(["Oslo", " Oslo"], 0.8834), (["abc", "ABC"], 0.8182)])
def test_ids_differ_by_case_but_not_by_spaces(weather, keys, second):
    days = pd.DataFrame({"Umbrella": "yes", "id": keys})
    assert round(weather.filter(days, "Rain", by="id").loc[1, "yes"], 4) == second


@pytest.mark.parametrize("missing", [0, 0.1])
def test_thin_transitions_invent_no_effect_of_a_rare_drug(missing):
    rng, n = np.random.default_rng(0), 1000
    days = pd.DataFrame({"Drug": rng.random(n) < 0.02, "Ward": rng.integers(4, size=n), "Ill": rng.random(n) < 0.02})
    ill = bw.Node("Ill", [True, False], np.full((2, 2, 4, 2), 0.5), [bw.Previous("Ill"), "Drug", "Ward"])
    nodes = [bw.Node("Drug", [True, False], 0.5), bw.Node("Ward", range(4), [0.25] * 4), ill]
    net = bw.TemporalNetwork(nodes, start=[bw.Node("Ill", table=0.5)])
    days = days.astype(object).mask(rng.random(days.shape) < missing)
    auto, laplace = (fit.table("Ill").to_numpy()[8:12, 0].mean() for fit in (net.fit(days), net.fit(days, smoothing=1)))
    assert auto == pytest.approx(0.02, abs=0.05)
    assert laplace > 0.1


def test_counting_smooths_and_never_joins_two_sequences(weather):
    days = pd.DataFrame({"Rain": ["yes", "yes", "no", "no", "no"], "week": [1, 1, 1, 2, 2]})
    fitted = weather.fit(days, by="week", smoothing=1)
    assert np.allclose(fitted.table("Rain"), [[2 / 4, 2 / 4], [1 / 3, 2 / 3]])
    assert np.allclose(fitted.table("Rain", start=True), [[2 / 4, 2 / 4]])
    assert fitted.table("Umbrella").equals(weather.table("Umbrella"))
    assert weather.table("Rain").loc["yes", "yes"] == 0.7


def test_em_finds_the_tables_and_keeps_typed_zeros():
    truth = hmm([1, 0], [[0.95, 0.05], [0.1, 0.9]], [[0.8, 0.2, 0], [0.1, 0.3, 0.6]])
    guess = hmm([1, 0], [[0.6, 0.4], [0.4, 0.6]], [[0.5, 0.5, 0], [0.3, 0.3, 0.4]])
    fitted = guess.fit(truth.sample(5000, seed=1)[["E"]])
    assert fitted.converged and np.all(np.diff(fitted.objective) > -1e-9)
    assert np.allclose(fitted.table("X"), truth.table("X"), atol=0.03)
    assert np.allclose(fitted.table("E"), truth.table("E"), atol=0.03)
    assert fitted.table("E").loc[0, 2] == 0
    with pytest.raises(bw.ModelError, match="EM cannot tell those apart"):
        hmm([0.5, 0.5], np.full((2, 2), 0.5), np.full((2, 2), 0.5)).fit(pd.DataFrame({"E": [0, 1, 1]}))


def test_a_learnt_zero_is_only_not_seen_yet(weather):
    dry = weather.fit(pd.DataFrame({"Rain": ["no", "no", "no"]}), smoothing=0)
    assert dry.table("Rain").to_numpy().tolist() == [[0.7, 0.3], [0, 1]]
    assert dry.fit(pd.DataFrame({"Rain": ["no", "yes"]}), smoothing=0).table("Rain").loc["no", "yes"] == 1


@pytest.mark.parametrize(
    ("transition", "expected"),
    [
        ([[0.6, 0.4], [0.1, 0.9]], [0.2, 0.8]),
        ([[0, 1], [1, 0]], [0.5, 0.5]),
        ([[0.5, 0.5], [0, 1]], [0, 1]),
        ([[1, 1e-20], [3e-20, 1]], [0.75, 0.25]),
    ],
)
def test_stationary_distributions(transition, expected):
    assert chain(transition).stationary("X").tolist() == pytest.approx(expected)


def test_the_stationary_distribution_is_a_far_forecast_or_is_refused(weather):
    assert weather.stationary("Umbrella")["yes"] == pytest.approx(0.55)
    for seed in range(10):
        net = random_network(np.random.default_rng(seed))
        far = net.forecast(pd.DataFrame(), "A", 2000)[-120:].mean()
        assert np.allclose(net.stationary("A"), far, atol=1e-6)
    with pytest.raises(bw.ModelError, match=r"X has no single stationary distribution: neither of X=. and X=."):
        chain([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]]).stationary("X")


def test_samples_follow_the_tables():
    net = random_network(np.random.default_rng(7))
    series = net.sample(20_000, seed=0)
    assert series[:50].equals(net.sample(20_000, seed=0)[:50]) and len(net.sample(0)) == 0
    for name in net.variables:
        assert np.allclose(series[name].value_counts(normalize=True, sort=False), net.stationary(name), atol=0.02)
    assert math.isfinite(net.log_likelihood(series))


def test_too_much_between_steps_is_refused_but_observed_chains_cost_nothing():
    names = [f"C{number}" for number in range(40)]
    nodes = [bw.Node(name, YES_NO, {"yes": 0.9, "no": 0.2}, [bw.Previous(name)]) for name in names]
    net = bw.TemporalNetwork(nodes, [bw.Node(name, table=0.5) for name in names])
    series = pd.DataFrame("yes", range(3), names)
    assert net.log_likelihood(series) == pytest.approx(40 * math.log(0.5 * 0.9 * 0.9))
    assert net.stationary("C0")["yes"] == pytest.approx(2 / 3)
    assert net.forecast(series, "C0", 1).loc[1, "yes"] == pytest.approx(0.9)
    assert net.smooth(series[["C0"]], "C1").loc[1, "yes"] == pytest.approx(0.55)
    assert net.smooth(series.reindex(range(4)), "C0").loc[3, "yes"] == pytest.approx(0.9)
    links = [bw.Node(f"{a}{b}", YES_NO, np.full((2, 2, 2), 0.5), [a, b]) for a, b in itertools.pairwise(names)]
    grid = bw.TemporalNetwork([*nodes, *links], net.start, memory_limit=1e7)
    with pytest.raises(bw.TooLargeError, match=r"memory_limit.*link one step to the next: those of C0, C1"):
        grid.smooth(pd.DataFrame("yes", range(20), [link.name for link in links]), "C0")
    with pytest.raises(bw.TooLargeError, match="nodes"):
        net.ask("P(C0[1000000]=yes)")


def test_children_in_this_slice_and_the_next(weather):
    assert weather.children("Rain") == ["Umbrella"] and weather.children(bw.Previous("Rain")) == ["Rain"]
    assert weather.children(bw.Previous("Umbrella")) == []
    with pytest.raises(bw.UnknownNameError):
        weather.children(bw.Previous("Snow"))


def test_questions(weather):
    assert weather.ask("Rain[1] _|_ Rain[3] | Rain[2]") is True
    assert weather.ask("blanket(Rain[2])") == ["Rain[1]", "Umbrella[2]", "Rain[3]"]
    assert weather.ask("P(Rain[1] or Rain[2])") == pytest.approx(1 - 0.5 * 0.7)
    assert weather.ask("parameters") == 5
    assert weather.ask("viterbi(Rain[1]=yes | Rain[1]=no)") == 0
    paths = itertools.product(YES_NO, repeat=2)
    given = "Umbrella[1]=yes, Umbrella[2]=no, Umbrella[3]=yes"
    best = max(weather.ask(f"P(Rain[1]={a}, Rain[2]={b}, Rain[3]=yes, {given})") for a, b in paths)
    assert weather.ask(f"viterbi(Rain[3]=yes | {given})") == pytest.approx(best)
    for question, message in [
        ("P(Rain=yes)", r"as in Rain\[1\]"),
        ("P(Rain[0]=yes)", "first step is 1"),
        ("P(Rain_2=yes)", r"as Rain\[2\]"),
    ]:
        with pytest.raises(bw.BayesworkError, match=message):
            weather.ask(question)


def test_the_worked_solution_has_the_textbooks_numbers(weather):
    days = pd.DataFrame({"Umbrella": ["yes", "yes"]})
    assert "(0.45 × 0.7 + 0.1 × 0.3) × 0.9 = 0.345 × 0.9 = 0.3105" in str(weather.explain(days, "Rain"))
    assert "0.7 × 0.9 × 1 + 0.3 × 0.2 × 1 = 0.69" in str(weather.explain(days, "Rain", "forward-backward"))
    assert "max(0.45 × 0.7, 0.1 × 0.3) × 0.9 = 0.315 × 0.9 = 0.2835" in str(weather.explain(days, "Rain", "viterbi"))
    assert weather.explain(days, "Rain", exact=True).result.loc[1, "yes"] == Fraction(621, 703)
    for method in ("elimination", "forward", "forward-backward"):
        question = "P(Rain[2]=yes | Umbrella[1]=yes, Umbrella[2]=yes)"
        assert weather.explain(question, method=method, exact=True).result == Fraction(621, 703)
    assert weather.explain("stationary(Umbrella=yes)", exact=True).result == Fraction(11, 20)
    assert weather.explain("viterbi(Rain[2]=yes | Umbrella[1], Umbrella[2])", exact=True).result == Fraction("0.2835")
    best = "best(Rain[1], Rain[2] | Umbrella[1]=yes, Umbrella[2]=no)"
    assert weather.explain(best, method="viterbi").result == ("yes", "no")
    for method, question in [("forward", "P(Rain[1] | Umbrella[2])"), ("viterbi", "best(Rain[2] | Umbrella[2])")]:
        with pytest.raises(bw.BayesworkError, match="elimination works out any"):
            weather.explain(question, method=method)
    long = weather.explain(pd.DataFrame({"Umbrella": ["yes", "no"] * 1000}), "Rain", "forward-backward")
    assert np.allclose(long.result.sum(axis=1), 1) and "<svg" in long.to_html()


def test_the_worked_solution_gives_the_likelihood_of_a_state_that_the_start_rules_out():
    net = hmm([1, 0], [[0.5, 0.5], [0, 1]], [[0.9, 0.1], [0.2, 0.8]])
    series = pd.DataFrame({"E": [0, None]})
    assert "α₁(1) = 0 × 1/5 = 0" in str(net.explain(series, "X", exact=True))
    assert "whatever else is unobserved" in str(net.explain(series, "X", "viterbi"))
    assert "whatever else is unobserved" not in str(net.explain(series[:1], "X", "viterbi"))
    thirds = chain([[0.5, 0.25, 0.25], [0.5, 0, 0.5], [0.25, 0.25, 0.5]])
    assert thirds.explain("stationary(X=1)", exact=True).result == Fraction(1, 5)


def test_two_steps_are_drawn_side_by_side(weather):
    objects = [item for item in weather.draw(show="graph").laid_out()["objects"] if "pos" in item]
    (x1, y1), (u1, v1), (x2, y2), (u2, v2) = (map(float, item["pos"].split(",")) for item in objects)
    assert x1 == u1 < x2 == u2 and y1 == y2 > v1 == v2
    assert 'data-variable="Rain[3]"' in weather.draw({"Umbrella[3]": "yes"}).to_html()


def test_saving_and_pickling_keep_everything(tmp_path):
    worn = bw.NoisyOr(True, {bw.Previous(7): {True: 1}, "Load": {"high": "1/3"}}, leak=0.01)
    load = bw.Rules([({bw.Previous("Load"): "high"}, [0.2, 0.8])], otherwise="low")
    nodes = [bw.Node(7, [True, False], worn), bw.Node("Load", ["low", "high"], load, cuts=[5])]
    start = [bw.Node(7, table={"low": 0, "high": "1/7"}, parents=["Load"]), bw.Node("Load", table=0.5)]
    net = bw.TemporalNetwork(nodes, start, first=0)
    question = "P(7[2]=true | Load[0]=9)"
    expected = net.explain(question, exact=True).result
    net.save(tmp_path / "wear.toml")
    for copy in (bw.load(tmp_path / "wear.toml"), pickle.loads(pickle.dumps(net))):
        assert copy.explain(question, exact=True).result == expected
        assert copy.parents(7) == ["7[t-1]", "Load"] and isinstance(copy.nodes[0].table, bw.NoisyOr)
    with pytest.raises(bw.FormatError, match=r"only .toml"):
        net.save(tmp_path / "wear.bif")


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ([], "Rain has a parent in the previous step, so it needs an initial CPT"),
        ([bw.Node("Rian", table=0.5)], "In start, 'Rian' is not a variable"),
        ([bw.Node("Rain", ["no", "yes"], 0.1)], "needs the same states"),
        ([bw.Node("Rain", table=[0.5, 0.6])], "At the first step: Rain sums to 1.1"),
        ([bw.Decision("Rain", YES_NO)], "no decisions"),
    ],
)
def test_a_bad_start_is_named(weather, start, message):
    with pytest.raises(bw.ModelError, match=message):
        bw.TemporalNetwork(weather.nodes, start)


def test_commands(weather, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weather.save("weather.toml")
    (tmp_path / "days.csv").write_text("town,Umbrella\na,yes\nb,\na,yes\n")
    run = cli("track", "weather.toml", "days.csv", "--target", "rain", "--by", "town", "--method", "filter")
    assert run.out.splitlines()[1:] == ["a,yes,yes,0.818182,0.181818", "b,,yes,0.5,0.5", "a,yes,yes,0.883357,0.116643"]
    assert f"{math.log(0.3515):.6f}"[:-1] in run.err
    (tmp_path / "logs.csv").write_text(
        "day,town,Umbrella\n2024-01-01,a,yes\n2024-01-01,b,\n2024-01-02,a,\n2024-01-02,b,\n"
    )
    assert "Give --by town if" in cli("track", "weather.toml", "logs.csv", "--target", "Rain").err
    (tmp_path / "gap.csv").write_text("Umbrella\nyes\n\nyes\n")
    assert len(cli("track", "weather.toml", "gap.csv", "--target", "Rain").out.splitlines()) == 4
    assert cli("fit", "weather.toml", "days.csv", "--by", "town", "-o", "fitted.toml").code == 0
    assert bw.load("fitted.toml").table("Umbrella").loc["yes", "yes"] < 0.9
    assert cli("query", "weather.toml", "stationary(Umbrella=yes)").out == "0.55\n"
    assert cli("draw", "weather.toml", "--given", "Umbrella[1]=yes", "-o", "weather.svg").code == 0
    assert cli("convert", "weather.toml", "copy.toml").code == 0
    assert "not a temporal network" in cli("track", "traffic", "days.csv", "--target", "Rain").err


def test_draws_from_one_of_101_bowls():
    """The figures are those of Think Bayes, chapter 3."""
    bowl = bw.Node("Bowl", range(101), lambda before: before, [bw.Previous("Bowl")])
    cookie = bw.Node("C", ["van", "choc"], lambda bowl: [bowl / 100, 1 - bowl / 100], ["Bowl"])
    net = bw.TemporalNetwork([bowl, cookie], [bw.Node("Bowl", table=[1 / 101] * 101)])
    draws = pd.DataFrame({"C": ["van", "van", "choc"]})
    assert net.most_likely(draws)["Bowl"].tolist() == [67] * 3
    assert net.ask("best(Bowl[1] | C[1]=van, C[2]=van, C[3]=choc)") == 67
    assert net.forecast(draws[:2], "C", 1).loc[1, "choc"] == pytest.approx(0.2462686567164179)


@pytest.mark.usefixtures("each_exact_method")
def test_a_count_too_improbable_for_a_float_is_possible():
    coin = bw.Node("Coin", [0.1, 0.11], np.eye(2), [bw.Previous("Coin")])
    heads = bw.Node("Heads", range(2001), bw.Binomial(2000, "Coin"), ["Coin"])
    net = bw.TemporalNetwork([coin, heads], [bw.Node("Coin", table=[0.5, 0.5])])
    expected = logsumexp(binom.logpmf([[1900], [1800]], 2000, [0.1, 0.11]).sum(axis=0), b=0.5)
    assert net.log_likelihood(pd.DataFrame({"Heads": [1900, 1800]})) == pytest.approx(expected)


def test_pgmpy_is_the_reference(tmp_path):
    random_network(np.random.default_rng(7)).save(tmp_path / "net.toml")
    subject = CrossCheck({"network": "net.toml"}, tmp_path)
    for question in ["P(A[3]=0 | B[1]=1)", "stationary(B)", "stationary(B=1, A=0)", "viterbi(B[3]=1 | B[1]=1)"]:
        answer = subject.answer(question)
        assert np.allclose(answer.computed, answer.library)
