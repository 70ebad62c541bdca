"""A model behind a server that speaks OpenAI's chat completions protocol."""

import base64
import email.utils
import io
import ipaddress
import os
import random
import re
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import httpx2
import numpy as np
import psutil
from PIL import Image

from densecap.captioners.base import Caption
from densecap.captioners.chat import SENTENCE_TOKENS, THINKING_TOKENS, ChatCaptioner, Question
from densecap.captioners.frames import tiled
from densecap.captioners.replies import Reply
from densecap.errors import DensecapError, InputError, UsageError, wrap_errors

KEY_VARIABLE = "DENSECAP_API_KEY"
CONCURRENCY = 4
# For each request under way, since a server such as Ollama answers them one after another.
REPLY_SECONDS, CONNECT_SECONDS = 300.0, 10.0
# Ollama counts 768 tokens for each, and drops the earliest beyond its usual context of 4,096.
MOST_PICTURES = 4
MOST_FAILURES = 8  # events in a row, after which the fault is taken to be the server's
TRIES = 5
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.5, 300.0
MAX_REPLY_BYTES = 10_000_000
REASON_LETTERS = 300
_ONE_PICTURE = re.compile(r"\b(?:1|one|single) (?:image|picture)|multiple images", re.I)
# Complaints that no further try will mend, whatever their status, and what to do about each.
_LASTING = {
    r"mmproj|image input is not supported|not support (?:image|vision)|not a multimodal": (
        "Serve a model that sees, with its projector"
    ),
    r"insufficient_quota|exceeded your current quota|credit balance|insufficient (?:bal|cred)": (
        "Check your account's quota"
    ),
    r"model\b.{0,100}(?:not found|not exist)|(?:invalid|unknown) model": "Check the model's name",
    r"(?:invalid|incorrect) api.key|api.key not valid": f"Check {KEY_VARIABLE}",
}


class _Passing(Exception):
    """A fault that another try may not meet."""

    def __init__(self, reason: str, wait: float = 0.0) -> None:
        super().__init__(reason)
        self.wait = wait


class Server(ChatCaptioner):
    takes = ChatCaptioner.takes | {"server", "concurrency"}

    def __init__(
        self, model: str, address: str, question: Question, concurrency: int | None
    ) -> None:
        self.url, self.concurrency = _endpoint(address), concurrency or CONCURRENCY
        self.origin = f"{self.url.scheme}://{self.url.netloc.decode()}"  # the rest may hold a token
        super().__init__(f"{model} at {self.url.copy_with(query=None)}", question)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{KEY_VARIABLE} holds a character that no key has. Copy it again.")
        # What the server has been found to need.
        self._settings: dict[str, Any] = {"model": model, "temperature": 0, "max_tokens": None}
        self._tokens, self._pictures = question.max_tokens or SENTENCE_TOKENS, MOST_PICTURES
        self._open()

    def _open(self) -> None:
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=self.concurrency)
        # Redirects are not followed, so neither frames nor key can go to another address.
        with wrap_errors("The proxy that the environment names", DensecapError):
            self._client = httpx2.Client(
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=httpx2.Timeout(REPLY_SECONDS * self.concurrency, connect=CONNECT_SECONDS),
                limits=limits,
                # A transport of our own is never a proxy.
                transport=httpx2.HTTPTransport(limits=limits) if _is_local(self.url.host) else None,
            )
        self._room, self._failures = threading.Semaphore(self.concurrency), 0
        self._stopped, self._fault = threading.Event(), DensecapError("The run was stopped.")

    def close(self) -> None:
        """Requests under way are paid for, so their replies are awaited, except after Ctrl-C."""
        super().close()
        self._stopped.set()
        if not isinstance(sys.exception(), KeyboardInterrupt):
            for _ in range(self.concurrency):
                self._room.acquire()
            self._client.close()
        self._open()

    def submit(self, work: Callable[[], Caption]) -> Future[Caption]:
        """On a daemon thread, since Python waits for a pool's before it exits."""
        future: Future[Caption] = Future()

        def ask(room: threading.Semaphore) -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
            room.release()

        self._room.acquire()
        if self._stopped.is_set():
            self._room.release()
            raise self._fault
        threading.Thread(target=ask, args=[self._room], daemon=True).start()
        return future

    def ask(self, frames: list[np.ndarray], prompt: str) -> Reply:
        reply = self._ask(frames, prompt, tokens := self._tokens)
        if not reply.finished and not self.question.max_tokens:
            if tokens < THINKING_TOKENS:
                reply = self._ask(frames, prompt, THINKING_TOKENS)
            if not reply.finished:  # what there is of it may all be thinking
                raise InputError("The model's reply was cut off. Allow more with `max_tokens`.")
            self._tokens = THINKING_TOKENS
        return reply

    def unfinished(self, text: str) -> str:
        raise InputError("The model's reply was cut off. Raise `max_tokens`.")

    def _ask(self, frames: list[np.ndarray], prompt: str, tokens: int) -> Reply:
        wait, stopped = 0.0, self._stopped
        for attempt in range(TRIES):
            if stopped.wait(wait):
                raise self._fault
            try:
                return self._try(frames, prompt, tokens)
            except _Passing as passing:
                fault = passing
                wait = max(fault.wait, FIRST_WAIT_SECONDS * 2**attempt * random.uniform(1, 1.5))
                if wait > LONGEST_WAIT_SECONDS:
                    raise self._stop(f"{fault}, and asks to wait {wait:.0f} s") from None
        if isinstance(fault.__cause__, httpx2.ConnectError):
            raise self._stop(str(fault))
        raise self._failure(f"{fault}, {TRIES} times. Run the command again")

    def _try(self, frames: list[np.ndarray], prompt: str, tokens: int) -> Reply:
        settings, tiles = self._settings, tiled(frames, self._pictures)
        pictures = [{"type": "image_url", "image_url": {"url": _data_url(tile)}} for tile in tiles]
        messages = [{"role": "user", "content": [*pictures, {"type": "text", "text": prompt}]}]
        request = {name: tokens if value is None else value for name, value in settings.items()}
        try:
            response = self._post(request | {"messages": messages})
        except httpx2.RequestError as error:
            reason = f"cannot be reached ({error or type(error).__name__})"
            is_wrong = isinstance(
                error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
            )
            if is_wrong and not self.has_answered:
                raise self._stop(f"{reason}. Check `server`, and that it runs") from None
            raise _Passing(reason) from error
        if response.is_success:
            return self._reply(response)
        status, said = response.status_code, self._hidden(_reason(response))
        reason = f"answered {status}: {said[:REASON_LETTERS].rstrip('.')}"
        if status == 400 and (accepted := _respelt(settings, said)) != settings:
            self._settings = accepted
            raise _Passing(reason)
        if len(tiles) > 1 and _ONE_PICTURE.search(said):
            self._pictures = 1
            raise _Passing(reason)
        for complaint, remedy in _LASTING.items():
            if re.search(complaint, response.text[:10_000], re.IGNORECASE):
                raise self._stop(f"{reason}. {remedy}")
        if status in (408, 409, 429) or (status >= 500 and status != 501):
            raise _Passing(reason, _retry_after(response))
        if status in (400, 413, 422):
            if self.has_answered:  # so the fault lies with this event
                raise InputError(self._message(reason))
            raise self._failure(reason)
        remedy = KEY_VARIABLE if status in (401, 403) else "`server` and the model's name"
        raise self._stop(f"{reason}. Check {remedy}")

    def _failure(self, reason: str) -> DensecapError:
        self._failures += 1
        if self._failures >= MOST_FAILURES:
            return self._stop(f"{reason}. So it did for {self._failures} events in a row")
        return InputError(self._message(reason))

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
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            said = self._hidden(_reason(response))[:REASON_LETTERS]
            if self.has_answered:
                raise _Passing(f"sent no chat completion, but: {said}") from None
            raise self._stop(f"sent no chat completion, but: {said}. Check `server`") from None
        self.has_answered, self._failures = True, 0
        if refusal := message.get("refusal") or (why == "content_filter" and "a content filter"):
            raise InputError(self._message(f"refused it ({str(refusal)[:REASON_LETTERS]})"))
        return Reply(self._hidden(text), why not in ("length", "error", "abort"))

    def _stop(self, reason: str) -> DensecapError:
        self._fault = DensecapError(self._message(reason))
        self._stopped.set()
        return self._fault

    def _message(self, reason: str) -> str:
        return self._hidden(f"The server {self.origin} {reason}.")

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


def _is_local(host: str) -> bool:
    """Whether it names this machine."""
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        return True
    own = {one.address for of_card in psutil.net_if_addrs().values() for one in of_card}
    with suppress(OSError, ValueError):
        for *_, (found, *_) in socket.getaddrinfo(host, None):
            address = ipaddress.ip_address(str(found).removeprefix("::ffff:"))
            if address.is_loopback or address.is_unspecified or found in own:
                return True
    return False


def _respelt(settings: dict[str, Any], complaint: str) -> dict[str, Any]:
    """OpenAI's reasoning models take no temperature, and another name for the limit of tokens."""
    if "max_completion_tokens" in complaint:
        return {k.replace("max_tokens", "max_completion_tokens"): v for k, v in settings.items()}
    return {k: v for k, v in settings.items() if k != "temperature" or k not in complaint}


def _reason(response: httpx2.Response) -> str:
    if response.is_redirect:
        return f"it redirects to {response.headers.get('location')}, which is not followed"
    with suppress(ValueError, LookupError, TypeError, RecursionError):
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
