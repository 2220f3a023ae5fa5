import pytest
from brute_force import mass, random_findings, random_nodes, worlds

import bayeswork as bw
from bayeswork.model.notation import Call, Comparison, Independence, parse


@pytest.fixture(scope="module")
def traffic():
    return bw.example("traffic").network


@pytest.mark.parametrize(
    ("text", "record"),
    [
        ("P(A=a, B=b | C=c)", Call("P", (), {"A": "a", "B": "b"}, {"C": "c"})),
        (" Pr ( Wet grass = very wet|T' = 1 ) ", Call("P", (), {"Wet grass": "very wet"}, {"T'": "1"})),
        ("P(Rain, Sun | Late=yes)", Call("P", ("Rain", "Sun"), {}, {"Late": "yes"})),
        ("P（下雨＝是｜迟到＝是，堵车＝否）", Call("P", (), {"下雨": "是"}, {"迟到": "是", "堵车": "否"})),
        ("P(Age=<5 | CO2=>=7.5)", Call("P", (), {"Age": "<5"}, {"CO2": ">=7.5"})),
        ("""P("a, (b) | ""c"" = d"='[1, 2)')""", Call("P", (), {'a, (b) | "c" = d': "[1, 2)"}, {})),
        ('P("A _|_ B"=1)', Call("P", (), {"A _|_ B": "1"}, {})),
        ("sum[Wet grass](A=a)", Call("sum", (), {"A": "a"}, {}, "Wet grass")),
        ("parameters", Call("parameters", (), {}, {})),
        ("A _|_ B, C | D", Independence(("A",), ("B", "C"), ("D",))),
        ("x_1_|_x_2|x_3", Independence(("x_1",), ("x_2",), ("x_3",))),
        ("P, best ⊥ T''", Independence(("P", "best"), ("T''",), ())),
        ("P(A=a) ≥ .5", Comparison(Call("P", (), {"A": "a"}, {}), ">=", 0.5)),
    ],
)
def test_questions_are_parsed(text, record):
    assert parse(text) == record


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a question"),
        (None, "A question is text"),
        ("P(Rain=yes", "expected a closing bracket at the end"),
        ("P()", "expected a name"),
        ("P(Rain=)", "expected a state of Rain"),
        ('P(Rain=yes | Late="")', "a state of Late is blank"),
        ('P("Rain=yes)', "expected a name"),
        ("P(Rain=yes | Late)", "each variable that is given needs a state"),
        ("P(Rain=yes, Late)", "write it like"),
        ("P(Rain=yes, Rain=no)", "Rain is named twice"),
        ("P(Rain=yes, rain=no)", "Rain is given twice"),
        ("P(Rain=yes | Late=yes | Traffic=no)", "expected a closing bracket"),
        ("P(Rain=yes) + 1", "expected the end at '\\+ 1'"),
        ("P(Rain) > 0.5", "one number"),
        ("best(Rain) = best(Late)", "one number"),
        ("Rain _|_", "expected a name"),
        ("__import__('os').getcwd()", "not a kind of question"),
        ("P(Rian=yes)", "'Rian' is not a variable"),
        ("P(Rain=0)", "not a state of Rain"),
        ("mean(Rain | Late=yes)", "A network alone cannot answer mean"),
    ],
)
def test_bad_questions_are_named(traffic, text, message):
    with pytest.raises(bw.BayesworkError, match=message):
        traffic.ask(text)


def test_each_kind_of_answer(traffic):
    assert traffic.ask("P(Late=yes | Rain=yes)") == pytest.approx(0.26)
    assert traffic.ask("P(Late | Rain=yes)").to_dict() == pytest.approx({"yes": 0.26, "no": 0.74})
    assert traffic.ask("P(Rain, Traffic)")["no", "yes"] == pytest.approx(0.09)
    assert traffic.ask("best(Traffic | Rain=yes)") == "yes"
    assert traffic.ask("Rain ⊥ Late | Traffic") is True
    assert traffic.ask("Rain _|_ Late") is False
    assert (traffic.ask("parameters"), traffic.ask("joint_parameters")) == (5, 7)


@pytest.mark.parametrize(
    ("sign", "answers"),
    [("<", "100"), ("<=", "110"), ("=", "010"), ("!=", "101"), (">=", "011"), (">", "001")],
)
def test_comparisons_ignore_float_error(traffic, sign, answers):
    asked = [traffic.ask(f"P(Traffic=yes) {sign} {right}") for right in ("P(Traffic=no)", 0.17, "P(Rain=yes)")]
    assert asked == [answer == "1" for answer in answers]


@pytest.mark.parametrize("seed", range(20))
def test_probabilities_equal_enumeration(seed):
    nodes = random_nodes(seed, size=5, zeros=0)
    event, given = random_findings(nodes, seed, 2), random_findings(nodes, seed + 100, 2)
    typed = [", ".join(f"{name}={state}" for name, state in part.items()) for part in (event, given)]
    joint = worlds(nodes)
    assert bw.Network(nodes).ask("P({} | {})".format(*typed)) == pytest.approx(
        mass(joint, event, given) / mass(joint, given)
    )
