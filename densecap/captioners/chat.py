"""Captioners that put one question about each segment to a chat model, and tidy its reply."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image

from densecap.captioners.base import BatchCaptioner, Caption
from densecap.captioners.beam import beam_search
from densecap.captioners.frames import shown_frames
from densecap.captioners.replies import Reply, answer_in
from densecap.captioners.vlm import View
from densecap.captioners.wording import CUT_REPLY
from densecap.errors import DensecapError, InputError, wrap_errors
from densecap.events import Segment
from densecap.features import Video
from densecap.formats.spelling import clock
from densecap.models import hub
from densecap.models.pretrained import load_vlm
from densecap.sentences import sentence_ends
from densecap.store import CAPTIONS
from densecap.system.console import log
from densecap.system.devices import Compute
from densecap.system.files import stamp

PLACEHOLDER = re.compile(r"\{(previous|start|end|speech|screen)\}")
ONE_SENTENCE = "These are frames of a video, in order. Say in one short sentence what happens."
DESCRIPTION = "These are frames of a video, in order. Describe what happens."
FRAMES = 4
RAMBLING_LETTERS = 1000  # no first sentence is so long
FRAME_PIXELS = 640  # along the longer side
SENTENCE_TOKENS, THINKING_TOKENS = 512, 8192  # for a reply, and for one that thinks first


@dataclass(frozen=True)
class Question:
    prompt: str | None = None
    frames: int | None = None
    max_tokens: int | None = None  # with it, all the reply's sentences are kept

    @property
    def text(self) -> str:
        return self.prompt or (DESCRIPTION if self.max_tokens else ONE_SENTENCE)

    @property
    def is_free(self) -> bool:
        """Whether it takes more than one search for a sentence under one prompt."""
        return bool(self.max_tokens or PLACEHOLDER.search(self.text))


class ChatCaptioner(BatchCaptioner):
    """An observation is a future caption, so a subclass may ask several questions at once."""

    needs_frames = keeps_captions = True
    takes = frozenset({"prompt", "frames", "max_tokens"})

    def __init__(self, model: str, question: Question) -> None:
        self.question, self.identity = question, repr((model, question))
        self._before: tuple[Video, Future[Caption]] | None = None
        self._told: set[str] = set()
        self.has_answered = False  # in this run or an earlier one

    @property
    def batch_size(self) -> int:
        return 1000  # waiting costs nothing, as the captions are already under way

    @abstractmethod
    def ask(self, frames: Any, prompt: str) -> Reply: ...

    def look(self, video: Video, segment: Segment) -> Any:
        """What `ask` is given of the segment."""
        if video.file is None and "{speech}" in self.question.text:
            return []
        count = self.question.frames or FRAMES
        frames = shown_frames(video, segment, count, FRAME_PIXELS)
        return [*{id(frame): frame for frame in frames}.values()]  # each once

    def as_text(self, value: str) -> str:
        """`value`, less whatever would steer the model's chat template."""
        return re.sub(r"<[^<>\s]{1,40}>", "", value)

    def submit(self, work: Callable[[], Caption]) -> Future[Caption]:
        future: Future[Caption] = Future()
        try:
            future.set_result(work())
        except InputError as fault:  # of this event alone
            future.set_exception(fault)
        return future

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Future[Caption]]:
        return [self._question(video, segment) for segment in segments]

    def write(self, observations: Sequence[Future[Caption]]) -> Sequence[Caption]:
        return [caption.result() for caption in observations]

    def close(self) -> None:
        self._before = None

    def _question(self, video: Video, segment: Segment) -> Future[Caption]:
        prompt = PLACEHOLDER.sub(
            lambda name: self.as_text(self._value(name[1], video, segment)), self.question.text
        )
        marks = video.file.fingerprints if video.file else (None,)
        keys = [(self.identity, mark, segment, prompt) for mark in marks]

        def answer() -> Caption:
            try:
                caption = self._caption(self.ask(frames, prompt))
            except InputError as fault:
                raise InputError(f"{video.id} at {clock(segment.start)}: {fault}") from fault
            if self.store:
                self.store.put(CAPTIONS, video.id, keys[0], sentence=caption[0], score=caption[1])
            return caption

        kept = self.store and next(
            filter(None, (self.store.get(CAPTIONS, video.id, k) for k in keys)), None
        )
        if kept and answer_in(kept["sentence"]) == kept["sentence"]:
            self.has_answered = True
            future = ChatCaptioner.submit(self, lambda: Caption(kept["sentence"], kept["score"]))
        else:
            frames = self.look(video, segment)
            future = self.submit(answer)
        self._before = video, future
        return future

    def _value(self, name: str, video: Video, segment: Segment) -> str:
        if name == "previous":
            before = self._before[1] if self._before and self._before[0] is video else None
            return before.result().sentence if before and not before.exception() else ""
        if name == "speech":
            return video.said(segment)
        if name == "screen":
            return video.screen.during(segment)
        return clock(getattr(segment, name))

    def _caption(self, reply: Reply) -> Caption:
        text = answer_in(reply.text)
        if reply.is_still_thinking or not any(map(str.isalnum, text)):
            cause = "is empty" if reply.finished else "ran out of tokens. Raise `max_tokens`"
            raise InputError(f"The model's reply {cause}.")
        ends = sentence_ends(text) + [len(text)] * reply.finished
        if not ends:
            return Caption(self.unfinished(text), reply.score)
        kept = text[: ends[-1 if self.question.max_tokens else 0]]
        if self.question.max_tokens and not reply.finished:
            self._tell("A reply ran out of tokens, and ends early. For more, raise `max_tokens`.")
        elif self.question.prompt and kept != text:
            self._tell(CUT_REPLY)
        return Caption(kept, reply.score)

    def unfinished(self, text: str) -> str:
        """What becomes of a reply that stops within its first sentence."""
        self._tell("A reply ran out of tokens, and ends in '…'. For more, raise `max_tokens`.")
        return f"{text}…"

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            log.warning(message, extra={"once": True})


class ChattingVlm(ChatCaptioner):
    def __init__(self, vlm: View, question: Question) -> None:
        super().__init__(str(vlm.identity), question)
        self.takes = self.takes if question.max_tokens else vlm.takes
        self.pretrained = vlm.pretrained
        self.vlm, vlm.max_tokens = vlm, question.max_tokens or vlm.max_tokens

    def look(self, video: Video, segment: Segment) -> Any:
        return self.vlm.observe(video, [segment])

    @torch.no_grad()
    def ask(self, frames: Any, prompt: str) -> Reply:
        vlm = self.vlm
        vlm.settings = replace(vlm.settings, prompt=prompt)
        if not self.question.max_tokens:
            ((sentence, score, _),) = vlm.write(frames)
            return Reply(sentence, True, score)
        (found,) = beam_search(vlm, *vlm.start(frames), beam_size=1)
        return Reply(vlm.vocabulary.decode(found.tokens), found.finished, found.confidence)


class GeneratingVlm(ChatCaptioner):
    def __init__(self, name: str, compute: Compute, question: Question) -> None:
        self.name, self.compute, self.folder = name, compute, hub.fetch(name)
        super().__init__(f"{hub.address(name, self.folder)} {stamp(self.folder)}", question)
        self.pretrained = (hub.address(name, self.folder),)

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
        limit = self.question.max_tokens or THINKING_TOKENS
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
            rambles = len(text) > RAMBLING_LETTERS
            return rambles or any(end < len(text) for end in sentence_ends(text))

        with wrap_errors(f"The VLM {self.name}", DensecapError):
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
        is_whole = len(chances) < limit and (
            bool(self.question.max_tokens) or len(said(ids)) <= RAMBLING_LETTERS
        )
        return Reply(said(ids), is_whole, float(torch.stack(chances).mean().exp()))
