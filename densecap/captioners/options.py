"""What a caller asks of the captioner. `densecap.caption` explains each field."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from densecap.captioners.asking import Question
from densecap.captioners.base import Captioner
from densecap.captioners.vlm.captioner import MAX_FRAMES
from densecap.errors import UsageError, require_range, unknown
from densecap.system.files import PathLike, listed

Choice = PathLike | Captioner

FUSIONS = ("late", "none")
MAX_BEAM_SIZE, MAX_TOKENS, MAX_CONCURRENCY = 100, 100_000, 256
CONCURRENCY = 4
SERVER_EXAMPLE = "`captioners='server:MODEL'` `server='http://127.0.0.1:8080/v1'`"
_ADDRESS = re.compile(r"(?:server:|vlm:)?(?:https?://|(?:localhost|[\d.]{7,}):\d)", re.IGNORECASE)


@dataclass(frozen=True)
class Quality:
    frames: int
    beam_size: int
    judged: bool


QUALITIES = {
    "fast": Quality(frames=2, beam_size=1, judged=False),
    "default": Quality(frames=3, beam_size=4, judged=True),
    "best": Quality(frames=6, beam_size=6, judged=True),
}


@dataclass(frozen=True, eq=False)
class CaptionerOptions:
    captioners: Choice | Sequence[Choice] = ()
    _: KW_ONLY
    quality: str | None = None
    fusion: str = "late"
    fusion_weights: Sequence[float] | None = None
    prompt: str | None = None  # replaces that of every VLM
    frames: int | None = None  # and so does this
    max_tokens: int | None = None
    beam_size: int | None = None
    server: str | None = None
    concurrency: int | None = None

    def __post_init__(self) -> None:
        named = listed(self.captioners)
        object.__setattr__(self, "captioners", tuple(named))
        require_range("`beam_size`", self.beam_size, 1, MAX_BEAM_SIZE)
        require_range("`frames`", self.frames, 1, MAX_FRAMES)
        require_range("`max_tokens`", self.max_tokens, 1, MAX_TOKENS)
        require_range("`concurrency`", self.concurrency, 1, MAX_CONCURRENCY)
        if any(isinstance(name, str) and _ADDRESS.match(name) for name in named):
            raise UsageError(f"An address is not a captioner. Give {SERVER_EXAMPLE}.")
        if self.quality not in (None, *QUALITIES):
            raise unknown("quality", str(self.quality), QUALITIES)
        if self.quality not in (None, "default") and (
            named not in ([], ["default"]) or self.fusion_weights is not None
        ):
            raise UsageError("`quality` chooses the captioner. Give it or `captioners`, not both.")
        if self.fusion not in FUSIONS:
            raise unknown("fusion", self.fusion, FUSIONS)
        if self.fusion == "none" and (len(named) > 1 or self.fusion_weights is not None):
            raise UsageError(
                "`fusion='none'` takes one captioner and no weights. Use `fusion='late'`."
            )

    def given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def question(self) -> Question:
        return Question(self.prompt, self.frames, self.max_tokens)
