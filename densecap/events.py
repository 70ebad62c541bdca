"""Stretches of time, and all that is known of a video's. Times are seconds on a player's clock."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of a video; `score`, from 0 to 1, ranks it among its proposer's candidates."""

    start: float
    end: float
    score: float = 1.0
    speech: str | None = field(default=None, kw_only=True, repr=False)
    screen: str | None = field(default=None, kw_only=True, repr=False)


@dataclass(frozen=True, slots=True)
class Event:
    """A stretch of a video and its sentence; `score`, from 0 to 1, is the confidence in it."""

    start: float
    end: float
    sentence: str
    score: float = 1.0
    speech: str | None = field(default=None, kw_only=True)  # what is said in it, if listened for
    screen: str | None = field(default=None, kw_only=True, repr=False)  # what is written, if read
    matched: str | None = field(default=None, kw_only=True, repr=False)  # by a search
    checked: bool = field(default=False, kw_only=True, repr=False)  # by a person
    original: str | None = field(default=None, kw_only=True, repr=False)  # the sentence replaced
    alternatives: tuple[str, ...] = field(default=(), kw_only=True, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Hit:
    """A stretch of the video with the id `video`; `score`, from 0 to 1, is how well it matches."""

    video: str
    start: float
    end: float
    score: float
    kind: str = field(default="picture", kw_only=True)  # or sentence, speech or screen
    text: str = field(default="", kw_only=True)  # the words that matched


@dataclass(frozen=True)
class Timeline:
    """One video's events, whether read, kept or written. A proposal's sentence is empty."""

    id: str = field(default="", compare=False)
    duration: float | None = None
    events: tuple[Event, ...] = ()
    descriptions: tuple[str, ...] = ()  # sentences about the whole video, without times
    split: str | None = None
    ranks: tuple[int, ...] = ()  # from a search: each event's place among all videos' hits, from 1
    # The models, prompt and options that made it, as plain JSON.
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    # The rest is for pages and clips.
    path: Path | None = None  # the video file
    thumbnails: tuple[bytes, ...] = field(default=(), repr=False)  # a JPEG for each event
    references: tuple[Event, ...] = ()
    # Each curve runs from 0 to 1, in values that share the duration evenly.
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict, repr=False)
    candidates: tuple[Segment, ...] = field(default=(), repr=False)  # best first
    # What a page carries of the video: the start, media type and content of each piece.
    media: tuple[tuple[float, str, bytes], ...] = field(default=(), repr=False)

    @property
    def length(self) -> float:
        """The duration or, where that is not known, the end of the last event."""
        return float(self.duration or max((event.end for event in self.events), default=0))


@dataclass(frozen=True, eq=False)
class Results(Mapping[str, list[Any]]):
    """Reads as a mapping from each video's id to its events, or its segments if only `proposed`."""

    timelines: Sequence[Timeline]
    failures: Mapping[str, str] = field(default_factory=dict)  # why a video is missing, or a part
    proposed: bool = False

    @cached_property
    def events(self) -> dict[str, list[Any]]:
        def shown(event: Event) -> Event | Segment:
            if not self.proposed:
                return event
            times = event.start, event.end
            return Segment(*times, event.score, speech=event.speech, screen=event.screen)

        return {one.id: [*map(shown, one.events)] for one in self.timelines}

    @cached_property
    def durations(self) -> dict[str, float]:
        return {one.id: one.length for one in self.timelines}

    def __getitem__(self, id: str) -> list[Any]:
        return self.events[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.timelines)


def temporal_iou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of each of n (start, end) pairs with each of m others: n x m."""
    a = np.asarray(first, dtype=np.float64).reshape(-1, 1, 2)
    b = np.asarray(second, dtype=np.float64).reshape(1, -1, 2)
    shared = (np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])).clip(0)
    union = (a[..., 1] - a[..., 0]) + (b[..., 1] - b[..., 0]) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)
