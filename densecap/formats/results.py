"""What every output is written from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from densecap.events import Event, Segment

FORMAT_VERSION = 1  # of what densecap adds to a submission
PAGE_DATA_TAG = '<script type="application/json" id="results">'  # a page holds its submission


@dataclass(frozen=True)
class VideoResult:
    """What was found in one video. Only the HTML page uses the fields after `events`."""

    id: str
    duration: float
    events: tuple[Event, ...] | tuple[Segment, ...]
    path: Path | None = None  # the video file
    thumbnails: tuple[bytes, ...] = field(default=(), repr=False)  # a JPEG for each event
    references: tuple[Event, ...] = ()
    # Each curve runs from 0 to 1, in values that share the duration evenly.
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict, repr=False)
    candidates: tuple[Segment, ...] = field(default=(), repr=False)  # best first


def sentence_of(event: Event | Segment) -> str:
    return event.sentence if isinstance(event, Event) else ""


def has_sentences(results: Sequence[VideoResult]) -> bool:
    """False for the results of proposing alone."""
    return not any(isinstance(event, Segment) for result in results for event in result.events)
