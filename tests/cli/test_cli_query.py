"""`bayeswork query` and `bayeswork draw`."""

import json

import pytest

import bayeswork as bw


@pytest.mark.parametrize(
    ("question", "text", "value", "exact"),
    [
        ("P(Late=yes | Rain=yes)", "0.26", pytest.approx(0.26), "13/50"),
        ("P(Rain=yes, Late=no)", "0.074", pytest.approx(0.074), "37/500"),
        ("P(Late=yes, Rain=no, Traffic=yes)", "0.027", pytest.approx(0.027), "27/1000"),
        ("P(Rain=no | Rain=yes)", "0", 0, "0"),
        ("best(Rain | Late=yes)", "no", "no", "no"),
        ("P(Late=yes | Rain=yes) > P(Late=yes)", "true", True, True),
        ("P(Late=yes) >= 0.5", "false", False, False),
        ("Rain _|_ Late | Traffic", "true", True, True),
        ("parameters", "5", 5, 5),
        ("1 - P(Rain or Late) / 2", "0.896", pytest.approx(0.896), "112/125"),
        ("odds(Traffic | do(Rain))", "4", pytest.approx(4), "4"),
        ("best(Rain, Traffic | Late)", "no, no", ["no", "no"], ["no", "no"]),
        ("blanket(Traffic)", "Rain, Late", ["Rain", "Late"], ["Rain", "Late"]),
        ("weight(Traffic=no | Rain, Late)", "0.01", pytest.approx(0.01), "1/100"),
        ("joint_parameters", "7", 7, 7),
        ("P(Late)", "Late P(Late) ──── ─────── yes 0.134 no 0.866", pytest.approx({"yes": 0.134, "no": 0.866}), None),
    ],
)
def test_every_form_of_question_with_and_without_the_working(cli, question, text, value, exact):
    def record(*options):
        return json.loads(cli("query", "traffic", question, "--format", "json", *options).out)

    assert cli("query", "traffic", question).out.split() == text.split()
    assert record() == {"question": question, "answer": value}
    assert record("--explain")["answer"] == value
    assert len(record("--explain")["steps"]) >= 2
    assert record("--exact")["answer"] == ({"yes": "67/500", "no": "433/500"} if exact is None else exact)
    for name in ("text", "markdown", "latex", "html"):
        run = cli("query", "traffic", question, "--explain", "--format", name)
        assert (run.code, run.err) == (0, "")
        assert text.split()[-1] in run.out or "independent" in run.out


def test_a_joint_distribution_nests_in_json(cli):
    answer = json.loads(cli("query", "traffic", "P(Traffic, Rain)", "--format", "JSON").out)["answer"]
    assert answer["no"] == pytest.approx({"yes": 0.02, "no": 0.81})


def test_a_joint_entry_is_one_product(cli):
    out = cli("query", "traffic", "P(Rain=yes, Traffic=no)", "--explain").out
    assert "P(Rain=yes) × P(Traffic=no | Rain=yes) = 0.1 × 0.2 = 0.02" in out


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        (["--explain"], {}),
        (["--method", "junction-tree"], {"method": "junction-tree"}),
        (["--order", "Traffic, Rain", "--exact"], {"order": ["Traffic", "Rain"], "exact": True}),
        (["--order", "Traffic", "--order", "Rain"], {"order": ["Traffic", "Rain"]}),
    ],
)
def test_the_working_is_the_librarys(cli, options, keywords):
    working = bw.example("traffic").network.explain("Late", **keywords)
    assert cli("query", "traffic", "P(Late)", *options).out == f"{working}\n"
    assert cli("query", "traffic", "P(Late)", *options, "--format", "latex").out == working.to_latex()


def test_an_answer_is_never_shortened(cli, tmp_path):
    path, tiny = tmp_path / "wide.toml", f"1/{3**90}"
    bw.Network([bw.Node("格", range(50), [0.02] * 50), bw.Node("B", [True, False], tiny)]).save(path)
    assert len(cli("query", path, "P(格)").out.splitlines()) == 52
    assert cli("query", path, "P(B=true)", "--exact").out == f"{tiny}\n"
    assert "18 more rows" in cli("query", path, "P(格)", "--explain").out
    assert "more rows" not in cli("query", path, "P(格)", "--explain", "--full").out


@pytest.mark.parametrize("given", [["--given", "Rain=yes", "--given", "Late=no"], ["--given", "rain = YES, Late=no"]])
def test_draw(cli, tmp_path, given):
    assert cli("draw", "traffic", "-o", tmp_path / "net.svg", *given) == (0, "", "")
    expected = bw.example("traffic").network.draw({"Rain": "yes", "Late": "no"}).to_svg()
    assert (tmp_path / "net.svg").read_text(encoding="utf-8") == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["query", "trafic", "P(Rain)"], "did you mean traffic"),
        (["query", "missing.toml", "P(Rain)"], "missing.toml"),
        (["query", "traffic", "P(Rain"], "closing bracket"),
        (["query", "traffic", "P(Rain | Late=maybe)", "--explain"], "not a state of Late"),
        (["query", "traffic", "P(Rain)", "--format", "word"], "not a format"),
        (["query", "traffic", "parameters", "--method", "magic"], "not a method"),
        (["query", "traffic", "sum[Rain](Traffic=no)", "--explain"], "cannot answer"),
        (["draw", "traffic", "-o", "net.gif"], "must end in"),
        (["draw", "traffic", "-o", "nowhere/net.svg"], "nowhere"),
        (["draw", "traffic", "-o", "net.svg", "--given", "Late="], "such as Late=yes"),
        (["draw", "traffic", "-o", "net.svg", "--given", "Late=yes,"], "such as Late=yes"),
        (["draw", "traffic", "-o", "net.svg", "--given", "Late=yes", "--given", "Late=no"], "one state for each"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = cli(*arguments)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert not list(tmp_path.iterdir())


def test_draw_around(cli, tmp_path):
    cli("draw", "smoking", "-o", tmp_path / "part.dot", "--around", "Asia, XRay", "--around", "Tuberculosis")
    expected = bw.example("smoking").network.draw(around=["Asia", "XRay", "Tuberculosis"])
    assert ((tmp_path / "part.dot").read_text(encoding="utf-8"), expected.n_nodes) == (expected.dot, 4)
