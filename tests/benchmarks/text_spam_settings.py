"""Compare settings of the default spam filter by cross-validation. Only the training splits are read.

python tests/benchmarks/text_spam_settings.py DATA
"""

import sys
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from timing import print_row

from bayeswork.spam.graham import Graham
from bayeswork.spam.mail import parse_mail
from bayeswork.spam.mailboxes import read_mail
from bayeswork.spam.method import Counts
from bayeswork.spam.robinson import Robinson

# A lost message is far worse than a spam let through.
COST_OF_FALSE_POSITIVE = 10
MIN_MAIL_RECALL = 0.97


def count_held_out(mails, is_spam, tokenise):
    """Return each message's token counts and the class totals, both taken from the other four folds."""
    tokens = [tokenise(mail) for mail in mails]
    held_out = [None] * len(mails)
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(tokens, is_spam):
        spam, ham = Counter(), Counter()
        for row in train:
            (spam if is_spam[row] else ham).update(tokens[row])
        totals = Counts(int(is_spam[train].sum()), int((~is_spam[train]).sum()))
        for row in test:
            held_out[row] = [Counts(spam[word], ham[word]) for word in set(tokens[row])], totals
    return held_out


def evaluate(method, held_out, is_spam):
    """Return the false positives, the false negatives and the ROC area."""
    estimate = cache(method.estimate)
    scores = np.array(
        [
            method.combine(method.select(filter(None, (estimate(counts, totals) for counts in words))), totals)
            for words, totals in held_out
        ]
    )
    predicted = scores > method.threshold
    return int((predicted & ~is_spam).sum()), int((~predicted & is_spam).sum()), f"{roc_auc_score(is_spam, scores):.5f}"


def main(data):
    ham, spam = ([raw for _, raw in read_mail(data / f"mail/train-{label}.mbox.xz")] for label in ("ham", "spam"))
    sms = pd.read_csv(data / "sms/train.tsv", sep="\t", quoting=3, keep_default_na=False)
    corpora = [
        (list(map(parse_mail, ham + spam)), np.arange(len(ham + spam)) >= len(ham)),
        (list(map(parse_mail, sms["text"])), (sms["label"] == "spam").to_numpy()),
    ]
    held_out = cache(lambda tokenise: [(count_held_out(*corpus, tokenise), corpus[1]) for corpus in corpora])
    print_row("Method", "Mail: false positives", "missed", "ROC", "SMS: false positives", "missed", "ROC", "Cost")
    costs = {}
    for method in [Graham(), *(Robinson(*s) for s in product([0.03, 0.1, 0.3], [1.0, 2.0, 2.5], [0, 3, 4, 5, 6]))]:
        results = [evaluate(method, *corpus) for corpus in held_out(method.tokenise)]
        cost = sum(COST_OF_FALSE_POSITIVE * false + missed for false, missed, _ in results)
        print_row(method if isinstance(method, Robinson) else "Graham", *results[0], *results[1], cost)
        if 1 - results[0][1] / len(spam) >= MIN_MAIL_RECALL:
            costs[method] = cost
    print(f"\nCheapest that catches enough: {min(costs, key=costs.get)}\nDefault: {Robinson()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
