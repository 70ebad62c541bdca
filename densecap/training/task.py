"""What the training loop needs from a thing to be learnt, and the settings of the loop."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from densecap.models.settings import require

# By name: a term summed over the batch, and the count that makes it a mean. The loop divides
# by the count over all processes, so that their update equals that of one joined batch.
Losses = dict[str, tuple[torch.Tensor, torch.Tensor | float]]


@dataclass(frozen=True)
class LoopSettings:
    epochs: int = 30
    batch_size: int = 64  # over all processes together
    learning_rate: float = 1e-4
    warmup_steps: int = 0
    decay: float = 0.9  # multiplies the learning rate after each epoch
    halving_steps: int = 0  # if not 0, the learning rate also halves in this many steps
    weight_decay: float = 0.0
    clip_norm: float = 10.0
    patience: int = 5  # epochs below the best validation score before training stops
    seed: int = 0
    save_seconds: float = 600.0  # the state is saved this often, and after each epoch

    def __post_init__(self) -> None:
        require(self, "epochs", "batch_size", "patience", least=1)
        require(self, "learning_rate", "warmup_steps", "weight_decay", "clip_norm", least=0)
        require(self, "seed", "save_seconds", "halving_steps", least=0)
        require(self, "decay", least=0, most=1)

    def rate(self, epoch: int, step: int) -> float:
        """The schedule. It ignores `epochs`, so that a finished run can be resumed for more."""
        rate = self.learning_rate * min(1, (step + 1) / (self.warmup_steps + 1)) * self.decay**epoch
        return rate * 0.5 ** (step / (self.halving_steps or math.inf))


class Task(torch.nn.Module, ABC):
    """Examples, a loss and a validation score. Its parameters that need gradients are trained."""

    metric: str  # the key of `validate` that picks the best epoch; higher is better

    @abstractmethod
    def __len__(self) -> int:
        """The number of training examples."""

    @abstractmethod
    def batch(self, indices: Sequence[int], epoch: int) -> Any:
        """Read examples. Runs ahead on a thread: any chance must be seeded by epoch and index."""

    @abstractmethod
    def forward(self, batch: Any) -> Losses:
        """The terms of the loss, already weighted; always the same keys, in the same order."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Scores on held-out data. Called in evaluation mode, without gradients."""
