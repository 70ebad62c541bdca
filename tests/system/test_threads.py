import os

import pytest
import torch

from densecap.system import process as threads
from tests.support.commands import start


@pytest.fixture
def four_threads(monkeypatch):
    for name in threads.USERS_COUNTS:
        monkeypatch.delenv(name, raising=False)
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, 4),
        ({"cpu.max": "max 100000\n"}, 4),
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "20000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
    ],
)
def test_a_containers_quota_holds_for_the_call(four_threads, monkeypatch, tmp_path, files, count):
    monkeypatch.setattr(threads, "CGROUP", tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with threads.sharing_cores():
        assert torch.get_num_threads() == count
    assert torch.get_num_threads() == 4


@pytest.mark.parametrize(("own", "counts"), [(None, [1, 3, 4]), ("4", [4, 4, 4])])
def test_threads_follow_the_load_unless_the_user_set_them(four_threads, monkeypatch, own, counts):
    readings = iter([(0, 0, 0), (1, 0, 0.9), (2, 2, 1.9), (3, 9, 4.9)])  # time, idle, ours
    monkeypatch.setattr(threads._Load, "_read", lambda _: next(readings))
    monkeypatch.setattr(threads, "quota", lambda: 8)
    if own:
        monkeypatch.setenv("OMP_NUM_THREADS", own)
    with threads.sharing_cores():
        assert [threads.take_free_cores() or torch.get_num_threads() for _ in counts] == counts


def test_the_users_wait_policy_stays(monkeypatch):
    monkeypatch.setattr(os, "environ", {"OMP_WAIT_POLICY": "ACTIVE"})
    threads.prepare_process()
    assert os.environ["OMP_WAIT_POLICY"] == "ACTIVE"
    assert not os.environ.keys() & {"GOMP_SPINCOUNT", "KMP_BLOCKTIME"}


def test_importing_changes_no_threads():
    code = """
import os, torch, cv2
torch.set_num_threads(3)
def state():
    ours = {k: v for k, v in os.environ.items() if "OMP_" in k or "BLOCKTIME" in k}
    return torch.get_num_threads(), cv2.getNumThreads(), ours
before = state()
import densecap
densecap.caption, densecap.train, densecap.chapters, densecap.search
print(state() == before)
"""
    assert start("-c", code).communicate()[0].strip() == "True"
