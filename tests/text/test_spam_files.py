"""The database, mailboxes and the command."""

import gzip
import io
import mailbox
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import bayeswork as bw

FIXTURES = Path(__file__).parents[1] / "fixtures/spam"
SPAM = [f"Subject: pills {word}\n\nCheap pills\n\nFrom our shop\n".encode() for word in ("now", "today", "here")]
HAM = [f"Subject: lunch {word}\n\nSee you at lunch\n".encode() for word in ("soon", "later")]


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def contents(path):
    return [sql(path, f"SELECT * FROM {table} ORDER BY 1") for table in ("filter", "messages", "words")]


def filled(box, messages):
    for message in messages:
        box.add(message)
    box.close()


@pytest.fixture
def database(tmp_path):
    with bw.SpamFilter(tmp_path / "my #1?.db") as spam_filter:
        spam_filter.train(SPAM + HAM, ["spam"] * 3 + ["ham"] * 2)
    return spam_filter.path


@pytest.mark.parametrize("method", ["robinson", "graham"])
def test_moving_and_forgetting_leave_what_direct_training_gives(tmp_path, method):
    direct, corrected = (bw.SpamFilter(tmp_path / name, method) for name in "ab")
    direct.train(SPAM, "spam")
    direct.train(HAM, "ham")
    assert corrected.train([*SPAM, *HAM, "a mistake"], "spam") == (6, 0, 0)
    assert corrected.train(HAM + HAM, "Ham") == (0, 2, 2)
    assert corrected.forget(["a mistake", "never trained"]) == 1
    assert contents(corrected.path) == contents(direct.path)
    assert bw.SpamFilter(corrected.path).method == method


def test_scores_follow_training_here_and_elsewhere(database):
    reader = bw.SpamFilter(database)
    assert reader.score("zebra") == 0.5
    bw.SpamFilter(database).train("zebra", "spam")
    assert reader.score("zebra") > 0.5
    reader.train("zebra", "ham")
    assert reader.score("zebra") < 0.5


def test_a_failed_run_changes_nothing(database):
    before = database.read_bytes()
    with pytest.raises(FileNotFoundError):
        bw.SpamFilter(database).train(["new words", database.with_name("missing")], "spam")
    assert database.read_bytes() == before


def test_a_run_killed_while_writing_changes_nothing(database):
    before, size = contents(database), database.stat().st_size
    script = """if True:
        import os, sqlite3, sys, bayeswork as bw
        connect = sqlite3.connect
        def doomed(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.execute("PRAGMA cache_size = 1")
            connection.set_authorizer(lambda action, name, *_: 2 * (name == "cache_size"))  # keep it small
            connection.set_trace_callback(lambda sql: sql == "COMMIT" and connection.total_changes and os._exit(9))
            return connection
        sqlite3.connect = doomed
        bw.SpamFilter(sys.argv[1]).train([f"word{n}" for n in range(3000)], "spam")"""
    assert subprocess.run([sys.executable, "-c", script, database]).returncode == 9
    assert database.stat().st_size > size  # half-written pages reached the file
    assert bw.SpamFilter(database).trained == {"ham": 2, "spam": 3}
    assert contents(database) == before


def test_two_processes_train_a_new_database_at_once(tmp_path):
    script = """if True:
        import sys, bayeswork as bw
        for n in range(20):
            bw.SpamFilter(sys.argv[1]).train([f"both {sys.argv[2]} {n}", f"both {n}"], "spam")"""
    runs = [subprocess.Popen([sys.executable, "-c", script, tmp_path / "db", name]) for name in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    assert sql(tmp_path / "db", "SELECT spam FROM words WHERE word = 'both'") == [(60,)]


def test_threads_share_a_filter(database):
    spam_filter = bw.SpamFilter(database)
    with ThreadPoolExecutor(4) as pool:
        verdicts = pool.map(lambda n: spam_filter.train(f"x{n}", "ham") and spam_filter.is_spam(SPAM[0]), range(8))
    assert list(verdicts) == [True] * 8
    assert spam_filter.trained["ham"] == 10


def test_a_mistyped_path_creates_nothing(tmp_path):
    spam_filter = bw.SpamFilter(tmp_path / "typo.db")
    with pytest.raises(bw.ModelError, match="no spam database at"):
        spam_filter.score("x")
    assert (spam_filter.forget("x"), spam_filter.trained) == (0, {"ham": 0, "spam": 0})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("content", [b"x", SPAM[0] * 100, "CREATE TABLE words (word)"], ids=["byte", "mail", "sqlite"])
def test_another_file_is_refused_untouched(tmp_path, content):
    path = tmp_path / "other"
    early = bw.SpamFilter(path)
    path.write_bytes(content) if isinstance(content, bytes) else sql(path, content)
    before = path.read_bytes()
    for call in (lambda: bw.SpamFilter(path), lambda: early.train("x", "spam")):
        with pytest.raises(bw.FormatError, match="spam database"):
            call()
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_newer_format_and_another_method_are_refused(database):
    with pytest.raises(bw.FormatError, match="trained for robinson"):
        bw.SpamFilter(database, "graham")
    sql(database, "PRAGMA user_version = 2")
    with pytest.raises(bw.FormatError, match="format 2"):
        bw.SpamFilter(database)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_a_new_database_is_private(database):
    assert database.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("method", ["robinson", "graham"])
def test_a_version_1_database_knows_its_messages_and_their_words(tmp_path, method):
    spam_filter = bw.SpamFilter(shutil.copy(FIXTURES / f"{method}-1.db", tmp_path))
    assert spam_filter.scores(FIXTURES / "spam.eml")[0] > spam_filter.scores(FIXTURES / "ham.eml")[0]
    assert spam_filter.forget([FIXTURES / "spam.eml", FIXTURES / "ham.eml"]) == 2
    assert contents(spam_filter.path) == [[(method, 0, 0)], [], []]


def test_every_container_gives_the_same_messages(tmp_path, database):
    filled(mailbox.mbox(tmp_path / "box"), SPAM)
    filled(mailbox.Maildir(tmp_path / "maildir"), SPAM)
    box = (tmp_path / "box").read_bytes()
    (tmp_path / "windows").write_bytes(b"\xef\xbb\xbf\r\n" + box.replace(b"\n", b"\r\n"))
    (tmp_path / "old mac").write_bytes(box.replace(b"\n", b"\r"))
    (tmp_path / "unquoted").write_bytes(box.replace(b">From", b"From"))
    (tmp_path / "box.GZ").write_bytes(gzip.compress(box))
    (tmp_path / "folder").mkdir()
    for name, message in zip(["a.eml", "b.EML", "c", ".DS_Store"], [*SPAM, b"junk"], strict=True):
        (tmp_path / "folder" / name).write_bytes(message)
    for name in ("box", "maildir", "windows", "old mac", "unquoted", "box.GZ", "folder"):
        assert bw.SpamFilter(database).train(tmp_path / name, "spam") == (0, 0, 3), name
    with closing(mailbox.mbox(tmp_path / "box")) as opened:
        assert bw.SpamFilter(database).train(opened, "spam") == (0, 0, 3)


def test_a_string_is_never_a_path(tmp_path, database):
    (tmp_path / "a.eml").write_bytes(SPAM[0])
    assert bw.SpamFilter(database).is_spam(tmp_path / "a.eml")
    assert not bw.SpamFilter(database).is_spam(str(tmp_path / "a.eml"))


@pytest.mark.parametrize(
    ("name", "content"), [("a.zip", b"PK\x03\x04"), ("a.gz", gzip.compress(SPAM[0], mtime=0)[:-9]), ("a.xz", SPAM[0])]
)
def test_a_file_that_is_not_mail_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(bw.FormatError, match=name):
        bw.SpamFilter().train(tmp_path / name, "spam")


def test_the_command_trains_scores_and_explains(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    filled(mailbox.mbox("junk"), SPAM)
    filled(mailbox.Maildir("inbox"), HAM)
    done = cli("spam", "train", "--db", "db", "--spam", "junk", "--ham", "inbox")
    assert done == (0, "5 added, 0 moved, 0 already known; the filter holds 2 ham and 3 spam.\n", "")
    scores = bw.SpamFilter("db").scores(SPAM)
    monkeypatch.setenv("BAYESWORK_SPAM_DB", "db")
    assert cli("spam", "score", "junk").out == "".join(f"spam\t{s:.6f}\tjunk:{n}\n" for n, s in enumerate(scores, 1))
    for command, shown in [("score", "ham\t"), ("explain", "so ham"), ("train --spam -", "1 moved")]:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(HAM[0])))
        assert shown in cli("spam", *command.split()).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train", "--ham, --spam"),
        ("train --ham mail --spam mail", "both ham and spam"),
        ("train --ham mail --spam missing", "missing: No such file"),
        ("train --ham mail --spam empty", "empty: holds no messages"),
        ("train --ham .", "holds the folder empty"),
        ("score mail", "no spam database at db"),
    ],
)
def test_the_command_names_bad_input_and_writes_nothing(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("mail").write_bytes(HAM[0])
    Path("empty").mkdir()
    done = cli("spam", *arguments.split(), "--db", "db")
    assert (done.code, done.out, message in done.err, Path("db").exists()) == (2, "", True, False)


def test_a_mailbox_in_bytes_is_its_messages_and_a_table_is_refused(tmp_path):
    filled(mailbox.mbox(tmp_path / "junk"), SPAM)
    assert bw.SpamFilter().train((tmp_path / "junk").read_bytes(), "spam").added == len(SPAM)
    (tmp_path / "sms.csv").write_text("label,text\nspam,win\n")
    with pytest.raises(bw.FormatError, match="is a table"):
        bw.SpamFilter().train(tmp_path / "sms.csv", "spam")


@pytest.mark.parametrize("padding", range(0, 90, 6))
def test_a_large_mailbox_splits_as_the_standard_library_splits_it(tmp_path, padding):
    messages = [b"Subject: long\n\n" + b"x" * (2**20 - 60 + padding) + b"\n", *SPAM]
    filled(mailbox.mbox(tmp_path / "big"), messages)
    box = mailbox.mbox(tmp_path / "big")
    expected = [box.get_bytes(key).strip() for key in box.iterkeys()]
    box.close()
    assert [raw.strip() for _, raw in bw.SpamFilter.read_mail(tmp_path / "big")] == expected


@pytest.mark.parametrize("prose", [b"From the BBC site\nhttp://example.com/x\n", b"From noon we meet at\n10:30 here\n"])
def test_prose_that_starts_with_from_starts_no_message(tmp_path, prose):
    (tmp_path / "box").write_bytes(b"From a@example.com Mon Jan  1 00:00:00 2024\nSubject: hi\n\n" + prose)
    assert [raw for _, raw in bw.SpamFilter.read_mail(tmp_path / "box")] == [b"Subject: hi\n\n" + prose]
