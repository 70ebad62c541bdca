"""What an output format provides."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from densecap.formats.results import VideoResult


@dataclass(frozen=True)
class Writer:
    # The text of the file, in pieces, from the results and the path that the file will have.
    render: Callable[[Sequence[VideoResult], Path], Iterable[str]]
    encoding: str = "utf-8"
    by_video: bool = False  # a video's events stay together, even where they are ranked
    one_video: bool = False  # several videos need a file each
    needs_sentences: bool = False
    needs_pictures: bool = False
