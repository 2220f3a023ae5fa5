"""The network files, claims files and marked texts of release 0.2.0, in format 2, open whole."""

import tomllib
from pathlib import Path

import pytest

import bayeswork as bw

FIXTURES = Path(__file__).parent / "fixtures"
FOLDER = FIXTURES / "networks" / "format-2"


@pytest.mark.parametrize(
    ("name", "question", "expected"),
    [
        ("typed", "P(Leak=no)", 0.9 * (1 - 0.2 * 0.5) * (1 - 0.1 * 0.8)),
        ("typed", "P(Level<5 | Leak=yes)", 0.9),
        ("typed", "meu", -2 * 0.2548 * 0.9 - 2 * 0.7452 * 0.2 - 10 * 0.2548 * 0.1),
        ("searched", "P(Wet=yes | Rain=yes)", (0.9 + 0.6) / 2),
        ("gaussian", "mean(Y | X=1)", -0.08744634053146737 + 1.93076395974827),
        ("temporal", "P(Rain[1]=yes | Umbrella[1]=yes)", 9 / 11),
    ],
)
def test_a_file_of_format_2_gives_its_answers(name, question, expected):
    assert bw.load(FOLDER / f"{name}.toml").ask(question) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["typed", "searched", "gaussian", "temporal"])
def test_saving_it_again_changes_only_the_format(name, tmp_path):
    bw.load(FOLDER / f"{name}.toml").save(tmp_path / "new.toml")
    old, new = (tomllib.loads(path.read_text()) for path in (FOLDER / f"{name}.toml", tmp_path / "new.toml"))
    assert old["format"] == 2
    assert new == old | {"format": 3}


@pytest.mark.parametrize(
    ("name", "event", "unsettled", "settled"),
    [("searched", "Cloud=yes", "Rain=yes", "Wet=yes"), ("gaussian", "Y>0", "X=1", "Z=1")],
)
def test_forcing_is_refused_where_the_variable_has_an_unsettled_edge(name, event, unsettled, settled):
    net = bw.load(FOLDER / f"{name}.toml")
    with pytest.raises(bw.ModelError, match=r"forcing (Rain|X)"):
        net.ask(f"P({event} | do({unsettled}))")
    assert net.ask(f"P({event} | do({settled}))") == pytest.approx(net.ask(f"P({event})"))


@pytest.mark.parametrize("suffix", ["bif", "net", "xdsl"])
def test_bins_come_back_from_the_format_of_another_tool(suffix):
    net = bw.load(FOLDER / f"binned.{suffix}")
    assert net.states("Age") == ["below 17.5", "17.5 or more"]
    assert net.mean("Age") == pytest.approx(0.25 * 10 + 0.75 * 40)
    assert net.probability({"Drives": True}, {"Age": 17.5}) == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("name", "n_agreeing", "n_errata"), [("claims.toml", 13, 1), ("chapter.tex", 2, 1), ("chapter.md", 5, 0)]
)
def test_claims_keep_their_verdicts(name, n_agreeing, n_errata):
    report = bw.check(FIXTURES / "claims" / "version-2" / name)
    assert report.problems == []
    assert [result.verdict for result in report.results] == ["agrees"] * n_agreeing + ["erratum"] * n_errata
