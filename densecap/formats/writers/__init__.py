"""Writing results in the format that a file's extension names."""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from densecap.errors import UsageError
from densecap.events import Timeline
from densecap.formats.results import Writer, in_rank_order
from densecap.formats.writers import clip_folder, page, subtitles
from densecap.formats.writers.records import CSV, JSON, JSONL
from densecap.system.console import printable
from densecap.system.files import PathLike, Placer, replacing

WRITERS = {
    ".json": JSON,
    ".csv": CSV,
    ".srt": subtitles.SRT,
    ".vtt": subtitles.VTT,
    ".html": page.HTML,
    ".jsonl": JSONL,
    ".txt": subtitles.YOUTUBE,
    ".ffmeta": subtitles.FFMETADATA,
}
_ESCAPED = "backslashreplace"  # a name that is not valid Unicode leaves surrogates in its id
MAX_NAME_LENGTH = 255  # of a file or a folder: bytes on Linux, characters elsewhere


def write_results(
    results: Sequence[Timeline],
    path: PathLike,
    is_alone: bool | None = None,
    place: Placer = replacing,
    *,
    cut: clip_folder.Cutter | None = None,
    spared: Collection[str] = (),
    append: bool = False,
) -> list[Path]:
    """Write each file whole or not at all, and return the paths written.

    A video that `is_alone` has its subtitles in `path` itself, and not in a folder. Clips need
    `cut`, and those that are there of the `spared` videos stay.
    """
    path = Path(path)
    if is_clips(path):
        assert cut
        return clip_folder.write_clips(results, folder_of(path), cut, place, spared)
    writer = _writer(path, sentences=True)
    if writer.one_video and not (len(results) == 1 if is_alone is None else is_alone):
        files = {_file_of(result.id, path): [result] for result in results}
    else:
        files = {path: list(results)} if results or not writer.one_video else {}
    render = writer.extend if append else writer.render
    for target, held in files.items():
        with (
            place(target) as temporary,
            temporary.open("w", encoding=writer.encoding, errors=_ESCAPED, newline="") as file,
        ):
            file.writelines(render(held if writer.by_video else in_rank_order(held), target))
    return list(files)


def output_paths(
    path: PathLike, ids: Sequence[str], *, sentences: bool, is_alone: bool | None = None
) -> list[Path]:
    """Every file that the results of `ids` would fill. Refuses a format that cannot hold them.

    Of clips, only their table is known before the events are. `write_results` names them all.
    """
    path = Path(path)
    if is_clips(path):
        return [folder_of(path) / clip_folder.TABLE]
    if _writer(path, sentences).one_video and not (len(ids) == 1 if is_alone is None else is_alone):
        return [_file_of(id, path) for id in ids]
    return [path]


def needs_pictures(path: PathLike) -> bool:
    """Whether the output shows thumbnails, curves and candidates."""
    return not is_clips(path) and _writer(Path(path), sentences=True).needs_pictures


def is_clips(path: PathLike) -> bool:
    """Whether the output is cut from the video files."""
    return Path(path).suffix.lower() == clip_folder.EXTENSION


def _writer(path: Path, sentences: bool) -> Writer:
    able = {name: w for name, w in WRITERS.items() if sentences or not w.needs_sentences}
    extension = path.suffix.lower()
    if extension not in able:
        cause = "proposals have no sentences" if extension in WRITERS else "its format is unknown"
        remedy = f"End the name with one of: {', '.join([*able, clip_folder.EXTENSION])}"
        raise UsageError(printable(f"Cannot write {path}: {cause}. {remedy}."))
    return able[extension]


def folder_of(path: Path) -> Path:
    """trip.srt becomes trip-srt/. Plain trip/ may hold the videos and their own subtitles."""
    return path.with_name(f"{path.stem}-{path.suffix[1:]}")


def _file_of(id: str, path: Path) -> Path:
    name = Path(f"{id}{path.suffix}")
    if name.anchor or ".." in name.parts or "\0" in id:
        raise UsageError(printable(f"The id '{id}' cannot name a file. Write .json or .csv."))
    in_bytes = sys.platform == "linux"
    longest = max(len(part.encode(errors="replace") if in_bytes else part) for part in name.parts)
    if longest > MAX_NAME_LENGTH:
        raise UsageError(
            f"The id '{printable(id[:40])}...' is too long to name a {path.suffix} file: {longest} "
            f"{'bytes' if in_bytes else 'characters'}, and the limit is {MAX_NAME_LENGTH}. Give "
            "the video a shorter name, or write .json or .csv."
        )
    return folder_of(path) / name
