"""A clip for each event, and the table of them that Hugging Face's video folder loader reads."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from densecap.events import Event, Segment
from densecap.formats.escaping import to_cell
from densecap.formats.results import VideoResult, sentence_of
from densecap.system.files import replacing

EXTENSION = ".mp4"
TABLE = "metadata.csv"
MOST_ID_LETTERS = 50  # of four bytes at most, so that any file system takes the name

# The loader keeps the name `video` for itself. Plain `start` would seem a time in the clip.
_COLUMNS = ("file_name", "sentence", "score", "source", "source_start", "source_end")
# The loader takes a file with such a word in its name for a split, and leaves the others out.
_SPLIT = re.compile(
    r"(?<![a-zA-Z])(?:train(?:ing)?|val(?:id|idation)?|dev|test(?:ing)?|eval(?:uation)?)(?![a-z])"
)

Clips = Mapping[Path, Event | Segment]
# Writes one video's clips, and says whether it could. Decoding is not this package's job.
Cutter = Callable[[VideoResult, Clips], bool]


def write_clips(results: Sequence[VideoResult], folder: Path, cut: Cutter) -> list[Path]:
    """The table comes last, so that it never describes clips other than those beside it."""
    digits = max(3, len(str(sum(len(result.events) for result in results))))
    numbers = count(1)
    rows: dict[Path, tuple[object, ...]] = {}
    with replacing(folder / TABLE) as temporary:
        (folder / TABLE).unlink(missing_ok=True)
        for result in results:
            clips = dict(_named(result, folder, numbers, digits))
            if clips and cut(result, clips):
                rows |= {path: _row(path, result.id, event) for path, event in clips.items()}
        with temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write(",".join(_COLUMNS) + "\r\n")
            csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(
                rows[at] for at in sorted(rows)
            )
    return [*sorted(rows), folder / TABLE]


def _named(
    result: VideoResult, folder: Path, numbers: Iterator[int], digits: int
) -> Iterator[tuple[Path, Event | Segment]]:
    """By rank or in order, then by video, as in 001-trip.mp4."""
    letters = re.sub(r"[^\w-]+", "-", result.id)[-MOST_ID_LETTERS:].strip("-")
    name = _SPLIT.sub(lambda word: word[0].capitalize(), letters)
    events: Sequence[Event | Segment] = result.events
    for event, number in zip(events, result.ranks or numbers, strict=False):
        yield folder / f"{number:0{digits}}-{name}{EXTENSION}", event


def _row(path: Path, id: str, event: Event | Segment) -> tuple[object, ...]:
    start, end = round(float(event.start), 3), round(float(event.end), 3)
    score = float(f"{event.score:.6g}")
    return path.name, to_cell(sentence_of(event)), score, to_cell(id), start, end
