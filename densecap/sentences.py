"""Where a sentence ends, in any language: the one rule for replies, transcripts and subtitles."""

import re
from itertools import pairwise

TITLES = frozenset({"Mr", "Mrs", "Ms", "Dr", "St", "Mt", "Jr", "vs"})
_STOP = re.compile(
    r"([.!?])[\"'\u201d\u00bb)]{0,4}(?=\s+(\S)|\s*\Z)|[。\uff01\uff1f।؟][\u201d」\"]*"
)
_LAST_WORD = re.compile(r"\w*\Z")
_INITIAL_OR_ORDINAL = re.compile(r"[A-Z]|\d\d?")
_LONGEST_SHORT_FORM = 3


def sentence_ends(text: str) -> list[int]:
    """A full stop after a title, an initial or an ordinal, or before a small letter, is none."""
    return [stop.end() for stop in _STOP.finditer(text) if not _goes_on(text, stop)]


def split_sentences(text: str) -> list[str]:
    edges = [0, *sentence_ends(text), len(text)]
    return [part for a, b in pairwise(edges) if (part := text[a:b]).strip()]


def _goes_on(text: str, stop: re.Match[str]) -> bool:
    if stop[1] != ".":
        return False
    word = _LAST_WORD.findall(text, max(0, stop.start() - _LONGEST_SHORT_FORM - 1), stop.start())[0]
    is_doubtful = stop[2] and (stop[2].islower() or _INITIAL_OR_ORDINAL.fullmatch(word))
    return word in TITLES or bool(is_doubtful)
