"""Ready-made networks: any of timm's for pictures and flow, and torchvision's for video."""

import json
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from densecap.errors import DensecapError, UsageError
from densecap.features.backbones.base import Backbone, Weights, digest, on_byte_scale
from densecap.features.backbones.checkpoints import load_into, read_checkpoint
from densecap.features.spec import Preprocessing
from densecap.models import hub
from densecap.system.console import log, stderr

FILES = ("config.json", "model.safetensors")
FRAME_ROWS_PER_SECOND = 2.0
FLOW_ROWS_PER_SECOND = 1.0
FLOW_GAP_SECONDS = 1 / 3
FLOW_PIXELS = 128

ROWS_PER_SECOND = 1.0
# Frames in a clip, and their rate.
CLIPS = {
    **dict.fromkeys(["r3d_18", "mc3_18", "r2plus1d_18", "s3d"], (16, 15.0)),
    **dict.fromkeys(["mvit_v1_b", "mvit_v2_s"], (16, 7.5)),
    **dict.fromkeys(["swin3d_t", "swin3d_s", "swin3d_b"], (32, 15.0)),
}


def load_timm(name: str, weights_file: str = "") -> Backbone:
    import timm  # takes a second

    if weights_file:
        raise UsageError(f"{name} has its own weights. Name it alone, or name a folder.")
    folder = hub.fetch(name, FILES)
    try:
        config = json.loads((folder / FILES[0]).read_bytes())
        weights = safetensors.torch.load_file(folder / FILES[1])
        architecture, arguments = config["architecture"], config.get("model_args", {})
        if not timm.is_model(architecture):
            raise ValueError(f"timm has no architecture '{architecture}'")
        fixed = {"pretrained": False, "checkpoint_path": None}  # the config may open nothing else
        classes = {"num_classes": config.get("num_classes")}
        network: Any = timm.create_model(architecture, **classes | arguments | fixed)
        network.load_state_dict(weights)
        network.reset_classifier(0)
        streams = _streams(network.pretrained_cfg | config.get("pretrained_cfg", config))
    except Exception as error:
        cause = " ".join(str(error).split())[:150]
        raise DensecapError(
            f"Cannot load {name} as a timm model ({cause}). It needs {' and '.join(FILES)}, as "
            "timm saves them."
        ) from error
    identity = digest(weights, _unusual(arguments))
    source = str(folder.resolve()) if Path(name).is_dir() else hub.address(name, folder)
    width = getattr(network, "head_hidden_size", network.num_features)
    return Backbone(architecture, network.eval(), width, identity, streams, source)


def _unusual(arguments: dict) -> str:
    """Settings that the weights do not show. timm adds the others whenever it saves a model."""
    kept = {key: arguments[key] for key in arguments.keys() - {"in_chans", "num_classes"}}
    if kept.get("global_pool") in ("avg", "token"):
        del kept["global_pool"]
    return json.dumps(kept, sort_keys=True) if kept else ""


def _streams(config: dict) -> dict[str, Preprocessing]:
    size = config["input_size"][-1]
    mean, std = on_byte_scale(config["mean"]), on_byte_scale(config["std"])
    frame = Preprocessing(FRAME_ROWS_PER_SECOND, size, mean, std)
    flow_size = size if config.get("fixed_input_size") else min(size, FLOW_PIXELS)
    flow = replace(
        frame, rate=FLOW_ROWS_PER_SECOND, size=flow_size, gap=FLOW_GAP_SECONDS, flow="dis"
    )
    return {"frame": frame, "flow": flow}


def load_kinetics(name: str, checkpoint: str) -> Backbone:
    from torchvision import models

    file = Path(checkpoint).expanduser().resolve() if checkpoint else None
    published = models.get_model_weights(name).DEFAULT
    weights = read_checkpoint(file) if file else _download(name, published.url)
    network = models.get_model(name).eval()
    width = _remove_classifier(network)
    body = {key: tensor for key, tensor in weights.items() if not key.startswith("classifier.")}
    load_into(network, body, name, file or published.url)
    frames, rate = CLIPS[name]
    recipe = published.transforms()
    steps = Preprocessing(
        ROWS_PER_SECOND,
        recipe.crop_size[0],
        on_byte_scale(recipe.mean),
        on_byte_scale(recipe.std),
        frames,
        1 / rate,
        min(recipe.resize_size),
    )
    source = f"{name}={file}" if file else name
    return Backbone(name, network, width, digest(network.state_dict()), {"motion": steps}, source)


def _download(name: str, url: str) -> Weights:
    file = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    if not file.exists():
        log.warning("Downloading %s, once, to %s", url, file)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            checksum = file.stem.rpartition("-")[2]
            torch.hub.download_url_to_file(url, str(file), checksum, stderr.is_terminal)
        except (OSError, RuntimeError, HTTPException) as error:
            raise DensecapError(
                f"Cannot download {url} ({error}). Check the network, or fetch the file yourself "
                f"and type `backbones='{name}=FILE'`."
            ) from error
    return read_checkpoint(file)


def _remove_classifier(network: nn.Module) -> int:
    """Gives the width of what is left."""
    name = next(name for name in ("fc", "head", "classifier") if hasattr(network, name))
    width = next(network.get_submodule(name).parameters()).shape[1]
    setattr(network, name, nn.Identity())
    if name == "classifier":  # S3D, whose pool is an average over time and space in two steps
        network.avgpool = nn.AdaptiveAvgPool3d(1)
    return width
