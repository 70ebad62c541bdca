"""Scored spans, and the suppression of those that repeat a better one."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from densecap.proposals.signal import Floats, Integers

NMS_TIOU = 0.9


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
