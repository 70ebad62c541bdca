"""The verb `search`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from densecap.errors import InputError, UsageError
from densecap.events import Event, Hit, Timeline
from densecap.features import FeatureSpec, Video, VideoLibrary
from densecap.features.backbones import load_backbone
from densecap.features.backbones.siglip import SIGLIP, STREAM, TextTower
from densecap.features.rows import own_streams
from densecap.formats import Annotations, IdIndex, read_annotations
from densecap.formats.terminal import matched
from densecap.guard import files_named
from densecap.jobs import Durations, Job, open_library
from densecap.options import SearchOptions, verb
from densecap.outputs import Outputs
from densecap.ranking import Ranking, TextIndex
from densecap.run import each_video
from densecap.sentences import split_sentences
from densecap.system import distributed
from densecap.system.console import log, some_of
from densecap.system.devices import Compute
from densecap.system.files import listed, paths_among, shareable
from densecap.system.process import sharing_cores
from densecap.text import Track


class Hits(list[Hit]):
    """Best first. `failures` says, by id, why a video could not be searched."""

    def __init__(self, hits: Iterable[Hit], failures: dict[str, str]) -> None:
        super().__init__(hits)
        self.failures = failures


@verb(SearchOptions)
@sharing_cores()
def search(options: SearchOptions) -> Any:
    """Find the moments that a text describes, across all the videos: a list of `Hit`, best first.

    A list of queries gives a list of hits for each. A video that cannot be read is left out, and
    named in the list's `failures`.
    """
    queries, stores = listed(options.query), paths_among(*listed(options.features))
    if not queries or not all(isinstance(q, str) and any(map(str.isalnum, q)) for q in queries):
        raise UsageError("The query is empty. Say what to find, as in 'a person opens a door'.")
    if not options.videos and not stores and options.events is None and not options.speech:
        raise UsageError("After the query, name videos, or give `features` or `events`.")
    library = open_library(options, options)
    if library.paths and stores and not library.store and not own_streams(stores[0]):
        library.keep_in(stores[0])  # which says why it cannot be
    has_rows = any(stream.spec.backbone == SIGLIP for stream in library.streams)
    has_only_words = (
        options.speech and not has_rows and not any(map(library.is_filmed, library.ids))
    )
    spec = _spec(library, stores) if (library.paths or stores) and not has_only_words else None
    given = None
    if options.events is not None:
        given = read_annotations(options.events, Durations(library), options.fields)
    ids = list(library.ids or (given.videos if given else ()))
    outputs = Outputs(options, ids, sentences=True, fps=options.fps)
    with outputs.holding(library.paths, [*library.files_read, *files_named(options)]):
        run = _Search(queries, library, ids, options.top, given)
        if spec is None:
            run.match_texts()
        else:
            run.match_rows(spec, _text_tower(spec, spec.source, options.compute), outputs.pictures)
        made = {"backbone": shareable(spec.source), "weights": spec.weights} if spec else {}
        made |= {
            "precision": options.precision,
            "events": shareable(given.source) if given else None,
        }
        timelines = run.timelines(outputs.pictures, {"queries": queries, "top": options.top} | made)
        failures = run.failures | outputs.write(timelines)
    found = [Hits(hits, failures) for hits in run.hits]
    return found[0] if isinstance(options.query, str) else found


def _spec(library: VideoLibrary, stores: Sequence[Path]) -> FeatureSpec:
    """The rows that are named, or else stored, or else the usual ones."""
    named = library.named_specs()
    if named and not any(spec.backbone == SIGLIP for spec in named):
        raise UsageError("Only SigLIP's features can be searched. Leave out `backbones`.")
    if named or any(stream.spec.backbone == SIGLIP for stream in library.streams):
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


def _tracks(job: Job, video: Video) -> tuple[Track, Track, float]:
    return video.speech, video.screen if video.is_read else Track(), video.duration


def _waiting(id: str, kind: str, events: Iterable[Event]) -> list[Hit]:
    timed = (event for event in events if event.sentence and event.end)
    return [Hit(id, e.start, e.end, 0.0, kind=kind, text=e.sentence) for e in timed]


def _parts(events: Iterable[Event], track: str, split: Callable[[str], list[str]]) -> list[Event]:
    """A result file does not tell when each was said or shown, only in which event."""
    return [
        Event(e.start, e.end, p.strip()) for e in events for p in split(getattr(e, track) or "")
    ]


class _Search:
    def __init__(
        self,
        queries: list[str],
        library: VideoLibrary,
        ids: list[str],
        top: int,
        given: Annotations | None,
    ) -> None:
        self.queries, self.library, self.ids = queries, library, ids
        self.durations: dict[str, float] = {}
        self.texts = self._given(given) if given else []
        jobs = [Job(id, id) for id in ids] if library.speech or library.screen else []
        found, self.failures = each_video(library, jobs, _tracks)
        self.transcripts = {id: heard for id, (heard, _, _) in found.items() if library.speech}
        for id, (heard, read, duration) in found.items():
            self.durations[id] = duration
            self.texts += _waiting(id, "speech", heard.sentences)
            self.texts += _waiting(id, "screen", read.cues)
        self.top = top
        self.hits: list[list[Hit]] = []
        self.curves: dict[str, dict[str, Any]] = {}

    def _given(self, given: Annotations) -> list[Hit]:
        """By the ids of the videos searched. A sentence without times covers its whole video."""
        texts, index = [], IdIndex(self.ids)
        for name, labels in given.videos.items():
            id = self.ids[0] if given.anonymous and len(self.ids) == 1 else index.find(name)
            if id is None:
                continue
            end = labels.duration or max((event.end for event in labels.events), default=0.0)
            whole = self._duration(id) or end if labels.descriptions else end
            timed = [*labels.events, *(Event(0, whole, text) for text in labels.descriptions)]
            texts += _waiting(id, "sentence", timed)
            if not self.library.speech:
                texts += _waiting(id, "speech", _parts(labels.events, "speech", split_sentences))
            if not self.library.screen:
                texts += _waiting(id, "screen", _parts(labels.events, "screen", str.splitlines))
            self.durations[id] = end
        if not texts:
            raise UsageError(
                f"{given.source} has no timed sentences for {some_of(self.ids) or 'any video'}. "
                "Give `events` what caption wrote for the same videos."
            )
        return texts

    def _duration(self, id: str) -> float | None:
        with suppress(InputError):  # which is reported when the video is searched
            return self.library.video(id).duration if id in self.library else None
        return None

    def _rankings(self, **how: Any) -> list[Ranking]:
        index = TextIndex(self.texts)
        return [Ranking(self.top, index.matches(query), **how) for query in self.queries]

    def match_rows(self, spec: FeatureSpec, tower: TextTower, curves: bool) -> None:
        """One video's rows are in memory at a time."""
        texts = tower.embed(self.queries)
        # Another SigLIP has another scale of cosines, and only its own word on what they mean.
        is_usual = spec.source == SIGLIP
        mine = self._rankings() if is_usual else self._rankings(scale=tower.probability, least=0)

        def match(job: Job, video: Video) -> None:
            if self.library.speech and not video.has_pictures:
                for ranking in mine:
                    ranking.add_texts(job.id)
                return
            video.store([spec])
            features, self.durations[job.id] = video.features(spec), video.duration
            scores = [
                ranking.add_rows(job.id, video.duration, features, text)
                for ranking, text in zip(mine, texts, strict=True)
            ]
            if curves:
                self.curves[job.id] = {"match": np.max(scores, axis=0)}

        jobs = [Job(id, id) for id in self.ids if id not in self.failures]
        self.failures |= each_video(self.library, jobs, match)[1]
        for rankings, durations, seen in distributed.gather((mine, self.durations, self.curves)):
            self.durations, self.curves = self.durations | durations, self.curves | seen
            for ours, theirs in zip(mine, rankings, strict=True):
                ours.add_hits(theirs.hits)
        if len(self.failures) == len(self.ids):
            first, *rest = [*self.failures.values()] or ["The store is empty. Name the videos too."]
            raise InputError(first + f" The {len(rest)} other videos failed too." * bool(rest))
        self.match_texts(mine)

    def match_texts(self, rankings: Sequence[Ranking] = ()) -> None:
        for ranking, query in zip(rankings or self._rankings(), self.queries, strict=True):
            for id in self.ids:
                if id not in self.failures:
                    ranking.add_texts(id, sentences=not rankings)
            self.hits.append(ranking.hits)
            if not ranking.hits:
                advice = "" if rankings else " Name the videos to search their pictures."
                log.warning("Nothing matches '%s'.%s", query, advice)

    def timelines(self, pictures: bool, provenance: dict[str, Any]) -> list[Timeline]:
        """Of the videos with hits, in the order of their best. A hit's sentence is its query."""
        ranked: dict[str, dict[int, Event]] = defaultdict(dict)
        pairs = zip(self.queries, self.hits, strict=True)
        for rank, (query, hit) in enumerate(((q, hit) for q, hits in pairs for hit in hits), 1):
            event = Event(hit.start, hit.end, query, hit.score, matched=matched(hit))
            heard = self.transcripts.get(hit.video)
            ranked[hit.video][rank] = replace(event, speech=heard.within(event) if heard else None)
        results = []
        for id, events in ranked.items():
            result = Timeline(id, self.durations[id], (*events.values(),), ranks=(*events,))
            result = replace(result, curves=self.curves.get(id, {}), provenance=provenance)
            if self.library.paths:
                video, thumbnails = self.library.video(id), []
                middles = [(event.start + event.end) / 2 for event in result.events]
                with suppress(InputError):  # the hits are worth their page without them
                    thumbnails = video.thumbnails(middles) if pictures else []
                result = replace(result, path=video.path, thumbnails=tuple(thumbnails))
            results.append(result)
        return results
