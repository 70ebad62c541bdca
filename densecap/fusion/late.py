"""Late fusion: at each step, the members' next-token probabilities are averaged."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from densecap.captioners.beam import Memory, State
from densecap.captioners.decoder import Decoder
from densecap.captioners.vocabulary import WORDS, Vocabulary
from densecap.errors import UsageError
from densecap.events import Segment
from densecap.features import Video
from densecap.models.files import ModelFile, with_prefix


class LateFusion(Decoder):
    """`names` are for messages. A member without weight is left out, and costs nothing.

    With a `gate`, the others may choose only among tokens that the first member finds at least
    that share as likely as its favourite; what they would give to the rest is dropped.
    """

    architecture = "late-fusion"

    def __init__(
        self,
        names: Sequence[str],
        members: Sequence[Decoder],
        weights: Sequence[float],
        gate: float = 0.0,
    ) -> None:
        check_weights(weights, len(members))
        kept = [index for index, weight in enumerate(weights) if weight > 0]
        self.names = [names[index] for index in kept]
        self.members = [members[index] for index in kept]
        self.weights = [weights[index] / sum(weights) for index in kept]
        self.gate = gate if weights[0] > 0 else 0.0
        self.vocabulary = _union_of(self.names, [member.vocabulary for member in self.members])
        self.to_union = [self._lookup(m.vocabulary, self.vocabulary) for m in self.members]
        self.from_union = [self._lookup(self.vocabulary, m.vocabulary) for m in self.members]
        self.identity = repr(([m.identity for m in self.members], self.weights, self.gate))
        self.specs = tuple(dict.fromkeys(spec for m in self.members for spec in m.specs))
        self.needs_frames = any(member.needs_frames for member in self.members)
        self.takes = frozenset().union(*(member.takes for member in self.members))
        self.pretrained = tuple(dict.fromkeys(n for m in self.members for n in m.pretrained))
        self.max_tokens = max(member.max_tokens for member in self.members)
        self.beam_size = max(member.beam_size for member in self.members)

    @property
    def device(self) -> torch.device:
        return self.members[0].device

    def _lookup(self, source: Vocabulary, target: Vocabulary) -> torch.Tensor:
        """Each token's number in `target`. One that it lacks is read as UNKNOWN."""
        return torch.tensor(target.indices(source.tokens), device=self.device)

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Any]:
        return list(zip(*(member.observe(video, segments) for member in self.members), strict=True))

    def start(self, observations: Sequence[Any]) -> tuple[Memory, State]:
        shares = zip(self.members, zip(*observations, strict=True), strict=True)
        memory, state = zip(*(member.start(seen) for member, seen in shares), strict=True)
        return memory, state

    def step(
        self, tokens: torch.Tensor, memory: Memory, state: State
    ) -> tuple[torch.Tensor, State]:
        mixture = torch.zeros(*tokens.shape, len(self.vocabulary), device=tokens.device)
        states, plausible = [], None
        for index, member in enumerate(self.members):
            own, after = member.step(self.from_union[index][tokens], memory[index], state[index])
            states.append(after)
            share = own.exp().mul_(self.weights[index])
            if index == 0:  # the union begins with this member's tokens
                mixture[..., : share.shape[2]] = share
                if self.gate:
                    plausible = mixture >= self.gate * mixture.amax(dim=2, keepdim=True)
                continue
            if plausible is not None:
                share *= plausible[..., self.to_union[index]]
            mixture.index_add_(2, self.to_union[index], share)
        if self.gate:
            mixture /= mixture.sum(dim=2, keepdim=True)
        return mixture.log_(), tuple(states)

    def chances(self, targets: torch.Tensor, memory: Memory) -> list[tuple[float, torch.Tensor]]:
        parts = zip(self.members, self.weights, self.from_union, memory, strict=True)
        return [
            (weight * share, table)
            for member, weight, own, seen in parts
            for share, table in member.chances(
                own[targets.relu()].where(targets >= 0, targets), seen
            )
        ]

    def to_file(self) -> ModelFile:
        files = [member.to_file() for member in self.members]
        members = [
            {"name": name, "weight": weight, "architecture": f.architecture, "details": f.details}
            for name, weight, f in zip(self.names, self.weights, files, strict=True)
        ]
        tensors: dict[str, torch.Tensor] = {}
        for index, file in enumerate(files):
            # Copied: two views share an adapter, and safetensors refuses shared memory.
            tensors |= with_prefix(str(index), {k: v.clone() for k, v in file.tensors.items()})
        return ModelFile(self.architecture, {"members": members, "gate": self.gate}, tensors)


def check_weights(weights: Sequence[float], count: int) -> None:
    if len(weights) != count:
        raise UsageError(f"Give one fusion weight for each captioner: {count}, not {len(weights)}.")
    if min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise UsageError("Fusion weights must be finite, none negative, and one above zero.")


def _union_of(names: Sequence[str], vocabularies: Sequence[Vocabulary]) -> Vocabulary:
    union = vocabularies[0]
    for name, vocabulary in zip(names[1:], vocabularies[1:], strict=True):
        if vocabulary.tokenizer != union.tokenizer:
            a, b = (
                "plain words" if v.tokenizer == WORDS else v.tokenizer for v in (union, vocabulary)
            )
            raise UsageError(
                f"{names[0]} ({a}) and {name} ({b}) cut sentences into different tokens, so they "
                "cannot be fused. Train both with the same `vocabulary`; the built-in captioners "
                "have `vocabulary='vlm'`."
            )
        union = union.including(vocabulary.tokens)
    return union
