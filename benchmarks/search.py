"""Search: the right clip among MSR-VTT's, the right moment in stitched videos, and the time taken.

The queries are each clip's first captions. Where captions are searched, each clip has its last
one: a person's words, so word matching does better here than it would on a model's.
"""

import json
import re
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

import densecap
from benchmarks.common import need, parser, print_table
from benchmarks.common.footage import footage
from benchmarks.common.stitched import FRAME_RATE, Piece, piece_edges, plans
from densecap import Hit
from densecap.events import Event, temporal_iou
from densecap.features import Features, FeatureSpec, VideoLibrary
from densecap.features.backbones.siglip import SIGLIP, STREAM, TextTower
from densecap.features.rows import write_rows
from densecap.features.spec import nearest, row_times
from densecap.formats import read_annotations
from densecap.ranking import LEAST_SCORE, Evidence, Ranking, TextIndex, chance_of
from densecap.scoring.senses import senses, words_in
from densecap.video import VideoFile

HOURS = 100
METHODS = ("Chance", "Word matching", "SigLIP", "SigLIP and words")


@dataclass(frozen=True)
class Searched:
    features: Features
    events: list[tuple[str, Event]]  # each clip in it, with its times and its last caption


@dataclass(frozen=True)
class Query:
    clip: str
    text: str
    row: np.ndarray


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--split", default="test")
    flags.add_argument("--captions", type=int, default=2, help="queries for each clip")
    flags.add_argument("--speed", type=int, nargs="*", default=[], metavar="VIDEOS")
    flags.add_argument("--presence", action="store_true", help="things that are there or not")
    options = flags.parse_args()
    if options.presence:
        return presence(options)
    data, store = options.data / "msrvtt", options.work / "siglip-msrvtt"
    labels = read_annotations(need(data / "videodatainfo.json")).select(options.split).videos
    if not store.exists() or not all(map(VideoLibrary(stores=store).__contains__, labels)):
        files = [data / "videos" / f"{id}.mp4" for id in labels]
        densecap.extract(files, store, backbones=SIGLIP, precision="int8")
    library = VideoLibrary(stores=store)
    spec = library.spec(STREAM)
    rows = {id: library.video(id).features(spec) for id in labels}
    asked = [(id, text) for id in labels for text in labels[id].descriptions[: options.captions]]
    kept = options.work / f"siglip-queries-{options.split}-{options.captions}.npy"
    if not kept.exists():
        np.save(kept, TextTower(spec).embed([text for _, text in asked]))
    queries = [Query(*pair, row) for pair, row in zip(asked, np.load(kept), strict=True)]
    last = {id: video.descriptions[-1] for id, video in labels.items()}
    clips = {
        id: Searched(rows[id], [(id, Event(0, library.video(id).duration, last[id]))])
        for id in rows
    }
    stitched = {
        id: stitch(pieces, rows, last) for id, pieces in plans(options.data, options.split).items()
    }
    tasks = {
        f"Right clip first, of {len(clips)}": [(clips, queries)],
        f"First hit overlaps by half, in all {len(stitched)} stitched videos": [
            (stitched, queries)
        ],
        "The same, in the right video": [({id: one}, queries) for id, one in stitched.items()],
    }
    table = []
    for number, (name, rounds) in enumerate(tasks.items()):
        marks = [mark for one in rounds for mark in judge(*one, least_iou=0.5 if number else 0)]
        table.append([name, len(marks), *shares(marks)])
    print_table([f"Percent of {options.split} queries", "Queries", *METHODS], table)
    if options.speed:
        times = [
            [count, f"{seconds(count, rows, spec, options.work):.2f}"] for count in options.speed
        ]
        print_table([f"Videos in {HOURS} hours", "CPU seconds a query"], times)


def presence(flags: Namespace) -> None:
    """Each of the everyday videos is asked for its own things and sentences, and for others'."""
    labels = json.loads(need(flags.data / "everyday" / f"{flags.split}.json").read_bytes())
    files = [path for path in (flags.data / "everyday" / "videos").iterdir() if path.stem in labels]
    densecap.extract(files, store := flags.work / "everyday", backbones=SIGLIP)
    library, ids = VideoLibrary(stores=store), list(labels)
    spec, asked = library.spec(STREAM), {"things": {}, "sentences": {}}
    told = {id: " ".join(one["sentences"] + one["accounts"]) for id, one in labels.items()}
    has = {id: set().union(*(senses(w).supports for w in words_in(told[id]))) for id in ids}
    for id in ids:
        asked["sentences"] |= dict.fromkeys(labels[id]["sentences"][:1], ({id}, {id[:3]}))
        for word in re.findall(
            r"\b(?:an?|the) (\w+)(?=\.| (?:in|on|with|and|at) )", told[id][:150]
        ):
            if senses(word).is_concrete:
                others = {other for other in ids if senses(word).means & has[other]}
                asked["things"][f"a {word}"] = {id}, others
    tower, table = TextTower(spec), []
    for kind, queries in asked.items():
        present, absent = [], []
        for text, (own, doubtful) in zip(tower.embed([*queries]), queries.values(), strict=True):
            for id in ids:
                features = library.video(id).features(spec)
                peak = Evidence(features, features.rows @ text, ()).strengths.max()
                if id in own or not {id, id[:3]} & doubtful:
                    (present if id in own else absent).append(peak)
        found = [100 * np.mean(chance_of(peaks) >= LEAST_SCORE) for peaks in (present, absent)]
        medians = [f"{np.median(chance_of(peaks)):.2f}" for peaks in (present, absent)]
        table.append([kind, len(present), f"{100 - found[0]:.1f}", f"{found[1]:.1f}", *medians])
    header = ["Queries", "Present, missed", "Absent, found", "Score, present", "Score, absent"]
    print_table([f"everyday {flags.split}", *header], table)


def stitch(
    pieces: Sequence[Piece], rows: Mapping[str, Features], last: Mapping[str, str]
) -> Searched:
    """Nearly the rows of the stitched video, picked from those of its clips."""
    edges = piece_edges(pieces)
    times, picked, events = row_times(edges[-1], 1), [], []
    for (clip, first, _), (start, end) in zip(pieces, pairwise(edges), strict=True):
        within = times[(start <= times) & (times < end)] - start + first / FRAME_RATE
        picked.append(rows[clip].rows[nearest(rows[clip].times, within)])
        events.append((clip, Event(start, end, last[clip])))
    return Searched(Features(np.concatenate(picked), times, rows[clip].spec), events)


def judge(
    videos: Mapping[str, Searched], queries: Sequence[Query], least_iou: float
) -> Iterator[tuple[str, list[float]]]:
    """For each query whose clip is in `videos`: the clip, and whether each method finds it."""
    events = [(id, clip, event) for id, video in videos.items() for clip, event in video.events]
    index = TextIndex(
        Hit(id, e.start, e.end, 0, kind="sentence", text=e.sentence) for id, _, e in events
    )
    for query in queries:
        if not (truths := [(id, event) for id, clip, event in events if clip == query.clip]):
            continue
        matches = index.matches(query.text)
        words, pictures, both = Ranking(1, matches), Ranking(1, {}), Ranking(1, matches)
        for id, video in videos.items():
            words.add_texts(id)
            for ranking in pictures, both:
                ranking.add_rows(id, video.events[-1][1].end, video.features, query.row)
        found = [is_right(one.hits, truths, least_iou) for one in (words, pictures, both)]
        yield query.clip, [len(truths) / len(events), *found]  # chance: any true event


def is_right(hits: Sequence[Hit], truths: Sequence[tuple[str, Event]], least_iou: float) -> bool:
    return any(
        hit.video == id and temporal_iou((hit.start, hit.end), (true.start, true.end)) >= least_iou
        for hit in hits
        for id, true in truths
    )


def shares(marks: Sequence[tuple[str, list[float]]]) -> list[str]:
    """With 95% intervals from drawing the clips anew, as one clip's queries are alike."""
    _, owners = np.unique([clip for clip, _ in marks], return_inverse=True)
    values, count = np.array([values for _, values in marks]), owners.max() + 1
    draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, 2000)[:, owners]
    low, high = np.percentile(100 * draws @ values / draws.sum(1, keepdims=True), [2.5, 97.5], 0)
    chance, *means = 100 * values.mean(axis=0)
    spans = zip(means, low[1:], high[1:], strict=True)
    return [f"{chance:.1f}", *(f"{mean:.1f} ({a:.0f} to {b:.0f})" for mean, a, b in spans)]


def seconds(count: int, clips: Mapping[str, Features], spec: FeatureSpec, work: Path) -> float:
    """A whole call, from opening a store of real rows, over and over, to the ten best hits."""
    rows = np.concatenate([features.rows for features in clips.values()])
    file, length = VideoFile(footage(work, 360, 2)), HOURS * 3600 // count
    with tempfile.TemporaryDirectory(dir=work) as folder:
        for number in range(count):
            own = rows.take(np.arange(length) + number * length, axis=0, mode="wrap")
            features = Features(own, row_times(length, 1), spec)
            write_rows(Path(folder), f"{number}", features, length, file, "float32")
        times = []
        for query in "the model loads", "a person opens a door", "a dog swims", "a man cooks":
            began = time.process_time()
            densecap.search(query, features=folder)
            times.append(time.process_time() - began)
    return float(np.median(times[1:]))


if __name__ == "__main__":
    main()
