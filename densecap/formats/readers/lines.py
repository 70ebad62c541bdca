"""Text with one label on each line: Charades-STA, MSVD, and plain lists of videos."""

import re
from collections.abc import Iterator

from densecap.events import Event
from densecap.formats.ids import without_extension
from densecap.formats.readers.collector import Collector, Draft
from densecap.formats.readers.dialects import duration_in_name
from densecap.formats.readers.values import Malformed, as_span, at, is_time, shown

_MSVD_CLIP = re.compile(r"(?:[\w-]{11}_\d+_\d+|vid\d+)(?:\.avi)?")
_NOT_A_NAME = re.compile(r"[\t,;|:]|[.!?]$|\s[\d.]{1,12}\s+[\d.]{1,12}(?:\s|$)")


def fits_charades(text: str) -> bool:
    head, marks, _ = _first_line(text).partition("##")
    words = head.split()
    return bool(marks) and (len(words) == 3 or (len(words) > 3 and all(map(is_time, words[-2:]))))


def read_charades(text: str, videos: Collector) -> None:
    for number, line in _lines(text):
        head, marks, sentence = line.partition("##")
        with at("line", number):
            if not marks or len(head.split()) < 3:
                raise Malformed(f"it reads {shown(line)}. Write 'ID START END##sentence'.")
            id, *times = head.rsplit(maxsplit=2)
            with at("video", id):
                videos[id].events.append(Event(*as_span(times), sentence))
            videos[id].in_seconds = False


def fits_msvd(text: str) -> bool:
    words = _first_line(text).split(maxsplit=2)
    is_table = _first_line(text).count("\t") > 1
    is_caption = len(words) > 1 and not is_table and not fits_files(text)
    return is_caption and bool(_MSVD_CLIP.fullmatch(words[0]))


def read_msvd(text: str, videos: Collector) -> None:
    for _, line in _lines(text):
        id, *caption = line.split(maxsplit=1)
        videos[id].descriptions += caption
        videos[id].duration = duration_in_name(id)


def fits_ids(text: str) -> bool:
    return not any(re.search(r"[\s,;|]", line) for _, line in _lines(text))


def fits_files(text: str) -> bool:
    """Names or paths of video files, which may hold any character."""
    names = (_unquoted(line) for _, line in _lines(text))
    return all(without_extension(name) != name and "\t" not in name for name in names)


def fits_names(text: str) -> bool:
    """Ids with spaces, where no line looks like a sentence or a row of times."""
    return all(fits_files(line) or not _NOT_A_NAME.search(line) for _, line in _lines(text))


def read_ids(text: str, videos: Collector) -> None:
    videos.update({_unquoted(line): Draft() for _, line in _lines(text)})


def _unquoted(line: str) -> str:
    """Windows copies a path with quotes around it."""
    return line[1:-1] if len(line) > 2 and line[0] == line[-1] == '"' else line


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, with their numbers."""
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if line and not line.startswith("#"):
            yield number, line


def _first_line(text: str) -> str:
    return next(_lines(text), (0, ""))[1]
