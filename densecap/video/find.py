"""Which videos a list of files and folders names, and the id of each."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from densecap.errors import InputError, UsageError
from densecap.formats.ids import VIDEO_EXTENSIONS
from densecap.system.console import log
from densecap.system.files import PathLike
from densecap.video import limits
from densecap.video.container import unreadable
from densecap.video.stills import series


def find_videos(inputs: Iterable[PathLike], fps: float | None = None) -> dict[str, Path]:
    """Id to path. With `fps`, a folder of numbered pictures is a video too."""
    if fps is not None and not 0 < fps < math.inf:
        raise UsageError(f"`fps` must be a number above 0, not {fps}.")
    found: dict[str, Path] = {}
    for given in map(Path, inputs):
        for id, path in _in_folder(given, fps) if _is_folder(given) else [(given.stem, given)]:
            if found.setdefault(id, path) != path and _real(found[id]) != _real(path):
                raise UsageError(
                    f"{found[id]} and {path} would both have the id '{id}'. Rename one or, if "
                    "they lie in different folders, name the folder above them."
                )
    return found


def _in_folder(root: Path, fps: float | None) -> list[tuple[str, Path]]:
    found, stills = [], False
    for path in _walk(root, ()):
        relative = path.relative_to(root)
        if not _is_folder(path):
            found.append((relative.with_suffix("").as_posix(), path))
        elif fps:
            found.append((relative.as_posix() if relative.parts else _real(root).name, path))
        else:
            stills = True
    if stills and not found:
        raise UsageError(f"{root} holds numbered pictures. Give their frame rate with `fps`.")
    if not found:
        raise InputError(
            f"{root} holds no video files. Check the path, or name files with unusual extensions "
            "one by one."
        )
    return found


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Video files and folders of pictures. Links are followed, except in a circle."""
    if (real := _real(folder)) in above:
        return
    if len(above) > limits.MAX_FOLDER_DEPTH:
        raise InputError(
            f"{above[0]} has folders nested deeper than the limit of {limits.MAX_FOLDER_DEPTH}. "
            "Name a folder further in."
        )
    try:
        with os.scandir(folder) as listing:
            is_folder = {e.name: _is_folder(e) for e in listing if not e.name.startswith(".")}
    except OSError as error:
        if not above:
            raise unreadable(folder, error) from error
        log.warning("Leaving out %s: %s.", folder, error.strerror)
        return
    files = [name for name in sorted(is_folder) if not is_folder[name]]
    videos = [folder / name for name in files if Path(name).suffix.lower() in VIDEO_EXTENSIONS]
    yield from videos or ([folder] if series(files) else [])
    for name in sorted(name for name in is_folder if is_folder[name]):
        yield from _walk(folder / name, (*above, real))


def _is_folder(path: Path | os.DirEntry[str]) -> bool:
    try:
        return path.is_dir()
    except OSError:  # the cause is told when it is read as a file
        return False


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
