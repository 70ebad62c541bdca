"""Recognising speech with Whisper (Radford et al., 2023), half a minute at a time."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from densecap.errors import unknown
from densecap.formats.spelling import clock
from densecap.models import hub
from densecap.models.packing import pack_linears, packed
from densecap.models.pretrained import load_network, loading
from densecap.system.console import log, progress
from densecap.system.devices import Compute
from densecap.system.process import take_free_cores
from densecap.video.sound import Recording, Soundtrack

DEFAULT_SIZE = "small"
RATE = 16_000
STEP = 320  # samples: the model's unit of time, and ours for loudness
WINDOW, EARLIEST_CUT = 1500, 1100  # in steps
PADDING = 250  # steps of silence that the encoder is given after a shorter window
PAUSE = 10  # steps
SILENT = 10 ** (-55 / 20)  # of full scale
TOKENS_PER_SECOND, MOST_TOKENS = 50, 440  # a word of Tamil can take 13; the model has room for 448
USUAL_TOKENS = 100  # of a whole window in English: enough to tell a loop, and to stop it
# Signs that the words are invented: the paper's three, and one for a decoder that is just lost.
MOST_NO_SPEECH, LEAST_LOG_PROBABILITY, MOST_COMPRESSION = 0.6, -1.0, 2.4
SURE_LOG_PROBABILITY, SURELY_SPEECH = -0.4, 0.1
GIVEN_UP = "[not recognised]"  # in brackets, so it is kept but never shown as words
TEMPERATURES = (0.0, 0.2, 0.4, 0.6)  # for a window that comes out doubtful or repetitive
FULL_NAMES = {"large": "large-v3", "turbo": "large-v3-turbo"}  # as OpenAI's own program has them
_NOT_WORDS = re.compile(
    r"\[.*?(?:\]|$)|^\s*\([^()]*\)?\s*$|\((?:[^\W\d]+ ?){1,3}\)|[♪♫].*?(?:[♪♫]|$)"
    r"|(?<!\S)\*[^\W\d][\w ]*(?<! )\*(?!\S)"
)

Phrase = tuple[int, int, str]  # its first step, the step after its last, and its words
Cue = tuple[float, float, str]


def model_named(name: str) -> str:
    """A size such as `base`, a hub name or a folder."""
    name = name or DEFAULT_SIZE
    is_size = "/" not in name and not Path(name).is_dir()
    return f"openai/whisper-{FULL_NAMES.get(name, name)}" if is_size else name


class _Attempt(NamedTuple):
    tokens: list[int]
    log_probability: float  # the mean of its words' tokens
    no_speech: float
    language: int | None


class Whisper:
    def __init__(self, name: str, compute: Compute, language: str | None = None) -> None:
        import transformers  # takes seconds

        folder, self.compute = hub.fetch(name), compute
        self.address = hub.address(name, folder)
        with loading(name, "Name a Whisper model, as in `speech='whisper:base'`"):
            if (found := hub.model_type(folder)) != "whisper":
                raise ValueError(f"its type is {found}")
            model = load_network("WhisperForConditionalGeneration", folder, compute.dtype)
            self.processor: Any = transformers.WhisperProcessor.from_pretrained(folder)
            tokens: Any = transformers.GenerationConfig.from_pretrained(folder)
            self.tokens, self.first_time = tokens, tokens.no_timestamps_token_id + 1
        self._languages = tokens.lang_to_id if getattr(tokens, "is_multilingual", False) else {}
        self._asked = self._language = self._token_of(language) if language else None
        model.to(compute.device)
        self.encoder, self.decoder = model.model.encoder, model.model.decoder
        self.head = packed(model.proj_out, compute.int8)
        pack_linears(model.model, compute.int8)

    def _token_of(self, language: str) -> int | None:
        from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

        code = TO_LANGUAGE_CODE.get(language.lower(), re.split("[-_]", language.lower())[0])
        codes = [token.strip("<|>") for token in self._languages] or ["en"]
        if code not in codes:
            raise unknown("language", language, sorted(codes))
        return self._languages.get(f"<|{code}|>")

    def transcribe(
        self, recording: Recording, start: int = 0, track: int | None = None
    ) -> Iterator[tuple[list[Cue], int]]:
        """Each window's cues, and the step from which to go on after it."""
        self._language, done = self._asked, 0
        with (
            recording.soundtrack(RATE, track) as sound,
            progress(f"Listening to {recording.path.name}", recording.duration) as advance,
        ):
            for first_step, end, samples in _windows(sound, start):
                loud, cues = np.flatnonzero(_loudness(samples) > SILENT), []
                for first, last, text in self._recognise(samples):
                    if len(heard := first_step + loud[(first <= loud) & (loud < last)]):
                        times = _seconds(heard[0]), _seconds(heard[-1] + 1)
                        cues.append((*times, text))
                        if text == GIVEN_UP:
                            message = "%s: the speech from %s to %s could not be recognised."
                            log.warning(message, recording.path, *map(clock, times))
                yield cues, end
                advance(_seconds(end - done))
                done = end

    @torch.inference_mode()
    def _recognise(self, samples: np.ndarray) -> list[Phrase]:
        """What the model leaves unfinished is heard again, from its last timestamp."""
        steps, sound = len(samples) // STEP, self._encode(samples)
        attempts = []
        for temperature in TEMPERATURES:
            found = self._decode(sound, steps, temperature)
            if found.no_speech > MOST_NO_SPEECH and found.log_probability < SURE_LOG_PROBABILITY:
                return []
            if not self._loops(found.tokens):
                attempts.append(found)
                if found.log_probability > LEAST_LOG_PROBABILITY:
                    break
        if not attempts:
            return [(0, steps, GIVEN_UP)]
        best = max(attempts, key=lambda attempt: attempt.log_probability)
        phrases, reached = self._phrases(best.tokens, steps)
        is_lost = best.log_probability <= LEAST_LOG_PROBABILITY and best.no_speech > SURELY_SPEECH
        if phrases and is_lost:
            return [(0, steps, GIVEN_UP)]
        self._language = self._language or (best.language if phrases else None)
        left = samples[reached * STEP :]
        if (_loudness(left) > SILENT).sum() > PAUSE:
            rest = self._recognise(left)
            phrases += [(reached + first, reached + last, text) for first, last, text in rest]
        return phrases

    def _loops(self, tokens: list[int]) -> bool:
        return _repeats(self.processor.decode([t for t in tokens if t < self.first_time]))

    def _phrases(self, tokens: list[int], steps: int) -> tuple[list[Phrase], int]:
        """And the step that they reach. A lone timestamp at the end says that no more is said."""
        times = [place for place, token in enumerate(tokens) if token >= self.first_time]
        closing = [place for place in times if place and tokens[place - 1] < self.first_time]
        reached = steps
        goes_on = closing and closing[-1] < len(tokens) - 1
        if goes_on and tokens[closing[-1]] >= self.first_time + PAUSE:
            tokens, reached = tokens[: closing[-1] + 1], tokens[closing[-1]] - self.first_time
        phrases, start, words = [], 0, []
        for token in [*tokens, self.first_time + steps]:
            if token < self.first_time:
                words.append(token)
                continue
            text = " ".join(_NOT_WORDS.sub("", self.processor.decode(words)).split())
            if any(map(str.isalnum, text)):
                phrases.append((start, max(start + 1, token - self.first_time), text))
            start, words = min(token - self.first_time, steps - 1), []
        return phrases, reached

    def _encode(self, samples: np.ndarray) -> Tensor:
        """transformers insists on 30 s, however little of them is sound."""
        steps, encoder = min(WINDOW, len(samples) // STEP + PADDING), self.encoder
        mel = self.processor.feature_extractor(samples, sampling_rate=RATE, return_tensors="pt")
        hidden = mel.input_features[..., : 2 * steps].to(self.compute.device, self.compute.dtype)
        for convolution in encoder.conv1, encoder.conv2:
            hidden = torch.nn.functional.gelu(convolution(hidden))
        hidden = (hidden.mT + encoder.embed_positions.weight[:steps]).contiguous()
        for layer in encoder.layers:
            take_free_cores()
            hidden = layer(hidden, None)
        return encoder.layer_norm(hidden)

    def _decode(self, sound: Tensor, steps: int, temperature: float) -> _Attempt:
        from transformers import WhisperTimeStampLogitsProcessor

        known, cache = self.tokens, None

        def read(tokens: list[int]) -> Tensor:
            nonlocal cache
            take_free_cores()
            ids = torch.tensor([tokens], device=sound.device)
            out = self.decoder(ids, encoder_hidden_states=sound, cache=cache)
            cache = out.cache
            return self.head(out.last_hidden_state[:, -1]).float()

        logits = read([known.decoder_start_token_id])
        no_speech = float(logits.softmax(dim=1)[0, known.no_timestamps_token_id - 1])
        language, chance = self._language, torch.Generator(sound.device).manual_seed(steps)
        if languages := list(self._languages.values()):
            language = language or languages[logits[0, languages].argmax()]
            logits = read([language, known.task_to_id["transcribe"]])
        time_rules = WhisperTimeStampLogitsProcessor(known, begin_index=0)
        said: list[int] = []
        total = 0.0
        while len(said) < min(MOST_TOKENS, 20 + TOKENS_PER_SECOND * steps * STEP / RATE):
            # The usual ban on brackets is left out: with it, music has to be given words.
            logits[:, known.eos_token_id + 1 : self.first_time] = -torch.inf
            logits[:, self.first_time + steps + PAUSE :] = -torch.inf
            history = torch.tensor([said], dtype=torch.long, device=sound.device)
            odds = time_rules(history, logits)[0].log_softmax(dim=0)
            token = odds.argmax()
            if temperature:
                token = torch.multinomial((odds / temperature).softmax(0), 1, generator=chance)[0]
            if token == known.eos_token_id:
                break
            said.append(int(token))
            total += float(odds[token]) * (said[-1] < self.first_time)
            if said[-1] >= self.first_time + steps - PAUSE:
                break  # the sound is used up, and whatever followed would be invented
            if len(said) % USUAL_TOKENS == 0 and self._loops(said):
                break
            logits = read(said[-1:])
        mean = total / max(1, sum(token < self.first_time for token in said))
        return _Attempt(said, mean, no_speech, language)


def _seconds(steps: int) -> float:
    return float(steps * STEP / RATE)


def _windows(sound: Soundtrack, start: int = 0) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each with its first step and the next's. They begin with sound, and end in a pause."""
    held = np.empty(0, np.float32)
    while len(held) >= STEP or not sound.ended:
        more = sound.mono(start * STEP + len(held), (start + WINDOW) * STEP)
        held = np.concatenate([held, np.nan_to_num(more)])
        loudness = _loudness(held)
        loud = np.flatnonzero(loudness > SILENT)
        used = max(0, loud[0] - PAUSE) if len(loud) else WINDOW
        if not used:
            backwards = np.convolve(loudness[: EARLIEST_CUT - 1 : -1], np.ones(PAUSE), "valid")
            used = WINDOW - PAUSE // 2 - int(backwards.argmin())
            yield start, int(start + used), held[: min(used, loud[loud < used][-1] + PAUSE) * STEP]
        start, held = start + used, held[used * STEP :]
        if sound.ended and not held.any():
            return


def _loudness(samples: np.ndarray) -> np.ndarray:
    return samples.reshape(-1, STEP).std(axis=1)


def _repeats(text: str) -> bool:
    """A letter counts as one byte in any script. In UTF-8, ordinary Hindi compresses too well."""
    letters = bytes(ord(letter) % 256 for letter in text)
    return len(letters) > MOST_COMPRESSION * len(zlib.compress(letters))
