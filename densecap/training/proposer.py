"""Training the three-stage proposer: one stage after another, each a task of the one loop."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from types import MappingProxyType

import torch

from densecap.errors import InputError, UsageError
from densecap.features import FeatureSpec
from densecap.features.streams import SPEECH
from densecap.models.files import override
from densecap.proposals.three_stage import STAGES, ThreeStage
from densecap.proposals.three_stage.inputs import PRESETS
from densecap.system import distributed
from densecap.system.console import log
from densecap.system.devices import Compute
from densecap.system.files import Placer, replacing
from densecap.training.loop import TrainingReport, fit
from densecap.training.proposer_tasks import TASKS, Labelled, Windows, true_spans
from densecap.training.task import LoopSettings

LOOPS = {
    "paper": LoopSettings(epochs=20, batch_size=16, learning_rate=1e-3),
    "small": LoopSettings(epochs=10, batch_size=8, learning_rate=3e-3, decay=0.8),
}
# What is said tells an event from a pause, but leaves its ends vague, and is soon learnt by heart.
FOR_SPEECH = {
    **{"raw": True, "calibrated": True, "width": 64, "sigma": 1.0, "snap_share": 0.0},
    **{"steps": 256, "window_seconds": 512.0, "shortest_step": 2.0},
    **{"boundary_steps": 1.5, "boundary_level": 0.5, "pairs": 1000},
    **{"batch_size": 1, "learning_rate": 2e-3, "weight_decay": 1.0},
}
SPEECH_EXAMPLES = 600  # a few videos are gone through more often, to make about this many


def train_proposer(
    training: Sequence[Labelled],
    validation: Sequence[Labelled],
    specs: Sequence[FeatureSpec],
    output: Path,
    *,
    preset: str = "small",
    changes: Mapping[str, object] = MappingProxyType({}),
    compute: Compute,
    init: Path | None = None,
    resume: bool = False,
    place: Placer = replacing,
) -> TrainingReport:
    """Write the model to `output`, and report on its last stage. `epochs` counts for each stage.

    From the first epoch on, `output` holds a working proposer of the stages trained so far.
    """
    if compute.device.type == "cpu":
        # There, torch's bfloat16 convolutions leave garbage in the gradient of one-step inputs.
        compute = replace(compute, dtype=torch.float32)
    start = ThreeStage.read(init, compute.device) if init else None
    usual = PRESETS[preset], LOOPS[preset]
    if preset == "small" and SPEECH in specs:
        epochs = min(24, max(6, SPEECH_EXAMPLES // max(1, len(training))))
        schedule = {"epochs": epochs, "patience": epochs, "decay": 0.075 ** (1 / epochs)}
        usual = override(FOR_SPEECH | schedule, *usual)
    settings, loop = override(changes, start.settings if start else usual[0], usual[1])
    for name, videos in (("training", training), ("validation", validation)):
        if not any(len(true_spans(labels)) for _, labels in videos):
            raise InputError(
                f"No {name} video has a timed event, and a proposer learns from those. "
                "Use annotations with timestamps."
            )
    torch.manual_seed(loop.seed)
    model = ThreeStage(settings, specs)
    model.networks.to(compute.device)
    if start:
        _take_weights(model, start, f"{init}")
    if not resume:
        _forget_runs(output)
    examples = Windows(model, training)
    recipe = asdict(settings) | {"features": ", ".join(map(str, specs))}
    for number, stage in enumerate(settings.stages, 1):
        log.info("Stage %d of %d: %s", number, len(settings.stages), stage)
        so_far = model.only(settings.stages[:number])
        report = fit(
            TASKS[stage](so_far, examples, validation, loop.seed),
            loop,
            compute,
            run=Path(f"{output}.{stage}"),
            save=lambda so_far=so_far: so_far.file().write(output, place),  # type: ignore[misc]
            recipe=recipe,
            resume=resume and (number == 1 or Path(f"{output}.{stage}.state").exists()),
        )
    return report


def _take_weights(model: ThreeStage, start: ThreeStage, source: str) -> None:
    if start.features != model.features:
        was, now = (", ".join(map(str, each.features)) for each in (start, model))
        raise UsageError(f"{source} was trained on {was}, not {now}. Use those, or omit `init`.")
    try:
        model.networks.load_state_dict(start.networks.state_dict(), strict=False)
    except RuntimeError:
        raise UsageError(
            f"The settings change the shape of the networks in {source}. Omit them, or `init`."
        ) from None


def _forget_runs(output: Path) -> None:
    """Else, resuming this run would take up an older one's later stages."""
    if distributed.rank() == 0:
        for stage in STAGES:
            Path(f"{output}.{stage}.state").unlink(missing_ok=True)
