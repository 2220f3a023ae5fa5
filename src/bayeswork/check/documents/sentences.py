"""The sentence around a printed value, and the wording that plainly states a value.

Wording is recognised by lists of what is allowed, in English, German, French and Chinese. So an unknown phrase or
language is not taken for a plain statement, and a gap in those lists costs only a correction.
"""

import re

from bayeswork.check.documents.marks import BLANK_LINE, HIDDEN
from bayeswork.check.documents.printed_values import APPROXIMATELY, NUMBER, mask_markup

# Characters read on each side of a value. More would see longer sentences, but slow long paragraphs.
CONTEXT_LENGTH = 600
MARKED = "\1"  # stands for a value that has a mark of its own

EQUALS = rf"(?<!\\not)(?:(?<![<>!/])=|{APPROXIMATELY})"
ARROW = r"[-=]>|[←-⇿]|\\(?:to|[rR]ightarrow|[lL]ongrightarrow|mapsto|implies|therefore)"

# A sentence also ends with its paragraph, heading, list item or cell, but not where a formula is only aligned.
_SENTENCE_END = re.compile(
    rf"""(?P<continues> [A-Za-z]\((?:[^()\n]|\([^()\n]*\))*\) | &\#?\w+; | \\[&|]
                    | {EQUALS}[\s&]* | (?:\\\\|&)[\s&]*(?={EQUALS}|\+|\\times|\\cdot) )
      | [.!?][*_$"”)}}]*\s+(?=[*_$"“(]*[A-ZÀ-Þ]) | [。！？|&] | {BLANK_LINE.pattern} | \\\\ | </?(?:t[dh]|li|p)\b[^<>]*>
      | \\(?:bwmodel|[a-z]*section|chapter)\*?\{{.*\}}\r?\n | \\(?:item|hline|[a-z]+rule)\b
      | (?:\A|\n)[ \t>]*(?:[-+*]|\#+|\(?[0-9]+[.)]|\(?[a-z@]\))\s""",
    re.VERBOSE,
)
# Digits that name something: in P(X=1), x_2, X1, [3], @smith2019, \ref{eq:1}, a link, a year or "see Table 2".
_LABEL = re.compile(
    r"""(?<![A-Za-z])(?:P|Pr|p)\s*\((?:[^()]|\([^()]*\))*\) | _\{[^{}]*\} | (?<![\\\w])[A-Za-z]+_?[0-9]+\b(?![.,][0-9])
      | \[[@^][^\]]*\] | \[[0-9,\ -]+\] | @[\w:-]+ | \{\#[^{}]*\} | \\(?:[a-z]*ref|cite[a-z]*|label|tag)\{[^{}]*\}
      | ://[!-~]* | \b(?:19|20)[0-9]{2}\b(?![.,][0-9])
      | (?:\b(?:tab|fig|abb|sec|abschn|chap|kap|[eé]q|gl|page|seite|step|ex|beisp|aufg|theor)[a-z]*\.?|[表图第式例])
        \s*\(?[0-9]+(?:\.[0-9]+)*""",
    re.VERBOSE | re.IGNORECASE,
)

_VERB = r"""
      is | are | was | were | (?:will|would|to)\ be | has | have | equals | gives? | yields? | gets? | obtains? | finds?
    | becomes? | remains? | needs? | takes? | costs? | pays? | rains | contains | includes | comprises | consists\ of
    | expect | returns | earns | store | holds | namely | so | thus | hence
    | (?:rises|falls|drops|rounds|comes)\ to | (?:classed|classified)\ as
    | ist | sind | war | beträgt | betragen | ergibt(?:\ sich)? | hat | braucht | liegt\ bei | erhalten\ wir | also
    | (?:steigt|sinkt|fällt)\ auf | besteht\ aus
    | (?:est|sont|était)(?:\ de)? | vaut | valent | donne | obtient | trouve | contient | soit | (?:passe|s['’]élève)\ à
"""
_QUANTITY = r"""
    (?:probability|chances?|odds|risk|rate|prior|posterior|likelihood|value|mean|variance|utility|accuracy|total
      |answer|wahrscheinlichkeit|wert|nutzen|varianz|probabilité|valeur|moyenne)(?:\ (?:of|von|de))?
"""
_HEDGE = r"""
      about | around | roughly | approximately | exactly | only | just | then | now | still | therefore | probably
    | worth | equal\ to | etwa | rund | ca\. | ungefähr | genau | nur | dann | gleich
    | environ | d['’]environ | donc | alors | exactement | seulement | égale?\ à | de(?=\ environ)
"""
# Chinese puts "at most" and "not" before the verb, so the verb must follow its subject.
_CHINESE = r"(?:[率值数果案差望用,]|\A)(?:大约|约|则|就|仅|只)?(?:为|是|等于|有|约)(?:大约|约)?|得到|可得"
_CONJUNCTION = "(?:or|and|oder|und|ou|et|和|即)"
_STATES = re.compile(
    rf"""(?: \A>? | {EQUALS} | {ARROW} | (?<![0-9]): | :\s | \b(?:{_VERB}|{_QUANTITY})\b[,.]? | {_CHINESE}
           | (?:(?<![\\\w])[a-z]{{4,}}\s|[\u4e00-\u9fff])\( | {MARKED}[\s,;]*{_CONJUNCTION}? )
        (?:\s*(?:{_HEDGE}))*(?:[\s(\[⟨〈]|\\langle)*\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_BEFORE_SHARE = re.compile(
    rf"\b(?:on|in|for|with|an|bei|mit|dans|pour)(?:\ (?:{_HEDGE}))*\s*\Z", re.VERBOSE | re.IGNORECASE
)
_AFTER_STATEMENT = re.compile(
    rf"""(?:[\s)\]⟩〉]|>(?!\s*\w)|\\rangle|\^T|\\?%)*+
    (?: [.,;:!?]?\s*\Z | \.\s | {EQUALS} | [\s,(]*{_CONJUNCTION}?\s*{MARKED}
      | \[ | \((?:see|cf|siehe|vgl|voir|见|(?-i:[A-Z])) | \\(?:cite|footnote|label|tag) | \#eq | 的
      | [,;]?\s*(?: of | for | given | when | if | because | since | but | while | whereas | so | as\ (?:in|we)
               | and\ (?:the|then|so|an?|it|we|P) | und\ (?:der|die|das) | der | des | für | wenn | weil | aber
               | in | on | de | du | si | car | mais | pour | et\ l[ae]
               | chance | probability | (?:free\ )?param[eè]t\w+ | numbers | days | years | (?-i:[ck]?m|k?g) )\b
      | 个参数 | ,\s*(?:因此|所以|而|但) )""",
    re.VERBOSE | re.IGNORECASE,
)
# Even a plainly stated value may be a bound if these words are in its sentence, as in "on 30% of days or more".
BOUND = re.compile(
    r"""\b(?: at\s+(?:least|most) | or\s+(?:more|less|fewer) | bounds? | limit | m(?:ax|in)imum | (?:höch|minde)stens
            | oder\s+(?:mehr|weniger) | \w*(?:grenze|schranke) | (?:au|ou)\s+(?:plus|moins) | borne | neither | nor )\b
      | [至最][多少] | 以[上下内] | [上下][限界]""",
    re.VERBOSE | re.IGNORECASE,
)
# An opening clause that gives the inputs, as in "With a prior of 0.2, ...".
PREMISE = re.compile(
    r"\A\s*(?:(?:With|Given|If|For|After|When|Mit|Bei|Wenn|Avec|Si|Pour)\s|若|如果|当|已知).*?(?:,\s|，)", re.DOTALL
)


def cut_sentence(before: str, after: str = "") -> tuple[str, str]:
    """Return the parts of a value's sentence before and after it, without comments and the questions of marks."""
    before, after = before.replace(HIDDEN, "")[-CONTEXT_LENGTH:], after.replace(HIDDEN, "")[:CONTEXT_LENGTH]
    ends = [end for end in _SENTENCE_END.finditer(f"{before}0{after}") if not end["continues"]]
    start = max((end.end() for end in ends if end.end() <= len(before)), default=0)
    stop = min((end.start() - len(before) - 1 for end in ends if end.start() > len(before)), default=len(after))
    return before[start:], after[:stop]


def find_numbers(text: str) -> list[re.Match[str]]:
    """Return the numbers in a text, except those in labels, citations and the arguments of a probability."""
    return list(NUMBER.finditer(_LABEL.sub(lambda label: "_" * len(label[0]), mask_markup(text))))


def is_stated(before: str, value: str = "") -> bool:
    """Test whether the start of a sentence plainly states the value that comes next, as "the chance is" does."""
    words = _to_words(before)
    return bool(_STATES.search(words) or ("%" in value and _BEFORE_SHARE.search(words)))


def is_unqualified(after: str) -> bool:
    """Test whether the rest of a sentence leaves a value as stated, as "of days" does and "or more" does not."""
    return _AFTER_STATEMENT.match(_to_words(after)) is not None


def _to_words(text: str) -> str:
    unquoted = re.sub(r"\n[ \t>]*|[{}&]", " ", mask_markup(text))
    return " ".join(unquoted.split())
