"""Sharing the machine: no more cores than are free, and no more memory than is in use."""

import ctypes
import gc
import math
import os
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

USERS_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
SPINS = "300"  # GNU OpenMP's own 300,000 starve a busy machine, and 10,000 still do in training
LOOK_SECONDS = 0.5
CGROUP = Path("/sys/fs/cgroup")


def prepare_process() -> None:
    """For a process of our own, before torch is imported. The user's settings stay."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", SPINS)
        os.environ.setdefault("KMP_BLOCKTIME", "0")
    # What transformers' loading threads allocate cannot be used again by ours, once it is freed.
    os.environ.setdefault("HF_DEACTIVATE_ASYNC_LOAD", "1")
    gc.set_threshold(100_000)  # at Python's 700, a sixth of the imports' time goes on collecting
    # torch would import this compiler for GPUs, which takes time and prints a page on leaving.
    if sys.platform == "linux" and not any(
        Path("/dev", name).exists() for name in ("nvidiactl", "kfd", "dxg")
    ):
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


def quota() -> float:
    """How many cores' time a container allows."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            allowed, period = map(int, " ".join((CGROUP / n).read_text() for n in names).split())
            if allowed > 0:
                return allowed / period
    return math.inf


class _Load:
    """How many of our cores other processes have kept busy since the last look."""

    def __init__(self, most: int) -> None:
        self.most, self._last = most, self._read()

    def _read(self) -> tuple[float, float, float]:
        times = psutil.cpu_times(percpu=True)
        ours = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(times))
        idle = sum(t.idle + getattr(t, "iowait", 0) for n, t in enumerate(times) if n in ours)
        return time.monotonic(), idle, time.process_time()

    def free_cores(self) -> int | None:
        """Those that were idle or ours. None if it is too soon to tell."""
        if time.monotonic() - self._last[0] < LOOK_SECONDS:
            return None
        before, self._last = self._last, self._read()
        seconds, idle, ours = (now - then for now, then in zip(self._last, before, strict=True))
        return max(1, min(self.most, math.floor((idle + ours) / seconds + 0.3)))


_loads: list[_Load] = []


@contextmanager
def sharing_cores(adapt: bool = True) -> Iterator[None]:
    """Keep torch within the quota and, with `adapt`, let `take_free_cores` follow the load."""
    import torch

    before = torch.get_num_threads()
    if any(name in os.environ for name in USERS_COUNTS) or _loads:
        yield
        return
    most = max(1, math.floor(min(before, quota() + 0.5)))
    torch.set_num_threads(most)
    if adapt:
        _loads.append(_Load(most))
    try:
        yield
    finally:
        _loads.clear()
        torch.set_num_threads(before)


def most_threads() -> int:
    """For workers that never wait for each other, and so need not mind the load."""
    import torch

    return _loads[0].most if _loads else torch.get_num_threads()


def take_free_cores() -> None:
    """Called between pieces of work. It does nothing outside `sharing_cores`."""
    import torch

    for load in _loads:
        if free := load.free_cores():
            torch.set_num_threads(free)


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """For work that makes millions of objects and no cycles, where the search for them is waste."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def give_back_freed_memory() -> None:
    """glibc keeps what is freed between blocks in use, and so the peak grows with each model."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
