"""SRT and WebVTT. Each cue is an event."""

import re
from collections.abc import Iterator
from itertools import groupby

from densecap.events import Event
from densecap.formats.escaping import from_srt, from_vtt
from densecap.formats.labels import VideoLabels
from densecap.formats.readers.values import Malformed, as_span, at, shown

_TIMING = re.compile(r"(\d+:[\d:.,]+)\s*-->\s*(\S+)")  # a cue's position may follow
_SRT_CUE_OPENING = re.compile(r"\d+\Z|\d+:\d\d")  # its number, or something like its times
_NOT_A_CUE = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|\Z)")

Line = tuple[int, str]  # with its number


def fits(text: str) -> bool:
    opening = [line.strip() for line in text.lstrip().split("\n", 2)[:2]]
    return opening[0].startswith("WEBVTT") or any(map(_TIMING.match, opening))


def read_subtitles(text: str, *, vtt: bool) -> VideoLabels:
    cues: list[tuple[tuple[float, float], list[str]]] = []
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
    plain = from_vtt if vtt else from_srt
    return VideoLabels(tuple(Event(*span, plain(" ".join(said)).strip()) for span, said in cues))


def _blocks(text: str) -> Iterator[list[Line]]:
    """The runs of lines between blank ones."""
    lines = enumerate(map(str.strip, text.split("\n")), start=1)
    return (list(run) for filled, run in groupby(lines, lambda line: bool(line[1])) if filled)


def _no_times(line: str) -> Malformed:
    return Malformed(f"{shown(line)} is not a cue's times. Write 00:01:02.500 --> 00:01:05.000.")
