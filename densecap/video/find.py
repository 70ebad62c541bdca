"""Which videos a list of files and folders names, and the id of each."""

import glob
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from densecap.errors import InputError, UsageError
from densecap.formats.ids import SOUND_EXTENSIONS, VIDEO_EXTENSIONS
from densecap.formats.readers import read_text
from densecap.formats.readers.values import naming
from densecap.system.console import log
from densecap.system.files import PathLike
from densecap.video.container import MAX_FOLDER_DEPTH, unreadable
from densecap.video.stills import series

SAME_ID = (
    "{} and {} would both have the id '{}'. Rename one or, if they lie in different folders, name "
    "the folder above them."
)
# The previews, bins and snapshots of Synology, QNAP, NetApp, TrueNAS, Windows and Linux.
_NOT_THE_USERS = re.compile(
    r"@eadir|@tmp|@sharesnap|[#@]recycle|#snapshot|@recently-snapshot|@transcode|@__thumb"
    r"|~snapshot|@gmt-[\d.-]+|\$recycle\.bin|recycler|system volume information|lost\+found"
    r"|network trash folder|__macosx|\..*",
    re.IGNORECASE | re.DOTALL,
)


def find_videos(
    inputs: Iterable[PathLike], fps: float | None = None, sounds: bool = False
) -> dict[str, Path]:
    """Id to path. With `fps` a folder of pictures counts, and with `sounds` a sound file."""
    if fps is not None and not 0 < fps < math.inf:
        raise UsageError(f"`fps` must be a number above 0, not {fps}.")
    found: dict[str, Path] = {}
    for given, name in (pair for one in inputs for pair in _named(one)):
        for id, path in _in_folder(given, fps, sounds) if _is_folder(given) else [(name, given)]:
            if found.setdefault(id, path) != path and _real(found[id]) != _real(path):
                raise UsageError(SAME_ID.format(found[id], path, id))
    return found


def has_recordings(folder: Path) -> bool:
    return any(not _is_folder(path) for path in _walk(folder, (), sounds=True))


def list_file(given: PathLike) -> Path | None:
    """The file that @FILE names."""
    is_list = isinstance(given, str) and given.startswith("@") and not os.path.lexists(given)
    return Path(str(given)[1:]).expanduser() if is_list else None


def named_paths(inputs: Iterable[PathLike]) -> list[Path]:
    """Each @FILE gives way to the paths on its lines."""
    return [path for given in inputs for path, _ in _named(given)]


def _named(given: PathLike) -> list[tuple[Path, str]]:
    """Paths, each with the id that it has if it is a file.

    Lists are often parts of one collection, whose results will be joined. So a listed file with
    a namesake in a neighbouring folder has the folders that tell them apart in its id.
    """
    if (file := list_file(given)) is None:
        return [(Path(given), Path(given).stem)]

    @cache
    def names_beside(above: Path, below: tuple[str, ...]) -> Counter[str]:
        found = above.glob("/".join(["*", *map(glob.escape, below), "*"]))
        return Counter(path.stem for path in found if path.suffix.lower() in VIDEO_EXTENSIONS)

    def id_of(path: Path) -> str:
        whole = Path(os.path.abspath(path))  # noqa: PTH100
        bases = filter(whole.is_relative_to, (Path.cwd(), file.absolute().parent))
        levels = min((len(whole.parts) - len(base.parts) - 1 for base in bases), default=1)
        for level in range(min(levels, len(whole.parts) - 2), 0, -1):
            if names_beside(whole.parents[level], whole.parts[-level:-1])[whole.stem] > 1:
                return "/".join([*whole.parts[-level - 1 : -1], whole.stem])
        return path.stem

    return [(path, id_of(path)) for path in _listed(file)]


def _listed(file: Path) -> list[Path]:
    """A path is taken from the working folder, or else from the list's own."""
    with naming(file):
        text = read_text(file)
    if "\0" in text:
        raise InputError(f"{file} holds zero bytes, as text does not. Save it as UTF-8.")
    paths = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line[0] == line[-1] == '"':  # as Windows' "Copy as path" gives it
            line = line[1:-1]
        places = Path(os.path.expanduser(line)), file.parent / line  # noqa: PTH111
        if (found := next(filter(os.path.exists, places), None)) or not line.startswith("#"):
            paths.append(found or places[0])
    if not paths:
        raise InputError(f"{file} lists no videos. Put one path on each line.")
    return paths


def _in_folder(root: Path, fps: float | None, sounds: bool) -> list[tuple[str, Path]]:
    found, stills = [], False
    for path in _walk(root, (), sounds):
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


def _walk(folder: Path, above: tuple[Path, ...], sounds: bool) -> Iterator[Path]:
    """Video files and folders of pictures. Links are followed, except in a circle."""
    if (real := _real(folder)) in above:
        return
    if len(above) > MAX_FOLDER_DEPTH:
        raise InputError(
            f"{above[0]} has folders nested deeper than the limit of {MAX_FOLDER_DEPTH}. "
            "Name a folder further in."
        )
    try:
        with os.scandir(folder) as listing:
            is_folder = {
                e.name: _is_folder(e) for e in listing if not _NOT_THE_USERS.fullmatch(e.name)
            }
    except OSError as error:
        if not above:
            raise unreadable(folder, error) from error
        log.warning("Leaving out %s: %s.", folder, error.strerror)
        return
    files = [name for name in sorted(is_folder) if not is_folder[name]]
    videos = [folder / name for name in files if Path(name).suffix.lower() in VIDEO_EXTENSIONS]
    if sounds:
        heard = [folder / name for name in files if Path(name).suffix.lower() in SOUND_EXTENSIONS]
        stems = {video.stem for video in videos}
        videos += [path for path in heard if path.stem not in stems]
    yield from videos or ([folder] if series(files) else [])
    for name in sorted(name for name in is_folder if is_folder[name]):
        yield from _walk(folder / name, (*above, real), sounds)


def _is_folder(path: Path | os.DirEntry[str]) -> bool:
    try:
        return path.is_dir()
    except OSError:  # the cause is told when it is read as a file
        return False


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
