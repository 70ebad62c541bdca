"""Recall and F1 of every proposer and of blind guesses, on everyday, stitched and real videos."""

import json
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
    files = [path for path in folder.iterdir() if path.stem in labels]
    densecap.extract(files, store, streams=["frame", "change", "movement"])
    library = VideoLibrary(folder, [store])
    return [library.video(id) for id in labels]


def idle_time(videos: Sequence[Video], file: Path) -> None:
    """Of the fixed cameras, but not those idle throughout, which are meant to get one event.

    An event is lost if less than half of it lies in those found.
    """
    labels, shares = json.loads(file.read_bytes()), {"idle": [], "timestamps": []}
    for video in (v for v in videos if v.id.startswith("fixed") and labels[v.id]["timestamps"]):
        found = select_events(Changepoint().propose(video), video)
        for key, own in shares.items():
            for start, end in labels[video.id].get(key, ()):
                inside = sum(max(0, min(end, e.end) - max(start, e.start)) for e in found)
                own.append((inside, end - start))
    idle, busy = map(np.array, shares.values())
    print(f"Idle time in events: {idle[:, 0].sum():.0f} of {idle[:, 1].sum():.0f} s")
    print(f"Events lost: {np.sum(busy[:, 0] < busy[:, 1] / 2)} of {len(busy)}\n")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("sets", nargs="*", default=["everyday", "stitched", "activitynet"])
    arguments.add_argument("--split", default="test", choices=["validate", "test"])
    flags = arguments.parse_args()
    data, work = flags.data, flags.work
    real = read_annotations(need(data / "activitynet" / "videos.json")).videos
    spans = common_spans(data, left_out=real)
    for name in flags.sets:
        folder, file = data / name / "videos", data / name / "videos.json"
        if name == "everyday":
            file = need(data / name / f"{flags.split}.json")
        elif name == "stitched":
            folder, file = write_videos(data, work, flags.split)
        labels = read_annotations(file).videos
        videos = read_videos(folder, work / name, labels)
        for fewest in (1, 2) if name == "everyday" else (1,):
            print(f"{name}, {fewest} events or more: ", end="")
            some = [video for video in videos if len(labels[video.id].events) >= fewest]
            report(some, {v.id: labels[v.id] for v in some}, spans, name == "activitynet")
        if name == "everyday":
            idle_time(videos, file)


if __name__ == "__main__":
    main()
