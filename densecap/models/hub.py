"""Pretrained weights by hub name or from a folder. After the first download, no network."""

import json
import logging
import re
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, LocalEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars

from densecap.errors import DensecapError
from densecap.system.console import log, stderr

SETTINGS = ("*.json", "*.txt", "*.jinja", "*.model")
INDEX, WEIGHTS = "model.safetensors.index.json", "model.safetensors"
PINNED = {
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "HuggingFaceTB/SmolVLM2-256M-Video-Instruct": "9cda5c165b28c68a52e9bb542d2b89f0f6963709",
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct": "4cde9d208e19519c36917aa170fffc7e381aa0ad",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}


def fetch(name: str, patterns: tuple[str, ...] = ()) -> Path:
    """The folder of the model NAME or NAME@REVISION: all that it needs, or just `patterns`."""
    if Path(name).is_dir():
        return Path(name)
    repository, _, asked = name.partition("@")
    revision = asked or PINNED.get(repository, "main")
    # The client logs each retry and hint; the one line below says what matters.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return _download(repository, revision, patterns)
    except HFValidationError as error:
        raise DensecapError(
            f"'{name}' is neither a folder nor a hub name such as 'owner/model'. Check the path."
        ) from error
    except Exception as error:  # the client's HTTP library has errors of its own
        if re.fullmatch("[0-9a-f]{40}", revision):  # some mirrors serve only main
            with suppress(Exception):
                folder = _download(repository, "main", patterns)
                if folder.name != revision:
                    message = "Cannot get revision %s of %s, so main (%s) is used."
                    log.warning(message, revision, repository, folder.name)
                return folder
        if any(
            _status(one) == 401 or isinstance(one, GatedRepoError)
            for one in (error, error.__cause__)
        ):
            raise DensecapError(
                f"The model hub gives {name} only to those who have access. Check the "
                "name, accept the terms on its page, and log in with: hf auth login"
            ) from error
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise DensecapError(
            f"Cannot download {name} from the model hub ({cause}). Check the name and the "
            "network, or name a folder that holds the model."
        ) from error


def address(name: str, folder: Path) -> str:
    """What to record of the model that `fetch(name)` found, so as to get the very same again."""
    if Path(name).is_dir():
        return str(folder.resolve())
    return f"{name.partition('@')[0]}@{folder.name}"


def model_type(folder: Path) -> str | None:
    """As transformers names it. None if the folder does not say."""
    with suppress(OSError, ValueError, AttributeError):
        return json.loads((folder / "config.json").read_bytes()).get("model_type")
    return None


def weight_files(folder: Path) -> list[Path]:
    """Those that the index names, or else the one. Many models have copies in other precisions."""
    shards: list[str] = []
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        shards = sorted(set(json.loads((folder / INDEX).read_bytes())["weight_map"].values()))
    is_whole = (folder / WEIGHTS).exists() or not shards
    return [folder / Path(name).name for name in ([WEIGHTS] if is_whole else shards)]


def _status(error: object) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _download(repository: str, revision: str, patterns: tuple[str, ...]) -> Path:
    if patterns:
        return _snapshot(repository, revision, patterns)
    # sentence-transformers keeps further layers in numbered folders.
    folder = _snapshot(repository, revision, (*SETTINGS, WEIGHTS, f"[0-9]_*/{WEIGHTS}"))
    shards = tuple(path.name for path in weight_files(folder) if not path.exists())
    return (
        _snapshot(repository, revision, shards) if shards and (folder / INDEX).exists() else folder
    )


def _snapshot(repository: str, revision: str, patterns: tuple[str, ...]) -> Path:
    download = partial(snapshot_download, repository, revision=revision, allow_patterns=[*patterns])
    kept = None
    with suppress(LocalEntryNotFoundError):
        kept = Path(str(download(local_files_only=True)))
        # Only with the hub's list of the files can the client tell that none is missing.
        if (kept.parents[1] / "trees" / f"{kept.name}.json").exists():
            return kept
    try:
        with disable_progress_bars():
            files: Any = download(dry_run=True)
    except Exception:
        if kept and all(map(Path.exists, weight_files(kept))):
            return kept  # offline, so it is this or nothing
        raise
    if (size := sum(file.file_size or 0 for file in files if file.will_download)) >= 1e6:
        message = "Downloading %s (%.0f MB), once, to %s"
        log.warning(message, repository, size / 1e6, constants.HF_HUB_CACHE, extra={"once": True})
    with nullcontext() if stderr.is_terminal else disable_progress_bars():
        return Path(str(download()))
