"""A pretrained vision-language model of the SmolVLM family, as a captioner."""

from densecap.captioners.vlm.captioner import DEFAULT_PROMPT, Vlm

__all__ = ["DEFAULT_PROMPT", "Vlm"]
