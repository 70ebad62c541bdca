"""Where a system fails: what it invents and misses, and what mending each fault would gain.

Invention is CHAIR (Rohrbach et al., 2018) with WordNet in place of a list of objects. The gains
follow DETAD (Alwassel et al., 2018).
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from densecap.events import Event, Timeline, temporal_iou
from densecap.scoring.lineup import Lineup, sentences_of
from densecap.scoring.senses import senses, stems, words_in

LISTED_WORDS = 30
FOUND_TIOU, WELL_PLACED_TIOU = 0.1, 0.5
LENGTHS = {"under 5 s": 5, "5 to 15 s": 15, "15 to 60 s": 60, "over 60 s": np.inf}
PLACES = ("first third", "middle third", "last third")
CAUSES = ("not found", "loose boundaries", "duplicates", "stray events", "wrong words")


def invented_in(sentences: Iterable[str], references: Iterable[str]) -> list[list[str]]:
    """Of each sentence, the things, people and actions that no reference has, even as a kind."""
    told = {word for reference in references for word in words_in(reference)}
    supported = frozenset().union(*(senses(word).supports for word in told))
    words = (dict.fromkeys(words_in(sentence)) for sentence in sentences)
    return [
        [w for w in some if senses(w).is_concrete and supported.isdisjoint(senses(w).means)]
        for some in words
    ]


def analyse(lineup: Lineup, rescore: Callable[[Lineup], Mapping[str, float]]) -> dict[str, Any]:
    """As `Report.errors` has it. Videos without predictions count only among the missed."""
    videos = [(v or Timeline(), lineup.references_of(n)) for n, v in enumerate(lineup.predictions)]
    said = [[text for text in sentences_of(video) if text] for video, _ in videos]
    true = [[text for one in theirs for text in sentences_of(one)] for _, theirs in videos]
    errors = _wording(lineup, said, true) if any(said) and any(true) else {}
    if any(video.events for video, _ in videos) and any(theirs[0].events for _, theirs in videos):
        errors["missed_events"] = _missed(videos)
        mended = [_mended(video, theirs[0].events) for video, theirs in videos]
        before, errors["gains"] = rescore(lineup), {}
        for cause in CAUSES[: None if any(said) else -1]:
            column = [
                replace(video or Timeline(), events=own[cause]) if video or own[cause] else None
                for video, own in zip(lineup.predictions, mended, strict=True)
            ]
            after = rescore(replace(lineup, predictions=column))
            errors["gains"][cause] = {name: after[name] - value for name, value in before.items()}
    return errors


def _wording(lineup: Lineup, said: list[list[str]], true: list[list[str]]) -> dict[str, Any]:
    found = list(map(invented_in, said, true))
    counts = Counter(word for of_video in found for words in of_video for word in words)
    examples: dict[str, dict[str, str]] = {}
    for id, sentences, of_video in zip(lineup.ids, said, found, strict=True):
        for sentence, words in zip(sentences, of_video, strict=True):
            for word in words:
                examples.setdefault(word, {"video": id, "sentence": sentence})
    vocabulary = {word for some in said for sentence in some for word in words_in(sentence)}
    known = {stem for word in vocabulary for stem in stems(word)}
    wanted = Counter(w for s in true for t in s for w in words_in(t))
    unsaid = Counter(
        {w: n for w, n in wanted.items() if senses(w).is_concrete and known.isdisjoint(stems(w))}
    )
    total, listed = sum(map(len, said)), dict(counts.most_common(LISTED_WORDS))
    return {
        "invented": dict(counts.most_common()),
        "invented_share": _share(found),
        "invented_examples": {word: examples[word] for word in listed},
        "invented_between_references": _between_references(lineup),
        "never_said": dict(unsaid.most_common(LISTED_WORDS)),
        "repeated_share": sum(len(some) - len(set(some)) for some in said) / total,
        "distinct_share": len({sentence for some in said for sentence in some}) / total,
        "vocabulary": len(vocabulary),
        "reference_vocabulary": len(wanted),
    }


def _share(found: Iterable[list[list[str]]]) -> float:
    return float(np.mean([bool(words) for of_video in found for words in of_video]))


def _between_references(lineup: Lineup) -> dict[str, float] | None:
    """The first set against the others, and the predictions against those same others."""
    people, system = [], []
    for place, video in enumerate(lineup.predictions):
        sets = [sentences_of(one) for one in lineup.references_of(place)]
        is_clip = len(sets) == 1 and not lineup.references_of(place)[0].events
        first, others = (sets[0][:1], sets[0][1:]) if is_clip else (sets[0], [*chain(*sets[1:])])
        if first and others and video and sentences_of(video):
            people.append(invented_in(first, others))
            system.append(invented_in(sentences_of(video), others))
    return {"annotator": _share(people), "predictions": _share(system)} if people else None


def _overlaps(ours: Sequence[Event], theirs: Sequence[Event]) -> np.ndarray:
    return temporal_iou(*([(event.start, event.end) for event in side] for side in (ours, theirs)))


def _missed(videos: Sequence[tuple[Timeline, list[Timeline]]]) -> dict[str, dict[str, float]]:
    """For each kind of reference event, how many there are, and the share that nothing overlaps."""
    kinds: dict[str, list[bool]] = defaultdict(list)
    for video, truth in ((video, one) for video, theirs in videos for one in theirs):
        best = _overlaps(video.events, truth.events).max(axis=0, initial=0)
        for event, is_missed in zip(truth.events, best < FOUND_TIOU, strict=True):
            length = next(name for name, most in LENGTHS.items() if event.end - event.start < most)
            third = int(np.clip(1.5 * (event.start + event.end) / (truth.length or 1), 0, 2))
            for kind in "all", length, PLACES[third]:
                kinds[kind].append(is_missed)
    order = [kind for kind in ("all", *LENGTHS, *PLACES) if kind in kinds]
    return {
        kind: {"events": len(kinds[kind]), "missed": float(np.mean(kinds[kind]))} for kind in order
    }


def _mended(video: Timeline, true: Sequence[Event]) -> dict[str, tuple[Event, ...]]:
    """With each fault alone put right. Events are paired one to one, best overlap first."""
    ours, overlaps = video.events, _overlaps(video.events, true)
    pairs: dict[int, int] = {}
    near = np.argwhere(overlaps >= FOUND_TIOU)
    for own, other in near[np.argsort(-overlaps[tuple(near.T)], kind="stable")].tolist():
        if own not in pairs and other not in pairs.values():
            pairs[own] = other
    paired = [*(ours[own] for own in pairs), *true]
    is_copy = _overlaps(ours, paired).max(axis=1, initial=0) >= WELL_PLACED_TIOU

    def found(event: Event) -> Event:
        """It gets the system's nearest sentence, so that no wording is mended along with it."""
        nearest = min(ours, key=lambda own: abs(own.start - event.start), default=None)
        return replace(event, sentence=nearest.sentence if nearest else "")

    def changed(change: Callable[[Event, Event], Event], least: float) -> tuple[Event, ...]:
        fitting = {
            own: true[other] for own, other in pairs.items() if overlaps[own, other] >= least
        }
        return tuple(change(e, fitting[n]) if n in fitting else e for n, e in enumerate(ours))

    return {
        "not found": (*ours, *(found(e) for n, e in enumerate(true) if n not in pairs.values())),
        "loose boundaries": changed(lambda own, e: replace(own, start=e.start, end=e.end), 0),
        "duplicates": tuple(e for n, e in enumerate(ours) if n in pairs or not is_copy[n]),
        "stray events": tuple(e for n, e in enumerate(ours) if n in pairs or is_copy[n]),
        "wrong words": changed(lambda own, e: replace(own, sentence=e.sentence), WELL_PLACED_TIOU),
    }
