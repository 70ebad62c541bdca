"""LSTM-T as its equations are written: the speed benchmarks' baseline, and a test's oracle."""

import copy

import torch
from torch import nn

from densecap.captioners.lstm_t import LstmT
from densecap.captioners.vocabulary import END


class LstmTAsWritten(nn.Module):
    """Has the weights of `model`, joined into those of two ordinary LSTM cells."""

    def __init__(self, model: LstmT) -> None:
        super().__init__()
        model = copy.deepcopy(model)
        self.hidden, self.steps = model.settings.hidden, model.max_tokens + 1
        self.embed, self.output, self.dropout = model.embed, model.output, model.dropout
        self.w_f, self.w_h, self.w_a = model.w_f, model.w_h, model.w_a
        of_h2, own1 = model.gates1_of_hidden.weight.chunk(2, dim=1)
        of_h1, own2 = model.gates2_of_hidden.weight.chunk(2, dim=1)
        inputs1 = [of_h2, model.gates1_of_word.weight, model.gates1_of_mean.weight]
        self.f1 = _cell(inputs1, own1, model.gates1_of_mean.bias)
        self.f2 = _cell([model.gates2_of_video.weight, of_h1], own2, model.gates2_of_hidden.bias)

    def first_state(self, v):
        return (v.new_zeros(len(v), self.hidden),) * 4

    def step(self, word, v, state):
        h1, c1, h2, c2 = state
        embedded = self.dropout(self.embed(word))
        h1, c1 = self.f1(torch.cat([h2, embedded, v.mean(dim=1)], dim=1), (h1, c1))  # Eq. 1
        a = self.w_a(torch.tanh(self.w_f(v) + self.w_h(h1)[:, None]))  # Eq. 2
        attended = (a.softmax(dim=1).mT @ v)[:, 0]
        h2, c2 = self.f2(torch.cat([attended, h1], dim=1), (h2, c2))  # Eq. 3
        return self.output(self.dropout(h2)), (h1, c1, h2, c2)

    def forward(self, v, words):
        state, logits = self.first_state(v), []
        for word in words.unbind(dim=1):
            of_step, state = self.step(word, v, state)
            logits.append(of_step)
        return torch.stack(logits, dim=1)

    def write(self, v, greedy: bool):
        """A sentence for each clip, and the log-probability of each of its words."""
        state, word = self.first_state(v), torch.full((len(v),), END)
        going, words, chances = torch.ones(len(v), dtype=torch.bool), [], []
        while going.any() and len(words) < self.steps:
            logits, state = self.step(word, v, state)
            scores = logits.log_softmax(dim=1)
            word = scores.argmax(1) if greedy else torch.multinomial(scores.exp(), 1)[:, 0]
            words.append(word * going)
            chances.append(scores.gather(1, word[:, None])[:, 0] * going)
            going = going & (word != END)
        return torch.stack(words, dim=1), torch.stack(chances, dim=1)

    @torch.no_grad()
    def beam_search(self, v, width: int) -> list[tuple[int, ...]]:
        """Batched, with the features repeated for each beam, until every best beam has ended."""
        count, v = len(v), v.repeat_interleave(width, dim=0)
        state, words = self.first_state(v), torch.full((count * width, 1), END)
        scores = torch.zeros(count, width).index_fill(1, torch.arange(1, width), -torch.inf)
        ended = torch.zeros(count * width, dtype=torch.bool)
        while not ended.view(count, width)[:, 0].all() and words.shape[1] <= self.steps:
            logits, state = self.step(words[:, -1], v, state)
            gains = logits.log_softmax(dim=1)
            gains[ended] = -torch.inf
            gains[ended, END] = 0
            scores, best = (scores.view(-1, 1) + gains).view(count, -1).topk(width)
            parents = (best // gains.shape[1] + width * torch.arange(count)[:, None]).flatten()
            words = torch.cat([words[parents], (best % gains.shape[1]).view(-1, 1)], dim=1)
            state, ended = tuple(part[parents] for part in state), words[:, -1] == END
        return [tuple(word for word in row if word != END) for row in words[::width].tolist()]


def _cell(of_inputs, of_own_state, bias) -> nn.LSTMCell:
    joined = torch.cat(of_inputs, dim=1)
    cell = nn.LSTMCell(joined.shape[1], of_own_state.shape[1])
    weights = {"weight_ih": joined, "weight_hh": of_own_state, "bias_ih": bias, "bias_hh": 0 * bias}
    cell.load_state_dict(weights)
    return cell
