"""Setting up a captioner's training: the presets, the vocabulary, the model to start from."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from densecap.captioners import ARCHITECTURES
from densecap.captioners.lstm import TrainableCaptioner
from densecap.captioners.vlm import View
from densecap.captioners.vocabulary import WORDS, Vocabulary, identity_of
from densecap.errors import UsageError
from densecap.features import FeatureSpec
from densecap.models.files import override
from densecap.options import TrainOptions
from densecap.system import distributed
from densecap.system.console import log, progress
from densecap.system.devices import Compute
from densecap.system.files import Placer, replacing
from densecap.training.adapter import AdapterSettings, TrainableVlm
from densecap.training.captioner_task import (
    CaptionSettings,
    CorrectionTask,
    CrossEntropyTask,
    SelfCriticalTask,
)
from densecap.training.data import Clip, most_typical, observe_clips
from densecap.training.loop import TrainingReport, fit
from densecap.training.task import LoopSettings

FEW_SENTENCES = 2000  # below this, every word is kept
FEWEST_STEPS_PER_EPOCH = 20
SAMPLED_CLIPS = 500
ADAPTER_SENTENCES = 900  # an adapter goes through fewer than this several times
USUAL_CORRECTIONS = 30  # the default learns fewer for longer, and faster
TYPICAL = 8  # of a clip's sentences teach an adapter
PAPER_GAMMA = 0.9981


class CaptionerTraining:
    """Made before any video is read, so that a wrong setting is found at once."""

    def __init__(
        self, options: TrainOptions, parent: TrainableCaptioner | View | None = None
    ) -> None:
        self.options, self.parent, asked = options, parent, options.vocabulary
        self.architecture = options.model or (parent.architecture if parent else "lstm-t")
        self.vocabulary = Vocabulary(identity_of(asked or WORDS))
        if parent:
            if self.architecture != parent.architecture:
                raise UsageError(f"`init` is a {parent.architecture} model. Leave out `model`.")
            if asked and self.vocabulary.tokenizer != parent.vocabulary.tokenizer:
                raise UsageError("This model has another kind of tokens. Leave out `vocabulary`.")
            self.vocabulary = parent.vocabulary
        elif options.reward:
            log.warning("A reward teaches little from nothing: give a trained model with `init`.")
        self._settings(FEW_SENTENCES, FEW_SENTENCES)

    def run(
        self,
        training: Sequence[Clip],
        validation: Sequence[Clip],
        specs: Sequence[FeatureSpec],
        output: Path,
        compute: Compute,
        place: Placer = replacing,
    ) -> TrainingReport:
        task, loop = self.task(training, validation, specs, output)
        data = repr([(clip.video.id, clip.segment, clip.sentences) for clip in training])
        recipe = asdict(task.model.settings) | asdict(task.settings)
        recipe |= {
            "model": self.architecture,
            "reward": self.options.reward or "none",
            "tokenizer": self.vocabulary.tokenizer,
            "features": "; ".join(map(str, specs)),
            "data": hashlib.sha256(data.encode()).hexdigest()[:12],
        }
        if isinstance(self.parent, View):
            recipe["base"] = self.parent.to_file().details["name"]
        return fit(
            task,
            loop,
            compute,
            run=output,
            save=lambda: task.model.to_file().write(output, place),
            recipe=recipe,
            resume=self.options.resume,
            beat_start=self.parent is not None,
        )

    def task(
        self,
        training: Sequence[Clip],
        validation: Sequence[Clip],
        specs: Sequence[FeatureSpec],
        output: Path = Path(),
    ) -> tuple[CrossEntropyTask, LoopSettings]:
        shape, settings, loop = self._settings(
            len(training), sum(len(c.sentences) for c in training)
        )
        if settings.typical and not self.options.reward:
            training = most_typical(training, settings.typical)
        sentences = [sentence for clip in training for sentence in clip.sentences]
        torch.manual_seed(loop.seed)
        model: TrainableCaptioner | TrainableVlm
        if isinstance(self.parent, View):
            model = TrainableVlm(self.parent, shape, Path(f"{output}.features") / "patches")
            _look_once(model, [*training, *validation])
        else:
            vocabulary = self.vocabulary.learning(sentences, settings.min_count)
            model = ARCHITECTURES[self.architecture](shape, vocabulary, specs)
            if self.parent:
                model.inherit(self.parent)
            elif self.options.preset != "paper":
                some = training[:: 1 + len(training) // SAMPLED_CLIPS]
                model.expect(sentences, observe_clips(model, some))
        log.info(
            "%s: %.1f million weights, %d tokens; %d sentences of %d clips, %d clips to validate",
            *(model.architecture, sum(map(torch.numel, model.parameters())) / 1e6),
            *(len(model.vocabulary), len(sentences), len(training), len(validation)),
        )
        if self.options.reward:
            return SelfCriticalTask(
                model, settings, training, validation, self.options.reward
            ), loop
        is_corrected = isinstance(model, TrainableVlm) and any(clip.rejected for clip in training)
        kind = CorrectionTask if is_corrected else CrossEntropyTask
        return kind(model, settings, training, validation), loop

    def _settings(self, clips: int, sentences: int) -> tuple[Any, CaptionSettings, LoopSettings]:
        shape: object
        if isinstance(self.parent, View):
            shape = AdapterSettings.of(self.parent)
            settings, loop = self._adapter(clips, sentences)
        else:
            preset, presets = self.options.preset, ARCHITECTURES[self.architecture].presets
            shape = self.parent.settings if self.parent else presets[preset]
            settings, loop = self._paper() if preset == "paper" else self._small(clips)
        # Rare words are most of what a small set has to teach, and a subword is never unknown.
        if sentences < FEW_SENTENCES or self.vocabulary.tokenizer != WORDS:
            settings = replace(settings, min_count=1)
        settings = replace(settings, metric=self.options.reward or settings.metric)
        return override(self.options.changes, shape, settings, loop)

    def _paper(self) -> tuple[CaptionSettings, LoopSettings]:
        is_lstm_t = self.architecture == "lstm-t"
        settings = CaptionSettings(min_count=5, gamma=1.0 if is_lstm_t else PAPER_GAMMA)
        if self.options.reward:
            return settings, LoopSettings(learning_rate=1e-5)
        return settings, LoopSettings(warmup_steps=0 if is_lstm_t else 1000)

    def _small(self, clips: int) -> tuple[CaptionSettings, LoopSettings]:
        settings = CaptionSettings(
            min_count=2,
            sentences=2 if self.options.reward else 5,
            word_dropout=0.1,
            gamma=0.98,
            samples=8,
            temperature=0.35,
            greedy_baseline=False,
        )
        loop = LoopSettings(
            batch_size=max(2, min(16, clips // FEWEST_STEPS_PER_EPOCH)),
            learning_rate=2e-4 if self.options.reward else 2e-3,
            warmup_steps=20,
            weight_decay=0.05,
            clip_norm=2.0,
        )
        return settings, loop

    def _adapter(self, clips: int, sentences: int) -> tuple[CaptionSettings, LoopSettings]:
        settings = CaptionSettings(
            sentences=TYPICAL, typical=TYPICAL, samples=4, greedy_baseline=False
        )
        is_default = isinstance(self.parent, View) and self.parent.settings.like_default
        if is_default and not self.options.reward:
            # A handful are learnt by heart. Of more, only what they share, or it would recite them.
            fewness = USUAL_CORRECTIONS / clips
            epochs, rate = max(2, min(10, round(2 * fewness))), 1e-4 * max(1, min(3, fewness))
        else:
            epochs = max(1, min(5, round(ADAPTER_SENTENCES / min(sentences, TYPICAL * clips))))
            rate = 5e-5 if self.options.reward else 5e-4
        loop = LoopSettings(
            epochs=epochs,
            batch_size=2,
            learning_rate=rate,
            warmup_steps=10,
            halving_steps=150,
            decay=1.0,
            clip_norm=1.0,
        )
        return settings, loop


def _look_once(model: TrainableVlm, clips: Sequence[Clip]) -> None:
    share = distributed.my_share(clips)
    with progress("Looking at the clips", len(share)) as advance:
        for clip in share:
            observe_clips(model, [clip])
            advance(1)
    distributed.gather(None)
