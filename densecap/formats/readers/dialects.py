"""JSON that its names alone do not explain, put into the usual names and units."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from densecap.formats.readers import label_tools
from densecap.formats.readers.collector import AtMost
from densecap.formats.readers.records import Record
from densecap.formats.readers.values import (
    as_duration,
    as_id,
    as_list,
    as_mapping,
    as_number,
    as_seconds,
    as_span,
    as_text,
    each,
    is_time,
    lists_objects,
    objects,
    required,
)

DIDEMO_CHUNK_SECONDS = 5
_CUT_FROM = re.compile(r"_(\d{1,6})_(\d{1,6})\Z")


def translated(node: Record) -> Any:
    if not _MARKS.isdisjoint(node):
        for marks, translate in _DIALECTS:
            if node.keys() >= marks:
                return translate(node)
    return node


def duration_in_name(id: str) -> float | None:
    """MSVD and VATEX name a clip SOURCE_START_END."""
    times = _CUT_FROM.search(id)
    return as_duration(int(times[2]) - int(times[1])) if times else None


def _msrvtt(file: Record) -> Any:
    if not lists_objects(file["videos"]) or "video_id" not in file["videos"][0]:
        return file
    clips = each("entry", objects(file, "videos"), _msrvtt_clip)
    facts = ("video_id", "video_duration", "split", "subset")
    clips = tuple({key: clip[key] for key in facts if key in clip} for clip in clips)
    return [*clips, *objects(file, "sentences")]


def _msrvtt_clip(clip: Record) -> Record:
    """The times are those of the video that the clip was cut from."""
    start, end = (as_seconds(clip.get(f"{key} time", 0), f"the {key}") for key in ("start", "end"))
    rest = {key: value for key, value in clip.items() if key not in ("start time", "end time")}
    return rest | {"video_duration": round(end - start, 6)}


def _coco(file: Record) -> Any:
    ids = each("image", objects(file, "images"), lambda image: required(image, "id"))
    return [*({"image_id": id} for id in ids), *objects(file, "annotations")]


def _vatex(clip: Record) -> Record:
    if "enCap" not in clip and clip.keys() - {"videoID", "chCap"}:
        return clip
    id = as_id(clip["videoID"])
    return {"video": id, "caption": clip.get("enCap", []), "duration": duration_in_name(id)}


def _didemo(row: Record) -> Record:
    """Each annotator gave a first and a last chunk. Most agree, and the last chunk may be short."""
    votes = Counter(each("annotator", as_list(row["times"], "'times'"), as_span))
    rest = {key: value for key, value in row.items() if key not in ("times", "num_segments")}
    if not votes:
        return rest
    first, last = max(votes, key=votes.__getitem__)
    is_last = last + 1 >= as_number(row.get("num_segments", 0), "'num_segments'")
    end = (last + 1) * DIDEMO_CHUNK_SECONDS
    return rest | {
        "start_s": first * DIDEMO_CHUNK_SECONDS,
        "end_s": AtMost(end) if is_last else end,
    }


def _vitt(moment: Record) -> Record:
    if not is_time(moment["timestamp"]) or len(moment) > 2:
        return moment
    return {"start_ms": moment["timestamp"], "sentence": moment["tag"]}


def _soccernet(game: Record) -> Any:
    """Each half is a video of its own, whose clock starts again."""
    moments, game_id = objects(game, "annotations"), as_id(game["UrlLocal"])
    halves = [as_text(required(one, "gameTime"), "'gameTime'").partition(" - ") for one in moments]
    several = len({half for half, _, _ in halves}) > 1
    return [
        {
            "video": f"{game_id.rstrip('/')}/{half}" if several else game_id,
            "start_ms": moment.get("position") or clock,
            "sentence": required(moment, "description", "label"),
        }
        for moment, (half, _, clock) in zip(moments, halves, strict=True)
    ]


def _ego4d(video: Record) -> Record:
    """Two people narrated each video; this takes the first."""
    narration = required(video, "narration_pass_1", "narration_pass_2")
    return {"events": objects(as_mapping(narration, "the narration"), "narrations")}


def _ego4d_narration(moment: Record) -> Record:
    text = re.sub(
        r"\s*#(?:[CO]|unsure|summary)\b", "", as_text(moment["narration_text"]), flags=re.I
    )
    return {"start_s": moment["timestamp_sec"], "sentence": text.strip()}


def _yt_dlp(video: Record) -> Record:
    chapters = video.get("chapters") or []
    return {"video": video["id"], "duration": video.get("duration"), "events": chapters}


def _ffprobe_chapter(chapter: Record) -> Record:
    """Its `start` and `end` count ticks."""
    title = as_mapping(chapter.get("tags", {}), "'tags'").get("title", "")
    return {"start_s": chapter["start_time"], "end_s": chapter["end_time"], "sentence": title}


# The keys by which each is known.
_DIALECTS: list[tuple[set[str], Callable[[Record], Any]]] = [
    ({"videos", "sentences"}, _msrvtt),
    ({"videos", "info"}, _msrvtt),
    ({"video_id", "start time", "end time", "url"}, _msrvtt_clip),
    ({"video_id", "start time", "end time", "category"}, _msrvtt_clip),
    ({"images", "annotations"}, _coco),
    ({"videoID"}, _vatex),
    ({"times", "num_segments"}, _didemo),
    ({"times", "annotation_id", "description"}, _didemo),
    ({"timestamp", "tag"}, _vitt),
    ({"UrlLocal", "annotations"}, _soccernet),
    ({"narration_pass_1"}, _ego4d),
    ({"narration_pass_2"}, _ego4d),
    ({"narration_text", "timestamp_sec"}, _ego4d_narration),
    ({"id", "_type"}, _yt_dlp),
    ({"id", "extractor"}, _yt_dlp),
    ({"time_base", "start_time", "end_time"}, _ffprobe_chapter),
    ({"data", "annotations"}, label_tools.label_studio_task),
    ({"project", "file", "metadata"}, label_tools.via_project),
]
_COMMON = {"video_id", "id", "timestamp", "description", "start_time", "end_time"}
_MARKS = {key for marks, _ in _DIALECTS for key in marks} - _COMMON  # each dialect has one
