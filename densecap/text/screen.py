"""Text on the screen, read by RapidOCR: its lines as a track, and the heading of a slide."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from densecap.system.process import most_threads

LEAST_CONFIDENCE = 0.7
# Shares of the picture.
STEADY_CHANGE, NEW_CHANGE = 0.02, 0.002
FLAT_SHARE = 0.5  # of a slide or a title card has no grain at all
LEAST_HEADING_HEIGHT, EDGE = 0.04, 0.12
MOST_SLIDE_LINES = 20  # a program's window has more
MOST_HEADING_WORDS = 16
LEAST_READING_GAP = 4  # rows, where the picture keeps changing
_NO_HEADING = re.compile(r"\d:\d\d|\d{1,4}[-/.]\d\d[-/.]\d|www\.|\.com\b|[@©®™]|\bCAM ?\d", re.I)

Cue = list[Any]  # its start, end and text


class Line(NamedTuple):
    text: str
    left: float  # these four are shares of the picture
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top


@cache
def _reader() -> Any:
    from rapidocr import RapidOCR  # its models come in its wheel

    return RapidOCR(
        params={
            "Global.log_level": "error",
            "Global.use_cls": False,  # frames are upright already
            "Det.limit_type": "max",
            "Det.limit_side_len": 960,  # for finding lines; each is then read at full size
            "EngineConfig.onnxruntime.intra_op_num_threads": most_threads(),
        }
    )


def read_lines(picture: np.ndarray) -> list[Line]:
    """Of an RGB picture, in the order of reading."""
    found, size = _reader()(np.ascontiguousarray(picture[..., ::-1])), picture.shape[1::-1]
    return [
        Line(text.strip(), *(box.min(axis=0) / size).tolist(), *(box.max(axis=0) / size).tolist())
        for text, box, score in (
            zip(found.txts, found.boxes, found.scores, strict=True) if found.txts else ()
        )
        if score >= LEAST_CONFIDENCE and sum(map(str.isalnum, text)) > 1
    ]


def steady_pictures(changes: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """For each new, steady picture: its first row, the row to read, and the row after its last.

    `changes` is rows x cells. Cells that never rest, as a speaker's inset, do not count.
    """
    resting = (changes > 0.05).mean(axis=0) < 0.3
    amounts = changes @ resting / max(1, resting.sum()) if resting.mean() > 0.5 else changes.mean(1)
    firsts = [0]
    for row in np.flatnonzero(amounts > NEW_CHANGE).tolist():
        if amounts[row] > STEADY_CHANGE or row - firsts[-1] >= LEAST_READING_GAP:
            firsts += [row] * (row > 0)
    for first, last in zip(firsts, [*firsts[1:], len(changes)], strict=True):
        if last - first > 1 or len(changes) == 1:
            yield first, max(last - 2, min(first + 1, last - 1)), last


def timed_lines(pictures: Iterable[np.ndarray], spans: Iterable[Sequence[float]]) -> list[Cue]:
    """What the pictures show, each during its span. A line that stays as others appear is one."""
    cues: list[Cue] = []
    shown: dict[str, Cue] = {}
    for picture, (start, end) in zip(pictures, spans, strict=True):
        before, shown = shown, {}
        for text in dict.fromkeys(line.text for line in read_lines(picture)):
            if text in before:
                shown[text] = before[text]
                shown[text][1] = end
            else:
                shown[text] = [start, end, text]
                cues.append(shown[text])
    return cues


def is_flat(picture: np.ndarray) -> bool:
    """Whether it is drawn, as a slide is, and so worth reading."""
    grey = cv2.cvtColor(
        cv2.resize(picture, (320, 180), interpolation=cv2.INTER_NEAREST), cv2.COLOR_RGB2GRAY
    )
    spread = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    return bool((spread <= 2).mean() >= FLAT_SHARE)


def heading_of(lines: Sequence[Line]) -> str:
    """The first of the largest lines, with those that go on from it. Empty if it is no slide."""

    def may_head(line: Line) -> bool:
        at_side = line.left > 1 - 2 * EDGE or line.right < 2 * EDGE
        in_corner = line.top > 1 - EDGE or (at_side and line.bottom < EDGE)  # a logo or a watermark
        has_words = sum(map(str.isalpha, line.text)) > 2 and not _NO_HEADING.search(line.text)
        return line.height >= LEAST_HEADING_HEIGHT and has_words and not in_corner

    fitting = sorted(filter(may_head, lines), key=lambda line: line.top)
    if not fitting or len(lines) > MOST_SLIDE_LINES:
        return ""
    tallest = max(line.height for line in fitting)
    heading = [next(line for line in fitting if line.height > 0.75 * tallest)]
    for line in fitting:
        last = heading[-1]
        is_below = last.top + last.height / 2 < line.top < last.bottom + last.height / 3
        if is_below and 0.8 < line.height / last.height < 1.25:
            heading.append(line)
    words = " ".join(line.text for line in heading).replace('"', "").split()
    kept = words if len(words) <= MOST_HEADING_WORDS else heading[0].text.split()
    return " ".join(kept).rstrip(" .:")
