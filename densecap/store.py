"""Work that is kept, stage by stage, so that a later run does only what is new."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from densecap.errors import DensecapError, UsageError
from densecap.system.files import clear_leftovers, digest, probe_folder, replacing

RECORD_VERSION = 1
# The kinds of record. Rows of features lie beside them, in files of their own.
SEGMENTS, CAPTIONS, UNFINISHED = "segments", "events", "unfinished"
TRANSCRIPTS, SCREEN = "transcripts", "screen"
NAMESAKE = (
    "{store} holds another video called {id}, so {path} is not added. Name the folder above both "
    "videos, or use another store."
)


@dataclass(frozen=True)
class Store:
    """A folder of JSON records. A record's `key` stands for all that decided it."""

    root: Path

    def get(self, kind: str, video: str, key: object) -> dict[str, Any] | None:
        """None also for a damaged record, which is then made again."""
        path = self._path(kind, video, key)
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(path.read_bytes())
            check_version(path, record["version"], RECORD_VERSION)
            return record
        return None

    def put(self, kind: str, video: str, key: object, **record: Any) -> None:
        with replacing(self._path(kind, video, key)) as temporary:
            temporary.write_text(json.dumps({"version": RECORD_VERSION, **record}), "ascii")

    def transcribed(self, key: object) -> list[str]:
        """The videos that have a transcript."""
        folder = self.root / TRANSCRIPTS / digest(key)
        return [p.relative_to(folder).with_suffix("").as_posix() for p in folder.rglob("*.json")]

    def scratch(self, video: str) -> Path:
        """The folder of the video's unfinished work."""
        return self.root / UNFINISHED / digest(video)

    def finish(self, video: str) -> None:
        shutil.rmtree(self.scratch(video), ignore_errors=True)

    def open(self) -> None:
        """Make sure that it can be written, and remove what killed runs left."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            probe_folder(self.root)
        except OSError as error:
            cause = "it is a file" if self.root.is_file() else error.strerror
            raise UsageError(
                f"Cannot write a store at {self.root}: {cause}. Name a folder that can be written."
            ) from error
        for folder, _, names in os.walk(self.root):
            if any(name.endswith(".part") for name in names):
                clear_leftovers(Path(folder))

    def _path(self, kind: str, video: str, key: object) -> Path:
        if kind == TRANSCRIPTS:  # by name, since they can be searched without their videos
            return self.root / kind / digest(key) / f"{video}.json"
        return self.root / kind / digest(video) / f"{digest(key)}.json"


def check_version(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise DensecapError(
            f"{path} has store format {version}, and this densecap reads up to {newest}. "
            "Upgrade densecap."
        )
