"""Which videos count, and a word on whatever could make a score mislead."""

import re
from collections.abc import Sequence
from itertools import chain, compress

from densecap.errors import InputError, UsageError
from densecap.scoring.lineup import Lineup, quoted, sentences_of
from densecap.scoring.options import Options
from densecap.scoring.protocols import DETECTION, WHOLE_VIDEOS, WITHOUT_SENTENCES, activitynet
from densecap.system.console import log

FEW_VIDEOS = 20  # below this, bootstrap intervals come out clearly too narrow
_ASCII_LETTER = re.compile("[A-Za-z]")


def settle_videos(lineup: Lineup, protocols: Sequence[str], options: Options) -> Lineup:
    """Leave out what cannot be scored, and say what becomes of videos that one side lacks."""
    lineup = _with_labels(lineup, protocols[0] in WHOLE_VIDEOS)
    if lineup.unknown:
        log.warning(
            "%s has %d video(s) that no reference has, which are not scored: %s.",
            *(lineup.source, len(lineup.unknown), quoted(lineup.unknown)),
        )
    if lineup.missing and not (options.only_present or options.missing_as_zero):
        _report_missing(lineup, protocols)
    _report_backward_events(lineup)
    if protocols[0] in (DETECTION, *activitynet.FILLERS):
        _report_cut_events(lineup, protocols, options)
    if protocols[0] not in (*WITHOUT_SENTENCES, "clips"):
        _report_other_scripts(lineup)
    return lineup


def only_present(lineups: Sequence[Lineup]) -> list[Lineup]:
    wanted = [all(flags) for flags in zip(*(lineup.present for lineup in lineups), strict=True)]
    if not any(wanted):
        raise InputError("The two sets of predictions share no video. Check the paths.")
    return [lineup.keep(wanted) for lineup in lineups]


def check_resampling(lineup: Lineup, protocols: Sequence[str], options: Options) -> None:
    count = sum(lineup.present)
    if options.controls and count < 2:
        raise UsageError(
            "Controls need two or more videos, since they are made from the other videos, and "
            "there is one to score. Score several together, or leave out `controls`."
        )
    if options.engine == "reference" and protocols[0] in WHOLE_VIDEOS:
        raise UsageError(
            f"Intervals and tests for '{protocols[0]}' need statistics that the reference engine "
            "does not give. Leave out `engine='reference'`."
        )
    if count < FEW_VIDEOS:
        log.warning("Intervals resample videos, so with only %d they are too narrow.", count)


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
        log.warning("The references have no labels for %s, which %s.", quoted(bare), fate)
    return lineup.keep(labelled) if bare and needs_sentences else lineup


def _report_missing(lineup: Lineup, protocols: Sequence[str]) -> None:
    fault = (
        f"{lineup.source} lacks {len(lineup.missing):,} of the references' "
        f"{len(lineup.ids):,} videos: {quoted(lineup.missing)}."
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
                *(side, quoted(ids)),
            )


def _report_cut_events(lineup: Lineup, protocols: Sequence[str], options: Options) -> None:
    limit = options.max_proposals_per_video or activitynet.MAX_PROPOSALS
    videos = zip(lineup.ids, lineup.predictions, strict=True)
    if cut := [id for id, video in videos if video and len(video.events) > limit]:
        but = ""
        if "soda" in protocols:
            but = ", except by SODA_c, which has no limit and takes all"
        elif "proposals" in protocols:
            but = ", except by AUC and AR, which take the best ranked of all"
        log.warning("Only the first %s events of %s are scored%s.", f"{limit:,}", quoted(cut), but)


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
            quoted(ids),
        )
