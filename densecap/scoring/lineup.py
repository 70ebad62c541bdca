"""Predictions and references side by side, video by video."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from densecap.errors import InputError
from densecap.formats import Annotations, IdIndex, VideoLabels
from densecap.system.console import log, printable

Column = Sequence[VideoLabels | None]  # for each video its labels, or None if the file lacks it
Videos = dict[str, VideoLabels]


@dataclass(frozen=True)
class Lineup:
    ids: Sequence[str]  # of every reference file's videos
    predictions: Column
    references: Sequence[Column]
    unknown: Mapping[str, VideoLabels]  # predicted videos that no reference has
    source: str  # of the predictions

    @property
    def present(self) -> list[bool]:
        return [video is not None for video in self.predictions]

    @property
    def missing(self) -> list[str]:
        return [id for id, video in zip(self.ids, self.predictions, strict=True) if video is None]

    def keep(self, wanted: Sequence[bool]) -> "Lineup":
        return replace(
            self,
            ids=list(compress(self.ids, wanted)),
            predictions=list(compress(self.predictions, wanted)),
            references=[list(compress(column, wanted)) for column in self.references],
        )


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
            f"No video of {predictions.source} ({some(predicted)}) is in the references "
            f"({some(ids)}). Check that the files, and the split, belong together."
        )
    columns = [[file.get(id) for id in ids] for file in files]
    return Lineup(ids, column, columns, predicted, predictions.source)


def some(ids: Iterable[str]) -> str:
    """A few ids, for a message."""
    names = list(ids)
    shown = ", ".join(f"'{printable(name[:80])}'" for name in names[:2])
    return f"{shown} and {len(names) - 2:,} more" if len(names) > 2 else shown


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
                f"{file.source} has both {some([changed[found], id])}, and either could be the "
                f"references' {some([found])}. Remove one."
            )
        if found != id and found not in file.videos:
            changed[found], id = id, found
        videos[id] = video
    if changed:
        found, id = next(iter(changed.items()))
        log.warning(
            "%s spells %d id(s) differently from the references: %s is read as %s.",
            *(file.source, len(changed), some([id]), some([found])),
        )
    return videos
