"""Gathering labels by video from files that give them a row at a time."""

from dataclasses import dataclass, field

from densecap.events import Event
from densecap.formats.labels import VideoLabels
from densecap.formats.readers.values import Malformed, shown

Videos = dict[str, VideoLabels]

UNNAMED = ""  # the id that a reader gives the one video of a file that names none


@dataclass
class Draft:
    """The labels of a video whose rows are still being read."""

    events: list[Event] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)
    duration: float | None = None
    split: str | None = None

    def set_split(self, split: str | None) -> None:
        """A video is trained on or tested on as a whole, so its rows must agree."""
        if split and self.split and split.lower() != self.split.lower():
            raise Malformed(
                f"it is in the splits {shown(self.split)} and {shown(split)}. Keep it in one."
            )
        self.split = self.split or split


class Collector(dict[str, Draft]):
    """Drafts by id, each begun when its video is first mentioned."""

    def __missing__(self, id: str) -> Draft:
        return self.setdefault(id, Draft())

    def finish(self) -> Videos:
        return {
            id: VideoLabels(tuple(v.events), tuple(v.descriptions), v.duration, v.split)
            for id, v in self.items()
        }
