"""Timed text that people type: SRT, WebVTT, and lists of chapters."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise

from densecap.events import Event
from densecap.formats.readers.collector import OPEN, Collector
from densecap.formats.readers.records import Record
from densecap.formats.readers.values import Malformed, as_number, as_span, at, shown
from densecap.formats.spelling import from_srt, from_vtt

_TIMING = re.compile(r"(\d+:[\d:.,]+)\s*-->\s*(\S+)")  # a cue's position may follow
_SRT_CUE_OPENING = re.compile(r"\d+\Z|\d+:\d\d")  # its number, or something like its times
_NOT_A_CUE = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|\Z)")
_LANGUAGES = (
    "af am ar az be bg bn bs ca cs cy da de el en es et eu fa fi fr ga gl gu he hi hr hu hy id is "
    "it iw ja ka kk km kn ko lt lv mk ml mn mr ms nb ne nl no pa pl pt ro ru si sk sl sq sr sv sw "
    "ta te th tl tr uk ur uz vi zh ara chi deu dut eng fil fra fre ger hin ita jpn kor nld pol por "
    "rus spa swe tur und zho english"
)
_LANGUAGE = re.compile(
    rf"(.+?)\.((?:{_LANGUAGES.replace(' ', '|')})(?:[-_][\w-]+)?"
    r"(?:\.(?:sdh|cc|forced|signs|auto))?)",
    re.IGNORECASE,
)
_FLASH_SECONDS = 0.02

Line = tuple[int, str]  # with its number
Cue = tuple[tuple[float, float], list[str]]  # its times and its lines

_CLOCK = r"\d{1,3}(?::\d\d){1,2}(?:[.,]\d{1,9})?"
_DASH = "-\u2013\u2014"
_TIMES = rf"[\[(]?(?P<start>{_CLOCK})(?: ?(?:-->|[{_DASH}~]|to) ?(?P<end>{_CLOCK}))?[\])]?"
_BULLET = r"(?:\d{1,3}[.)] |[^\w\s\[(\"']{1,3} ?)?"
_MARKS = f"{_DASH}:|\u2022 \t"  # between the time and the title
_TIME_FIRST = re.compile(rf"{_BULLET}{_TIMES}(?P<title>[{_MARKS}].*|(?<=[\])]).+)")
_TIME_LAST = re.compile(rf"{_BULLET}(?P<title>.*?[{_MARKS}]){_TIMES}")
_OGM = re.compile(r"^CHAPTER\d+=(.*)\nCHAPTER\d+NAME=", re.MULTILINE)
_LONGEST_LINE = 10_000


def fits(text: str) -> bool:
    opening = [line.strip() for line in text.lstrip().split("\n", 2)[:2]]
    return opening[0].startswith("WEBVTT") or any(map(_TIMING.match, opening))


def id_and_language(name: str, videos: Collector) -> tuple[str, str]:
    """Downloaders write ID.en.srt. A video may itself be called so."""
    found = without_language(name)
    return (name, "") if found[1] and videos.known.find(name) else found


def without_language(name: str) -> tuple[str, str]:
    found = _LANGUAGE.fullmatch(name)
    return (found[1], found[2].lower()) if found else (name, "")


def read_subtitles(text: str, *, vtt: bool) -> list[Event]:
    return as_events(_cues(text, vtt), from_vtt if vtt else from_srt)


def as_events(cues: list[Cue], plain: Callable[[str], str] = str) -> list[Event]:
    """A sentence that comes again for each word that is highlighted in it is one event."""
    texts = ((span, " ".join(lines)) for span, lines in _unrolled(cues, plain))
    events = []
    for said, same in groupby(texts, lambda cue: plain(cue[1]).strip()):
        spans, marked = zip(*same, strict=True)
        joined = [(spans[0][0], spans[-1][1])] if len(set(marked)) > 1 else spans
        events += [Event(start, end, said) for start, end in joined]
    return events


def _cues(text: str, vtt: bool) -> list[Cue]:
    cues: list[Cue] = []
    for block in _blocks(text):
        if vtt and _NOT_A_CUE.match(block[0][1]):  # a cue may follow without a blank line
            timed = (index for index, (_, line) in enumerate(block) if _TIMING.match(line))
            block = block[next(timed, len(block)) :]
        for index, (number, line) in enumerate(block):
            following = block[index + 1][1] if index + 1 < len(block) else ""
            opens_cue = index == 0 and (vtt or not cues or _SRT_CUE_OPENING.match(line))
            with at("line", number), at("event", len(cues) + 1):
                if timing := _TIMING.match(line):
                    cues.append((as_span(timing.groups()), []))
                elif _TIMING.match(following) and (opens_cue or line.isdigit()):
                    continue  # the cue's name or number
                elif opens_cue:
                    raise _no_times(following if line.isdigit() and following else line)
                else:
                    cues[-1][1].append(line)  # in SRT, even after a blank line
    return cues


def _unrolled(cues: list[Cue], plain: Callable[[str], str]) -> list[Cue]:
    """YouTube's automatic captions show each line again: in a flash, and above the next."""
    repeats = [False] + [
        bool(before and lines) and plain(before[-1]).strip() == plain(lines[0]).strip()
        for (_, before), (_, lines) in pairwise(cues)
    ]
    pairs = list(zip(cues, repeats, strict=False))
    flashes = sum(again and end - start < _FLASH_SECONDS for ((start, end), _), again in pairs)
    rolls = sum(again and len(lines) > 1 for (_, lines), again in pairs)
    if flashes + rolls < len(cues) / 3 or not (flashes or rolls > 1):
        return cues
    return [(span, lines[again:]) for (span, lines), again in pairs if lines[again:]]


def _blocks(text: str) -> Iterator[list[Line]]:
    """The runs of lines between blank ones. A cue's text may open with a line of spaces."""
    raw = ["", *text.split("\n"), "", ""]
    lines = (
        (number, line.strip())
        for number, line in enumerate(raw[:-2])
        if not (line.isspace() and "-->" in raw[number - 1] and "-->" not in raw[number + 2])
    )
    return (list(run) for filled, run in groupby(lines, lambda line: bool(line[1])) if filled)


def _no_times(line: str) -> Malformed:
    return Malformed(f"{shown(line)} is not a cue's times. Write 00:01:02.500 --> 00:01:05.000.")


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
