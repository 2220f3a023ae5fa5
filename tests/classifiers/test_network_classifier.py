"""The tree-augmented classifier."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score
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
    model = bw.NetworkClassifier().fit(pd.DataFrame({"age": age, "empty": np.nan}), (age >= 30) & (age < 65))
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
        ratios.append(-cross_val_score(bw.NetworkClassifier(), X, y, cv=folds, scoring="neg_log_loss").mean() / by_hand)
    assert max(ratios) < 1
    assert np.prod(ratios) ** (1 / 3) < 0.55
