"""The layouts of published data sets and models that their names alone do not explain."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from densecap.events import Event, Timeline
from densecap.formats.ids import without_extension
from densecap.formats.readers import label_tools
from densecap.formats.readers.collector import AtMost, Collector, PartialLabels
from densecap.formats.readers.records import Record
from densecap.formats.readers.transcripts import JSON_LAYOUTS
from densecap.formats.readers.values import (
    Malformed,
    as_duration,
    as_id,
    as_list,
    as_mapping,
    as_number,
    as_seconds,
    as_span,
    as_text,
    at,
    duration_in_name,
    each,
    is_time,
    lists_objects,
    objects,
    required,
    shown,
)
from densecap.sentences import split_sentences

DIDEMO_CHUNK_SECONDS = 5

_MSVD_CLIP = re.compile(r"(?:[\w-]{11}_\d+_\d+|vid\d+)(?:\.avi)?")
_NOT_A_NAME = re.compile(r"[\t,;|:]|[.!?]$|\s[\d.]{1,12}\s+[\d.]{1,12}(?:\s|$)")

_TIME = r"(\d{1,6}(?:\.\d{1,9})?)"
_SECONDS = re.compile(rf"(?<!\d)(?<!\d\.){_TIME} ?- ?{_TIME} ?seconds\s*[,:]")
# An answer is often not valid JSON: it has single quotes, quotes inside, or no end.
_OBJECT = re.compile(r"\{([^{}]*)")
_HUNDREDTHS = re.compile(r"""timestamps['"]\s*:\s*['"]from\s(\d\d?)\sto\s(\d\d?)['"]""", re.I)
_EVENT = re.compile(r"""event['"]\s*:\s*['"]""")

Videos = dict[str, Timeline]


def translated(node: Record) -> Any:
    if not _MARKS.isdisjoint(node):
        for marks, translate in _DIALECTS:
            if node.keys() >= marks:
                return translate(node)
    return node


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
    *JSON_LAYOUTS,
]
_COMMON = {"video_id", "id", "timestamp", "description", "start_time", "end_time", "duration"}
_MARKS = {key for marks, _ in _DIALECTS for key in marks} - _COMMON  # each dialect has one


def fits_charades(text: str) -> bool:
    head, marks, _ = _first_line(text).partition("##")
    words = head.split()
    return bool(marks) and (len(words) == 3 or (len(words) > 3 and all(map(is_time, words[-2:]))))


def read_charades(text: str, videos: Collector) -> None:
    for number, line in _lines(text):
        head, marks, sentence = line.partition("##")
        with at("line", number):
            if not marks or len(head.split()) < 3:
                raise Malformed(f"it reads {shown(line)}. Write 'ID START END##sentence'.")
            id, *times = head.rsplit(maxsplit=2)
            with at("video", id):
                videos[id].events.append(Event(*as_span(times), sentence))
            videos[id].in_seconds = False


def fits_msvd(text: str) -> bool:
    words = _first_line(text).split(maxsplit=2)
    is_table = _first_line(text).count("\t") > 1
    is_caption = len(words) > 1 and not is_table and not fits_files(text)
    return is_caption and bool(_MSVD_CLIP.fullmatch(words[0]))


def read_msvd(text: str, videos: Collector) -> None:
    for _, line in _lines(text):
        id, *caption = line.split(maxsplit=1)
        videos[id].descriptions += caption
        videos[id].duration = duration_in_name(id)


def fits_ids(text: str) -> bool:
    return not any(re.search(r"[\s,;|]", line) for _, line in _lines(text))


def fits_files(text: str) -> bool:
    """Names or paths of video files, which may hold any character."""
    names = (_unquoted(line) for _, line in _lines(text))
    return all(without_extension(name) != name and "\t" not in name for name in names)


def fits_names(text: str) -> bool:
    """Ids with spaces, where no line looks like a sentence or a row of times."""
    return all(fits_files(line) or not _NOT_A_NAME.search(line) for _, line in _lines(text))


def read_ids(text: str, videos: Collector) -> None:
    videos.update({_unquoted(line): PartialLabels() for _, line in _lines(text)})


def _unquoted(line: str) -> str:
    """Windows copies a path with quotes around it."""
    return line[1:-1] if len(line) > 2 and line[0] == line[-1] == '"' else line


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, with their numbers."""
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if line and not line.startswith("#"):
            yield number, line


def _first_line(text: str) -> str:
    return next(_lines(text), (0, ""))[1]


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
        videos[id] = PartialLabels(list(labels.events), list(labels.descriptions), labels.duration)
    unpaired = [id for id, labels in found.items() if labels.descriptions]
    _warn(videos, unpaired, "have not one sentence for each segment, so theirs describe it all")
    _warn(videos, [id for id in found if not found[id].events], "have no event in their answer")
    return True


def _timechat_answer(record: Mapping[str, Any]) -> Timeline:
    return Timeline(events=_events_in_prose(as_text(required(record, "generated_cap"))))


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


def _by_id(records: Sequence[Any], key: str, read: Callable[[Any], Timeline]) -> Videos:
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


def _timechat_reference(record: Mapping[str, Any]) -> Timeline:
    spans = each("event", as_list(required(record, "segments"), "'segments'"), as_span)
    duration = as_duration(record.get("duration"))
    joined = as_text(required(record, "pure_cap", "caption"))
    timed = _events_in_prose(as_text(record.get("caption", "")))
    for sentences in (
        [event.sentence for event in timed],
        [*map(str.strip, split_sentences(joined))],
    ):
        if len(sentences) == len(spans):
            pairs = zip(spans, sentences, strict=True)
            return Timeline(
                events=tuple(Event(*span, text) for span, text in pairs), duration=duration
            )
    return Timeline(
        events=tuple(Event(*span, "") for span in spans), descriptions=(joined,), duration=duration
    )


def _vtimellm_answer(record: Mapping[str, Any]) -> Timeline:
    """The answer's events, timed in hundredths of the video."""
    events = []
    for fields in _OBJECT.findall(as_text(required(record, "answer"), "the answer")):
        times, opening = _HUNDREDTHS.search(fields), _EVENT.search(fields)
        if times and opening:
            stop = times.start() - 1 if times.start() > opening.end() else None
            quoted = fields[opening.end() : stop].rstrip().removesuffix(",").rstrip()
            sentence = re.sub(r"""\\(['"])""", r"\1", quoted[:-1])
            events.append(Event(int(times[1]), int(times[2]) + 1, sentence))
    return Timeline(events=tuple(events))


def _in_seconds(video: Timeline, duration: float) -> Timeline:
    events = (
        Event(event.start * duration / 100, event.end * duration / 100, event.sentence)
        for event in video.events
    )
    return Timeline(events=tuple(events), duration=duration)


def _warn(videos: Collector, ids: Sequence[str], fault: str) -> None:
    if ids:
        videos.warn(f"{len(ids)} video(s), such as {shown(ids[0])}, {fault}.")
