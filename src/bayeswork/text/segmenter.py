"""Cutting text that has no spaces into words."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import Any, Self

from bayeswork.explain import Formula, Step, Table, Working
from bayeswork.model.errors import BayesworkError, TooLargeError
from bayeswork.text.bigrams import Bigrams
from bayeswork.text.words import check_fitted, checked_texts

LONGEST_WORD = 200

_LATIN = "A-Za-zÀ-ÖØ-öø-ɏＡ-Ｚａ-ｚ"
_RUN = re.compile(rf"(\d++(?:[.,]\d++)*+)|[{_LATIN}][{_LATIN}\d\u0300-\u036f]++")
_CHUNK = re.compile(r"\s+|\S+")
_LATIN_WORD = "\uffff"  # not a letter, so it joins no unknown word


class Segmenter:
    """Finds the cut that maximises P(w1) × P(w2 | w1) × P(w3 | w2) × ... under a smoothed bigram model."""

    def fit(self, sentences: Iterable[Sequence[str] | str]) -> Self:
        """Count words and pairs. A sentence is a list of words, or a string with spaces between them."""
        given = checked_texts(sentences)
        corpus = [_words(sentence) for sentence in given]
        words = [word for sentence in corpus for word in sentence]
        if not words or (all(isinstance(sentence, str) for sentence in given) and max(map(len, corpus)) == 1):
            raise BayesworkError("No sentence is cut into words; give lists of words, or put spaces between them")
        if len(longest := max(words, key=len)) > LONGEST_WORD:
            raise TooLargeError(
                f"The word {longest[:20]}... has {len(longest)} characters; the limit is {LONGEST_WORD}"
            )
        # A corpus in Latin letters is there to have such runs cut.
        self._keeps_runs = 2 * sum(bool(_RUN.match(word)) or word.isascii() for word in words) < len(words)
        self._model = Bigrams([[self._symbols(word) for word in sentence] for sentence in corpus])
        return self

    def segment(self, text: str) -> list[str]:
        """The words of the most probable cut. They join back to the text: a run of white space is a piece too."""
        check_fitted(self, "_model")
        if not isinstance(text, str):
            raise BayesworkError(f"segment takes one string, not {text!r:.40}")
        return [piece for chunk in _CHUNK.findall(text) for piece in ([chunk] if chunk.isspace() else self._cut(chunk))]

    def log_probability(self, words: Sequence[str]) -> float:
        """The natural log of the probability of one cut."""
        return math.fsum(factor for *_, factor in self._factors(words))

    def score(self, sentences: Iterable[Sequence[str] | str]) -> float:
        """Word F1 against these cuts: a word is right when both its ends are."""
        right = total = 0
        for words in map(_words, checked_texts(sentences)):
            wanted, found = _spans(words), _spans(self.segment("".join(words)))
            right += 2 * len(wanted & found)
            total += len(wanted) + len(found)
        if not total:
            raise BayesworkError("The sentences have no words")
        return right / total

    def explain(self, text: str, rival: Sequence[str] | None = None) -> Working:
        """The factors of the best cut, and of a `rival` list of words if given. The result is the best cut."""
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
        starts: list[int] = []  # where in the chunk each symbol starts
        position = 0
        for run in _RUN.finditer(chunk) if self._keeps_runs else ():
            starts += range(position, run.start() + 1)
            position = run.end()
        starts += range(position, len(chunk) + 1)
        ends = self._model.best_cut(self._symbols(chunk))
        return [chunk[starts[start] : starts[end]] for start, end in pairwise([0, *ends])]

    def _symbols(self, text: str) -> str:
        """Every number is one symbol and every Latin word another, so they stay whole and share their counts."""
        return _RUN.sub(lambda run: "0" if run[1] else _LATIN_WORD, text) if self._keeps_runs else text

    def _factors(self, words: Sequence[str]) -> list[tuple[str, str | None, float]]:
        """Each word, the one before it, and log P(word | that one). White space starts afresh."""
        check_fitted(self, "_model")
        if not isinstance(words, list | tuple) or not all(isinstance(word, str) and word for word in words):
            raise BayesworkError(f"A cut is a list of words, not {words!r:.40}")
        factors = []
        for before, word in pairwise([" ", *words]):
            if not word.isspace():
                previous, symbols = None if before.isspace() else self._symbols(before), self._symbols(word)
                splits_a_run = previous and self._symbols(before + word) != previous + symbols
                factor = -math.inf if splits_a_run else self._model.log_probability(symbols, previous)
                factors.append((word, previous and before, factor))
        return factors

    def _step(self, title: str, words: Sequence[str]) -> Step:
        rows = [
            [
                f"P({word} | {previous})" if previous else f"P({word})",
                self._model.words[self._symbols(word)],
                previous and self._model.pairs[self._symbols(previous), self._symbols(word)],
                math.exp(factor),
            ]
            for word, previous, factor in self._factors(words)
        ]
        return Step(
            f"{title}: {' / '.join(words)}",
            formulas=[Formula("product of the factors = ", Decimal(self.log_probability(words)).exp())],
            tables=[Table(["Factor", "Word seen", "Pair seen", "Probability"], rows)],
        )


def _words(sentence: Any) -> list[str]:
    return (sentence if isinstance(sentence, str) else " ".join(sentence)).removeprefix("\ufeff").split()


def _spans(words: list[str]) -> set[tuple[int, int]]:
    return set(pairwise(accumulate(map(len, words), initial=0)))
