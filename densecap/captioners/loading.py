"""From a name, a model file or a user's object to a captioner that is ready to run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from densecap.captioners.asking import Asker
from densecap.captioners.base import BatchCaptioner, Captioner, UsersCaptioner
from densecap.captioners.decoder import Decoder
from densecap.captioners.fusion import LateFusion, check_weights
from densecap.captioners.judging import Judged
from densecap.captioners.lstm_lstm import LstmLstm
from densecap.captioners.lstm_t import LstmT
from densecap.captioners.options import (
    CONCURRENCY,
    QUALITIES,
    SERVER_EXAMPLE,
    CaptionerOptions,
    Choice,
)
from densecap.captioners.tokenizers import DEFAULT_VLM
from densecap.captioners.trainable import TrainableCaptioner
from densecap.captioners.vit_lstm import VitLstm
from densecap.captioners.vlm import Vlm, VlmSettings
from densecap.captioners.vlm.captioner import FAMILY
from densecap.captioners.vlm.chatting import ChattingVlm, GeneratingVlm
from densecap.errors import InputError, UsageError
from densecap.models import hub
from densecap.models.modelfile import BUNDLED, ModelFile, read_model, under_prefix, understanding
from densecap.registry import CAPTIONERS
from densecap.system.devices import CPU, Compute
from densecap.system.files import PathLike, listed, stamp

ARCHITECTURES: dict[str, type[TrainableCaptioner]] = {
    model.architecture: model for model in (LstmT, VitLstm, LstmLstm)
}

# docs/models.md says how these weights were chosen.
TWO_STREAMS = {"lstm-t-frame": 0.9, "lstm-t-flow": 0.1}
WEIGHED = ("vlm", *TWO_STREAMS)  # what `fusion_weights` are for if no captioner is named
LARGER_VLM = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"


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
        if not choices:
            members = WEIGHED if self.with_frames else TWO_STREAMS
            choices = ["default"] if options.fusion_weights is None else list(members)
        chosen, name = self.fused(choices, options.fusion_weights), " + ".join(map(_name, choices))
        if chosen.needs_frames and not self.with_frames:
            raise UsageError(f"{name} needs the video files, not only features. Name them too.")
        if not chosen.needs_frames and (asked := options.given("prompt", "frames", "max_tokens")):
            raise UsageError(
                f"Only a VLM takes `{min(asked)}`. Omit it, or add `captioners='vlm'`."
            )
        if not chosen.is_paid and (asked := options.given("server", "concurrency")):
            raise UsageError(f"`{min(asked)}` goes with `captioners='server:MODEL'`. Add that.")
        decoder = chosen.decoder if isinstance(chosen, Judged) else chosen
        if options.beam_size:
            if not isinstance(decoder, Decoder) or options.max_tokens:
                raise UsageError(f"{name} does its own decoding. Leave out `beam_size`.")
            decoder.beam_size = options.beam_size
        if isinstance(decoder, Decoder):
            decoder.tells_of_cuts = options.prompt is not None
        if not options.question.is_free or isinstance(chosen, Asker):
            return chosen
        if not isinstance(chosen, Vlm):
            raise UsageError(
                f"`max_tokens`, and placeholders in `prompt`, are for one VLM alone, not {name}."
            )
        return ChattingVlm(chosen, options.question)

    def fused(
        self, choices: Sequence[Choice], weights: Sequence[float] | None = None, gate: float = 0.0
    ) -> BatchCaptioner:
        weights = [1] * len(choices) if weights is None else weights
        check_weights(weights, len(choices))
        if len(choices) == 1:
            return self.load(choices[0])
        return LateFusion([*map(_name, choices)], [*map(self.decoder, choices)], weights, gate)

    def decoder(self, choice: Choice) -> Decoder:
        captioner = self.load(choice)
        if isinstance(captioner, Judged):
            return captioner.decoder
        if not isinstance(captioner, Decoder):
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
        asked = self.options.given("prompt", "frames")
        return Vlm(name, self.compute, VlmSettings(**settings | asked), adapter)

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
    options = loader.options
    if not loader.with_frames:
        return loader.load("lstm-t-frame" if options.fusion == "none" else "lstm-t")
    # The adapter has learnt one answer to one question, so another is put to the plain model.
    if options.fusion == "none" or options.prompt or options.max_tokens:
        return loader.load(f"vlm:{LARGER_VLM}" if options.quality == "best" else "vlm")
    quality = QUALITIES[options.quality or "default"]
    asked = replace(options, frames=options.frames or quality.frames)
    decoder = Loader(loader.compute, asked).decoder("vlm-adapted")
    assert isinstance(decoder, Vlm)
    decoder.beam_size = quality.beam_size
    return Judged(decoder, loader.compute) if quality.judged else decoder


def two_streams(name: str, loader: Loader) -> Captioner:
    return loader.fused([*TWO_STREAMS], [*TWO_STREAMS.values()])


def bundled(name: str, loader: Loader) -> Captioner:
    return loader.load(BUNDLED / f"{name}.safetensors")


def vlm(name: str, loader: Loader) -> Captioner:
    model = name.partition(":")[2] or DEFAULT_VLM
    if hub.model_type(hub.fetch(model)) in FAMILY:
        return loader.vlm(model)
    return GeneratingVlm(model, loader.compute, loader.options.question)


def server(name: str, loader: Loader) -> Captioner:
    from densecap.captioners.server import Server

    model, options = name.partition(":")[2], loader.options
    if not model or not options.server:
        raise UsageError(f"Name both the model and the address: {SERVER_EXAMPLE}.")
    return Server(model, options.server, options.question, options.concurrency or CONCURRENCY)


def load_trainable(name: PathLike, compute: Compute = CPU) -> TrainableCaptioner | Vlm:
    """A single model, as it was saved, to be trained further."""
    path, entry = BUNDLED / f"{name}.safetensors", CAPTIONERS.find(name)
    if entry and not path.exists():
        if isinstance(found := Loader(compute).load(name), Vlm):
            return found
        singles = [n for n in CAPTIONERS.built_in if (BUNDLED / f"{n}.safetensors").exists()]
        raise UsageError(
            f"{name} cannot be trained. Start from a SmolVLM (vlm), {', '.join(singles)}."
        )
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
