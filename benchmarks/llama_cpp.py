"""The published VLM in densecap and in llama.cpp: float32, greedy, two pictures of 512 pixels each.

FOLDER holds model.gguf and mmproj.gguf, converted with --outtype f32 after the preprocessor's
`size` was set to 512, so that llama.cpp makes two pictures of a frame: one tile, and the whole.
"""

import base64
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import httpx2

import densecap
from benchmarks.common import parser, print_table
from benchmarks.common.footage import sample
from densecap import Segment
from densecap.captioners.vlm import DEFAULT_PROMPT
from densecap.features import VideoLibrary
from tests.support.server import llama_server

SEGMENTS = [Segment(second, second + 1) for second in range(5)]  # the first is for warming up
SLOTS = 4


def ask(url: str, segment: Segment) -> dict:
    (frame,) = (
        VideoLibrary(sample("bikes")).video("bikes").frames([segment.start + 0.5], (512, 512))
    )
    picture = base64.b64encode(cv2.imencode(".jpg", frame[..., ::-1])[1]).decode()
    content = [
        {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{picture}"}},
        {"type": "text", "text": DEFAULT_PROMPT},
    ]
    body = {"messages": [{"role": "user", "content": content}], "temperature": 0, "stop": ["."]}
    reply = httpx2.post(
        f"{url}/chat/completions", json=body | {"max_tokens": 40}, timeout=600, trust_env=False
    )
    return reply.raise_for_status().json()


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path)
    with (
        llama_server(arguments.parse_args().folder, "--parallel", str(SLOTS)) as url,
        ThreadPoolExecutor(SLOTS) as pool,
    ):
        print("Tokens in llama.cpp's prompt:", ask(url, SEGMENTS[0])["usage"]["prompt_tokens"])
        began = time.perf_counter()
        list(pool.map(lambda segment: ask(url, segment), SEGMENTS[1:]))
        theirs = time.perf_counter() - began
    pipeline = densecap.Pipeline(captioners="vlm", frames=2, beam_size=1, precision="float32")
    pipeline.caption(sample("bikes"), segments=SEGMENTS[:1])
    began = time.perf_counter()
    pipeline.caption(sample("bikes"), segments=SEGMENTS[1:])
    ours = time.perf_counter() - began
    print_table(
        [f"{len(SEGMENTS) - 1} events", "Time", "Ratio"],
        (
            [n, f"{t:.1f} s", f"{theirs / t:.1f}x"]
            for n, t in (("llama.cpp", theirs), ("densecap", ours))
        ),
    )
