"""From a name, a model file or a user's object to a captioner that is ready to run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from densecap.captioners import ARCHITECTURES
from densecap.captioners.base import BatchCaptioner, Captioner, UsersCaptioner
from densecap.captioners.chat import ChattingVlm, GeneratingVlm, Question
from densecap.captioners.checking import Checked
from densecap.captioners.decoder import Decoder
from densecap.captioners.lstm import TrainableCaptioner
from densecap.captioners.vlm import FAMILY, View, Vlm, VlmSettings
from densecap.captioners.vocabulary import DEFAULT_VLM
from densecap.errors import InputError, UsageError
from densecap.features.backbones.base import digest
from densecap.fusion.late import LateFusion, check_weights
from densecap.models import hub
from densecap.models.files import BUNDLED, ModelFile, read_model, under_prefix, understanding
from densecap.options import SERVER_EXAMPLE, Captioning, Choice
from densecap.registry import CAPTIONERS
from densecap.system.devices import CPU, Compute
from densecap.system.files import PathLike, listed, stamp

# docs/models.md says how these weights were chosen.
TWO_STREAMS = {"lstm-t-frame": 0.9, "lstm-t-flow": 0.1}
LARGER_VLM = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
# By `quality`: the beams, and each view's frames and their side. A second view is the close-up.
QUALITIES = {
    "fast": (1, [(2, 256)]),
    "default": (4, [(3, 384), (2, 320)]),
    "best": (6, [(5, 384), (4, 320)]),
}
_ONLY_FOR_VLMS = "Only a VLM takes `{}`. Omit it, or add `captioners='vlm'`."
_ONLY_FOR_SERVERS = "`{}` goes with `captioners='server:MODEL'`. Add that."
REFUSALS = {
    **dict.fromkeys(("prompt", "frames", "max_tokens"), _ONLY_FOR_VLMS),
    **dict.fromkeys(("server", "concurrency"), _ONLY_FOR_SERVERS),
    "beam_size": "This captioner does its own decoding. Leave out `{}`.",
}


class Loader:
    """Makes captioners for one device. `with_frames` says whether there are video files."""

    def __init__(
        self, compute: Compute, options: Captioning | None = None, with_frames: bool = True
    ) -> None:
        self.compute, self.options, self.with_frames = compute, options or Captioning(), with_frames
        self.question = Question(self.options.prompt, self.options.frames, self.options.max_tokens)
        self._vlms: dict[object, Vlm] = {}

    def chosen(self) -> BatchCaptioner:
        """The one captioner that the options ask for."""
        options, choices = self.options, listed(self.options.captioners) or ["default"]
        chosen = self.fused(choices, options.fusion_weights)
        is_vlm = isinstance(chosen, View | GeneratingVlm) and not self.question.is_free
        if options.quality and choices != ["default"]:
            if is_vlm:
                chosen = self.like_default(chosen)
            elif options.quality != "default" and not isinstance(chosen, Checked):
                raise UsageError("`quality` is for the default, or one VLM. Leave it out.")
        decoder = chosen.captioner if isinstance(chosen, Checked) else chosen
        if isinstance(decoder, Decoder):
            decoder.beam_size = options.beam_size or decoder.beam_size
            decoder.tells_of_cuts = options.prompt is not None
            if self.question.is_free and decoder.needs_frames:
                if not isinstance(decoder, View):
                    raise UsageError(
                        "`max_tokens`, and placeholders in `prompt`, are for one VLM alone."
                    )
                chosen = ChattingVlm(decoder, self.question)
        return self.suited(chosen, " + ".join(map(_name, choices)))

    def suited(self, captioner: BatchCaptioner, name: str = "A VLM") -> BatchCaptioner:
        """The captioner, if it can do what the options ask."""
        if captioner.needs_frames and not self.with_frames:
            raise UsageError(f"{name} needs the video files, not only features. Name them too.")
        for option in sorted(self.options.given(*REFUSALS).keys() - captioner.takes):
            raise UsageError(REFUSALS[option].format(option))
        return captioner

    def fused(
        self, choices: Sequence[Choice], weights: Sequence[float] | None = None
    ) -> BatchCaptioner:
        """The checks of a member, such as the default, apply to the whole."""
        weights = [1] * len(choices) if weights is None else weights
        check_weights(weights, len(choices))
        members = [*map(self.load, choices)]
        if len(members) == 1:
            return members[0]
        names = [*map(_name, choices)]
        fusion = LateFusion(names, [*map(_decoder_of, names, members)], weights)
        checks = (one for one, weight in zip(members, weights, strict=True) if weight)
        is_checked = any(isinstance(one, Checked) for one in checks)
        return Checked(fusion, self.compute) if is_checked else fusion

    def like_default(self, model: BatchCaptioner) -> BatchCaptioner:
        """With the views and the checks of the `quality` asked for."""
        quality = self.options.quality or "default"
        if isinstance(model, View):
            (beams, sights), first, views = QUALITIES[quality], model, []
            sights = sights[:1] if self.options.fusion == "none" else sights
            for at, (frames, side) in enumerate(sights):
                shown = replace(first.settings, frames=self.options.frames or frames, size=side)
                views.append(View(first.vlm, replace(shown, close_up=at > 0)))
            model = LateFusion(["whole", "close-up"], views, [1, 1]) if views[1:] else views[0]
            model.beam_size, model.identity = beams, f"{first.identity} {model.identity} {beams}"
        return model if quality == "fast" else Checked(model, self.compute)

    def decoder(self, choice: Choice) -> Decoder:
        return _decoder_of(_name(choice), self.load(choice))

    def load(self, choice: Choice) -> BatchCaptioner:
        if isinstance(choice, str | os.PathLike):
            entry = CAPTIONERS.find(choice)
            choice = entry.create(choice, self) if entry else self._read(CAPTIONERS.file(choice))
        if not isinstance(choice, Captioner):
            raise UsageError(f"{choice!r:.80} is not a name, a file or an instance of `Captioner`.")
        return choice if isinstance(choice, BatchCaptioner) else UsersCaptioner(choice)

    def view(self, name: str, adapter: Mapping[str, Any] | None = None, **settings: Any) -> View:
        """Views of one model with one adapter share its weights."""
        key = hub.fetch(name), digest(adapter or {})
        if key not in self._vlms:
            self._vlms[key] = Vlm(name, self.compute, adapter)
        return View(
            self._vlms[key], VlmSettings(**settings | self.options.given("prompt", "frames"))
        )

    def _read(self, path: Path) -> BatchCaptioner:
        identity, file = stamp(path), read_model(path)
        with understanding(path):
            decoder = self._rebuild(file, path)
        decoder.identity = f"{identity} {decoder.identity}"
        is_alone = self.options.prompt or self.options.max_tokens
        if isinstance(decoder, View) and decoder.settings.like_default and not is_alone:
            return self.like_default(decoder)
        return decoder

    def _rebuild(self, file: ModelFile, path: Path) -> Decoder:
        if file.architecture == View.architecture:
            return self.view(adapter=file.tensors, **file.details)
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
    if options.prompt or options.max_tokens:
        return loader.load(f"vlm:{LARGER_VLM}" if options.quality == "best" else "vlm")
    return bundled("default", loader)


def two_streams(name: str, loader: Loader) -> Captioner:
    return loader.fused([*TWO_STREAMS], [*TWO_STREAMS.values()])


def bundled(name: str, loader: Loader) -> Captioner:
    return loader.load(BUNDLED / f"{name}.safetensors")


def vlm(name: str, loader: Loader) -> Captioner:
    model = name.partition(":")[2] or DEFAULT_VLM
    if hub.model_type(hub.fetch(model)) in FAMILY:
        return loader.view(model)
    return GeneratingVlm(model, loader.compute, loader.question)


def server(name: str, loader: Loader) -> Captioner:
    from densecap.captioners.server import Server

    model, options = name.partition(":")[2], loader.options
    if not model or not options.server:
        raise UsageError(f"Name both the model and the address: {SERVER_EXAMPLE}.")
    return Server(model, options.server, loader.question, options.concurrency)


def load_trainable(name: PathLike, compute: Compute = CPU) -> TrainableCaptioner | View:
    """A single model, as it was saved, to be trained further."""
    path, entry = BUNDLED / f"{name}.safetensors", CAPTIONERS.find(name)
    if entry and not path.exists():
        if isinstance(found := Loader(compute).load(name), View):
            return found
        singles = [n for n in CAPTIONERS.built_in if (BUNDLED / f"{n}.safetensors").exists()]
        raise UsageError(
            f"{name} cannot be trained. Start from a SmolVLM (vlm), {', '.join(singles)}."
        )
    file = read_model(path := path if entry else CAPTIONERS.file(name))
    with understanding(path):
        if file.architecture == View.architecture:
            return Loader(compute).view(adapter=file.tensors, **file.details)
        return _trainable(file, path)


def _trainable(file: ModelFile, path: Path) -> TrainableCaptioner:
    if file.architecture not in ARCHITECTURES:
        raise InputError(
            f"{path} holds a {file.architecture} model. Name one from `densecap train captioner`."
        )
    return ARCHITECTURES[file.architecture].from_file(file)


def _decoder_of(name: str, captioner: BatchCaptioner) -> Decoder:
    decoder = captioner.captioner if isinstance(captioner, Checked) else captioner
    if not isinstance(decoder, Decoder):
        raise UsageError(
            f"{name} cannot be fused: it is not a decoder. Fusion averages next-token "
            "probabilities, and it gives only whole sentences. Use it alone."
        )
    return decoder


def _name(choice: Choice) -> str:
    return os.fspath(choice) if isinstance(choice, str | os.PathLike) else type(choice).__name__
