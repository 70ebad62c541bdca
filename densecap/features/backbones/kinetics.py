"""torchvision's video models, trained on Kinetics-400."""

from http.client import HTTPException
from pathlib import Path

import torch
from torch import nn

from densecap.errors import DensecapError
from densecap.features.backbones.base import Backbone, Weights, digest, on_byte_scale
from densecap.features.backbones.checkpoints import load_into, read_checkpoint
from densecap.features.spec import Preprocessing
from densecap.system.console import log, stderr

ROWS_PER_SECOND = 1.0
# Frames in a clip, and their rate.
CLIPS = {
    **dict.fromkeys(["r3d_18", "mc3_18", "r2plus1d_18", "s3d"], (16, 15.0)),
    **dict.fromkeys(["mvit_v1_b", "mvit_v2_s"], (16, 7.5)),
    **dict.fromkeys(["swin3d_t", "swin3d_s", "swin3d_b"], (32, 15.0)),
}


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
