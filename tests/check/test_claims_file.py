"""Claims files, and the reports on them."""

import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

import bayeswork as bw

FIXTURE = Path(__file__).parents[1] / "fixtures" / "claims" / "version-1"
GOOD = {"id": "good", "ask": "P(Rain=yes)", "printed": "0.2"}
POSTERIOR = "P(Rain=yes | Slip=yes)"  # 0.073 / 0.155 = 0.470967...


def verdicts(run):
    return {row["id"].split("/", 1)[1]: row["verdict"] for row in json.loads(run.out)}


def test_the_version_1_file_keeps_its_verdicts(cli):
    run = cli("check", FIXTURE, "--json")
    assert (run.code, run.err) == (0, "")
    declared = ["erratum", "carried-rounding", "unanswered"]
    assert list(verdicts(run).values()) == ["agrees"] * 29 + declared
    assert json.loads(run.out)[-1] == {
        "id": "version-1/unanswered",
        "printed": None,
        "computed": pytest.approx(0.155),
        "library": pytest.approx(0.155),
        "verdict": "unanswered",
        "stand_in": True,
    }


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"printed": "0.47", "correct": "73/155"}, "declared wrong, but the printed 0.47 agrees"),
        ({"printed": "0.47", "correct": "73/155", "cause": "rounding"}, "declared wrong"),
        ({"printed": "0.9", "correct": "0.47097"}, "correct is given as 0.47097, computed 0.4709677419; correct needs"),
        ({"correct": "0.5"}, "correct is given as 0.5"),
        ({"printed": "0.9", "stand_in": True}, "printed 0.9, computed 0.4709677419"),
    ],
)
def test_a_declaration_must_be_true(cli, claims_file, keys, reason):
    run = cli("check", claims_file({"id": "x", "ask": POSTERIOR, **keys}))
    assert run.code == 1
    assert f"claims.toml: claim x: {reason}" in run.out and "Likely slip" not in run.out


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"printed": 0.20}, "put printed in quotes"),
        ({"within": -1}, "within in a claim"),
        ({"within": "0.1"}, "within in a claim must be a number"),
        ({"ask": "best(Rain)", "printed": "no", "within": 0.1}, "within is for numbers"),
        ({"printed": None}, "needs the key printed or"),
        ({"printd": "0.2"}, "'printd' is not a key of a claim"),
        ({"stand_in": "no"}, "stand_in in a claim must be true or false"),
        ({"cause": "typo"}, 'the only cause is "rounding"'),
        ({"cause": "rounding"}, "needs both printed and correct"),
        ({"ask": None}, "needs a question"),
        ({"ask": "P(Rain=yes"}, "expected"),
        ({"ask": "P(Rain=maybe)"}, "'maybe' is not a state of Rain"),
        ({"ask": "P(Rain)"}, "give each variable a state"),
        ({"ask": "Rain _|_ Slip"}, "'0.2' is not true or false"),
        ({"model": "other"}, "'other' is not a model in this file"),
    ],
)
def test_a_bad_claim_is_named_and_the_others_run(cli, claims_file, keys, message):
    bad = {key: value for key, value in (GOOD | {"id": "bad"} | keys).items() if value is not None}
    run = cli("check", claims_file(bad, GOOD), "--json")
    assert (run.code, verdicts(run)) == (2, {"good": "agrees"})
    [line] = run.err.splitlines()
    assert "claims.toml: claim bad: " in line and message in line


def test_an_id_is_optional_but_never_shared(cli, claims_file):
    run = cli(
        "check",
        claims_file(GOOD, GOOD | {"id": "twice"}, GOOD | {"id": "twice"}, {"ask": "parameters", "printed": "5"}),
        "--json",
    )
    assert (run.code, verdicts(run)) == (2, {"good": "agrees", "#4": "agrees"})
    assert "claim twice: 2 claims have this id" in run.err
    assert "claim #1: parameters: printed 6" in cli("check", claims_file({"ask": "parameters", "printed": "6"})).out


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ("format = 3", "newer than 2"),
        ('netwrok = "network.toml"', "'netwrok' is not a key"),
        ("models.other.netwrok = 1", "'netwrok' is not a key of the model other"),
        ("title = 3", "title in a claims file must be text in quotes"),
        ("network = ", "line 1: this is not valid TOML"),
        ('network = "gone.toml"', "claims good, b: "),
        ("", "no model at the top"),
    ],
)
def test_a_bad_file_gets_one_message(cli, claims_file, top, message):
    run = cli("check", claims_file(GOOD, GOOD | {"id": "b"}, top=top))
    assert (run.code, run.out, len(run.err.splitlines())) == (2, "", 1)
    assert "claims.toml" in run.err and message in run.err


def test_finding_no_claims_is_an_error(cli, claims_file, tmp_path):
    assert "There is no claims.toml" in cli("check", tmp_path).err
    assert "There are no claims" in cli("check", claims_file()).err
    assert [cli("check", path).code for path in (tmp_path, tmp_path / "gone")] == [2, 2]


def test_folders_are_searched_and_each_file_runs_once(cli, claims_file, tmp_path):
    claims_file(GOOD)
    claims_file(top="not toml", name="broken.claims.toml")
    claims_file(GOOD, GOOD | {"id": "other"}, name="more.claims.toml")
    for skipped in (".git", "venv"):
        shutil.copytree(FIXTURE, tmp_path / skipped / "inside")
    (tmp_path / "venv" / "pyvenv.cfg").touch()
    run = cli("check", ".", tmp_path, "claims.toml", "--json")
    assert [row["id"] for row in json.loads(run.out)] == ["claims.toml/good", "more.claims.toml/good", "chapter/other"]
    assert run.code == 2 and run.err.count("broken.claims.toml, line 1") == 1


def test_another_tools_claims_file_is_passed_over_in_a_folder(cli, claims_file):
    claims_file({"subject": "alice"}, top='issuer = "us"')
    assert "'issuer' is not a key" in cli("check", ".").err
    claims_file(GOOD, name="our.claims.toml")
    assert [cli("check", path).code for path in (".", "claims.toml")] == [0, 2]


def test_detail_shows_each_claim(cli):
    out = cli("check", "--example", "traffic", "--detail").out
    assert "traffic/p-not-l: erratum\n    sum[Traffic](Late=no)\n    printed 0.886, computed 0.866, pgmpy" in out


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_page_has_a_picture_and_the_working_of_every_claim(cli, tmp_path):
    assert cli("check", FIXTURE, "--html", tmp_path / "page.html").code == 0
    page = Page(tmp_path / "page.html")
    assert page.tags.count("details") == 32 and "svg" in page.tags
    for claim in (tmp_path / "page.html").read_text(encoding="utf-8").split("<details")[1:]:
        assert 'class="working"' in claim
    ids = {f"#{value}" for name, value in page.attributes if name == "id"}
    assert {value for name, value in page.attributes if name in ("href", "src")} <= ids


def test_an_authors_text_stays_text(cli, claims_file, tmp_path):
    name = "<script>&\"'[b]|\x1b"
    ask = 'P("{0}"="{0}")'.format(name.replace('"', '""'))
    top = "\n".join(['network = "odd.toml"', *(f"{k} = {json.dumps(name)}" for k in ("title", "source", "provenance"))])
    path = claims_file({"id": name, "ask": ask, "printed": "0.9", "note": name}, GOOD | {"id": name * 2}, top=top)
    bw.Network([bw.Node(name, [name, "b"], 0.3)]).save("odd.toml")
    run = cli("check", path, "--detail", "--html", tmp_path / "page.html")
    assert "computed 0.3" in run.out and "\x1b" not in run.out + run.err
    page = Page(tmp_path / "page.html")
    assert "script" not in page.tags and name[:-1] in page.text


def test_the_page_never_replaces_an_input(cli, claims_file):
    path = claims_file(GOOD)
    before = path.read_bytes()
    assert cli("check", "--html", path).code == 2
    assert path.read_bytes() == before
