"""Which videos count, and a word on whatever could make a score mislead."""

import re
from collections.abc import Sequence
from itertools import chain, compress

from densecap.errors import InputError
from densecap.scoring.choice import WHOLE_VIDEOS, WITHOUT_SENTENCES
from densecap.scoring.lineup import Lineup, some
from densecap.scoring.options import Options
from densecap.scoring.protocols.whole_videos import sentences_of
from densecap.system.console import log

_ASCII_LETTER = re.compile("[A-Za-z]")


def settle_videos(lineup: Lineup, protocols: Sequence[str], options: Options) -> Lineup:
    """Leave out what cannot be scored, and say what becomes of videos that one side lacks."""
    lineup = _with_labels(lineup, protocols[0] in WHOLE_VIDEOS)
    if lineup.unknown:
        log.warning(
            "%s has %d video(s) that no reference has, which are not scored: %s.",
            *(lineup.source, len(lineup.unknown), some(lineup.unknown)),
        )
    if lineup.missing and not (options.only_present or options.missing_as_zero):
        _report_missing(lineup, protocols)
    _report_backward_events(lineup)
    if protocols[0] not in (*WITHOUT_SENTENCES, "clips"):
        _report_other_scripts(lineup)
    return lineup


def treatment_of_missing(protocols: Sequence[str], options: Options) -> str:
    """For the signature: one word, or one for each protocol where they differ."""
    left_out = (
        options.only_present or (protocol == "soda" and not options.missing_as_zero)
        for protocol in protocols
    )
    return "+".join(dict.fromkeys("left-out" if out else "zero" for out in left_out))


def _with_labels(lineup: Lineup, needs_sentences: bool) -> Lineup:
    labelled = [
        any(video and (sentences_of(video) if needs_sentences else video.events) for video in files)
        for files in zip(*lineup.references, strict=True)
    ]
    if not any(compress(labelled, lineup.present)):
        raise InputError(
            f"The references have no labels for the videos of {lineup.source}, as in a test set. "
            "Score against a labelled split, such as validation."
        )
    if bare := [id for id, has_labels in zip(lineup.ids, labelled, strict=True) if not has_labels]:
        fate = "are left out" if needs_sentences else "score 0"
        log.warning("The references have no labels for %s, which %s.", some(bare), fate)
    return lineup.keep(labelled) if bare and needs_sentences else lineup


def _report_missing(lineup: Lineup, protocols: Sequence[str]) -> None:
    fault = (
        f"{lineup.source} lacks {len(lineup.missing):,} of the references' "
        f"{len(lineup.ids):,} videos: {some(lineup.missing)}."
    )
    remedy = f"{_split_to_suggest(lineup)}`only_present` to leave them out"
    if "clips" in protocols:
        raise InputError(f"{fault} Give {remedy}, or `missing_as_zero` to count them as empty.")
    notes = [] if protocols[0] == "soda" else [f"They score 0; give {remedy}."]
    if "soda" in protocols:
        notes.append("SODA_c leaves them out, which can raise it; `missing_as_zero` counts them.")
    log.warning("%s %s", fault, " ".join(notes))


def _split_to_suggest(lineup: Lineup) -> str:
    files = lineup.references
    splits = {video.split for video in chain(*files) if video}
    used = {video.split for file in files for video in compress(file, lineup.present) if video}
    if len(splits) == 1 or None in used:
        return ""
    return f"`split={str(*used) if len(used) == 1 else 'NAME'!r}` to score one split, "


def _report_backward_events(lineup: Lineup) -> None:
    for side, columns in (("predictions", [lineup.predictions]), ("references", lineup.references)):
        ids = {
            id: None
            for column in columns
            for id, video in zip(lineup.ids, column, strict=True)
            for event in (video.events if video else ())
            if event.end < event.start
        }
        if ids:
            log.warning(
                "The %s have events that end before they start, and so overlap nothing, in %s.",
                *(side, some(ids)),
            )


def _report_other_scripts(lineup: Lineup) -> None:
    """These protocols drop all but ASCII, and two sentences with nothing left count as equal."""
    ids = {
        id: None
        for column in lineup.references
        for id, video in zip(lineup.ids, column, strict=True)
        for text in (sentences_of(video) if video else ())
        if not text.isascii() and not _ASCII_LETTER.search(text)
    }
    if ids:
        log.warning(
            "This protocol reads only ASCII, and finds no word in some references of %s. "
            "The caption metrics are made for English.",
            some(ids),
        )
