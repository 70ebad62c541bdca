"""Choosing, from any proposer's ranked candidates, the few events to caption."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, pairwise, takewhile

import numpy as np

from densecap.errors import UsageError
from densecap.events import Segment, temporal_iou
from densecap.proposals.base import Floats, Proposals
from densecap.proposals.signal import CALM_VARIANCE, Signal
from densecap.proposals.ward import Merge, merges

LEAST_SCORE = 0.2  # time that no better candidate covers is left out of the timeline
FULL_SECONDS = 20.0  # a longer event is worth no more, unless it is one calm take
TRIMMABLE_SHARE = 0.2  # neighbours that share this much of the shorter one are trimmed to fit
LEAST_NESTED_SCORE = 0.1
NESTED_TIOU = 0.7  # a nested event this like a chosen one would only repeat it


def choose_story(
    proposals: Proposals,
    *,
    overlap: bool = False,
    min_length: float | None = None,
    max_events: int | None = None,
) -> list[Segment]:
    """The events to caption, in time order; at least one.

    They do not overlap, unless `overlap` adds nested ones. Events under `min_length` seconds
    join a neighbour, and more than `max_events` are joined into chapters that cover the video.
    """
    if min_length is not None and not min_length >= 0:
        raise UsageError(f"The shortest event must be 0 seconds or more, not {min_length}.")
    if max_events is not None and max_events < 1:
        raise UsageError(f"The number of events must be 1 or more, not {max_events}.")
    sketch = Signal.even(proposals.sketch, proposals.duration)
    candidates = [c for c in proposals.candidates if c.end > c.start]
    story = _timeline((c for c in candidates if c.score > LEAST_SCORE), sketch)
    if min_length:
        story = _lengthened(story, sketch, min_length)
    story = story or [Segment(0.0, proposals.duration, LEAST_SCORE)]
    if max_events and len(story) > max_events:
        story = _chapters(story, sketch, max_events)
    if overlap:
        room = min(math.ceil(len(story) / 2), (max_events or math.inf) - len(story))
        long_enough = (c for c in candidates if c.end - c.start >= (min_length or 0))
        story += _nested(story, long_enough, int(room))
    return sorted(story, key=lambda event: (event.start, -event.end))


def _gain_per_second(candidate: Segment, sketch: Signal) -> float:
    """Without a full length, a fair guess at the whole video would beat the events inside it."""
    gain, length = candidate.score - LEAST_SCORE, candidate.end - candidate.start
    if length <= FULL_SECONDS or sketch.variance(candidate.start, candidate.end) < CALM_VARIANCE:
        return gain
    return gain * FULL_SECONDS / length


def _timeline(candidates: Iterable[Segment], sketch: Signal) -> list[Segment]:
    """The succession of candidates with the greatest sum of gains."""
    ordered = sorted(candidates, key=lambda c: c.end)
    starts, ends = np.array([c.start for c in ordered]), np.array([c.end for c in ordered])
    totals = np.zeros(len(ordered) + 1)  # of the best timeline that ends with each; -1 is none
    previous, best_of_first = [], [-1]
    for index, candidate in enumerate(ordered):
        length, gain = candidate.end - candidate.start, _gain_per_second(candidate, sketch)
        limits = candidate.start, candidate.start + TRIMMABLE_SHARE * length
        clear, near = np.searchsorted(ends, limits, side="right")
        shared = ends[clear:near] - candidate.start
        fits = shared <= TRIMMABLE_SHARE * (ends[clear:near] - starts[clear:near])
        options = np.append(best_of_first[clear], clear + np.flatnonzero(fits))
        # Shared time is charged twice, so that a clean fit beats a trimmed one.
        worth = totals[options] - 2 * gain * np.append(0, shared[fits])
        previous.append(options[worth.argmax()])
        totals[index] = worth.max() + gain * length
        best_of_first.append(max(best_of_first[-1], index, key=totals.__getitem__))
    chosen, index = [], best_of_first[-1]
    while index >= 0:
        chosen.append(ordered[index])
        index = previous[index]
    return _trimmed(chosen[::-1])


def _trimmed(events: list[Segment]) -> list[Segment]:
    for index in range(1, len(events)):
        before, after = events[index - 1 : index + 1]
        if before.end > after.start:
            middle = (before.end + after.start) / 2
            events[index - 1 : index + 1] = (
                replace(before, end=middle),
                replace(after, start=middle),
            )
    return events


def _lengthened(events: Sequence[Segment], sketch: Signal, shortest: float) -> list[Segment]:
    """Join each short event to the neighbour most like it. One that stands alone is dropped."""
    runs: list[list[Segment]] = []
    for event in events:
        if not runs or event.start - runs[-1][-1].end >= shortest:
            runs.append([])
        runs[-1].append(event)
    joined = []
    for run in runs:
        order = merges(*_looks(run, sketch), shortest)
        joined += _joined(run, takewhile(lambda merge: merge.forced, order))
    return [event for event in joined if event.end - event.start >= shortest]


def _chapters(events: Sequence[Segment], sketch: Signal, count: int) -> list[Segment]:
    chapters = _joined(events, islice(merges(*_looks(events, sketch)), len(events) - count))
    edges = [0.0, *(chapter.start for chapter in chapters[1:]), float(sketch.edges[-1])]
    return [Segment(*span, c.score) for span, c in zip(pairwise(edges), chapters, strict=True)]


def _looks(events: Sequence[Segment], sketch: Signal) -> tuple[Floats, Floats]:
    """Each event's mean row of the sketch, and its length."""
    spans = np.array([(event.start, event.end) for event in events])
    edges = np.unique(spans)
    return sketch.means(edges)[np.searchsorted(edges, spans[:, 0])], spans[:, 1] - spans[:, 0]


def _joined(events: Sequence[Segment], done: Iterable[Merge]) -> list[Segment]:
    gone = {merge.cut for merge in done}
    cuts = [cut for cut in range(len(events) + 1) if cut not in gone]
    groups = [events[first:last] for first, last in pairwise(cuts)]
    return [Segment(g[0].start, g[-1].end, sum(e.score for e in g) / len(g)) for g in groups]


def _nested(story: Sequence[Segment], candidates: Iterable[Segment], room: int) -> list[Segment]:
    """The best `room` candidates that repeat neither the story's events nor each other."""
    taken = np.array([(event.start, event.end) for event in story])
    nested: list[Segment] = []
    for candidate in candidates:
        if len(nested) == room or candidate.score < LEAST_NESTED_SCORE:
            break
        span = candidate.start, candidate.end
        if temporal_iou(span, taken).max() < NESTED_TIOU:
            nested.append(candidate)
            taken = np.vstack([taken, span])
    return nested
