"""The best moments for one query, over videos that are seen one at a time."""

from bisect import insort
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from densecap.events import Event
from densecap.features import Features
from densecap.retrieval.moments import Evidence


@dataclass(frozen=True, slots=True)
class Hit:
    """A stretch of the video with the id `video`; `score`, from 0 to 1, is how well it matches."""

    video: str
    start: float
    end: float
    score: float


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

    def _admits(self, score: float) -> bool:
        return len(self.hits) < self._top or score > self.hits[-1].score

    def _add(self, hit: Hit) -> None:
        insort(self.hits, hit, key=lambda hit: -hit.score)
        del self.hits[self._top :]
