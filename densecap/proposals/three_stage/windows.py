"""Cutting a video of any length into windows of equal steps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from densecap.proposals.signal import Floats
from densecap.proposals.three_stage.settings import Settings

ZOOM = 4  # each layer of windows is this much coarser than the one below
LEAST_SHARE = 0.4  # of a finer window's length: shorter events are left to the finer layer


@dataclass(frozen=True, eq=False)
class Window:
    """Windows overlap, so each answers only for spans of certain centres and lengths."""

    edges: Floats  # of its steps, in seconds
    centres: tuple[float, float] = (-math.inf, math.inf)
    lengths: tuple[float, float] = (0.0, math.inf)

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def finest(self) -> bool:
        return self.lengths[0] == 0

    @property
    def seconds(self) -> float:
        return float(self.edges[-1] - self.edges[0])

    @property
    def middles(self) -> Floats:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def has_centre(self, times: Floats) -> np.ndarray:
        return (self.centres[0] <= times) & (times < self.centres[1])

    def owns(self, seconds: Floats) -> np.ndarray:
        placed, lengths = self.has_centre(seconds.mean(axis=1)), seconds[:, 1] - seconds[:, 0]
        return placed & (self.lengths[0] <= lengths) & (lengths <= self.lengths[1])

    def in_steps(self, seconds: Floats) -> Floats:
        """The parts of n x 2 spans that lie in the window and fill half a step or more."""
        spans = np.interp(seconds, self.edges, np.arange(len(self.edges)))
        return spans[spans[:, 1] - spans[:, 0] >= 0.5]


def windows(duration: float, settings: Settings) -> Iterator[Window]:
    """Half-overlapping windows, then ever coarser layers of them until one holds the video.

    So short events are seen at full detail and long ones whole, at a cost linear in `duration`.
    """
    length, shortest = settings.window_seconds, 0.0
    while duration > length:
        edges = _edges(duration, length / settings.steps)
        yield from _layer(edges, settings.steps, (shortest, length / 2))
        length, shortest = length * ZOOM, length * LEAST_SHARE
    step = max(settings.shortest_step, duration / settings.steps)
    yield Window(_edges(duration, step), lengths=(shortest, math.inf))


def _edges(duration: float, step: float) -> Floats:
    return np.append(np.arange(max(1, round(duration / step))) * step, duration)


def _layer(edges: Floats, steps: int, lengths: tuple[float, float]) -> Iterator[Window]:
    last = len(edges) - 1 - steps
    parts = [edges[first : first + steps + 1] for first in (*range(0, last, steps // 2), last)]
    seams = [(before[-1] + after[0]) / 2 for before, after in pairwise(parts)]
    for part, centres in zip(parts, pairwise([-math.inf, *seams, math.inf]), strict=True):
        yield Window(part, centres, lengths)
