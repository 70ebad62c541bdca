"""Writing results in the format that a file's extension names."""

from collections.abc import Sequence
from pathlib import Path

from densecap.errors import UsageError
from densecap.formats.results import VideoResult, has_sentences
from densecap.formats.writers import page, spreadsheet, submission, subtitles
from densecap.formats.writers.writer import Writer
from densecap.system.console import printable
from densecap.system.files import PathLike, replacing

WRITERS = {
    ".json": submission.JSON,
    ".csv": spreadsheet.CSV,
    ".srt": subtitles.SRT,
    ".vtt": subtitles.VTT,
    ".html": page.HTML,
}


def write_results(
    results: Sequence[VideoResult], path: PathLike, *, ids: Sequence[str] | None = None
) -> list[Path]:
    """Write each file whole or not at all, and return the paths written.

    `ids` are the videos that were asked for: the files keep their names though some failed.
    """
    path = Path(path)
    writer = _writer(path, has_sentences(results))
    if writer.one_video and len(results if ids is None else ids) != 1:
        files = {_file_of(result.id, path): [result] for result in results}
    else:
        files = {path: list(results)} if results or not writer.one_video else {}
    for target, held in files.items():
        with (
            replacing(target) as temporary,
            # A file's name that is not valid Unicode leaves surrogates in its id.
            temporary.open(
                "w", encoding=writer.encoding, errors="backslashreplace", newline=""
            ) as file,
        ):
            file.writelines(writer.render(held, target))
    return list(files)


def output_paths(path: PathLike, ids: Sequence[str], *, sentences: bool) -> list[Path]:
    """Every file that the results of `ids` would fill. Refuses a format that cannot hold them."""
    path = Path(path)
    if _writer(path, sentences).one_video and len(ids) != 1:
        return [_file_of(id, path) for id in ids]
    return [path]


def needs_pictures(path: PathLike) -> bool:
    """Whether the output shows thumbnails, curves and candidates."""
    return _writer(Path(path), sentences=True).needs_pictures


def _writer(path: Path, sentences: bool) -> Writer:
    able = {name: w for name, w in WRITERS.items() if sentences or not w.needs_sentences}
    extension = path.suffix.lower()
    if extension not in able:
        cause = "proposals have no sentences" if extension in WRITERS else "its format is unknown"
        remedy = f"End the name with one of: {', '.join(able)}"
        raise UsageError(printable(f"Cannot write {path}: {cause}. {remedy}."))
    return able[extension]


def _file_of(id: str, path: Path) -> Path:
    """trip.srt becomes trip-srt/ID.srt. Plain trip/ may hold the videos and their own subtitles."""
    name = Path(f"{id}{path.suffix}")
    if name.anchor or ".." in name.parts or "\0" in id:
        raise UsageError(printable(f"The id '{id}' cannot name a file. Write .json or .csv."))
    return path.with_name(f"{path.stem}-{path.suffix[1:]}") / name
