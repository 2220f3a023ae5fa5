"""A smoothed bigram model of words, and the most probable way to cut a string into them."""

import math
from collections import Counter
from itertools import pairwise
from typing import NamedTuple, TypeAlias

LONGEST_UNKNOWN = 4
PAIR_DISCOUNT = 0.9
WORD_DISCOUNT = 0.5
CHARACTER_SMOOTHING = 1.0

_ALONE, _FIRST, _MIDDLE, _LAST = range(4)


# The search builds millions of these, so they are plain tuples.
_Path: TypeAlias = "tuple[int, _Path] | None"  # where its last word ends, and the path before that word
_Arrival: TypeAlias = tuple[float, dict[str, float], _Path]  # a path's score, its last word's `after`, and the path


class _Word(NamedTuple):
    """A known word. All three are in logs."""

    unigram: float
    after: dict[str, float]  # P(next | this), for the pairs that were seen
    backoff: float  # the factor on any other next word's unigram


class Bigrams:
    """P(word | previous) by absolute discounting: pairs give way to single words, and those to spelling."""

    def __init__(self, sentences: list[list[str]]):
        self.words = Counter(word for sentence in sentences for word in sentence)
        self.pairs = Counter(pair for sentence in sentences for pair in pairwise(sentence))
        self._learn_spelling()
        total = self.words.total()
        unigrams = {w: (n - WORD_DISCOUNT) / total + math.exp(self._spelt(w)) for w, n in self.words.items()}
        following: dict[str, dict[str, int]] = {word: {} for word in self.words}
        for (previous, word), count in self.pairs.items():
            following[previous][word] = count
        # Each beginning of a known word is a key, so the search knows when to stop reading on.
        self._lexicon: dict[str, _Word | None] = {
            word[:end]: None for word in self.words for end in range(1, len(word))
        }
        for previous, counts in following.items():
            seen = sum(counts.values())
            backoff = PAIR_DISCOUNT * len(counts) / seen if seen else 1
            after = {w: math.log((n - PAIR_DISCOUNT) / seen + backoff * unigrams[w]) for w, n in counts.items()}
            self._lexicon[previous] = _Word(math.log(unigrams[previous]), after, math.log(backoff))

    def log_probability(self, word: str, previous: str | None) -> float:
        known, before = self._lexicon.get(word), self._lexicon.get(previous or "")
        unigram = known.unigram if known else self._spelt(word)
        return before.after.get(word, before.backoff + unigram) if before else unigram

    def best_cut(self, text: str) -> list[int]:
        """Where each word of the most probable cut ends, by Viterbi's algorithm."""
        size, lexicon, words = len(text), self._lexicon, self.words
        _, length_one, *longer = self._lengths
        letters = [self._spelling(character) for character in text]
        # At each position we keep the best path for a pair never seen, with its backoff factor,
        # and the best path through each known word that ends there.
        scores = [0.0] + [-math.inf] * size
        paths: list[_Path] = [None] * (size + 1)
        arrivals: list[list[_Arrival]] = [[] for _ in range(size + 1)]
        for start in range(size):
            base, path, before = scores[start], paths[start], arrivals[start]
            end, word = start + 1, text[start]
            if word not in words and (score := base + length_one + letters[start][_ALONE]) > scores[end]:
                scores[end], paths[end] = score, (end, path)
            while end <= size and word in lexicon:
                if known := lexicon[word]:
                    unigram, after, backoff = known
                    score, via = base + unigram, path
                    for arrival, next_words, route in before:
                        if word in next_words and arrival + next_words[word] > score:
                            score, via = arrival + next_words[word], route
                    via = (end, via)
                    arrivals[end].append((score, after, via))
                    if score + backoff > scores[end]:
                        scores[end], paths[end] = score + backoff, via
                end += 1
                word = text[start:end]
            spelt, end = base + letters[start][_FIRST], start + 1
            for length in longer:
                if end == size:
                    break
                _, _, middle, last = letters[end]
                end += 1
                if (score := spelt + last + length) > scores[end] and text[start:end] not in words:
                    scores[end], paths[end] = score, (end, path)
                spelt += middle
            before.clear()
        # No word follows the last, so a known one pays no backoff.
        _, _, path = max([(scores[size], {}, paths[size]), *arrivals[size]], key=lambda arrival: arrival[0])
        ends = []
        while path:
            end, path = path
            ends.append(end)
        return ends[::-1]

    def _learn_spelling(self) -> None:
        """An unknown word is as long as the words seen once, and spelt like the vocabulary."""
        rare = Counter(len(word) for word, count in self.words.items() if count == 1)
        lengths = [rare[length] + 1 for length in range(1, LONGEST_UNKNOWN + 1)]
        unknown = WORD_DISCOUNT * len(self.words) / self.words.total()
        self._lengths = [-math.inf, *(math.log(unknown * count / sum(lengths)) for count in lengths)]
        counts = Counter(pair for word in self.words for pair in zip(word, _places(word), strict=True))
        characters = {character for character, _ in counts}
        totals = [CHARACTER_SMOOTHING * (len(characters) + 1)] * 4
        for (_, place), count in counts.items():
            totals[place] += count
        self._letters = {
            character: tuple(math.log((counts[character, p] + CHARACTER_SMOOTHING) / totals[p]) for p in range(4))
            for character in [*characters, ""]  # "" stands for any character not seen
        }

    def _spelling(self, character: str) -> tuple[float, ...]:
        """The log probability of a character in each place. Punctuation is never part of an unknown word."""
        places = self._letters.get(character) or self._letters[""]
        return places if character.isalnum() else (places[_ALONE], -math.inf, -math.inf, -math.inf)

    def _spelt(self, word: str) -> float:
        if len(word) > LONGEST_UNKNOWN:
            return -math.inf
        return self._lengths[len(word)] + sum(self._spelling(c)[p] for c, p in zip(word, _places(word), strict=True))


def _places(word: str) -> list[int]:
    return [_ALONE] if len(word) == 1 else [_FIRST, *[_MIDDLE] * (len(word) - 2), _LAST]
