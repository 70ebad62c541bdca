"""Numbers as spreadsheets save them: 1234.5, 1234,5, 1,234.5 or 1.234,5."""

import re
from collections.abc import Iterable

from densecap.formats.readers.values import Malformed, shown

_MARKED = re.compile(r"[+-]?\d*([.,])\d+(?:[eE][+-]?\d+)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([., '\u2019\xa0\u202f])\d{3}(?:\2\d{3})*)([.,]\d+)?")


def decimal_marks(cells: Iterable[str], delimiter: str) -> set[str]:
    """The marks that the table's clear numbers use, or else the one usual with its delimiter."""
    marks = set()
    for cell in cells:
        if found := _MARKED.fullmatch(cell):
            if not _EITHER_WAY.fullmatch(cell):
                marks.add(found[1])
        elif (found := _GROUPED.fullmatch(cell)) and found[3]:
            marks.add(found[3][0])
    return marks or {"," if delimiter == ";" else "."}


def plain_number(cell: str, marks: set[str]) -> str:
    """The cell as Python spells a number. Anything else, a clock time too, is left as it is."""
    if (found := _EITHER_WAY.fullmatch(cell)) and found[1] not in marks:
        whole, fraction = cell.split(found[1])
        raise Malformed(
            f"{shown(cell)} may have a decimal mark or a thousands mark. "
            f"Write {whole}{found[1]}{fraction}0 or {whole}{fraction}."
        )
    if _MARKED.fullmatch(cell):
        return cell.replace(",", ".")
    if found := _GROUPED.fullmatch(cell):
        return found[1].replace(found[2], "") + (found[3] or "").replace(",", ".")
    return cell
