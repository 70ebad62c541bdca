"""The learnt proposer: curves, then anchors, then a re-ranker. Spans inside it count steps."""

from densecap.proposals.three_stage.model import ThreeStage
from densecap.proposals.three_stage.settings import PRESETS, STAGES, Settings

__all__ = ["PRESETS", "STAGES", "Settings", "ThreeStage"]
