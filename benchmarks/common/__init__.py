"""What the benchmarks share: where the data is, a stopwatch, and Markdown tables."""

import argparse
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import platformdirs


def parser(description: str | None) -> argparse.ArgumentParser:
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument(
        "--data",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "shared" / "data",
        help="the folder that holds msrvtt/ and activitynet/ (see docs/benchmarks.md)",
    )
    flags.add_argument(
        "--work",
        type=Path,
        default=platformdirs.user_cache_path("densecap-benchmarks"),
        help="where features, models and generated videos are kept between runs",
    )
    return flags


def need(path: Path) -> Path:
    if not path.exists():
        raise SystemExit(f"Skipped: this benchmark needs {path}. See docs/benchmarks.md.")
    return path


def best_seconds(*jobs: Callable[[], object], rounds: int = 3) -> list[float]:
    """The fastest time of each job. They take turns, so that a busy moment hits all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            began = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - began)
    return best


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
