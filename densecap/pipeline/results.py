"""What a run over several videos returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from densecap.events import Event, Segment

Found = TypeVar("Found", Event, Segment)


@dataclass(frozen=True, eq=False)
class Results(Mapping[str, list[Found]], Generic[Found]):
    """Reads as a mapping from each finished video's id to its events."""

    events: Mapping[str, list[Found]]
    durations: Mapping[str, float]
    failures: Mapping[str, str]  # why each of the other videos could not be done

    def __getitem__(self, id: str) -> list[Found]:
        return self.events[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)
