"""What every captioner offers. One beam search and one sampler serve them all."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch

from densecap.captioners.vocabulary import Vocabulary
from densecap.events import Segment
from densecap.features import FeatureSpec, Video
from densecap.models.modelfile import ModelFile

# Nested tuples of tensors. Those of a memory begin with the axis (segments), and beams share
# them; those of a state begin with (segments, beams).
Memory = tuple[Any, ...]
State = tuple[Any, ...]


class Captioner(Protocol):
    vocabulary: Vocabulary
    specs: tuple[FeatureSpec, ...]  # the features it reads
    needs_frames: bool  # whether it reads the video file itself
    max_tokens: int
    beam_size: int  # unless the user says otherwise

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Any]:
        """All that it needs of each segment. Only this method touches the video."""

    def start(self, observations: Sequence[Any]) -> tuple[Memory, State]:
        """Prepare a batch of observations, from any videos, with one beam each."""

    def step(
        self, tokens: torch.Tensor, memory: Memory, state: State
    ) -> tuple[torch.Tensor, State]:
        """From each beam's last token (END at first) to the log-probabilities of its next.

        `tokens` is segments x beams; the result is segments x beams x vocabulary, in float32.
        The state passed in is left unchanged.
        """

    def to_file(self) -> ModelFile:
        """What `densecap.registry` needs to make it again."""


def map_tensors(change: Callable[[torch.Tensor], torch.Tensor], nest: tuple[Any, ...]) -> Any:
    """Apply `change` to every tensor of a memory or a state."""
    return tuple(
        map_tensors(change, part) if isinstance(part, tuple) else change(part) for part in nest
    )


def pick(nest: tuple[Any, ...], *index: torch.Tensor | slice) -> Any:
    """Choose segments of a memory, or (segments, beams) of a state."""
    return map_tensors(lambda tensor: tensor[index], nest)


def widen(state: State, beams: int) -> State:
    """Repeat the one beam of a fresh state."""
    return map_tensors(lambda tensor: tensor.expand(-1, beams, *tensor.shape[2:]), state)
