"""Network files that release 0.2.0 wrote, in format 2, open whole and are saved again in format 3."""

import tomllib
from pathlib import Path

import pytest

import bayeswork as bw

FOLDER = Path(__file__).parents[1] / "fixtures" / "networks" / "format-2"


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
