"""`score` and `compare`: read, line up, choose protocols, check, tally, report."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeVar

from densecap.formats import (
    AnnotationSource,
    GivenFields,
    StatedDurations,
    read_annotations,
    warn_of_misfits,
)
from densecap.scoring import checks, resampling
from densecap.scoring.controls import Controls
from densecap.scoring.engines import open_engine
from densecap.scoring.lineup import line_up, read_references
from densecap.scoring.metrics.meaning import Meaning
from densecap.scoring.options import Options
from densecap.scoring.protocols import WITHOUT_SENTENCES, Scorer, choose_protocols
from densecap.scoring.report import Comparison, Coverage, Report
from densecap.scoring.tally import Tally
from densecap.system.console import log, printable
from densecap.system.memory import without_cycle_collection
from densecap.version import __version__

Value = TypeVar("Value")


def score(
    predictions: AnnotationSource,
    references: AnnotationSource,
    *,
    protocol: str | None = None,
    tious: Iterable[float] | None = None,
    max_proposals_per_video: int | None = None,
    soda_references: str = "mean",
    split: str | None = None,
    fields: GivenFields = None,
    engine: str = "native",
    only_present: bool = False,
    missing_as_zero: bool = False,
    per_video: bool = False,
    intervals: bool = False,
    controls: bool = False,
    meaning: bool | str | os.PathLike[str] = False,
) -> Report:
    """Score captions or proposals as the public evaluators do. Scores are fractions.

    Args:
        predictions: What is scored: a file, or its data.
        references: What is true: a file or its data, or a list of several sets of references.
        protocol: 2018, 2021, soda, paragraph, clips or proposals. None: what a paper reports.
        tious: The thresholds of temporal overlap. None: the protocol's own.
        max_proposals_per_video: The first events that count; for proposals, the average budget.
        soda_references: How SODA uses several sets of references: mean, merge or best.
        split: Score only this split of the references.
        fields: The keys of annotations in an unknown layout, as in "start=t0,end=t1,unit=ms".
        engine: native, or reference for pycocoevalcap, which needs Java.
        only_present: Leave out the videos that the predictions lack.
        missing_as_zero: Count those videos as 0 in soda and clips too.
        per_video: Also give each video's scores.
        intervals: Also give each score's 95% bootstrap interval.
        controls: Also give the scores of shuffled and of blind predictions, and the leads.
        meaning: Add the metric Meaning. True, or an embedding model's hub name or folder.
    """
    (only,) = _evaluate([predictions], references, Options.of(locals()))
    return only.report


def compare(
    predictions: AnnotationSource,
    baseline: AnnotationSource,
    references: AnnotationSource,
    *,
    protocol: str | None = None,
    tious: Iterable[float] | None = None,
    max_proposals_per_video: int | None = None,
    soda_references: str = "mean",
    split: str | None = None,
    fields: GivenFields = None,
    engine: str = "native",
    only_present: bool = False,
    missing_as_zero: bool = False,
    per_video: bool = False,
    intervals: bool = False,
    controls: bool = False,
    meaning: bool | str | os.PathLike[str] = False,
) -> Comparison:
    """Score two sets of predictions on the same videos, and test each difference between them.

    Args:
        predictions: What is scored: a file, or its data.
        baseline: The predictions to compare with.
        references: What is true: a file or its data, or a list of several sets of references.
        protocol: 2018, 2021, soda, paragraph, clips or proposals. None: what a paper reports.
        tious: The thresholds of temporal overlap. None: the protocol's own.
        max_proposals_per_video: The first events that count; for proposals, the average budget.
        soda_references: How SODA uses several sets of references: mean, merge or best.
        split: Score only this split of the references.
        fields: The keys of annotations in an unknown layout, as in "start=t0,end=t1,unit=ms".
        engine: native, or reference for pycocoevalcap, which needs Java.
        only_present: Leave out the videos that either set of predictions lacks.
        missing_as_zero: Count those videos as 0 in soda and clips too.
        per_video: Also give each video's scores.
        intervals: Also give each score's 95% bootstrap interval.
        controls: Also give the scores of shuffled and of blind predictions, and the leads.
        meaning: Add the metric Meaning. True, or an embedding model's hub name or folder.
    """
    ours, theirs = _evaluate([predictions, baseline], references, Options.of(locals()))
    differences = _joined(map(resampling.paired_differences, ours.tallies, theirs.tallies))
    return Comparison(ours.report, theirs.report, differences)


@dataclass(frozen=True)
class _Evaluation:
    report: Report
    tallies: Sequence[Tally]  # one for each protocol


@without_cycle_collection()
def _evaluate(
    systems: Sequence[AnnotationSource], given: AnnotationSource, options: Options
) -> list[_Evaluation]:
    stated = StatedDurations(systems, options.fields)
    references = read_references(given, options.split, stated, options.fields)
    predictions = [read_annotations(one, references.durations, options.fields) for one in systems]
    for pair in product(predictions, references.files):
        warn_of_misfits(*pair)
    lineups = [line_up(file, references.files) for file in predictions]
    names = choose_protocols(lineups, options)
    if "soda" in names and not options.only_present and lineups[0].present != lineups[-1].present:
        options = replace(options, missing_as_zero=True)  # a paired test needs the same videos
    whole = [checks.settle_videos(lineup, names, options) for lineup in lineups]
    lineups = checks.only_present(whole) if options.only_present else whole
    if options.intervals or options.controls or len(systems) > 1:
        checks.check_resampling(min(lineups, key=lambda one: sum(one.present)), names, options)
    evaluations = []
    with _open_scorers(names, options) as scorers:
        controls = Controls(scorers)
        for lineup, before in zip(lineups, whole, strict=True):
            tallies = [scorer.tally(lineup) for scorer in scorers]
            for warning in (warning for tally in tallies for warning in tally.warnings):
                log.warning("%s", warning)
            coverage = Coverage(sum(lineup.present), len(before.missing), len(before.unknown))
            signature = _signature(scorers, tallies, references.signature)
            report = _report(lineup.ids, tallies, coverage, signature, options)
            if options.controls:
                report = controls.added_to(report, lineup, tallies)
            evaluations.append(_Evaluation(report, tallies))
    return evaluations


@contextmanager
def _open_scorers(names: Sequence[str], options: Options) -> Iterator[list[Scorer]]:
    """Of two protocols, the first gives Meaning."""
    with nullcontext() if names[0] in WITHOUT_SENTENCES else open_engine(options.engine) as engine:
        meaning = Meaning(options.meaning) if engine and options.meaning else None
        yield [Scorer(n, options, engine, meaning if n == names[0] else None) for n in names]


def _report(
    ids: Sequence[str], tallies: Sequence[Tally], videos: Coverage, signature: str, options: Options
) -> Report:
    scores, first = _joined(tally.result() for tally in tallies), tallies[0]
    per_tiou = {name: tuple(v[0].tolist()) for name, v in first.per_tiou(first.total).items()}
    ends = _joined(map(resampling.bootstrap_intervals, tallies)) if options.intervals else None
    per_video = _per_video(ids, tallies) if options.per_video else None
    return Report(signature, scores, per_tiou, first.tious, videos, ends, per_video)


def _per_video(ids: Sequence[str], tallies: Sequence[Tally]) -> dict[str, dict[str, float]]:
    videos: dict[str, dict[str, float]] = {id: {} for id in ids}
    for tally in tallies:
        for name, values in tally.scores(tally.rows).items():
            for scores, value in zip(videos.values(), values.tolist(), strict=True):
                if not math.isnan(value):
                    scores[name] = value
    return {id: scores for id, scores in videos.items() if scores}


def _signature(scorers: Sequence[Scorer], tallies: Sequence[Tally], references: str) -> str:
    names, options = [scorer.protocol for scorer in scorers], scorers[0].options
    fields: dict[str, object] = {"protocol": "+".join(names)}
    for tally in tallies:
        fields.update(tally.settings)
    if meaning := scorers[0].meaning:
        fields["meaning"] = printable(meaning.model)
    fields["references"] = references
    if options.split:
        fields["split"] = printable(options.split)
    fields["missing"] = checks.treatment_of_missing(names, options)
    fields |= {"engine": options.engine, "densecap": __version__}
    return "|".join(f"{name}:{_spell(value)}" for name, value in fields.items())


def _joined(parts: Iterable[Mapping[str, Value]]) -> dict[str, Value]:
    return {name: value for part in parts for name, value in part.items()}


def _spell(value: object) -> str:
    return ",".join(f"{part:.12g}" for part in value) if isinstance(value, tuple) else str(value)
