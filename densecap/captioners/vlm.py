"""A vision-language model of the SmolVLM family, and its views: ways of showing it an event."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from densecap.captioners.beam import Memory, State
from densecap.captioners.decoder import Decoder
from densecap.captioners.frames import close_ups, shown_frames
from densecap.captioners.vlm_network import Cache, Network
from densecap.captioners.vocabulary import PADDING, Vocabulary, read_subwords
from densecap.events import Segment
from densecap.features import Video
from densecap.models import hub
from densecap.models.files import ModelFile, require
from densecap.options import MAX_FRAMES
from densecap.system.devices import Compute
from densecap.system.files import stamp

DEFAULT_PROMPT = "Provide a one-sentence caption for the provided image."
FAMILY = ("smolvlm", "idefics3")


@dataclass(frozen=True)
class VlmSettings:
    prompt: str = DEFAULT_PROMPT
    frames: int = 2  # of each segment, in one prompt
    size: int = 0  # a frame's side in pixels; 0, or more than the model's own, is the model's own
    close_up: bool = False  # show what moves, and not the whole picture
    like_default: bool = False  # its file runs with the default's views and checks

    def __post_init__(self) -> None:
        require(self, "frames", least=1, most=MAX_FRAMES)
        require(self, "size", least=0)


class Vlm:
    """The weights, which its views share. `adapter` holds low-rank changes to those of `name`."""

    def __init__(
        self, name: str, compute: Compute, adapter: Mapping[str, Tensor] | None = None
    ) -> None:
        self.name, self.compute, self.folder = name, compute, hub.fetch(name)
        self.adapter, self.address = adapter or {}, hub.address(name, self.folder)
        identity, _, self._ids = read_subwords(self.folder)
        self.vocabulary = Vocabulary(identity).including(self._ids)

    @cached_property
    def network(self) -> Network:
        """Loaded when first needed: transformers alone takes seconds to import."""
        return self.load_network().freeze(self.adapter)

    def load_network(self) -> Network:
        return Network(self.name, self.folder, list(self._ids.values()), self.compute)


class View(Decoder):
    """Its memory is the prompt's cache, and its state the answer's."""

    architecture = "vlm"
    needs_frames = True
    takes = frozenset({"beam_size", "prompt", "frames", "max_tokens"})
    max_tokens = 40
    beam_size = 3

    def __init__(self, vlm: Vlm, settings: VlmSettings | None = None) -> None:
        self.vlm, self.settings = vlm, settings or VlmSettings()
        self.vocabulary, self.pretrained = vlm.vocabulary, (vlm.address,)
        self.identity = repr((vlm.address, stamp(vlm.folder), self.settings))

    @property
    def device(self) -> torch.device:
        return self.vlm.compute.device

    @cached_property
    def network(self) -> Network:
        return self.vlm.network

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
        if self.settings.close_up:
            return close_ups(video, segment, self.settings.frames, self.side)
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
        cache = Cache(memory, state)
        position = ids.new_full((1, 1), len(self.prompt_ids) - 1 + said)
        hidden = self.network.answer(ids.reshape(-1, 1), position, cache).view(*ids.shape, -1)
        return self.network.logits(hidden).log_softmax(2, torch.float32), tuple(cache.written)

    def forced(self, targets: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """The logits of each real token of `targets` (segments x sentences x length), and those.

        A segment's sentences follow its one prompt end to end, each blind to the others.
        """
        ids = self.network.token_ids[targets.clamp(min=0)].roll(1, dims=2)
        ids[..., 0] = self.prompt_ids[-1]
        real = (targets != PADDING).flatten(1)
        order = (~real).argsort(dim=1, stable=True)[:, : int(real.sum(dim=1).max())]
        sentence, place = order // targets.shape[2], order % targets.shape[2]  # segments x tokens
        is_same = sentence[:, :, None] == sentence[:, None]
        visible = is_same & (place[:, :, None] >= place[:, None])
        hidden = self.network.answer(
            ids.flatten(1).gather(1, order),
            len(self.prompt_ids) - 1 + place,
            Cache(memory, visible=visible),
        )
        return self.network.logits(hidden[real.gather(1, order)]), targets.flatten(1)[real]

    def chances(self, targets: Tensor, memory: Memory) -> list[tuple[float, Tensor]]:
        logits, wanted = self.forced(targets, memory)
        table = torch.zeros(targets.shape, device=targets.device)
        table[targets != PADDING] = -cross_entropy(logits.float(), wanted, reduction="none")
        return [(1.0, table)]

    def to_file(self) -> ModelFile:
        details = {"name": self.vlm.address, **vars(self.settings)}
        return ModelFile(self.architecture, details, self.vlm.adapter)
