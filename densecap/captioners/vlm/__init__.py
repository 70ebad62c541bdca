"""A pretrained vision-language model of the SmolVLM family, as published or adapted."""

from densecap.captioners.vlm.captioner import Vlm, VlmSettings

__all__ = ["Vlm", "VlmSettings"]
