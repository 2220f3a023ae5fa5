"""A linear-chain conditional random field that tags each character with its place in a word.

Its features are the characters around, the known words that match there, and the bigram model's segmentation. CRFsuite
learns the weights. Viterbi and the forward algorithm are done here, because its tagger allows sequences of tags that
spell no segmentation, and gives no logarithm of a probability that underflows.
"""

import math
import operator
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from itertools import chain, count, pairwise, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bayeswork.core.errors import BayesworkError
from bayeswork.text.bigrams import BigramModel
from bayeswork.text.words import BEGIN, END, MIDDLE, SINGLE, tag_characters

L2_PENALTY = 0.3  # higher overfits less, but learns less from rare features
MAX_ITERATIONS = 100  # of L-BFGS; more come closer to the optimum, but take as much longer
FOLDS = 10  # more gives a rate of unknown words closer to that of new text, but each fold costs a bigram fit
MAX_MATCH_LENGTH = 6  # higher matches longer known words, but tries more at every position

_TAGS = (SINGLE, BEGIN, MIDDLE, END)
_PREDECESSORS = {SINGLE: (SINGLE, END), BEGIN: (SINGLE, END), MIDDLE: (BEGIN, MIDDLE), END: (BEGIN, MIDDLE)}


class ConditionalRandomField:
    """P(tags | characters) = exp(score) / Z, where Z sums over the sequences of tags that spell a segmentation."""

    def __init__(self, sentences: list[list[str]]):
        try:
            import pycrfsuite
        except ImportError:
            raise BayesworkError("The method crf needs python-crfsuite: pip install 'bayeswork[crf]'") from None

        self._bigrams = BigramModel(sentences)
        # CRFsuite gets numbers for names, since its text formats cannot hold every character.
        numbers = count()
        rows: dict[int, dict[Hashable, int]] = defaultdict(lambda: defaultdict(numbers.__next__))
        settings = {"c2": L2_PENALTY, "max_iterations": MAX_ITERATIONS, "feature.possible_transitions": True}
        trainer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
        for words, bigrams in _pair_with_held_out_models(sentences):
            features = _extract_features("".join(words), bigrams)
            columns = [[str(rows[template][value]) for value in values] for template, values in enumerate(features)]
            trainer.append(list(zip(*columns, strict=True)), [str(tag) for tag in _tag_words(words)])
        self._rows = list(map(dict, rows.values()))  # for each template, the row of weights for each of its values
        with TemporaryDirectory() as folder:
            path = Path(folder, "model")
            trainer.train(str(path))
            trained = path.read_bytes()  # the tagger does not copy this, so it needs a name while it is open
        with pycrfsuite.Tagger().open_inmemory(trained) as tagger:
            model = tagger.info()
        self._weights = np.zeros((next(numbers) + 1, len(_TAGS)))  # the last row is for unseen features
        for (row, tag), weight in model.state_features.items():
            self._weights[int(row), int(tag)] = weight
        self._transitions = [[model.transitions.get((str(a), str(b)), 0.0) for b in _TAGS] for a in _TAGS]

    def decode(self, text: str) -> list[int]:
        """Return the end offset of each word in the most probable segmentation, by the Viterbi algorithm."""
        trellis = self._run_forward(self._score_features(text), max)
        last = trellis.pop()
        tag, ends = SINGLE if last[SINGLE] >= last[END] else END, [len(text)]
        while trellis:
            scores, (first, second) = trellis.pop(), _PREDECESSORS[tag]
            by_first = scores[first] + self._transitions[first][tag]
            by_second = scores[second] + self._transitions[second][tag]
            tag = first if by_first >= by_second else second
            if tag in (SINGLE, END):
                ends.append(len(trellis) + 1)
        return ends[::-1]

    def score_words(self, words: list[str]) -> tuple[list[tuple[int, float, float]], float]:
        """Return each character's tag, the weight of its features and that of the transition into it; and ln Z."""
        scores, tags = self._score_features("".join(words)), _tag_words(words)
        terms = [
            (tag, scores[position][tag], self._transitions[tags[position - 1]][tag] if position else 0.0)
            for position, tag in enumerate(tags)
        ]
        last = self._run_forward(scores, np.logaddexp)[-1]
        return terms, float(np.logaddexp(last[SINGLE], last[END]))

    def _score_features(self, text: str) -> list[list[float]]:
        """Return the total weight of each character's features, for each tag."""
        templates = zip(self._rows, _extract_features(text, self._bigrams), strict=True)
        rows = np.fromiter(chain.from_iterable(map(known.get, values, repeat(-1)) for known, values in templates), int)
        return self._weights.take(rows.reshape(-1, len(text)), axis=0).sum(axis=0).tolist()

    def _run_forward(self, scores: list[list[float]], add: Callable[[float, float], float]) -> list[tuple[float, ...]]:
        """Return the score of reaching each tag at each position: of the best path or of all, according to `add`."""
        (ss, sb, _, _), (_, _, bm, be), (_, _, mm, me), (es, eb, _, _) = self._transitions  # the eight that can occur
        s, b, m, e = scores[0][SINGLE], scores[0][BEGIN], -math.inf, -math.inf
        trellis: list[tuple[float, ...]] = [(s, b, m, e)]
        for single, begin, middle, end in scores[1:]:
            s, b, m, e = (
                add(s + ss, e + es) + single,
                add(s + sb, e + eb) + begin,
                add(b + bm, m + mm) + middle,
                add(b + be, m + me) + end,
            )
            trellis.append((s, b, m, e))
        return trellis


def _tag_words(words: list[str]) -> list[int]:
    return [tag for word in words for _, tag in tag_characters(word)]


def _pair_with_held_out_models(sentences: list[list[str]]) -> Iterator[tuple[list[str], BigramModel]]:
    """Pair each sentence with a bigram model of the other folds, so that the CRF is trained on unknown words too."""
    size = math.ceil(len(sentences) / FOLDS)
    for start in range(0, len(sentences), size):
        bigrams = BigramModel(sentences[:start] + sentences[start + size :])
        yield from ((words, bigrams) for words in sentences[start : start + size] if words)


def _match_lexicon(text: str, lexicon: Container[str]) -> tuple[list[int], list[int], list[int]]:
    """Return the length of the longest known word that begins at each character, that spans it and that ends at it."""
    begins, spans, ends = ([0] * len(text) for _ in range(3))
    for length in range(2, MAX_MATCH_LENGTH + 1):
        for start in range(len(text) - length + 1):
            if text[start : start + length] in lexicon:
                last = start + length - 1
                begins[start] = ends[last] = length
                spans[start + 1 : last] = [length] * (length - 2)
    return begins, spans, ends


def _predict_tags(text: str, bigrams: BigramModel) -> list[int]:
    """Return the bigram model's tag for each character, with other codes in a word that it has not seen."""
    words = (text[start:end] for start, end in pairwise([0, *bigrams.decode(text)]))
    return [
        tag if word in bigrams.word_counts else tag + len(_TAGS) for word in words for _, tag in tag_characters(word)
    ]


def _extract_features(text: str, bigrams: BigramModel) -> list[Iterable[Hashable]]:
    """Return each feature template's value at every character. A whole column at a time is much the faster way."""
    a, b, c, d, e = _shift(f"  {text}  ", 5)  # the characters at offsets -2 to 2
    classes = _shift(
        ["N" if character.isnumeric() else unicodedata.category(character) for character in f" {text} "], 3
    )
    begins, spans, ends = _match_lexicon(text, bigrams.word_counts)
    predicted = _shift([None, *_predict_tags(text, bigrams), None], 3)
    repeats = [map(operator.eq, a, c), map(operator.eq, b, c)]
    singles = [a, b, c, d, e, classes[1], begins, spans, ends, predicted[1]]
    pairs = [(a, b), (b, c), (c, d), (d, e), (b, d), (begins, c), (ends, c), (predicted[1], c), repeats]
    triples = [classes, (begins, spans, ends), predicted]
    return [*singles, *(zip(*columns, strict=True) for columns in [*pairs, *triples])]


def _shift(padded: Sequence[Hashable], width: int) -> list[Sequence[Hashable]]:
    """Return a column for each place in a sliding window."""
    return [padded[offset : len(padded) - width + offset + 1] for offset in range(width)]
