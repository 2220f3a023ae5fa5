"""The sentence around a printed value, and the wording that plainly states a value.

What comes just before a value must be on a list of what is allowed: a fixed phrase such as "is about", in English,
German, French or Chinese, a label, or one of a few English prepositions. The rest of an English sentence is free,
provided that it does not compare or negate.
"""

import re

from bayeswork.check.documents.marks import BLANK_LINE, HIDDEN
from bayeswork.check.documents.printed_values import APPROXIMATELY, NUMBER, mask_markup

# Characters read on each side of a value. More would see longer sentences, but slow long paragraphs.
CONTEXT_LENGTH = 600
# Of words, the share that must be common English ones. Less would take other languages for English.
_MIN_ENGLISH_SHARE = 0.03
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
    | expect | returns | earns | store | holds | predicts | assigns | leaves | makes | produces | reports
    | says | shows | computes | estimates | sums\ to | averages
    | namely | so | thus | hence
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
_SMALL_NUMBER = r"(?:one|two|three|four|five|six|seven|eight|nine|ten|once|twice)\b"
# Part of an event or of a method's name, which only looks like a bound.
_NOT_A_BOUND = re.compile(
    rf"""\b(?: at\ (?:least|most)\ (?:{_SMALL_NUMBER}|[0-9]) | (?:{_SMALL_NUMBER}|[0-9]+)\ or\ (?:more|fewer)
             | maximum[\ -](?:expected|likelihood|a\ posteriori) )""",
    re.VERBOSE | re.IGNORECASE,
)
# With these in its sentence, even a value after "is" may be a bound, denied, or wrong on purpose.
_BOUND_OR_ERROR = re.compile(
    rf"""\b(?: at\ (?:least|most) | or\ (?:more|less|fewer) | bounds? | limit | m(?:ax|in)imum | (?:höch|minde)stens
            | oder\s+(?:mehr|weniger) | \w*(?:grenze|schranke) | (?:au|ou)\s+(?:plus|moins) | borne | neither | nor
            | (?:wrong|incorrect)(?:ly|\ answer|\ value) | mistake\w* | erroneous\w* | misprint\w* | tempting
            | and\ a\ (?:bit|little|half) | forg[eo]t\w* | nobody | no\ one | rounded\ (?:up|down) )\b
      | [至最][多少] | 以[上下内] | [上下][限界] | (?:not|never|n['’]t)\ (?!is\b)\w+\ {MARKED}""",
    re.VERBOSE | re.IGNORECASE,
)
_ENGLISH = re.compile(
    r"\b(?:the|and|are|it|this|that|which|with|our|we|would|there|when|from|probability|likelihood)\b", re.IGNORECASE
)
# Words that negate, compare, approach or calculate. Other languages' commonest are here for texts that mix them.
_QUALIFIER = re.compile(
    rf"""\b(?: not? | never | cannot | \w+n['’]t | nowhere | hardly | barely | scarcely | or | but | unlike | instead
      | than | as\ \w+\ as | (?<!add\ )(?<!adds\ )up\ to | (?:down|close|next|relative|opposed)\ to | below | above
      | under | over | beneath | beyond | past | within | between | outside | inside | against | versus | vs | off
      | away | apart | shy | short | far | towards? | (?:up|down)wards? | less | more | fewer | least | most | too
      | at\ (?:best|worst) | tops? | max | min | (?:max|min)imal | fails? | yet | reject\w*
      | rules?\ out | nothing | (?:half)?way
      | (?:high|low|great|small|larg|bigg)e(?:r|st) | better | worse | ceiling | floor | caps? | capped | threshold
      | (?:exce[es]|surpass|outstrip|outweigh|(?:over|under)(?:sho|tak|cut)|beat|topp|trail|dwarf|approach|bound|limit
          |compar|differ|guess|suppos|assum|pretend|imagin)\w* | (?:pass|cross|clear|miss|near)(?:e?s|ed|ing)?
      | plus | minus | times | per | twice | double | half | (?:third|quarter|fifth|tenth|hundredth|thousandth)s?
      | complement | reciprocal | inverse | root | squared? | log | edition | (?:in|of|to)\ {_SMALL_NUMBER}
      | als | dan | nicht | unter | bis | que | pas | moins | sous )\b | [?<>≤≥≠±] | \A(?:is|was|can|could)\ """,
    re.VERBOSE | re.IGNORECASE,
)
# A preposition of place, an article, punctuation, or a label of one word. Any other word may compare, as "eclipses".
_LEAD = re.compile(r"(?:\b(?:to|at|in|on|as|with|an?|the)|[,.;)—]|--|\A[a-z]+)[\s(\[]*\Z", re.IGNORECASE)
# Any word may follow a value, except a participle, as in "0.6 divided by".
_SEQUEL = re.compile(r"[\s()\],;:.—]*(?:(?![a-z]+ed\b)[a-z]|\Z)", re.IGNORECASE)
_LINK = r"(?:\A|(?:is|are|was|were|stays|just|well|ist|liegt)\ )"  # "summed over 8 rows" is no bound
# A bound or a denial that touches the value, for which HIDDEN stands.
_RELATION = re.compile(
    rf"""(?: (?P<loose> \b(?: at\ (?:least|most) | (?:no|not)\ (?:more|less)\ than | (?:höch|minde)stens
                            | au\ (?:plus|moins) ) | [≤≥] | \\[lg]eq? | [<>]= | 至[多少][为是]? )
           | (?P<denied> \b(?:not|never|cannot|nicht|pas)(?:\ be|\ equal\ to)? | n['’]t | ≠ | \\neq? | != | 不是 )
           | (?P<below> \b(?: below | {_LINK}(?:under|unter) | (?:less|fewer|lower|smaller)\ than
                            | short\ of | (?:kleiner|weniger)\ als | moins\ de | inférieure?\ à )
                      | [小低]于 | <(?!.*>) )
           | (?P<above> \b(?: above | {_LINK}(?:over|über) | (?:more|greater|higher|larger)\ than | exceeds?
                            | (?:größer|mehr)\ als | plus\ de | supérieure?\ à | dépasse )
                      | [大高]于 | 超过 | (?<=[\w)]\ )> ) ){HIDDEN}
      | {HIDDEN}(?P<trailing> or\ (?:more|less) | at\ (?:least|most) )(?=[.,;]|\Z)""",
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


def is_equated(number: re.Match[str]) -> bool:
    """Test whether only a formula lies between a number and the end of its text, which is an equals sign."""
    return re.fullmatch(rf"(?:\\[a-zA-Z]+|[\W\d_])*{EQUALS}[\s{{&]*", number.string[number.end() :]) is not None


def is_stated(before: str, value: str = "") -> bool:
    """Test whether the start of a sentence plainly states the value that comes next, as "the chance is" does."""
    words = _to_words(before)
    return bool(_STATES.search(words) or ("%" in value and _BEFORE_SHARE.search(words)))


def is_plain_statement(before: str, value: str, after: str, question: str, prose: str) -> bool:
    """Test whether a sentence gives a value as it is, and not as a bound, a range, an operand or someone's mistake.

    `before` and `after` are the rest of the sentence, `question` is the value's, and `prose` is the text around it.
    """
    start, end = (_NOT_A_BOUND.sub("some", _to_words(part)) for part in (before, after))
    sentence = f"{start} {MARKED} {end}"
    if _BOUND_OR_ERROR.search(sentence):
        return False
    has_fixed_start = bool(is_stated(before, value) or re.match(APPROXIMATELY, value))
    has_fixed_end = _AFTER_STATEMENT.match(end) is not None
    is_english = _is_english(sentence, prose)
    # A label such as "Wet" is part of the question, and so is known in any language.
    is_label = start.casefold().rpartition(" ")[2] in re.findall(r"\w{3,}", question.casefold())
    is_change = re.search(r"\bfrom\Z", start) and re.match(rf"to {MARKED}", end)
    has_lead = _LEAD.search(start)
    has_free_start = (is_label or is_change or (is_english and has_lead)) and not _QUALIFIER.search(start)
    has_free_end = is_english and _SEQUEL.match(end) and not _QUALIFIER.search(end)
    return bool((has_fixed_start or has_free_start) and (has_fixed_end or has_free_end))


def find_relation(before: str, after: str) -> re.Match[str] | None:
    """Return the words beside a value that deny it or make it a bound, in the group that names their relation."""
    return _RELATION.search(f"{_to_words(before)}{HIDDEN}{_to_words(after)}")


def _is_english(sentence: str, prose: str) -> bool:
    """Test for English words in a sentence, or else around it. A bare list or table, with no prose, counts too."""
    if _ENGLISH.search(sentence):
        return True
    is_bare = not re.search(r"(?:\b[^\W\d]+ +){2}[^\W\d]", prose)
    is_common = len(_ENGLISH.findall(prose)) > _MIN_ENGLISH_SHARE * len(prose.split())
    return (is_bare or is_common) and all(letter.isascii() for letter in sentence if letter.isalpha())


def _to_words(text: str) -> str:
    unquoted = re.sub(r"\n[ \t>]*|[{}&]", " ", mask_markup(text))
    return " ".join(unquoted.split())
