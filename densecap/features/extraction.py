"""The verb `extract`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from densecap.errors import InputError, UsageError
from densecap.features.computing import Job
from densecap.features.filling import run_jobs
from densecap.features.library import DEFAULT_STREAMS, VideoLibrary
from densecap.features.spec import Features, FeatureSpec
from densecap.features.speech import SPEECH
from densecap.features.store import Origin, Store
from densecap.speech import open_speech
from densecap.system import distributed
from densecap.system.devices import choose_compute
from densecap.system.files import PathLike, Paths, listed
from densecap.system.threads import sharing_cores


@dataclass(frozen=True)
class Extraction:
    """`features` maps id, then stream, to rows and times. It is empty if a store was written."""

    specs: tuple[FeatureSpec, ...]
    done: tuple[str, ...]
    kept: tuple[str, ...]  # already in the store
    failures: dict[str, str]  # id to message
    features: dict[str, dict[str, Features]] = field(default_factory=dict, repr=False)


@sharing_cores()
def extract(
    videos: Paths = (),
    output: PathLike | None = None,
    *,
    speech: PathLike | None = None,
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
        speech: Add the stream "speech", from "whisper", "embedded" or transcripts.
        backbones: The networks that make features, each as NAME or NAME=WEIGHTS.
        streams: Only these kinds of features, such as "frame"; by default all.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "int8".
        fps: Read folders of numbered pictures as videos, at this rate.
    """
    compute = choose_compute(device, precision)
    store = None if output is None else Store(Path(output))
    library = VideoLibrary(videos, backbones=backbones, compute=compute, fps=fps, speech=speech)
    if not library.ids:
        raise UsageError("There is nothing to extract. Name a video file or a folder.")
    if SPEECH.stream in listed(streams) and not speech:
        raise UsageError("The stream speech needs a source. Give `speech`.")
    if store:
        store.check_writable()
    specs = _choose_specs(library, listed(streams))
    of_pictures = tuple(spec for spec in specs if spec != SPEECH)
    if store:
        filled = library.cache(library.ids, of_pictures, store.root)
        found = Extraction(specs, filled.done, filled.kept, filled.failures)
    else:
        found = replace(_in_memory(library, of_pictures), specs=specs)
    if speech and store:  # which keeps what is recognised
        library.speech = open_speech(speech, library.ids, [store.root], None, compute)
    return _with_speech(found, library, store) if speech else found


def _in_memory(library: VideoLibrary, specs: tuple[FeatureSpec, ...]) -> Extraction:
    if len({spec.stream for spec in specs}) < len(specs):
        raise UsageError(
            "Two backbones give the same stream. Name an output, or call once for each."
        )
    encoders = {spec: library.encoder(spec) for spec in specs}
    files = library.files(library.ids) if specs else {}
    features, failures = {}, {}
    for id, outcome in run_jobs({id: Job(file, encoders) for id, file in files.items()}):
        if isinstance(outcome, InputError):
            failures[id] = str(outcome)
        else:
            features[id] = {spec.stream: found for spec, found in outcome.items()}
    return Extraction(specs, tuple(features), (), failures, features)


def _with_speech(found: Extraction, library: VideoLibrary, store: Store | None) -> Extraction:
    ids, failures = [id for id in library.ids if id not in found.failures], dict(found.failures)
    if store:
        store.add_shelf(SPEECH)
        ids = list(distributed.my_share(ids))
    for id in ids:
        try:
            video = library.video(id)
            rows = video.features(SPEECH)
            if store:
                store.write(id, rows, video.file or Origin(video.duration, "speech"), "float32")
            else:
                found.features.setdefault(id, {})[SPEECH.stream] = rows
        except InputError as error:
            failures[id] = str(error)
    for others in distributed.gather(failures):
        failures = failures | others
    done = tuple(id for id in library.ids if id not in failures)
    return replace(found, done=done, kept=(), failures=failures)


def _choose_specs(library: VideoLibrary, streams: list[str]) -> tuple[FeatureSpec, ...]:
    named = library.named_specs()
    streams = streams or [spec.stream for spec in named] or [*DEFAULT_STREAMS] * bool(library.paths)
    return tuple(
        spec
        for stream in dict.fromkeys(streams + [SPEECH.stream] * bool(library.speech))
        for spec in [one for one in named if one.stream == stream] or [library.spec(stream)]
    )
