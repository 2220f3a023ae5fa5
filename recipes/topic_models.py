"""What are these texts about? The unigram model, the mixture of unigrams, pLSA and LDA.

python topic_models.py                   a few sentences, written for illustration
python topic_models.py TEXTS [TOPICS]    a UTF-8 file with a text on each line, and the number of topics
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import bayeswork as bw

bw.use_utf8()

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

unigram, single = (
    bw.TopicModel(kind, 1, stop_words="english").fit(texts).word_probabilities_ for kind in ("unigram", "lda")
)
print("\nThe lecture gives these formulas and no numbers. The mixture takes each text to have one topic;")
print("pLSA and LDA can share a text out. With one topic, LDA is the unigram model:")
print(f"their word probabilities differ by at most {(unigram - single).abs().max(axis=None):.6f}.")

# With several topics the fit depends on the random start, so the comparison uses one. A word is a run of letters.
word = unigram.loc[0].idxmax()
counts = CountVectorizer(token_pattern=r"[^\W\d_]+", vocabulary=unigram.columns).transform(texts)
plain_unigram = np.exp(MultinomialNB(alpha=0.01).fit(counts, [0] * len(texts)).feature_log_prob_[0])
plain_lda = LatentDirichletAllocation(1, topic_word_prior=0.01, random_state=0).fit(counts).components_[0]
place = unigram.columns.get_loc(word)
row = {"slide": "formula only", "note": "your texts" if sys.argv[1:] else "our texts"}
questions = {
    f"How likely is the commonest word, {word!r}?": row
    | {"model": "unigram", "bayeswork": unigram.loc[0, word], "scikit-learn": plain_unigram[place]},
    "And by LDA?": row
    | {"model": "LDA, one topic", "bayeswork": single.loc[0, word], "scikit-learn": plain_lda[place] / plain_lda.sum()},
}
print(bw.example("topic-models").compare(questions))
