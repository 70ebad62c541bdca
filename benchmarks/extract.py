"""`extract` against OpenCV and the stock backbone on 30 fps 720p video, without start-up."""

from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import timm
import torch

from benchmarks.common import best_seconds, parser, print_table
from benchmarks.common.footage import FPS, footage
from densecap import extract
from densecap.features.backbones import zoo
from densecap.models import hub
from densecap.registry import DEFAULT_BACKBONE
from densecap.system.devices import choose_compute
from densecap.video import flow

BATCH = 8


def baseline(path: Path, network: torch.nn.Module) -> dict[str, np.ndarray]:
    """The same frames and the same flow, in ordinary code. Skipped frames are only grabbed."""
    capture, estimate = cv2.VideoCapture(str(path)), flow.estimator("dis")
    pictures: dict[str, list[np.ndarray]] = {"frame": [], "flow": []}
    greys = []
    for index in count():
        if not capture.grab():
            break
        if index % 15 == 7:
            small = cv2.resize(capture.retrieve()[1], (224, 224), interpolation=cv2.INTER_AREA)
            pictures["frame"].append(cv2.cvtColor(small, cv2.COLOR_BGR2RGB))
        if index % FPS in (10, 20):
            grey = cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2GRAY)
            greys.append(cv2.resize(grey, (128, 128), interpolation=cv2.INTER_AREA))
        if index % FPS == 20:
            pictures["flow"].append(flow.as_colours(estimate(*greys[-2:])))
    mean, std = (torch.tensor(network.pretrained_cfg[name]) for name in ("mean", "std"))
    rows = {}
    with torch.inference_mode():
        for stream, found in pictures.items():
            inputs = ((torch.from_numpy(np.stack(found)) / 255 - mean) / std).permute(0, 3, 1, 2)
            rows[stream] = torch.cat([network(batch) for batch in inputs.split(BATCH)]).numpy()
    return rows


def ours(path: Path, precision: str) -> dict[str, np.ndarray]:
    streams = extract(path, device="cpu", precision=precision).features[path.stem]
    return {stream: features.rows for stream, features in streams.items()}


def likeness(rows: np.ndarray, others: np.ndarray) -> str:
    cosines = torch.cosine_similarity(torch.from_numpy(rows), torch.from_numpy(others))
    return f"{cosines.mean():.3f}"


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--seconds", type=int, default=60)
    flags.add_argument("--rounds", type=int, default=3)
    options = flags.parse_args()
    path = footage(options.work, 720, options.seconds)
    folder = hub.fetch(DEFAULT_BACKBONE, zoo.FILES)
    network = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0).eval()
    jobs = {"baseline": partial(baseline, network=network)}
    jobs["extract, float32"] = partial(ours, precision="float32")
    if choose_compute("cpu").dtype == torch.bfloat16:
        jobs["extract, bfloat16"] = partial(ours, precision="bfloat16")
    rows = {name: job(footage(options.work, 720, 4)) for name, job in jobs.items()}
    seconds = best_seconds(*(partial(job, path) for job in jobs.values()), rounds=options.rounds)
    exact = rows["extract, float32"]
    print(f"{options.seconds} s of video, {torch.get_num_threads()} threads")
    print_table(
        ["", "Seconds", "Speed-up", "Cosine to float32: frame", "flow"],
        [
            [name, f"{taken:.1f}", f"{seconds[0] / taken:.2f}x"]
            + [likeness(rows[name][stream], exact[stream]) for stream in exact]
            for name, taken in zip(jobs, seconds, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
