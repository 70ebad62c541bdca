"""The steps from files to reports: read, line up, choose protocols, check, tally."""

import gc
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TypeVar

from densecap.errors import InputError, UsageError
from densecap.formats import AnnotationSource, read_annotations
from densecap.scoring import protocols, resampling
from densecap.scoring.checks import settle_videos, treatment_of_missing
from densecap.scoring.choice import WHOLE_VIDEOS, WITHOUT_SENTENCES, choose_protocols
from densecap.scoring.engines import open_engine
from densecap.scoring.lineup import Lineup, line_up
from densecap.scoring.options import Options
from densecap.scoring.report import Coverage, Difference, Report
from densecap.scoring.sources import read_references
from densecap.scoring.tally import Tally
from densecap.system.console import log, printable
from densecap.version import __version__

Value = TypeVar("Value")

FEW_VIDEOS = 20  # below this, bootstrap intervals come out clearly too narrow


@dataclass(frozen=True)
class Run:
    ids: Sequence[str]
    tallies: Sequence[Tally]  # one for each protocol
    coverage: Coverage
    signature: str

    def report(self, per_video: bool, intervals: bool) -> Report:
        scores = _joined(tally.result() for tally in self.tallies)
        ends = _joined(map(resampling.bootstrap_intervals, self.tallies)) if intervals else None
        first = self.tallies[0]
        per_tiou = {name: tuple(v[0].tolist()) for name, v in first.per_tiou(first.total).items()}
        videos = self._per_video() if per_video else None
        return Report(self.signature, scores, per_tiou, first.tious, self.coverage, ends, videos)

    def differences(self, other: "Run") -> dict[str, Difference]:
        return _joined(map(resampling.paired_differences, self.tallies, other.tallies))

    def _per_video(self) -> dict[str, dict[str, float]]:
        videos: dict[str, dict[str, float]] = {id: {} for id in self.ids}
        for tally in self.tallies:
            for name, values in tally.scores(tally.rows).items():
                for scores, value in zip(videos.values(), values.tolist(), strict=True):
                    if not math.isnan(value):
                        scores[name] = value
        return {id: scores for id, scores in videos.items() if scores}


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Scoring makes millions of objects and no cycles: looking for them takes a sixth of a run."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_cycle_collection()
def run(
    systems: Sequence[AnnotationSource], given: AnnotationSource, options: Options, resampled: bool
) -> list[Run]:
    references = read_references(given, options.split)
    predictions = [read_annotations(system, references.durations) for system in systems]
    lineups = [line_up(file, references.files) for file in predictions]
    names = choose_protocols(lineups, options)
    if "soda" in names and not options.only_present and lineups[0].present != lineups[-1].present:
        options = replace(options, missing_as_zero=True)  # a paired test needs the same videos
    whole = [settle_videos(lineup, names, options) for lineup in lineups]
    lineups = _only_present(whole) if options.only_present else whole
    if resampled:
        _check_resampling(lineups[0], names, options)
    runs = []
    with nullcontext() if names[0] in WITHOUT_SENTENCES else open_engine(options.engine) as engine:
        for lineup, before in zip(lineups, whole, strict=True):
            tallies = [protocols.run(name, lineup, options, engine) for name in names]
            coverage = Coverage(sum(lineup.present), len(before.missing), len(before.unknown))
            signature = _signature(names, tallies, references.signature, options)
            runs.append(Run(lineup.ids, tallies, coverage, signature))
    return runs


def _only_present(lineups: Sequence[Lineup]) -> list[Lineup]:
    wanted = [all(flags) for flags in zip(*(lineup.present for lineup in lineups), strict=True)]
    if not any(wanted):
        raise InputError("The two sets of predictions share no video. Check the paths.")
    return [lineup.keep(wanted) for lineup in lineups]


def _check_resampling(lineup: Lineup, names: Sequence[str], options: Options) -> None:
    if options.engine == "reference" and names[0] in WHOLE_VIDEOS:
        raise UsageError(
            f"Intervals and tests for '{names[0]}' need statistics that the reference engine "
            "does not give. Leave out `engine='reference'`."
        )
    if (count := sum(lineup.present)) < FEW_VIDEOS:
        log.warning("Intervals resample videos, so with only %d they are too narrow.", count)


def _signature(
    names: Sequence[str], tallies: Sequence[Tally], references: str, options: Options
) -> str:
    fields: dict[str, object] = {"protocol": "+".join(names)}
    for tally in tallies:
        fields.update(tally.settings)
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
