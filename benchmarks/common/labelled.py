"""What the benchmarks of caption quality share: the clips, the blind baseline, the scores."""

import hashlib
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
from torch import Tensor

import densecap
from benchmarks.common import need
from densecap.captioners.vlm_network import Network
from densecap.captioners.vocabulary import as_sentence
from densecap.features import VideoLibrary
from densecap.formats import read_annotations
from densecap.system.files import replacing
from densecap.training.data import Clip, clips_of

METRICS = ("Bleu_4", "METEOR", "ROUGE_L", "CIDEr")
BLIND_CANDIDATES = 50


def msrvtt(flags: Namespace, split: str) -> list[Clip]:
    return _clips(flags, "msrvtt", "videodatainfo.json", split)


def msrvtt_sentences(flags: Namespace) -> list[Sequence[str]]:
    """Those of the training set."""
    return [clip.sentences for clip in msrvtt(flags, "train")]


def activitynet(flags: Namespace, half: str) -> list[Clip]:
    """The events of every other video, by id: "tuning" begins with the first, "held out" not."""
    clips = _clips(flags, "activitynet", "videos.json", None)
    ids = sorted({clip.video.id for clip in clips})[half != "tuning" :: 2]
    return [clip for clip in clips if clip.video.id in ids]


def sets(flags: Namespace, half: str) -> dict[str, list[Clip]]:
    split = "validate" if half == "tuning" else "test"
    return {
        f"MSR-VTT {split}": msrvtt(flags, split),
        f"ActivityNet {half}": activitynet(flags, half),
    }


def activitynet_sentences(flags) -> list[list[str]]:
    """Those of the training set, less the videos at hand."""
    folder = flags.data / "activitynet"
    at_hand = read_annotations(folder / "videos.json").videos
    videos = read_annotations(folder / "train.json").videos
    return [[e.sentence] for id, v in videos.items() if id not in at_hand for e in v.events]


def store_of(flags: Namespace, name: str) -> Path:
    """The features of a data set, extracted the first time."""
    densecap.extract(need(flags.data / name / "videos"), flags.work / name)
    return flags.work / name


def _clips(flags: Namespace, name: str, file: str, split: str | None) -> list[Clip]:
    annotations = read_annotations(need(flags.data / name / file)).select(split)
    stores = [flags.work / name] if (flags.work / name).exists() else []
    library = VideoLibrary(flags.data / name / "videos", stores)
    videos = sorted(annotations.videos.items())
    return clips_of([(library.video(id), labels) for id, labels in videos], file)


def remember_frames(work: Path) -> None:
    """Keep on disk what the VLM makes of each frame, as that is most of its work."""
    look = Network.look

    def patches(network: Network, frame: np.ndarray) -> Tensor:
        name, compute = Path(network.name).name.partition("@")[0], network.compute
        path = (
            work / "seen" / f"{name}-{compute.name}" / hashlib.sha256(frame.tobytes()).hexdigest()
        )
        if not path.exists():
            with replacing(path) as temporary:
                safetensors.torch.save_file({"patches": look(network, frame).half()}, temporary)
        return safetensors.torch.load_file(path)["patches"].to(compute.device, compute.dtype)

    Network.look = patches


def blind_sentence(training: Sequence[Sequence[str]]) -> str:
    """Of the commonest training sentences, the one with the best CIDEr on the training set."""
    counts = Counter(as_sentence(text) for sentences in training for text in sentences)
    reward, items = densecap.Reward("cider", training), np.arange(len(training))
    candidates = [text for text, _ in counts.most_common(BLIND_CANDIDATES)]
    return max(candidates, key=lambda text: reward([text] * len(items), items).mean())


def by_number(values) -> dict:
    return {str(number): value for number, value in enumerate(values)}


def references(clips: Sequence[Clip]) -> dict[str, list[str]]:
    return by_number(list(clip.sentences) for clip in clips)


def cells(sentences: Sequence[str], clips: Sequence[Clip], metrics=METRICS) -> list[str]:
    report = densecap.score(
        by_number(sentences), references(clips), protocol="clips", intervals=True
    )
    return with_intervals(report, metrics)


def with_intervals(report: densecap.Report, metrics: Sequence[str]) -> list[str]:
    return [
        "{:.1f} ({:.1f}-{:.1f})".format(
            *(100 * v for v in (report.scores[m], *report.intervals[m]))
        )
        for m in metrics
    ]


def difference(sentences, baseline, clips: Sequence[Clip], metric: str = "CIDEr") -> str:
    """Paired, with its 95% interval."""
    found = densecap.compare(
        by_number(sentences), by_number(baseline), references(clips), protocol="clips"
    ).differences[metric]
    return f"{100 * found.value:+.1f} ({100 * found.low:+.1f} to {100 * found.high:+.1f})"
