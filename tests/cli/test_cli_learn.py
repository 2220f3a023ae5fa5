"""`bayeswork learn` gives the network that `learn` gives."""

import re
import sys

import numpy as np
import pandas as pd
import pytest

import bayeswork as bw


@pytest.fixture(autouse=True)
def cases(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    ill = random.random(300) < 0.4
    table = pd.DataFrame({"Ill": np.where(ill, "yes", "no"), "Fever, C": random.normal(37 + 2 * ill).round(1)})
    table["Pain"] = np.where(random.random(300) < 0.2 + 0.6 * ill, "sharp", "none")
    table["n"] = random.integers(1, 4, 300)
    table.to_csv("cases.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (["--weights", "n", "--score", "aic"], {"weights": "n", "score": "aic"}),
        (
            ["--ignore", "n", "--tier", "...", "--tier", "Ill", "--target", "ill"],
            {"ignore": "n", "tiers": [..., "Ill"], "target": "Ill"},
        ),
        (["--tier", '"Fever, C", n', "--tier", "Pain,Ill"], {"tiers": [["Fever, C", "n"], ["Pain", "Ill"]]}),
        (["--structure", "tan", "--target", "Ill"], {"structure": "tan", "target": "Ill"}),
        (["--structure", "pc", "--bins", 2], {"structure": "pc", "bins": 2}),
        (["--structure", "ges"], {"structure": "ges"}),
        (["--smoothing", "0.5"], {"smoothing": 0.5}),
        (["--edge", "H->Pain", "--hidden", "H=u,v"], {"structure": [("H", "Pain")], "hidden": {"H": ["u", "v"]}}),
    ],
)
def test_options(cli, cases, arguments, options):
    assert cli("learn", "cases.csv", "-o", "net.toml", *arguments).code == 0
    net, expected = bw.load("net.toml"), bw.learn(cases, **options)
    assert (net.edges, net.unsettled) == (expected.edges, expected.unsettled)
    assert net.marginals().to_dict() == pytest.approx(expected.marginals().to_dict())


def test_parquet_and_a_file_with_no_header(cli, cases):
    cases.to_parquet("cases.parquet")
    cases.to_csv("bare.csv", index=False, header=False)
    expected = bw.learn(cases).marginals().tolist()
    for arguments in (["cases.parquet"], ["bare.csv", "--names", "Ill,Fever,Pain,n"]):
        assert cli("learn", *arguments, "-o", "net.toml").code == 0
        assert bw.load("net.toml").marginals().tolist() == pytest.approx(expected)


def test_resamples_list_each_edge_with_its_strength(cli):
    run = cli(
        "learn", "cases.csv", "-o", "net.toml", "--resamples", 10, "--ignore", "n", "--tier", "Ill", "--tier", "..."
    )
    assert run.out.splitlines()[1:] == ["strength  edge", "    1.00  Ill -> Fever, C", "    1.00  Ill -> Pain"]


def test_an_empty_graph_comes_with_the_reason(cli):
    run = cli("learn", "cases.csv", "-o", "net.toml", "--ignore", "Ill", "--ignore", "Pain")
    assert "There are no edges: in 300 rows" in run.out


def test_a_renamed_column_is_named_with_the_commands_option(cli, cases):
    bw.learn(cases).save("old.toml")
    cases.rename(columns={"Pain": "Ache"}).to_csv("cases.csv", index=False)
    run = cli("learn", "cases.csv", "-o", "net.toml", "--structure", "old.toml")
    assert run.code != 0
    assert "rename Ache, or leave it out with --ignore Ache" in run.err


def test_predictions_cannot_control_a_terminal(cli, cases, monkeypatch):
    bw.learn(cases).save("net.toml")
    cases.head(1).assign(Note="a\x1b[2J\x0cb\x9b").to_csv("new.csv", index=False)
    command = ["predict", "net.toml", "new.csv", "--target", "Ill"]
    assert "a\x1b[2J\x0cb\x9b" in cli(*command).out  # a pipe gets the cell as it was
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    [_, row] = cli(*command).out.splitlines()
    assert r"a\x1b[2J\x0cb\x9b" in row


def test_a_mixed_network_keeps_its_numbers_and_can_be_fitted_again(cli):
    run = cli("learn", "cases.csv", "-o", "net.toml", "--kind", "mixed", "--ignore", "n")
    assert run.out.splitlines()[1:] == ["Kept as numbers: Fever, C."]
    assert cli("learn", "cases.csv", "-o", "again.toml", "--structure", "net.toml").code == 0
    assert bw.load("again.toml").ask("mean('Fever, C' | Ill=yes)") == pytest.approx(39, abs=0.3)


def test_a_series_gives_a_hidden_markov_model(cli):
    random, is_high = np.random.default_rng(0), np.arange(200) // 20 % 2
    series = pd.DataFrame({"Site": np.repeat(["a", "b"], 100), "Day": np.tile(np.arange(0, 200, 2), 2)})
    series["Flow"] = random.normal(10 + 10 * is_high)
    series["Level"] = random.normal(series["Flow"] * 2)
    series["Sky"] = np.where(is_high, "wet", "dry")
    series.sample(frac=1, random_state=0).to_csv("series.csv", index=False)
    arguments = ["--kind", "temporal", "--hidden", "Regime=2", "--by", "Site", "--time", "Day", "--every", "2"]
    run = cli("learn", "series.csv", "-o", "net.toml", *arguments)
    states = re.findall(r"probability (.*); Flow averages (.*), Level averages (.*), P\(Sky=(\w+)\)", run.out)
    assert [sky for *_, sky in states] == ["dry", "wet"]
    numbers = np.array([row[:3] for row in states], float)
    assert numbers == pytest.approx(np.array([[0.96, 10, 20], [0.96, 20, 40]]), rel=0.03)
    assert bw.load("net.toml").variables == ["Regime", "Flow", "Level", "Sky"]
