"""Joining neighbours that look alike: pieces into events, and events into chapters."""

from collections.abc import Collection, Sequence
from itertools import islice, pairwise, takewhile

import numpy as np

from densecap.events import Segment
from densecap.proposals.signal import Floats, Signal
from densecap.proposals.ward import merges

# The line through the number of events that people marked, in ActivityNet's training videos.
FEWEST_EVENTS, SECONDS_PER_EVENT = 2.85, 140.0
LONGEST = 1.05  # times the usual length
EVENNESS = 1.0  # added to the squared distance between neighbours, so that short ones join first

# A row's novelty is 1 - its cosine with the most similar of some other rows.
CONTEXT_SECONDS = 60.0
NEW_SUBJECT = 0.33  # novelty of what follows a change of subject, against what went before
ALIEN = 0.45  # of one piece, against all around it
VARIANCE_SHARE = 0.3  # of the variance within pieces, added to both: a moving camera is always new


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
