"""`bayeswork check` on an author's own files."""

import json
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
def write(chapter, claims_file):
    """Write a claims file, and give its folder."""

    def write(*claims, top=TOP):
        claims_file(*claims, top=top)
        return chapter

    return write


def verdicts(run):
    return {row["id"].split("/", 1)[1]: row["verdict"] for row in json.loads(run.out)}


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
        ("bayeswork.network.engine.Engine.probability", {"joint", "reversed", "counted", "unanswered"}),
        (
            "bayeswork.network.explain.query.Potential.entry",
            {"product", "sum", "initial", "first-message", "final"},
        ),
        ("bayeswork.network.explain.bayes_ball.is_d_separated", {"apart"}),
    ],
)
def test_the_reference_catches_a_fault_of_ours(cli, monkeypatch, broken, ids):
    before = {row["id"]: row["library"] for row in json.loads(cli("check", FIXTURE, "--json").out)}
    monkeypatch.setattr(broken, lambda *_: False if "separated" in broken else 0.123)
    assert {row["id"]: row["library"] for row in json.loads(cli("check", FIXTURE, "--json").out)} == before
    differing = [line for line in cli("check", FIXTURE).out.splitlines() if "but pgmpy gives" in line]
    assert {line.split(": ")[1].removeprefix("claim ") for line in differing} >= ids


@pytest.mark.parametrize("seed", range(8))
def test_both_implementations_equal_enumeration(cli, write, seed):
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
def test_the_likely_mistake_is_diagnosed(cli, write, printed, slip):
    out = cli("check", write({"id": "x", "ask": POSTERIOR, "printed": printed})).out
    assert f"Likely slip: {slip}." in out if slip else "Likely slip" not in out


@pytest.mark.parametrize(("printed", "is_shifted"), [("0.1", False), ("0.01", False), ("0.09", True), ("9", True)])
def test_a_factor_of_ten_needs_the_same_digits(cli, write, printed, is_shifted):
    out = cli("check", write({"id": "x", "ask": "P(Wet=yes | Rain=yes)", "printed": printed})).out
    assert "computed 0.9" in out and ("a factor of ten" in out) == is_shifted


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ask": "P(Rain=yes"}, "expected a closing bracket"),
        ({"ask": "P(Rain=maybe)"}, "'maybe' is not a state of Rain"),
        ({"ask": "Rain _|_ Slip"}, "'0.2' is not true or false"),
        ({"ask": "utility(Rain=yes)"}, "needs utilities"),
        ({"ask": "sum[Wet](Rain=yes)"}, "needs the key working"),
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
        ('data = "fruit.csv"\nedges = [["Fruit", "Colour"]]', "P(Fruit=apple)", "no missing values"),
        (FRUIT, "P(Colour=rde | Fruit=apple)", "'rde' is not a value of Colour"),
        (FRUIT, "best(Fruit | Weight=heavy)", "Weight holds 'heavy'"),
        (FRUIT, "best(Colour | Fruit=apple)", "is not the target"),
        (FRUIT, "mean(Weight | Colour=red)", "within one class"),
        (FRUIT, "parameters", "A classifier cannot answer parameters(...) like this. It answers P"),
        (f"{FRUIT}\nsmoothing = 0", "P(Fruit=apple | Colour=yellow, Fruit=apple)", "named twice"),
        (f"{FRUIT}\nsmoothing = 0", "P(Weight=9 | Colour=yellow, Fruit=apple)", "probability 0"),
        (f"{FRUIT}\ngaussians.Weight.apple.variance = 0", "P(Fruit=apple)", "variances above 0"),
    ],
)
def test_a_bad_file_or_model_gets_one_message(cli, write, top, ask, message):
    run = cli("check", write(*({"id": id, "ask": ask, "printed": "1"} for id in "ab"), top=top))
    assert (run.code, run.out, len(run.err.splitlines())) == (2, "", 1)
    assert "claims.toml" in run.err and message in run.err
