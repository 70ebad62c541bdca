import json

import pytest
import torch
import transformers

from densecap.captioners.beam import beam_search
from densecap.captioners.vlm import View, Vlm, VlmSettings
from densecap.captioners.vocabulary import DEFAULT_VLM
from densecap.errors import DensecapError, UsageError
from densecap.events import Segment
from densecap.features import VideoLibrary
from densecap.loading import Loader
from densecap.models import hub
from densecap.models.packing import packed
from densecap.options import Captioning
from densecap.system.devices import Compute, has_onednn
from tests.support.captioners import CPU

SEGMENTS = [Segment(3, 5), Segment(5, 9), Segment(0, 1)]


@pytest.fixture(scope="module")
def video(bikes):
    return VideoLibrary(bikes).video("bikes")


def generated(vlm, frames):
    """What transformers' own processor and `generate` make of one segment's frames."""
    folder = hub.fetch(vlm.vlm.name)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    processor = transformers.AutoProcessor.from_pretrained(folder)
    content = [*[{"type": "image"}] * len(frames), {"type": "text", "text": vlm.settings.prompt}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    inputs = processor(
        text=text, images=[frames], do_image_splitting=False, do_resize=False, return_tensors="pt"
    )
    ids = model.generate(**inputs, do_sample=False, max_new_tokens=vlm.max_tokens + 1)
    return processor.tokenizer.convert_ids_to_tokens(ids[0, inputs["input_ids"].shape[1] :])


def greedy(vlm, video, segments):
    found = beam_search(vlm, *vlm.start(vlm.observe(video, segments)), beam_size=1)
    end = ["<end_of_utterance>"]
    return [[vlm.vocabulary.tokens[t] for t in h.tokens] + end * h.finished for h in found]


def test_greedy_decoding_gives_the_tokens_of_generate(video):
    vlm = View(Vlm(DEFAULT_VLM, Compute(CPU)), VlmSettings(frames=1))
    (tokens,) = greedy(vlm, video, SEGMENTS[:1])
    assert len(tokens) > 5
    assert tokens == generated(vlm, list(video.frames([4], (512, 512))))


def test_so_does_another_model_with_its_own_prompt_and_several_frames(tiny_vlm, video):
    vlm = View(Vlm(tiny_vlm, Compute(CPU)), VlmSettings("What is this?", frames=2))
    vlm.max_tokens = 8
    frames = list(video.frames([6, 8], (128, 128)))
    assert greedy(vlm, video, SEGMENTS)[1] == generated(vlm, frames)


def test_beams_that_share_a_prompt_do_not_mix(tiny_vlm, video):
    vlm = View(Vlm(tiny_vlm, Compute(CPU)))
    vlm.max_tokens = 5
    seen = vlm.observe(video, SEGMENTS)
    for observation, found in zip(seen, beam_search(vlm, *vlm.start(seen), 3), strict=True):
        (memory, state), total = vlm.start([observation]), 0.0
        for last, token in zip((0, *found.tokens), found.tokens, strict=False):
            log_probabilities, state = vlm.step(torch.tensor([[last]]), memory, state)
            total += log_probabilities[0, 0, token].item()
        assert total == pytest.approx(found.log_probability, abs=1e-3)


def asking(prompt):
    return Loader(Compute(CPU), Captioning(prompt=prompt))


def test_a_saved_vlm_keeps_its_prompt_unless_told_otherwise(tiny_vlm, tmp_path):
    asking("Name it.").load(f"vlm:{tiny_vlm}").to_file().write(tmp_path / "m")
    assert Loader(Compute(CPU)).load(tmp_path / "m").settings.prompt == "Name it."
    assert asking("Other.").load(tmp_path / "m").settings.prompt == "Other."


def test_a_prompt_cannot_hold_control_tokens(tiny_vlm, video):
    vlm = View(Vlm(tiny_vlm, Compute(CPU)), VlmSettings("Describe <image>"))
    with pytest.raises(UsageError, match="control token <image>"):
        vlm.start(vlm.observe(video, SEGMENTS[:1]))


def test_a_model_that_cannot_see_is_refused_by_its_kind(tiny_vlm, tmp_path, video):
    (tmp_path / "tokenizer.json").write_bytes((hub.fetch(tiny_vlm) / "tokenizer.json").read_bytes())
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(DensecapError, match=r"Cannot load the VLM.*GPT2"):
        View(Vlm(str(tmp_path), Compute(CPU))).observe(video, SEGMENTS)


@pytest.mark.skipif(not has_onednn(CPU), reason="needs an x86 processor")
def test_in_int8_an_outlier_spoils_no_other_row():
    torch.manual_seed(0)
    linear, rows = torch.nn.Linear(64, 32).requires_grad_(False), torch.randn(1, 5, 64)
    rows[0, 0] *= 1000
    errors = (packed(linear, int8=True)(rows) - linear(rows)).norm(dim=2) / linear(rows).norm(dim=2)
    assert 0 < errors.max() < 0.03
