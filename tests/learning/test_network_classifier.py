"""The classifier that predicts with a learnt network."""

import inspect
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayeswork as bw


@parametrize_with_checks([bw.NetworkClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def parity():
    """The class is whether two features agree, which neither shows alone."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"word": rng.choice(["u", "v"], 600), "x": rng.normal(size=600), "noise": rng.random(600) < 0.5})
    y = pd.Series(np.where((X["word"] == "u") == (X["x"] > 0), "same", "other"), name="kind")
    return X, y, bw.NetworkClassifier().fit(X.mask(rng.random(X.shape) < 0.1), y)


def test_it_learns_what_naive_bayes_cannot(parity):
    X, y, model = parity
    assert model.score(X, y) > 0.9 > 0.8 > bw.NaiveBayes().fit(X, y).score(X, y)
    assert {("kind", name) for name in X} | {("word", "x")} <= set(model.network_.edges)


@pytest.mark.parametrize("value", [None, "never seen"])
def test_a_blank_or_unseen_value_is_summed_out(parity, value):
    X, _, model = parity
    u, v, blank = (np.exp(model.predict_joint_log_proba(X[:19].assign(word=word))) for word in ("u", "v", value))
    np.testing.assert_allclose(blank, u + v)


def test_the_network_and_the_working_give_the_same_answer(parity):
    X, _, model = parity
    np.testing.assert_allclose(model.predict_proba(X), model.network_.predict_proba(X, "kind")[model.classes_])
    np.testing.assert_allclose(model.explain(X.iloc[3]).result, model.predict_proba(X)[3])


def test_columns_are_found_however_they_are_spelt(parity):
    X, _, model = parity
    np.testing.assert_array_equal(model.predict_proba(X.rename(columns=str.upper)), model.predict_proba(X))


def test_cuts_fall_where_the_class_changes():
    age = np.arange(20, 80).repeat(3)
    model = bw.NetworkClassifier().fit(
        pd.DataFrame({"age": age, "empty": np.nan, "spaces": " "}), (age >= 30) & (age < 65)
    )
    assert model.network_.states("age") == ["below 30", "30 to 65", "65 or more"]


def test_a_copied_column_is_not_counted_twice():
    X, y = pd.DataFrame({"a": list("uuuvuvvv" * 200)}), list("aaaabbbb" * 200)
    copied = X.assign(b=X["a"], c=X["a"])
    assert bw.NetworkClassifier().fit(copied, y).predict_proba(copied)[0] == pytest.approx([0.75, 0.25], abs=0.01)


def test_with_no_usable_feature_it_gives_the_prior():
    X = pd.DataFrame({"class": [np.nan] * 4})
    assert bw.NetworkClassifier(0).fit(X, list("aaab")).predict_proba(X)[0] == pytest.approx([0.75, 0.25])


def test_log_loss_on_public_tables(corpora):
    ratios = []
    for name, by_hand in {"adult": 0.691, "house_votes_84": 0.625, "penguins": 0.081}.items():
        X, folds = pd.read_csv(corpora / "tables" / f"{name}.csv"), StratifiedKFold(5, shuffle=True, random_state=0)
        y = X.pop(X.columns[-1])
        splits = list(folds.split(X, y))[: 1 if name == "adult" else None]  # one fold of it holds thousands of cases
        ratios.append(
            -cross_val_score(bw.NetworkClassifier(), X, y, cv=splits, scoring="neg_log_loss").mean() / by_hand
        )
    assert max(ratios) < 1
    assert np.prod(ratios) ** (1 / 3) < 0.55


def test_it_takes_every_option_of_learn_for_a_discrete_network():
    options = set(inspect.signature(bw.learn).parameters) - {"data", "kind", "by", "time", "every"}
    assert set(bw.NetworkClassifier().get_params()) == options


@pytest.mark.parametrize(
    "options",
    [
        {"structure": None, "tiers": [..., "kind"], "score": "aic", "max_parents": 2},
        {"structure": None, "required": [("noise", "kind")], "forbidden": [("x", "kind")], "resamples": 2, "seed": 1},
        {"structure": "tree", "bins": {"x": [0]}, "ignore": "noise"},
        {"structure": [("word", "kind"), ("x", "kind")], "smoothing": bw.BDeu(4)},
        {"structure": [("H", "kind"), ("H", "word"), ("H", "x")], "hidden": {"H": 2}, "max_iter": 3},
    ],
)
def test_its_network_is_the_one_that_learn_gives(parity, options):
    X, y, _ = parity
    model = clone(bw.NetworkClassifier(**options)).fit(X, y)
    net = bw.learn(pd.concat([y, X], axis=1), target="kind", tolerance=1e-5, **options)
    assert model.network_.edges == net.edges
    np.testing.assert_allclose(
        model.predict_proba(X[X.columns.intersection(net.variables)]), net.predict_proba(X, "kind")
    )


def test_the_score_option_can_be_searched_without_hiding_the_method(parity):
    X, y, _ = parity
    model = bw.NetworkClassifier(structure=None, required=[("word", "kind"), ("x", "kind")])
    search = GridSearchCV(model, {"score": ["bic", "aic"]}, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_.get_params()["score"] == search.best_params_["score"]
    assert search.best_estimator_.score(X, y) > 0.9
    with pytest.raises(bw.BayesworkError, match="'bix'"):
        model.set_params(score="bix").fit(X, y)


def test_a_given_network_keeps_its_states_while_the_classes_are_sorted():
    net = bw.example("burglary").network
    cases = net.sample(300, {"JohnCalls": "yes"}, seed=0).astype(str)
    y = cases.pop("Alarm")
    model = bw.NetworkClassifier(structure=net, steps=0).fit(cases, y)
    assert (model.classes_.tolist(), net.states("Alarm")) == (["no", "yes"], ["yes", "no"])
    np.testing.assert_allclose(model.predict_proba(cases), net.predict_proba(cases, "Alarm")[["no", "yes"]])


def test_a_column_of_weights_is_no_feature():
    X, y = pd.DataFrame({"test": ["pos", "pos", "neg", "neg"], "n": [30, 10, 5, 55]}), ["ill", "well"] * 2
    model = bw.NetworkClassifier(0, weights="n").fit(X, y)
    assert model.predict_proba(X[["test"]])[0] == pytest.approx([0.75, 0.25])


def test_500_classes_take_little_memory():
    rng = np.random.default_rng(0)
    y = rng.integers(500, size=40_000)
    X = pd.DataFrame({"x": y // 100 + rng.random(len(y)) / 2})
    tracemalloc.start()
    try:
        model = bw.NetworkClassifier().fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(y) * 500 * 8  # one table by row and class
    assert (model.predict(X[:100]) // 100 == y[:100] // 100).all()


def test_the_class_keeps_its_name_when_y_is_an_array(parity):
    X, y, _ = parity
    for options in ({"target": "kind"}, {"tiers": [..., "kind"], "structure": None}, {"structure": [("x", "kind")]}):
        assert "kind" in bw.NetworkClassifier(**options).fit(X, y.to_numpy()).network_.variables
    with pytest.raises(bw.UnknownNameError, match="'noize'"):
        bw.NetworkClassifier(structure=None, tiers=["noize", ...]).fit(X, y.to_numpy())
