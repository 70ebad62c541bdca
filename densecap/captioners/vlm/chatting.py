"""VLMs that are asked one segment at a time: SmolVLM in our decoder, the others by `generate`."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image

from densecap.captioners.asking import SENTENCE_TOKENS, Asker, Question
from densecap.captioners.replies import Reply, answer_in, sentence_ends
from densecap.captioners.search import beam_search
from densecap.captioners.vlm.captioner import Vlm
from densecap.errors import DensecapError, blaming
from densecap.events import Segment
from densecap.features import Video
from densecap.models import hub
from densecap.models.pretrained import load_vlm
from densecap.system.devices import Compute
from densecap.system.files import stamp


class ChattingVlm(Asker):
    def __init__(self, vlm: Vlm, question: Question) -> None:
        super().__init__(str(vlm.identity), question)
        self.vlm, vlm.max_tokens = vlm, question.max_tokens or vlm.max_tokens

    def look(self, video: Video, segment: Segment) -> Any:
        return self.vlm.observe(video, [segment])

    @torch.no_grad()
    def ask(self, frames: Any, prompt: str) -> Reply:
        vlm = self.vlm
        vlm.settings = replace(vlm.settings, prompt=prompt)
        if not self.question.max_tokens:
            ((sentence, score),) = vlm.write(frames)
            return Reply(sentence, True, score)
        (found,) = beam_search(vlm, *vlm.start(frames), beam_size=1)
        return Reply(vlm.vocabulary.decode(found.tokens), found.finished, found.confidence)


class GeneratingVlm(Asker):
    def __init__(self, name: str, compute: Compute, question: Question) -> None:
        self.name, self.compute, self.folder = name, compute, hub.fetch(name)
        super().__init__(f"{hub.address(name, self.folder)} {stamp(self.folder)}", question)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        return load_vlm(self.name, self.folder, self.compute, mapped=True)

    def as_text(self, value: str) -> str:
        for token in self._loaded[1].tokenizer.get_added_vocab():
            value = value.replace(token, " ") if token.strip() else value
        return value

    @torch.inference_mode()
    def ask(self, frames: list[np.ndarray], prompt: str) -> Reply:
        model, processor = self._loaded
        content: list[Any] = [{"type": "image", "image": Image.fromarray(f)} for f in frames]
        content.append({"type": "text", "text": self.as_text(prompt)})
        limit = self.question.max_tokens or SENTENCE_TOKENS
        chances: list[torch.Tensor] = []

        def note_chance(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            chances.append(logits.float().log_softmax(dim=1).max())
            return logits

        def said(ids: torch.Tensor) -> str:
            """Some models' marks of thinking are special tokens, so those go after it does."""
            text = processor.decode(ids[0, len(ids[0]) - len(chances) :])
            return self.as_text(answer_in(opened + text))

        def has_enough(ids: torch.Tensor, *_: object, **__: object) -> bool:
            """A sentence is known to have ended once the next has begun."""
            text = "" if self.question.max_tokens else said(ids).strip()
            return any(end < len(text) for end in sentence_ends(text))

        with blaming(f"The VLM {self.name}", DensecapError):
            inputs = processor.apply_chat_template(
                [{"role": "user", "content": content}],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
            ).to(self.compute.device, self.compute.dtype)
            opened = "<think>" * ("<think>" in processor.decode(inputs["input_ids"][0, -2:]))
            ids = model.generate(
                **inputs,
                max_new_tokens=limit,
                do_sample=False,
                num_beams=1,
                logits_processor=[note_chance],
                stopping_criteria=[has_enough],
            )
        return Reply(said(ids), len(chances) < limit, float(torch.stack(chances).mean().exp()))
