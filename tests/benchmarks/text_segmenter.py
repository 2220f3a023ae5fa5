"""Word F1 and speed on the treebank's test split, beside jieba with the same training words.

python tests/benchmarks/text_segmenter.py DATA
"""

import io
import logging
import sys
from collections import Counter
from itertools import accumulate, pairwise
from pathlib import Path

import jieba
from timing import best_time, print_row

import bayeswork as bw


def word_f1(gold, predicted):
    gold, predicted = (
        {(row, span) for row, words in enumerate(corpus) for span in pairwise(accumulate(map(len, words), initial=0))}
        for corpus in (gold, predicted)
    )
    return 2 * len(gold & predicted) / (len(gold) + len(predicted))


def main(data):
    train, test = (
        [line.split() for line in (data / f"chinese/{split}.txt").read_text(encoding="utf-8").splitlines()]
        for split in ("train", "test")
    )
    counts = Counter(word for sentence in train for word in sentence)
    jieba.setLogLevel(logging.ERROR)
    peer = jieba.Tokenizer()
    peer.FREQ, peer.total = peer.gen_pfdict(io.BytesIO("\n".join(f"{w} {n}" for w, n in counts.items()).encode()))
    peer.initialized = True
    segmenters = {"jieba": peer.lcut}
    for method in ("bigram", "crf"):
        seconds, fitted = best_time(lambda method=method: bw.Segmenter(method).fit(train), 1)
        segmenters[method] = fitted.segment
        print(f"Fitting {method} takes {seconds:.1f} s.\n")
    sentences = ["".join(words) for words in test]
    print_row("Input", "Segmenter", "Word F1", "Characters a second", "Speed over jieba's")
    for name, texts, gold in (
        ("sentences", sentences, test),
        ("one text, ten times over", ["".join(sentences) * 10], [[word for words in test for word in words] * 10]),
    ):
        seconds = {}
        for tool, split in segmenters.items():
            seconds[tool], predicted = best_time(lambda split=split, texts=texts: [split(text) for text in texts], 3)
            speed = round(sum(map(len, texts)) / seconds[tool])
            print_row(name, tool, f"{word_f1(gold, predicted):.4f}", speed, seconds["jieba"] / seconds[tool])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
