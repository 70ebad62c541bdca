"""Training the VLM: low-rank adapters (Hu et al., 2022) on its connector and language model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from densecap.captioners.beam import Memory, State
from densecap.captioners.vlm import View, VlmSettings
from densecap.captioners.vlm_network import Network
from densecap.errors import UsageError
from densecap.events import Segment
from densecap.features import Video
from densecap.models.files import ModelFile, require
from densecap.system.files import digest, replacing, stamp

ADAPTED_LAYERS = r"(connector|text)\..*proj"


@dataclass(frozen=True)
class AdapterSettings(VlmSettings):
    prompt: str = "Provide a one-sentence caption for what happens in the video."
    size: int = 384
    rank: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "rank", least=1, most=256)

    @classmethod
    def of(cls, parent: View) -> "AdapterSettings":
        if not parent.vlm.adapter:
            return cls(like_default=parent.settings.like_default)
        return cls(**vars(parent.settings), rank=min(next(iter(parent.vlm.adapter.values())).shape))


class TrainableVlm(View, nn.Module):
    """Only the adapters are its parameters, so only they are saved.

    The frozen vision tower sees each segment once: what it makes is kept in the folder `seen`.
    """

    settings: AdapterSettings

    def __init__(self, parent: View, settings: AdapterSettings, seen: Path) -> None:
        nn.Module.__init__(self)
        View.__init__(self, parent.vlm, settings)
        self.compute = parent.vlm.compute
        self._seen = seen / digest(
            (stamp(self.vlm.folder), settings.frames, settings.close_up, self.side, self.compute)
        )
        self.adapter = {n: w for n, w in self.network.named_parameters() if w.requires_grad}
        self.weights = nn.ParameterList(self.adapter.values())
        self.adapter = {name.replace(".default.weight", ""): w for name, w in self.adapter.items()}
        for name, weight in parent.vlm.adapter.items():
            if weight.shape != self.adapter[name].shape:
                raise UsageError("With `init`, the rank is fixed. Leave it out of `settings`.")
            self.adapter[name].data.copy_(weight)

    @cached_property
    def network(self) -> Network:
        import peft

        network, rank = self.vlm.load_network(), self.settings.rank
        config = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=ADAPTED_LAYERS)
        peft.inject_adapter_in_model(config, network)
        for weight in network.parameters():
            if weight.requires_grad:  # in bfloat16, small updates would be rounded away
                weight.data = weight.data.float()
        return network

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Tensor]:
        """Patches, since the connector is being trained."""
        paths = [self._seen / digest((video.identity, segment)) for segment in segments]
        for segment, path in zip(segments, paths, strict=True):
            if not path.exists():
                patches = self.patches(self.frames(video, segment)).to("cpu", torch.bfloat16)
                with replacing(path) as temporary:
                    temporary.write_bytes(safetensors.torch.save({"patches": patches}))
        return [safetensors.torch.load(path.read_bytes())["patches"] for path in paths]

    def start(self, observations: Sequence[Tensor]) -> tuple[Memory, State]:
        moved = (patches.to(self.device, self.compute.dtype) for patches in observations)
        return super().start([self.network.connect(patches) for patches in moved])

    def forward(
        self, targets: Tensor, memory: Memory, state: State, seen: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Teacher forcing, as for the other trainable captioners, but no word is ever hidden."""
        return self.forced(targets, memory)

    def to_file(self) -> ModelFile:
        file = super().to_file()
        details = {k: v for k, v in file.details.items() if k != "rank"}
        return replace(file, details=details, tensors=self.adapter)
