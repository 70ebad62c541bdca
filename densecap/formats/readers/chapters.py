"""Chapters as people list them under a video, and as FFmpeg and MKVToolNix write them."""

import re

from densecap.formats.readers.collector import OPEN, Collector
from densecap.formats.readers.records import Record
from densecap.formats.readers.values import Malformed, as_number, at, shown

_CLOCK = r"\d{1,3}(?::\d\d){1,2}(?:[.,]\d{1,9})?"
_DASH = "-\u2013\u2014"
_TIMES = rf"[\[(]?(?P<start>{_CLOCK})(?: ?(?:-->|[{_DASH}~]|to) ?(?P<end>{_CLOCK}))?[\])]?"
_BULLET = r"(?:\d{1,3}[.)] |[^\w\s\[(\"']{1,3} ?)?"
_MARKS = f"{_DASH}:|\u2022 \t"  # between the time and the title
_TIME_FIRST = re.compile(rf"{_BULLET}{_TIMES}(?P<title>[{_MARKS}].*|(?<=[\])]).+)")
_TIME_LAST = re.compile(rf"{_BULLET}(?P<title>.*?[{_MARKS}]){_TIMES}")
_OGM = re.compile(r"^CHAPTER\d+=(.*)\nCHAPTER\d+NAME=", re.MULTILINE)
_LONGEST_LINE = 10_000


def read_chapters(text: str, videos: Collector) -> list[Record] | None:
    """Each line with a time at one end. Other lines, as in a video's description, are left out."""
    if text.startswith(";FFMETADATA"):
        return _ffmetadata(text)
    lines = [line.strip() for line in _OGM.sub(r"\1 ", text).split("\n") if line.strip()]
    forms = (
        [form.fullmatch(line) if len(line) < _LONGEST_LINE else None for line in lines]
        for form in (_TIME_FIRST, _TIME_LAST)
    )
    matches = max(forms, key=lambda found: sum(map(bool, found)))
    chapters = [found for found in matches if found]
    if len(chapters) < min(2, len(lines)):
        return None
    others = (line for line, found in zip(lines, matches, strict=True) if not found)
    if timed := next((line for line in others if re.search(r"\d:\d\d", line)), None):
        videos.warn(f"lines such as {shown(timed)} hold a time, but are not read as chapters.")
    return [
        {"start": one["start"], "end": one["end"] or OPEN, "text": one["title"].strip(_MARKS)}
        for one in chapters
    ]


def _ffmetadata(text: str) -> list[Record]:
    chapters: list[Record] = []
    for number, section in enumerate(re.split(r"(?m)^\[CHAPTER\]\n", text)[1:], start=1):
        pairs = re.findall(r"(?ms)^(\w+)=((?:\\.|[^\\\n])*)", section.partition("\n[STREAM]")[0])
        facts = {name.lower(): re.sub(r"(?s)\\(.)", r"\1", value) for name, value in pairs}
        with at("chapter", number):
            above, _, below = facts.get("timebase", "1/1000000000").partition("/")
            seconds, ticks = as_number(above, "the time base"), as_number(below, "the time base")
            if not ticks:
                raise Malformed("the time base divides by 0. Write TIMEBASE=1/1000.")
            start, end = (as_number(facts.get(edge), f"the {edge}") for edge in ("start", "end"))
        span = {"start_s": start * seconds / ticks, "end_s": end * seconds / ticks}
        chapters.append(span | {"text": facts.get("title", "")})
    return chapters
