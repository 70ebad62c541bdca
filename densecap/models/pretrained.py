"""Loading other people's models with transformers: quietly, whole, and without their own code."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from densecap.errors import DensecapError
from densecap.models import hub
from densecap.system.devices import Compute, is_out_of_memory
from densecap.system.process import give_back_freed_memory


@contextmanager
def loading(name: str, remedy: str) -> Iterator[None]:
    """Each of the files' parsers has errors of its own. Here they become ours."""
    import transformers  # takes seconds

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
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


def load_config(folder: Path) -> Any:
    import transformers

    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def load_network(
    kind: str,
    folder: Path,
    dtype: torch.dtype = torch.float32,
    part: str | None = None,
    mapped: bool = False,
    **more: Any,
) -> Any:
    """`kind` names one of transformers' classes, or its table of them. `part` is of the config.

    Weights that will be packed are not `mapped`, as the file would stay in memory beside them.
    """
    import transformers

    config, maker = load_config(folder), getattr(transformers, kind)
    if isinstance(maker, Mapping):
        maker = maker[type(config)]
    give_back_freed_memory()
    with ExitStack() as files:
        network, report = maker.from_pretrained(
            folder if mapped else None,
            state_dict=None if mapped else dict(_unread_weights(folder, files)),
            config=getattr(config, part) if part else config,
            dtype=dtype,
            use_safetensors=True,
            output_loading_info=True,
            trust_remote_code=False,
            **more,
        )
    if report["missing_keys"]:
        raise ValueError(f"it lacks {min(report['missing_keys'])}")
    return network.eval().requires_grad_(False)


def _unread_weights(folder: Path, files: ExitStack) -> Iterator[tuple[str, Any]]:
    """Tables of tokens are mapped all the same: few of their rows are ever read."""
    for path in hub.weight_files(folder):
        read, mapped = (
            files.enter_context(safe_open(path, "pt", backend=way)) for way in ("pread", "mmap")
        )
        for key in read.offset_keys():
            yield key, (mapped if "token" in key else read).get_slice(key)


def load_vlm(name: str, folder: Path, compute: Compute, **more: Any) -> tuple[Any, Any]:
    """The model, on its device, and its processor."""
    import transformers

    with loading(f"the VLM {name}", "Name a whole image-text-to-text model with a chat template"):
        model = load_network("MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING", folder, compute.dtype, **more)
        processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        if not getattr(processor, "chat_template", None):
            raise ValueError("it has no chat template")
        return model.to(compute.device), processor
