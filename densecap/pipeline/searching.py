"""The verb `search`."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from densecap.errors import InputError, UsageError, require_range
from densecap.events import Event
from densecap.features import FeatureSpec, VideoLibrary
from densecap.features.backbones import load_backbone
from densecap.features.backbones.siglip import SIGLIP, STREAM, TextTower
from densecap.features.foreign import foreign_shelves
from densecap.features.store import Store
from densecap.formats import (
    Annotations,
    AnnotationSource,
    GivenFields,
    IdIndex,
    VideoResult,
    read_annotations,
)
from densecap.pipeline.jobs import Durations
from densecap.pipeline.outputs import Outputs
from densecap.retrieval import CaptionIndex, Hit, Ranking
from densecap.speech import Transcript
from densecap.speech.sources import is_recognised
from densecap.system.console import log, some_of
from densecap.system.devices import Compute, choose_compute
from densecap.system.files import PathLike, Paths, listed, paths_among
from densecap.system.threads import sharing_cores


class Hits(list[Hit]):
    """Best first. `failures` says, by id, why a video could not be searched."""

    def __init__(self, hits: Iterable[Hit], failures: dict[str, str]) -> None:
        super().__init__(hits)
        self.failures = failures


class _Keywords(TypedDict, total=False):
    features: Paths
    events: AnnotationSource | None
    speech: PathLike | None
    fields: GivenFields
    top: int
    output: Paths
    backbones: str | Sequence[str]
    fps: float | None
    device: str
    precision: str


@overload
def search(query: str, videos: Paths = (), **keywords: Unpack[_Keywords]) -> Hits: ...
@overload
def search(
    query: list[str] | tuple[str, ...], videos: Paths = (), **keywords: Unpack[_Keywords]
) -> list[Hits]: ...
@sharing_cores()
def search(
    query: str | Sequence[str],
    videos: Paths = (),
    *,
    features: Paths = (),
    events: AnnotationSource | None = None,
    speech: PathLike | None = None,
    fields: GivenFields = None,
    top: int = 10,
    output: Paths = (),
    backbones: str | Sequence[str] = (),
    fps: float | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Hits | list[Hits]:
    """Find the moments that a text describes, across all the videos: a list of `Hit`, best first.

    A video that cannot be read is left out, and named in the list's `failures`.

    Args:
        query: What would be seen. A list of queries gives a list of hits for each.
        videos: A video file, a folder, or a list of them. Leave it out to search all of `features`.
        features: Stores of SigLIP's features. Those that `videos` lack are added to the first.
        events: Captions, whose words are matched too. They can also be searched alone.
        speech: Match what is said too: "whisper", "embedded", or transcripts' file or folder.
        fields: The keys of annotations in an unknown layout, as in "start=t0,end=t1,unit=ms".
        top: The most hits for a query.
        output: Files to write, each in the format that its extension names.
        backbones: Another SigLIP model, as "siglip=NAME" or "siglip=FOLDER".
        fps: Read folders of numbered pictures as videos, at this rate.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "int8".
    """
    queries, videos, stores = listed(query), listed(videos), paths_among(*listed(features))
    if not queries or not all(isinstance(q, str) and any(map(str.isalnum, q)) for q in queries):
        raise UsageError("The query is empty. Say what to find, as in 'a person opens a door'.")
    if not videos and not stores and events is None and not speech:
        raise UsageError("After the query, name videos, or give `features` or `events`.")
    require_range("`top`", top, 1)
    compute = choose_compute(device, precision)
    is_new = videos and stores and _is_new(stores[0])
    readable = stores[1:] if is_new and not is_recognised(speech) else stores
    library = VideoLibrary(
        videos,
        readable,
        speech=speech,
        fields=fields,
        backbones=backbones,
        compute=compute,
        fps=fps,
    )
    has_rows = any(shelf.spec.backbone == SIGLIP for shelf in library.shelves)
    has_only_words = speech and not has_rows and not library.files(library.ids)
    spec = _spec(library, stores) if (videos or stores) and not has_only_words else None
    given = None if events is None else read_annotations(events, Durations(library), fields)
    run = _Search(queries, library, top, given)
    outputs = Outputs(output, run.ids, fps)
    outputs.check(library.paths, paths_among(events, *stores), sentences=True)
    if spec is None:
        run.match_captions()
    else:
        with tempfile.TemporaryDirectory() as passing:
            run.extract(spec, stores[0] if stores else Path(passing))
            run.match_rows(spec, _text_tower(spec, spec.source, compute), outputs.pictures)
    if outputs.paths:
        model = {"backbone": spec.source, "weights": spec.weights} if spec else {}
        options = {"top": top, "precision": precision, "events": run.captions_source}
        outputs.write(run.results(outputs.pictures), {"queries": queries} | model | options)
    found = [Hits(hits, run.failures | outputs.failures) for hits in run.hits]
    return found[0] if isinstance(query, str) else found


def _is_new(store: Path) -> bool:
    if store.is_dir() and (Store(store).shelves() or Store(store).has_only_transcripts()):
        return False
    if store.exists() and foreign_shelves(store):  # ours beside them would hide them
        raise UsageError(f"{store} holds other programs' features. Give `features` a new folder.")
    return True


def _spec(library: VideoLibrary, stores: Sequence[Path]) -> FeatureSpec:
    """The rows that are named, or else stored, or else the usual ones."""
    named = library.named_specs()
    if named and not any(spec.backbone == SIGLIP for spec in named):
        raise UsageError("Only SigLIP's features can be searched. Leave out `backbones`.")
    if named or any(shelf.spec.backbone == SIGLIP for shelf in library.shelves):
        return library.spec(STREAM)
    if not library.paths:
        raise UsageError(
            f"{some_of(list(map(str, stores)))} holds no SigLIP features, which search needs. Name "
            "the videos too, once, and they are added; or extract with `backbones='siglip'`."
        )
    return load_backbone(SIGLIP).spec(STREAM)


@lru_cache(maxsize=1)
def _text_tower(spec: FeatureSpec, source: str | None, compute: Compute) -> TextTower:
    """Kept for the next query. `source` is part of the key, as specs are equal without it."""
    return TextTower(spec, compute)


class _Search:
    def __init__(
        self, queries: list[str], library: VideoLibrary, top: int, given: Annotations | None
    ) -> None:
        self.queries, self.library = queries, library
        self.captions_source = given and given.source
        self.ids = list(library.ids or (given.videos if given else ()))
        self.durations: dict[str, float] = {}
        self.failures: dict[str, str] = {}
        self.transcripts: dict[str, Transcript] = {}
        texts = self._captions(given) if given else {}
        for id in self.ids if library.speech else ():
            texts[id] = [*texts.get(id, ()), *self._sentences(id)]
        index = CaptionIndex(texts)
        self.rankings = [Ranking(top, index.matches(query)) for query in queries]
        self.hits: list[list[Hit]] = []
        self.curves: dict[str, dict[str, Any]] = {}

    def _sentences(self, id: str) -> list[Event]:
        try:
            video = self.library.video(id)
            self.transcripts[id], self.durations[id] = video.transcript, video.duration
        except InputError as error:
            self.failures[id] = str(error)
            return []
        return video.transcript.sentences

    def _captions(self, given: Annotations) -> dict[str, list[Event]]:
        """By the ids of the videos searched. A sentence without times covers its whole video."""
        captions, index = {}, IdIndex(self.ids)
        for name, labels in given.videos.items():
            id = self.ids[0] if given.anonymous and len(self.ids) == 1 else index.find(name)
            if id is None:
                continue
            end = labels.duration or max((event.end for event in labels.events), default=0.0)
            whole = np.inf if self.library.ids else end
            timed = [*labels.events, *(Event(0, whole, text) for text in labels.descriptions)]
            timed += [Event(e.start, e.end, e.speech) for e in labels.events if e.speech]
            captions[id] = [event for event in timed if event.sentence and event.end]
            self.durations[id] = end
        if not any(captions.values()):
            raise UsageError(
                f"{given.source} has no timed sentences for {some_of(self.ids) or 'any video'}. "
                "Give `events` what caption wrote for the same videos."
            )
        return captions

    def extract(self, spec: FeatureSpec, store: Path) -> None:
        ids = self.ids if self.library.paths else ()
        if missing := [id for id in ids if not self.library.video(id).is_stored(spec)]:
            self.failures |= self.library.cache(missing, [spec], store).failures

    def match_rows(self, spec: FeatureSpec, tower: TextTower, curves: bool) -> None:
        """One video's rows are in memory at a time."""
        texts = tower.embed(self.queries)
        for id in [id for id in self.ids if id not in self.failures]:
            try:
                video = self.library.video(id)
                if self.library.speech and not video.has_pictures:
                    continue
                features, self.durations[id] = video.features(spec), video.duration
            except InputError as error:
                self.failures[id] = str(error)
                continue
            strengths = [
                ranking.add_rows(id, video.duration, features, text)
                for ranking, text in zip(self.rankings, texts, strict=True)
            ]
            if curves:
                self.curves[id] = {"match": tower.probability(np.max(strengths, axis=0))}
        if len(self.failures) == len(self.ids):
            first, *rest = [*self.failures.values()] or ["The store is empty. Name the videos too."]
            raise InputError(first + f" The {len(rest)} other videos failed too." * bool(rest))
        self.hits = [
            [replace(hit, score=float(tower.probability(hit.score))) for hit in ranking.hits]
            for ranking in self.rankings
        ]

    def match_captions(self) -> None:
        for ranking, query in zip(self.rankings, self.queries, strict=True):
            for id in self.ids:
                ranking.add_captions(id)
            if not ranking.hits:
                log.warning("No caption has a word of '%s'. Name the videos to search them.", query)
        self.hits = [ranking.hits for ranking in self.rankings]

    def results(self, pictures: bool) -> list[VideoResult]:
        """Of the videos with hits, in the order of their best. A hit's sentence is its query."""
        ranked: dict[str, dict[int, Event]] = defaultdict(dict)
        pairs = zip(self.queries, self.hits, strict=True)
        for rank, (query, hit) in enumerate(((q, hit) for q, hits in pairs for hit in hits), 1):
            event, heard = (
                Event(hit.start, hit.end, query, hit.score),
                self.transcripts.get(hit.video),
            )
            ranked[hit.video][rank] = replace(event, speech=heard.said(event) if heard else None)
        results = []
        for id, events in ranked.items():
            result = VideoResult(id, self.durations[id], (*events.values(),), ranks=(*events,))
            result = replace(result, curves=self.curves.get(id, {}))
            if self.library.paths:
                video, thumbnails = self.library.video(id), []
                middles = [(event.start + event.end) / 2 for event in result.events]
                with suppress(InputError):  # the hits are worth their page without them
                    thumbnails = video.thumbnails(middles) if pictures else []
                result = replace(result, path=video.path, thumbnails=tuple(thumbnails))
            results.append(result)
        return results
