"""Finding a video's events: proposers rank candidates, and `choose_story` picks from them."""

from collections.abc import Callable

from densecap.devices import Compute
from densecap.proposals.base import Proposals, Proposer
from densecap.proposals.changepoint import Changepoint
from densecap.proposals.story import choose_story
from densecap.proposals.uniform import Uniform

__all__ = ["DEFAULT_PROPOSER", "PROPOSERS", "Proposals", "Proposer", "choose_story"]

PROPOSERS: dict[str, Callable[[Compute], Proposer]] = {
    "changepoint": lambda compute: Changepoint(),
    "uniform": lambda compute: Uniform(),
}
DEFAULT_PROPOSER = "changepoint"
