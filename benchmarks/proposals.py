"""Recall and F1 of every proposer and of blind guesses, on stitched and on real videos.

On the real videos `three-stage` is cross-validated: the first run trains a model for each fold.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.common import need, parser, print_table
from benchmarks.stitched import write_videos
from densecap.events import Segment
from densecap.features import Video
from densecap.formats import VideoLabels, read_annotations
from densecap.proposals import BUNDLED_PROPOSER, Proposals, Proposer, choose_story, story
from densecap.proposals.changepoint import Changepoint
from densecap.proposals.three_stage import STAGES, ThreeStage
from densecap.proposals.uniform import Uniform
from densecap.scoring import compare, score
from densecap.system.devices import choose_compute
from scripts.train_proposer import frame_library, read_material, train

FOLDS = 4
FULL_SECONDS = (10, 15, 20, 30, 45, 60, math.inf)
TOP = 100
PRIOR_GRID = 20  # relative spans are counted in twentieths of a video
PRIOR_EVENTS = 4  # ActivityNet's videos have 3.7 on average
RECALLS = ("AR@10", "AR@100", "AUC")

Found = dict[str, Sequence[Segment]]
Labels = Mapping[str, VideoLabels]


@dataclass(frozen=True)
class System:
    """Recall is that of the ranked candidates; F1 is that of the story."""

    ranked: Found | None
    story: Found
    proposals: Mapping[str, Proposals] = field(default_factory=dict)


def run(videos: Sequence[Video], proposer_for: Callable[[str], Proposer]) -> System:
    found = {video.id: proposer_for(video.id).propose(video) for video in videos}
    return System(
        {id: proposals.candidates[:TOP] for id, proposals in found.items()},
        {id: choose_story(proposals) for id, proposals in found.items()},
        found,
    )


def told_with(seconds: float, system: System) -> Found:
    with patch.object(story, "FULL_SECONDS", seconds):
        return {id: choose_story(proposals) for id, proposals in system.proposals.items()}


def cross_validated(systems: dict[str, System], true: Found) -> dict[str, System]:
    """The story's one tuned constant, chosen for each fold on the other folds' videos."""
    told = {s: {name: told_with(s, one) for name, one in systems.items()} for s in FULL_SECONDS}

    def best(ids: Iterable[str]) -> float:
        part = {id: true[id] for id in ids}

        def f1(seconds: float, name: str) -> float:
            return score({id: told[seconds][name][id] for id in part}, part).scores["F1"]

        return max(FULL_SECONDS, key=lambda s: f1(s, "`changepoint`") + f1(s, "`three-stage`"))

    values = [best(true.keys() - set(fold)) for fold in folds(true)]
    print(f"A full length in seconds, by fold: {values}; on all videos: {best(true)}")
    chosen = {id: told[s] for s, fold in zip(values, folds(true), strict=True) for id in fold}
    return {
        name: replace(system, story={id: chosen[id][name][id] for id in true})
        for name, system in systems.items()
        if system.proposals
    }


def folds(ids: Iterable[str]) -> list[list[str]]:
    return [sorted(ids)[fold::FOLDS] for fold in range(FOLDS)]


def common_spans(data: Path, left_out: Iterable[str]) -> list[Segment]:
    """The commonest relative spans in ActivityNet's training videos."""
    videos = read_annotations(need(data / "activitynet" / "train.json")).videos
    counts = Counter(
        tuple(round(PRIOR_GRID * time / videos[id].duration) for time in (event.start, event.end))
        for id in sorted(videos.keys() - set(left_out))
        for event in videos[id].events
    )
    spans = [(span, count) for span, count in counts.most_common() if span[0] < span[1]][:TOP]
    return [Segment(a / PRIOR_GRID, b / PRIOR_GRID, n / counts.total()) for (a, b), n in spans]


def prior(videos: Sequence[Video], spans: Sequence[Segment]) -> System:
    ranked = {
        v.id: [Segment(s.start * v.duration, s.end * v.duration, s.score) for s in spans]
        for v in videos
    }
    return System(ranked, {id: found[:PRIOR_EVENTS] for id, found in ranked.items()})


def best_equal_parts(videos: Sequence[Video], labels: Labels) -> tuple[str, System]:
    """Chosen on the very videos that it is scored on, which favours it."""

    def cut(parts: Callable[[float], int]) -> Found:
        edges = {v.id: np.linspace(0, v.duration, parts(v.duration) + 1).tolist() for v in videos}
        return {id: [Segment(*span) for span in pairwise(times)] for id, times in edges.items()}

    cuts = {f"{n} parts": cut(lambda _, n=n: n) for n in range(1, 31)}
    cuts |= {f"{n} s each": cut(lambda d, n=n: max(1, round(d / n))) for n in range(2, 61)}
    best = max(cuts, key=lambda name: score(cuts[name], events(labels)).scores["F1"])
    return f"best equal parts: {best} (blind)", System(None, cuts[best])


def events(labels: Labels) -> Found:
    return {id: [Segment(e.start, e.end) for e in video.events] for id, video in labels.items()}


def fold_models(data: Path, work: Path, ids: Iterable[str]) -> dict[str, Path]:
    """For each real video, a model trained as the bundled one is, but without that video."""
    ids, models = sorted(ids), {}
    for fold, held_out in enumerate(folds(ids)):
        path = work / "proposers" / f"fold-{fold}.safetensors"
        if not path.exists():
            train(read_material(data, work), set(ids) - set(held_out), path)
        models |= dict.fromkeys(held_out, path)
    return models


def report(
    videos: Sequence[Video], labels: Labels, models: Mapping[str, Path], spans: Sequence[Segment]
) -> None:
    device, true = choose_compute("cpu").device, events(labels)
    loaded = {path: ThreeStage.read(path, device) for path in set(models.values())}
    equal_parts, best_cut = best_equal_parts(videos, labels)
    systems = {
        "`uniform` (blind)": run(videos, lambda id: Uniform()),
        equal_parts: best_cut,
        "commonest spans (blind)": prior(videos, spans),
        "`changepoint`": run(videos, lambda id: Changepoint()),
    }
    for count, name in enumerate(("stage 1", "stages 1 and 2", "`three-stage`"), 1):
        systems[name] = run(videos, lambda id, n=count: loaded[models[id]].only(STAGES[:n]))
    print(f"{len(true)} videos, {sum(map(len, true.values()))} events")
    if len(loaded) > 1:
        systems |= cross_validated(systems, true)
    print()
    rows = [(name, *_figures(system, true)) for name, system in systems.items()]
    print_table(("Proposer", *RECALLS, "F1", "Events chosen"), rows)
    others = ("`uniform` (blind)", equal_parts, "`changepoint`")
    rows = [(name, *_leads(systems["`three-stage`"], systems[name], true)) for name in others]
    print_table(("Lead of `three-stage` over", "AUC (95% interval)", "F1 (95% interval)"), rows)


def _figures(system: System, true: Found) -> list[object]:
    recalls = system.ranked and score(system.ranked, true).scores
    return [
        *(f"{100 * recalls[name]:.1f}" if recalls else "" for name in RECALLS),
        f"{100 * score(system.story, true).scores['F1']:.1f}",
        sum(map(len, system.story.values())),
    ]


def _leads(system: System, other: System, true: Found) -> list[str]:
    pairs = {"AUC": (system.ranked, other.ranked), "F1": (system.story, other.story)}
    leads = [b and compare(a, b, true).differences[name] for name, (a, b) in pairs.items()]
    return [
        f"{100 * d.value:+.1f} ({100 * d.low:+.1f} to {100 * d.high:+.1f})" if d else ""
        for d in leads
    ]


def read_videos(folder: Path, store: Path, labels: Labels) -> list[Video]:
    library = frame_library(folder, store, labels)
    return [library.video(id) for id in labels]


def main() -> None:
    flags = parser(__doc__).parse_args()
    data, work = flags.data, flags.work
    real = read_annotations(need(data / "activitynet" / "videos.json")).videos
    spans = common_spans(data, left_out=real)

    print("Stitched test videos: ", end="")
    folder, references = write_videos(data, work, "test")
    stitched = read_annotations(references).videos
    videos = read_videos(folder, work / "stitched", stitched)
    report(videos, stitched, dict.fromkeys(stitched, BUNDLED_PROPOSER), spans)

    print("Real videos: ", end="")
    videos = read_videos(data / "activitynet" / "videos", work / "activitynet", real)
    report(videos, real, fold_models(data, work, real), spans)


if __name__ == "__main__":
    main()
