"""A model behind a server that speaks OpenAI's chat completions protocol."""

import base64
import email.utils
import io
import os
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import httpx2
import numpy as np
from PIL import Image

from densecap.captioners.asking import SENTENCE_TOKENS, Asker, Question
from densecap.captioners.base import Caption
from densecap.captioners.replies import Reply
from densecap.errors import DensecapError, InputError, UsageError

KEY_VARIABLE = "DENSECAP_API_KEY"
TIMEOUT = httpx2.Timeout(300, connect=10)
TRIES = 5
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.5, 300.0
MAX_REPLY_BYTES = 10_000_000
REASON_LETTERS = 300


class _Passing(Exception):
    """A fault that another try may not meet."""

    def __init__(self, reason: str, wait: float = 0.0) -> None:
        super().__init__(reason)
        self.wait = wait


class Server(Asker):
    is_paid = True

    def __init__(self, model: str, address: str, question: Question, concurrency: int) -> None:
        self.url, self.concurrency = _endpoint(address), concurrency
        self.address = str(self.url.copy_with(query=None))  # a query may hold a secret
        super().__init__(f"{model} at {self.address}", question)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{KEY_VARIABLE} holds a character that no key has. Copy it again.")
        tokens = question.max_tokens or SENTENCE_TOKENS
        self._settings = {"model": model, "temperature": 0, "max_tokens": tokens}
        self._has_answered = False
        self._open()

    def _open(self) -> None:
        # Redirects are not followed, so neither frames nor key can go to another address.
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=TIMEOUT,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=self.concurrency),
        )
        self._workers = ThreadPoolExecutor(self.concurrency)
        self._room = threading.Semaphore(2 * self.concurrency)  # bounds the frames in memory
        self._stopped, self._fault = threading.Event(), DensecapError("The run was stopped.")

    def close(self) -> None:
        """Requests that are under way are paid for, so their replies are awaited and kept."""
        super().close()
        self._stopped.set()
        self._workers.shutdown(cancel_futures=True)
        self._client.close()
        self._open()

    def submit(self, work: Callable[[], Caption]) -> Future[Caption]:
        room = self._room
        room.acquire()
        if self._stopped.is_set():
            raise self._fault
        future = self._workers.submit(work)
        future.add_done_callback(lambda _: room.release())
        return future

    def ask(self, frames: list[np.ndarray], prompt: str) -> Reply:
        pictures = [{"type": "image_url", "image_url": {"url": _data_url(f)}} for f in frames]
        messages = [{"role": "user", "content": [*pictures, {"type": "text", "text": prompt}]}]
        wait = 0.0
        for attempt in range(TRIES):
            if self._stopped.wait(wait):
                raise self._fault
            try:
                return self._try(messages)
            except _Passing as passing:
                fault = passing
                wait = max(fault.wait, FIRST_WAIT_SECONDS * 2**attempt * random.uniform(1, 1.5))
                if wait > LONGEST_WAIT_SECONDS:
                    raise self._stop(f"{fault}, and asks to wait {wait:.0f} s") from None
        if isinstance(fault.__cause__, httpx2.ConnectError):
            raise self._stop(str(fault))
        raise InputError(self._message(f"{fault}, {TRIES} times. Run the command again"))

    def unfinished(self, text: str, place: str) -> str:
        raise InputError(f"The model's reply for {place} was cut off. Raise `max_tokens`.")

    def _try(self, messages: list[dict[str, Any]]) -> Reply:
        settings = self._settings
        try:
            response = self._post(settings | {"messages": messages})
        except httpx2.RequestError as error:
            reason = f"cannot be reached ({error or type(error).__name__})"
            is_wrong = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            if is_wrong and not self._has_answered:
                raise self._stop(f"{reason}. Check `server`, and that it runs") from None
            raise _Passing(reason) from error
        if response.is_success:
            return self._reply(response)
        status, said = response.status_code, _reason(response)
        reason = f"answered {status}: {self._hidden(said)[:REASON_LETTERS].rstrip('.')}"
        if status == 400 and (accepted := _respelt(settings, said)) != settings:
            self._settings = accepted
            raise _Passing(reason)
        if status in (408, 409, 429) or (status >= 500 and status != 501):
            raise _Passing(reason, _retry_after(response))
        if status in (400, 413, 422) and self._has_answered:  # the fault lies with this event
            raise InputError(self._message(reason))
        remedy = KEY_VARIABLE if status in (401, 403) else "`server` and the model's name"
        raise self._stop(f"{reason}. Check {remedy}")

    def _post(self, request: dict[str, Any]) -> httpx2.Response:
        content = bytearray()
        with self._client.stream("POST", self.url, json=request) as response:
            for piece in response.iter_bytes():
                content += piece
                if len(content) > MAX_REPLY_BYTES:
                    raise self._stop(f"sent over {MAX_REPLY_BYTES // 10**6} MB. Check `server`")
        headers = {k: v for k, v in response.headers.items() if k in ("retry-after", "location")}
        return httpx2.Response(response.status_code, headers=headers, content=bytes(content))

    def _reply(self, response: httpx2.Response) -> Reply:
        try:
            choice = response.json()["choices"][0]
            message, why = choice["message"], choice.get("finish_reason")
            text = message.get("content") or ""
            if not isinstance(text, str):
                text = " ".join(part["text"] for part in text if part["type"] == "text")
        except (ValueError, LookupError, TypeError, AttributeError):
            said = self._hidden(_reason(response))[:REASON_LETTERS]
            if self._has_answered:
                raise _Passing(f"sent no chat completion, but: {said}") from None
            raise self._stop(f"sent no chat completion, but: {said}. Check `server`") from None
        self._has_answered = True
        if refusal := message.get("refusal") or (why == "content_filter" and "a content filter"):
            raise InputError(self._message(f"refused an event ({refusal})"))
        return Reply(self._hidden(text), why not in ("length", "error", "abort"))

    def _stop(self, reason: str) -> DensecapError:
        self._fault = DensecapError(self._message(reason))
        self._stopped.set()
        return self._fault

    def _message(self, reason: str) -> str:
        return self._hidden(f"The server {self.address} {reason}.")

    def _hidden(self, text: str) -> str:
        """Servers quote a wrong key back. One of a few letters is a stand-in, and no secret."""
        return text.replace(self._key, "[key]") if len(self._key) > 5 else text


def _endpoint(address: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(address.strip())
        if url.userinfo:
            raise UsageError(f"`server` holds a name or password. Put the key in {KEY_VARIABLE}.")
        if url.scheme in ("http", "https") and url.host:
            base = url.path.rstrip("/").removesuffix("/chat/completions")
            return url.copy_with(path=f"{base}/chat/completions")
    raise UsageError("`server` must be an address such as http://127.0.0.1:8080/v1.")


def _respelt(settings: dict[str, Any], complaint: str) -> dict[str, Any]:
    """OpenAI's reasoning models take no temperature, and another name for the limit of tokens."""
    if "max_completion_tokens" in complaint:
        return {k.replace("max_tokens", "max_completion_tokens"): v for k, v in settings.items()}
    return {k: v for k, v in settings.items() if k != "temperature" or k not in complaint}


def _reason(response: httpx2.Response) -> str:
    if response.is_redirect:
        return f"it redirects to {response.headers.get('location')}, which is not followed"
    with suppress(ValueError, LookupError, TypeError):
        return str(response.json()["error"]["message"])
    return " ".join(response.text.split()) or response.reason_phrase


def _retry_after(response: httpx2.Response) -> float:
    """The header holds seconds or a date."""
    value = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value) if value[:1].isdigit() and ":" not in value else _until(value)
    return 0.0


def _until(date: str) -> float:
    return email.utils.parsedate_to_datetime(date).timestamp() - time.time()


def _data_url(frame: np.ndarray) -> str:
    encoded = io.BytesIO()
    Image.fromarray(frame).save(encoded, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
