"""What are these texts about? The unigram model, the mixture of unigrams, pLSA and LDA.

python topic_models.py                   a few sentences, written for illustration
python topic_models.py TEXTS [TOPICS]    a UTF-8 file with a text on each line, and the number of topics
"""

import sys
from pathlib import Path

import bayeswork as bw

path = Path(sys.argv[1]) if sys.argv[1:] else bw.example("topic-models").folder / "texts.txt"
topics = int(sys.argv[2]) if sys.argv[2:] else 3
texts = [line for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
blend = f"{texts[0]} {texts[-1]}"

FORMULAS = {
    "unigram": "p(w) = Π p(w_n): one topic for every text",
    "mixture": "p(w) = Σ_z p(z) Π p(w_n | z): one topic for each text",
    "plsa": "p(d, w) = p(d) Σ_z p(w | z) p(z | d): a blend for each text",
    "lda": "p(w) = ∫ p(θ) Π Σ_z p(z | θ) p(w_n | z) dθ: blends drawn from a prior",
}
print(f"What are these {len(texts)} texts about?")
for kind, formula in FORMULAS.items():
    model = bw.TopicModel(kind, 1 if kind == "unigram" else topics, stop_words="english", restarts=10).fit(texts)
    print(f"\n{kind}, {formula}")
    for topic, words in model.top_words(6).iterrows():
        print(f"  topic {topic} ({model.shares_[topic]:.0%} of the words): {' '.join(words)}")
    print("  weights of the first and last texts joined:", model.transform([blend]).iloc[0].round(2).tolist())

unigram, single = (bw.TopicModel(kind, 1).fit(texts).word_probabilities_ for kind in ("unigram", "lda"))
print("\nThe lecture gives these formulas and no numbers. The mixture takes each text to have one topic;")
print("pLSA and LDA can share a text out. With one topic, LDA is the unigram model:")
print(f"their word probabilities differ by at most {(unigram - single).abs().max(axis=None):.6f}.")
