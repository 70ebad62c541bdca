"""Saying less when unsure: a VLM's sentences, whole and in part, are weighed against evidence.

The evidence is the VLM's own doubt, how far its views disagree, and whether SigLIP sees the same.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from densecap.captioners.base import BatchCaptioner, Caption
from densecap.captioners.decoder import Decoder, Draft
from densecap.events import Segment
from densecap.features import FeatureSpec, Video
from densecap.features.backbones import load_backbone
from densecap.features.backbones.siglip import SIGLIP, STREAM, TextTower
from densecap.ranking import words_of
from densecap.system.devices import Compute

# The log-odds that a sentence is true: a logistic regression on the verdicts of docs/models.md.
PER_LOG_PROBABILITY, PER_COSINE, PER_DISAGREEMENT, BASE = 0.14, 10.2, -0.24, 0.7
USUAL_DISAGREEMENT = 1.0  # stands in where there is one view
GENERALITY = 0.15  # the lead that "a woman" needs over "a person", and "two people" over "people"
# "A person stands" is safe, but says little. These favour a fuller sentence, and leave its score.
PER_WORD, ENOUGH_WORDS, PER_FIT = 0.2, 3, 7.0
HEADING_SCORE = 0.9
MOMENTS = np.array([1, 3, 5]) / 6  # of an event, which SigLIP sees
ALTERNATIVES = 3

_LAST_PHRASE = re.compile(
    r"(.+ (?!(?:is|are|and|look\w*|point\w*|put\w*|plac\w+) )\w+)(?<! in front)(?<! next)"
    r" (?:in front of|next to|in|on|at|near|beside|behind|inside|under|with|from) (?:an?|the) [^,]+"
)
_COUNT = "(?:Two|Three|Four|Five|A group of)"
_GENERAL = {
    r"\b([Aa]|[Tt]he) (?:man|woman|lady|guy)\b": r"\1 person",
    r"\b([Aa]|[Tt]he) (?:boy|girl)\b": r"\1 child",
    rf"^(?!A group of \w+ \w+s\b){_COUNT} (?:people|men|women)\b": "People",
    r"^A person and a person\b": "People",
    r"(^A (person|child)\b.*) a \2\b": r"\1 another \2",
}
_NO_FULLER = re.compile(f"^(?:A video shows|{_COUNT}) ")
_POSSESSIVE = re.compile(r"\b(?:his|her)(?= (?!(?:and|to|in|on|a|the)\b)\w)")


class Seen(NamedTuple):
    heading: str  # of a slide, which then needs no more
    observation: Any = None
    look: Any = None  # SigLIP's vector


class Checked(BatchCaptioner):
    needs_frames = True

    def __init__(self, captioner: BatchCaptioner, compute: Compute) -> None:
        self.captioner, self.compute = captioner, compute
        self.takes, self.pretrained = captioner.takes, captioner.pretrained
        self.specs, self.identity = captioner.specs, f"{captioner.identity} checked by {self.spec}"

    @cached_property
    def spec(self) -> FeatureSpec:
        """That of `search`, so that with a store each frame is encoded once for both."""
        return load_backbone(SIGLIP).spec(STREAM)

    @cached_property
    def texts(self) -> TextTower:
        return TextTower(self.spec, self.compute)

    @property
    def batch_size(self) -> int:
        return self.captioner.batch_size

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Seen]:
        return [self._observe(video, segment) for segment in segments]

    def _observe(self, video: Video, segment: Segment) -> Seen:
        if heading := video.heading(segment):
            return Seen(heading)
        return Seen("", self.captioner.observe(video, [segment])[0], self.look(video, segment))

    def look(self, video: Video, segment: Segment) -> np.ndarray:
        times = segment.start + MOMENTS * (segment.end - segment.start)
        return video.some_rows(self.spec, times).mean(axis=0)

    def write(self, observations: Sequence[Seen]) -> list[Caption]:
        drafts = iter(self._drafts([seen.observation for seen in observations if not seen.heading]))
        return [
            Caption(f'A slide reads "{seen.heading}".', HEADING_SCORE)
            if seen.heading
            else self.choose(next(drafts), seen.look)
            for seen in observations
        ]

    def _drafts(self, observations: Sequence[Any]) -> Sequence[Sequence[Draft]]:
        if isinstance(self.captioner, Decoder):
            return self.captioner.drafts(observations)
        drafts = []
        for caption in self.captioner.write(observations) if observations else ():
            words = re.findall(r"\s*\S+", caption.sentence)  # each is taken to be as doubtful
            chances = np.full((1, len(words)), math.log(max(caption.score, 1e-3)))
            drafts.append([Draft(caption.sentence, words, chances[0], chances)])
        return drafts

    def choose(self, drafts: Sequence[Draft], look: np.ndarray) -> Caption:
        odds: dict[str, float] = {}
        for sentence, own in (version for draft in drafts for version in _versions(draft)):
            odds[sentence] = max(own, odds.get(sentence, own))
        said = [*odds]
        fits = self.texts.embed(said) @ look
        seen = [*odds.values()] + PER_COSINE * fits
        lengths = [len(words_of(_NO_FULLER.sub("", sentence))) for sentence in said]
        best, *others = np.argsort(
            -seen - PER_FIT * fits - PER_WORD * np.minimum(lengths, ENOUGH_WORDS)
        )
        alternatives = [said[other] for other in others[:ALTERNATIVES]]
        return Caption(said[best], float(expit(seen[best])), alternatives)


def _versions(draft: Draft) -> Iterator[tuple[str, float]]:
    """The sentence and what it implies, each with its log-odds before SigLIP has looked."""
    lengths = {draft.sentence: len(draft.chances)}
    if cut := _LAST_PHRASE.fullmatch(draft.sentence):
        lengths[f"{cut[1]}."] = sum(end <= cut.end(1) for end in accumulate(map(len, draft.pieces)))
    for sentence, length in lengths.items():
        views = draft.by_view[:, :length]
        gap = np.ptp(views, axis=0).max(initial=0) if len(views) > 1 else USUAL_DISAGREEMENT
        odds = BASE + PER_LOG_PROBABILITY * draft.chances[:length].sum() + PER_DISAGREEMENT * gap
        yield sentence, odds
        general = sentence
        for particular, wider in _GENERAL.items():
            general = re.sub(particular, wider, general)
        if general != sentence:
            yield _POSSESSIVE.sub("their", general), odds + GENERALITY
