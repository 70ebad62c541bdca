"""JSON that maps ids to labels: ActivityNet, YouCook2, submissions and paragraphs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from densecap.events import Event, Segment
from densecap.formats.labels import VideoLabels
from densecap.formats.readers.collector import Collector, Videos
from densecap.formats.readers.values import (
    Malformed,
    as_duration,
    as_id,
    as_list,
    as_mapping,
    as_number,
    as_span,
    as_text,
    at,
    each,
    required,
)
from densecap.formats.results import FORMAT_VERSION, VideoResult, sentence_of

ID_FIELDS = ("image_id", "video_id", "video", "file")
_SPAN_FIELDS = ("timestamp", "segment", "timestamps")
_SENTENCE_FIELDS = ("sentence", "caption", "text", "description")
_PLACEHOLDER = Event(0.0, 1.0, "None")  # stands for withheld labels in YouCook2's test file


def read_by_video(videos: Any) -> Videos:
    read = {}
    for id, labels in as_mapping(videos, "the set of videos").items():
        with at("video", id):
            read[as_id(id)] = read_video(labels)
    return read


def read_submission(submission: Mapping[str, Any]) -> Videos:
    ours = as_mapping(submission.get("densecap", {}), "'densecap'")
    if (version := as_number(ours.get("format", 1), "the format's version")) > FORMAT_VERSION:
        raise Malformed(f"it has format version {version:g}. Upgrade densecap to open it.")
    durations = as_mapping(ours.get("durations", {}), "'durations'")
    videos = read_by_video(required(submission, "results"))
    for id in videos.keys() & durations.keys():
        with at("video", id):
            videos[id] = replace(videos[id], duration=as_duration(durations[id]))
    return videos


def read_rows(rows: Sequence[Any]) -> Videos:
    """A list of objects that name their video, as COCO results do. Times are optional."""
    videos = Collector()

    def add(row: Any) -> None:
        id = as_id(required(as_mapping(row, "the entry"), *ID_FIELDS))
        with at("video", id):
            if row.keys() & {"start", "end", *_SPAN_FIELDS}:
                videos[id].events.append(_event(row))
            else:
                videos[id].descriptions.append(as_text(required(row, *_SENTENCE_FIELDS)))
            videos[id].set_split(read_split(row))

    each("entry", rows, add)
    return videos.finish()


def read_video(labels: Any) -> VideoLabels:
    """One video's labels, in any of the shapes that they take."""
    if isinstance(labels, str):
        return VideoLabels(descriptions=(labels,))
    if isinstance(labels, VideoLabels):
        return labels
    if isinstance(labels, VideoResult):
        return VideoLabels(each("event", labels.events, _event), (), as_duration(labels.duration))
    if isinstance(labels, Mapping):
        return _record(labels)
    items = as_list(labels, "the list of events")
    if items and isinstance(items[0], str):
        return VideoLabels(descriptions=each("sentence", items, as_text))
    events = each("event", items, _event)
    stated = items[0].get("vid_duration") if items and isinstance(items[0], Mapping) else None
    return VideoLabels(events, duration=as_duration(stated))  # PDVC states it in every event


def read_split(record: Mapping[str, Any]) -> str | None:
    split = record.get("split", record.get("subset"))
    return None if split is None else as_text(split, "the split")


def _record(record: Mapping[str, Any]) -> VideoLabels:
    if "annotations" in record:
        events = each("event", as_list(record["annotations"], "'annotations'"), _event)
    elif record.keys() <= {"duration", "subset", "split", "recipe_type", "video_url"}:
        events = ()  # a test video
    else:
        events = _parallel_lists(record)
    if all(event == _PLACEHOLDER for event in events):
        events = ()
    return VideoLabels(events, (), as_duration(record.get("duration")), read_split(record))


def _parallel_lists(record: Mapping[str, Any]) -> tuple[Event, ...]:
    spans = as_list(required(record, "timestamps"), "'timestamps'")
    sentences = as_list(_first(record, ("sentences", "captions"), [""] * len(spans)), "'sentences'")
    if len(spans) != len(sentences):
        raise Malformed(
            f"there are {len(spans)} timestamps but {len(sentences)} sentences. "
            "Give each event both."
        )
    pairs = zip(spans, sentences, strict=True)
    return each("event", pairs, lambda pair: Event(*as_span(pair[0]), as_text(pair[1])))


def _event(item: Any) -> Event:
    if isinstance(item, (Event, Segment)):
        item = {
            "segment": (item.start, item.end),
            "caption": sentence_of(item),
            "score": item.score,
        }
    item = as_mapping(item, "the event")
    if "start" in item:
        start, end = as_span((item["start"], required(item, "end")))
    else:
        start, end = as_span(required(item, *_SPAN_FIELDS))
    sentence = as_text(_first(item, _SENTENCE_FIELDS, ""))
    score = _first(item, ("score", "proposal_score"), None)
    if isinstance(score, list) and len(score) == 1:  # as BMT writes it
        score = score[0]
    return Event(start, end, sentence, 1.0 if score is None else as_number(score, "the score"))


def _first(record: Mapping[str, Any], names: Sequence[str], default: Any) -> Any:
    for name in names:
        if name in record:
            return record[name]
    return default
