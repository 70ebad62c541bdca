"""Teaching a captioner: by cross-entropy, and by self-critical policy gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from densecap.captioners.beam import Memory, State, beam_search, sample, widen
from densecap.captioners.lstm import TrainableCaptioner
from densecap.captioners.vocabulary import END, PADDING, UNKNOWN
from densecap.captioners.wording import is_broken
from densecap.errors import UsageError, unknown
from densecap.models.files import require
from densecap.scoring.reward import PooledMeteor, Reward
from densecap.training.adapter import TrainableVlm
from densecap.training.data import METRICS, Clip, caption_scores, describe_clips, observe_clips
from densecap.training.task import Losses, Task

PREFERENCE_SHARPNESS = 2.0


@dataclass(frozen=True)
class CaptionSettings:
    min_count: int = 1  # rarer tokens are left out of the vocabulary
    sentences: int = 1  # of one clip in one example; they share the work of reading the clip
    typical: int = 0  # if not 0, only this many of a clip's sentences: those most like its others
    word_dropout: float = 0.0  # how often a word is read as unknown, as happens in fusion
    smoothing: float = 0.0
    preference: float = 1.0  # the weight of an adapter's loss for sentences that were replaced
    metric: str = "cider"  # picks the best epoch
    gamma: float = 1.0  # Eq. 18: the reward's share of the loss
    samples: int = 1  # sentences drawn for each clip, with a reward
    temperature: float = 1.0  # below 1, they are nearer to what the model would say
    greedy_baseline: bool = True  # or else a sentence is set against the clip's other samples

    def __post_init__(self) -> None:
        require(self, "min_count", "sentences", "samples", least=1, most=1000)
        require(self, "word_dropout", "smoothing", "gamma", least=0, most=1)
        require(self, "typical", "preference", least=0)
        require(self, "temperature", least=0.01, most=10)
        if self.metric not in METRICS:
            raise unknown("metric", self.metric, METRICS)
        if self.samples == 1 and not self.greedy_baseline:
            raise UsageError(
                "One sample has no others to beat. Add `settings={'greedy_baseline': True}`."
            )


@dataclass(frozen=True)
class Batch:
    clips: list[int]
    observations: list[Any]
    targets: Tensor  # clips x sentences x length, with END and then PADDING


class CrossEntropyTask(Task):
    def __init__(
        self,
        model: TrainableCaptioner | TrainableVlm,
        settings: CaptionSettings,
        training: Sequence[Clip],
        validation: Sequence[Clip],
    ) -> None:
        super().__init__()
        self.model, self.settings, self.metric = model, settings, METRICS[settings.metric]
        self.clips, self.validation = training, validation
        self.examples = self._examples()

    def _examples(self) -> list[tuple[int, int]]:
        """(clip, first sentence) pairs that cover every sentence once."""
        return [
            (number, first)
            for number, clip in enumerate(self.clips)
            for first in range(0, len(clip.sentences), self.settings.sentences)
        ]

    def __len__(self) -> int:
        return len(self.examples)

    def batch(self, indices: Sequence[int], epoch: int) -> Batch:
        chosen = [(self.examples[i][0], self._sentences(*self.examples[i], epoch)) for i in indices]
        chosen.sort(key=lambda example: -max(map(len, example[1])))
        numbers, groups = [number for number, _ in chosen], [group for _, group in chosen]
        longest = max(len(tokens) for group in groups for tokens in group)
        targets = np.full((len(groups), max(map(len, groups)), longest), PADDING)
        for row, group in enumerate(groups):
            for column, tokens in enumerate(group):
                targets[row, column, : len(tokens)] = tokens
        observations = observe_clips(self.model, [self.clips[number] for number in numbers])
        return Batch(numbers, observations, torch.from_numpy(targets))

    def _sentences(self, number: int, first: int, epoch: int) -> list[list[int]]:
        """A clip's sentences are grouped by length, which wastes least on padding."""
        sentences = sorted(self.clips[number].sentences, key=len)
        return list(map(self._encode, sentences[first : first + self.settings.sentences]))

    def _encode(self, sentence: str) -> list[int]:
        # A sentence that is too long loses its END too: the model must not learn to stop there.
        return [*self.model.vocabulary.encode(sentence), END][: self.model.max_tokens + 1]

    def forward(self, batch: Batch) -> Losses:
        return {"cross_entropy": self.cross_entropy(batch, *self.model.start(batch.observations))}

    def cross_entropy(self, batch: Batch, memory: Memory, state: State) -> tuple[Tensor, float]:
        targets = batch.targets.to(self.model.device)
        dropped = torch.rand(targets.shape, device=targets.device) < self.settings.word_dropout
        logits, wanted = self.model(targets, memory, state, targets.masked_fill(dropped, UNKNOWN))
        loss = nn.functional.cross_entropy(
            logits, wanted, reduction="sum", label_smoothing=self.settings.smoothing
        )
        return loss, len(wanted)

    def validate(self) -> dict[str, float]:
        return caption_scores(describe_clips(self.model, self.validation), self.validation)


class CorrectionTask(CrossEntropyTask):
    """Also makes a clip's first sentence likelier than the one that it replaced.

    This is preference learning without a reference model, on the sentences' mean log-probabilities
    as in SimPO (Meng, Xia and Chen, 2024), so that a rejected sentence costs only its own tokens.
    """

    def _sentences(self, number: int, first: int, epoch: int) -> list[list[int]]:
        clip = self.clips[number]
        said = clip.sentences[first : first + self.settings.sentences]
        return list(map(self._encode, [*said, *clip.rejected[:1]]))

    def forward(self, batch: Batch) -> Losses:
        targets = batch.targets.to(self.model.device)
        logits, wanted = self.model(targets, *self.model.start(batch.observations))
        real = targets != PADDING
        surprise = logits.new_zeros(targets.shape, dtype=torch.float32)
        surprise[real] = nn.functional.cross_entropy(logits.float(), wanted, reduction="none")
        sums, lengths = surprise.sum(dim=2), real.sum(dim=2)  # clips x sentences
        is_rejected = torch.zeros_like(lengths, dtype=torch.bool)
        for row, number in enumerate(batch.clips):
            is_rejected[row, lengths[row].count_nonzero() - 1] = bool(self.clips[number].rejected)
        means = sums / lengths.clamp(min=1)
        margins = (means - means[:, :1])[is_rejected]
        preference = -nn.functional.logsigmoid(PREFERENCE_SHARPNESS * margins).sum()
        return {
            "cross_entropy": (sums[~is_rejected].sum(), lengths[~is_rejected].sum()),
            "preference": (self.settings.preference * preference, len(batch.clips)),
        }


class SelfCriticalTask(CrossEntropyTask):
    """A drawn sentence is made likelier by as much as it beats the model's own baseline."""

    def __init__(
        self,
        model: TrainableCaptioner | TrainableVlm,
        settings: CaptionSettings,
        training: Sequence[Clip],
        validation: Sequence[Clip],
        reward: str,
    ) -> None:
        super().__init__(model, settings, training, validation)
        corpus = [clip.sentences for clip in training]
        is_meteor = reward == "meteor"
        self.reward = PooledMeteor(corpus) if is_meteor else Reward(reward, corpus, mark_ends=True)

    def _examples(self) -> list[tuple[int, int]]:
        """Each clip once: its reward already takes in all its sentences."""
        return [(number, 0) for number in range(len(self.clips))]

    def _sentences(self, number: int, first: int, epoch: int) -> list[list[int]]:
        sentences = self.clips[number].sentences
        order = np.random.default_rng([epoch, number]).permutation(len(sentences))
        return [self._encode(sentences[index]) for index in order[: self.settings.sentences]]

    def forward(self, batch: Batch) -> Losses:
        model, gamma = self.model, self.settings.gamma
        greedy = self._greedy(batch) if self.settings.greedy_baseline else None
        memory, state = model.start(batch.observations)
        drawn, log_probabilities = sample(
            model, memory, widen(state, self.settings.samples), self.settings.temperature
        )
        rewards = self.rewards(drawn.tolist(), batch.clips)
        if greedy:
            baseline = self.rewards([[sentence] for sentence in greedy], batch.clips)
        else:
            baseline = (rewards.sum(dim=1, keepdim=True) - rewards) / (rewards.shape[1] - 1)
        advantages = (rewards - baseline).float().to(drawn.device)
        lengths = ((drawn != END).sum(dim=2) + 1).clamp(max=drawn.shape[2])
        policy = -(advantages * log_probabilities.sum(dim=2)).sum()  # Eq. 16
        losses: Losses = {"reward": (gamma * policy, lengths.sum())}
        if gamma < 1:  # Eq. 18
            loss, count = self.cross_entropy(batch, memory, state)
            losses["cross_entropy"] = ((1 - gamma) * loss, count)
        return losses

    @torch.no_grad()
    def _greedy(self, batch: Batch) -> list[list[int]]:
        training = self.model.training
        self.model.eval()
        found = beam_search(self.model, *self.model.start(batch.observations), beam_size=1)
        self.model.train(training)
        # Autocast has cached casts of the weights that carry no gradient.
        torch.clear_autocast_cache()
        return [[*best.tokens, *[END] * best.finished] for best in found]

    def rewards(self, tokens: list[list[list[int]]], clips: Sequence[int]) -> Tensor:
        """For clips x sentences of tokens. A broken sentence earns nothing.

        Otherwise CIDEr would teach "a man is talking about a", for its matching n-grams.
        """
        flat = [sentence for of_clip in tokens for sentence in of_clip]
        decode = self.model.vocabulary.decode
        texts = [decode(s[: s.index(END)]) if END in s and UNKNOWN not in s else "" for s in flat]
        earned = self.reward(texts, np.repeat(clips, len(tokens[0])))
        sound = np.array([not is_broken(text) for text in texts])
        return torch.from_numpy(earned * sound).view(len(tokens), -1)
