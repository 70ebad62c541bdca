"""Reading the references, and setting predictions beside them video by video."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from densecap.errors import InputError, UsageError
from densecap.events import Timeline
from densecap.formats import Annotations, AnnotationSource, GivenFields, IdIndex, read_annotations
from densecap.system.console import log, printable, some_of

_ROW_FIELDS = {"image_id", "video_id", "videoID", "video", "vname", "file", "start"}

Column = Sequence[Timeline | None]  # for each video its labels, or None if the file lacks it
Videos = dict[str, Timeline]


@dataclass(frozen=True)
class Lineup:
    ids: Sequence[str]  # of every reference file's videos
    predictions: Column
    references: Sequence[Column]
    unknown: Mapping[str, Timeline]  # predicted videos that no reference has
    source: str  # of the predictions

    @property
    def present(self) -> list[bool]:
        return [video is not None for video in self.predictions]

    @property
    def missing(self) -> list[str]:
        return [id for id, video in zip(self.ids, self.predictions, strict=True) if video is None]

    def references_of(self, place: int) -> list[Timeline]:
        """One video's labels, from each file that has it."""
        return [video for column in self.references if (video := column[place])]

    def keep(self, wanted: Sequence[bool]) -> "Lineup":
        return replace(
            self,
            ids=list(compress(self.ids, wanted)),
            predictions=list(compress(self.predictions, wanted)),
            references=[list(compress(column, wanted)) for column in self.references],
        )


@dataclass(frozen=True)
class References:
    files: Sequence[Annotations]
    signature: str

    @property
    def durations(self) -> dict[str, float]:
        videos = (item for file in self.files for item in file.videos.items())
        return {id: video.duration for id, video in videos if video.duration}


def read_references(
    given: AnnotationSource, split: str | None, durations: Mapping[str, float], fields: GivenFields
) -> References:
    sources = list(given) if isinstance(given, list | tuple) and _are_files(given) else [given]
    if not sources:
        raise UsageError("There are no references. Give at least one file of them.")
    files = [read_annotations(source, durations, fields).select(split) for source in sources]
    for file in files:
        _refuse_placeholders(file)
    names = (Path(s).name if isinstance(s, str | os.PathLike) else "data" for s in sources)
    marks = (f"{printable(name)}@{_digest(file)}" for name, file in zip(names, files, strict=True))
    return References(files, "+".join(marks))


def line_up(predictions: Annotations, references: Sequence[Annotations]) -> Lineup:
    if not predictions.videos:
        raise InputError(f"{predictions.source} has no videos. Give a file of predictions.")
    files = _in_one_spelling(_name_anonymous(references, predictions))
    ids = list(dict.fromkeys(id for file in files for id in file))
    if predictions.anonymous and len(ids) == 1:
        predictions = _renamed(predictions, ids[0])
    predicted = _respelt(predictions, ids)
    column = [predicted.pop(id, None) for id in ids]
    if not any(column):
        raise InputError(
            f"No video of {predictions.source} ({quoted(predicted)}) is in the references "
            f"({quoted(ids)}). Check that the files, and the split, belong together."
        )
    columns = [[file.get(id) for id in ids] for file in files]
    return Lineup(ids, column, columns, predicted, predictions.source)


def quoted(ids: Iterable[str]) -> str:
    """A few ids, for a message."""
    return some_of([f"'{printable(id[:80])}'" for id in ids])


def sentences_of(video: Timeline) -> Sequence[str]:
    return video.descriptions or [event.sentence for event in video.events if event.sentence]


def _are_files(items: Sequence[Any]) -> bool:
    """Whether a list holds several sets of references, rather than the rows of one."""
    if not items or not isinstance(items[0], Mapping):
        return not items or isinstance(items[0], str | os.PathLike | Annotations | list | tuple)
    first = items[0]
    names_a_video = any(np.isscalar(first[name]) for name in first.keys() & _ROW_FIELDS)
    return not (names_a_video or first.keys() & {"timestamp", "segment"})


def _refuse_placeholders(file: Annotations) -> None:
    if file.has_only_placeholders:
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


def _name_anonymous(
    references: Sequence[Annotations], predictions: Annotations
) -> Sequence[Annotations]:
    """A file that names no video, such as subtitles, is about the only video predicted."""
    if len(predictions.videos) > 1:
        return references
    (id,) = predictions.videos
    if any(IdIndex(file.videos).find(id) for file in references):
        return references
    return [_renamed(file, id) if file.anonymous else file for file in references]


def _renamed(file: Annotations, id: str) -> Annotations:
    return replace(file, videos=dict.fromkeys([id], *file.videos.values()))


def _in_one_spelling(references: Sequence[Annotations]) -> list[Videos]:
    """Each file's videos. Files of one unnamed video each are gathered as if they were one."""
    files: list[Videos] = []
    gathered: list[Videos] = []
    known: set[str] = set()
    for reference in references:
        if not reference.anonymous:
            files.append(_respelt(reference, known))
            known.update(files[-1])
    index = IdIndex(known)
    for reference in references:
        if reference.anonymous:
            ((id, video),) = reference.videos.items()
            id = index.find(id) or id
            if all(id in file for file in gathered):
                gathered.append({})
            next(file for file in gathered if id not in file)[id] = video
    return files + gathered


def _respelt(file: Annotations, ids: Iterable[str]) -> Videos:
    """The file's videos, under the spelling that `ids` has for each."""
    index, videos = IdIndex(ids), {}
    changed: dict[str, str] = {}
    for id, video in file.videos.items():
        found = index.find(id) or id
        if found in changed:
            raise InputError(
                f"{file.source} has both {quoted([changed[found], id])}, and either could be the "
                f"references' {quoted([found])}. Remove one."
            )
        if found != id and found not in file.videos:
            changed[found], id = id, found
        videos[id] = video
    if changed:
        found, id = next(iter(changed.items()))
        log.warning(
            "%s spells %d id(s) differently from the references: %s is read as %s.",
            *(file.source, len(changed), quoted([id]), quoted([found])),
        )
    return videos
