"""Putting the ends of events on the video's cuts."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from densecap.events import Segment
from densecap.proposals.signal import Signal
from densecap.video import VideoFile
from densecap.video.cuts import find_cuts, onto_cuts

REACH_SECONDS = 1.0
DOUBT_SECONDS = (0.25, 4.0)  # the least and most that a change may lie from the edge of two rows
SAME_CUT_SECONDS = 0.01


def snapped(events: Sequence[Segment], file: VideoFile, signal: Signal) -> list[Segment]:
    """An event whose ends move onto one cut, as the two halves of a fade do, is gone."""
    times = sorted({time for e in events for time in (e.start, e.end)} - {0, signal.duration})
    if not times:
        return list(events)
    doubt = float(np.clip(np.median(np.diff(signal.edges)) / 2, *DOUBT_SECONDS))
    cuts = onto_cuts(file, np.array(times), doubt, max(doubt, REACH_SECONDS))
    to = dict(zip(times, sorted(cuts), strict=True))
    moved = (Segment(to.get(e.start, e.start), to.get(e.end, e.end), e.score) for e in events)
    return [event for event in moved if event.end > event.start]


def into_shots(events: Sequence[Segment], file: VideoFile) -> list[Segment]:
    cuts, shots = find_cuts(file), []
    for event in events:
        first = bisect_right(cuts, event.start + SAME_CUT_SECONDS)
        last = bisect_left(cuts, event.end - SAME_CUT_SECONDS)
        edges = event.start, *cuts[first:last], event.end
        shots += [Segment(start, end, event.score) for start, end in pairwise(edges)]
    return shots
