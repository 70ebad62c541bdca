"""`score` and `compare`: read, line up, choose protocols, check, tally, report."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain, compress, product
from typing import Any, TypeVar

from densecap import __version__
from densecap.errors import InputError, UsageError, unknown
from densecap.formats import (
    AnnotationSource,
    StatedDurations,
    read_annotations,
    warn_of_misfits,
)
from densecap.guard import Guard, files_named
from densecap.options import CompareOptions, ScoreOptions, Scoring, verb
from densecap.scoring.controls import Controls, bootstrap_intervals, paired_differences
from densecap.scoring.engines import open_engine
from densecap.scoring.lineup import Lineup, line_up, quoted, read_references, sentences_of
from densecap.scoring.metrics.meaning import Meaning
from densecap.scoring.protocols import (
    DETECTION,
    WHOLE_VIDEOS,
    WITHOUT_SENTENCES,
    Scorer,
    activitynet,
    choose_protocols,
)
from densecap.scoring.publishing import report_format, write_report
from densecap.scoring.report import Comparison, Coverage, Report
from densecap.scoring.tally import Tally
from densecap.system.console import log, printable
from densecap.system.files import listed, paths_among, shareable
from densecap.system.process import without_cycle_collection

Value = TypeVar("Value")

FEW_VIDEOS = 20  # below this, bootstrap intervals come out clearly too narrow
_ASCII_LETTER = re.compile("[A-Za-z]")


@verb(ScoreOptions)
def score(options: ScoreOptions) -> Report:
    """Score captions or proposals as the public evaluators do. Scores are fractions."""
    return _published(options, [options.predictions], options.references)


@verb(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Score two sets of predictions on the same videos, and test each difference between them."""
    return _published(options, [options.predictions, options.baseline], options.references)


def _published(
    options: Scoring, systems: list[AnnotationSource], references: AnnotationSource
) -> Any:
    guards = [Guard(path, options.overwrite) for path in paths_among(*listed(options.output))]
    is_page = ".html" in [report_format(guard.output) for guard in guards]
    more = {
        "errors": options.errors or is_page,
        "per_video": bool(options.per_video or options.sort or is_page),
    }
    with ExitStack() as held:
        for guard in guards:
            held.enter_context(guard.holding([guard.output], files_named(options)))
        ours, *others = found = _evaluate(
            systems, references, options.part(Scoring, **more), is_page
        )
        result: Report | Comparison = ours.report
        for theirs in others:
            differences = _joined(map(paired_differences, ours.tallies, theirs.tallies))
            result = Comparison(ours.report, theirs.report, differences)
        asked = _with_videos(result, options)
        for guard in guards:
            shown = result if report_format(guard.output) == ".html" else asked
            write_report(shown, [one.lineup for one in found], guard)
    for guard in guards:
        guard.report()
    return asked


def _with_videos(result: Report | Comparison, options: Scoring) -> Report | Comparison:
    """With each video's scores only if they were asked for, and in the order asked for."""
    scores = result.per_video or {}
    if options.sort and options.sort not in (known := next(iter(scores.values()), {})):
        raise unknown("metric to `sort` by", options.sort, known)
    ids = sorted(scores, key=lambda id: scores[id].get(options.sort or "", math.inf))

    def arranged(report: Report) -> Report:
        own = report.per_video or {}
        ordered = {id: own[id] for id in (*ids, *own)}
        return replace(report, per_video=ordered if options.per_video or options.sort else None)

    if isinstance(result, Report):
        return arranged(result)
    return replace(
        result, predictions=arranged(result.predictions), baseline=arranged(result.baseline)
    )


@dataclass(frozen=True)
class _Evaluation:
    report: Report
    tallies: Sequence[Tally]  # one for each protocol
    lineup: Lineup


@without_cycle_collection()
def _evaluate(
    systems: Sequence[AnnotationSource], given: AnnotationSource, options: Scoring, is_page: bool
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
    whole = [settle_videos(lineup, names, options) for lineup in lineups]
    lineups = only_present(whole) if options.only_present else whole
    if is_page and options.engine == "native" and all(sum(one.present) > 2 for one in lineups):
        options = replace(options, intervals=True, controls=True)
    if options.intervals or options.controls or len(systems) > 1:
        check_resampling(min(lineups, key=lambda one: sum(one.present)), names, options)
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
            if options.errors:
                from densecap.scoring.errors import analyse  # it needs numba

                errors = analyse(
                    lineup, lambda one: _joined(s.tally(one).result() for s in scorers)
                )
                report = replace(report, errors=errors)
            evaluations.append(_Evaluation(report, tallies, lineup))
    return evaluations


@contextmanager
def _open_scorers(names: Sequence[str], options: Scoring) -> Iterator[list[Scorer]]:
    """Of two protocols, the first gives Meaning."""
    with nullcontext() if names[0] in WITHOUT_SENTENCES else open_engine(options.engine) as engine:
        meaning = Meaning(options.meaning_model) if engine and options.meaning else None
        yield [Scorer(n, options, engine, meaning if n == names[0] else None) for n in names]


def _report(
    ids: Sequence[str], tallies: Sequence[Tally], videos: Coverage, signature: str, options: Scoring
) -> Report:
    scores, first = _joined(tally.result() for tally in tallies), tallies[0]
    per_tiou = {name: tuple(v[0].tolist()) for name, v in first.per_tiou(first.total).items()}
    ends = _joined(map(bootstrap_intervals, tallies)) if options.intervals else None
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
        fields["meaning"] = printable(shareable(meaning.model))
    fields["references"] = references
    if options.split:
        fields["split"] = printable(options.split)
    fields["missing"] = treatment_of_missing(names, options)
    fields |= {"engine": options.engine, "densecap": __version__}
    return "|".join(f"{name}:{_spell(value)}" for name, value in fields.items())


def _joined(parts: Iterable[Mapping[str, Value]]) -> dict[str, Value]:
    return {name: value for part in parts for name, value in part.items()}


def _spell(value: object) -> str:
    return ",".join(f"{part:.12g}" for part in value) if isinstance(value, tuple) else str(value)


def settle_videos(lineup: Lineup, protocols: Sequence[str], options: Scoring) -> Lineup:
    """Leave out what cannot be scored, and say what becomes of videos that one side lacks."""
    lineup = _with_labels(lineup, protocols[0] in WHOLE_VIDEOS)
    if lineup.unknown:
        log.warning(
            "%s has %d video(s) that no reference has, which are not scored: %s.",
            *(lineup.source, len(lineup.unknown), quoted(lineup.unknown)),
        )
    if lineup.missing and not (options.only_present or options.missing_as_zero):
        _report_missing(lineup, protocols)
    _report_backward_events(lineup)
    if protocols[0] in (DETECTION, *activitynet.FILLERS):
        _report_cut_events(lineup, protocols, options)
    if protocols[0] not in (*WITHOUT_SENTENCES, "clips"):
        _report_other_scripts(lineup)
    return lineup


def only_present(lineups: Sequence[Lineup]) -> list[Lineup]:
    wanted = [all(flags) for flags in zip(*(lineup.present for lineup in lineups), strict=True)]
    if not any(wanted):
        raise InputError("The two sets of predictions share no video. Check the paths.")
    return [lineup.keep(wanted) for lineup in lineups]


def check_resampling(lineup: Lineup, protocols: Sequence[str], options: Scoring) -> None:
    count = sum(lineup.present)
    if options.controls and count < 2:
        raise UsageError(
            "Controls need two or more videos, since they are made from the other videos, and "
            "there is one to score. Score several together, or leave out `controls`."
        )
    if options.engine == "reference" and protocols[0] in WHOLE_VIDEOS:
        raise UsageError(
            f"Intervals and tests for '{protocols[0]}' need statistics that the reference engine "
            "does not give. Leave out `engine='reference'`."
        )
    if count < FEW_VIDEOS:
        log.warning("Intervals resample videos, so with only %d they are too narrow.", count)


def treatment_of_missing(protocols: Sequence[str], options: Scoring) -> str:
    """For the signature: one word, or one for each protocol where they differ."""
    left_out = (
        options.only_present or (protocol == "soda" and not options.missing_as_zero)
        for protocol in protocols
    )
    return "+".join(dict.fromkeys("left-out" if out else "zero" for out in left_out))


def _with_labels(lineup: Lineup, needs_sentences: bool) -> Lineup:
    labelled = [
        any(video and (sentences_of(video) if needs_sentences else video.events) for video in files)
        for files in zip(*lineup.references, strict=True)
    ]
    if not any(compress(labelled, lineup.present)):
        raise InputError(
            f"The references have no labels for the videos of {lineup.source}, as in a test set. "
            "Score against a labelled split, such as validation."
        )
    if bare := [id for id, has_labels in zip(lineup.ids, labelled, strict=True) if not has_labels]:
        fate = "are left out" if needs_sentences else "score 0"
        log.warning("The references have no labels for %s, which %s.", quoted(bare), fate)
    return lineup.keep(labelled) if bare and needs_sentences else lineup


def _report_missing(lineup: Lineup, protocols: Sequence[str]) -> None:
    fault = (
        f"{lineup.source} lacks {len(lineup.missing):,} of the references' "
        f"{len(lineup.ids):,} videos: {quoted(lineup.missing)}."
    )
    remedy = f"{_split_to_suggest(lineup)}`only_present` to leave them out"
    if "clips" in protocols:
        raise InputError(f"{fault} Give {remedy}, or `missing_as_zero` to count them as empty.")
    notes = [] if protocols[0] == "soda" else [f"They score 0; give {remedy}."]
    if "soda" in protocols:
        notes.append("SODA_c leaves them out, which can raise it; `missing_as_zero` counts them.")
    log.warning("%s %s", fault, " ".join(notes))


def _split_to_suggest(lineup: Lineup) -> str:
    files = lineup.references
    splits = {video.split for video in chain(*files) if video}
    used = {video.split for file in files for video in compress(file, lineup.present) if video}
    if len(splits) == 1 or None in used:
        return ""
    return f"`split={str(*used) if len(used) == 1 else 'NAME'!r}` to score one split, "


def _report_backward_events(lineup: Lineup) -> None:
    for side, columns in (("predictions", [lineup.predictions]), ("references", lineup.references)):
        ids = {
            id: None
            for column in columns
            for id, video in zip(lineup.ids, column, strict=True)
            for event in (video.events if video else ())
            if event.end < event.start
        }
        if ids:
            log.warning(
                "The %s have events that end before they start, and so overlap nothing, in %s.",
                *(side, quoted(ids)),
            )


def _report_cut_events(lineup: Lineup, protocols: Sequence[str], options: Scoring) -> None:
    limit = options.max_proposals_per_video or activitynet.MAX_PROPOSALS
    videos = zip(lineup.ids, lineup.predictions, strict=True)
    if cut := [id for id, video in videos if video and len(video.events) > limit]:
        but = ""
        if "soda" in protocols:
            but = ", except by SODA_c, which has no limit and takes all"
        elif "proposals" in protocols:
            but = ", except by AUC and AR, which take the best ranked of all"
        log.warning("Only the first %s events of %s are scored%s.", f"{limit:,}", quoted(cut), but)


def _report_other_scripts(lineup: Lineup) -> None:
    """These protocols drop all but ASCII, and two sentences with nothing left count as equal."""
    ids = {
        id: None
        for column in lineup.references
        for id, video in zip(lineup.ids, column, strict=True)
        for text in (sentences_of(video) if video else ())
        if not text.isascii() and not _ASCII_LETTER.search(text)
    }
    if ids:
        log.warning(
            "This protocol reads only ASCII, and finds no word in some references of %s. "
            "The caption metrics are made for English.",
            quoted(ids),
        )
