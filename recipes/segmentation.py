"""Is 南京市长江大桥 a bridge or a mayor? Word segmentation with a bigram model.

python segmentation.py            a few sentences, written for illustration
python segmentation.py CORPUS     a UTF-8 file with a sentence on each line and spaces between its words
"""

import sys
from collections import Counter
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer

import bayeswork as bw

bw.use_utf8()

corpus = Path(sys.argv[1]) if sys.argv[1:] else bw.example("segmentation").folder / "corpus.txt"
sentences = corpus.read_text(encoding="utf-8").splitlines()
segmenter = bw.Segmenter().fit(sentences)

bridge, mayor = ["南京市", "长江大桥"], ["南京市长", "江大桥"]
print("南京市 / 长江大桥 is Nanjing's Yangtze River Bridge. 南京市长 / 江大桥 is Nanjing's mayor, Jiang Daqiao.\n")
working = segmenter.explain("南京市长江大桥", rival=mayor)
print(working, end="\n\n")

print(f"The lecture chooses {' / '.join(bridge)}, and this corpus gives {' / '.join(working.result)}.")
print("Smoothing leaves a small share to a pair never seen, such as the mayor's, so that new sentences can be cut.")
print("The lecture has no corpus, so these counts are not its own.")
print("Neither pgmpy nor scikit-learn has a segmenter, but scikit-learn can list the pairs of words.")

list_pairs = CountVectorizer(tokenizer=str.split, token_pattern=None, ngram_range=(2, 2)).build_analyzer()
pair_counts = Counter(pair for sentence in sentences for pair in list_pairs(sentence))
whose = "your corpus" if sys.argv[1:] else "our corpus"
questions = {
    "Where are the words?": {
        "model": whose,
        "slide": " / ".join(bridge),
        "bayeswork": " / ".join(working.result),
        "scikit-learn": "no such method",
    }
}
for (first, second), slide in [(bridge, "not given"), (mayor, "usually never")]:
    [factors] = segmenter.explain(first + second, rival=[first, second]).steps[1].tables
    questions[f"How often does {second} follow {first}?"] = {
        "model": whose,
        "slide": slide,
        "bayeswork": factors.rows[1][factors.columns.index("Pair seen")],
        "scikit-learn": pair_counts.get(f"{first} {second}", 0),
    }
print(bw.example("segmentation").compare(questions))
