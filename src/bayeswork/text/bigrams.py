"""A bigram language model of words, and the Viterbi algorithm that segments a text under it.

It uses interpolated absolute discounting: bigrams back off to unigrams, and unigrams to a character model that gives
unknown words a probability. Decoding takes time linear in the length of the text.
"""

import math
from collections import Counter
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from bayeswork.text.words import BEGIN, SINGLE, tag_characters

MAX_UNKNOWN_LENGTH = 4  # higher finds longer unknown words, but tries more candidates at every position
# A larger discount or pseudo-count leaves more probability for unseen events, and trusts rare observed ones less.
BIGRAM_DISCOUNT = 0.9
UNIGRAM_DISCOUNT = 0.5
CHARACTER_PSEUDO_COUNT = 1.0

# The decoder builds millions of these, so they are plain tuples.
_Path: TypeAlias = "tuple[int, _Path] | None"  # the end of the last word, and a back-pointer
_Hypothesis: TypeAlias = tuple[float, dict[str, float], _Path]  # a score, the last word's bigrams, and the path


class _LexiconEntry(NamedTuple):
    """The log probabilities of a known word, and its log backoff weight."""

    unigram: float
    bigrams: dict[str, float]  # log P(next | word) for each next word seen in training
    backoff: float  # added to the unigram of any other next word


class BigramModel:
    """A bigram language model with absolute discounting, and a character model for unknown words."""

    def __init__(self, sentences: list[list[str]]):
        self.word_counts = Counter(word for sentence in sentences for word in sentence)
        self.bigram_counts = Counter(bigram for sentence in sentences for bigram in pairwise(sentence))
        self._fit_character_model()
        n_words = self.word_counts.total()
        unigrams = {
            word: (count - UNIGRAM_DISCOUNT) / n_words + math.exp(self._score_spelling(word))
            for word, count in self.word_counts.items()
        }
        successors: dict[str, dict[str, int]] = {word: {} for word in self.word_counts}
        for (previous, word), count in self.bigram_counts.items():
            successors[previous][word] = count
        # Every prefix of a known word is a key, as in a trie, so the decoder knows when to stop extending a word.
        self._lexicon: dict[str, _LexiconEntry | None] = {
            word[:end]: None for word in self.word_counts for end in range(1, len(word))
        }
        for previous, counts in successors.items():
            total = sum(counts.values())
            backoff = BIGRAM_DISCOUNT * len(counts) / total if total else 1
            bigrams = {w: math.log((n - BIGRAM_DISCOUNT) / total + backoff * unigrams[w]) for w, n in counts.items()}
            self._lexicon[previous] = _LexiconEntry(math.log(unigrams[previous]), bigrams, math.log(backoff))

    def log_probability(self, word: str, previous: str | None) -> float:
        """Return log P(word | previous), or the unigram if the previous word is None or unknown."""
        entry, context = self._lexicon.get(word), self._lexicon.get(previous or "")
        unigram = entry.unigram if entry else self._score_spelling(word)
        return context.bigrams.get(word, context.backoff + unigram) if context else unigram

    def decode(self, text: str) -> list[int]:
        """Return the end offset of each word in the most probable segmentation, by the Viterbi algorithm."""
        size, lexicon, vocabulary = len(text), self._lexicon, self.word_counts
        _, single_score, *longer_scores = self._length_scores
        tag_scores = [self._score_character(character) for character in text]
        # For each offset, `scores` and `paths` hold the best path to continue by an unseen bigram, backoff included.
        # `hypotheses` holds the best path through each known word that ends there, to continue by a seen bigram.
        scores = [0.0] + [-math.inf] * size
        paths: list[_Path] = [None] * (size + 1)
        hypotheses: list[list[_Hypothesis]] = [[] for _ in range(size + 1)]
        for start in range(size):
            base, path, contexts = scores[start], paths[start], hypotheses[start]
            # An unknown word of one character.
            end, word = start + 1, text[start]
            if word not in vocabulary and (score := base + single_score + tag_scores[start][SINGLE]) > scores[end]:
                scores[end], paths[end] = score, (end, path)
            # Known words.
            while end <= size and word in lexicon:
                if entry := lexicon[word]:
                    unigram, bigrams, backoff = entry
                    score, best_path = base + unigram, path
                    for context_score, context_bigrams, context_path in contexts:
                        if word in context_bigrams and context_score + context_bigrams[word] > score:
                            score, best_path = context_score + context_bigrams[word], context_path
                    best_path = (end, best_path)
                    hypotheses[end].append((score, bigrams, best_path))
                    if score + backoff > scores[end]:
                        scores[end], paths[end] = score + backoff, best_path
                end += 1
                word = text[start:end]
            # Longer unknown words.
            prefix_score, end = base + tag_scores[start][BEGIN], start + 1
            for length_score in longer_scores:
                if end == size:
                    break
                _, _, middle, last = tag_scores[end]
                end += 1
                if (score := prefix_score + last + length_score) > scores[end] and text[start:end] not in vocabulary:
                    scores[end], paths[end] = score, (end, path)
                prefix_score += middle
            contexts.clear()
        # Nothing follows the last word, so a known one pays no backoff.
        _, _, path = max([(scores[size], {}, paths[size]), *hypotheses[size]], key=lambda hypothesis: hypothesis[0])
        ends = []
        while path:
            end, path = path
            ends.append(end)
        return ends[::-1]

    def _fit_character_model(self) -> None:
        """Estimate P(length) of unknown words from the words seen once, and P(character | tag) from the vocabulary."""
        singletons = Counter(len(word) for word, count in self.word_counts.items() if count == 1)
        length_counts = [singletons[length] + 1 for length in range(1, MAX_UNKNOWN_LENGTH + 1)]
        unknown_mass = UNIGRAM_DISCOUNT * len(self.word_counts) / self.word_counts.total() if self.word_counts else 1
        self._length_scores = [-math.inf, *(math.log(unknown_mass * n / sum(length_counts)) for n in length_counts)]
        counts = Counter(pair for word in self.word_counts for pair in tag_characters(word))
        characters = {character for character, _ in counts}
        totals = [CHARACTER_PSEUDO_COUNT * (len(characters) + 1)] * 4
        for (_, tag), count in counts.items():
            totals[tag] += count
        self._tag_scores = {
            character: tuple(math.log((counts[character, t] + CHARACTER_PSEUDO_COUNT) / totals[t]) for t in range(4))
            for character in [*characters, ""]  # "" stands for any unseen character
        }

    def _score_character(self, character: str) -> tuple[float, ...]:
        """Return log P(character | tag) for each tag. Punctuation is never part of a longer unknown word."""
        scores = self._tag_scores.get(character) or self._tag_scores[""]
        return scores if character.isalnum() else (scores[SINGLE], -math.inf, -math.inf, -math.inf)

    def _score_spelling(self, word: str) -> float:
        """Return the log probability of backing off to the character model and generating this word."""
        if len(word) > MAX_UNKNOWN_LENGTH:
            return -math.inf
        return self._length_scores[len(word)] + sum(self._score_character(c)[tag] for c, tag in tag_characters(word))
