import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from densecap.captioners import ARCHITECTURES
from densecap.captioners.beam import beam_search, sample, widen
from densecap.captioners.vocabulary import END
from tests.support.captioners import Scripted, random_captioner, random_observations

architectures = st.sampled_from(list(ARCHITECTURES))
seeds = st.integers(0, 10_000)


@torch.no_grad()
def log_probability(model, observation, tokens):
    """By teacher forcing, which shares no code with the search."""
    logits, targets = model(torch.tensor([[[*tokens, END]]]), *model.start([observation]))
    return -torch.nn.functional.cross_entropy(logits, targets, reduction="sum").item()


@settings(max_examples=12)
@given(architectures, seeds)
def test_a_wide_beam_equals_exhaustive_search(architecture, seed):
    model = random_captioner(architecture, "ab", seed, max_tokens=3)
    model.output.bias.data[END] -= 4  # or the empty sentence would nearly always win
    (observation,) = random_observations(1, seed)
    sentences = [s for length in range(4) for s in itertools.product((1, 2, 3), repeat=length)]
    best = max(sentences, key=lambda tokens: log_probability(model, observation, tokens))

    (found,) = beam_search(model, *model.start([observation]), beam_size=200)

    assert found.tokens == best
    assert found.log_probability == pytest.approx(log_probability(model, observation, best), 1e-4)


@settings(max_examples=15)
@given(architectures, seeds, st.integers(1, 5))
def test_batching_changes_no_caption(architecture, seed, beam_size):
    model = random_captioner(architecture, "abcdefg", seed, max_tokens=8).freeze()
    observations = random_observations(7, seed)
    together = beam_search(model, *model.start(observations), beam_size)
    alone = [beam_search(model, *model.start([one]), beam_size)[0] for one in observations]
    assert [found.tokens for found in together] == [found.tokens for found in alone]


def test_looking_seldom_at_what_has_finished_changes_nothing(monkeypatch):
    model = random_captioner(words="abcdefg", max_tokens=12)
    start = model.start(random_observations(20))
    eager = beam_search(model, *start, beam_size=3)
    monkeypatch.setattr("densecap.captioners.beam._time_to_look", lambda done, _: done % 8 == 0)
    assert [h.tokens for h in beam_search(model, *start, beam_size=3)] == [h.tokens for h in eager]


def test_a_beam_finds_what_greedy_decoding_misses():
    model = Scripted({"a x": 0.3, "a y": 0.3, "b z": 0.4})
    (greedy,), (wide,) = (beam_search(model, *model.start([None]), size) for size in (1, 2))
    assert model.vocabulary.decode(greedy.tokens).startswith("a")
    assert model.vocabulary.decode(wide.tokens) == "b z"
    assert wide.confidence == pytest.approx(0.4 ** (1 / 3), 1e-4)


def test_samples_follow_the_model_and_carry_their_probability():
    model = Scripted({"a": 0.2, "b c": 0.8})
    memory, state = model.start([None])
    torch.manual_seed(0)
    tokens, chances = sample(model, memory, widen(state, 400))
    short = tokens[0, :, 1] == END
    assert short.float().mean() == pytest.approx(0.2, abs=0.06)
    assert chances[0, short].sum(1) == pytest.approx(math.log(0.2), 1e-4)
    assert chances[0, ~short].sum(1) == pytest.approx(math.log(0.8), 1e-4)
