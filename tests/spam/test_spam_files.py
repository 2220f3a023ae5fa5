"""The database, mailboxes and the command."""

import base64
import encodings.aliases
import gzip
import io
import mailbox
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import bayeswork as bw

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
    sql(database, "PRAGMA user_version = 3")
    with pytest.raises(bw.FormatError, match="format 3"):
        bw.SpamFilter(database)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_a_new_database_is_private(database):
    assert database.stat().st_mode & 0o077 == 0


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("call", ["train('x', 'spam')", "score('x')"])
def test_ctrl_c_stops_the_wait_for_another_process(database, call):
    script = f"""if True:
        import signal, sys, bayeswork as bw
        signal.signal(signal.SIGINT, signal.default_int_handler)
        SpamFilter = bw.SpamFilter
        print(flush=True)
        SpamFilter(sys.argv[1]).{call}"""
    with closing(sqlite3.connect(database)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        command = [sys.executable, "-c", script, database]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
            run.stdout.readline()
            time.sleep(0.3)
            run.send_signal(signal.SIGINT)
            try:
                assert b"KeyboardInterrupt" in run.communicate(timeout=20)[1]
            finally:
                run.kill()


ORIGINAL = b"Received: by a.example\nFrom: a@example.org\nSubject: Offer\nContent-Transfer-Encoding: 8bit\n\n"
BODY = "Cheap café pills\n".encode()
COPIES = {
    "base64": ORIGINAL.replace(b"8bit", b"base64") + base64.encodebytes(BODY.replace(b"\n", b"\r\n")),
    "quoted": ORIGINAL.replace(b"8bit", b"quoted-printable") + b"Cheap caf=C3=A9 pi=\nlls\n",
    "another charset": b"Content-Type: text/plain; charset=latin1\n" + ORIGINAL + BODY.decode().encode("latin-1"),
    "verdict": b"X-Barracuda-Spam-Status: Yes\nX-Rspamd-Score: 9\n" + ORIGINAL + BODY,
    "tagged": ORIGINAL.replace(b"Offer", b"[SPAM] Offer") + BODY,
    "starred": ORIGINAL.replace(b"Offer", b"***SPAM*** Offer") + BODY,
    "any gateway": b"Received: by b.example\nAuthentication-Results: b; spf=fail\nX-Acme: bad\n" + ORIGINAL + BODY,
}


@pytest.mark.parametrize("method", ["robinson", "graham"])
@pytest.mark.parametrize("name", COPIES)
def test_any_copy_of_a_message_moves_it_and_leaves_no_trace(tmp_path, name, method):
    direct, corrected = (bw.SpamFilter(tmp_path / file, method) for file in "ab")
    direct.train(COPIES[name], "ham")
    corrected.train(ORIGINAL + BODY, "spam")
    assert corrected.train(COPIES[name], "ham") == (0, 1, 0)
    assert contents(corrected.path) == contents(direct.path)
    assert corrected.forget(ORIGINAL + BODY) == 1
    assert contents(corrected.path) == [[(method, 0, 0)], [], []]


def test_an_attachment_is_known_by_its_contents():
    head = b"Subject: scan\nContent-Type: application/pdf\n"
    copies = [head + b"\none", head + b"Content-Transfer-Encoding: base64\n\nb25l", head + b"\ntwo"]
    assert bw.SpamFilter().train(copies, "ham") == (2, 0, 1)


def test_a_gateways_verdict_is_not_learnt(tmp_path):
    bw.SpamFilter(tmp_path / "db").train(COPIES["verdict"], "spam")
    assert sql(tmp_path / "db", "SELECT word FROM words WHERE word LIKE 'x-%'") == []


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


def test_a_string_that_names_a_file_is_refused(tmp_path, database, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spam_filter = bw.SpamFilter(database)
    spam_filter.train("junk.mbox", "spam")
    filled(mailbox.mbox("junk.mbox"), SPAM[:1])
    filled(mailbox.Maildir("inbox"), HAM)
    Path("old junk.mbox").touch()
    assert spam_filter.forget("junk.mbox") == 1
    for call in (
        lambda: spam_filter.train("junk.mbox", "spam"),
        lambda: spam_filter.train(["a text", "junk.mbox"], ["ham", "spam"]),
        lambda: spam_filter.train(["a text", "old junk.mbox"], "spam"),
        lambda: spam_filter.train([["junk.mbox"], HAM], ["spam", "ham"]),
        lambda: spam_filter.train("inbox", "ham"),
        lambda: spam_filter.forget("junk.mbox"),
        lambda: spam_filter.scores("inbox"),
        lambda: spam_filter.is_spam("junk.mbox"),
    ):
        with pytest.raises(bw.BayesworkError, match=r"pass Path\('(.*junk.mbox|inbox)'\)"):
            call()
    assert spam_filter.is_spam(Path("junk.mbox"))
    assert spam_filter.train([".", "inbox", b"junk.mbox", "x" * 5000], "ham").added == 4


@pytest.mark.parametrize(
    "mark", [b"X-Mozilla-Status: 0009", b"X-Mozilla-Status: 100c", b"X-Status: FD", b"X-IMAP: 1 2"]
)
def test_deleted_messages_and_indexes_are_left_out(tmp_path, mark):
    kept = b"X-Mozilla-Status: 0081\nX-Mozilla-Status2: 00080008\n" + SPAM[1] + mark + b"\n"
    filled(mailbox.mbox(tmp_path / "Junk"), [mark + b"\n" + SPAM[0], kept])
    (tmp_path / "Junk.msf").write_bytes(b'// <!-- <mdb:mork:z v="1.4"/> -->\n')
    (tmp_path / "msgFilterRules.dat").write_bytes(b'version="9"\n')
    assert [place for place, _ in bw.SpamFilter.read_mail(tmp_path)] == [f"{tmp_path / 'Junk'}:2"]
    spam_filter = bw.SpamFilter()
    spam_filter.train(SPAM[0], "spam")
    assert spam_filter.forget(tmp_path) == 1


def test_a_maildirs_trashed_messages_are_left_out(tmp_path):
    (tmp_path / "cur").mkdir()
    (tmp_path / "cur/1.host!2,ST").write_bytes(SPAM[0])
    (tmp_path / "cur/2.host!2,S").write_bytes(SPAM[1])
    assert [raw for _, raw in bw.SpamFilter.read_mail(tmp_path)] == [SPAM[1]]


@pytest.mark.parametrize("flags", [b"", b'<?xml version="1.0"?>\n<plist version="1.0"><dict/></plist>\n'])
def test_apples_emlx_is_the_message_inside(tmp_path, database, flags):
    (tmp_path / "1.emlx").write_bytes(b"%-10d\n" % len(SPAM[0]) + SPAM[0] + flags)
    assert bw.SpamFilter(database).train(tmp_path / "1.emlx", "spam") == (0, 0, 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("scan.pdf", b"%PDF-1.4\n1 0 obj\n"),
        ("scan", b"%PDF-1.4\n1 0 obj\n"),
        ("photo", b"\x89PNG\r\n\x1a\n\0\0"),
        ("invite.ics", b"BEGIN:VCALENDAR\nVERSION:2.0\n"),
        ("letter.rtf", b"{\\rtf1 Dear all}"),
        ("settings.json", b'{"a": 1}'),
    ],
)
def test_another_kind_of_file_in_a_mail_folder_is_named(tmp_path, name, content):
    (tmp_path / "a.eml").write_bytes(SPAM[0] + b"\0")
    (tmp_path / "b.txt").write_text("a plain text", encoding="utf-16")
    assert bw.SpamFilter().train(tmp_path, "spam").added == 2
    (tmp_path / name).write_bytes(content)
    with pytest.raises(bw.FormatError, match=f"{name}: is neither mail nor plain text"):
        bw.SpamFilter().train(tmp_path, "spam")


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


def test_a_mailbox_in_bytes_is_its_messages_and_a_table_is_refused(tmp_path, database):
    filled(mailbox.mbox(tmp_path / "junk"), SPAM)
    box, spam_filter = (tmp_path / "junk").read_bytes(), bw.SpamFilter(database)
    for form in (box, bytearray(box), box.decode(), "\ufeff\n" + box.decode(), b"\xef\xbb\xbf\n" + box):
        assert bw.SpamFilter().train(form, "spam").added == len(SPAM)
        assert spam_filter.scores(form) == spam_filter.scores(SPAM)
    (tmp_path / "forwarded.eml").write_bytes(box)
    assert len(spam_filter.scores([raw for _, raw in bw.SpamFilter.read_mail(tmp_path / "forwarded.eml")])) == 1
    (tmp_path / "sms.csv").write_text("label,text\nspam,win\n")
    with pytest.raises(bw.FormatError, match="is a data set"):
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


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_utf16_mbox_gives_its_messages(tmp_path, encoding, newline):
    messages = [f"Subject: {word}\nContent-Type: text/plain; charset=latin1\n\n{word}\n" for word in ("café", "上海")]
    mbox = "".join(f"From a@example.org Mon Jan  1 10:00:00 2024\n{message}\n" for message in messages)
    (tmp_path / "inbox").write_bytes(f"\ufeff{mbox}".replace("\n", newline).encode(encoding))
    spam_filter = bw.SpamFilter()
    assert spam_filter.train(tmp_path / "inbox", "ham") == (2, 0, 0)
    assert spam_filter.train((tmp_path / "inbox").read_bytes(), "ham") == (0, 0, 2)
    assert spam_filter.forget(messages) == 2


@pytest.mark.parametrize(
    ("text", "encoding", "problem"),
    [("Привет, как дела?", "cp1251", "not in UTF-8"), ("免费发票", "gbk", "not in UTF-8"), ("Hi", "utf-32", "neither")],
)
def test_a_text_whose_words_cannot_be_read_is_named(tmp_path, text, encoding, problem):
    (tmp_path / "a.txt").write_bytes("Win £100 today".encode("cp1252"))
    assert bw.SpamFilter().train(tmp_path, "spam").added == 1
    (tmp_path / "b.txt").write_bytes(text.encode(encoding))
    with pytest.raises(bw.FormatError, match=f"b.txt.*{problem}"):
        bw.SpamFilter().train(tmp_path, "spam")


def test_the_commands_expand_wildcards(database, tmp_path, cli, monkeypatch):
    (tmp_path / "mail [1]").mkdir()
    for name, message in zip("ab", HAM, strict=True):
        (tmp_path / "mail [1]" / f"{name}.eml").write_bytes(message)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cli("spam", "score", "--db", database, "~/mail [1]/*.eml").out.count("ham\t") == 2
    assert "2 already known" in cli("spam", "train", "--db", database, "--ham", "~/mail [1]/?.eml").out
    assert "*.mbox" in cli("spam", "score", "--db", database, "~/*.mbox").err


# Each message is beside the copy that it decodes to. Python 3.15 reads past base64's padding, and knows more labels.
ON_EVERY_PYTHON = [
    (b"Subject: a\nContent-Transfer-Encoding: base64\n\ncGlsbHM=\nList footer\n", b"Subject: a\n\npills"),
    (b"Subject: =?utf-8?B?cGlsbHM=bm93?=\n\nb", b"Subject: pills\n\nb"),
    ("Subject: c\nContent-Type: text/plain; charset=latin_2\n\ncafé".encode(), "Subject: c\n\ncafé"),
    (b"Subject: d\nContent-Type: text/plain; charset=shift_jis\n\n\x87\x40", "Subject: d\n\n①"),
]


@pytest.mark.parametrize(("message", "copy"), ON_EVERY_PYTHON)
def test_a_message_is_the_same_on_every_python(message, copy):
    spam_filter = bw.SpamFilter()
    spam_filter.train(message, "spam")
    assert spam_filter.forget(copy) == 1


def test_a_message_that_was_stored_as_the_installed_python_reads_it_is_found(monkeypatch):
    # This stands for a newer Python, which knows one more label, and for what release 0.2 stored under it.
    monkeypatch.setitem(encodings.aliases.aliases, "new_label", "koi8_r")
    spam_filter = bw.SpamFilter()
    spam_filter.train("Subject: e\n\nда", "spam")
    assert spam_filter.forget("Subject: e\nContent-Type: text/plain; charset=new-label\n\nда".encode("koi8-r")) == 1
