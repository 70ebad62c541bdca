"""LSTM-T at the `paper` preset against its equations as written: beam search and training steps.

Captions are ActivityNet's; features are random, as time does not depend on them.
"""

import time
from pathlib import Path

import numpy as np
import torch
from pycocoevalcap.cider.cider import Cider

from benchmarks.common import best_seconds, need, parser, print_table
from benchmarks.common.as_written import LstmTAsWritten
from densecap.captioners.beam import beam_search
from densecap.captioners.vocabulary import END, PADDING, WORDS, split_tokens
from densecap.events import Segment
from densecap.features import FeatureSpec
from densecap.formats import read_annotations
from densecap.system.devices import choose_compute
from densecap.training.captioner import CaptionerTraining, TrainOptions
from densecap.training.data import Clip
from densecap.training.loop import Trainer

SPEC = FeatureSpec("frame", 2048)
SEGMENTS, BEAM_SIZE, BATCH_SIZE = 100, 5, 64
SENTENCE_WORDS = 14  # ActivityNet's mean


class RandomVideo:
    id = "random"

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def rows_at(self, spec, times):
        return np.random.default_rng(self.seed).random((len(times), spec.width), np.float32)


def new_task(clips, reward=None):
    task, loop = CaptionerTraining(
        TrainOptions("captioner", {}, "", reward=reward, preset="paper")
    ).task(clips, [], [SPEC])
    count_words(task.model)
    return task, loop


@torch.no_grad()
def count_words(model) -> None:
    """Random weights never end a sentence. Make one unit count steps, and END follow it.

    Its rate depends on the video, so that sentences end at various lengths around the usual one.
    """
    hidden = model.settings.hidden
    gates = [0, hidden, 2 * hidden, 3 * hidden]
    model.gates2_of_hidden.weight[gates] = model.gates2_of_video.weight[gates] = 0
    model.gates2_of_hidden.bias[gates] = torch.tensor([9, 9, 0.03, 9])
    model.gates2_of_video.weight[2 * hidden, :2] = torch.tensor([0.04, -0.04])
    model.output.weight[:, 0] = 0
    steepness = 400
    model.output.weight[END, 0] = steepness
    model.output.bias[END] = 8 - steepness * np.tanh(0.03 * SENTENCE_WORDS)
    model.dropout.p = 0  # or the counter would be dropped; the baseline copies this


def search_row(clips):
    task, _ = new_task(clips)
    plain, model = LstmTAsWritten(task.model).eval(), task.model.freeze()
    seen, said = task.batch(range(SEGMENTS), 0).observations, {}

    def theirs():
        said["theirs"] = plain.beam_search(torch.from_numpy(np.stack(seen)), BEAM_SIZE)

    def ours():
        said["ours"] = [h.tokens for h in beam_search(model, *model.start(seen), BEAM_SIZE)]

    seconds = best_seconds(theirs, ours, rounds=2)
    lengths = [len(tokens) for tokens in said["ours"]]
    same = sum(a == b for a, b in zip(said["ours"], said["theirs"], strict=True))
    print(f"{same} of {SEGMENTS} sentences equal, of {min(lengths)} to {max(lengths)} words")
    return row("Beam search", *seconds)


def step_row(clips, reward, precision):
    task, loop = new_task(clips, reward)
    plain, vocabulary = LstmTAsWritten(task.model), task.model.vocabulary
    optimizer = torch.optim.Adam(plain.parameters(), 1e-9)
    batch = task.batch(np.random.default_rng(0).choice(len(task), BATCH_SIZE).tolist(), 0)
    v, targets = torch.from_numpy(np.stack(batch.observations)), batch.targets[:, 0]
    references = {
        n: [" ".join(split_tokens(WORDS, clips[c].sentences[0]))] for n, c in enumerate(batch.clips)
    }

    def cider(words):
        texts = {n: [vocabulary.decode([w for w in s if w])] for n, s in enumerate(words.tolist())}
        return torch.from_numpy(Cider().compute_score(references, texts)[1]).float()

    def plain_loss():
        if not reward:
            logits = plain(v, torch.nn.functional.pad(targets[:, :-1].clamp(min=END), (1, 0)))
            return torch.nn.functional.cross_entropy(logits.mT, targets, ignore_index=PADDING)
        with torch.no_grad():
            greedy, _ = plain.write(v, greedy=True)
        drawn, chances = plain.write(v, greedy=False)
        return -((cider(drawn) - cider(greedy))[:, None] * chances).sum() / drawn.count_nonzero()

    def theirs():
        optimizer.zero_grad()
        plain_loss().backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), loop.clip_norm)
        optimizer.step()

    still = type(loop)(learning_rate=1e-9)  # so that the sentences keep their lengths
    trainer = Trainer(task, still, choose_compute("cpu", precision), Path(), print, {})
    rewarding = timed(task, "rewards") if reward else []
    seconds = best_seconds(theirs, lambda: trainer.step(batch), rounds=3)
    if reward:
        print(f"Rewards take {sum(rewarding[-2:]) / seconds[1]:.2%} of a step ({precision})")
    return row(f"{'Self-critical' if reward else 'Cross-entropy'} step, {precision}", *seconds)


def timed(owner, name: str) -> list[float]:
    seconds, call = [], getattr(owner, name)

    def timing(*arguments):
        began, result = time.perf_counter(), call(*arguments)
        seconds.append(time.perf_counter() - began)
        return result

    setattr(owner, name, timing)
    return seconds


def row(work: str, theirs: float, ours: float) -> list[str]:
    return [work, f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.1f}x"]


def main() -> None:
    labels = read_annotations(need(parser(__doc__).parse_args().data / "activitynet/train.json"))
    sentences = [event.sentence for video in labels.videos.values() for event in video.events]
    clips = [Clip(RandomVideo(n), Segment(0, 1), (text,)) for n, text in enumerate(sentences)]
    rows = [search_row(clips)]
    rows += [step_row(clips, r, p) for r in (None, "cider") for p in ("auto", "float32")]
    print_table(["Work", "As written", "densecap", "Ratio"], rows)


if __name__ == "__main__":
    main()
