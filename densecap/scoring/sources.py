"""Reading the references, and saying in a signature which they were."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from densecap.errors import InputError, UsageError
from densecap.formats import Annotations, AnnotationSource, read_annotations
from densecap.system.console import printable

_ROW_FIELDS = {"image_id", "video_id", "videoID", "video", "vname", "file", "start"}
_PLACEHOLDERS = {"none", "null", "nan", "n/a", "placeholder", "dummy", "todo", "tbd"}


@dataclass(frozen=True)
class References:
    files: Sequence[Annotations]
    signature: str

    @property
    def durations(self) -> dict[str, float]:
        videos = (item for file in self.files for item in file.videos.items())
        return {id: video.duration for id, video in videos if video.duration}


def read_references(given: AnnotationSource, split: str | None) -> References:
    sources = list(given) if isinstance(given, list | tuple) and _are_files(given) else [given]
    if not sources:
        raise UsageError("There are no references. Give at least one file of them.")
    files = [read_annotations(source).select(split) for source in sources]
    for file in files:
        _refuse_placeholders(file)
    names = (Path(s).name if isinstance(s, str | os.PathLike) else "data" for s in sources)
    marks = (f"{printable(name)}@{_digest(file)}" for name, file in zip(names, files, strict=True))
    return References(files, "+".join(marks))


def _are_files(items: Sequence[Any]) -> bool:
    """Whether a list holds several sets of references, rather than the rows of one."""
    if not items or not isinstance(items[0], Mapping):
        return not items or isinstance(items[0], str | os.PathLike | Annotations | list | tuple)
    first = items[0]
    names_a_video = any(np.isscalar(first[name]) for name in first.keys() & _ROW_FIELDS)
    return not (names_a_video or first.keys() & {"timestamp", "segment"})


def _refuse_placeholders(file: Annotations) -> None:
    for video in file.videos.values():
        timed = (event.sentence for event in video.events if event.sentence or event.end > 0)
        if any(text.strip(" .").lower() not in _PLACEHOLDERS for text in timed):
            return
        if any(text.strip(" .").lower() not in {"", *_PLACEHOLDERS} for text in video.descriptions):
            return
    raise InputError(
        f"{file.source} has no labels, or only placeholders, as a test set's file often has. "
        "Score against a labelled split, such as validation."
    )


def _digest(file: Annotations) -> str:
    """Of the labels alone, so that neither a file's layout nor its order of videos matters."""
    texts, times = [], []
    for id, video in sorted(file.videos.items()):
        texts += [id, *video.descriptions]
        for event in video.events:
            texts.append(event.sentence)
            times += [event.start, event.end]
    text = "\0".join(map(str.strip, texts)).encode(errors="replace")
    return hashlib.sha256(text + np.array(times, "<f8").tobytes()).hexdigest()[:8]
