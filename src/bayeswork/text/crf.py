"""A linear-chain conditional random field that tags each character with its place in a word.

CRFsuite learns the weights. Viterbi and the forward algorithm are done here, because its tagger allows sequences of
tags that spell no segmentation, and gives no logarithm of a probability that underflows.
"""

import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bayeswork.core.errors import BayesworkError
from bayeswork.text.words import BEGIN, END, MIDDLE, SINGLE, tag_characters

L2_PENALTY = 0.3  # higher overfits less, but learns less from rare features
MAX_ITERATIONS = 100  # of L-BFGS; more come closer to the optimum, but take as much longer
FOLDS = 10  # with more, the words that are unknown in training are closer to those of new text, at a lexicon each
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

        self._lexicon = _build_lexicon(sentences)
        # CRFsuite gets numbers for names, since its text formats cannot hold every character.
        self._rows: dict[str, int] = {}
        settings = {"c2": L2_PENALTY, "max_iterations": MAX_ITERATIONS, "feature.possible_transitions": True}
        trainer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
        for words, lexicon in _pair_with_held_out_lexicons(sentences):
            items = [
                [str(self._rows.setdefault(feature, len(self._rows))) for feature in features]
                for features in _extract_features("".join(words), lexicon)
            ]
            trainer.append(items, [str(tag) for tag in _tag_words(words)])
        with TemporaryDirectory() as folder:
            path = Path(folder, "model")
            trainer.train(str(path))
            trained = path.read_bytes()  # the tagger does not copy this, so it needs a name while it is open
        with pycrfsuite.Tagger().open_inmemory(trained) as tagger:
            model = tagger.info()
        self._weights = np.zeros((len(self._rows) + 1, len(_TAGS)))  # the last row is for unseen features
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
            by_first, by_second = (scores[before] + self._transitions[before][tag] for before in (first, second))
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
        find = self._rows.get
        rows = [[find(feature, -1) for feature in features] for features in _extract_features(text, self._lexicon)]
        return self._weights[rows].sum(axis=1).tolist()

    def _run_forward(self, scores: list[list[float]], add: Callable[[float, float], float]) -> list[list[float]]:
        """Return the score of reaching each tag at each position: of the best path or of all, according to `add`."""
        trellis = [[scores[0][tag] if tag in (SINGLE, BEGIN) else -math.inf for tag in _TAGS]]
        arcs = [(a, self._transitions[a][tag], b, self._transitions[b][tag]) for tag, (a, b) in _PREDECESSORS.items()]
        for row in scores[1:]:
            last = trellis[-1]
            reached = [add(last[a] + from_a, last[b] + from_b) for a, from_a, b, from_b in arcs]
            trellis.append([path + score for path, score in zip(reached, row, strict=True)])
        return trellis


def _tag_words(words: list[str]) -> list[int]:
    return [tag for word in words for _, tag in tag_characters(word)]


def _build_lexicon(sentences: Iterable[list[str]]) -> set[str]:
    return {word for words in sentences for word in words}


def _pair_with_held_out_lexicons(sentences: list[list[str]]) -> Iterator[tuple[list[str], set[str]]]:
    """Pair each sentence with the words of the other folds. With its own, the field would never meet a new word."""
    size = math.ceil(len(sentences) / FOLDS)
    for start in range(0, len(sentences), size):
        lexicon = _build_lexicon(sentences[:start] + sentences[start + size :])
        yield from ((words, lexicon) for words in sentences[start : start + size] if words)


def _match_lexicon(text: str, lexicon: set[str]) -> list[list[int]]:
    """Return, for each character, the length of the longest known word that begins at it, spans it and ends at it."""
    matches = [[0, 0, 0] for _ in text]
    for length in range(2, MAX_MATCH_LENGTH + 1):
        for start in range(len(text) - length + 1):
            if text[start : start + length] in lexicon:
                last = start + length - 1
                matches[start][0] = matches[last][2] = length
                for inside in range(start + 1, last):
                    matches[inside][1] = length
    return matches


def _extract_features(text: str, lexicon: set[str]) -> Iterator[list[str]]:
    """Yield each character's features: the five characters around it, their pairs and classes, and known words."""
    padded = f"  {text}  "
    classes = ["N" if character.isnumeric() else unicodedata.category(character) for character in padded]
    for position, (begins, spans, ends) in enumerate(_match_lexicon(text, lexicon)):
        a, b, c, d, e = tuple(padded[position : position + 5])
        yield [
            f"-2:{a}",
            f"-1:{b}",
            f"0:{c}",
            f"1:{d}",
            f"2:{e}",
            f"-2,-1:{a}{b}",
            f"-1,0:{b}{c}",
            f"0,1:{c}{d}",
            f"1,2:{d}{e}",
            f"-1,1:{b}{d}",
            f"class:{classes[position + 2]}",
            f"classes:{''.join(classes[position + 1 : position + 4])}",
            f"repeats:{a == c}{b == c}",
            f"begins:{begins}",
            f"spans:{spans}",
            f"ends:{ends}",
            f"matches:{begins}{spans}{ends}",
            f"begins,0:{begins}{c}",
            f"ends,0:{ends}{c}",
        ]
