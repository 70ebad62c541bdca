"""From a record, which is a table's row or a JSON object, to labels. No key is lost in silence."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from densecap.events import Event
from densecap.formats.readers.collector import OPEN, AtMost, Collector, PartialLabels
from densecap.formats.readers.names import (
    EXAMPLE,
    MOMENTS,
    NAMES,
    ONLY_IN_PAIRS,
    Key,
    Keys,
    looks_like_time,
    plain,
)
from densecap.formats.readers.values import (
    Malformed,
    as_duration,
    as_list,
    as_number,
    as_pair,
    as_seconds,
    as_text,
    each,
    is_clock,
    is_list,
    is_time,
    is_time_pair,
    listing,
    lists_pairs,
    shown,
)

Record = Mapping[Any, Any]

TEXTS = ("screen", "matched", "original")
REVIEW = frozenset({*TEXTS, "checked", "alternatives"})  # as densecap writes them
_NUMBERS = (int, float)
_ROLES = [role for role in NAMES if role != "events"]

_NO_TIMES = (
    *("id", "ids", "idx", "index", "score", "tokens"),
    *("width", "height", "size", "shape", "resolution", "box"),
)
_NO_SENTENCES = ("label", "url", "type", "speaker")


@dataclass(frozen=True, slots=True)
class Layout:
    """The key that holds each role in records of one kind."""

    spellings: Sequence[Any]  # of all its keys
    keys: Keys
    video: Key | None
    start: Key | None
    end: Key | None
    times: Key | None
    sentence: Key | None
    speech: Key | None
    score: Key | None
    duration: Key | None
    split: Key | None
    fps: Key | None
    frames: Key | None
    is_timed: bool
    may_list_events: bool

    @classmethod
    def of(cls, spellings: Sequence[Any], keys: Keys) -> "Layout":
        first = {role: rivals[0] for role, rivals in keys.items() if rivals}
        for role, other in ("start", "end"), ("end", "start"):
            lone = role in first and other not in first
            if lone and (first[role].name in ONLY_IN_PAIRS or "times" in first):
                del first[role]
        if "speech" in first and not first.keys() & {"sentence", "score"}:  # so a transcript
            first["sentence"] = first.pop("speech")
        if "start" in first and "times" in first:
            rough = first["start"].unit == "frames" and first["times"].name not in MOMENTS[1:]
            for role in ("start", "end") if rough else ("times",):
                del first[role]
        is_timed = bool(first.keys() & {"start", "end", "times"})
        return cls(
            spellings,
            keys,
            **{role: first.get(role) for role in _ROLES},
            is_timed=is_timed,
            may_list_events="events" in keys or not is_timed,
        )

    @property
    def unused(self) -> list[Any]:
        used = {key.spelling for role in _ROLES if (key := getattr(self, role))}
        return [spelling for spelling in self.spellings if spelling not in used | REVIEW]

    @property
    def given(self) -> set[str]:
        """The roles whose keys the user named."""
        return {role for role, rivals in self.keys.items() if rivals and not rivals[0].name}

    def refusal(self, fault: str) -> Malformed:
        keys = listing(self.spellings)
        return Malformed(f"{fault} among {keys}. Say which is which, as in {EXAMPLE}.")


def add_record(record: Record, layout: Layout, video: PartialLabels, videos: Collector) -> None:
    """A record is one event, several with their times in a list, or sentences without times."""
    if layout.split or layout.fps:
        add_facts(record, layout, video)
    times = _times(record, layout)
    said = record.get(layout.sentence.spelling, ()) if layout.sentence else ()
    if said is None and layout.sentence and layout.sentence.name not in ("sentence", "caption"):
        said = ()
    if times is None:
        add_facts(record, layout, video, of_video=True)
        if not layout.is_timed or said not in (None, ""):
            video.descriptions += _texts(said)
    elif lists_pairs(times):
        add_facts(record, layout, video, of_video=True)
        pairs = zip(times, _sentence_for_each(len(times), said, layout.sentence), strict=True)
        video.events += each(
            "event", pairs, lambda p: Event(*_span(p[0], layout, video, videos), as_text(p[1]))
        )
    else:
        start, end = _span(times, layout, video, videos)
        if key := layout.duration:
            if end is OPEN and _is_length(key):
                length = _seconds(record.get(key.spelling), key, "length", video, videos)
                end = as_number(round(start + length, 9), "the end")
            else:
                add_facts(record, layout, video, of_video=not key.name or not _is_length(key))
        score = _score(record.get(layout.score.spelling)) if layout.score else 1.0
        speech = record.get(layout.speech.spelling) if layout.speech else None
        speech = speech if isinstance(speech, str) else None
        review = {} if REVIEW.isdisjoint(record) else _review(record)
        for sentence in (said,) if isinstance(said, str) else _texts(said) or ("",):
            video.events.append(Event(start, end, sentence, score, speech=speech, **review))


def _review(record: Record) -> dict[str, Any]:
    """A spreadsheet spells a tick in many ways."""
    others = record.get("alternatives")
    return {
        "checked": str(record.get("checked")).lower() in ("true", "1", "1.0", "yes", "y", "x"),
        **{name: text for name in TEXTS if isinstance(text := record.get(name), str) and text},
        "alternatives": tuple(map(as_text, others)) if isinstance(others, list | tuple) else (),
    }


def add_facts(record: Record, layout: Layout, video: PartialLabels, of_video: bool = False) -> None:
    """What a record says of its video. `of_video` says that its duration is the video's too."""
    if layout.split and (split := record.get(layout.split.spelling)) is not None:
        video.set_split(as_text(split, "the split"))
    if layout.fps:
        video.fps = _count(record.get(layout.fps.spelling)) or video.fps
    if layout.frames:
        video.frames = _count(record.get(layout.frames.spelling))
    if of_video and (key := layout.duration) and (stated := record.get(key.spelling)) is not None:
        per_second = {"ms": 1000, "frames": video.fps}.get(key.unit or "s", 1)
        if per_second and (duration := as_duration(stated)):
            video.duration = duration if is_clock(stated) else duration / per_second


def _count(value: Any) -> float | None:
    """None for what is no number: it is needed only where times count frames."""
    with suppress(Malformed):
        return as_duration(value.replace(",", ".") if isinstance(value, str) else value)
    return None


def _times(record: Record, layout: Layout) -> Any:
    """A pair, a list of pairs, or None, as the file writes them."""
    if layout.times:
        times = record.get(layout.times.spelling)
        if type(times) is list or times is None or is_list(times):
            return times
        if layout.times.name in (*MOMENTS, "") and is_time(times):
            return times, OPEN
        return as_pair(times)
    if not layout.start:
        return None
    start: Any = record.get(layout.start.spelling)
    end = record.get(layout.end.spelling) if layout.end else OPEN
    if is_list(start):  # a list for each column
        ends = [OPEN] * len(start) if end is OPEN else as_list(end, "the list of ends")
        if len(start) != len(ends):
            raise Malformed(f"there are {len(start)} starts but {len(ends)} ends. Give both.")
        return list(zip(start, ends, strict=True))
    if start is None and (end is None or end is OPEN):
        return None
    if start is None or end is None:
        empty = "start" if start is None else "end"
        raise Malformed(f"the {empty} is empty. Give both times, or none for the whole video.")
    return start, end


def _span(
    times: Any, layout: Layout, video: PartialLabels, videos: Collector
) -> tuple[float, float]:
    start, end = times if type(times) is list and len(times) == 2 else as_pair(times)
    is_bare = layout.times and not layout.times.unit
    if is_bare and type(start) in _NUMBERS and type(end) in _NUMBERS and 0 <= start <= end < 1e9:
        video.in_seconds = False
        return float(start), float(end)  # nearly every pair, so it goes first
    return (
        _seconds(start, layout.start or layout.times, "start", video, videos),
        _seconds(end, layout.end or layout.times, "end", video, videos),
    )


def _seconds(
    value: Any, key: Key | None, role: str, video: PartialLabels, videos: Collector
) -> float:
    if isinstance(value, AtMost):
        video.is_open = True
        return value
    number = as_seconds(value, f"the {role}", video.fps or videos.fields.fps)
    if is_clock(value):
        return number
    if not key or not key.unit:
        video.in_seconds = False
        return number
    if key.unit == "frames" and not (video.fps or videos.fields.fps):
        raise Malformed(f"{shown(key.spelling)} counts frames. Give their rate: `fields='fps=25'`.")
    return number / ({"s": 1, "ms": 1000}.get(key.unit) or video.fps or videos.fields.fps or 1)


def _is_length(duration: Key) -> bool:
    """Beside an event's times, a plain "duration" is most likely the event's."""
    return duration.name in ("duration", "length", "")


def _sentence_for_each(count: int, said: Any, key: Key | None) -> Sequence[Any]:
    if not key or (isinstance(said, str) and key.name not in ("sentences", "captions")):
        return [said or ""] * count  # one query, and each stretch that answers it
    if len(said := as_list(said, "the list of sentences")) != count:
        raise Malformed(
            f"there are {count} timestamps but {len(said)} sentences. Give each event both."
        )
    return said


def _texts(said: Any) -> Sequence[str]:
    return each("sentence", said, as_text) if is_list(said) else (as_text(said),)


def _score(score: Any) -> float:
    if type(score) is float and math.isfinite(score):
        return score
    if isinstance(score, list) and len(score) == 1:  # as BMT writes it
        score = score[0]
    return 1.0 if score is None else as_number(score, "the score")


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
