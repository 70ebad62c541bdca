"""SigLIP (Zhai et al., 2023): rows and texts in one space, where a cosine says how well they match.

Its two networks, the picture tower and the text tower, are loaded apart: most runs need only one.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import tokenizers
import torch
from numpy.typing import ArrayLike
from scipy.special import expit
from torch import Tensor, nn

from densecap.errors import DensecapError, UsageError
from densecap.features.backbones.base import Backbone, Weights, digest, on_byte_scale
from densecap.features.spec import FeatureSpec, Preprocessing
from densecap.models import hub
from densecap.models.packing import pack_encoder
from densecap.models.pretrained import load_config, load_network, loading
from densecap.system.console import log
from densecap.system.devices import Compute, choose_compute
from densecap.system.files import stamp

SIGLIP = "siglip"
STREAM = "meaning"
DEFAULT_MODEL = "google/siglip-base-patch16-224"
ROWS_PER_SECOND = 1.0
TEXTS_IN_BATCH = 16
REMEDY = f"Name a whole SigLIP model, such as {DEFAULT_MODEL}"


def load_siglip(name: str, model: str = "") -> Backbone:
    """`model` is a hub name or a folder. The rows have length 1."""
    folder, source = _find(model)
    with loading(source, REMEDY):
        config = _config(folder).vision_config
        recipe = json.loads((folder / "preprocessor_config.json").read_bytes())
        mean, std = on_byte_scale(recipe["image_mean"]), on_byte_scale(recipe["image_std"])
        streams = {STREAM: Preprocessing(ROWS_PER_SECOND, config.image_size, mean, std)}
        tower, identity = _PictureTower(folder, source), _identity(folder, stamp(folder))
        return Backbone(SIGLIP, tower, config.hidden_size, identity, streams, source)


class _PictureTower(nn.Module):
    """It has no weights until it is tuned, so that they are held in one precision only."""

    def __init__(self, folder: Path, source: str) -> None:
        super().__init__()
        self.folder, self.source = folder, source

    def tune(self, compute: Compute) -> None:
        with loading(self.source, REMEDY):
            self.tower = _load_tower("SiglipVisionModel", "vision_config", self.folder, compute)
        # Unless the patches lie first in memory, the pooling copies its weights for each of them.
        self.tower.head.register_forward_pre_hook(
            lambda _, inputs: inputs[0].transpose(0, 1).contiguous().transpose(0, 1)
        )

    def forward(self, pictures: Tensor) -> Tensor:
        return nn.functional.normalize(self.tower(pictures).pooler_output.float())


class TextTower:
    """Embeds texts beside the rows of `spec`."""

    def __init__(self, spec: FeatureSpec, compute: Compute | None = None) -> None:
        if spec.backbone != SIGLIP:
            raise UsageError(f"Text cannot be matched with {spec}. Use `backbones='siglip'`.")
        compute = compute or choose_compute()
        folder, source = _find((spec.source or "").partition("=")[2])
        with loading(source, REMEDY):
            if _identity(folder, stamp(folder)) != spec.weights:
                raise DensecapError(
                    f"The features {spec} were made with other weights than {source} now holds. "
                    "Name the same weights with `backbones`."
                )
            self._tower = _load_tower("SiglipTextModel", "text_config", folder, compute)
            self._tokenizer = _load_tokenizer(folder, self._tower.config.max_position_embeddings)
            weights = _weights(folder)
            self._scale = weights["logit_scale"].exp().item()
            self._bias = weights["logit_bias"].item()
        self._device, self._width = compute.device, spec.width

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A row of length 1 for each text."""
        rows = np.empty((len(texts), self._width), np.float32)
        for first in range(0, len(texts), TEXTS_IN_BATCH):
            batch = slice(first, first + TEXTS_IN_BATCH)
            encoded = self._tokenizer.encode_batch([text.lower() for text in texts[batch]])
            if any(text.overflowing for text in encoded):
                log.warning("SigLIP reads only the first %d tokens of a text.", len(encoded[0]))
            ids = torch.tensor([text.ids for text in encoded], device=self._device)
            pooled = self._tower(ids).pooler_output.float()
            rows[batch] = nn.functional.normalize(pooled).cpu().numpy()
        return rows

    def probability(self, cosines: ArrayLike) -> np.ndarray:
        """That a text describes a picture, as the model was trained to say."""
        return expit(self._scale * np.asarray(cosines, np.float64) + self._bias)


def _find(model: str) -> tuple[Path, str]:
    """The model's folder, and what to type to get it again."""
    if model in ("", DEFAULT_MODEL):
        return hub.fetch(DEFAULT_MODEL), SIGLIP
    if (folder := Path(model).expanduser().resolve()).is_dir():
        return folder, f"{SIGLIP}={folder}"
    return hub.fetch(model), f"{SIGLIP}={model}"


def _weights(folder: Path) -> Weights:
    """The files are mapped, so only what is used is read."""
    files = map(safetensors.torch.load_file, hub.weight_files(folder))
    return {key: tensor for file in files for key, tensor in file.items()}


@cache
def _identity(folder: Path, stamp: str) -> str:
    """A hash of the picture tower."""
    return digest({key: one for key, one in _weights(folder).items() if key.startswith("vision_")})


def _config(folder: Path) -> Any:
    if (found := hub.model_type(folder)) != SIGLIP:
        raise ValueError(f"its type is {found}")
    return load_config(folder)


def _load_tower(kind: str, part: str, folder: Path, compute: Compute) -> Any:
    with torch.random.fork_rng(devices=[]):  # a seeded training run must not notice
        tower = load_network(kind, folder, compute.dtype, part).to(compute.device)
    pack_encoder(tower.encoder, compute.int8)
    return tower


def _load_tokenizer(folder: Path, length: int) -> tokenizers.Tokenizer:
    """The tower reads its answer at the last place, so every text is padded as in training."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    pad = json.loads((folder / "tokenizer_config.json").read_bytes())["pad_token"]
    tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id(pad), pad_token=pad)
    tokenizer.enable_truncation(length)
    tokenizer.encode_special_tokens = True  # a typed </s> is only text
    return tokenizer
