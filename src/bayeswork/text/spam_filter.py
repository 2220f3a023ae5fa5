"""A Bayesian spam filter for mail and short texts."""

from collections.abc import Iterable, Iterator, Mapping
from email.message import Message
from io import BytesIO
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

from bayeswork.explain import Formula, Step, Table, Working
from bayeswork.model.errors import BayesworkError, FormatError, ModelError
from bayeswork.model.labels import Labels
from bayeswork.text.clues import Clues
from bayeswork.text.database import Database
from bayeswork.text.mail import Mail, parse
from bayeswork.text.mailboxes import read_mail, read_stream
from bayeswork.text.methods import Counts, Graham, Method, Robinson

METHODS: dict[str, Method] = {"robinson": Robinson(), "graham": Graham()}

_METHOD_NAMES = Labels(METHODS, "a spam method")
_LABELS = Labels(["ham", "spam"], "a label")
_BATCH = 20
_WORDS_SHOWN = 15


class Trained(NamedTuple):
    """How many messages were new, came from the other label, or had this label already."""

    added: int
    moved: int
    unchanged: int


class SpamFilter:
    """Learns from ham and spam, and scores new messages from 0 (ham) to 1 (spam).

    Counts are kept in the SQLite file at `path`, or in memory. `method` is "robinson" or "graham"; by default
    it is the one that the file was trained for, and "robinson" for a new filter.

    A message is bytes, a string or an `email` message. A `pathlib.Path` stands for the messages in an mbox,
    a Maildir, an .eml file or a folder of those. A string is always the message itself, never a file's name.
    """

    def __init__(self, path: str | PathLike[str] | None = None, method: str | None = None):
        self.path = None if path is None else Path(path).expanduser()
        self._database = Database(self.path)
        stored = self._stored()[0]
        self.method: str = _METHOD_NAMES.match(method if method is not None else stored or "robinson")
        self._check_method(stored)
        self._rules = METHODS[self.method]
        self.threshold: float = self._rules.threshold
        self._clues: Clues | None = None

    def __repr__(self) -> str:
        return f"SpamFilter({self.path and str(self.path)!r}, method={self.method!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file. Training is saved as it happens, with or without this."""
        self._database.close()

    @staticmethod
    def read_mail(path: str | PathLike[str]) -> Iterator[tuple[str, bytes]]:
        """The place and bytes of each message at a path, in the order in which `scores` takes them."""
        return read_mail(Path(path))

    @property
    def trained(self) -> dict[str, int]:
        """The number of messages under each label."""
        _, spam, ham = self._stored()
        return {"ham": ham, "spam": spam}

    def train(self, messages: Any, label: str | Iterable[str]) -> Trained:
        """Learn one message or many as "ham" or "spam", all or nothing. `label` may give one for each of a list.

        A message counts once, under the label that it was last given.
        """
        if isinstance(label, str) or not isinstance(label, Iterable):
            return self._relabel([(messages, _LABELS.match(label))])
        messages, labels = list(_items(messages)), [_LABELS.match(each) for each in label]
        if len(messages) != len(labels):
            raise BayesworkError(f"There are {len(messages)} messages but {len(labels)} labels")
        return self._relabel(zip(messages, labels, strict=True))

    def forget(self, messages: Any) -> int:
        """Undo the training of these messages, and say how many had been trained."""
        return self._relabel([(messages, None)]).moved if self._stored()[0] else 0

    def score(self, message: Any) -> float:
        """From 0 to 1; above `threshold` is spam."""
        return next(self._scores([_only(message)]))

    def scores(self, messages: Any) -> list[float]:
        """The score of each of many messages, in order."""
        return list(self._scores(_mails(messages)))

    def is_spam(self, message: Any) -> bool:
        return self.score(message) > self.threshold

    def explain(self, message: Any) -> Working:
        """The deciding words, their counts and their combination. The result is the score."""
        tokens = self._rules.distinct(_only(message))
        known = self._look_up([tokens])
        clues, messages = self._rules.deciding(filter(None, known.of(tokens))), known.messages
        ranked = sorted((clue.rank, word, clue) for word, clue in zip(tokens, known.of(tokens), strict=True) if clue)
        rows = [[word, *clue.counts, clue.probability, clue.weight] for _, word, clue in ranked[:_WORDS_SHOWN]]
        if rest := ranked[_WORDS_SHOWN : len(clues)]:
            rows.append([f"{len(rest)} more", None, None, None, sum(clue.weight for *_, clue in rest)])
        score = self._rules.combine(clues, messages)
        verdict = (
            (" > ", self.threshold, ", so spam") if score > self.threshold else (" ≤ ", self.threshold, ", so ham")
        )
        steps = [
            Step(
                f"Find the deciding words: {len(clues)} of {len(tokens)}",
                f"The filter has learnt {messages.spam} spam and {messages.ham} ham messages. {self._rules.rule}",
                tables=[Table(["Word", "Spam", "Ham", "P(spam | word)", "Log odds"], rows)] if rows else [],
            ),
            self._rules.show(clues, messages),
            Step("Decide", formulas=[Formula(score, *verdict)]),
        ]
        return Working("Is this message spam?", steps, score)

    def _relabel(self, groups: Iterable[tuple[Any, str | None]]) -> Trained:
        # All is read before the lock is taken, so slow input holds up no other process. One string a message is small.
        read = [
            (mail.digest(), label, " ".join(self._rules.tokens(mail)))
            for messages, label in groups
            for mail in _mails(messages, open_mboxes=True)
        ]
        if not read:
            return Trained(0, 0, 0)
        with self._database.transaction(write=True):
            if (stored := self._database.summary()[0]) is None:
                self._database.create(self.method)
            self._check_method(stored)
            tally = self._database.relabel((digest, label, tokens.split()) for digest, label, tokens in read)
        return Trained(*(tally[outcome] for outcome in Trained._fields))

    def _scores(self, mails: Iterable[Mail]) -> Iterator[float]:
        tokenised = map(self._rules.distinct, mails)
        while batch := list(islice(tokenised, _BATCH)):
            clues = self._look_up(batch)
            for tokens in batch:
                yield self._rules.combine(self._rules.deciding(filter(None, clues.of(tokens))), clues.messages)

    def _look_up(self, batch: list[set[str]]) -> Clues:
        if self._database.is_missing():
            raise ModelError(f"There is no spam database at {self.path}; check the path, or train first")
        with self._database.transaction():
            stored, spam, ham = self._database.summary()
            self._check_method(stored)
            if not (spam and ham):
                raise ModelError(f"The filter has learnt {ham} ham and {spam} spam messages; train it on both first")
            if self._clues is None or self._clues.revision != self._database.revision():
                self._clues = Clues(self._database, self._rules, Counts(spam, ham))
            self._clues.fetch(batch)
            return self._clues

    def _stored(self) -> tuple[str | None, int, int]:
        if self._database.is_missing():
            return None, 0, 0
        with self._database.transaction():
            return self._database.summary()

    def _check_method(self, stored: str | None) -> None:
        if stored not in (None, self.method):
            raise FormatError(f"was trained for {stored}; {self.method} counts other words, in its own file", self.path)


def _items(messages: Any) -> Iterable[Any]:
    if isinstance(messages, str | bytes | bytearray | Message | PathLike) or not isinstance(messages, Iterable):
        return [messages]
    # These would iterate over keys, column names or lines.
    if isinstance(messages, Mapping) or hasattr(messages, "columns") or hasattr(messages, "readline"):
        raise BayesworkError(f"Give a message, a list or column of them, or a Path, not a {type(messages).__name__}")
    return messages


def _mails(messages: Any, open_mboxes: bool = False) -> Iterator[Mail]:
    for item in _items(messages):
        if isinstance(item, PathLike):
            yield from (parse(message) for _, message in read_mail(Path(item)))
        elif open_mboxes and isinstance(item, bytes) and item.startswith(b"From "):
            yield from (parse(message) for _, message in read_stream(BytesIO(item), "mbox"))
        else:
            yield parse(item)


def _only(message: Any) -> Mail:
    mails = list(islice(_mails(message), 2))
    if len(mails) != 1:
        raise BayesworkError(f"One message is needed, not {'several; use scores for many' if mails else 'none'}")
    return mails[0]
