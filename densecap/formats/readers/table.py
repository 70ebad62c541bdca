"""CSV and TSV: people's own labels, densecap's output, and the tables of MSVD and Charades."""

import re
import unicodedata
from collections.abc import Mapping

from densecap.events import Event
from densecap.formats.escaping import from_cell
from densecap.formats.ids import without_extension
from densecap.formats.readers.clips import duration_in_name
from densecap.formats.readers.collector import UNNAMED, Collector, Draft, Videos
from densecap.formats.readers.decimals import decimal_marks, plain_number
from densecap.formats.readers.rows import Table, split_table
from densecap.formats.readers.values import (
    Malformed,
    as_duration,
    as_number,
    as_seconds,
    at,
    shown,
)
from densecap.system.console import log

_NUMBERS = ("start", "end", "score", "duration")
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?", re.IGNORECASE)
_WHOLE_MINUTES = re.compile(r"\d+:\d\d:00")

Record = Mapping[str, str]  # a row's cells, by what they hold; empty ones are left out


def read_table(text: str) -> Videos:
    table = split_table(text)
    records = [(line, _record(table, line, cells)) for line, cells in table.rows]
    if _is_msvd(table):
        return _read_msvd([record for _, record in records])
    if len(table.columns) > 1:
        records = _without_notes(records)
    numbers = (record[role] for _, record in records for role in _NUMBERS if role in record)
    marks = decimal_marks(numbers, table.delimiter)
    ids = _ids([record.get("video", UNNAMED) for _, record in records])
    videos = Collector()
    for (line, record), id in zip(records, ids, strict=True):
        with at("line", line):
            if "video" in table.columns and "video" not in record:
                raise Malformed("the row names no video. Fill in that cell, or delete the row.")
            with at("video", id):
                _add(videos[id], record, table, marks)
    _warn_of_hours([r[role] for _, r in records for role in ("start", "end") if role in r])
    return videos.finish()


def _record(table: Table, line: int, cells: list[str]) -> Record:
    width = len(table.headings or table.columns)
    if len(cells) > width:
        with at("line", line):
            raise Malformed(
                f"the row has {len(cells)} cells, but there are {width} columns. Put quotes around "
                f"a cell that holds {shown(table.delimiter)}, and give each column a heading."
            )
    indices = ((role, column.index) for role, column in table.columns.items())
    return {role: cells[index] for role, index in indices if index < len(cells) and cells[index]}


def _without_notes(records: list[tuple[int, Record]]) -> list[tuple[int, Record]]:
    """A footnote or a row of totals would pass for a video."""
    notes = {
        line
        for line, record in records
        if record.keys() <= {"video"}
        or ("sentence" not in record and _TOTAL.fullmatch(record.get("video", "")))
    }
    if notes:
        log.warning("Ignored %d row(s) without labels, such as line %d.", len(notes), min(notes))
    return [(line, record) for line, record in records if line not in notes]


def _ids(cells: list[str]) -> list[str]:
    """Each row's id. Rows typed as "trip" and as "trip.mp4" are about one video."""
    typed = [from_cell(cell) for cell in cells]
    known = set(typed)
    ids = [stem if (stem := without_extension(id)) in known else id for id in typed]
    first: dict[str, str] = {}
    for id in dict.fromkeys(ids):
        likeness = unicodedata.normalize("NFKC", id).casefold().removeprefix("v_").rstrip(".")
        if (other := first.setdefault(likeness, id)) != id:
            log.warning("%s and %s are read as two videos.", shown(other), shown(id))
            break
    return ids


def _add(video: Draft, record: Record, table: Table, marks: set[str]) -> None:
    def seconds(role: str) -> float:
        if role not in record:
            raise Malformed(f"the {role} is empty. Give both times, or none for the whole video.")
        value = as_seconds(plain_number(record[role], marks), f"the {role}")
        return value if ":" in record[role] else value / table.columns[role].per_second

    sentence = from_cell(record.get("sentence", ""))
    if record.keys() & {"start", "end"}:
        score = _score(record.get("score", "1"), marks)
        video.events.append(Event(seconds("start"), seconds("end"), sentence, score))
    elif sentence:
        video.descriptions.append(sentence)
    if "duration" in record and _states_video_duration(table):
        video.duration = as_duration(seconds("duration"))
    video.set_split(record.get("split"))


def _score(cell: str, marks: set[str]) -> float:
    score = as_number(plain_number(cell.removesuffix("%").strip(), marks), "the score")
    return score / 100 if cell.endswith("%") else score


def _states_video_duration(table: Table) -> bool:
    """Beside a start and an end, a plain "duration" is most likely the event's."""
    heading = table.headings[table.columns["duration"].index]
    return "start" not in table.columns or "video" in heading.lower()


def _warn_of_hours(times: list[str]) -> None:
    if len(times) > 2 and all(map(_WHOLE_MINUTES.fullmatch, times)):
        log.warning(
            "Every time is a whole number of minutes, such as %s. If minutes and seconds were "
            "meant, type 0:01:23 in the spreadsheet: it takes 1:23 for hours and minutes.",
            times[-1],
        )


def _is_msvd(table: Table) -> bool:
    return {"VideoID", "Start", "End", "Language", "Description"} <= set(table.headings)


def _read_msvd(records: list[Record]) -> Videos:
    videos = Collector()
    for record in records:
        if record.get("language") == "English" and "sentence" in record:
            id = "_".join(record.get(role, "") for role in ("video", "start", "end"))
            videos[id].descriptions.append(record["sentence"])
            videos[id].duration = duration_in_name(id)
    return videos.finish()
