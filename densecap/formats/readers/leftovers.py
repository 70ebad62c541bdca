"""A word on the keys that were not read, so that no time, sentence or video is lost in silence."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from densecap.formats.readers.collector import Collector
from densecap.formats.readers.fields import EXAMPLE
from densecap.formats.readers.names import ONLY_IN_PAIRS, looks_like_time, plain
from densecap.formats.readers.records import Layout, Record
from densecap.formats.readers.values import (
    Malformed,
    as_seconds,
    is_clock,
    is_list,
    is_time,
    is_time_pair,
    listing,
)

_NO_TIMES = (
    *("id", "ids", "idx", "index", "score", "tokens"),
    *("width", "height", "size", "shape", "resolution", "box"),
)
_NO_SENTENCES = ("label", "url", "type", "speaker")


def check_unused(record: Record, layout: Layout, videos: Collector) -> None:
    """`record` stands for all of its layout."""
    videos.fields_found |= layout.given
    unused = {key: record.get(key) for key in layout.unused}
    times = [key for key, value in unused.items() if _holds_time(key, value)]
    timelike = [key for key in unused if key in times or looks_like_time(key)]
    if not layout.is_timed:
        _check_untimed(unused, times, timelike, layout, videos)
    elif layout.end and not layout.start:
        raise layout.refusal("there is an end but no 'start'")
    elif _is_moment(record, layout):
        remedy = f" If {listing(unused)} holds the end, give `fields='end=KEY'`." * bool(unused)
        videos.warn(f"it gives moments without ends, so each lasts until the next.{remedy}")
    elif timelike:
        used = [key.spelling for key in (layout.start, layout.end, layout.times) if key]
        videos.mention(f"the times are those of {listing(used)}, and not of {listing(timelike)}.")
    prose = [key for key, value in unused.items() if _is_prose(key, value)]
    if prose and layout.is_timed and not layout.sentence:
        videos.warn(f"{listing(prose)} is not read. For sentences, give `fields='sentence=KEY'`.")


def check_one_video(
    rows: Sequence[Any], layout: Layout, videos: Collector, *, strict: bool = False
) -> None:
    """Rows that name no video may do so under an unknown key. Then their times start again."""
    rows = [row for row in rows if isinstance(row, Mapping)]
    starts = [row.get(layout.start.spelling) for row in rows] if layout.start else []
    clocks = [_roughly(start) for start in starts if is_time(start)]
    restarts = any(after <= before for before, after in pairwise(clocks))
    rivals = [key.spelling for role in layout.keys.keys() - {"video"} for key in layout.keys[role]]
    varying = [
        key
        for key in layout.unused
        if len(names := {row[key] for row in rows if isinstance(row.get(key), str)}) > 1
        and not (looks_like_time(key) or key in rivals)
        and (restarts or not all(map(is_time, names)))
    ]
    if varying and restarts and strict:
        raise layout.refusal("the times start again, and there is no 'video'")
    if varying:
        videos.warn(
            f"it is read as one video. If {listing(varying)} names videos, give "
            "`fields='video=KEY'`."
        )


def _check_untimed(
    unused: Record, times: list[Any], timelike: list[Any], layout: Layout, videos: Collector
) -> None:
    if times:
        raise layout.refusal(f"{listing(times)} may hold times, but there is no 'start'")
    amounts = [key for key, value in unused.items() if is_time(value) and not _is_no_time(key)]
    if not (layout.sentence or layout.duration or layout.split):
        said = any(_is_prose(key, value) or is_list(value) for key, value in unused.items())
        if said or len(amounts) > 1 or (unused and not layout.video):
            raise layout.refusal("there is no 'sentence' and no 'timestamps'")
    if timelike or len(amounts) > 1:
        suspects = listing(timelike or amounts)
        videos.warn(f"it is read without times. If {suspects} holds any, give {EXAMPLE}.")


def _holds_time(key: Any, value: Any) -> bool:
    if is_list(value) and len(value) and is_list(value[0]):
        value = value[0]
    if is_clock(value) or (is_time_pair(value) and (is_list(value) or ":" in str(value))):
        return not _is_no_time(key)
    # A number under a name with "time" may well be how long a model took.
    name = plain(str(key))
    is_edge = name in ONLY_IN_PAIRS or looks_like_time(name.replace("time", ""))
    return is_edge and is_time(value) and not _is_no_time(key)


def _is_no_time(key: Any) -> bool:
    return plain(str(key)).endswith(_NO_TIMES)


def _is_prose(key: Any, value: Any) -> bool:
    text = value[0] if is_list(value) and len(value) else value
    return isinstance(text, str) and " " in text and not plain(str(key)).endswith(_NO_SENTENCES)


def _is_moment(record: Record, layout: Layout) -> bool:
    has_length = layout.duration and layout.duration.name in ("duration", "length", "")
    is_single = is_time(record.get(layout.times.spelling)) if layout.times else not layout.end
    return is_single and not has_length


def _roughly(time: Any) -> float:
    try:
        return as_seconds(time.replace(",", ".") if isinstance(time, str) else time, "", fps=1000)
    except Malformed:  # it is reported with its line
        return 0
