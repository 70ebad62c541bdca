"""What each stage of the proposer learns from, and is trained towards."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from densecap.events import Segment, Timeline, temporal_iou
from densecap.features import FeatureSpec, Video
from densecap.proposals.signal import Floats, Signal, unit_rows
from densecap.proposals.three_stage import ThreeStage
from densecap.proposals.three_stage.inputs import View, Window, padded, stacked, windows
from densecap.proposals.three_stage.spans import on_steps
from densecap.proposals.three_stage.stages import AnchorNetwork, encode
from densecap.scoring import score
from densecap.training.task import Losses, Task

Labelled = tuple[Video, Timeline]
KEPT_BYTES = 768 << 20
SAMPLES_PER_STEP = 4

RANKED_PAIRS = 64  # of a step inside an event and one outside, in each window
POSITIVE_TIOU, NEGATIVE_TIOU = 0.8, 0.3  # for anchors
TIOU_BANDS = (0.3, 0.7)  # the re-ranker learns from as many spans below, between and above
SPANS_PER_BAND = 48
CALIBRATING_SPANS, HIT_TIOUS = 256, (0.3, 0.5, 0.7, 0.9)
JITTER_SHARE = 0.1  # of an event's length: the standard deviation by which its ends are moved

Chance = np.random.Generator


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=_Sized)


class Kept(Generic[T]):
    """Remembers results until `room` bytes are full. Epochs visit all alike, so none is evicted."""

    def __init__(self, make: Callable[[int], T], room: int) -> None:
        self.make, self.room = make, room
        self.results: dict[int, T] = {}

    def __call__(self, index: int) -> T:
        if index in self.results:
            return self.results[index]
        result = self.make(index)
        if result.nbytes <= self.room:
            self.results[index], self.room = result, self.room - result.nbytes
        return result


class Windows:
    """Every window of every video. Each is a video of its own, with the events cut to fit."""

    def __init__(self, model: ThreeStage, videos: Sequence[Labelled]) -> None:
        self.model = model
        self.windows = [
            (video, labels, window)
            for video, labels in videos
            for window in windows(video.duration, model.settings)
        ]
        self.view = Kept(self._view, KEPT_BYTES)

    def __len__(self) -> int:
        return len(self.windows)

    def events(self, index: int) -> Floats:
        """n x 2, in steps."""
        _, labels, window = self.windows[index]
        return window.in_steps(true_spans(labels))

    def _view(self, index: int) -> View:
        video, _, window = self.windows[index]
        if window.seconds < video.duration:
            streams = [_sampled(video, spec, window) for spec in self.model.features]
        else:
            streams = self.model.streams(video)
        return View.of(streams, window, self.model.settings)


def _sampled(video: Video, spec: FeatureSpec, window: Window) -> Signal:
    """A window's rows, read without the rest of a long video's."""
    edges = np.linspace(window.edges[0], window.edges[-1], SAMPLES_PER_STEP * len(window) + 1)
    return Signal(unit_rows(video.rows_at(spec, (edges[:-1] + edges[1:]) / 2)), edges)


def true_spans(labels: Timeline) -> Floats:
    """n x 2, in seconds. Public annotations hold a few events that end before they start."""
    return np.array([(e.start, e.end) for e in labels.events if e.end > e.start]).reshape(-1, 2)


class StageTask(Task):
    """Trains the last stage of `model`. Only that is a submodule: the others stay as they are."""

    metric = "AUC"

    def __init__(
        self, model: ThreeStage, examples: Windows, validation: Sequence[Labelled], seed: int
    ) -> None:
        super().__init__()
        self.model, self.examples, self.validation, self.seed = model, examples, validation, seed
        self.network = model.networks[model.settings.stages[-1]]

    def __len__(self) -> int:
        return len(self.examples)

    def batch(self, indices: Sequence[int], epoch: int) -> list[Tensor]:
        chances = [np.random.default_rng([self.seed, epoch, index]) for index in indices]
        return self.read(indices, chances)

    def forward(self, batch: list[Tensor]) -> Losses:
        device = next(self.parameters()).device
        return self.losses(*(part.to(device) for part in batch))

    def validate(self) -> dict[str, float]:
        """Stages 1 and 2 are judged alone, as their scores do not compare."""
        stages = self.model.settings.stages
        judged = self.model if "reranker" in stages else self.model.only(stages[-1:])
        found, true = {}, {}
        for number, (video, labels) in enumerate(self.validation):
            if spans := true_spans(labels).tolist():
                found[str(number)] = judged.propose(video).candidates
                true[str(number)] = [Segment(*span) for span in spans]
        scores = score(found, true, protocol="proposals").scores
        return {name: scores[name] for name in ("AR@10", "AR@100", "AUC")}

    @abstractmethod
    def read(self, indices: Sequence[int], chances: Sequence[Chance]) -> list[Tensor]:
        """The arguments of `losses`."""

    @abstractmethod
    def losses(self, *batch: Tensor) -> Losses: ...


class CurveTask(StageTask):
    def read(self, indices: Sequence[int], chances: Sequence[Chance]) -> list[Tensor]:
        views = [self.examples.view(index) for index in indices]
        targets = [
            self._targets(len(view), self.examples.events(index), chance)
            for view, index, chance in zip(views, indices, chances, strict=True)
        ]
        return [*stacked(views), *map(padded, zip(*targets, strict=True))]

    def _targets(self, count: int, events: Floats, chance: Chance) -> tuple[np.ndarray, ...]:
        settings, steps = self.model.settings, np.arange(count)[:, None]
        covered = (events[:, 0] <= steps + 0.5) & (steps + 0.5 < events[:, 1])
        inside = covered.sum(axis=1) > 0
        reach = np.maximum(settings.boundary_steps, settings.boundary_share * np.diff(events))
        edges = np.hstack([steps, steps + 1])[:, None]
        boundaries = (abs(edges - events) <= reach).any(axis=1)
        pairs = np.zeros((RANKED_PAIRS, 3))  # a step inside, one outside, and the pair's weight
        if 0 < inside.sum() < count:
            for column, side in enumerate((inside, ~inside)):
                pairs[:, column] = chance.choice(np.flatnonzero(side), RANKED_PAIRS)
            pairs[:, 2] = 1
        return inside, boundaries, pairs

    def losses(self, *batch: Tensor) -> Losses:
        steps, mask, inside, boundaries, pairs = batch
        logits = self.network(steps, mask)
        above, below = (logits.pairwise.gather(1, pairs[..., side].long()) for side in (0, 1))
        missed = functional.binary_cross_entropy_with_logits(
            logits.boundaries, boundaries, reduction="none"
        )
        return {
            "point-wise": _weighted(_cross_entropy(logits.pointwise, inside), mask),
            "pair-wise": _weighted((1 - above + below).relu(), pairs[..., 2]),
            "recurrent": _weighted(_cross_entropy(logits.recurrent, inside), mask),
            # Each class is a mean of its own, which balances them.
            "boundaries": _weighted(missed, boundaries),
            "elsewhere": _weighted(missed, (1 - boundaries) * mask[..., None]),
        }


class AnchorTask(StageTask):
    network: AnchorNetwork

    def read(self, indices: Sequence[int], chances: Sequence[Chance]) -> list[Tensor]:
        views = [self.examples.view(index) for index in indices]
        anchors, firsts = self.network.anchors(max(map(len, views)))
        targets = np.zeros((len(views), len(anchors), 5), np.float32)
        for target, view, index, chance in zip(targets, views, indices, chances, strict=True):
            real = firsts < len(view)
            target[real] = match_anchors(anchors[real], self.examples.events(index), chance)
        return [*stacked(views), torch.from_numpy(targets)]

    def losses(self, *batch: Tensor) -> Losses:
        steps, mask, targets = batch
        classes, overlaps, offsets = self.network(steps, mask)
        sampled, positive, tiou = targets[..., :3].unbind(-1)
        shift = functional.smooth_l1_loss(offsets, targets[..., 3:], reduction="none", beta=1 / 9)
        return {
            "class": _weighted(2 * _cross_entropy(classes, positive), sampled),
            "overlap": _weighted(50 * (overlaps - tiou) ** 2, sampled),
            "offsets": _weighted(shift.sum(-1), positive),
        }


def match_anchors(anchors: Floats, events: Floats, chance: Chance) -> Floats:
    """For each anchor: is it sampled, is it positive, its best tIoU, and its two offsets."""
    targets = np.zeros((len(anchors), 5))
    if len(events):
        tious = temporal_iou(anchors, events)
        targets[:, 2], matched = tious.max(axis=1), tious.argmax(axis=1)
        positive = targets[:, 2] >= POSITIVE_TIOU
        best = tious.argmax(axis=0)
        positive[best], matched[best] = True, np.arange(len(events))
        targets[positive, :2] = 1
        targets[positive, 3:] = encode(anchors[positive], events[matched[positive]])
    negatives = np.flatnonzero((targets[:, 2] < NEGATIVE_TIOU) & (targets[:, 1] == 0))
    targets[chance.permutation(negatives)[: max(1, int(targets[:, 1].sum()))], 0] = 1
    return targets


class _Found(NamedTuple):
    spans: np.ndarray
    curves: Floats

    @property
    def nbytes(self) -> int:
        return self.spans.nbytes + self.curves.nbytes


class RerankerTask(StageTask):
    def __init__(
        self, model: ThreeStage, examples: Windows, validation: Sequence[Labelled], seed: int
    ) -> None:
        super().__init__(model, examples, validation, seed)
        self.found = Kept(self._find, KEPT_BYTES // 2)

    def read(self, indices: Sequence[int], chances: Sequence[Chance]) -> list[Tensor]:
        examples = zip(*map(self._example, indices, chances), strict=True)
        return [torch.from_numpy(np.concatenate(part, dtype=np.float32)) for part in examples]

    def _find(self, index: int) -> _Found:
        candidates, curves = self.model.candidates(self.examples.view(index))
        return _Found(candidates.spans, curves)

    def _example(self, index: int, chance: Chance) -> tuple[Floats, Floats]:
        view = self.examples.view(index)
        events = self.examples.events(index)
        found = self.found(index)
        if self.model.settings.calibrated:  # spans as they come, and how often each would count
            spans = chance.choice(found.spans, CALIBRATING_SPANS)
            tious = temporal_iou(spans, events).max(axis=1, initial=0)
            hits = (tious[:, None] >= HIT_TIOUS).mean(axis=1)
            return self.model.describe(view, found.curves, spans), hits
        jittered = events + chance.normal(0, JITTER_SHARE, events.shape) * np.diff(events)
        spans = np.concatenate([found.spans, on_steps(jittered, len(view))])
        tious = temporal_iou(spans, events).max(axis=1, initial=0)
        bands = np.digitize(tious, TIOU_BANDS)
        members = [np.flatnonzero(bands == band) for band in np.unique(bands)]
        drawn = np.concatenate([chance.choice(member, SPANS_PER_BAND) for member in members])
        return self.model.describe(view, found.curves, spans[drawn]), tious[drawn]

    def losses(self, *batch: Tensor) -> Losses:
        described, tious = batch
        logits = self.network(described)[:, 0].float()
        total = functional.binary_cross_entropy_with_logits(logits, tious, reduction="sum")
        return {"tIoU": (total, len(tious))}


TASKS: dict[str, type[StageTask]] = {
    "curves": CurveTask,
    "anchors": AnchorTask,
    "reranker": RerankerTask,
}


def _cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    return functional.cross_entropy(logits.mT, classes.long(), reduction="none")


def _weighted(losses: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    return (losses * weights).sum(), weights.sum()
