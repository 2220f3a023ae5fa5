"""What NaiveBayes and NetworkClassifier promise alike: cases that do not fit, labels, size, and reasons."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import bayeswork as bw


@pytest.fixture(params=[bw.NaiveBayes, bw.NetworkClassifier])
def model(request):
    return request.param()


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    ill = rng.random(400) < 0.4

    def sign(strength):
        return np.where(rng.random(400) < 0.5 + np.where(ill, strength, -strength), "yes", "no")

    X = pd.DataFrame({"weak": sign(0.1), "strong": sign(0.4), "heat": rng.normal(37 + ill)})
    return X, pd.Series(np.where(ill, "ill", "well"), name="health")


@pytest.mark.parametrize("spelling", [{"yes": True, "no": False}, {"yes": "Y", "no": "N"}, {"yes": 1, "no": 0}])
def test_columns_that_are_coded_another_way_are_named_together(model, table, spelling):
    X, y = table
    cases = X.assign(weak=X["weak"].map(spelling), strong=X["strong"].map(spelling))
    with pytest.raises(bw.UnknownNameError, match=r"(?s)Column weak .* none of its known values.*Column strong"):
        model.fit(X, y).predict(cases[:20])


def test_unseen_values_among_known_ones_are_skipped(model, table):
    X, y = table
    odd = X.index > 0
    model.fit(X, y)
    np.testing.assert_array_equal(
        model.predict_proba(X.assign(weak=X["weak"].mask(odd, "perhaps"))),
        model.predict_proba(X.assign(weak=X["weak"].mask(odd))),
    )


@pytest.mark.parametrize("cell", [np.inf, True, "hot"])
def test_a_spoilt_number_is_named(model, table, cell):
    X, y = table
    with pytest.raises(bw.BayesworkError, match="Row 1, column heat"):
        model.fit(X, y).predict(X[:2].assign(heat=pd.Series([37.5, cell], dtype=object)))


@pytest.mark.parametrize(("library", "maker"), [("polars", "from_pandas"), ("pyarrow", "table")])
def test_other_frames_are_matched_by_name(model, table, library, maker):
    X, y = table
    convert = getattr(pytest.importorskip(library), maker)
    expected = clone(model).fit(X, y).predict_proba(X)
    model.fit(convert(X), convert(y.to_frame())["health"])
    np.testing.assert_allclose(model.predict_proba(convert(X[["strong", "weak", "heat"]])), expected)
    np.testing.assert_allclose(model.predict_proba(X.iloc[:, ::-1]), expected)
    np.testing.assert_allclose(model.explain(convert(X[:1])).result, expected[0])


def test_a_name_in_place_of_the_classes_is_named(model, table):
    with pytest.raises(bw.BayesworkError, match="give the column itself"):
        model.fit(table[0], "health")


@pytest.mark.parametrize("variant", ["Yes", "yes "])
def test_two_spellings_of_a_class_are_named_by_fit_and_matched_by_score(model, variant):
    X, y = pd.DataFrame({"x": ["u", "u", "v"] * 10}), ["yes", variant, "no"] * 10
    for classifier, cases in [(model, X), (bw.TextClassifier(), X["x"])]:
        with pytest.raises(bw.BayesworkError, match=f"'{variant}'.* are one class.*spell them alike"):
            classifier.fit(cases, y)
    assert model.fit(X, ["yes", "yes", "no"] * 10).score(X, y) == 1


@pytest.mark.parametrize("step", [250, 250.0, 0.25])
def test_a_measurement_is_named_unless_it_is_declared_categorical(model, step):
    X, price = pd.DataFrame({"x": ["u", "v"] * 30}), pd.Series(np.arange(20, 80) * step, name="price")
    with pytest.raises(bw.BayesworkError, match=r"price .* NetworkRegressor"):
        model.fit(X, price)
    if step == 250:
        assert len(model.fit(X, price.astype("category")).classes_) == 60
        assert len(model.fit(pd.concat([X] * 5), pd.concat([price] * 5)).classes_) == 60  # as of postcodes


def test_rare_postcodes_are_classes_and_the_tails_of_a_histogram_are_not(model):
    rng = np.random.default_rng(0)
    X, sizes = pd.DataFrame({"x": ["uu", "vv"] * 300}), 1 / np.arange(1, 41)
    postcodes = rng.choice(rng.integers(10_000, 99_999, 40), 600, p=sizes / sizes.sum())
    years = [*rng.integers(1990, 2020, 599), 1975]
    for labels in (postcodes, years):
        assert model.fit(X, labels).classes_.tolist() == sorted(set(labels))
    with pytest.raises(bw.BayesworkError, match="NetworkRegressor"):
        model.fit(X, rng.normal(170, 8, 600).round())
    assert len(bw.TextClassifier().fit(X["x"], np.arange(1000, 1600)).classes_) == 600


@pytest.mark.parametrize("labels", [["mW", "MW", "kW"], ["C", "c", "D"], ["01", "1", "2"]])
def test_classes_that_may_differ_are_named_and_can_be_kept_apart(model, labels):
    X, y = pd.DataFrame({"x": ["u", "v", "w"] * 10}), pd.Series(labels * 10, name="unit")
    with pytest.raises(bw.BayesworkError, match=r"column unit .* differ only in case or spelling"):
        model.fit(X, y)
    assert model.set_params(categorical="unit").fit(X, y).predict(X).tolist() == y.tolist()
    assert model.score(X, y.iloc[np.roll(np.arange(30), 1)]) == 0


@pytest.mark.parametrize("dtype", ["int64", "uint8", "float", "Int64"])
def test_flags_of_0_and_1_are_booleans(model, dtype):
    rng = np.random.default_rng(1)
    y = rng.random(300) < 0.5
    flags = pd.DataFrame(rng.random((300, 6)) < 0.01).assign(useful=y ^ (rng.random(300) < 0.1))
    expected = clone(model).fit(flags, y).predict_proba(flags)
    np.testing.assert_allclose(model.fit(flags.astype(dtype), y).predict_proba(flags.astype(dtype)), expected)


def test_a_lazy_prediction_keeps_the_model_that_it_was_asked_of(model, table):
    dd = pytest.importorskip("dask.dataframe")
    X, y = table
    partitioned, expected = dd.from_pandas(X, 2), model.fit(X, y).predict_proba(X)
    lazy = model.predict_proba(partitioned)
    model.fit(X, y[::-1])
    np.testing.assert_allclose(lazy.compute(scheduler="sync"), expected)
    np.testing.assert_allclose(model.predict_proba(partitioned).compute(scheduler="sync"), model.predict_proba(X))


def test_many_classes_are_answered_and_too_many_probabilities_refused(model):
    y = np.arange(20_000).repeat(2)
    X = pd.DataFrame({"x": np.where(y == 12_345, "rare", "usual")})
    model.set_params(smoothing=1).fit(X, y)
    # With Laplace's rule the rare value has 3/4 in its class and 1/4 in each of the others.
    assert model.predict_proba([["rare"]])[0, 12_345] == pytest.approx(3 / (3 + 19_999))
    with pytest.raises(bw.TooLargeError, match="40,000 cases of 20,000 classes"):
        model.predict_proba(X)


def test_a_row_scores_the_same_in_a_later_block(model, table):
    X, y = table
    model.fit(X, y)
    many = X.iloc[np.arange(70_000) % len(X)]
    np.testing.assert_allclose(model.predict_joint_log_proba(many)[-400:], model.predict_joint_log_proba(X))


def test_a_failed_fit_leaves_no_model(model, table):
    X, y = table
    model.fit(X, y)
    with pytest.raises(bw.BayesworkError, match="not a finite number"):
        model.fit(X.assign(heat=np.inf), y)
    with pytest.raises(bw.BayesworkError, match="not been fitted"):
        model.predict(X)


def test_influence_ranks_the_answers_without_each_value(model, table):
    X, y = table
    case = {"weak": "yes", "strong": "yes", "heat": 38.5}
    reasons = model.fit(X, y).influence(case)
    answer = model.predict_proba(pd.DataFrame([case]))[0]
    without = {name: model.predict_proba(pd.DataFrame([case | {name: None}]))[0] for name in case}
    assert reasons.index.tolist() == sorted(case, key=lambda name: -abs(without[name] - answer).sum())
    assert reasons.columns.tolist() == ["ill", "well"]
    np.testing.assert_allclose(reasons, [without[name] for name in reasons.index])
    assert model.influence({"weak": "perhaps", "strong": "no"}).index.tolist() == ["strong"]
    assert model.influence({}).empty


def test_influence_ranks_the_reasons_for_a_certain_answer():
    X = pd.DataFrame({"near": [0, 2, 10, 12], "far": [0, 2, 30, 32], "farthest": [0, 2, 60, 62]})
    reasons = bw.NaiveBayes().fit(X, list("aabb")).influence([1, 1, 1])
    assert reasons.index.tolist() == ["farthest", "far", "near"]


def test_a_dask_column_fits_or_not_as_a_whole(model):
    dd = pytest.importorskip("dask.dataframe")
    model.fit(pd.DataFrame({"x": ["yes", "no"] * 10}), ["a", "b"] * 10)
    partly_new = pd.DataFrame({"x": ["new"] * 30 + ["yes"] * 30})
    lazy = model.predict_proba(dd.from_pandas(partly_new, 2))
    np.testing.assert_allclose(lazy.compute(scheduler="sync"), model.predict_proba(partly_new))
    recoded = model.predict(dd.from_pandas(pd.DataFrame({"x": ["Y", "N"] * 15}), 3))
    with pytest.raises(bw.UnknownNameError, match="Column x holds Y, N, but none"):
        recoded.compute(scheduler="sync")


@pytest.mark.parametrize("X", ["cases.csv", {"heat": [37, 38]}, None, [37, 38]])
def test_what_is_no_table_is_refused(model, X):
    with pytest.raises(bw.BayesworkError, match="Give X as a DataFrame"):
        model.fit(X, ["well", "ill"])
