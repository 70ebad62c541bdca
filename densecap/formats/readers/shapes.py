"""Telling JSON objects apart: a record, whose keys name fields, or one whose keys name videos."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from densecap.formats.ids import IdIndex, without_extension
from densecap.formats.labels import is_split
from densecap.formats.readers.dialects import translated
from densecap.formats.readers.fields import Fields
from densecap.formats.readers.names import MOST_KEYS, NOT_ONLY_VIDEOS, Key, known_keys
from densecap.formats.readers.records import Layout, Record
from densecap.formats.readers.values import (
    is_list,
    is_time,
    is_time_pair,
    lists_objects,
    lists_pairs,
)

# The keys of the field's usual files. They go before others, and must hold what they say.
_USUAL = (
    *("image_id", "video_id", "video", "file", "start", "end", "timestamp", "segment"),
    *("timestamps", "sentence", "caption", "text", "score", "proposal_score", "split", "subset"),
)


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
        keys = tuple(record)
        return self._layouts.get(keys) or self._layouts.setdefault(
            keys, _layout(record, self._fields)
        )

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
