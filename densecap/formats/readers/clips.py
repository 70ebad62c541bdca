"""JSON that lists captions of whole clips: MSR-VTT, VATEX and COCO references."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from densecap.formats.readers.by_video import read_split
from densecap.formats.readers.collector import Collector, Draft, Videos
from densecap.formats.readers.values import (
    as_duration,
    as_id,
    as_list,
    as_mapping,
    as_seconds,
    as_text,
    at,
    each,
    required,
)

_CUT_FROM = re.compile(r"_(\d{1,6})_(\d{1,6})\Z")


def read_msrvtt(document: Mapping[str, Any]) -> Videos:
    videos = Collector()

    def add(entry: Any) -> None:
        id = as_id(required(as_mapping(entry, "the entry"), "video_id"))
        with at("video", id):
            # The times are those of the video that the clip was cut from.
            start = as_seconds(entry.get("start time", 0), "the start")
            end = as_seconds(entry.get("end time", 0), "the end")
            videos[id] = Draft(duration=as_duration(round(end - start, 6)), split=read_split(entry))

    each("entry", as_list(document["videos"], "'videos'"), add)
    return _with_captions(videos, as_list(document.get("sentences", ()), "'sentences'"), "video_id")


def read_coco_references(document: Mapping[str, Any]) -> Videos:
    images = as_list(document.get("images", ()), "'images'")
    ids = each("image", images, lambda image: as_id(required(as_mapping(image, "it"), "id")))
    captions = as_list(document["annotations"], "'annotations'")
    return _with_captions(Collector({id: Draft() for id in ids}), captions, "image_id")


def read_vatex(clips: Sequence[Any]) -> Videos:
    videos = Collector()

    def add(clip: Any) -> None:
        id = as_id(required(as_mapping(clip, "the entry"), "videoID"))
        with at("video", id):
            captions = as_list(clip.get("enCap", ()), "'enCap'")
            videos[id].descriptions += each("sentence", captions, as_text)
            videos[id].duration = duration_in_name(id)

    each("entry", clips, add)
    return videos.finish()


def duration_in_name(id: str) -> float | None:
    """MSVD and VATEX name a clip SOURCE_START_END."""
    times = _CUT_FROM.search(id)
    return as_duration(int(times[2]) - int(times[1])) if times else None


def _with_captions(videos: Collector, captions: Sequence[Any], id_field: str) -> Videos:
    def add(caption: Any) -> None:
        id = as_id(required(as_mapping(caption, "the entry"), id_field))
        with at("video", id):
            videos[id].descriptions.append(as_text(required(caption, "caption")))

    each("caption", captions, add)
    return videos.finish()
