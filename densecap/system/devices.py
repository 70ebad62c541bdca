"""Where networks run, and in which precision."""

import os
import platform
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from densecap.errors import DensecapError, UsageError, unknown
from densecap.system.console import log

T = TypeVar("T")

PRECISIONS = ("auto", "float32", "bfloat16", "int8")
OUT_OF_MEMORY = "The device is out of memory. Free some, choose a smaller model, or `device='cpu'`."


@dataclass(frozen=True)
class Compute:
    """A device, and the type in which large networks multiply on it."""

    device: torch.device
    dtype: torch.dtype = torch.float32
    int8: bool = False  # the transformers that read pictures and sound go lower still

    @property
    def name(self) -> str:
        return str(self.dtype).removeprefix("torch.") + "+int8" * self.int8

    def autocast(self) -> torch.autocast:
        """Mixed precision, for networks whose weights stay in float32."""
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)


CPU = Compute(torch.device("cpu"))


def choose_compute(device: str = "auto", precision: str = "auto") -> Compute:
    """`auto` takes the best device present, and bfloat16 and int8 where the hardware has them."""
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    chosen = _choose_device(device)
    if precision == "int8" and not has_onednn(chosen):
        raise UsageError("The precision int8 needs an x86 CPU as the device. Leave it out.")
    reduced = precision == "bfloat16" or (precision != "float32" and _has_bfloat16(chosen))
    int8 = precision == "int8" or (precision == "auto" and _has_int8(chosen))
    return Compute(chosen, torch.bfloat16 if reduced else torch.float32, int8)


def is_out_of_memory(error: BaseException) -> bool:
    """MPS raises a plain RuntimeError."""
    is_typed = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return is_typed or (isinstance(error, RuntimeError) and "out of memory" in str(error))


def in_batches(work: Callable[[Any], Iterable[T]], items: Any, size: int) -> list[T]:
    """`work` on slices of `items`, which are halved for as long as the device lacks the memory."""
    done: list[T] = []
    while len(done) < len(items):
        try:
            done.extend(work(items[len(done) : len(done) + size]))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if (size := min(size, len(items) - len(done)) // 2) == 0:
                raise DensecapError(OUT_OF_MEMORY) from error
    return done


def has_onednn(device: torch.device) -> bool:
    """Whether oneDNN's kernels for weights packed in advance can be used."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and x86 and torch.backends.mkldnn.is_available()


def cpu_has(feature: str) -> bool:
    """torch's own tests are private, so a later release may lack them."""
    return bool(getattr(torch.cpu, f"_is_{feature}_supported", bool)())


def _has_int8(device: torch.device) -> bool:
    """With AMX, bfloat16 is so fast that rounding to 8 bits may cost more than it saves."""
    return has_onednn(device) and cpu_has("avx2") and not cpu_has("amx_tile")


def _choose_device(name: str) -> torch.device:
    if "," in name:
        raise UsageError(
            "Several devices need one process each. Leave out `device` and type: torchrun "
            f"--nproc-per-node {name.count(',') + 1} -m densecap, followed by the same arguments."
        )
    if name == "auto":
        name = "cuda" if _cuda_works() else "mps" if torch.mps.is_available() else "cpu"
    if name == "cuda":
        rank, count = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
        if 0 < count <= max(rank, int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1):
            raise UsageError(
                f"There are more processes than GPUs. Give torchrun --nproc-per-node {count}."
            )
        name = f"cuda:{rank}"
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["mps"] if torch.mps.is_available() else []
    if name not in present:
        raise UsageError(f"There is no device '{name}' here. Choose from: {', '.join(present)}.")
    if name.startswith("cuda"):
        torch.cuda.set_device(name)  # or else every process also takes memory on the first GPU
    return torch.device(name)


def _cuda_works() -> bool:
    """A GPU counts as available even if this torch was not built for it."""
    if not torch.cuda.is_available():
        return False
    try:
        index = int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()
        torch.ones(1, device=f"cuda:{index}").add(1).item()
    except RuntimeError as error:
        log.warning("The GPU cannot be used (%s), so the CPU is.", str(error).partition("\n")[0])
        return False
    return True


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Emulated bfloat16 is several times slower than float32.
    return device.type == "cpu" and cpu_has("avx512_bf16")
