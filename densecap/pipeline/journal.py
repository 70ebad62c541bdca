"""What is kept beside an output, in OUTPUT.progress, so that a later run can go on from it."""

import base64
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from densecap.events import Event, Segment, with_speech
from densecap.formats import VideoResult
from densecap.formats.results import speech_of
from densecap.system.console import log, some_of
from densecap.system.files import clear_leftovers, digest, replacing
from densecap.system.notebook import Notebook

FORMAT_VERSION = 1
_DAMAGED = (OSError, ValueError, LookupError, TypeError, AttributeError)


class Journal:
    """A file for each finished video. Its key stands for all that decided the result."""

    def __init__(self, output: Path) -> None:
        self.folder = Path(f"{output}.progress")
        self.notebook = Notebook(self.folder / "events")

    def recall(self, id: str, key: str) -> VideoResult | None:
        """Also repeats the warnings that the video gave."""
        with suppress(*_DAMAGED):  # the video is done again
            entry = json.loads(self._path(id).read_bytes())
            if entry["key"] == key:
                result = _read_entry(entry)
                for message in entry.get("warnings", ()):
                    log.warning("%s", message)
                return result
        return None

    def keep(self, result: VideoResult, key: str, warnings: Sequence[str]) -> None:
        entry = {
            "version": FORMAT_VERSION,
            "key": key,
            "id": result.id,
            "duration": result.duration,
            "events": [astuple(event)[: 3 + isinstance(event, Event)] for event in result.events],
            "speech": [speech_of(event).get("speech") for event in result.events],
            "thumbnails": [base64.b64encode(jpeg).decode() for jpeg in result.thumbnails],
            "curves": result.curves,
            "candidates": [astuple(candidate) for candidate in result.candidates],
            "warnings": warnings,
        }
        with replacing(self._path(result.id)) as temporary:
            temporary.write_text(json.dumps(entry), "ascii")

    def scratch(self, id: str) -> Path:
        """For the features of an unfinished video."""
        return self.folder / f"{digest(id)}.features"

    def forget(self, id: str) -> None:
        """A single video that is done needs no journal. Captions that were paid for stay."""
        with suppress(OSError):
            self._path(id).unlink()
        for folder in self.notebook.folder, self.folder:
            with suppress(OSError):
                folder.rmdir()

    def _path(self, id: str) -> Path:
        return self.folder / f"{digest(id)}.json"


def _read_entry(entry: dict) -> VideoResult:
    events: tuple = tuple((Event if len(e) == 4 else Segment)(*e) for e in entry["events"])
    if any(said is not None for said in entry.get("speech", ())):
        events = tuple(map(with_speech, events, entry["speech"]))
    return VideoResult(
        entry["id"],
        entry["duration"],
        events,
        thumbnails=tuple(map(base64.b64decode, entry["thumbnails"])),
        curves=entry["curves"],
        candidates=tuple(Segment(*candidate) for candidate in entry["candidates"]),
    )


def tidy_outputs(output: Path, written: Sequence[Path]) -> None:
    """Remove what killed runs left, and the files of videos that have gone or now fail.

    A file is removed only if an earlier run wrote it, and nobody has changed it since.
    """
    folder = output.with_name(f"{output.stem}-{output.suffix[1:]}")
    record, earlier = Journal(output).folder / "written", {}
    clear_leftovers(output.resolve().parent, [output.resolve()])
    clear_leftovers(record.parent, None)
    with suppress(*_DAMAGED):
        earlier = dict(json.loads(record.read_bytes())["files"])
    ours = {p.relative_to(folder).as_posix(): _hash(p) for p in written if p != output}
    if not ours and not earlier:
        return
    others = []
    for path in sorted(folder.rglob(f"*{output.suffix}")):
        if (name := path.relative_to(folder).as_posix()) not in ours and path.is_file():
            if earlier.get(name) == _hash(path):
                path.unlink()
            elif ours:
                others.append(name)
    if others:
        log.warning("%s also holds files that are not from this run: %s", folder, some_of(others))
    for place in {path.parent for path in folder.rglob(".*.part")}:
        clear_leftovers(place, None)
    with replacing(record) as temporary:
        temporary.write_text(json.dumps({"version": FORMAT_VERSION, "files": ours}), "ascii")


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
