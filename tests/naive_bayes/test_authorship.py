import math
import runpy
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneOut, cross_val_score

import bayeswork as bw

FOLDER = bw.example("federalist").folder
PAPERS = pd.read_csv(FOLDER / "counts.csv", index_col="number")
KNOWN, DISPUTED = PAPERS[PAPERS.author.isin(["Hamilton", "Madison"])], PAPERS[PAPERS.author == "disputed"]
TEXTS, AUTHORS = ["Upon upon, while!", "upon", "whilst on whilst"], ["H", "H", "M"]
WORDS = ["upon", "While", "whilst"]


def test_log_odds_equal_a_count_by_eye():
    # H uses the words 3, 1, 0 times and M 0, 0, 2; add one to each.
    odds = 2 * (4 / 7) / (1 / 5) * ((1 / 7) / (3 / 5)) ** 2
    model = bw.Authorship(WORDS).fit(TEXTS, AUTHORS)
    text = pd.Series(["UPON whilst-whilst war"], ["letter"])
    assert model.log_odds(text).loc["letter"].to_dict() == pytest.approx({"H": math.log(odds), "M": -math.log(odds)})
    assert model.predict_proba(text)[0] == pytest.approx([odds / (1 + odds), 1 / (1 + odds)])
    assert model.predict(text).tolist() == ["M"]
    even = bw.Authorship(WORDS, even_prior=True).fit(TEXTS, AUTHORS)
    assert even.log_odds(text).iat[0, 0] == pytest.approx(math.log(odds / 2))


def test_log_odds_are_against_all_the_others_and_stay_finite():
    model = bw.Authorship(WORDS).fit([*TEXTS, "while while"], [*AUTHORS, "J"])
    chances = model.predict_proba(["upon while"])
    assert model.log_odds(["upon while"]).to_numpy() == pytest.approx(np.log(chances / (1 - chances)))
    assert np.isfinite(model.log_odds(["upon " * 5000]).to_numpy()).all()


def test_counts_lists_of_words_and_strings_agree():
    model = bw.Authorship(WORDS).fit(TEXTS, AUTHORS)
    table = pd.DataFrame({"Whilst": [0, 0, 2], "note": "x", "upon": [2, 1, 0], "while": [1, 0, 0]})
    lists = [["Upon", "upon", "while"], ["upon"], ["whilst", "whilst"]]
    for texts in (table, lists):
        assert bw.Authorship(WORDS).fit(texts, AUTHORS).log_odds(texts).equals(model.log_odds(TEXTS))


def test_other_scripts_are_counted():
    counts = bw.Authorship(["之", "déjà", "है"]).count(["学而时习之，人之初 De\u0301jà यह है"])
    assert counts.iloc[0].to_dict() == {"之": 2, "déjà": 1, "है": 1}


@pytest.mark.parametrize(("words", "given_to_madison", "weakest"), [("markers", 12, 1.36), ("function", 11, -2.89)])
def test_the_disputed_papers_match_plain_scikit_learn(words, given_to_madison, weakest):
    odds = bw.Authorship(words).fit(KNOWN, KNOWN.author).log_odds(DISPUTED)["Madison"]
    assert ((odds > 0).sum(), odds.idxmin(), round(odds.min(), 2)) == (given_to_madison, 55, weakest)


def test_every_known_paper_is_attributed_when_left_out():
    assert cross_val_score(bw.Authorship(), KNOWN, KNOWN.author, cv=LeaveOneOut()).mean() == 1


def test_the_working_adds_up_to_the_log_odds():
    model = bw.Authorship("markers").fit(KNOWN, KNOWN.author)
    working = model.explain(PAPERS.loc[55])
    rows = working.steps[1].tables[0].rows
    assert math.log(14 / 51) + sum(row[-1] for row in rows) == pytest.approx(1.36, abs=0.005)
    assert rows[0][:2] == ("to", PAPERS.loc[55, "to"])
    assert working.result.idxmax() == "Madison"


def test_the_shipped_counts_are_in_step_with_the_papers(corpora, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["count_words.py", str(corpora / "federalist/federalist.csv")])
    runpy.run_path(str(FOLDER / "count_words.py"))
    assert capsys.readouterr().out == (FOLDER / "counts.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bw.Authorship().predict(TEXTS), "not been fitted"),
        (lambda: bw.Authorship("marker").fit(TEXTS, AUTHORS), "choose from function, markers"),
        (lambda: bw.Authorship(WORDS).fit(TEXTS, ["H"] * 3), "two authors"),
        (lambda: bw.Authorship(WORDS).fit(TEXTS, ["H", "M"]), "3 texts but 2 authors"),
        (lambda: bw.Authorship(WORDS).fit(TEXTS, ["H", None, "M"]), "position 1 has no author"),
        (lambda: bw.Authorship(WORDS).fit(["upon", math.nan], "HM"), "position 1 is nan"),
        (lambda: bw.Authorship(WORDS).fit(["upon", "война"], ["H", "T"]), "No text by T"),
        (lambda: bw.Authorship(WORDS, smoothing=0).fit(TEXTS, AUTHORS), "smoothing"),
        (lambda: bw.Authorship(WORDS).fit(TEXTS, AUTHORS).predict("upon"), "list or a column"),
        (lambda: bw.Authorship(["of the"]).count(TEXTS), "not one run of letters"),
        (lambda: bw.Authorship(WORDS).count(pd.DataFrame({"upon": [1]})), "no counts of while, whilst"),
        (lambda: bw.Authorship(["upon"]).count(pd.DataFrame({"upon": [1, None]})), "Row 1 has nan"),
        (lambda: bw.Authorship(["upon"]).count(pd.DataFrame({"upon": [0.5]})), "not a count"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bw.BayesworkError, match=message):
        call()


def test_explain_reads_a_list_of_texts_as_predict_does():
    model = bw.Authorship(["upon", "by"]).fit(["upon upon by", "upon", "by by", "by"], ["Ann", "Ann", "Bo", "bo "])
    assert model.classes_.tolist() == ["Ann", "Bo"]
    # With add-one, "by" has the rates 2/6 and 4/5.
    assert model.explain(["by and by"]).result["Bo"] == pytest.approx(0.64 / (0.64 + 1 / 9))
