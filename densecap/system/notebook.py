"""Captions that are kept one by one, so that a run which is cut off within a video loses little."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from densecap.system.files import digest, replacing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Notebook:
    """A caption's `key` stands for all that decided it."""

    folder: Path

    def recall(self, video: str, key: object) -> tuple[str, float] | None:
        with suppress(OSError, ValueError, LookupError, TypeError):  # it is made again
            entry = json.loads(self._path(video, key).read_bytes())
            return str(entry["sentence"]), float(entry["score"])
        return None

    def keep(self, video: str, key: object, caption: tuple[str, float]) -> None:
        entry = {"version": FORMAT_VERSION, "sentence": caption[0], "score": caption[1]}
        with replacing(self._path(video, key)) as temporary:
            temporary.write_text(json.dumps(entry), "ascii")

    def forget(self, video: str) -> None:
        shutil.rmtree(self.folder / digest(video), ignore_errors=True)

    def _path(self, video: str, key: object) -> Path:
        return self.folder / digest(video) / f"{digest(key)}.json"
