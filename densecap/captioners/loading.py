"""From a name, a model file or a user's object to a captioner that is ready to run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from densecap.captioners.base import BatchCaptioner, Captioner, UsersCaptioner
from densecap.captioners.decoder import Decoder
from densecap.captioners.fusion import LateFusion, check_weights
from densecap.captioners.lstm_lstm import LstmLstm
from densecap.captioners.lstm_t import LstmT
from densecap.captioners.tokenizers import DEFAULT_VLM
from densecap.captioners.trainable import TrainableCaptioner
from densecap.captioners.vit_lstm import VitLstm
from densecap.captioners.vlm import Vlm, VlmSettings
from densecap.captioners.vlm.captioner import MAX_FRAMES
from densecap.errors import InputError, UsageError, require_range, unknown
from densecap.models.modelfile import BUNDLED, ModelFile, read_model, under_prefix, understanding
from densecap.registry import CAPTIONERS
from densecap.system.devices import CPU, Compute
from densecap.system.files import PathLike, listed, stamp

Choice = PathLike | Captioner

ARCHITECTURES: dict[str, type[TrainableCaptioner]] = {
    model.architecture: model for model in (LstmT, VitLstm, LstmLstm)
}
FUSIONS = ("late", "none")
MAX_BEAM_SIZE = 100

# docs/models.md says how these weights were chosen.
TWO_STREAMS = {"lstm-t-frame": 0.9, "lstm-t-flow": 0.1}
DEFAULT_MEMBERS = {"vlm": 0.6, "lstm-t-frame": 0.36, "lstm-t-flow": 0.04}
DEFAULT_GATE = 0.15


@dataclass(frozen=True, eq=False)
class CaptionerOptions:
    captioners: Choice | Sequence[Choice] = ()
    _: KW_ONLY
    fusion: str = "late"
    fusion_weights: Sequence[float] | None = None
    prompt: str | None = None  # replaces that of every VLM
    frames: int | None = None  # and so does this
    beam_size: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "captioners", tuple(listed(self.captioners)))
        require_range("`beam_size`", self.beam_size, 1, MAX_BEAM_SIZE)
        require_range("`frames`", self.frames, 1, MAX_FRAMES)
        if self.fusion not in FUSIONS:
            raise unknown("fusion", self.fusion, FUSIONS)
        several = len(listed(self.captioners)) > 1 or self.fusion_weights is not None
        if self.fusion == "none" and several:
            raise UsageError(
                "`fusion='none'` takes one captioner and no weights. Use `fusion='late'`."
            )

    @property
    def of_vlm(self) -> dict[str, Any]:
        given = {"prompt": self.prompt, "frames": self.frames}
        return {name: value for name, value in given.items() if value is not None}


class Loader:
    """Makes captioners for one device. `with_frames` says whether there are video files."""

    def __init__(
        self, compute: Compute, options: CaptionerOptions | None = None, with_frames: bool = True
    ) -> None:
        self.compute, self.with_frames = compute, with_frames
        self.options = options or CaptionerOptions()

    def chosen(self) -> BatchCaptioner:
        """The one captioner that the options ask for."""
        options, choices = self.options, listed(self.options.captioners)
        if not choices:  # weights alone are for the members of the default
            members = DEFAULT_MEMBERS if self.with_frames else TWO_STREAMS
            choices = ["default"] if options.fusion_weights is None else list(members)
        chosen, name = self.fused(choices, options.fusion_weights), " + ".join(map(_name, choices))
        if chosen.needs_frames and not self.with_frames:
            raise UsageError(f"{name} needs the video files, not only features. Name them too.")
        if options.of_vlm and not chosen.needs_frames:
            keyword = min(options.of_vlm)
            raise UsageError(f"Only a VLM takes `{keyword}`. Omit it, or add `captioners='vlm'`.")
        if options.beam_size:
            if not isinstance(chosen, Decoder):
                raise UsageError(f"{name} does its own decoding. Leave out `beam_size`.")
            chosen.beam_size = options.beam_size
        return chosen

    def fused(
        self, choices: Sequence[Choice], weights: Sequence[float] | None = None, gate: float = 0.0
    ) -> BatchCaptioner:
        weights = [1] * len(choices) if weights is None else weights
        check_weights(weights, len(choices))
        if len(choices) == 1:
            return self.load(choices[0])
        return LateFusion([*map(_name, choices)], [*map(self.decoder, choices)], weights, gate)

    def decoder(self, choice: Choice) -> Decoder:
        if not isinstance(captioner := self.load(choice), Decoder):
            raise UsageError(
                f"{_name(choice)} cannot be fused: it is not a decoder. Fusion averages next-token "
                "probabilities, and it gives only whole sentences. Use it alone."
            )
        return captioner

    def load(self, choice: Choice) -> BatchCaptioner:
        if isinstance(choice, str | os.PathLike):
            entry = CAPTIONERS.find(choice)
            choice = entry.create(choice, self) if entry else self._read(CAPTIONERS.file(choice))
        if not isinstance(choice, Captioner):
            raise UsageError(f"{choice!r:.80} is not a name, a file or an instance of `Captioner`.")
        return choice if isinstance(choice, BatchCaptioner) else UsersCaptioner(choice)

    def vlm(self, name: str, adapter: Mapping[str, Any] | None = None, **settings: Any) -> Vlm:
        return Vlm(name, self.compute, VlmSettings(**settings | self.options.of_vlm), adapter)

    def _read(self, path: Path) -> Decoder:
        identity, file = stamp(path), read_model(path)
        with understanding(path):
            decoder = self._rebuild(file, path)
        decoder.identity = f"{identity} {decoder.identity}"
        return decoder

    def _rebuild(self, file: ModelFile, path: Path) -> Decoder:
        if file.architecture == Vlm.architecture:
            return self.vlm(adapter=file.tensors, **file.details)
        if file.architecture != LateFusion.architecture:
            return _trainable(file, path).to(self.compute.device).freeze()
        stored = file.details["members"]
        files = [
            ModelFile(part["architecture"], part["details"], under_prefix(str(i), file.tensors))
            for i, part in enumerate(stored)
        ]
        names, weights = [part["name"] for part in stored], [part["weight"] for part in stored]
        members = [self._rebuild(member, path) for member in files]
        return LateFusion(names, members, weights, file.details["gate"])


def default(name: str, loader: Loader) -> Captioner:
    members = DEFAULT_MEMBERS if loader.with_frames else TWO_STREAMS
    if loader.options.fusion == "none":
        return loader.load(next(iter(members)))
    return loader.fused([*members], [*members.values()], DEFAULT_GATE * loader.with_frames)


def two_streams(name: str, loader: Loader) -> Captioner:
    return loader.fused([*TWO_STREAMS], [*TWO_STREAMS.values()])


def bundled(name: str, loader: Loader) -> Captioner:
    return loader.load(BUNDLED / f"{name}.safetensors")


def vlm(name: str, loader: Loader) -> Captioner:
    return loader.vlm(name.partition(":")[2] or DEFAULT_VLM)


def load_trainable(name: PathLike, compute: Compute = CPU) -> TrainableCaptioner | Vlm:
    """A single model, as it was saved, to be trained further."""
    path, entry = BUNDLED / f"{name}.safetensors", CAPTIONERS.find(name)
    if entry and not path.exists():
        if isinstance(found := Loader(compute).load(name), Vlm):
            return found
        singles = [n for n in CAPTIONERS.built_in if (BUNDLED / f"{n}.safetensors").exists()]
        raise UsageError(f"{name} cannot be trained. Start from vlm, {', '.join(singles)}.")
    file = read_model(path := path if entry else CAPTIONERS.file(name))
    with understanding(path):
        if file.architecture == Vlm.architecture:
            return Loader(compute).vlm(adapter=file.tensors, **file.details)
        return _trainable(file, path)


def _trainable(file: ModelFile, path: Path) -> TrainableCaptioner:
    if file.architecture not in ARCHITECTURES:
        raise InputError(
            f"{path} holds a {file.architecture} model. Name one from `densecap train captioner`."
        )
    return ARCHITECTURES[file.architecture].from_file(file)


def _name(choice: Choice) -> str:
    return os.fspath(choice) if isinstance(choice, str | os.PathLike) else type(choice).__name__
