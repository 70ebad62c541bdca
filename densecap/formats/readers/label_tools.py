"""What ELAN, VIA and Label Studio save, as rows under the usual names."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from densecap.formats.ids import without_extension
from densecap.formats.readers.collector import Collector
from densecap.formats.readers.records import Record
from densecap.formats.readers.tables import split_rows
from densecap.formats.readers.values import (
    Malformed,
    as_list,
    as_mapping,
    as_text,
    at,
    is_list,
    listing,
    lists_objects,
    objects,
    parse_json,
    required,
    shown,
)

_VIA_HEADER = re.compile(r"\A(?:#.*\n)*?# CSV_HEADER = (.*)")
_ELAN_FORMATS = re.compile(r"(\d+:\d\d:\d\d\.\d{3})|(\d+\.\d+)|(\d+)|(\d+:\d\d:\d\d:\d\d)")

Tiers = dict[str, list[Record]]


def read_elan(text: str, videos: Collector) -> list[Record]:
    if "<!DOCTYPE" in text:  # it could define entities that expand without end
        raise Malformed("it has a DOCTYPE, as ELAN's files do not. Save it again with ELAN.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise Malformed(f"it is not valid XML ({error}). See if it was cut short.") from None
    slots = {one.get("TIME_SLOT_ID"): one.get("TIME_VALUE") for one in root.iter("TIME_SLOT")}
    media = [one.get("MEDIA_URL", "") for one in root.iter("MEDIA_DESCRIPTOR")]
    names = [name for url in media if without_extension(name := _file_name(url)) != name]
    video = {"video": names[0]} if names else {}
    if any(one.get("TIME_ORIGIN", "0") != "0" for one in root.iter("MEDIA_DESCRIPTOR")):
        videos.warn("a linked file has an offset in ELAN, which is not added to the times.")
    spans = {
        one.get("ANNOTATION_ID"): [slots.get(one.get(f"TIME_SLOT_REF{edge}")) for edge in "12"]
        for one in root.iter("ALIGNABLE_ANNOTATION")
    }
    tiers: Tiers = {}
    for tier in root.iter("TIER"):
        for note in tier.iterfind("ANNOTATION/*"):
            # A note on a dependent tier has the times of the one that it refers to.
            source = note.get("ANNOTATION_REF") or note.get("ANNOTATION_ID")
            span: Any = spans.get(source, [None, None])
            start, end = spans[note.get("ANNOTATION_ID")] = span
            if start and end:
                row = {"start_ms": start, "end_ms": end, "text": note.findtext("*", "")}
                tiers.setdefault(tier.get("TIER_ID", ""), []).append(video | row)
            else:
                videos.warn(
                    f"notes without times on tier {shown(tier.get('TIER_ID'))} are left out."
                )
    return _chosen(tiers, videos)


def read_elan_text(text: str, videos: Collector) -> list[Record] | None:
    """Tier, participant, then start, end and length in each format chosen, and the note."""
    tiers: Tiers = {}
    for cells in (line.split("\t") for line in text.split("\n") if line.strip()):
        formats = [found and found.lastindex for found in map(_ELAN_FORMATS.fullmatch, cells)]
        first = 1 if formats[1:2] != [None] else 2
        if len(cells) < 5 or not formats[first]:
            return None
        count = formats[first + 1 :].index(formats[first]) + 1 if _repeats(formats, first) else 0
        has_length = (
            formats[first + 2 * count : first + 3 * count] == formats[first : first + count]
        )
        note = cells[first + (2 + (has_length and len(cells) > first + 3 * count)) * count :]
        if not count or not note or (formats[first] == 3 and not has_length and cells[1]):
            return None
        unit = "ms" if formats[first] == 3 else "s"
        row = {f"start_{unit}": cells[first], f"end_{unit}": cells[first + count], "text": note[0]}
        source = {"video": note[1].removesuffix(".eaf")} if note[1:] and note[1] else {}
        tiers.setdefault(cells[0], []).append(source | row)
    return _chosen(tiers, videos)


def _repeats(formats: Sequence[int | None], first: int) -> bool:
    return formats[first] in formats[first + 1 : first + 5]


def _chosen(tiers: Tiers, videos: Collector) -> list[Record]:
    if (name := videos.fields.keys.get("events")) in tiers:
        videos.fields_found.add("events")
        return tiers[name]
    if len(tiers) > 1:
        videos.warn(
            f"the tiers {listing(tiers)} are read together. Choose with `fields='events=TIER'`."
        )
    return [row for rows in tiers.values() for row in rows]


def read_via_table(text: str) -> list[Record] | None:
    """The header stands in a comment, and the cells hold JSON."""
    if not (header := _VIA_HEADER.match(text)):
        return None
    rows: list[Record] = []
    for line, cells in split_rows(text, ","):
        if not cells[0].startswith("#"):
            row = dict(zip(header[1].strip().split(","), cells, strict=False))
            with at("line", line):
                files = as_list(parse_json(required(row, "file_list")), "'file_list'")
                times = [row.get(f"temporal_segment_{edge}") for edge in ("start", "end")]
                if "temporal_coordinates" in row:
                    times = parse_json(row["temporal_coordinates"])
                rows += _via_rows(files, times, parse_json(required(row, "metadata")))
    return rows


def via_project(project: Record) -> list[Record]:
    def part(name: str, id: Any) -> Record:
        found = as_mapping(project.get(name, {}), f"'{name}'").get(str(id), {})
        return as_mapping(found, f"the {name} {shown(id)}")

    rows: list[Record] = []
    for id in as_mapping(project["metadata"], "'metadata'"):
        entry = part("metadata", id)
        files = as_list(
            part("view", entry.get("vid")).get("fid_list", [entry.get("vid")]), "a view"
        )
        values = {
            name: as_mapping(part("attribute", name).get("options", {}), "'options'").get(str(v), v)
            for name, v in as_mapping(entry.get("av", {}), "'av'").items()
        }
        if not entry.get("xy"):  # a region of one frame is no event
            names = [part("file", file).get("fname") for file in files]
            rows += _via_rows(names, entry.get("z", []), values)
    return rows


def _via_rows(files: Sequence[Any], times: Any, attributes: Any) -> Iterator[Record]:
    """Of several attributes, the longest text is the sentence."""
    texts = map(str, as_mapping(attributes, "'metadata'").values())
    sentence = max((text for text in texts if text != "_DEFAULT"), key=len, default="")
    times = as_list(times, "the pair of times")
    span = {"start_s": times[0], "end_s": times[-1]} if times else {}
    return ({"video": file, "sentence": sentence} | span for file in files[:1])


def label_studio_task(task: Record) -> Record:
    """A region's class and its text are two results with one id. The text goes before the class."""
    if not isinstance(task["data"], dict) or not is_list(task["annotations"]):
        return task
    regions: dict[Any, dict[str, Any]] = {}
    done = [one for one in objects(task, "annotations") if not one.get("was_cancelled")]
    for number, annotation in enumerate(done):
        for result in objects(annotation, "result"):
            value = as_mapping(result.get("value", {}), "'value'")
            region = regions.setdefault((number, str(result.get("id"))), {})
            if lists_objects(value.get("ranges")):  # on a video's timeline, frames count from 1
                region["start_frame"] = _less_one(value["ranges"][0].get("start"))
                region["end_frame"] = value["ranges"][0].get("end")
            elif "start" in value:
                region |= {"start_s": value["start"], "end_s": value.get("end")}
            if value.get("text"):
                region["sentence"] = value["text"]
            elif classes := value.get("labels") or value.get("timelinelabels"):
                region.setdefault("sentence", classes)
    timed = [region for region in regions.values() if region.keys() - {"sentence"}]
    events = timed or [region for region in regions.values() if region]
    return {"video": _media_of(task["data"]), "events": events}


def _less_one(frame: Any) -> Any:
    return frame - 1 if isinstance(frame, int) else frame


def _media_of(data: Record) -> str:
    names = [_file_name(value) for value in data.values() if isinstance(value, str)]
    name = next((name for name in names if without_extension(name) != name), None)
    name = name or _file_name(as_text(required(data, "video", "video_url", "audio"), "the video"))
    is_upload = any("/upload/" in str(value) for value in data.values())
    return re.sub(r"^[0-9a-f]{8}-", "", name) if is_upload else name  # a prefix of its own


def _file_name(url: str) -> str:
    path = url.partition("?d=")[2] or url.partition("?")[0]
    return re.split(r"[/\\]", unquote(path))[-1]
