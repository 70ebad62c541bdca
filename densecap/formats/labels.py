"""What every annotation, prediction and proposal file is read into."""

from collections.abc import Mapping
from dataclasses import dataclass

from densecap.events import Event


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
