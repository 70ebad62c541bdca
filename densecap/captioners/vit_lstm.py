"""ViT-LSTM: a transformer encodes the rows, and an LSTM reads them and then speaks.

From "Video captioning based on vision transformer and reinforcement learning" (2022).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import nn

from densecap.captioners.search import Memory, State
from densecap.captioners.stacked_lstm import StackedLstmCaptioner, StackedLstmSettings
from densecap.captioners.vocabulary import Vocabulary
from densecap.errors import UsageError
from densecap.features import FeatureSpec
from densecap.models.settings import require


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
