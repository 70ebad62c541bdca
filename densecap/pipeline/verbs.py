"""The verbs `caption` and `propose`, and `Pipeline`, which keeps their models loaded."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypedDict, Unpack, overload

from densecap.captioners.base import BatchCaptioner
from densecap.captioners.loading import Loader
from densecap.captioners.options import Choice
from densecap.errors import UsageError, require_range
from densecap.events import Event, Segment
from densecap.formats import AnnotationSource, GivenFields
from densecap.pipeline.loop import Run
from densecap.pipeline.options import Inputs, Options, gathered
from densecap.pipeline.results import Results
from densecap.proposals import Proposer, RankingProposer, load_proposer
from densecap.registry import DEFAULT_PROPOSER
from densecap.system.files import PathLike, Paths

Several = list[Any] | tuple[PathLike, ...] | set[Any] | Iterator[PathLike]  # but not a str


# The overloads' keywords. A lone path may be a folder, which is why its overload adds `Any`.
class _Inputs(TypedDict, total=False):
    output: Paths
    features: Paths
    speech: PathLike | None
    only: AnnotationSource | None
    split: str | None
    fields: GivenFields
    references: AnnotationSource | None
    skip_missing: bool
    fps: float | None


class _CaptionInputs(_Inputs, total=False):
    segments: AnnotationSource | None


class _ProposeInputs(_Inputs, total=False):
    top: int | None


class _Finding(TypedDict, total=False):
    proposer: PathLike | Proposer | None
    granularity: str
    overlap: bool
    min_length: float | None
    max_events: int | None
    backbones: str | Sequence[str]
    device: str
    precision: str


class _Captioning(TypedDict, total=False):
    captioners: Choice | Sequence[Choice]
    quality: str | None
    fusion: str
    fusion_weights: Sequence[float] | None
    prompt: str | None
    frames: int | None
    max_tokens: int | None
    beam_size: int | None
    server: str | None
    concurrency: int | None
    min_score: float
    merge: bool


class _Caption(_CaptionInputs, _Finding, _Captioning): ...


class _Propose(_ProposeInputs, _Finding, _Captioning): ...


@overload
def caption(videos: PathLike, **keywords: Unpack[_Caption]) -> list[Event] | Any: ...
@overload
def caption(videos: Several = (), **keywords: Unpack[_Caption]) -> Results[Event]: ...
def caption(
    videos: Paths = (),
    *,
    output: Paths = (),
    captioners: Choice | Sequence[Choice] = (),
    quality: str | None = None,
    fusion: str = "late",
    fusion_weights: Sequence[float] | None = None,
    prompt: str | None = None,
    frames: int | None = None,
    max_tokens: int | None = None,
    beam_size: int | None = None,
    server: str | None = None,
    concurrency: int | None = None,
    min_score: float = 0.0,
    merge: bool = True,
    segments: AnnotationSource | None = None,
    proposer: PathLike | Proposer | None = None,
    granularity: str = "events",
    overlap: bool = False,
    min_length: float | None = None,
    max_events: int | None = None,
    references: AnnotationSource | None = None,
    features: Paths = (),
    speech: PathLike | None = None,
    only: AnnotationSource | None = None,
    split: str | None = None,
    fields: GivenFields = None,
    skip_missing: bool = False,
    backbones: str | Sequence[str] = (),
    fps: float | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> list[Event] | Results[Event]:
    """Find the events in videos, and write a sentence for each.

    One video file gives its events in order of time. A folder, a list or a store gives `Results`.

    Args:
        videos: A video file, a folder, or a list of them. Leave it out to do all of `features`.
        output: Files to write, each in the format that its extension names.
        captioners: Names, model files or `Captioner` objects. Several are fused.
        quality: "fast", "default" or "best", in place of naming a captioner.
        fusion: "late" averages next-token probabilities; "none" takes one captioner.
        fusion_weights: One for each captioner; equal if left out.
        prompt: What a vision-language model is asked. It may hold {previous}, {start}, {end} and
            {speech}.
        frames: How many frames of an event it sees.
        max_tokens: Keep its whole reply, up to this length, and not only the first sentence.
        beam_size: How many sentences the search keeps in play; 1 is greedy decoding.
        server: The base address for the captioner "server:MODEL".
        concurrency: How many requests it is sent at once; 4 if left out.
        min_score: Drop the events that score less.
        merge: Join neighbours that get the same sentence.
        segments: Caption these segments as they are, in place of a proposer's.
        proposer: A name, a model file or a `Proposer` object.
        granularity: How finely a video is divided: "shots", "events" or "chapters".
        overlap: Allow events inside events.
        min_length: The shortest event, in seconds.
        max_events: The most events in one video.
        references: Labels to show beside the results on an HTML page.
        features: Stores to read features from, rather than compute them.
        speech: Listen too: "whisper", "whisper:NAME", "embedded", or transcripts' file or folder.
        only: Do just the videos that these annotations list.
        split: Take this split of the annotations.
        fields: The keys of annotations in an unknown layout, as in "start=t0,end=t1,unit=ms".
        skip_missing: Go on without listed videos that are not found.
        backbones: The networks that make features, each as NAME or NAME=WEIGHTS.
        fps: Read folders of numbered pictures as videos, at this rate.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "int8".
    """
    return gathered(Pipeline, locals())._caption(gathered(Inputs, locals()))


@overload
def propose(videos: PathLike, **keywords: Unpack[_Propose]) -> list[Segment] | Any: ...
@overload
def propose(videos: Several = (), **keywords: Unpack[_Propose]) -> Results[Segment]: ...
def propose(
    videos: Paths = (),
    *,
    output: Paths = (),
    top: int | None = None,
    proposer: PathLike | Proposer | None = None,
    granularity: str = "events",
    overlap: bool = False,
    min_length: float | None = None,
    max_events: int | None = None,
    references: AnnotationSource | None = None,
    features: Paths = (),
    speech: PathLike | None = None,
    only: AnnotationSource | None = None,
    split: str | None = None,
    fields: GivenFields = None,
    skip_missing: bool = False,
    backbones: str | Sequence[str] = (),
    fps: float | None = None,
    device: str = "auto",
    precision: str = "auto",
    **unused: Unpack[_Captioning],
) -> list[Segment] | Results[Segment]:
    """Find the events that `caption` would describe, without sentences.

    Args:
        videos: A video file, a folder, or a list of them. Leave it out to do all of `features`.
        output: Files to write, each in the format that its extension names.
        top: Give this many of the best candidates instead, best first.
        proposer: A name, a model file or a `Proposer` object.
        granularity: How finely a video is divided: "shots", "events" or "chapters".
        overlap: Allow events inside events.
        min_length: The shortest event, in seconds.
        max_events: The most events in one video.
        references: Labels to show beside the results on an HTML page.
        features: Stores to read features from, rather than compute them.
        speech: Listen too: "whisper", "whisper:NAME", "embedded", or transcripts' file or folder.
        only: Do just the videos that these annotations list.
        split: Take this split of the annotations.
        fields: The keys of annotations in an unknown layout, as in "start=t0,end=t1,unit=ms".
        skip_missing: Go on without listed videos that are not found.
        backbones: The networks that make features, each as NAME or NAME=WEIGHTS.
        fps: Read folders of numbered pictures as videos, at this rate.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "int8".
        unused: The keywords that choose a captioner, so that one set serves both verbs.
    """
    for name in unused.keys() - _Captioning.__annotations__.keys():
        raise TypeError(f"propose() got an unexpected keyword argument '{name}'")
    pipeline = gathered(Pipeline, locals())
    return pipeline._propose(gathered(Inputs, locals()), top)


class Pipeline(Options):
    """Takes those keywords of `densecap.caption` that choose models; its methods take the rest.

    Each model is loaded when it is first needed, and then kept.
    """

    @overload
    def caption(
        self, videos: PathLike, **keywords: Unpack[_CaptionInputs]
    ) -> list[Event] | Any: ...
    @overload
    def caption(
        self, videos: Several = (), **keywords: Unpack[_CaptionInputs]
    ) -> Results[Event]: ...
    def caption(
        self,
        videos: Paths = (),
        *,
        output: Paths = (),
        segments: AnnotationSource | None = None,
        references: AnnotationSource | None = None,
        features: Paths = (),
        speech: PathLike | None = None,
        only: AnnotationSource | None = None,
        split: str | None = None,
        fields: GivenFields = None,
        skip_missing: bool = False,
        fps: float | None = None,
    ) -> list[Event] | Results[Event]:
        """As `densecap.caption`."""
        return self._caption(gathered(Inputs, locals()))

    @overload
    def propose(
        self, videos: PathLike, **keywords: Unpack[_ProposeInputs]
    ) -> list[Segment] | Any: ...
    @overload
    def propose(
        self, videos: Several = (), **keywords: Unpack[_ProposeInputs]
    ) -> Results[Segment]: ...
    def propose(
        self,
        videos: Paths = (),
        *,
        output: Paths = (),
        top: int | None = None,
        references: AnnotationSource | None = None,
        features: Paths = (),
        speech: PathLike | None = None,
        only: AnnotationSource | None = None,
        split: str | None = None,
        fields: GivenFields = None,
        skip_missing: bool = False,
        fps: float | None = None,
    ) -> list[Segment] | Results[Segment]:
        """As `densecap.propose`."""
        return self._propose(gathered(Inputs, locals()), top)

    def _caption(self, inputs: Inputs) -> Any:
        if inputs.segments is not None and (self.proposer or self.story):
            names = ", ".join(f"`{name}`" for name in [*self.story] or ["proposer"])
            raise UsageError(f"`segments` takes the proposer's place. Leave out {names}.")
        if "{speech}" in (self.prompt or "") and not inputs.speech:
            raise UsageError("The prompt holds {speech}. Say where it comes from with `speech`.")
        run, with_frames = Run(self, inputs), bool(inputs.videos)
        proposer = self._proposer if inputs.segments is None else None
        if with_frames not in self._captioners:
            self._captioners[with_frames] = Loader(self.compute, self, with_frames).chosen()
        return run.do(proposer, self._captioners[with_frames])

    def _propose(self, inputs: Inputs, top: int | None) -> Any:
        require_range("`top`", top, 1)
        if top is not None and self.story:
            raise UsageError(f"`top` lists candidates as they are. Leave out `{min(self.story)}`.")
        return Run(self, inputs, top).do(self._proposer, None)

    @cached_property
    def _proposer(self) -> RankingProposer:
        return load_proposer(self.proposer or DEFAULT_PROPOSER, self.compute)

    @cached_property
    def _captioners(self) -> dict[bool, BatchCaptioner]:
        return {}
