"""ViT-LSTM: a transformer encodes the rows, and an LSTM reads them and then speaks.

From "Video captioning based on vision transformer and reinforcement learning" (2022). Its ablation
LSTM-LSTM has the same decoder (Eqs. 7-14), and passes on only an LSTM encoder's last state.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn

from densecap.captioners.beam import Memory, State
from densecap.captioners.lstm import ModelSettings, TrainableCaptioner
from densecap.captioners.vocabulary import Vocabulary
from densecap.errors import UsageError
from densecap.features import FeatureSpec
from densecap.models.files import require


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


@dataclass(frozen=True, kw_only=True)
class VitLstmSettings(StackedLstmSettings):
    blocks: int
    heads: int
    mlp: int
    encoder_dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "blocks", "heads", "mlp", least=1, most=2**14)
        require(self, "encoder_dropout", least=0, most=1)
        if self.width % self.heads:
            raise UsageError(f"The setting heads must divide width, which is {self.width}.")


class VitLstm(StackedLstmCaptioner):
    architecture = "vit-lstm"
    presets: ClassVar = {
        "paper": VitLstmSettings(
            rows=50,
            width=1024,
            blocks=12,
            heads=16,
            mlp=4096,
            hidden=1024,
            embedding=512,
            dropout=0.5,
            max_tokens=20,
            beam_size=5,
        ),
        "small": VitLstmSettings(
            rows=8,
            width=256,
            blocks=2,
            heads=4,
            mlp=512,
            hidden=256,
            embedding=256,
            dropout=0.2,
            output_dropout=0.2,
            init_range=0.0,
            forget_bias=2.0,
            feature_dropout=0.5,
            normalize=True,
            max_tokens=24,
            beam_size=5,
        ),
    }

    def __init__(
        self, settings: VitLstmSettings, vocabulary: Vocabulary, specs: Sequence[FeatureSpec]
    ) -> None:
        super().__init__(settings, vocabulary, specs, video_slot=settings.width)
        self.positions = nn.Parameter(0.02 * torch.randn(settings.rows, settings.width))
        self.blocks = nn.Sequential(*(_block(settings) for _ in range(settings.blocks)))
        self.norm = nn.LayerNorm(settings.width)
        self.initialize()

    def encode(self, rows: torch.Tensor) -> tuple[Memory, State]:
        z = self.blocks(self.project(rows) + self.positions)  # Eqs. 4 and 5
        x = self.norm(z)  # Eq. 6
        # Eq. 15: the n encoded rows go in first, with the word's slot idle.
        return (), self.first_state(
            self.decoder, nn.functional.pad(x, (0, self.settings.embedding))
        )


def _block(settings: VitLstmSettings) -> nn.Module:
    return nn.TransformerEncoderLayer(
        settings.width,
        settings.heads,
        settings.mlp,
        settings.encoder_dropout,
        activation="gelu",
        batch_first=True,
        norm_first=True,
    )


class LstmLstm(StackedLstmCaptioner):
    architecture = "lstm-lstm"
    presets: ClassVar = {
        "paper": StackedLstmSettings(
            rows=50,
            width=1024,
            hidden=1024,
            embedding=512,
            dropout=0.5,
            max_tokens=20,
            beam_size=5,
        ),
        "small": StackedLstmSettings(
            rows=8,
            width=256,
            hidden=256,
            embedding=256,
            dropout=0.2,
            output_dropout=0.2,
            init_range=0.0,
            forget_bias=2.0,
            feature_dropout=0.5,
            normalize=True,
            max_tokens=24,
            beam_size=5,
        ),
    }

    def __init__(
        self, settings: StackedLstmSettings, vocabulary: Vocabulary, specs: Sequence[FeatureSpec]
    ) -> None:
        super().__init__(settings, vocabulary, specs)
        self.encoder = self.new_lstm(settings.width)
        self.initialize()

    def encode(self, rows: torch.Tensor) -> tuple[Memory, State]:
        return (), self.first_state(self.encoder, self.project(rows))
