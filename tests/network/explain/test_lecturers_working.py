"""What a lecturer would write: the nested sum, the brief form, digits that a calculator can follow, and samples."""

import re
from decimal import Decimal
from fractions import Fraction
from itertools import product

import pytest
from brute_force import mass, random_findings, random_nodes, worlds

import bayeswork as bw

CALLS = {"JohnCalls": "yes", "MaryCalls": "yes"}
NUMBER = r"[0-9][0-9.]*(?:e-[0-9]+)?"
CALCULATION = re.compile(rf"(?<![\w.])({NUMBER}(?: [×+÷] {NUMBER})+) +(?:= )?({NUMBER})")


@pytest.fixture(scope="module")
def burglary():
    return bw.example("burglary").network


@pytest.fixture(scope="module")
def sprinkler():
    return bw.example("sprinkler").network


def test_the_board_opens_with_the_nested_sum_and_ends_with_the_answer():
    working = bw.example("traffic").network.explain("Rain", {"Late": "yes"}, brief=True)
    assert str(working).splitlines()[3:] == [
        "1. Write the nested sum",
        "   P(Rain | Late=yes) ∝ P(Rain) × Σ_Traffic P(Traffic | Rain) × P(Late=yes | Traffic)",
        "",
        "2. Sum from the inside out",
        "   f₁(Rain) = Σ_Traffic P(Traffic | Rain) × P(Late=yes | Traffic) = ⟨0.26, 0.12⟩",
        "   P(Rain, Late=yes) = P(Rain) × f₁(Rain) = ⟨0.026, 0.108⟩",
        "",
        "3. Normalise",
        "   P(Late=yes) = 0.026 + 0.108 = 0.134",
        "",
        "   Rain  Quotient       P(Rain | Late=yes)",
        "   ────  ─────────────  ──────────────────",
        "   yes   0.026 ÷ 0.134              0.1940",
        "   no    0.108 ÷ 0.134              0.8060",
    ]


def test_sums_side_by_side_are_bracketed(sprinkler):
    [nested] = sprinkler.explain("Cloudy", order=["Sprinkler", "Rain"]).to_records()[0]["formulas"]
    assert nested == "P(Cloudy) = P(Cloudy) × [Σ_Sprinkler P(Sprinkler | Cloudy)] × Σ_Rain P(Rain | Cloudy)"


@pytest.mark.parametrize("given", [{}, CALLS, {"MaryCalls": "yes"}, {"Earthquake": "no", "JohnCalls": "yes"}])
def test_five_nodes_fit_in_thirty_lines(burglary, given):
    for target in set(burglary.variables) - set(given):
        assert len(str(burglary.explain(target, given, brief=True)).splitlines()) <= 30


def test_bayes_rule_works_out_a_likelihood_with_hidden_variables(burglary):
    likelihood = burglary.explain("Burglary", CALLS, "bayes").to_records()[2]
    assert likelihood["formulas"][0].startswith("P(JohnCalls=yes, MaryCalls=yes | Burglary) = Σ_Alarm P(JohnCalls")
    assert [step["title"] for step in likelihood["steps"][:2]] == ["Eliminate Earthquake", "Eliminate Alarm"]
    alarm = 0.002 * 0.95 + 0.998 * 0.94
    assert likelihood["steps"][-1]["tables"][0]["rows"][0][-1] == pytest.approx(alarm * 0.63 + (1 - alarm) * 0.0005)


def check_with_a_calculator(working):
    calculations = CALCULATION.findall(str(working))
    assert len(calculations) >= 3
    for written, shown in calculations:
        python = re.sub(NUMBER, r"Fraction('\g<0>')", written).replace("×", "*").replace("÷", "/")
        last_place = min(Decimal(shown).as_tuple().exponent, Decimal(shown).adjusted() - 3)
        assert abs(eval(python) - Fraction(shown)) <= Fraction(10) ** last_place / 2, (written, shown)


@pytest.mark.parametrize("seed", [0, 1, 6, 9, 22])
def test_a_calculator_follows_a_likelihood_that_equals_the_total_probability(seed):
    nodes = random_nodes(seed, size=5, zeros=0)
    net, target = bw.Network(nodes), nodes.pop(seed % 5).name
    check_with_a_calculator(net.explain(target, random_findings(nodes, seed, 2), "bayes"))


@pytest.mark.parametrize("method", ["elimination", "enumeration", "bayes", "junction-tree"])
@pytest.mark.parametrize("seed", range(4))
def test_a_calculator_reaches_every_number_from_the_digits_shown(method, seed):
    nodes = random_nodes(seed, size=4, zeros=0)
    given = random_findings(nodes[1:], seed, 2)
    working = bw.Network(nodes).explain(nodes[0].name, given, method, brief=seed == 3)
    check_with_a_calculator(working)
    joint = worlds(nodes)
    last_shown = float(str(working).split()[-1])
    assert last_shown == pytest.approx(
        mass(joint, given, {nodes[0].name: nodes[0].states[-1]}) / mass(joint, given), 1e-3
    )


def test_an_event_is_answered_for_its_state():
    working = bw.example("flu-headache").network.explain({"Flu": "yes"}, {"Headache": "yes"}, exact=True)
    assert working.result == Fraction(1, 8)
    assert str(working).endswith("P(Flu=yes | Headache=yes) = 1/8")


def test_a_question_may_be_written_out(burglary):
    working = burglary.explain("P(Burglary=yes | JohnCalls=yes, MaryCalls=yes)", method="bayes")
    assert str(working).endswith("= 0.2842")
    assert "<svg" in working.to_html()
    with pytest.raises(bw.BayesworkError, match="Write the evidence in the question"):
        burglary.explain("P(Burglary)", CALLS)
    with pytest.raises(bw.UnknownNameError, match="'Burglar' is not a variable"):
        burglary.explain("Burglar")


def first_samples(working):
    [table] = working.to_records()[0]["tables"]
    return [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]


def test_ten_weighted_samples_add_up_to_their_estimate(sprinkler):
    given = {"Cloudy": "yes", "WetGrass": "yes"}
    working = sprinkler.explain("Rain", given, "likelihood-weighting", samples=10, seed=3)
    wet = {("yes", "yes"): 0.99, ("yes", "no"): 0.9, ("no", "yes"): 0.9, ("no", "no"): 0}
    samples = first_samples(working)
    weights = [0.5 * wet[sample["Sprinkler"], sample["Rain"]] for sample in samples]
    assert [float(sample["Weight"]) for sample in samples] == pytest.approx(weights)
    rainy = sum(weight for weight, sample in zip(weights, samples, strict=True) if sample["Rain"] == "yes")
    assert working.result["yes"] == pytest.approx(rainy / sum(weights))
    assert "So few samples" in working.steps[-1].text


def test_rejection_keeps_the_samples_that_agree(sprinkler):
    samples = first_samples(sprinkler.explain("Rain", {"WetGrass": "yes"}, "rejection", samples=100, seed=0))
    assert {(sample["WetGrass"], sample["Verdict"]) for sample in samples} == {("yes", "kept"), ("no", "rejected")}


@pytest.mark.parametrize("method", ["likelihood-weighting", "rejection", "gibbs"])
def test_the_samples_are_those_of_estimate(sprinkler, method):
    working = sprinkler.explain("Rain", {"WetGrass": "yes"}, method, samples=2000, seed=1)
    estimate = sprinkler.estimate("Rain", {"WetGrass": "yes"}, method, 2000, seed=1)["probability"]
    tally = working.steps[-1].tables[0].rows
    assert [float(row[1] / sum(other[1] for other in tally)) for row in tally] == pytest.approx(list(estimate))
    assert tally[0][-1] == pytest.approx(0.7079, abs=0.05)


@pytest.mark.parametrize("samples", [1, 25, 1003])
@pytest.mark.parametrize("method", ["rejection", "gibbs"])
def test_the_samples_counted_are_those_asked_for(sprinkler, method, samples):
    tally = sprinkler.explain("Rain", method=method, samples=samples, seed=0).steps[-1].tables[0].rows
    assert sum(row[1] for row in tally) == samples


def test_rare_evidence_does_not_add_samples():
    signs = [bw.Node(f"S{n}", ["y", "n"], {"y": 0.9, "n": 0.01}, ["Cause"]) for n in range(5)]
    net = bw.Network([bw.Node("Cause", ["y", "n"], 1e-7), *signs])
    text = str(net.explain("Cause", {sign.name: "y" for sign in signs}, "likelihood-weighting", samples=200, seed=0))
    assert "flatter tables" in text
    assert "all 200 samples" in text


@pytest.mark.parametrize("seed", range(3))
def test_a_gibbs_sweep_draws_from_each_conditional_given_the_markov_blanket(sprinkler, seed):
    sweep, samples, _ = sprinkler.explain("Rain", {"WetGrass": "yes"}, "gibbs", samples=50, seed=seed).steps
    first = dict(zip(samples.tables[0].columns, samples.tables[0].rows[0], strict=True))
    for step, name in zip(sweep.steps, ["Cloudy", "Sprinkler", "Rain"], strict=True):
        question = step.formulas[0].parts[0]
        assert {other for other in first if f"{other}=" in question} == set(sprinkler.markov_blanket(name))
        assert [row[-1] for row in step.tables[0].rows] == pytest.approx(list(sprinkler.ask(question)))
        assert step.title == f"Draw {name}, which comes out {first[name]}"


@pytest.mark.parametrize("brief", [False, True])
@pytest.mark.parametrize("method", ["elimination", "enumeration", "bayes", "junction-tree"])
def test_nothing_is_said_to_equal_itself(sprinkler, method, brief):
    assert "P(Cloudy) = P(Cloudy)" not in str(sprinkler.explain("Cloudy", method=method, brief=brief))


def test_or_is_worked_by_inclusion_and_exclusion():
    working = bw.example("burglary").network.explain("P(Burglary=yes or Earthquake=yes)")
    assert "= 0.001 + 0.002 − 2e-6 = 0.002998" in str(working)
    assert "[Burglary" not in str(working) + working.picture.dot


@pytest.mark.parametrize(
    ("question", "holds", "given"),
    [
        ("P(A=1 or B=1 or C=1)", lambda a, b, c: 1 in (a, b, c), lambda *_: True),
        ("P(A>1 or not B=3 | C=2)", lambda a, b, c: a > 1 or b != 3, lambda a, b, c: c == 2),
        ("P(A=1 or A=2, not (B=1 and C<3))", lambda a, b, c: a < 3 and not (b == 1 and c < 3), lambda *_: True),
        ("P(A=1 | A=1 or C!=2)", lambda a, b, c: a == 1, lambda a, b, c: a == 1 or c != 2),
        ("P(A!=2)", lambda a, b, c: a != 2, lambda *_: True),
        ("P(A>3 or B>3)", lambda *_: False, lambda *_: True),
    ],
)
def test_compound_events_agree_with_counting_outcomes(question, holds, given):
    dice = bw.Network([bw.Node(name, [1, 2, 3], [Fraction(1, 3)] * 3) for name in "ABC"])
    outcomes = [rolls for rolls in product([1, 2, 3], repeat=3) if given(*rolls)]
    working = dice.explain(question, exact=True)
    assert working.result == Fraction(sum(holds(*rolls) for rolls in outcomes), len(outcomes))
    assert "Name the events" not in str(working)


@pytest.mark.parametrize("options", [{"samples": 10}, {"method": "gibbs", "exact": True}])
def test_an_option_that_the_method_cannot_use_is_named(sprinkler, options):
    with pytest.raises(bw.BayesworkError, match="has no effect"):
        sprinkler.explain("Rain", **options)


@pytest.mark.parametrize("method", ["elimination", "enumeration", "bayes", "junction-tree"])
def test_an_option_that_is_taken_is_certain(method):
    chance = bw.Node("Dry", ["yes", "no"], {"take": 0.9, "leave": 0.4}, parents=["Umbrella"])
    net = bw.Network([bw.Decision("Umbrella", ["take", "leave"]), chance])
    assert "P(Umbrella=take) = 9/10 + 1/10 = 1" in str(net.explain("Dry", {"Umbrella": "take"}, method, exact=True))
