"""Where things go on a page's timeline. Positions are percentages of its width."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from densecap.events import Event, Segment
from densecap.formats.spelling import clock

MOST_CANDIDATES = 20
MOST_CURVE_POINTS = 800
SAME_SECONDS = 0.1
_MOST_TICKS = 10
_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


@dataclass(frozen=True)
class Bar:
    event: Event | Segment
    left: float
    width: float
    lane: int


def bars(events: Sequence[Event | Segment], duration: float) -> list[Bar]:
    """A bar for each event, in the events' order. Those that overlap get different lanes."""
    placed: dict[int, Bar] = {}
    busy: list[tuple[float, int]] = []  # (right edge, lane)
    free: list[int] = []
    edges = [sorted(_percent(time, duration) for time in (e.start, e.end)) for e in events]
    for index in sorted(range(len(events)), key=lambda index: (edges[index][0], -edges[index][1])):
        left, right = edges[index]
        while busy and busy[0][0] <= left:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (right, lane))
        placed[index] = Bar(events[index], left, round(right - left, 3), lane)
    return [placed[index] for index in range(len(events))]


def shown_candidates(
    candidates: Sequence[Segment], events: Sequence[Event]
) -> dict[Segment, int | None]:
    """The best candidates and all the chosen ones, each with the number of the event it became."""
    spans = np.array([(candidate.start, candidate.end) for candidate in candidates])
    chosen: dict[int, int] = {}
    for number, event in enumerate(events if candidates else (), start=1):
        offsets = abs(spans - (event.start, event.end)).max(axis=1)
        if offsets.min() <= SAME_SECONDS:
            chosen.setdefault(int(offsets.argmin()), number)
    return {
        candidate: chosen.get(index)
        for index, candidate in enumerate(candidates)
        if index < MOST_CANDIDATES or index in chosen
    }


def ticks(duration: float) -> list[tuple[float, str]]:
    """Round times along the axis: their positions and labels."""
    least = duration / _MOST_TICKS
    step = next((step for step in _TICK_SECONDS if step >= least), 3600 * math.ceil(least / 3600))
    times = (count * step for count in range(_MOST_TICKS) if count * step <= 0.96 * duration)
    return [(_percent(time, duration), clock(time, 0 if step >= 1 else 1)) for time in times]


def curve(values: Sequence[float]) -> str:
    """The points of an SVG line in a box of 100 by 100. Thinning keeps the peaks."""
    heights = np.nan_to_num(np.asarray(values, dtype=np.float64)).clip(0, 1)
    if not len(heights):
        return ""
    edges = np.linspace(0, len(heights), min(len(heights), MOST_CURVE_POINTS) + 1).astype(int)
    xs = 50 * (edges[:-1] + edges[1:]) / len(heights)
    ys = 100 * (1 - np.maximum.reduceat(heights, edges[:-1]))
    points = [(0, ys[0]), *zip(xs, ys, strict=True), (100, ys[-1])]
    return " ".join(f"{x:.2f},{y:.0f}" for x, y in points)


def _percent(seconds: float, duration: float) -> float:
    return round(100 * min(max(float(seconds / duration), 0), 1), 3) if duration > 0 else 0.0
