"""One reader for every kind of annotation and prediction."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from densecap.errors import InputError
from densecap.formats.labels import Annotations
from densecap.formats.readers.collector import UNNAMED, Collector
from densecap.formats.readers.fields import Fields, GivenFields
from densecap.formats.readers.paths import SUBTITLES, read_path
from densecap.formats.readers.structures import read_structure
from densecap.formats.readers.subtitles import id_and_language
from densecap.formats.readers.timing import settle_times
from densecap.formats.readers.values import Malformed, listing, naming
from densecap.formats.results import VideoResult
from densecap.system.console import log, printable
from densecap.system.files import PathLike
from densecap.system.memory import without_cycle_collection

AnnotationSource = PathLike | Annotations | VideoResult | Mapping[Any, Any] | Sequence[Any]


def read_annotations(
    source: AnnotationSource,
    durations: Mapping[str, float] | None = None,
    fields: GivenFields = None,
) -> Annotations:
    """Read a file, a folder of subtitles, or the structures that a file would hold.

    `durations`, in seconds by id, is asked only where the file leaves something open: the end of
    a last chapter, times that are shares of a video, or a doubtful unit.
    `fields` names the keys of an unknown layout, as in "start=t0,end=t1,unit=ms".
    """
    annotations, notes = _read(source, {} if durations is None else durations, fields)
    for note, level in notes.items():
        log.log(level, "%s: %s", annotations.source, printable(note))
    return annotations


class StatedDurations(Mapping[str, float]):
    """The durations that other files state. They are read only if someone asks."""

    def __init__(self, sources: Sequence[AnnotationSource], fields: GivenFields = None) -> None:
        self._sources, self._fields = sources, fields

    def __getitem__(self, id: str) -> float:
        return self._stated[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stated)

    def __len__(self) -> int:
        return len(self._stated)

    @cached_property
    def _stated(self) -> dict[str, float]:
        stated: dict[str, float] = {}
        for source in self._sources:
            if isinstance(source, str | os.PathLike) and not os.path.isfile(source):  # noqa: PTH113
                continue  # a pipe can be read only once
            with suppress(InputError):  # it is reported when the file is read for its labels
                videos = _read(source, {}, self._fields)[0].videos
                stated |= {id: video.duration for id, video in videos.items() if video.duration}
        return stated


def _read(
    source: AnnotationSource, durations: Mapping[str, float], fields: GivenFields
) -> tuple[Annotations, dict[str, int]]:
    videos = Collector("video", durations, Fields.parse(fields))
    if isinstance(source, Annotations):
        return source, {}
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    title = printable(str(path)) if path else "the data given"
    with naming(title), without_cycle_collection():
        if path:
            is_subtitles = path.suffix.lower() in SUBTITLES
            videos.name = id_and_language(path.stem, videos)[0] if is_subtitles else path.stem
            read_path(path, videos)
        else:
            read_structure(source, videos)
        if UNNAMED in videos and len(videos) > 1:
            raise Malformed("some of its labels name a video, and some do not. Name it in all.")
        settle_times(videos)
    _check_fields(videos)
    labels = {id or videos.name: video.finish() for id, video in videos.items()}
    # yt-dlp names the video's file by its title, and not by the id inside.
    is_download = videos.name.endswith(".info") and list(labels) != [videos.name[:-5]]
    anonymous = UNNAMED in videos or (is_download and len(labels) == 1)
    return Annotations(title, labels, anonymous), videos.notes


def _check_fields(videos: Collector) -> None:
    """One option serves all files of a command, so a file need not have the keys."""
    given = videos.fields.keys
    if missing := [key for role, key in given.items() if role not in videos.fields_found]:
        say = videos.warn if videos.fields_found else videos.mention
        say(f"it has no {listing(missing)}, which `fields` names, so the usual names apply.")
