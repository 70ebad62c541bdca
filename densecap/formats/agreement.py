"""Whether the times of two files about the same videos can both be right."""

from statistics import median

from densecap.formats.ids import IdIndex
from densecap.formats.labels import Annotations, VideoLabels, overruns
from densecap.system.console import log, printable, some_of

OTHER_SCALE = 5  # events this many times as long, and mostly after all others, have another unit
_REMEDY = "If its times are not seconds, give `fields='unit=ms'` or `fields='unit=frames,fps=25'`."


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


def _is_late(ours: VideoLabels, theirs: VideoLabels) -> bool:
    return ours.duration != theirs.duration and overruns(ours.events, theirs.duration)


def _is_larger(ours: VideoLabels, theirs: VideoLabels) -> bool:
    if not ours.events or not theirs.events:
        return False
    last = max(event.end for event in theirs.events)
    if median(event.end for event in ours.events) <= OTHER_SCALE / 2 * last:
        return False
    own, other = (median(e.end - e.start for e in side.events) for side in (ours, theirs))
    return own > OTHER_SCALE * other
