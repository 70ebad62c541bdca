"""Compiling the inner loops.

A kernel calls only kernels of its own file, because numba's cache watches only that file.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
import numpy as np

Result = TypeVar("Result")

# In a kernel, `int` keeps a narrow type narrow, and a bare constant compiles its callee twice.
int64 = cast(Callable[[Any], int], np.int64)


def kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile on first use, and keep the machine code if there is a folder to keep it in."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        return numba.njit(**options)(function)


def in_blocks(work: Callable[[slice], None], count: int, size: int) -> None:
    """Do `count` jobs in blocks, on threads that end with the call, so that forking stays safe."""
    blocks = [slice(start, start + size) for start in range(0, count, size)]
    pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    try:
        list(pool.map(work, blocks) if len(blocks) > 1 else map(work, blocks))
    finally:
        pool.shutdown(cancel_futures=True)
