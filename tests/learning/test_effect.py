"""`effect` finds simulated and published effects, and refuses where the groups do not overlap."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from scipy.special import expit
from statsmodels.stats.proportion import confint_proportions_2indep

import bayeswork as bw
from bayeswork.learning import additive

STONES = pd.DataFrame(
    {
        "Size": ["small"] * 4 + ["large"] * 4,
        "Surgery": ["open", "open", "keyhole", "keyhole"] * 2,
        "Cured": ["yes", "no"] * 4,
        "n": [81, 6, 234, 36, 192, 71, 55, 25],
    }
)
STONES_MEANS = [0.51 * 234 / 270 + 0.49 * 55 / 80, 0.51 * 81 / 87 + 0.49 * 192 / 263]


def simulate(shape=lambda d: d.a + (d.site == "x") - 0.3, n=1000, n_sites=3, seed=0):
    """A data set in which `shape` drives both the treatment and the outcome. The effect is 1."""
    rng = np.random.default_rng(seed)
    sites = ["x", *(f"s{number}" for number in range(1, n_sites))]
    data = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n), "site": rng.choice(sites, n)})
    score = shape(data)
    data["T"] = (rng.random(n) < expit(score).clip(0.05, 0.95)).astype(int)
    return data.assign(Y=2 * score + data["T"] + rng.normal(size=n))


def estimate(data, adjust=("a", "b", "site"), **options):
    return bw.effect(data, "T", "Y", adjust, **options)


def assert_finds(result, truth, width):
    low, high = result.interval
    assert high - low < width
    assert abs(result.estimate - truth) < 0.75 * (high - low)  # three standard errors


def test_kidney_stones_give_the_standardised_rates():
    result = bw.effect(STONES, "Surgery", "Cured", adjust="Size", weights="n")
    assert result.means.to_dict() == pytest.approx(dict(zip(["keyhole", "open"], STONES_MEANS, strict=True)), abs=1e-4)
    strata = [(0.51, 81, 87), (0.51, 234, 270), (0.49, 192, 263), (0.49, 55, 80)]
    margin = 1.96 * np.sqrt(sum(share**2 * cured * (n - cured) / n**3 for share, cured, n in strata))
    low, high = result.interval
    assert (low, high) == pytest.approx(np.diff(STONES_MEANS) + np.array([-margin, margin]), abs=0.002)
    assert str(result).splitlines() == [
        f"Surgery=open, against Surgery=keyhole, changes P(Cured=yes) by 0.054 (95% interval {low:.3f} to {high:.3f}).",
        "The interval includes 0, so there may be no effect.",
        "It would be 0.833 if all had Surgery=open, and 0.779 if all had Surgery=keyhole.",
        "The crude difference is -0.046.",
        "The estimate rests on 700 cases, adjusts for Size, and assumes no other confounder.",
    ]


def test_treated_and_event_choose_the_direction():
    for options, sign in [({"treated": "keyhole"}, -1), ({"event": "no"}, -1), ({"treated": "OPEN"}, 1)]:
        result = bw.effect(STONES, "Surgery", "Cured", ["Size"], weights="n", **options)
        assert result.estimate == pytest.approx(sign * np.diff(STONES_MEANS)[0], abs=1e-4)


@pytest.mark.parametrize("events", [(30, 45), (6, 0), (1, 9)])
def test_with_no_confounder_an_event_has_newcombes_interval(events):
    counts = [events[0], 200 - events[0], events[1], 100 - events[1]]
    result = estimate(pd.DataFrame({"T": [0, 0, 1, 1], "Y": [1, 0, 1, 0]}), [], weights=counts)
    assert result.estimate == pytest.approx(events[1] / 100 - events[0] / 200, abs=1e-4)
    expected = confint_proportions_2indep(events[1], 100, events[0], 200, method="newcomb")
    assert result.interval == pytest.approx(expected, abs=1e-3)


def test_with_no_confounder_a_number_has_welchs_interval():
    data = simulate(n=200)
    expected = stats.ttest_ind(data.Y[data["T"] == 1], data.Y[data["T"] == 0], equal_var=False).confidence_interval()
    assert estimate(data, []).interval == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("shape", "n_sites"),
    [
        (lambda d: 0.6 * (d.a**2 - 1), 3),
        (lambda d: 0.8 * d.a * d.b, 3),
        (lambda d: (d.a - d.b).abs() - 1, 3),
        (lambda d: 2.0 * ((d.a > 0.3) & (d.site != "x")) - 0.5, 3),
        (lambda d: np.sin(pd.factorize(d.site)[0]), 110),
    ],
    ids=["U-shape", "interaction", "ridge", "step", "many categories"],
)
def test_confounding_of_any_shape_is_removed(shape, n_sites):
    result = estimate(simulate(shape, 2000, n_sites))
    assert result.crude > 1.6
    assert_finds(result, 1, width=0.3)


def test_the_effect_is_averaged_over_all_cases_even_those_with_missing_values():
    data, rng = simulate(n=3000), np.random.default_rng(1)
    data["Y"] = (data.Y + 2 * data["T"] * data.a).mask(rng.random(3000) < expit(data.a - 0.5))
    truth = 1 + 2 * data.a.mean()
    data = data.mask(rng.random(data.shape) < 0.1)
    result = estimate(data)
    assert_finds(result, truth, width=0.6)
    assert result.n_cases == len(data.dropna())
    assert f"leave out {3000 - len(data.dropna()):,} of 3,000 cases" in str(result)


def test_a_confounder_that_is_missing_with_the_outcome_does_not_bias_the_effect():
    data, rng = simulate(n=3000), np.random.default_rng(1)
    data["Y"] = (rng.random(3000) < 0.1 + 0.4 * data["T"]).astype(int)
    assert_finds(estimate(data.assign(a=data.a.mask(rng.random(3000) < 0.7 * data.Y))), 0.4, width=0.14)


def test_the_confounding_of_tiny_categories_is_removed():
    data = simulate(lambda d: 1.5 * np.sin(pd.factorize(d.site)[0]), n=900, n_sites=300)
    result = estimate(data, ["site"])
    assert result.crude > 2.5
    assert result.estimate == pytest.approx(1, abs=0.3)
    rare = simulate(n=400, n_sites=40).assign(T=np.arange(400) < 16, Y=lambda d: d.b + d["T"])
    assert_finds(estimate(rare, ["site"]), 1, width=3)


def test_a_category_that_lacks_a_treatment_by_luck_is_answered():
    n_treated = np.array([0, 1, 2, 5, 10, 15, 20, 25, 25, 30])  # of 40 in each category
    data = pd.DataFrame({"site": np.repeat(list("abcdefghij"), 40), "T": (np.arange(40) < n_treated[:, None]).ravel()})
    data["Y"] = data["T"] + np.random.default_rng(0).normal(size=400)
    assert_finds(estimate(data, ["site"]), 1, width=1)


def test_leaving_one_case_out_matches_a_refit():
    data, ones = simulate(n=30), np.ones(30)
    cases = additive.WeightedRows(data[["a", "b"]].to_numpy(), [0, 0], ones, ones)
    model = additive._Regression(additive._Basis(cases), cases, data.Y.to_numpy(), is_binary=False)
    model.fit()
    model.widen_priors(1)
    rest, penalties = model.design[1:], np.diag(model.noise / model.variances[model.blocks])
    coefficients = np.linalg.solve(rest.T @ rest + penalties, rest.T @ data.Y[1:])
    assert model.leave_one_out()[0] == pytest.approx(model.design[0] @ coefficients)


def test_a_large_data_set_is_fitted_on_a_sample(monkeypatch):
    monkeypatch.setattr(additive, "_MAX_FITTED_ROWS", 500)
    data = simulate(n=4000)
    result = estimate(data)
    assert_finds(result, 1, width=0.2)
    assert estimate(data[::-1]).estimate == result.estimate != estimate(data, seed=1).estimate


def test_the_form_of_the_data_does_not_matter():
    data = simulate(n=300).assign(a=lambda d: (100 * d.a).round())
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.a, unit="D")
    expected = estimate(data)
    for other in [
        data.sample(frac=1, random_state=0),
        pl.from_pandas(data),
        pa.Table.from_pandas(data),
        data.assign(a=dates, b=data.b * 1e-9),
        *(data.assign(a=dates.dt.strftime(form)) for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y")),
        data.assign(T=pd.Categorical(np.where(data["T"], "yes", "no"), ["yes", "unused", "no"])),
    ]:
        assert estimate(other).interval == pytest.approx(expected.interval)
    coded = data.assign(site=data.site.map({"s1": 10, "s2": 20, "x": 30}))
    assert estimate(coded, categorical="site").interval == pytest.approx(expected.interval)
    counts = 1 + data.index % 3
    repeated = estimate(data.loc[data.index.repeat(counts)])
    assert estimate(data, weights=counts).interval == pytest.approx(repeated.interval)


def test_a_network_gives_its_adjustment_set():
    graph = [bw.Node("a"), bw.Node("T", parents="a"), bw.Node("b", parents="T"), bw.Node("Y", parents=["a", "b"])]
    assert estimate(simulate(n=100), bw.Network(graph)).adjusted == ["a"]
    data = simulate(n=100)
    mixed = bw.learn(data, [("site", "T"), ("site", "Y"), ("T", "Y")], kind="mixed")
    assert estimate(data, mixed).adjusted == ["site"]


@pytest.mark.parametrize(
    ("n", "change", "message"),
    [
        (1000, lambda d: d.assign(T=d["T"].mask(d.b > 1, 0)), r"with b ≥ (1|0\.9)[.\d]*, have almost no chance of T=1"),
        (200, lambda d: d.assign(T=d["T"].mask(d.b > 0.7, 0)), "with b ≥ 0.[67]"),
        (300, lambda d: d.assign(T=d["T"].mask(d.site == "x", 1)), "with site=x, have almost no chance of T=0"),
        (300, lambda d: d.assign(Y=d.Y.mask(d.site == "x")), "Y is missing in almost every case with site=x"),
    ],
)
def test_cases_without_counterparts_are_refused_and_described(n, change, message):
    with pytest.raises(bw.ModelError, match=message):
        estimate(change(simulate(n=n)))


def test_small_samples_and_rare_treatments_with_overlap_are_answered():
    for seed in range(5):
        assert_finds(estimate(simulate(lambda d: 0.7 * d.a, n=60, seed=seed)), 1, width=2.5)
    trial = pd.DataFrame({"T": [0, 0, 1, 1], "Y": [0, 1, 0, 1]})
    assert estimate(trial, [], weights=[90_000, 10_000, 400, 100]).estimate == pytest.approx(0.1, abs=1e-4)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"b": range(100)}, {}, "b has a different number in each row"),
        ({"site": [f"p{number}" for number in range(100)]}, {}, "site has 100 different values"),
        ({"T": lambda d: d.site}, {}, "A treatment needs two values, but T has 3"),
        ({"Y": lambda d: d.site}, {}, "choose one, as with event='x'"),
        ({"site": ["01/02/2024", "03/04/2024"] * 50}, {}, "could start with the day or with the month"),
        ({"site": ["13/02/2024", "14/02/2024", "15/02/2024", "31/02/2024"] * 25}, {}, "'31/02/2024' is not a date"),
        ({"site": pd.Categorical(np.arange(100) % 70)}, {}, "40% of the cases are alone"),
        ({"Y": 3}, {}, "never varies"),
        ({}, {"adjust": ["a", "Y"]}, "Y is the outcome"),
        ({}, {"adjust": None}, "List the confounders"),
        ({}, {"weights": np.full(100, 0.01)}, "A weight is the number of cases"),
    ],
)
def test_bad_input_is_named(columns, options, message):
    with pytest.raises(bw.BayesworkError, match=message):
        estimate(simulate(n=100).assign(**columns), **options)


def test_the_picture_counts_each_group_by_propensity():
    svg = bw.effect(STONES.replace("open", "<open>"), "Surgery", "Cured", "Size", weights="n").draw().to_svg()
    assert all(f">{count}<" in svg for count in (87, 270, 263, 80))
    assert "Surgery=&lt;open&gt;" in svg


def test_the_command(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    STONES.assign(Note="unread").to_csv("stones.csv", index=False)
    bw.learn(STONES, [("Size", "Surgery"), ("Size", "Cured"), ("Surgery", "Cured")], weights="n").save("net.toml")
    command = ["effect", "stones.csv", "--treatment", "Surgery", "--outcome", "Cured", "--weights", "n", "--adjust"]
    assert "by 0.054" in cli(*command, "size").out
    assert "by -0.054" in cli(*command, "net.toml", "--event", "no", "-o", "overlap.svg").out
    assert "Propensity" in (tmp_path / "overlap.svg").read_text(encoding="utf-8")
    assert "by -0.046" in cli(*command, "").out
    assert "stones.csv: 'Age' is not a column" in cli(*command, "Size,Age").err
