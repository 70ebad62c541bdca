"""The VLM in densecap beside its peers, on equal work at equal precision, after a warm-up.

`--gguf FOLDER` holds model.gguf and mmproj.gguf of the 500M model, converted with --outtype q8_0
after the preprocessor's `size` was set to 512. llama.cpp then makes two pictures of a frame: one
tile, and the whole. ONNX Runtime is timed if the package onnx is installed.
"""

import base64
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import cv2
import httpx2
import torch

import densecap
from benchmarks.common import best_seconds, parser, print_table
from benchmarks.common.footage import sample
from benchmarks.common.plain_captioner import PlainCaptioner
from densecap import Segment
from densecap.captioners.vlm import DEFAULT_PROMPT, View
from densecap.features import VideoLibrary
from densecap.loading import LARGER_VLM, Loader
from densecap.models.pretrained import load_vlm
from densecap.system.devices import CPU, choose_compute
from tests.support.server import llama_server

VIDEO, EVENTS = sample("bikes"), 4
Captioning = Callable[[list[Segment]], object]


def race(theirs: Captioning, ours: Captioning) -> list[float]:
    """The warm-up has an event of its own, so that no frame is remembered."""
    first, *rest = (Segment(2 * n, 2 * n + 2) for n in range(EVENTS + 1))
    theirs([first]), ours([first])
    return best_seconds(lambda: theirs(rest), lambda: ours(rest), rounds=1)


def captioning(view: View, precision: str, beams: int) -> Captioning:
    view.beam_size = beams
    pipeline = densecap.Pipeline(captioners=view, device="cpu", precision=precision)
    return lambda segments: pipeline.caption(VIDEO, segments=segments)


def beside_transformers() -> list[float]:
    view = Loader(CPU).view(LARGER_VLM, frames=3, size=384)
    ours, plain = captioning(view, "float32", beams=4), PlainCaptioner(view)
    return race(lambda segments: plain.caption({VIDEO: segments}), ours)


def beside_llama_cpp(folder: Path) -> list[float]:
    def ask(segment: Segment) -> None:
        (frame,) = VideoLibrary(VIDEO).video("bikes").frames([segment.start + 1], (512, 512))
        picture = base64.b64encode(cv2.imencode(".jpg", frame[..., ::-1])[1]).decode()
        content = [
            {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{picture}"}},
            {"type": "text", "text": DEFAULT_PROMPT},
        ]
        body = {"messages": [{"role": "user", "content": content}], "temperature": 0}
        body |= {"stop": ["."], "max_tokens": 40}
        reply = httpx2.post(f"{url}/chat/completions", json=body, timeout=600, trust_env=False)
        reply.raise_for_status()

    view = Loader(choose_compute("cpu", "int8")).view(LARGER_VLM, frames=2)
    with llama_server(folder, "--parallel", str(EVENTS)) as url, ThreadPoolExecutor(EVENTS) as pool:
        return race(lambda some: [*pool.map(ask, some)], captioning(view, "int8", beams=1))


def beside_onnx_runtime(work: Path) -> list[float]:
    """The layers of the vision tower alone, which are most of the work."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    view, patches = Loader(choose_compute("cpu", "int8")).view(LARGER_VLM), torch.rand(1, 576, 768)
    exported, quantized = work / "tower.onnx", work / "tower-int8.onnx"
    if not quantized.exists():
        tower = load_vlm(LARGER_VLM, view.vlm.folder, CPU)[0].model.vision_model.encoder
        torch.onnx.export(tower, (patches,), exported, input_names=["patches"], dynamo=False)
        quantize_dynamic(exported, quantized, per_channel=True, reduce_range=True)
    session, ours = onnxruntime.InferenceSession(quantized), view.network.vision.encoder
    with torch.inference_mode():
        return best_seconds(
            lambda: session.run(None, {"patches": patches.numpy()}),
            lambda: ours(inputs_embeds=patches.to(view.vlm.compute.dtype)),
            rounds=5,
        )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--gguf", type=Path)
    flags = arguments.parse_args()
    races = {"transformers, float32": beside_transformers()}
    if flags.gguf:
        races["llama.cpp, Q8_0"] = beside_llama_cpp(flags.gguf)
    if find_spec("onnx"):
        races["ONNX Runtime, int8"] = beside_onnx_runtime(flags.work)
    print_table(
        ["Beside", "It takes", "densecap", "Ratio"],
        ([name, f"{a:.2f} s", f"{b:.2f} s", f"{a / b:.1f}x"] for name, (a, b) in races.items()),
    )
