"""The one training loop: for every task, on one process or many, resumable after a kill."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from densecap.errors import DensecapError
from densecap.system import distributed
from densecap.system.console import log, progress
from densecap.system.devices import Compute
from densecap.training.task import LoopSettings, Task, TrainingState

FREE_ON_RESUME = ("epochs", "patience", "save_seconds")


@dataclass(frozen=True)
class TrainingReport:
    """The validation scores of every epoch, and which epoch was kept."""

    history: tuple[dict[str, float], ...]
    best_epoch: int
    metric: str
    best_score: float


def fit(
    task: Task,
    settings: LoopSettings,
    compute: Compute,
    *,
    run: Path,
    save: Callable[[], None],
    recipe: Mapping[str, str | float] | None = None,
    resume: bool = False,
    beat_start: bool = False,
) -> TrainingReport:
    """Train `task`, and leave it holding the weights of its best epoch.

    `save` is called whenever the task holds the best weights so far. The state goes to
    `RUN.state` and the curves to `RUN.logs`. A resumed run must have the same `recipe`. With
    `beat_start` the starting weights compete as epoch 0, so training cannot make them worse.
    """
    trainer = Trainer(task, settings, compute, run, save, recipe or {})
    position = trainer.resume() if resume else trainer.state.position
    if beat_start and not position.history:
        trainer.judge({})
    while position.epoch < settings.epochs:
        if position.epoch - position.best_epoch >= settings.patience:
            log.info("Stopping: no better %s in %d epochs", task.metric, settings.patience)
            break
        trainer.judge({"loss": trainer.train_epoch()})
    if position.best_epoch == 0:
        log.warning("No epoch beat the starting weights in %s, so those are kept.", task.metric)
    task.load_state_dict(trainer.state.best)
    task.eval()
    if distributed.rank() == 0:
        save()
    distributed.gather(None)  # no process goes on before the model is on disk
    return TrainingReport(
        tuple(position.history), position.best_epoch, task.metric, position.best_score
    )


class Trainer:
    def __init__(
        self,
        task: Task,
        settings: LoopSettings,
        compute: Compute,
        run: Path,
        save: Callable[[], None],
        recipe: Mapping[str, str | float],
    ) -> None:
        self.task, self.settings, self.compute, self.save = task, settings, compute, save
        self.state_path, self.logs_path = Path(f"{run}.state"), Path(f"{run}.logs")
        self.saved_at = time.monotonic()
        task.to(compute.device)
        self.weights = [weight for weight in task.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(
            self.weights, weight_decay=settings.weight_decay, fused=True
        )
        fixed = {k: v for k, v in asdict(settings).items() if k not in FREE_ON_RESUME}
        self.state = TrainingState(task, self.optimizer, {**fixed, **recipe, "examples": len(task)})
        self.losses_of: torch.nn.Module = task
        if distributed.world_size() > 1:
            distributed.join()
            self.losses_of = DistributedDataParallel(task, find_unused_parameters=True)

    def resume(self) -> Any:
        if self.state_path.exists():
            self.state.read(self.state_path)
            log.info("Resuming after step %d", self.state.position.step)
        else:
            log.warning("There is no %s to resume from: starting afresh.", self.state_path)
        return self.state.position

    def train_epoch(self) -> float:
        """Do what is left of the current epoch, and give its mean loss."""
        position, size = self.state.position, self.settings.batch_size
        shuffler = np.random.default_rng([self.settings.seed, position.epoch])
        order = shuffler.permutation(len(self.task)).tolist()
        batches = [order[first : first + size] for first in range(0, len(order), size)]
        left = batches[position.batch :]
        self.task.train()
        with progress(f"Epoch {position.epoch + 1}", len(left)) as advance:
            for indices, batch in zip(left, self._read_ahead(left), strict=True):
                position.loss_sum += self.step(batch, idle=not distributed.my_share(indices))
                position.batch += 1
                if time.monotonic() - self.saved_at >= self.settings.save_seconds:
                    self._write_state()
                advance(1)
        loss = position.loss_sum / len(batches)
        position.epoch, position.batch, position.loss_sum = position.epoch + 1, 0, 0.0
        return loss

    def step(self, batch: Any, idle: bool = False) -> float:
        """One update. An idle process, left without examples, takes part with zero weight."""
        position, processes = self.state.position, distributed.world_size()
        seeds = np.random.SeedSequence([self.settings.seed, position.step, distributed.rank()])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        self.optimizer.param_groups[0]["lr"] = self.settings.rate(position.epoch, position.step)
        with self.compute.autocast():
            terms = self.losses_of(batch).values()
        sums = torch.stack([total.float() for total, _ in terms]) * (not idle)
        counts = torch.stack([torch.as_tensor(count).to(sums) for _, count in terms]) * (not idle)
        totals = torch.stack([sums.detach(), counts])
        if processes > 1:
            torch.distributed.all_reduce(totals)
        all_sums, all_counts = totals[0], totals[1].clamp(min=1)
        self.optimizer.zero_grad()
        ((sums / all_counts).sum() * processes).backward()  # the processes' gradients are averaged
        norm = torch.nn.utils.clip_grad_norm_(self.weights, self.settings.clip_norm or math.inf)
        loss = float((all_sums / all_counts).sum())
        if not math.isfinite(loss + float(norm)):
            raise self._diverged()
        self.optimizer.step()
        position.step += 1
        return loss

    def judge(self, measured: dict[str, float]) -> None:
        """Validate, keep the weights if they are the best so far, and save the state."""
        position, leads = self.state.position, distributed.rank() == 0
        if not all(weight.isfinite().all() for weight in self.weights):
            raise self._diverged()
        self.task.eval()
        with torch.no_grad():
            validated = distributed.gather(self.task.validate() if leads else {})[0]
        scores = measured | validated
        if math.isnan(scores[self.task.metric]):
            raise self._diverged()
        position.history.append({"epoch": position.epoch, **scores})
        # Ties go to the later epoch: on a small set the score can stay at zero for a long time.
        if is_best := scores[self.task.metric] >= position.best_score:
            position.best_score, position.best_epoch = scores[self.task.metric], position.epoch
            self.state.best = {k: v.to("cpu", copy=True) for k, v in self.task.state_dict().items()}
        if leads:
            if is_best:
                self.save()
            summary = [f"{name} {value:.4f}" for name, value in measured.items()]
            summary += [f"{name} {100 * value:.1f}" for name, value in validated.items()]
            log.info("Epoch %d: %s%s", position.epoch, ", ".join(summary), " (best)" * is_best)
            self._write_curves(scores)
        self._write_state()

    def _read_ahead(self, batches: Sequence[Sequence[int]]) -> Iterator[Any]:
        epoch = self.state.position.epoch
        with ThreadPoolExecutor(1) as reader:
            ready = None
            for indices in batches:
                mine = distributed.my_share(indices) or indices[:1]
                coming = reader.submit(self.task.batch, mine, epoch)
                if ready:
                    yield ready.result()
                ready = coming
            if ready:
                yield ready.result()

    def _write_state(self) -> None:
        if distributed.rank() == 0:
            self.state.write(self.state_path)
        self.saved_at = time.monotonic()

    def _write_curves(self, scores: dict[str, float]) -> None:
        if find_spec("tensorboard") is None:
            return
        from torch.utils.tensorboard import SummaryWriter

        epoch, rate = self.state.position.epoch, self.optimizer.param_groups[0]["lr"]
        # purge_step hides what an earlier run under this name wrote from here on.
        with SummaryWriter(str(self.logs_path), purge_step=epoch) as curves:
            for name, value in (scores | ({"learning_rate": rate} if epoch else {})).items():
                curves.add_scalar(name, value, epoch)

    def _diverged(self) -> DensecapError:
        position = self.state.position
        return DensecapError(
            f"The loss turned NaN or infinite at step {position.step + 1}; no saved model was "
            "overwritten. Lower the learning_rate in `settings`, or `precision='float32'`."
        )
