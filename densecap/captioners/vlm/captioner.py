"""The VLM as a decoder: its memory is the prompt's cache, and its state the answer's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from densecap.captioners.decoder import Decoder
from densecap.captioners.frames import shown_frames
from densecap.captioners.search import Memory, State
from densecap.captioners.tokenizers import read_subwords
from densecap.captioners.vlm.attention import Cache
from densecap.captioners.vocabulary import Vocabulary
from densecap.events import Segment
from densecap.features import Video
from densecap.models import hub
from densecap.models.modelfile import ModelFile
from densecap.models.settings import require
from densecap.system.devices import Compute
from densecap.system.files import stamp

if TYPE_CHECKING:
    from densecap.captioners.vlm.network import Network

DEFAULT_PROMPT = "Provide a one-sentence caption for the provided image."
MAX_FRAMES = 32
FAMILY = ("smolvlm", "idefics3")


@dataclass(frozen=True)
class VlmSettings:
    prompt: str = DEFAULT_PROMPT
    frames: int = 2  # of each segment, in one prompt
    size: int = 0  # a frame's side in pixels; 0, or more than the model's own, is the model's own

    def __post_init__(self) -> None:
        require(self, "frames", least=1, most=MAX_FRAMES)
        require(self, "size", least=0)


class Vlm(Decoder):
    """`adapter` holds low-rank changes to the weights of the model `name`."""

    architecture = "vlm"
    needs_frames = True
    max_tokens = 40
    beam_size = 3

    def __init__(
        self,
        name: str,
        compute: Compute,
        settings: VlmSettings | None = None,
        adapter: Mapping[str, Tensor] | None = None,
    ) -> None:
        self.name, self.compute, self.folder = name, compute, hub.fetch(name)
        self.settings, self.adapter = settings or VlmSettings(), adapter or {}
        identity, _, self._ids = read_subwords(self.folder)
        self.vocabulary = Vocabulary(identity).including(self._ids)
        self.identity = repr((hub.address(name, self.folder), stamp(self.folder), self.settings))

    @property
    def device(self) -> torch.device:
        return self.compute.device

    @cached_property
    def network(self) -> "Network":
        """Loaded when first needed: transformers alone takes seconds to import."""
        return self._load_network().freeze(self.adapter)

    def _load_network(self) -> "Network":
        from densecap.captioners.vlm.network import Network

        return Network(self.name, self.folder, list(self._ids.values()), self.compute)

    @property
    def prompt_ids(self) -> Tensor:
        return self._ids_of(self.settings.prompt, self.settings.frames, self.side)

    @cached_property
    def _ids_of(self) -> Callable[[str, int, int], Tensor]:
        return lru_cache(maxsize=1)(self.network.prompt_ids)

    @cached_property
    def side(self) -> int:
        return self.network.frame_side(self.settings.size)

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Tensor]:
        return [self.see(self.frames(video, segment)) for segment in segments]

    def frames(self, video: Video, segment: Segment) -> list[np.ndarray]:
        return shown_frames(video, segment, self.settings.frames, (self.side, self.side))

    def see(self, frames: Sequence[np.ndarray]) -> Tensor:
        return self.network.connect(self.patches(frames))

    def patches(self, frames: Sequence[np.ndarray]) -> Tensor:
        """What the vision tower makes of them: frames x patches x width."""
        return torch.stack([self.network.look(frame) for frame in frames])

    def start(self, observations: Sequence[Tensor]) -> tuple[Memory, State]:
        cache = Cache()
        # The prompt's last token is left for the first step, which reads it in place of END.
        self.network.read(self.prompt_ids[:-1], torch.stack(list(observations)), cache)
        nothing_yet = cache.written[0][0][:, None, :, :0]
        return tuple(cache.written), ((nothing_yet, nothing_yet),) * len(cache.written)

    def step(self, tokens: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        said = state[0][0].shape[3]
        ids = self.network.token_ids[tokens] if said else self.prompt_ids[-1].expand_as(tokens)
        cache, position = (
            Cache(memory, state),
            ids.new_full((1, 1), len(self.prompt_ids) - 1 + said),
        )
        hidden = self.network.answer(ids.reshape(-1, 1), position, cache).view(*ids.shape, -1)
        return self.network.logits(hidden).log_softmax(2, torch.float32), tuple(cache.written)

    def to_file(self) -> ModelFile:
        details = {"name": hub.address(self.name, self.folder), **vars(self.settings)}
        return ModelFile(self.architecture, details, self.adapter)
