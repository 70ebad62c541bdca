"""PTB tokenisation as pycocoevalcap does it: lower case, and most punctuation dropped.

Each kind of token that Stanford CoreNLP 3.4.1 finds in captions has a pattern. The longest match
wins, and the earlier rule on a tie. Where a pattern has a group `token`, the rest of it is
context: it counts towards the length, but is read again as the next token.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator

# ruff: noqa: RUF001 (typographic quotes and dashes are the subject here)


MAX_TOKEN_CHARACTERS = 500  # how far a rule looks ahead, so that time stays linear

_DROPPED = {"", "'", "''", "`", "``", ".", "?", "!", ",", ":", ";", "-", "--", "..."}
_RENAMED = {
    **dict.fromkeys(['"', "&quot;", "&apos;", "&nbsp;", "&mdash;", "&ndash;", "---", "----"], ""),
    **dict.fromkeys("–—―‒‐‑…«»‹›‛", ""),
    **{"[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-", "&lt;": "<", "&gt;": ">"},
    **{"£": "#", "€": "$", "¤": "$", "¢": "cents"},
    **{"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"},
}
_RESPELT = str.maketrans({"(": "-lrb-", ")": "-rrb-", " ": "\xa0", "\xad": None})
_QUOTES = str.maketrans({"’": "'", "‘": "`", "“": "``", "”": "''"})
_QUOTE_OR_CLITIC = re.compile("[`‘’“”]+|’(?:[msd]|re|ve|ll)|n[’‘]t")
_VISIBLE = re.compile(r"\S")
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1f\x85\u2028\u2029\ud800-\udfff]")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
# A word that may join a neighbour, or settle its dot, or whose own dot depends on the next
_SEES_NEIGHBOUR = re.compile(r"^\d|<|(?<![A-Za-z])[A-Za-z]\.$")
_NEEDS_CONTEXT = "\n"


def _any_case(words: str) -> str:
    return f"(?i:{'|'.join(sorted(words.split(), key=len, reverse=True))})"


def _capitalised(words: str) -> str:
    return f"(?=[A-Z]){_any_case(words)}"


_ALNUM = r"[^\W_²³¹¼-¾⁰-₉⅐-↉]"
_LETTER = r"[^\W\d_²³¹¼-¾⁰-₉⅐-↉]"
_MARKS = "\u00ad\u0300-\u036f\u0591-\u05bd\u064b-\u065e\u0900-\u0903\u093c-\u094e\u0e31-\u0e3a"
_WORD_PART = rf"(?:{_LETTER}|[{_MARKS}])(?:{_ALNUM}|[{_MARKS}])*+"
_WORD = rf"{_WORD_PART}(?:[.!?]{_WORD_PART})*"
_APOSTROPHE = "['’]"
_ANY_APOSTROPHE = "['’`‘]"
_CLITIC = rf"{_APOSTROPHE}(?i:[msd]|re|ve|ll)"
_NOT = rf"[nN]{_ANY_APOSTROPHE}[tT]"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"
_COMPOUND_PART = rf"(?:[dDoOlL]{_ANY_APOSTROPHE}{_ALNUM})?{_ALNUM}++"
_COMPOUND = rf"{_COMPOUND_PART}(?:[-_‐‑]{_COMPOUND_PART})*"
_DOTTED_COMPOUND = rf"[A-Za-z0-9][A-Za-z0-9.,]*+(?:-(?:{_INITIALS}\.|[A-Za-z0-9]+))+"
_SLASH_PART = r"[A-Za-z0-9]++(?:-[A-Za-z]+){0,2}"
_COMPANY = r"[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"
_TAG_NAME = r"[A-Za-z][A-Za-z0-9_:.-]*+"
_TAG_ATTRIBUTE = rf"""{_TAG_NAME}(?: *= *(?:'[^']*'|"[^"]*"))?"""
_TAG = rf"<(?:[!?][A-Za-z-][^>]*|{_TAG_NAME}(?: +{_TAG_ATTRIBUTE})* */?|/{_TAG_NAME}) *>"
_URL_END = r"""[^\s"<>|.!?(){},-]"""
_URL_PATH = rf"""(?:/[^\s"<>|()]+{_URL_END})?"""
_EYE = "[-^x=~<>']"
_MAIL_PART = r"""[^\s"<>|(){}.]+"""

# These may also end a sentence, so they win over a word that runs on by one letter.
_FINAL_ABBREVIATION = "|".join([
    _any_case(
        "jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri "
        "ala ariz calif colo conn ct dak fla ga ind kan kans ky md mich minn mo mont neb nev "
        "okla penn tenn va vt wis wisc wyo inc co cos corp pty ptys pte ppty ltd plc rt "
        r"bancorp bhd assn univ intl sys tel est ext sq jr sr bros ed\.d ph\.d blvd rd esq "
        "etc al seq bldg"
    ),
    _capitalised("ark az del ill la mass miss ore pa tex wash"),
])  # fmt: skip
_TITLE = _any_case(
    "mr mrs ms dr drs prof profs sen sens rep reps atty attys lt col gen messrs gov govs adm "
    "rev maj sgt cpl pvt capt st ste ave pres lieut hon brig cmdr comdr pfc spc supt supts det "
    "mt ft adj adv asst assoc ens insp mlle mme msgr sfc vs alex wm jos cie cf treas "
    "invt elec natl mfg mtg dept ph"
)
_BEFORE_NUMBER = _any_case("ca fig figs prop no nos art pp op")
_SENTENCE_OPENER = _capitalised(
    r"a about according additionally after an as at but earlier he her here however if in it "
    r"last many more mr\. ms\. now once one other our she since so some such that the their "
    "then there these they this we when while what yet you"
)

_SPLIT_WORDS = "cannot|gonna|wanna|gotta|gimme|lemme"
# A short cut for most of any caption: a word that no rule changes, with a mark that all drop
PLAIN_WORD = re.compile(
    rf"(?!(?i:{_SPLIT_WORDS})|(?:[A-Za-z]|{_FINAL_ABBREVIATION}|{_TITLE}|{_BEFORE_NUMBER})\.)"
    r"([A-Za-z]+)[,.]?(?:\s|\Z)"
)

RULES = [
    re.compile(pattern)
    for pattern in (
        r"(?i:c\+\+|[cf]#)",
        rf"(?i:(?={_SPLIT_WORDS})(?P<token>...)(?:not|..))",
        r"(?i:(?P<token>'t)(?:is|was))",
        _TAG,
        r"&(?i:amp|quot|apos|lt|gt|nbsp|mdash|ndash|#\d+);",
        rf"(?P<token>{_WORD}){_CLITIC}",
        rf"(?P<token>[A-Za-z]*[A-MO-Za-mo-z]){_NOT}",
        _WORD,
        # Words that keep their apostrophe
        rf"{_APOSTROPHE}(?i:n{_APOSTROPHE}|em|till?|cause|[2-9]0s)|’[nN]",
        r"(?P<token>'[nN])\s",
        rf"(?i:[ldj]|dunkin|somethin|ol){_APOSTROPHE}",
        rf"[A-HJ-XZn]{_ANY_APOSTROPHE}{_LETTER}{{2,}}",
        rf"{_LETTER}+[aeiouyAEIOUY]{_ANY_APOSTROPHE}[aeiouA-Z]{_LETTER}*",
        _any_case(r"cont'd\. nor'easter c'mon e'er s'mores ev'ry li'l nat'l o'o"),
        rf"(?P<token>[yY]{_APOSTROPHE}){_LETTER}",
        # Addresses and handles
        rf"""(?i:https?)://[^\s"<>|(){{}}]+{_URL_END}""",
        rf"""(?i:www)\.(?:[^\s"<>|.!?(){{}},]++\.)+[a-zA-Z]{{2,4}}{_URL_PATH}""",
        rf"""(?:[^\s"`'<>|.!?(){{}},-_$]++\.)+(?i:com|net|org|edu){_URL_PATH}""",
        rf"""<?[a-zA-Z0-9][^\s"<>|(){{}}]*@(?:{_MAIL_PART}\.)*{_MAIL_PART}>?""",
        rf"@[a-zA-Z_][a-zA-Z_0-9]*|#{_LETTER}+",
        rf"(?P<token>{_CLITIC})[^A-Za-z]",
        rf"(?P<token>{_NOT})[^A-Za-z]",
        # Numbers
        r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}",
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        r"(?:\d{1,4}[- \xa0])?\d{1,4}\\?/\d{1,4}",
        rf"(?P<token>{_APOSTROPHE}\d\d)\s",
        r"(?:\(\d{2,3}\)[ \xa0]?|\+{0,2}(?:\d{2,4}[- \xa0])?\d{2,4}[- \xa0])"
        r"\d{3,4}[- \xa0]?\d{3,5}",
        r"(?i:-[lr][rcs]b-)",
        rf"{_SLASH_PART}(?:\\?/{_SLASH_PART}){{1,2}}",
        r"[A-Z]*\$",
        # Words that keep their dot
        rf"(?P<token>[A-Za-z])\.\s+(?:{_SENTENCE_OPENER}|{_TAG})\s",
        rf"(?P<token>(?:{_FINAL_ABBREVIATION})\.)(?s:..)",
        rf"(?:{_INITIALS}|{_TITLE}|[A-Za-z])\.",
        rf"(?P<token>{_BEFORE_NUMBER}\.)\s?\d",
        *(rf"(?P<token>{word}\.)[,;:]" for word in (_WORD, _COMPOUND, _DOTTED_COMPOUND, _COMPANY)),
        _DOTTED_COMPOUND,
        _COMPOUND,
        _COMPANY,
        # Smileys and runs of marks
        r"(?P<token>[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])[^A-Za-z0-9]",
        rf"{_EYE}_{_EYE}|\({_EYE}[_.]?{_EYE}\)",
        r"\.{3,}|-+|[?!]+|\*+|#+|@+|_+|<<|>>|''|[`‘’“”]{1,2}",
        r"(?P<token>')[A-Za-z]\S",
        _CLITIC,
        _NOT,
        r"\S",
    )
]


def blank_non_ascii(text: str) -> str:
    return text if text.isascii() else _NON_ASCII.sub(" ", text)


def one_line(text: str) -> str:
    return _LINE_BREAK.sub(" ", text)


class Tokenizer(dict[str, str]):
    """Tokenises captions, each alone. It remembers every word, as most repeat."""

    def __call__(self, captions: Iterable[str]) -> list[str]:
        """The tokens of each caption, joined by spaces."""
        return [self._tokenize(caption) for caption in captions]

    def _tokenize(self, caption: str) -> str:
        tokens = " ".join(filter(None, map(self.__getitem__, caption.split())))
        return scan(caption) if _NEEDS_CONTEXT in tokens else tokens

    def __missing__(self, word: str) -> str:
        if plain := PLAIN_WORD.match(word):
            tokens = plain[1].lower()
        else:
            tokens = _NEEDS_CONTEXT if _SEES_NEIGHBOUR.search(word) else scan(word)
        return self.setdefault(word, tokens)


def scan(caption: str) -> str:
    """Tokenise a caption from left to right, with no memory."""
    spelt = map(_spell, _raw_tokens(one_line(caption) + "  "))
    return " ".join(token for token in spelt if token not in _DROPPED)


def _raw_tokens(text: str) -> Iterator[str]:
    position = 0
    while visible := _VISIBLE.search(text, position):
        start = visible.start()
        if plain := PLAIN_WORD.match(text, start):
            yield plain[1]
            position = plain.end()
            continue
        horizon = start + MAX_TOKEN_CHARACTERS
        matches = [found for rule in RULES if (found := rule.match(text, start, horizon))]
        longest = max(matches, key=re.Match.end)
        position = longest.end(longest.lastgroup or 0)
        yield text[start:position]


def _spell(token: str) -> str:
    token = token.lower()
    if token.isascii() and token.isalpha():
        return token
    if token in _RENAMED:
        return _RENAMED[token]
    if token.startswith("...") or (len(token) == 1 and _is_unknown(token)):
        return ""
    if _QUOTE_OR_CLITIC.fullmatch(token):
        return token.translate(_QUOTES)
    return token.replace("&amp;", "&").translate(_RESPELT)


def _is_unknown(character: str) -> bool:
    """Stanford's tokeniser deletes these: controls, invisible marks and most emoji."""
    invisible = unicodedata.category(character)[0] == "C" or "\ufe00" <= character <= "\ufe0f"
    return invisible or character > "\uffff"
