"""Naming files, telling when they change, and writing them so that a kill never leaves half."""

import errno
import hashlib
import os
import platform
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from densecap.errors import DensecapError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Placer = Callable[[Path], AbstractContextManager[Path]]  # as `replacing`

ABANDONED_SECONDS = 3600  # a temporary file of this age belongs to no living writer
# Its machine, its process and a random number.
_TEMPORARY = re.compile(r"\.([0-9a-f]{8})([0-9a-f]{8})[0-9a-f]{16}\.part")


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
def replacing(path: Path, settle: Callable[[Path], Path] | None = None) -> Iterator[Path]:
    """Give a temporary path to write, which takes the place of `path` once it is whole.

    `settle` is shown the whole file, and may name another place for it.
    """
    path = path.resolve()  # write through a link, not over it
    temporary = path.with_name(f".{_machine()}{os.getpid():08x}{uuid.uuid4().hex[16:]}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
            temporary.replace(settle(temporary).resolve() if settle else path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise DensecapError(cannot_write(path, error)) from error


def clear_leftovers(folder: Path) -> None:
    """Remove the temporary files of killed runs, but never those that another run is writing."""
    for path in folder.glob(".*.part"):
        with suppress(OSError):
            if name := _TEMPORARY.fullmatch(path.name):
                is_dead = name[1] == _machine() and not psutil.pid_exists(int(name[2], 16))
                if is_dead or time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                    path.unlink()


def shareable(name: object) -> str:
    """A model's or a file's name without the folders, which may tell who and where the user is."""
    text = os.fspath(name) if isinstance(name, os.PathLike) else str(name)
    kind, path = re.findall(r"(?s)\A([\w-]{2,}[:=]|)(.*)", text)[0]
    is_file = kind != "server:" and os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111
    return kind + (Path(path).name if is_file else path)


def probe_folder(folder: Path) -> None:
    """On Windows, `tempfile` goes on trying other names where it may not write."""
    probe = folder / f".{uuid.uuid4().hex}.part"
    probe.touch()
    probe.unlink()


def _machine() -> str:
    return digest(platform.node())[:8]


def cannot_write(path: Path, error: OSError) -> str:
    cause = os.strerror(error.errno) if error.errno else error
    remedy = "Close it if it is open, or choose" if isinstance(error, PermissionError) else "Choose"
    remedy = "Free some space, or choose" if error.errno in (errno.ENOSPC, errno.EDQUOT) else remedy
    return f"Cannot write {path}: {cause}. {remedy} another place."
