"""Text with one label on each line: Charades-STA, MSVD, and plain lists of ids."""

import re
from collections.abc import Iterator

from densecap.events import Event
from densecap.formats.labels import VideoLabels
from densecap.formats.readers.clips import duration_in_name
from densecap.formats.readers.collector import Collector, Videos
from densecap.formats.readers.values import Malformed, as_span, at, shown

_MSVD_CLIP = re.compile(r"(?:[\w-]{11}_\d+_\d+|vid\d+)(?:\.avi)?")


def fits_charades(text: str) -> bool:
    head, marks, _ = _first_line(text).partition("##")
    return bool(marks) and len(head.split()) == 3


def read_charades(text: str) -> Videos:
    videos = Collector()
    for number, line in _lines(text):
        head, marks, sentence = line.partition("##")
        with at("line", number):
            if not marks or len(head.split()) != 3:
                raise Malformed(f"it reads {shown(line)}. Write 'ID START END##sentence'.")
            id, *times = head.split()
            with at("video", id):
                videos[id].events.append(Event(*as_span(times), sentence))
    return videos.finish()


def fits_msvd(text: str) -> bool:
    words = _first_line(text).split(maxsplit=2)
    is_table = _first_line(text).count("\t") > 1
    return len(words) > 1 and not is_table and bool(_MSVD_CLIP.fullmatch(words[0]))


def read_msvd(text: str) -> Videos:
    videos = Collector()
    for _, line in _lines(text):
        id, *caption = line.split(maxsplit=1)
        videos[id].descriptions += caption
        videos[id].duration = duration_in_name(id)
    return videos.finish()


def fits_ids(text: str) -> bool:
    return not any(re.search(r"[\s,;|]", line) for _, line in _lines(text))


def read_ids(text: str) -> Videos:
    return {line: VideoLabels() for _, line in _lines(text)}


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, with their numbers."""
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if line and not line.startswith("#"):
            yield number, line


def _first_line(text: str) -> str:
    return next(_lines(text), (0, ""))[1]
