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

from bayeswork.spam.mail import parse
from bayeswork.spam.mailboxes import read_mail
from bayeswork.spam.robinson import Counts, Graham, Robinson

# A lost message is far worse than a spam let through.
COST_OF_FALSE_POSITIVE = 10
LEAST_MAIL_SPAM_CAUGHT = 0.97


def held_out_counts(mails, is_spam, tokenise):
    """For each message, its words' counts and the message counts in the other four folds."""
    tokens = [tokenise(mail) for mail in mails]
    found = [None] * len(mails)
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(tokens, is_spam):
        spam, ham = Counter(), Counter()
        for row in train:
            (spam if is_spam[row] else ham).update(tokens[row])
        messages = Counts(int(is_spam[train].sum()), int((~is_spam[train]).sum()))
        for row in test:
            found[row] = [Counts(spam[word], ham[word]) for word in set(tokens[row])], messages
    return found


def measure(method, held_out, is_spam):
    """False positives, missed spam and ROC area."""
    clue = cache(method.clue)
    scores = np.array(
        [
            method.combine(method.deciding(filter(None, (clue(counts, messages) for counts in words))), messages)
            for words, messages in held_out
        ]
    )
    called = scores > method.threshold
    return int((called & ~is_spam).sum()), int((~called & is_spam).sum()), f"{roc_auc_score(is_spam, scores):.5f}"


def main(data):
    ham, spam = ([raw for _, raw in read_mail(data / f"mail/train-{label}.mbox.xz")] for label in ("ham", "spam"))
    sms = pd.read_csv(data / "sms/train.tsv", sep="\t", quoting=3, keep_default_na=False)
    corpora = [
        (list(map(parse, ham + spam)), np.arange(len(ham + spam)) >= len(ham)),
        (list(map(parse, sms["text"])), (sms["label"] == "spam").to_numpy()),
    ]
    held_out = cache(lambda tokenise: [(held_out_counts(*corpus, tokenise), corpus[1]) for corpus in corpora])
    print_row("Method", "Mail: false positives", "missed", "ROC", "SMS: false positives", "missed", "ROC", "Cost")
    costs = {}
    for method in [Graham(), *(Robinson(*s) for s in product([0.03, 0.1, 0.3], [1.0, 2.0, 2.5], [0, 3, 4, 5, 6]))]:
        results = [measure(method, *corpus) for corpus in held_out(method.tokens)]
        cost = sum(COST_OF_FALSE_POSITIVE * false + missed for false, missed, _ in results)
        print_row(method if isinstance(method, Robinson) else "Graham", *results[0], *results[1], cost)
        if 1 - results[0][1] / len(spam) >= LEAST_MAIL_SPAM_CAUGHT:
            costs[method] = cost
    print(f"\nCheapest that catches enough: {min(costs, key=costs.get)}\nDefault: {Robinson()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
