"""What each word says, remembered for as long as the database stays the same.

A Bayesian spam filter for mail and short texts.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice, repeat
from os import PathLike
from pathlib import Path
from typing import Self

from bayeswork.core.errors import BayesworkError, FormatError, ModelError
from bayeswork.core.labels import Labels
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working
from bayeswork.spam.database import Database, Lessons, Summary, Trained
from bayeswork.spam.mail import Mail, parse
from bayeswork.spam.mailboxes import Source, Sources, checked_sources, messages_in, read_mail, refuse_file_name
from bayeswork.spam.robinson import Clue, Counts, Graham, Method, Robinson

_LOOKED_UP_BEFORE_READING_ALL = 0.05


class Clues:
    """Words are looked up as they come, which suits one message. For many it is quicker to read them all."""

    def __init__(self, database: Database, method: Method, messages: Counts):
        self.messages, self.revision = messages, database.revision()
        self._database = database
        self._clue = cache(lambda spam, ham: method.clue(Counts(spam, ham), messages))
        self._known: dict[str, Clue | None] = {}
        self._complete = False

    def fetch(self, batch: Iterable[set[str]]) -> None:
        """Make ready for these words. This runs inside a transaction."""
        if self._complete:
            return
        new = set().union(*batch).difference(self._known)
        size = self._database.rough_size(sum(self.messages))
        complete = len(self._known) + len(new) > _LOOKED_UP_BEFORE_READING_ALL * size
        for spam, ham, words in self._database.counts(None if complete else new):
            clue = repeat(self._clue(spam, ham))
            self._known.update(zip(words.split(), clue, strict=False))
        self._known.update(dict.fromkeys(new.difference(self._known), self._clue(0, 0)))
        self._complete = complete

    def of(self, words: Iterable[str]) -> Iterable[Clue | None]:
        """Each word's clue, or None where it says too little."""
        return map(self._known.get, words, repeat(self._clue(0, 0)))


METHODS: dict[str, Method] = {"robinson": Robinson(), "graham": Graham()}

_METHOD_NAMES = Labels(METHODS, "a spam method")
_LABELS = Labels(["ham", "spam"], "a label")
_BATCH = 100
_WORDS_SHOWN = 15


class SpamFilter:
    """Learns from ham and spam, and scores new messages from 0 (ham) to 1 (spam).

    A message is bytes, a string or an `email` message. A `pathlib.Path` stands for the messages in an mbox,
    a Maildir, an .eml file or a folder of such files. A string is always the message itself, never a file's name.

    Parameters
    ----------
    path : str or Path, optional
        The SQLite file that keeps the counts, which the first training creates. By default they stay in memory.
    method : {"robinson", "graham"}, optional
        By default the one that the file was trained for, and "robinson" for a new filter.

    Attributes
    ----------
    threshold : float
        A score above this is spam: 0.5 for "robinson" and 0.9 for "graham", unless you set it.

    Raises
    ------
    FormatError
        If the file is no spam database, or was trained for the other method.

    Examples
    --------
    >>> import bayeswork as bw
    >>> with bw.SpamFilter("spam.db") as spam_filter:
    ...     _ = spam_filter.train(["Cheap pills", "Lunch at noon?"], ["spam", "ham"])
    ...     spam_filter.is_spam("pills for you")
    True
    """

    def __init__(self, path: str | PathLike[str] | None = None, method: str | None = None):
        self.path = None if path is None else Path(path).expanduser()
        self._database = Database(self.path)
        stored = self._stored()
        default = stored.method or "robinson"
        self.method: str = _METHOD_NAMES.match(default if method is None else method)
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
        """Let go of the file. Training is saved as it happens, with or without this.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.SpamFilter("spam.db").close()
        """
        self._database.close()

    @staticmethod
    def read_mail(path: str | PathLike[str]) -> Iterator[tuple[str, bytes]]:
        r"""Read the messages at a path, in the order in which `scores` takes them.

        Parameters
        ----------
        path : str or Path
            An mbox, a Maildir, one message's file or a folder of such files. Files may be .gz, .bz2 or .xz.

        Returns
        -------
        iterator of (str, bytes)
            The place and the bytes of each message that is not marked as deleted.

        Raises
        ------
        FormatError
            If a file is neither mail nor plain text.

        Examples
        --------
        >>> import bayeswork as bw
        >>> from pathlib import Path
        >>> _ = Path("offer.eml").write_bytes(b"Subject: Pills\n\nOrder now")
        >>> list(bw.SpamFilter.read_mail("offer.eml"))
        [('offer.eml', b'Subject: Pills\n\nOrder now')]
        """
        return read_mail(Path(path))

    @property
    def trained(self) -> dict[str, int]:
        """The number of messages under each label.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.SpamFilter().trained
        {'ham': 0, 'spam': 0}
        """
        stored = self._stored()
        return {"ham": stored.ham, "spam": stored.spam}

    def train(self, messages: Sources, label: str | Iterable[str]) -> Trained:
        """Learn messages, all or nothing. A message counts once, under the label that it was last given.

        Parameters
        ----------
        messages : message, Path, or a list or column of them
            What to learn from.
        label : {"ham", "spam"}, or a list or column of them
            One label for all, or one for each item of `messages`.

        Returns
        -------
        Trained
            How many messages were `added`, `moved` from the other label, and `unchanged`.

        Raises
        ------
        BayesworkError
            If an item is not mail, is a file's name given as a string, or has no label.

        Examples
        --------
        >>> import bayeswork as bw
        >>> spam_filter = bw.SpamFilter()
        >>> spam_filter.train(["Cheap pills", "Lunch at noon?"], "spam")
        Trained(added=2, moved=0, unchanged=0)
        >>> spam_filter.train("Lunch at noon?", "ham")
        Trained(added=0, moved=1, unchanged=0)
        """
        if isinstance(label, str) or not isinstance(label, Iterable):
            return self._relabel([(checked_sources(messages), _LABELS.match(label))])
        sources = list(checked_sources(messages))
        labels = list(map(_LABELS.match, label))
        if len(sources) != len(labels):
            raise BayesworkError(f"There are {len(sources)} messages but {len(labels)} labels")
        return self._relabel(zip(sources, labels, strict=True))

    def forget(self, messages: Sources) -> int:
        """Take out exactly what training counted for these messages.

        Parameters
        ----------
        messages : message, Path, or a list or column of them
            Those that were never trained are passed over. Those marked as deleted since are taken out too.

        Returns
        -------
        int
            How many had been trained.

        Examples
        --------
        >>> import bayeswork as bw
        >>> spam_filter = bw.SpamFilter()
        >>> _ = spam_filter.train("Cheap pills", "spam")
        >>> spam_filter.forget(["Cheap pills", "Never seen"])
        1
        """
        if self._stored().method is None:
            return 0
        forgotten = self._relabel([(messages, None)]).moved
        # Only now, because a name may have been learnt as a text while no file had it.
        if not forgotten:
            list(checked_sources(messages))
        return forgotten

    def score(self, message: Source) -> float:
        """Score one message.

        Parameters
        ----------
        message : bytes, str, email message or Path
            Mail, or a plain text.

        Returns
        -------
        float
            From 0 to 1; above `threshold` is spam.

        Raises
        ------
        ModelError
            Until both ham and spam have been trained.

        Examples
        --------
        >>> import bayeswork as bw
        >>> spam_filter = bw.SpamFilter()
        >>> _ = spam_filter.train(["cheap pills", "lunch at noon"], ["spam", "ham"])
        >>> round(spam_filter.score("pills"), 3)
        0.584
        """
        return self._scores([self._rules.distinct(_only(message))])[0]

    def scores(self, messages: Sources) -> list[float]:
        """Score many messages, which is quicker than one at a time.

        Parameters
        ----------
        messages : message, Path, or a list or column of them
            A mailbox stands for all its messages.

        Returns
        -------
        list of float
            The score of each, in order.

        Raises
        ------
        ModelError
            Until both ham and spam have been trained.

        Examples
        --------
        >>> import bayeswork as bw
        >>> spam_filter = bw.SpamFilter()
        >>> _ = spam_filter.train(["cheap pills", "lunch at noon"], ["spam", "ham"])
        >>> [round(score, 3) for score in spam_filter.scores(["pills", "lunch"])]
        [0.584, 0.416]
        """
        tokenised = map(self._rules.distinct, map(parse, messages_in(checked_sources(messages))))
        scores = []
        while batch := list(islice(tokenised, _BATCH)):
            scores += self._scores(batch)
        return scores

    def is_spam(self, message: Source) -> bool:
        """Decide whether a message is spam.

        Parameters
        ----------
        message : bytes, str, email message or Path
            Mail, or a plain text.

        Returns
        -------
        bool
            Whether its score is above `threshold`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> spam_filter = bw.SpamFilter()
        >>> _ = spam_filter.train(["cheap pills", "lunch at noon"], ["spam", "ham"])
        >>> spam_filter.is_spam("lunch today")
        False
        """
        return self.score(message) > self.threshold

    def explain(self, message: Source) -> Working:
        """Show the deciding words, their counts and their combination.

        Parameters
        ----------
        message : bytes, str, email message or Path
            Mail, or a plain text.

        Returns
        -------
        Working
            Its result is the score.

        Examples
        --------
        >>> import bayeswork as bw
        >>> spam_filter = bw.SpamFilter()
        >>> _ = spam_filter.train(["cheap pills", "lunch at noon"], ["spam", "ham"])
        >>> print(spam_filter.explain("pills"))
        Is this message spam?
        ...so spam
        """
        tokens = self._rules.distinct(_only(message))
        known = self._look_up([tokens])
        messages = known.messages
        by_word = {word: clue for word, clue in zip(tokens, known.of(tokens), strict=True) if clue}
        clues = self._rules.deciding(by_word.values())
        score = self._rules.combine(clues, messages)
        if score > self.threshold:
            verdict = Formula(score, " > ", self.threshold, ", so spam")
        else:
            verdict = Formula(score, " ≤ ", self.threshold, ", so ham")
        words = Step(
            f"Find the deciding words: {len(clues)} of {len(tokens)}",
            f"The filter has learnt {messages.spam} spam and {messages.ham} ham messages. {self._rules.rule(messages)}",
            tables=[_word_table(by_word, len(clues))] if clues else [],
        )
        steps = [words, self._rules.show(clues, messages), Step("Decide", formulas=[verdict])]
        return Working("Is this message spam?", steps, score)

    def _relabel(self, labelled: Iterable[tuple[Sources, str | None]]) -> Trained:
        lessons = Lessons(self._database, self._rules)
        for sources, label in labelled:
            for message in messages_in(sources, with_deleted=label is None):
                lessons.add(message, label)
        if not lessons.pending:
            return Trained(0, 0, lessons.unchanged)
        with self._database.transaction(write=True):
            self._check_method(self._database.summary())
            self._database.prepare(self.method)
            done = self._database.relabel(lessons.pending)
        return done._replace(unchanged=done.unchanged + lessons.unchanged)

    def _scores(self, batch: list[set[str]]) -> list[float]:
        clues, rules = self._look_up(batch), self._rules
        return [rules.combine(rules.deciding(filter(None, clues.of(tokens))), clues.messages) for tokens in batch]

    def _look_up(self, batch: list[set[str]]) -> Clues:
        if self._database.is_missing():
            raise ModelError(f"There is no spam database at {self.path}; check the path, or train first")
        with self._database.transaction():
            if self._clues is None or self._clues.revision != self._database.revision():
                stored = self._database.summary()
                self._check_method(stored)
                if not (stored.spam and stored.ham):
                    learnt = f"{stored.ham} ham and {stored.spam} spam messages"
                    raise ModelError(f"The filter has learnt {learnt}; train it on both first")
                self._clues = Clues(self._database, self._rules, Counts(stored.spam, stored.ham))
            self._clues.fetch(batch)
            return self._clues

    def _stored(self) -> Summary:
        if self._database.is_missing():
            return Summary()
        with self._database.transaction():
            return self._database.summary()

    def _check_method(self, stored: Summary) -> None:
        if stored.method not in (None, self.method):
            problem = f"was trained for {stored.method}; {self.method} counts other words, in its own file"
            raise FormatError(problem, self.path)


def _only(message: Source) -> Mail:
    if isinstance(message, str):
        refuse_file_name(message, or_folder=False)
    found = list(islice(messages_in(message), 2))
    if not found:
        raise BayesworkError("One message is needed, not none")
    if len(found) > 1:
        raise BayesworkError("One message is needed, not several; use scores for many")
    return parse(found[0])


def _word_table(clues: dict[str, Clue], deciding: int) -> Table:
    """The most telling words, and one row for the other deciding ones."""
    ranked = sorted(clues, key=lambda word: (clues[word].rank, word))[:deciding]
    rows: list[list[str | float | None]] = []
    for word in ranked[:_WORDS_SHOWN]:
        clue = clues[word]
        rows.append([word, clue.counts.spam, clue.counts.ham, clue.probability, clue.weight])
    if rest := ranked[_WORDS_SHOWN:]:
        rows.append([f"{len(rest)} more", None, None, None, sum(clues[word].weight for word in rest)])
    return Table(["Word", "Spam", "Ham", "P(spam | word)", "Log odds"], rows)
