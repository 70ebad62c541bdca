"""Writing files so that a kill or a full disk never leaves half of one."""

import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from densecap.errors import DensecapError, UsageError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path to write, which takes the place of `path` once it is whole."""
    path = path.resolve()  # write through a link, not over it
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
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


def check_output(path: Path, inputs: Iterable[PathLike] = ()) -> None:
    check_outputs([path], inputs)


def check_outputs(paths: Iterable[Path], inputs: Iterable[PathLike]) -> None:
    """Refuse, before any work, an output file that cannot be written or that is an input."""
    taken = {_identity(Path(source)) for source in inputs} - {None}
    for path in paths:
        try:
            if path.exists() and not path.is_file():
                raise UsageError(f"{path} is a folder or a device. Name a file to write.")
            if _identity(path) in taken:
                raise UsageError(f"{path} is also an input. Choose another name for the output.")
            folder = path.resolve().parent
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise UsageError(_cannot_write(path, error)) from error


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name and link of one file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _cannot_write(path: Path, error: OSError) -> str:
    cause = os.strerror(error.errno) if error.errno else error
    return f"Cannot write {path}: {cause}. Free some space or choose another place."
