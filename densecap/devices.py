"""Where networks run, and in which precision."""

import os
from dataclasses import dataclass

import torch

from densecap.errors import UsageError, unknown

PRECISIONS = ("auto", "float32", "bfloat16")


@dataclass(frozen=True)
class Compute:
    """A device, and the type in which large networks multiply on it."""

    device: torch.device
    dtype: torch.dtype = torch.float32

    def autocast(self) -> torch.autocast:
        """Mixed precision, for networks whose weights stay in float32."""
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)


def choose_compute(device: str = "auto", precision: str = "auto") -> Compute:
    """`auto` takes the best device present, and bfloat16 only where the hardware has it."""
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    chosen = _choose_device(device)
    reduced = precision == "bfloat16" or (precision == "auto" and _has_bfloat16(chosen))
    return Compute(chosen, torch.bfloat16 if reduced else torch.float32)


def _choose_device(name: str) -> torch.device:
    if "," in name:
        raise UsageError(
            "Several devices need one process each. Leave out --device and type: torchrun "
            f"--nproc-per-node {name.count(',') + 1} -m densecap, followed by the same arguments."
        )
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["mps"] if torch.mps.is_available() else []
    if name not in present:
        raise UsageError(f"There is no device '{name}' here. Choose from: {', '.join(present)}.")
    return torch.device(name)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Emulated bfloat16 is several times slower than float32.
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
