"""A clip for each event, and the table of them that Hugging Face's video folder loader reads."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from densecap.events import Event, Timeline
from densecap.formats.spelling import from_cell, to_cell
from densecap.system.files import Placer

EXTENSION = ".mp4"
TABLE = "metadata.csv"
MOST_ID_LETTERS = 50  # of four bytes at most, so that any file system takes the name

# The loader keeps the name `video` for itself. Plain `start` would seem a time in the clip.
_COLUMNS = ("file_name", "sentence", "score", "source", "source_start", "source_end")
# The loader takes a file with such a word in its name for a split, and leaves the others out.
_SPLIT = re.compile(
    r"(?<![a-zA-Z])(?:train(?:ing)?|val(?:id|idation)?|dev|test(?:ing)?|eval(?:uation)?)(?![a-z])"
)

Clips = Mapping[Path, Event]
# Writes one video's clips, and says whether it could. Decoding is not this package's job.
Cutter = Callable[[Timeline, Clips], bool]


def write_clips(
    results: Sequence[Timeline], folder: Path, cut: Cutter, place: Placer, spared: Collection[str]
) -> list[Path]:
    """The table is emptied first and filled last: it never describes other clips than are there."""
    digits = max(3, len(str(sum(len(result.events) for result in results))))
    numbers, table = count(1), folder / TABLE
    earlier = clip_sources(folder)
    rows: dict[Path, Sequence[object]] = {
        folder / row[0]: row for row in _rows_in(table) if earlier[row[0]] in spared
    }
    folder.mkdir(parents=True, exist_ok=True)
    if table.exists():
        _write_table(rows, table, place)
    for result in results:
        clips = dict(_named(result, folder, numbers, digits))
        if clips and cut(result, clips):
            rows |= {path: _row(path, result.id, event) for path, event in clips.items()}
    _write_table(rows, table, place)
    return [*sorted(rows), table]


def clip_sources(folder: Path) -> dict[str, str]:
    """The video that each clip in the table is cut from."""
    return {row[0]: from_cell(row[3]) for row in _rows_in(folder / TABLE)}


def _rows_in(table: Path) -> list[list[str]]:
    if not table.exists():
        return []
    with table.open(encoding="utf-8", errors="replace", newline="") as file:
        return [row for row in csv.reader(file) if len(row) >= len(_COLUMNS)][1:]


def _write_table(rows: Mapping[Path, Sequence[object]], table: Path, place: Placer) -> None:
    with (
        place(table) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.write(",".join(_COLUMNS) + "\r\n")
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows[at] for at in sorted(rows))


def _named(
    result: Timeline, folder: Path, numbers: Iterator[int], digits: int
) -> Iterator[tuple[Path, Event]]:
    """By rank or in order, then by video, as in 001-trip.mp4."""
    letters = re.sub(r"[^\w-]+", "-", result.id)[-MOST_ID_LETTERS:].strip("-")
    name = _SPLIT.sub(lambda word: word[0].capitalize(), letters)
    events: Sequence[Event] = result.events
    for event, number in zip(events, result.ranks or numbers, strict=False):
        yield folder / f"{number:0{digits}}-{name}{EXTENSION}", event


def _row(path: Path, id: str, event: Event) -> tuple[object, ...]:
    start, end = round(float(event.start), 3), round(float(event.end), 3)
    score = float(f"{event.score:.6g}")
    return path.name, to_cell(event.sentence), score, to_cell(id), start, end
