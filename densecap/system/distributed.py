"""Working as one of several processes under `torchrun`. Alone, each function does the obvious."""

import atexit
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")

# A process may finish its share of the videos long before another.
PATIENCE = timedelta(days=7)


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def my_share(items: Sequence[T]) -> Sequence[T]:
    """This process's part of the work."""
    return items[rank() :: world_size()]


def join() -> None:
    """Connect to the other processes, if there are any and that is not yet done."""
    if world_size() == 1:
        return
    import torch.distributed

    if not torch.distributed.is_initialized():
        with_gpus = torch.cuda.is_available() and torch.distributed.is_nccl_available()
        backend = "cpu:gloo,cuda:nccl" if with_gpus else "gloo"
        torch.distributed.init_process_group(backend, timeout=PATIENCE)
        atexit.register(torch.distributed.destroy_process_group)


def gather(value: T) -> list[T]:
    """Wait for every process, and give each of them all their values, by rank."""
    if world_size() == 1:
        return [value]
    import torch.distributed

    join()
    values: list[Any] = [None] * world_size()
    torch.distributed.all_gather_object(values, value)
    return values
