"""METEOR's own normaliser, which runs on text that is already tokenised."""

# ruff: noqa: RUF001 (typographic quotes and dashes are the subject here)

import re
from collections.abc import Mapping

_LETTERS = "A-Za-zÀ-ÖØ-öø-\u017e\u0400-\u0527\u1d00-\u1d7f\ua640-\ua66e\ua67e-\ua697"
_LETTER, _NON_LETTER = f"([{_LETTERS}])", f"([^{_LETTERS}])"
_HAS_LETTER = re.compile(_LETTER)
# Each pass consumes the neighbours that it tests, so their order and number matter.
_PASSES = [
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (rf"[^{_LETTERS}\d\s.,'`‘’-]|\.{{2,}}", r" \g<0> "),
        (r"(\D),(\D)", r"\1 , \2"),
        (r"(\d),(\D)", r"\1 , \2"),
        (r"(\D),(\d)", r"\1 , \2"),
        ("[`‘’]", "'"),
        ("[“”]|''", ' " '),
        ("–", "-"),
        ("--", "-"),
        (rf"([{_LETTERS}\d.])-([{_LETTERS}\d])", r"\1 \2"),
        (f"{_NON_LETTER}'{_NON_LETTER}", r"\1 ' \2"),
        (rf"([^{_LETTERS}\d])'{_LETTER}", r"\1 ' \2"),
        (f"{_LETTER}'{_NON_LETTER}", r"\1 ' \2"),
        (f"{_LETTER}'{_LETTER}", r"\1 '\2"),
        (r"(\d)'(s)", r"\1 '\2"),
    )
]
_UNTOUCHED = b"abcdefghijklmnopqrstuvwxyz0123456789 "
_WORD = re.compile(r"\S+", re.ASCII)


def normalise(tokens: str, prefixes: Mapping[str, bool]) -> str:
    """`prefixes` are the words that keep a dot; True if only before a number."""
    if not tokens.encode().translate(None, _UNTOUCHED):
        return tokens
    text = f" {tokens} "
    for pattern, replacement in _PASSES:
        text = pattern.sub(replacement, text)
    if "." in text:
        words = _WORD.findall(text)
        followed = zip(words, [*words[1:], " "], strict=True)
        text = " ".join(_settle_dot(word, after[0], prefixes) for word, after in followed)
    return " ".join(text.lower().split())


def _settle_dot(word: str, following: str, prefixes: Mapping[str, bool]) -> str:
    rest = word[:-1]
    if not word.endswith(".") or not rest.strip("."):
        return word
    if "." in rest and _HAS_LETTER.search(rest):
        return word.replace(".", "")
    is_prefix = rest in prefixes and (not prefixes[rest] or "0" <= following <= "9")
    return word if is_prefix or "a" <= following <= "z" else f"{rest} ."
