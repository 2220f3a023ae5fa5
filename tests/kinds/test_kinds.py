"""Every kind of network meets every command, and what one call gives goes into the next."""

import json
import pickle

import pandas as pd
import pytest

import bayeswork as bw

YES_NO = ["yes", "no"]
SIGN = bw.Node("B", YES_NO, {"yes": 0.9, "no": 0.2}, parents=["A"])
TYPED = bw.Network([bw.Node("A", YES_NO, 0.5), SIGN])
BINNED = TYPED.replace(bw.Node("B", ["low", "high"], {"yes": 0.9, "no": 0.2}, ["A"], cuts=[5], typical=[1, 9]))
DECIDING = TYPED.replace(
    bw.Decision("D", YES_NO, sees=["B"]), bw.Utility("U", lambda a, d: int(a == d), parents=["A", "D"])
)
JOINT = bw.Network.from_joint(TYPED.query(["A", "B"]))
TEMPORAL = bw.TemporalNetwork(
    [bw.Node("A", YES_NO, {"yes": 0.7, "no": 0.3}, parents=[bw.Previous("A")]), SIGN], start=[bw.Node("A", table=0.5)]
)
GAUSSIAN = bw.GaussianNetwork([bw.GaussianNode("A"), bw.GaussianNode("B", parents={"A": 1})])
MIXED = bw.MixedNetwork([bw.Node("A", YES_NO, 0.5), bw.GaussianNode("B", {"yes": 2, "no": 0}, by="A")])


@pytest.mark.parametrize(
    ("network", "question", "expected"),
    [
        (TYPED, "P(A=yes | B=yes)", 9 / 11),
        (BINNED, "P(A=yes | B=2.5)", 9 / 11),
        (DECIDING, "meu", 0.85),
        (JOINT, "P(A=yes | B=yes)", 9 / 11),
        (TEMPORAL, "P(A[1]=yes | B[1]=yes)", 9 / 11),
        (GAUSSIAN, "mean(A | B=1)", 0.5),
        (MIXED, "P(A=yes | B=1)", 0.5),
    ],
)
def test_every_kind_is_pickled_saved_converted_and_checked(tmp_path, cli, network, question, expected):
    assert pickle.loads(pickle.dumps(network)).ask(question) == pytest.approx(expected)
    network.save(tmp_path / "first.toml")
    cli("convert", tmp_path / "first.toml", tmp_path / "second.toml")
    assert float(cli("query", tmp_path / "second.toml", question).out) == pytest.approx(expected, abs=1e-6)
    claims = tmp_path / "claims.toml"
    claims.write_text(f'network = "second.toml"\n[[claims]]\nask = "{question}"\nprinted = "{expected:.4f}"\n')
    assert bw.check(claims).ok


@pytest.mark.parametrize(
    ("network", "command", "advice"),
    [
        (TEMPORAL, "decide net.toml", "track and fit"),
        (TEMPORAL, "handout net.toml", "unroll"),
        (TEMPORAL, "predict net.toml cases.csv --target A", "track and fit"),
        (TEMPORAL, "update net.toml cases.csv -o new.toml", "track and fit"),
        (GAUSSIAN, "decide net.toml", "query and predict"),
        (MIXED, "decide net.toml", "a MixedNetwork"),
        (GAUSSIAN, "handout net.toml", "query and predict"),
        (GAUSSIAN, "update net.toml cases.csv -o new.toml", "learn --structure"),
    ],
)
def test_a_command_for_another_kind_names_the_right_ones(tmp_path, monkeypatch, cli, network, command, advice):
    monkeypatch.chdir(tmp_path)
    network.save("net.toml")
    assert advice in cli(*command.split()).err


def test_an_edited_table_keeps_its_bins():
    table = BINNED.table("B")
    table.loc["no"] = [0.1, 0.9]
    edited = BINNED.replace(bw.Node("B", table=table))
    assert edited.predict_proba(pd.DataFrame({"B": [2.5]}), "A")["yes"].item() == pytest.approx(0.9)
    assert edited.mean("B") == pytest.approx(5)
    assert BINNED.replace(bw.Node("B", table=table, cuts=[2])).ask("P(A=yes | B=2.5)") == pytest.approx(0.1)
    assert BINNED.replace(SIGN).nodes[1].cuts is None


@pytest.mark.parametrize("options", [[], ["--explain"]])
def test_an_infinite_answer_is_still_valid_json(cli, options):
    printed = cli("query", "traffic", "ln(P(Rain=yes | Rain=no))", "--format", "json", *options).out
    assert json.loads(printed, parse_constant=pytest.fail)["answer"] == "-Infinity"


def test_one_edge_is_not_plural():
    assert repr(TYPED) == "<Network of 2 variables and 1 edge: A, B>"


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: GAUSSIAN.solve(), "A GaussianNetwork has no `solve`, which needs a Network"),
        (lambda: TYPED.smooth(pd.DataFrame(), "A"), "A Network has no `smooth`, which needs a TemporalNetwork"),
        (lambda: TEMPORAL.unsettled, "has no `unsettled`, which needs a Network or a GaussianNetwork"),
    ],
)
def test_what_only_another_kind_offers_is_refused_by_name(use, message):
    with pytest.raises(bw.ModelError, match=message):
        use()


def test_what_no_kind_offers_is_an_attribute_error():
    assert not hasattr(TYPED, "quarry")


def test_pgmpy_gets_a_copy_of_the_cpts():
    model = TYPED.to_pgmpy()
    model.get_cpds("B").values[:] = 0.5
    model.remove_edge("A", "B")
    assert TYPED.ask("P(A=yes | B=yes)") == pytest.approx(9 / 11)
    assert not TYPED.independent("A", "B")
