"""What the papers' models share: rows of features in, an embedding and a softmax over words."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from densecap.captioners.beam import Memory, State, pick, widen
from densecap.captioners.decoder import Decoder
from densecap.captioners.vocabulary import END, PADDING, Vocabulary
from densecap.errors import UsageError, unknown
from densecap.events import Segment
from densecap.features import FeatureSpec, Video
from densecap.models.files import ModelFile, require
from densecap.models.packing import packed

Notes = list[tuple[Tensor, Tensor]]  # each step's input, and the gradient of its output

JOINS = ("concat", "sum")
STEPS_AT_ONCE = 4


class RecurrentLinear(nn.Linear):
    """In training, `begin` must come before each forward pass through the recurrence.

    Autograd would make a gradient as large as the weights at every step, and add them all up,
    which takes longer than the products. This makes it once, from all the steps together.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__(inputs, outputs, bias)
        self._pass: tuple[Tensor, Tensor, Notes] | None = None

    def begin(self) -> None:
        self._pass = None
        if torch.is_grad_enabled() and self.weight.requires_grad:
            device, weight = self.weight.device.type, self.weight.contiguous()
            if torch.is_autocast_enabled(device):
                weight = weight.to(torch.get_autocast_dtype(device))
            notes: Notes = []
            self._pass = _AllSteps.apply(weight, notes), weight.detach(), notes

    def forward(self, x: Tensor) -> Tensor:
        if self._pass is None:
            return super().forward(x)
        receipt, weight, notes = self._pass
        product = _OneStep.apply(x.to(weight.dtype), receipt, weight, notes)
        return product if self.bias is None else product + self.bias.to(weight.dtype)


class _AllSteps(torch.autograd.Function):
    """Every step depends on the receipt, so autograd comes here after it has done them all."""

    @staticmethod
    def forward(context: Any, weight: Tensor, notes: Notes) -> Tensor:
        context.notes = notes
        return weight.new_zeros(())

    @staticmethod
    def backward(context: Any, _: Tensor) -> tuple[Tensor, None]:
        inputs, gradients = map(torch.cat, zip(*context.notes, strict=True))
        context.notes.clear()
        return gradients.T @ inputs, None


class _OneStep(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, receipt: Tensor, weight: Tensor, notes: Notes) -> Tensor:
        context.notes = notes
        context.save_for_backward(x, weight)
        return nn.functional.linear(x, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weight = context.saved_tensors
        context.notes.append((x.flatten(0, -2), gradient.flatten(0, -2)))
        return gradient @ weight, weight.new_zeros(()), None, None


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    rows: int  # feature rows, spread evenly over a segment
    hidden: int
    embedding: int
    dropout: float
    max_tokens: int
    beam_size: int
    join: str = "concat"  # of several streams; "sum" is Eq. 3 of the ViT-LSTM paper
    normalize: bool = False  # give each stream's rows zero mean and unit variance
    feature_dropout: float = 0.0

    def __post_init__(self) -> None:
        require(self, "rows", "hidden", "embedding", "max_tokens", "beam_size", least=1, most=2**14)
        require(self, "dropout", "feature_dropout", least=0, most=1)
        if self.join not in JOINS:
            raise unknown("join", self.join, JOINS)


class TrainableCaptioner(nn.Module, Decoder):
    """A subclass gives `encode`, `decode`, and its presets."""

    architecture: ClassVar[str]
    presets: ClassVar[dict[str, Any]]
    per_step: ClassVar[tuple[str, ...]] = ("output",)  # linear layers worth packing

    def __init__(
        self, settings: ModelSettings, vocabulary: Vocabulary, specs: Sequence[FeatureSpec]
    ) -> None:
        super().__init__()
        self.settings, self.vocabulary, self.specs = settings, vocabulary, tuple(specs)
        self.max_tokens, self.beam_size = settings.max_tokens, settings.beam_size
        widths = [spec.width for spec in specs]
        if settings.join == "sum" and len(set(widths)) > 1:
            raise UsageError(
                f"Streams of widths {widths} cannot be summed. Use `settings={{'join': 'concat'}}`."
            )
        self.feature_width = widths[0] if settings.join == "sum" else sum(widths)
        self.centre: torch.Tensor
        self.register_buffer("centre", torch.zeros(self.feature_width))
        self.feature_dropout = nn.Dropout(settings.feature_dropout)
        self.dropout = nn.Dropout(settings.dropout)
        self.embed = nn.Embedding(len(vocabulary), settings.embedding)
        self.output = RecurrentLinear(settings.hidden, len(vocabulary), bias=True)
        self._unpacked: dict[str, torch.Tensor] = {}

    @property
    def device(self) -> torch.device:
        return self.embed.weight.device

    @abstractmethod
    def encode(self, rows: torch.Tensor) -> tuple[Memory, State]:
        """Read segments x rows x features."""

    @abstractmethod
    def decode(
        self, tokens: torch.Tensor, memory: Memory, state: State
    ) -> tuple[torch.Tensor, State]:
        """Read segments x beams x length tokens, and give the hidden vector after each."""

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[np.ndarray]:
        """Every stream is read at the same times, which aligns streams of different rates."""
        shares = (np.arange(self.settings.rows) + 0.5) / self.settings.rows
        times = np.concatenate([s.start + shares * (s.end - s.start) for s in segments])
        streams = [video.rows_at(spec, times) for spec in self.specs]
        if self.settings.normalize:
            streams = [
                (rows - rows.mean(1, keepdims=True)) / (rows.std(1, keepdims=True) + 1e-6)
                for rows in streams
            ]
        joined = np.sum(streams, axis=0) if self.settings.join == "sum" else np.hstack(streams)
        return np.split(joined, len(segments))

    def start(self, observations: Sequence[np.ndarray]) -> tuple[Memory, State]:
        for layer in self.children():
            if isinstance(layer, RecurrentLinear):
                layer.begin()
        rows = torch.from_numpy(np.stack(observations)).to(self.device)
        return self.encode(self.feature_dropout(rows - self.centre))

    def step(
        self, tokens: torch.Tensor, memory: Memory, state: State
    ) -> tuple[torch.Tensor, State]:
        hidden, state = self.decode(tokens[..., None], memory, state)
        return self.output(hidden[:, :, 0]).log_softmax(dim=2, dtype=torch.float32), state

    def forward(
        self, targets: torch.Tensor, memory: Memory, state: State, seen: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Teacher forcing: the logits at each token of `targets` but PADDING, and those tokens.

        `targets` is segments x sentences x length; the logits are tokens x vocabulary. The model
        reads `seen`, if given, in place of the targets so far. Segments leave the batch from its
        end as their sentences finish, so it is quickest with the longest first.
        """
        previous = (targets if seen is None else seen)[..., :-1].clamp(min=END)
        inputs = nn.functional.pad(previous, (1, 0), value=END)
        real, state = targets != PADDING, widen(state, targets.shape[1])
        lengths = real.sum(dim=2).amax(dim=1).tolist()
        hidden, wanted = [], []
        for first in range(0, max(lengths), STEPS_AT_ONCE):
            going = slice(1 + max(row for row, length in enumerate(lengths) if length > first))
            part = going, slice(None), slice(first, first + STEPS_AT_ONCE)
            memory, state = pick((memory, state), going)
            outputs, state = self.decode(inputs[part], memory, state)
            hidden.append(outputs[real[part]])
            wanted.append(targets[part][real[part]])
        return self.output(torch.cat(hidden)), torch.cat(wanted)

    def freeze(self) -> Self:
        """Give up training, in exchange for whatever makes captioning faster."""
        self.eval().requires_grad_(False)
        self._unpacked = self.state_dict()
        for name in self.per_step:
            setattr(self, name, packed(getattr(self, name)))
        return self

    def to_file(self) -> ModelFile:
        details = {
            "settings": asdict(self.settings),
            "vocabulary": asdict(self.vocabulary),
            "specs": [spec.to_dict() for spec in self.specs],
        }
        return ModelFile(self.architecture, details, self._unpacked or self.state_dict())

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        stored = file.details["vocabulary"]
        with torch.device("meta"):  # no time spent on weights that are about to be replaced
            model = cls(
                type(cls.presets["paper"])(**file.details["settings"]),
                Vocabulary(stored["tokenizer"], tuple(stored["tokens"])),
                [FeatureSpec.from_dict(spec) for spec in file.details["specs"]],
            )
        model.load_state_dict({k: v.float() for k, v in file.tensors.items()}, assign=True)
        return model

    @torch.no_grad()
    def expect(self, sentences: Sequence[str], observations: Sequence[np.ndarray]) -> None:
        """Start from how common each token is, and from what all videos have in common.

        Otherwise the first epochs learn just those, and saturate the LSTM in doing so.
        """
        self.centre.copy_(torch.from_numpy(np.mean(observations, axis=(0, 1))))
        tokens = [token for text in sentences for token in (*self.vocabulary.encode(text), END)]
        counts = torch.tensor(tokens).bincount(minlength=len(self.vocabulary)) + 1
        self.output.bias.copy_((counts / counts.sum()).log())

    @torch.no_grad()
    def inherit(self, parent: "TrainableCaptioner") -> None:
        """Take the weights of a model whose vocabulary is the start of this one's."""
        weights, known = parent.state_dict(), len(parent.vocabulary)
        for name in ("embed.weight", "output.weight", "output.bias"):
            old = weights[name]
            # A new word starts as the average word: read as nothing in particular, rarely said.
            new = old.mean(dim=0).expand(len(self.vocabulary) - known, *old.shape[1:])
            weights[name] = torch.cat([old, new])
        try:
            self.load_state_dict(weights)
        except RuntimeError:
            raise UsageError(
                "With `init`, sizes are fixed. Leave them out of `settings`."
            ) from None
