"""Proposers, chapters and titles from transcripts alone, on YouCook2 and on tutorials."""

from argparse import Namespace
from collections.abc import Mapping
from functools import partial
from itertools import pairwise

import numpy as np

import densecap
from benchmarks.common import need, parser, print_table
from benchmarks.proposals import as_many_equal_parts, best_equal_parts, events, lead
from densecap import Event, Segment
from densecap.captioners.titles import key_phrases, titles_of
from densecap.captioners.topics import Topics
from densecap.features import VideoLibrary
from densecap.features.streams import embed
from densecap.formats import read_annotations
from densecap.proposals.chapters import Chapters
from densecap.system.devices import choose_compute
from densecap.text import Track

SETS = ("youcook2", "tutorials")
JOINED = 12  # tutorials, to make one talk of about an hour


def read(flags: Namespace, name: str, split: str):
    labels = read_annotations(need(flags.data / name / f"{split}.json")).videos
    library = VideoLibrary(speech=flags.data / name / "transcripts")
    return [library.video(id, one.duration) for id, one in labels.items()], labels


def proposers(flags: Namespace) -> None:
    for name in SETS:
        folder, model = flags.data / name, flags.work / "proposers" / f"{name}.safetensors"
        speech, only = folder / "transcripts", folder / f"{flags.split}.json"
        if not (store := flags.work / name).exists():
            densecap.extract(output=store, speech=speech)
        if not model.exists():
            validation = folder / "val.json" if (folder / "val.json").exists() else None
            options = {"features": store, "streams": "speech", "validation": validation}
            densecap.train("proposer", folder / "train.json", model, **options)
        if not only.exists():
            continue
        videos, labels = read(flags, name, flags.split)
        title, equal = best_equal_parts(videos, labels)
        found = {
            title: equal.chosen,
            "`changepoint`": densecap.propose(features=store, only=only),
            "`chapters`": densecap.chapters(speech=speech, only=only),
            "trained": densecap.propose(features=store, only=only, proposer=model),
            "with `overlap`": densecap.propose(
                features=store, only=only, proposer=model, overlap=True
            ),
        }
        print_f1(name, found, events(labels))


def long_talks(flags: Namespace) -> None:
    """Tutorials joined end to end: each is a chapter."""
    videos, _ = read(flags, "tutorials", "train" if flags.split == "val" else flags.split)
    chance, talks, true = np.random.default_rng(0), {}, {}
    for number in range(10):
        parts = [videos[n] for n in chance.choice(len(videos), JOINED, replace=False)]
        edges = np.cumsum([0, *(part.duration for part in parts)]).tolist()
        cues = [
            Event(cue.start + shift, cue.end + shift, cue.sentence)
            for part, shift in zip(parts, edges, strict=False)
            for cue in part.speech.cues
        ]
        talk = Namespace(speech=Track.of(cues), duration=edges[-1], has_pictures=False)
        talks[str(number)] = Chapters().propose(talk).candidates
        true[str(number)] = [Segment(*span) for span in pairwise(edges)]
    found = {"as many equal parts (blind)": as_many_equal_parts(talks), "`chapters`": talks}
    print_f1("joined tutorials", found, true)


def print_f1(name: str, found: Mapping, true: Mapping) -> None:
    blind = next(iter(found.values()))
    rows = (
        [
            title,
            f"{100 * densecap.score(spans_of(one), true).scores['F1']:.1f}",
            lead(spans_of(one), blind, true),
            sum(map(len, one.values())),
        ]
        for title, one in found.items()
    )
    print_table([f"{name}, {sum(map(len, true.values()))} events", "F1", "Lead", "Events"], rows)


def spans_of(found: Mapping) -> dict[str, list[Segment]]:
    return {id: [Segment(e.start, e.end) for e in some] for id, some in found.items()}


def titles(flags: Namespace) -> None:
    """Of the true segments, by their `Meaning` with the true titles."""
    writers = {
        "First eight words": lambda texts: [" ".join(text.split()[:8]) for text in texts],
        "Key phrases": key_phrases,
        "`chapters`": partial(titles_of, topics=Topics(choose_compute())),
    }
    rows = []
    for name in SETS:
        split = flags.split if (flags.data / name / f"{flags.split}.json").exists() else "train"
        videos, labels = read(flags, name, split)
        said = [[video.said(event) for event in labels[video.id].events] for video in videos]
        true = embed([event.sentence for video in videos for event in labels[video.id].events])
        written = [[t for texts in said for t in write(texts)] for write in writers.values()]
        cosines = [(embed(texts) * true).sum(axis=1).mean() for texts in written]
        blind = (true @ true.mean(axis=0)).argmax()
        rows.append([name, *(f"{100 * c:.1f}" for c in ((true @ true[blind]).mean(), *cosines))])
    print_table(["Meaning", "The most typical title (blind)", *writers], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (proposers, long_talks, titles)}
    arguments = parser(__doc__)
    arguments.add_argument("--split", default="test", choices=["val", "test"])
    arguments.add_argument("--parts", nargs="+", default=[*parts], choices=[*parts])
    flags = arguments.parse_args()
    for name in flags.parts:
        parts[name](flags)
