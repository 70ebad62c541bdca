"""Reading one array of other people's features, without unpickling and mostly without loading."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import h5py
import numpy as np
from numpy.lib import format as npy

from densecap.features.entries import Block, Matrix, hdf5_matrix, reading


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
