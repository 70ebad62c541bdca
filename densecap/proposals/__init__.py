"""Finding a video's events: proposers rank candidates, and `select_events` picks from them."""

import os
from pathlib import Path

from densecap.errors import UsageError
from densecap.models.files import BUNDLED
from densecap.proposals.base import Proposals, Proposer, RankingProposer, Uniform, UsersProposer
from densecap.proposals.changepoint import Changepoint
from densecap.proposals.selection import select_events
from densecap.proposals.three_stage import ThreeStage
from densecap.registry import PROPOSERS
from densecap.system.devices import Compute
from densecap.system.files import PathLike, stamp

__all__ = ["Proposals", "Proposer", "RankingProposer", "load_proposer", "select_events"]

BUNDLED_PROPOSER = BUNDLED / "three-stage.safetensors"


def load_proposer(choice: PathLike | Proposer, compute: Compute) -> RankingProposer:
    """From a name in the registry, a file that `train` wrote, or a user's object."""
    if isinstance(choice, str | os.PathLike):
        entry = PROPOSERS.find(choice)
        if entry is None:
            return load_proposer_file(PROPOSERS.file(choice), compute)
        choice = entry.create(choice, compute)
    if not isinstance(choice, Proposer):
        raise UsageError(f"{choice!r:.80} is not a name, a file or an instance of `Proposer`.")
    return choice if isinstance(choice, RankingProposer) else UsersProposer(choice)


def load_proposer_file(path: Path, compute: Compute) -> RankingProposer:
    identity, proposer = stamp(path), ThreeStage.read(path, compute.device)
    proposer.identity, proposer.learnt = identity, path != BUNDLED_PROPOSER
    return proposer


def built_in(name: str, compute: Compute) -> RankingProposer:
    if name == "three-stage":
        return load_proposer_file(BUNDLED_PROPOSER, compute)
    return Uniform() if name == "uniform" else Changepoint()
