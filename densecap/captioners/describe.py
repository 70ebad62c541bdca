"""From observations to readable sentences, in batches."""

from collections.abc import Sequence
from typing import Any

import torch

from densecap.captioners.protocol import Captioner
from densecap.captioners.search import beam_search
from densecap.captioners.sentences import SentenceRules, sentence_of

SEGMENTS_PER_BATCH = 128
SEGMENTS_PER_VLM_BATCH = 32


class Describer:
    def __init__(
        self, captioner: Captioner, device: torch.device, beam_size: int | None = None
    ) -> None:
        self.captioner, self.beam_size = captioner, beam_size or captioner.beam_size
        self.rules = SentenceRules(captioner.vocabulary, device)
        most = SEGMENTS_PER_VLM_BATCH if captioner.needs_frames else SEGMENTS_PER_BATCH
        # Memory follows segments times beams, so a wide beam takes fewer segments at a time.
        self.batch_size = max(1, min(most, most * 5 // self.beam_size))

    @torch.no_grad()
    def __call__(self, observations: Sequence[Any]) -> list[tuple[str, float]]:
        """A sentence for each observation, and the confidence in it."""
        found = []
        for first in range(0, len(observations), self.batch_size):
            memory, state = self.captioner.start(observations[first : first + self.batch_size])
            found += beam_search(self.captioner, memory, state, self.beam_size, self.rules)
        return [(sentence_of(best, self.captioner.vocabulary), best.confidence) for best in found]
