"""The public evaluators' ways from two files to a tally, and which of them suit the files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

from densecap.errors import InputError, UsageError
from densecap.events import Timeline
from densecap.options import Scoring
from densecap.scoring.engines import Engine
from densecap.scoring.lineup import Lineup, sentences_of
from densecap.scoring.metrics.meaning import Meaning
from densecap.scoring.protocols import activitynet, proposals, soda, whole_videos
from densecap.scoring.tally import Tally
from densecap.system.console import log

DETECTION = "detection"  # the recall, precision and F1 of 2018 and 2021, without sentences
WHOLE_VIDEOS = ("clips", "paragraph")
WITHOUT_SENTENCES = (DETECTION, "proposals")
_WITH_THRESHOLDS = {"2018", "2021", *WITHOUT_SENTENCES}
_WITH_SENTENCES = {"2018", "2021", "soda", *WHOLE_VIDEOS}


@dataclass(frozen=True)
class Scorer:
    """One protocol, ready to score any predictions. Only those that read sentences have engines."""

    protocol: str
    options: Scoring
    engine: Engine | None
    meaning: Meaning | None

    def tally(self, lineup: Lineup) -> Tally:
        if self.protocol == "proposals":
            return proposals.tally(lineup, self.options)
        if self.engine is None or self.protocol in activitynet.FILLERS:
            return activitynet.tally(lineup, self.options, self.engine, self.meaning)
        if self.protocol == "soda":
            return soda.tally(lineup, self.options, self.engine, self.meaning)
        if self.protocol == "clips":
            return whole_videos.tally_clips(lineup, self.engine, self.meaning)
        return whole_videos.tally_paragraphs(lineup, self.engine, self.meaning)


@dataclass(frozen=True)
class _Kind:
    """What one side holds. A side of empty lists holds whatever is asked of it."""

    timed: bool
    worded: bool

    @classmethod
    def of(cls, column: Iterable[Timeline | None]) -> Self:
        videos = [video for video in column if video and (video.events or video.descriptions)]
        return cls(
            not videos or any(video.events for video in videos),
            not videos or any(map(sentences_of, videos)),
        )


def choose_protocols(lineups: Sequence[Lineup], options: Scoring) -> tuple[str, ...]:
    """Protocols that every one of the sets of predictions can be scored by."""
    protocols = _choose(lineups, options.protocol)
    for flag, given, users in (
        ("`tious`", options.tious, _WITH_THRESHOLDS),
        ("`max_proposals_per_video`", options.max_proposals_per_video, _WITH_THRESHOLDS),
        ("`soda_references`", options.soda_references != "mean", {"soda"}),
        ("`meaning`", options.meaning or None, _WITH_SENTENCES),
    ):
        if given and users.isdisjoint(protocols):
            log.warning("%s has no effect on the protocol '%s'.", flag, protocols[0])
    return protocols


def _choose(lineups: Sequence[Lineup], protocol: str | None) -> tuple[str, ...]:
    kinds = [(lineup.source, _Kind.of(lineup.predictions)) for lineup in lineups]
    kinds += [("a reference file", _Kind.of(column)) for column in lineups[0].references]
    untimed = next((side for side, kind in kinds if not kind.timed), None)
    wordless = next((side for side, kind in kinds if not kind.worded), None)
    if untimed and wordless:
        raise InputError(
            f"There is nothing to compare: {wordless} has no sentences, and {untimed} has no "
            "times. Score captions against sentences, and proposals against timed events."
        )
    if protocol is None:
        if untimed:
            return ("paragraph",) if any(map(_are_paragraphs, lineups)) else ("clips",)
        return (DETECTION, "proposals") if wordless else ("2018", "soda")
    if untimed and protocol not in WHOLE_VIDEOS:
        raise UsageError(
            f"The protocol '{protocol}' needs times, and {untimed} has none. "
            "Use `protocol='clips'` or `protocol='paragraph'`."
        )
    if wordless and protocol in ("2018", "2021"):
        log.warning("Only the times are scored, because %s has no sentences.", wordless)
        return (DETECTION,)
    if wordless and protocol != "proposals":
        raise UsageError(
            f"The protocol '{protocol}' needs sentences, and {wordless} has none. "
            "Use `protocol='proposals'`."
        )
    return (protocol,)


def _are_paragraphs(lineup: Lineup) -> bool:
    """Whether one side tells a video in several events and the other in one text."""
    references = [video for video in chain(*lineup.references) if video]
    if any(len(video.descriptions) > 1 for video in references):
        return False
    return any(video and len(video.events) > 1 for video in chain(lineup.predictions, references))
