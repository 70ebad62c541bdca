"""A report as a file: JSON, a table, or a page with plots and the worst and best videos."""

import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from densecap.errors import UsageError
from densecap.events import Event, Timeline
from densecap.formats.spelling import to_cell
from densecap.formats.writers.page import fill_template
from densecap.guard import Guard
from densecap.scoring.lineup import Lineup, sentences_of
from densecap.scoring.report import Comparison, Report, headline
from densecap.system.console import log

SHOWN_VIDEOS = 5  # at each end
SHOWN_EVENTS = 30


def report_format(path: Path) -> str:
    if (extension := path.suffix.lower()) not in (".html", ".json", ".csv"):
        raise UsageError(
            f"Cannot write a report to {path}. End the name with .html, .json or .csv."
        )
    return extension


def write_report(result: Report | Comparison, lineups: Sequence[Lineup], guard: Guard) -> None:
    extension = report_format(guard.output)
    if extension == ".html":
        text = _page(result, lineups)
    else:
        text = (
            _csv(result) if extension == ".csv" else json.dumps(result.to_dict(), indent=2) + "\n"
        )
    with guard.writing(guard.output) as temporary:
        temporary.write_bytes(
            text.encode("utf-8-sig" if extension == ".csv" else "utf-8", "replace")
        )
    log.info("Wrote %s", guard.diverted.get(guard.output, guard.output))


def _sides(result: Report | Comparison) -> dict[str, Report]:
    if isinstance(result, Report):
        return {"predictions": result}
    return {"predictions": result.predictions, "baseline": result.baseline}


def _csv(result: Report | Comparison) -> str:
    """A row for each system, with an empty `video`, and then one for each of its videos."""
    text, sides = io.StringIO(), _sides(result)
    table = csv.DictWriter(text, ["system", "video", *sides["predictions"].scores])
    table.writeheader()
    rows = {name: {"": side.scores, **(side.per_video or {})} for name, side in sides.items()}
    if isinstance(result, Comparison):
        rows["difference"] = {
            "": {k: d.value for k, d in result.differences.items()},
            **result.per_video,
        }
    for system, videos in rows.items():
        table.writerows({"system": system, "video": to_cell(id), **of} for id, of in videos.items())
    return text.getvalue()


def _page(result: Report | Comparison, lineups: Sequence[Lineup]) -> str:
    sides, scores = _sides(result), result.per_video or {}
    metrics = headline(sides["predictions"].scores)
    ranked = sorted(
        (id for id in scores if metrics[0] in scores[id]), key=lambda id: scores[id][metrics[0]]
    )
    count = min(SHOWN_VIDEOS, (len(ranked) + 1) // 2)
    titles = ["Furthest behind", "Furthest ahead"] if len(sides) > 1 else ["Worst", "Best"]
    ends = dict(zip(titles, (ranked[:count], ranked[count:][::-1][:count]), strict=True))
    videos = {
        title: [
            (id, scores[id][metrics[0]], _rows(id, dict(zip(sides, lineups, strict=True))))
            for id in ids
        ]
        for title, ids in ends.items()
    }
    differences = result.differences if isinstance(result, Comparison) else {}
    known = {"sides": sides, "differences": differences, "metrics": metrics, "videos": videos}
    return "".join(fill_template("report.html", **known))


def _rows(id: str, lineups: dict[str, Lineup]) -> list[dict[str, Any]]:
    """A video's predictions and references. A sentence is pieces, marked if invented."""
    from densecap.scoring.errors import invented_in

    first = lineups["predictions"]
    references = first.references_of(first.ids.index(id))
    true = [text for one in references for text in sentences_of(one)]
    shown = [
        (name, one.predictions[one.ids.index(id)] or Timeline()) for name, one in lineups.items()
    ]
    shown += [("references", one) for one in references]
    duration, rows = max(one.length for _, one in shown) or 1, []
    for name, one in shown:
        whole = [Event(0, duration, text) for text in one.descriptions]
        events = [*one.events, *whole][:SHOWN_EVENTS]
        texts = [event.sentence for event in events]
        pieces = [
            [(piece, piece.lower() in invented) for piece in re.split(r"([A-Za-z]+)", text)]
            for text, invented in zip(texts, invented_in(texts, true), strict=True)
        ]
        rows.append({"name": name, "events": events, "pieces": pieces, "duration": duration})
    return rows
