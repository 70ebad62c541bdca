"""What lower precision costs: each run computes its own features, from the video files."""

import densecap
from benchmarks import captions
from benchmarks.common import parser, print_table
from benchmarks.stitched import write_videos

PRECISIONS = ("float32", "bfloat16", "int8")


def main() -> None:
    flags = parser(__doc__).parse_args()
    clips, folder = captions.msrvtt(flags, "test"), flags.data / "msrvtt"
    stitched, references = write_videos(flags.data, flags.work, "test")
    said, rows = {}, []
    for precision in PRECISIONS:
        pipeline, kept = (
            densecap.Pipeline(precision=precision),
            flags.work / "precision" / precision,
        )
        results = pipeline.caption(
            [clip.video.path for clip in clips],
            segments=folder / "videodatainfo.json",
            output=f"{kept}-captions.json",
        )
        said[precision] = [results[clip.video.id][0].sentence for clip in clips]
        f1 = ""
        if precision != "int8":  # which changes nothing that a proposer reads
            proposed = pipeline.propose(stitched, output=f"{kept}-events.json")
            f1 = f"{100 * densecap.score(proposed, references).scores['F1']:.1f}"
        same = sum(a == b for a, b in zip(said[precision], said["float32"], strict=True))
        cider = captions.cells(said[precision], clips, ["CIDEr"])
        change = captions.difference(said[precision], said["float32"], clips)
        rows.append([precision, *cider, change, f"{same} of {len(clips)}", f1])
    print_table(["Precision", "CIDEr", "less float32's", "Same sentence", "F1"], rows)


if __name__ == "__main__":
    main()
