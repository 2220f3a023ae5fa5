"""NaiveBayes against scikit-learn, hand arithmetic, and the inputs on which scikit-learn goes wrong."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayeswork as bw


def mixed_table(seed, rows=200, blanks=0.0, classes=("a", "b", "c")):
    rng = np.random.default_rng(seed)
    y = rng.integers(len(classes), size=rows)
    X = pd.DataFrame(
        {
            "word": np.array(["晴", "rain", "None", "fog"])[(y + rng.integers(3, size=rows)) % 4],
            "flag": rng.random(rows) < 0.2 + 0.2 * (y % 3),
            "level": pd.Categorical(rng.choice(["low", "high"], rows)),
            "size": rng.normal(y, 1 + y),
            "age": rng.integers(20, 60, rows) + 5 * y,
        }
    )
    return X.mask(rng.random(X.shape) < blanks) if blanks else X, pd.Series(np.array(classes)[y], name="kind")


def proba(columns, y, case, weights=None, **options):
    model = bw.NaiveBayes(**options).fit(pd.DataFrame(columns), list(y), weights)
    return model.predict_proba(pd.DataFrame([case], columns=list(columns)))[0]


@parametrize_with_checks([bw.NaiveBayes()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("seed", "alpha", "classes"), [(0, 1, "abc"), (1, 0.3, "ab"), (2, 2, range(20))])
def test_equals_categorical_and_gaussian_with_the_prior_once(seed, alpha, classes):
    X, y = mixed_table(seed, classes=list(classes))
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    codes, numbers = OrdinalEncoder().fit_transform(X.iloc[:, :3].astype(str)), X.iloc[:, 3:]
    words, gaussian = CategoricalNB(alpha=alpha).fit(codes, y, weights), GaussianNB(var_smoothing=0)
    expected = gaussian.fit(numbers, y, weights).predict_joint_log_proba(numbers) - words.class_log_prior_
    model = bw.NaiveBayes(alpha).fit(X, y, weights)
    np.testing.assert_allclose(model.predict_joint_log_proba(X), expected + words.predict_joint_log_proba(codes))
    np.testing.assert_allclose(model.gaussian("size"), np.column_stack([gaussian.theta_[:, 0], gaussian.var_[:, 0]]))


def test_works_in_pipelines_searches_and_calibration():
    X, y = mixed_table(0, blanks=0.1)
    grid = {"naivebayes__smoothing": [1e6, bw.MEstimate(2)]}
    pipeline = make_pipeline(FunctionTransformer(), bw.NaiveBayes())
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", error_score="raise").fit(X, y)
    assert search.best_params_ == {"naivebayes__smoothing": bw.MEstimate(2)}
    assert CalibratedClassifierCV(bw.NaiveBayes()).fit(X, y).score(X, y) > 0.5
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))


@pytest.mark.parametrize("size", [1, 7])
def test_partial_fit_equals_fit(size):
    X, y = mixed_table(3, rows=40, blanks=0.3)
    model = bw.NaiveBayes(smooth_prior=True, ddof=1)
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=["c", "a", "b"])
    whole = bw.NaiveBayes(smooth_prior=True, ddof=1).fit(X, y)
    np.testing.assert_allclose(model.predict_joint_log_proba(X), whole.predict_joint_log_proba(X))


def test_partial_fit_refuses_an_undeclared_class_and_keeps_what_it_had():
    model = bw.NaiveBayes().partial_fit([[0], [2], [9]], [0, 0, 1], classes=[0, 1])
    with pytest.raises(bw.BayesworkError, match="7 is not a class"):
        model.partial_fit([[1]], [7])
    assert model.class_count_.tolist() == [2, 1]
    assert model.predict([[1]]).tolist() == [0]


@pytest.mark.parametrize("value", [None, np.nan, pd.NA, " ", "never seen"])
def test_a_blank_or_unseen_value_skips_its_feature(value):
    X, y = mixed_table(4)
    skipped = bw.NaiveBayes().fit(X, y).predict_joint_log_proba(X[:19].assign(word=value, size=np.nan))
    rest = X.drop(columns=["word", "size"])
    np.testing.assert_allclose(skipped, bw.NaiveBayes().fit(rest, y).predict_joint_log_proba(rest[:19]))


def test_blanks_in_training_leave_the_other_cells_counted():
    X = pd.DataFrame({"w": ["u", None, "v", "v"], "x": [1, 3, np.nan, np.nan], "empty": np.nan})
    model = bw.NaiveBayes(0).fit(X, list("aaab"))
    assert model.prior_.to_dict() == {"a": 0.75, "b": 0.25}
    assert model.table("w").loc["a"].tolist() == pytest.approx([0.5, 0.5])
    assert model.gaussian("x").to_numpy().tolist() == [[2, 1], [2, 1]]


def test_a_blank_class_is_named():
    with pytest.raises(bw.BayesworkError, match="Row 1, column class: the class is missing"):
        bw.NaiveBayes().fit([[0], [1]], ["a", None])


def test_columns_align_by_name():
    X, y = mixed_table(5)
    for table in (X, X.set_axis(range(5), axis=1)):
        model = bw.NaiveBayes().fit(table, y)
        np.testing.assert_array_equal(model.predict_proba(table.iloc[:, ::-1].assign(id=1)), model.predict_proba(table))
    with pytest.raises(bw.UnknownNameError, match="'size' is not a column"):
        bw.NaiveBayes().fit(X, y).predict(X.rename(columns={"size": "sise"}))


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("boolean", "b"), ("float", "f")])
def test_labels_keep_their_type(dtype, kind):
    model = bw.NaiveBayes().fit([[0], [1], [8], [9]], pd.Series([0, 0, 1, 1]).astype(dtype))
    assert model.predict([[9]]).dtype.kind == kind


def test_values_that_read_the_same_are_one_value():
    model = bw.NaiveBayes(0).fit(pd.DataFrame({"x": ["Yes", "yes ", "Yes", "no"]}), ["ill", "ill", "ill", "well"])
    assert model.counts("x").to_dict("index") == {"ill": {"Yes": 3, "no": 0}, "well": {"Yes": 0, "no": 1}}
    assert model.predict(pd.DataFrame({"X": [" YES", "No"]})).tolist() == ["ill", "well"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*np.arange(99) / 4, "12,x"], "numbers but also '12,x'"),
        ([70, 55, 64, 85, 50, 62, 67, "60kg"], "numbers but also '60kg'"),
        ([f"${n % 30}.50" for n in range(100)], "numbers as text"),
        ([f"case-{n}" for n in range(100)], "100 different values"),
        ([1.0, np.inf], "Row 1, column x: 'inf' is not a finite number"),
        ([1e200, -1e200], "too large"),
        (pd.date_range("2024-01-01", periods=4), "dates"),
        (["AA", "Aa", "aa", "aa"], "differ only in case"),
        (["250.1", "250.10", "V45"], "differ only in case or spelling"),
        (["AA", "Aa", "aa", "unknown"], r"\(AA, Aa, aa\) differ only in case"),
        ([f"2024-01-{day:02} 00:00:00" for day in range(1, 31)] * 5, "dates"),
    ],
)
def test_a_doubtful_column_is_named(cells, message):
    with pytest.raises(bw.BayesworkError, match=message):
        bw.NaiveBayes().fit(pd.DataFrame({"x": cells}), np.arange(len(cells)) % 2)


@pytest.mark.parametrize("model", [bw.NaiveBayes(0), bw.NetworkClassifier(0)])
def test_a_table_of_counts_is_not_taken_for_ids(model):
    X, y = pd.DataFrame({"town": [f"town {n}" for n in range(30)]}), np.arange(30) % 2
    assert model.fit(X, y, np.full(30, 10)).score(X, y) == 1


def test_text_in_a_numeric_feature_is_read_or_named():
    model = bw.NaiveBayes().fit(pd.DataFrame({"x": [0, 1, 8, 9]}), list("aabb"))
    assert model.predict(pd.DataFrame({"x": ["8.5"]})).tolist() == ["b"]
    with pytest.raises(bw.BayesworkError, match="Row 1, column x: 'big'"):
        model.predict(pd.DataFrame({"x": ["1", "big"]}))


def test_a_wide_column_does_not_erase_a_narrow_one():
    columns = {"rate": [0.01, 0.02, 0.03, 0.07, 0.08, 0.09], "income": [1e5, 5e5, 9e5] * 2}
    assert proba(columns, "aaabbb", [0.08, 5e5]) == pytest.approx([0, 1], abs=1e-9)


@pytest.mark.parametrize("other", [[1, 1, 1, 1], [0.1, 0.1, 0.1, 0.1], [0, 1, 0, 1]])
@pytest.mark.parametrize("far", [1e4, 1e12])
def test_a_column_that_tells_nothing_changes_nothing(other, far):
    assert proba({"x": [0, 2, 2, 4], "k": other}, "aabb", [2.5, far]) == pytest.approx([0.269, 0.731], abs=1e-3)


def test_constant_columns_give_the_prior():
    assert proba({"x": [1, 1, 1, 1]}, "abbb", [1]) == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_class_of_one_row_is_not_certain(ddof, scale):
    at, beside = (proba({"x": np.array([0, 2, 4, 3]) * scale}, "aaab", [x * scale], ddof=ddof)[1] for x in (3, 3.01))
    assert 0.25 < at < 0.5
    assert beside == pytest.approx(at, abs=0.01)


def test_float32_is_summed_in_double_precision():
    X = np.random.default_rng(0).normal(10_000, 1, (200_000, 2)).astype(np.float32)
    assert bw.NaiveBayes().fit(X, np.zeros(len(X))).gaussian(0).iloc[0].tolist() == pytest.approx([1e4, 1], abs=0.02)


def test_ddof():
    assert [bw.NaiveBayes(ddof=d).fit([[1], [3]], [0, 0]).gaussian(0)["variance"][0] for d in (0, 1)] == [1, 2]


@pytest.mark.parametrize(("first", "second"), [(0, 1), (0, 2), (0, 1000), (0.1, 0.9)])
def test_the_codes_of_categories_do_not_matter(first, second):
    found = proba({"x": [first, first, second, second]}, "aaab", [first], categorical="x")
    assert found[0] == pytest.approx(27 / 32)


def test_a_row_that_no_class_allows_is_refused():
    with pytest.raises(bw.ImpossibleEvidenceError, match="Row 0"):
        proba({"x": ["u", "v"], "y": ["u", "v"]}, "ab", ["u", "v"], smoothing=0)


def test_weights():
    assert proba({"x": [0, 1, 2, 3, 1e6]}, "aabbb", [3], [1, 1, 1, 1, 0])[1] == pytest.approx(0.99999, abs=1e-5)
    assert proba({"x": ["u", "v", "w"]}, "abb", ["u"], [1, 1, 0])[0] == pytest.approx(2 / 3)
    assert proba({"x": [0, 1, 2, 3]}, "aabb", [3], [1e-9] * 4)[1] == pytest.approx(0.99999, abs=1e-5)
    assert proba({"x": list("uuuuuvvvvv")}, "aaaaabbbbb", ["u"], [0.1] * 10)[0] == pytest.approx(0.6)
    with pytest.raises(bw.BayesworkError, match="0 or more"):
        proba({"x": [0, 1]}, "ab", [0], [1, -1])


@pytest.mark.parametrize(
    ("smoothing", "row"),
    [
        (0, [2 / 3, 1 / 3, 0]),
        (0.5, [2.5 / 4.5, 1.5 / 4.5, 0.5 / 4.5]),
        (bw.MEstimate(3), [3 / 6, 2 / 6, 1 / 6]),
        (bw.MEstimate(0), [2 / 3, 1 / 3, 0]),
        (bw.MEstimate(2, {"x": {"w": 0.7, "v": 0.2, "u": "1/10"}}), [2.2 / 5, 1.4 / 5, 1.4 / 5]),
        (bw.MEstimate(2, {"x": {"W": 0.5}}), [2.5 / 5, 1.5 / 5, 1 / 5]),
        (bw.MEstimate(4, {"x": dict.fromkeys("uvwz", 0.25)}), [3 / 7, 2 / 7, 1 / 7, 1 / 7]),
    ],
)
def test_smoothing(smoothing, row):
    model = bw.NaiveBayes(smoothing).fit(pd.DataFrame({"x": list("uuvw")}), list("aaab"))
    assert model.table("x").loc["a"].tolist() == pytest.approx(row)
    assert model.class_prior_.tolist() == [0.75, 0.25]


@pytest.mark.parametrize(
    ("smoothing", "message"),
    [
        (-1, "0 or more"),
        ("laplace", "0 or more"),
        (bw.MEstimate(1, {"y": {"u": 1}}), "'y' is not a column"),
        (bw.MEstimate(1, {"x": {"u": 0.5, "vv": 0.5}}), "'vv' is not a value of x"),
        (bw.MEstimate(1, {"x": {"u": 0.5, "v": 0.2}}), "sums to 0.7"),
    ],
)
def test_bad_smoothing(smoothing, message):
    with pytest.raises(bw.BayesworkError, match=message):
        bw.NaiveBayes(smoothing).fit(pd.DataFrame({"x": ["u", "v"]}), ["a", "b"])


def fitted(example, **options):
    data = bw.example(example).data
    return bw.NaiveBayes(**options).fit(data.iloc[:, :-1], data.iloc[:, -1])


def test_the_working_for_play_tennis_follows_the_lecture():
    case = {"Outlook": "overcast", "Temperature": "mild", "Humidity": "normal", "Windy": False}
    working = fitted("play-tennis", smooth_prior=True).explain(case, exact=True)
    tables = [table for step in working.steps for table in step.tables][:-1]
    features = ["Play", "Outlook", "Temperature", "Humidity", "Windy"]
    assert [table.columns[0] for table in tables] == features * 2
    given_yes = [[row[-1].parts[-1] for row in table.rows] for table in tables]
    counted = ["5/14 9/14", "2/9 4/9 3/9", "2/9 4/9 3/9", "3/9 6/9", "6/9 3/9"]
    smoothed = ["6/16 10/16", "3/12 5/12 4/12", "3/12 5/12 4/12", "4/11 7/11", "7/11 4/11"]
    assert given_yes == [list(map(Fraction, column.split())) for column in counted + smoothed]
    products = [float(formula.parts[-1]) for step in working.steps[:-1] for formula in step.formulas]
    assert products == pytest.approx([0, 0.0877915, 0.005739796, 0.07030533, 0.002152423, 0.04394083])
    assert working.result["yes"] == pytest.approx(0.9533028509)
    assert sum(working.result) == Fraction(1)


def test_the_working_shows_densities_and_what_was_skipped():
    model = fitted("infection")
    working = model.explain({"Sex": "male", "Region": "low", "Test": "negative", "Weight": 77})
    assert working.result["yes"] == pytest.approx(1.561664854e-7)
    [densities] = [table for step in working.steps for table in step.tables if table.caption == "Weight"]
    assert densities.rows[0][2:] == pytest.approx((67.14285714, 104.122449, 0.02451907075))
    assert "Sex is blank; Region=moon is not in the training data" in str(model.explain({"Region": "moon"}))
    with pytest.raises(bw.UnknownNameError, match="'Wieght'"):
        model.explain({"Wieght": 77})


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("smoothing", [0.5, bw.MEstimate(2, {"flag": {True: 0.9}})])
def test_the_working_reaches_what_is_predicted(smoothing, exact):
    X, y = mixed_table(6, rows=60, blanks=0.3)
    model = bw.NaiveBayes(smoothing, smooth_prior=True).fit(X, y)
    for (_, row), joint, expected in zip(
        X[:10].iterrows(), model.predict_joint_log_proba(X), model.predict_proba(X), strict=False
    ):
        working = model.explain(row, exact)
        assert [float(formula.parts[-1]) for formula in working.steps[-2].formulas] == pytest.approx(np.exp(joint))
        assert list(map(float, working.result)) == pytest.approx(expected)


def test_the_working_does_not_underflow():
    model = bw.NaiveBayes().fit([[0], [2], [1], [3]], list("aabb"))
    assert "e-2172" in model.explain([101]).to_markdown()


def test_one_column_never_serves_two_features():
    X = pd.DataFrame({"T-1": [*"aabb"], "T_1": [*"bbaa"]})
    with pytest.raises(bw.UnknownNameError, match="only T-1 is there"):
        bw.NaiveBayes().fit(X, [*"ppqq"]).predict(X[["T-1"]])


def test_ordered_classes_stay_apart_and_a_measured_index_is_no_id():
    X = pd.DataFrame({"body mass index": np.arange(30) % 3 + np.arange(30) / 100})
    y = pd.Series(pd.Categorical(["A", "a", "B"] * 10, ordered=True))
    assert bw.NaiveBayes().fit(X, y).predict(X).tolist() == y.tolist()


def test_each_estimator_is_fitted_on_its_features_rows():
    X, y = mixed_table(7, blanks=0.2)
    model = bw.NaiveBayes(0.5).fit(X, y)
    assert [type(own) for own in model.estimators_.values()] == [CategoricalNB] * 3 + [GaussianNB] * 2
    words, size = model.estimators_["word"], model.estimators_["size"]
    assert words.alpha == 0.5
    np.testing.assert_array_equal(words.category_count_[0], pd.crosstab(y, X["word"])[model.table("word").columns])
    by_class = X["size"].groupby(y)
    np.testing.assert_allclose(np.c_[size.class_count_, size.theta_], by_class.agg(["count", "mean"]))


@pytest.mark.parametrize("kind", [CategoricalNB, GaussianNB])
def test_answers_come_through_the_estimators(kind, monkeypatch):
    X, y = mixed_table(8)
    model = bw.NaiveBayes().fit(X, y)
    event = {"word": "fog", "size": 1.0}
    before = model.predict_joint_log_proba(X), model.probability(event)
    original = kind.predict_joint_log_proba
    monkeypatch.setattr(kind, "predict_joint_log_proba", lambda self, X: original(self, X) + 1)
    n_features = sum(isinstance(own, kind) for own in model.estimators_.values())
    np.testing.assert_allclose(model.predict_joint_log_proba(X), before[0] + n_features)
    assert model.probability(event) == pytest.approx(before[1] * np.e)


def test_partial_fit_follows_a_column_that_changes_its_spelling_or_outgrows_0_and_1():
    X = pd.DataFrame({"n": [0, 1, 1, 0, 1, 4, 2, 7], "w": ["Wet", "dry", "wet", "dry", "wet", "damp", "wet", None]})
    y, weights = list("aabbabba"), np.array([1, 1e-9, 1e-9, 2, 1, 3, 1, 1])
    model = bw.NaiveBayes()
    for rows in (slice(0, 2), slice(2, 4), slice(4, 8)):
        model.partial_fit(X[rows], y[rows], ["a", "b"], weights[rows])
    whole = bw.NaiveBayes().fit(X, y, weights)
    pd.testing.assert_frame_equal(model.counts("w"), whole.counts("w"))
    pd.testing.assert_frame_equal(model.gaussian("n"), whole.gaussian("n"))


def test_a_class_of_tiny_weight_keeps_its_own_curve():
    model = bw.NaiveBayes().fit([[2], [4], [10], [14]], list("aabb"), [1, 1, 1e-12, 1e-12])
    np.testing.assert_allclose(model.gaussian(0), [[3, 1], [12, 4]])


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 3, 100_000)])
def test_many_equal_numbers_have_no_spread(weights):
    model = bw.NaiveBayes().fit(np.full((100_000, 1), 0.1), np.arange(100_000) % 4 == 0, weights)
    assert model.predict_proba([[0.2]])[0] == pytest.approx([0.75, 0.25], abs=1e-4)


def test_bdeu_spreads_its_cases_over_the_whole_table():
    model = bw.NaiveBayes(bw.BDeu(12), smooth_prior=True).fit(pd.DataFrame({"x": list("uuvw")}), list("aaab"))
    assert model.table("x").loc["a"].tolist() == pytest.approx([4 / 9, 3 / 9, 2 / 9])
    assert model.class_prior_.tolist() == pytest.approx([9 / 16, 7 / 16])


def test_probability_of_events_and_densities():
    tennis = fitted("play-tennis", smoothing=0)
    assert tennis.probability({"Outlook": "sunny"}) == pytest.approx(5 / 14)
    assert tennis.probability({"play": "yes"}, {"Outlook": ["sunny", "rain"]}) == pytest.approx(5 / 10)
    assert tennis.probability({"Play": "no", "Outlook": "sunny", "Windy": "true"}) == pytest.approx(5 / 14 * 9 / 25)
    with pytest.raises(bw.UnknownNameError, match="'foggy' is not a value of Outlook"):
        tennis.probability({"Play": "no"}, {"Outlook": "foggy"})
    with pytest.raises(bw.ImpossibleEvidenceError):
        tennis.probability({"Windy": True}, {"Play": "no", "Outlook": "overcast"})
    assert fitted("infection").probability({"Weight": "77"}, {"Infected": "no"}) == pytest.approx(0.02451907075)


def test_stated_gaussians_are_used_everywhere_and_only_by_the_copy():
    learnt = bw.NaiveBayes().fit(pd.DataFrame({"x": [1, 3, 6, 10]}), list("aabb"))
    stated = learnt.with_gaussians({"x": {"a": {"mean": 0}, "b": {"mean": 1, "variance": 1}}})
    expected = 1 / (1 + np.exp(0.5))
    assert stated.predict_proba([[0]])[0, 1] == pytest.approx(expected)
    assert stated.probability({"class": "b"}, {"x": 0}) == pytest.approx(expected)
    assert stated.explain([0]).steps[1].tables[0].rows[0][-1] == pytest.approx((2 * np.pi) ** -0.5)
    assert learnt.gaussian("x").to_numpy().tolist() == [[2, 1], [8, 4]]
    for bad in (3, {"a": {"variance": 0}}, {"a": {"sd": 1}}, {"c": {"mean": 1}}, {"a": {"mean": "high"}}):
        with pytest.raises(bw.BayesworkError):
            learnt.with_gaussians({"x": bad})


def test_of_very_many_classes_only_the_likeliest_are_worked_out():
    y = np.arange(500).repeat(2)
    model = bw.NaiveBayes().fit(pd.DataFrame({"x": np.where(y == 123, "rare", "usual")}), y)
    working = model.explain({"x": "rare"})
    # By Laplace's rule, P(X) is (3/4 + 499/4) / 500, of which 490/4 / 500 is not shown.
    assert "0.245 (the other 490) = 0.251" in " ".join(str(working).split())
    assert len(working.result) == 500
    assert working.result[123] == pytest.approx(3 / 502)


def test_the_regression_prior_is_not_mistaken_for_laplaces_rule():
    with pytest.raises(bw.BayesworkError, match="give a number, or use NetworkClassifier"):
        bw.NaiveBayes("auto").fit([["a"], ["b"]], ["x", "y"])
