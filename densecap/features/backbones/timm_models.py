"""Any timm model, by hub name or from a folder. It sees pictures, and flow drawn in colours."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch

from densecap.errors import DensecapError, UsageError
from densecap.features.backbones.base import Backbone, digest, on_byte_scale
from densecap.features.spec import Preprocessing
from densecap.models import hub

FILES = ("config.json", "model.safetensors")
FRAME_ROWS_PER_SECOND = 2.0
FLOW_ROWS_PER_SECOND = 1.0
FLOW_GAP_SECONDS = 1 / 3
FLOW_PIXELS = 128


def load_timm(name: str, weights_file: str = "") -> Backbone:
    import timm  # takes a second

    if weights_file:
        raise UsageError(f"{name} has its own weights. Name it alone, or name a folder.")
    folder = hub.fetch(name, FILES)
    try:
        config = json.loads((folder / FILES[0]).read_bytes())
        weights = safetensors.torch.load_file(folder / FILES[1])
        architecture, arguments = config["architecture"], config.get("model_args", {})
        if not timm.is_model(architecture):
            raise ValueError(f"timm has no architecture '{architecture}'")
        fixed = {"pretrained": False, "checkpoint_path": None}  # the config may open nothing else
        classes = {"num_classes": config.get("num_classes")}
        network: Any = timm.create_model(architecture, **classes | arguments | fixed)
        network.load_state_dict(weights)
        network.reset_classifier(0)
        streams = _streams(network.pretrained_cfg | config.get("pretrained_cfg", config))
    except Exception as error:
        cause = " ".join(str(error).split())[:150]
        raise DensecapError(
            f"Cannot load {name} as a timm model ({cause}). It needs {' and '.join(FILES)}, as "
            "timm saves them."
        ) from error
    identity = digest(weights, _unusual(arguments))
    source = str(folder.resolve()) if Path(name).is_dir() else hub.address(name, folder)
    width = getattr(network, "head_hidden_size", network.num_features)
    return Backbone(architecture, network.eval(), width, identity, streams, source)


def _unusual(arguments: dict) -> str:
    """Settings that the weights do not show. timm adds the others whenever it saves a model."""
    kept = {key: arguments[key] for key in arguments.keys() - {"in_chans", "num_classes"}}
    if kept.get("global_pool") in ("avg", "token"):
        del kept["global_pool"]
    return json.dumps(kept, sort_keys=True) if kept else ""


def _streams(config: dict) -> dict[str, Preprocessing]:
    size = config["input_size"][-1]
    mean, std = on_byte_scale(config["mean"]), on_byte_scale(config["std"])
    frame = Preprocessing(FRAME_ROWS_PER_SECOND, size, mean, std)
    flow_size = size if config.get("fixed_input_size") else min(size, FLOW_PIXELS)
    flow = replace(
        frame, rate=FLOW_ROWS_PER_SECOND, size=flow_size, gap=FLOW_GAP_SECONDS, flow="dis"
    )
    return {"frame": frame, "flow": flow}
