"""Loading other people's models with transformers: quietly, whole, and without their own code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from densecap.errors import DensecapError
from densecap.system.devices import Compute, is_out_of_memory


@contextmanager
def loading(name: str, remedy: str) -> Iterator[None]:
    """Each of the files' parsers has errors of its own. Here they become ours."""
    try:
        yield
    except DensecapError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            remedy = "Free some memory, or choose a smaller model or `device='cpu'`"
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which densecap never runs"
        raise DensecapError(f"Cannot load {name} ({cause}). {remedy}.") from error


def load_network(kind: str, folder: Path, dtype: torch.dtype = torch.float32, **more: Any) -> Any:
    """`kind` names one of transformers' classes."""
    import transformers  # takes seconds

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network, report = getattr(transformers, kind).from_pretrained(
        folder,
        dtype=dtype,
        use_safetensors=True,
        output_loading_info=True,
        trust_remote_code=False,
        **more,
    )
    if report["missing_keys"]:
        raise ValueError(f"it lacks {min(report['missing_keys'])}")
    return network.eval().requires_grad_(False)


def load_vlm(name: str, folder: Path, compute: Compute, **more: Any) -> tuple[Any, Any]:
    """The model, on its device, and its processor."""
    import transformers

    with loading(f"the VLM {name}", "Name a whole image-text-to-text model with a chat template"):
        model = load_network("AutoModelForImageTextToText", folder, compute.dtype, **more)
        processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        if not getattr(processor, "chat_template", None):
            raise ValueError("it has no chat template")
        return model.to(compute.device), processor
