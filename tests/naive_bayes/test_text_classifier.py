"""TextClassifier against a textbook, plain scikit-learn and counting by hand."""

import csv
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayeswork as bw

# Manning, Raghavan and Schütze, Introduction to Information Retrieval, table 13.1.
TEXTS = ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao", "Tokyo Japan Chinese"]
LABELS = ["china", "china", "china", "other"]
TEXT = "Chinese Chinese Chinese Tokyo Japan"
KINDS = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB}


def random_texts(seed, n_texts, n_words=30):
    rng = np.random.default_rng(seed)
    return [" ".join(f"w{n}" for n in rng.integers(n_words, size=rng.integers(1, 9))) for _ in range(n_texts)]


@parametrize_with_checks([bw.TextClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_textbooks_multinomial_example():
    model = bw.TextClassifier().fit(TEXTS, LABELS)
    assert model.word_probability("Chinese").tolist() == pytest.approx([6 / 14, 2 / 9])
    assert model.word_probabilities_["tokyo"].tolist() == pytest.approx([1 / 14, 2 / 9])
    assert model.prior_.tolist() == pytest.approx([3 / 4, 1 / 4])
    joint = [Fraction(3, 4) * Fraction(3, 7) ** 3 * Fraction(1, 14) ** 2, Fraction(1, 4) * Fraction(2, 9) ** 5]
    assert np.exp(model.predict_joint_log_proba([TEXT])[0]) == pytest.approx(list(map(float, joint)))
    working = model.explain(TEXT + " zebra", exact=True)
    assert working.result.tolist() == [score / sum(joint) for score in joint]
    assert "No training text has zebra" in str(working)
    assert "(5 + 1)/(8 + 6) = 3/7" in str(working)


def test_the_textbooks_bernoulli_example():
    model = bw.TextClassifier("bernoulli").fit(TEXTS, LABELS)
    joint = [Fraction(3 * 4 * 3**3, 4 * 5**6), Fraction(1, 4) * Fraction(2, 3) ** 6]
    assert model.predict_joint_log_proba([TEXT])[0] == pytest.approx(list(map(math.log, joint)))
    assert model.explain(TEXT, exact=True).result.tolist() == [score / sum(joint) for score in joint]
    assert model.predict([TEXT]).tolist() == ["other"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_form_of_text_equals_plain_scikit_learn(kind):
    texts, cases, y = random_texts(0, 60), random_texts(1, 20, n_words=35), np.arange(60) % 3
    vectorizer, weights = CountVectorizer().fit(texts), np.linspace(0.5, 2, 60)
    words = [word.upper() for word in vectorizer.get_feature_names_out()]
    expected = KINDS[kind](alpha=0.5).fit(vectorizer.transform(texts), y, weights)
    expected = expected.predict_joint_log_proba(vectorizer.transform(cases))
    forms = [
        list,
        np.array,
        pytest.importorskip("polars").Series,
        lambda texts: [text.split() for text in texts],
        vectorizer.transform,
        lambda texts: vectorizer.transform(texts).toarray().tolist(),
        lambda texts: pd.DataFrame(vectorizer.transform(texts).toarray(), columns=words),
        lambda texts: pd.DataFrame.sparse.from_spmatrix(vectorizer.transform(texts), columns=words),
    ]
    for form in forms:
        model = bw.TextClassifier(kind, 0.5).fit(form(texts), y, weights)
        np.testing.assert_allclose(model.predict_joint_log_proba(form(cases)), expected)
    np.testing.assert_allclose(model.predict_joint_log_proba(cases), expected)
    for one in (
        cases[0],
        cases[0].split(),
        vectorizer.transform(cases[:1]),
        pd.Series(cases[0].split()).value_counts().to_dict(),
    ):
        products = model.explain(one).steps[-2].formulas
        assert [formula.parts[-1] for formula in products] == pytest.approx(np.exp(expected[0]))


def test_without_smoothing_one_word_can_rule_a_class_out():
    multinomial, bernoulli = (bw.TextClassifier(kind, 0).fit(TEXTS, LABELS) for kind in KINDS)
    assert np.exp(multinomial.predict_joint_log_proba(["chinese tokyo"])[0]) == pytest.approx([0, 1 / 4 / 9])
    joint = np.exp(bernoulli.predict_joint_log_proba(["chinese macao", "chinese tokyo japan", "macao"]))
    np.testing.assert_allclose(joint, [[3 / 4 * 4 / 27, 0], [0, 1 / 4], [0, 0]])
    assert bernoulli.explain("chinese macao", exact=True).result.tolist() == [1, 0]
    with pytest.raises(bw.ImpossibleEvidenceError, match="Row 0"):
        multinomial.predict(["macao tokyo"])


def test_a_text_of_weight_0_brings_no_words():
    model = bw.TextClassifier().fit([*TEXTS, "zebra"], [*LABELS, "zoo"], [1, 1, 1, 1, 0])
    pd.testing.assert_frame_equal(model.word_probabilities_, bw.TextClassifier().fit(TEXTS, LABELS).word_probabilities_)


def test_words_may_be_one_letter_digits_or_han():
    assert bw.TextClassifier().fit(["I won £1000, mp3!", "北京 Déjà"], ["a", "b"]).words_ == sorted(
        ["i", "won", "1000", "mp3", "北", "京", "déjà"]
    )


def test_the_working_of_a_long_text_does_not_underflow():
    working = bw.TextClassifier().fit(TEXTS, LABELS).explain("tokyo " * 1000)
    assert "e-1147" in str(working)  # (1/14) ** 1000


@pytest.mark.parametrize("kind", KINDS)
def test_as_accurate_as_count_vectorizer_on_sms(corpora, kind):
    train, test = (pd.read_csv(corpora / f"sms/{n}.tsv", sep="\t", quoting=csv.QUOTE_NONE) for n in ("train", "test"))
    ours, theirs = (
        model.fit(train["text"], train["label"]).score(test["text"], test["label"])
        for model in (bw.TextClassifier(kind), make_pipeline(CountVectorizer(), KINDS[kind]()))
    )
    assert ours >= theirs


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: bw.TextClassifier().predict(TEXTS), "not been fitted"),
        (lambda model: bw.TextClassifier("gaussian").fit(TEXTS, LABELS), "choose from multinomial, bernoulli"),
        (lambda model: bw.TextClassifier(smoothing=-1).fit(TEXTS, LABELS), "smoothing"),
        (lambda model: bw.TextClassifier(smoothing=0).fit(["a", "?"], ["x", "y"]), "No text of y has any word"),
        (lambda model: model.fit(TEXTS, LABELS[:3]), "4 texts but 3"),
        (lambda model: model.fit(["a", "b"], ["x", None]), "Row 1, column class: the class is missing"),
        (lambda model: model.fit(["a", None], ["x", "y"]), "position 1 is None"),
        (lambda model: model.fit(["!", ""], ["x", "y"]), "no words"),
        (lambda model: model.fit(pd.DataFrame({"text": TEXTS}), LABELS), "give texts as one column"),
        (lambda model: model.fit(np.eye(2), ["x", "y"]).predict(TEXTS), "give it counts"),
        (lambda model: model.predict(TEXT), "list or a column"),
        (lambda model: model.predict([[1, 0, 0, 0, 0, -1]]), "Negative values"),
        (lambda model: model.explain(TEXTS), "one text, not 4"),
        (lambda model: model.word_probability("zebra"), "not a word of the vocabulary"),
        (lambda model: model.fit(["7", "8"], ["x", "y"]).word_probability("007"), "not a word"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bw.BayesworkError, match=message):
        call(bw.TextClassifier().fit(TEXTS, LABELS))
