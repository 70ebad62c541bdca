"""One reader for every kind of annotation and prediction."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import webencodings

from densecap.errors import InputError
from densecap.events import Timeline
from densecap.formats.annotations import Annotations
from densecap.formats.ids import VIDEO_EXTENSIONS
from densecap.formats.readers import label_tools, subtitles
from densecap.formats.readers.collector import UNNAMED, Collector, settle_times
from densecap.formats.readers.datasets import (
    fits_charades,
    fits_files,
    fits_ids,
    fits_msvd,
    fits_names,
    read_charades,
    read_ids,
    read_msvd,
)
from densecap.formats.readers.names import EXAMPLE, Fields, GivenFields
from densecap.formats.readers.structures import read_structure
from densecap.formats.readers.subtitles import id_and_language, read_chapters
from densecap.formats.readers.tables import (
    as_typed,
    read_table,
    sheets,
    table_in_sheet,
    table_in_text,
)
from densecap.formats.readers.transcripts import read_transcript
from densecap.formats.readers.values import (
    Malformed,
    at,
    fits_json,
    listing,
    naming,
    parse_json,
    shown,
)
from densecap.formats.results import PAGE_DATA_TAG
from densecap.system.console import log, printable
from densecap.system.files import PathLike
from densecap.system.process import without_cycle_collection

AnnotationSource = PathLike | Annotations | Timeline | Mapping[Any, Any] | Sequence[Any]

MAX_FILE_BYTES = 500_000_000

SUBTITLES = (".srt", ".vtt")
_TABLES = (".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")
_OUR_TABLE = re.compile(r'video,start,end,(?:sentence,)?score,video_duration[\w,]*\r?\n"')


def read_annotations(
    source: AnnotationSource,
    durations: Mapping[str, float] | None = None,
    fields: GivenFields = None,
) -> Annotations:
    """Read a file, a folder of subtitles, or the structures that a file would hold.

    `durations`, in seconds by id, is asked only where the file leaves something open: the end of
    a last chapter, times that are shares of a video, or a doubtful unit.
    `fields` names the keys of an unknown layout, as in "start=t0,end=t1,unit=ms".
    """
    annotations, notes = _read(source, {} if durations is None else durations, fields)
    for note, level in notes.items():
        log.log(level, "%s: %s", annotations.source, printable(note))
    return annotations


class StatedDurations(Mapping[str, float]):
    """The durations that other files state. They are read only if someone asks."""

    def __init__(self, sources: Sequence[AnnotationSource], fields: GivenFields = None) -> None:
        self._sources, self._fields = sources, fields

    def __getitem__(self, id: str) -> float:
        return self._stated[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stated)

    def __len__(self) -> int:
        return len(self._stated)

    @cached_property
    def _stated(self) -> dict[str, float]:
        stated: dict[str, float] = {}
        for source in self._sources:
            if isinstance(source, str | os.PathLike) and not os.path.isfile(source):  # noqa: PTH113
                continue  # a pipe can be read only once
            with suppress(InputError):  # it is reported when the file is read for its labels
                videos = _read(source, {}, self._fields)[0].videos
                stated |= {id: video.duration for id, video in videos.items() if video.duration}
        return stated


def _read(
    source: AnnotationSource, durations: Mapping[str, float], fields: GivenFields
) -> tuple[Annotations, dict[str, int]]:
    videos = Collector("video", durations, Fields.parse(fields))
    if isinstance(source, Annotations):
        return source, {}
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    title = printable(str(path)) if path else "the data given"
    with naming(title), without_cycle_collection():
        if path:
            is_subtitles = path.suffix.lower() in SUBTITLES
            videos.name = id_and_language(path.stem, videos)[0] if is_subtitles else path.stem
            read_path(path, videos)
        else:
            read_structure(source, videos)
        if UNNAMED in videos and len(videos) > 1:
            raise Malformed("some of its labels name a video, and some do not. Name it in all.")
        settle_times(videos)
    _check_fields(videos)
    labels = {id or videos.name: video.finish(id or videos.name) for id, video in videos.items()}
    # yt-dlp names the video's file by its title, and not by the id inside.
    is_download = videos.name.endswith(".info") and list(labels) != [videos.name[:-5]]
    anonymous = UNNAMED in videos or (is_download and len(labels) == 1)
    return Annotations(title, labels, anonymous), videos.notes


def _check_fields(videos: Collector) -> None:
    """One option serves all files of a command, so a file need not have the keys."""
    given = videos.fields.keys
    if missing := [key for role, key in given.items() if role not in videos.fields_found]:
        say = videos.warn if videos.fields_found else videos.mention
        say(f"it has no {listing(missing)}, which `fields` names, so the usual names apply.")


def read_path(path: Path, videos: Collector) -> None:
    extension = path.suffix.lower()
    if path.is_dir():
        return _read_folder(path, videos)
    if extension in _WORKBOOKS:
        return _read_workbook(_read_bytes(path), videos)
    text = read_text(path)
    if not text.strip() and extension not in SUBTITLES:
        raise Malformed("it is empty. Check the path.")
    if _OUR_TABLE.match(text) and (table := table_in_text(text, Fields(), exact=True)):
        read_table(table, videos, exact=True)
        for video in videos.values():
            video.in_seconds = True
    elif "\0" in text:
        raise Malformed("it holds zero bytes, as text does not. Check it, and save it as UTF-8.")
    elif extension in (".html", ".htm"):
        read_structure(parse_json(_data_of_page(text)), videos)
    elif extension in (".json", ".jsonl") or (
        extension not in (*SUBTITLES, *_TABLES, ".ass", ".ssa")
        and fits_json(text)
        and not fits_files(text)
    ):
        read_structure(parse_json(text), videos)
    else:
        _read_typed(as_typed(text), path, videos)


def _read_typed(text: str, path: Path, videos: Collector) -> None:
    """The formats that people type or edit, by their extension or else by their first lines."""
    extension = path.suffix.lower()
    is_table = extension in _TABLES
    if extension in SUBTITLES or (not is_table and subtitles.fits(text)):
        vtt = extension == ".vtt" or text.lstrip().startswith("WEBVTT")
        videos[UNNAMED].events = subtitles.read_subtitles(text, vtt=vtt)
    elif not is_table and (rows := read_transcript(text)) is not None:
        read_structure(rows, videos)
    elif extension == ".eaf":
        read_structure(label_tools.read_elan(text, videos), videos)
    elif (rows := label_tools.read_via_table(text)) is not None:
        read_structure(rows, videos)
    elif not is_table and fits_charades(text):
        read_charades(text, videos)
        _add_charades_durations(videos, path.parent)
    elif not is_table and fits_msvd(text):
        read_msvd(text, videos)
    elif not is_table and (fits_ids(text) or fits_files(text)):
        read_ids(text, videos)
    elif not is_table and (rows := label_tools.read_elan_text(text, videos)):
        read_structure(rows, videos)
    elif table := table_in_text(text, videos.fields):
        read_table(table, videos)
    elif (rows := read_chapters(text, videos)) is not None:
        read_structure(rows, videos)
    elif fits_files(text) or (not is_table and fits_names(text)):
        read_ids(text, videos)
    else:
        raise _unknown(shown(text.lstrip().partition("\n")[0]))


def _read_workbook(data: bytes, videos: Collector) -> None:
    """Of several sheets, each may be a split, or a video that its rows do not name."""
    rows = sheets(data)
    if (chosen := videos.fields.keys.get("events")) in rows:
        rows = {chosen: rows[chosen]}
        videos.fields_found.add("events")
    tables = {name: t for name in rows if (t := table_in_sheet(rows[name], videos.fields))}
    if not tables:
        raise _unknown(listing(next(iter(rows.values()))[0][1]) if rows else "nothing")
    if others := [name for name in rows if name not in tables]:
        videos.warn(f"the sheets {listing(others)} have no known headings, and are left out.")
    if len(tables) > 1:
        videos.mention(
            f"it has the sheets {listing(tables)}. For one, give `fields='events=NAME'`."
        )
    for name, table in tables.items():
        with at("sheet", name), videos.in_split(name if len(tables) > 1 else None):
            read_table(table, videos, name if len(tables) > 1 else UNNAMED)


def _unknown(beginning: str) -> Malformed:
    return Malformed(
        f"it begins with {beginning}, which is no format that densecap knows. For a table, head "
        f"the columns video, start, end and sentence, or name its headings, as in {EXAMPLE}."
    )


def _read_bytes(path: Path) -> bytes:
    too_large = f"it is over the limit of {MAX_FILE_BYTES / 1e6:g} MB. Split it by video."
    size = path.stat().st_size
    if path.suffix.lower() in VIDEO_EXTENSIONS:
        raise Malformed("it is a video. Give a file of annotations or predictions here.")
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise Malformed("it is a workbook, but not .xlsx. Save the sheet as 'CSV UTF-8' or .xlsx.")
    if size > MAX_FILE_BYTES:
        raise Malformed(too_large)
    with path.open("rb") as file:
        data = file.read() if size else file.read(MAX_FILE_BYTES + 1)  # a pipe states no size
    if len(data) > MAX_FILE_BYTES:
        raise Malformed(too_large)
    return data


def read_text(path: Path) -> str:
    try:
        return webencodings.decode(_read_bytes(path), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Malformed(
            f"it is not UTF-8 text at line {line}. Save it as UTF-8 ('CSV UTF-8' in a spreadsheet)."
        ) from None


def _read_folder(folder: Path, videos: Collector) -> None:
    """Subtitles, each named after its video and perhaps its language."""
    files: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in SUBTITLES and not path.name.startswith(".") and path.is_file():
            name = path.relative_to(folder).with_suffix("").as_posix()
            id, language = subtitles.id_and_language(name, videos)
            if files.setdefault(id, {}).setdefault(language, path) != path:
                raise Malformed(f"it has two subtitle files for video {shown(id)}. Keep one.")
    if not files:
        raise Malformed("it is a folder without .srt or .vtt files. Name a file.")
    for id, by_language in files.items():
        usual = [language for language in sorted(by_language) if language[:2] in ("", "en")]
        if len(by_language) > 1:
            if not usual:
                raise Malformed(f"it has video {shown(id)} in {listing(by_language)}. Keep one.")
            videos.warn("some videos have subtitles in several languages. The English are read.")
        videos[id] = _read_beside(by_language[(usual or list(by_language))[0]])[UNNAMED]


def _read_beside(path: Path) -> Collector:
    videos = Collector(path.stem, {}, Fields())
    with naming(path):
        read_path(path, videos)
    return videos


def _data_of_page(text: str) -> str:
    _, tag, rest = text.rpartition(PAGE_DATA_TAG)
    if not tag:
        raise Malformed("it is not a whole page that densecap wrote. Give JSON, CSV or subtitles.")
    return rest.partition("</script>")[0]


def _add_charades_durations(videos: Collector, folder: Path) -> None:
    """Charades-STA leaves the durations to the tables of Charades itself."""
    for table in sorted(folder.glob("Charades_v1_*.csv")):
        known = _read_beside(table)
        for id in videos.keys() & known.keys():
            videos[id].duration = known[id].duration
