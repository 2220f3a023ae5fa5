"""A Bayesian spam filter for mail and short texts.

`SpamFilter` joins a scoring method (graham.py or robinson.py) to a store of token counts (database.py). Training
reaches the store through a batch, and scoring through a cache of token probabilities.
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
from bayeswork.spam.database import Database, Format1Record, MessageRecord, Summary, Trained
from bayeswork.spam.format1 import Format1Mail, generate_format1_variants
from bayeswork.spam.graham import Graham
from bayeswork.spam.mail import AnyMessage, Mail, generate_decodings, parse_mail
from bayeswork.spam.mailboxes import Source, Sources, check_sources, iter_messages, read_mail, refuse_file_name
from bayeswork.spam.method import Counts, Method, TokenProbability
from bayeswork.spam.robinson import Robinson

_METHODS: dict[str, Method] = {"robinson": Robinson(), "graham": Graham()}
_METHOD_NAMES = Labels(_METHODS, "a spam method")
_LABELS = Labels(["ham", "spam"], "a label")

_BATCH_SIZE = 100  # messages scored together: more take fewer transactions and more memory
# The cache loads the whole vocabulary once it needs this fraction. Lower suits a mailbox, and higher a few messages.
_FULL_SCAN_FRACTION = 0.05
_MAX_TOKENS_SHOWN = 15  # more gives a fuller but longer table in `explain`


class SpamFilter:
    """A spam filter that learns from labelled messages and scores new ones from 0 (ham) to 1 (spam).

    A message is bytes, a string or an `email` message. A `pathlib.Path` stands for the messages in an mbox,
    a Maildir, an .eml file or a folder of such files. A string is always the message itself, never a file's name.

    Parameters
    ----------
    path : str or Path, optional
        The SQLite file of token counts, created by the first training. By default the counts stay in memory.
    method : {"robinson", "graham"}, optional
        By default the one that the file was trained for, and "robinson" for a new filter.

    Attributes
    ----------
    threshold : float
        A score above this is spam: 0.5 for "robinson" and 0.9 for "graham", unless you set it.

    Raises
    ------
    FormatError
        If the file is not a spam database, or was trained for the other method.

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
        summary = self._read_summary()
        default = summary.method or "robinson"
        self.method: str = _METHOD_NAMES.match(default if method is None else method)
        self._check_method(summary)
        self._scorer = _METHODS[self.method]
        self.threshold: float = self._scorer.threshold
        self._cache: _TokenCache | None = None

    def __repr__(self) -> str:
        return f"SpamFilter({self.path and str(self.path)!r}, method={self.method!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the database file. Training is saved as it happens, whether or not this is called."""
        self._database.close()

    @staticmethod
    def read_mail(path: str | PathLike[str]) -> Iterator[tuple[str, bytes]]:
        """Read the messages at a path, in the order in which `scores` takes them.

        Parameters
        ----------
        path : str or Path
            An mbox, a Maildir, one message's file or a folder of such files. Files may be .gz, .bz2 or .xz.

        Returns
        -------
        iterator of (str, bytes)
            The location and the bytes of each message that is not marked as deleted.

        Raises
        ------
        FormatError
            If a file is neither mail nor plain text.
        """
        return read_mail(Path(path))

    @property
    def trained(self) -> dict[str, int]:
        """The number of messages under each label."""
        summary = self._read_summary()
        return {"ham": summary.ham, "spam": summary.spam}

    def train(self, messages: Sources, label: str | Iterable[str]) -> Trained:
        """Train on messages in one transaction. A message counts once, under the label that it was last given.

        Parameters
        ----------
        messages : message, Path, or a list or column of them
            The training messages.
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
            return self._relabel([(check_sources(messages), _LABELS.match(label))])
        sources = list(check_sources(messages))
        labels = list(map(_LABELS.match, label))
        if len(sources) != len(labels):
            raise BayesworkError(f"There are {len(sources)} messages but {len(labels)} labels")
        return self._relabel(zip(sources, labels, strict=True))

    def forget(self, messages: Sources) -> int:
        """Subtract exactly the counts that training added for these messages.

        Parameters
        ----------
        messages : message, Path, or a list or column of them
            Messages that were never trained are ignored. Those since marked as deleted are included.

        Returns
        -------
        int
            The number of messages forgotten.
        """
        if self._read_summary().method is None:
            return 0
        forgotten = self._relabel([(messages, None)]).moved
        # Check for file names last: a string may have been trained as text before a file of that name existed.
        if not forgotten:
            list(check_sources(messages))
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
        """
        return self._score_batch([self._scorer.tokenise_distinct(_parse_single(message))])[0]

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
        """
        tokenised = map(self._scorer.tokenise_distinct, map(parse_mail, iter_messages(check_sources(messages))))
        scores = []
        while batch := list(islice(tokenised, _BATCH_SIZE)):
            scores += self._score_batch(batch)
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
            The worked solution, whose result is the score.
        """
        tokens = self._scorer.tokenise_distinct(_parse_single(message))
        token_cache = self._load_tokens([tokens])
        totals = token_cache.totals
        estimates = zip(tokens, token_cache.look_up(tokens), strict=True)
        by_token = {token: estimate for token, estimate in estimates if estimate}
        selected = self._scorer.select(by_token.values())
        score = self._scorer.combine(selected, totals)
        if score > self.threshold:
            verdict = Formula(score, " > ", self.threshold, ", so spam")
        else:
            verdict = Formula(score, " ≤ ", self.threshold, ", so ham")
        selection = Step(
            f"Find the deciding words: {len(selected)} of {len(tokens)}",
            f"The filter has learnt {totals.spam} spam and {totals.ham} ham messages. {self._scorer.describe(totals)}",
            tables=[_tabulate_tokens(by_token, len(selected))] if selected else [],
        )
        steps = [selection, self._scorer.explain(selected, totals), Step("Decide", formulas=[verdict])]
        return Working("Is this message spam?", steps, score, answer=Step("Answer", formulas=[verdict]))

    def _relabel(self, labelled: Iterable[tuple[Sources, str | None]]) -> Trained:
        """Store each group of messages under its label, or forget it if the label is None."""
        batch = _TrainingBatch(self._database, self._scorer, has_messages=any(self.trained.values()))
        for sources, label in labelled:
            for message in iter_messages(sources, with_deleted=label is None):
                batch.add(message, label)
        if not batch.records:
            return Trained(0, 0, batch.n_skipped)
        with self._database.transaction(write=True):
            self._check_method(self._database.read_summary())
            self._database.ensure_schema(self.method)
            outcome = self._database.relabel(batch.records)
        return outcome._replace(unchanged=outcome.unchanged + batch.n_skipped)

    def _score_batch(self, batch: list[set[str]]) -> list[float]:
        token_cache, scorer = self._load_tokens(batch), self._scorer
        selections = (scorer.select(filter(None, token_cache.look_up(tokens))) for tokens in batch)
        return [scorer.combine(selected, token_cache.totals) for selected in selections]

    def _load_tokens(self, batch: list[set[str]]) -> "_TokenCache":
        """Return a cache that holds these tokens, starting a new one if the database has changed."""
        if self._database.is_missing():
            raise ModelError(f"There is no spam database at {self.path}; check the path, or train first")
        with self._database.transaction():
            if self._cache is None or self._cache.revision != self._database.read_revision():
                summary = self._database.read_summary()
                self._check_method(summary)
                if not (summary.spam and summary.ham):
                    learnt = f"{summary.ham} ham and {summary.spam} spam messages"
                    raise ModelError(f"The filter has learnt {learnt}; train it on both first")
                self._cache = _TokenCache(self._database, self._scorer, Counts(summary.spam, summary.ham))
            self._cache.load(batch)
            return self._cache

    def _read_summary(self) -> Summary:
        if self._database.is_missing():
            return Summary()
        with self._database.transaction():
            return self._database.read_summary()

    def _check_method(self, summary: Summary) -> None:
        if summary.method not in (None, self.method):
            problem = (
                f"was trained for {summary.method}; {self.method} counts different tokens, so give it its own file"
            )
            raise FormatError(problem, self.path)


class _TrainingBatch:
    """Messages tokenised before the database is locked, so that slow input never blocks another process."""

    def __init__(self, database: Database, method: Method, has_messages: bool):
        self.records: list[MessageRecord] = []
        self.n_skipped = 0  # format 1 messages that already have the right label
        self._database = database
        self._method = method
        self._has_messages = has_messages
        self._has_format1 = database.has_format1()
        self._digests: set[bytes] = set()

    def add(self, message: AnyMessage, label: str | None) -> None:
        content, route, digest = self._decode(message)
        format1 = None
        if self._has_format1 and (match := self._find_format1(message)):
            variant, old_digest, old_label = match
            # Users retrain whole folders often, and tokenising each message in both formats would be slow.
            if old_label == label and self._is_only_copy(digest, old_digest):
                self.n_skipped += 1
                return
            format1 = Format1Record(old_digest, " ".join(variant.tokenise(self._method)))
            self._digests.add(old_digest)
        self._digests.add(digest)
        tokens = " ".join(self._method.tokenise(content))
        route_tokens = " ".join(sorted(self._method.tokenise(route))) if route.fields else ""
        self.records.append(MessageRecord(label, digest, tokens, route_tokens, format1))

    def _decode(self, message: AnyMessage) -> tuple[Mail, Mail, bytes]:
        """Return the message's content, route and digest, in the decoding under which it is stored, if it is."""
        decodings: dict[bytes, tuple[Mail, Mail]] = {}
        for mail, decoder in generate_decodings(message):
            content, route = mail.split_route()
            decodings.setdefault(content.compute_digest(decoder), (content, route))
        digest, *others = decodings
        if others and self._has_messages:
            with self._database.transaction():
                digest = next(filter(self._database.find_label, decodings), digest)
        return *decodings[digest], digest

    def _find_format1(self, message: AnyMessage) -> tuple[Format1Mail, bytes, str] | None:
        """Return the variant of the message that format 1 stored, with its digest and label."""
        for variant in generate_format1_variants(message):
            digest = variant.compute_digest()
            with self._database.transaction():
                if label := self._database.find_format1_label(digest):
                    return variant, digest, label
        return None

    def _is_only_copy(self, digest: bytes, old_digest: bytes) -> bool:
        """Return whether a format 1 message has no other copy in the database or in this batch."""
        if digest in self._digests or old_digest in self._digests:
            return False
        with self._database.transaction():
            return self._database.find_label(digest) is None


class _TokenCache:
    """The token probabilities of one revision of the database, loaded on demand."""

    def __init__(self, database: Database, method: Method, totals: Counts):
        self.totals, self.revision = totals, database.read_revision()
        self._database = database
        self._estimate = cache(lambda spam, ham: method.estimate(Counts(spam, ham), totals))
        self._by_token: dict[str, TokenProbability | None] = {}
        self._is_complete = False

    def load(self, batch: Iterable[set[str]]) -> None:
        """Load these tokens, or the whole vocabulary when that is quicker. Call this inside a transaction."""
        if self._is_complete:
            return
        new = set().union(*batch).difference(self._by_token)
        vocabulary_size = self._database.estimate_vocabulary_size(sum(self.totals))
        load_all = len(self._by_token) + len(new) > _FULL_SCAN_FRACTION * vocabulary_size
        for spam, ham, tokens in self._database.read_counts(None if load_all else new):
            self._by_token.update(zip(tokens.split(), repeat(self._estimate(spam, ham))))
        self._by_token.update(dict.fromkeys(new.difference(self._by_token), self._estimate(0, 0)))
        self._is_complete = load_all

    def look_up(self, tokens: Iterable[str]) -> Iterable[TokenProbability | None]:
        """Return each loaded token's probability, or None where the method ignores the token."""
        return map(self._by_token.get, tokens, repeat(self._estimate(0, 0)))


def _parse_single(message: Source) -> Mail:
    if isinstance(message, str):
        refuse_file_name(message, refuse_folder=False)
    messages = list(islice(iter_messages(message), 2))
    if not messages:
        raise BayesworkError("One message is needed, not none")
    if len(messages) > 1:
        raise BayesworkError("One message is needed, not several; use scores for many")
    return parse_mail(messages[0])


def _tabulate_tokens(by_token: dict[str, TokenProbability], n_selected: int) -> Table:
    """Tabulate the most extreme of the selected tokens, and sum the rest in one row."""
    ranked = sorted(by_token, key=lambda token: (by_token[token].rank, token))[:n_selected]
    rows: list[list[str | float | None]] = []
    for token in ranked[:_MAX_TOKENS_SHOWN]:
        estimate = by_token[token]
        rows.append([token, estimate.counts.spam, estimate.counts.ham, estimate.probability, estimate.log_odds])
    if rest := ranked[_MAX_TOKENS_SHOWN:]:
        rows.append([f"{len(rest)} more", None, None, None, sum(by_token[token].log_odds for token in rest)])
    return Table(["Word", "Spam", "Ham", "P(spam | word)", "Log odds"], rows)
