import json

import pandas as pd
import pytest
from influence_diagrams import wildcatter
from small_networks import chain

import bayeswork as bw


@pytest.fixture
def oil(tmp_path):
    wildcatter().save(tmp_path / "oil.toml")
    return tmp_path / "oil.toml"


def test_decide_lists_the_situations_that_arise(cli, oil):
    answer = json.loads(cli("decide", oil, "--format", "json").out)
    assert answer["utility"] == pytest.approx(22.5)
    assert [line["option"] for line in answer["policies"]["T"]] == ["t"]
    drilling = {
        line["situation"]["R"]: (line["option"], round(line["probability"], 9)) for line in answer["policies"]["D"]
    }
    assert drilling == {"no": ("f", 0.41), "open": ("t", 0.35), "closed": ("t", 0.24)}
    assert "Expected utility = 22.5" in cli("decide", oil).out


def test_decide_keeps_each_option_with_its_true_or_false_situation(cli, tmp_path):
    guess = bw.Decision("Guess", [False, True], sees="Coin")
    prize = bw.Utility("Prize", lambda coin, guess: float(coin == guess), ["Coin", "Guess"])
    bw.Network([bw.Node("Coin", [True, False], 0.25), guess, prize]).save(tmp_path / "coin.toml")
    lines = json.loads(cli("decide", tmp_path / "coin.toml", "--format", "json").out)["policies"]["Guess"]
    assert [(line["situation"]["Coin"], line["option"]) for line in lines] == [(True, True), (False, False)]


def test_decide_weighs_one_decision(cli, oil):
    options = json.loads(cli("decide", oil, "D", "--given", "T=t, R=closed", "--format", "json").out)
    assert options["expected_utility"] == pytest.approx({"t": 77.5, "f": -10})
    values = json.loads(cli("decide", oil, "T", "--information", "--format", "json").out)
    assert values["value_of_information"] == pytest.approx({"Oil": 32.5})


def test_decide_shows_its_working_in_fractions(cli, oil):
    working = " ".join(cli("decide", oil, "T", "--exact").out.split())
    assert "t open t 3/7 × (-70) + 12/35 × 50 + 8/35 × 200 230/7 best" in working
    assert "t (-10) + 41/100 × 0 + 7/20 × 230/7 + 6/25 × 175/2 45/2 best" in working


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["D"], "after an open decision: T"),
        (["--given", "R=open"], "open decision: T"),
        (["--information"], "DECISION"),
    ],
)
def test_decide_names_what_it_cannot_answer(cli, oil, arguments, message):
    run = cli("decide", oil, *arguments)
    assert run.code == 2
    assert message in run.err


def test_update_adds_to_the_counts_in_the_file(cli, tmp_path):
    network, cases = tmp_path / "net.toml", tmp_path / "cases.csv"
    chain().save(network)
    pd.DataFrame({"A": ["y"] * 5, "B": "n"}).to_csv(cases, index=False)
    for _ in range(2):
        assert "No column for C" in cli("update", network, cases, "-o", network, "--experience", "10").err
    assert bw.load(network).table("B").loc["y", "y"] == pytest.approx(9 / 20)
