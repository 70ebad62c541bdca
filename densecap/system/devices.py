"""Where networks run, and in which precision."""

import os
import platform
from dataclasses import dataclass

import torch

from densecap.errors import UsageError, unknown

PRECISIONS = ("auto", "float32", "bfloat16", "int8")


@dataclass(frozen=True)
class Compute:
    """A device, and the type in which large networks multiply on it."""

    device: torch.device
    dtype: torch.dtype = torch.float32
    int8: bool = False  # the VLM's vision tower, the largest of them, goes lower still

    def autocast(self) -> torch.autocast:
        """Mixed precision, for networks whose weights stay in float32."""
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)


CPU = Compute(torch.device("cpu"))


def choose_compute(device: str = "auto", precision: str = "auto") -> Compute:
    """`auto` takes the best device present, and bfloat16 only where the hardware has it."""
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    chosen = _choose_device(device)
    if precision == "int8" and not has_onednn(chosen):
        raise UsageError("The precision int8 needs an x86 CPU as the device. Leave it out.")
    reduced = precision == "bfloat16" or (precision != "float32" and _has_bfloat16(chosen))
    return Compute(chosen, torch.bfloat16 if reduced else torch.float32, precision == "int8")


def has_onednn(device: torch.device) -> bool:
    """Whether oneDNN's kernels for weights packed in advance can be used."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and x86 and torch.backends.mkldnn.is_available()


def _choose_device(name: str) -> torch.device:
    if "," in name:
        raise UsageError(
            "Several devices need one process each. Leave out `device` and type: torchrun "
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
