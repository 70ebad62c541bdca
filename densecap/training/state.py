"""Everything that a killed run needs to go on, in one file that is replaced atomically."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from densecap.errors import UsageError
from densecap.models.modelfile import (
    ModelFile,
    read_model,
    under_prefix,
    understanding,
    with_prefix,
)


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
