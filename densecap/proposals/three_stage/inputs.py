"""What the networks see: a video of any length as windows of equal steps.

`changes` tells how a video differs from itself over time. That says nothing of what it shows, so a
model learns it from few videos and carries it over to other subjects.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from densecap.errors import UsageError
from densecap.features import FeatureSpec
from densecap.models.files import require
from densecap.proposals.signal import Floats, Integers, Signal, hierarchy, unit_rows

STAGES = ("curves", "anchors", "reranker")

ZOOM = 4  # each layer of windows is this much coarser than the one below
LEAST_SHARE = 0.4  # of a finer window's length: shorter events are left to the finer layer

OFFSETS = (-16, -8, -4, -2, 2, 4, 8, 16)  # in steps, as are the next two
REACHES = (1, 2, 4, 8, 16, 32)
MATCH_REACHES = (4, 12, 32)
NOISE = 0.1  # a distance that an unchanging scene can show
CHANGE_CHANNELS = len(OFFSETS) + 2 * (len(REACHES) + len(MATCH_REACHES)) + 5

Stretches = tuple[Integers, Integers]  # first steps, and steps after the last

PLACE_CHANNELS = 4
CUT_PRODUCT = 0.6  # neighbouring rows less alike than this lie in different shots


@dataclass(frozen=True)
class Settings:
    """The defaults are the `paper` preset."""

    curves: bool = True
    anchors: bool = True
    reranker: bool = True
    raw: bool = True  # read the rows themselves
    changes: bool = False  # read how each row differs from its neighbours
    width: int = 2048  # of the widest layers; the others have a half or a quarter of it
    steps: int = 1024  # in a window
    window_seconds: float = 512.0  # a longer video is read in several windows
    shortest_step: float = 0.0  # in seconds: a short video gets fewer steps, not shorter ones
    boundary_steps: float = 1.0  # a step this near a boundary counts as one...
    boundary_share: float = 0.05  # ...and so does one within this share of the event's length
    boundary_level: float = 0.5  # points above this share of a curve's maximum join its peaks
    pairs: int = 100  # of a start and an end, kept in each window
    snap_share: float = 0.0  # of a candidate's length: its ends move this far to a cut
    sigma: float = 0.5  # of soft-NMS
    calibrated: bool = False  # the re-ranker gives a span's chance of being right

    def __post_init__(self) -> None:
        require(self, "width", least=4, most=16384)
        require(self, "steps", least=8, most=4096)
        require(self, "window_seconds", least=1, most=1e6)
        require(self, "shortest_step", least=0, most=self.window_seconds / self.steps)
        require(self, "boundary_steps", least=0.5, most=self.steps)
        require(self, "boundary_share", "boundary_level", "snap_share", least=0, most=1)
        require(self, "pairs", least=1, most=100_000)
        require(self, "sigma", least=0.01, most=100)
        if not (self.curves or self.anchors):
            raise UsageError("No stage would find candidates. Leave curves or anchors on.")
        if not (self.raw or self.changes):
            raise UsageError("The proposer would see nothing. Leave raw or changes on.")

    @property
    def stages(self) -> tuple[str, ...]:
        return tuple(stage for stage in STAGES if getattr(self, stage))


PRESETS = {
    "paper": Settings(),
    "small": Settings(
        raw=False,
        changes=True,
        width=192,
        steps=512,
        window_seconds=256.0,
        shortest_step=0.5,
        boundary_steps=0.5,
        boundary_share=0.02,
        boundary_level=1.0,
        pairs=1500,
        snap_share=0.05,
        sigma=2.0,
    ),
}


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


class Likeness:
    """Distances between the mean rows of any stretches, each in constant time."""

    def __init__(self, products: Floats) -> None:
        self.sums = np.pad(products.cumsum(0, np.float64).cumsum(1), ((1, 0), (1, 0)))

    def distance(self, a: Stretches, b: Stretches) -> Floats:
        """Zero where either stretch is empty."""
        squared = self._product(a, a) + self._product(b, b) - 2 * self._product(a, b)
        return np.sqrt(squared.clip(0)) * ((a[1] > a[0]) & (b[1] > b[0]))

    def spread(self, a: Stretches) -> Floats:
        """How far a stretch's rows, which have length 1, lie from their mean."""
        return np.sqrt((1 - self._product(a, a)).clip(0))

    def _product(self, a: Stretches, b: Stretches) -> Floats:
        sums = self.sums
        total = sums[a[1], b[1]] - sums[a[0], b[1]] - sums[a[1], b[0]] + sums[a[0], b[0]]
        return total / np.maximum((a[1] - a[0]) * (b[1] - b[0]), 1)


def changes(rows: Floats) -> tuple[Floats, Likeness]:
    """Steps x `CHANGE_CHANNELS`, from rows of length 1. Most describe the edge before the step."""
    count, products = len(rows), rows @ rows.T
    likeness, here = Likeness(products), np.arange(count)[:, None]
    whole = np.array([0]), np.array([count])
    spread = float(likeness.spread(whole)[0])
    neighbours = _distance(products[here, (here + OFFSETS).clip(0, count - 1)])
    before, after = (here - REACHES).clip(0), (here + REACHES).clip(max=count)
    across = np.hstack([likeness.distance((before, here), (here, after)), _best_matches(products)])
    unusual = (across - across.mean(axis=0)) / (across.std(axis=0) + NOISE)
    distances = [neighbours, across, likeness.distance((here, here + 1), whole)]
    distances.append(np.full((count, 1), spread))
    channels = [centred(np.hstack(distances)), unusual, _ward_heights(rows, spread)]
    return np.hstack(channels, dtype=np.float32), likeness


def centred(distances: Floats) -> Floats:
    """Distances between rows of length 1, on the scale at which networks learn fastest."""
    return 3 * (distances - 0.5)


def _distance(products: Floats) -> Floats:
    return np.sqrt((2 - 2 * products).clip(0))


def _best_matches(products: Floats) -> Floats:
    """The least distance from a row before each edge to one after: small if a shot returns."""
    count, most = len(products), max(MATCH_REACHES)
    padded = np.pad(products, ((most, 0), (0, most)), "edge")
    blocks = sliding_window_view(padded, (most, most))[np.arange(count), np.arange(count)]
    best = [blocks[:, -reach:, :reach].max(axis=(1, 2)) for reach in MATCH_REACHES]
    return _distance(np.column_stack(best))


def _ward_heights(rows: Floats, spread: float) -> Floats:
    """How late each edge vanishes in Ward's linkage: as it is, and against two yardsticks."""
    heights = np.append(0, hierarchy(rows, np.ones(len(rows))).cuts[1:-1])
    variation = len(rows) * (spread**2 + NOISE)
    highest = heights.max() + NOISE * len(rows) / 10
    return np.column_stack(
        [
            np.log1p(heights),
            4 * heights / (heights + variation / 25),
            4 * np.sqrt(heights / highest),
        ]
    )


@dataclass(frozen=True, eq=False)
class View:
    """`raw` and `changes` have a row for each step; one that is switched off has no columns."""

    raw: Floats
    changes: Floats
    likenesses: tuple[Likeness, ...]  # one for each stream, with `changes`
    cuts: Floats  # at each edge: 0, or how sharp a cut it is; infinite at the window's ends

    @classmethod
    def of(cls, streams: Sequence[Signal], window: Window, settings: Settings) -> "View":
        nothing = np.zeros((len(window), 0), np.float32)
        rows = [unit_rows(stream.means(window.edges)) for stream in streams]
        raw = np.hstack([r * r.shape[1] ** 0.5 for r in rows]) if settings.raw else nothing
        alike = np.mean([np.einsum("ij,ij->i", r[:-1], r[1:]) for r in rows], axis=0)
        cuts = np.r_[np.inf, (CUT_PRODUCT - alike).clip(0), np.inf]
        if not settings.changes:
            return cls(raw, nothing, (), cuts)
        channels, likenesses = zip(*map(changes, rows), strict=True)
        return cls(raw, np.hstack([*channels, _places(len(window))]), likenesses, cuts)

    def __len__(self) -> int:
        return len(self.raw)

    @property
    def nbytes(self) -> int:
        return self.raw.nbytes + self.changes.nbytes + sum(x.sums.nbytes for x in self.likenesses)


def view_widths(specs: Sequence[FeatureSpec], settings: Settings) -> tuple[int, int]:
    """The number of columns in a view's `raw` and `changes`."""
    return (
        settings.raw * sum(spec.width for spec in specs),
        settings.changes * (len(specs) * CHANGE_CHANNELS + PLACE_CHANNELS),
    )


def padded(arrays: Sequence[np.ndarray]) -> torch.Tensor:
    """A batch, with zeros after the end of the shorter ones."""
    tensors = [torch.from_numpy(array).float() for array in arrays]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)


def stacked(views: Sequence[View]) -> tuple[torch.Tensor, torch.Tensor]:
    """Batch x steps x channels, and a mask of batch x steps that is 1 where a step exists."""
    steps = padded([np.hstack([view.raw, view.changes]) for view in views])
    return steps, padded([np.ones(len(view)) for view in views])


def _places(count: int) -> Floats:
    """Where each step lies in its window, and how long that is."""
    here = np.arange(count)
    nearness = 2 * np.exp(-here / 4)
    length = np.full(count, np.log(count / 128))
    return np.stack([2 * here / count - 1, nearness, nearness[::-1], length], 1, dtype=np.float32)
