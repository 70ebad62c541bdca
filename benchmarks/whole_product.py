"""Propose, then caption with the default captioner: beside the true segments and a blind system.

On the real videos `three-stage` is cross-validated, as in benchmarks/proposals.py.
"""

import densecap
from benchmarks import captions
from benchmarks.common import parser, print_table
from benchmarks.proposals import fold_models
from benchmarks.stitched import write_videos

METRICS = ("METEOR", "CIDEr", "SODA_c", "F1")


def report(title, videos, store, references, sentence, three_stage) -> None:
    """`three_stage` gives that proposer's name or file for each video's id."""
    paths, proposed = {path.stem: path for path in videos.iterdir()}, {}
    for proposer in {three_stage(id) for id in paths}:
        fold = [path for id, path in paths.items() if three_stage(id) == proposer]
        proposed |= densecap.caption(fold, features=store, proposer=proposer)
    systems = {
        "`changepoint`": densecap.caption(videos, features=store, proposer="changepoint"),
        "`three-stage`": proposed,
        "the true segments": densecap.caption(videos, features=store, segments=references),
        f'blind: `uniform`, "{sentence}"': {
            id: [densecap.Event(span.start, span.end, sentence) for span in spans]
            for id, spans in densecap.propose(videos, proposer="uniform").items()
        },
    }
    reports = {name: densecap.score(s, references, intervals=True) for name, s in systems.items()}
    rows = ([name, *captions.with_intervals(found, METRICS)] for name, found in reports.items())
    print_table([title, *METRICS], rows)


def main() -> None:
    flags = parser(__doc__).parse_args()
    captions.remember_frames(flags.work)

    videos, references = (flags.data / "activitynet" / name for name in ("videos", "videos.json"))
    store = captions.store_of(flags, "activitynet")
    models = fold_models(flags.data, flags.work, (path.stem for path in videos.iterdir()))
    sentence = captions.blind_sentence(captions.activitynet_sentences(flags))
    report("Real videos", videos, store, references, sentence, models.get)

    videos, references = write_videos(flags.data, flags.work, "test")
    densecap.extract(videos, store := flags.work / "stitched")
    sentence = captions.blind_sentence(captions.msrvtt_sentences(flags))
    report("Stitched test videos", videos, store, references, sentence, lambda id: "three-stage")


if __name__ == "__main__":
    main()
