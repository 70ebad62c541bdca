"""Recall and F1 of every proposer and of blind guesses, on stitched and on real videos."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

import densecap
from benchmarks.common import need, parser, print_table
from benchmarks.common.stitched import write_videos
from densecap.events import Segment, Timeline
from densecap.features import Video, VideoLibrary
from densecap.formats import read_annotations
from densecap.proposals import Proposer, load_proposer, select_events
from densecap.proposals.base import Uniform
from densecap.proposals.changepoint import Changepoint
from densecap.scoring import compare, score
from densecap.system.devices import choose_compute

TOP = 100
PRIOR_GRID = 20  # relative spans are counted in twentieths of a video
PRIOR_EVENTS = 4  # ActivityNet's videos have 3.7 on average
RECALLS = ("AR@10", "AR@100", "AUC")

Found = dict[str, Sequence[Segment]]
Labels = Mapping[str, Timeline]


@dataclass(frozen=True)
class System:
    """Recall is that of the ranked candidates; F1 is that of the chosen events."""

    ranked: Found | None
    chosen: Found


def run(videos: Sequence[Video], proposer: Proposer) -> System:
    found = {video.id: proposer.propose(video) for video in videos}
    return System(
        {id: proposals.candidates[:TOP] for id, proposals in found.items()},
        {video.id: select_events(found[video.id], video) for video in videos},
    )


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


def report(videos: Sequence[Video], labels: Labels, spans: Sequence[Segment], learnt: bool) -> None:
    """`learnt` says that `three-stage` was trained on these videos."""
    true = events(labels)
    equal_parts, best_cut = best_equal_parts(videos, labels)
    systems = {
        "`uniform` (blind)": run(videos, Uniform()),
        equal_parts: best_cut,
        "commonest spans (blind)": prior(videos, spans),
        "`changepoint`": run(videos, Changepoint()),
    }
    if not learnt:
        systems["`three-stage`"] = run(videos, load_proposer("three-stage", choose_compute("cpu")))
    print(f"{len(true)} videos, {sum(map(len, true.values()))} events\n")
    rows = [(name, *_figures(system, true)) for name, system in systems.items()]
    print_table(("Proposer", *RECALLS, "F1", "Lead over as many equal parts", "Events"), rows)


def _figures(system: System, true: Found) -> list[object]:
    recalls = system.ranked and score(system.ranked, true).scores
    return [
        *(f"{100 * recalls[name]:.1f}" if recalls else "" for name in RECALLS),
        f"{100 * score(system.chosen, true).scores['F1']:.1f}",
        lead(system.chosen, as_many_equal_parts(system.chosen), true),
        sum(map(len, system.chosen.values())),
    ]


def read_videos(folder: Path, store: Path, labels: Labels) -> list[Video]:
    densecap.extract(folder, store, streams=["frame", "change"])
    library = VideoLibrary(folder, [store])
    return [library.video(id) for id in labels]


def main() -> None:
    arguments = parser(__doc__)
    flags = arguments.parse_args()
    data, work = flags.data, flags.work
    real = read_annotations(need(data / "activitynet" / "videos.json")).videos
    spans = common_spans(data, left_out=real)

    print("Stitched test videos: ", end="")
    folder, references = write_videos(data, work, "test")
    stitched = read_annotations(references).videos
    videos = read_videos(folder, work / "stitched", stitched)
    report(videos, stitched, spans, learnt=False)

    print("Real videos: ", end="")
    videos = read_videos(data / "activitynet" / "videos", work / "activitynet", real)
    report(videos, real, spans, learnt=True)


if __name__ == "__main__":
    main()
