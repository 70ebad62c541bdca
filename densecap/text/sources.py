"""Where transcripts come from: files, a video's subtitle track, or Whisper."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from densecap.errors import InputError, UsageError
from densecap.events import Event, Timeline
from densecap.formats import GivenFields, IdIndex, read_annotations
from densecap.formats.annotations import overruns
from densecap.formats.readers.subtitles import without_language
from densecap.formats.spelling import clock
from densecap.models import hub
from densecap.store import NAMESAKE, TRANSCRIPTS, UNFINISHED, Store
from densecap.system.console import log
from densecap.system.devices import Compute
from densecap.system.files import Paths, listed, shareable, stamp
from densecap.text.track import Track
from densecap.text.whisper import Cue, Whisper, model_named
from densecap.video.find import SAME_ID, has_recordings
from densecap.video.sound import Recording

# Of one video's files, the first kind is read: Whisper's own program writes most of these at once.
EXTENSIONS = [".vtt", ".srt", ".ass", ".ssa", ".sbv", ".ttml", ".dfxp", ".json3", ".srv3", ".srv1"]
EXTENSIONS += [".lrc", ".json", ".jsonl", ".csv", ".tsv", ".eaf", ".xlsx", ".xlsm"]
HOUR = 3600.0
_ZOOM = re.compile(r"(?<=_Recording)(?:(?:_[a-z]{2,7})?_\d+x\d+|\.transcript|\.cc)\Z")
_PARTIAL = re.compile(r"\.(?:forced|signs|songs|foreign)\b", re.IGNORECASE)


class Hearing(NamedTuple):
    language: str | None = None
    audio_track: int | None = None  # from 0


class Speech(ABC):
    ids: Sequence[str] = ()  # the videos that it knows without their files
    stores: Sequence[Store] = ()  # may have what was recognised before
    keeper: Store | None = None

    def keep_in(self, store: Store) -> None:
        """The first that is named keeps what is recognised."""
        self.keeper, self.stores = self.keeper or store, [*self.stores, store]

    def files(self, ids: Iterable[str]) -> Iterable[Path]:
        """Those that are read for these videos."""
        return ()

    @abstractmethod
    def identity(self, id: str) -> object:
        """Changes when the transcript would, though the recording has not."""

    @abstractmethod
    def transcript(self, id: str, recording: Recording | None) -> Track: ...


def is_recognised(source: Paths | None) -> bool:
    return isinstance(source, str) and source.partition(":")[0] == "whisper"


def is_transcript(path: Path) -> bool:
    if path.is_dir():
        return not has_recordings(path) and bool(transcripts_in(path))
    return path.suffix.lower() in (*EXTENSIONS, ".txt")


def open_speech(
    source: Paths, ids: Sequence[str], fields: GivenFields, compute: Compute, hearing: Hearing
) -> Speech:
    """`ids` are those of the files at hand."""
    if is_recognised(source):
        return Recognised(model_named(str(source).partition(":")[2]), compute, hearing)
    if hearing != Hearing():
        raise UsageError("`language` and `audio_track` are for `speech='whisper'`. Leave them out.")
    if source == "embedded":
        return Embedded()
    return Files([Path(path) for path in listed(source)], ids, fields)


def transcripts_in(folder: Path) -> dict[str, Path]:
    """Of a video's several languages, the unnamed one or else English."""
    ranked = []
    for path in folder.rglob("*"):
        name, extension = path.relative_to(folder).with_suffix("").as_posix(), path.suffix.lower()
        if extension in EXTENSIONS and path.name[0] != "." and not name.endswith(".info"):
            id, language = without_language(_ZOOM.sub("", _PARTIAL.sub("", name)))
            is_partial, is_foreign = bool(_PARTIAL.search(name)), language[:2] not in ("", "en")
            rank = is_partial, is_foreign, EXTENSIONS.index(extension), language
            ranked.append((id, rank, path))
    found: dict[str, Path] = {}
    for id, _, path in sorted(ranked):
        found.setdefault(id, path)
    return found


class Files(Speech):
    def __init__(self, paths: Sequence[Path], videos: Sequence[str], fields: GivenFields) -> None:
        self._fields = fields
        self._found: dict[str, tuple[Path, Callable[[], Timeline]]] = {}
        for path in paths:
            if not path.exists():
                raise UsageError(
                    f"There is no {path}. Give `speech` whisper, embedded, or transcripts' path."
                )
            if path.is_dir() or len(paths) > 1:
                files = transcripts_in(path) if path.is_dir() else {path.stem: path}
                for id, found in files.items():
                    other, _ = self._found.setdefault(id, (found, partial(self._read, found)))
                    if not other.samefile(found):
                        raise UsageError(SAME_ID.format(other, found, id))
                continue
            file = read_annotations(path, fields=fields)
            for id, labels in file.videos.items():
                name = videos[0] if len(videos) == 1 and file.anonymous else id
                self._found[name] = path, partial(_timed, labels, path)
        if not self._found:
            raise InputError(f"{paths[0]} holds no transcripts, such as .vtt or .srt files.")
        self.ids, self._index = sorted(self._found), IdIndex(self._found)

    def _read(self, path: Path) -> Timeline:
        labels, *others = read_annotations(path, fields=self._fields).videos.values()
        if others:
            raise InputError(f"{path} is about several videos. Give `speech` that file alone.")
        return _timed(labels, path)

    def _find(self, id: str) -> str | None:
        names = id, without_language(id)[0], _ZOOM.sub("", id)
        return next(filter(None, map(self._index.find, names)), None)

    def files(self, ids: Iterable[str]) -> Iterable[Path]:
        return {self._found[found][0] for found in map(self._find, ids) if found}

    def identity(self, id: str) -> object:
        return (found := self._find(id)) and (stamp(self._found[found][0]), self._fields)

    def transcript(self, id: str, recording: Recording | None) -> Track:
        if (found := self._find(id)) is None:
            log.warning("There is no transcript of %s, so it has no words.", id)
            return Track()
        labels = self._found[found][1]()
        cues, first = labels.events, min((cue.start for cue in labels.events), default=0)
        if HOUR <= first < 1.1 * HOUR and (not recording or overruns(cues, recording.duration)):
            message = "%s: the words begin at %s, so an hour is taken off their times."
            log.warning(message, id, clock(first, 0))
            cues = tuple(replace(cue, start=cue.start - HOUR, end=cue.end - HOUR) for cue in cues)
        if recording:  # a guessed end may lie far past its own, and take the cue's middle along
            end = recording.duration
            cues = tuple(replace(c, end=min(c.end, end)) if c.start < end else c for c in cues)
        return Track.of(cues, labels.duration)


def _timed(labels: Timeline, path: Path) -> Timeline:
    if labels.descriptions and not labels.events:
        raise InputError(f"The words in {path} have no times. Give a .vtt or .srt file.")
    return labels


class Embedded(Speech):
    def identity(self, id: str) -> object:
        return "embedded"

    def transcript(self, id: str, recording: Recording | None) -> Track:
        cues = _require(id, recording).subtitles()
        if cues is None:
            log.warning("%s has no track of text subtitles, so it has no words.", id)
        return Track.of(cues or ())


class Recognised(Speech):
    def __init__(self, model: str, compute: Compute, hearing: Hearing) -> None:
        self.model, self.compute, self.hearing = model, compute, hearing

    @cached_property
    def ids(self) -> Sequence[str]:  # type: ignore[override]
        return sorted({id for store in self.stores for id in store.transcribed(self.identity(""))})

    @cached_property
    def _index(self) -> IdIndex:
        return IdIndex(self.ids)

    @cached_property
    def _whisper(self) -> Whisper:
        return Whisper(self.model, self.compute, self.hearing.language)

    def identity(self, id: str) -> object:
        folder = Path(self.model)
        model = stamp(folder) if folder.is_dir() else (self.model, hub.PINNED.get(self.model))
        return model if self.hearing == Hearing() else (model, *self.hearing)

    def transcript(self, id: str, recording: Recording | None) -> Track:
        keeper = self.keeper
        for store in self.stores:
            kept = store.get(TRANSCRIPTS, self._index.find(id) or id, self.identity(id))
            if kept and (recording is None or kept["fingerprint"] in recording.file.fingerprints):
                return Track.of((Event(*cue) for cue in kept["cues"]), kept["duration"])
            if kept and recording and store == keeper and recording.file.is_namesake_of(kept):
                raise InputError(NAMESAKE.format(store=store.root, id=id, path=recording.path))
        recording = _require(id, recording)
        if not recording.sound_tracks:
            log.warning("%s has no sound track, so only its pictures are used.", id)
            return Track()
        tracks, asked = recording.sound_tracks, self.hearing.audio_track
        if asked is not None and asked not in tracks:
            raise InputError(
                f"{recording.path} has no `audio_track` {asked}, only {sorted(tracks)}."
            )
        for track in tracks if asked is None else [asked]:  # until one has words
            cues = self._recognise(id, recording, track)
            if Track.of(Event(*cue) for cue in cues).cues:
                break
        if asked is None and len(tracks) > 1:
            log.info(
                "%s: listened to track %d of %s. `audio_track` picks another.", id, track, tracks
            )
        if keeper:
            made = {"model": shareable(self._whisper.address), "duration": recording.duration}
            made |= {"fingerprint": recording.file.fingerprint, **recording.file.whereabouts}
            keeper.put(TRANSCRIPTS, id, self.identity(id), **made, cues=cues)
            keeper.finish(id)
        return Track.of((Event(*cue) for cue in cues), recording.duration)

    def _recognise(self, id: str, recording: Recording, track: int) -> list[Cue]:
        """Each window is kept as it is heard, so that a kill loses only the one under way."""
        store, key = self.keeper, (self.identity(id), recording.file.fingerprint, track)
        cues: list[Cue] = []
        start = 0
        while store and (kept := store.get(UNFINISHED, id, (key, start))):
            cues, start = cues + kept["cues"], kept["end"]
        for heard, end in self._whisper.transcribe(recording, start, track):
            if store:
                store.put(UNFINISHED, id, (key, start), cues=heard, end=end)
            cues, start = cues + heard, end
        return cues


def _require(id: str, recording: Recording | None) -> Recording:
    if recording is None:
        raise InputError(f"The speech of {id} is needed, but not its file. Name the video too.")
    return recording
