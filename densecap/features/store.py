"""Our store: a folder for each spec, and in it one HDF5 file for each video."""

import io
import json
import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import h5py
import numpy as np

from densecap.errors import DensecapError, InputError, UsageError
from densecap.features.entries import Entry, Shelf, hdf5_matrix, reading
from densecap.features.spec import Features, FeatureSpec
from densecap.speech.sources import FOLDER as TRANSCRIPTS
from densecap.system.files import clear_leftovers, probe_folder, replacing
from densecap.video import VideoFile

VERSION = 1
SPEC_FILE = "densecap-spec.json"
REMEMBERED_ENTRIES = 10_000


@dataclass(frozen=True)
class Origin:
    """Stands in for the file of a video that has none."""

    duration: float
    fingerprint: str
    weight: int = 0


@dataclass(frozen=True)
class Store:
    root: Path

    def shelves(self) -> list[Shelf]:
        """Also when `root` is one spec's folder."""
        found = [*self.root.glob(SPEC_FILE), *sorted(self.root.glob(f"*/{SPEC_FILE}"))]
        return [
            Shelf(_read_spec(path), partial(_list_entries, path.parent), self.root)
            for path in found
        ]

    def has_only_transcripts(self) -> bool:
        return self.root.is_dir() and [p.name for p in self.root.glob("[!.]*")] == [TRANSCRIPTS]

    def check_writable(self) -> None:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            probe_folder(self.root)
        except OSError as error:
            cause = "it is a file" if self.root.is_file() else error.strerror
            raise UsageError(
                f"Cannot write a store at {self.root}: {cause}. Name a folder that can be written."
            ) from error

    def add_shelf(self, spec: FeatureSpec) -> None:
        description = self._folder(spec) / SPEC_FILE
        with suppress(InputError):
            _read_spec(description)
            for folder, _, _ in os.walk(self._folder(spec)):
                clear_leftovers(Path(folder))
            return
        with replacing(description) as temporary:
            temporary.write_text(json.dumps({"version": VERSION, "spec": spec.to_dict()}, indent=2))

    def holds(self, id: str, spec: FeatureSpec, video: VideoFile, precision: str) -> bool:
        """Whether sound features of this very file, in this precision, are here."""
        try:
            entry = _read_entry(self._folder(spec) / f"{id}.h5")
            entry.check(id, spec)
            return (entry.fingerprint, entry.precision) == (video.fingerprint, precision)
        except InputError:
            return False

    def write(self, id: str, features: Features, video: VideoFile | Origin, precision: str) -> None:
        # Built in memory, because HDF5 does not survive a full disk.
        content = io.BytesIO()
        with h5py.File(content, "w") as file:
            file["rows"], file["times"] = features.rows, features.times
            file.attrs.update(version=VERSION, duration=video.duration, bytes=video.weight)
            # Strings of fixed length: HDF5 can loop for ever in a damaged heap of the others.
            file.attrs["fingerprint"] = np.bytes_(video.fingerprint)
            file.attrs["precision"] = np.bytes_(precision)
        with replacing(self._folder(features.spec) / f"{id}.h5") as temporary:
            temporary.write_bytes(content.getbuffer())

    def _folder(self, spec: FeatureSpec) -> Path:
        return self.root / f"{spec.stream}-{spec.digest}"


def _read_spec(path: Path) -> FeatureSpec:
    with reading(path):
        description = json.loads(path.read_bytes())
        _check_version(path, description["version"])
        try:
            return FeatureSpec.from_dict(description["spec"])
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


def _list_entries(root: Path) -> dict[str, Callable[[], Entry]]:
    entries: dict[str, Callable[[], Entry]] = {}
    for folder, _, names in os.walk(root):
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        for name in names:
            if name.endswith(".h5") and not name.startswith("._"):
                entries[prefix + name.removesuffix(".h5")] = partial(_read_entry, folder, name)
    return entries


def _read_entry(*parts: str | Path) -> Entry:
    with reading(path := Path(*parts)):
        status = path.stat()
    return _entry(path, status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


@lru_cache(maxsize=REMEMBERED_ENTRIES)
def _entry(path: Path, *_state: int) -> Entry:
    """Opening a file takes longer than searching its rows, so a second query does not."""
    # Files are never changed in place, and some network file systems have no locks.
    with reading(path), h5py.File(path, locking=False) as file:
        facts = dict(file.attrs)
        _check_version(path, facts["version"])
        if not 0 < facts["duration"] < math.inf or file["times"].nbytes > path.stat().st_size:
            raise ValueError("its times are damaged")
        return Entry(
            path,
            hdf5_matrix(path, file["rows"]),
            file["times"][:].astype(float),
            float(facts["duration"]),
            fingerprint=os.fsdecode(facts["fingerprint"]),
            precision=os.fsdecode(facts["precision"]),
            video_bytes=int(facts.get("bytes", 0)),
        )


def _check_version(path: Path, version: int) -> None:
    if version > VERSION:
        raise DensecapError(
            f"{path} has store format {version}, and this densecap reads up to {VERSION}. "
            "Upgrade densecap."
        )
