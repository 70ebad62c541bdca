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
from densecap.captioners.decoder import Decoder
from densecap.captioners.recognising import Recogniser
from densecap.captioners.vlm import View
from densecap.captioners.wording import names_people
from densecap.events import Segment
from densecap.features import Video
from densecap.features.backbones import encoder, load_backbone
from densecap.features.backbones.siglip import SIGLIP, STREAM, TextTower
from densecap.system.devices import Compute

# Chosen on the validation and training clips of docs/models.md.
MATCH_WEIGHT = 10.0  # of the cosine, beside the mean log-probability of a sentence's tokens
EVEN_COSINE, STEEPNESS = 0.05, 40.0  # the logistic curve from a cosine to a score


class Checked(BatchCaptioner):
    needs_frames = True

    def __init__(self, decoder: Decoder, view: View, compute: Compute) -> None:
        """`view` chooses the frames."""
        self.view, self.takes, self.pretrained = view, decoder.takes, decoder.pretrained
        self.decoder, self.compute, self.specs = decoder, compute, decoder.specs
        self.backbone, self.recogniser = load_backbone(SIGLIP), Recogniser.bundled()
        self.identity = f"{decoder.identity} judged by {self.backbone.spec(STREAM)}"

    @property
    def batch_size(self) -> int:
        return self.decoder.batch_size

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Any]:
        looks = [self.look(self.view.frames(video, segment)) for segment in segments]
        return list(zip(self.decoder.observe(video, segments), looks, strict=True))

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
        peopled = [self.recogniser.sees_people(look) for _, look in observations]
        for people in set(peopled):
            group = [index for index, has in enumerate(peopled) if has == people]
            seen, looks = zip(*(observations[index] for index in group), strict=True)
            found = self.decoder.candidates(seen, self.decoder.beam_size, people)
            if not people:  # the search cannot forbid a word of several tokens
                found = [[c for c in some if not names_people(c[0])] or some for some in found]
            captions |= dict(zip(group, map(self._best, found, looks), strict=True))
        return [captions[index] for index in range(len(observations))]

    def cosines(self, sentences: Sequence[str], look: np.ndarray) -> np.ndarray:
        return self.texts.embed(sentences) @ look.mean(axis=0)

    def _best(self, candidates: Sequence[Caption], look: np.ndarray) -> Caption:
        sentences, confidences, _ = zip(*candidates, strict=True)
        cosines = self.cosines(sentences, look)
        best = np.argmax([*map(math.log, confidences)] + MATCH_WEIGHT * cosines)
        cosine, sentence = cosines[best], sentences[best]
        if reworded := self.recogniser.reworded(sentence, look):
            rival = self.cosines([reworded], look)[0], reworded
            cosine, sentence = max((cosine, sentence), rival)
        return Caption(sentence, float(expit(STEEPNESS * (cosine - EVEN_COSINE))))

    @cached_property
    def texts(self) -> TextTower:
        return TextTower(self.backbone.spec(STREAM), self.compute)
