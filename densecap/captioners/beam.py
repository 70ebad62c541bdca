"""Choosing tokens: one batched beam search and one sampler, for every decoder."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch

from densecap.captioners.vocabulary import END

if TYPE_CHECKING:
    from densecap.captioners.decoder import Decoder

# Nested tuples of tensors. Those of a memory begin with the axis (segments), and beams share
# them; those of a state begin with (segments, beams).
Memory = tuple[Any, ...]
State = tuple[Any, ...]

# Takes the tokens so far (segments x beams x length, from END) and the next token's
# log-probabilities, and sets those of forbidden tokens to -inf, in place.
Rules = Callable[[torch.Tensor, torch.Tensor], None]

UNFINISHED_PENALTY = 1e4  # any sentence that ends beats any that ran out of tokens
STEPS_PER_SYNC = 8  # an accelerator waits whenever the host asks what has finished


@dataclass(frozen=True)
class Hypothesis:
    tokens: tuple[int, ...]
    log_probability: float
    finished: bool

    @property
    def confidence(self) -> float:
        """The geometric mean of the probabilities of the tokens, END included."""
        return math.exp(self.log_probability / (len(self.tokens) + self.finished))


def beam_search(
    decoder: "Decoder", memory: Memory, state: State, beam_size: int, rules: Rules | None = None
) -> list[Hypothesis]:
    """The likeliest sentence found for each segment. A beam of one is greedy decoding."""
    return [found[0] for found in n_best(decoder, memory, state, beam_size, 1, rules)]


@torch.no_grad()
def n_best(
    decoder: "Decoder",
    memory: Memory,
    state: State,
    beam_size: int,
    keep: int,
    rules: Rules | None = None,
) -> list[list[Hypothesis]]:
    """For each segment, up to `keep` of the sentences that a beam search finds, likeliest first."""
    first = _first_tensor(state)
    count, device = len(first), first.device
    steps = decoder.max_tokens + 1
    live = torch.arange(count, device=device)  # the segments still in the batch
    history = torch.full((count, 1, 1), END, device=device)
    scores = torch.zeros(count, 1, device=device)
    best_ranks = torch.full((count, keep), -math.inf, device=device)
    best_scores = torch.zeros(count, keep, device=device)
    best_tokens = torch.full((count, keep, steps), END, device=device)

    for length in range(1, steps + 1):
        log_probabilities, state = decoder.step(history[..., -1], memory, state)
        if rules:
            rules(history, log_probabilities)
        scores, parents, tokens = _best_extensions(scores, log_probabilities, beam_size)
        rows = torch.arange(len(live), device=device)
        history = torch.cat([history[rows[:, None], parents], tokens[..., None]], dim=2)

        ended = tokens == END
        penalty = UNFINISHED_PENALTY if length == steps else math.inf
        ranks = torch.cat([best_ranks[live], torch.where(ended, scores, scores - penalty)], dim=1)
        kept = rows[:, None], ranks.argsort(dim=1, descending=True, stable=True)[:, :keep]
        best_ranks[live] = ranks[kept]
        best_scores[live] = torch.cat([best_scores[live], scores], dim=1)[kept]
        sentences = torch.cat([best_tokens[live, :, :length], history[..., 1:]], dim=1)
        best_tokens[live, :, :length] = sentences[kept]

        # A longer sentence is never likelier, so a beam below all those kept is finished too.
        scores = scores.masked_fill(ended | (scores <= best_ranks[live, -1:]), -math.inf)
        if _time_to_look(length, device):
            scores, order = scores.sort(dim=1, descending=True, stable=True)
            going = scores.isfinite().sum(dim=1)
            if not going.any():
                break
            rows = going.nonzero()[:, 0]
            order = order[rows, : int(going.max())]
            scores = scores[rows, : order.shape[1]]
            history, parents = pick((history, parents), rows[:, None], order)
            if len(rows) < len(live):
                live, memory = live[rows], pick(memory, rows)
        state = pick(state, rows[:, None], parents)

    counts = best_ranks.isfinite().sum(dim=1).clamp(min=1).tolist()
    return [
        list(map(_hypothesis, tokens[:found], scores))
        for tokens, scores, found in zip(
            best_tokens.tolist(), best_scores.tolist(), counts, strict=True
        )
    ]


def sample(
    decoder: "Decoder", memory: Memory, state: State, temperature: float = 1.0
) -> tuple[torch.Tensor, torch.Tensor]:
    """Draw a sentence for each beam of `state`, keeping gradients.

    Gives the tokens and their log-probabilities, segments x beams x length. After a sentence's
    END come more ENDs, with log-probability 0.
    """
    first = _first_tensor(state)
    live = torch.arange(len(first), device=first.device)
    tokens = torch.full(first.shape[:2], END, device=first.device)
    going = torch.ones_like(tokens, dtype=torch.bool)
    drawn = tokens.new_full((*tokens.shape, decoder.max_tokens + 1), END)
    chances = torch.zeros(drawn.shape, device=first.device)
    for position in range(drawn.shape[2]):
        log_probabilities, state = decoder.step(tokens, memory, state)
        if temperature != 1:
            log_probabilities = (log_probabilities / temperature).log_softmax(dim=2)
        # Inverse transform sampling: one random number a beam, not one a word of the vocabulary.
        cumulative = log_probabilities.detach().exp().cumsum(dim=2)
        draws = torch.rand_like(cumulative[..., -1:]) * cumulative[..., -1:]
        tokens = torch.searchsorted(cumulative, draws)[..., 0].clamp(max=cumulative.shape[2] - 1)
        tokens = tokens.masked_fill(~going, END)
        drawn[live, :, position] = tokens
        chances[live, :, position] = log_probabilities.gather(2, tokens[..., None])[..., 0] * going
        going = tokens != END
        if _time_to_look(position + 1, first.device):
            rows = going.any(dim=1).nonzero()[:, 0]
            if len(rows) == 0:
                break
            if len(rows) < len(live):
                live, tokens, going, memory, state = pick(
                    (live, tokens, going, memory, state), rows
                )
    return drawn, chances


def map_tensors(change: Callable[[torch.Tensor], torch.Tensor], nest: tuple[Any, ...]) -> Any:
    """Apply `change` to every tensor of a memory or a state."""
    return tuple(
        map_tensors(change, part) if isinstance(part, tuple) else change(part) for part in nest
    )


def pick(nest: tuple[Any, ...], *index: torch.Tensor | slice) -> Any:
    """Choose segments of a memory, or (segments, beams) of a state."""
    return map_tensors(lambda tensor: tensor[index], nest)


def widen(state: State, beams: int) -> State:
    """Repeat the one beam of a fresh state."""
    return map_tensors(lambda tensor: tensor.expand(-1, beams, *tensor.shape[2:]), state)


def _best_extensions(
    scores: torch.Tensor, log_probabilities: torch.Tensor, beam_size: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The scores, parent beams and last tokens of each segment's best one-token extensions."""
    width = min(beam_size, log_probabilities.shape[2])
    gains, tokens = log_probabilities.topk(width, dim=2)
    candidates = (scores[..., None] + gains).flatten(1)
    scores, chosen = candidates.topk(min(beam_size, candidates.shape[1]), dim=1)
    return scores, chosen // width, tokens.flatten(1).gather(1, chosen)


def _time_to_look(steps_done: int, device: torch.device) -> bool:
    return device.type == "cpu" or steps_done % STEPS_PER_SYNC == 0


def _first_tensor(state: State) -> torch.Tensor:
    return _first_tensor(state[0]) if isinstance(state[0], tuple) else state[0]


def _hypothesis(tokens: list[int], score: float) -> Hypothesis:
    finished = END in tokens
    return Hypothesis(tuple(tokens[: tokens.index(END)] if finished else tokens), score, finished)
