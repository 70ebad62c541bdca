"""Tables: people's own labels, densecap's output, and those of data sets and editors."""

import re
import unicodedata
from typing import Any

from densecap.formats.escaping import from_cell
from densecap.formats.ids import without_extension
from densecap.formats.readers import notation
from densecap.formats.readers.collector import UNNAMED, Collector
from densecap.formats.readers.decimals import decimal_marks, plain_number
from densecap.formats.readers.dialects import duration_in_name
from densecap.formats.readers.headers import Table
from densecap.formats.readers.leftovers import check_one_video, check_unused
from densecap.formats.readers.names import looks_like_time, plain
from densecap.formats.readers.records import Layout, add_record
from densecap.formats.readers.values import Malformed, as_number, at, is_time, shown

_TOTAL = re.compile(r"(?:grand |sub)?totals?:?", re.IGNORECASE)
_WHOLE_MINUTES = re.compile(r"\d+:\d\d:00")
_MSVD = {"VideoID", "Start", "End", "Language", "Description"}

Cells = dict[str, Any]  # by heading; empty ones are left out


def read_table(table: Table, videos: Collector, id: str = UNNAMED, *, exact: bool = False) -> None:
    """`id` is the video of a table that names none. An `exact` table is not tidied."""
    layout = table.layout
    rows = {line: _cells(table, line, cells) for line, cells in table.rows}
    if _MSVD.issubset(layout.spellings):
        return _read_msvd(list(rows.values()), videos)
    if len(layout.keys) > 1 and not exact:
        rows = _without_notes(rows, layout, videos)
    with at("line", table.line or ""):
        _check_header(layout, list(rows.values()), videos)
    times = [key.spelling for key in (layout.start, layout.end, layout.times) if key]
    numeric = times + [key.spelling for key in (layout.score, layout.duration) if key]
    numbers = (row[key] for row in rows.values() for key in numeric if key in row)
    marks = decimal_marks(numbers, table.delimiter)
    _warn_of_hours([row[key] for row in rows.values() for key in times if key in row], videos)
    ids = [
        from_cell(row.get(layout.video.spelling, "")) if layout.video else id
        for row in rows.values()
    ]
    for (line, row), id in zip(rows.items(), ids if exact else _joined(ids, videos), strict=True):
        with at("line", line), at("video", id):
            if layout.video and not id:
                raise Malformed("the row names no video. Fill in that cell, or delete the row.")
            add_record(_record(row, layout, numeric, marks), layout, videos[id], videos)


def _cells(table: Table, line: int, cells: list[str]) -> Cells:
    headings = table.layout.spellings
    if len(cells) > len(headings):
        with at("line", line):
            raise Malformed(
                f"the row has {len(cells)} cells, but there are {len(headings)} columns. Put "
                f"quotes around a cell that holds {shown(table.delimiter)}, and give each column a "
                "heading."
            )
    return {heading: cell for heading, cell in zip(headings, cells, strict=False) if cell}


def _record(row: Cells, layout: Layout, numeric: list[str], marks: set[str]) -> Cells:
    """The row as JSON would hold it."""
    record = row | {key: plain_number(row[key], marks) for key in numeric if key in row}
    if layout.score and (score := row.get(layout.score.spelling, "")).endswith("%"):
        share = as_number(plain_number(score[:-1].strip(), marks), "the score") / 100
        record[layout.score.spelling] = share
    for key in filter(None, (layout.sentence, layout.speech)):
        if text := row.get(key.spelling):
            record[key.spelling] = from_cell(text)
    if layout.times and re.match(r"\[\s*\[", row.get(layout.times.spelling, "")):  # saved lists
        for key in filter(None, (layout.times, layout.sentence)):
            if row.get(key.spelling, "").startswith("["):
                record[key.spelling] = notation.parse(row[key.spelling])
    return record


def _check_header(layout: Layout, rows: list[Cells], videos: Collector) -> None:
    """Refuse a header under which times, sentences or videos would be lost unnoticed."""
    names = [plain(heading) for heading in layout.spellings]
    unused = [heading for heading in layout.unused if heading]
    for heading in layout.spellings:
        if heading and heading not in unused and names.count(plain(heading)) > 1:
            raise Malformed(f"two columns are headed {shown(heading)}. Keep one.")
    if not layout.is_timed and any(map(looks_like_time, unused)):
        raise layout.refusal("there are not two columns, 'start' and 'end',")
    sample = {key: cell for row in reversed(rows) for key, cell in row.items()}
    has_text = any(not is_time(sample.get(heading, 0)) for heading in unused)
    is_bare = not (layout.score or layout.duration or layout.sentence)
    if is_bare and (has_text or (unused and not layout.is_timed)):
        raise layout.refusal("there is no 'sentence'")
    if unused and not layout.video and not layout.is_timed:
        raise layout.refusal("there is no 'video'")
    check_unused(sample, layout, videos)
    if not layout.video:
        check_one_video(rows, layout, videos, strict=True)


def _without_notes(rows: dict[int, Cells], layout: Layout, videos: Collector) -> dict[int, Cells]:
    """A footnote or a row of totals would pass for a video."""
    video, sentence = (key and key.spelling for key in (layout.video, layout.sentence))
    labels = set(layout.spellings) - {video, *layout.unused}
    notes = {
        line
        for line, row in rows.items()
        if labels.isdisjoint(row)
        or (sentence not in row and _TOTAL.fullmatch(row.get(video or "", "")))
    }
    if notes:
        videos.warn(f"Ignored {len(notes)} row(s) without labels, such as line {min(notes)}.")
    return {line: row for line, row in rows.items() if line not in notes}


def _joined(typed: list[str], videos: Collector) -> list[str]:
    """Rows typed as "trip" and as "trip.mp4" are about one video."""
    known = set(typed)
    ids = [stem if (stem := without_extension(id)) in known else id for id in typed]
    first: dict[str, str] = {}
    for id in dict.fromkeys(ids):
        likeness = unicodedata.normalize("NFKC", id).casefold().removeprefix("v_").rstrip(".")
        if (other := first.setdefault(likeness, id)) != id:
            videos.warn(f"{shown(other)} and {shown(id)} are read as two videos.")
            break
    return ids


def _warn_of_hours(times: list[str], videos: Collector) -> None:
    if len(times) > 2 and all(map(_WHOLE_MINUTES.fullmatch, times)):
        videos.warn(
            f"every time is a whole number of minutes, such as {times[-1]}. If minutes and seconds "
            "were meant, type 0:01:23 in the spreadsheet: it takes 1:23 for hours and minutes."
        )


def _read_msvd(rows: list[Cells], videos: Collector) -> None:
    for row in rows:
        if row.get("Language") == "English" and "Description" in row:
            id = "_".join(row.get(heading, "") for heading in ("VideoID", "Start", "End"))
            videos[id].descriptions.append(row["Description"])
            videos[id].duration = duration_in_name(id)
