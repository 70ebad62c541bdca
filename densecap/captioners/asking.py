"""Captioners that put one question about each segment to a chat model, and tidy its reply."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from densecap.captioners.base import BatchCaptioner, Caption
from densecap.captioners.frames import shown_frames
from densecap.captioners.replies import Reply, answer_in, sentence_ends
from densecap.captioners.sentences import CUT_REPLY
from densecap.errors import InputError
from densecap.events import Segment
from densecap.features import Video
from densecap.formats.clock import clock
from densecap.system.console import log

PLACEHOLDER = re.compile(r"\{(previous|start|end|speech)\}")
ONE_SENTENCE = "These are frames of a video, in order. Say in one short sentence what happens."
DESCRIPTION = "These are frames of a video, in order. Describe what happens."
FRAMES = 4
FRAME_PIXELS = 640  # along the longer side
SENTENCE_TOKENS = 512  # leaves a model room to think first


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


class Asker(BatchCaptioner):
    """An observation is a future caption, so a subclass may ask several questions at once."""

    needs_frames = keeps_captions = True

    def __init__(self, model: str, question: Question) -> None:
        self.question, self.identity = question, repr((model, question))
        self._before: tuple[Video, Future[Caption]] | None = None
        self._told: set[str] = set()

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
        different: list[np.ndarray] = [*{id(frame): frame for frame in frames}.values()]
        return different

    def as_text(self, value: str) -> str:
        """`value`, less whatever would steer the model's chat template."""
        return re.sub(r"<[^<>\s]{1,40}>", "", value)

    def submit(self, work: Callable[[], Caption]) -> Future[Caption]:
        return _done(work())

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
        place = f"{video.id} at {clock(segment.start)}"
        key = self.identity, video.file and video.file.fingerprint, segment, prompt

        def answer() -> Caption:
            caption = self._caption(self.ask(frames, prompt), place)
            if self.notebook:
                self.notebook.keep(video.id, key, caption)
            return caption

        if kept := self.notebook and self.notebook.recall(video.id, key):
            self._before = video, _done(kept)
        else:
            frames = self.look(video, segment)
            self._before = video, self.submit(answer)
        return self._before[1]

    def _value(self, name: str, video: Video, segment: Segment) -> str:
        if name == "previous":
            return self._before[1].result()[0] if self._before and self._before[0] is video else ""
        if name == "speech":
            return video.said(segment)
        return clock(getattr(segment, name))

    def _caption(self, reply: Reply, place: str) -> Caption:
        text = answer_in(reply.text)
        if not any(map(str.isalnum, text)):
            cause = "is empty" if reply.finished else "ran out of tokens. Raise `max_tokens`"
            raise InputError(f"The model's reply for {place} {cause}.")
        ends = sentence_ends(text) + [len(text)] * reply.finished
        if not ends:
            return self.unfinished(text, place), reply.score
        kept = text[: ends[-1 if self.question.max_tokens else 0]]
        if self.question.max_tokens and not reply.finished:
            self._tell("A reply ran out of tokens, and ends early. For more, raise `max_tokens`.")
        elif self.question.prompt and kept != text:
            self._tell(CUT_REPLY)
        return kept, reply.score

    def unfinished(self, text: str, place: str) -> str:
        """What becomes of a reply that stops within its first sentence."""
        self._tell("A reply ran out of tokens, and ends in '…'. For more, raise `max_tokens`.")
        return f"{text}…"

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            log.warning(message, extra={"once": True})


def _done(caption: Caption) -> Future[Caption]:
    future: Future[Caption] = Future()
    future.set_result(caption)
    return future
