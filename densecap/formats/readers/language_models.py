"""The files of TimeChat and VTimeLLM, whose events stand inside generated text."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from densecap.events import Event
from densecap.formats.labels import VideoLabels
from densecap.formats.readers.collector import Collector, Draft
from densecap.formats.readers.values import (
    Malformed,
    as_duration,
    as_id,
    as_list,
    as_mapping,
    as_span,
    as_text,
    at,
    each,
    lists_objects,
    required,
    shown,
)

_TIME = r"(\d{1,6}(?:\.\d{1,9})?)"
_SECONDS = re.compile(rf"(?<!\d)(?<!\d\.){_TIME} ?- ?{_TIME} ?seconds\s*[,:]")
_SENTENCE_END = re.compile(r"(?<=\.)\s+")
# An answer is often not valid JSON: it has single quotes, quotes inside, or no end.
_OBJECT = re.compile(r"\{([^{}]*)")
_HUNDREDTHS = re.compile(r"""timestamps['"]\s*:\s*['"]from\s(\d\d?)\sto\s(\d\d?)['"]""", re.I)
_EVENT = re.compile(r"""event['"]\s*:\s*['"]""")

Videos = dict[str, VideoLabels]


def read_answers(data: Any, videos: Collector) -> bool:
    """Read the file if it is one of these."""
    if isinstance(data, Mapping):
        data = data.get("annotations", [data])  # or JSON lines, of which there is only one
    keys = data[0].keys() if lists_objects(data) else set()
    if keys & {"start", "timestamp"}:
        return False
    if keys >= {"vname", "generated_cap"}:
        found = _by_id(data, "vname", _timechat_answer)
    elif keys >= {"video_id", "answer"}:
        found = _vtimellm(data, videos)
    elif keys >= {"image_id", "segments"} and keys & {"caption", "pure_cap"}:
        found = _by_id(data, "image_id", _timechat_reference)
    else:
        return False
    for id, labels in found.items():
        videos[id] = Draft(list(labels.events), list(labels.descriptions), labels.duration)
    unpaired = [id for id, labels in found.items() if labels.descriptions]
    _warn(videos, unpaired, "have not one sentence for each segment, so theirs describe it all")
    _warn(videos, [id for id in found if not found[id].events], "have no event in their answer")
    return True


def _timechat_answer(record: Mapping[str, Any]) -> VideoLabels:
    return VideoLabels(_events_in_prose(as_text(required(record, "generated_cap"))))


def _vtimellm(records: Sequence[Any], videos: Collector) -> Videos:
    records = each("entry", records, lambda record: as_mapping(record, "the entry"))
    captioning = [record for record in records if record.get("task", "captioning") == "captioning"]
    relative = _by_id(captioning, "video_id", _vtimellm_answer)
    known = {id: duration for id in relative if (duration := videos.duration_of(id))}
    if relative and not known:
        raise Malformed(
            "VTimeLLM's times are hundredths of each video, and the videos' durations are not "
            "known. Use it with references that state the durations."
        )
    unknown = [id for id in relative if id not in known]
    _warn(videos, unknown, "have no known duration and are left out")
    return {id: _in_seconds(relative[id], known[id]) for id in known}


def _by_id(records: Sequence[Any], key: str, read: Callable[[Any], VideoLabels]) -> Videos:
    videos = {}

    def add(record: Any) -> None:
        id = as_id(required(as_mapping(record, "the entry"), key))
        with at("video", id):
            videos[id] = read(record)  # a run that is started again appends: the last one counts

    each("entry", records, add)
    return videos


def _events_in_prose(text: str) -> tuple[Event, ...]:
    """Read "90 - 102 seconds, spread margarine. 104 - 110 seconds, ..."."""
    parts = _SECONDS.split(text)[1:]
    return tuple(
        Event(float(start), float(end), sentence.strip())
        for start, end, sentence in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    )


def _timechat_reference(record: Mapping[str, Any]) -> VideoLabels:
    spans = each("event", as_list(required(record, "segments"), "'segments'"), as_span)
    duration = as_duration(record.get("duration"))
    joined = as_text(required(record, "pure_cap", "caption"))
    timed = _events_in_prose(as_text(record.get("caption", "")))
    for sentences in [event.sentence for event in timed], _SENTENCE_END.split(joined.strip()):
        if len(sentences) == len(spans):
            pairs = zip(spans, sentences, strict=True)
            return VideoLabels(tuple(Event(*span, text) for span, text in pairs), (), duration)
    return VideoLabels(tuple(Event(*span, "") for span in spans), (joined,), duration)


def _vtimellm_answer(record: Mapping[str, Any]) -> VideoLabels:
    """The answer's events, timed in hundredths of the video."""
    events = []
    for fields in _OBJECT.findall(as_text(required(record, "answer"), "the answer")):
        times, opening = _HUNDREDTHS.search(fields), _EVENT.search(fields)
        if times and opening:
            stop = times.start() - 1 if times.start() > opening.end() else None
            quoted = fields[opening.end() : stop].rstrip().removesuffix(",").rstrip()
            sentence = re.sub(r"""\\(['"])""", r"\1", quoted[:-1])
            events.append(Event(int(times[1]), int(times[2]) + 1, sentence))
    return VideoLabels(tuple(events))


def _in_seconds(video: VideoLabels, duration: float) -> VideoLabels:
    events = (
        Event(event.start * duration / 100, event.end * duration / 100, event.sentence)
        for event in video.events
    )
    return VideoLabels(tuple(events), duration=duration)


def _warn(videos: Collector, ids: Sequence[str], fault: str) -> None:
    if ids:
        videos.warn(f"{len(ids)} video(s), such as {shown(ids[0])}, {fault}.")
