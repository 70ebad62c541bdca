"""What the training loop needs: a thing to be learnt, settings, and the state that resumes it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from densecap.errors import UsageError
from densecap.models.files import (
    ModelFile,
    read_model,
    require,
    under_prefix,
    understanding,
    with_prefix,
)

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


@dataclass
class Position:
    """How far a run has come. Random numbers are seeded from it, so they need no saving."""

    epoch: int = 0
    batch: int = 0  # within the epoch
    step: int = 0
    loss_sum: float = 0.0  # within the epoch
    best_score: float = -math.inf
    best_epoch: int = 0
    history: list[dict[str, float]] = field(default_factory=list)


@dataclass
class TrainingState:
    task: torch.nn.Module
    optimizer: torch.optim.Optimizer
    recipe: dict[str, Any]  # what must be the same for a run to be resumed
    position: Position = field(default_factory=Position)
    best: dict[str, torch.Tensor] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        tensors = with_prefix("last", self.task.state_dict()) | with_prefix("best", self.best)
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= with_prefix(f"optimizer/{index}", moments)
        details = {"position": asdict(self.position), "recipe": self.recipe}
        ModelFile("training-state", details, tensors).write(path)

    def read(self, path: Path) -> None:
        stored = read_model(path)
        with understanding(path):
            for key, was in stored.details["recipe"].items():
                if self.recipe.get(key) != was:
                    raise UsageError(
                        f"{path} is from a run whose {key} was {was}, not {self.recipe.get(key)}. "
                        "Repeat that run's command, or leave out `resume` to start again."
                    )
            self.position = Position(**stored.details["position"])
            self.task.load_state_dict(under_prefix("last", stored.tensors))
            self.best = under_prefix("best", stored.tensors)
            optimizer = self.optimizer.state_dict()
            for index in optimizer["param_groups"][0]["params"]:
                if moments := under_prefix(f"optimizer/{index}", stored.tensors):
                    optimizer["state"][index] = moments
            self.optimizer.load_state_dict(optimizer)
