"""Protocols with one text for each video, and all videos as one corpus: clips and paragraph."""

import re
from collections.abc import Sequence
from dataclasses import replace

from densecap.errors import InputError
from densecap.formats import VideoLabels
from densecap.scoring.engines import Engine
from densecap.scoring.items import Items
from densecap.scoring.lineup import Lineup, some
from densecap.scoring.tally import Tally
from densecap.system.console import log

_LETTERS = re.compile("[A-Za-z]+")


def tally_clips(lineup: Lineup, engine: Engine) -> Tally:
    videos = dict(zip(lineup.ids, lineup.predictions, strict=True))
    if twice := [id for id, video in videos.items() if video and len(video.descriptions) > 1]:
        raise InputError(
            f"{lineup.source} has several captions for {some(twice)}. Keep one for each clip, "
            "and give the predictions before the references."
        )
    if split := [id for id, video in videos.items() if video and len(video.events) > 1]:
        log.warning(
            "Of the several events of %s, the longest stands for the clip. To caption whole "
            "clips, caption with the references as `segments`.",
            some(split),
        )
    references = [
        [text for video in files if video for text in sentences_of(video)]
        for files in zip(*lineup.references, strict=True)
    ]
    items = Items.of_texts([_caption(video) for video in videos.values()], references)
    return _tally(replace(items, sentences=engine.tokenize(items.sentences)), engine)


def tally_paragraphs(lineup: Lineup, engine: Engine) -> Tally:
    hypotheses = [_words(sentences_of(video)) if video else "" for video in lineup.predictions]
    references = [
        [text for video in files if video for text in _paragraphs(video)]
        for files in zip(*lineup.references, strict=True)
    ]
    return _tally(Items.of_texts(hypotheses, references), engine)


def sentences_of(video: VideoLabels) -> Sequence[str]:
    return video.descriptions or [event.sentence for event in video.events if event.sentence]


def _caption(video: VideoLabels | None) -> str:
    if video and video.descriptions:
        return video.descriptions[0]
    if video and video.events:
        return max(video.events, key=lambda event: (event.end - event.start, event.score)).sentence
    return ""


def _paragraphs(video: VideoLabels) -> list[str]:
    if video.descriptions:
        return [_words([text]) for text in video.descriptions]
    return [_words(sentences)] if (sentences := sentences_of(video)) else []


def _words(sentences: Sequence[str]) -> str:
    return " ".join(_LETTERS.findall(" ".join(sentences))).lower()


def _tally(items: Items, engine: Engine) -> Tally:
    if len(items) == 1:
        log.warning(
            "CIDEr is 0 because there is one video: it weighs words by how rare they are among "
            "the videos. Score several together."
        )
    return engine.tally_corpus(items)
