"""Gathering one file's labels by video, and settling what only the whole file tells of times."""

import logging
import math
import statistics
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

from densecap.errors import InputError
from densecap.events import Event, Timeline
from densecap.formats.annotations import is_split, overruns
from densecap.formats.ids import IdIndex
from densecap.formats.readers.names import Fields
from densecap.formats.readers.values import Malformed, at, listing, shown

UNNAMED = ""  # the id that a reader gives the one video of a file that names none

VIDEOS_SAMPLED = 5  # a unit holds for the whole file, and to learn a duration may open a video
LONG_EVENT = 200  # in seconds that is rare, and in milliseconds it is too short
GUESSED_SECONDS = 5.0
_TIME_ROLES = {"start", "end", "times"}


class AtMost(float):
    """An end that gives way to the end of the video."""


OPEN = AtMost("inf")  # the end of a chapter or a moment, which also gives way to the next one


@dataclass(slots=True)
class PartialLabels:
    """The labels of a video whose rows are still being read."""

    events: list[Event] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)
    duration: float | None = None
    split: str | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    fps: float | None = None
    frames: float | None = None
    in_seconds: bool = True  # false while its times are bare numbers, whose unit may be another
    is_open: bool = False  # some event ends with an `AtMost`

    def set_split(self, split: str | None) -> None:
        """A video is trained on or tested on as a whole, so its rows must agree."""
        if split and self.split and split.lower() != self.split.lower():
            raise Malformed(
                f"it is in the splits {shown(self.split)} and {shown(split)}. Keep it in one."
            )
        self.split = self.split or split

    def finish(self, id: str) -> Timeline:
        labels = tuple(self.events), tuple(self.descriptions)
        return Timeline(id, self.duration, *labels, self.split, provenance=self.provenance)


class Collector(dict[str, PartialLabels]):
    """Labels by id, each begun when its video is first mentioned."""

    def __init__(self, name: str, durations: Mapping[str, float], fields: Fields) -> None:
        self.name = name  # that the unnamed video goes by
        self.durations, self.fields = durations, fields
        self.fields_found: set[str] = set()  # the roles whose given keys the file has
        self.notes: dict[str, int] = {}  # each with its level of logging
        self._spellings: dict[str, str] = {}

    def __missing__(self, id: str) -> PartialLabels:
        """macOS keeps accents apart from their letters: both spellings name one video."""
        first = self._spellings.setdefault(unicodedata.normalize("NFC", id), id)
        return self.setdefault(first, PartialLabels())

    @contextmanager
    def in_split(self, name: object) -> Iterator[None]:
        """If `name` is that of a split, the videos begun inside belong to it."""
        before = len(self)
        yield
        for video in islice(self.values(), before, None) if is_split(name) else ():
            video.split = video.split or str(name)

    def warn(self, message: str) -> None:
        self.notes[message] = logging.WARNING

    def mention(self, message: str) -> None:
        self.notes[message] = logging.INFO

    def duration_of(self, id: str) -> float | None:
        """As the file states it, or else as the caller knows it, which may open the video."""
        if id in self and self[id].duration:
            return self[id].duration
        alone = id == UNNAMED and len(self.durations) == 1
        found = next(iter(self.durations)) if alone else self.known.find(id or self.name)
        with suppress(InputError, KeyError):  # a bad video is reported where it is used
            return self.durations[found] if found else None
        return None

    @cached_property
    def known(self) -> IdIndex:
        """The videos that the file is used with."""
        return IdIndex(self.durations)


def settle_times(videos: Collector) -> None:
    bare = {id: video for id, video in videos.items() if video.events and not video.in_seconds}
    unit = _unit(bare, videos) if bare else "s"
    for id, video in bare.items() if unit != "s" else ():
        with at("video", id):
            _convert(video, 1000 if unit == "ms" else video.fps or videos.fields.fps)
    guessed = [id for id, video in videos.items() if video.is_open and not _close_ends(id, videos)]
    if guessed:
        videos.warn(
            f"the last event of {_some(guessed, videos)} has no end, and the file does not give "
            "the video's duration, so its end is a guess."
        )
    if late := [id for id, video in videos.items() if overruns(video.events, video.duration)]:
        videos.warn(
            f"events of {_some(late, videos)} end well after the stated duration. If the times are "
            "not seconds, give `fields='unit=ms'` or `fields='unit=frames,fps=25'`."
        )


def _unit(bare: dict[str, PartialLabels], videos: Collector) -> str:
    """Of the times that are bare numbers."""
    fields = videos.fields
    sample = dict(islice(bare.items(), VIDEOS_SAMPLED))
    is_large = statistics.median(_last(v) / len(v.events) for v in sample.values()) >= LONG_EVENT
    if fields.unit and fields.keys.keys() & _TIME_ROLES:
        if videos.fields_found & _TIME_ROLES:
            return fields.unit
    elif fields.unit:
        # One option serves all files of a command, and the others may well be in seconds.
        if fields.unit == "s" or (
            is_large if fields.unit == "ms" else _stretch(sample, videos) > 1
        ):
            return fields.unit
        videos.mention(f"its times are read as seconds, since as {fields.unit} they are too short.")
        return "s"
    counts_frames = any(video.fps for video in sample.values())
    if not (is_large or counts_frames) or not all(map(_is_whole, bare.values())):
        return "s"
    stretch = _stretch(sample, videos)
    if counts_frames and 1.5 < stretch <= 1.1 * max(video.fps or 0 for video in sample.values()):
        videos.mention("its times are read as frames, at the rate that it states.")  # as in TACoS
        return "frames"
    starts_late = any(event.start >= LONG_EVENT for v in sample.values() for event in v.events)
    if is_large and starts_late and 100 < stretch < 1100:
        raise Malformed(
            "its times run far past the video's end, and look like milliseconds. "
            "If they are, give `fields='unit=ms'`; if not, `fields='unit=s'`."
        )
    if stretch == math.inf and (counts_frames or min(map(_last, sample.values())) >= 5000):
        other = "frames" if counts_frames else "ms"
        videos.warn(
            f"its times are read as seconds. If they are not, give `fields='unit={other}'`."
        )
    return "s"


def _stretch(sample: dict[str, PartialLabels], videos: Collector) -> float:
    """How many times the videos' lengths the events reach; infinite where none is known."""
    ratios = []
    for id, video in sample.items():
        length = video.frames / video.fps if video.frames and video.fps else videos.duration_of(id)
        ratios += [_last(video) / (length + 1)] if length else []
    return statistics.median(ratios) if ratios else math.inf


def _last(video: PartialLabels) -> float:
    return max(event.end if event.end < math.inf else event.start for event in video.events)


def _is_whole(video: PartialLabels) -> bool:
    return not any(event.start % 1 > 0 or event.end % 1 > 0 for event in video.events)


def _convert(video: PartialLabels, per_second: float | None) -> None:
    if not per_second:
        raise Malformed("its times count frames. Give their rate: `fields='unit=frames,fps=25'`.")
    if video.duration and video.duration >= 0.9 * _last(video):  # so it has the same unit
        video.duration /= per_second
    elif video.frames and video.fps:
        video.duration = video.duration or video.frames / video.fps
    video.events = [
        replace(event, start=event.start / per_second, end=type(event.end)(event.end / per_second))
        for event in video.events
    ]


def _close_ends(id: str, videos: Collector) -> bool:
    """An open event lasts until the next begins, or the video ends. False if that is a guess."""
    events, duration = videos[id].events, videos.duration_of(id)
    starts = sorted({event.start for event in events})
    is_known = bool(duration and duration > starts[-1])
    usual = statistics.median([b - a for a, b in pairwise(starts)] or [GUESSED_SECONDS])
    stops = [*starts, duration if duration and is_known else starts[-1] + usual]
    has_guess = False
    for index, event in enumerate(events):
        if event.end == math.inf:
            events[index] = replace(event, end=stops[bisect_right(starts, event.start)])
            has_guess |= event.start == starts[-1] and not is_known
        elif isinstance(event.end, AtMost):
            events[index] = replace(
                event, end=float(min(event.end, stops[-1] if is_known else event.end))
            )
    return not has_guess


def _some(ids: list[str], videos: Collector) -> str:
    names = [id or videos.name for id in ids]
    return (
        f"video {shown(*names)}" if len(names) == 1 else f"{len(ids)} videos ({listing(names[:2])})"
    )
