"""Finding the videos and their records in JSON, whether read from a file or built in memory."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from densecap.events import Event, Segment, Timeline
from densecap.formats.annotations import is_split
from densecap.formats.ids import IdIndex, without_extension
from densecap.formats.readers.collector import UNNAMED, Collector, PartialLabels
from densecap.formats.readers.datasets import read_answers, translated
from densecap.formats.readers.names import MOST_KEYS, NOT_ONLY_VIDEOS, Fields, Key, known_keys
from densecap.formats.readers.records import (
    REVIEW,
    Layout,
    Record,
    add_facts,
    add_record,
    check_one_video,
    check_unused,
)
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
    is_time,
    is_time_pair,
    listing,
    lists_objects,
    lists_pairs,
    parse_json,
    required,
    shown,
)
from densecap.formats.results import FORMAT_VERSION, LINES_VERSION

# The keys of the field's usual files. They go before others, and must hold what they say.
_USUAL = (
    *("image_id", "video_id", "video", "file", "start", "end", "timestamp", "segment"),
    *("timestamps", "sentence", "caption", "text", "score", "proposal_score", "split", "subset"),
)

_ABOUT_THE_FILE = ("info", "version", "language", "meta", "metadata", "licenses")
_WITHHELD = Event(0.0, 1.0, "None")  # stands for the labels in YouCook2's test file


class Shapes:
    """Looks at the objects of one file, and reads none."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._paths = [key for key in fields.keys.values() if "." in key]
        self._layouts: dict[tuple[Any, ...], Layout] = {}

    def plain(self, node: Any) -> Any:
        """An object under the usual names, and with the inner keys that `fields` names on top."""
        if not isinstance(node, (dict, Mapping)):
            return node
        if self._fields.keys:
            node = {**node, **{p: v for p in self._paths if (v := _inner(node, p)) is not None}}
            if node.keys() & self._fields.keys.values():
                return node
        return translated(node)

    def layout(self, record: Record) -> Layout:
        """Records with the same keys are read as the first of them is."""
        if (keys := tuple(record)) not in self._layouts:
            self._layouts[keys] = _layout(record, self._fields)
        return self._layouts[keys]

    def events_key(self, record: Record) -> Any:
        """Where the record lists its events: under a usual name, or else in its only list."""
        layout = self.layout(record)
        if layout.is_timed or layout.sentence:
            for key in layout.keys.get("events", ()):
                if lists_objects(record[key.spelling]):
                    return None if _is_whole_event(record, layout) else key.spelling
            return None
        usual = [key.spelling for key in layout.keys.get("events", ())]
        lists = [key for key in record if lists_objects(record[key])]
        found = [key for key in usual if key in lists] or [k for k in usual if record[k] == []]
        return found[0] if found else lists[0] if len(lists) == 1 else None

    def is_record(self, node: Record) -> bool:
        if len(node) > MOST_KEYS:
            return False
        layout = self.layout(node)
        lists = [key for key in layout.keys.get("events", ()) if is_list(node[key.spelling])]
        if any(not key.name for key in lists):
            return True
        if all(map(is_nested, node.values())):
            return len(lists) == len(node) > 0
        return (
            layout.is_timed
            or bool(layout.video and len(layout.keys) > 1)
            or any(lists_objects(node[key.spelling]) for key in lists)
            or any(isinstance(value, numbers.Real) for value in node.values())
        )

    def video_key(self, rows: Sequence[Any]) -> Any:
        """The key under which the rows name their videos, if they do."""
        first = self.plain(rows[0])
        layout = self.layout(first) if isinstance(first, Mapping) else None
        if not layout or not layout.video or is_nested(id := first[layout.video.spelling]):
            return None
        key = layout.video.spelling
        if layout.video.name not in NOT_ONLY_VIDEOS:
            return key
        if (inner := self.events_key(first)) is not None:  # it may be the data set's name
            return None if self.wraps_videos(inner, first[inner]) else key
        times = first[layout.times.spelling] if layout.times else None
        if not layout.is_timed or lists_pairs(times):
            return key
        ids = [str(row.get(key)) for row in rows if isinstance(row, Mapping)]
        is_video = isinstance(id, str) and (without_extension(id) != id or len(set(ids)) < len(ids))
        return key if is_video else None  # or else it numbers the events

    def wraps_videos(self, key: Any, value: Any, alone: bool = True) -> bool:
        """Whether the videos' ids are inside `value`, so that its key is none."""
        value = self.plain(value)
        if lists_objects(value):
            name, first = self.video_key(value), self.plain(value[0])
            if name is None or (name in NOT_ONLY_VIDEOS and not self._is_wrapper(key)):
                return False
            if name in NOT_ONLY_VIDEOS and self.layout(first).is_timed:
                return False
            last = self.plain(value[-1])
            if isinstance(last, Mapping) and str(last.get(name)) != str(first[name]):
                return True
            return (alone or is_split(key)) and not IdIndex([str(key)]).find(str(first[name]))
        if not isinstance(value, Mapping) or "timestamps" in value or not value:
            return False
        if self.is_record(value):
            inner = self.events_key(value)
            return self.wraps_videos(key, [value] if inner is None else value[inner], alone)
        if self._is_wrapper(key):
            return True
        is_one_list = len(value) == 1 and is_list(*value.values())
        return all(map(is_nested, value.values())) and not is_one_list

    def _is_wrapper(self, key: Any) -> bool:
        return is_split(key) or "events" in known_keys([key], self._fields)


def is_nested(value: Any) -> bool:
    return isinstance(value, Mapping) or lists_objects(value) or (is_list(value) and not len(value))


def _is_whole_event(record: Record, layout: Layout) -> bool:
    """With times and a text of its own, what it lists are only its parts."""
    times = layout.times and record[layout.times.spelling]
    has_text = layout.sentence and isinstance(record[layout.sentence.spelling], str)
    is_event = layout.is_timed and has_text and not lists_objects(times)
    return bool(is_event) and "events" not in layout.given


def _layout(record: Record, fields: Fields) -> Layout:
    keys = {}
    for role, rivals in known_keys(record, fields).items():
        if suited := [key for key in rivals if _suits(role, key, record)]:
            keys[role] = sorted(suited, key=_rank)
    if "times" in keys and lists_pairs(record[keys["times"][0].spelling]):
        keys.get("sentence", []).sort(key=lambda key: key.name not in ("sentences", "captions"))
    pairs = [key for key in keys.get("times", ()) if key.spelling in _USUAL]
    if pairs and is_list(record[pairs[0].spelling]) and "start" not in record:
        keys = {role: rivals for role, rivals in keys.items() if role not in ("start", "end")}
    if "video" not in keys and keys.keys() & {"start", "times"} and "timestamps" not in record:
        keys.pop("split", None)  # an event does not decide its video's
    name = record.get("name")
    is_title = isinstance(name, str) and without_extension(name) == name
    if is_title and "start" in keys and "sentence" not in keys:  # the event's, not the video's
        keys["sentence"] = [Key("name", "name")]
        keys["video"] = [key for key in keys.get("video", ()) if key.spelling != "name"]
    return Layout.of(tuple(record), keys)


def _rank(key: Key) -> tuple[int, bool]:
    usual = _USUAL.index(key.spelling) if key.spelling in _USUAL else len(_USUAL)
    return usual, key.name in NOT_ONLY_VIDEOS


def _suits(role: str, key: Key, record: Record) -> bool:
    """Other keys count only where their values are of the right kind."""
    value = record[key.spelling]
    if role == "sentence" and key.name and _is_about_the_video(key, record):
        return False
    if role == "events" or not key.name or key.spelling in _USUAL:
        return True
    if is_list(value) and role in ("sentence", "times", "start", "end"):
        if not len(value):
            return True
        value = value[0]
    if role == "sentence":
        is_class = key.name == "label" and "segment" in record  # as in ActivityNet 1.3
        return isinstance(value, str | None) and not is_class
    if role == "speech":
        return isinstance(value, str | None)
    if role in ("video", "split"):
        return isinstance(value, str | int)
    if key.name == "time" and "image_id" in record and is_time(value):  # that a model took
        return False
    if key.name == "length":  # also of a sentence, in words
        return any(name in record for name in ("start", "start_time"))
    return value is None or is_time(value) or (role == "times" and is_time_pair(value))


def _is_about_the_video(key: Key, record: Record) -> bool:
    """One text beside ActivityNet's list of times is a title or a summary."""
    is_text = isinstance(record[key.spelling], str) and key.name not in ("query", "sentence")
    return is_text and lists_pairs(record.get("timestamps")) and "sentences" not in record


def _inner(node: Any, path: str) -> Any:
    """The value at "a.b.0"."""
    for step in path.split("."):
        if is_list(node) and step.isdecimal() and int(step) < len(node):
            node = node[int(step)]
        else:
            node = node.get(step) if isinstance(node, Mapping) else None
    return node


def read_structure(data: Any, videos: Collector) -> None:
    if isinstance(data, Timeline):
        data = [data]
    if not isinstance(data, Mapping | list | tuple):
        raise Malformed(f"it holds {shown(data)}. Give annotations or predictions.")
    try:
        if not read_answers(data, videos):
            _Walk(videos).file(data)
    except RecursionError:
        raise Malformed("it is nested hundreds of levels deep. Check the path.") from None


class _Walk:
    """`file` reads what may name videos, and `labels` what is said of one that is known."""

    def __init__(self, videos: Collector) -> None:
        self.videos, self.shapes = videos, Shapes(videos.fields)
        self.checked: set[int] = set()  # layouts

    def file(self, node: Any) -> None:
        node = getattr(node, "timelines", node)  # of `Results`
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
            video.provenance = _provenance(node)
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
            self.videos.update({id: PartialLabels() for id in each("entry", items, as_id)})
        elif all(isinstance(item, Timeline) for item in items):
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
        video = self.videos[id]
        if "densecap" in record and not video.events:
            video.provenance = _provenance(record, LINES_VERSION)
        if "densecap" in record and record.get("speech") == "" and "speech" not in video.provenance:
            record = {**record, "speech": None}  # nobody listened
        with at("video", id):
            self.add(record, layout, video)
        if "densecap" in record and _ours(record, LINES_VERSION):
            video.in_seconds = True

    def labels(self, node: Any, video: PartialLabels) -> None:
        node = self.shapes.plain(node)
        if isinstance(node, str):
            video.descriptions.append(node)
        elif isinstance(node, Timeline):
            video.events, video.descriptions = list(node.events), list(node.descriptions)
            video.duration = node.duration
            video.split = node.split
            video.provenance = node.provenance
        elif isinstance(node, (dict, Mapping)):
            self.add(node, self.shapes.layout(node), video)
            if _WITHHELD in video.events[:1] and len(set(video.events)) == 1:
                video.events = []
        elif (items := as_list(node, "the list of events")) and isinstance(items[0], str):
            video.descriptions += each("sentence", items, as_text)
        else:
            each("event", items, lambda item: self.event(item, video))

    def event(self, item: Any, video: PartialLabels) -> None:
        record = self.record(item if type(item) is dict else _as_record(item))
        layout = self.shapes.layout(record)
        self.add(record, layout, video)
        if video.descriptions or not video.events:
            # Captions of the whole video may be listed so, but not beside times or unknown keys.
            unknown = any(not str(key).endswith("id") for key in layout.unused)
            if video.events or (unknown and not layout.is_timed):
                raise layout.refusal("there is no 'timestamp'")

    def add(self, record: Record, layout: Layout, video: PartialLabels) -> None:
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
        words = {"text": getattr(item, "sentence", ""), "speech": item.speech}
        return times | words | {name: getattr(item, name, None) for name in ("score", *REVIEW)}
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


def _provenance(node: Record, newest: int = FORMAT_VERSION) -> Record:
    made = _ours(node, newest).get("provenance")
    made = parse_json(made) if isinstance(made, str) else made
    return made if isinstance(made, Mapping) else {}


def _ours(node: Record, newest: int = FORMAT_VERSION) -> Record:
    ours = as_mapping(node.get("densecap", {}), "'densecap'")
    if (version := as_number(ours.get("format", 1), "the format's version")) > newest:
        raise Malformed(f"it has format version {version:g}. Upgrade densecap to open it.")
    return ours


def _less_preamble(node: Record) -> Record:
    """Without what describes the file, where that would be taken for a video."""
    about = [key for key in _ABOUT_THE_FILE if key in node and not is_list(node[key])]
    about = [k for k in about if not isinstance(node[k], Mapping) or _lists_videos(node[k])]
    if about and any(is_nested(value) for key, value in node.items() if key not in about):
        return {key: value for key, value in node.items() if key not in about}
    return node
