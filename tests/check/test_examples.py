"""The lecture examples, their claims, and the page of errata."""

import csv
import json
import re
import shutil
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pytest

import bayeswork as bw
from bayeswork.check import checking, verdicts
from bayeswork.cli.options import open_network

ROOT = Path(__file__).parents[2]
ERRATA = (ROOT / "docs" / "errata.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def report():
    return bw.check()


@pytest.fixture(scope="module")
def results(report):
    assert report.ok
    return {row["id"]: row for row in json.loads(report.to_json())}


@pytest.fixture(scope="module")
def listed(corpora):
    """Every statement in the lectures, as worked out separately."""
    with (corpora.parent / "lectures" / "numbers.csv").open(encoding="utf-8") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def section(title):
    return ERRATA.partition(f"## {title}\n")[2].partition("\n## ")[0]


@pytest.mark.parametrize("name", bw.examples())
def test_every_model_builds_and_says_where_it_is_from(name):
    example = bw.example(name)
    assert example.name == name
    assert example.title != name and example.source != name and example.provenance
    assert all(example.model(model) is not None for model in example.models)


def test_an_example_holds_its_network_data_and_claims():
    tennis, burglary = bw.example("Play-Tennis"), bw.example("burglary")
    assert tennis.data.shape == (14, 5)
    assert tennis.network.ask("P(Outlook=sunny | Play=no)") == pytest.approx(3 / 5)
    assert burglary.data is None and bw.example("infection").network is None
    assert burglary.network.ask("P(Burglary=yes | JohnCalls=yes, MaryCalls=yes)") == pytest.approx(0.2841718354)
    assert {claim.id: claim.printed for claim in burglary.claims}["b-given-a"] == "0.3736"
    with pytest.raises(bw.UnknownNameError, match="did you mean burglary"):
        bw.example("burglery")


def test_a_network_is_a_file_or_an_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("traffic").mkdir()
    open_network("traffic").save("mine.toml")
    assert open_network("mine.toml").variables == ["Rain", "Traffic", "Late"]
    with pytest.raises(FileNotFoundError):
        open_network("traffic.toml")
    with pytest.raises(bw.UnknownNameError, match="not a file or an example; did you mean traffic"):
        open_network("trafic")
    with pytest.raises(bw.ModelError, match="infection has no network"):
        open_network("infection")


def test_the_examples_command(cli):
    assert set(re.findall(r"^  (\S+)", cli("examples").out, re.MULTILINE)) == set(bw.examples())
    assert "these tables are ours" in " ".join(cli("examples", "car").out.split())


def test_the_verdicts_add_up(results):
    counts = Counter(row["verdict"] for row in results.values())
    assert counts == {"agrees": 285, "unanswered": 49, "erratum": 16, "carried-rounding": 5}


def test_only_the_parameters_of_graphs_without_tables_lack_a_library_value(results):
    graphs = ["eleven-variables", "late-lecturer"]
    lacking = {name for name, row in results.items() if row["library"] is None}
    assert lacking == {f"{graph}/{claim}" for graph in graphs for claim in ("parameters", "parameters-full")}


def test_the_claims_are_those_listed(results, listed):
    claims = {name: row for name, row in listed.items() if row["kind"] == "claim"}
    assert results.keys() == claims.keys() | {"federalist/author"}
    assert set(bw.examples()) >= {row["example"] for row in listed.values()}
    on_textbook_tables = {
        f"{example}/{claim.id}"
        for example in ("fire-alarm", "sprinkler")
        for claim in bw.example(example).claims
        if "textbook's tables" in claim.note
    }
    for name, row in claims.items():
        ours = results[name]
        assert (ours["printed"] or "", ours["verdict"]) == (row["printed"], row["verdict"]), name
        assert ours["stand_in"] == (row["circular"] == "true" or name in on_textbook_tables), name
        if isinstance(ours["computed"], bool | str):
            assert str(ours["computed"]).lower() == row["correct"].lower(), name
        else:
            assert ours["computed"] == pytest.approx(float(row["correct"]), rel=1e-10, abs=0), name


def test_the_summary_fits_a_screen_and_counts_stand_ins_apart(cli, report, monkeypatch):
    monkeypatch.setattr(checking, "_build_report", lambda paths: paths == [checking.DATASETS] and report)
    code, out, err = cli("check")
    assert (code, err) == (0, "")
    assert len(out.splitlines()) <= 32 and max(map(len, out.splitlines())) <= 80
    assert "229 agree, 74 stand-in, 31 unanswered, 5 carried-rounding, 16 errata" in out
    assert out.endswith("16 errata and 5 carried-rounding.\nChecked 355 claims: no mismatch.\n")
    assert "traffic/p-not-l: printed 0.886, computed 0.866" in out


@pytest.mark.parametrize(
    ("name", "file", "entry", "changed"),
    [
        ("burglary", "network.toml", "0.29, 0.71", "0.28, 0.72"),
        ("office", "network.toml", "0.8, 0.2", "0.7, 0.3"),
        ("fire-alarm", "network.toml", "0.88, 0.12", "0.87, 0.13"),
        ("play-tennis", "data.csv", "sunny,hot,high,false", "sunny,mild,high,false"),
        ("infection", "data.csv", "85", "86"),
        ("six-samples", "data.csv", "F,F,F,T", "F,F,T,T"),
    ],
)
def test_changing_one_entry_fails_the_check(cli, tmp_path, monkeypatch, name, file, entry, changed):
    monkeypatch.setattr(verdicts, "_diagnose", lambda *_: [])  # slow, and no part of a verdict
    folder = shutil.copytree(bw.example(name).folder, tmp_path / name)
    assert cli("check", folder).code == 0
    (folder / file).write_text((folder / file).read_text().replace(entry, changed, 1))
    assert cli("check", folder).code == 1


@pytest.mark.parametrize(
    ("title", "verdict"), [("Wrong as printed", "erratum"), ("Rounding carried forward", "carried-rounding")]
)
def test_the_page_lists_the_errata(results, title, verdict):
    rows = re.findall(r"^\| `(.+?)` \| (.+?) \| (.+?) \|", section(title), re.MULTILINE)
    expected = {name: row["printed"] for name, row in results.items() if row["verdict"] == verdict}
    assert {name: printed for name, printed, _ in rows} == expected
    for name, _, correct in rows:
        computed = results[name]["computed"]
        assert correct == computed or float(Fraction(correct)) == pytest.approx(computed, rel=1e-6, abs=0), name


def test_the_page_explains_every_stand_in(results):
    explained = re.findall(r"`(.+?)`", "".join(re.findall(r"^\|.*?\|", section("Lost with the figures"), re.MULTILINE)))
    assert {name.split("/")[0] for name, row in results.items() if row["stand_in"]} <= set(explained)
    assert set(explained) <= set(bw.examples())


def test_the_page_lists_wrong_rules_and_all_that_cannot_be_checked(listed):
    assert set(re.findall(r"^\| `(\S+/\S+)`", ERRATA, re.MULTILINE)) == {
        name for name, row in listed.items() if row["verdict"] in ("erratum", "carried-rounding")
    }
    for name, row in listed.items():
        if row["verdict"] == "not-checkable":
            assert re.search("`{}`.*`{}`".format(*name.split("/")), section("Lost with the figures")), name


def test_remarks_shrink_to_a_line_unless_asked_for():
    burglary = bw.example("burglary")
    short, full = repr(burglary.check()), repr(burglary.check(detail=True))
    assert "3 carried-rounding" in short and "printed 0.002561, erratum" in short
    assert "rounded to 0.002516" in full and "rounded to" not in short and "Not all" not in short
    assert "Russell and Norvig" in repr(bw.example("sprinkler").check(detail=True))
    for name in re.findall(r"^\| `([^`]+)`", section("Lost with the figures"), re.MULTILINE):
        example = bw.example(name)
        assert "Not all of this example" in repr(example.check(*[claim.id for claim in example.claims[:1]])), name
