"""A second opinion: SigLIP picks among a VLM's sentences, and says how well the best one fits.

A VLM is as sure of what it invents as of what it sees, so its own probability is a poor score.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from scipy.special import expit

from densecap.captioners.base import BatchCaptioner, Caption
from densecap.captioners.vlm import Vlm
from densecap.events import Segment
from densecap.features import Video
from densecap.features.backbones import encoder, load_backbone
from densecap.features.backbones.siglip import SIGLIP, STREAM, TextTower
from densecap.system.devices import Compute

# Chosen on the validation and training clips of docs/models.md.
MATCH_WEIGHT = 10.0  # of the cosine, beside the mean log-probability of a sentence's tokens
EVEN_COSINE, STEEPNESS = 0.05, 40.0  # the logistic curve from a cosine to a score
LEAST_PRESENCE = -0.005  # below it, a sentence may not name a person

_PLACES = ("a room", "a kitchen", "a street", "a field", "a stage", "a garden")
_SOMEONE = ("a person", "a man", "a woman", "a child", "people", "hands", "a face")
_NO_ONE = ("nobody", "an empty place", "an object", "an animal", "a landscape", "text")
WITH_PEOPLE = (
    *(f"a photo of {who}." for who in _SOMEONE),
    *(f"{('a man', 'a woman', 'people')[n % 3]} in {place}." for n, place in enumerate(_PLACES)),
)
WITHOUT_PEOPLE = tuple(f"a photo of {what}." for what in _NO_ONE + _PLACES)


class Judged(BatchCaptioner):
    needs_frames = True

    def __init__(self, decoder: Vlm, compute: Compute) -> None:
        self.decoder, self.compute, self.specs = decoder, compute, decoder.specs
        self.backbone = load_backbone(SIGLIP)
        self.identity = f"{decoder.identity} judged by {self.backbone.spec(STREAM)}"

    @property
    def batch_size(self) -> int:
        return self.decoder.batch_size

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Any]:
        shown = (self.decoder.frames(video, segment) for segment in segments)
        return [(self.decoder.see(frames), self.look(frames)) for frames in shown]

    def look(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        """SigLIP's vector of each frame that is not a repeat."""
        steps = self.backbone.streams[STREAM]
        small = [
            cv2.resize(frame, (steps.size, steps.size), interpolation=cv2.INTER_AREA)
            for frame in {id(frame): frame for frame in frames}.values()
        ]
        return encoder(self.backbone.network, steps, self.compute).encode(np.stack(small))

    def write(self, observations: Sequence[Any]) -> list[Caption]:
        captions: dict[int, Caption] = {}
        peopled = [self.presence(look) >= LEAST_PRESENCE for _, look in observations]
        for people in set(peopled):
            group = [index for index, has in enumerate(peopled) if has == people]
            seen, looks = zip(*(observations[index] for index in group), strict=True)
            found = self.decoder.candidates(seen, self.decoder.beam_size, people)
            captions |= dict(zip(group, map(self._best, found, looks), strict=True))
        return [captions[index] for index in range(len(observations))]

    def presence(self, look: np.ndarray) -> float:
        """How much more the likeliest frame shows someone than no one."""
        return float((look @ self._towards_people).max())

    def cosines(self, sentences: Sequence[str], look: np.ndarray) -> np.ndarray:
        return self.texts.embed(sentences) @ look.mean(axis=0)

    def _best(self, candidates: Sequence[Caption], look: np.ndarray) -> Caption:
        sentences, confidences = zip(*candidates, strict=True)
        cosines = self.cosines(sentences, look)
        best = np.argmax([*map(math.log, confidences)] + MATCH_WEIGHT * cosines)
        return sentences[best], float(expit(STEEPNESS * (cosines[best] - EVEN_COSINE)))

    @cached_property
    def texts(self) -> TextTower:
        return TextTower(self.backbone.spec(STREAM), self.compute)

    @cached_property
    def _towards_people(self) -> np.ndarray:
        someone, no_one = self.texts.embed(WITH_PEOPLE), self.texts.embed(WITHOUT_PEOPLE)
        return someone.mean(axis=0) - no_one.mean(axis=0)
