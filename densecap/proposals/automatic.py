"""The default: a trained proposer where the features suit it, and change points elsewhere."""

from dataclasses import dataclass

from densecap.features import FeatureSpec, Video
from densecap.proposals.base import Proposals, Proposer
from densecap.proposals.changepoint import Changepoint


@dataclass(frozen=True)
class Automatic:
    """Never asks for more than a video's default features, so it adds no backbone to a run."""

    trained: Proposer

    def specs(self, video: Video) -> tuple[FeatureSpec, ...]:
        return (video.default_spec(),)

    def propose(self, video: Video) -> Proposals:
        suits = self.trained.specs(video) == self.specs(video)
        return (self.trained if suits else Changepoint()).propose(video)
