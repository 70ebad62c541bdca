"""What lower precision costs the default run, in CIDEr on MSR-VTT and F1 on the real videos."""

import densecap
from benchmarks import captions
from benchmarks.common import parser, print_table
from densecap.system.devices import choose_compute

PRECISIONS = ("float32", "bfloat16", "int8")


def main() -> None:
    flags = parser(__doc__).parse_args()
    captions.remember_frames(flags.work)
    clips, real = captions.msrvtt(flags, "test"), flags.data / "activitynet"
    files, said, rows = [clip.video.path for clip in clips], {}, []
    # The stores of the other benchmarks hold the best precision here, which int8 keeps.
    usual = {name: captions.store_of(flags, name) for name in ("msrvtt", "activitynet")}
    for precision in PRECISIONS:
        stores = usual
        if choose_compute(precision=precision).dtype != choose_compute().dtype:
            stores = {name: flags.work / f"{name}-{precision}" for name in usual}
            densecap.extract(files, stores["msrvtt"], precision=precision)
            densecap.extract(
                real / "videos", stores["activitynet"], precision=precision, streams="frame"
            )
        pipeline = densecap.Pipeline(precision=precision)
        segments = flags.data / "msrvtt" / "videodatainfo.json"
        results = pipeline.caption(files, segments=segments, features=stores["msrvtt"])
        said[precision] = [results[clip.video.id][0].sentence for clip in clips]
        proposed = pipeline.propose(features=stores["activitynet"])
        f1 = densecap.score(proposed, real / "videos.json").scores["F1"]
        same = sum(a == b for a, b in zip(said[precision], said["float32"], strict=True))
        cider = captions.cells(said[precision], clips, ["CIDEr"])
        change = captions.difference(said[precision], said["float32"], clips)
        rows.append([precision, *cider, change, f"{same} of {len(clips)}", f"{100 * f1:.1f}"])
    print_table(["Precision", "CIDEr", "less float32's", "Same sentence", "F1"], rows)


if __name__ == "__main__":
    main()
