"""A captioner that also gives next-token probabilities: it can be searched, fused and rewarded."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch

from densecap.captioners.base import BatchCaptioner, Caption
from densecap.captioners.beam import Hypothesis, Memory, State, n_best
from densecap.captioners.vocabulary import Vocabulary
from densecap.captioners.wording import CUT_REPLY, SentenceRules, sentence_of
from densecap.models.files import ModelFile
from densecap.system.console import log
from densecap.system.devices import in_batches

SEGMENTS_PER_BATCH = 128
SEGMENTS_PER_VLM_BATCH = 32


class Decoder(BatchCaptioner):
    takes = frozenset({"beam_size"})
    vocabulary: Vocabulary
    max_tokens: int
    beam_size: int
    tells_of_cuts = False  # under a prompt of the user's own, a second sentence may be wanted

    @property
    @abstractmethod
    def device(self) -> torch.device: ...

    @abstractmethod
    def start(self, observations: Sequence[Any]) -> tuple[Memory, State]:
        """Prepare a batch of observations, from any videos, with one beam each."""

    @abstractmethod
    def step(
        self, tokens: torch.Tensor, memory: Memory, state: State
    ) -> tuple[torch.Tensor, State]:
        """From each beam's last token (END at first) to the log-probabilities of its next.

        `tokens` is segments x beams; the result is segments x beams x vocabulary, in float32.
        The state passed in is left unchanged.
        """

    @abstractmethod
    def to_file(self) -> ModelFile:
        """What a `Loader` needs to make it again."""

    @property
    def batch_size(self) -> int:
        most = SEGMENTS_PER_VLM_BATCH if self.needs_frames else SEGMENTS_PER_BATCH
        # Memory follows segments times beams, so a wide beam takes fewer segments at a time.
        return max(1, min(most, most * 5 // self.beam_size))

    def write(self, observations: Sequence[Any]) -> list[Caption]:
        return [found[0] for found in self.candidates(observations, 1)]

    @torch.no_grad()
    def candidates(
        self, observations: Sequence[Any], count: int, people: bool = True
    ) -> list[list[Caption]]:
        """For each observation, up to `count` captions, likeliest first.

        Without `people`, they name none.
        """
        rules = self._rules if people else self._rules.without_people

        def search(batch: Sequence[Any]) -> list[list[Hypothesis]]:
            return n_best(self, *self.start(batch), self.beam_size, count, rules)

        found = in_batches(search, observations, self.batch_size)
        if self.tells_of_cuts and self._rules.has_cut:
            self.tells_of_cuts = False
            log.warning(CUT_REPLY, extra={"once": True})
        return [
            [Caption(sentence_of(h, self.vocabulary), h.confidence) for h in some] for some in found
        ]

    @cached_property
    def _rules(self) -> SentenceRules:
        return SentenceRules(self.vocabulary, self.device)
