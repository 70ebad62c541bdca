"""One reader for every kind of annotation and prediction."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from densecap.formats.labels import Annotations
from densecap.formats.readers.collector import UNNAMED, Videos
from densecap.formats.readers.paths import read_path
from densecap.formats.readers.structures import read_structure
from densecap.formats.readers.values import naming
from densecap.formats.results import VideoResult
from densecap.system.console import printable
from densecap.system.files import PathLike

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
        with naming("the data given"):
            return _named("the data given", "video", read_structure(source, durations))
    path = Path(source)
    return _named(printable(str(path)), path.stem, read_path(path, durations))


def _named(source: str, fallback_id: str, videos: Videos) -> Annotations:
    if UNNAMED in videos:
        return Annotations(source, {fallback_id: videos[UNNAMED]}, anonymous=True)
    return Annotations(source, videos)
