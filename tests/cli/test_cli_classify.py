"""The command `classify`."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import bayeswork as bw
from bayeswork.learning.validation import Folds

SCORE = ["classify", "data.csv", "--target", "Ill", "--ignore", "id"]


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    ill = rng.random(200) < 0.4
    table = pd.DataFrame({"Fever": rng.normal(37 + 2 * ill).round(1), "Ill": np.where(ill, "yes", "no")})
    table["Pain"] = np.where(rng.random(200) < 0.2 + 0.6 * ill, "Bad", "None")
    table.assign(id=[f"p{n}" for n in range(200)]).to_csv("data.csv", sep=";", decimal=",", index=False)
    Path("cases.csv").write_text("id,pain,Fever\n007,Bad,39.50\n008,None,NA\n")
    return table


def parsed(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("arguments", "options", "description"),
    [
        ("", {}, "tree-augmented naive Bayes"),
        ("--tier ... --tier Ill --score aic", {"structure": None, "tiers": [..., "Ill"], "score": "aic"}, "climbing"),
        ("--edge Ill->Pain", {"structure": [("Ill", "Pain")]}, "the graph that was given"),
    ],
)
def test_scores_equal_scikit_learns_and_name_the_model(cli, data, arguments, options, description):
    lines = cli(*SCORE, *arguments.split()).out.splitlines()
    y, folds = data.pop("Ill"), StratifiedKFold(5, shuffle=True, random_state=0)
    for line, model in zip(lines[2:4], [bw.NaiveBayes(), bw.NetworkClassifier(**options)], strict=True):
        ill = cross_val_predict(model, data, y, cv=folds, method="predict_proba")[:, 1]
        expected = [((ill > 0.5) == (y == "yes")).mean(), log_loss(y, ill), roc_auc_score(y, ill)]
        assert line.split()[1:4] == [f"{number:.3f}" for number in expected]
    assert lines[3].endswith(description)


def test_the_cases_behind_a_table_of_counts_are_shared_among_the_folds(cli):
    Path("counts.csv").write_text("test,ill,n\npos,yes,400\npos,no,100\nneg,yes,100\nneg,no,400\nodd,no,0\n")
    lines = cli("classify", "counts.csv", "--target", "ill", "--weights", "n").out.splitlines()
    assert lines[0] == "1,000 rows, 2 classes, 5-fold cross-validation"
    entropy = -0.8 * np.log(0.8) - 0.2 * np.log(0.2)
    for line in lines[2:4]:
        assert list(map(float, line.split()[1:4])) == pytest.approx([0.8, entropy, 0.8], abs=0.03)


def test_counts_of_pure_noise_give_no_better_than_a_guess(cli):
    cells = pd.MultiIndex.from_product([range(15), range(15), ["a", "b"]], names=["x", "z", "kind"]).to_frame()
    cells.assign(n=np.random.default_rng(0).poisson(10, len(cells))).to_csv("counts.csv", index=False)
    options = ["--weights", "n", "--categorical", "x", "--categorical", "z", "--edge", "x->kind", "--edge", "z->kind"]
    lines = cli("classify", "counts.csv", "--target", "kind", *options).out.splitlines()
    assert float(lines[3].split()[1]) == pytest.approx(0.5, abs=0.03)
    assert lines[-1].startswith("Neither model is clearly better than a guess")


@pytest.mark.parametrize(
    ("repeats", "options", "conclusion"),
    [
        (30, [], "The network model is better than naive-bayes in accuracy and log loss, with 95% confidence."),
        (30, ["--model", "naive-bayes"], "The naive-bayes model is not clearly better than a guess"),
        (30, ["--model", "network"], "The network model is better than a guess"),
        (1, [], "Neither model is clearly better"),
    ],
)
def test_the_conclusion_on_exclusive_or_which_naive_bayes_cannot_learn(cli, repeats, options, conclusion):
    Path("xor.csv").write_text("x,z,kind\n" + "u,u,a\nu,v,b\nv,u,b\nv,v,a\n" * repeats)
    assert cli("classify", "xor.csv", "--target", "kind", *options).out.splitlines()[-1].startswith(conclusion)


def test_the_intervals_cover_no_difference_and_five_cases_are_no_lead():
    y, rng = pd.Series([0, 1] * 172), np.random.default_rng(0)
    folds = Folds(y.to_frame(), y, None, np.array([0, 1]), 5)
    for rate in (0.005, 0.02, 0.3):  # of each of two equally good models' mistakes
        gains = [folds.estimate_gain(np.subtract(*rng.binomial(1, rate, (2, 344)))) for _ in range(200)]
        assert np.mean([gain.low <= 0 <= gain.high for gain in gains]) >= 0.95
    assert (
        folds.estimate_gain(1.0 * (np.arange(344) < 5)).low < 0 < folds.estimate_gain(1.0 * (np.arange(344) < 15)).low
    )


def test_no_point_of_calibration_rests_on_a_handful_of_cases(cli, monkeypatch):
    sizes, interval = [], stats.beta.interval
    monkeypatch.setattr(stats.beta, "interval", lambda level, a, b: sizes.append(a + b - 1) or interval(level, a, b))
    cli(*SCORE, "--model", "naive-bayes", "--html", "p.html")
    [cases] = sizes
    assert len(cases) > 2 and min(cases) > 29.9 and sum(cases) == pytest.approx(200)


def test_the_page_has_each_plot_and_keeps_names_as_text(cli):
    classes = ["<b>bold", "$x^$", "北京"]
    rows = [f"{'uvw'[n % 3]},{classes[n % 3]},1.5\n" for n in range(30)]
    Path("odd.csv").write_text("x,<i>kind,w\n" + "".join(rows), encoding="utf-8")
    run = cli("classify", "odd.csv", "--target", "<i>kind", "--weights", "w", "--model", "network", "--html", "p.html")
    page = Path("p.html").read_text(encoding="utf-8")
    assert (run.code, run.err) == (0, "")
    drawn = re.findall(r">([^<>]+)</text>", page)
    assert [drawn.count(text) for text in ["ROC curve", "Calibration", "True class", "15"]] == [3, 0, 1, 3]
    assert "too few cases to judge calibration" in page
    assert {"&lt;b&gt;bold", "$x^$", "北京", "network (area 1.000)"} <= set(drawn)
    assert not re.search(r'<[bi]>|<script|(href|src)="http', page)


def test_an_option_of_the_network_chooses_it_for_cases(cli, data):
    run = cli(*SCORE, "--cases", "cases.csv", "--edge", "Pain->Ill")
    ill = (data["Ill"] == "yes")[data["Pain"] == "Bad"]
    assert float(parsed(run.out)[1][-1]) == pytest.approx((ill.sum() + 1) / (len(ill) + 2), abs=1e-6)


@pytest.mark.parametrize(("name", "model"), [("naive-bayes", bw.NaiveBayes()), ("network", bw.NetworkClassifier())])
def test_classify_predicts_cases_from_excel_without_unlabelled_rows(cli, data, name, model):
    data.assign(Ill=data["Ill"].mask(data.index < 3)).to_excel("data.xlsx", index=False)
    run = cli("classify", "data.xlsx", "--target", "Ill", "--cases", "cases.csv", "--model", name)
    model.fit(data[3:].drop(columns="Ill"), data["Ill"][3:])
    expected = model.predict_proba(pd.DataFrame({"Pain": ["Bad", "None"], "Fever": [39.5, None]}))
    np.testing.assert_allclose(np.array([row[4:] for row in parsed(run.out)[1:]], dtype=float), expected, rtol=1e-5)
    assert run.err == "Left out 3 rows with no Ill.\n"


def test_classify_names_values_that_it_has_not_seen(cli):
    Path("cases.csv").write_text("Pain,Fever\nnone,37\nNonne,37\n,37\n")
    run = cli("classify", "data.csv", "--target", "Ill", "--ignore", "id", "--cases", "cases.csv")
    assert run.err == "Treated as missing, since the data has no such Pain: Nonne\n"
    assert parsed(run.out)[2][2:] == parsed(run.out)[3][2:]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data.csv --target Il", "'Il' is not a column"),
        ("data.csv --target Fever --ignore id", "Fever is continuous"),
        ("few.csv --target kind", "two rows each, but kind=b has 1 of 3"),
        ("data.csv --target Ill --ignore id --cases cases.csv -o out.xlsx", ".csv or .tsv"),
        ("data.csv --target Ill --ignore id --cases cases.csv --html page.html", "cannot go with --cases"),
        ("data.csv --target Ill --ignore id --html data.csv", "also being read"),
        ("data.csv --target Ill --ignore id --model naive-bayes --max-parents 2", "use --model network"),
        ("data.csv --target Ill --ignore id --weights Pain", "Pain needs a finite number"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(cli, arguments, message):
    Path("few.csv").write_text("x,kind\nu,a\nu,a\nv,b\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = cli("classify", *arguments.split())
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_fold_is_not_judged_apart_from_its_table(cli, tmp_path):
    flags = ["yes", "Yes"] * 19 + ["yes", "no"]
    rows = [f"t{n % 34},{flag},{'ab'[n % 2]}\n" for n, flag in enumerate(flags)]
    (tmp_path / "data.csv").write_text("town,flag,kind\n" + "".join(rows))
    assert cli("classify", tmp_path / "data.csv", "--target", "kind").out.startswith("40 rows, 2 classes")


def test_a_number_that_is_no_flag_is_named(cli):
    Path("flags.csv").write_text("flag,kind\n0,a\n1,b\n")
    Path("cases.csv").write_text("flag\n1\n2\n")
    run = cli("classify", "flags.csv", "--target", "kind", "--cases", "cases.csv")
    assert run.err == "Treated as missing, since the data has no such flag: 2\n"


@pytest.mark.parametrize("row", ["v,p", "v,,p"])
def test_cases_without_a_header_may_lack_the_target(cli, row):
    Path("bare.csv").write_text("u,a,p\nv,b,p\n")
    Path("cases.csv").write_text(row + "\n")
    run = cli("classify", "bare.csv", "--names", "x,kind,z", "--target", "kind", "--cases", "cases.csv")
    assert run.out.splitlines()[1].startswith(f"{row},b,")
