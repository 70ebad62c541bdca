"""One reader for every kind of annotation and prediction."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from densecap.console import printable
from densecap.errors import InputError
from densecap.files import PathLike
from densecap.formats.labels import Annotations
from densecap.formats.readers.collector import UNNAMED, Videos
from densecap.formats.readers.structures import parse_json, read_structure
from densecap.formats.readers.values import Malformed
from densecap.formats.results import VideoResult

MAX_FILE_BYTES = 500_000_000

AnnotationSource = PathLike | Annotations | VideoResult | Mapping[Any, Any] | Sequence[Any]


def read_annotations(
    source: AnnotationSource, durations: Mapping[str, float] | None = None
) -> Annotations:
    """Read a file, a folder of subtitles, or the structures that a file would hold.

    `durations`, in seconds by id, is needed only where times are shares of a video (VTimeLLM).
    """
    if isinstance(source, Annotations):
        return source
    if not isinstance(source, str | os.PathLike):
        with _naming("the data given"):
            return _named("the data given", "video", read_structure(source, durations))
    path = Path(source)
    with _naming(path):
        return _named(printable(str(path)), path.stem, _read_file(path, durations))


def _named(source: str, fallback_id: str, videos: Videos) -> Annotations:
    if UNNAMED in videos:
        return Annotations(source, {fallback_id: videos[UNNAMED]}, anonymous=True)
    return Annotations(source, videos)


@contextmanager
def _naming(source: Path | str) -> Iterator[None]:
    try:
        yield
    except Malformed as fault:
        raise InputError(printable(f"{', '.join([str(source), *fault.places])}: {fault}")) from None
    except OSError as error:
        raise InputError(printable(f"{source}: {error.strerror}. Check the path.")) from error


def _read_file(path: Path, durations: Mapping[str, float] | None) -> Videos:
    return read_structure(parse_json(_read_text(path)), durations)


def _read_text(path: Path) -> str:
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data))
