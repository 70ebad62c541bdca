"""Gathering one file's labels by video, and what must be said of them."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from densecap.errors import InputError
from densecap.events import Event
from densecap.formats.ids import IdIndex
from densecap.formats.labels import VideoLabels, is_split
from densecap.formats.readers.fields import Fields
from densecap.formats.readers.values import Malformed, shown

UNNAMED = ""  # the id that a reader gives the one video of a file that names none


class AtMost(float):
    """An end that gives way to the end of the video."""


OPEN = AtMost("inf")  # the end of a chapter or a moment, which also gives way to the next one


@dataclass(slots=True)
class Draft:
    """The labels of a video whose rows are still being read."""

    events: list[Event] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)
    duration: float | None = None
    split: str | None = None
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

    def finish(self) -> VideoLabels:
        return VideoLabels(tuple(self.events), tuple(self.descriptions), self.duration, self.split)


class Collector(dict[str, Draft]):
    """Drafts by id, each begun when its video is first mentioned."""

    def __init__(self, name: str, durations: Mapping[str, float], fields: Fields) -> None:
        self.name = name  # that the unnamed video goes by
        self.durations, self.fields = durations, fields
        self.fields_found: set[str] = set()  # the roles whose given keys the file has
        self.notes: dict[str, int] = {}  # each with its level of logging

    def __missing__(self, id: str) -> Draft:
        return self.setdefault(id, Draft())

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
