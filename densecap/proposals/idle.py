"""Events where the picture is held and then changes, as in slides and screencasts."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import ndimage

from densecap.events import Segment
from densecap.features import FeatureSpec, Video
from densecap.features.streams import CHANGE, GRID, LAGS, MOVEMENT
from densecap.proposals.signal import Floats

# Shares of the picture.
LEAST_CHANGE = 0.003
POINTER_CHANGE = 0.015  # a smaller change is ignored as well, if its like is common
WHOLE_CHANGE = 0.3  # more is a cut, a flash, or a move of the camera
LARGEST_INSET = 0.3  # with its margin
INSET_MARGIN = 2  # cells

# In rows, of half a second.
HELD = 5  # a picture that stays this long is idle
PAUSE = 16  # a shorter pause belongs to the movement on both sides of it
LONG = 40  # idleness this long counts even in a video that is mostly movement
ONE_HAPPENING = 60  # longer movement keeps the proposer's boundaries


def change_specs(video: Video) -> tuple[FeatureSpec, ...]:
    return (CHANGE, MOVEMENT) if video.file else (CHANGE,) * video.has(CHANGE)


def around_idleness(events: Sequence[Segment], video: Video) -> list[Segment]:
    """Each idle stretch becomes one event, and so does each brief happening between two."""
    if not change_specs(video):
        return list(events)
    change = video.features(CHANGE)
    moved, lasting, least = _amounts(change.rows.reshape(-1, len(LAGS), GRID, GRID))
    stretches = _idle_stretches(moved, lasting, least)
    if not stretches:
        return list(events)
    # A row tells of the time since the row before, so its change is put halfway between them.
    times = change.edges(video.duration)
    starts = [event.start for event in events]
    rows = np.searchsorted(change.times, starts)
    ends = [0, *(row for stretch in stretches for row in stretch), len(moved)]
    kept = set(ends)
    for first, last in zip(ends[::2], ends[1::2], strict=True):
        inside = rows[slice(*np.searchsorted(rows, (first + HELD, last - HELD)))]
        kept.update(inside[(last - first > ONE_HAPPENING) | (moved[inside] > WHOLE_CHANGE)])
    return [
        Segment(start, end, events[max(0, bisect_right(starts, (start + end) / 2) - 1)].score)
        for start, end in pairwise(times[sorted(kept)].tolist())
    ]


def _amounts(grids: Floats) -> tuple[Floats, Floats, float]:
    """How much of the picture changed at each of the two lags, and how much counts as a change."""
    watched, has_subject = watched_cells(grids[:, 0])
    moved, lasting = np.einsum("tlij,ij->lt", grids, watched / np.float32(GRID**2))
    small = moved[moved < POINTER_CHANGE]
    common = 0 if has_subject or not len(small) else np.quantile(small, 0.85)
    return moved, lasting, max(LEAST_CHANGE, 2.5 * common)


def watched_cells(grids: Floats) -> tuple[np.ndarray, bool]:
    """All but those that never rest, as a speaker's inset, a clock or a tree does.

    If these lie in the middle or fill much of the picture, they are its subject, and stay.
    """
    steady = np.flatnonzero(grids.mean(axis=(1, 2)) < WHOLE_CHANGE)
    stirred = (grids > 0.05)[steady]  # more than a speck
    spells = np.logical_or.reduceat(stirred, np.arange(0, len(steady), HELD))
    restless = np.zeros((GRID, GRID), bool)
    for box in ndimage.find_objects(ndimage.label(spells.mean(axis=0) > 0.5, np.ones((3, 3)))[0]):
        restless[box] = True
    ignored = ndimage.maximum_filter(restless, 2 * INSET_MARGIN + 1)
    if ignored[GRID // 2, GRID // 2] or ignored.mean() > LARGEST_INSET:
        return np.ones_like(ignored), True
    return ~ignored, False


def _idle_stretches(moved: Floats, lasting: Floats, least: float) -> list[tuple[int, int]]:
    """As the row whose change begins each, and the row whose change ends it."""
    changes = np.flatnonzero(moved > least)
    bursts = np.split(changes, np.flatnonzero(np.diff(changes) > HELD) + 1) if len(changes) else []
    chains = [[0]]  # the edges of idle stretches that follow each other at once, as slides do
    for burst in bursts:
        first, last = int(burst[0]), int(burst[-1])
        most = moved[burst].max()
        if last - first < LAGS[1]:
            if first < HELD or last >= len(moved) - HELD:
                continue  # it fades in or out
            if lasting[last] > most / 2:
                chains[-1].append((first + last + 1) // 2)
                continue
            if most > WHOLE_CHANGE:
                continue  # a flash
        chains[-1].append(first)
        chains.append([last])
    chains[-1].append(len(moved))

    def counts(chain: list[int]) -> bool:
        is_pause = len(chain) == 2 and chain[0] > 0 and chain[-1] < len(moved)
        return chain[-1] - chain[0] > (PAUSE if is_pause else HELD)

    chains = list(filter(counts, chains))
    if sum(chain[-1] - chain[0] for chain in chains) < len(moved) / 2:
        chains = [chain for chain in chains if chain[-1] - chain[0] >= LONG]
    return [stretch for chain in chains for stretch in pairwise(chain)]
