"""The commands and claims files on a Gaussian network."""

import json

import pytest
from scipy import stats

import bayeswork as bw
from bayeswork.check.cross_check import CrossCheck

CLOCK = """kind = "gaussian"
nodes.Clock = { intercept = 1e9, sd = 4 }
nodes.Reading = { sd = 3, parents = { Clock = 1 } }
nodes.Drift = { intercept = 1e-9, sd = 2e-6 }
nodes.Error = { sd = 1e-6, parents = { Drift = 2 } }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clock.toml").write_text(CLOCK)
    return tmp_path


def test_convert_query_and_draw(cli, folder):
    cli("convert", "clock.toml", "copy.toml")
    _, printed, _ = cli("query", "copy.toml", "P(Clock | Reading=1000000010)", "--format", "json")
    assert json.loads(printed)["answer"] == pytest.approx({"mean": 1e9 + 6.4, "sd": 2.4}, abs=1e-6)
    assert float(cli("query", "copy.toml", "mean(Clock | Reading=1000000010)")[1]) == 1000000006.4
    cli("draw", "copy.toml", "--given", "Reading=1000000010", "-o", "clock.dot")
    assert "1,000,000,006.4" in (folder / "clock.dot").read_text()


def test_predict_reads_decimal_commas_and_keeps_every_digit(cli, folder):
    (folder / "cases.csv").write_text("id;Reading\na;1000000002,5\nb;\n")
    _, printed, _ = cli("predict", "clock.toml", "cases.csv", "--target", "Clock")
    assert printed == 'id,Reading,predicted Clock,sd(Clock)\na,"1000000002,5",1000000001.6,2.4\nb,,1000000000,4\n'


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("sd(Clock | Reading=1000000010)", 2.4),
        ("mean(Reading | do(Clock=5))", 5),
        ("variance(Error)", 17e-12),
        ("P(1e-6<Error<3e-6 | Drift=1e-6)", stats.norm.cdf(1) - stats.norm.cdf(-1)),
        ("density(Error=2e-6 | Drift=1e-6)", 1e6 * stats.norm.pdf(0)),
    ],
)
def test_pgmpy_gives_a_claim_its_second_opinion(folder, question, expected):
    answer = CrossCheck({"network": "clock.toml"}, folder).answer(question)
    assert [answer.computed, answer.library] == pytest.approx([expected, expected], rel=1e-9, abs=0)


def test_a_claims_file_tells_right_from_wrong(cli, folder):
    claims = 'network = "clock.toml"\n[[claims]]\nask = "P(Clock>1e9 | Drift>0)"\nprinted = "{}"\n'
    for printed, is_right in [("0.50", True), ("0.40", False)]:
        (folder / "claims.toml").write_text(claims.format(printed))
        code, _, errors = cli("check", "claims.toml", "--html", "report.html")
        assert (not code) == is_right and not errors


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sd = 4", "variance = 16", "'variance' is not a key of node Clock"),
        (", sd = 4", "", "node Clock needs the key sd"),
        ("{ Clock = 1 }", '["Clock"]', "parents in node Reading must be a table"),
        ('"gaussian"', '"normal"', "not a kind of network"),
    ],
)
def test_a_faulty_file_is_named(folder, old, new, message):
    (folder / "clock.toml").write_text(CLOCK.replace(old, new))
    with pytest.raises(bw.BayesworkError, match=f"clock.toml: .*{message}"):
        bw.load("clock.toml")


def test_learn(cli, folder):
    (folder / "rows.csv").write_text("town,x,y\nOslo,0,1\nBern,1,2\nRome,2,5\nGraz,3,6\n")
    _, _, errors = cli("learn", "rows.csv", "--kind", "gaussian", "-o", "net.toml")
    assert "column town" in errors and "--ignore town" in errors and "mixed" in errors
    cli("learn", "rows.csv", "--kind", "gaussian", "--ignore", "town", "--edge", "x->y", "-o", "net.toml")
    assert bw.load("net.toml").query("y", {"x": 10}).tolist() == pytest.approx([0.8 + 18, (0.8 / 2) ** 0.5])
