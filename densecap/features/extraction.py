"""The verb `extract`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from densecap.errors import InputError, UsageError
from densecap.features.computing import Job
from densecap.features.filling import run_jobs
from densecap.features.library import DEFAULT_STREAMS, VideoLibrary
from densecap.features.spec import Features, FeatureSpec
from densecap.features.store import Store
from densecap.system.devices import choose_compute
from densecap.system.files import PathLike, Paths, listed
from densecap.video import VideoFile


@dataclass(frozen=True)
class Extraction:
    """`features` maps id, then stream, to rows and times. It is empty if a store was written."""

    specs: tuple[FeatureSpec, ...]
    done: tuple[str, ...]
    kept: tuple[str, ...]  # already in the store
    failures: dict[str, str]  # id to message
    features: dict[str, dict[str, Features]] = field(default_factory=dict, repr=False)


def extract(
    videos: Paths,
    output: PathLike | None = None,
    *,
    backbones: str | Iterable[str] = (),
    streams: str | Iterable[str] = (),
    device: str = "auto",
    precision: str = "auto",
    fps: float | None = None,
) -> Extraction:
    """Compute features once, for training or for many runs. A bad file does not stop the others.

    Args:
        videos: Video files, or folders of them.
        output: The store to write. Without one, the features are returned.
        backbones: The networks that make features, each as NAME or NAME=WEIGHTS.
        streams: Only these kinds of features, such as "frame"; by default all.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "int8".
        fps: Read folders of numbered pictures as videos, at this rate.
    """
    compute = choose_compute(device, precision)
    library = VideoLibrary(videos, backbones=backbones, compute=compute, fps=fps)
    if not library.ids:
        raise UsageError("There is nothing to extract. Name a video file or a folder.")
    if output is not None:
        Store(Path(output)).check_writable()
    specs = _choose_specs(library, listed(streams))
    if output is not None:
        filled = library.cache(library.ids, specs, output)
        return Extraction(specs, filled.done, filled.kept, filled.failures)
    if len({spec.stream for spec in specs}) < len(specs):
        raise UsageError(
            "Two backbones give the same stream. Name an output, or call once for each."
        )
    encoders = {spec: library.encoder(spec) for spec in specs}
    files = zip(library.ids, library.paths, strict=True)
    features, failures = {}, {}
    for id, outcome in run_jobs({id: Job(VideoFile(path, fps), encoders) for id, path in files}):
        if isinstance(outcome, InputError):
            failures[id] = str(outcome)
        else:
            features[id] = {spec.stream: found for spec, found in outcome.items()}
    return Extraction(specs, tuple(features), (), failures, features)


def _choose_specs(library: VideoLibrary, streams: list[str]) -> tuple[FeatureSpec, ...]:
    named = library.named_specs()
    return tuple(
        spec
        for stream in dict.fromkeys(streams or [spec.stream for spec in named] or DEFAULT_STREAMS)
        for spec in [one for one in named if one.stream == stream] or [library.spec(stream)]
    )
