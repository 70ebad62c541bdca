"""Finding the videos and their records in JSON, whether read from a file or built in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

from densecap.events import Event, Segment
from densecap.formats.labels import VideoLabels
from densecap.formats.readers import language_models
from densecap.formats.readers.collector import UNNAMED, Collector, Draft
from densecap.formats.readers.leftovers import check_one_video, check_unused
from densecap.formats.readers.names import MOST_KEYS
from densecap.formats.readers.records import Layout, Record, add_facts, add_record
from densecap.formats.readers.shapes import Shapes, is_nested
from densecap.formats.readers.values import (
    Malformed,
    as_duration,
    as_id,
    as_list,
    as_mapping,
    as_number,
    as_text,
    at,
    each,
    is_list,
    listing,
    lists_objects,
    required,
    shown,
)
from densecap.formats.results import FORMAT_VERSION, VideoResult, sentence_of

_ABOUT_THE_FILE = ("info", "version", "language", "meta", "metadata", "licenses")
_WITHHELD = Event(0.0, 1.0, "None")  # stands for the labels in YouCook2's test file


def read_structure(data: Any, videos: Collector) -> None:
    if isinstance(data, VideoResult):
        data = [data]
    if not isinstance(data, Mapping | list | tuple):
        raise Malformed(f"it holds {shown(data)}. Give annotations or predictions.")
    try:
        if not language_models.read_answers(data, videos):
            _Walk(videos).file(data)
    except RecursionError:
        raise Malformed("it is nested hundreds of levels deep. Check the path.") from None


class _Walk:
    """`file` reads what may name videos, and `labels` what is said of one that is known."""

    def __init__(self, videos: Collector) -> None:
        self.videos, self.shapes = videos, Shapes(videos.fields)
        self.checked: set[int] = set()  # layouts

    def file(self, node: Any) -> None:
        node = self.shapes.plain(node)
        if not isinstance(node, Mapping):
            self.entries(as_list(node, "the list of videos"))
        elif _is_submission(node):
            self.submission(node)
        elif _lists_videos(node.get("database")):
            self.by_id(node["database"])
        elif self.shapes.is_record(node := _less_preamble(node)):
            self.entries([node])
        elif len(node) > MOST_KEYS:
            self.by_id(node)
        else:
            for key, value in node.items():
                wraps = self.shapes.wraps_videos(key, value, alone=len(node) == 1)
                self.group(key, value) if wraps else self.by_id({key: value})

    def submission(self, node: Record) -> None:
        durations = as_mapping(_ours(node).get("durations", {}), "'durations'")
        self.by_id(as_mapping(required(node, "results"), "the set of videos"))
        for id, video in self.videos.items():
            video.in_seconds |= "densecap" in node
            if id in durations:
                with at("video", id):
                    video.duration = as_duration(durations[id])

    def by_id(self, node: Record) -> None:
        for id, labels in node.items():
            with at("video", id):
                self.labels(labels, self.videos[as_id(id)])

    def group(self, key: Any, node: Any) -> None:
        """Videos under one more key, which may be their split."""
        with at("under", key), self.videos.in_split(key):
            self.file(node)

    def entries(self, items: Sequence[Any]) -> None:
        if not items:
            return
        first = self.shapes.plain(items[0])
        if isinstance(first, str):  # ActivityNet lists its test videos so
            self.videos.update({id: Draft() for id in each("entry", items, as_id)})
        elif all(isinstance(item, VideoResult) for item in items):
            self.by_id({item.id: item for item in items})
        elif not isinstance(first, Mapping):
            self.labels(items, self.videos[UNNAMED])
        elif self.shapes.video_key(items) is not None:
            each("entry", items, self.row)
        elif all(map(is_nested, first.values())) and not self.shapes.is_record(first):
            each("entry", items, self.file)
        elif (key := self.shapes.events_key(first)) is None:
            self.labels(items, self.videos[UNNAMED])
            check_one_video(items, self.shapes.layout(first), self.videos)
        elif self.shapes.wraps_videos(key, first[key]):
            each("entry", items, lambda item: self.file(required(self.record(item), key)))
        elif len(items) == 1:
            self.labels(first, self.videos[UNNAMED])
        else:
            raise self.shapes.layout(first).refusal("there is no 'video'")

    def row(self, item: Any) -> None:
        record = self.record(item)
        layout = self.shapes.layout(record)
        if not layout.video:
            raise layout.refusal("there is no 'video'")
        id = as_id(record[layout.video.spelling])
        with at("video", id):
            self.add(record, layout, self.videos[id])
        if "densecap" in record and _ours(record):
            self.videos[id].in_seconds = True

    def labels(self, node: Any, video: Draft) -> None:
        node = self.shapes.plain(node)
        if isinstance(node, str):
            video.descriptions.append(node)
        elif isinstance(node, VideoLabels):
            video.events, video.descriptions = list(node.events), list(node.descriptions)
            video.duration, video.split = node.duration, node.split
        elif isinstance(node, VideoResult):
            self.labels(node.events, video)
            video.duration = as_duration(node.duration)
        elif isinstance(node, (dict, Mapping)):
            self.add(node, self.shapes.layout(node), video)
            if _WITHHELD in video.events[:1] and len(set(video.events)) == 1:
                video.events = []
        elif (items := as_list(node, "the list of events")) and isinstance(items[0], str):
            video.descriptions += each("sentence", items, as_text)
        else:
            each("event", items, lambda item: self.event(item, video))

    def event(self, item: Any, video: Draft) -> None:
        record = self.record(item if type(item) is dict else _as_record(item))
        layout = self.shapes.layout(record)
        self.add(record, layout, video)
        if video.descriptions or not video.events:
            # Captions of the whole video may be listed so, but not beside times or unknown keys.
            unknown = any(not str(key).endswith("id") for key in layout.unused)
            if video.events or (unknown and not layout.is_timed):
                raise layout.refusal("there is no 'timestamp'")

    def add(self, record: Record, layout: Layout, video: Draft) -> None:
        key = self.shapes.events_key(record) if layout.may_list_events else None
        if key is None:
            if id(layout) not in self.checked:
                self.checked.add(id(layout))
                check_unused(record, layout, self.videos)
            return add_record(record, layout, video, self.videos)
        self.videos.fields_found |= layout.given
        others = [other for other in record if other != key and lists_objects(record[other])]
        if others and "events" not in layout.given:
            self.videos.mention(
                f"the events are those of {shown(key)}, and not of {listing(others)}. "
                "Choose with `fields='events=KEY'`."
            )
        add_facts(record, layout, video, of_video=True)
        self.labels(record[key], video)

    def record(self, item: Any) -> Record:
        return as_mapping(self.shapes.plain(item), "the entry")


def _as_record(item: Any) -> Any:
    if isinstance(item, Event | Segment):
        times = {"start_s": item.start, "end_s": item.end}
        words = {"text": sentence_of(item), "speech": getattr(item, "speech", None)}
        return times | words | {"score": item.score}
    if is_list(item) and len(item) in (2, 3):
        third = "text" if isinstance(item[-1], str) else "score"
        return dict(zip(("start", "end", third), item, strict=False))
    return item


def _is_submission(node: Record) -> bool:
    # A video may be called "results" too, and each of our JSON lines says "densecap".
    is_ours = isinstance(node.get("densecap"), Mapping) and "format" in node["densecap"]
    return (is_ours and "video" not in node) or _lists_videos(node.get("results"))


def _lists_videos(value: Any) -> bool:
    return isinstance(value, Mapping) and "timestamps" not in value


def _ours(node: Record) -> Record:
    ours = as_mapping(node.get("densecap", {}), "'densecap'")
    if (version := as_number(ours.get("format", 1), "the format's version")) > FORMAT_VERSION:
        raise Malformed(f"it has format version {version:g}. Upgrade densecap to open it.")
    return ours


def _less_preamble(node: Record) -> Record:
    """Without what describes the file, where that would be taken for a video."""
    about = [key for key in _ABOUT_THE_FILE if key in node and not is_list(node[key])]
    about = [k for k in about if not isinstance(node[k], Mapping) or _lists_videos(node[k])]
    if about and any(is_nested(value) for key, value in node.items() if key not in about):
        return {key: value for key, value in node.items() if key not in about}
    return node
