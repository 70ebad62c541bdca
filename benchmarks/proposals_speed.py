"""The time that proposing takes: against extracting the features, and against a video's length."""

from functools import partial

import numpy as np

from benchmarks.common import best_seconds, need, parser, print_table
from benchmarks.stitched import ROW_RATE, Montage
from densecap.features import VideoLibrary
from densecap.proposals import BUNDLED_PROPOSER, Proposer, choose_story, load_proposer_file
from densecap.proposals.changepoint import Changepoint
from densecap.system.devices import choose_compute
from scripts.train_proposer import frame_library

VIDEOS = ("v_GGSY1Qvo990", "v_Gpocjp7hSzU")  # 18 s and 198 s
MINUTES = (7.5, 30, 120)


def story(proposer: Proposer, video: Montage) -> int:
    return len(choose_story(proposer.propose(video)))


def main() -> None:
    flags = parser(__doc__).parse_args()
    folder, compute = need(flags.data / "activitynet" / "videos"), choose_compute("cpu")
    proposers = {
        "`changepoint`": Changepoint(),
        "`three-stage`": load_proposer_file(BUNDLED_PROPOSER, compute),
    }
    files, rows = VideoLibrary(folder, compute=compute), []
    spec = files.spec("frame")
    for id in VIDEOS:
        (video := files.video(id)).prepare([spec])
        jobs = [partial(story, proposer, video) for proposer in proposers.values()]
        extracting, *times = best_seconds(lambda id=id: files.video(id).prepare([spec]), *jobs)
        shares = [f"{1000 * time:.0f} ms (1/{extracting / time:.0f})" for time in times]
        rows.append((f"{video.duration:.0f} s", f"{extracting:.2f} s", *shares))
    print_table(("Video", "Extracting `frame`", *proposers), rows)

    library, rows = frame_library(folder, flags.work / "activitynet", files.ids), []
    footage = np.concatenate([library.video(id).features(spec).rows for id in library.ids])
    for minutes in MINUTES:
        shown = np.arange(round(minutes * 60 * ROW_RATE)) % len(footage)
        film = Montage([footage[row] for row in shown], minutes * 60.0, spec)
        jobs = [partial(story, proposer, film) for proposer in proposers.values()]
        times = zip(jobs, best_seconds(*jobs), strict=True)
        rows.append((f"{minutes} min", *(f"{time:.2f} s, {job()} events" for job, time in times)))
    print_table(("Real videos joined", *proposers), rows)


if __name__ == "__main__":
    main()
