"""Protocols with one text for each video, and all videos as one corpus: clips and paragraph."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from densecap.errors import InputError
from densecap.events import Timeline
from densecap.scoring.engines import Engine
from densecap.scoring.lineup import Lineup, quoted, sentences_of
from densecap.scoring.metrics.meaning import MEANING, Meaning
from densecap.scoring.tally import Floats, Items, Scores, Tally, ratio

_LETTERS = re.compile("[A-Za-z]+")


def tally_clips(lineup: Lineup, engine: Engine, meaning: Meaning | None) -> Tally:
    videos = dict(zip(lineup.ids, lineup.predictions, strict=True))
    if twice := [id for id, video in videos.items() if video and len(video.descriptions) > 1]:
        raise InputError(
            f"{lineup.source} has several captions for {quoted(twice)}. Keep one for each clip, "
            "and give the predictions before the references."
        )
    warnings = []
    if split := [id for id, video in videos.items() if video and len(video.events) > 1]:
        warnings.append(
            f"Of the several events of {quoted(split)}, the longest stands for the clip. "
            "To caption whole clips, caption with the references as `segments`."
        )
    references = [
        [text for video in files if video for text in sentences_of(video)]
        for files in zip(*lineup.references, strict=True)
    ]
    items = Items.of_texts([_caption(video) for video in videos.values()], references)
    tally = _tally(items, engine.tokenize(items.sentences), engine, meaning)
    return replace(tally, warnings=[*warnings, *tally.warnings])


def tally_paragraphs(lineup: Lineup, engine: Engine, meaning: Meaning | None) -> Tally:
    hypotheses = [" ".join(sentences_of(video)) if video else "" for video in lineup.predictions]
    references = [
        [text for video in files if video for text in _paragraphs(video)]
        for files in zip(*lineup.references, strict=True)
    ]
    items = Items.of_texts(hypotheses, references)
    words = [" ".join(_LETTERS.findall(text)).lower() for text in items.sentences]
    return _tally(items, words, engine, meaning)


def _caption(video: Timeline | None) -> str:
    if video and video.descriptions:
        return video.descriptions[0]
    if video and video.events:
        return max(video.events, key=lambda event: (event.end - event.start, event.score)).sentence
    return ""


def _paragraphs(video: Timeline) -> Sequence[str]:
    if video.descriptions:
        return video.descriptions
    return [" ".join(sentences)] if (sentences := sentences_of(video)) else []


def _tally(items: Items, tokens: Sequence[str], engine: Engine, meaning: Meaning | None) -> Tally:
    """`tokens` are the items' sentences as the protocol reads them."""
    tally = engine.tally_corpus(replace(items, sentences=tokens))
    if len(items) == 1:
        warning = (
            "CIDEr is 0 because there is one video: it weighs words by how rare they are among "
            "the videos. Score several together."
        )
        tally = replace(tally, warnings=[warning])
    return _with_meaning(tally, meaning(items)) if meaning else tally


def _with_meaning(tally: Tally, cosines: Floats) -> Tally:
    def scores(totals: Floats) -> Scores:
        return tally.scores(totals[:, :-2]) | {MEANING: ratio(totals[:, -2], totals[:, -1])}

    rows = np.column_stack([tally.rows, cosines, np.ones(len(cosines))])
    overall = tally.overall and {**tally.overall, MEANING: float(cosines.mean())}
    return replace(tally, rows=rows, scores=scores, overall=overall)
