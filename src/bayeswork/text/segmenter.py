"""A smoothed bigram model of words, and the most probable way to cut a string into them.

Cutting text that has no spaces into words.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import NamedTuple, Self, TypeAlias

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working
from bayeswork.text.words import check_fitted, checked_texts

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


LONGEST_WORD = 200

_LATIN = "A-Za-zÀ-ÖØ-öø-ɏＡ-Ｚａ-ｚ"
_RUN = re.compile(rf"(\d++(?:[.,]\d++)*+)|[{_LATIN}][{_LATIN}\d\u0300-\u036f]++")
_CHUNK = re.compile(r"\s+|\S+")
_LATIN_WORD = "\uffff"  # not a letter, so it joins no unknown word


class _WordFactor(NamedTuple):
    word: str
    previous: str | None  # None at the start and after white space
    log_probability: float  # of the word, given the previous one


class Segmenter:
    """Finds the cut that maximises P(w1) × P(w2 | w1) × P(w3 | w2) × ... under a smoothed bigram model.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.Segmenter().fit(["南京市 长江大桥", "市长 说"]).segment("南京市长江大桥")
    ['南京市', '长江大桥']
    """

    def fit(self, sentences: Iterable[Sequence[str] | str]) -> Self:
        """Count words and pairs of words.

        Parameters
        ----------
        sentences : list or column
            Each is a list of words, or a string with spaces between them.

        Returns
        -------
        Segmenter
            This one, fitted.

        Raises
        ------
        BayesworkError
            If no sentence is cut into words, or a word has over 200 characters.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.Segmenter().fit([["市长", "说"]]).segment("市长说")
        ['市长', '说']
        """
        given = checked_texts(sentences)
        corpus = [_words(sentence) for sentence in given]
        words = [word for sentence in corpus for word in sentence]
        is_uncut = all(isinstance(sentence, str) for sentence in given) and max(map(len, corpus)) == 1
        if not words or is_uncut:
            raise BayesworkError("No sentence is cut into words; give lists of words, or put spaces between them")
        if len(longest := max(words, key=len)) > LONGEST_WORD:
            raise TooLargeError(
                f"The word {longest[:20]}... has {len(longest)} characters; the limit is {LONGEST_WORD}"
            )
        # A corpus in Latin letters is there to have such runs cut.
        runs = [word for word in words if word.isascii() or _RUN.match(word)]
        self._keeps_runs = len(runs) < len(words) / 2
        self._model = Bigrams([[self._symbols(word) for word in sentence] for sentence in corpus])
        return self

    def segment(self, text: str) -> list[str]:
        """Find the most probable cut.

        Parameters
        ----------
        text : str
            The text to cut.

        Returns
        -------
        list of str
            Its words. They join back to the text, so a run of white space is a piece too.

        Examples
        --------
        >>> import bayeswork as bw
        >>> segmenter = bw.Segmenter().fit(["南京市 长江大桥", "市长 说"])
        >>> segmenter.segment("市长说 南京市")
        ['市长', '说', ' ', '南京市']
        """
        check_fitted(self, "_model")
        if not isinstance(text, str):
            raise BayesworkError(f"segment takes one string, not {text!r:.40}")
        return [piece for chunk in _CHUNK.findall(text) for piece in self._cut(chunk)]

    def log_probability(self, words: Sequence[str]) -> float:
        """Score one cut.

        Parameters
        ----------
        words : list of str
            The cut.

        Returns
        -------
        float
            The natural log of its probability.

        Examples
        --------
        >>> import bayeswork as bw
        >>> segmenter = bw.Segmenter().fit(["南京市 长江大桥", "市长 说"])
        >>> segmenter.log_probability(["市长", "说"]) > segmenter.log_probability(["市", "长说"])
        True
        """
        return math.fsum(factor.log_probability for factor in self._factors(words))

    def score(self, sentences: Iterable[Sequence[str] | str]) -> float:
        """Compare this segmenter's cuts with the right ones.

        Parameters
        ----------
        sentences : list or column
            The right cuts, as for `fit`.

        Returns
        -------
        float
            Word F1. A word is right when both its ends are.

        Examples
        --------
        >>> import bayeswork as bw
        >>> segmenter = bw.Segmenter().fit(["南京市 长江大桥", "市长 说"])
        >>> segmenter.score(["南京市 市长 说"])
        1.0
        """
        right = total = 0
        for words in map(_words, checked_texts(sentences)):
            wanted, found = _spans(words), _spans(self.segment("".join(words)))
            right += 2 * len(wanted & found)
            total += len(wanted) + len(found)
        if not total:
            raise BayesworkError("The sentences have no words")
        return right / total

    def explain(self, text: str, rival: Sequence[str] | None = None) -> Working:
        """Show the factors of the most probable cut.

        Parameters
        ----------
        text : str
            The text to cut.
        rival : list of str, optional
            Another cut of the text, to compare with.

        Returns
        -------
        Working
            Its result is the best cut.

        Raises
        ------
        BayesworkError
            If the rival's words do not join to the text.

        Examples
        --------
        >>> import bayeswork as bw
        >>> segmenter = bw.Segmenter().fit(["南京市 长江大桥", "市长 说"])
        >>> segmenter.explain("南京市长江大桥", rival=["南京", "市长", "江大桥"]).result
        ['南京市', '长江大桥']
        """
        best = self.segment(text)
        steps = [self._step("The most probable cut", best)]
        if rival is not None:
            steps.append(self._step("The rival cut", rival))
            if "".join(rival) != text:
                raise BayesworkError(f"The rival's words join to {''.join(rival)!r}, not to {text!r}")
            lead = self.log_probability(best) - self.log_probability(rival)
            ratio = Formula("P(best) / P(rival) = ", Decimal(lead).exp()) if lead < math.inf else "P(rival) = 0"
            steps.append(Step("Compare", formulas=[ratio]))
        return Working(f"Where are the words in {text}?", steps, best)

    def _cut(self, chunk: str) -> list[str]:
        if chunk.isspace():
            return [chunk]
        starts: list[int] = []  # where in the chunk each symbol starts
        position = 0
        if self._keeps_runs:
            for run in _RUN.finditer(chunk):
                starts += range(position, run.start() + 1)
                position = run.end()
        starts += range(position, len(chunk) + 1)
        ends = self._model.best_cut(self._symbols(chunk))
        return [chunk[starts[start] : starts[end]] for start, end in pairwise([0, *ends])]

    def _symbols(self, text: str) -> str:
        """Every number is one symbol and every Latin word another, so they stay whole and share their counts."""
        if not self._keeps_runs:
            return text
        return _RUN.sub(lambda run: "0" if run[1] else _LATIN_WORD, text)

    def _factors(self, words: Sequence[str]) -> list[_WordFactor]:
        check_fitted(self, "_model")
        if not isinstance(words, list | tuple) or not all(isinstance(word, str) and word for word in words):
            raise BayesworkError(f"A cut is a list of words, not {words!r:.40}")
        return [self._factor(word, before) for before, word in pairwise([" ", *words]) if not word.isspace()]

    def _factor(self, word: str, before: str) -> _WordFactor:
        symbols = self._symbols(word)
        if before.isspace():
            return _WordFactor(word, None, self._model.log_probability(symbols, None))
        previous = self._symbols(before)
        if self._symbols(before + word) != previous + symbols:  # the cut splits a number or a Latin word
            return _WordFactor(word, before, -math.inf)
        return _WordFactor(word, before, self._model.log_probability(symbols, previous))

    def _step(self, title: str, words: Sequence[str]) -> Step:
        rows: list[list[str | float | None]] = []
        for word, previous, log_probability in self._factors(words):
            symbols = self._symbols(word)
            name, pair_seen = f"P({word})", None
            if previous:
                name, pair_seen = f"P({word} | {previous})", self._model.pairs[self._symbols(previous), symbols]
            rows.append([name, self._model.words[symbols], pair_seen, math.exp(log_probability)])
        return Step(
            f"{title}: {' / '.join(words)}",
            formulas=[Formula("product of the factors = ", Decimal(self.log_probability(words)).exp())],
            tables=[Table(["Factor", "Word seen", "Pair seen", "Probability"], rows)],
        )


def _words(sentence: Sequence[str] | str) -> list[str]:
    text = sentence if isinstance(sentence, str) else " ".join(sentence)
    return text.removeprefix("\ufeff").split()


def _spans(words: list[str]) -> set[tuple[int, int]]:
    return set(pairwise(accumulate(map(len, words), initial=0)))
