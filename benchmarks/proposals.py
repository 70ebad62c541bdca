"""Recall and F1 of every proposer and of blind guesses, on stitched and on real videos.

`three-stage` has learnt from the real videos. It is scored on them only with `--folds`, which
trains a model for each fold of a cross-validation.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from unittest import mock

import numpy as np

import densecap
from benchmarks.common import need, parser, print_table
from benchmarks.stitched import write_videos
from densecap.events import Segment
from densecap.features import FeatureSpec, Video, VideoLibrary
from densecap.features.backbones import load_backbone
from densecap.features.backbones.siglip import SIGLIP, STREAM
from densecap.formats import VideoLabels, read_annotations
from densecap.proposals import BUNDLED_PROPOSER, Proposer, choose_story, joining
from densecap.proposals.base import Proposals
from densecap.proposals.changepoint import Changepoint
from densecap.proposals.three_stage import STAGES, ThreeStage
from densecap.proposals.uniform import Uniform
from densecap.scoring import compare, score
from densecap.system.devices import choose_compute
from scripts.train_proposer import read_material, train

FOLDS = 4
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


class ChangepointOn(Changepoint):
    def __init__(self, spec: FeatureSpec) -> None:
        self.spec = spec

    def propose(self, video: Video) -> Proposals:
        with mock.patch.object(video, "default_spec", lambda: self.spec):
            return super().propose(video)


def run(videos: Sequence[Video], proposer_for: Callable[[str], Proposer]) -> System:
    found = {video.id: proposer_for(video.id).propose(video) for video in videos}
    return System(
        {id: proposals.candidates[:TOP] for id, proposals in found.items()},
        {video.id: choose_story(found[video.id], video) for video in videos},
    )


def cross_validated(videos: Sequence[Video], true: Found) -> System:
    """`changepoint`, with the two constants of its events chosen anew without each fold."""
    trials, story = [], {}
    for evenness, longest in product((0, 0.3, 1, 3), (1.05, 1.25, 1.5)):
        with mock.patch.multiple(joining, EVENNESS=evenness, LONGEST=longest):
            trials.append(run(videos, lambda id: Changepoint()).story)
    for fold in folds(true):
        others = [{id: one[id] for id in true.keys() - fold} for one in (true, *trials)]
        best = trials[np.argmax([score(one, others[0]).scores["F1"] for one in others[1:]])]
        story |= {id: best[id] for id in fold}
    return System(None, story)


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


def as_many_equal_parts(found: Found) -> Found:
    edges = {
        id: np.linspace(0, max(s.end for s in some), len(some) + 1).tolist()
        for id, some in found.items()
    }
    return {id: [Segment(*span) for span in pairwise(times)] for id, times in edges.items()}


def lead(found: Found, other: Found, true: Found, metric: str = "F1") -> str:
    """Paired, with its 95% interval."""
    gap = compare(found, other, true).differences[metric]
    return f"{100 * gap.value:+.1f} ({100 * gap.low:+.1f} to {100 * gap.high:+.1f})"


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
    if videos[0].is_stored(meaning := load_backbone(SIGLIP).spec(STREAM)):
        systems["`changepoint`, cross-validated"] = cross_validated(videos, true)
        systems["`changepoint` on SigLIP"] = run(videos, lambda id: ChangepointOn(meaning))
    for count, name in enumerate(("stage 1", "stages 1 and 2", "`three-stage`") * bool(models), 1):
        systems[name] = run(videos, lambda id, n=count: loaded[models[id]].only(STAGES[:n]))
    print(f"{len(true)} videos, {sum(map(len, true.values()))} events")
    print()
    rows = [(name, *_figures(system, true)) for name, system in systems.items()]
    print_table(("Proposer", *RECALLS, "F1", "Lead over as many equal parts", "Events"), rows)


def _figures(system: System, true: Found) -> list[object]:
    recalls = system.ranked and score(system.ranked, true).scores
    return [
        *(f"{100 * recalls[name]:.1f}" if recalls else "" for name in RECALLS),
        f"{100 * score(system.story, true).scores['F1']:.1f}",
        lead(system.story, as_many_equal_parts(system.story), true),
        sum(map(len, system.story.values())),
    ]


def read_videos(folder: Path, store: Path, labels: Labels) -> list[Video]:
    densecap.extract(folder, store, streams=["frame", "change"])
    library = VideoLibrary(folder, [store])
    return [library.video(id) for id in labels]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--folds", action="store_true")
    flags = arguments.parse_args()
    data, work = flags.data, flags.work
    real = read_annotations(need(data / "activitynet" / "videos.json")).videos
    spans = common_spans(data, left_out=real)

    print("Stitched test videos: ", end="")
    folder, references = write_videos(data, work, "test")
    stitched = read_annotations(references).videos
    videos = read_videos(folder, work / "stitched", stitched)
    report(videos, stitched, dict.fromkeys(stitched, BUNDLED_PROPOSER), spans)

    print("Real videos: ", end="")
    densecap.extract(data / "activitynet" / "videos", work / "activitynet", backbones=SIGLIP)
    videos = read_videos(data / "activitynet" / "videos", work / "activitynet", real)
    report(videos, real, fold_models(data, work, real) if flags.folds else {}, spans)


if __name__ == "__main__":
    main()
