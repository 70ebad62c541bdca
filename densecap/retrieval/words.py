"""Matching a query's words with captions, and with what was said."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import snowballstemmer

from densecap.events import Event

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # in Japanese and Chinese, each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_FILLERS = re.compile("a|an|the|is|are|was|were|be|being|of|to|in|on|at|and|with|its?|his|her|s")
_stem = lru_cache(maxsize=100_000)(snowballstemmer.stemmer("english").stemWord)


class CaptionIndex:
    def __init__(self, captions: Mapping[str, Sequence[Event]]) -> None:
        self._events = [(id, event) for id, events in captions.items() for event in events]
        self._holders: dict[str, list[int]] = defaultdict(list)
        for number, (_, event) in enumerate(self._events):
            for stem in _stems(f"{event.sentence} {event.speech or ''}"):
                self._holders[stem].append(number)

    def matches(self, query: str) -> dict[str, list[Event]]:
        """By video, the events that have any of the query's words.

        Each one's score is its share of those words, where rare words count for more, as in BM25.
        """
        shares: dict[int, float] = defaultdict(float)
        total = 0.0
        for stem in sorted(_stems(query)):
            holders = self._holders.get(stem, [])
            rarity = math.log((len(self._events) + 1) / (len(holders) + 0.5))
            total += rarity
            for number in holders:
                shares[number] += rarity
        found = defaultdict(list)
        for number in sorted(shares):
            id, event = self._events[number]
            found[id].append(replace(event, score=shares[number] / total))
        return dict(found)


def _stems(text: str) -> set[str]:
    words = _WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold())
    return {_stem(word) for word in words if not _FILLERS.fullmatch(word)}
