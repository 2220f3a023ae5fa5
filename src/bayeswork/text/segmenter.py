"""Word segmentation: the `Segmenter`, which decodes with a bigram model or a conditional random field."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple, Self

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Labels
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working
from bayeswork.text.bigrams import BigramModel
from bayeswork.text.crf import ConditionalRandomField
from bayeswork.text.words import BEGIN, END, MIDDLE, SINGLE, check_fitted, validate_texts

MAX_WORD_LENGTH = 200  # higher accepts longer training words, but the lexicon stores every prefix of each

_METHODS = Labels(["bigram", "crf"], "a method of segmentation")
_TAG_NAMES = {SINGLE: "single", BEGIN: "begin", MIDDLE: "middle", END: "end"}

_LATIN = "A-Za-zÀ-ÖØ-öø-ɏＡ-Ｚａ-ｚ"
_NUMBER_OR_LATIN = re.compile(rf"(\d++(?:[.,]\d++)*+)|[{_LATIN}][{_LATIN}\d\u0300-\u036f]++")
_LATIN_PLACEHOLDER = "\uffff"  # not a letter, so it never becomes part of an unknown word
_CHUNK = re.compile(r"\s+|\S+")


class _WordFactor(NamedTuple):
    word: str
    previous: str | None  # None at the start and after white space
    log_probability: float  # log P(word | previous)


class Segmenter:
    """A word segmenter for text without spaces, which learns from segmented sentences.

    Parameters
    ----------
    method : {"bigram", "crf"}, default "bigram"
        "bigram" maximises P(w1) × P(w2 | w1) × P(w3 | w2) × ... under a smoothed bigram model. "crf" maximises
        P(words | text) under a linear-chain conditional random field. It finds more new words, is slower, and needs
        the extra `crf`.

    Raises
    ------
    UnknownNameError
        If there is no such method.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.Segmenter().fit(["南京市 长江大桥", "市长 说"]).segment("南京市长江大桥")
    ['南京市', '长江大桥']
    """

    def __init__(self, method: str = "bigram"):
        self.method = _METHODS.match(method)

    def fit(self, sentences: Iterable[Sequence[str] | str]) -> Self:
        """Estimate the model from segmented sentences.

        Parameters
        ----------
        sentences : list or column
            Each is a list of words, or a string with spaces between them.

        Returns
        -------
        Segmenter

        Raises
        ------
        BayesworkError
            If no sentence is segmented, a word has over 200 characters, or the method's extra is not installed.
        """
        texts = validate_texts(sentences)
        corpus = [_split_sentence(sentence) for sentence in texts]
        words = [word for sentence in corpus for word in sentence]
        is_unsegmented = all(isinstance(sentence, str) for sentence in texts) and max(map(len, corpus)) == 1
        if not words or is_unsegmented:
            raise BayesworkError("No sentence is split into words; give lists of words, or put spaces between them")
        if len(longest := max(words, key=len)) > MAX_WORD_LENGTH:
            raise TooLargeError(
                f"The word {longest[:20]}... has {len(longest)} characters; the limit is {MAX_WORD_LENGTH}"
            )
        # Numbers and Latin words stay whole, unless they are most of the corpus and so are the text to segment.
        latin_or_numeric = [word for word in words if word.isascii() or _NUMBER_OR_LATIN.match(word)]
        self._uses_placeholders = len(latin_or_numeric) < len(words) / 2
        masked = [[self._insert_placeholders(word) for word in sentence] for sentence in corpus]
        self._model = ConditionalRandomField(masked) if self.method == "crf" else BigramModel(masked)
        return self

    def segment(self, text: str) -> list[str]:
        """Return the most probable segmentation.

        Parameters
        ----------
        text : str
            The text to segment.

        Returns
        -------
        list of str
            Its words. They join back to the text, so a run of white space is an item too.
        """
        check_fitted(self, "_model")
        if not isinstance(text, str):
            raise BayesworkError(f"segment takes one string, not {text!r:.40}")
        return [piece for chunk in _CHUNK.findall(text) for piece in self._segment_chunk(chunk)]

    def log_probability(self, words: Sequence[str]) -> float:
        """Return the log probability of a segmentation.

        Parameters
        ----------
        words : list of str
            The segmentation.

        Returns
        -------
        float
            The natural logarithm of P(words), or for "crf" of P(words | text).
        """
        check_fitted(self, "_model")
        if not isinstance(words, list | tuple) or not all(isinstance(word, str) and word for word in words):
            raise BayesworkError(f"A segmentation is a list of words, not {words!r:.40}")
        if isinstance(self._model, BigramModel):
            return math.fsum(factor.log_probability for factor in self._factorise(self._model, words))
        _, score, log_z = self._score_tags(self._model, words)
        return score - log_z

    def score(self, sentences: Iterable[Sequence[str] | str]) -> float:
        """Return the word F1 score against gold-standard segmentations.

        Parameters
        ----------
        sentences : list or column
            The correct segmentations, as for `fit`.

        Returns
        -------
        float
            From 0 to 1. A word is correct when both its boundaries are.
        """
        correct = total = 0
        for words in map(_split_sentence, validate_texts(sentences)):
            gold, predicted = _to_spans(words), _to_spans(self.segment("".join(words)))
            correct += len(gold & predicted)
            total += len(gold) + len(predicted)
        if not total:
            raise BayesworkError("The sentences have no words")
        return 2 * correct / total

    def explain(self, text: str, rival: Sequence[str] | None = None) -> Working:
        """Show the factors of the most probable segmentation, or for "crf" the weights of its tags.

        Parameters
        ----------
        text : str
            The text to segment.
        rival : list of str, optional
            Another segmentation of the text, to compare with.

        Returns
        -------
        Working
            The worked solution, whose result is the most probable segmentation.

        Raises
        ------
        BayesworkError
            If the rival's words do not join to the text.
        """
        best = self.segment(text)
        steps = [self._explain_segmentation("The most probable cut", best)]
        if rival is not None:
            steps.append(self._explain_segmentation("The rival cut", rival))
            if "".join(rival) != text:
                raise BayesworkError(f"The rival's words join to {''.join(rival)!r}, not to {text!r}")
            log_ratio = self.log_probability(best) - self.log_probability(rival)
            ratio = Formula("P(best) / P(rival) = ", Decimal(log_ratio).exp())
            steps.append(Step("Compare", formulas=[ratio if log_ratio < math.inf else "P(rival) = 0"]))
        return Working(f"Where are the words in {text}?", steps, best)

    def _segment_chunk(self, chunk: str) -> list[str]:
        if chunk.isspace():
            return [chunk]
        starts = self._locate_characters(chunk)
        ends = self._model.decode(self._insert_placeholders(chunk))
        return [chunk[starts[start] : starts[end]] for start, end in pairwise([0, *ends])]

    def _insert_placeholders(self, text: str) -> str:
        """Replace each number and Latin word by a placeholder character, so that they stay whole and share counts."""
        if not self._uses_placeholders:
            return text
        return _NUMBER_OR_LATIN.sub(lambda match: "0" if match[1] else _LATIN_PLACEHOLDER, text)

    def _locate_characters(self, text: str) -> list[int]:
        """Return the offset in the text of each character that `_insert_placeholders` gives, and of the end."""
        starts: list[int] = []
        position = 0
        if self._uses_placeholders:
            for match in _NUMBER_OR_LATIN.finditer(text):
                starts += range(position, match.start() + 1)
                position = match.end()
        return [*starts, *range(position, len(text) + 1)]

    def _factorise(self, model: BigramModel, words: Sequence[str]) -> list[_WordFactor]:
        bigrams = pairwise([" ", *words])
        return [self._compute_factor(model, word, previous) for previous, word in bigrams if not word.isspace()]

    def _compute_factor(self, model: BigramModel, word: str, previous: str) -> _WordFactor:
        token = self._insert_placeholders(word)
        if previous.isspace():
            return _WordFactor(word, None, model.log_probability(token, None))
        context = self._insert_placeholders(previous)
        if self._insert_placeholders(previous + word) != context + token:  # this splits a number or a Latin word
            return _WordFactor(word, previous, -math.inf)
        return _WordFactor(word, previous, model.log_probability(token, context))

    def _score_tags(self, model: ConditionalRandomField, words: Sequence[str]) -> tuple[Table, float, float]:
        """Return the weights of each character's tag, their sum and ln Z. White space starts a new chain."""
        rows, score, log_z = [], 0.0, 0.0
        for chunk in (list(group) for is_space, group in groupby(words, str.isspace) if not is_space):
            text, tokens = "".join(chunk), [self._insert_placeholders(word) for word in chunk]
            terms, chunk_log_z = model.score_words(tokens)
            log_z += chunk_log_z
            if "".join(tokens) != self._insert_placeholders(text):  # a boundary splits a number or a Latin word
                score = -math.inf
                continue
            for (start, end), (tag, *weights) in zip(pairwise(self._locate_characters(text)), terms, strict=True):
                rows.append([text[start:end], _TAG_NAMES[tag], *weights])
                score += sum(weights)
        return Table(["Character", "Tag", "Features", "Transition"], rows), score, log_z

    def _explain_segmentation(self, title: str, words: Sequence[str]) -> Step:
        probability = Decimal(self.log_probability(words)).exp()
        title = f"{title}: {' / '.join(words)}"
        if isinstance(self._model, ConditionalRandomField):
            table, score, log_z = self._score_tags(self._model, words)
            if score == -math.inf:
                return Step(title, "It splits a number or a Latin word, so its probability is 0.")
            total = Formula("score = sum of the weights = ", score)
            normalised = Formula("P(cut | text) = exp(score − ln Z) = ", probability)
            return Step(title, formulas=[total, Formula("ln Z = ", log_z), normalised], tables=[table])
        rows: list[list[str | float | None]] = []
        for word, previous, log_probability in self._factorise(self._model, words):
            token = self._insert_placeholders(word)
            name, bigram_count = f"P({word})", None
            if previous:
                name = f"P({word} | {previous})"
                bigram_count = self._model.bigram_counts[self._insert_placeholders(previous), token]
            rows.append([name, self._model.word_counts[token], bigram_count, math.exp(log_probability)])
        return Step(
            title,
            formulas=[Formula("product of the factors = ", probability)],
            tables=[Table(["Factor", "Word seen", "Pair seen", "Probability"], rows)],
        )


def _split_sentence(sentence: Sequence[str] | str) -> list[str]:
    text = sentence if isinstance(sentence, str) else " ".join(sentence)
    return text.removeprefix("\ufeff").split()


def _to_spans(words: list[str]) -> set[tuple[int, int]]:
    return set(pairwise(accumulate(map(len, words), initial=0)))
