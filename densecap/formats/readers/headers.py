"""Finding a table's delimiter, its header, and the column that holds each role."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from densecap.formats.readers.cells import Row, split_rows
from densecap.formats.readers.fields import Fields
from densecap.formats.readers.names import MOST_KEYS, Keys, known_keys
from densecap.formats.readers.records import Layout
from densecap.formats.readers.values import Malformed

HEADER_WITHIN_ROWS = 30
_OPENING_CHARACTERS = 1_000_000
_DELIMITERS = "\t;,|"
_TIME = re.compile(r"\d[\d:.,]*")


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
