"""Timed text for players: SRT, WebVTT, and chapters for YouTube and FFmpeg."""

import json
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

from rich.cells import cell_len

from densecap.events import Timeline
from densecap.formats.results import DETAILS, Writer, signature
from densecap.formats.spelling import clock, to_srt, to_vtt
from densecap.sentences import split_sentences
from densecap.system.console import log, printable

ONLY_TEXT = ("score", *DETAILS)
LINE_COLUMNS = 42
CUE_LINES = 2
WHOLE_SENTENCE_COLUMNS = 210  # a lone sentence up to this long stays one cue, and so one event
LEAST_MILLISECONDS = 1000


# YouTube's rules, beside that the first begins at 0:00.
SHORTEST_SECONDS, FEWEST_CHAPTERS = 10, 3
_NO_ANGLES = str.maketrans("<>", "\u2039\u203a")  # a description may hold none


@dataclass(frozen=True)
class Cue:
    start: int  # in milliseconds, as subtitles count
    end: int
    lines: list[str]


def cues(start: float, end: float, text: str, duration: float) -> list[Cue]:
    """They share the event's time by the length of their texts. `duration` is the video's."""
    first, last, limit = (max(0, round(1000 * float(time))) for time in (start, end, duration))
    if last <= first:  # players skip a cue of no length
        last = first + min(LEAST_MILLISECONDS, max(0, limit - first) or LEAST_MILLISECONDS)
    screens = _screens(printable(text).strip())
    # Where time is too short for them all, more lines at once are better than a flicker.
    joined = math.ceil(len(screens) / max(1, (last - first) // LEAST_MILLISECONDS))
    screens = [
        [line for screen in screens[index : index + joined] for line in screen]
        for index in range(0, len(screens), joined)
    ]
    spare = last - first - LEAST_MILLISECONDS * len(screens)
    read = [0, *accumulate(1 + sum(map(len, screen)) for screen in screens)]
    edges = [first + n * LEAST_MILLISECONDS + spare * far // read[-1] for n, far in enumerate(read)]
    return [Cue(*span, screen) for span, screen in zip(pairwise(edges), screens, strict=True)]


def _screens(text: str) -> list[list[str]]:
    """The lines of each cue. A cue ends where a sentence does, if it can."""
    sentences = split_sentences(text) or [text]
    if len(sentences) == 1 and cell_len(text) <= WHOLE_SENTENCE_COLUMNS:
        return [_wrap(text, within_words=False)]  # reading puts a space at each line's end
    passages = sentences[:1]
    for sentence in sentences[1:]:
        if len(_wrap(passages[-1] + sentence)) <= CUE_LINES:
            passages[-1] += sentence
        else:
            passages.append(sentence)
    return [
        lines[index : index + CUE_LINES]
        for lines in map(_wrap, passages)
        for index in range(0, len(lines), CUE_LINES)
    ]


def _wrap(text: str, within_words: bool = True) -> list[str]:
    """As few lines as fit, of even length, so that no word is left alone on the last."""

    def lines(width: int) -> list[str]:
        cut = within_words and width == widest  # only what fits on no line is cut
        return textwrap.wrap(text, width, break_long_words=cut, break_on_hyphens=False)

    text = text.strip()
    # A Chinese or Japanese character takes two columns.
    widest = min(LINE_COLUMNS, LINE_COLUMNS * len(text) // max(1, cell_len(text))) or LINE_COLUMNS
    fewest = lines(widest)
    if len(fewest) < 2:
        return fewest
    narrower = map(lines, range(len(text) // len(fewest), widest))
    fitting = (one for one in narrower if len(one) == len(fewest) and max(map(len, one)) <= widest)
    return next(fitting, fewest)


def _srt(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    for number, (times, text) in enumerate(_cues(results, to_srt), start=1):
        yield f"{number}\n{times.replace('.', ',')}\n{text}\n\n"


def _vtt(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    yield "WEBVTT\n\n"
    if results[0].provenance:
        note = json.dumps(signature(results)).replace(">", r"\u003e")  # --> would end it
        yield f"NOTE densecap {note}\n\n"
    for times, text in _cues(results, to_vtt):
        yield f"{times}\n{text}\n\n"


def _cues(results: Sequence[Timeline], escape: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    (result,) = results
    split = (cues(one.start, one.end, one.sentence, result.length) for one in result.events)
    # In order of time, as WebVTT demands.
    for cue in sorted((cue for some in split for cue in some), key=lambda cue: cue.start):
        start, end = (clock(time / 1000, 3, padded=True) for time in (cue.start, cue.end))
        yield f"{start} --> {end}", "\n".join(map(escape, cue.lines))


def _youtube(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    (result,) = results
    starts: list[int] = []
    for start, _, title in _chapters(result):
        second = int(start) if starts else 0
        has_room = second <= result.length - SHORTEST_SECONDS
        if not starts or (has_room and second >= starts[-1] + SHORTEST_SECONDS):
            starts.append(second)
            yield f"{clock(second, 0)} {title.translate(_NO_ANGLES)}\n"
    if short := len(result.events) - len(starts):
        log.warning("%s leaves out %d events: YouTube wants 10 s for each chapter.", path, short)
    if len(starts) < FEWEST_CHAPTERS:
        log.warning("YouTube needs three chapters or more, and %s has %d.", result.id, len(starts))


def _ffmetadata(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    (result,) = results
    yield ";FFMETADATA1\n"
    for start, end, title in _chapters(result):
        # FFmpeg takes even an escaped backslash at a line's end as joining it to the next.
        escaped = re.sub(r"[=;#\\]", r"\\\g<0>", title) + " " * title.endswith("\\")
        times = f"START={round(1000 * start)}\nEND={round(1000 * end)}"
        yield f"\n[CHAPTER]\nTIMEBASE=1/1000\n{times}\ntitle={escaped}\n"


def _chapters(result: Timeline) -> list[tuple[float, float, str]]:
    return sorted((e.start, e.end, printable(e.sentence).strip()) for e in result.events)


SRT, VTT, YOUTUBE, FFMETADATA = (
    Writer(render, lacks=ONLY_TEXT, by_video=True, one_video=True, needs_sentences=True)
    for render in (_srt, _vtt, _youtube, _ffmetadata)
)
