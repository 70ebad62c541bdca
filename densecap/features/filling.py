"""Long runs over many files: progress, bad files, resuming, and dividing the work."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from densecap.errors import DensecapError, InputError
from densecap.features.computing import Encoder, Job, Outcome, compute_features
from densecap.features.spec import FeatureSpec
from densecap.features.store import Store
from densecap.system import distributed
from densecap.system.console import progress
from densecap.video import VideoFile


@dataclass(frozen=True)
class Filled:
    """The ids of videos that were computed, that the store already had, and that failed."""

    done: tuple[str, ...]
    kept: tuple[str, ...]
    failures: dict[str, str]


def fill(
    store: Store,
    files: Mapping[str, VideoFile],
    specs: Sequence[FeatureSpec],
    encoder: Callable[[FeatureSpec], Encoder],
    precision: str,
) -> Filled:
    done: list[str] = []
    failures: dict[str, str] = {}
    fatal = None
    try:
        for spec in specs:
            store.add_shelf(spec)
        jobs = {}
        for id in distributed.my_share(list(files)):
            if missing := [one for one in specs if not store.holds(id, one, files[id], precision)]:
                jobs[id] = Job(files[id], {spec: encoder(spec) for spec in missing})
        for id, outcome in run_jobs(jobs):
            if isinstance(outcome, InputError):
                failures[id] = str(outcome)
                continue
            for features in outcome.values():
                store.write(id, features, files[id], precision)
            done.append(id)
    except DensecapError as error:
        fatal = error  # torchrun kills the other processes when one fails: wait for them
    shares = distributed.gather((done, failures, fatal))
    for *_, fault in shares:
        if fault:
            raise fault
    computed = {id for share in shares for id in share[0]}
    failures = {id: message for share in shares for id, message in share[1].items()}
    return Filled(
        tuple(id for id in files if id in computed),
        tuple(id for id in files if id not in computed and id not in failures),
        {id: failures[id] for id in files if id in failures},
    )


def run_jobs(jobs: Mapping[str, Job]) -> Iterator[tuple[str, Outcome]]:
    """Each job's outcome, with progress measured in the bytes of the files."""
    shown: Counter[VideoFile] = Counter()
    with progress("Extracting", sum(job.file.weight for job in jobs.values())) as advance:

        def show(file: VideoFile, share: float) -> None:
            reached = round(share * file.weight)
            advance(reached - shown[file])
            shown[file] = reached

        with closing(compute_features(list(jobs.values()), show)) as outcomes:
            for (id, job), outcome in zip(jobs.items(), outcomes, strict=True):
                show(job.file, 1)
                job.file.forget()
                yield id, outcome
