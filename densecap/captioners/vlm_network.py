"""The VLM's weights, loaded by transformers and readied for our way of decoding.

Queries, keys and values arrive as batch x heads x tokens x width, and leave with the tokens first.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from densecap.captioners.vocabulary import UNKNOWN
from densecap.errors import DensecapError, UsageError
from densecap.models.packing import pack_encoder, pack_linears, packed
from densecap.models.pretrained import load_vlm
from densecap.system.devices import Compute
from densecap.system.process import take_free_cores

KeysAndValues = tuple[Tensor, Tensor]
CACHED_SCORES = 1_400_000  # of attention: more would no longer fit in the processor's cache


@dataclass
class Cache:
    """Keys and values by layer. Those of the prompt are held once, however many beams there are."""

    prompt: tuple[KeysAndValues, ...] = ()  # segments x heads x tokens x width
    answer: tuple[KeysAndValues, ...] = ()  # segments x beams x heads x tokens x width
    visible: Tensor | None = None  # for whole answers: segments x tokens x tokens
    written: list[KeysAndValues] = field(default_factory=list)  # the new prompt or answer


def attend_to_text(
    layer: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    scaling: float,
    beam_cache: Cache,
    **_: object,
) -> tuple[Tensor, None]:
    """Read the prompt if the cache has none, or whole answers, or one more token of each beam."""
    if not beam_cache.prompt:
        beam_cache.written.append((key.contiguous(), value.contiguous()))
        attended = nn.functional.scaled_dot_product_attention(
            query, key, value, is_causal=True, scale=scaling, enable_gqa=True
        )
        return attended.transpose(1, 2), None

    prompt_keys, prompt_values = beam_cache.prompt[layer.layer_idx]
    if beam_cache.visible is not None:
        visible = nn.functional.pad(beam_cache.visible, (prompt_keys.shape[2], 0), value=True)
        key, value = torch.cat([prompt_keys, key], dim=2), torch.cat([prompt_values, value], dim=2)
        attended = nn.functional.scaled_dot_product_attention(
            query, key, value, visible[:, None], scale=scaling, enable_gqa=True
        )
        return attended.transpose(1, 2), None

    keys, values = beam_cache.answer[layer.layer_idx]
    segments, beams, heads, _length, width = keys.shape
    keys = torch.cat([keys, key.unflatten(0, (segments, beams))], dim=3)
    values = torch.cat([values, value.unflatten(0, (segments, beams))], dim=3)
    beam_cache.written.append((keys, values))

    # Several query heads share each key head; against the prompt, so do all the beams.
    queries = query.reshape(segments, beams, heads, -1, width) * scaling
    scores = torch.cat([_shared_product(queries, prompt_keys.mT), queries @ keys.mT], dim=4)
    to_prompt, to_answer = scores.softmax(dim=4).tensor_split([prompt_keys.shape[2]], dim=4)
    attended = _shared_product(to_prompt, prompt_values) + to_answer @ values
    return attended.reshape(segments * beams, 1, -1, width), None


def _shared_product(of_beams: Tensor, of_segments: Tensor) -> Tensor:
    """`of_beams @ of_segments[:, None]`, without the copy for each beam that this would make."""
    product = of_beams.transpose(1, 2).flatten(2, 3) @ of_segments
    return product.unflatten(2, (of_beams.shape[1], -1)).transpose(1, 2)


def attend_to_patches(
    layer: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    scaling: float,
    **_: object,
) -> tuple[Tensor, None]:
    """A few heads at a time: in bfloat16 on a CPU, twice as fast as PyTorch's fused kernel."""
    together = max(1, CACHED_SCORES // key.shape[2] ** 2)
    parts = (part.contiguous().split(together, dim=1) for part in (query * scaling, key.mT, value))
    attended = [(q @ k).softmax(dim=3) @ v for q, k, v in zip(*parts, strict=True)]
    return torch.cat([heads.transpose(1, 2) for heads in attended], dim=2), None


REMEMBERED_FRAMES = 32
LEAST_WIDTH_FOR_INT8 = 960  # the 500M model's, the smallest whose sentences were judged in int8
NEVER = -1e4  # finite, so that a loss may multiply it by zero


class Network(nn.Module):
    """`token_ids` gives the model's own number for each token of our vocabulary after UNKNOWN."""

    def __init__(self, name: str, folder: Path, token_ids: list[int], compute: Compute) -> None:
        from transformers import AttentionInterface  # takes seconds

        super().__init__()
        AttentionInterface.register("densecap_text", attend_to_text)
        AttentionInterface.register("densecap_patches", attend_to_patches)
        self.name, self.compute = name, compute
        by_head = compute.device.type == "cpu" and compute.dtype == torch.bfloat16
        attention = {
            "text_config": "densecap_text",
            "vision_config": "densecap_patches" if by_head else "sdpa",
        }
        model, self.processor = load_vlm(name, folder, compute, attn_implementation=attention)
        self.vision, self.connector = model.model.vision_model, model.model.connector
        self.text, self.config = model.model.text_model, model.config
        end = self.processor.tokenizer.convert_tokens_to_ids("<end_of_utterance>")
        self.token_ids = torch.tensor([end, end, *token_ids], device=compute.device)
        self.head = model.lm_head
        self.head.weight = nn.Parameter(self.head.weight[self.token_ids], requires_grad=False)
        pack_encoder(self.vision.encoder, compute.int8)
        self._token_side = self.config.vision_config.patch_size * self.config.scale_factor
        self._seen: OrderedDict[bytes, Tensor] = OrderedDict()

    def freeze(self, adapter: Mapping[str, Tensor]) -> Self:
        """Merge the adapter into the weights, and give up training for speed."""
        try:
            for layer in {name.rpartition(".")[0] for name in adapter}:
                weight = self.get_parameter(f"{layer}.weight")
                weight.addmm_(*(adapter[f"{layer}.lora_{half}"].to(weight) for half in "BA"))
        except (AttributeError, KeyError, RuntimeError) as error:
            raise DensecapError(f"The adapter does not fit {self.name}. Train it anew.") from error
        self.head = packed(self.head)
        pack_linears(self.connector)
        is_wide = self.config.text_config.hidden_size >= LEAST_WIDTH_FOR_INT8
        pack_linears(self.text, self.compute.int8 and is_wide)
        return self

    def frame_side(self, asked: int) -> int:
        if asked % self._token_side:
            raise UsageError(f"The size of a frame must be a multiple of {self._token_side}.")
        own = self.config.vision_config.image_size
        return min(asked or own, own)

    def prompt_ids(self, prompt: str, frames: int, side: int) -> Tensor:
        """The whole conversation up to the answer, with places kept for the frames."""
        if held := [t for t in self.processor.tokenizer.get_added_vocab() if t in prompt]:
            raise UsageError(f"The prompt holds the model's control token {held[0]}. Remove it.")
        content = [*[{"type": "image"}] * frames, {"type": "text", "text": prompt}]
        text = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        blank = np.zeros((side, side, 3), np.uint8)
        self.processor.image_seq_len = (side // self._token_side) ** 2
        inputs = self.processor(
            text=text, images=[[blank] * frames], do_image_splitting=False, do_resize=False
        )
        return torch.as_tensor(inputs["input_ids"][0], device=self.compute.device)

    def look(self, frame: np.ndarray) -> Tensor:
        """The patches of a square RGB frame. A repeat costs nothing."""
        key = hashlib.sha256(np.ascontiguousarray(frame).data).digest()
        if key not in self._seen:
            take_free_cores()
            images = self.processor.image_processor
            pixels = (frame / np.float32(255) - images.image_mean) / images.image_std
            batch = torch.from_numpy(pixels).permute(2, 0, 1)[None].to(self.compute.dtype)
            self._seen[key] = self._encode(batch.to(self.compute.device))
            if len(self._seen) > REMEMBERED_FRAMES:
                self._seen.popitem(last=False)
        return self._seen[key]

    def _encode(self, picture: Tensor) -> Tensor:
        """For a smaller picture, transformers skips positions. Interpolating them loses less."""
        embeddings = self.vision.embeddings
        patches = embeddings.patch_embedding(picture)  # 1 x width x rows x columns
        side = embeddings.num_patches_per_side
        table = embeddings.position_embedding.weight.T.unflatten(1, (side, side))
        patches += nn.functional.interpolate(table[None], patches.shape[2:], mode="bilinear")
        encoded = self.vision.encoder(inputs_embeds=patches.flatten(2).mT.contiguous())
        return self.vision.post_layernorm(encoded.last_hidden_state[0])

    def connect(self, patches: Tensor) -> Tensor:
        """From frames x patches x width to the language model's tokens x width."""
        return self.connector(patches).flatten(0, 1)

    def read(self, prompt_ids: Tensor, frames: Tensor, cache: Cache) -> None:
        """Fill `cache` from the prompt, with each segment's frame tokens in their places."""
        embedded = self.text.embed_tokens(prompt_ids).repeat(len(frames), 1, 1)
        embedded[:, prompt_ids == self.config.image_token_id] = frames.to(embedded.dtype)
        self.text(inputs_embeds=embedded, use_cache=False, beam_cache=cache)

    def answer(self, ids: Tensor, positions: Tensor, cache: Cache) -> Tensor:
        """The hidden vector after each token that follows the prompt."""
        take_free_cores()
        read = self.text(input_ids=ids, position_ids=positions, use_cache=False, beam_cache=cache)
        return read.last_hidden_state

    def logits(self, hidden: Tensor) -> Tensor:
        logits = self.head(hidden)
        logits[..., UNKNOWN] = NEVER
        return logits
