"""Choosing, from any proposer's ranked candidates, the few events to caption."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice, pairwise, takewhile

import numpy as np

from densecap.events import Segment, temporal_iou
from densecap.features import Video
from densecap.proposals.activity import activity
from densecap.proposals.base import Proposals
from densecap.proposals.idle import around_idleness
from densecap.proposals.signal import CALM_VARIANCE, Floats, Signal, merges
from densecap.video import VideoFile
from densecap.video.cuts import find_cuts, onto_cuts

CHAPTER_SECONDS = 30.0  # a video n x n times this long has n chapters...
LONG_CHAPTER_SECONDS = 240.0  # ...until they are this long
SPOKEN_EVENT_SECONDS = 25.0
SAME_CHANGE_SECONDS = 10.0  # the talk turns this long before or after the picture does
LEAST_SCORE = 0.2  # time that no better candidate covers is left out of the timeline
FULL_SECONDS = 20.0  # a longer event is worth no more, unless it is one calm take
TRIMMABLE_SHARE = 0.2  # neighbours that share this much of the shorter one are trimmed to fit
LEAST_NESTED_SCORE = 0.1
NESTED_TIOU = 0.7  # a nested event this like a chosen one would only repeat it

# The line through the number of events that people marked, in ActivityNet's training videos.
FEWEST_EVENTS, SECONDS_PER_EVENT = 2.85, 140.0
LONGEST = 1.05  # times the usual length
EVENNESS = 1.0  # added to the squared distance between neighbours, so that short ones join first

# A row's novelty is 1 - its cosine with the most similar of some other rows.
CONTEXT_SECONDS = 60.0
NEW_SUBJECT = 0.33  # novelty of what follows a change of subject, against what went before
ALIEN = 0.45  # of one piece, against all around it
VARIANCE_SHARE = 0.3  # of the variance within pieces, added to both: a moving camera is always new

REACH_SECONDS = 1.0
DOUBT_SECONDS = (0.25, 4.0)  # the least and most that a change may lie from the edge of two rows
SAME_CUT_SECONDS = 0.01


def select_events(
    proposals: Proposals,
    video: Video | None = None,
    *,
    granularity: str = "events",
    overlap: bool = False,
    min_length: float | None = None,
    max_events: int | None = None,
    keep_idle: bool = False,
) -> list[Segment]:
    """The events to caption, in time order; at least one.

    They do not overlap, unless `overlap` adds nested ones. Events under `min_length` seconds
    join a neighbour, and more than `max_events` are joined into chapters that cover the video.
    With `video`, its pixels are consulted too: for idle stretches, and for the frames of cuts.
    """
    duration, seen = proposals.duration, proposals.signal
    signal = seen or Signal.even(np.ones((1, 1)), duration)
    file = video.file if video and seen else None
    whole = [Segment(0.0, duration, LEAST_SCORE)]
    candidates = [c for c in proposals.candidates if c.end > c.start]
    full = math.inf if proposals.calibrated else FULL_SECONDS
    events = list(proposals.pieces) or _timeline(candidates, signal, full) or whole
    log: list[Segment] = []
    if proposals.of_speech and granularity != "shots":
        events = into_chapters(events, signal, max(1, round(duration / SPOKEN_EVENT_SECONDS)))
    elif seen and not proposals.learnt:
        # Without the file no cut is known, and the pieces are the nearest thing to shots.
        events = into_events(events, signal) if file or granularity != "shots" else events
        if video and file and granularity != "shots":
            log = activity(events, video, keep_idle or granularity == "chapters")
        events = log or (around_idleness(events, video) if video else events)
    if file and not log:  # which has no cuts
        events = snapped(events, file, signal) or events
        events = into_shots(events, file) if granularity == "shots" else events
    if proposals.spoken and granularity == "events":
        events = _divided(events, [event.start for event in select_events(proposals.spoken())])
    if min_length:
        events = lengthened(events, signal, min_length) or whole
    if granularity == "chapters":
        events = into_chapters(events, signal, chapter_count(duration))
    if max_events and len(events) > max_events:
        events = into_chapters(events, signal, max_events)
    if overlap:
        room = min(math.ceil(len(events) / 2), (max_events or math.inf) - len(events))
        long_enough = (c for c in candidates if c.end - c.start >= (min_length or 0))
        nested = _nested(events, long_enough, int(room))
        nested = snapped(nested, file, signal) if file else nested
        events += [event for event in nested if event.end - event.start >= (min_length or 0)]
    return sorted(events, key=lambda event: (event.start, -event.end))


def chapter_count(duration: float) -> int:
    return max(1, round(max((duration / CHAPTER_SECONDS) ** 0.5, duration / LONG_CHAPTER_SECONDS)))


def _divided(events: Sequence[Segment], turns: Sequence[float]) -> list[Segment]:
    """The events, cut where the talk turns to another subject and the picture does not."""
    parts = []
    for event in events:
        first, last = event.start + SAME_CHANGE_SECONDS, event.end - SAME_CHANGE_SECONDS
        edges = [event.start, *(turn for turn in turns if first <= turn <= last), event.end]
        parts += [replace(event, start=start, end=end) for start, end in pairwise(edges)]
    return parts


def _gains_per_second(candidates: Sequence[Segment], signal: Signal, seconds: float) -> Floats:
    """Without a full length, a fair guess at the whole video would beat the events inside it."""
    table = np.array([(c.start, c.end, c.score) for c in candidates])
    spans, gains = table[:, :2], table[:, 2] - LEAST_SCORE
    full = (seconds / (spans[:, 1] - spans[:, 0])).clip(max=1)
    return np.where(signal.variances(spans) < CALM_VARIANCE, gains, gains * full)


def _timeline(candidates: Iterable[Segment], signal: Signal, full_seconds: float) -> list[Segment]:
    """The succession of candidates with the greatest sum of gains."""
    ordered = sorted((c for c in candidates if c.score > LEAST_SCORE), key=lambda c: c.end)
    if not ordered:
        return []
    gains = _gains_per_second(ordered, signal, full_seconds)
    starts, ends = np.array([c.start for c in ordered]), np.array([c.end for c in ordered])
    totals = np.zeros(len(ordered) + 1)  # of the best timeline that ends with each; -1 is none
    previous, best_of_first = [], [-1]
    for index, candidate in enumerate(ordered):
        length, gain = candidate.end - candidate.start, gains[index]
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
            events[index - 1] = replace(before, end=middle)
            events[index] = replace(after, start=middle)
    return events


def _nested(events: Sequence[Segment], candidates: Iterable[Segment], room: int) -> list[Segment]:
    """The best `room` candidates that repeat neither `events` nor each other."""
    taken = np.array([(event.start, event.end) for event in events])
    nested: list[Segment] = []
    for candidate in candidates:
        if len(nested) == room or candidate.score < LEAST_NESTED_SCORE:
            break
        span = candidate.start, candidate.end
        if temporal_iou(span, taken).max() < NESTED_TIOU:
            nested.append(candidate)
            taken = np.vstack([taken, span])
    return nested


def usual_count(duration: float) -> int:
    return round(FEWEST_EVENTS + duration / SECONDS_PER_EVENT)


def into_events(pieces: Sequence[Segment], signal: Signal) -> list[Segment]:
    """Every change of subject is a boundary, and a long subject is divided to the usual length."""
    usual = usual_count(signal.duration)
    cuts = [0, *sorted(_changes_of_subject(pieces, signal)), len(pieces)]
    subjects = [pieces[first:last] for first, last in pairwise(cuts)]
    lengths = np.array([run[-1].end - run[0].start for run in subjects])
    counts = np.ones(len(subjects), int)
    while counts.sum() < 2 * usual and (lengths / counts).max() > LONGEST * signal.duration / usual:
        counts[(lengths / counts).argmax()] += 1
    return [
        event
        for run, count in zip(subjects, counts.tolist(), strict=True)
        for event in _joined(run, _weakest(run, signal, count))
    ]


def into_chapters(events: Sequence[Segment], signal: Signal, count: int) -> list[Segment]:
    """At most `count`, which cover the video."""
    chapters = _joined(events, _weakest(events, signal, count))
    edges = [0.0, *(chapter.start for chapter in chapters[1:]), signal.duration]
    return [Segment(*span, c.score) for span, c in zip(pairwise(edges), chapters, strict=True)]


def lengthened(events: Sequence[Segment], signal: Signal, shortest: float) -> list[Segment]:
    """Join each short event to the neighbour most like it. One that stands alone is dropped."""
    runs: list[list[Segment]] = []
    for event in events:
        if not runs or event.start - runs[-1][-1].end >= shortest:
            runs.append([])
        runs[-1].append(event)
    joined = []
    for run in runs:
        forced = takewhile(lambda merge: merge.forced, merges(*_looks(run, signal), shortest))
        joined += _joined(run, {merge.cut for merge in forced})
    return [event for event in joined if event.end - event.start >= shortest]


def _changes_of_subject(pieces: Sequence[Segment], signal: Signal) -> set[int]:
    """The pieces that begin one. Within an activity the pictures come back, whatever the cuts."""
    spans = _spans(pieces)
    variances, lengths = signal.variances(spans), spans[:, 1] - spans[:, 0]
    found = set()
    for index, (start, end) in enumerate(spans.tolist()):
        near = slice(
            *np.searchsorted(spans[:, 0], (start - CONTEXT_SECONDS, start + CONTEXT_SECONDS))
        )
        usual = VARIANCE_SHARE * np.average(variances[near], weights=lengths[near])
        before = signal.between(start - CONTEXT_SECONDS, start)
        if index:
            after = signal.between(start, start + CONTEXT_SECONDS)
            if (_novelty(before, after) + _novelty(after, before)) / 2 > NEW_SUBJECT + usual:
                found.add(index)
        if 0 < index < len(pieces) - 1 and end - start < CONTEXT_SECONDS:
            around = np.vstack([before, signal.between(end, end + CONTEXT_SECONDS)])
            if _novelty(signal.between(start, end), around) > ALIEN + usual:
                found |= {index, index + 1}
    return found


def _novelty(rows: Floats, others: Floats) -> float:
    """1 - the cosine with the most similar of `others`, on average."""
    return float(1 - (rows @ others.T).max(axis=1).mean())


def _weakest(events: Sequence[Segment], signal: Signal, count: int) -> set[int]:
    """The events that Ward's linkage joins to the one before, on its way to `count`."""
    order = merges(*_looks(events, signal), evenness=EVENNESS)
    return {merge.cut for merge in islice(order, max(0, len(events) - count))}


def _spans(events: Sequence[Segment]) -> Floats:
    return np.array([(event.start, event.end) for event in events])


def _looks(events: Sequence[Segment], signal: Signal) -> tuple[Floats, Floats]:
    """Each event's mean row, and its length."""
    spans = _spans(events)
    edges = np.unique(spans)
    return signal.means(edges)[np.searchsorted(edges, spans[:, 0])], spans[:, 1] - spans[:, 0]


def _joined(events: Sequence[Segment], gone: Collection[int]) -> list[Segment]:
    cuts = [cut for cut in range(len(events) + 1) if cut not in gone]
    groups = [events[first:last] for first, last in pairwise(cuts)]
    return [Segment(g[0].start, g[-1].end, sum(e.score for e in g) / len(g)) for g in groups]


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
