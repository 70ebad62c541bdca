"""Attention functions that transformers calls in place of its own.

Queries, keys and values arrive as batch x heads x tokens x width, and leave with the tokens first.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

KeysAndValues = tuple[Tensor, Tensor]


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
    """One head at a time: in bfloat16 on a CPU, twice as fast as PyTorch's fused kernel."""
    heads = zip((query * scaling).unbind(1), key.unbind(1), value.unbind(1), strict=True)
    return torch.stack([(q @ k.mT).softmax(dim=2) @ v for q, k, v in heads], dim=2), None
