"""What every output is written from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from densecap.events import Event, Segment
from densecap.version import __version__

FORMAT_VERSION = 1  # of what densecap adds to a submission
PAGE_DATA_TAG = '<script type="application/json" id="results">'  # a page holds its submission


@dataclass(frozen=True)
class VideoResult:
    """What was found in one video. Each format takes what it has room for."""

    id: str
    duration: float
    events: tuple[Event, ...] | tuple[Segment, ...]
    path: Path | None = None  # the video file
    thumbnails: tuple[bytes, ...] = field(default=(), repr=False)  # a JPEG for each event
    references: tuple[Event, ...] = ()
    # Each curve runs from 0 to 1, in values that share the duration evenly.
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict, repr=False)
    candidates: tuple[Segment, ...] = field(default=(), repr=False)  # best first
    ranks: tuple[int, ...] = ()  # from a search: each event's place among all videos' hits, from 1
    # The run's models, prompt and options, as plain JSON. `write_results` fills it in.
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False)


def sentence_of(event: Event | Segment) -> str:
    return event.sentence if isinstance(event, Event) else ""


def speech_of(event: Event | Segment) -> dict[str, str]:
    """Its field `speech`, if it has one."""
    speech = getattr(event, "speech", None)
    return {} if speech is None else {"speech": speech}


def has_sentences(results: Sequence[VideoResult]) -> bool:
    """False for the results of proposing alone."""
    return not any(isinstance(event, Segment) for result in results for event in result.events)


def in_rank_order(results: Sequence[VideoResult]) -> list[VideoResult]:
    """A result for each hit of a search, best first. Other results stay as they are."""
    hits = [
        replace(result, events=result.events[index : index + 1], ranks=(rank,))
        for result in results
        for index, rank in enumerate(result.ranks)
    ]
    return sorted(hits, key=lambda hit: hit.ranks) or list(results)


def signature(results: Sequence[VideoResult]) -> dict[str, Any]:
    """What a file says of its own making."""
    made = {"provenance": dict(results[0].provenance)} if results and results[0].provenance else {}
    return {"format": FORMAT_VERSION, "version": __version__} | made
