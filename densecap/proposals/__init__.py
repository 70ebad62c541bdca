"""Finding a video's events: proposers rank candidates, and `choose_story` picks from them."""

from collections.abc import Callable
from pathlib import Path

from densecap.models.modelfile import BUNDLED
from densecap.proposals.base import Proposals, Proposer
from densecap.proposals.changepoint import Changepoint
from densecap.proposals.story import choose_story
from densecap.proposals.three_stage import ThreeStage
from densecap.proposals.uniform import Uniform
from densecap.system.devices import Compute

__all__ = [
    "DEFAULT_PROPOSER",
    "PROPOSERS",
    "Proposals",
    "Proposer",
    "choose_story",
    "load_proposer_file",
]

BUNDLED_PROPOSER = BUNDLED / "three-stage.safetensors"


def load_proposer_file(path: Path, compute: Compute) -> Proposer:
    """A model written by `densecap train proposer`."""
    return ThreeStage.read(path, compute.device)


PROPOSERS: dict[str, Callable[[Compute], Proposer]] = {
    "changepoint": lambda compute: Changepoint(),
    "three-stage": lambda compute: load_proposer_file(BUNDLED_PROPOSER, compute),
    "uniform": lambda compute: Uniform(),
}
DEFAULT_PROPOSER = "changepoint"
