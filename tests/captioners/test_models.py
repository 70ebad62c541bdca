import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, pad

from benchmarks.common.as_written import LstmTAsWritten
from densecap.captioners.vocabulary import END, PADDING
from densecap.errors import UsageError
from densecap.events import Segment
from densecap.features import FeatureSpec
from densecap.loading import ARCHITECTURES, Loader
from densecap.system.devices import Compute
from tests.support.captioners import CPU, random_captioner, random_observations

TOKENS = torch.tensor([[END, 2, 4, 3], [END, 3, 3, 2]])


def stepped(model, observations):
    """The log-probabilities after each of TOKENS: segments x length x vocabulary."""
    memory, state = model.start(observations)
    steps = []
    for tokens in TOKENS.T:
        log_probabilities, state = model.step(tokens[:, None], memory, state)
        steps.append(log_probabilities)
    return torch.cat(steps, dim=1)


@pytest.mark.parametrize("frozen", [False, True])
def test_lstm_t_computes_equations_1_to_3(frozen):
    model = random_captioner(projection=0)
    plain, observations = LstmTAsWritten(model).eval(), random_observations(2)
    expected = plain(torch.from_numpy(np.stack(observations)), TOKENS).log_softmax(dim=2)
    found = stepped(model.freeze() if frozen else model, observations)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_lstm_t_has_the_gradients_of_the_equations_whatever_the_lengths():
    model, observations = random_captioner(projection=0), random_observations(3)
    plain = LstmTAsWritten(model)
    sentences = [[2, 3, END], [4, 2, 2, 3, 4, 4, 2, 3, 2, END], [3, END]]
    targets = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, sentences)), True, PADDING)

    cross_entropy(*model(targets[:, None], *model.start(observations))).backward()
    logits = plain(
        torch.from_numpy(np.stack(observations)), pad(targets[:, :-1].clamp(min=0), (1, 0))
    )
    cross_entropy(logits.mT, targets, ignore_index=PADDING).backward()

    second_layer = [model.gates2_of_video.weight.grad, model.gates2_of_hidden.weight.grad]
    expected = torch.cat([plain.f2.weight_ih.grad, plain.f2.weight_hh.grad], dim=1)
    torch.testing.assert_close(torch.cat(second_layer, dim=1), expected, atol=1e-4, rtol=1e-3)
    for name in ("embed", "w_f", "w_h", "output"):
        ours, theirs = (getattr(one, name).weight.grad for one in (model, plain))
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_teacher_forcing_agrees_with_stepping(architecture):
    model, observations = random_captioner(architecture), random_observations(2)
    logits, _ = model(TOKENS.roll(-1, 1)[:, None], *model.start(observations))
    expected = stepped(model, observations).flatten(0, 1)
    torch.testing.assert_close(logits.log_softmax(1), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_model_comes_back_from_its_file_even_once_frozen(architecture, tmp_path):
    model, observations = random_captioner(architecture).freeze(), random_observations(2)
    model.to_file().write(tmp_path / "model")
    loaded = Loader(Compute(CPU)).load(tmp_path / "model")
    assert loaded.specs == model.specs
    torch.testing.assert_close(stepped(loaded, observations), stepped(model, observations))


def test_the_paper_presets_have_the_papers_sizes():
    lstm_t, vit = (
        ARCHITECTURES["lstm-t"].presets["paper"],
        ARCHITECTURES["vit-lstm"].presets["paper"],
    )
    assert (lstm_t.hidden, lstm_t.attention, lstm_t.projection) == (1000, 512, 0)
    assert (vit.rows, vit.blocks, vit.width, vit.max_tokens, vit.beam_size) == (50, 12, 1024, 20, 5)


class Clock:
    """Each stream's rows tell the time, at a rate and a scale of the stream's own."""

    def rows_at(self, spec, times):
        rate, scale = {"frame": (100, 1), "motion": (1, 10)}[spec.stream]
        return np.repeat(scale * np.round(times * rate)[:, None] / rate, spec.width, axis=1)


@pytest.mark.parametrize(
    ("join", "rows"), [("concat", [[3, 30], [5, 50], [7, 70]]), ("sum", [[33], [55], [77]])]
)
def test_streams_are_aligned_in_time_and_joined(join, rows):
    specs = FeatureSpec("frame", 1), FeatureSpec("motion", 1)
    model = random_captioner("vit-lstm", specs=specs, join=join, normalize=False)
    (seen,) = model.observe(Clock(), [Segment(2, 8)])
    assert seen.tolist() == rows


def test_streams_of_different_widths_cannot_be_summed():
    with pytest.raises(UsageError, match="'join': 'concat'"):
        random_captioner(specs=(FeatureSpec("a", 1), FeatureSpec("b", 2)), join="sum")
