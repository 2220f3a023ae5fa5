"""A row is a step only if the time says so; and what `fit` leaves as typed."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import geom

import bayeswork as bw

HEALTH = bw.TemporalNetwork(
    [bw.Node("Health", ["well", "ill"], {"well": 0.5, "ill": 0.5}, [bw.Previous("Health")])],
    [bw.Node("Health", table=0.5)],
)


@pytest.fixture(scope="module")
def panel():
    """400 patients over six years, who fall ill at 0.2 a year and never recover."""
    onset, years = geom.ppf(np.arange(0.5, 400) / 400, 0.2).repeat(6), np.tile(np.arange(6), 400)
    health = np.where(years >= onset, "ill", "well")
    return pd.DataFrame({"id": np.arange(400).repeat(6), "year": 2015 + years, "Health": health})


def assert_is_truth(net):
    assert net.table("Health")["ill"].tolist() == pytest.approx([0.2, 1], abs=0.02)


YEARS = {
    "whole": lambda year: {"year": year},
    "text": lambda year: {"Visit No": "V" + (year - 2014).astype(str)},
    "slashes": lambda year: {"seen": "01/01/" + year.astype(str)},
    "words": lambda year: {"seen": "3 Mar " + year.astype(str)},
    "digits": lambda year: {"date": year * 10_000 + 131},
    "two dates": lambda year: {"born": "1970-05-01", "seen": year.astype(str) + "-06-01"},
    "periods": lambda year: {"period": "2020M" + (year - 2008).astype(str)},
    "weeks": lambda year: {"week": "2020-W" + (year - 2000).astype(str)},
    "quarter first": lambda year: {"quarter": "Q" + (1 + year % 4).astype(str) + " " + (1500 + year // 4).astype(str)},
    "quarter joined": lambda year: {"quarter": "Q" + (1 + year % 4).astype(str) + (1500 + year // 4).astype(str)},
    "stata": lambda year: {"seen": "03mar" + year.astype(str)},
    "weekday": lambda year: {"seen": pd.to_datetime(year.astype(str)).dt.strftime("%A, %B %d, %Y")},
    "short years": lambda year: {"seen": "25/03/" + (year - 1949).astype(str) + " 09:00"},
    "seasons": lambda year: {"season": year.astype(str) + "/" + (year - 1999).astype(str)},
    "excel": lambda year: {"month": "Jan-" + (year - 2000).astype(str)},
    "quarters": lambda year: {"year": 2015 + (year - 2013) // 4, "quarter": 1 + (year - 2013) % 4},
}


@pytest.mark.parametrize("spelling", YEARS)
def test_order_restarts_and_gaps_are_named_and_have_a_way_on(panel, spelling):
    times = YEARS[spelling](panel["year"])
    series, time = panel.drop(columns="year").assign(**times), [name for name in times if name != "born"]
    assert_is_truth(HEALTH.fit(series, "id"))
    with pytest.raises(bw.BayesworkError, match="goes back"):
        HEALTH.fit(series[::-1], "id")
    with pytest.raises(bw.BayesworkError, match="by='id'"):
        HEALTH.fit(series)
    assert_is_truth(HEALTH.fit(series.sample(frac=1, random_state=0), "id", time=time))
    patchy = series[(panel["year"] == 2015) | (np.random.default_rng(1).random(len(panel)) < 0.5)]
    with pytest.raises(bw.BayesworkError, match=r'jumps from .* every="') as refusal:
        HEALTH.fit(patchy, "id")
    assert_is_truth(HEALTH.fit(patchy, "id", every=str(refusal.value).split('"')[1]))


@pytest.mark.parametrize("time", [None, "date"])
def test_a_measurement_with_the_name_of_a_time_is_learnt_from(time):
    waves = np.random.default_rng(0).normal(np.repeat([1, 5], 20), 0.3)
    series = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=40), "wave": waves, "year": 2024})
    net = bw.learn(series, kind="temporal", hidden={"Sea": 2}, time=time, max_iter=3)
    assert net.variables == ["Sea", "wave"]


def test_dates_that_cannot_be_read_do_not_vouch_for_the_order(panel):
    series = panel.drop(columns="year").assign(date="3 févr. " + panel["year"].astype(str))
    with pytest.raises(bw.BayesworkError, match="cannot be read as a date"):
        HEALTH.fit(series[::-1], "id")
    assert_is_truth(HEALTH.fit(series, "id", every="row"))


@pytest.mark.parametrize("frequency", ["B", "D", "W", "2W", "MS", "ME", "BME", "QS", "YE", "h", "15min", "250ms"])
@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_a_skipped_step_is_a_blank_row(frequency, zone):
    net = HEALTH.fit(pd.DataFrame({"Health": ["well"] * 5 + ["ill"] * 9}))
    dates = pd.date_range("2024-03-25", periods=12, freq=frequency, tz=zone)
    full = pd.DataFrame({"Health": ["well", None, None, None, "ill", None] * 2}, dates)
    expected, gappy = net.smooth(full, "Health"), full.drop(dates[[2, 3, 8]])
    with pytest.raises(bw.BayesworkError, match="jumps"):
        net.smooth(gappy, "Health")
    assert np.allclose(net.smooth(gappy, "Health", every=frequency), expected.loc[gappy.index])
    assert net.bic(gappy, every=frequency) == pytest.approx(net.log_likelihood(full) - 3 * math.log(4) / 2)
    assert net.log_likelihood(gappy, every="row") == net.log_likelihood(gappy.reset_index(drop=True))


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ({"month": [11, 12, 1, 2]}, {}, 'goes back from 12 to 1.*every="row"'),
        ({"year": [1, 1, 2, 2]}, {}, "does not advance"),
        ({"visit": [1, 2, 3, 4], "on": ["2020-01-01", "2020-01-02", "2020-01-09", "2020-01-10"]}, {}, "on jumps"),
        ({"t": [0, 2, 5, 7]}, {"every": 2}, "whole steps of 2"),
        ({"t": [0, 1, 2, 3]}, {"every": "D"}, "t holds numbers"),
        ({"t": [0, 1, 2, 1e12]}, {"every": 1}, "longer `every`"),
        ({"t": [0, 1, 2, 3]}, {"every": -1}, "positive number"),
        ({"on": ["May 30, 2020", "May 31, 2020", "Jun 1, 2020", "Jun 5, 2020"]}, {}, "jumps from Jun 1"),
        ({"on": ["2020-01-01", "2020-01-02", None, "2020-01-03"]}, {}, "Row 3: .* no step for a row"),
        ({"on": ["2020-01-01", "2020-01-02", None, "2020-01-03"]}, {"every": "D"}, "Row 3: .* no step for a row"),
        ({"id": [1, 1, 2, 2], "exam_year": [2021, 2020, 2021, 2020]}, {"by": "id"}, "exam_year goes back"),
        ({}, {"every": 1}, "name its column with `time`"),
        ({"when": [0, 1, None, 3]}, {"time": "when"}, "Row 2, column when"),
        ({"when": list("abcd")}, {"time": "when"}, "cannot be read as a time"),
        ({"on": ["01/02/2015", "02/01/2015", "03/01/2015", "04/01/2015"]}, {"time": "on"}, "day or the month first"),
    ],
)
def test_a_doubtful_time_is_named(times, options, message):
    with pytest.raises(bw.BayesworkError, match=message):
        HEALTH.log_likelihood(pd.DataFrame({"Health": ["well"] * 4, **times}), **options)


@pytest.mark.parametrize(
    ("times", "options"),
    [
        ({"month": [11, 12, 1, 2]}, {"every": "row"}),
        ({"year": [2020, 2020, 2021, 2021], "month": ["Nov", "Dec", "Jan", "Feb"]}, {}),
        ({"year": [2020, 2020, 2020, 2021], "week": [51, 52, 53, 1]}, {}),
        ({"date": ["2020-01-01"] * 2 + ["2020-01-02"] * 2, "time": ["22:00", "23:00", "0:00", "1:00"]}, {}),
        ({"date": ["30/01/2020", "31/01/2020", None, "02/02/2020"]}, {}),
        ({"wait_time": [5, 1, 9, 2], "day": ["Mon", "Tue", "Wed", "Thu"]}, {}),
        ({"time": ["22:00", "23:00", "0:00", "1:00"]}, {"every": "row"}),
        ({"date": pd.date_range("2021-03-25", periods=4, freq="B", tz="Europe/Berlin").astype(str)}, {}),
        ({"date": pd.date_range("2021-03-26", periods=4, tz="Europe/London").astype(str)}, {"every": "D"}),
        ({"date": pd.date_range("2021-10-31", periods=4, freq="h", tz="Europe/Berlin").astype(str)}, {}),
        ({"year": [4, 3, 2, 1]}, {"ignore": "year"}),
    ],
)
def test_a_regular_time_passes(times, options):
    series = pd.DataFrame({"Health": ["well"] * 4, **times})
    assert HEALTH.log_likelihood(series, **options) == pytest.approx(4 * math.log(0.5))


def test_an_index_is_a_time_if_it_holds_years_and_is_regular_if_it_has_a_frequency():
    series = pd.DataFrame({"Health": ["well"] * 4})
    with pytest.raises(bw.BayesworkError, match="goes back from 2020 to 2019"):
        HEALTH.log_likelihood(series.set_axis([2020, 2019, 2018, 2017]))
    trading_days = pd.bdate_range("2020-12-23", periods=4, freq="C", holidays=["2020-12-25"])
    for index in ([9, 7, 3, 2], trading_days):
        assert HEALTH.log_likelihood(series.set_axis(index)) == pytest.approx(4 * math.log(0.5))


def test_the_commands_take_time_and_every(panel, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HEALTH.save("guess.toml")
    panel[panel["year"] != 2017][::-1].to_csv("panel.csv", index=False)
    fit = ["fit", "guess.toml", "panel.csv", "--by", "id", "-o", "fitted.toml"]
    assert "year goes back" in cli(*fit).err
    assert "Give --every 1 if" in cli(*fit, "--time", "year").err
    assert cli(*fit, "--time", "year", "--every", "1").code == 0
    assert_is_truth(bw.load("fitted.toml"))


@pytest.mark.parametrize("index", [[2018, 2017, 2016, 2015], pd.date_range("2020-01-01", periods=4)[::-1]])
def test_the_commands_check_a_saved_index(index, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HEALTH.save("guess.toml")
    series = pd.DataFrame({"Health": ["well", "well", "ill", "ill"]}, index)
    series.to_csv("back.csv")
    series[::-1].to_csv("forth.csv")
    for command in (["fit", "guess.toml"], ["learn", "--kind", "temporal", "--hidden", "S=2", "--max-iter", "1"]):
        assert "the index goes back" in cli(*command, "back.csv", "-o", "fitted.toml").err
        assert cli(*command, "forth.csv", "-o", "fitted.toml").code == 0


def test_the_dead_stay_dead():
    states, dead = ["well", "ill", "dead"], [0.005, 0.005, 0.99]
    truth = np.array([[0.85, 0.1, 0.05], [0.2, 0.7, 0.1], dead])
    guess = np.array([[0.4, 0.3, 0.3], [0.3, 0.4, 0.3], dead])
    net = bw.TemporalNetwork([bw.Node("S", states, guess, [bw.Previous("S")])], [bw.Node("S", table=[1, 0, 0])])
    rng, codes = np.random.default_rng(0), np.zeros((600, 13), int)
    for month in range(1, 13):
        codes[:, month] = rng.multinomial(1, truth[codes[:, month - 1]]).argmax(axis=1)
    has_ended = np.roll(codes == 2, 1, axis=1).cumsum(axis=1) - (codes[:, -1:] == 2) > 0
    records = pd.DataFrame({"id": np.arange(600).repeat(13), "S": np.take(states, codes.ravel())})
    is_lost = (rng.random(len(records)) < 0.3) & (records["S"] != "dead")
    padded = records.assign(S=records["S"].mask(has_ended.ravel() | is_lost))
    for series in (records[~has_ended.ravel()], padded):
        table = net.fit(series, "id").table("S")
        assert table.loc["dead"].tolist() == dead
        assert np.allclose(table.loc[["well", "ill"], "ill"], truth[:2, 1], atol=0.04)


@pytest.mark.parametrize("share", [0, 0.3])
def test_many_chains_with_blanks_and_a_blank_row_agree_with_the_unrolled_network(share):
    rng, names = np.random.default_rng(0), [f"R{number}" for number in range(15)]
    nodes = [bw.Node("H", [0, 1], {0: 0.9, 1: 0.2}, [bw.Previous("H")])]
    nodes += [bw.Node(name, [0, 1], rng.dirichlet([2, 2], (2, 2)), ["H", bw.Previous(name)]) for name in names]
    net = bw.TemporalNetwork(nodes, [bw.Node(name, table=0.4) for name in ["H", *names]])
    series = net.sample(10, seed=0)[names].astype(float)
    series = series.mask(rng.random(series.shape) < share)
    series.loc[3], series.loc[9, "R3"] = np.nan, np.nan

    def to_evidence(rows):
        return {f"{name}[{t + 1}]": int(cell) for (t, name), cell in rows.stack().dropna().items()}

    unrolled, given, blank = net.unroll(10), to_evidence(series), series["R3"].isna().argmax()
    assert np.allclose(net.smooth(series, "H").loc[4], unrolled.query("H[5]", given))
    assert np.allclose(net.smooth(series, "R3").loc[blank], unrolled.query(f"R3[{blank + 1}]", given))
    assert np.allclose(net.filter(series, "H").loc[4], unrolled.query("H[5]", to_evidence(series[:5])))
    assert net.log_likelihood(series) == pytest.approx(math.log(unrolled.probability(given)))
    assert np.allclose(net.forecast(series, "R3", 2).loc[2], net.unroll(12).query("R3[12]", given))
    assert to_evidence(net.most_likely(series)) == given | dict(unrolled.most_likely(given=given))
    counts = sum(unrolled.query([f"H[{t}]", f"R3[{t - 1}]", f"R3[{t}]"], given).to_numpy() for t in range(2, 11))
    expected = counts.reshape(4, 2) / counts.reshape(4, 2).sum(axis=1, keepdims=True)
    assert np.allclose(net.fit(series, smoothing=0, steps=1).table("R3"), expected)
