"""Families that go through transformers' `generate`, tiny and with random weights."""

import json

import pytest
import torch
import transformers as tf
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

import densecap
from densecap import Segment
from densecap.captioners.chat import DESCRIPTION
from densecap.errors import DensecapError
from densecap.video import VideoFile
from tests.support.videos import moving_square, write_video

SPECIAL = ["<pad>", "<eos>", "<unk>", "<image>", "<video>", "<boi>", "<eoi>"]
WORDS = [*SPECIAL, *(f"w{number}" for number in range(50))]
PAD, EOS, _, IMAGE, VIDEO, BOI, EOI = range(len(SPECIAL))
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 2}
TEXT = SIZES | {"vocab_size": len(WORDS), "num_key_value_heads": 1, "initializer_range": 0.5}
TEXT |= {"pad_token_id": PAD, "eos_token_id": EOS, "bos_token_id": PAD}
VISION = SIZES | {"image_size": 32, "patch_size": 8}


def parts(picture, **named):
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(SPECIAL)
    named |= {"image_token": "<image>", "video_token": "<video>"}
    return {
        "tokenizer": tf.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer,
            pad_token="<pad>",
            eos_token="<eos>",
            extra_special_tokens=named,
        ),
        "chat_template": "{% for part in messages[0].content %}"
        "{{ part.text if part.type == 'text' else 'PICTURE' }} {% endfor %}w1".replace(
            "PICTURE", picture
        ),
    }


def llava():
    config = tf.LlavaConfig(
        vision_config=tf.CLIPVisionConfig(**VISION),
        text_config=tf.LlamaConfig(**TEXT),
        image_token_index=IMAGE,
    )
    pictures = tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    cut = {"vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    return config, tf.LlavaProcessor(pictures, patch_size=8, **cut, **parts("<image>"))


def gemma():
    config = tf.Gemma3Config(
        text_config=TEXT | {"head_dim": 8},
        vision_config=VISION,
        mm_tokens_per_image=4,
        image_token_index=IMAGE,
        boi_token_index=BOI,
        eoi_token_index=EOI,
    )
    pictures = tf.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    rest = parts("<boi>", boi_token="<boi>", eoi_token="<eoi>")
    return config, tf.Gemma3Processor(pictures, image_seq_length=4, **rest)


def qwen():
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
    config = tf.Qwen2VLConfig(
        text_config=TEXT | {"rope_parameters": rope},
        vision_config={"depth": 1, "embed_dim": 16, "hidden_size": 16, "num_heads": 2},
        image_token_id=IMAGE,
        video_token_id=VIDEO,
        vision_start_token_id=BOI,
        vision_end_token_id=EOI,
    )
    return config, tf.Qwen2VLProcessor(
        tf.Qwen2VLImageProcessor(),
        video_processor=tf.Qwen2VLVideoProcessor(),
        **parts("<boi><image><eoi>"),
    )


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "clip.mp4", moving_square(20))


def caption(video, model, **options):
    segments = {"clip": [Segment(0, 2)]}
    return densecap.caption(video, segments=segments, captioners=f"vlm:{model}", **options)[0]


@pytest.mark.parametrize("family", [llava, gemma, qwen])
def test_a_family_says_what_transformers_says_of_the_frame(family, video, tmp_path):
    config, processor = family()
    torch.manual_seed(1)
    model = tf.AutoModelForImageTextToText.from_config(config).eval()
    model.generation_config.suppress_tokens = [*range(len(SPECIAL))]
    for part in model, processor:
        part.save_pretrained(tmp_path / "model")
    (frame,) = VideoFile(video).pictures([1.0])
    content = [{"type": "image", "image": Image.fromarray(frame)}]
    inputs = processor.apply_chat_template(
        [{"role": "user", "content": [*content, {"type": "text", "text": DESCRIPTION}]}],
        **{"tokenize": True, "return_dict": True, "return_tensors": "pt"},
    )
    expected = processor.decode(model.generate(**inputs, max_new_tokens=6)[0, -6:])
    event = caption(video, tmp_path / "model", frames=1, max_tokens=6, precision="float32")
    assert event.sentence == f"{expected}…" and 0 < event.score < 1
    assert caption(video, tmp_path / "model", max_tokens=6).sentence.startswith("w")


def test_a_models_own_code_is_never_run(video, tmp_path):
    (folder := tmp_path / "model").mkdir()
    classes = {"AutoConfig": "own.Config", "AutoModelForImageTextToText": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(DensecapError, match="code of its own"):
        caption(video, folder)
    assert not (tmp_path / "ran").exists()


def test_the_fast_decoder_takes_a_prompt_for_each_event_and_a_limit(video, tiny_vlm):
    short, long = (caption(video, tiny_vlm, max_tokens=n, prompt="At {start}") for n in (2, 8))
    assert len(short.sentence) < len(long.sentence)
    assert caption(video, tiny_vlm, max_tokens=8, prompt="At 0:00.0").sentence == long.sentence
