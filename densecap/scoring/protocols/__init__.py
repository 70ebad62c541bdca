"""The public evaluators' ways from two files to a tally, one module each."""

from densecap.scoring.engines import Engine
from densecap.scoring.lineup import Lineup
from densecap.scoring.options import Options
from densecap.scoring.protocols import activitynet, proposals, soda, whole_videos
from densecap.scoring.tally import Tally

DETECTION = "detection"  # the recall, precision and F1 of 2018 and 2021, without sentences


def run(protocol: str, lineup: Lineup, options: Options, engine: Engine | None) -> Tally:
    """Only the protocols that read sentences are given an engine."""
    if protocol == "proposals":
        return proposals.tally(lineup, options)
    if engine is None or protocol in activitynet.FILLERS:
        return activitynet.tally(lineup, options, engine)
    if protocol == "soda":
        return soda.tally(lineup, options, engine)
    if protocol == "clips":
        return whole_videos.tally_clips(lineup, engine)
    return whole_videos.tally_paragraphs(lineup, engine)
