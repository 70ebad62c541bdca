"""What every output format provides, and says of its own making."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from densecap import __version__
from densecap.events import Event, Timeline

FORMAT_VERSION = 1  # of what densecap adds to a submission
LINES_VERSION = 2
DETAILS = ("speech", "screen", "matched", "checked", "original", "alternatives")  # of an event
_OF_EACH_HIT = ("events", "ranks", "thumbnails", "media")
PAGE_DATA_TAG = '<script type="application/json" id="results">'  # a page holds its submission


def details_of(event: Event) -> dict[str, Any]:
    """Those that it has."""
    found = {name: getattr(event, name) for name in DETAILS}
    return {name: value for name, value in found.items() if value or value == ""}


def has_sentences(results: Sequence[Timeline]) -> bool:
    """False for the results of proposing alone."""
    events = [event for result in results for event in result.events]
    return not events or any(event.sentence for event in events)


def in_rank_order(results: Sequence[Timeline]) -> list[Timeline]:
    """A result for each hit of a search, best first. Other results stay as they are."""
    hits = [
        replace(result, **{name: getattr(result, name)[index : index + 1] for name in _OF_EACH_HIT})
        for result in results
        for index in range(len(result.ranks))
    ]
    return sorted(hits, key=lambda hit: hit.ranks) or list(results)


def signature(results: Sequence[Timeline]) -> dict[str, Any]:
    """What a file says of its own making."""
    made = next(({"provenance": dict(one.provenance)} for one in results if one.provenance), {})
    return {"format": FORMAT_VERSION, "version": __version__} | made


@dataclass(frozen=True)
class Writer:
    # The text of the file, in pieces, from the results and the path that the file will have.
    render: Callable[[Sequence[Timeline], Path], Iterable[str]]
    # The same, with all that the file holds now before the results.
    extend: Callable[[Sequence[Timeline], Path], Iterable[str]] = lambda results, path: ()
    lacks: tuple[str, ...] = ()  # what it has no room for
    encoding: str = "utf-8"
    by_video: bool = False  # a video's events stay together, even where they are ranked
    one_video: bool = False  # several videos need a file each
    needs_sentences: bool = False
    needs_pictures: bool = False
