"""Tables: people's own labels, densecap's output, and those of data sets and editors."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from densecap.formats.ids import without_extension
from densecap.formats.readers.collector import UNNAMED, Collector
from densecap.formats.readers.names import (
    MOST_KEYS,
    Fields,
    Keys,
    known_keys,
    looks_like_time,
    plain,
)
from densecap.formats.readers.records import (
    TEXTS,
    Layout,
    add_record,
    check_one_video,
    check_unused,
)
from densecap.formats.readers.values import (
    Malformed,
    as_number,
    at,
    decimal_marks,
    duration_in_name,
    is_time,
    parse_json,
    plain_number,
    shown,
)
from densecap.formats.spelling import clock, from_cell

MAX_UNPACKED_BYTES = 200_000_000

Row = tuple[int, list[str]]  # the line on which it begins, and its cells

HEADER_WITHIN_ROWS = 30
_OPENING_CHARACTERS = 1_000_000
_DELIMITERS = "\t;,|"
_TIME = re.compile(r"\d[\d:.,]*")

_TOTAL = re.compile(r"(?:grand |sub)?totals?:?", re.IGNORECASE)
_WHOLE_MINUTES = re.compile(r"\d+:\d\d:00")
_MSVD = {"VideoID", "Start", "End", "Language", "Description"}

Cells = dict[str, Any]  # by heading; empty ones are left out


def split_rows(text: str, mark: str, *, exact: bool = False) -> Iterator[Row]:
    """Rows that are not blank, less their empty last cells. `exact` keeps the cells' spaces."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # the file has a limit of its own
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if cells := _trimmed(row if exact else map(str.strip, row)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        with at("line", line):
            raise Malformed(
                f"the row cannot be split into cells ({error}). "
                'Close its quotes, and write a quote inside them as "".'
            ) from None


def sheets(data: bytes) -> dict[str, list[Row]]:
    """The visible sheets of an .xlsx file that are not empty, by name."""
    import openpyxl

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES / 1e6:g} MB")
        with warnings.catch_warnings(action="ignore"):  # of styles and the like
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: rows for sheet in visible if (rows := list(_sheet_rows(sheet)))}
    except Exception as error:  # a damaged file raises errors of every kind
        raise Malformed(
            f"the workbook cannot be read ({str(error)[:100]}). Save the sheet as 'CSV UTF-8'."
        ) from None


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # those that a file states may be wrong, or vast
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        if cells := _trimmed(map(_cell_text, values)):
            yield line, cells


def _cell_text(value: Any) -> str:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return clock(value.total_seconds(), 3, padded=True).removesuffix(".000")
    return "" if value is None else as_typed(str(value)).strip()


def as_typed(text: str) -> str:
    """What looks the same to the person who typed it is the same."""
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _trimmed(cells: Iterable[str]) -> list[str]:
    row = list(cells)
    while row and not row[-1]:
        row.pop()
    return row


@dataclass(frozen=True)
class Table:
    delimiter: str
    line: int  # of the header; 0 where there is none
    layout: Layout  # whose spellings are the headings
    rows: list[Row]  # those below the header


def table_in_text(text: str, fields: Fields, *, exact: bool = False) -> Table | None:
    headers = [(found, m) for m in _DELIMITERS if (found := _header(_opening(text, m), fields))]
    if not headers:
        return None
    (_, line, headings), mark = max(headers, key=lambda header: header[0][0])
    return _table(mark, line, headings, split_rows(text, mark, exact=exact), fields)


def table_in_sheet(rows: list[Row], fields: Fields) -> Table | None:
    header = _header(rows[:HEADER_WITHIN_ROWS], fields)
    return header and _table(",", *header[1:], rows, fields)


def _opening(text: str, mark: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(Malformed):  # the mark may be the wrong one, and the text is cut anywhere
        for row in islice(split_rows(text[:_OPENING_CHARACTERS], mark), HEADER_WITHIN_ROWS):
            rows.append(row)
    return rows


def _header(rows: list[Row], fields: Fields) -> tuple[tuple[int, int], int, list[str]] | None:
    """The likeliest header: how likely it is, its line and its headings."""
    ranked = [((_known(cells, fields), -line), line, cells) for line, cells in rows]
    if headers := [header for header in ranked if header[0][0] > 1]:
        return max(headers)
    if rows and len(rows[0][1]) == 1 and "video" in known_keys(rows[0][1], fields):
        return (1, 0), *rows[0]
    for usual in ["video", "start", "end", "sentence"], ["start", "end", "sentence"]:
        start = usual.index("start")
        times = [cells[start : start + 2] for _, cells in rows]
        timed = [len(pair) == 2 and all(map(_TIME.fullmatch, pair)) for pair in times]
        if any(timed) and (timed[0] or times[0] == ["", ""]):
            return (0, 0), 0, usual
    return None


def _known(cells: Sequence[str], fields: Fields) -> int:
    """For how many roles the cells are headings."""
    keys = known_keys((cell for cell in cells[:MOST_KEYS] if len(cell) < 100), fields)
    return len(keys.keys() - {"events"})


def _table(mark: str, line: int, headings: list[str], rows: Iterable[Row], fields: Fields) -> Table:
    body = [row for row in rows if row[0] > line and row[1] != headings]
    keys = known_keys(headings[:MOST_KEYS], fields)
    _place_name(keys, headings)
    # An editor's markers have a name and a description, of which people fill in one.
    filled = {heading for _, cells in body for heading, cell in zip(headings, cells) if cell}  # noqa: B905
    keys.get("sentence", []).sort(key=lambda key: key.spelling not in filled)
    return Table(mark, line, Layout.of(headings, keys), body)


def _place_name(keys: Keys, headings: list[str]) -> None:
    """A `name` after the times is the event's, where nothing else describes it."""
    name = next((key for key in keys.get("video", ()) if key.name == "name"), None)
    if name and "start" in keys and "sentence" not in keys:
        is_later = headings.index(name.spelling) > headings.index(keys["start"][0].spelling)
        if is_later or name is not keys["video"][0]:
            keys["video"].remove(name)
            keys["sentence"] = [name]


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
    for heading in *TEXTS, *(key.spelling for key in (layout.sentence, layout.speech) if key):
        if text := row.get(heading):
            record[heading] = from_cell(text)
    if layout.times and re.match(r"\[\s*\[", row.get(layout.times.spelling, "")):  # saved lists
        for key in filter(None, (layout.times, layout.sentence)):
            if row.get(key.spelling, "").startswith("["):
                record[key.spelling] = parse_json(row[key.spelling])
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
