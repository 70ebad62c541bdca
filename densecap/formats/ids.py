"""Matching the ids of videos between files that spell them differently."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property

VIDEO_EXTENSIONS = frozenset(
    {
        *(".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".m2ts", ".m2v"),
        *(".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".rm"),
        *(".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
    }
)


class IdIndex:
    """Finds an id among `ids`, with or without `v_` or a video extension."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = frozenset(ids)

    def find(self, id: str) -> str | None:
        """The index's spelling of `id`; None if it has none, or two that fit equally well."""
        if id in self._ids:
            return id
        stem = _stem(id)
        # A YouTube id can itself begin with `v_`, so the prefix is both added and removed.
        folder, slash, name = stem.rpartition("/")
        respelt = {f"{folder}{slash}{other}" for other in (f"v_{name}", name.removeprefix("v_"))}
        found = self._by_stem.get(stem) or [
            known for other in respelt for known in self._by_stem.get(other, ())
        ]
        return found[0] if len(found) == 1 else None

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        stems: dict[str, list[str]] = {}
        for known in self._ids:
            stems.setdefault(_stem(known), []).append(known)
        return stems


def without_extension(id: str) -> str:
    """`id` less a video's extension. Other dots belong to the name."""
    stem, dot, extension = id.rpartition(".")
    return stem if stem and f"{dot}{extension.lower()}" in VIDEO_EXTENSIONS else id


def _stem(id: str) -> str:
    """macOS keeps accents apart from their letters, and Windows ends folders with a backslash."""
    return unicodedata.normalize("NFKC", without_extension(id)).replace("\\", "/")
