"""Other people's stores, opened in place, without unpickling and mostly without loading."""

import os
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import h5py
import numpy as np
from numpy.lib import format as npy

from densecap.errors import InputError
from densecap.features.rows import (
    SPEC_FILE,
    Block,
    Matrix,
    StoredRows,
    StoredStream,
    hdf5_matrix,
    reading,
)
from densecap.features.spec import FeatureSpec

# In order of preference as the default. Seconds a row, where the layout fixes that.
STRIDES = {
    **dict.fromkeys(["c3d", "tsn-rgb", "resnet", "i3d", "features"]),
    **{"tsp": 16 / 15, "clip": 2.0, "i3d-rgb": 2.56, "i3d-flow": 2.56},
    **{"tsn-flow": None, "tsn-scores": None, "vggish": 0.96},
}
BY_SUFFIX = {"rgb": "i3d-rgb", "flow": "i3d-flow", "bn": "tsn-flow", "resnet": "tsn-rgb"}
BY_SUFFIX |= {"clip": "clip"}
BY_WIDTH = {
    **{(".h5", 500): "c3d", (".h5", 512): "tsp", (".npz", 512): "clip"},
    (".csv", 400): "tsn-scores",
    **{(".npy", 500): "c3d", (".npy", 512): "tsp", (".npy", 128): "vggish", (".npy", 1024): "i3d"},
}
STAMPS, FRAME_RATE = "_timestamps_ms.npy", "_fps.npy"
WIDTH_SAMPLES = 5


def read_matrix(path: Path) -> Matrix:
    with reading(path):
        return {".npy": _npy, ".npz": _npz, ".csv": _csv}[path.suffix.lower()](path)


def read_dataset(path: Path, file: h5py.File, name: str) -> Matrix:
    """The dataset `name`, or the C3D features in the group of that name."""
    with reading(path):
        found = file[name]
        return hdf5_matrix(path, found["c3d_features"] if isinstance(found, h5py.Group) else found)


def read_stamps(path: Path) -> np.ndarray:
    """Seconds, from a file of milliseconds."""
    with reading(path):
        return np.load(path, mmap_mode="r").astype(float) / 1000


def _npy(path: Path) -> Matrix:
    with path.open("rb") as file:
        shape, by_column, dtype = _header(file)
        if by_column:
            return _Whole(path, None, shape, dtype)
        return Block(path, path.stat().st_size, file.tell(), shape, dtype)


def _npz(path: Path) -> Matrix:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        name = names[0] if len(names) == 1 else "features.npy"
        with archive.open(name) as file:
            shape, _, dtype = _header(file)
    return _Whole(path, name, shape, dtype)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, by_column, dtype = read(file)
    if min(shape, default=0) < 0:
        raise ValueError("its shape is damaged")
    return shape[1:] if len(shape) == 3 and shape[0] == 1 else shape, by_column, dtype


def _csv(path: Path) -> Matrix:
    first, *rest = _lines(path) or [""]
    # pandas numbers the columns, and the rows in a first column that has no name.
    names, row_numbers = first.split(","), first.startswith(",")
    try:
        header = np.array_equal([float(name.strip('"')) for name in names], range(len(names)))
    except ValueError:
        header = True
    return _Text(path, (len(rest) + (not header), len(names) - row_numbers), np.dtype(np.float32))


def _lines(path: Path) -> list[str]:
    return [line for line in path.read_text("utf-8-sig").splitlines() if line.strip(" ,")]


@dataclass(frozen=True)
class _Whole:
    """An array that can only be read whole."""

    path: Path
    member: str | None
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        with self.path.open("rb") as file:
            array = np.load(file)[self.member] if self.member else np.load(file)
        return array.reshape(self.shape)[indices]


@dataclass(frozen=True)
class _Text:
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        lines = _lines(self.path)
        chosen = [lines[index] for index in indices - self.shape[0]]
        rows = np.loadtxt(chosen, np.float32, delimiter=",", quotechar='"', comments=None, ndmin=2)
        return rows[:, lines[0].startswith(",") :].reshape(len(indices), self.shape[1])


@dataclass(frozen=True)
class _Array:
    id: str
    folder: Path
    name: str
    stamped: bool = False
    hdf5: h5py.File | None = None

    @property
    def path(self) -> Path:
        return self.folder / self.name

    def read(self) -> Matrix:
        return read_dataset(self.path, self.hdf5, self.id) if self.hdf5 else read_matrix(self.path)


def foreign_streams(root: Path) -> list[StoredStream]:
    """`root` is an HDF5 file, or a folder of those or of arrays, with any subfolders."""
    streams: dict[str, list[_Array]] = defaultdict(list)
    faults: list[InputError] = []
    for kind, arrays in _groups(root):
        try:
            stream = kind if kind in STRIDES else BY_WIDTH.get((kind, _width(arrays)), "features")
            streams[stream] += arrays
        except InputError as fault:  # such as a stray table of labels
            faults.append(fault)
    if faults and not streams:
        raise faults[0]
    return [
        StoredStream(
            FeatureSpec(stream, _width(streams[stream])), partial(_list, stream, streams[stream])
        )
        for stream in STRIDES
        if stream in streams
    ]


def _groups(root: Path) -> Iterator[tuple[str, list[_Array]]]:
    """Arrays that belong together, under their stream's name or else their kind of file."""
    tree: Iterable[tuple[str, list[str], list[str]]]
    tree = (
        os.walk(root, followlinks=True) if root.is_dir() else [(str(root.parent), [], [root.name])]
    )
    for place, folders, found in tree:
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        folder, names = Path(place), sorted(name for name in found if not name.startswith("."))
        if (folder / SPEC_FILE).exists():
            raise InputError(f"{root} is not a store, but {folder.parent} is. Name that instead.")
        for name in names:
            if name.lower().endswith((".h5", ".hdf5")):
                yield from _datasets(folder, name)
        arrays = [name for name in names if name.lower().endswith((".npy", ".npz"))]
        yield from _files(folder, arrays or [name for name in names if name.endswith(".csv")])
        if not arrays and any(
            name.endswith(("_rgb.pkl", "_clip.pkl", "_resnet.pkl")) for name in names
        ):
            raise InputError(
                f"{folder} holds pickled features, and unpickling can run any code. Save them as "
                ".npy files."
            )


def _datasets(folder: Path, name: str) -> Iterator[tuple[str, list[_Array]]]:
    with reading(folder / name):
        file = h5py.File(folder / name, locking=False)
        arrays = [_Array(id, folder, name, hdf5=file) for id in file if isinstance(id, str)]
        grouped = bool(arrays) and f"{arrays[0].id}/c3d_features" in file
    if arrays:
        yield "c3d" if grouped else ".h5", arrays


def _files(folder: Path, names: list[str]) -> Iterator[tuple[str, list[_Array]]]:
    stamped = {name.removesuffix(STAMPS) for name in names if name.endswith(STAMPS)}
    sidecars = {id + ending for id in stamped for ending in (STAMPS, FRAME_RATE)}
    split = {name: name[:-4].rpartition("_") for name in names if name not in sidecars}
    # A YouTube id can itself end in `_bn`, so endings count only where they are common.
    endings_count = 2 * sum(ending in BY_SUFFIX for _, _, ending in split.values()) >= len(split)
    groups = defaultdict(list)
    for name, (id, _, ending) in split.items():
        if not (endings_count and id and ending in BY_SUFFIX):
            id, kind = name[:-4], name[-4:].lower()
        else:
            kind = "resnet" if ending == "resnet" and stamped else BY_SUFFIX[ending]
        groups[kind].append(_Array(id, folder, name, id in stamped))
    yield from groups.items()


def _width(arrays: list[_Array]) -> int:
    """The commonest among the first few, so that one odd file does not condemn the rest."""
    widths: Counter[int] = Counter()
    fault = InputError(f"{arrays[0].path} holds no table of rows by dimensions. Check the path.")
    for array in arrays:
        try:
            shape = array.read().shape
        except InputError as error:
            fault = error
            continue
        widths.update(shape[1:] if len(shape) == 2 and all(shape) else ())
        if widths.total() == WIDTH_SAMPLES:
            break
    if not widths:
        raise fault
    return widths.most_common(1)[0][0]


def _list(stream: str, arrays: list[_Array]) -> dict[str, Callable[[], StoredRows]]:
    copies = defaultdict(list)
    for array in arrays:
        copies[array.id].append(array)
    return {id: partial(_entry, stream, *found) for id, found in copies.items()}


def _entry(stream: str, array: _Array, *copies: _Array) -> StoredRows:
    rows = array.read()
    for copy in copies:
        with reading(copy.path):
            first, other = np.arange(1), copy.read()
            if other.shape != rows.shape or not np.array_equal(other[first], rows[first]):
                raise InputError(
                    f"{array.path} and {copy.path} hold different {stream} features of "
                    f"{array.id}. Give `features` only one of their folders."
                )
    if not array.stamped:
        usual = stream != "clip" or array.name.endswith(".npz")
        return StoredRows(array.path, rows, stride=STRIDES[stream] if usual else None)
    times = read_stamps(array.folder / f"{array.id}{STAMPS}")
    if stream.startswith("i3d") and times.ndim == 1 and len(times):
        times = times - times[0] / 2  # stamps mark the end of a window, and the first begins at 0
    return StoredRows(array.path, rows, times)
