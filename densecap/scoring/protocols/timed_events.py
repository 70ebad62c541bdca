"""The events of many videos as flat arrays, and which of them overlap."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from densecap.events import Event
from densecap.scoring.engines import Engine
from densecap.scoring.lineup import Column
from densecap.scoring.tally import Floats, Ints, Items, bounds_of, numbered, owners, ranges, ratio
from densecap.scoring.tokenizer import blank_non_ascii

_PAIRS_AT_ONCE = 1 << 19
_EPSILON = 1e-8


@dataclass(frozen=True)
class TimedEvents:
    """The events of video v are `events[bounds[v]:bounds[v + 1]]`."""

    events: Sequence[Event]
    starts: Floats
    ends: Floats
    bounds: Ints

    @classmethod
    def of(cls, videos: Sequence[Sequence[Event]]) -> Self:
        events = [event for video in videos for event in video]
        starts = np.array([event.start for event in events], np.float64)
        ends = np.array([event.end for event in events], np.float64)
        return cls(events, starts, ends, bounds_of([len(video) for video in videos]))

    @property
    def counts(self) -> Ints:
        return np.diff(self.bounds)

    @property
    def sentences(self) -> list[str]:
        return [event.sentence for event in self.events]


class Overlaps(NamedTuple):
    """Pairs of events of one video, in order of the first and then of the second."""

    first: Ints
    second: Ints
    tious: Floats


Union = Callable[[Floats, Floats, Floats], Floats]  # of both lengths, the hull, the intersection


def padded_union(lengths: Floats, hull: Floats, shared: Floats) -> Floats:
    """The caption evaluators' divisor, with which an overlap exactly at a threshold fails."""
    return np.minimum(hull, lengths) + _EPSILON


def overlaps(first: TimedEvents, second: TimedEvents, union: Union, least: float) -> Overlaps:
    """The pairs whose tIoU is at least `least`."""
    video = owners(first.bounds)
    counts, found = second.counts[video], []
    for block in batches(counts, _PAIRS_AT_ONCE):
        a = np.repeat(np.arange(block.start, block.stop), counts[block])
        b = ranges(second.bounds[video[block]], counts[block])
        starts, ends = (first.starts[a], second.starts[b]), (first.ends[a], second.ends[b])
        with np.errstate(over="ignore", invalid="ignore"):
            shared = (np.minimum(*ends) - np.maximum(*starts)).clip(0)
            lengths = (ends[0] - starts[0]) + (ends[1] - starts[1])
            tious = ratio(shared, union(lengths, np.maximum(*ends) - np.minimum(*starts), shared))
        kept = tious >= least
        found.append((a[kept], b[kept], tious[kept]))
    return Overlaps(*map(np.concatenate, zip(*found, strict=True)))


def batches(costs: Ints, limit: int) -> Iterator[slice]:
    """One or more runs of jobs that each cost about `limit`, so that memory stays bounded."""
    cuts = np.flatnonzero(np.diff(bounds_of(costs)[:-1] // limit)) + 1
    return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(costs)]))


def events_of(column: Column) -> list[tuple[Event, ...]]:
    return [video.events if video else () for video in column]


def as_written(first: TimedEvents, ours: Ints, second: TimedEvents, theirs: Ints) -> Items:
    """The untokenised sentences of pairs of events, one from each timeline."""
    sentences, numbers = numbered([*first.sentences, *second.sentences])
    return Items.of_pairs(sentences, numbers[ours], numbers[len(first.events) + theirs])


def tokenized(engine: Engine, *groups: Sequence[str]) -> tuple[list[str], list[Ints]]:
    """The distinct sentences as the timed protocols read them, and each group's among them."""
    distinct, numbers = numbered(sentence for group in groups for sentence in group)
    sentences, merged = numbered(engine.tokenize([blank_non_ascii(text) for text in distinct]))
    return sentences, np.split(merged[numbers], np.cumsum([len(group) for group in groups[:-1]]))
