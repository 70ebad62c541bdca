"""Recognising speech with Whisper (Radford et al., 2023), half a minute at a time."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from densecap.models import hub
from densecap.models.packing import pack_linears, packed
from densecap.models.pretrained import load_network, loading
from densecap.system.console import progress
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
TOKENS_PER_SECOND = 10  # more than anyone says
# Signs that the words are invented: the paper's three, and one for a decoder that is just lost.
MOST_NO_SPEECH, LEAST_LOG_PROBABILITY, MOST_COMPRESSION = 0.6, -1.0, 2.4
SURE_LOG_PROBABILITY = -0.4
_NOT_WORDS = re.compile(r"\[.*?(?:\]|$)|\(.*?(?:\)|$)|\*.*?(?:\*|$)|[♪♫].*?(?:[♪♫]|$)")

Cue = tuple[float, float, str]


def model_named(name: str) -> str:
    """A size such as `base`, a hub name or a folder."""
    name = name or DEFAULT_SIZE
    return name if "/" in name or Path(name).is_dir() else f"openai/whisper-{name}"


class Whisper:
    def __init__(self, name: str, compute: Compute) -> None:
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
        model.to(compute.device)
        self.encoder, self.decoder = model.model.encoder, model.model.decoder
        self.head = packed(model.proj_out, compute.int8)
        pack_linears(model.model, compute.int8)

    def transcribe(self, recording: Recording, start: int = 0) -> Iterator[tuple[list[Cue], int]]:
        """Each window's cues, and the step from which to go on after it."""
        with (
            recording.soundtrack(RATE) as sound,
            progress(f"Listening to {recording.path.name}", recording.duration) as advance,
        ):
            done = 0
            for first_step, end, samples in _windows(sound, start):
                loud, cues = np.flatnonzero(_loudness(samples) > SILENT), []
                for first, last, text in self._recognise(samples):
                    if len(heard := first_step + loud[(first <= loud) & (loud < last)]):
                        cues.append((_seconds(heard[0]), _seconds(heard[-1] + 1), text))
                yield cues, end
                advance(_seconds(end - done))
                done = end

    @torch.inference_mode()
    def _recognise(self, samples: np.ndarray) -> list[tuple[int, int, str]]:
        """Phrases, each with its first step and the step after its last."""
        steps = len(samples) // STEP
        tokens, log_probability, no_speech = self._decode(self._encode(samples), steps)
        phrases, start, words = [], 0, []
        for token in [*tokens, self.first_time + steps]:
            if token < self.first_time:
                words.append(token)
                continue
            text = " ".join(_NOT_WORDS.sub("", self.processor.decode(words)).split())
            if any(map(str.isalnum, text)) and not _repeats(text):
                phrases.append((start, max(start + 1, token - self.first_time), text))
            start, words = min(token - self.first_time, steps - 1), []
        least = SURE_LOG_PROBABILITY if no_speech > MOST_NO_SPEECH else LEAST_LOG_PROBABILITY
        return phrases if log_probability > least else []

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

    def _decode(self, sound: Tensor, steps: int) -> tuple[list[int], float, float]:
        """Greedy tokens, their mean log-probability, and the chance that nobody speaks."""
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
        if getattr(known, "is_multilingual", False):
            languages = list(known.lang_to_id.values())
            logits = read(
                [languages[logits[0, languages].argmax()], known.task_to_id["transcribe"]]
            )
        time_rules = WhisperTimeStampLogitsProcessor(known, begin_index=0)
        said: list[int] = []
        total = 0.0
        while len(said) < min(400, 20 + TOKENS_PER_SECOND * steps * STEP / RATE):
            # The usual ban on brackets is left out: with it, music has to be given words.
            logits[:, known.eos_token_id + 1 : self.first_time] = -torch.inf
            logits[:, self.first_time + steps + PAUSE :] = -torch.inf
            history = torch.tensor([said], dtype=torch.long, device=sound.device)
            chance, token = time_rules(history, logits)[0].log_softmax(dim=0).max(dim=0)
            if token == known.eos_token_id:
                break
            said.append(int(token))
            total += float(chance) * (said[-1] < self.first_time)
            if said[-1] >= self.first_time + steps - PAUSE:
                break  # the sound is used up, and whatever followed would be invented
            logits = read(said[-1:])
        return said, total / max(1, sum(token < self.first_time for token in said)), no_speech


def _seconds(steps: int) -> float:
    return float(steps * STEP / RATE)


def _windows(sound: Soundtrack, start: int = 0) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each with its first step and the next's. They begin with sound, and end in a pause."""
    held = np.empty(0, np.float32)
    while len(held) >= STEP or not sound.ended:
        more = sound.samples(start * STEP + len(held), (start + WINDOW) * STEP)[0]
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
    return len(text.encode()) > MOST_COMPRESSION * len(zlib.compress(text.encode()))
