"""Matching the ids of videos between files that spell them differently."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property

VIDEO_EXTENSIONS = frozenset(
    {
        *(".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".m2ts", ".m2v"),
        *(".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".rm"),
        *(".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
    }
)
SOUND_EXTENSIONS = frozenset(
    {".aac", ".aiff", ".flac", ".m4a", ".m4b", ".mp3", ".ogg", ".opus", ".wav", ".wma"}
)
MOST_FOLDERS = 64
_ANCHORED = re.compile(r"(?:\.{0,2}|~|[A-Za-z]:)/")


class IdIndex:
    """Finds an id among `ids`, with or without `v_`, a video extension, or a path's folders."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = frozenset(ids)

    def find(self, id: str) -> str | None:
        """The index's spelling of `id`; None if it has none, or two that fit equally well."""
        if id in self.ids:
            return id
        for stem in _stem(id), *_tails(id):
            if found := _spelt_like(stem, self._by_stem):
                break
        else:
            found = _spelt_like(_stem(id), self._by_tail)
        return found[0] if len(found) == 1 else None

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        stems: dict[str, list[str]] = {}
        for known in self.ids:
            stems.setdefault(_stem(known), []).append(known)
        return stems

    @cached_property
    def _by_tail(self) -> dict[str, list[str]]:
        tails: dict[str, list[str]] = {}
        for known in self.ids:
            for tail in _tails(known):
                tails.setdefault(tail, []).append(known)
        return tails


def without_extension(id: str) -> str:
    """`id` less a video's extension. Other dots belong to the name."""
    stem, dot, extension = id.rpartition(".")
    return stem if stem and f"{dot}{extension.lower()}" in VIDEO_EXTENSIONS else id


def _spelt_like(stem: str, ids: dict[str, list[str]]) -> list[str]:
    # A YouTube id can itself begin with `v_`, so the prefix is both added and removed.
    folder, slash, name = stem.rpartition("/")
    respelt = {f"{folder}{slash}{other}" for other in (f"v_{name}", name.removeprefix("v_"))}
    return ids.get(stem) or [known for other in respelt for known in ids.get(other, ())]


def _tails(id: str) -> Iterator[str]:
    """A path less its first folders, longest first. In an id that is no path, all folders count."""
    stem = _stem(id)
    if without_extension(id) != id or _ANCHORED.match(stem):
        parts = stem.split("/")[-MOST_FOLDERS:]
        yield from ("/".join(parts[first:]) for first in range(1, len(parts)))


def _stem(id: str) -> str:
    """macOS keeps accents apart from their letters, and Windows ends folders with a backslash."""
    return unicodedata.normalize("NFKC", without_extension(id)).replace("\\", "/")
