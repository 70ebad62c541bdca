"""A captioner that also gives next-token probabilities: it can be searched, fused and rewarded."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from densecap.captioners.base import BatchCaptioner, Caption
from densecap.captioners.beam import Hypothesis, Memory, State, n_best
from densecap.captioners.vocabulary import END, PADDING, Vocabulary
from densecap.captioners.wording import CUT_REPLY, SentenceRules, sentence_of
from densecap.models.files import ModelFile
from densecap.system.console import log
from densecap.system.devices import in_batches

SEGMENTS_PER_BATCH = 128
SEGMENTS_PER_VLM_BATCH = 32


class Draft(NamedTuple):
    """A sentence, with the log-probability of each of its tokens and of its end."""

    sentence: str
    pieces: Sequence[str]  # the tokens' texts
    chances: np.ndarray
    by_view: np.ndarray  # views x tokens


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
        found = self._search(observations, 1, lambda hypotheses, _: hypotheses)
        return [Caption(sentence_of(best, self.vocabulary), best.confidence) for (best,) in found]

    def drafts(self, observations: Sequence[Any]) -> list[list[Draft]]:
        """For each observation, the sentences of all the beams, likeliest first."""
        return self._search(observations, self.beam_size, self._weighed)

    def chances(self, targets: torch.Tensor, memory: Memory) -> list[tuple[float, torch.Tensor]]:
        """For each VLM's view in it: its weight, and its log-probability of each of `targets`."""
        return []

    @torch.no_grad()
    def _search(
        self, observations: Sequence[Any], count: int, then: Callable[[Any, Memory], Any]
    ) -> list[Any]:
        def search(batch: Sequence[Any]) -> Any:
            memory, state = self.start(batch)
            return then(n_best(self, memory, state, self.beam_size, count, self._rules), memory)

        found = in_batches(search, observations, self.batch_size)
        if self.tells_of_cuts and self._rules.has_cut:
            self.tells_of_cuts = False
            log.warning(CUT_REPLY, extra={"once": True})
        return found

    def _weighed(self, found: list[list[Hypothesis]], memory: Memory) -> list[list[Draft]]:
        longest = max(len(one.tokens) for some in found for one in some) + 1
        targets = torch.full((len(found), max(map(len, found)), longest), PADDING)
        for own, some in zip(targets, found, strict=True):
            for row, one in zip(own, some, strict=False):
                row[: len(one.tokens) + 1] = torch.tensor([*one.tokens, END])
        weights, chances = zip(*self.chances(targets.to(self.device), memory), strict=True)
        tables = torch.stack(chances, dim=2).cpu().numpy()  # segments x beams x views x tokens

        def draft(one: Hypothesis, table: np.ndarray) -> Draft:
            views, texts = table[:, : len(one.tokens) + 1], self.vocabulary.texts
            mixed = np.log(np.average(np.exp(views.astype(float)), axis=0, weights=weights))
            pieces = [texts[token] for token in one.tokens]
            return Draft(sentence_of(one, self.vocabulary), pieces, mixed, views)

        return [[*map(draft, some, own)] for some, own in zip(found, tables, strict=True)]

    @cached_property
    def _rules(self) -> SentenceRules:
        return SentenceRules(self.vocabulary, self.device)
