"""What every annotation, prediction and proposal file is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from densecap.errors import UsageError
from densecap.events import Event

_SAME_SPLIT = {
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validate": "validation",
    "testing": "test",
}


@dataclass(frozen=True)
class VideoLabels:
    """All that a file says of one video, in the file's order and unrepaired."""

    events: tuple[Event, ...] = ()  # a proposal is an event whose sentence is empty
    descriptions: tuple[str, ...] = ()  # sentences about the whole video, without times
    duration: float | None = None
    split: str | None = None


@dataclass(frozen=True)
class Annotations:
    source: str  # names the file in messages
    videos: Mapping[str, VideoLabels]  # by id, as the file spells it
    anonymous: bool = False  # the file names no video: its one id is the file's own name

    @property
    def splits(self) -> tuple[str, ...]:
        """The names of the file's splits, as it spells them."""
        return tuple(dict.fromkeys(video.split for video in self.videos.values() if video.split))

    def has_split(self, split: str) -> bool:
        return _usual_name(split) in map(_usual_name, self.splits)

    def select(self, split: str | None) -> "Annotations":
        """The videos of one split, under any of its usual names; all of them for None."""
        if split is None:
            return self
        if not self.splits:
            raise UsageError(f"{self.source} has no splits. Leave out the split '{split}'.")
        names = {name for name in self.splits if _usual_name(name) == _usual_name(split)}
        if not names:
            raise UsageError(
                f"{self.source} has no split '{split}'. Choose from: {', '.join(self.splits)}."
            )
        return replace(self, videos={id: v for id, v in self.videos.items() if v.split in names})


def _usual_name(split: str) -> str:
    return _SAME_SPLIT.get(split.lower(), split.lower())
