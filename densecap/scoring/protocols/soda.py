"""SODA_c (Fujita et al., 2020): the best matching of events that keeps their order."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter

import numpy as np

from densecap.events import Event
from densecap.options import Scoring
from densecap.scoring.engines import Engine
from densecap.scoring.lineup import Lineup
from densecap.scoring.metrics.meaning import MEANING, Meaning
from densecap.scoring.protocols.timed_events import (
    TimedEvents,
    as_written,
    batches,
    events_of,
    overlaps,
    padded_union,
    tokenized,
)
from densecap.scoring.tally import Floats, Items, Scores, Tally, mean_over_files, ratio

_PAIRS_AT_ONCE = 1 << 19
_ANY_OVERLAP = np.nextafter(0.0, 1.0)


def tally(lineup: Lineup, options: Scoring, engine: Engine, meaning: Meaning | None) -> Tally:
    """Meaning is SODA_c with the cosine in METEOR's place."""
    names = ["SODA_c", *([MEANING] if meaning else [])]
    way = options.soda_references
    by_video = list(zip(*map(events_of, lineup.references), strict=True))
    counted = np.array([[video is not None for video in file] for file in lineup.references]).T
    if way == "merge":
        stories = [_by_start(chain(*files)) for files in by_video]
    else:  # SODA leaves the references unsorted when it takes the best of several
        stories = [list(s) if way == "best" else _by_start(s) for s in chain(*by_video)]
    each = len(stories) // len(by_video)
    told = [story for story in map(_by_start, events_of(lineup.predictions)) for _ in range(each)]
    costs = np.array([len(a) * len(b) for a, b in zip(told, stories, strict=True)])
    parts = [
        _f_scores(told[run], stories[run], engine, meaning)
        for run in batches(costs, _PAIRS_AT_ONCE)
    ]
    scores = np.concatenate(parts).reshape(-1, each, len(names))
    if way != "mean":
        scores, counted = scores.max(axis=1, keepdims=True), counted.max(axis=1, keepdims=True)
    if not options.missing_as_zero:
        counted &= np.array(lineup.present)[:, None]
    rows = np.hstack([*np.moveaxis(scores, 2, 0), counted])
    return Tally(rows, partial(_scores, names), {"soda-references": way})


def _by_start(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=attrgetter("start"))


def _f_scores(
    predicted: Sequence[Sequence[Event]],
    referenced: Sequence[Sequence[Event]],
    engine: Engine,
    meaning: Meaning | None,
) -> Floats:
    """A row for each pair of stories, and a column for each metric."""
    from densecap.scoring.metrics.rouge import best_ordered_sums  # numba is slow to import

    ours, theirs = TimedEvents.of(predicted), TimedEvents.of(referenced)
    rows, columns, tious = overlaps(theirs, ours, padded_union, _ANY_OVERLAP)
    if not len(tious):
        return np.zeros((len(predicted), 2 if meaning else 1))
    sentences, (own, other) = tokenized(engine, ours.sentences, theirs.sentences)
    # SODA gives METEOR the reference as the hypothesis.
    likenesses = [engine.meteor(Items.of_pairs(sentences, other[rows], own[columns]))]
    likenesses += [meaning(as_written(ours, columns, theirs, rows))] if meaning else []
    best = [best_ordered_sums(rows, columns, tious * each, ours.bounds) for each in likenesses]
    return ratio(2 * np.array(best), ours.counts + theirs.counts).T  # the F of best/m and best/n


def _scores(names: Sequence[str], totals: Floats) -> Scores:
    *sums, counts = np.split(totals, len(names) + 1, axis=1)
    return {name: mean_over_files(part, counts) for name, part in zip(names, sums, strict=True)}
