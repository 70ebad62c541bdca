"""One video on disk: its duration, and its frames at given times."""

import hashlib
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import ArrayLike
from PIL import Image

from densecap.system.files import digest
from densecap.video.container import check_file, unreadable
from densecap.video.decoding import FrameTimes, decode_at, scan
from densecap.video.frame import Frame, Size
from densecap.video.stills import Stills

FINGERPRINT_BYTES = 16384
THUMBNAIL_PIXELS = 320
MAX_THUMBNAILS_KEPT = 5000


class VideoFile:
    """A video file or, with `fps`, a folder of numbered pictures. Nothing is read until needed."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.path = path
        self._fps = fps
        self._thumbnails: dict[float, bytes] = {}

    @cached_property
    def duration(self) -> float:
        """From the start to the end of the last frame, whatever the header claims."""
        return self._index.duration

    @cached_property
    def origin(self) -> float:
        """Add this to one of our times to get the container's, in seconds.

        Our times start where a player's do: with the first frame, or with sound that precedes it.
        """
        return self._index.origin if isinstance(self._index, FrameTimes) else 0.0

    @property
    def fingerprint(self) -> str:
        """Changes with the file: its size, its time of change, and its first and last bytes."""
        return self._marks["fingerprint"]

    @property
    def fingerprints(self) -> tuple[str, str]:
        """Version 1 of our stores had another for files whose sound starts first."""
        return self.fingerprint, self._marks.get("version 1", self.fingerprint)

    @property
    def whereabouts(self) -> dict[str, str]:
        """Hashes. An edited video keeps its place, a moved one its content, a namesake neither."""
        return {"place": digest(str(self.path.resolve())), "content": self._marks["content"]}

    def is_namesake_of(self, whereabouts: Mapping[str, Any]) -> bool:
        return all(whereabouts.get(name, own) != own for name, own in self.whereabouts.items())

    @cached_property
    def _marks(self) -> dict[str, str]:
        try:
            if self._fps and self.path.is_dir():
                mark = Stills(self.path, self._fps).fingerprint()
                return {"fingerprint": mark, "content": mark}
            check_file(self.path)
            with self.path.open("rb") as file:
                status, ends = os.fstat(file.fileno()), file.read(FINGERPRINT_BYTES)
                file.seek(max(0, status.st_size - FINGERPRINT_BYTES))
                ends += file.read(FINGERPRINT_BYTES)
        except OSError as error:
            raise unreadable(self.path, error) from error
        dated = f"{status.st_size} {status.st_mtime_ns}".encode() + ends
        marked = {"fingerprint": dated, "version 1": dated + b"as a player shows it"}
        marked["content"] = str(status.st_size).encode() + ends
        return {name: hashlib.sha256(data).hexdigest()[:32] for name, data in marked.items()}

    @cached_property
    def size(self) -> int:
        """In bytes; for a folder, a guess."""
        with suppress(OSError):
            parts = list(self.path.iterdir()) if self.path.is_dir() else [self.path]
            return max(1, len(parts) and len(parts) * parts[0].stat().st_size)
        return 1

    @property
    def frame_times(self) -> np.ndarray:
        """When each frame comes on the screen."""
        return self._index.frame_times

    def frames_at(self, times: ArrayLike) -> Iterator[Frame]:
        """What is on the screen at each of `times`, which rise. Past an end, that end's frame."""
        if isinstance(self._index, Stills):
            return self._index.frames_at(np.asarray(times, float))
        return decode_at(self.path, self._index, np.asarray(times, float))

    def pictures(self, times: Sequence[float], size: Size = None) -> Iterator[np.ndarray]:
        """`frames_at`, as upright RGB arrays."""
        scaler, small_scaler = VideoReformatter(), VideoReformatter()
        for time, frame in zip(times, self.frames_at(times), strict=True):
            if len(self._thumbnails) < MAX_THUMBNAILS_KEPT:
                self._thumbnails[time] = _thumbnail(frame, small_scaler)
            yield frame.picture(size, scaler)

    def thumbnails(self, times: Sequence[float]) -> list[bytes]:
        """JPEG files. Those at times that `pictures` has passed are already made."""
        scaler = VideoReformatter()
        if missing := sorted(set(times) - self._thumbnails.keys()):
            for time, frame in zip(missing, self.frames_at(missing), strict=True):
                self._thumbnails[time] = _thumbnail(frame, scaler)
        return [self._thumbnails[time] for time in times]

    @cached_property
    def _index(self) -> FrameTimes | Stills:
        _ = self.fingerprint  # taken first, so that a file that grows meanwhile counts as changed
        return Stills(self.path, self._fps) if self._fps and self.path.is_dir() else scan(self.path)


def _thumbnail(frame: Frame, scaler: VideoReformatter) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(frame.picture(THUMBNAIL_PIXELS, scaler)).save(encoded, "JPEG")
    return encoded.getvalue()
