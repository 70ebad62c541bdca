"""LSTM-LSTM, the ViT-LSTM paper's ablation: only an LSTM encoder's last state is passed on."""

from collections.abc import Sequence
from typing import ClassVar

import torch

from densecap.captioners.search import Memory, State
from densecap.captioners.stacked_lstm import StackedLstmCaptioner, StackedLstmSettings
from densecap.captioners.vocabulary import Vocabulary
from densecap.features import FeatureSpec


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
