"""The formats with a record for each event: JSON, JSON lines and CSV."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from densecap.events import Event, Timeline
from densecap.formats.results import Writer, has_sentences, signature, speech_of
from densecap.formats.spelling import to_cell

# The public evaluators demand this field.
_EXTERNAL_DATA = {"used": True, "details": "densecap's models may be pretrained on other data."}

_COLUMNS = ("video", "start", "end", "sentence", "score", "video_duration")


def _json(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    """One event on each line, so that the file can be read, searched and compared."""
    sentences = has_sentences(results)
    yield '{\n  "version": "VERSION 1.0",\n  "results": {'
    for number, result in enumerate(results):
        events = ",".join(
            f"\n      {json.dumps(_submitted(e, sentences) | speech_of(e))}" for e in result.events
        )
        yield f"{',' if number else ''}\n    {json.dumps(result.id)}: [{events}\n    ]"
    ours = signature(results) | {"durations": {one.id: float(one.length) for one in results}}
    rest = json.dumps({"external_data": _EXTERNAL_DATA, "densecap": ours}, indent=2)
    yield f"\n  }},{rest.removeprefix('{')}\n"


def _submitted(event: Event, sentences: bool) -> dict[str, object]:
    times = [float(event.start), float(event.end)]
    if sentences:
        return {"timestamp": times, "sentence": event.sentence, "score": float(event.score)}
    return {"segment": times, "score": float(event.score)}


JSON = Writer(_json, by_video=True)


def _json_lines(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    sentences = has_sentences(results)
    for result in results:
        shared = {"video_duration": float(result.length), "densecap": signature([result])}
        nulls = dict.fromkeys(["start", "end", *["sentence"] * sentences, "score"])
        # A video without events has one line too.
        for own in [_line(event, sentences) for event in result.events] or [nulls]:
            yield json.dumps({"video": result.id} | own | shared) + "\n"


def _line(event: Event, sentences: bool) -> dict[str, object]:
    sentence = {"sentence": event.sentence} if sentences else {}
    times = {"start": float(event.start), "end": float(event.end)}
    return {**times, **sentence, "score": float(event.score), **speech_of(event)}


JSONL = Writer(_json_lines)


def _csv(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    columns = [name for name in _COLUMNS if name != "sentence" or has_sentences(results)]
    columns += ["speech"] * any(speech_of(event) for one in results for event in one.events)
    text = io.StringIO()
    text.write(",".join(columns) + "\r\n")
    # All text is quoted, for the spreadsheets that also split at semicolons and tabs.
    table = csv.DictWriter(text, columns, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC)
    for result in results:
        table.writerows(_rows(result))
    yield text.getvalue()


def _rows(result: Timeline) -> Iterator[dict[str, object]]:
    video = {"video": to_cell(result.id), "video_duration": round(float(result.length), 3)}
    if not result.events:
        yield video
    for event in result.events:
        yield video | {
            "start": round(float(event.start), 3),
            "end": round(float(event.end), 3),
            "sentence": to_cell(event.sentence),
            "score": float(f"{event.score:.6g}"),
            "speech": to_cell(speech_of(event).get("speech", "")),
        }


CSV = Writer(_csv, encoding="utf-8-sig")  # Excel knows UTF-8 by its byte-order mark
