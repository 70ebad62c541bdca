"""Every captioner, proposer and backbone that has a name: ours, and those of installed packages.

An entry only says where its code is, so that listing names imports no model.
"""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from densecap.errors import DensecapError, unknown, wrap_errors
from densecap.system.console import log
from densecap.system.files import PathLike


@dataclass(frozen=True)
class Entry:
    point: EntryPoint
    summary: str | None = None  # ours have one; a plug-in's is in its docstring

    def create(self, *arguments: object) -> Any:
        """A plug-in is called with no arguments."""
        if self.summary:
            return self.point.load()(*arguments)
        with self._blamed():
            return self.point.load()()

    def describe(self) -> str:
        with self._blamed():
            text = self.summary or inspect.cleandoc(self.point.load().__doc__ or self.point.value)
        return text.partition("\n")[0]

    def _blamed(self) -> Any:
        return wrap_errors(f"The plug-in {self.point.name} ({self.point.value})", DensecapError)


class Registry:
    def __init__(self, kind: str) -> None:
        self.kind, self.group = kind, f"densecap.{kind}s"
        self.built_in: dict[str, Entry] = {}

    def add(self, target: str, summaries: dict[str, str]) -> None:
        """A name such as `vlm:NAME` stands for all that begin with `vlm:`."""
        for name, summary in summaries.items():
            self.built_in[name] = Entry(EntryPoint(name, f"densecap.{target}", self.group), summary)

    def entries(self) -> dict[str, Entry]:
        found = dict(self.built_in)
        try:
            points = sorted(entry_points(group=self.group), key=lambda point: point.name)
        except (TypeError, ValueError) as error:
            log.warning("No plug-in is used: a package's entry points are damaged (%s).", error)
            return found
        for point in points:
            if found.setdefault(point.name, Entry(point)).point.value != point.value:
                log.warning("Ignoring %s: the name '%s' is taken.", point.value, point.name)
        return found

    def find(self, name: PathLike) -> Entry | None:
        """A `Path` is always a file."""
        if not isinstance(name, str):
            return None
        for known, entry in self.built_in.items():
            if known.partition(":")[:2] == name.partition(":")[:2]:
                return entry
        return self.entries().get(name)

    def file(self, name: PathLike) -> Path:
        """What is not in the registry is a model file, unless it looks like a mistyped name."""
        path = Path(name)
        if not path.exists() and not path.suffix and len(path.parts) <= 1:
            raise unknown(self.kind, str(name), [*self.entries(), "or a model file"])
        return path

    def summaries(self) -> Iterator[tuple[str, str]]:
        for name, entry in self.entries().items():
            try:
                yield name, entry.describe()
            except DensecapError as error:
                log.warning("%s", error)


CAPTIONERS, PROPOSERS, BACKBONES = map(Registry, ("captioner", "proposer", "backbone"))
DEFAULT_PROPOSER = "changepoint"
DEFAULT_BACKBONE = "timm/resnet50.a1_in1k"

# Each is called with the name as it was typed, and a `Loader`.
CAPTIONERS.add(
    "loading:default",
    {"default": "SmolVLM2-500M on two views, fused late and checked by SigLIP"},
)
CAPTIONERS.add("loading:two_streams", {"lstm-t": "LSTM-T on frames and on optical flow"})
CAPTIONERS.add(
    "loading:bundled",
    {
        "vlm-adapted": "SmolVLM2-256M, taught to say what happens in a video",
        "lstm-t-frame": "LSTM-T on frames alone: fast, but wrong on unfamiliar video",
        "lstm-t-flow": "LSTM-T on optical flow alone",
        "vit-lstm": "ViT-LSTM on frames and optical flow",
    },
)
CAPTIONERS.add(
    "loading:vlm",
    {
        "vlm": "The vision-language model SmolVLM2-256M, as published",
        "vlm:NAME": "Another vision-language model, by hub name or folder",
    },
)
CAPTIONERS.add(
    "loading:server",
    {"server:MODEL": "A model behind the server at --server, by OpenAI's protocol"},
)

# Each is called with the name and a `Compute`.
PROPOSERS.add(
    "proposals:built_in",
    {
        "changepoint": "Cuts where the picture changes; needs no training (the default)",
        "three-stage": "The trained proposer of the LSTM-T paper",
        "uniform": "Equal parts, without looking",
    },
)

# Each is called with the name, and what follows it after `=`.
BACKBONES.add(
    "features.backbones.zoo:load_timm",
    {DEFAULT_BACKBONE: "ResNet-50 (the default). Any other timm model works by its hub name"},
)
BACKBONES.add(
    "features.backbones.siglip:load_siglip",
    {"siglip": "SigLIP, whose features can be matched with text; siglip=NAME takes another"},
)
BACKBONES.add(
    "features.backbones.papers:load_paper_backbone",
    {
        "p3d-rgb": "Pseudo-3D ResNet on frames, from a checkpoint file",
        "p3d-rgb-caffe": "The same, for weights converted from Caffe",
        "p3d-flow": "Pseudo-3D ResNet on TV-L1 optical flow, from a checkpoint file",
        "p3d-flow-caffe": "The same, for weights converted from Caffe",
        "p3d-flow-dis": "The same, on the faster DIS flow",
        "resnext101-3d": "3D ResNeXt-101 on clips of 16 frames, from a checkpoint file",
        "resnext101-3d-64f": "The same, on clips of 64 frames",
        "resnet152": "ResNet-152, from a checkpoint file",
    },
)
BACKBONES.add(
    "features.backbones.zoo:load_kinetics",
    dict.fromkeys(
        ["r3d_18", "mc3_18", "r2plus1d_18", "s3d", "mvit_v1_b", "mvit_v2_s"]
        + [f"swin3d_{size}" for size in "tsb"],
        "torchvision's video model of that name, trained on Kinetics-400",
    ),
)
