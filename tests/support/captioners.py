"""Tiny captioners with random weights, and videos that are nothing but rows."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from densecap.captioners import ARCHITECTURES
from densecap.captioners.decoder import Decoder
from densecap.captioners.vocabulary import Vocabulary
from densecap.events import Segment
from densecap.features import FeatureSpec
from densecap.training.data import Clip

CPU = torch.device("cpu")
SPEC = FeatureSpec("features", 6)
TINY = {"rows": 3, "hidden": 24, "embedding": 12, "attention": 8, "projection": 12, "width": 12}
TINY |= {"blocks": 1, "heads": 2, "mlp": 16}
NO_DROPOUT = {"dropout": 0, "feature_dropout": 0, "output_dropout": 0, "encoder_dropout": 0}


def tiny_settings(architecture):
    """What `--set` would be given for a model of this kind that is tiny and has no dropout."""
    known = vars(ARCHITECTURES[architecture].presets["small"])
    return {key: value for key, value in (TINY | NO_DROPOUT).items() if key in known}


def random_captioner(architecture="lstm-t", words="abc", seed=0, specs=(SPEC,), **changes):
    """Its weights are large, so that what it says depends sharply on what it sees and said."""
    kind = ARCHITECTURES[architecture]
    settings = replace(kind.presets["small"], **tiny_settings(architecture) | changes)
    torch.manual_seed(seed)
    model = kind(settings, Vocabulary("words").including(words), specs)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.6)
    return model.eval()


def random_observations(count, seed=0):
    return list(np.random.default_rng(seed).normal(size=(count, 3, SPEC.width)).astype("float32"))


@dataclass(eq=False)
class ConstantVideo:
    id: str
    row: np.ndarray
    duration: float = 1.0

    def rows_at(self, spec, times):
        return np.tile(self.row, (len(times), 1))


def clips_saying(*sentences, width=SPEC.width):
    """A clip with a look of its own for each sentence, or tuple of sentences."""
    rows = np.random.default_rng(0).normal(size=(len(sentences), width)).astype("float32")
    return [
        Clip(ConstantVideo(f"v{n}", row), Segment(0, 1), (said,) if isinstance(said, str) else said)
        for n, (row, said) in enumerate(zip(rows, sentences, strict=True))
    ]


class Scripted(Decoder):
    """Knows a few sentences by heart, each with a probability. Tokens are split at spaces."""

    beam_size, device, to_file = 3, CPU, None

    def __init__(self, script, max_tokens=12, tokenizer="words"):
        self.max_tokens = max_tokens
        self.vocabulary = Vocabulary(tokenizer).including(" ".join(script).split())
        self.script = [([*self.vocabulary.indices(s.split()), 0], p) for s, p in script.items()]

    def observe(self, video, segments):
        return [None] * len(segments)

    def start(self, observations):
        return (), (torch.zeros(len(observations), 1, 0, dtype=torch.long),)

    def step(self, tokens, memory, state):
        said = torch.cat([state[0], tokens[..., None]], dim=2)
        chances = torch.full((*tokens.shape, len(self.vocabulary)), 1e-9)
        for beam in np.ndindex(*tokens.shape):
            prefix = said[beam][1:].tolist()
            for sentence, probability in self.script:
                if sentence[: len(prefix)] == prefix and len(sentence) > len(prefix):
                    chances[beam][sentence[len(prefix)]] += probability
        return (chances / chances.sum(dim=2, keepdim=True)).log(), (said,)
