"""`bayeswork predict`."""

import csv
import io
from pathlib import Path

import pandas as pd
import pytest

import bayeswork as bw


@pytest.fixture
def predict(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options, network="burglary", target="Burglary"):
        Path("cases.csv").write_text(text)
        return cli("predict", network, "cases.csv", "--target", target, *options)

    return run


def rows(run):
    return list(csv.reader(io.StringIO(run.out)))


def first_state(run):
    return [round(float(row[-2]), 3) for row in rows(run)[1:]]


def test_it_says_which_variables_it_read(predict):
    run = predict("JohnCalls,Mary Calls\nyes,yes\n")
    assert first_state(run) == [0.284]
    assert run.err == "Read JohnCalls, MaryCalls.\nNo column for Earthquake, Alarm.\n"


def test_row_labels_are_written_back(predict):
    assert [row[:2] for row in rows(predict(",JohnCalls\nP17,yes\nP18,\n"))] == [
        ["", "JohnCalls"],
        ["P17", "yes"],
        ["P18", ""],
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("JohnCalls,MaryCalls\nyes,yes\n,\n\nyes,\n\n", [0.284, 0.001, 0.016]),
        ("JohnCalls,MaryCalls\nyes,yes\nNA,NA\n,\n", [0.284, 0.001, 0.001]),
        ("JohnCalls,MaryCalls\nyes,yes\n,\nyes,\n,\n,\n,\n", [0.284, 0.001, 0.016]),
        ('JohnCalls\nyes\n\nyes\n""\n\n', [0.016, 0.001, 0.016, 0.001]),
    ],
)
def test_a_case_of_blanks_keeps_its_row(predict, text, expected):
    assert first_state(predict(text)) == expected


def test_a_note_is_written_as_typed_and_is_no_formula(predict):
    run = predict("note,JohnCalls\na; -b,yes\n")
    assert run.out.splitlines()[1].startswith('"a; -b",')
    notes = ["=1+1", "@SUM(A1)", "-2+3", "a;=1+1", "-1.5", "+"]
    run = predict(pd.DataFrame({"=note": notes, "JohnCalls": "no"}).to_csv(index=False))
    assert [row[0] for row in rows(run)] == ["'=note", "'=1+1", "'@SUM(A1)", "'-2+3", "a;'=1+1", "-1.5", "+"]


def test_errors_name_the_options_of_the_command(predict):
    text = "JohnCalls,MaryCalls_2\nyes,yes\nmaybe,no\n"
    unknown, renamed = predict(text).err.splitlines()
    assert "cases.csv: Row 3, column JohnCalls" in unknown
    assert "--unknown blank" in unknown
    assert "--ignore MaryCalls_2" in renamed
    assert first_state(predict(text, "--unknown", "blank", "--ignore", "MaryCalls_2")) == [0.016, 0.001]


def test_cells_are_read_against_the_states(predict):
    protein = bw.Node("protein", ["-", 1, "NA", "trace"], [0.25] * 4)
    dose = bw.Node("dose", ["low", "high"], 0.5, cuts=[1.4])
    table = {
        (state, level): p / 10 + (level == "high") / 2
        for p, state in enumerate(protein.states)
        for level in dose.states
    }
    bw.Network([protein, dose, bw.Node("ill", ["yes", "no"], table, ["protein", "dose"])]).save("net.toml")
    run = predict("protein;dose\n-;1,3\n1;1,5\nNA;-\n", network="net.toml", target="ill")
    assert first_state(run) == [0, 0.6, 0.45]


def test_parquet_and_a_file_with_no_header(predict, cli):
    assert first_state(predict("yes,yes\nyes,\n", "--names", "JohnCalls,MaryCalls")) == [0.284, 0.016]
    pd.DataFrame({"value": [1234567.25, None], "JohnCalls": ["yes", None]}).to_parquet("cases.parquet")
    run = cli("predict", "burglary", "cases.parquet", "--target", "Burglary")
    assert (first_state(run), [row[0] for row in rows(run)]) == ([0.016, 0.001], ["value", "1234567.25", ""])


@pytest.mark.parametrize("neighbour", ["7", "oops", "low", "012"])
def test_a_number_is_read_alike_whatever_the_other_rows_hold(predict, neighbour):
    price = bw.Node("Price", ["low", "high"], 0.5, cuts=[100])
    bw.Network([price, bw.Node("Sold", ["yes", "no"], {"low": 0.9, "high": 0.2}, parents=["Price"])]).save("n.toml")
    text = f"Price;shop\n1.250;a\n2,5;b\n{neighbour};c\n"
    run = predict(text, "--decimal", ",", "--unknown", "blank", network="n.toml", target="Sold")
    assert first_state(run)[:2] == [0.2, 0.9]


def test_a_word_for_a_blank_does_not_hide_a_renamed_column(predict):
    assert "Mary holds its values" in predict("JohnCalls,Mary\nyes,yes\nyes,NA\n").err
