"""Some files give times as shares of a video, and so can be read only beside the videos."""

from collections.abc import Iterator, Mapping

from densecap.features import VideoLibrary
from densecap.formats import Annotations, IdIndex


class Durations(Mapping[str, float]):
    """Opens a video only when asked for its duration. `stated` helps where a store has none."""

    def __init__(self, library: VideoLibrary, stated: Annotations | None = None) -> None:
        self.library, self.stated = library, stated.videos if stated else {}
        self.index = IdIndex(self.stated)

    def __getitem__(self, id: str) -> float:
        found = self.index.find(id)
        return self.library.video(id, self.stated[found].duration if found else None).duration

    def __iter__(self) -> Iterator[str]:
        return iter(self.library.ids)

    def __len__(self) -> int:
        return len(self.library.ids)
