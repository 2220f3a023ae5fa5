import math

import pytest
from brute_force import mass, random_findings, random_nodes, worlds

import bayeswork as bw


@pytest.fixture(scope="module")
def traffic():
    return bw.example("traffic").network


ODD_NAMES = [
    ("Wet grass", "very wet"),
    ("T'", "1"),
    ("下雨", "是"),
    ("Age", "<5"),
    ("Age", "65 or more"),
    ("CO2", ">=7.5"),
    ("Sign", "=a"),
    ("Spam", "not spam"),
    ("BMI>30", "yes"),
    ("Dose", "~5"),
    ("not A", "x and y"),
    ("Other or A", "1:2"),
    ("Wow!", "¬"),
    ("do", "ln"),
    ("Set", "{a}"),
    (r"\mid", r"C:\text{a} $5"),
    ("Rain[1]", "⊥"),
    ("Age (years)", "[1, 2)"),
]


@pytest.mark.parametrize(("name", "state"), ODD_NAMES)
def test_a_name_of_the_model_comes_before_any_operator(name, state):
    rivals = [bw.Node(rival, ["yes", "no"], 0.5) for rival in ("A", "BMI", "Other")]
    net = bw.Network([bw.Node(name, [state, "65"], 0.3), *rivals])
    assert net.ask(f"P({name}={state})") == pytest.approx(0.3)
    assert net.ask(f"1 - P({name}={state} | A=yes)") == pytest.approx(0.7)
    assert net.ask(f"P(A=no or {name}={state})") == pytest.approx(0.65)
    assert net.ask(f"P({name}={state} and not BMI)") == pytest.approx(0.15)
    assert net.ask(f"P({name} | {name} != {state})").tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "state", "text"),
    [
        ("Wet grass", "very wet", " Pr ( wet_grass = VERY wet|T' = 1 ) "),
        ("下雨", "是", "P（下雨＝是｜T'＝1，T'≠0）"),
        ('a, (b) | "c" = d', "[1, 2)", """P("a, (b) | ""c"" = d"='[1, 2)')"""),
        ("θ", "α", r"P(\theta = \alpha)"),
        ("Reply", "b, at times", "P(Reply=b, at times | T'=1)"),
        ("A _|_ B", "1", 'P("A _|_ B"=1)'),
    ],
)
def test_spaces_scripts_and_quotes(name, state, text):
    assert bw.Network([bw.Node(name, [state, "b"], 0.3), bw.Node("T'", [1, 0], 0.5)]).ask(text) == pytest.approx(0.3)


@pytest.mark.parametrize(
    "text", ["x_1_|_x_2|P", "P, best ⊥ T''", "(x_1 ⫫ best)", "Weight[1] ⊥ P", r"x\_1 \perp\!\!\!\perp x_{2} \mid P"]
)
def test_names_in_an_independence(text):
    assert bw.Network(bw.Node(name) for name in ["x_1", "x_2", "P", "best", "T''", "Weight[1]"]).ask(text) is True


# P(Rain) = 0.1, P(Late) = 0.134 and P(Rain, Late) = 0.026, from the lecture's tables.
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("P(Late=yes | Rain=yes) - P(Late=yes)", 0.126),
        ("1 - P(Rain=yes) * 2 / 4", 0.95),
        ("-2^2 + 2^-1 + (parameters − 1) × 25%", -2.5),
        ("P(Late=yes | Rain) P(Rain=yes) / P(Late=yes)", 26 / 134),
        ("odds(Rain | Late)", 26 / 108),
        ("ln(P(Rain=yes)) + ln P(Late=yes | Rain)", math.log(0.026)),
        ("log2(P(Rain=yes) / 0.8)", -3),
        ("P(Late=yes | ¬Rain)", 0.12),
        ("P(Late, ¬Rain)", 0.108),
        ("P(Rain or Late)", 0.208),
        ("P(Rain ∨ Late ∧ ¬Late)", 0.1),
        ("P(not (Rain or Late))", 0.792),
        ("P(Rain or Late, Late=no)", 0.074),
        ("P(Rain!=no | Late=yes or Rain=yes)", 100 / 208),
        ("P(Rain=yes | Rain ~ 3:1/3)", 0.5),
        ("P(Rain=yes | do(Traffic=yes), Late=yes)", 0.1),
        (r"\Pr\left(\text{Rain}{=}\text{yes} \mid \neg\mathit{Late}\right)", 74 / 866),
        (r"P(Rain \land \lnot Late \,|\, Rain \lor Late)", 74 / 208),
        (r"\frac{P(Late=yes \mid Rain)\cdot P(Rain=yes)}{P(Late \neq no)}", 26 / 134),
        (r"\log_{10} \mathbb{P}(Rain=yes)", -1),
        (r"P(Rain=yes \mid Rain \sim 9:1, \mathrm{do}(Late=yes))", 0.5),
        ("P(Late=yes~|~Rain=yes)", 0.26),
        (r"P(Late=yes \mid Traffic \cup Traffic^c,~Rain=yes)", 0.26),
        (r"\Pr\left[Late=yes \middle| \sim Rain\right]", 0.12),
        (r"\mathbb P(Late ∩ Rain^{c})", 0.108),
        (r"\frac12 [{\rm P}(Rain ∪ Late) + 1]", 0.604),
        (r"P(Rain \in \{yes, no\}, Late in \{yes\})", 0.134),
        ("P(Late=yes | Rain ∈ {yes})", 0.26),
        ("P(Rain=yes) ln P(Rain=yes)", 0.1 * math.log(0.1)),
    ],
)
def test_the_notation_of_books(traffic, text, value):
    assert traffic.ask(text) == pytest.approx(value)
    assert float(traffic.explain(text, exact=True).result) == pytest.approx(value)


def test_an_independence_may_be_between_sets(traffic):
    assert traffic.ask(r"\{Rain\} \perp \{Late\} \mid \{Traffic\}") is True
    assert traffic.ask("({Rain, Traffic} ⊥ Late)") is False


def test_the_picture_of_an_intervention_marks_what_is_forced(traffic):
    assert "do(Traffic = yes)" in traffic.explain("P(Late | do(Traffic=yes))").picture.to_svg()
    assert "do(" not in traffic.explain("P(Late | Traffic=yes)").picture.to_svg()


def test_a_difference_of_equals_is_zero(traffic):
    assert traffic.ask("P(Late=yes | Traffic, Rain) - P(Late=yes | Traffic)") == 0


def test_the_working_of_a_calculation_fills_in_its_numbers(traffic):
    last = str(traffic.explain("1 - P(Rain or Late) / 2")).splitlines()[-1]
    assert last.strip() == "1 - P(Rain or Late) / 2 = 1 − (0.208 ÷ 2) = 0.896"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a question"),
        (None, "A question is text"),
        ("P(Rain=yes", "expected a closing bracket at the end"),
        ("P()", "expected a name"),
        ("P(Rain=)", "expected a state of Rain"),
        ('P(Rain=yes | Late="")', "a state of Late is empty"),
        ('P("Rain=yes)', "expected a name"),
        ("P(Rain=yes | do(Late=yes)", "expected a closing bracket at the end"),
        ("P(Rain=yes | do(Late!=yes))", "expected one state for each variable inside do"),
        ("P(Rain=yes or | Late)", "expected a name at '\\| Late"),
        ("P(Late | Rain ~ 3)", "expected likelihoods such as 0.8:0.1 at '3"),
        ("P(Late | Rain ~ 3:2:1)", "one likelihood for each of yes, no"),
        ("P(Late | ~Rain)", "expected a name at '~Rain"),
        ("P(Late | Rain and not Rain)", "leaves no state of Rain possible"),
        (r"P(Late \mid ~Rain)", "expected a name at '~Rain"),
        ("P(Rain>1)", "needs states that are numbers"),
        ("log(P(Rain=yes))", "expected ln, log2 or log10"),
        ("ln P(Rain=yes) P(Late=yes)", "expected brackets round the argument of ln"),
        ("2 ln P(Rain=yes)^2", "expected brackets round the argument of ln"),
        ("P(Rain in {yes, maybe})", "'maybe' is not a state of Rain"),
        ("P(Rain ∈ yes)", "expected states in braces"),
        ("1 / P(Rain=yes) P(Late=yes)", "expected brackets"),
        ("1 / P(Rain=no | Rain)", "1 / 0 has no value"),
        ("odds(Rain | Rain)", "infinite"),
        ("9^9^9", "too large"),
        ("1e999", "too large"),
        ("weight(Rain=yes | Late=yes)", "needs a state of Traffic"),
        pytest.param("P(" + "not (" * 3000 + "Rain" + ")" * 3001, "nested too deeply", id="deep"),
        ("P(Rain=yes, Late)", "write it like"),
        ("P(Rain=yes, Rain=no)", "Rain is named twice"),
        ("P(Rain=yes, rain=no)", "Rain is given twice"),
        ("P(Rain=yes | Late=yes | Traffic=no)", "expected a closing bracket"),
        ("P(Rain=yes) ; 1", "expected the end at '; 1'"),
        ("P(Rain) > 0.5", "one number"),
        ("best(Rain) = best(Late)", "one number"),
        ("Rain _|_", "expected a name"),
        ("__import__('os').getcwd()", "not a kind of question"),
        ("P(Rian=yes)", "'Rian' is not a variable"),
        ("P(Rain=0)", "not a state of Rain"),
        ("mean(Rain | Late=yes)", "states of Rain .* are not numbers"),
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
