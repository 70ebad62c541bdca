"""Sentences as unit vectors, whose dot product says how alike their meanings are."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor

from densecap.errors import DensecapError
from densecap.models import hub

_TOKENS_AT_ONCE = 2048

Pooling = Callable[[Tensor, Tensor], Tensor]  # of batch x tokens x width, and batch x tokens x 1


def _average(tokens: Tensor, weights: Tensor) -> Tensor:
    return (tokens * weights).sum(1) / weights.sum(1)


# By the keys of sentence-transformers' pooling config, in the order in which it joins them.
_POOLINGS: dict[str, Pooling] = {
    "cls_token": lambda tokens, mask: tokens[:, 0],
    "max_tokens": lambda tokens, mask: tokens.masked_fill(mask == 0, -torch.inf).amax(1),
    "mean_tokens": _average,
    "mean_sqrt_len_tokens": lambda tokens, mask: _average(tokens, mask) * mask.sum(1).sqrt(),
    "weightedmean_tokens": lambda tokens, mask: _average(tokens, mask * mask.cumsum(1)),
    "lasttoken": lambda tokens, mask: _average(
        tokens, mask * (mask.flip(1).cumsum(1) == 1).flip(1)
    ),
}


class SentenceEmbedder:
    """A model in sentence-transformers' layout, or any text encoder, whose tokens are averaged.

    `name` is a hub name or a folder. Only a text's first `max_tokens` tokens are read.
    """

    def __init__(self, name: str, device: torch.device | str = "cpu") -> None:
        folder = hub.fetch(name)
        self.address = hub.address(name, folder)  # names this very model, revision and all
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            folder, self._poolings = _read_modules(folder)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
            self._model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
            self._model.to(device).eval()
            settings = _read(folder / "sentence_bert_config.json") or {}
            self._lower_case = settings.get("do_lower_case", False)
            self.max_tokens: int = settings.get("max_seq_length") or min(
                self._tokenizer.model_max_length, self._model.config.max_position_embeddings
            )
            self.width: int = self._embed(self._tokenize(["a"])).shape[1]
        except Exception as error:  # transformers has an error for each way to be another model
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise DensecapError(
                f"{name} cannot be used to embed sentences ({cause}). Name a model such as "
                "sentence-transformers/all-MiniLM-L6-v2, or a folder that holds one."
            ) from error

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row for each text: a unit vector, or zeros for a blank text."""
        vectors = np.zeros((len(texts), self.width), np.float32)
        places = [place for place, text in enumerate(texts) if text.strip()]
        tokens = dict(zip(places, self._tokenize([texts[p] for p in places]), strict=True))
        places.sort(key=lambda place: -len(tokens[place]))  # so that batches need little padding
        done = 0
        while done < len(places):
            batch = places[done : done + max(1, _TOKENS_AT_ONCE // len(tokens[places[done]]))]
            vectors[batch] = self._embed([tokens[place] for place in batch])
            done += len(batch)
        return vectors

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        # The tokenizer refuses lone surrogates, which JSON can hold.
        texts = [text.strip().encode(errors="replace").decode() for text in texts]
        texts = [text.lower() for text in texts] if self._lower_case else texts
        if not texts:
            return []
        return self._tokenizer(texts, truncation=True, max_length=self.max_tokens)["input_ids"]

    @torch.inference_mode()
    def _embed(self, tokens: Sequence[list[int]]) -> NDArray[np.float32]:
        inputs = self._tokenizer.pad(
            {"input_ids": list(tokens)}, padding_side="right", return_tensors="pt"
        ).to(self._model.device)
        hidden, mask = self._model(**inputs).last_hidden_state, inputs["attention_mask"][..., None]
        pooled = torch.cat([pool(hidden, mask) for pool in self._poolings], dim=1)
        return torch.nn.functional.normalize(pooled).cpu().numpy()


def _read_modules(folder: Path) -> tuple[Path, list[Pooling]]:
    """The encoder's folder, and the poolings that the model asks for."""
    modules = _read(folder / "modules.json") or []
    paths = {module["type"].rpartition(".")[2]: folder / module["path"] for module in modules}
    if others := paths.keys() - {"Transformer", "Pooling", "Normalize"}:
        raise ValueError(f"densecap cannot run its {min(others)} module")
    if "Pooling" not in paths:
        return paths.get("Transformer", folder), [_average]
    config = json.loads((paths["Pooling"] / "config.json").read_bytes())
    poolings = [pool for key, pool in _POOLINGS.items() if config.get(f"pooling_mode_{key}")]
    if not poolings:
        raise ValueError("its pooling is of an unknown kind")
    return paths["Transformer"], poolings


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else None
