import pytest
from influence_diagrams import random_diagram, wildcatter

import bayeswork as bw
from bayeswork.check.reference.network import make_evaluator

OIL = wildcatter()


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("meu", 22.5),
        ("meu(Oil=wet)", 50),
        ("meu(D=t)", 20),
        ("meu(Oil!=dry)", (0.3 * 50 + 0.2 * 200) / 0.5),
        ("utility(T=t) - utility(T=f)", 2.5),
        ("utility(T=t, D=t)", 10),
        ("utility(D=t | T=t, R=closed)", 77.5),
        ("utility(T=f | Oil ~ 1:1:0)", 0),
        ("utility(Oil=soak)", 200),
        ("vpi(Oil, T)", 32.5),
        ("vpi(Oil, R, D | T=f)", 35),
        ("vpi(R, D)", 0),
    ],
)
def test_we_and_pgmpy_give_the_wildcatters_values(question, expected):
    assert OIL.ask(question) == pytest.approx(expected)
    assert make_evaluator(OIL.nodes).ask(question) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
def test_pgmpy_agrees_on_diagrams_too_large_to_try_every_policy(seed):
    nodes = random_diagram(seed, chances=8, decisions=3, utilities=2)
    assert bw.Network(nodes).ask("meu") == pytest.approx(make_evaluator(nodes).ask("meu"))


def test_decide_names_the_best_option():
    assert [OIL.ask(f"decide(D | T=t, R={result})") for result in ("no", "open")] == ["f", "t"]
    assert OIL.ask("decide(Oil)") == "soak"


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("utility(D=t)", "D comes after an open decision: T"),
        ("decide(D)", "D comes after an open decision: T"),
        ("decide(T | R=open)", "evidence on R depends on an open decision"),
        ("vpi(R, T)", "R cannot be observed before T"),
        ("vpi(T, Oil)", "Oil is not a decision"),
    ],
)
def test_questions_with_no_answer_are_refused(question, message):
    with pytest.raises(bw.BayesworkError, match=message):
        OIL.ask(question)
