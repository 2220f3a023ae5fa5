"""Databases that bayeswork 0.1.0 and 0.2.0 wrote, in formats 1 and 2.

`odd-METHOD-FORMAT.db` came from `SpamFilter(path, method).train(ODD, "spam")` and `.train(HAM, "ham")` in each release.
"""

import base64
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import bayeswork as bw

FIXTURES = Path(__file__).parents[1] / "fixtures/spam"
PLAIN = b"From: a@example.org\nSubject: Offer\nContent-Transfer-Encoding: 7bit\n\nCheap pills\n"
HAM = ["lunch at noon", "notes from lunch"]
ODD = [
    PLAIN,
    b"Received: by b.example\n" + PLAIN,
    b"Subject: cheap\n =?utf-8?Q?pills?=\n\nfolded",
    b"Subject: =?iso-8859-1*fr?Q?caf=E9?=\n\nlanguage",
    b"Subject: C:\\users =?utf-8?Q?caf=C3=A9?=\n\nbackslash",
    "Subject: naïve =?gb2312?b?w+K30Q==?=\nX-Rspamd-Score: 9\nX-Spam-Flag: YES\n\nverdict".encode(),
    b"Content-Type: text/plain; charset=iso-8859-8-i\n\n" + "שלום".encode("iso-8859-8"),
    b"Content-Type: text/plain; charset=iso-8859-1\n\n\x9cuvre\n>From here",
    b"Content-Type: text/plain; charset=zlib\n\ncaf\xc3\xa9",
    b"Content-Type: text/html\n\npi&shy;lls <!-- hidden --> <a href='http://shop.example'>",
    b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\none\n--b\nContent-Type: image/png\n"
    b"Content-Transfer-Encoding: base64\n\nb25l\n--b--\n",
    b"17\nSubject: emlx\n\nx\n<?xml?><plist/>",
    "pi\u200blls pi\u00adlls",
    "use <!-- then buy pills",
    "Subject: \ud800\n\n\udcff é",
    "免费 in UTF-16".encode("utf-16"),
]


def table(path, name):
    with closing(sqlite3.connect(path)) as connection:
        return sorted(connection.execute(f"SELECT * FROM {name}"))


@pytest.fixture(params=["robinson", "graham"])
def old(request, tmp_path):
    return bw.SpamFilter(shutil.copy(FIXTURES / f"odd-{request.param}-1.db", tmp_path))


def test_scoring_leaves_the_file_as_it_is(old):
    before = old.path.read_bytes()
    assert old.score("lunch") < 0.5
    assert old.path.read_bytes() == before


def test_training_again_keeps_every_count(old):
    before = table(old.path, "words")
    assert old.train(ODD, "spam") == (0, 0, len(ODD))
    assert (table(old.path, "words"), old.trained) == (before, {"ham": 2, "spam": len(ODD)})


def test_the_last_label_of_a_run_holds(old):
    assert old.train([HAM[0], HAM[0], HAM[0]], ["ham", "spam", "ham"]) == (0, 2, 1)
    assert old.trained == {"ham": 2, "spam": len(ODD)}


def test_forgetting_takes_out_exactly_what_was_counted(old):
    assert old.forget(ODD + HAM) == len(ODD + HAM)
    assert [table(old.path, name) for name in ("words", "messages", "format1_messages")] == [[], [], []]


def test_moving_leaves_what_new_training_gives(old, tmp_path):
    messages, labels = ODD + HAM, ["ham"] * len(ODD) + ["spam"] * len(HAM)
    new = bw.SpamFilter(tmp_path / "new.db", old.method)
    new.train(messages, labels)
    assert old.train(messages, labels) == (0, len(messages), 0)
    for name in ("filter", "messages", "words"):
        assert table(old.path, name) == table(new.path, name)


@pytest.mark.parametrize(
    "copy",
    [
        b"X-Barracuda-Spam-Status: Yes\n" + PLAIN,
        PLAIN.replace(b"7bit", b"base64").replace(b"Cheap pills", base64.b64encode(b"Cheap pills")),
        PLAIN.replace(b"7bit", b"BASE64").replace(b"Cheap pills", base64.b64encode(b"Cheap pills")),
    ],
)
def test_a_copy_from_a_gateway_is_known_too(old, copy):
    assert old.train(copy, "ham") == (0, 1, 0)
    old.forget(ODD + HAM)
    assert table(old.path, "words") == []


@pytest.mark.parametrize("method", ["robinson", "graham"])
def test_mail_from_files_is_known(tmp_path, method):
    spam_filter = bw.SpamFilter(shutil.copy(FIXTURES / f"{method}-1.db", tmp_path))
    assert spam_filter.score(FIXTURES / "spam.eml") > spam_filter.score(FIXTURES / "ham.eml")
    assert spam_filter.forget([FIXTURES / "spam.eml", FIXTURES / "ham.eml"]) == 2
    assert (table(spam_filter.path, "filter"), table(spam_filter.path, "words")) == ([(method, 0, 0)], [])


@pytest.mark.parametrize("statement", ["CREATE TABLE", "PRAGMA user_version =", "INSERT INTO words", "UPDATE filter"])
def test_an_upgrade_that_is_interrupted_leaves_format_1(old, monkeypatch, statement):
    class Interrupted(sqlite3.Connection):
        def execute(self, sql, *values):
            if sql.startswith(statement):
                raise KeyboardInterrupt
            return super().execute(sql, *values)

    before = old.path.read_bytes()
    with monkeypatch.context() as patched:
        patched.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Interrupted))
        with pytest.raises(KeyboardInterrupt):
            bw.SpamFilter(old.path).train(ODD, "ham")
    assert old.path.read_bytes() == before
    assert old.train(ODD, "ham") == (0, len(ODD), 0)


@pytest.mark.parametrize("method", ["robinson", "graham"])
def test_format_2_scores_as_new_training_does_and_forgets_exactly(tmp_path, method):
    stored, new = bw.SpamFilter(shutil.copy(FIXTURES / f"odd-{method}-2.db", tmp_path)), bw.SpamFilter(method=method)
    new.train(ODD + HAM, ["spam"] * len(ODD) + ["ham"] * len(HAM))
    assert (stored.method, stored.scores(ODD + HAM)) == (method, new.scores(ODD + HAM))
    assert stored.train(ODD, "spam") == (0, 0, len(ODD))
    stored.forget(ODD + HAM)
    assert [table(stored.path, name) for name in ("words", "messages")] == [[], []]
