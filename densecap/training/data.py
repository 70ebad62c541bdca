"""Annotations as training needs them: repaired, divided, cut into clips, and scored against."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import torch

from densecap.captioners.base import BatchCaptioner
from densecap.errors import UsageError
from densecap.events import Segment, Timeline
from densecap.features import Video
from densecap.formats import Annotations
from densecap.scoring import score
from densecap.scoring.reward import Reward
from densecap.system.console import log, some_of

HELD_OUT_SHARE = 0.15

Labelled = tuple[Video, Timeline]

METRICS = {"cider": "CIDEr", "meteor": "METEOR", "bleu": "Bleu_4", "rouge": "ROUGE_L"}


@dataclass(frozen=True)
class Clip:
    """A segment of a video, and every sentence written about it."""

    video: Video
    segment: Segment
    sentences: tuple[str, ...]
    rejected: tuple[str, ...] = ()  # what a model said of it, and a corrector replaced


def usual_split(annotations: Annotations, asked: str | None, usual: str) -> Annotations:
    """The split asked for, or else the usual one of a file that has splits: never `test`."""
    if asked is None and annotations.splits:
        # A file of one split, named for this purpose, means that split.
        alone = len(annotations.splits) == 1 and not annotations.has_split("test")
        asked = None if alone else usual
    return annotations.select(asked)


def hold_out(labelled: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    """Set some videos aside for validation; the same ones whatever the order or the seed."""
    if len(labelled) == 1:
        log.warning("With one video, validation reuses it. Label more, or give `validation`.")
        return list(labelled), list(labelled)
    shuffled = sorted(
        labelled, key=lambda pair: hashlib.sha256(ascii(pair[0].id).encode()).digest()
    )
    # CIDEr needs two items to tell rare words from common ones.
    count = min(max(2, round(HELD_OUT_SHARE * len(shuffled))), len(shuffled) // 2)
    log.info("Holding out %d of %d videos for validation", count, len(shuffled))
    return shuffled[count:], shuffled[:count]


def reviewed(annotations: Annotations) -> Annotations:
    """Where a person has checked some events, the others are only a model's guesses."""
    kept = {
        id: replace(labels, events=checked)
        for id, labels in annotations.videos.items()
        if (checked := tuple(event for event in labels.events if event.checked))
    }
    if kept:
        log.info("Learning from the %d checked events", sum(len(v.events) for v in kept.values()))
    return replace(annotations, videos=kept) if kept else annotations


def repaired(annotations: Annotations) -> Annotations:
    """With the ends of backward segments swapped, as published data sets have a few."""
    backward = [
        f"{id} event {number}"
        for id, labels in annotations.videos.items()
        for number, event in enumerate(labels.events, 1)
        if event.end < event.start
    ]
    if not backward:
        return annotations
    log.warning(
        "%s: swapped the ends of %d backward segments: %s",
        *(annotations.source, len(backward), some_of(backward)),
    )
    videos = {
        id: replace(
            labels,
            events=tuple(
                replace(e, start=min(e.start, e.end), end=max(e.start, e.end))
                for e in labels.events
            ),
        )
        for id, labels in annotations.videos.items()
    }
    return replace(annotations, videos=videos)


def clips_of(labelled: Sequence[Labelled], source: str) -> list[Clip]:
    """A clip for each distinct segment; sentences without times describe the whole video."""
    clips, empty = [], []
    for video, labels in labelled:
        said = [(Segment(e.start, e.end), e.sentence) for e in labels.events]
        replaced: dict[Segment, list[str]] = {}
        for event in labels.events:
            if event.original and event.original != event.sentence:
                replaced.setdefault(Segment(event.start, event.end), []).append(event.original)
        if labels.descriptions:
            said += [(Segment(0, video.duration), sentence) for sentence in labels.descriptions]
        by_segment: dict[Segment, list[str]] = {}
        for number, (segment, sentence) in enumerate(said, 1):
            if any(map(str.isalnum, sentence)):
                by_segment.setdefault(segment, []).append(sentence)
            else:
                empty.append(f"{video.id} caption {number}")
        clips += [
            Clip(video, at, tuple(texts), tuple(replaced.get(at, ())))
            for at, texts in by_segment.items()
        ]
    if not clips:
        raise UsageError(f"{source} holds no sentences for these videos. Name a file of captions.")
    if empty:
        log.warning("%s: skipping %d empty captions: %s", source, len(empty), some_of(empty))
    return clips


def most_typical(clips: Sequence[Clip], count: int) -> list[Clip]:
    """Each clip with the `count` of its sentences that have the best CIDEr against them all.

    These say what most annotators saw, and have the fewest slips.
    """
    if all(len(clip.sentences) <= count for clip in clips):
        return list(clips)
    cider, kept = Reward("cider", [clip.sentences for clip in clips]), []
    for number, clip in enumerate(clips):
        best = (-cider(clip.sentences, [number] * len(clip.sentences))).argsort(kind="stable")
        kept.append(replace(clip, sentences=tuple(clip.sentences[i] for i in best[:count])))
    return kept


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
        sentences += [caption.sentence for caption in captioner.write(seen)]
    return sentences


def caption_scores(sentences: Sequence[str], clips: Sequence[Clip]) -> dict[str, float]:
    report = score(
        {str(number): sentence for number, sentence in enumerate(sentences)},
        {str(number): list(clip.sentences) for number, clip in enumerate(clips)},
        protocol="clips",
    )
    return {name: report.scores[name] for name in METRICS.values()}
