"""CSV that a spreadsheet opens."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from densecap.formats.escaping import to_cell
from densecap.formats.results import VideoResult, has_sentences, sentence_of, speech_of
from densecap.formats.writers.writer import Writer

_COLUMNS = ("video", "start", "end", "sentence", "score", "video_duration")


def _render(results: Sequence[VideoResult], path: Path) -> Iterator[str]:
    columns = [name for name in _COLUMNS if name != "sentence" or has_sentences(results)]
    columns += ["speech"] * any(speech_of(event) for one in results for event in one.events)
    text = io.StringIO()
    text.write(",".join(columns) + "\r\n")
    # All text is quoted, for the spreadsheets that also split at semicolons and tabs.
    table = csv.DictWriter(text, columns, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC)
    for result in results:
        table.writerows(_rows(result))
    yield text.getvalue()


def _rows(result: VideoResult) -> Iterator[dict[str, object]]:
    video = {"video": to_cell(result.id), "video_duration": round(float(result.duration), 3)}
    if not result.events:
        yield video
    for event in result.events:
        yield video | {
            "start": round(float(event.start), 3),
            "end": round(float(event.end), 3),
            "sentence": to_cell(sentence_of(event)),
            "score": float(f"{event.score:.6g}"),
            "speech": to_cell(speech_of(event).get("speech", "")),
        }


CSV = Writer(_render, encoding="utf-8-sig")  # Excel knows UTF-8 by its byte-order mark
