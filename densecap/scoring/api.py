"""Scoring one set of predictions, and comparing two."""

from collections.abc import Iterable

from densecap.formats import AnnotationSource
from densecap.scoring.options import Options, as_thresholds
from densecap.scoring.report import Comparison, Report
from densecap.scoring.runs import run


def score(
    predictions: AnnotationSource,
    references: AnnotationSource,
    *,
    protocol: str | None = None,
    tious: Iterable[float] | None = None,
    max_proposals_per_video: int | None = None,
    soda_references: str = "mean",
    split: str | None = None,
    engine: str = "native",
    only_present: bool = False,
    missing_as_zero: bool = False,
    per_video: bool = False,
    intervals: bool = False,
) -> Report:
    """Score predictions against one set of references or a list of them: files, or their data.

    Without a protocol, the scores are those that a paper reports for files of that kind.
    `only_present` leaves out the videos that the predictions lack, and `missing_as_zero` counts
    them in every protocol. `intervals` adds 95% bootstrap intervals.
    """
    options = Options(
        None if protocol is None else str(protocol), as_thresholds(tious), max_proposals_per_video,
        soda_references, split, engine, only_present, missing_as_zero,
    )  # fmt: skip
    (only,) = run([predictions], references, options, intervals)
    return only.report(per_video, intervals)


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
    engine: str = "native",
    only_present: bool = False,
    missing_as_zero: bool = False,
    per_video: bool = False,
    intervals: bool = False,
) -> Comparison:
    """Score two sets of predictions on the same videos, and test each difference between them.

    The options are those of `score`.
    """
    options = Options(
        None if protocol is None else str(protocol), as_thresholds(tious), max_proposals_per_video,
        soda_references, split, engine, only_present, missing_as_zero,
    )  # fmt: skip
    first, second = run([predictions, baseline], references, options, resampled=True)
    reports = first.report(per_video, intervals), second.report(per_video, intervals)
    return Comparison(*reports, first.differences(second))
