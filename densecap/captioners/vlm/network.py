"""The VLM's weights, loaded by transformers and readied for our way of decoding."""

import hashlib
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from densecap.captioners.vlm.attention import Cache, attend_to_patches, attend_to_text
from densecap.captioners.vocabulary import UNKNOWN
from densecap.errors import DensecapError, UsageError
from densecap.models.packing import pack_linears, packed
from densecap.system.devices import Compute

FAMILY = ("smolvlm", "idefics3")
REMEMBERED_FRAMES = 256

transformers.AttentionInterface.register("densecap_text", attend_to_text)
transformers.AttentionInterface.register("densecap_patches", attend_to_patches)


class Network:
    """`token_ids` gives the model's own number for each token of our vocabulary after UNKNOWN."""

    def __init__(self, name: str, folder: Path, token_ids: list[int], compute: Compute) -> None:
        self.device, self.dtype, self.int8 = compute.device, compute.dtype, compute.int8
        model, self.processor = _load(name, folder, compute)
        self.vision, self.connector = model.model.vision_model, model.model.connector
        self.text, self.image_token = model.model.text_model, model.config.image_token_id
        self.frame_pixels: int = model.config.vision_config.image_size
        end = self.processor.tokenizer.convert_tokens_to_ids("<end_of_utterance>")
        self.token_ids = torch.tensor([end, end, *token_ids], device=self.device)
        head = model.lm_head
        head.weight = nn.Parameter(head.weight[self.token_ids], requires_grad=False)
        self.head = packed(head)
        pack_linears(self.vision, self.int8)
        pack_linears(self.connector)
        pack_linears(self.text)
        self._seen: OrderedDict[bytes, Tensor] = OrderedDict()

    def prompt_ids(self, prompt: str, frames: int) -> Tensor:
        """The whole conversation up to the answer, with places kept for the frames."""
        if held := [t for t in self.processor.tokenizer.get_added_vocab() if t in prompt]:
            raise UsageError(f"The prompt holds the model's control token {held[0]}. Remove it.")
        content = [*[{"type": "image"}] * frames, {"type": "text", "text": prompt}]
        text = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        blank = np.zeros((self.frame_pixels, self.frame_pixels, 3), np.uint8)
        inputs = self.processor(
            text=text, images=[[blank] * frames], do_image_splitting=False, do_resize=False
        )
        return torch.as_tensor(inputs["input_ids"][0], device=self.device)

    def look(self, frame: np.ndarray) -> Tensor:
        """The tokens of an RGB frame of `frame_pixels` a side. A repeat costs nothing."""
        key = hashlib.sha256(np.ascontiguousarray(frame).data).digest()
        if key not in self._seen:
            images = self.processor.image_processor
            pixels = (frame / np.float32(255) - images.image_mean) / images.image_std
            batch = torch.from_numpy(pixels).permute(2, 0, 1)[None].to(self.dtype).to(self.device)
            self._seen[key] = self.connector(self.vision(batch).last_hidden_state)[0]
            if len(self._seen) > REMEMBERED_FRAMES:
                self._seen.popitem(last=False)
        return self._seen[key]

    def read(self, prompt_ids: Tensor, frames: Tensor, cache: Cache) -> None:
        """Fill `cache` from the prompt, with each segment's frame tokens in their places."""
        embedded = self.text.embed_tokens(prompt_ids).repeat(len(frames), 1, 1)
        embedded[:, prompt_ids == self.image_token] = frames
        self.text(inputs_embeds=embedded, use_cache=False, beam_cache=cache)

    def predict(self, ids: Tensor, position: int, cache: Cache) -> Tensor:
        """The log-probabilities over our vocabulary after one more token of each beam."""
        hidden = self.text(
            input_ids=ids.reshape(-1, 1),
            position_ids=torch.full((1, 1), position, device=self.device),
            use_cache=False,
            beam_cache=cache,
        ).last_hidden_state
        logits = self.head(hidden.view(*ids.shape, -1))
        logits[..., UNKNOWN] = -torch.inf
        return logits.log_softmax(dim=2, dtype=torch.float32)


def _load(name: str, folder: Path, compute: Compute) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    by_head = compute.device.type == "cpu" and compute.dtype == torch.bfloat16
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if config.model_type not in FAMILY:
            raise ValueError(f"its type is {config.model_type}")
        loaded: Any = transformers.AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=compute.dtype,
            use_safetensors=True,
            output_loading_info=True,
            attn_implementation={
                "text_config": "densecap_text",
                "vision_config": "densecap_patches" if by_head else "sdpa",
            },
        )
        model, report = loaded
        if report["missing_keys"]:
            raise ValueError(f"it lacks {min(report['missing_keys'])}")
        processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # each of the files' parsers has errors of its own
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise DensecapError(
            f"Cannot load the VLM {name} ({cause}). Name a whole model of the SmolVLM family."
        ) from error
    return model.to(compute.device).eval().requires_grad_(False), processor
