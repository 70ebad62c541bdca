"""From a path to its text, and from the text to the reader that suits it."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import webencodings

from densecap.formats.ids import VIDEO_EXTENSIONS
from densecap.formats.readers import lines, subtitles
from densecap.formats.readers.collector import UNNAMED, Videos
from densecap.formats.readers.structures import parse_json, read_structure
from densecap.formats.readers.table import read_table
from densecap.formats.readers.values import Malformed, naming, shown
from densecap.formats.results import PAGE_DATA_TAG

MAX_FILE_BYTES = 500_000_000

_SUBTITLES = (".srt", ".vtt")
_TABLES = (".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_JSON_START = re.compile(r"\s*[\[{]")


def read_path(path: Path, durations: Mapping[str, float] | None) -> Videos:
    with naming(path):
        if path.is_dir():
            return _read_folder(path)
        text, extension = _read_text(path), path.suffix.lower()
        if not text.strip() and extension not in _SUBTITLES:
            raise Malformed("it is empty. Check the path.")
        if extension in (".html", ".htm"):
            return read_structure(parse_json(_data_of_page(text)), durations)
        looks_like_json = extension not in _SUBTITLES + _TABLES and _JSON_START.match(text)
        if extension in (".json", ".jsonl") or looks_like_json:
            return read_structure(parse_json(text), durations)
        # What looks the same to the person who typed it is the same.
        return _read_typed(unicodedata.normalize("NFC", text).replace("\xa0", " "), path)


def _read_typed(text: str, path: Path) -> Videos:
    """The formats that people type or edit, by their extension or else by their first lines."""
    extension = path.suffix.lower()
    if extension in _TABLES:
        return read_table(text)
    if extension in _SUBTITLES or subtitles.fits(text):
        vtt = extension == ".vtt" or text.lstrip().startswith("WEBVTT")
        return {UNNAMED: subtitles.read_subtitles(text, vtt=vtt)}
    if lines.fits_charades(text):
        return _with_charades_durations(lines.read_charades(text), path.parent)
    if lines.fits_msvd(text):
        return lines.read_msvd(text)
    if lines.fits_ids(text):
        return lines.read_ids(text)
    return read_table(text)


def _read_text(path: Path) -> str:
    too_large = f"it is over the limit of {MAX_FILE_BYTES / 1e6:g} MB. Split it by video."
    size = path.stat().st_size
    if path.suffix.lower() in VIDEO_EXTENSIONS:
        raise Malformed("it is a video. Give a file of annotations or predictions here.")
    if path.suffix.lower() in _WORKBOOKS:
        raise Malformed("it is a workbook. Save the sheet as 'CSV UTF-8'.")
    if size > MAX_FILE_BYTES:
        raise Malformed(too_large)
    with path.open("rb") as file:
        data = file.read() if size else file.read(MAX_FILE_BYTES + 1)  # a pipe states no size
    if len(data) > MAX_FILE_BYTES:
        raise Malformed(too_large)
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Malformed(
            f"it is not UTF-8 text at line {line}. Save it as UTF-8 ('CSV UTF-8' in a spreadsheet)."
        ) from None
    if "\0" in text:
        raise Malformed("it holds zero bytes, as text does not. Check it, and save it as UTF-8.")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _read_folder(folder: Path) -> Videos:
    """Subtitles, each named after its video."""
    videos: Videos = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in _SUBTITLES and not path.name.startswith(".") and path.is_file():
            id = path.relative_to(folder).with_suffix("").as_posix()
            if id in videos:
                raise Malformed(f"it has two subtitle files for video {shown(id)}. Keep one.")
            videos[id] = read_path(path, None)[UNNAMED]
    if not videos:
        raise Malformed("it is a folder without .srt or .vtt files. Name a file.")
    return videos


def _data_of_page(text: str) -> str:
    _, tag, rest = text.rpartition(PAGE_DATA_TAG)
    if not tag:
        raise Malformed("it is not a whole page that densecap wrote. Give JSON, CSV or subtitles.")
    return rest.partition("</script>")[0]


def _with_charades_durations(videos: Videos, folder: Path) -> Videos:
    """Charades-STA leaves the durations to the tables of Charades itself."""
    for table in sorted(folder.glob("Charades_v1_*.csv")):
        known = read_path(table, None)
        for id in videos.keys() & known.keys():
            videos[id] = replace(videos[id], duration=known[id].duration)
    return videos
