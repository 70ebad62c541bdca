"""Cutting text or a workbook's sheets into rows of cells."""

import csv
import datetime
import io
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

from densecap.formats.clock import clock
from densecap.formats.readers.values import Malformed, at

MAX_UNPACKED_BYTES = 200_000_000

Row = tuple[int, list[str]]  # the line on which it begins, and its cells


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
