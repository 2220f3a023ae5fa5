import math
import pickle
import random
import sys
import tempfile
from itertools import pairwise, product

import pytest

import bayeswork as bw

LINES = (bw.example("segmentation").folder / "corpus.txt").read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="module")
def segmenter():
    return bw.Segmenter().fit(LINES)


@pytest.fixture(scope="module", params=["bigram", "crf"])
def either(request):
    return bw.Segmenter(request.param).fit(LINES)


def every_cut(text):
    for breaks in product([False, True], repeat=len(text) - 1):
        ends = [0, *(end for end, broken in enumerate(breaks, 1) if broken), len(text)]
        yield [text[start:end] for start, end in pairwise(ends)]


def test_the_bridge_beats_the_mayor_because_of_the_pair(segmenter):
    working = segmenter.explain("南京市长江大桥", rival=["南京市长", "江大桥"])
    assert working.result == ["南京市", "长江大桥"]
    best, rival = (step.tables[0].rows[1][:3] for step in working.steps[:2])
    assert (best, rival) == (("P(长江大桥 | 南京市)", 5, 3), ("P(江大桥 | 南京市长)", 2, 0))


def test_the_corpus_decides():
    assert bw.Segmenter().fit([*LINES, *["南京市长 江大桥"] * 9]).segment("南京市长江大桥") == ["南京市长", "江大桥"]


@pytest.mark.parametrize("seed", range(40))
def test_the_cut_is_the_most_probable_of_all(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("甲乙丙", k=rng.choice([1, 1, 2, 2, 3, 5]))) for _ in range(8)]
    model = bw.Segmenter().fit([rng.choices(words, k=5) for _ in range(6)])
    text = "".join(rng.choices([*words, "丁", "甲", "，", "12", "ab"], k=8))[:9]
    best = max(map(model.log_probability, every_cut(text)))
    assert model.log_probability(model.segment(text)) == pytest.approx(best)


@pytest.mark.parametrize("before", [[], ["甲"], ["乙甲"], ["丙"]])
def test_the_next_word_has_a_distribution(before):
    model = bw.Segmenter().fit([["甲", "乙甲", "乙"], ["甲", "乙甲", "甲", "甲"]])
    words = ["".join(letters) for length in range(1, 5) for letters in product("甲乙丙", repeat=length)]
    start = model.log_probability(before)
    assert sum(math.exp(model.log_probability([*before, word]) - start) for word in words) == pytest.approx(1)


def test_the_pieces_join_back(either):
    rng = random.Random(0)
    alphabet = "南京市长江大桥。 \t\n\u3000aZé\u030119.,５😀\0\ud800\uffff"
    for length in [0, *range(30), *range(30), 20_000]:
        text = "".join(rng.choices(alphabet, k=length))
        pieces = either.segment(text)
        assert "".join(pieces) == text
        assert all(pieces)


def test_numbers_and_latin_words_stay_whole(either):
    assert either.segment("他在IBM工作了12.5年 。") == ["他", "在", "IBM", "工作", "了", "12.5", "年", " ", "。"]


@pytest.mark.parametrize("method", ["bigram", "crf"])
def test_a_latin_corpus_cuts_latin_text(method):
    assert bw.Segmenter(method).fit(["the cat sat", "the dog sat"]).segment("thedogsat") == ["the", "dog", "sat"]


@pytest.mark.parametrize("seed", range(6))
def test_the_crf_has_a_distribution_over_cuts_and_finds_its_mode(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("甲乙丙\0\ud800", k=rng.choice([1, 2, 2, 3, 4]))) for _ in range(8)]
    model = bw.Segmenter("crf").fit([[], *(rng.choices(words, k=5) for _ in range(6))])
    text = "".join(rng.choices([*words, "丁", "，", "12", "ab"], k=8))[: seed + 2]
    probabilities = [math.exp(model.log_probability(cut)) for cut in every_cut(text)]
    assert sum(probabilities) == pytest.approx(1)
    assert math.exp(model.log_probability(model.segment(text))) == pytest.approx(max(probabilities))


def test_the_crf_learns_from_one_sentence():
    assert bw.Segmenter("crf").fit(["南京市 长江大桥"]).segment("南京市长江大桥") == ["南京市", "长江大桥"]


def test_the_crf_finds_new_words_by_their_context():
    names = [chr(0x5000 + n) + chr(0x6000 + n) + chr(0x7000 + n) for n in range(31)]
    model = bw.Segmenter("crf").fit([["我", "认识", name, "先生"] for name in names[:30]])
    assert model.segment(f"我认识{names[30]}先生") == ["我", "认识", names[30], "先生"]


def test_a_long_text_has_a_finite_log_probability_and_a_split_number_has_none(either):
    assert -math.inf < either.log_probability(list("南京市长江大桥" * 300)) < -1000
    assert "P(rival) = 0" in str(either.explain("他 在12年", rival=["他", " ", "在", "1", "2", "年"]))


def test_the_crf_leaves_no_files_and_its_pickle_needs_no_extra(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    stored = pickle.dumps(bw.Segmenter("crf").fit(LINES))
    assert list(tmp_path.iterdir()) == []
    monkeypatch.setitem(sys.modules, "pycrfsuite", None)
    assert pickle.loads(stored).segment("南京市长江大桥") == ["南京市", "长江大桥"]
    with pytest.raises(bw.BayesworkError, match=r"bayeswork\[crf\]"):
        bw.Segmenter("crf").fit(LINES)


def test_score_is_word_f1(segmenter):
    assert segmenter.score([["南京", "市", "长江大桥"]]) == pytest.approx(2 * 1 / (3 + 2))


def test_word_f1_on_the_treebank(corpora):
    train, test = ((corpora / f"chinese/{split}.txt").read_text("utf-8").splitlines() for split in ("train", "test"))
    assert bw.Segmenter().fit(train).score(test) >= 0.92
    # The whole corpus would take the CRF half a minute.
    bigram, crf = (bw.Segmenter(method).fit(train[:300]).score(train[-300:]) for method in ("bigram", "crf"))
    assert crf > bigram


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: bw.Segmenter().segment("南京"), "not been fitted"),
        (lambda model: bw.Segmenter().fit(["南京市", "长江大桥"]), "No sentence is split"),
        (lambda model: bw.Segmenter("hmm"), "choose from bigram, crf"),
        (lambda model: bw.Segmenter().fit([]), "no texts"),
        (lambda model: bw.Segmenter().fit([["长" * 201]]), "limit is 200"),
        (lambda model: model.segment(["南京"]), "one string"),
        (lambda model: model.explain("南京市", rival=["南京"]), "join to"),
        (lambda model: model.explain("南京市", rival="南京/市"), "list of words"),
    ],
)
def test_bad_input_is_named(segmenter, call, message):
    with pytest.raises(bw.BayesworkError, match=message):
        call(segmenter)
