"""The learnt proposer: curves, then anchors, then a re-ranker. Spans inside it count steps."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from densecap.errors import InputError
from densecap.features import FeatureSpec, Video
from densecap.models.files import ModelFile, read_model, understanding
from densecap.proposals.base import (
    Proposals,
    RankingProposer,
    best_candidates,
    candidate_budget,
)
from densecap.proposals.idle import change_specs
from densecap.proposals.signal import CALM_VARIANCE, Floats, Integers, Signal
from densecap.proposals.three_stage.inputs import (
    STAGES,
    Settings,
    View,
    Window,
    stacked,
    view_widths,
    windows,
)
from densecap.proposals.three_stage.spans import (
    Scored,
    distinct,
    pair_boundaries,
    pooled,
    snap,
    soft_nms,
    watershed,
)
from densecap.proposals.three_stage.stages import (
    CURVES,
    AnchorNetwork,
    CurveNetwork,
    describe,
    reranker_network,
)

ARCHITECTURE = "three-stage"


class ThreeStage(RankingProposer):
    """`networks` holds one network for each stage that is on, under the stage's name."""

    learnt = True  # from the user's labels; the bundled model was not

    def __init__(self, settings: Settings, features: Sequence[FeatureSpec]) -> None:
        self.settings, self.features = settings, tuple(features)
        raw, changes = view_widths(features, settings)
        width, curves = settings.width, len(CURVES) * settings.curves
        builders = {
            "curves": lambda: CurveNetwork(raw + changes, width),
            "anchors": lambda: AnchorNetwork(raw + changes, width, settings.steps),
            "reranker": lambda: reranker_network(
                raw * self._reranks_rows, changes, curves, len(features), width
            ),
        }
        self.networks = nn.ModuleDict({name: builders[name]() for name in settings.stages}).eval()

    @classmethod
    def read(cls, path: Path, device: torch.device) -> "ThreeStage":
        stored = read_model(path)
        if stored.architecture != ARCHITECTURE:
            raise InputError(
                f"{path} holds a {stored.architecture} model, not a proposer. "
                "Name a file written by `densecap train proposer`."
            )
        with understanding(path):
            features = [FeatureSpec.from_dict(spec) for spec in stored.details["features"]]
            with torch.device("meta"):  # the file's own tensors are all the memory it may take
                model = cls(Settings(**stored.details["settings"]), features)
            model.networks.load_state_dict(stored.tensors, assign=True)
        model.networks.to(device, torch.float32)
        return model

    def file(self) -> ModelFile:
        details = {"settings": asdict(self.settings)}
        features = {"features": [spec.to_dict() for spec in self.features]}
        return ModelFile(ARCHITECTURE, details | features, self.networks.state_dict())

    def only(self, stages: Iterable[str]) -> "ThreeStage":
        """The same weights with the other stages off. A re-ranker needs those it learnt with."""
        part, kept = copy(self), set(stages)
        part.settings = replace(self.settings, **dict.fromkeys(set(STAGES) - kept, False))
        part.networks = nn.ModuleDict({name: self.networks[name] for name in part.settings.stages})
        return part

    def specs(self, video: Video) -> tuple[FeatureSpec, ...]:
        return self.features if self.learnt else (*self.features, *change_specs(video))

    def streams(self, video: Video) -> list[Signal]:
        return [Signal.of(video.features(spec), video.duration) for spec in self.features]

    def propose(self, video: Video) -> Proposals:
        streams, duration = self.streams(video), video.duration
        found, curves = [], []
        for window in windows(duration, self.settings):
            view = View.of(streams, window, self.settings)
            candidates, values = self.candidates(view)
            spans, scores = candidates.take(window.owns(window.edges[candidates.spans]))
            if self.settings.reranker:
                scores = self._rerank(view, values, spans)
            if window.finest:
                curves.append(values[window.has_centre(window.middles)])
            else:
                scores = scores * _calmness(streams[0], window, spans)
            keep = candidate_budget(min(window.seconds, self.settings.window_seconds))
            found.append(soft_nms(Scored(window.edges[spans], scores), keep, self.settings.sigma))
        return Proposals(
            duration,
            best_candidates(*pooled(found), duration),
            dict(zip(CURVES, np.concatenate(curves).T, strict=False)),
            streams[0],
            learnt=self.learnt,
            calibrated=self.settings.calibrated and self.settings.reranker,
        )

    @torch.no_grad()
    def candidates(self, view: View) -> tuple[Scored, Floats]:
        """What stages 1 and 2 find in a window, and the curves: steps x `CURVES`, or x 0."""
        settings, batch = self.settings, [part.to(self._device) for part in stacked([view])]
        found, curves = [], np.zeros((len(view), 0), np.float32)
        if settings.curves:
            curves = self.networks["curves"](*batch).curves()[0].cpu().numpy()
            actionness, start, end = curves.T
            found.append(watershed(actionness))
            found.append(pair_boundaries(start, end, settings.boundary_level, settings.pairs))
        if settings.anchors:
            anchors = self.networks["anchors"]
            assert isinstance(anchors, AnchorNetwork)
            found.append(anchors.candidates(*batch))
        whole = Scored(np.array([[0, len(view)]]), np.zeros(1))
        spans, scores = pooled([*found, whole])
        spans = snap(spans, view.cuts, settings.snap_share)
        return distinct(Scored(spans, scores)), curves

    def describe(self, view: View, curves: Floats, spans: Integers) -> Floats:
        seen = view if self._reranks_rows else replace(view, raw=view.raw[:, :0])
        return describe(seen, curves, spans)

    @property
    def _reranks_rows(self) -> bool:
        """It would learn them by heart, and then be too sure of itself."""
        return not (self.settings.calibrated and self.settings.changes)

    @torch.no_grad()
    def _rerank(self, view: View, curves: Floats, spans: Integers) -> Floats:
        described = torch.from_numpy(self.describe(view, curves, spans)).to(self._device)
        return self.networks["reranker"](described)[:, 0].sigmoid().cpu().numpy()

    @property
    def _device(self) -> torch.device:
        return next(self.networks.parameters()).device


def _calmness(stream: Signal, window: Window, spans: Integers) -> Floats:
    """1 for spans in which little changes, and less for others.

    In a coarse window a whole sequence of a film passes for one event. This leaves it to the
    finer windows, and keeps a long take whole.
    """
    return CALM_VARIANCE / stream.variances(window.edges[spans]).clip(CALM_VARIANCE)
