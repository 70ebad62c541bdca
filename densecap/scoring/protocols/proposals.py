"""The ActivityNet proposal evaluator: average recall against the number of proposals."""

from functools import partial
from operator import attrgetter

import numpy as np

from densecap.options import Scoring
from densecap.scoring.lineup import Column, Lineup
from densecap.scoring.protocols.timed_events import TimedEvents, events_of, overlaps
from densecap.scoring.tally import Floats, Ints, Scores, Tally, mean_over_files, named, owners, sums

TIOUS = tuple(np.linspace(0.5, 0.95, 10).tolist())
BUDGET = 100  # proposals per video, on average
STEPS = 100  # points on the curve
_REPORTED = (1, 5, 10, 100)


def tally(lineup: Lineup, options: Scoring) -> Tally:
    """With several reference files, the mean of the scores against each."""
    tious, budget = tuple(options.tious or TIOUS), options.max_proposals_per_video or BUDGET
    by_score = partial(sorted, key=attrgetter("score"), reverse=True)
    ranked = TimedEvents.of(list(map(by_score, events_of(lineup.predictions))))
    in_file = len(ranked.events) + sum(len(video.events) for video in lineup.unknown.values())
    counts = sorted({n for n in (*_REPORTED, budget) if n <= budget and STEPS * n % budget == 0})
    # Each score is a weighted sum of the curve's points. The area is that of trapezoids.
    area = np.r_[0.5, np.ones(STEPS - 2), 0.5] / STEPS
    weights = np.column_stack([area, np.eye(STEPS)[:, [STEPS * n // budget - 1 for n in counts]]])
    rows, warnings = [], []
    for column in lineup.references:
        used, wasted = _used(ranked.counts, column, budget, 0 if options.only_present else in_file)
        if wasted:
            warnings.append(
                f"{wasted} proposals are for videos that a reference file lacks, and the protocol "
                "counts them against the budget. `only_present` leaves them out."
            )
        truth = TimedEvents.of(events_of(column))
        rows.append(np.column_stack([_hits(truth, ranked, used, tious, weights), truth.counts]))
    names = ["AUC", *(f"AR@{count}" for count in counts)]

    def per_tiou(totals: Floats) -> Scores:
        files = totals.reshape(len(totals), len(rows), -1)
        recalls = mean_over_files(files[..., :-1], files[..., -1:])
        return named(names, recalls.reshape(len(totals), len(names), -1))

    def scores(totals: Floats) -> Scores:
        return {name: values.mean(axis=1) for name, values in per_tiou(totals).items()}

    settings = {"recall-tious": tious, "average-proposals": budget}
    return Tally(np.hstack(rows), scores, settings, tious, per_tiou, warnings=warnings)


def _used(counts: Ints, column: Column, budget: int, in_file: int) -> tuple[Ints, int]:
    """How many proposals each video may use at each step, rounded as the evaluator rounds.

    Also how many proposals for other videos use up the budget.
    """
    referenced = np.array([video is not None for video in column])
    counts, allowed = counts * referenced, budget * float(referenced.sum())
    in_file = in_file or int(counts.sum())
    wasted = in_file - int(counts.sum()) if in_file > allowed else 0
    kept = np.minimum(np.floor(counts * (allowed / max(in_file, 1))), counts)[:, None]
    shares = np.arange(1, STEPS + 1) / STEPS * (allowed / max(kept.sum(), 1))
    return np.minimum(np.floor(kept * shares), kept).astype(np.int64), wasted


def _hits(
    truth: TimedEvents, ranked: TimedEvents, used: Ints, tious: tuple[float, ...], weights: Floats
) -> Floats:
    """For each video, its events found: for each weighting of the steps, at each threshold."""
    pairs = overlaps(truth, ranked, lambda lengths, hull, shared: lengths - shared, min(tious))
    video = owners(truth.bounds)
    rank, allowed, found = pairs.second - ranked.bounds[video[pairs.first]], used[video], []
    for tiou in tious:
        earliest = np.full(len(video), len(ranked.events))
        np.minimum.at(earliest, pairs.first[pairs.tious >= tiou], rank[pairs.tious >= tiou])
        found.append(sums((earliest[:, None] < allowed) @ weights, truth.bounds))
    return np.stack(found, axis=2).reshape(len(used), -1)
