"""Reports as tables for a terminal, in percentages as papers print them."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from densecap.scoring.report import Comparison, Report
from densecap.system.console import printable

_MOST_THRESHOLD_COLUMNS = 5  # more would not fit a terminal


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
    yield f"Videos: {_coverage(report)}\nSignature: {report.signature}"


def _comparison(comparison: Comparison) -> Iterator[str]:
    ours, theirs = comparison.predictions, comparison.baseline
    yield from _per_video(ours, "Predictions")
    yield from _per_video(theirs, "Baseline")
    rows = [["Metric", "Predictions", "Baseline", "Difference", "95% interval", "p"]]
    for name, found in comparison.differences.items():
        sides = (_with_interval(report, name) for report in (ours, theirs))
        test = _range(found.low, found.high), f"{found.p_value:.4f}"
        rows.append([name, *sides, _signed(found.value), *test])
    yield _table(rows)
    yield from _controls(ours, "Predictions")
    yield from _controls(theirs, "Baseline")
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
