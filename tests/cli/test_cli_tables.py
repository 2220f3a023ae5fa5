"""What the commands on tables share, and how one's output serves the next."""

import csv
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayeswork as bw


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    ill = rng.random(200) < 0.4
    table = pd.DataFrame({"Fever": rng.normal(37 + 2 * ill).round(1), "Ill": np.where(ill, "yes", "no")})
    table["Pain"] = np.where(rng.random(200) < 0.2 + 0.6 * ill, "Bad", "None")
    table.assign(id=[f"p{n}" for n in range(200)]).to_csv("data.csv", sep=";", decimal=",", index=False)
    Path("cases.csv").write_text("id,pain,Fever\n007,Bad,39.50\n008,None,NA\n")
    return table


def parsed(text):
    return list(csv.reader(io.StringIO(text)))


def test_learn_then_predict_keeps_the_cases_as_typed(cli, data):
    learnt = cli("learn", "data.csv", "-o", "net.toml", "--ignore", "id", "--require", "Ill->Fever")
    assert learnt == (0, "Wrote net.toml: 3 variables and 2 edges from 200 rows.\n", "")
    header, first, second = parsed(cli("predict", "net.toml", "cases.csv", "--target", "ill").out)
    assert header == ["id", "pain", "Fever", "predicted Ill", "P(Ill=no)", "P(Ill=yes)"]
    assert (first[:4], second[:4]) == (["007", "Bad", "39.50", "yes"], ["008", "None", "NA", "no"])
    net = bw.learn(data, [("Ill", "Fever"), ("Ill", "Pain")])
    assert float(first[5]) == pytest.approx(net.query("Ill", {"Pain": "Bad", "Fever": 39.5})["yes"], rel=1e-5)
    assert float(second[5]) == pytest.approx(net.query("Ill", {"Pain": "None"})["yes"], rel=1e-5)


def test_learn_with_edges_a_hidden_variable_and_a_saved_graph(cli):
    edges = ["--edge", "H->Fever", "--edge", "H -> Pain", "--hidden", "H=2"]
    assert "EM converged" in cli("learn", "data.csv", "-o", "a.toml", *edges).out
    assert "not converged" in cli("learn", "data.csv", "-o", "b.toml", "--structure", "a.toml", "--max-iter", 1).out
    assert bw.load("b.toml").edges == [("H", "Fever"), ("H", "Pain")]


def test_predict_takes_an_example(cli):
    Path("calls.tsv").write_text("JohnCalls\tMaryCalls\nyes\tyes\n")
    assert cli("predict", "burglary", "calls.tsv", "--target", "Burglary", "-o", "out.tsv")[:2] == (0, "")
    assert pd.read_csv("out.tsv", sep="\t").iloc[0, 3] == pytest.approx(0.284172)


def test_na_is_a_state_where_the_network_has_it(cli):
    nodes = [bw.Node("Grade", [1, "NA"], 0.5), bw.Node("Pass", ["yes", "no"], {1: 0.9, "NA": 0.2}, "Grade")]
    bw.Network(nodes).save("net.toml")
    Path("grades.csv").write_text("Grade\n1\nNA\n")
    assert [row[2] for row in parsed(cli("predict", "net.toml", "grades.csv", "--target", "Pass").out)[1:]] == [
        "0.9",
        "0.2",
    ]


def test_written_text_is_never_a_formula(cli):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "a;=1+1", "-1.5", "+", "北京"]
    pd.DataFrame({"=note": notes, "Pain": "NA", "Fever": 37}).to_csv("notes.csv", index=False)
    cli("classify", "data.csv", "--target", "Ill", "--ignore", "id", "--cases", "notes.csv", "-o", "out.csv")
    written = [row[0] for row in parsed(Path("out.csv").read_text("utf-8-sig"))]
    assert written == ["'=note", "'=1+1", "'@SUM(A1)", "'-2+3", "a;'=1+1", "-1.5", "+", "北京"]


def test_progress_shows_on_a_terminal(cli, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda _: True)
    assert "Scoring" in cli("classify", "data.csv", "--target", "Ill", "--ignore", "id").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn data.csv -o net.toml", "data.csv: Column id has 200 different values"),
        ("learn data.csv -o net.toml --edge Ill", "'Parent->Child'"),
        ("learn missing.csv -o net.toml", "missing.csv: No such file"),
        ("learn data.csv -o data.csv", "also being read"),
        ("predict burglary bad.csv --target Burglary", "bad.csv: Row 4, column JohnCalls: 'maybe' is not a state"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(cli, arguments, message):
    Path("bad.csv").write_text("JohnCalls,note\nyes,\n\nmaybe,\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = cli(*arguments.split())
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_cases_may_respell_a_column_and_hold_only_na(cli, tmp_path):
    data, cases, network = (tmp_path / name for name in ("data.csv", "cases.csv", "net.toml"))
    data.write_text("body_mass,py,kind\n" + "".join(f"{n}.5,3.1,a\n{n + 50}.5,3.10,b\n" for n in range(30)))
    edges = ["--edge", "kind->body_mass", "--edge", "kind->py", "--categorical", "py"]
    assert cli("learn", data, "-o", network, *edges).code == 0
    for row, expected in [("70.5,", "b"), ("2.5,", "a"), ("NA,3.10", "b"), ("NA,3.1", "a")]:
        cases.write_text(f"Body Mass,py\n{row}\n")
        for command in (["predict", network, cases], ["classify", data, "--cases", cases, "--categorical", "py"]):
            assert cli(*command, "--target", "kind").out.splitlines()[1].startswith(f"{row},{expected},")


@pytest.mark.parametrize(
    "command",
    ["learn {} -o net.toml", "classify {} --target Ill", "classify data.csv --ignore id --target Ill --cases {}"],
)
def test_parquet_and_named_columns_give_what_a_plain_file_gives(cli, data, command):
    data.to_csv("plain.csv", index=False)
    data.to_parquet("typed.parquet")
    data.to_csv("bare.csv", index=False, header=False)
    expected = cli(*command.format("plain.csv").split())
    assert expected.code == 0
    assert cli(*command.format("typed.parquet").split()) == expected
    if "--cases" not in command:
        assert cli(*command.format("bare.csv").split(), "--names", "Fever,Ill,Pain") == expected
