"""Scored spans: made from the curves of stage 1, and suppressed where they repeat a better one."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from densecap.proposals.signal import Floats, Integers

NMS_TIOU = 0.9

SMOOTHING_STEPS = 3
LEVELS = (0.01, 0.05, 0.1, 0.15, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
TOLERANCES = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0])


class Scored(NamedTuple):
    spans: np.ndarray  # n x 2, each longer than zero
    scores: Floats

    def take(self, which: np.ndarray) -> "Scored":
        return Scored(self.spans[which], self.scores[which])


def pooled(parts: Iterable[Scored]) -> Scored:
    return Scored(*map(np.concatenate, zip(*parts, strict=True)))


def distinct(candidates: Scored) -> Scored:
    """Of equal spans of whole steps, the one with the best score."""
    ranked = candidates.take(np.argsort(-candidates.scores, kind="stable"))
    return ranked.take(np.unique(ranked.spans @ (1 << 32, 1), return_index=True)[1])


def on_steps(spans: Floats, count: int) -> np.ndarray:
    """The nearest spans of one whole step or more within a window of `count` steps."""
    starts = np.rint(spans[:, 0]).clip(0, count - 1)
    return np.column_stack([starts, np.rint(spans[:, 1]).clip(starts + 1, count)]).astype(np.int64)


def snap(spans: Integers, cuts: Floats, share: float) -> Integers:
    """Move each end to the sharpest of `cuts`, one for each edge, within `share` of the length."""
    lengths = np.diff(spans)
    reach = np.minimum(np.ceil(share * lengths), (lengths - 1) // 2).astype(np.int64)
    shifts = np.arange(-reach.max(), reach.max() + 1)
    shifts = shifts[abs(shifts).argsort(kind="stable")]  # among equals, the nearest
    moves = np.where(abs(shifts) <= reach, shifts, 0)
    near = (spans[..., None] + moves[:, None]).clip(0, len(cuts) - 1)
    return np.take_along_axis(near, cuts[near].argmax(axis=2, keepdims=True), 2)[..., 0]


def nms(candidates: Scored, keep: int) -> Scored:
    return _suppress(candidates, keep, lambda tiou: tiou <= NMS_TIOU)


def soft_nms(candidates: Scored, keep: int, sigma: float) -> Scored:
    return _suppress(candidates, keep, lambda tiou: np.exp(tiou * tiou / -sigma))


def _suppress(candidates: Scored, keep: int, factor: Callable[[Floats], np.ndarray]) -> Scored:
    """Take the best, multiply the others' scores by `factor` of their tIoU with it, and repeat."""
    starts, ends = np.ascontiguousarray(candidates.spans.T, np.float64)
    left = candidates.scores.astype(np.float64).clip(1e-12)
    taken, scores = [], []
    for _ in range(min(keep, len(left))):
        if left[best := left.argmax()] == 0:
            break
        taken.append(best)
        scores.append(left[best])
        shared = np.minimum(ends, ends[best]) - np.maximum(starts, starts[best])
        hull = np.maximum(ends, ends[best]) - np.minimum(starts, starts[best])
        left *= factor(np.maximum(shared, 0) / hull)
        left[best] = 0
    return Scored(candidates.spans[taken], np.array(scores))


def watershed(actionness: Floats) -> Scored:
    """Runs above each level, joined across small gaps, and scored by their mean actionness."""
    smooth, count = gaussian_filter1d(actionness, SMOOTHING_STEPS), len(actionness)
    groups = [np.zeros((0, 2), int)]
    for level in LEVELS:
        runs = np.flatnonzero(np.diff(smooth > level, prepend=False, append=False)).reshape(-1, 2)
        groups += [runs]
        if len(runs) > 1:
            groups += [_absorb(runs), count - _absorb(count - runs[::-1, ::-1])[:, ::-1]]
    spans = np.unique(np.concatenate(groups), axis=0)
    sums = np.append(0, actionness.cumsum(dtype=np.float64))
    return nms(Scored(spans, (np.diff(sums[spans]) / np.diff(spans))[:, 0]), len(spans))


def _absorb(runs: Integers) -> Integers:
    """From each run, go on to later ones while the share of gaps stays within each tolerance."""
    starts, ends = runs.T
    gaps = np.append(0, (starts[1:] - ends[:-1]).cumsum())
    # From the run of each row to that of each column; zero for earlier runs.
    shares = np.triu((gaps - gaps[:, None]) / np.maximum(ends - starts[:, None], 1))
    within = np.maximum.accumulate(shares, axis=1)[..., None] <= TOLERANCES
    return np.column_stack([starts.repeat(len(TOLERANCES)), ends[within.sum(axis=1) - 1].ravel()])


def pair_boundaries(start: Floats, end: Floats, level: float, keep: int) -> Scored:
    """Each likely start with each later likely end, scored by the product of the two curves."""
    starts = np.union1d(_likely(start, level), 0)
    lasts = np.union1d(_likely(end, level), len(end) - 1)
    first, last = np.nonzero(starts[:, None] <= lasts)
    spans = np.column_stack([starts[first], lasts[last] + 1])
    scores = start[spans[:, 0]] * end[spans[:, 1] - 1]
    return Scored(spans, scores).take(np.argsort(-scores, kind="stable")[:keep])


def _likely(curve: Floats, level: float) -> Integers:
    around = np.pad(curve, 1)
    peaks = (curve > around[:-2]) & (curve >= around[2:])
    return np.flatnonzero(peaks | (curve > level * curve.max()))
