"""Scoring a captioner on clips whose segments are known."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch

from densecap.captioners.base import BatchCaptioner
from densecap.scoring import score
from densecap.training.data import Clip

METRICS = {"cider": "CIDEr", "meteor": "METEOR", "bleu": "Bleu_4", "rouge": "ROUGE_L"}


@torch.no_grad()
def observe_clips(captioner: BatchCaptioner, clips: Sequence[Clip]) -> list[Any]:
    """Neighbouring clips of one video are read in one pass."""
    return [
        seen
        for video, of_video in groupby(clips, key=lambda clip: clip.video)
        for seen in captioner.observe(video, [clip.segment for clip in of_video])
    ]


def describe_clips(captioner: BatchCaptioner, clips: Sequence[Clip]) -> list[str]:
    sentences = []
    for first in range(0, len(clips), captioner.batch_size):
        seen = observe_clips(captioner, clips[first : first + captioner.batch_size])
        sentences += [sentence for sentence, _ in captioner.write(seen)]
    return sentences


def caption_scores(sentences: Sequence[str], clips: Sequence[Clip]) -> dict[str, float]:
    report = score(
        {str(number): sentence for number, sentence in enumerate(sentences)},
        {str(number): list(clip.sentences) for number, clip in enumerate(clips)},
        protocol="clips",
    )
    return {name: report.scores[name] for name in METRICS.values()}
