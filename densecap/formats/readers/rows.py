"""Cutting a table into rows, and finding its delimiter and its header."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from densecap.formats.readers.columns import Column, Columns, check_header, named_columns
from densecap.formats.readers.values import Malformed, at, shown

HEADER_WITHIN_ROWS = 30
_OPENING_CHARACTERS = 100_000
_MOST_COLUMNS = 1000
_DELIMITERS = "\t;,|"
_TIME = re.compile(r"\d[\d:.,]*")

Row = tuple[int, list[str]]  # the line on which it begins, and its cells


@dataclass(frozen=True)
class Table:
    delimiter: str
    headings: list[str]  # empty for a table without a header
    columns: Columns
    rows: list[Row]  # those below the header that are not blank


def split_table(text: str) -> Table:
    openings = {mark: _opening(text, mark) for mark in _DELIMITERS}
    headers = [
        (len(columns), -line, mark, cells, columns)
        for mark, rows in openings.items()
        for line, cells in rows
        if len(columns := named_columns(cells[:_MOST_COLUMNS])) > 1
    ]
    if headers:
        _, line, mark, headings, columns = max(headers, key=lambda header: header[:2])
        with at("line", -line):
            check_header(headings, columns)
        body = (row for row in _rows(text, mark) if row[0] > -line and row[1] != headings)
        return Table(mark, headings, columns, list(body))
    for mark, rows in openings.items():
        if table := _without_header(text, mark, rows):
            return table
    first = text.lstrip().partition("\n")[0]
    raise Malformed(
        f"it begins with {shown(first)}, which is no format that densecap knows. "
        "For a table, head the columns video, start, end and sentence."
    )


def _without_header(text: str, mark: str, opening: list[Row]) -> Table | None:
    """A table that has only its `video` column, or no header and its columns in the usual order."""
    if opening and len(opening[0][1]) == 1 and "video" in named_columns(opening[0][1]):
        rows = list(_rows(text, mark))
        return Table(mark, rows[0][1], {"video": Column(0)}, rows[1:])
    for roles in ("video", "start", "end", "sentence"), ("start", "end", "sentence"):
        start = roles.index("start")
        times = [cells[start : start + 2] for _, cells in opening]
        timed = [len(pair) == 2 and all(map(_TIME.fullmatch, pair)) for pair in times]
        if any(timed) and (timed[0] or times[0] == ["", ""]):
            columns = {role: Column(index) for index, role in enumerate(roles)}
            return Table(mark, [], columns, list(_rows(text, mark)))
    return None


def _opening(text: str, mark: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(Malformed):  # the mark may be the wrong one, and the text is cut anywhere
        for row in islice(_rows(text[:_OPENING_CHARACTERS], mark), HEADER_WITHIN_ROWS):
            rows.append(row)
    return rows


def _rows(text: str, mark: str) -> Iterator[Row]:
    """Rows that are not blank, less their empty last cells."""
    reader = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        with at("line", line):
            raise Malformed(
                f"the row cannot be split into cells ({error}). "
                'Close its quotes, and write a quote inside them as "".'
            ) from None
