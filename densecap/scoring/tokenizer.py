"""PTB tokenisation as pycocoevalcap does it: lower case, and most punctuation dropped."""

# ruff: noqa: RUF001 (typographic quotes and dashes are the subject here)

import re
import unicodedata
from collections.abc import Iterable, Iterator

from densecap.scoring.token_rules import PLAIN_WORD, RULES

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
