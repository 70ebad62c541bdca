"""Naming files, telling when they change, and writing them so that a kill never leaves half."""

import hashlib
import os
import re
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from densecap.errors import DensecapError, UsageError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

ABANDONED_SECONDS = 3600  # a temporary file of this age belongs to no living writer
_TEMPORARY = re.compile(r"\.[0-9a-f]{32}\.part")


def listed(values: Any) -> list[Any]:
    """None, one name, path or object, or several of them, as a list."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [] if values is None else [values]
    return list(values)


def paths_among(*sources: object) -> list[Path]:
    """Those of `sources` that name a file, rather than hold data."""
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def files_in(path: Path) -> list[Path]:
    """The file itself, or those directly in the folder; none if there is no such thing."""
    return sorted(filter(Path.is_file, path.iterdir() if path.is_dir() else [path]))


def stamp(path: Path) -> str:
    """Differs between files, and changes with a file even if its size and date are put back."""
    found = [(file.resolve(), file.stat()) for file in files_in(path)]
    return digest([(str(file), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in found])


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path to write, which takes the place of `path` once it is whole."""
    path = path.resolve()  # write through a link, not over it
    temporary = path.with_name(f".{digest(path.name)[:8]}{uuid.uuid4().hex[8:]}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise DensecapError(_cannot_write(path, error)) from error


def clear_leftovers(folder: Path, targets: Iterable[Path] | None = ()) -> None:
    """Remove what killed runs left: old temporary files, and those of `targets` (None is all)."""
    ours = {digest(path.name)[:8] for path in targets or ()}
    for path in folder.glob(".*.part"):
        with suppress(OSError):
            old = time.time() - path.stat().st_mtime > ABANDONED_SECONDS
            if targets is None or path.name[1:9] in ours or (old and _TEMPORARY.match(path.name)):
                path.unlink()


def check_outputs(paths: Iterable[Path], inputs: Iterable[PathLike]) -> None:
    """Refuse, before any work, an output file that cannot be written or that is an input."""
    taken = {_identity(Path(source)) for source in inputs} - {None}
    for path in paths:
        try:
            if path.exists() and not path.is_file():
                raise UsageError(f"{path} is a folder or a device. Name a file to write.")
            if _identity(path) in taken:
                raise UsageError(f"{path} is also an input. Choose another name for the output.")
            if path.exists() and sys.platform == "win32":  # one that is open cannot be replaced
                path.open("r+b").close()
            folder = path.resolve().parent
            folder.mkdir(parents=True, exist_ok=True)
            probe_folder(folder)
        except OSError as error:
            raise UsageError(_cannot_write(path, error)) from error


def probe_folder(folder: Path) -> None:
    """On Windows, `tempfile` goes on trying other names where it may not write."""
    probe = folder / f".{uuid.uuid4().hex}.part"
    probe.touch()
    probe.unlink()


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name and link of one file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _cannot_write(path: Path, error: OSError) -> str:
    cause = os.strerror(error.errno) if error.errno else error
    remedy = "Close it if it is open," if isinstance(error, PermissionError) else "Free some space"
    return f"Cannot write {path}: {cause}. {remedy} or choose another place."
