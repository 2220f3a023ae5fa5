"""The cross-check of each kind of model against its reference implementation."""

import itertools
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from random_questions import random_question

import bayeswork as bw
from bayeswork.check import network_claims
from bayeswork.check.cross_check import CrossCheck
from bayeswork.check.diagnoses import Diagnoser
from bayeswork.kinds.specification import MODEL_KEYS
from bayeswork.naive_bayes.features import GaussianFeature
from bayeswork.network import cpts, editing
from bayeswork.network.formats import toml
from bayeswork.smoothing import PseudoCounts

BOOKS = Path(__file__).parent / "textbooks"
FIXTURE = Path(__file__).parents[1] / "fixtures" / "claims" / "version-1"
M_ESTIMATE = {"m": 4, "p": {"Wet": {"yes": 0.25}}}
COIN = {"states": ["heads", "tails"], "table": 0.5}


def load_textbook(name, **changes):
    keys = tomllib.loads((BOOKS / f"{name}.claims.toml").read_text(encoding="utf-8"))
    return CrossCheck({key: keys[key] for key in keys if key in MODEL_KEYS} | changes, BOOKS)


def answer_both(model, text):
    answer = model.answer(text)
    return answer.computed, answer.library


def with_rows_reversed(read):
    """The table readers' fault: each row of probabilities goes to the parents' states of its mirror image."""

    def of_array(table, axes):
        typed = read(table, axes)
        return typed.reshape(-1, typed.shape[-1])[::-1].reshape(typed.shape)

    def of_mapping(*arguments, **options):
        rows = read(*arguments, **options)
        return dict(zip(rows, reversed(rows.values()), strict=True))

    return of_array if read is cpts._from_rows else of_mapping


def with_uniform_prior(_):
    return lambda self, column, states: [1 / len(states)] * len(states)


def with_variance_as_deviation(_):
    def log_densities(self, numbers):
        deviation = self.variance[:, None]
        return -(((numbers - self.mean[:, None]) / deviation) ** 2) / 2 - np.log(deviation * np.sqrt(2 * np.pi))

    return log_densities


@pytest.mark.parametrize(
    ("owner", "name", "fault", "keys", "text"),
    [
        (cpts, "_from_rows", with_rows_reversed, {"network": "network.toml"}, "P(Wet=yes | Rain=yes)"),
        (toml, "read_rows", with_rows_reversed, {"network": "network.toml"}, "P(Wet=yes | Rain=yes)"),
        (
            PseudoCounts,
            "_complete_prior",
            with_uniform_prior,
            {"data": "days.csv", "edges": [["Rain", "Wet"]], "smoothing": M_ESTIMATE},
            "P(Wet=yes | Rain=yes)",
        ),
        (
            PseudoCounts,
            "_complete_prior",
            with_uniform_prior,
            {"data": "days.csv", "target": "Rain", "smoothing": M_ESTIMATE},
            "P(Wet=yes | Rain=yes)",
        ),
        (
            GaussianFeature,
            "log_densities",
            with_variance_as_deviation,
            {"data": "fruit.csv", "target": "Fruit", "ddof": 1},
            "density(Weight=120 | Fruit=apple)",
        ),
    ],
)
def test_the_reference_exposes_a_fault_of_ours(monkeypatch, owner, name, fault, keys, text):
    right, library = answer_both(CrossCheck(keys, FIXTURE), text)
    assert library == pytest.approx(right, rel=1e-9)
    monkeypatch.setattr(owner, name, fault(getattr(owner, name)))
    wrong, library = answer_both(CrossCheck(keys, FIXTURE), text)
    assert library == pytest.approx(right, rel=1e-9)
    assert wrong != pytest.approx(right, rel=1e-3)


def test_every_number_of_the_textbooks_is_cross_checked():
    results = bw.check(BOOKS).results
    assert len(results) > 90
    assert [result.claim.ask for result in results if result.library is None] == []


@pytest.mark.parametrize("seed", range(10))
def test_both_implementations_equal_enumeration_on_any_event(tmp_path, seed):
    nodes, text, expected = random_question(seed)
    bw.Network(nodes).save(tmp_path / "random.toml")
    model = CrossCheck({"network": "random.toml"}, tmp_path)
    if expected is None:
        with pytest.raises(bw.ImpossibleEvidenceError):
            model.answer(text)
    else:
        assert answer_both(model, text) == pytest.approx((expected, expected))


@pytest.mark.parametrize("suffix", ["toml", "bif"])
def test_tables_that_experts_type(tmp_path, suffix):
    rules = bw.Rules([({"Age": ["young", "old"], "Fever": "yes"}, [0.9, 0.1])], otherwise="no")
    nodes = [
        bw.Node("Flu", ["yes", "no"], "1/10"),
        bw.Node("Age", ["young", "middle", "old"], [0.2, 0.5, 0.3], cuts=[18, 65] if suffix == "toml" else None),
        bw.Node("Fever", ["yes", "no"], bw.NoisyOr("yes", {"Flu": {"yes": 0.8}}, leak=0.5)),
        bw.Node("Visit", ["yes", "no"], rules),
    ]
    bw.Network(nodes).save(tmp_path / f"flu.{suffix}")
    model, young = CrossCheck({"network": f"flu.{suffix}"}, tmp_path), "Age<18" if suffix == "toml" else "Age=young"
    expected = (0.1 * 0.9 + 0.9 * 0.5) * 0.2 * 0.9
    assert answer_both(model, f"P(Visit=yes, {young})") == pytest.approx((expected, expected))


def test_a_network_may_be_typed_under_its_key():
    assert answer_both(CrossCheck({"network": {"nodes": {"Coin": COIN}}}, BOOKS), "odds(Coin=heads)") == (1, 1)


def test_a_joint_table_says_nothing_of_causes():
    with pytest.raises(bw.ModelError, match="is unsettled"):
        load_textbook("dentist").answer("P(Toothache=yes | do(Cavity=yes))")


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_independence_in_a_joint_table_does_not_depend_on_its_order(order):
    joint = load_textbook("dentist").spec.keys["joint"]
    table = [[*(row[place] for place in order), row[-1]] for row in joint["table"]]
    model = CrossCheck({"joint": {"variables": [joint["variables"][place] for place in order], "table": table}}, BOOKS)
    assert answer_both(model, "Toothache _|_ Catch | Cavity") == (True, True)
    assert answer_both(model, "Toothache _|_ Catch") == (False, False)
    assert model.answer("blanket(Catch)").library is None  # the graph is ours, so pgmpy would only echo it


def test_the_reference_reorders_a_network_by_itself(monkeypatch):
    order = ["M", "J", "A", "B", "E"]
    assert answer_both(load_textbook("burglary", order=order), "parameters") == (13, 13)
    monkeypatch.setattr(editing, "find_requisite", lambda model, *_: range(len(model.nodes)))
    assert answer_both(load_textbook("burglary", order=order), "parameters") == (31, 13)


def test_a_tiny_difference_keeps_the_references_own_digits():
    answer = load_textbook("burglary").answer("P(B=t | J=t, M=t) - 0.284171835364")
    assert not answer.library_differs
    assert answer.library == load_textbook("burglary").answer("P(B=t | J=t, M=t)").library - 0.284171835364


def test_a_wrong_logarithm_is_not_taken_for_rounding(monkeypatch):
    faulty = replace(network_claims.QUESTIONS, log_probability=lambda context, call: -1.0)
    monkeypatch.setattr(network_claims, "QUESTIONS", faulty)
    assert load_textbook("burglary").answer("ln P(B=t)").library_differs


def test_any_of_several_right_answers_is_accepted():
    tied = CrossCheck({"nodes": {"A": COIN, "B": COIN | {"table": 0.4}}}, BOOKS).answer("best(A, B)")
    assert tied.computed == tied.library == ("heads", "tails")
    others = [("tails", "tails"), ("heads", "heads"), ("tails",), ("x", "y")]
    assert [tied.is_also_right(names) for names in others] == [1, 0, 0, 0]
    edges = [["U", "X"], ["U", "V"], ["V", "Y"], ["X", "M"], ["M", "Y"]]
    sets = CrossCheck({"edges": edges}, BOOKS).answer("backdoor(X, Y)")
    assert sets.computed == sets.library
    assert [sets.is_also_right(tuple(names)) for names in ["U", "V", "UV", "", "UM", "Y"]] == [1, 1, 1, 0, 0, 0]


def test_graph_answers_are_sets():
    assert answer_both(load_textbook("student"), "blanket(I)") == ({"D", "G", "S"},) * 2


def test_a_classifier_answers_events():
    model = CrossCheck({"data": "fruit.csv", "target": "Fruit", "categorical": ["Seeds"]}, FIXTURE)
    red, green = (model.answer(f"P(Colour={colour} | Weight=120)").computed for colour in ("red", "green"))
    assert answer_both(model, "P(Colour=red or Colour=green | Weight=120)") == pytest.approx((red + green,) * 2)


def test_a_text_classifier_answers_events_on_its_class():
    model = CrossCheck({"documents": [["a", "x 2"], ["b", "y"], ["c", "y y"]]}, BOOKS)
    expected = (1 / 4 + 1 / 5) / (2 / 5 + 1 / 4 + 1 / 5)
    assert answer_both(model, "P(class!=a | word=2)") == pytest.approx((expected, expected))
    expected = 0.4**100 / (0.25**100 + 0.2**100)
    assert answer_both(model, f'odds(class=a | text="{"x " * 100}")') == pytest.approx((expected, expected))


def test_rows_are_counted_with_their_weights():
    assert answer_both(load_textbook("candies"), "count(Flavour=cherry, Holes=yes)") == (377, 377)
    assert load_textbook("candies").answer("count(Flavour=cherry or not Holes)").computed == 1000 - 79 - 94
    assert load_textbook("rejection").answer("count(R!=yes)").computed == 19  # a missing value is neither
    assert answer_both(load_textbook("people"), "count(sex=male, foot=12)") == (2, 2)
    assert load_textbook("people").answer("count(weight>=170)").computed == 3


def test_data_alone_gives_frequencies_unless_missing_values_leave_them_open():
    assert answer_both(load_textbook("rejection"), "odds(R=yes | S=yes)") == pytest.approx((8 / 19, 8 / 19))
    with pytest.raises(bw.BayesworkError, match="Missing values leave the event undetermined"):
        load_textbook("rejection").answer("P(R=yes)")


def test_think_bayes_hundred_and_one_bowls(tmp_path):
    """Allen Downey, Think Bayes, second edition, chapter 3. Its tables are a formula, so Python writes them."""
    bowl = bw.Node("Bowl", range(101), ["1/101"] * 101)
    draws = [bw.Node(name, ["van", "choc"], lambda n: [n / 100, 1 - n / 100], ["Bowl"]) for name in ("C1", "C2", "C3")]
    bw.Network([bowl, *draws]).save(tmp_path / "bowls.toml")
    (tmp_path / "bowls.tex").write_text(
        r"""\bwmodel{network = "bowls.toml"}
        \bw{best(Bowl | C1=van, C2=van, C3=choc)}{67} \bw{P(C3=choc | C1=van, C2=van)}{0.2462686567164179}"""
    )
    report = bw.check(tmp_path / "bowls.tex")
    assert report.ok and [result.library for result in report.results] == ["67", pytest.approx(33 / 134)]


def test_a_variance_that_was_rounded_is_named(tmp_path):
    """Wikipedia's "Naive Bayes classifier" goes on from 122.92, and then multiplies rounded densities."""
    shutil.copy(BOOKS / "people.csv", tmp_path)
    (tmp_path / "a.tex").write_text(
        r"""\bwmodel{data = "people.csv", target = "sex", ddof = 1} \bw{density(weight=130 | sex=male)}{5.9881e-6}
        \bw{P(sex=male, height=6, weight=130, foot=8)}{6.1984e-9} \bw{density(weight=130 | sex=male)}{5.9981e-6}"""
    )
    assert [result.slips for result in bw.check(tmp_path).results] == [("values rounded on the way",)] * 2 + [()]


def test_em_steps_fill_in_missing_values(tmp_path):
    shutil.copy(FIXTURE / "network.toml", tmp_path)
    (tmp_path / "days.csv").write_text("Rain,Wet,Slip\nyes,yes,no\n,yes,yes\nno,no,no\nno,,yes\n")
    keys = {"network": "network.toml", "data": "days.csv"}
    expected = (1 + 0.6) / 4  # P(Rain | Wet) is 0.6 at the start
    assert answer_both(CrossCheck(keys | {"steps": 1}, tmp_path), "P(Rain=yes)") == pytest.approx((expected, expected))
    value, library = answer_both(CrossCheck(keys | {"steps": 3}, tmp_path), "loglik")
    assert library == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize(
    ("model", "text", "diagnosis", "value"),
    [
        (load_textbook("china"), "P(word=chinese | class=china)", "no smoothing", 5 / 8),
        (load_textbook("fruit"), "P(tasty=no | fruit=apple, size=large)", "add-one smoothing", 2 / 6),
        (load_textbook("people"), "variance(weight | sex=male)", "the other variance divisor (n)", 368.75 / 4),
        (load_textbook("sprinkler"), "P(S=t | W=t)", "values rounded on the way", 0.28 / 0.65),
        (load_textbook("sprinkler"), "P(S=t, W=t) / P(W=t)", "values rounded on the way", 0.278 / 0.647),
        (load_textbook("people"), "P(sex=male, height=6, foot=8)", "values rounded on the way", 0.5 * 1.58 * 0.00131),
    ],
)
def test_diagnoses_that_need_the_model(model, text, diagnosis, value):
    assert (diagnosis, pytest.approx(value)) in list(Diagnoser(model).simulate_mistakes(text))


@pytest.mark.parametrize(
    ("keys", "text", "message"),
    [
        ({"documents": ["just boring"]}, "P(class)", "must list a class and a text"),
        ({"documents": [["a", "x"], ["b", "y"]]}, "P(word=z | class=a)", "'z' is not"),
        ({"documents": [["a", "x"], ["b", "y"]]}, "P(topic=a)", "choose from class, word, text"),
        ({"documents": [["a", "x"], ["b", "y"]], "kind": "poisson"}, "P(class)", "'poisson' is not"),
        ({"network": "bags.toml", "steps": 1}, "loglik", "need data"),
        ({"network": "bags.toml"}, "loglik", "needs data"),
        ({"network": "bags.toml", "data": "candies.csv", "steps": -1}, "loglik", "steps must be"),
        ({"network": "bags.toml", "data": "candies.csv", "weights": "n"}, "loglik", "'n' is not a column"),
        ({"network": "bags.toml", "data": "candies.csv", "weights": "Holes"}, "loglik", "finite number"),
        ({"network": "bags.toml", "nodes": {}}, "parameters", "'nodes' is not a key"),
        ({"data": "fruit.csv", "edges": [], "smoothing": {"bdeu": 1, "m": 1}}, "parameters", "'m' is not a key"),
    ],
)
def test_a_bad_model_is_named(keys, text, message):
    with pytest.raises(bw.BayesworkError, match=message):
        CrossCheck(keys, BOOKS).answer(text)


def test_a_rule_that_gives_a_truth_value_has_a_library_value(claims_file):
    rules = bw.Rules([({"A": "yes"}, False)], otherwise=True)
    bw.Network([bw.Node("A", ["yes", "no"], 0.2), bw.Node("B", ["yes", "no"], rules, parents=["A"])]).save("not.toml")
    [result] = bw.check(claims_file({"ask": "P(B=yes)", "printed": "0.8"}, top='network = "not.toml"')).results
    assert result.library == pytest.approx(0.8)


def test_a_result_credits_the_library_that_answered_for_a_classifier(claims_file):
    asks = ["P(Fruit=apple | Colour=red)", "P(Colour=red or Fruit=apple)", "count(Fruit=apple)"]
    file = claims_file(*({"ask": ask, "printed": "0"} for ask in asks), top='data = "fruit.csv"\ntarget = "Fruit"')
    assert [result.library_name for result in bw.check(file).results] == ["scikit-learn", "pgmpy", "pgmpy"]
