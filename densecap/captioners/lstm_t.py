"""LSTM-T: a two-layer LSTM with temporal attention (ActivityNet Challenge 2018, Eqs. 1-3).

An LSTM's gates are linear in its joined input, so each part of that input has its own matrix
here, and a part that does not depend on the step is multiplied only once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import nn

from densecap.captioners.beam import Memory, State
from densecap.captioners.lstm import ModelSettings, RecurrentLinear, TrainableCaptioner
from densecap.captioners.vocabulary import Vocabulary
from densecap.features import FeatureSpec
from densecap.models.files import require


@dataclass(frozen=True, kw_only=True)
class LstmTSettings(ModelSettings):
    attention: int
    projection: int = 0  # if set, v_i is a learnt projection of the features to this width

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "attention", least=1, most=2**14)
        require(self, "projection", least=0, most=2**14)


class LstmT(TrainableCaptioner):
    architecture = "lstm-t"
    per_step = ("gates1_of_hidden", "w_h", "gates2_of_hidden", "gates2_of_video", "output")
    presets: ClassVar = {
        "paper": LstmTSettings(
            rows=25,
            hidden=1000,
            attention=512,
            embedding=512,
            dropout=0.5,
            max_tokens=30,
            beam_size=3,
        ),
        "small": LstmTSettings(
            rows=8,
            hidden=256,
            attention=128,
            embedding=256,
            projection=256,
            dropout=0.3,
            feature_dropout=0.5,
            normalize=True,
            max_tokens=30,
            beam_size=3,
        ),
    }

    def __init__(
        self, settings: LstmTSettings, vocabulary: Vocabulary, specs: Sequence[FeatureSpec]
    ) -> None:
        super().__init__(settings, vocabulary, specs)
        width, gates = settings.projection or self.feature_width, 4 * settings.hidden
        self.project = (
            nn.Sequential(nn.Linear(self.feature_width, width), nn.ReLU(), self.dropout)
            if settings.projection
            else nn.Identity()
        )
        # f1 of Eq. 1; `embed` is W_s
        self.gates1_of_word = RecurrentLinear(settings.embedding, gates)
        self.gates1_of_mean = nn.Linear(width, gates)
        self.gates1_of_hidden = RecurrentLinear(2 * settings.hidden, gates)
        # Eq. 2
        self.w_f = nn.Linear(width, settings.attention, bias=False)
        self.w_h = RecurrentLinear(settings.hidden, settings.attention)
        self.w_a = nn.Linear(settings.attention, 1, bias=False)
        # f2 of Eq. 3
        self.gates2_of_video = RecurrentLinear(width, gates)
        self.gates2_of_hidden = RecurrentLinear(2 * settings.hidden, gates, bias=True)
        self.word_gates: torch.Tensor | None  # every word's share, once frozen
        self.register_buffer("word_gates", None, persistent=False)

    def encode(self, rows: torch.Tensor) -> tuple[Memory, State]:
        v = self.project(rows)  # segments x K x features
        # Once frozen, beams times steps outnumber the K rows, so each row's share of the gates
        # is cheaper than that of each attended mixture.
        values = v if self.word_gates is None else self.gates2_of_video(v)
        memory = self.gates1_of_mean(v.mean(dim=1, keepdim=True)), self.w_f(v), values
        zeros = rows.new_zeros(len(rows), 1, self.settings.hidden)
        return memory, (zeros, zeros, zeros, zeros)

    def decode(
        self, tokens: torch.Tensor, memory: Memory, state: State
    ) -> tuple[torch.Tensor, State]:
        mean_gates, keys, values = memory
        h1, c1, h2, c2 = state  # segments x beams x hidden
        if self.word_gates is None:
            word_gates = self.gates1_of_word(self.dropout(self.embed(tokens)))
        else:
            word_gates = self.word_gates[tokens]
        outputs = []
        for word in word_gates.unbind(dim=2):
            recurrent = self.gates1_of_hidden(torch.cat([h2, h1], dim=2))
            h1, c1 = _lstm_update(recurrent + word + mean_gates, c1)  # Eq. 1

            a = self.w_a(torch.tanh(keys[:, None] + self.w_h(h1)[:, :, None]))[..., 0]  # Eq. 2
            attended = a.softmax(dim=2) @ values  # segments x beams x K, times the K rows

            video = self.gates2_of_video(attended) if self.word_gates is None else attended
            recurrent = self.gates2_of_hidden(torch.cat([h1, h2], dim=2))
            h2, c2 = _lstm_update(recurrent + video, c2)  # Eq. 3
            outputs.append(h2)
        return self.dropout(torch.stack(outputs, dim=2)), (h1, c1, h2, c2)

    def freeze(self) -> Self:
        super().freeze()
        self.word_gates = self.gates1_of_word(self.embed.weight)
        return self


def _lstm_update(gates: torch.Tensor, cell: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=-1)
    cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
    return output_gate.sigmoid() * cell.tanh(), cell
