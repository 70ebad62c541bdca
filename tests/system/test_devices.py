"""Other machines, simulated."""

import pytest
import torch

from densecap.captioners.vit_lstm import PortableLstm
from densecap.errors import DensecapError, UsageError
from densecap.models import packing
from densecap.models.pretrained import loading
from densecap.system.devices import choose_compute, in_batches
from tests.support.commands import start


@pytest.fixture
def two_gpus(monkeypatch):
    chosen = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    return chosen


def test_each_process_takes_its_own_gpu(two_gpus, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert str(choose_compute("cuda").device) == "cuda:1" and two_gpus == ["cuda:1"]
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "3")
    with pytest.raises(UsageError, match="more processes than GPUs"):
        choose_compute("cuda")


def test_auto_passes_over_a_gpu_that_torch_cannot_run_on(two_gpus, monkeypatch, caplog):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch, "ones", fail)
    assert choose_compute().device.type != "cuda" and "no kernel image" in caplog.text


def test_a_batch_shrinks_until_it_fits():
    def work(items, room):
        if len(items) > room:
            raise torch.OutOfMemoryError
        return items

    assert in_batches(lambda items: work(items, 3), [*range(11)], 8) == [*range(11)]
    with pytest.raises(DensecapError, match="out of memory"):
        in_batches(lambda items: work(items, 0), [1, 2], 8)


def test_lack_of_memory_is_not_blamed_on_the_model():
    with pytest.raises(DensecapError, match="Free some memory"), loading("m", "Get it again"):
        raise torch.OutOfMemoryError("CUDA out of memory")


def test_without_torchs_private_operators_a_layer_stays_as_it_is(monkeypatch):
    monkeypatch.setattr(packing, "_works", packing._works.__wrapped__)
    monkeypatch.setattr(torch, "ops", object())
    linear = torch.nn.Linear(4, 4)
    assert packing.packed(linear, int8=True) is linear


def test_the_lstm_that_mps_runs_layer_by_layer_is_the_same():
    lstm, inputs = PortableLstm(3, 5, 3, batch_first=True, dropout=0.5).eval(), torch.randn(2, 4, 3)
    for state in None, (torch.randn(3, 2, 5), torch.randn(3, 2, 5)):
        torch.testing.assert_close(lstm.by_layer(inputs, state), lstm(inputs, state))


def test_a_terminal_of_few_letters_gives_no_traceback(tmp_path):
    (labels := tmp_path / "a.csv").write_text("video,start,end,sentence\n犬,0,1,犬 runs", "utf-8")
    command = "-m", "densecap", "search", "runs", "--events", labels
    process = start(*command, PYTHONIOENCODING="cp1252")
    out, err = process.communicate()
    assert process.returncode == 0 and "0:01.0" in out, err
