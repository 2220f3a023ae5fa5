"""Scores, and what the filter reads in a message."""

import base64
import email
import email.policy
import math
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import bayeswork as bw

HEAD = b"From: a@example.org\n"


def trained(spam, ham, method=None):
    spam_filter = bw.SpamFilter(method=method)
    spam_filter.train(spam, "spam")
    spam_filter.train(ham, "ham")
    return spam_filter


def deciding(spam_filter, message):
    tables = spam_filter.explain(message).steps[0].tables
    return {word: (spam, ham) for table in tables for word, spam, ham, *_ in table.rows}


@pytest.fixture(scope="module", params=["robinson", "graham"])
def pills(request):
    return trained(
        [f"pills café 免费发票 {n}" for n in "vwxyz"], [f"lunch 明天开会 {n}" for n in "vwxyz"], request.param
    )


def test_robinsons_score_equals_the_formula():
    spam_filter = trained(["pills pills now", "pills cash"], ["lunch now", "lunch", "tea", "cake"])
    # Pills is in two spam messages and lunch in two ham; now is in both, and too weak to count.
    pills, cash, lunch = math.log(2.15 / 0.15), math.log(1.15 / 0.15), math.log(0.15 / 2.15)
    mean = (5 * math.log(2 / 4) + pills + cash + lunch) / (5 + 3)
    message = "pills cash lunch now unheard pills"
    assert spam_filter.score(message) == spam_filter.explain(message).result == pytest.approx(1 / (1 + math.exp(-mean)))
    assert deciding(spam_filter, message) == {"pills": (2, 0), "cash": (1, 0), "lunch": (0, 2)}


def test_no_evidence_is_never_spam():
    spam_filter = trained([f"pills {word}" for word in "abcdefgh"], "lunch")
    assert spam_filter.scores(["", "unheard of"]) == [0.5, 0.5]
    assert not spam_filter.is_spam("")


def test_grahams_score_follows_his_rules():
    page = "Content-Type: text/html\n\n"
    spam = ["Cash cash both rare 2002", "cash CASH cash both", page + "both both <!-- hidden -->", "x"]
    ham = ["both lunch lunch lunch rare", *"abcdefg"]
    spam_filter = trained(spam, ham, "graham")
    values = [0.99, 0.01, 1 / (1 + 2 / 8), 0.4, 0.4, 0.4, 0.4, 0.4]
    expected = math.prod(values) / (math.prod(values) + math.prod(1 - value for value in values))
    message = page + "cash lunch both rare hid<!-- x -->den 2002 cash"
    assert spam_filter.score(message) == pytest.approx(expected)
    assert deciding(spam_filter, message) == {
        "cash": (5, 0),
        "lunch": (0, 3),
        "both": (4, 1),
        "rare": (1, 1),
        "hidden": (0, 0),
        **dict.fromkeys(["content-type", "text", "html"], (1, 0)),
    }
    assert spam_filter.threshold == 0.9
    assert spam_filter.score(" ".join(f"new{n}" for n in range(40))) == pytest.approx(1 / (1 + 1.5**15))


def test_one_at_a_time_equals_in_bulk_and_the_working_adds_up():
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(5000)]
    spam, ham, new = ([" ".join(rng.choices(words, k=60)) for _ in range(50)] for _ in range(3))
    spam_filter = trained(spam, ham)
    assert [spam_filter.score(message) for message in new] == trained(spam, ham).scores(new)
    rows = spam_filter.explain(new[0]).steps[0].tables[0].rows
    mean = sum(row[-1] for row in rows) / (5 + 15 + int(rows[-1][0].removesuffix(" more")))
    assert spam_filter.score(new[0]) == pytest.approx(1 / (1 + math.exp(-mean)))


ENCODED = [
    "pills café 免费".encode(),
    "pills café 免费".encode("utf-16"),
    HEAD + "\npills café 免费".encode(),
    HEAD + "Subject: pills café 免费\n\n".encode(),
    HEAD + b"Subject: pills =?iso-8859-1?q?caf=E9_?= =?gb2312?b?w+K30Q==?=\n\n",
    HEAD + b"Content-Type: text/plain; charset=gbk\n\n" + "pills café 免费".encode("gbk"),
    HEAD + b"Content-Type: text/plain; charset=nonsense\n\n" + "pills café 免费".encode(),
    HEAD + b"Content-Transfer-Encoding: BASE64 \n\n" + base64.b64encode("pills café 免费".encode()),
    HEAD + b"Content-Transfer-Encoding: quoted-printable\n\npi=\nlls caf=C3=A9 =E5=85=8D=E8=B4=B9",
    HEAD + b"Content-Type: text/html\n\n" + "<p>pi<!-- x -->lls</p> café 免费".encode(),
    HEAD + b"Content-Type: multipart/mixed\n\n" + "pills café 免费".encode(),
    HEAD
    + b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: image/png\n\nlunch\n--b\n"
    + b"Content-Type: message/rfc822\n\nContent-Type: text/plain; charset=gbk\n\n"
    + "pills café 免费".encode("gbk"),
    "Subject: x\nContent-Type: text/plain; charset=gbk\n\npills café 免费",
]


@pytest.mark.parametrize("message", ENCODED, ids=range(len(ENCODED)))
def test_words_are_found_under_any_encoding(pills, message):
    counts = deciding(pills, message)
    assert [counts.get(word) for word in ("pills", "café", "免费", "lunch")] == [(5, 0)] * 3 + [None]


@pytest.mark.parametrize("policy", [email.policy.compat32, email.policy.default])
@pytest.mark.parametrize("raw", ENCODED[2:-1], ids=range(len(ENCODED) - 3))
def test_a_message_is_the_same_in_every_form(raw, policy):
    forms = [
        raw,
        raw.replace(b"\n", b"\r\n"),
        raw.replace(b"\n", b"\r"),
        b"From a@example.org Mon Jan  1 00:00:00 2001\nStatus: RO\nX-Spam-Flag: YES\n" + raw + b"\n",
        email.message_from_bytes(raw, policy=policy),
    ]
    assert bw.SpamFilter().train(forms, "spam") == (1, 0, 4)


def test_an_email_message_is_left_as_it_was(pills):
    message = email.message_from_bytes(ENCODED[5])
    before = message.as_bytes()
    pills.score(message)
    assert message.as_bytes() == before


@pytest.mark.parametrize("body", ["café pills", "café pills \ufffd", "café pills \udcff", "caf\udcc3\udca9 pills"])
def test_a_part_may_hold_text_and_undecoded_bytes(pills, body):
    raw = f"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/plain; charset=idna\n\n{body}\n--b--\n"
    for message in (raw, email.message_from_string(raw)):
        assert deciding(pills, message)["café"] == (5, 0)


@pytest.mark.parametrize("mark", ["\u200b", "\u00ad", "\u200d", "\u2060", "\ufeff", "\u034f", "\U000e0041"])
@pytest.mark.parametrize("form", ["{}", "Subject: {}\n\n", "Content-Type: text/html\n\n<p>{}"])
def test_invisible_characters_do_not_hide_a_word(pills, form, mark):
    assert pills.score(form.format(f"pi{mark}lls").encode()) == pills.score(form.format("pills"))
    assert deciding(pills, form.format(f"pi{mark}lls"))["pills"] == (5, 0)


@pytest.mark.parametrize("entity", ["&shy;", "&shy", "&#173;", "&#x200B;", "&zwnj;", "&ZeroWidthSpace;", "<wbr>"])
def test_nor_do_their_html_entities(pills, entity):
    assert deciding(pills, f"Content-Type: text/html\n\npi{entity}lls")["pills"] == (5, 0)


@pytest.mark.parametrize(
    ("label", "codec", "word"),
    [
        ("iso-8859-8-i", "iso-8859-8", "שלום"),
        ("windows-874", "cp874", "ยา"),
        ("x-mac-roman", "mac-roman", "café"),
        ("x-sjis", "shift-jis", "無料"),
        ("GB2312", "gbk", "發票"),
        ("iso-8859-1", "cp1252", "œuvre"),
        ("utf-16", "utf-16", "café"),
        ("cp850", "cp850", "café"),
        ("us-ascii", "utf-8", "café"),
        ("ANSI_X3.4-1968", "utf-8", "café"),
        ("iso-2022-kr", "iso2022-kr", "안녕"),
        ("hz-gb-2312", "hz", "免费"),
    ],
)
def test_charset_labels_are_read_as_mail_programs_read_them(label, codec, word):
    spam_filter = trained(word, "lunch")
    coded = base64.b64encode(word.encode(codec)).decode()
    body = f"Content-Type: text/plain; charset={label}\nContent-Transfer-Encoding: base64\n\n{coded}"
    assert spam_filter.scores([body, f"Subject: =?{label}?B?{coded}?=\n\n"]) == [spam_filter.score(word)] * 2
    assert spam_filter.is_spam(body)


@pytest.mark.parametrize(
    "subject",
    [
        "cheap\n =?utf-8?Q?pills?=",
        "=?utf-8?Q?cheap?=\n\tpills",
        "=?utf-8?Q?pi?=\n =?utf-8?Q?lls?=",
        "=?iso-8859-1*fr?Q?caf=E9?=",
        "C:\\users =?utf-8?Q?caf=C3=A9?=",
        "naïve =?utf-8?B?Y2Fmw6k?=",
        "cheap\u2028pills =?utf-8?Q?now?=",
    ],
)
def test_a_field_reads_as_the_email_package_reads_it(subject):
    raw = f"Subject: {subject}\n\n".encode()
    plain = f"Subject: {email.message_from_bytes(raw, policy=email.policy.default)['subject']}\n\n"
    assert "=?" not in plain
    assert bw.SpamFilter().train([raw, plain], "spam") == (1, 0, 1)


@pytest.mark.parametrize("text", ["use <!-- then buy pills", "use <!-- then buy --> pills", "To: a\n\n<!-- buy pills"])
def test_plain_text_has_no_comments(pills, text):
    assert deciding(trained(text, "lunch", pills.method), text)["buy"] == (1, 0)


def test_a_label_in_surplus_needs_more_sightings():
    spam_filter = trained([f"pills {'rare' if n < 3 else ''} {n}" for n in range(40)], [f"lunch {w}" for w in "vwxyz"])
    seen = 40 * ((5 + 5) / 40) ** 1.5
    assert spam_filter.score("pills rare") == pytest.approx(1 / (1 + (0.15 / (0.15 + seen)) ** (1 / 6)))
    assert "counts as 0.125" in " ".join(str(spam_filter.explain("pills")).split())


def test_html_gives_its_text_and_link_hosts():
    page = HEAD + b'Content-Type: text/html\n\n<a href="http://Shop.example/x">ch&#101;ap</a>'
    words = deciding(trained(page, HEAD + b"Content-Type: text/html\n\n"), page)
    assert words.keys() == {"cheap", "url:shop.example"}


def test_chinese_is_scored_without_spaces(pills):
    assert pills.is_spam("我们提供免费发票服务")
    assert not pills.is_spam("请大家明天开会讨论")


@pytest.mark.parametrize("text", ["Note: pills\n\nBye", "To: all who want pills\n"])
def test_a_text_with_a_colon_is_not_taken_for_a_header(pills, text):
    assert deciding(pills, text)["pills"] == (5, 0)


def test_messages_that_differ_only_in_where_a_field_ends_are_not_confused():
    assert bw.SpamFilter().train(["Subject: a to b\n\n", "Subject: a\nTo: b\n\n"], "spam").added == 2


N = 200_000
HOSTILE = {
    "empty": b"",
    "noise": random.Random(0).randbytes(N),
    "nested parts": HEAD
    + b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(5000)),
    "nested messages": HEAD + b"Content-Type: message/rfc822\n\n" * 5000,
    "many parts": HEAD + b"Content-Type: message/delivery-status\n\n" + b"\n" * N,
    "parameters": HEAD + b'Content-Type: multipart/mixed; a="' + b";" * N + b"\n\nx",
    "encoded words": HEAD + b"Subject: " + b"=?a?q?" * N + b"\n\nx",
    "bad encoded words": HEAD + b"Subject: =?utf-8?b?a?= \\u12 =?\xff?q?a?=\nTo: =?utf-7?q?+2AA-?= \\u1\n\nx",
    "long name": HEAD + b"x" * N + b": " + b"a " * N + b"\n\nx",
    "numbered boundary": HEAD + b"Content-Type: multipart/mixed; boundary*=a; boundary*0=b\n\nx",
    "numbered charset": HEAD + b"Content-Type: text/plain; charset*=a; charset*0=b\n\nx",
    "boundary in a charset": HEAD + b"Content-Type: multipart/mixed; boundary*=punycode''\xff\n\nx",
    "boundary with escapes": HEAD + b"Content-Type: multipart/mixed; boundary*=unicode_escape''%5Cq\n\nx",
    "charset with escapes": HEAD + b"Content-Type: text/plain; charset*=unicode_escape''%5Cq\n\nx",
    "bad base64": HEAD + b"Content-Transfer-Encoding: base64\n\nabcde\xff",
    "bad uuencode": HEAD + b"Content-Transfer-Encoding: uuencode\n\nbegin 644 x\n\xff\xff\n",
    "encoded word in a codec": HEAD + b"Subject: =?unicode_escape?q?=5Cq?= =?zlib?q?a?= =?a\0?b?YQ?=\n\nx",
    "half a pair": HEAD + b"Subject: =?utf-7?q?+2AA-?= =?utf-7?q?+3AA-?=\n\nx",
    "surrogates": "Subject: \ud800\n\n\udfff \udcff é",
    **{
        f"charset {name}": HEAD + f'Content-Type: text/plain; charset="{name}"\n\n'.encode() + b"\\q+2AA-a" * (N // 8)
        for name in ("punycode", "idna", "unicode_escape", "zlib", "rot13", "undefined", "utf-7", "utf-32", "a\0b")
    },
    **{
        f"html {piece}": HEAD + b"Content-Type: text/html\n\n&#" + piece.encode() * N
        for piece in ("<", "<!--", "<a ", "9", "&a", "://", "\n>", "é")
    },
}


@pytest.mark.parametrize("name", HOSTILE)
def test_broken_mail_is_scored_and_learnt(pills, name):
    assert 0 < pills.score(HOSTILE[name]) < 1
    assert bw.SpamFilter(method=pills.method).train(HOSTILE[name], "spam").added == 1


def test_words_past_the_limits_of_nesting_still_count(pills):
    assert deciding(pills, HOSTILE["nested parts"] + b"\npills")["pills"] == (5, 0)


def test_mangled_mail_is_scored(pills):
    rng = random.Random(0)
    pieces = [b"\n", b"\r", b"\0", b"\xff", b"=?", b"*", b"'", b'"', b";", b"--b\n", b" ", b":"]
    mangled = [bytearray(rng.choice(ENCODED[:-1])) for _ in range(1000)]
    for message in mangled * 4:
        start = rng.randrange(len(message))
        message[start : start + rng.randrange(3)] = rng.choice(pieces)
    assert all(0 <= score <= 1 for score in pills.scores(mangled))


def test_the_working_cannot_steer_a_terminal():
    message = "pills \x1b[2J \x9b31m \u202e"
    text = str(trained(message, "lunch").explain(message))
    assert "pills" in text
    assert not set(text) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: bw.SpamFilter().score("x"), "0 ham and 0 spam"),
        (lambda f: trained("x", []).score("x"), "0 ham and 1 spam"),
        (lambda f: bw.SpamFilter(method="fisher"), "choose from robinson, graham"),
        (lambda f: f.train("x", "junk"), "choose from ham, spam"),
        (lambda f: f.train("x", True), "choose from ham, spam"),
        (lambda f: f.train(["x", "y"], ["ham"]), "2 messages but 1 labels"),
        (lambda f: f.train(["x", math.nan], "ham"), "not nan"),
        (lambda f: f.train(pd.DataFrame({"text": ["x"]}), "ham"), "not a DataFrame"),
        (lambda f: f.score(["x", "y"]), "use scores"),
    ],
)
def test_bad_input_is_named(pills, call, message):
    with pytest.raises(bw.BayesworkError, match=message):
        call(pills)
    assert pills.trained == {"ham": 5, "spam": 5}


def test_the_filter_loads_no_heavy_library():
    script = """if True:
        import sys, bayeswork.cli.app, bayeswork as bw
        spam_filter = bw.SpamFilter()
        spam_filter.train(["a", "b"], ["ham", "spam"])
        str(spam_filter.explain("a"))
        print(*{"numpy", "pandas", "sklearn", "pgmpy"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


@pytest.fixture(scope="module")
def mail(corpora):
    names = "train-ham", "train-spam", "test-ham", "test-spam"
    return {name: [raw for _, raw in bw.SpamFilter.read_mail(corpora / f"mail/{name}.mbox.xz")] for name in names}


def measured(scores, threshold, is_spam):
    called = np.array(scores) > threshold
    return called[~is_spam].sum(), called[is_spam].mean(), roc_auc_score(is_spam, scores)


@pytest.mark.parametrize(("method", "limits"), [("robinson", (3, 463 / 474, 0.9996)), ("graham", (2, 0.87, 0.99))])
def test_real_mail(mail, method, limits):
    spam_filter = trained(mail["train-spam"], mail["train-ham"], method)
    assert spam_filter.trained == {"ham": 2075, "spam": 948}
    scores = spam_filter.scores(mail["test-ham"] + mail["test-spam"])
    false, caught, area = measured(scores, spam_filter.threshold, np.repeat([False, True], [1037, 474]))
    assert (false <= limits[0], caught >= limits[1], area >= limits[2]) == (True, True, True)


@pytest.mark.parametrize(
    ("surplus", "scarce", "limits"),
    [("spam", "ham", {20: (60, 0.8), 100: (35, 0.94)}), ("ham", "spam", {20: (3, 0.65), 100: (3, 0.8)})],
)
def test_real_mail_with_one_label_in_surplus(mail, surplus, scarce, limits):
    spam_filter = bw.SpamFilter()
    spam_filter.train(mail[f"train-{surplus}"], surplus)
    for n_scarce, (most_false, least_caught) in limits.items():
        spam_filter.train(mail[f"train-{scarce}"][:n_scarce], scarce)
        scores = spam_filter.scores(mail["test-ham"] + mail["test-spam"])
        false, caught, _ = measured(scores, spam_filter.threshold, np.repeat([False, True], [1037, 474]))
        assert false <= most_false
        assert caught >= least_caught


def test_real_sms_at_least_as_well_as_multinomial_naive_bayes(corpora):
    train, test = (pd.read_csv(corpora / f"sms/{split}.tsv", sep="\t", quoting=3) for split in ("train", "test"))
    spam_filter, is_spam = bw.SpamFilter(), (test.label == "spam").to_numpy()
    spam_filter.train(train.text, train.label)
    peer = make_pipeline(CountVectorizer(), MultinomialNB()).fit(train.text, train.label)
    ours = measured(spam_filter.scores(test.text), 0.5, is_spam)
    theirs = measured(np.diff(peer.predict_log_proba(test.text))[:, 0], 0, is_spam)
    assert ours[0] <= 1
    assert (ours[0] <= theirs[0], ours[1] >= theirs[1], ours[2] >= theirs[2]) == (True, True, True)
