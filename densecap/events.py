"""Stretches of time, with and without a sentence. All times are seconds on a player's clock."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of a video; `score`, from 0 to 1, ranks it among its proposer's candidates."""

    start: float
    end: float
    score: float = 1.0


@dataclass(frozen=True, slots=True)
class Event:
    """A stretch of a video and its sentence; `score`, from 0 to 1, is the confidence in it."""

    start: float
    end: float
    sentence: str
    score: float = 1.0
    speech: str | None = field(default=None, kw_only=True)  # what is said in it, if listened for


@dataclass(frozen=True, slots=True)
class SpokenSegment(Segment):
    speech: str = ""


def with_speech(span: Event | Segment, speech: str) -> Event | Segment:
    if isinstance(span, Event):
        return replace(span, speech=speech)
    return SpokenSegment(span.start, span.end, span.score, speech)


def temporal_iou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of each of n (start, end) pairs with each of m others: n x m."""
    a = np.asarray(first, dtype=np.float64).reshape(-1, 1, 2)
    b = np.asarray(second, dtype=np.float64).reshape(1, -1, 2)
    shared = (np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])).clip(0)
    union = (a[..., 1] - a[..., 0]) + (b[..., 1] - b[..., 0]) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)
