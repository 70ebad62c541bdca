"""Telling the layouts of JSON apart, whether it was read from a file or built in memory."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from densecap.formats.labels import VideoLabels
from densecap.formats.readers import by_video, clips, language_models
from densecap.formats.readers.collector import UNNAMED, Videos
from densecap.formats.readers.values import Malformed, as_id, each, shown
from densecap.formats.results import VideoResult

_SPACE = re.compile(r"[ \t\r\n]*")


def parse_json(text: str) -> Any:
    """The one value in `text`, or a list of them if there is one on each line."""
    decoder, values, position = json.JSONDecoder(object_pairs_hook=_without_repeats), [], 0
    try:
        while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = decoder.raw_decode(text, position)
            values.append(value)
    except json.JSONDecodeError as error:
        raise Malformed(
            f"it is not valid JSON at line {error.lineno}, column {error.colno} "
            f"({error.msg.removesuffix(' at')}). Mend it there, or see if the file was cut short."
        ) from None
    except RecursionError:
        raise Malformed("it is nested about 1,000 levels deep or more. Check the path.") from None
    except ValueError:
        raise Malformed("it holds a number of thousands of digits. Check the path.") from None
    return values[0] if len(values) == 1 else values


def _without_repeats(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would keep only the last of two videos with the same id."""
    record = dict(fields)
    if len(record) < len(fields):
        ((name, _),) = Counter(name for name, _ in fields).most_common(1)
        raise Malformed(f"{shown(name)} stands twice in one object. Join the two, or delete one.")
    return record


def read_structure(data: Any, durations: Mapping[str, float] | None) -> Videos:
    if isinstance(data, VideoResult):
        data = [data]
    if isinstance(data, Mapping):
        return _read_object(data, durations)
    if isinstance(data, list | tuple):
        return _read_list(data, durations) if data else {}
    raise Malformed(f"it holds {shown(data)}. Give annotations or predictions.")


def _read_object(data: Mapping[Any, Any], durations: Mapping[str, float] | None) -> Videos:
    # A video may be called "results" too, so a name alone does not settle the layout.
    is_ours = isinstance(data.get("densecap"), Mapping) and "format" in data["densecap"]
    if is_ours or _wraps_videos(data.get("results")) or {"results", "version"} <= data.keys():
        return by_video.read_submission(data)
    if _wraps_videos(data.get("database")):
        return by_video.read_by_video(data["database"])
    if _lists(data.get("videos"), "video_id") or {"videos", "sentences"} <= data.keys():
        return clips.read_msrvtt(data)
    if _lists(data.get("annotations"), "segments"):
        return language_models.read_timechat_references(data["annotations"])
    if _lists(data.get("annotations"), "image_id") or {"images", "annotations"} <= data.keys():
        return clips.read_coco_references(data)
    if data.keys() & {"video_id", "image_id", "vname"}:  # JSON lines, of which there is only one
        return _read_list([data], durations)
    return by_video.read_by_video(data)


def _read_list(items: Sequence[Any], durations: Mapping[str, float] | None) -> Videos:
    if all(isinstance(item, VideoResult) for item in items):
        return by_video.read_by_video({item.id: item for item in items})
    if isinstance(items[0], str):  # ActivityNet lists its test videos so
        return dict.fromkeys(each("entry", items, as_id), VideoLabels())
    if _lists(items, "videoID"):
        return clips.read_vatex(items)
    if _lists(items, "vname"):
        return language_models.read_timechat_answers(items)
    if _lists(items, "answer") or _lists(items, "task"):
        return language_models.read_vtimellm(items, durations)
    if _lists(items, "segments"):
        return language_models.read_timechat_references(items)
    if any(_lists(items, name) for name in by_video.ID_FIELDS):
        return by_video.read_rows(items)
    return {UNNAMED: by_video.read_video(items)}


def _wraps_videos(value: Any) -> bool:
    return isinstance(value, Mapping) and "timestamps" not in value


def _lists(value: Any, name: str) -> bool:
    """Whether `value` is a list of objects, the first of which has the field `name`."""
    first = value[0] if isinstance(value, list | tuple) and value else None
    return isinstance(first, Mapping) and name in first
