"""The shape of a three-stage proposer."""

from dataclasses import dataclass

from densecap.errors import UsageError
from densecap.models.settings import require

STAGES = ("curves", "anchors", "reranker")


@dataclass(frozen=True)
class Settings:
    """The defaults are the `paper` preset."""

    curves: bool = True
    anchors: bool = True
    reranker: bool = True
    raw: bool = True  # read the rows themselves
    changes: bool = False  # read how each row differs from its neighbours
    width: int = 2048  # of the widest layers; the others have a half or a quarter of it
    steps: int = 1024  # in a window
    window_seconds: float = 512.0  # a longer video is read in several windows
    shortest_step: float = 0.0  # in seconds: a short video gets fewer steps, not shorter ones
    boundary_steps: float = 1.0  # a step this near a boundary counts as one...
    boundary_share: float = 0.05  # ...and so does one within this share of the event's length
    boundary_level: float = 0.5  # points above this share of a curve's maximum join its peaks
    pairs: int = 100  # of a start and an end, kept in each window
    snap_share: float = 0.0  # of a candidate's length: its ends move this far to a cut
    sigma: float = 0.5  # of soft-NMS
    calibrated: bool = False  # the re-ranker gives a span's chance of being right

    def __post_init__(self) -> None:
        require(self, "width", least=4, most=16384)
        require(self, "steps", least=8, most=4096)
        require(self, "window_seconds", least=1, most=1e6)
        require(self, "shortest_step", least=0, most=self.window_seconds / self.steps)
        require(self, "boundary_steps", least=0.5, most=self.steps)
        require(self, "boundary_share", "boundary_level", "snap_share", least=0, most=1)
        require(self, "pairs", least=1, most=100_000)
        require(self, "sigma", least=0.01, most=100)
        if not (self.curves or self.anchors):
            raise UsageError("No stage would find candidates. Leave curves or anchors on.")
        if not (self.raw or self.changes):
            raise UsageError("The proposer would see nothing. Leave raw or changes on.")

    @property
    def stages(self) -> tuple[str, ...]:
        return tuple(stage for stage in STAGES if getattr(self, stage))


PRESETS = {
    "paper": Settings(),
    "small": Settings(
        raw=False,
        changes=True,
        width=192,
        steps=512,
        window_seconds=256.0,
        shortest_step=0.5,
        boundary_steps=0.5,
        boundary_share=0.02,
        boundary_level=1.0,
        pairs=1500,
        snap_share=0.05,
        sigma=2.0,
    ),
}
