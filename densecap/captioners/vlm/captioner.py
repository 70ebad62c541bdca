"""The VLM behind the step protocol: its memory is the prompt's cache, its state the answer's."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import torch

from densecap.captioners.decoder import Decoder
from densecap.captioners.search import Memory, State
from densecap.captioners.tokenizers import read_subwords
from densecap.captioners.vlm.attention import Cache
from densecap.captioners.vocabulary import Vocabulary
from densecap.events import Event, Segment
from densecap.features import Video
from densecap.models import hub
from densecap.models.modelfile import ModelFile
from densecap.system.console import progress
from densecap.system.devices import Compute
from densecap.system.files import stamp

if TYPE_CHECKING:
    from densecap.captioners.vlm.network import Network

DEFAULT_PROMPT = "Provide a one-sentence caption for the provided image."
DEFAULT_FRAMES = 2
BRIEF_SECONDS = 4.0


def moments_of(segment: Segment | Event, count: int = DEFAULT_FRAMES) -> list[float]:
    """Evenly spread. A brief segment changes too little to pay for more than its middle."""
    length = segment.end - segment.start
    shares = [0.5 if length < BRIEF_SECONDS else (index + 0.5) / count for index in range(count)]
    return [segment.start + share * length for share in shares]


class Vlm(Decoder):
    """Shown `frames` moments of each segment, in one prompt."""

    architecture = "vlm"
    needs_frames = True
    max_tokens = 40
    beam_size = 3

    def __init__(
        self,
        name: str,
        compute: Compute,
        prompt: str = DEFAULT_PROMPT,
        frames: int = DEFAULT_FRAMES,
    ) -> None:
        self.name, self.compute, self.prompt, self.frames = name, compute, prompt, frames
        self._folder = hub.fetch(name)
        identity, _, self._ids = read_subwords(self._folder)
        self.vocabulary = Vocabulary(identity).including(self._ids)
        self.identity = repr((stamp(self._folder), prompt, frames))

    @property
    def device(self) -> torch.device:
        return self.compute.device

    @cached_property
    def network(self) -> "Network":
        """Loaded when first needed: transformers alone takes seconds to import."""
        from densecap.captioners.vlm.network import Network

        return Network(self.name, self._folder, list(self._ids.values()), self.compute)

    @cached_property
    def _prompt_ids(self) -> torch.Tensor:
        return self.network.prompt_ids(self.prompt, self.frames)

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[torch.Tensor]:
        moments = [moments_of(segment, self.frames) for segment in segments]
        times = sorted({time for of_segment in moments for time in of_segment})
        side = self.network.frame_pixels
        seen = {}
        with progress(f"Looking at {video.id}", len(times)) as advance:
            for time, frame in zip(times, video.frames(times, (side, side)), strict=True):
                seen[time] = self.network.look(frame)
                advance(1)
        return [torch.cat([seen[time] for time in of_segment]) for of_segment in moments]

    def start(self, observations: Sequence[torch.Tensor]) -> tuple[Memory, State]:
        cache = Cache()
        # The prompt's last token is left for the first step, which reads it in place of END.
        self.network.read(self._prompt_ids[:-1], torch.stack(list(observations)), cache)
        nothing_yet = cache.written[0][0][:, None, :, :0]
        return tuple(cache.written), ((nothing_yet, nothing_yet),) * len(cache.written)

    def step(
        self, tokens: torch.Tensor, memory: Memory, state: State
    ) -> tuple[torch.Tensor, State]:
        said = state[0][0].shape[3]
        ids = self.network.token_ids[tokens] if said else self._prompt_ids[-1].expand_as(tokens)
        cache = Cache(memory, state)
        log_probabilities = self.network.predict(ids, len(self._prompt_ids) - 1 + said, cache)
        return log_probabilities, tuple(cache.written)

    def to_file(self) -> ModelFile:
        details = {
            "name": hub.address(self.name, self._folder),
            "prompt": self.prompt,
            "frames": self.frames,
        }
        return ModelFile(self.architecture, details, {})
