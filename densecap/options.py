"""Every option, declared once. The commands' flags and the verbs' keywords are made from these."""

import inspect
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, wraps
from numbers import Integral, Real
from typing import TYPE_CHECKING, Annotated, Any, Concatenate, ParamSpec, TypeVar, Union

from densecap.errors import UsageError, require_range, unknown
from densecap.formats import AnnotationSource, GivenFields
from densecap.system.files import PathLike, Paths, listed, paths_among

if TYPE_CHECKING:  # these import torch, which the help and the scorer do without
    from densecap.captioners.base import Captioner
    from densecap.proposals import Proposer
    from densecap.system.devices import Compute

P = ParamSpec("P")
T = TypeVar("T")
Given = TypeVar("Given", bound="Options")
Choice = Union[PathLike, "Captioner"]

MAX_FRAMES = 32
MEANING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SERVER_EXAMPLE = "`captioners='server:MODEL'` `server='http://127.0.0.1:8080/v1'`"
_ADDRESS = re.compile(r"(?:server:|vlm:)?(?:https?://|(?:localhost|[\d.]{7,}):\d)", re.IGNORECASE)


@dataclass(frozen=True)
class Flag:
    """`value` is as the help shows it: N counts, a|b chooses, and ... may be repeated.

    `name` is how the command line spells it, where that is not the keyword with dashes. Without
    dashes, it is an argument.
    """

    value: str
    help: str
    name: str | None = None
    least: float | None = None
    most: float = math.inf

    def check(self, keyword: str, given: Any) -> None:
        if self.least is not None:
            require_range(f"`{keyword}`", given, self.least, self.most)
        choices = self.value.split("|")
        if self.value.islower() and given is not None and str(given) not in choices:
            raise unknown(f"`{keyword}`", given, choices)


@dataclass(frozen=True, eq=False)
class Options:
    def __post_init__(self) -> None:
        for name, flag in self.flags():
            given = getattr(self, name)
            if isinstance(given, Iterator):  # such as Path.glob gives, it can be read only once
                object.__setattr__(self, name, given := list(given))
            flag.check(name, given)

    @classmethod
    def flags(cls) -> list[tuple[str, Flag]]:
        declared: Any = fields(cls)
        return [(field.name, field.type.__metadata__[0]) for field in declared]

    def part(self, kind: type[Given], **changes: Any) -> Given:
        """The options that `kind` shares with these."""
        shared = {name: getattr(self, name) for name, _ in kind.flags() if hasattr(self, name)}
        return kind(**shared | changes)

    def given(self, *names: str) -> dict[str, Any]:
        """Those of `names` that differ from their defaults."""
        usual = {field.name: field.default for field in fields(self)}
        return {name: value for name in names if (value := getattr(self, name)) != usual[name]}


def verb(kind: Callable[P, Given]) -> Callable[[Callable[[Given], T]], Callable[P, T]]:
    """Makes a function of one `Options` take its fields instead."""

    def decorate(function: Callable[[Given], T]) -> Callable[P, T]:
        return _described(wraps(function)(lambda *a, **k: function(kind(*a, **k))), kind)

    return decorate


def method(
    kind: Callable[P, Given],
) -> Callable[[Callable[[Any, Given], T]], Callable[Concatenate[Any, P], T]]:
    def decorate(function: Callable[[Any, Given], T]) -> Callable[Concatenate[Any, P], T]:
        call = wraps(function)(lambda self, *a, **k: function(self, kind(*a, **k)))
        return _described(call, kind, inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY))

    return decorate


def _described(function: Any, kind: Any, *first: inspect.Parameter) -> Any:
    parameters, flags = inspect.signature(kind).parameters.values(), dict(kind.flags())
    typed = [one.replace(annotation=one.annotation.__origin__) for one in parameters]
    lines = "".join(f"\n    {one.name}: {flags[one.name].help}" for one in parameters)
    function.__signature__, function.options = inspect.Signature([*first, *typed]), kind
    function.__doc__ = f"{inspect.getdoc(function)}\n\nArgs:{lines}"
    return function


Videos = Annotated[Paths, Flag("VIDEO...", "Files, folders, or @FILE for a list of them.", "VIDEO")]
Captioners = Annotated[
    Choice | Sequence[Choice],
    Flag("NAME|FILE...", "See `densecap list`. Several are fused.", "--captioner"),
]
Prompt = Annotated[
    str | None, Flag("TEXT", "What a VLM is asked. It may hold {previous}, {speech} or {screen}.")
]
Frames = Annotated[
    int | None, Flag("N", "How many frames of an event a VLM sees.", least=1, most=MAX_FRAMES)
]
MaxEvents = Annotated[int | None, Flag("N", "The most events in one video.", least=1)]
Streams = Annotated[
    str | Sequence[str], Flag("NAME...", "Kinds of features, such as frame or flow.", "--stream")
]
Split = Annotated[str | None, Flag("SPLIT", "Take this split of the annotations.")]
Fields = Annotated[
    GivenFields, Flag("NAME=KEY,NAME=KEY", "The keys of annotations in an unknown layout.")
]
Fps = Annotated[float | None, Flag("X", "Read folders of numbered pictures at this rate.")]
Screen = Annotated[bool, Flag("", "Read the text on the screen too.")]
SkipMissing = Annotated[bool, Flag("", "Go on without listed videos that cannot be found.")]
Overwrite = Annotated[
    bool, Flag("", "Replace an output that densecap did not write, or that was edited since.")
]
Labels = Annotated[
    AnnotationSource, Flag("FILE", "A data set's file, or your own labels.", "ANNOTATIONS")
]
ModelOutput = Annotated[PathLike, Flag("FILE", "The model file to write.", "--output -o")]


@dataclass(frozen=True, eq=False, kw_only=True)
class Networks(Options):
    backbones: Annotated[
        str | Sequence[str],
        Flag("NAME[=WEIGHTS]...", "The networks that make features.", "--backbone"),
    ] = ()
    device: Annotated[str, Flag("DEVICE", "auto, cpu, cuda, cuda:N or mps.")] = "auto"
    precision: Annotated[str, Flag("auto|float32|bfloat16|int8", "Of the networks.")] = "auto"

    @cached_property
    def compute(self) -> "Compute":
        from densecap.system.devices import choose_compute

        return choose_compute(self.device, self.precision)


@dataclass(frozen=True, eq=False, kw_only=True)
class Reading(Options):
    speech: Annotated[
        Paths | None, Flag("SOURCE", "Listen too: whisper[:NAME], embedded, or transcripts' path.")
    ] = None
    language: Annotated[
        str | None, Flag("CODE", "What is spoken, such as de; else it is found.")
    ] = None
    audio_track: Annotated[int | None, Flag("N", "Which sound track, from 0.", least=0)] = None
    fps: Fps = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Sources(Reading):
    features: Annotated[
        Paths, Flag("STORE...", "Stores to read features from. The first keeps new ones.")
    ] = ()
    fields: Fields = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Writing(Options):
    output: Annotated[
        Paths,
        Flag("OUT...", "Files to write: .json, .csv, .srt, .html, .mp4 and more.", "--output -o"),
    ] = ()
    overwrite: Overwrite = False


@dataclass(frozen=True, eq=False)
class NamedVideos(Options):
    videos: Videos = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Inputs(Sources, Writing, NamedVideos):
    """Which videos a call is about, and where its results go."""

    only: Annotated[AnnotationSource | None, Flag("FILE", "Do just the videos listed here.")] = None
    split: Split = None
    skip_missing: SkipMissing = False
    references: Annotated[
        AnnotationSource | None, Flag("FILE", "Labels to show beside the results on a page.")
    ] = None
    screen: Screen = False
    append: Annotated[bool, Flag("", "Add only the videos that the output lacks.")] = False
    shard: Annotated[str | None, Flag("I/N", "Do only part I of N of the videos, from 0.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.append and (self.overwrite or not self.output):
            raise UsageError("`append` adds to an `output`. Name one, and leave out `overwrite`.")
        if self.shard is not None:
            part = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(self.shard))
            if not part or int(part[1]) >= int(part[2]):
                raise UsageError(f"`shard` is '{self.shard}'. Of four parts, give 0/4 to 3/4.")
        if not self.videos and not self.features and not self.speech:
            raise UsageError("Name a video or a folder of videos, or a store with `features`.")

    @property
    def is_one_file(self) -> bool:
        is_list = isinstance(self.videos, str) and self.videos.startswith("@")
        return any(p.is_file() if is_list else not p.is_dir() for p in paths_among(self.videos))


@dataclass(frozen=True, eq=False, kw_only=True)
class CaptionInputs(Inputs):
    segments: Annotated[
        AnnotationSource | None, Flag("FILE", "Caption these segments, as they are.")
    ] = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ProposeInputs(Inputs):
    top: Annotated[int | None, Flag("N", "List the N best candidates instead.", least=1)] = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding(Options):
    proposer: Annotated[
        Union[PathLike, "Proposer", None], Flag("NAME|FILE", "See `densecap list`.")
    ] = None
    granularity: Annotated[str, Flag("shots|events|chapters", "How finely to divide.")] = "events"
    overlap: Annotated[bool, Flag("", "Allow events inside events.")] = False
    min_length: Annotated[float | None, Flag("X", "The shortest event, in seconds.", least=0)] = (
        None
    )
    max_events: MaxEvents = None
    keep_idle: Annotated[bool, Flag("", "Keep the time in which a camera sees nothing.")] = False

    @property
    def selection(self) -> dict[str, Any]:
        """Those of `select_events`' keywords that were given."""
        return self.given("granularity", "overlap", "min_length", "max_events", "keep_idle")


@dataclass(frozen=True, eq=False, kw_only=True)
class Asking(Options):
    captioners: Captioners = ()
    prompt: Prompt = None
    server: Annotated[str | None, Flag("URL", "The address of the captioner server:MODEL.")] = None
    concurrency: Annotated[
        int | None, Flag("N", "How many requests it is sent at once; 4 if left out.", None, 1, 256)
    ] = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Captioning(Asking):
    quality: Annotated[str | None, Flag("fast|default|best", "Trade time for truth.")] = None
    fusion: Annotated[str, Flag("late|none", "none takes the first view or stream alone.")] = "late"
    fusion_weights: Annotated[
        Sequence[float] | None, Flag("X,X", "One for each captioner; equal if left out.")
    ] = None
    frames: Frames = None
    max_tokens: Annotated[
        int | None, Flag("N", "Keep a whole reply, up to this long.", least=1, most=100_000)
    ] = None
    beam_size: Annotated[int | None, Flag("N", "1 is greedy decoding.", least=1, most=100)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        named, weighted = listed(self.captioners), self.fusion_weights is not None
        if any(isinstance(name, str) and _ADDRESS.match(name) for name in named):
            raise UsageError(f"An address is not a captioner. Give {SERVER_EXAMPLE}.")
        if weighted and not named:
            raise UsageError(
                "`fusion_weights` are for several captioners. Name each with `captioners`."
            )
        if self.fusion == "none" and (len(named) > 1 or weighted):
            raise UsageError(
                "`fusion='none'` takes one captioner and no weights. Use `fusion='late'`."
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class Models(Networks, Finding, Captioning):
    """Which models are used, and how."""

    min_score: Annotated[float, Flag("X", "Drop events that score less.", least=0, most=1)] = 0.0
    merge: Annotated[
        bool, Flag("", "Join neighbours whose sentences say the same.", "--merge/--no-merge")
    ] = True


@dataclass(frozen=True, eq=False)
class CaptionOptions(Models, CaptionInputs): ...


@dataclass(frozen=True, eq=False)
class ProposeOptions(Networks, Finding, ProposeInputs): ...


@dataclass(frozen=True, eq=False, kw_only=True)
class ChapterOptions(Networks, Asking, Inputs):
    max_events: MaxEvents = None


@dataclass(frozen=True, eq=False)
class _Converted(Options):
    inputs: Annotated[
        AnnotationSource, Flag("FILE...", "Results or labels, to be joined.", "INPUT")
    ]
    output: Annotated[Paths, Flag("OUT...", "Files to write; - is the table.", "--output -o")] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvertOptions(_Converted):
    videos: Annotated[Paths, Flag("PATH...", "The videos, for a page or for clips.")] = ()
    split: Split = None
    fields: Fields = None
    fps: Fps = None
    overwrite: Overwrite = False


@dataclass(frozen=True, eq=False)
class _Query(Options):
    query: Annotated[str | Sequence[str], Flag("TEXT", "What would be seen or said.", "QUERY")]


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchOptions(Networks, Sources, Writing, NamedVideos, _Query):
    events: Annotated[AnnotationSource | None, Flag("FILE", "Match these captions too.")] = None
    screen: Screen = False
    top: Annotated[int, Flag("N", "The most hits.", least=1)] = 10


@dataclass(frozen=True, eq=False)
class _Extracted(NamedVideos):
    output: Annotated[PathLike | None, Flag("FOLDER", "The store to write.", "--output -o")] = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ExtractOptions(Networks, Reading, _Extracted):
    streams: Streams = ()
    overwrite: Annotated[bool, Flag("", "Replace the features of another video of one name.")] = (
        False
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Learning(Networks, Sources):
    videos: Annotated[Paths, Flag("FOLDER...", "The videos that the annotations are about.")] = ()
    split: Split = None
    skip_missing: SkipMissing = False
    overwrite: Overwrite = False


@dataclass(frozen=True, eq=False)
class _Trained(Options):
    kind: Annotated[str, Flag("captioner|proposer", "What is trained: captioner or proposer.")]
    annotations: Labels
    output: ModelOutput


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainOptions(Learning, _Trained):
    model: Annotated[
        str | None, Flag("lstm-t|vit-lstm|lstm-lstm|vlm", "The captioner; lstm-t if left out.")
    ] = None
    frames: Frames = None
    vocabulary: Annotated[str | None, Flag("words|vlm", "vlm fuses with the built-ins.")] = None
    reward: Annotated[str | None, Flag("cider|meteor", "Learn by reinforcement.")] = None
    streams: Streams = ()
    validation: Annotated[
        AnnotationSource | None, Flag("FILE", "Validate on these, or else on videos held out.")
    ] = None
    validation_split: Annotated[str | None, Flag("SPLIT", "The split to validate on.")] = None
    preset: Annotated[str, Flag("paper|small", "The papers' sizes, or ones for a CPU.")] = "small"
    settings: Annotated[
        Mapping[str, object] | None, Flag("KEY=VALUE...", "Single settings to change.", "--set")
    ] = None
    epochs: Annotated[int | None, Flag("N", "The most passes over the data.")] = None
    seed: Annotated[int | None, Flag("N", "The same seed gives the same model.")] = None
    init: Annotated[PathLike | None, Flag("FILE", "A model to start from.")] = None
    resume: Annotated[bool, Flag("", "Go on with a run that was cut off.")] = False

    @property
    def changes(self) -> dict[str, object]:
        return {**(self.settings or {}), **self.given("epochs", "seed", "frames")}


@dataclass(frozen=True, eq=False)
class _Fused(Options):
    annotations: Labels
    captioners: Captioners
    output: ModelOutput


@dataclass(frozen=True, eq=False, kw_only=True)
class FuseOptions(Learning, _Fused):
    metric: Annotated[str, Flag("cider|meteor|bleu|rouge", "What the weights are for.")] = "cider"
    prompt: Prompt = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Scoring(Options):
    """None stands for the protocol's own default."""

    protocol: Annotated[
        str | None,
        Flag("2018|2021|soda|paragraph|clips|proposals", "Without it, what a paper reports."),
    ] = None
    tious: Annotated[Sequence[float] | None, Flag("X,X", "Thresholds of temporal overlap.")] = None
    max_proposals_per_video: Annotated[
        int | None, Flag("N", "The first events that count; for proposals, the average budget.")
    ] = None
    soda_references: Annotated[
        str, Flag("mean|merge|best", "How SODA uses several sets of references.")
    ] = "mean"
    split: Split = None
    fields: Fields = None
    engine: Annotated[
        str, Flag("native|reference", "reference is pycocoevalcap, and needs Java.")
    ] = "native"
    only_present: Annotated[bool, Flag("", "Leave out videos that the predictions lack.")] = False
    missing_as_zero: Annotated[bool, Flag("", "Count those as 0 in SODA and clips too.")] = False
    per_video: Annotated[bool, Flag("", "Also give each video's scores.")] = False
    sort: Annotated[
        str | None,
        Flag("METRIC", "Give each video's scores, by rising value or difference in this."),
    ] = None
    errors: Annotated[
        bool, Flag("", "Also say what is invented and missed, and what it costs.")
    ] = False
    output: Annotated[Paths, Flag("OUT...", "Write .html, .json or .csv too.", "--output -o")] = ()
    overwrite: Overwrite = False
    intervals: Annotated[bool, Flag("", "Also give 95% bootstrap intervals.")] = False
    controls: Annotated[bool, Flag("", "Also score shuffled and blind predictions.")] = False
    meaning: Annotated[
        bool | PathLike, Flag("[MODEL]", "Add the cosine of sentence embeddings. Put it last.")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "protocol", self.protocol and str(self.protocol))
        object.__setattr__(self, "tious", _as_thresholds(self.tious))
        limit = self.max_proposals_per_video
        if limit is not None and not (isinstance(limit, Integral) and 1 <= limit <= 10**9):
            raise UsageError(
                f"The most proposals per video is {limit!r}. Give a whole number from 1 to 10^9."
            )
        if self.meaning == "" or not isinstance(self.meaning, bool | str | os.PathLike | None):
            raise UsageError(f"`meaning` is {self.meaning!r}. Give a model's hub name or folder.")
        if self.only_present and self.missing_as_zero:
            raise UsageError("`only_present` and `missing_as_zero` contradict. Give one of them.")
        if self.controls and self.engine == "reference":
            raise UsageError(
                "`controls` scores dozens of systems, which is too much for the reference "
                "engine. Leave out `engine='reference'`: the native one gives the same scores."
            )

    @property
    def meaning_model(self) -> str:
        return MEANING_MODEL if self.meaning is True else str(self.meaning)


def _as_thresholds(tious: Iterable[float] | float | None) -> tuple[float, ...] | None:
    if tious is None:
        return None
    given = tuple(tious) if isinstance(tious, Iterable) else (tious,)
    if not given or not all(isinstance(tiou, Real) and 0 <= float(tiou) <= 1 for tiou in given):
        raise UsageError(f"The tIoU thresholds are {tious!r}. Give numbers from 0 to 1.")
    return tuple(map(float, given))


Predictions = Annotated[AnnotationSource, Flag("FILE", "What is scored.", "PREDICTIONS")]
References = Annotated[
    AnnotationSource, Flag("FILE...", "What is true: one set of labels or several.", "REFERENCE")
]


@dataclass(frozen=True, eq=False)
class ScoreOptions(Scoring):
    predictions: Predictions
    references: References


@dataclass(frozen=True, eq=False)
class CompareOptions(Scoring):
    predictions: Predictions
    baseline: Annotated[AnnotationSource, Flag("FILE", "Test the difference from these.")]
    references: References
