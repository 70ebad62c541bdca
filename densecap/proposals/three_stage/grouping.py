"""From the curves of stage 1 to candidates."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from densecap.proposals.signal import Floats, Integers
from densecap.proposals.three_stage.spans import Scored, nms

SMOOTHING_STEPS = 3
LEVELS = (0.01, 0.05, 0.1, 0.15, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
TOLERANCES = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0])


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
