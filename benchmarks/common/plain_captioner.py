"""The baseline of caption_speed: OpenCV, and transformers' `generate` on a batch, in float32.

It takes its weights, prompt, frames and beam from densecap's VLM. It computes only what its
sentences need, and stops each at its first full stop, as densecap does.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from densecap import Segment
from densecap.captioners.vlm import View


def read(path: Path, segments: Sequence[Segment], count: int, side: int) -> list[list[np.ndarray]]:
    """The middle frames of each segment's equal parts, in one pass that ends with the last."""
    capture = cv2.VideoCapture(str(path))
    rate, last = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT)) - 1
    shares = (np.arange(count) + 0.5) / count
    numbers = [
        [min(int((s.start + share * (s.end - s.start)) * rate), last) for share in shares]
        for s in segments
    ]
    pictures = dict.fromkeys(number for own in numbers for number in own)
    for number in range(max(pictures) + 1):
        if capture.grab() and number in pictures:
            small = cv2.resize(capture.retrieve()[1], (side, side), interpolation=cv2.INTER_AREA)
            pictures[number] = cv2.cvtColor(small, cv2.COLOR_BGR2RGB)
    return [[pictures[number] for number in own] for own in numbers]


class PlainCaptioner:
    def __init__(self, view: View) -> None:
        self.frames, self.side = view.settings.frames, view.side
        self.model = AutoModelForImageTextToText.from_pretrained(
            view.vlm.folder, dtype=torch.float32
        )
        self._merge(view.vlm.adapter)
        token_side = self.model.config.vision_config.patch_size * self.model.config.scale_factor
        self.processor = AutoProcessor.from_pretrained(view.vlm.folder)
        self.processor.image_processor.max_image_size = {"longest_edge": self.side}
        self.processor.image_seq_len = (self.side // token_side) ** 2
        content = [
            *[{"type": "image"}] * self.frames,
            {"type": "text", "text": view.settings.prompt},
        ]
        self.prompt = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        self.search = {
            "num_beams": view.beam_size,
            "max_new_tokens": view.max_tokens,
            "length_penalty": 0,
            "eos_token_id": self.processor.tokenizer.convert_tokens_to_ids(
                ["<end_of_utterance>", "."]
            ),
        }

    @torch.no_grad()
    def _merge(self, adapter: Mapping[str, torch.Tensor]) -> None:
        for layer in {name.rpartition(".")[0] for name in adapter}:
            weight = self.model.model.get_parameter(
                f"{layer.replace('text.', 'text_model.')}.weight"
            )
            weight += adapter[f"{layer}.lora_B"].float() @ adapter[f"{layer}.lora_A"].float()

    @torch.inference_mode()
    def caption(self, videos: Mapping[Path, Sequence[Segment]]) -> list[str]:
        shown = [
            pictures
            for path, segments in videos.items()
            for pictures in read(path, segments, self.frames, self.side)
        ]
        inputs = self.processor(
            text=[self.prompt] * len(shown),
            images=shown,
            do_image_splitting=False,
            do_resize=False,
            return_tensors="pt",
        )
        # `generate` cannot give several frames to several beams, so they are embedded first.
        ids, embedded = inputs.input_ids, self.model.get_input_embeddings()(inputs.input_ids)
        seen = self.model.model.get_image_features(inputs.pixel_values).pooler_output
        embedded[ids == self.model.config.image_token_id] = torch.cat([*seen]).flatten(0, -2)
        answers = self.model.generate(
            inputs_embeds=embedded, attention_mask=inputs.attention_mask, **self.search
        )
        return self.processor.batch_decode(answers, skip_special_tokens=True)
