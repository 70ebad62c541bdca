"""What scoring returns, in fractions, and its tables, in percentages as papers print them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Any

from rich.cells import cell_len

from densecap.system.console import printable

_SHOWN_WORDS = 10
_MOST_THRESHOLD_COLUMNS = 5  # more would not fit a terminal


@dataclass(frozen=True)
class Coverage:
    """How many videos both sides have, and how many only one has."""

    scored: int
    missing: int  # from the predictions
    unknown: int  # to the references


@dataclass(frozen=True)
class Lead:
    """One score of the predictions less that of a control."""

    value: float
    low: float  # the ends of its paired 95% interval
    high: float
    above: bool  # the whole interval is above zero


@dataclass(frozen=True)
class BlindSystem:
    """It gives every video the same events, in proportion to its duration."""

    layout: str  # such as "3 equal parts"
    sentence: str


@dataclass(frozen=True)
class Report:
    signature: str  # all that two scores must share to be comparable
    scores: Mapping[str, float]
    per_tiou: Mapping[str, tuple[float, ...]]  # a value for each of `tious`
    tious: tuple[float, ...]
    videos: Coverage
    intervals: Mapping[str, tuple[float, float]] | None = None  # 95%
    per_video: Mapping[str, Mapping[str, float]] | None = field(default=None, repr=False)
    controls: Mapping[str, Mapping[str, float]] | None = None  # "shuffled" and "blind": scores
    leads: Mapping[str, Mapping[str, Lead]] | None = field(default=None, repr=False)  # likewise
    # For each metric, the systems that the two halves of the videos chose.
    blind_systems: Mapping[str, tuple[BlindSystem, ...]] | None = field(default=None, repr=False)
    errors: Mapping[str, Any] | None = field(default=None, repr=False)  # see docs/scoring.md

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `densecap score --json` prints it."""
        data: dict[str, Any] = {
            "signature": self.signature,
            "scores": dict(self.scores),
            "per_tiou": {name: list(values) for name, values in self.per_tiou.items()},
            "videos": asdict(self.videos),
        }
        if self.intervals is not None:
            data["intervals"] = {name: list(ends) for name, ends in self.intervals.items()}
        if self.per_video is not None:
            data["per_video"] = {id: dict(scores) for id, scores in self.per_video.items()}
        if self.errors is not None:
            data["errors"] = dict(self.errors)
        if self.controls and self.leads and self.blind_systems:
            data["controls"] = {kind: dict(scores) for kind, scores in self.controls.items()}
            data["leads"] = {
                kind: {name: asdict(lead) for name, lead in leads.items()}
                for kind, leads in self.leads.items()
            }
            data["blind_systems"] = {
                name: list(map(asdict, systems)) for name, systems in self.blind_systems.items()
            }
        return data


@dataclass(frozen=True)
class Difference:
    """One score of the predictions less that of the baseline."""

    value: float
    low: float  # the ends of its 95% interval
    high: float
    p_value: float  # two-sided


@dataclass(frozen=True)
class Comparison:
    predictions: Report
    baseline: Report
    differences: Mapping[str, Difference]

    @property
    def per_video(self) -> dict[str, dict[str, float]]:
        """Each video's scores less the baseline's, if they were asked for."""
        theirs = self.baseline.per_video or {}
        return {
            id: {
                name: value - theirs[id][name] for name, value in ours.items() if name in theirs[id]
            }
            for id, ours in (self.predictions.per_video or {}).items()
            if id in theirs
        }

    def to_dict(self) -> dict[str, Any]:
        """The report of the predictions, and beside it `baseline` and `differences`."""
        return {
            **self.predictions.to_dict(),
            "baseline": self.baseline.to_dict(),
            "differences": {name: asdict(found) for name, found in self.differences.items()},
        }


def render(result: Report | Comparison) -> str:
    """The text that `densecap score` prints. No column is ever cut short or wrapped."""
    blocks = _comparison(result) if isinstance(result, Comparison) else _report(result)
    return "\n\n".join(blocks)


def _report(report: Report) -> Iterator[str]:
    yield from _per_video(report, "Video")
    tious = report.tious if 1 < len(report.tious) <= _MOST_THRESHOLD_COLUMNS else ()
    interval = ["95% interval"] if report.intervals else []
    rows = [["Metric", "Score", *interval, *(f"tIoU {tiou:g}" for tiou in tious)]]
    for name, value in report.scores.items():
        ends = [_range(*report.intervals[name])] if report.intervals else []
        by_tiou = report.per_tiou.get(name, ())[: len(tious)]
        rows.append([name, _percent(value), *ends, *map(_percent, by_tiou)])
    yield _table(rows)
    yield from _controls(report, "Score")
    yield from _errors(report.errors or {}, "")
    yield f"Videos: {_coverage(report)}\nSignature: {report.signature}"


def _comparison(comparison: Comparison) -> Iterator[str]:
    ours, theirs = comparison.predictions, comparison.baseline
    yield from _per_video(ours, "Predictions")
    yield from _per_video(theirs, "Baseline")
    yield from _per_video(replace(ours, per_video=comparison.per_video), "Difference")
    rows = [["Metric", "Predictions", "Baseline", "Difference", "95% interval", "p"]]
    for name, found in comparison.differences.items():
        sides = (_with_interval(report, name) for report in (ours, theirs))
        test = _range(found.low, found.high), f"{found.p_value:.4f}"
        rows.append([name, *sides, _signed(found.value), *test])
    yield _table(rows)
    yield from _controls(ours, "Predictions")
    yield from _controls(theirs, "Baseline")
    yield from _errors(ours.errors or {}, "Predictions. ")
    yield from _errors(theirs.errors or {}, "Baseline. ")
    yield (
        f"Videos of the predictions: {_coverage(ours)}\n"
        f"Videos of the baseline: {_coverage(theirs)}\nSignature: {ours.signature}"
    )


def _controls(report: Report, title: str) -> Iterator[str]:
    if not (report.controls and report.leads):
        return
    rows, verdicts = [["Metric", title]], ["Verdict"]
    for kind in report.controls:
        rows[0] += [kind.capitalize(), "Lead (95% interval)"]
    for name, value in report.scores.items():
        rows.append([name, _percent(value)])
        for kind, scores in report.controls.items():
            lead = report.leads[kind][name]
            ends = _range(lead.low, lead.high)
            rows[-1] += [_percent(scores[name]), f"{_signed(lead.value)} ({ends})"]
        level = [kind for kind, leads in report.leads.items() if not leads[name].above]
        verdicts.append(f"not above {' or '.join(level)}" if level else "above both")
    yield "\n".join(map("  ".join, zip(_table(rows).splitlines(), verdicts, strict=True)))
    yield (
        "Shuffled: each video gets another video's predictions.\n"
        "Blind: for each metric, the best of some systems that know only a video's duration."
    )


def _errors(errors: Mapping[str, Any], whose: str) -> Iterator[str]:
    if "invented" in errors:
        lines = [f"{whose}Sentences with something invented: {_percent(errors['invented_share'])}%"]
        if fair := errors["invented_between_references"]:
            people, system = map(_percent, fair.values())
            lines.append(
                f"Against the other references alone: {system}%, and the first has {people}%"
            )
        examples = dict(islice(errors["invented_examples"].items(), _SHOWN_WORDS))
        counts = _table([["", ""], *([word, f"{errors['invented'][word]:,}"] for word in examples)])
        for line, example in zip(counts.splitlines()[1:], examples.values(), strict=True):
            lines.append(
                printable(f"  {line}  {example['video']}: {example['sentence'].strip()[:70]}")
            )
        yield "\n".join(lines)
        yield (
            f"Never said: {', '.join(islice(errors['never_said'], _SHOWN_WORDS)) or 'nothing'}\n"
            f"Repeated within a video: {_percent(errors['repeated_share'])}% of the sentences; "
            f"distinct: {_percent(errors['distinct_share'])}%\n"
            f"Vocabulary: {errors['vocabulary']:,} words; the references have "
            f"{errors['reference_vocabulary']:,}"
        )
    if "gains" in errors:
        kinds = errors["missed_events"].items()
        rows = [[kind, f"{found['events']:,}", _percent(found["missed"])] for kind, found in kinds]
        yield _table([[f"{whose}Reference events", "Number", "Missed"], *rows])
        names = headline(errors["gains"]["not found"])
        rows = [[cause, *(_signed(of[n]) for n in names)] for cause, of in errors["gains"].items()]
        yield _table([["Gain from mending", *names], *rows])


def headline(metrics: Iterable[str]) -> list[str]:
    """The few of them that say most."""
    usual = [
        name for name in ("SODA_c", "METEOR", "CIDEr", "Meaning", "F1", "AUC") if name in metrics
    ]
    return usual or list(metrics)


def _per_video(report: Report, title: str) -> Iterator[str]:
    if report.per_video:
        rows = [
            [printable(id), *(_percent(found[n]) if n in found else "-" for n in report.scores)]
            for id, found in report.per_video.items()
        ]
        yield _table([[title, *report.scores], *rows])


def _with_interval(report: Report, name: str) -> str:
    ends = f" ({_range(*report.intervals[name])})" if report.intervals else ""
    return _percent(report.scores[name]) + ends


def _coverage(report: Report) -> str:
    videos = report.videos
    return f"{videos.scored:,} scored, {videos.missing:,} missing, {videos.unknown:,} unknown"


def _percent(value: float) -> str:
    return f"{100 * value:z.2f}"


def _signed(value: float) -> str:
    return f"{100 * value:+z.2f}"


def _range(low: float, high: float) -> str:
    return f"{_percent(low)} to {_percent(high)}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    """Names to the left, figures to the right. The first row is the header."""
    widths = [max(cell_len(row[k]) for row in rows if k < len(row)) for k in range(len(rows[0]))]

    def line(name: str, figures: Iterable[str]) -> str:
        padded = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=False))
        return "  ".join([name + " " * (widths[0] - cell_len(name)), *padded])

    return "\n".join(line(row[0], row[1:]) for row in rows)
