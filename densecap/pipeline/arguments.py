"""The forms in which callers may name files."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from densecap.system.files import PathLike

Paths = PathLike | Iterable[PathLike]


def listed(values: Any) -> list[Any]:
    """One name or path, or several, as a list."""
    if values is None:
        return []
    return [values] if isinstance(values, str | os.PathLike) else list(values)


def paths_among(*sources: object) -> list[Path]:
    """Those of `sources` that name a file, rather than hold data."""
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def stamp(path: Path) -> tuple[str, int, int]:
    """Changes when the file does."""
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns
