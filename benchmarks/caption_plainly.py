"""The baseline of caption_speed: OpenCV, the stock float32 backbone, and `generate` per event.

It is given the events, and runs no LSTM, so it does less than densecap does.
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

BATCH_SIZE = 16
FRAME_PIXELS, FLOW_PIXELS, VLM_PIXELS = 224, 128, 512


def read(path: str, moments: list[list[float]]):
    """In one pass: two frames a second, one flow field a second, and each event's moments."""
    capture, dis = (
        cv2.VideoCapture(path),
        cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST),
    )
    rate, count = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))

    def numbers(times):
        return {min(int(time * rate), count - 1) for time in times}

    of_frames = numbers(np.arange(0.25, count / rate, 0.5))
    before, after = (numbers(np.arange(first, count / rate)) for first in (1 / 3, 2 / 3))
    of_events, frames, flows, shown, earlier = numbers(np.concatenate(moments)), [], [], {}, None
    for number in range(count):
        if not capture.grab() or number not in of_frames | before | after | of_events:
            continue
        picture = cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
        if number in of_frames:
            frames.append(cv2.resize(picture, (FRAME_PIXELS,) * 2, interpolation=cv2.INTER_AREA))
        if number in before | after:
            grey = cv2.cvtColor(cv2.resize(picture, (FLOW_PIXELS,) * 2), cv2.COLOR_RGB2GRAY)
            if number in after:
                flow = dis.calc(earlier, grey, None)
                flows.append(np.dstack([flow, np.hypot(flow[..., 0], flow[..., 1])]))
            earlier = grey
        if number in of_events:
            shown[number] = cv2.resize(picture, (VLM_PIXELS,) * 2)
    return frames, flows, [[shown[n] for n in sorted(numbers(times))] for times in moments]


@torch.inference_mode()
def main(job: dict) -> None:
    backbone = timm.create_model(f"hf-hub:{job['backbone']}", pretrained=True, num_classes=0).eval()
    vlm = AutoModelForImageTextToText.from_pretrained(job["vlm"], dtype=torch.float32)
    processor = AutoProcessor.from_pretrained(job["vlm"])
    began = time.perf_counter()
    for path, moments in job["videos"].items():
        frames, flows, shown = read(path, moments)
        for pictures in (frames, flows):
            for batch in torch.from_numpy(np.stack(pictures)).split(BATCH_SIZE):
                backbone(batch.permute(0, 3, 1, 2) / 255)
        for pictures in shown:  # a brief event has one, which is to this baseline's advantage
            content = [
                *[{"type": "image"}] * len(pictures),
                {"type": "text", "text": job["prompt"]},
            ]
            conversation = [{"role": "user", "content": content}]
            text = processor.apply_chat_template(conversation, add_generation_prompt=True)
            inputs = processor(
                text=text,
                images=[pictures],
                do_image_splitting=False,
                do_resize=False,
                return_tensors="pt",
            )
            vlm.generate(**inputs, **job["generate"])
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
