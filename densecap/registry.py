"""A name or a path in, a captioner or a proposer out."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from densecap.captioners.lstm_lstm import LstmLstm
from densecap.captioners.lstm_t import LstmT
from densecap.captioners.protocol import Captioner
from densecap.captioners.tokenizers import DEFAULT_VLM
from densecap.captioners.trainable import TrainableCaptioner
from densecap.captioners.vit_lstm import VitLstm
from densecap.captioners.vlm import DEFAULT_FRAMES, DEFAULT_PROMPT, Vlm
from densecap.errors import InputError, UsageError, unknown
from densecap.fusion import LateFusion
from densecap.fusion.late import check_weights
from densecap.models.modelfile import BUNDLED, ModelFile, read_model, under_prefix, understanding
from densecap.proposals import PROPOSERS, Proposer, load_proposer_file
from densecap.system.devices import Compute
from densecap.system.files import PathLike

ARCHITECTURES: dict[str, type[TrainableCaptioner]] = {
    model.architecture: model for model in (LstmT, VitLstm, LstmLstm)
}
FUSIONS = ("late", "none")

# docs/models.md says how these weights were chosen.
TWO_STREAMS = {"lstm-t-frame": 0.9, "lstm-t-flow": 0.1}
DEFAULT_MEMBERS = {"vlm": 0.6, "lstm-t-frame": 0.36, "lstm-t-flow": 0.04}
DEFAULT_GATE = 0.15


class Loader:
    """Makes captioners for one device. `prompt`, if given, replaces that of every VLM."""

    def __init__(self, compute: Compute, prompt: str | None = None) -> None:
        self.compute, self.prompt = compute, prompt
        self._vlms: dict[tuple[object, ...], Vlm] = {}

    def without_prompt(self) -> "Loader":
        return self if self.prompt is None else Loader(self.compute)

    def choose(
        self,
        names: Sequence[PathLike],
        fusion: str = "late",
        weights: Sequence[float] | None = None,
        with_frames: bool = True,
    ) -> Captioner:
        """What the flags of `caption` ask for. `with_frames` says whether there are video files."""
        if fusion not in FUSIONS:
            raise unknown("fusion", fusion, FUSIONS)
        if fusion == "none" and (len(names) > 1 or weights is not None):
            raise UsageError(
                "`fusion='none'` takes one captioner and no weights. Use `fusion='late'`."
            )
        gate = 0.0
        if not names:
            default = DEFAULT_MEMBERS if with_frames else TWO_STREAMS
            names, gate = list(default), DEFAULT_GATE if with_frames and weights is None else 0.0
            weights = list(default.values()) if weights is None else weights
            if fusion == "none":
                names, weights = [max(default, key=default.__getitem__)], None
        chosen = self.fused(names, [1] * len(names) if weights is None else weights, gate)
        if chosen.needs_frames and not with_frames:
            listed = " + ".join(os.fspath(name) for name in names)
            raise UsageError(f"{listed} needs the video files, not only features. Name them too.")
        if self.prompt is not None and not chosen.needs_frames:
            raise UsageError("Only a VLM takes a prompt. Leave it out, or add `captioners='vlm'`.")
        return chosen

    def fused(
        self, names: Sequence[PathLike], weights: Sequence[float], gate: float = 0.0
    ) -> Captioner:
        check_weights(weights, len(names))
        members = [self.load(name) for name in names]
        if len(members) == 1:
            return members[0]
        labels = [os.fspath(name) for name in names]
        return LateFusion(labels, members, weights, self.compute.device, gate)

    def load(self, name: PathLike) -> Captioner:
        if isinstance(name, str):
            if name in CAPTIONERS:
                return CAPTIONERS[name](self)
            if name.startswith("vlm:"):
                return self.vlm(name.removeprefix("vlm:"))
        path = _model_path("captioner", name, [*CAPTIONERS, "vlm:NAME"])
        file = read_model(path)
        with understanding(path):
            return self._rebuild(file, path)

    def vlm(
        self, name: str, prompt: str = DEFAULT_PROMPT, frames: int = DEFAULT_FRAMES
    ) -> Captioner:
        prompt = prompt if self.prompt is None else self.prompt
        if (name, prompt, frames) not in self._vlms:
            self._vlms[name, prompt, frames] = Vlm(name, self.compute, prompt, frames)
        return self._vlms[name, prompt, frames]

    def _rebuild(self, file: ModelFile, path: Path) -> Captioner:
        if file.architecture == Vlm.architecture:
            return self.vlm(**file.details)
        if file.architecture != LateFusion.architecture:
            return _trainable(file, path).to(self.compute.device).freeze()
        stored = file.details["members"]
        members = [
            self._rebuild(
                ModelFile(
                    part["architecture"], part["details"], under_prefix(str(i), file.tensors)
                ),
                path,
            )
            for i, part in enumerate(stored)
        ]
        names, weights = [part["name"] for part in stored], [part["weight"] for part in stored]
        return LateFusion(names, members, weights, self.compute.device, file.details["gate"])


def _bundled(name: str) -> Callable[[Loader], Captioner]:
    return lambda loader: loader.load(BUNDLED / f"{name}.safetensors")


CAPTIONERS: Mapping[str, Callable[[Loader], Captioner]] = {
    "lstm-t-frame": _bundled("lstm-t-frame"),
    "lstm-t-flow": _bundled("lstm-t-flow"),
    "lstm-t": lambda loader: loader.fused(list(TWO_STREAMS), list(TWO_STREAMS.values())),
    "vit-lstm": _bundled("vit-lstm"),
    "vlm": lambda loader: loader.vlm(DEFAULT_VLM),
}


def load_trainable(name: PathLike) -> TrainableCaptioner:
    """A single model, as it was saved, to be trained further."""
    singles = [known for known in CAPTIONERS if (BUNDLED / f"{known}.safetensors").exists()]
    if name in CAPTIONERS and name not in singles:
        raise UsageError(f"{name} cannot be trained. Start from one of: {', '.join(singles)}.")
    path = BUNDLED / f"{name}.safetensors" if name in singles else Path(name)
    file = read_model(_model_path("captioner", path, singles))
    with understanding(path):
        return _trainable(file, path)


def load_proposer(name: PathLike, compute: Compute) -> Proposer:
    if isinstance(name, str) and name in PROPOSERS:
        return PROPOSERS[name](compute)
    return load_proposer_file(_model_path("proposer", name, list(PROPOSERS)), compute)


def files_behind(names: Sequence[PathLike]) -> list[Path]:
    """Every local file that loading the captioners or proposers `names` could read."""
    paths = [BUNDLED, *(Path(os.fspath(name).removeprefix("vlm:")) for name in names)]
    listed = (sorted(path.iterdir()) if path.is_dir() else [path] for path in paths)
    return [file for files in listed for file in files if file.is_file()]


def _trainable(file: ModelFile, path: Path) -> TrainableCaptioner:
    if file.architecture not in ARCHITECTURES:
        raise InputError(
            f"{path} holds a {file.architecture} model. Name one from `densecap train captioner`."
        )
    return ARCHITECTURES[file.architecture].from_file(file)


def _model_path(kind: str, name: PathLike, built_in: Sequence[str]) -> Path:
    path = Path(name)
    if not path.exists() and not path.suffix and len(path.parts) <= 1:
        raise unknown(kind, os.fspath(name), [*built_in, "or a model file"])
    return path
