"""Where transcripts come from: files, a video's subtitle track, or Whisper."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from densecap.errors import InputError, UsageError
from densecap.events import Event
from densecap.formats import GivenFields, IdIndex, VideoLabels, read_annotations
from densecap.formats.readers.subtitles import without_language
from densecap.models import hub
from densecap.speech.transcript import Transcript
from densecap.speech.whisper import Whisper, model_named
from densecap.system.console import log
from densecap.system.devices import Compute
from densecap.system.files import Paths, digest, listed, replacing, stamp
from densecap.video.recording import Recording

FORMAT_VERSION = 1
FOLDER = "transcripts"  # within a store
# Of one video's files, the first kind is read: Whisper's own program writes most of these at once.
EXTENSIONS = (".vtt", ".srt", ".json", ".jsonl", ".csv", ".tsv", ".eaf", ".xlsx", ".xlsm")


class Speech(ABC):
    ids: Sequence[str] = ()  # the videos that it knows without their files

    @abstractmethod
    def identity(self, id: str) -> object:
        """Changes when the transcript would, though the recording has not."""

    @abstractmethod
    def transcript(self, id: str, recording: Recording | None) -> Transcript: ...


def is_recognised(source: Paths | None) -> bool:
    return isinstance(source, str) and source.partition(":")[0] == "whisper"


def open_speech(
    source: Paths, ids: Sequence[str], stores: Sequence[Path], fields: GivenFields, compute: Compute
) -> Speech:
    """`ids` are those of the files at hand. What is recognised is kept in the first store."""
    if is_recognised(source):
        return Recognised(model_named(str(source).partition(":")[2]), stores, compute)
    if source == "embedded":
        return Embedded()
    return Files([Path(path) for path in listed(source)], ids, fields)


def transcripts_in(folder: Path) -> dict[str, Path]:
    """Of a video's several languages, the unnamed one or else English."""
    ranked = []
    for path in folder.rglob("*"):
        name, extension = path.relative_to(folder).with_suffix("").as_posix(), path.suffix.lower()
        if extension in EXTENSIONS and path.name[0] != "." and not name.endswith(".info"):
            id, language = without_language(name)
            rank = language[:2] not in ("", "en"), EXTENSIONS.index(extension), language
            ranked.append((id, rank, path))
    found: dict[str, Path] = {}
    for id, _, path in sorted(ranked):
        found.setdefault(id, path)
    return found


class Files(Speech):
    def __init__(self, paths: Sequence[Path], videos: Sequence[str], fields: GivenFields) -> None:
        self._fields = fields
        self._found: dict[str, tuple[Path, Callable[[], VideoLabels]]] = {}
        for path in paths:
            if not path.exists():
                raise UsageError(
                    f"There is no {path}. Give `speech` whisper, embedded, or transcripts' path."
                )
            if path.is_dir() or len(paths) > 1:
                files = transcripts_in(path) if path.is_dir() else {path.stem: path}
                self._found |= {id: (f, partial(self._read, f)) for id, f in files.items()}
                continue
            file = read_annotations(path, fields=fields)
            for id, labels in file.videos.items():
                name = videos[0] if len(videos) == 1 and file.anonymous else id
                self._found[name] = path, partial(_timed, labels, path)
        if not self._found:
            raise InputError(f"{paths[0]} holds no transcripts, such as .vtt or .srt files.")
        self.ids, self._index = sorted(self._found), IdIndex(self._found)

    def _read(self, path: Path) -> VideoLabels:
        labels, *others = read_annotations(path, fields=self._fields).videos.values()
        if others:
            raise InputError(f"{path} is about several videos. Give `speech` that file alone.")
        return _timed(labels, path)

    def _find(self, id: str) -> str | None:
        return self._index.find(id) or self._index.find(without_language(id)[0])

    def identity(self, id: str) -> object:
        return (found := self._find(id)) and (stamp(self._found[found][0]), self._fields)

    def transcript(self, id: str, recording: Recording | None) -> Transcript:
        if (found := self._find(id)) is None:
            log.warning("There is no transcript of %s, so it has no words.", id)
            return Transcript()
        labels = self._found[found][1]()
        return Transcript.of(labels.events, labels.duration)


def _timed(labels: VideoLabels, path: Path) -> VideoLabels:
    if labels.descriptions and not labels.events:
        raise InputError(f"The words in {path} have no times. Give a .vtt or .srt file.")
    return labels


class Embedded(Speech):
    def identity(self, id: str) -> object:
        return "embedded"

    def transcript(self, id: str, recording: Recording | None) -> Transcript:
        cues = _require(id, recording).subtitles()
        if cues is None:
            log.warning("%s has no track of text subtitles, so it has no words.", id)
        return Transcript.of(cues or ())


class Recognised(Speech):
    def __init__(self, model: str, stores: Sequence[Path], compute: Compute) -> None:
        self.model, self.compute = model, compute
        self._folders = [store / FOLDER / digest(self.identity("")) for store in stores]
        kept = ((f, path) for f in self._folders for path in f.rglob("*.json"))
        self.ids = sorted({path.relative_to(f).with_suffix("").as_posix() for f, path in kept})
        self._index = IdIndex(self.ids)

    @cached_property
    def _whisper(self) -> Whisper:
        return Whisper(self.model, self.compute)

    def identity(self, id: str) -> object:
        folder = Path(self.model)
        return stamp(folder) if folder.is_dir() else (self.model, hub.PINNED.get(self.model))

    def transcript(self, id: str, recording: Recording | None) -> Transcript:
        for folder in self._folders:
            with suppress(OSError, ValueError, LookupError, TypeError):  # it is recognised again
                kept = json.loads((folder / f"{self._index.find(id) or id}.json").read_bytes())
                if recording is None or kept["fingerprint"] == recording.fingerprint:
                    return Transcript.of((Event(*cue) for cue in kept["cues"]), kept["duration"])
        recording = _require(id, recording)
        if not recording.has_sound:
            log.warning("%s has no sound track, so only its pictures are used.", id)
            return Transcript()
        cues = self._whisper.transcribe(recording)
        for folder in self._folders[:1]:
            kept = {
                "version": FORMAT_VERSION,
                "model": self._whisper.address,
                "fingerprint": recording.fingerprint,
                "duration": recording.duration,
                "cues": [(cue.start, cue.end, cue.sentence) for cue in cues],
            }
            with replacing(folder / f"{id}.json") as temporary:
                temporary.write_text(json.dumps(kept), "ascii")
        return Transcript.of(cues, recording.duration)


def _require(id: str, recording: Recording | None) -> Recording:
    if recording is None:
        raise InputError(f"The speech of {id} is needed, but not its file. Name the video too.")
    return recording
