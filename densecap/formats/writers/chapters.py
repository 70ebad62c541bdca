"""Chapters: the list to paste under a YouTube video, and FFmpeg's metadata."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from densecap.formats.clock import clock
from densecap.formats.results import VideoResult, sentence_of
from densecap.formats.writers.writer import Writer
from densecap.system.console import log, printable

# YouTube's rules, beside that the first begins at 0:00.
SHORTEST_SECONDS, FEWEST_CHAPTERS = 10, 3
_NO_ANGLES = str.maketrans("<>", "\u2039\u203a")  # a description may hold none


def _youtube(results: Sequence[VideoResult], path: Path) -> Iterator[str]:
    (result,) = results
    starts: list[int] = []
    for start, _, title in _chapters(result):
        second = int(start) if starts else 0
        if (
            not starts
            or starts[-1] + SHORTEST_SECONDS <= second <= result.duration - SHORTEST_SECONDS
        ):
            starts.append(second)
            yield f"{clock(second, 0)} {title.translate(_NO_ANGLES)}\n"
    if short := len(result.events) - len(starts):
        log.warning("%s leaves out %d events: YouTube wants 10 s for each chapter.", path, short)
    if len(starts) < FEWEST_CHAPTERS:
        log.warning("YouTube needs three chapters or more, and %s has %d.", result.id, len(starts))


def _ffmetadata(results: Sequence[VideoResult], path: Path) -> Iterator[str]:
    (result,) = results
    yield ";FFMETADATA1\n"
    for start, end, title in _chapters(result):
        # FFmpeg takes even an escaped backslash at a line's end as joining it to the next.
        escaped = re.sub(r"[=;#\\]", r"\\\g<0>", title) + " " * title.endswith("\\")
        times = f"START={round(1000 * start)}\nEND={round(1000 * end)}"
        yield f"\n[CHAPTER]\nTIMEBASE=1/1000\n{times}\ntitle={escaped}\n"


def _chapters(result: VideoResult) -> list[tuple[float, float, str]]:
    return sorted((e.start, e.end, printable(sentence_of(e)).strip()) for e in result.events)


YOUTUBE = Writer(_youtube, by_video=True, one_video=True, needs_sentences=True)
FFMETADATA = Writer(_ffmetadata, by_video=True, one_video=True, needs_sentences=True)
