"""Ranking the moments of videos that a text describes, by their rows and by their words."""

import math
import re
import unicodedata
from bisect import insort
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import snowballstemmer

from densecap.events import Event, Hit, Segment
from densecap.features import Features
from densecap.features.spec import nearest

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # in Japanese and Chinese, each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_FILLERS = re.compile("a|an|the|is|are|was|were|be|being|of|to|in|on|at|and|with|its?|his|her|s")
_stem = lru_cache(maxsize=100_000)(snowballstemmer.stemmer("english").stemWord)

# Strengths are cosines between a text and a row: about 0 for no match, and 0.1 for a good one.
SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9  # over rows: one lucky frame is not a moment
CAPTION_BONUS = 0.1  # for a caption with all the query's words
BACKGROUND_QUANTILE = 0.25
LEAST_DROP = 0.01  # a smaller fall from a peak is noise
# Cosines between two rows.
SAME_SCENE = 0.7
SCENE_WEIGHT = 2.0
DUPLICATE = 0.9
NEIGHBOURING_ROWS = 2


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


class Evidence:
    """For one query in one video. `captions` are scored by their share of the query's words."""

    def __init__(self, features: Features, cosines: np.ndarray, captions: Sequence[Event]) -> None:
        self._features, self._cosines = features, cosines
        self._bonus = _caption_bonus(features.times, captions)
        self._sharp = cosines + self._bonus
        self.strengths = self._smoothed(slice(None))

    def moments(self, duration: float) -> Iterator[Segment]:
        """Strongest first, each scored by its peak. None overlaps or merely continues another."""
        times, free = self._features.times, self.strengths.copy()
        edges = np.r_[0, (times[:-1] + times[1:]) / 2, duration]
        background = float(np.quantile(self._sharp, BACKGROUND_QUANTILE))
        taken: list[slice] = []
        while free[peak := int(free.argmax())] > -np.inf:
            first = max((span.stop for span in taken if span.stop <= peak), default=0)
            stop = min((span.start for span in taken if span.start > peak), default=len(free))
            span = self._grow(peak, free[peak], slice(first, stop), background)
            if not any(self._continues(span, other) for other in taken):
                yield Segment(float(edges[span.start]), float(edges[span.stop]), float(free[peak]))
            taken.append(span)
            free[span] = -np.inf
            # The rows next to a moment owed some of their strength to it.
            for side in slice(first, span.start), slice(span.stop, stop):
                if side.start < side.stop:
                    free[side] = np.minimum(free[side], self._smoothed(side))

    def _smoothed(self, rows: slice) -> np.ndarray:
        padded = np.pad(self._cosines[rows], len(SMOOTHING) // 2, "edge")
        return np.convolve(padded, SMOOTHING, "valid") + self._bonus[rows]

    def _grow(self, peak: int, height: float, room: slice, background: float) -> slice:
        """The run of rows around `peak` that gains the most.

        A row gains if it is stronger than halfway from the background to the peak, and if it looks
        like the peak. Summing lets a moment pass over a short shot of something else.
        """
        rows = self._features.rows
        drop = max((height - background) / 2, LEAST_DROP)
        gains = 1 + (self._sharp[room] - height) / drop
        gains += SCENE_WEIGHT * (rows[room] @ rows[peak] - SAME_SCENE)
        before, after = gains[: peak - room.start][::-1], gains[peak - room.start + 1 :]
        back, ahead = (int(np.r_[0, side.cumsum()].argmax()) for side in (before, after))
        return slice(peak - back, peak + 1 + ahead)

    def _continues(self, span: slice, other: slice) -> bool:
        if max(span.start - other.stop, other.start - span.stop) > NEIGHBOURING_ROWS:
            return False
        one, two = (self._features.rows[rows].mean(axis=0) for rows in (span, other))
        return bool(one @ two > DUPLICATE * np.linalg.norm(one) * np.linalg.norm(two))


def _caption_bonus(times: np.ndarray, captions: Sequence[Event]) -> np.ndarray:
    """The share is squared, since a few words in common say little."""
    bonus = np.zeros(len(times))
    spans = np.array([(event.start, event.end) for event in captions]).reshape(-1, 2)
    middles = nearest(times, spans.mean(axis=1))  # for an event that falls between two rows
    for event, (first, stop), middle in zip(
        captions, times.searchsorted(spans), middles, strict=True
    ):
        within = bonus[first:stop] if first < stop else bonus[middle : middle + 1]
        np.maximum(within, CAPTION_BONUS * event.score**2, out=within)
    return bonus


class Ranking:
    """`matches` are those of a `CaptionIndex`. Hits found in rows are scored by their strength."""

    def __init__(self, top: int, matches: Mapping[str, Sequence[Event]]) -> None:
        self.hits: list[Hit] = []  # best first
        self._top, self._matches = top, matches

    def add_rows(
        self, id: str, duration: float, features: Features, query: np.ndarray
    ) -> np.ndarray:
        """Gives each row's strength. Only moments that enter the ranking are worked out."""
        evidence = Evidence(features, features.rows @ query, self._matches.get(id, ()))
        if self._admits(evidence.strengths.max()):
            for moment in evidence.moments(duration):
                if not self._admits(moment.score):
                    break
                self._add(Hit(id, moment.start, moment.end, moment.score))
        return evidence.strengths

    def add_captions(self, id: str) -> None:
        """Without rows, the matching events are the hits, less those that overlap a better one."""
        kept: list[Event] = []
        for event in sorted(self._matches.get(id, ()), key=lambda event: -event.score):
            if not self._admits(event.score):
                break
            if not any(event.start < other.end and other.start < event.end for other in kept):
                kept.append(event)
                self._add(Hit(id, event.start, event.end, event.score))

    def add_hits(self, hits: Sequence[Hit]) -> None:
        """Those that another process found."""
        for hit in [hit for hit in hits if hit not in self.hits]:
            self._add(hit)

    def _admits(self, score: float) -> bool:
        return len(self.hits) < self._top or score > self.hits[-1].score

    def _add(self, hit: Hit) -> None:
        insort(self.hits, hit, key=lambda hit: -hit.score)
        del self.hits[self._top :]
