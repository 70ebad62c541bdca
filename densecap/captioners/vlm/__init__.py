"""A pretrained vision-language model of the SmolVLM family, as a captioner."""

from densecap.captioners.vlm.captioner import DEFAULT_FRAMES, DEFAULT_PROMPT, Vlm, moments_of

__all__ = ["DEFAULT_FRAMES", "DEFAULT_PROMPT", "Vlm", "moments_of"]
