"""Setting up a captioner's training: the presets, the vocabulary, the model to start from."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from densecap.captioners import tokenizers
from densecap.captioners.loading import ARCHITECTURES
from densecap.captioners.trainable import ModelSettings, TrainableCaptioner
from densecap.captioners.vocabulary import Vocabulary
from densecap.errors import UsageError, unknown
from densecap.features import FeatureSpec
from densecap.models.settings import override
from densecap.system.console import log
from densecap.system.devices import Compute
from densecap.training.captioner_task import CaptionSettings, CrossEntropyTask, SelfCriticalTask
from densecap.training.data import Clip
from densecap.training.evaluation import observe_clips
from densecap.training.loop import TrainingReport, fit
from densecap.training.task import LoopSettings

REWARDS = ("cider", "meteor")
FEW_SENTENCES = 2000  # below this, every word is kept
FEWEST_STEPS_PER_EPOCH = 20
SAMPLED_CLIPS = 500
PAPER_GAMMA = 0.9981


class CaptionerTraining:
    """Made before any video is read, so that a wrong setting is found at once."""

    def __init__(
        self,
        model: str | None,
        vocabulary: str | None,
        reward: str | None,
        preset: str,
        changes: Mapping[str, object],
        parent: TrainableCaptioner | None,
    ) -> None:
        name = model or (parent.architecture if parent else "lstm-t")
        if name not in ARCHITECTURES:
            raise unknown("model", name, ARCHITECTURES)
        self.architecture = ARCHITECTURES[name]
        if preset not in self.architecture.presets:
            raise unknown("preset", preset, self.architecture.presets)
        if reward not in (None, *REWARDS):
            raise unknown("reward", str(reward), REWARDS)
        self.reward, self.preset, self.changes, self.parent = reward, preset, changes, parent
        self.vocabulary = Vocabulary(tokenizers.identity_of(vocabulary or tokenizers.WORDS))
        if parent:
            if name != parent.architecture:
                raise UsageError(f"`init` is a {parent.architecture} model. Leave out `model`.")
            if vocabulary and self.vocabulary.tokenizer != parent.vocabulary.tokenizer:
                raise UsageError("`init` has another kind of tokens. Leave out `vocabulary`.")
            self.vocabulary = parent.vocabulary
        elif reward:
            log.warning("A reward teaches little from nothing: give a trained model with `init`.")
        self._settings(FEW_SENTENCES, FEW_SENTENCES)

    def run(
        self,
        training: Sequence[Clip],
        validation: Sequence[Clip],
        specs: Sequence[FeatureSpec],
        output: Path,
        compute: Compute,
        resume: bool,
    ) -> TrainingReport:
        task, loop = self.task(training, validation, specs)
        data = repr([(clip.video.id, clip.segment, clip.sentences) for clip in training])
        recipe = asdict(task.model.settings) | asdict(task.settings)
        recipe |= {
            "model": self.architecture.architecture,
            "reward": self.reward or "none",
            "tokenizer": self.vocabulary.tokenizer,
            "features": "; ".join(map(str, specs)),
            "data": hashlib.sha256(data.encode()).hexdigest()[:12],
        }
        return fit(
            task,
            loop,
            compute,
            run=output,
            save=lambda: task.model.to_file().write(output),
            recipe=recipe,
            resume=resume,
            beat_start=self.parent is not None,
        )

    def task(
        self, training: Sequence[Clip], validation: Sequence[Clip], specs: Sequence[FeatureSpec]
    ) -> tuple[CrossEntropyTask, LoopSettings]:
        sentences = [sentence for clip in training for sentence in clip.sentences]
        shape, settings, loop = self._settings(len(training), len(sentences))
        torch.manual_seed(loop.seed)
        model = self.architecture(
            shape, self.vocabulary.learning(sentences, settings.min_count), specs
        )
        if self.parent:
            model.inherit(self.parent)
        elif self.preset != "paper":
            some = training[:: 1 + len(training) // SAMPLED_CLIPS]
            model.expect(sentences, observe_clips(model, some))
        log.info(
            "%s: %.1f million weights, %d tokens; %d sentences of %d clips, %d clips to validate",
            *(model.architecture, sum(map(torch.numel, model.parameters())) / 1e6),
            *(len(model.vocabulary), len(sentences), len(training), len(validation)),
        )
        if self.reward:
            return SelfCriticalTask(model, settings, training, validation, self.reward), loop
        return CrossEntropyTask(model, settings, training, validation), loop

    def _settings(
        self, clips: int, sentences: int
    ) -> tuple[ModelSettings, CaptionSettings, LoopSettings]:
        shape = self.parent.settings if self.parent else self.architecture.presets[self.preset]
        settings, loop = self._paper() if self.preset == "paper" else self._small(clips)
        # Rare words are most of what a small set has to teach, and a subword is never unknown.
        if sentences < FEW_SENTENCES or self.vocabulary.tokenizer != tokenizers.WORDS:
            settings = replace(settings, min_count=1)
        settings = replace(settings, metric=self.reward or settings.metric)
        return override(self.changes, shape, settings, loop)

    def _paper(self) -> tuple[CaptionSettings, LoopSettings]:
        is_lstm_t = self.architecture.architecture == "lstm-t"
        settings = CaptionSettings(min_count=5, gamma=1.0 if is_lstm_t else PAPER_GAMMA)
        if self.reward:
            return settings, LoopSettings(learning_rate=1e-5)
        return settings, LoopSettings(warmup_steps=0 if is_lstm_t else 1000)

    def _small(self, clips: int) -> tuple[CaptionSettings, LoopSettings]:
        settings = CaptionSettings(
            min_count=2,
            sentences=2 if self.reward else 5,
            word_dropout=0.1,
            gamma=0.98,
            samples=8,
            temperature=0.35,
            greedy_baseline=False,
        )
        loop = LoopSettings(
            batch_size=max(2, min(16, clips // FEWEST_STEPS_PER_EPOCH)),
            learning_rate=2e-4 if self.reward else 2e-3,
            warmup_steps=20,
            weight_decay=0.05,
            clip_norm=2.0,
        )
        return settings, loop
