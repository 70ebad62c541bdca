"""Stored rows, ours or other people's, read a few at a time.

Ours are a folder for each spec, and in it one HDF5 file for each video.
"""

import io
import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Protocol

import h5py
import numpy as np

from densecap.errors import DensecapError, InputError
from densecap.features.spec import Features, FeatureSpec
from densecap.formats.ids import IdIndex
from densecap.store import check_version
from densecap.system.files import replacing
from densecap.video import VideoFile
from densecap.video.decoding import is_plain

MAX_ROWS = 10_000_000
MAX_VALUES = 2**31

SPEC_VERSION, ROWS_VERSION = 1, 2
SPEC_FILE = "densecap-spec.json"
REMEMBERED_ENTRIES = 10_000


class Matrix(Protocol):
    """Rows that can be fetched by an array of rising indices."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Block:
    """A matrix that lies in a file row after row, as in `.npy` and plain HDF5 datasets."""

    path: Path
    file_bytes: int
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __post_init__(self) -> None:
        if self.offset + math.prod(self.shape) * self.dtype.itemsize > self.file_bytes:
            raise ValueError("the file is cut short")

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        rows = np.empty((len(indices), self.shape[1]), self.dtype)
        breaks = (np.flatnonzero(np.diff(indices) != 1) + 1).tolist()
        with self.path.open("rb") as file:
            if os.fstat(file.fileno()).st_size != self.file_bytes:
                raise ValueError("it was replaced while in use")
            for first, last in zip([0, *breaks], [*breaks, len(indices)], strict=True):
                file.seek(self.offset + int(indices[first]) * rows.strides[0])
                file.readinto(rows[first:last].view(np.uint8).data)
        return rows


@dataclass(frozen=True, eq=False)
class StoredRows:
    """One video's rows on one shelf. Other people's files seldom tell more than the rows."""

    path: Path
    rows: Matrix
    times: np.ndarray | None = None
    duration: float | None = None
    stride: float | None = None  # seconds from row to row that are usual in such a store
    fingerprint: str | None = None  # of the video file
    precision: str | None = None
    video_bytes: int = 0  # 0 where it was not recorded
    whereabouts: Mapping[str, str] = field(default_factory=dict)

    def is_of(self, file: VideoFile) -> bool:
        """The earliest files, which lack the video's size, count time from its first frame."""
        if self.fingerprint not in file.fingerprints:
            return self.fingerprint is None
        return bool(self.video_bytes) or file.path.is_dir() or is_plain(file.path)

    def same_video(self, other: "StoredRows") -> bool:
        """A copied video has another fingerprint, but the same length and size."""
        sizes = {self.video_bytes, other.video_bytes} - {0}
        return self.duration == other.duration and len(sizes) <= 1

    def check(self, id: str, spec: FeatureSpec) -> None:
        shape, whose = self.rows.shape, f"The {spec.stream} features of {id} in {self.path}"
        if 0 in shape:
            fault = "are empty"
        elif len(shape) != 2 or self.rows.dtype.kind not in "fiu":
            fault = f"are not a table of numbers (shape {shape}, {self.rows.dtype})"
        elif shape[1] != spec.width:
            fault = f"are {shape[1]} wide, not {spec.width}"
        elif shape[0] > MAX_ROWS or shape[0] * shape[1] > MAX_VALUES:
            fault = f"exceed the limit of {MAX_ROWS:,} rows or {MAX_VALUES:,} values"
        elif self.times is not None and not _rising(self.times, shape[0]):
            fault = "do not have one rising time for each row"
        else:
            return
        raise InputError(f"{whose} {fault}. Extract them again.")

    def timing(self, duration: float | None) -> tuple[np.ndarray, float] | None:
        """The time of each row and the video's duration, given what annotations say of that."""
        count = self.rows.shape[0]
        duration = self.duration or duration
        if self.times is not None:
            step = np.diff(self.times[-2:], prepend=0)[-1] if count > 1 else 2 * self.times[0]
            return self.times, duration or max(float(self.times[-1] + step / 2), 0.04)
        stride = self.stride
        # A stride that does not fit the duration belongs to some other store.
        if duration and not (stride and abs(count * stride - duration) <= 2 * stride):
            stride = duration / count
        return ((np.arange(count) + 0.5) * stride, duration or count * stride) if stride else None


@dataclass(frozen=True, eq=False)
class StoredStream:
    """The features of one spec in one store. Its videos are listed only when first needed."""

    spec: FeatureSpec
    list_entries: Callable[[], Mapping[str, Callable[[], StoredRows]]]
    store: Path | None = None  # if it is one of ours

    @cached_property
    def entries(self) -> Mapping[str, Callable[[], StoredRows]]:
        return self.list_entries()

    @cached_property
    def index(self) -> IdIndex:
        return IdIndex(self.entries)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Damaged files make HDF5, zip and NumPy raise errors of every kind."""
    try:
        yield
    except DensecapError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:150].rstrip(".")
        raise InputError(
            f"Cannot read the features in {path} ({cause}). Extract or copy them again."
        ) from error


def hdf5_matrix(path: Path, dataset: h5py.Dataset) -> Matrix:
    """Plain datasets are read without HDF5, which is slower and lets in one thread at a time."""
    offset = dataset.id.get_offset()
    if offset is None or dataset.dtype.kind not in "fiu":
        return _Chunked(dataset.file, dataset.name, dataset.shape, dataset.dtype)
    return Block(path, path.stat().st_size, offset, dataset.shape, dataset.dtype)


@dataclass(frozen=True)
class _Chunked:
    """Holds no dataset open, since each would keep a cache of chunks."""

    file: h5py.File
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        # HDF5 reads a range much faster than a list of rows.
        return self.file[self.name][indices[0] : indices[-1] + 1][indices - indices[0]]


def _rising(times: np.ndarray, count: int) -> bool:
    return times.shape == (count,) and bool(
        np.isfinite(times).all() and (np.diff(times) >= 0).all()
    )


def own_streams(root: Path) -> list[StoredStream]:
    """Also when `root` is one spec's folder."""
    found = [*root.glob(SPEC_FILE), *sorted(root.glob(f"*/{SPEC_FILE}"))]
    return [
        StoredStream(_read_spec(path), partial(_list_entries, path.parent), root) for path in found
    ]


def write_rows(
    root: Path, id: str, features: Features, duration: float, file: VideoFile | None, precision: str
) -> None:
    folder = _folder(root, spec := features.spec)
    try:
        _read_spec(folder / SPEC_FILE)
    except InputError:
        with replacing(folder / SPEC_FILE) as temporary:
            described = {"version": SPEC_VERSION, "spec": spec.to_dict()}
            temporary.write_text(json.dumps(described, indent=2))
    texts = {"fingerprint": file.fingerprint, **file.whereabouts} if file else {"fingerprint": ""}
    # Built in memory, because HDF5 does not survive a full disk.
    content = io.BytesIO()
    with h5py.File(content, "w") as stored:
        stored["rows"], stored["times"] = features.rows, features.times
        stored.attrs.update(version=ROWS_VERSION, duration=duration, bytes=file.size if file else 0)
        # Strings of fixed length: HDF5 can loop for ever in a damaged heap of the others.
        stored.attrs.update(
            {k: np.bytes_(v) for k, v in (texts | {"precision": precision}).items()}
        )
    with replacing(folder / f"{id}.h5") as temporary:
        temporary.write_bytes(content.getbuffer())


def rows_in(root: Path, id: str) -> Iterator[StoredRows]:
    """What our store has under this very id, as the disk is now."""
    for described in root.glob(f"*/{SPEC_FILE}"):
        with suppress(InputError):
            yield _read_entry(described.parent / f"{id}.h5")


def _folder(root: Path, spec: FeatureSpec) -> Path:
    return root / f"{spec.stream}-{spec.digest}"


def _read_spec(path: Path) -> FeatureSpec:
    with reading(path):
        description = json.loads(path.read_bytes())
        check_version(path, description["version"], SPEC_VERSION)
        try:
            return FeatureSpec.from_dict(description["spec"])
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


def _list_entries(root: Path) -> dict[str, Callable[[], StoredRows]]:
    entries: dict[str, Callable[[], StoredRows]] = {}
    for folder, _, names in os.walk(root):
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        for name in names:
            if name.endswith(".h5") and not name.startswith("._"):
                entries[prefix + name.removesuffix(".h5")] = partial(_read_entry, folder, name)
    return entries


def _read_entry(*parts: str | Path) -> StoredRows:
    with reading(path := Path(*parts)):
        status = path.stat()
    return _entry(path, status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


@lru_cache(maxsize=REMEMBERED_ENTRIES)
def _entry(path: Path, *_state: int) -> StoredRows:
    """Opening a file takes longer than searching its rows, so a second query does not."""
    # Files are never changed in place, and some network file systems have no locks.
    with reading(path), h5py.File(path, locking=False) as file:
        facts = dict(file.attrs)
        check_version(path, facts["version"], ROWS_VERSION)
        if not 0 < facts["duration"] < math.inf or file["times"].nbytes > path.stat().st_size:
            raise ValueError("its times are damaged")
        return StoredRows(
            path,
            hdf5_matrix(path, file["rows"]),
            file["times"][:].astype(float),
            float(facts["duration"]),
            fingerprint=os.fsdecode(facts["fingerprint"]),
            # Version 1 did not record whether 8-bit integers were used.
            precision=os.fsdecode(facts["precision"]) + "?" * int(facts["version"] < 2),
            whereabouts={k: os.fsdecode(facts[k]) for k in ("place", "content") if k in facts},
            video_bytes=int(facts.get("bytes", 0)),
        )
