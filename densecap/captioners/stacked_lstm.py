"""The multi-layer LSTM decoder that ViT-LSTM and its ablation LSTM-LSTM share (Eqs. 7-14)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from densecap.captioners.search import Memory, State
from densecap.captioners.trainable import ModelSettings, TrainableCaptioner
from densecap.captioners.vocabulary import Vocabulary
from densecap.features import FeatureSpec
from densecap.models.settings import require


@dataclass(frozen=True, kw_only=True)
class StackedLstmSettings(ModelSettings):
    width: int  # of the features after their projection
    layers: int = 2
    output_dropout: float = 0.0  # on the words and the last layer; the paper has none
    init_range: float = 0.08  # 0 leaves each kind of layer its usual start
    forget_bias: float = 0.0  # above 0, the state holds on to the video from the first step

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "width", "layers", least=1, most=2**14)
        require(self, "output_dropout", "init_range", least=0, most=1)
        require(self, "forget_bias", least=0, most=10)


class PortableLstm(nn.LSTM):
    """Runs on a GPU as on the CPU: cuDNN would go to float16, and MPS has a dropout of its own."""

    def forward(self, inputs: Any, state: Any = None) -> Any:
        if inputs.is_cpu:
            return super().forward(inputs, state)
        with torch.autocast(inputs.device.type, enabled=False):
            inputs, state = inputs.float(), state and tuple(part.float() for part in state)
            return self.by_layer(inputs, state) if inputs.is_mps else super().forward(inputs, state)

    def by_layer(self, inputs: torch.Tensor, state: Any) -> Any:
        state = state or (inputs.new_zeros(self.num_layers, len(inputs), self.hidden_size),) * 2
        after = []
        for layer, weights in enumerate(self.all_weights):
            inputs = nn.functional.dropout(inputs, self.dropout, self.training and layer > 0)
            own = [part[layer : layer + 1] for part in state]
            inputs, *ended = torch.lstm(inputs, own, [*weights], True, 1, 0, True, False, True)
            after.append(ended)
        return inputs, tuple(map(torch.cat, zip(*after, strict=True)))


class StackedLstmCaptioner(TrainableCaptioner):
    """The video reaches the words through the LSTM's state alone, so there is no memory."""

    settings: StackedLstmSettings

    def __init__(
        self,
        settings: StackedLstmSettings,
        vocabulary: Vocabulary,
        specs: Sequence[FeatureSpec],
        video_slot: int = 0,
    ) -> None:
        super().__init__(settings, vocabulary, specs)
        self.video_slot = video_slot
        self.project = nn.Linear(self.feature_width, settings.width)
        self.decoder = self.new_lstm(video_slot + settings.embedding)
        self.dropout = nn.Dropout(settings.output_dropout)

    def new_lstm(self, inputs: int) -> nn.LSTM:
        """Dropout goes between layers only, never along time (Zaremba et al.)."""
        layers, hidden = self.settings.layers, self.settings.hidden
        dropout = self.settings.dropout if layers > 1 else 0
        return PortableLstm(inputs, hidden, layers, batch_first=True, dropout=dropout)

    @torch.no_grad()
    def initialize(self) -> None:
        """Every weight uniform in a small range, as in the paper; layer norms keep 1 and 0."""
        for module in self.modules():
            if self.settings.init_range and not isinstance(module, nn.LayerNorm):
                for weight in module.parameters(recurse=False):
                    nn.init.uniform_(weight, -self.settings.init_range, self.settings.init_range)
        for name, weight in self.named_parameters():
            if ".bias_hh" in name:
                weight.chunk(4)[1].add_(self.settings.forget_bias)

    @staticmethod
    def first_state(lstm: nn.LSTM, inputs: torch.Tensor) -> State:
        """The state of `lstm` after `inputs`, as segments x 1 beam x layers x hidden."""
        _, state = lstm(inputs)
        return tuple(part.transpose(0, 1)[:, None] for part in state)

    def decode(
        self, tokens: torch.Tensor, memory: Memory, state: State
    ) -> tuple[torch.Tensor, State]:
        batch = tokens.shape[:2]
        words = self.dropout(self.embed(tokens.flatten(0, 1)))
        inputs = nn.functional.pad(words, (self.video_slot, 0))  # the video's slot is now idle
        h, c = (part.flatten(0, 1).transpose(0, 1).contiguous() for part in state)
        hidden, after = self.decoder(inputs, (h, c))
        state = tuple(part.transpose(0, 1).unflatten(0, batch) for part in after)
        return self.dropout(hidden.unflatten(0, batch)), state
