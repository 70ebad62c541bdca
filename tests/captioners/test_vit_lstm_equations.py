"""ViT-LSTM against its paper's equations, written out for one video with no torch layer."""

import numpy as np
import pytest
import torch
from torch.nn.functional import gelu

from densecap.captioners.vocabulary import END
from tests.support.captioners import random_captioner, random_observations

SENTENCES = torch.tensor([[2, 4, 3, 3, 2, END], [3, 3, 2, 4, 4, END]])


def linear(layer, x):
    return x @ layer.weight.T + layer.bias


def layer_norm(norm, z):
    centred = z - z.mean(1, keepdim=True)
    return (
        centred / (centred.square().mean(1, keepdim=True) + 1e-5).sqrt() * norm.weight + norm.bias
    )


def self_attention(attention, z, heads):
    projected = (z @ attention.in_proj_weight.T + attention.in_proj_bias).chunk(3, dim=1)
    outputs = [
        (q @ k.T / q.shape[1] ** 0.5).softmax(dim=1) @ v
        for q, k, v in zip(*(part.chunk(heads, dim=1) for part in projected), strict=True)
    ]
    return linear(attention.out_proj, torch.cat(outputs, dim=1))


def encode(model, rows):
    z = linear(model.project, rows) + model.positions
    for block in model.blocks:
        z = (
            self_attention(block.self_attn, layer_norm(block.norm1, z), model.settings.heads) + z
        )  # 4
        z = linear(block.linear2, gelu(linear(block.linear1, layer_norm(block.norm2, z)))) + z  # 5
    return layer_norm(model.norm, z)  # 6


def lstm_layer(weights, inputs):
    w_x, w_h, *biases = weights
    h = c = torch.zeros(w_h.shape[1])
    for x in inputs:
        i, f, g, o = (w_x @ x + w_h @ h + sum(biases)).chunk(4)
        i, f, o, g = i.sigmoid(), f.sigmoid(), o.sigmoid(), g.tanh()  # 7 to 10
        c = f * c + i * g  # 11
        h = o * c.tanh()  # 12
        yield h


def as_written(model, rows, sentence):
    """Eq. 15: each word's log-probabilities, from the state after n rows and the words before."""
    words = model.embed.weight[[END, *sentence[:-1].tolist()]]
    hidden = torch.block_diag(encode(model, torch.from_numpy(rows)), words)
    for weights in model.decoder.all_weights:
        hidden = torch.stack(list(lstm_layer(weights, hidden)))
    return linear(model.output, hidden[len(rows) :]).log_softmax(dim=1)


@pytest.fixture
def model():
    return random_captioner("vit-lstm", blocks=2)


@pytest.mark.parametrize("frozen", [False, True])
@torch.no_grad()
def test_captioning_computes_equations_4_to_15(model, frozen):
    videos = random_observations(2)
    expected = [as_written(model, *pair) for pair in zip(videos, SENTENCES, strict=True)]
    memory, state = (model.freeze() if frozen else model).start(videos)
    steps = []
    for tokens in SENTENCES.roll(1, dims=1).T:
        log_probabilities, state = model.step(tokens[:, None], memory, state)
        steps.append(log_probabilities)
    torch.testing.assert_close(torch.cat(steps, dim=1), torch.stack(expected), atol=1e-4, rtol=1e-4)


def test_training_has_the_gradients_of_the_equations(model):
    videos, weights = random_observations(2), list(model.train().parameters())
    logits, wanted = model(SENTENCES[:, None], *model.start(videos))
    loss = torch.nn.functional.cross_entropy(logits, wanted, reduction="sum")
    written = -sum(
        as_written(model, rows, sentence)[np.arange(len(sentence)), sentence].sum()
        for rows, sentence in zip(videos, SENTENCES, strict=True)
    )
    found, expected = (torch.autograd.grad(one, weights) for one in (loss, written))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)
