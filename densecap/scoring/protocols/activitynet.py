"""The ActivityNet Captions evaluator of 2018 and 2021: each video is a corpus at each threshold."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from densecap.events import Event
from densecap.options import Scoring
from densecap.scoring.engines import Engine
from densecap.scoring.lineup import Lineup
from densecap.scoring.metrics.meaning import MEANING, Meaning
from densecap.scoring.protocols.timed_events import (
    Overlaps,
    TimedEvents,
    as_written,
    batches,
    events_of,
    overlaps,
    padded_union,
    tokenized,
)
from densecap.scoring.tally import (
    CAPTION_METRICS,
    Floats,
    Ints,
    Items,
    Scores,
    Tally,
    bounds_of,
    harmonic_mean,
    named,
    owners,
    ratio,
    sums,
)

TIOUS = (0.3, 0.5, 0.7, 0.9)
MAX_PROPOSALS = 1000
# The reference of a prediction that overlaps nothing. 2021 draws random letters: any would do.
FILLERS = {"2018": "abc123!@#", "2021": "qzxjvkwqzxjvkw"}
_PAIRS_AT_ONCE = 1 << 19

Videos = Sequence[Sequence[Event]]


def tally(
    lineup: Lineup, options: Scoring, engine: Engine | None, meaning: Meaning | None
) -> Tally:
    """Without an engine, only recall and precision."""
    tious = tuple(options.tious or TIOUS)
    limit = options.max_proposals_per_video or MAX_PROPOSALS
    filler = FILLERS[options.protocol or "2018"]
    predicted = [events[:limit] for events in events_of(lineup.predictions)]
    files = list(map(events_of, lineup.references))
    pooled = [tuple(chain(*events)) for events in zip(*files, strict=True)]
    sizes = np.array([[len(events) for events in file] for file in files]).T  # videos x files
    parts = []
    for batch in batches(np.fromiter(map(len, predicted), int) * sizes.sum(1), _PAIRS_AT_ONCE):
        sides = TimedEvents.of(predicted[batch]), TimedEvents.of(pooled[batch])
        pairs = overlaps(*sides, padded_union, min(tious))
        found = [_captions(*sides, pairs, tious, filler, engine)] if engine else []
        found += [_meaning(*sides, pairs, tious, meaning)] if meaning else []
        parts.append(np.hstack([*found, _detection(sides[0], sizes[batch], pairs, tious)]))
    values = np.concatenate(parts)  # videos x metrics x thresholds
    warnings = _explain_zero_cider(named(CAPTION_METRICS, values), predicted) if engine else []
    rows = np.column_stack([values.reshape(len(values), -1), np.ones(len(values))])
    of_sentences = (*(CAPTION_METRICS if engine else ()), *([MEANING] if meaning else ()))
    per_tiou = partial(_per_tiou, (*of_sentences, "Recall", "Precision"))
    settings = {"tious": tious, "max-proposals": limit}
    return Tally(
        rows, lambda totals: _means(per_tiou(totals)), settings, tious, per_tiou, warnings=warnings
    )


def _explain_zero_cider(scores: Scores, predicted: Videos) -> list[str]:
    if scores["CIDEr"].any() or not (scores["ROUGE_L"].any() or max(map(len, predicted)) == 1):
        return []
    return [
        "CIDEr is 0 because it weighs a word by how few of a video's matched references have "
        "it, so one sentence alone has no weight. For whole clips, use `protocol='clips'`."
    ]


def _captions(
    predicted: TimedEvents,
    referenced: TimedEvents,
    pairs: Overlaps,
    tious: Sequence[float],
    filler: str,
    engine: Engine,
) -> Floats:
    sentences, (own, theirs, (of_filler,)) = tokenized(
        engine, predicted.sentences, referenced.sentences, [filler]
    )
    video, count = owners(predicted.bounds), len(predicted.counts)
    parts = []
    for place, tiou in enumerate(tious):
        kept = pairs.tious >= tiou
        alone = np.flatnonzero(np.bincount(pairs.first[kept], minlength=len(own)) == 0)
        events = np.concatenate([pairs.first[kept], alone])
        against = np.concatenate([theirs[pairs.second[kept]], np.full(len(alone), of_filler)])
        parts.append((video[events] * len(tious) + place, own[events], against))
    corpus, hypotheses, references = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(corpus, kind="stable")
    items = Items.of_pairs(sentences, hypotheses[order], references[order])
    corpora = bounds_of(np.bincount(corpus, minlength=count * len(tious)))
    return engine.score_corpora(items, corpora).reshape(count, len(tious), -1).transpose(0, 2, 1)


def _meaning(
    predicted: TimedEvents,
    referenced: TimedEvents,
    pairs: Overlaps,
    tious: Sequence[float],
    meaning: Meaning,
) -> Floats:
    """Each video's mean over its pairs. A prediction that overlaps nothing is a pair worth 0."""
    cosines = meaning(as_written(predicted, pairs.first, referenced, pairs.second))
    found = np.empty((len(predicted.counts), 1, len(tious)))
    for column, tiou in enumerate(tious):
        kept = pairs.tious >= tiou
        totals, counts = (
            np.bincount(pairs.first[kept], weights, len(predicted.events))
            for weights in (cosines[kept], None)
        )
        found[:, 0, column] = ratio(
            sums(totals, predicted.bounds), sums(counts.clip(1), predicted.bounds)
        )
    return found


def _detection(
    predicted: TimedEvents, sizes: Ints, pairs: Overlaps, tious: Sequence[float]
) -> Floats:
    """Each video's recall and precision, each from the reference file that gives the highest."""
    files = sizes.shape[1]
    cell = owners(bounds_of(sizes.ravel()))  # of each reference event, in `sizes`
    found = np.empty((len(sizes), 2, len(tious)))
    for column, tiou in enumerate(tious):
        first, second = pairs.first[pairs.tious > tiou], pairs.second[pairs.tious > tiou]
        recalled = np.bincount(second, minlength=len(cell)) > 0
        # Pairs are sorted, so those of one prediction and one file stand together.
        precise = np.diff(first * files + cell[second] % files, prepend=-1) > 0
        for row, (cells, total) in enumerate(
            [(cell[recalled], sizes), (cell[second[precise]], predicted.counts[:, None])]
        ):
            hits = np.bincount(cells, minlength=sizes.size).reshape(sizes.shape)
            found[:, row, column] = ratio(hits, total).max(axis=1)
    return found


def _per_tiou(names: Sequence[str], totals: Floats) -> Scores:
    means = totals[:, :-1] / totals[:, -1:]
    return _with_f1(named(names, means.reshape(len(totals), len(names), -1)))


def _means(per_tiou: Scores) -> Scores:
    return _with_f1({name: values.mean(axis=1) for name, values in per_tiou.items()})


def _with_f1(scores: Scores) -> Scores:
    return {**scores, "F1": harmonic_mean(scores["Precision"], scores["Recall"])}
