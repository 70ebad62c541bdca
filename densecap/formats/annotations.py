"""What a file of annotations holds, and whether the times of two can both be right."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import median

from densecap.errors import UsageError
from densecap.events import Event, Segment, Timeline
from densecap.formats.ids import IdIndex
from densecap.system.console import log, printable, some_of

_SAME_SPLIT = {
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validate": "validation",
    "testing": "test",
}
_FILLERS = {"", "none", "null", "nan", "n/a", "placeholder", "dummy", "todo", "tbd"}

OTHER_SCALE = 5  # events this many times as long, and mostly after all others, have another unit
_REMEDY = "If its times are not seconds, give `fields='unit=ms'` or `fields='unit=frames,fps=25'`."


@dataclass(frozen=True)
class Annotations:
    source: str  # names the file in messages
    videos: Mapping[str, Timeline]  # by id, as the file spells it
    anonymous: bool = False  # the file names no video: its one id is the file's own name

    @property
    def splits(self) -> tuple[str, ...]:
        """The names of the file's splits, as it spells them."""
        return tuple(dict.fromkeys(video.split for video in self.videos.values() if video.split))

    @property
    def has_only_placeholders(self) -> bool:
        """Whether nothing, or only a filler, stands for the labels, as in a test set's file."""
        videos = self.videos.values()
        texts: set[str] = set()
        for video in videos:
            timed = [event.sentence for event in video.events if event.sentence or event.end > 0]
            texts.update(text.strip(" .").lower() for text in (*timed, *video.descriptions))
            if len(texts - _FILLERS) > 1:
                return False
        spans = {(event.start, event.end) for video in videos for event in video.events}
        if texts <= _FILLERS and not ("" in texts and any(end > 0 for _, end in spans)):
            return True
        # Any other filler is one word repeated, or stands alike in videos that are not alike.
        words = " ".join(texts).split()
        is_brief = len(spans) == 1 and max(spans)[1] <= 1
        if len(words) > 1 and len(set(words)) == 1:
            return True
        says_nothing = len(spans) == 1 or (words and all(start == 0 for start, _ in spans))
        if len({video.duration for video in videos}) > 2 and says_nothing:
            return True
        return is_brief and len(videos) > 1 and all(v.duration != max(spans)[1] for v in videos)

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


def is_split(name: object) -> bool:
    return isinstance(name, str) and _usual_name(name) in _SAME_SPLIT.values()


def overruns(events: Iterable[Event | Segment], duration: float | None) -> bool:
    """Whether an event ends later than a careless annotator or a rounded duration explains."""
    limit = 1.1 * duration + 1 if duration else math.inf
    return any(event.end > limit for event in events)


def _usual_name(split: str) -> str:
    return _SAME_SPLIT.get(split.lower(), split.lower())


def warn_of_misfits(first: Annotations, second: Annotations) -> None:
    index = IdIndex(second.videos)
    alone = len(first.videos) == len(second.videos) == 1
    pairs = {
        id: (labels, second.videos[found])
        for id, labels in first.videos.items()
        if (found := next(iter(second.videos)) if alone else index.find(id))
    }
    for file, other, side in (first, second, 0), (second, first, 1):
        sides = {id: (pair[side], pair[1 - side]) for id, pair in pairs.items()}
        late = [id for id, (ours, theirs) in sides.items() if _is_late(ours, theirs)]
        larger = [id for id, (ours, theirs) in sides.items() if _is_larger(ours, theirs)]
        if ids := late or (larger if 2 * len(larger) > len(pairs) else []):
            log.warning(
                "The times of %s do not fit %s: they run far past its end in %s. %s",
                *(file.source, other.source, printable(some_of(ids)), _REMEDY),
            )


def _is_late(ours: Timeline, theirs: Timeline) -> bool:
    return ours.duration != theirs.duration and overruns(ours.events, theirs.duration)


def _is_larger(ours: Timeline, theirs: Timeline) -> bool:
    if not ours.events or not theirs.events:
        return False
    last = max(event.end for event in theirs.events)
    if median(event.end for event in ours.events) <= OTHER_SCALE / 2 * last:
        return False
    own, other = (median(e.end - e.start for e in side.events) for side in (ours, theirs))
    return own > OTHER_SCALE * other
