import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn import config_context
from sklearn.base import clone

import bayeswork as bw

KINDS = ["mixture", "plsa", "lda"]
TEXTS = ["Goal goal match", "match, the goal!", "", "flour the butter", "butter flour flour"]


@pytest.mark.parametrize("kind", KINDS)
def test_planted_topics_and_weights_are_recovered(kind):
    rng = np.random.default_rng(1)
    words = [first + second for first in "abcdef" for second in "abcdefghij"]
    topics = rng.dirichlet([0.1] * len(words), 4)
    weights = np.eye(4)[rng.integers(4, size=120)] if kind == "mixture" else rng.dirichlet([0.2] * 4, 120)
    texts = [" ".join(rng.choice(words, 100, p=blend @ topics)) for blend in weights]
    model = bw.TopicModel(kind, 4).fit(texts)
    found = model.word_probabilities_.reindex(columns=words, fill_value=0).to_numpy()
    distances = abs(topics[:, None] - found).sum(axis=2) / 2
    planted, matched = linear_sum_assignment(distances)
    assert distances[planted, matched].max() < 0.1
    assert abs(model.transform(texts).to_numpy()[:, matched] - weights).mean() < 0.04
    for topic, top_words in zip(topics, model.top_words(3).loc[matched].to_numpy(), strict=True):
        assert words[topic.argmax()] in top_words
    assert model.shares_.is_monotonic_decreasing


@pytest.mark.parametrize("kind", ["unigram", *KINDS])
def test_one_topic_is_the_unigram(kind):
    counts = pd.Series({"butter": 2, "flour": 3, "goal": 3, "match": 2, "the": 2}) + 0.01
    model = bw.TopicModel(kind, 1).fit(TEXTS)
    assert model.word_probabilities_.loc[0].to_dict() == pytest.approx((counts / counts.sum()).to_dict())
    assert model.transform(TEXTS)[0].tolist() == pytest.approx([1] * 5)


@pytest.mark.parametrize("kind", KINDS)
def test_weights_keep_the_index_and_ignore_word_order(kind):
    model = bw.TopicModel(kind, 2, stop_words="english").fit(TEXTS)
    weights = model.transform(pd.Series(["goal match flour", ["Flour", "match", "goal"], "the zebra"], list("abc")))
    assert weights.loc["a"].tolist() == pytest.approx(weights.loc["b"].tolist())
    assert weights.loc["c"].tolist() == model.shares_.tolist()
    assert weights.sum(axis=1).tolist() == pytest.approx([1] * 3)
    assert sorted(model.top_words(2).to_numpy().tolist()) == [["flour", "butter"], ["goal", "match"]]


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_repeats_and_leaves_global_random_state_alone(kind):
    state = np.random.get_state()[1].copy(), np.random.get_state()[2]
    model = bw.TopicModel(kind, 2)
    assert model.fit_transform(TEXTS).equals(clone(model).fit_transform(TEXTS))
    bw.TopicModel(kind, 2, seed=None).fit(TEXTS)
    assert (np.random.get_state()[1] == state[0]).all()
    assert np.random.get_state()[2] == state[1]


@pytest.mark.parametrize("kind", KINDS)
def test_more_topics_than_distinct_texts_still_gives_distributions(kind):
    model = bw.TopicModel(kind, 3).fit(["a b c d"] * 4)
    assert model.word_probabilities_.sum(axis=1).tolist() == pytest.approx([1] * 3)
    assert model.transform(["a"]).sum(axis=1).tolist() == pytest.approx([1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bw.TopicModel("lsa", 2).fit(TEXTS), "choose from unigram"),
        (lambda: bw.TopicModel("lda").fit(TEXTS), "topics must be"),
        (lambda: bw.TopicModel("unigram", 2).fit(TEXTS), "one topic"),
        (lambda: bw.TopicModel("lda", 9).fit(TEXTS), "too many"),
        (lambda: bw.TopicModel("lda", 2, "french").fit(TEXTS), "stop words"),
        (lambda: bw.TopicModel("lda", 2, seed=-1).fit(TEXTS), "seed"),
        (lambda: bw.TopicModel("lda", 1).fit(["12", "!"]), "no words"),
        (lambda: bw.TopicModel("lda", 1).fit("one text"), "list or a column"),
        (lambda: bw.TopicModel("lda", 1).top_words(), "not been fitted"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bw.BayesworkError, match=message):
        call()


@pytest.mark.parametrize("kind", KINDS)
def test_scikit_learn_can_ask_for_a_table(kind):
    texts = pd.Series(TEXTS, list("abcde"))
    expected = bw.TopicModel(kind, 2).fit_transform(texts).set_axis(["topic0", "topic1"], axis=1)
    pd.testing.assert_frame_equal(bw.TopicModel(kind, 2).set_output(transform="pandas").fit_transform(texts), expected)
    with config_context(transform_output="pandas"):
        pd.testing.assert_frame_equal(bw.TopicModel(kind, 2).fit_transform(texts), expected)
