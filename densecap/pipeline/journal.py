"""Finished videos, kept beside the output so that a run that was cut off can go on."""

import base64
import hashlib
import json
from dataclasses import astuple
from pathlib import Path

from densecap.events import Event, Segment
from densecap.features import Video
from densecap.formats import VideoResult
from densecap.pipeline.jobs import Job
from densecap.system.files import replacing

FORMAT_VERSION = 1


class Journal:
    """A file per video, valid while the video, its job and the run's `settings` are the same."""

    def __init__(self, output: Path, settings: object) -> None:
        self.folder, self.settings = Path(f"{output}.progress"), _digest(settings)

    def key(self, job: Job, video: Video) -> str:
        """Take it before the work, so that a video replaced meanwhile is done again."""
        return _digest((self.settings, video.fingerprint, job.duration, job.segments, job.whole))

    def recall(self, id: str, key: str) -> VideoResult | None:
        try:
            entry = json.loads(self._path(id).read_bytes())
            return read_entry(entry) if entry["key"] == key else None
        except (OSError, ValueError, LookupError, TypeError):
            return None  # the video is done again

    def keep(self, result: VideoResult, key: str) -> None:
        entry = {
            "version": FORMAT_VERSION,
            "key": key,
            "id": result.id,
            "duration": result.duration,
            "events": [astuple(event) for event in result.events],
            "thumbnails": [base64.b64encode(jpeg).decode() for jpeg in result.thumbnails],
            "curves": result.curves,
            "candidates": [astuple(candidate) for candidate in result.candidates],
        }
        with replacing(self._path(result.id)) as temporary:
            temporary.write_text(json.dumps(entry), "ascii")

    def _path(self, id: str) -> Path:
        return self.folder / f"{_digest(id)}.json"


def read_entry(entry: dict) -> VideoResult:
    events: tuple = tuple((Event if len(e) == 4 else Segment)(*e) for e in entry["events"])
    return VideoResult(
        entry["id"],
        entry["duration"],
        events,
        thumbnails=tuple(map(base64.b64decode, entry["thumbnails"])),
        curves=entry["curves"],
        candidates=tuple(Segment(*candidate) for candidate in entry["candidates"]),
    )


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]
