"""`bayeswork check` on an author's own files."""

import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from brute_force import mass, random_findings, random_nodes, worlds

import bayeswork as bw

FIXTURE = Path(__file__).parents[1] / "fixtures" / "claims" / "version-1"
TOP = 'network = "network.toml"'
FRUIT = 'data = "fruit.csv"\ntarget = "Fruit"'
ONE_CLUSTER = """network = "network.toml"
working.target = "Rain"
working.messages = []
working.clusters = [{{ variables = ["Rain", "Wet", "Slip"], tables = {} }}]"""
GOOD = {"id": "good", "ask": "P(Rain=yes)", "printed": "0.2"}
POSTERIOR = "P(Rain=yes | Slip=yes)"  # 0.073 / 0.155 = 0.470967...


@pytest.fixture
def write(tmp_path):
    """Write a claims file beside the fixture's models. A claim is a dict of its keys."""
    folder = shutil.copytree(FIXTURE, tmp_path / "chapter", ignore=shutil.ignore_patterns("claims.toml"))

    def write(*claims, top=TOP, name="claims.toml"):
        lines = [top]
        for claim in claims:
            lines += ["[[claims]]", *(f"{key} = {json.dumps(value)}" for key, value in claim.items())]
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
        return folder

    return write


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
    ("ask", "right", "wrong"),
    [
        (POSTERIOR, ["0.5", "0.47", ".471", "0.4710", "47%", "47.1 %", "4.71e-1", "73/155"], ["0.470", "8/17", "0"]),
        (POSTERIOR, ["4.71 × 10⁻¹", "471x10^-3", "4.71E−1"], ["4.70 × 10⁻¹", "47.0%", "47"]),
        ("P(Slip=yes)", ["0.15", "0.16"], ["0.14", "0.17", "0.150"]),  # 0.155 may be rounded either way
        ("P(Wet=yes | Rain=yes)", ["0.9", "9/10"], ["1", "1.0"]),
        ("P(Rain=yes | Rain=yes)", ["1", "1.00", "100%"], ["0.99"]),
        ("P(Rain=no, Wet=yes | Rain=yes)", ["0", "0/5", "0.00"], ["1e-300"]),
        ("Rain _|_ Slip", ["false", "No", False], ["true", "yes"]),
        ("best(Rain)", ["no", " NO "], ["yes"]),
        ("parameters", ["5", 5], ["6", "4"]),
    ],
)
def test_a_print_is_compared_at_its_own_precision(cli, write, ask, right, wrong):
    folder = write(*({"id": str(n), "ask": ask, "printed": text} for n, text in enumerate(right + wrong)))
    run = cli("check", folder, "--json")
    assert list(verdicts(run).values()) == ["agrees"] * len(right) + ["mismatch"] * len(wrong)
    assert run.code == 1


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"printed": "0.47", "correct": "73/155"}, "declared wrong, but the printed 0.47 agrees"),
        ({"printed": "0.47", "correct": "73/155", "cause": "rounding"}, "declared wrong"),
        ({"printed": "0.9", "correct": "0.47097"}, "correct is given as 0.47097, computed 0.4709677419"),
        ({"correct": "0.5"}, "correct is given as 0.5"),
        ({"printed": "0.9", "stand_in": True}, "printed 0.9, computed 0.4709677419"),
    ],
)
def test_a_declaration_must_be_true(cli, write, keys, reason):
    run = cli("check", write({"id": "x", "ask": POSTERIOR, **keys}))
    assert run.code == 1
    assert f"claims.toml: claim x: {reason}" in run.out and "Likely slip" not in run.out


def test_a_tie_is_not_marked_right(cli, write):
    folder = write({"id": "x", "ask": "best(Coin)", "printed": "heads"}, top='network = "coin.toml"')
    bw.Network([bw.Node("Coin", ["heads", "tails"], 0.5)]).save(folder / "coin.toml")
    assert "printed heads, computed heads or tails" in cli("check", folder).out
    claims = folder / "claims.toml"
    claims.write_text(claims.read_text().replace('"heads"', '"tails or heads"'))
    assert cli("check", folder).code == 0


@pytest.mark.parametrize(
    ("broken", "ids"),
    [
        ("bayeswork.inference.engine.Engine.probability", {"joint", "reversed", "counted", "unanswered"}),
        ("bayeswork.explain.methods.factors.Factor.entry", {"product", "sum", "initial", "first-message", "final"}),
        ("bayeswork.inference.graph.independent", {"apart"}),
    ],
)
def test_the_library_catches_a_fault_of_ours(cli, monkeypatch, broken, ids):
    before = {row["id"]: row["library"] for row in json.loads(cli("check", FIXTURE, "--json").out)}
    monkeypatch.setattr(broken, lambda *_: False if "graph" in broken else 0.123)
    assert {row["id"]: row["library"] for row in json.loads(cli("check", FIXTURE, "--json").out)} == before
    differing = [line for line in cli("check", FIXTURE).out.splitlines() if "but the library gives" in line]
    assert {line.split(": ")[1].removeprefix("claim ") for line in differing} >= ids


@pytest.mark.parametrize("seed", range(8))
def test_both_sides_equal_enumeration(cli, write, seed):
    nodes, claims = random_nodes(seed, size=5), []
    joint = worlds(nodes)
    for n in range(8):
        event, given = random_findings(nodes, n, 2), random_findings(nodes, n + 50, 1)
        if mass(joint, given):
            typed = [", ".join(f"{name}={state}" for name, state in part.items()) for part in (event, given)]
            correct = mass(joint, event, given) / mass(joint, given)
            claims.append({"id": str(n), "ask": "P({} | {})".format(*typed), "correct": correct})
    folder = write(*claims, top='network = "random.toml"')
    bw.Network(nodes).save(folder / "random.toml")
    assert list(verdicts(cli("check", folder, "--json")).values()) == ["unanswered"] * len(claims)


@pytest.mark.parametrize(
    ("printed", "slip"),
    [
        ("0.529", "the complement"),
        ("0.365", "the conditional reversed"),
        ("0.073", "not normalised"),
        ("0.0471", "a factor of ten (10 times too small)"),
        ("47.1", "a factor of ten (100 times too large)"),
        ("0.417", "swapped digits"),
        ("74.1%", "swapped digits"),
        ("0.470", "cut off instead of rounded"),
        ("0.469", None),
        ("1/3", None),
    ],
)
def test_the_likely_slip_is_named(cli, write, printed, slip):
    out = cli("check", write({"id": "x", "ask": POSTERIOR, "printed": printed})).out
    assert f"Likely slip: {slip}." in out if slip else "Likely slip" not in out


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"printed": 0.20}, "put printed in quotes"),
        ({"printed": "0,2"}, "with a decimal point"),
        ({"printed": "1/0"}, "is not a number"),
        ({"printed": "1 1/2"}, "is not a number"),
        ({"printed": "1e99999999"}, "is not a number"),
        ({"printed": None}, "needs printed or"),
        ({"printd": "0.2"}, "'printd' is not a key of a claim"),
        ({"stand_in": "no"}, "stand_in in a claim must be true or false"),
        ({"cause": "typo"}, 'the only cause is "rounding"'),
        ({"cause": "rounding"}, "needs both printed and correct"),
        ({"ask": None}, "needs an ask"),
        ({"ask": "P(Rain=yes"}, "expected a closing bracket"),
        ({"ask": "P(Rain=maybe)"}, "'maybe' is not a state of Rain"),
        ({"ask": "P(Rain)"}, "a claim is one value"),
        ({"ask": "Rain _|_ Slip"}, "'0.2' is not true or false"),
        ({"ask": "utility(Rain=yes)"}, "needs utilities"),
        ({"ask": "sum[Wet](Rain=yes)"}, "needs a working"),
        ({"model": "other"}, "'other' is not a model in this file"),
    ],
)
def test_a_bad_claim_is_named_and_the_others_run(cli, write, keys, message):
    bad = {key: value for key, value in (GOOD | {"id": "bad"} | keys).items() if value is not None}
    run = cli("check", write(bad, GOOD), "--json")
    assert (run.code, verdicts(run)) == (2, {"good": "agrees"})
    [line] = run.err.splitlines()
    assert "claims.toml: claim bad: " in line and message in line


@pytest.mark.parametrize(
    ("top", "ask", "message"),
    [
        ("format = 2", "parameters", "newer than 1"),
        ('netwrok = "network.toml"', "parameters", "'netwrok' is not a key"),
        ("network = ", "parameters", "line 1: this is not valid TOML"),
        ("network = 3", "parameters", "must be text in quotes"),
        ('network = "gone.toml"', "parameters", "claims a, b: "),
        (f"{TOP}\nsmoothing = 1", "parameters", "'smoothing' is not a key of a model of the kind network"),
        ("", "parameters", "no model at the top"),
        ('data = "days.csv"', "parameters", "A model needs"),
        (f"{TOP}\nutility.Slip = {{}}", "decide(Rain)", "needs utilities"),
        (ONE_CLUSTER.format(["Rain", "Rain", "Wet"]), "separator[1](Wet=yes)", "each variable once"),
        (ONE_CLUSTER.format(["Rain", "Wet", "Slip"]), "cluster[1](Wet=yes)", "must count the messages sent"),
        ('edges = ["A", "B"]', "A _|_ B", "pairs of names"),
        ('data = "fruit.csv"\nedges = [["Fruit", "Colour"]]', "P(Fruit=apple)", "no blanks"),
        (FRUIT, "P(Colour=rde | Fruit=apple)", "'rde' is not a value of Colour"),
        (FRUIT, "best(Fruit | Weight=heavy)", "Weight holds numbers"),
        (FRUIT, "best(Colour | Fruit=apple)", "is not the target"),
        (FRUIT, "mean(Weight | Colour=red)", "within one class"),
        (FRUIT, "parameters", "A classifier answers"),
        (f"{FRUIT}\nsmoothing = 0", "P(Fruit=apple | Colour=yellow, Fruit=apple)", "named twice"),
        (f"{FRUIT}\nsmoothing = 0", "P(Weight=9 | Colour=yellow, Fruit=apple)", "probability 0"),
        (f"{FRUIT}\ngaussians.Weight.apple.variance = 0", "P(Fruit=apple)", "variances above 0"),
    ],
)
def test_a_bad_file_or_model_gets_one_message(cli, write, top, ask, message):
    run = cli("check", write(*({"id": id, "ask": ask, "printed": "1"} for id in "ab"), top=top))
    assert (run.code, run.out, len(run.err.splitlines())) == (2, "", 1)
    assert "claims.toml" in run.err and message in run.err


def test_duplicate_and_missing_ids_are_refused(cli, write):
    run = cli("check", write(GOOD, GOOD | {"id": "twice"}, GOOD | {"id": "twice"}, {"ask": "parameters"}), "--json")
    assert (run.code, verdicts(run)) == (2, {"good": "agrees"})
    assert "claim twice: 2 claims have this id" in run.err and "claim #4: a claim needs an id" in run.err


def test_finding_no_claims_is_an_error(cli, write, tmp_path):
    assert "There is no claims.toml" in cli("check", tmp_path).err
    assert "There are no claims" in cli("check", write()).err
    assert [cli("check", path).code for path in (tmp_path, tmp_path / "gone")] == [2, 2]


def test_folders_are_searched_and_each_file_runs_once(cli, write, tmp_path, monkeypatch):
    write(GOOD)
    write(top="not toml", name="broken.claims.toml")
    folder = write(GOOD, GOOD | {"id": "other"}, name="more.claims.toml")
    for skipped in (".git", "venv"):
        shutil.copytree(FIXTURE, tmp_path / skipped / "inside")
    (tmp_path / "venv" / "pyvenv.cfg").touch()
    monkeypatch.chdir(folder)
    run = cli("check", ".", tmp_path, "claims.toml", "--json")
    assert [row["id"] for row in json.loads(run.out)] == ["claims.toml/good", "more.claims.toml/good", "chapter/other"]
    assert run.code == 2 and run.err.count("broken.claims.toml, line 1") == 1


def test_detail_shows_each_claim(cli):
    out = cli("check", "--example", "traffic", "--detail").out
    assert "traffic/p-not-l: erratum\n    sum[Traffic](Late=no)\n    printed 0.886, computed 0.866, library" in out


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
    for claim in (tmp_path / "page.html").read_text(encoding="utf-8").split("<details>")[1:]:
        assert 'class="working"' in claim or "The working is under" in claim
    ids = {f"#{value}" for name, value in page.attributes if name == "id"}
    assert {value for name, value in page.attributes if name in ("href", "src")} <= ids


def test_an_authors_text_stays_text(cli, write, tmp_path):
    name = "<script>&\"'[b]|\x1b"
    ask = 'P("{0}"="{0}")'.format(name.replace('"', '""'))
    top = "\n".join(['network = "odd.toml"', *(f"{k} = {json.dumps(name)}" for k in ("title", "source", "provenance"))])
    folder = write({"id": name, "ask": ask, "printed": "0.9", "note": name}, GOOD | {"id": name * 2}, top=top)
    bw.Network([bw.Node(name, [name, "b"], 0.3)]).save(folder / "odd.toml")
    run = cli("check", folder, "--detail", "--html", tmp_path / "page.html")
    assert "computed 0.3" in run.out and "\x1b" not in run.out + run.err
    page = Page(tmp_path / "page.html")
    assert "script" not in page.tags and name[:-1] in page.text


def test_the_page_never_replaces_an_input(cli, write):
    path = write(GOOD) / "claims.toml"
    before = path.read_bytes()
    assert cli("check", "--html", path).code == 2
    assert path.read_bytes() == before
