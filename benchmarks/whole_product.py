"""Propose, then caption, with the defaults: beside the true segments and a blind system.

On the real videos the proposer is cross-validated, as in benchmarks/proposals.py.
"""

import densecap
from benchmarks import captions
from benchmarks.common import parser, print_table
from benchmarks.proposals import fold_models
from benchmarks.stitched import write_videos
from densecap.proposals import DEFAULT_PROPOSER

METRICS = ("METEOR", "CIDEr", "SODA_c", "F1")


def report(title, references, proposed, true_segments, blind_spans, sentence) -> None:
    blind = {
        id: [densecap.Event(span.start, span.end, sentence) for span in spans]
        for id, spans in blind_spans.items()
    }
    systems = {
        "default": proposed,
        "default, on the true segments": true_segments,
        f'blind: `uniform`, "{sentence}"': blind,
    }
    rows = (
        [
            name,
            *captions.with_intervals(densecap.score(events, references, intervals=True), METRICS),
        ]
        for name, events in systems.items()
    )
    print_table([title, *METRICS], rows)


def main() -> None:
    flags = parser(__doc__).parse_args()
    captions.remember_frames(flags.work)
    default, uniform = densecap.Pipeline(), densecap.Pipeline(proposer="uniform")

    videos, references = write_videos(flags.data, flags.work, "test")
    densecap.extract(videos, store := flags.work / "stitched")
    report(
        *("Stitched test videos", references),
        default.caption(videos, features=store),
        default.caption(videos, features=store, segments=references),
        uniform.propose(videos),
        captions.blind_sentence([clip.sentences for clip in captions.msrvtt(flags, "train")]),
    )

    videos, references = (flags.data / "activitynet" / name for name in ("videos", "videos.json"))
    store, proposed = captions.store_of(flags, "activitynet"), {}
    paths = {path.stem: path for path in videos.iterdir()}
    trained = DEFAULT_PROPOSER == "three-stage"
    proposers = fold_models(flags.data, flags.work, paths) if trained else dict.fromkeys(paths)
    for proposer in set(proposers.values()):
        fold = [paths[id] for id in paths if proposers[id] == proposer]
        proposed |= densecap.caption(fold, features=store, proposer=proposer)
    report(
        *("Real videos", references, proposed),
        default.caption(videos, features=store, segments=references),
        uniform.propose(videos),
        captions.blind_sentence(captions.activitynet_sentences(flags)),
    )


if __name__ == "__main__":
    main()
