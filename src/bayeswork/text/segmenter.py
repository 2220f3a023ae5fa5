"""Word segmentation by the Viterbi algorithm under a bigram language model or a conditional random field.

The bigram model uses interpolated absolute discounting: bigrams back off to unigrams, and unigrams to a character model
that gives unknown words a probability. Decoding takes time linear in the length of the text.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple, Self, TypeAlias

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Labels
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working
from bayeswork.text.crf import ConditionalRandomField
from bayeswork.text.words import BEGIN, END, MIDDLE, SINGLE, check_fitted, tag_characters, validate_texts

MAX_WORD_LENGTH = 200  # higher accepts longer training words, but the lexicon stores every prefix of each
MAX_UNKNOWN_LENGTH = 4  # higher finds longer unknown words, but tries more candidates at every position
# A larger discount or pseudo-count leaves more probability for unseen events, and trusts rare observed ones less.
BIGRAM_DISCOUNT = 0.9
UNIGRAM_DISCOUNT = 0.5
CHARACTER_PSEUDO_COUNT = 1.0

_METHODS = Labels(["bigram", "crf"], "a method of segmentation")
_TAG_NAMES = {SINGLE: "single", BEGIN: "begin", MIDDLE: "middle", END: "end"}

_LATIN = "A-Za-zÀ-ÖØ-öø-ɏＡ-Ｚａ-ｚ"
_NUMBER_OR_LATIN = re.compile(rf"(\d++(?:[.,]\d++)*+)|[{_LATIN}][{_LATIN}\d\u0300-\u036f]++")
_LATIN_PLACEHOLDER = "\uffff"  # not a letter, so it never becomes part of an unknown word
_CHUNK = re.compile(r"\s+|\S+")

# The decoder builds millions of these, so they are plain tuples.
_Path: TypeAlias = "tuple[int, _Path] | None"  # the end of the last word, and a back-pointer
_Hypothesis: TypeAlias = tuple[float, dict[str, float], _Path]  # a score, the last word's bigrams, and the path


class _LexiconEntry(NamedTuple):
    """The log probabilities of a known word, and its log backoff weight."""

    unigram: float
    bigrams: dict[str, float]  # log P(next | word) for each next word seen in training
    backoff: float  # added to the unigram of any other next word


class _WordFactor(NamedTuple):
    word: str
    previous: str | None  # None at the start and after white space
    log_probability: float  # log P(word | previous)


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
        unknown_mass = UNIGRAM_DISCOUNT * len(self.word_counts) / self.word_counts.total()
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
            raise BayesworkError("No sentence is cut into words; give lists of words, or put spaces between them")
        if len(longest := max(words, key=len)) > MAX_WORD_LENGTH:
            raise TooLargeError(
                f"The word {longest[:20]}... has {len(longest)} characters; the limit is {MAX_WORD_LENGTH}"
            )
        # Numbers and Latin words stay whole, unless they are most of the corpus and so are the text to segment.
        runs = [word for word in words if word.isascii() or _NUMBER_OR_LATIN.match(word)]
        self._uses_placeholders = len(runs) < len(words) / 2
        masked = [[self._mask_runs(word) for word in sentence] for sentence in corpus]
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
            raise BayesworkError(f"A cut is a list of words, not {words!r:.40}")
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
        ends = self._model.decode(self._mask_runs(chunk))
        return [chunk[starts[start] : starts[end]] for start, end in pairwise([0, *ends])]

    def _mask_runs(self, text: str) -> str:
        """Replace each number and Latin word by a placeholder character, so that they stay whole and share counts."""
        if not self._uses_placeholders:
            return text
        return _NUMBER_OR_LATIN.sub(lambda run: "0" if run[1] else _LATIN_PLACEHOLDER, text)

    def _locate_characters(self, text: str) -> list[int]:
        """Return the offset in the text of each character of the masked text, and of its end."""
        starts: list[int] = []
        position = 0
        if self._uses_placeholders:
            for run in _NUMBER_OR_LATIN.finditer(text):
                starts += range(position, run.start() + 1)
                position = run.end()
        return [*starts, *range(position, len(text) + 1)]

    def _factorise(self, model: BigramModel, words: Sequence[str]) -> list[_WordFactor]:
        bigrams = pairwise([" ", *words])
        return [self._compute_factor(model, word, previous) for previous, word in bigrams if not word.isspace()]

    def _compute_factor(self, model: BigramModel, word: str, previous: str) -> _WordFactor:
        token = self._mask_runs(word)
        if previous.isspace():
            return _WordFactor(word, None, model.log_probability(token, None))
        context = self._mask_runs(previous)
        if self._mask_runs(previous + word) != context + token:  # the boundary splits a number or a Latin word
            return _WordFactor(word, previous, -math.inf)
        return _WordFactor(word, previous, model.log_probability(token, context))

    def _score_tags(self, model: ConditionalRandomField, words: Sequence[str]) -> tuple[Table, float, float]:
        """Return the weights of each character's tag, their sum and ln Z. White space starts a new chain."""
        rows, score, log_z = [], 0.0, 0.0
        for chunk in (list(group) for is_space, group in groupby(words, str.isspace) if not is_space):
            text, tokens = "".join(chunk), [self._mask_runs(word) for word in chunk]
            terms, chunk_log_z = model.score_words(tokens)
            log_z += chunk_log_z
            if "".join(tokens) != self._mask_runs(text):  # a boundary splits a number or a Latin word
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
            token = self._mask_runs(word)
            name, bigram_count = f"P({word})", None
            if previous:
                name = f"P({word} | {previous})"
                bigram_count = self._model.bigram_counts[self._mask_runs(previous), token]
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
