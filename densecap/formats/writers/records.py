"""The formats with a record for each event: JSON, JSON lines and CSV."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from densecap.errors import UsageError
from densecap.events import Event, Timeline
from densecap.formats.readers import read_text
from densecap.formats.readers.records import TEXTS
from densecap.formats.results import LINES_VERSION, Writer, details_of, has_sentences, signature
from densecap.formats.spelling import to_cell

# The public evaluators demand this field.
_EXTERNAL_DATA = {"used": True, "details": "densecap's models may be pretrained on other data."}
_COLUMNS = ("video", "start", "end", "sentence", "score", "video_duration")
# Every line has these, so that the files of any flags have one schema.
_BLANKS = {"speech": "", "screen": "", "matched": "", "checked": False, "original": ""}
_NOT_OURS = (
    "{} is not laid out as densecap writes it, so `append` cannot add to it. Convert it first."
)


def _json(results: Sequence[Timeline], path: Path, earlier: Any = None) -> Iterator[str]:
    """One event on each line, so that the file can be read, searched and compared."""
    sentences, rest = has_sentences(results), dict(earlier or {})
    videos = rest.pop("results", {}) | {
        r.id: [_submitted(e, sentences) for e in r.events] for r in results
    }
    ours = rest.get("densecap", {}) | signature(results)
    ours["durations"] = ours.get("durations", {}) | {
        r.id: float(r.duration) for r in results if r.duration
    }
    yield f'{{\n  "version": {json.dumps(rest.pop("version", "VERSION 1.0"))},\n  "results": {{'
    for number, (id, events) in enumerate(videos.items()):
        lines = ",".join(f"\n      {json.dumps(event)}" for event in events)
        yield f"{',' if number else ''}\n    {json.dumps(id)}: [{lines}\n    ]"
    rest = {"external_data": _EXTERNAL_DATA} | rest | {"densecap": ours}
    yield f"\n  }},{json.dumps(rest, indent=2).removeprefix('{')}\n"


def _submitted(event: Event, sentences: bool) -> dict[str, object]:
    times = [float(event.start), float(event.end)]
    said = {"timestamp": times, "sentence": event.sentence} if sentences else {"segment": times}
    return {**said, "score": float(event.score), **details_of(event)}


def _more_json(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        earlier = json.loads(read_text(path))
        if all(isinstance(events, list) for events in earlier["results"].values()):
            return _json(results, path, earlier)
    raise UsageError(_NOT_OURS.format(path))


def _json_lines(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    """A line stands alone, so files can be joined, split and shuffled."""
    sentences = has_sentences(results)
    names = ["start", "end", *["sentence"] * sentences, "score"]
    for result in results:
        made = json.dumps(result.provenance)
        ours = signature([]) | {"format": LINES_VERSION, "provenance": made}
        shared = {"video_duration": float(result.duration or 0), "densecap": ours}
        for event in result.events or [None]:  # a video without events has one line too
            own: dict[str, Any] = {name: event and getattr(event, name) for name in names}
            own |= {name: float(own[name]) for name in names if event and name != "sentence"}
            own |= {name: getattr(event, name, None) or blank for name, blank in _BLANKS.items()}
            yield json.dumps({"video": result.id} | own | shared) + "\n"


def _more_lines(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    yield read_text(path).rstrip() + "\n"
    yield from _json_lines(results, path)


def _csv(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    details = {name for one in results for event in one.events for name in details_of(event)}
    columns = [name for name in _COLUMNS if name != "sentence" or has_sentences(results)]
    columns += [name for name in _BLANKS if name in details]
    yield ",".join(columns) + "\r\n"
    yield _table(results, columns)


def _more_csv(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    """In the file's own columns, as a spreadsheet may have saved them."""
    text = read_text(path).rstrip("\r\n")
    for delimiter in ",;\t":
        columns = next(csv.reader(text.splitlines()[:1], delimiter=delimiter), [])
        if {"video", "start", "end"} <= set(columns):
            commas = delimiter != "," and bool(re.search(rf"{delimiter}\d+,\d+{delimiter}", text))
            return iter([text, "\r\n", _table(results, columns, delimiter, commas)])
    raise UsageError(_NOT_OURS.format(path))


def _table(
    results: Sequence[Timeline], columns: list[str], delimiter: str = ",", commas: bool = False
) -> str:
    text = io.StringIO()
    # All text is quoted, for the spreadsheets that also split at semicolons and tabs.
    table = csv.DictWriter(
        text, columns, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC, delimiter=delimiter
    )
    for row in (row for result in results for row in _rows(result)):
        numbers = [name for name, value in row.items() if commas and isinstance(value, float)]
        table.writerow(row | {name: str(row[name]).replace(".", ",") for name in numbers})
    return text.getvalue()


def _rows(result: Timeline) -> Iterator[dict[str, object]]:
    duration = round(float(result.duration), 3) if result.duration else ""
    video: dict[str, object] = {"video": to_cell(result.id), "video_duration": duration}
    if not result.events:
        yield video
    for event in result.events:
        yield video | {
            "start": round(float(event.start), 3),
            "end": round(float(event.end), 3),
            "score": float(f"{event.score:.6g}"),
            "checked": "yes" * event.checked,
            **{key: to_cell(getattr(event, key) or "") for key in ("sentence", *TEXTS, "speech")},
        }


JSON = Writer(_json, _more_json, by_video=True)
JSONL = Writer(_json_lines, _more_lines, lacks=("alternatives",))
# Excel knows UTF-8 by its byte-order mark.
CSV = Writer(_csv, _more_csv, lacks=("alternatives",), encoding="utf-8-sig")
