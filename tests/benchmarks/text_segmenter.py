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


def word_f1(wanted, found):
    wanted, found = (
        {(row, span) for row, words in enumerate(cuts) for span in pairwise(accumulate(map(len, words), initial=0))}
        for cuts in (wanted, found)
    )
    return 2 * len(wanted & found) / (len(wanted) + len(found))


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
    cutters = {"jieba": peer.lcut, "Segmenter": bw.Segmenter().fit(train).segment}
    sentences = ["".join(words) for words in test]
    print_row("Input", "Segmenter", "Word F1", "Characters a second", "Speed over jieba's")
    for name, texts, wanted in (
        ("sentences", sentences, test),
        ("one text, ten times over", ["".join(sentences) * 10], [[word for words in test for word in words] * 10]),
    ):
        seconds = {}
        for cutter, cut in cutters.items():
            seconds[cutter], found = best_time(lambda cut=cut, texts=texts: [cut(text) for text in texts], 5)
            speed = round(sum(map(len, texts)) / seconds[cutter])
            print_row(name, cutter, f"{word_f1(wanted, found):.4f}", speed, seconds["jieba"] / seconds[cutter])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
