"""Pretrained weights by hub name or from a folder. After the first download, no network."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path

from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars

from densecap.errors import DensecapError
from densecap.system.console import log, stderr

MODEL_FILES = ("*.json", "*.txt", "*.jinja", "*.safetensors")


def fetch(name: str, patterns: tuple[str, ...] = MODEL_FILES) -> Path:
    """The folder that holds the files of the model `name` that match `patterns`."""
    if Path(name).is_dir():
        return Path(name)
    download = partial(snapshot_download, name, allow_patterns=list(patterns))
    # The client logs each retry and hint; the one line below says what matters.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        with suppress(LocalEntryNotFoundError):
            return Path(str(download(local_files_only=True)))
        with disable_progress_bars():
            files = snapshot_download(name, allow_patterns=list(patterns), dry_run=True)
        megabytes = sum(file.file_size or 0 for file in files if file.will_download) / 1e6
        log.warning(
            "Downloading %s (%.0f MB), once, to %s", name, megabytes, constants.HF_HUB_CACHE
        )
        if stderr.is_terminal:
            return Path(str(download()))
        with disable_progress_bars():
            return Path(str(download()))
    except HFValidationError as error:
        raise DensecapError(
            f"'{name}' is neither a folder nor a hub name such as 'owner/model'. Check the path."
        ) from error
    except Exception as error:  # the client's HTTP library has errors of its own
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise DensecapError(
            f"Cannot download {name} from the model hub ({cause}). Check the name and the "
            "network, or name a folder that holds the model."
        ) from error
