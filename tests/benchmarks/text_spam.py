"""The spam filters on the test splits: accuracy, and speed beside bogofilter and scikit-learn.

python tests/benchmarks/text_spam.py DATA
"""

import lzma
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from timing import best_time, print_row

# isort: split
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import bayeswork as bw

HEADINGS = "False positives", "Caught", "ROC area", "Trained a second", "Scored a second"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.stderr, done.stderr  # bogofilter's exit code is its verdict
    return done.stdout.splitlines()


def prepare_bogofilter(folder):
    def train():
        shutil.rmtree(folder / "bogo", ignore_errors=True)
        for label, flag in (("ham", "-n"), ("spam", "-s")):
            run("bogofilter", "-C", "-d", folder / "bogo", "-M", flag, "-I", folder / f"train-{label}")

    def score():
        return [float(line) for line in run("bogofilter", "-C", "-d", folder / "bogo", "-MTT", "-I", folder / "test")]

    return train, score


def prepare_library(folder, method):
    def train():
        (folder / "ours").unlink(missing_ok=True)
        bw.SpamFilter(folder / "ours", method).train([folder / "train-ham", folder / "train-spam"], ["ham", "spam"])

    return train, lambda: bw.SpamFilter(folder / "ours").scores(folder / "test")


def prepare_command(folder):
    spam, database = (sys.executable, "-m", "bayeswork", "spam"), ("--db", folder / "ours")

    def train():
        (folder / "ours").unlink(missing_ok=True)
        run(*spam, "train", *database, "--ham", folder / "train-ham", "--spam", folder / "train-spam")

    return train, lambda: [float(line.split("\t")[1]) for line in run(*spam, "score", *database, folder / "test")]


def report_lecture_rule(folder, is_spam):
    """Report the rule of recipes/spam.py, which gives a word 1% in a class where it is unseen."""
    ham, spam, test = (
        [set(re.findall(rb"[a-z0-9'$-]+", raw.lower())) for _, raw in bw.SpamFilter.read_mail(folder / name)]
        for name in ("train-ham", "train-spam", "test")
    )
    in_ham, in_spam = (Counter(word for words in box for word in words) for box in (ham, spam))
    values = [[bw.word_probability(in_spam[w] / len(spam), in_ham[w] / len(ham)) for w in words] for words in test]
    print_row("1% rule, 15 farthest", *measure_accuracy([bw.graham(each) for each in values], 0.9, is_spam))
    print_row(
        "1% rule, 15 highest", *measure_accuracy([bw.graham(sorted(each)[-15:]) for each in values], 0.9, is_spam)
    )


def measure_accuracy(scores, threshold, is_spam):
    predicted = np.array(scores) > threshold
    return int(predicted[~is_spam].sum()), f"{predicted[is_spam].mean():.1%}", f"{roc_auc_score(is_spam, scores):.5f}"


def report(name, train, score, threshold, n_trained, is_spam):
    train_time, _ = best_time(train)
    score_time, scores = best_time(score)
    print_row(
        name,
        *measure_accuracy(scores, threshold, is_spam),
        round(n_trained / train_time),
        round(len(scores) / score_time),
    )
    return train_time, score_time


def report_imbalanced(folder, is_spam):
    """Report the accuracy after training on only the first few messages of one class."""
    ham, spam = ([raw for _, raw in bw.SpamFilter.read_mail(folder / name)] for name in ("train-ham", "train-spam"))
    print_row("Ham", "Spam", "Method", *HEADINGS[:3])
    for n_ham, n_spam in (100, len(spam)), (20, len(spam)), (len(ham), 100), (len(ham), 20):
        for method in ("robinson", "graham"):
            spam_filter = bw.SpamFilter(method=method)
            spam_filter.train(ham[:n_ham], "ham")
            spam_filter.train(spam[:n_spam], "spam")
            scores = spam_filter.scores(folder / "test")
            print_row(n_ham, n_spam, method, *measure_accuracy(scores, spam_filter.threshold, is_spam))


def report_mail(data, folder):
    boxes = {path.name.split(".")[0]: lzma.decompress(path.read_bytes()) for path in data.glob("mail/*.mbox.xz")}
    sizes = {name: box.count(b"\nFrom ") + 1 for name, box in boxes.items()}
    for name, box in (boxes | {"test": boxes["test-ham"] + boxes["test-spam"]}).items():
        (folder / name).write_bytes(box)
    split = sizes["train-ham"] + sizes["train-spam"], np.repeat([False, True], [sizes["test-ham"], sizes["test-spam"]])
    print_row("Mail", *HEADINGS)
    peer = report("bogofilter, spam above 0.5", *prepare_bogofilter(folder), 0.5, *split)
    times = {
        "robinson": report("robinson", *prepare_library(folder, "robinson"), 0.5, *split),
        "the command": report("robinson, by the command", *prepare_command(folder), 0.5, *split),
        "graham": report("graham", *prepare_library(folder, "graham"), 0.9, *split),
    }
    report_lecture_rule(folder, split[1])
    report_imbalanced(folder, split[1])
    for name, ours in times.items():
        print(f"{name}: trains at {peer[0] / ours[0]:.2f} and scores at {peer[1] / ours[1]:.2f} of bogofilter's speed")
    # The command's start-up weighs less on a larger mailbox.
    (folder / "test").write_bytes(b"".join(boxes.values()))
    train, score = prepare_command(folder)
    train()
    ratio = best_time(prepare_bogofilter(folder)[1])[0] / best_time(score)[0]
    print(f"the command, on all {sum(sizes.values())} messages: scores at {ratio:.2f} of bogofilter's speed")


def report_sms(data):
    train, test = (
        pd.read_csv(data / f"sms/{split}.tsv", sep="\t", quoting=3, keep_default_na=False)
        for split in ("train", "test")
    )
    split = len(train), (test["label"] == "spam").to_numpy()
    print_row("SMS", *HEADINGS)
    peer = make_pipeline(CountVectorizer(), MultinomialNB())
    report(
        "CountVectorizer + MultinomialNB",
        lambda: peer.fit(train["text"], train["label"]),
        lambda: np.diff(peer.predict_log_proba(test["text"]))[:, 0],
        0,
        *split,
    )
    for method in ("robinson", "graham"):
        filters = []

        def learn(method=method, filters=filters):
            filters.append(bw.SpamFilter(method=method))
            filters[-1].train(train["text"], train["label"])

        # Each timing takes a filter that has looked nothing up yet.
        threshold = bw.SpamFilter(method=method).threshold
        report(method, learn, lambda filters=filters: filters.pop().scores(test["text"]), threshold, *split)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report_mail(Path(sys.argv[1]), Path(scratch))
    print()
    report_sms(Path(sys.argv[1]))
