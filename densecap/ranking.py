"""Ranking the moments of videos that a text describes, by their rows and by their words."""

import math
import re
import unicodedata
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from densecap.events import Hit, Segment
from densecap.features import Features
from densecap.features.spec import nearest
from densecap.scoring.metrics.meteor.lexicon import stem
from densecap.scoring.senses import senses

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # in Japanese and Chinese, each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_FILLERS = re.compile("a|an|the|is|are|was|were|be|being|of|to|in|on|at|and|with|its?|his|her|s")
BY_MEANING = 0.85  # what another word for the same thing is worth
LEAST_SCORE = 0.2  # of a hit

# Strengths are cosines between a text and a row: about 0 for no match, and 0.1 for a good one.
SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9  # over rows: one lucky frame is not a moment
CAPTION_BONUS = 0.1  # for a caption with all the query's words
EVEN_STRENGTH, STEEPNESS = 0.05, 60.0  # chosen on the validation videos of docs/search.md
BACKGROUND_QUANTILE = 0.25
LEAST_DROP = 0.01  # a smaller fall from a peak is noise
# Cosines between two rows.
SAME_SCENE = 0.7
SCENE_WEIGHT = 2.0
DUPLICATE = 0.9
NEIGHBOURING_ROWS = 2


class TextIndex:
    """`texts` are hits waiting for a query: sentences, things said, and lines on the screen."""

    def __init__(self, texts: Iterable[Hit]) -> None:
        self._texts = list(texts)
        self._holders: dict[str, list[int]] = defaultdict(list)
        for number, text in enumerate(self._texts):
            for word in set(words_of(text.text)):
                self._holders[word].append(number)

    def matches(self, query: str) -> dict[str, list[Hit]]:
        """By video, the texts that have any of the query's words, or of their meanings.

        Each one's score is its share of those words, where rare words count for more, as in BM25.
        """
        shares: dict[int, float] = defaultdict(float)
        total = 0.0
        for asked in sorted(set(words_of(query))):
            alike = sorted((_likeness(asked, word), word) for word in self._holders)
            holders = {n: share for share, word in alike if share for n in self._holders[word]}
            rarity = math.log((len(self._texts) + 1) / (len(holders) + 0.5))
            total += rarity
            for number, share in holders.items():
                shares[number] += share * rarity
        found = defaultdict(list)
        for number in sorted(shares):
            text = self._texts[number]
            found[text.video].append(replace(text, score=shares[number] / total))
        return dict(found)


def words_of(text: str) -> list[str]:
    """Those that carry meaning, in small letters and without accents."""
    words = _WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold())
    return [word for word in words if not _FILLERS.fullmatch(word)]


def _likeness(asked: str, word: str) -> float:
    """A couch is a sofa and a man is a person, but a person need not be a man."""
    if stem(asked) == stem(word):
        return 1.0
    wanted, found = senses(asked), senses(word)
    return BY_MEANING * (found.is_concrete and not wanted.means.isdisjoint(found.supports))


def chance_of(strength: ArrayLike) -> np.ndarray:
    """That a moment of this strength shows what was asked for."""
    return expit(STEEPNESS * (np.asarray(strength, np.float64) - EVEN_STRENGTH))


class Evidence:
    """For one query in one video. `captions` are scored by their share of the query's words."""

    def __init__(self, features: Features, cosines: np.ndarray, captions: Sequence[Hit]) -> None:
        self._features, self._cosines = features, cosines
        self._bonus = _caption_bonus(features.times, captions)
        self._sharp = cosines + self._bonus
        self.strengths = self._smoothed(slice(None))

    def moments(self, duration: float) -> Iterator[Segment]:
        """Strongest first, each scored by its peak. None overlaps or merely continues another."""
        edges, free = self._features.edges(duration), self.strengths.copy()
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


def _caption_bonus(times: np.ndarray, captions: Sequence[Hit]) -> np.ndarray:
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
    """`matches` are those of a `TextIndex`. `scale` turns a strength into a score."""

    def __init__(
        self,
        top: int,
        matches: Mapping[str, Sequence[Hit]],
        scale: Callable[[Any], np.ndarray] = chance_of,
        least: float = LEAST_SCORE,
    ) -> None:
        self.hits: list[Hit] = []  # best first
        self._top, self._matches, self._scale, self._least = top, matches, scale, least

    def add_rows(
        self, id: str, duration: float, features: Features, query: np.ndarray
    ) -> np.ndarray:
        """Gives each row's score. Only moments that enter the ranking are worked out."""
        captions = [one for one in self._matches.get(id, ()) if one.kind == "sentence"]
        evidence = Evidence(features, features.rows @ query, captions)
        scores = self._scale(evidence.strengths)
        for moment in evidence.moments(duration) if self._admits(scores.max()) else ():
            hit = Hit(id, moment.start, moment.end, float(self._scale(moment.score)))
            if not self._admits(hit.score):
                break
            beside = (one for one in captions if _overlap(one, hit) and one.score >= LEAST_SCORE)
            said = max(beside, key=lambda one: one.score, default=hit)
            self._add(replace(hit, kind=said.kind, text=said.text))
        return scores

    def add_texts(self, id: str, sentences: bool = True) -> None:
        """Each that has much of the query is a hit, in place of weaker ones at that moment."""
        for text in sorted(self._matches.get(id, ()), key=lambda one: -one.score):
            if text.score < LEAST_SCORE or not self._admits(text.score):
                break
            if text.kind == "sentence" and not sentences:  # `add_rows` has weighed it
                continue
            rivals = [hit for hit in self.hits if hit.video == id and _overlap(hit, text)]
            if not any(hit.score >= text.score or hit.text == text.text for hit in rivals):
                self.hits = [hit for hit in self.hits if hit not in rivals]
                self._add(text)

    def add_hits(self, hits: Sequence[Hit]) -> None:
        """Those that another process found."""
        for hit in [hit for hit in hits if hit not in self.hits]:
            self._add(hit)

    def _admits(self, score: float) -> bool:
        return score >= self._least if len(self.hits) < self._top else score > self.hits[-1].score

    def _add(self, hit: Hit) -> None:
        insort(self.hits, hit, key=lambda hit: -hit.score)
        del self.hits[self._top :]


def _overlap(one: Hit, other: Hit) -> bool:
    return one.start < other.end and other.start < one.end
