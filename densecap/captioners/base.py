"""What a captioner is: segments of a video in, sentences out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from densecap.errors import wrap_errors
from densecap.events import Segment
from densecap.features import FeatureSpec, Video
from densecap.store import Store


class Caption(NamedTuple):
    sentence: str
    score: float = 1.0
    alternatives: Sequence[str] = ()  # the next best sentences


class Captioner(ABC):
    """Subclass this, and pass an instance in `captioners`.

    Set `identity` to a string that changes whenever the sentences would, such as a model's name
    and version. Without one, a run over many videos is never resumed.
    """

    identity: str | None = None

    @abstractmethod
    def describe(
        self, video: Video, segments: Sequence[Segment]
    ) -> Sequence[str | tuple[Any, ...]]:
        """For each segment, a sentence, or a sentence and a score from 0 to 1."""


class BatchCaptioner(Captioner):
    """Works in two steps, so that the segments of several videos can share a batch."""

    specs: tuple[FeatureSpec, ...] = ()  # the features it reads
    needs_frames = False  # whether it reads the video file itself
    takes: frozenset[str] = frozenset()  # its options, of those that only some captioners have
    pretrained: tuple[str, ...] = ()  # the hub's models that it runs, with their revisions
    keeps_captions = False  # whether it writes each to the store itself
    store: Store | None = None  # the run sets it

    @property
    def batch_size(self) -> int:
        return 1

    @abstractmethod
    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Any]:
        """All that it needs of each segment. Only this method touches the video."""

    @abstractmethod
    def write(self, observations: Sequence[Any]) -> Sequence[Caption]:
        """A caption for each observation, from any videos."""

    def describe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Caption]:
        return self.write(self.observe(video, segments))

    def close(self) -> None:
        """The run is over. Another may follow."""


class UsersCaptioner(BatchCaptioner):
    """A fault in a user's class, or in what it returns, fails only the video at hand."""

    def __init__(self, captioner: Captioner) -> None:
        self.captioner, self.name = captioner, type(captioner).__name__
        self.identity = captioner.identity and f"{self.name} {captioner.identity}"

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Caption]:
        with wrap_errors(f"On {video.id}, {self.name}.describe"):
            said = self.captioner.describe(video, list(segments))
            if said is None or isinstance(said, str) or len(said := list(said)) != len(segments):
                raise ValueError(f"it must return a list of {len(segments)}, one for each segment")
            return [_caption(item) for item in said]

    def write(self, observations: Sequence[Caption]) -> Sequence[Caption]:
        return observations


def _caption(item: Any) -> Caption:
    match (item, 1.0) if isinstance(item, str) else item:
        case (str(sentence), score) if 0 <= float(score) <= 1:
            return Caption(str(sentence), float(score))
    raise ValueError(f"{item!r:.80} is not a sentence, or a sentence and a score from 0 to 1")
